# Clocks that step back, jump ahead, or leave the layout.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use Snowflake::Server;

my $server = Snowflake::Server->launch('stepped', clock => '+0');
my $behind = qr/snowflake: the clock is [\d.]+ s behind/;

# Clients record their ids until told to stop, and fail on an id that does not rise.
$server->sql(<<~'SQL');
    CREATE UNLOGGED TABLE drawn (id bigint PRIMARY KEY);
    CREATE SEQUENCE rounds;
    CREATE FUNCTION draw_until_stopped(must_rise boolean) RETURNS void LANGUAGE plpgsql AS $$
    DECLARE
        previous bigint := 0;
        ids bigint[];
    BEGIN
        WHILE NOT pg_try_advisory_xact_lock_shared(1) LOOP
            ids := ARRAY(SELECT next_ids(5, 400)) || next_id(5);
            ASSERT NOT must_rise OR ids[1] > previous, 'an id did not rise';
            previous := ids[401];
            INSERT INTO drawn SELECT unnest(ids);
            PERFORM nextval('rounds');
        END LOOP;
    END $$;
    SQL

# Run each step with three clients at work before and after it.
sub under_load {
    my ($must_rise, @steps) = @_;
    my $gate = $server->session;
    my @clients = map { $server->session } 1 .. 3;

    $gate->sql('SELECT pg_advisory_lock(1)');
    $_->submit("SELECT draw_until_stopped($must_rise)") for @clients;
    $server->wait_until_running(@clients);
    for my $step (sub { }, @steps) {
        $step->();
        my $round = $server->sql('SELECT last_value FROM rounds');
        $server->wait_until("last_value > $round + 30 OR "
              . q{(SELECT count(*) FROM pg_stat_activity WHERE state = 'active') < 4 FROM rounds});
    }
    $gate->sql('SELECT pg_advisory_unlock(1)');
    return join '', map { ($_->outcome)[1] } @clients;
}

sub step_to {
    my ($time) = @_;
    return sub { $server->set_clock($time) };
}

is(under_load('true', map { step_to($_) } '-0.005', '-10.005', '-3610.005'),
    '', 'steps back of 5 ms, 10 s and 1 h cause no error, duplicate or step back');
is($server->log_count($behind), 1, 'and are logged once');
is($server->sql(q{SELECT lead > '1 hour' FROM snowflake_status WHERE shard = 5}), 't', 'and show in the status');

# An hour behind, every tick is filled, and none is borrowed faster than time passes.
is( $server->sql(<<~'SQL'), 't|t', "ids flow at no more than the layout's rate, wasting no tick");
    SELECT get_ts(max(id)) - get_ts(min(id)) <= interval '300 ms',
           clock_timestamp() - statement_timestamp() >= interval '298 ms'
    FROM (SELECT next_ids(5, 300 * 1024)) s (id)
    SQL
$server->refuses(q{SET snowflake.max_drift = '1min'; SELECT next_id(5)},
    qr/55000: the next id would lead the clock by \d+ ms/, 'max_drift refuses instead');
$server->set_clock('+0');
is($server->sql(q{SET snowflake.max_drift = '1min'; SELECT next_id(5) > max(id) FROM drawn}),
    't', 'until the clock is back');

# A year ahead and back, then a rewind, all under load.
$server->sql('ALTER DATABASE postgres SET snowflake.max_drift = -1');
my $notice;
is( under_load(
        'false', step_to('+365d'), step_to('+0'),
        sub {
            is($server->log_count(qr/snowflake: the clock jumped 3153\d{4}[.]\d+ s ahead/), 1, 'a jump ahead is logged');
            is($server->sql(q{SELECT lead > '364 days' FROM snowflake_status WHERE shard = 5}),
                't', 'and shows in the status once corrected');
            $notice = ($server->attempt('SELECT snowflake_rewind()'))[1];
        }),
    '', 'a rewind under load causes no error or duplicate');
like($notice, qr/NOTICE: .* ids go on from/, 'and says where ids go on');
my $is_back = q{SELECT get_ts(next_id(5)) < clock_timestamp() + interval '10 s'};
is($server->sql($is_back), 't', 'ids are back with the clock');
$server->crash;
is($server->sql($is_back), 't', 'and stay there after a crash');

# The same with the floor far ahead, many times over, so that rewinds meet calls in flight.
my $advance_and_rewind = sub {
    my $days = 1 + $server->sql(q{SELECT last_value FROM rounds});
    $server->sql(<<~"SQL");
        SELECT snowflake_advance(min_id(now() + $days * interval '1 hour'), force => true);
        SELECT pg_sleep(0.01), snowflake_rewind(force => true);
        SQL
    is($server->sql($is_back), 't', 'no call in flight undoes a rewind');
};
$server->sql(q{ALTER TABLE drawn DROP CONSTRAINT drawn_pkey});
is(under_load('false', ($advance_and_rewind) x 5), '', 'or fails because of one');

# The narrowest case: a call has read the old floor, and waits to reserve past it.
$server->sql(q{SELECT snowflake_advance(min_id(now() + interval '1 year'), force => true)});
$server->restart;
my ($admin, $caller) = map { $server->session } 1 .. 2;
$admin->sql('SELECT snowflake_advance(0); BEGIN; ALTER SEQUENCE snowflake_horizon CACHE 1');
$caller->submit($is_back);
$server->wait_until_waiting($caller, 'Lock');
$admin->sql('SELECT snowflake_rewind(force => true); COMMIT');
is($caller->rows, 't', 'a call that waited through a rewind starts again');
is($server->sql(q{SELECT to_timestamp(last_value / 1000) < now() + interval '10 s' FROM snowflake_horizon}),
    't', 'and does not put the old horizon back');
$server->stop;

# A frozen clock shows that a refusal leaves no trace.
$server = Snowflake::Server->launch('frozen', clock => '2027-01-01 00:00:00');
$server->sql('SELECT next_id(5)');
$server->set_clock('2027-06-01 00:00:00');
my $state = 'SELECT last_value FROM snowflake_horizon; SELECT shard, tick, sequence_bits, last_ts FROM snowflake_status';
my $before = $server->sql($state);
$server->set_clock('2046-06-27 17:00:49.500');
$server->refuses('SELECT next_id(5)', qr/22008: the clock is past the layout's last tick, 2046-06-27/, 'a clock past 2046');
$server->set_clock('2011-01-01 00:00:00');
$server->refuses('SELECT next_id(5)', qr/22008: the clock is before the layout's epoch/, 'a clock before the epoch');
$server->set_clock('2027-06-01 00:00:00');
is($server->sql($state), $before, 'neither leaves a trace');
is($server->sql('SELECT get_ts(next_id(5))'), '2027-06-01 00:00:00+00', 'and ids follow the clock again');

# The last tick of the signed layout, and the unsigned one carrying on.
$server->set_clock('2046-06-27 17:00:49.4965');
is($server->sql('SELECT max(id) FROM next_ids(8191, 1023 - get_sequence(next_id(8191))) id'), '9223372036854775807', 'the last id is issued');
$server->refuses('SELECT next_id(8191)', qr/22008: the next id would be stamped/, 'and then none');
my $unsigned = q{'instagram, unsigned'};
is( $server->sql(<<~"SQL"), '2046-06-27 17:00:49.496+00|2046-06-27 17:00:49.497+00|t', 'unsigned ids carry on, in order');
    SELECT get_ts(min(id), $unsigned), get_ts(max(id), $unsigned), bool_and(id > previous)
    FROM (SELECT id, lag(id) OVER () AS previous FROM next_ids(1, 1025, $unsigned) id) s
    SQL

$server->set_clock('2095-09-07 15:47:35.5515');
is($server->sql(q{SELECT max(id) FROM next_ids(15, 255 - get_sequence(next_id(15, 'js53'), 'js53'), 'js53') id}),
    '9007199254740991', 'js53 reaches 2^53 - 1');
$server->refuses(q{SELECT next_id(15, 'js53')}, qr/22008/, 'and no further');

done_testing;
