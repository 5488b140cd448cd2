# snowflake_maintain_partitions under a clock that moves, and beside other connections.
use strict;
use warnings;

use POSIX qw(strftime);
use PostgreSQL::Test::Utils;
use Test::More;

use Snowflake::Server;

my $server = Snowflake::Server->launch('calendar', clock => '2027-01-01 00:00:00', init => [ allows_streaming => 1 ]);
my $session = $server->session;
my $create = 'CREATE TABLE ev (id bigint PRIMARY KEY DEFAULT next_id(5)) PARTITION BY RANGE (id)';
my $names = q{SELECT string_agg(inhrelid::regclass::text, ' ' ORDER BY inhrelid::regclass::text COLLATE "C") FROM pg_inherits WHERE inhparent = 'ev'::regclass};

sub maintain {
    my ($arguments) = @_;
    return "SELECT count(*) FROM public.snowflake_maintain_partitions('public.ev', $arguments)";
}

# Each partition's name, its start in UTC and its length.
sub spans {
    return $session->sql(<<~'SQL');
        SELECT string_agg(concat_ws(' ', substr(partition::text, 4), to_char(starts, 'MM-DD"T"HH24:MI'), get_ts(upper(ids)::bigint) - starts), ', ' ORDER BY ids)
        FROM snowflake_internal.partitions_of('ev'::regclass, 'id'), get_ts(lower(ids)::bigint) starts
        SQL
}

sub forget_calls {
    return $session->sql(join ';', map {"COMMENT ON TABLE $_ IS NULL"} split / /, $session->sql($names));
}

my @calendars = (
    [ 'a short day', '2027-03-13 17:00:00', q{'1 day', '2 days', time_zone => 'america/NEW_york'},
        '2027_03_13 03-13T05:00 1 day, 2027_03_14 03-14T05:00 23:00:00, 2027_03_15 03-15T04:00 1 day' ],
    [ 'a long day', '2027-10-30 22:00:00', q{'1 day', '1 day', time_zone => 'Europe/Berlin'},
        '2027_10_31 10-30T22:00 1 day 01:00:00, 2027_11_01 10-31T23:00 1 day' ],
    [ 'a skipped midnight', '2023-03-11 12:00:00', q{'1 day', '1 day', time_zone => 'America/Havana'},
        '2023_03_11 03-11T05:00 1 day, 2023_03_12 03-12T05:00 23:00:00' ],
    [ 'a repeated midnight', '2023-11-05 04:30:00', q{'1 day', '0', time_zone => 'America/Havana'}, '2023_11_05 11-05T04:00 1 day 01:00:00' ],
    [ 'a skipped day', '2011-12-29 22:00:00', q{'1 day', '24 hours', time_zone => 'Pacific/Apia'},
        '2011_12_29 12-29T10:00 1 day, 2011_12_31 12-30T10:00 1 day' ],
    [ 'a repeated hour', '2027-11-07 05:30:00', q{'1 hour', '2 hours', time_zone => 'America/New_York'},
        '2027_11_07_0100 11-07T05:00 01:00:00, 2027_11_07_0100_2 11-07T06:00 01:00:00, 2027_11_07_0200 11-07T07:00 01:00:00' ],
    [ 'quarter hours as the clock goes back', '2027-11-07 05:50:00', q{'15 min', '15 min', time_zone => 'America/New_York'},
        '2027_11_07_0145 11-07T05:45 00:15:00, 2027_11_07_0100 11-07T06:00 00:15:00' ],
    [ 'a skipped hour', '2027-03-14 06:30:00', q{'1 hour', '1 hour', time_zone => 'America/New_York'},
        '2027_03_14_0100 03-14T06:00 01:00:00, 2027_03_14_0300 03-14T07:00 01:00:00' ],
    [ 'six hours', '2027-03-14 06:30:00', q{'6 hours', '6 hours', time_zone => 'America/New_York'},
        '2027_03_14_0000 03-14T05:00 05:00:00, 2027_03_14_0600 03-14T10:00 06:00:00' ],
    [ 'half an hour off UTC', '2027-01-01 00:00:00', q{'1 hour', '0', time_zone => 'Asia/Kolkata'}, '2027_01_01_0500 12-31T23:30 01:00:00' ],
    [ 'seconds', '2027-01-01 00:01:45', q{'90 s', '0'}, '2027_01_01_000130 01-01T00:01 00:01:30' ],
    [ 'weeks', '2027-01-03 23:59:59', q{'1 week', '1 hour'}, '2026_12_28 12-28T00:00 7 days, 2027_01_04 01-04T00:00 7 days' ],
    [ 'months', '2027-12-31 12:00:00', q{'1 month'},
        '2027_12 12-01T00:00 31 days, 2028_01 01-01T00:00 31 days, 2028_02 02-01T00:00 29 days, 2028_03 03-01T00:00 31 days, 2028_04 04-01T00:00 30 days' ],
    [ 'quarters', '2027-02-28 12:00:00', q{'3 months', '2 months', time_zone => 'Europe/Berlin'},
        '2027_01 12-31T23:00 89 days 23:00:00, 2027_04 03-31T22:00 91 days' ],
    [ 'years', '2027-07-01 00:00:00', q{'1 year', '1 year'}, '2027_01 01-01T00:00 365 days, 2028_01 01-01T00:00 366 days' ]);

for my $calendar (@calendars) {
    my ($name, $clock, $arguments, $wanted) = @{$calendar};

    $server->set_clock($clock);
    $session->sql("BEGIN; $create; SET TimeZone = 'Pacific/Chatham'; SET DateStyle = 'SQL, DMY'; SET IntervalStyle = sql_standard; SET search_path = ''");
    $session->sql(maintain($arguments) . '; RESET ALL');
    is(spans(), $wanted, $name);

    # It knows its own partitions when they are old.
    $server->set_clock('2031-01-01 00:00:00');
    forget_calls();
    is($session->sql(maintain("$arguments, keep => '1 day', dry_run => true") . q{ s WHERE s ~ '^DROP'}), 1 + $wanted =~ tr/,//, "$name: all are dropped in time");
    $session->sql('ROLLBACK');
}

my $every_three = maintain(q{'3 days', '3 days', '3 days'});
$server->set_clock('2027-01-01 00:00:00');
$session->sql("$create; $every_three; INSERT INTO ev DEFAULT VALUES");
is($session->sql($names), 'ev_2026_12_31 ev_2027_01_03', 'steps count from a fixed day');
$server->set_clock('2027-01-02 23:59:59');
is($session->sql($every_three), 0, 'so a later call agrees');
$server->set_clock('2027-01-05 23:59:59');
is($session->sql("$every_three; TABLE ev") =~ tr/\n//, 1, 'a row stays until all of its step is older than keep');
$server->set_clock('2027-01-06 00:00:00');
$session->sql($every_three);
is($session->sql($names), 'ev_2027_01_03 ev_2027_01_06 ev_2027_01_09', 'and no longer');

# Calls the job at noon on each of these days after 2027-02-01, first inserting a row if "when" says so.  Returns the days of the rows that are left.
sub live {
    my ($arguments, $when, @days) = @_;

    for my $day (@days) {
        $server->set_clock(strftime('%F 12:00:00', 0, 0, 0, 1 + $day, 1, 127));
        $session->sql("SET client_min_messages = error; @{[ maintain($arguments) ]}; INSERT INTO ev SELECT make_id(now(), 5, 0) WHERE $when ON CONFLICT DO NOTHING");
        $session->sql(maintain($arguments) . '; RESET client_min_messages');
    }
    return $session->sql(q{SELECT string_agg((date(get_ts(id)) - '2027-02-01')::text, ' ' ORDER BY id) FROM ev});
}

my $daily = q{'1 day', keep => '3 days'};
$session->sql("DROP TABLE ev; $create");
is(live($daily, 'true', 0 .. 4), '1 2 3 4', 'a busy table keeps three days');
is(live($daily, 'true', 8), '1 2 3 4 8', 'a leap within ahead drops nothing');
is(live($daily, 'true', 369, 734), '1 2 3 4 8 369 734', 'nor do leaps of a year, with rows and second calls under them');
like(($session->submit(maintain($daily))->outcome)[1], qr/\AWARNING: +55000: .*ev_2027_02_02 .* only the clock.*DROP TABLE public.ev_2027_02_02/s, 'a warning says so');
$session->sql(q{DELETE FROM ev WHERE get_ts(id) > '2027-02-06'});
is($session->sql('INSERT INTO ev VALUES (min_id($$2027-02-06$$)) RETURNING tableoid::regclass'), 'ev_2027_02_06', 'the coming partitions are still there');
is(live($daily, 'false', 5), '2 3 4 5', 'once the clock is right, it goes on');
is(live($daily, 'false', 20 .. 22), '4 5', 'after a pause it counts the days that it has seen');
is(live($daily, 'false', 23, 24), '', 'and catches up');

$session->sql("DROP TABLE ev; $create");
live($daily, 'true', 0);
is(live($daily, 'false', 1 .. 3) . '|' . live($daily, 'false', 4), '0|', 'an idle table loses its last row on time');
live($daily, 'true', 5);
is(live($daily, 'false', 8, 11) . '|' . live($daily, 'false', 14), '5|', 'or one call late, if calls are steps apart');

$session->sql("DROP TABLE ev; $create");
live(q{'1 day'}, 'true', 0 .. 5);
forget_calls();
is(live($daily, 'false', 370), '2 3 4 5', 'in partitions that it did not make, the rows tell the time');

# A leap of under two steps, where keep is shorter than a step.
my $monthly = q{'1 month', keep => '7 days'};
for my $leap_to (40, 70) {
    $session->sql("DROP TABLE ev; $create");
    live($monthly, 'true', 20, 26);
    is(live($monthly, 'false', $leap_to), '20 26', "a leap to day $leap_to, which is longer than keep, drops nothing");
}
is(live($monthly, 'false', 31, 34) . '|' . live($monthly, 'false', 35), '20 26|', 'once the clock is right, the idle table loses its rows on time');

# Calls the job and inserts a row at each of these hours after 2029-01-01.  Returns the hour of the oldest row, and all messages.
sub by_the_hour {
    my ($arguments, @hours) = @_;
    my ($oldest, @messages);

    for my $hour (@hours) {
        $server->set_clock(strftime('%F %T', 0, 7, $hour, 1, 0, 129));
        ($oldest, $messages[@messages]) = $session->submit(maintain($arguments) . q{ \gset
            INSERT INTO ev DEFAULT VALUES; SELECT div(extract(epoch FROM get_ts(min(id)) - '2029-01-01'), 3600) FROM ev})->outcome;
    }
    return join '', $oldest, @messages;
}

# The first partitions have no more in their comments than a call's time, so their names are checked.
$session->sql("DROP TABLE ev; $create");
by_the_hour(q{'1 hour', keep => '1 day'}, 0);
$session->sql(q{SELECT snowflake_internal.note_call(inhrelid, now()) FROM pg_inherits WHERE inhparent = 'ev'::regclass});
is(by_the_hour(q{'1 hour', keep => '1 day', time_zone => 'America/New_York'}, map { 2 * $_ } 1 .. 15), 6, 'after a change of zone, making and dropping go on');
is(by_the_hour(q{'1 hour', keep => '2 hours', time_zone => 'Asia/Kolkata'}, 32, 34, 36, 38), 36, 'also if it is half an hour off');
is(by_the_hour(q{'1 day', '2 days', '1 day'}, 40, 62, 86), 62, 'and with a longer step');
is(by_the_hour(q{'1 hour', keep => '1 day'}, 110, 121), 110, 'or a shorter one');
is($session->sql($names), 'ev_2029_01_05 ev_2029_01_06', 'and no odd piece is left');

# Ids that lead the clock.
my $health = q{SELECT string_agg(severity || ' ' || problem, ', ') FROM snowflake_health WHERE subject = 'public.ev.id'};
my $hourly = q{'1 hour', '1 hour', '2 hours'};
$session->sql("DROP TABLE ev; $create");
by_the_hour($hourly, 200);
$session->sql(q{SELECT snowflake_advance(min_id('2030-01-09 08:30'), force => true)});
is($session->sql("BEGIN READ ONLY; $health; COMMIT"), 'error no partition by time takes its ids from 2030-01-09 08:30 UTC', 'a lead past the last partition is an error');
$server->backup('base');
my $standby = $server->launch_copy('standby', clock => '2029-01-09 08:07:00');
is($standby->sql($health), 'error no partition by time takes its ids from 2030-01-09 08:30 UTC', 'on a standby too');
$standby->stop;
is($session->sql(maintain(q{'1 hour', '500 hours', dry_run => true}) . q{ s WHERE s ~ '^CREATE TABLE public.ev_2030'}), 100, 'a long ahead is made by degrees for a lead');
is(by_the_hour($hourly, 200, 202), 200, 'with a lead of a year, no row is dropped early');
is($session->sql($names), join(' ', map({"ev_2029_01_09_${_}00"} qw(08 09 10 11)), map {"ev_2030_01_09_${_}00"} qw(08 09)),
    'partitions are made for the clock and for the ids, and none between');
is(by_the_hour($hourly, 204), 8960, "the lead's rows put the layout in no doubt");
forget_calls();
is(by_the_hour(q{'1 hour', '1 hour', '1 hour'}, 204), 8960, 'in partitions of any make');
$session->sql('DROP TABLE ev_2030_01_09_0800');
by_the_hour($hourly, 205, 206);
$session->sql('SELECT snowflake_rewind(force => true)');
is(by_the_hour($hourly, 208), 208, 'nor once a rewind has forgotten the lead');

# After the clock has stepped back, each shard goes on from its own last id.
$session->sql("DROP TABLE ev; $create; SET snowflake.max_drift = -1");
for my $n (0 .. 16) {
    $server->set_clock(strftime('%F %T', 58 + 4 * $n, 29, 12, 26, 0, 129));
    $session->sql('SELECT next_id(' . ($n == 1 ? 5 : 6) . ')');
}
$server->set_clock('2029-01-20 12:30:00');
is($session->sql($health), 'error no partition by time takes its ids from 2029-01-20 12:30 UTC', 'a clock that stepped back is a lead too');
$session->sql(maintain(q{'1 min', '0'}));
is($session->sql('INSERT INTO ev VALUES (next_id(7)), (DEFAULT), (next_id(6)) RETURNING right(tableoid::regclass::text, 4)'), "1229\n1230\n1231",
    'and each shard finds its partition');

# Random trees of partitions, with bounds near the clock and near the next id.
$session->sql(<<~'SQL');
    DROP TABLE ev;
    CREATE FUNCTION pick(VARIADIC choices anyarray) RETURNS anyelement LANGUAGE sql
        AS 'SELECT choices[1 + floor(random() * cardinality(choices))]';

    -- Creates a table, and at random what is below it.
    CREATE FUNCTION grow(name text, definition text, layout snowflake_layout, depth integer) RETURNS void LANGUAGE plpgsql AS $$
    DECLARE
        key text := CASE WHEN depth = 0 OR random() < 0.8 - 0.25 * depth THEN pick('id', 'id', format('get_ts(id, %L)', layout), 'kind') END;
        next timestamptz := get_ts(next_id(5, layout), layout);
        bounds text[] := ARRAY(
            SELECT CASE key WHEN 'id' THEN min_id(cut, layout)::text ELSE quote_literal(cut) END
            FROM (SELECT DISTINCT pick(now(), next, next) + pick(interval '-1 day', '-1 hour', '0', '1.0003 s', '1 hour', '30 hours')
                  FROM generate_series(1, 2)) cuts (cut)
            WHERE cut < (snowflake_layout_info(layout)).last_ts
            ORDER BY cut);
    BEGIN
        EXECUTE format('CREATE TABLE %s %s %s', name, definition,
                       'PARTITION BY ' || CASE key WHEN 'kind' THEN 'LIST' ELSE 'RANGE' END || ' (' || key || ')');
        IF depth > 0 AND random() < 0.3 THEN
            EXECUTE format('ALTER TABLE %s ALTER id DROP DEFAULT', name);
        END IF;
        bounds := 'MINVALUE'::text || bounds || 'MAXVALUE'::text;
        FOR n IN 2 .. cardinality(bounds) LOOP
            CONTINUE WHEN key IS NULL OR key = 'kind' OR random() < 0.4;
            PERFORM grow(name || n, format('PARTITION OF %s FOR VALUES FROM (%s) TO (%s)', name, bounds[n - 1], bounds[n]), layout, depth + 1);
        END LOOP;
        IF key = 'kind' OR key IS NOT NULL AND random() < 0.2 THEN
            PERFORM grow(name || 0, format('PARTITION OF %s %s', name, CASE key WHEN 'kind' THEN 'FOR VALUES IN (1)' ELSE 'DEFAULT' END), layout, depth + 1);
        END IF;
    END $$;

    CREATE FUNCTION error_hint() RETURNS text LANGUAGE plpgsql AS $$ BEGIN
        RETURN (SELECT min(hint) FROM snowflake_internal.generating g, snowflake_internal.partition_findings(g) WHERE severity = 'error');
    END $$;

    CREATE FUNCTION verdict() RETURNS text LANGUAGE plpgsql AS $$
    DECLARE
        layout snowflake_layout := pick('instagram'::text, 'discord, unsigned', 'epoch=2029-01-15, tick=1s, time=20, shard=3, sequence=12');
        hint text;
        state text;
    BEGIN
        PERFORM grow('t', format('(id bigint DEFAULT next_id(5, %L), kind integer DEFAULT 1)', layout), layout, 0);
        hint := error_hint();
        state := (snowflake_internal.try('INSERT INTO public.t DEFAULT VALUES RETURNING id')).state;
        IF hint IS NOT NULL THEN
            EXECUTE replace(substring(hint FROM '^Run (.*?), or with'), 'a new name', 'mended');
            INSERT INTO t DEFAULT VALUES;
        END IF;
        DROP TABLE t;
        RETURN CASE WHEN hint IS NULL AND state IS NULL THEN 'fits' WHEN hint IS NOT NULL AND state = '23514' THEN 'mended'
                    ELSE format('wrong: %s, %s', state, hint) END;
    END $$
    SQL

# The last of those layouts ends on 2029-01-27, at 03:16.
my $seed = $ENV{RANDOM_SEED} // 1;
$session->sql("SELECT setseed(1.0 / $seed)");
for my $case ([ 'ids lead', '2029-01-20 12:30:00' ], [ 'they do not', '2029-01-27 01:30:00' ]) {
    $server->set_clock($case->[1]);
    is($session->sql(q{SELECT string_agg(DISTINCT verdict(), ' ') FROM generate_series(1, 20)}), 'fits mended',
        "when $case->[0], health has an error just if an insert fails, and its hint mends that: RANDOM_SEED=$seed");
}
$server->stop;

# Locks time out only on a clock that runs.  With years, it hardly matters what it shows.
$server = Snowflake::Server->launch('busy', conf => ['allow_in_place_tablespaces = on']);
$session = $server->session;
my $other = $server->session;
my $writer = $server->session;
my $partitions = q{SELECT count(*) FROM pg_inherits WHERE inhparent = 'ev'::regclass};
my $insert = 'INSERT INTO ev DEFAULT VALUES RETURNING true';

sub year {
    my ($n) = @_;
    return "min_id(date_trunc('year', now()) + interval '$n years')";
}

sub add_year {
    my ($name, $n) = @_;
    $session->sql(sprintf "CREATE TABLE $name PARTITION OF ev FOR VALUES FROM (%s) TO (%s)", year($n), year($n + 1));
    return $session->sql("SELECT snowflake_internal.note_call('$name', get_ts(@{[ year(-1) ]}))");    # as if the job ran last year
}

$session->sql($create);
$session->sql('BEGIN; ' . maintain(q{'1 year', '0'}));
$other->submit(maintain(q{'1 year', '0'}));
$server->wait_until_waiting($other, 'Lock');
$session->sql('COMMIT');
is_deeply([ $other->outcome ], [ 0, '' ], 'a second call waits for the first, and finds nothing to do');

$writer->sql("BEGIN; $insert");
is($session->sql('BEGIN; ' . maintain(q{'1 year', '1 year'})), 2, 'an open insert does not hold up a new partition');
is($other->sql($insert), 't', 'nor does that hold up an insert');
$session->sql('COMMIT');

$writer->sql('COMMIT');
add_year("old_$_", -$_) for 3, 4;
$writer->sql("BEGIN; $insert");
my ($rows, $messages) = $session->submit(maintain(q{'1 year', '2 years', '1 year'}))->outcome;
like($messages, qr/\AWARNING: +55P03: partition public.old_4 and later ones are not dropped(?!.*WARNING)/s, 'dropping gives up, once, behind an open insert');
is($rows, 2, 'and the new partition is made all the same');
$writer->sql('COMMIT');
is($session->sql(maintain(q{'1 year', '2 years', '1 year'})), 2, 'the next call drops them');

$session->sql('CREATE ROLE stranger LOGIN; GRANT ALL ON ev TO stranger; BEGIN; LOCK TABLE ev');
$server->refuses(maintain(q{'1 year'}), qr/42501: must be owner/, 'another role is refused without waiting for a lock', user => 'stranger');
$session->sql('COMMIT');

# A DEFAULT partition.
$session->sql("DROP TABLE ev; $create; CREATE TABLE rest PARTITION OF ev DEFAULT; INSERT INTO ev VALUES (" . year(1) . ')');
$session->sql('BEGIN; ' . maintain(q{'1 year', '0'}));
$writer->submit('INSERT INTO ev DEFAULT VALUES RETURNING tableoid::regclass');
$server->wait_until_waiting($writer, 'Lock');
$session->sql('COMMIT');
like(join('', $writer->outcome), qr/\Aev_\d+_01\z/, 'an insert that would have gone to the DEFAULT partition reaches the new one');

$other->sql('BEGIN; TABLE rest');
like(($session->submit(maintain(q{'1 year', '1 year'}))->outcome)[1], qr/\AWARNING: +23514: .* public.rest has rows that belong in it(?!.*ERROR)/s,
    'a span that its rows block is skipped, without locking it');
like(($session->submit(maintain(q{'1 year', '2 years'}))->outcome)[1], qr/ERROR: +55P03: partition \S+ is not made/, 'making another gives up behind its reader');
$other->sql('COMMIT');
is($session->sql(maintain(q{'1 year', '2 years'}) . "; $partitions"), "2\n3", 'and succeeds later');

# An event trigger holds the call at the statement that a setting names.
$session->sql(<<~'SQL');
    CREATE FUNCTION pause() RETURNS event_trigger LANGUAGE plpgsql SET lock_timeout = 0
        AS $$ BEGIN PERFORM pg_advisory_xact_lock_shared(1) WHERE tg_tag = current_setting('test.pause', true); END $$;
    CREATE EVENT TRIGGER pause ON ddl_command_end EXECUTE FUNCTION pause();
    DELETE FROM rest
    SQL

sub meanwhile {
    my ($tag, $arguments, $action) = @_;

    $other->sql('SELECT pg_advisory_lock(1)');
    $session->sql("SET test.pause = '$tag'");
    $session->submit(maintain($arguments));
    $server->wait_until_waiting($session, 'Lock');
    $action->();
    $other->sql('SELECT pg_advisory_unlock(1)');
    return $session->outcome;
}

like(join('|', meanwhile('CREATE TABLE', q{'1 year', '3 years'}, sub { $writer->sql('INSERT INTO ev VALUES (' . year(1) . ')') })),
    qr/\A2[|]WARNING: +23514: partition \S+ is not made/, 'a row that arrives during the call blocks only its own span');

$session->sql('DELETE FROM rest');
add_year('old', -3);
like(join('|', meanwhile('ALTER TABLE', q{'1 year', '1 year', '1 year'}, sub {
    is($other->sql("SET lock_timeout = '1 min'; $insert"), 't', 'with keep too, inserts go on while the DEFAULT partition is read');
    $writer->submit('SELECT count(*) FROM ev');
    $server->wait_until_waiting($writer, 'Lock');
})), qr/\A2[|]WARNING: +55P03: no partition is dropped: .* is waiting for this one.*twice a step/s, 'a reader that waits for ATTACH puts off DROP, and is not deadlocked');
$writer->rows;
is($session->sql(maintain(q{'1 year', '1 year', '1 year'})), 1, 'until the next call');

# Foreign keys.  The writer's transaction has begun when the call comes, and goes on once the call waits for it.
my $linked = <<~"SQL";
    DROP TABLE IF EXISTS ev, users, lines;
    CREATE TABLE users (n integer PRIMARY KEY);
    INSERT INTO users VALUES (1);
    $create;
    ALTER TABLE ev ADD n integer DEFAULT 1 REFERENCES users, ADD note text;
    CREATE TABLE lines (id bigint REFERENCES ev)
    SQL
my $add_line = 'INSERT INTO lines SELECT max(id) FROM ev';

# No wait is cut short, so a wrong order shows as a deadlock, which the call is the first to notice.
$session->sql(q{SET deadlock_timeout = '3s'});
$writer->sql(q{SET deadlock_timeout = '30s'});
$session->sql(<<~'SQL');
    BEGIN;
    CREATE TEMP TABLE saved AS SELECT pg_get_functiondef('snowflake_internal.limit_lock_waits'::regproc);
    CREATE OR REPLACE FUNCTION snowflake_internal.limit_lock_waits(limit_ms integer, callers_limit_ms integer) RETURNS text RETURN '';
    COMMIT
    SQL
for my $case (
    [ 'making and dropping', '1 year', 'UPDATE users SET n = n', "$insert; $add_line", qr/4[|]/ ],
    # On PostgreSQL 14 this writer does not wait for ATTACH, so the drop succeeds.
    [ 'making and dropping', '1 year', $insert, $add_line, qr/4[|]|2[|]WARNING: +40P01: partition public.old and later.*/s ],
    [ 'dropping', '0', 'UPDATE users SET n = n', "$insert; $add_line", qr/2[|]/ ],
    [ 'dropping', '0', $insert, $add_line, qr/2[|]/ ],
    [ 'dropping', '0', 'INSERT INTO lines VALUES (NULL)', "SET LOCAL lock_timeout = 1; $add_line", qr/2[|]/ ],
    [ 'dropping', '0', 'TABLE ev', $add_line, qr/2[|]/ ])
{
    my ($name, $ahead, $begun, $rest, $wanted) = @{$case};

    $session->sql("$linked; " . maintain(q{'1 year', '0'}));
    add_year('old', -3);
    $writer->sql("BEGIN; $begun");
    $session->submit(maintain("'1 year', '$ahead', '1 year'"));
    $server->wait_until_waiting($session, 'Lock');
    my $trouble = ($writer->submit("$rest; COMMIT")->outcome)[1];
    like(join('|', $trouble, $session->outcome), qr/\A[|]$wanted\z/, "$name lets a writer finish that began with $begun");
}

$session->sql("$linked; CREATE TABLE rest PARTITION OF ev DEFAULT");
$writer->sql('BEGIN; UPDATE users SET n = n');
$session->submit(maintain(q{'1 year', '0'}));
$server->wait_until_waiting($session, 'Lock');
is(join('|', $writer->submit('SET LOCAL lock_timeout = 1; INSERT INTO ev VALUES (1); COMMIT')->outcome, $session->outcome), '||3|',
    'making waits for a referenced table before it stops any insert');
$session->sql('RESET deadlock_timeout; ' . $session->sql('TABLE saved'));

# Whatever stops a drop, the new partition stays.
$session->sql($linked);
add_year('old', -3);
add_year('far', 20);
$other->sql('BEGIN; LOCK TABLE far');
like(join('|', $session->submit(maintain(q{'1 year', '0', '1 year'}))->outcome), qr/\A2[|]WARNING: +55P03: no partition is dropped: canceling/,
    'a partition that cannot be read stops only the drops');
$other->sql('COMMIT; BEGIN; LOCK TABLE old');
like(join('|', $session->submit(maintain(q{'1 year', '1 year', '1 year'}))->outcome), qr/\A2[|]WARNING: +55P03: no partition is dropped/, 'as does a lock on an old one');
$other->sql('COMMIT');
$session->sql(<<~'SQL');
    CREATE FUNCTION forbid() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'forbidden'; END $$;
    CREATE EVENT TRIGGER forbid ON sql_drop EXECUTE FUNCTION forbid()
    SQL
like(join('|', $session->submit(maintain(q{'1 year', '2 years', '1 year'}))->outcome), qr/\A2[|]WARNING: +P0001: partition public.old is not dropped: forbidden/, 'or any error');
$session->sql('DROP EVENT TRIGGER forbid; DROP TABLE lines');

# A cancel, as by statement_timeout.  The trigger's own stands in for one that comes at that moment.
$session->sql(<<~'SQL');
    CREATE FUNCTION cancel() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_cancel_backend(pg_backend_pid()), pg_sleep(60); END $$;
    CREATE EVENT TRIGGER cancel ON sql_drop EXECUTE FUNCTION cancel()
    SQL
like(join('|', $session->submit(maintain(q{'1 year', '3 years', '1 year'}))->outcome), qr/\A2[|]WARNING: +57014: no partition is dropped/, 'or a cancel');
like(join('|', $session->submit(maintain(q{'1 year', '3 years', '1 year'}))->outcome), qr/\A[|]ERROR: +57014/, 'which is an error if nothing would be lost');
$session->sql('DROP EVENT TRIGGER cancel');

# Nothing is read or locked for a drop until the new partitions are there.
like(join('|', meanwhile('ALTER TABLE', q{'1 year', '4 years', '1 year'}, sub {
    is($other->sql(q{SELECT count(*) FROM pg_locks WHERE relation IN ('old'::regclass, 'far'::regclass)}), 0, 'the making holds no lock for a drop');
})), qr/\A3[|]\z/, 'which follows it');

# Partitions that are being detached.
for my $n (-3, 1) {
    $session->sql("DROP TABLE ev; $create");
    add_year('leaving', $n);
    $writer->sql('BEGIN; TABLE ev');
    $other->submit('ALTER TABLE ev DETACH PARTITION leaving CONCURRENTLY');
    $server->wait_until_waiting($other, 'Lock');
    $session->sql('SELECT pg_cancel_backend(' . $other->pid . ')');
    $other->outcome;
    $writer->sql('COMMIT');
    ($rows, $messages) = $session->submit(maintain(q{'1 year', '1 year', '1 year'}) . q{; SELECT inhrelid::regclass FROM pg_inherits WHERE inhdetachpending})->outcome;
    like("$rows $messages", $n < 0 ? qr/\A4\nleaving \z/ : qr/\A2\nleaving WARNING: .* would overlap partition "leaving"/,
        $n < 0 ? 'one that is being detached is not dropped' : 'or overlapped');
}

is($server->sql(<<~"SQL"), "2\nev_pkey\nfar", "a partition goes to its parent's tablespace");
    CREATE TABLESPACE far LOCATION '';
    DROP TABLE ev;
    $create TABLESPACE far;
    @{[ maintain(q{'1 year', '0'}) ]};
    SELECT DISTINCT coalesce(spcname, inhparent::regclass::name) FROM pg_inherits JOIN pg_class c ON c.oid = inhrelid LEFT JOIN pg_tablespace t ON t.oid = reltablespace ORDER BY 1
    SQL

# Autovacuum crawls through a table that the call needs.  Only where LOCK is refused may a strong lock wait for it.
$server->sql(<<~'SQL');
    ALTER SYSTEM SET autovacuum = on;
    ALTER SYSTEM SET autovacuum_naptime = 1;
    ALTER SYSTEM SET autovacuum_vacuum_cost_delay = 100;
    ALTER SYSTEM SET autovacuum_vacuum_cost_limit = 1;
    ALTER SYSTEM SET autovacuum_vacuum_threshold = 1000000;
    ALTER SYSTEM SET autovacuum_vacuum_insert_threshold = 1000000;
    ALTER SYSTEM SET autovacuum_analyze_threshold = 1000000;
    ALTER SYSTEM SET log_lock_waits = on;
    GRANT ALL ON SCHEMA public TO stranger;
    SELECT pg_reload_conf()
    SQL
my $many = 'FROM generate_series(2, 100000) n';
my $to_stranger = 'ALTER TABLE ev OWNER TO stranger; ALTER TABLE old OWNER TO stranger; ALTER TABLE rest OWNER TO stranger; '
  . 'ALTER TABLE lines OWNER TO stranger; GRANT REFERENCES ON users TO stranger; SET ROLE stranger';
for my $case (
    [ 'a referenced table', 'users', '', "SELECT n $many" ],
    [ 'a referring table', 'lines', '', "SELECT NULL $many" ],
    [ 'the DEFAULT partition', 'rest', '', "SELECT 1e12 + n $many" ],
    [ 'an old partition', 'old', '', 'SELECT ' . year(-3) . " + n $many" ],
    [ 'its TOAST table', 'old', 'toast.', 'SELECT ' . year(-3) . ", 1, string_agg(md5(n::text), '') $many" ],
    [ "another role's table", 'users', '', "SELECT n $many", $to_stranger ])
{
    my ($name, $table, $toast, $rows_to_add, $handover) = @{$case};

    $session->sql("$linked; CREATE TABLE rest PARTITION OF ev DEFAULT");
    add_year('old', -3);
    $session->sql(maintain(q{'1 year', '0'})) if $table eq 'old';    # a call that holds up writers does not wait for it
    $server->sql("ALTER TABLE $table SET (${toast}autovacuum_vacuum_insert_threshold = 1); INSERT INTO $table $rows_to_add");
    $session->sql($handover) if $handover;
    my $vacuumed = $toast ? 'reltoastrelid' : 'oid';
    $server->wait_until("EXISTS (SELECT FROM pg_stat_progress_vacuum JOIN pg_class ON relid = $vacuumed WHERE relname = '$table')");
    my $offset = -s $server->logfile;
    is(join('|', $session->submit(maintain(q{'1 year', '0', '1 year'}) . '; RESET ROLE')->outcome), $table eq 'old' ? '2|' : '5|', "autovacuum of $name gives way");
    unlike(slurp_file($server->logfile, $offset), qr/(?:waiting for|acquired) (?!ShareUpdate)\w+Lock/, 'and no writer could have queued meanwhile') unless $toast || $handover;
}

$session->sql("DROP TABLE lines, ev; $create; ALTER TABLE ev ADD note text; " . 'CREATE INDEX ON ev (note);' x 30);
like(($session->submit(maintain(q{'1 day', '1000 days'}))->outcome)[1], qr/\A(?:WARNING.*)?ERROR: +53200: 1001 partitions cannot be made at once.*Lengthen ahead/s,
    'more partitions than there is room to lock are refused with advice');

done_testing;
