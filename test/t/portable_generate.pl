# The generator of the SQL edition under load, a moving clock, cancels and crashes.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(sleep);

use Snowflake::Portable;
use Snowflake::Witness;

my $server = Snowflake::Portable::launch('stormy', clock => '-0', cached_clock => 1,
    conf => ['jit = off'], init => [ allows_streaming => 1 ]);
my %app = Snowflake::Portable::database($server, 'app');
my $admin = $server->session(%app);

# Each goes on until the clock has settled.  A cancel ends one batch, whose ids count all the same.
$admin->sql(<<~'SQL');
    CREATE UNLOGGED TABLE drawn (client integer, ids bigint[]);
    CREATE TABLE settled ();
    CREATE FUNCTION draw(wanted integer) RETURNS SETOF bigint LANGUAGE plpgsql AS $$
    BEGIN
        LOOP
            BEGIN
                LOOP
                    RETURN NEXT next_id(5);
                    wanted := wanted - 1;
                    CONTINUE WHEN wanted % 1000 <> 0 OR wanted > 0;
                    IF EXISTS (TABLE settled) THEN RETURN; END IF;
                END LOOP;
            EXCEPTION WHEN query_canceled THEN
                RAISE NOTICE 'cancelled';
            END;
        END LOOP;
    END $$
    SQL
my ($ids_each, $rounds) = $ENV{THOROUGH} ? (250_000, 32) : (10_000, 16);
my @clients = map { $server->session(%app) } 1 .. 8;
$clients[$_]->submit("INSERT INTO drawn SELECT $_, ARRAY(SELECT draw($ids_each))") for 0 .. $#clients;
$server->wait_until_running(@clients);
sleep 0.5;

my $steps = 0;
for my $round (1 .. $rounds) {
    $server->set_clock(sprintf '-%.3f', $steps += (0.003, 0.3, -0.1)[ $round % 3 ]);
    $admin->sql('SELECT pg_cancel_backend(' . $clients[ $round % 8 ]->pid . ')');
    sleep 0.1;
}
$admin->sql('INSERT INTO settled DEFAULT VALUES');
cmp_ok(scalar(map { ($_->outcome)[1] =~ /NOTICE: .*cancelled/g } @clients), '>', $rounds / 2, 'calls were cancelled');
is($admin->sql("SELECT count(*) >= 8 * $ids_each, count(*) - count(DISTINCT id) FROM drawn, unnest(ids) id"),
    't|0', "8 connections draw $ids_each ids each with no duplicate, while the clock steps back");
is($admin->sql('SELECT count(*) FROM drawn WHERE ids = ARRAY(SELECT unnest(ids) ORDER BY 1)'), 8, "each connection's ids rise");

my @turns = map { $clients[ $_ % 8 ]->sql('SELECT next_id(5)') } 1 .. 80;
is_deeply(\@turns, [ sort { $a <=> $b } @turns ], 'ids rise across connections');

# A pooler may hand the connection on after any transaction, and a transaction may stay open.
my ($open, $other) = @clients;
my $locks = 'SELECT DISTINCT locktype, mode, relkind FROM pg_locks LEFT JOIN pg_class ON oid = relation '
  . "WHERE locktype !~ 'xid|transactionid' AND pid = " . $open->pid;
$open->sql('BEGIN; SELECT count(*) FROM next_ids(5, 3000)');
is($admin->sql("$locks AND mode <> 'AccessShareLock'"), 'relation|RowExclusiveLock|S', 'a call leaves only the locks that nextval does');
is($other->sql('SELECT count(*) FROM next_ids(5, 3000)'), 3000, 'which stop no one');
$open->sql('ROLLBACK');
is($admin->sql($locks), '', 'and end with the transaction');

$admin->sql('BEGIN; LOCK snowflake_internal.opening_lock');
$open->submit('BEGIN; SAVEPOINT s; SELECT count(*) FROM next_ids(5, 3000)');
$server->wait_until_waiting($open, 'Lock');
$server->sql('SELECT pg_cancel_backend(' . $open->pid . ')');
like(($open->outcome)[1], qr/57014/, 'a call that waits its turn can be cancelled');
$admin->sql('ROLLBACK');
is($other->sql('SELECT count(*) FROM next_ids(5, 3000)'), 3000, 'and ids flow again');

# Stamps are honest, and a layout that any machine overloads does not run away from the clock.
%app = Snowflake::Portable::database($server, 'timed');
is($server->sql(<<~'SQL', %app), 't|t', 'ids at full speed stay between the clock and a second ahead of it');
    SELECT max(ts - after) <= interval '1 s', min(ts - before) > interval '-1 ms'
    FROM (SELECT clock_timestamp() AS before, get_ts(next_id(6)) AS ts, clock_timestamp() AS after FROM generate_series(1, 20000)) drawn
    SQL
is($server->sql(<<~'SQL', %app), 't', 'and a caller that uses up each millisecond is held there');
    CREATE FUNCTION hurry() RETURNS interval LANGUAGE plpgsql AS $$ BEGIN
        PERFORM setval('snowflake_internal.counter', last_value * 1024 + 1023) FROM snowflake_internal.open_ms;
        RETURN get_ts(next_id(6)) - clock_timestamp();
    END $$;
    SELECT max(hurry()) BETWEEN '0.5 s' AND '1.1 s' FROM generate_series(1, 2500)
    SQL

# Each fault comes with a step back, so the clock is no help.
my $witness = Snowflake::Witness->new;
%app = Snowflake::Portable::database($server, 'crashed');
$server->sql('CREATE TABLE committed ()', %app);
my $commit = Snowflake::Witness::query() . '; INSERT INTO committed DEFAULT VALUES';
$witness->check($server->sql("BEGIN; $commit; COMMIT", %app), 'ids in every kind of layout');
for my $fault (qw(crash kill_backend restart crash start_new_timeline)) {
    $server->sql('CHECKPOINT') if $fault eq 'kill_backend';
    $server->set_clock(sprintf '-%d', $steps += 3600);
    $server->$fault;
    $witness->check($server->sql("BEGIN; $commit; COMMIT", %app), "no committed id returns after $fault");
}

my $far = $server->sql(q{SELECT max_id(now() + '3 days', 'twitter')}, %app);
$server->sql("SELECT snowflake_advance($far, 'twitter', force => true)", %app);
$server->crash;
is($server->sql("SELECT next_id(0, 'twitter') > $far", %app), 't', 'an advance outlasts a crash');

# A lead that was chosen goes on, also past the millisecond that it began in.
is($server->sql('SELECT count(*) FROM next_ids(5, 3000)', %app), 3000, 'and its lead is not refused');
$server->stop;

$server = Snowflake::Portable::launch('jumpy', clock => '-0');
%app = Snowflake::Portable::database($server, 'app');

# Every id opens a millisecond.  512 draws from 512 places hit 324 of them, give or take 7.
is($server->sql(<<~'SQL', %app), 't|t|t', 'neighbouring ids show no count, and every second one is as often odd as even');
    SELECT count(DISTINCT get_sequence(id)) BETWEEN 200 AND 450, count(DISTINCT step) > 200,
           sum(id % 2) FILTER (WHERE n % 2 = 0) BETWEEN 60 AND 196
    FROM (SELECT n, id, get_sequence(id) - lag(get_sequence(id)) OVER () AS step
          FROM (SELECT n, setseed(0), next_id(5) AS id, pg_sleep(0.001) FROM generate_series(1, 512) n) drawn) pairs
    SQL

# The clock is frozen from here on, so ids would meet again unless something kept them apart.
%app = Snowflake::Portable::database($server, 'frozen');
$server->sql('CREATE TABLE kept (id bigint PRIMARY KEY)', %app);
my $too_far = qr/55000: the next id would lead the clock/;

# The time of the first of some ids that are drawn at a time.
sub draw_at {
    my ($time, $count) = @_;

    $server->set_clock($time);
    return $server->sql("WITH new AS (INSERT INTO kept SELECT next_ids(5, $count) RETURNING id) SELECT get_ts(min(id)) FROM new", %app);
}

draw_at('2027-01-01 00:00:00', 10_000);
cmp_ok($server->sql('SELECT count(*) FROM (SELECT FROM kept GROUP BY get_ts(id) HAVING count(*) = 1024) whole', %app), '>=', 8,
    'a burst gets every id of the milliseconds that it goes on into');
draw_at('2028-01-01 00:00:00', 3000);
$server->set_clock('2027-01-01 00:00:00');
$server->refuses('SELECT next_id(5)', qr/$too_far.*run SELECT public[.]snowflake_rewind[(][)]/s, 'a clock that ran a year ahead stops ids', %app);
$server->refuses('BEGIN; SELECT snowflake_rewind(); ROLLBACK; SELECT next_id(5)', $too_far, 'also after a rewind that was rolled back', %app);
$server->sql('SELECT snowflake_rewind()', %app);
is(draw_at('2027-01-01 00:00:00', 3000), '2027-01-01 00:00:01+00', 'a rewind goes on after the ids from before the jump');

draw_at('2027-06-01 00:00:00', 1);
$server->set_clock('2027-01-01 00:00:00');
$server->refuses('SELECT snowflake_rewind()', qr/55000: no time .* unused.*force => true/s, 'a second span to skip needs force', %app);
$server->crash;
like(draw_at('2028-01-01 00:00:00', 3000), qr/^2028-01-01 00:00:00[.]00[34]/, 'when the clock gets there, ids skip what was used');

$server->set_clock('2027-12-01 00:00:00');
my ($accept) = ($server->attempt('SELECT next_id(5)', %app))[1] =~ /run (SELECT \S+snowflake_advance.*true[)])/;
$server->sql($accept, %app);
like(draw_at('2027-12-01 00:00:00', 3000), qr/^2028-01-01 00:00:02/, 'the hint accepts a lead');
$server->sql(q{SELECT snowflake_advance(min_id('2030-01-01'), force => true)}, %app);
$server->set_clock('2029-01-01 00:00:00');
$server->refuses('SELECT snowflake_rewind()', qr/55000: no time/, 'an advance leaves no time unused', %app);

my $writer = $server->session(%app);
my $rewinder = $server->session(%app);
$writer->sql('BEGIN; SELECT next_id(5)');
$rewinder->submit('SELECT snowflake_rewind(force => true)');
$server->wait_until_waiting($rewinder, 'Lock');
$writer->sql('COMMIT');
$rewinder->rows;
is(draw_at('2029-01-01 00:00:00', 1), '2029-01-01 00:00:02+00', 'but force undoes it, once the writers have committed');

done_testing;
