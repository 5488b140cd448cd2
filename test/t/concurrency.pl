# Many connections on one shard, and the throttle.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use Snowflake::Server;

my $server = Snowflake::Server->launch('busy', conf => ['jit = off']);

my $ids_each = $ENV{THOROUGH} ? 250_000 : 50_000;

# Half of the connections take single ids and half take blocks.
$server->sql('CREATE UNLOGGED TABLE drawn (client integer, ids bigint[])');
my @clients = map { $server->session } 1 .. 8;
my $gate = $server->session;
$gate->sql('SELECT pg_advisory_lock(1)');
for my $n (0 .. $#clients) {
    my $ids = $n % 2 ? "next_id(5) FROM generate_series(1, $ids_each)" : "next_ids(5, 5) FROM generate_series(1, $ids_each / 5)";
    $clients[$n]->submit("SELECT pg_advisory_lock_shared(1); INSERT INTO drawn SELECT $n, ARRAY(SELECT $ids)");
}
$gate->sql('SELECT pg_advisory_unlock(1)');
$_->rows for @clients;
is($server->sql('SELECT count(*), count(DISTINCT id) FROM drawn, unnest(ids) id'),
    join('|', (8 * $ids_each) x 2), "8 connections draw $ids_each ids each with no duplicate");
is($server->sql('SELECT count(*) FROM drawn WHERE ids = ARRAY(SELECT unnest(ids) ORDER BY 1)'),
    '8', "each connection's ids rise");

my @turns = map { $clients[ $_ % 8 ]->sql('SELECT next_id(5)') } 1 .. 80;
is_deeply(\@turns, [ sort { $a <=> $b } @turns ], 'ids rise across connections');

# The lead is measured after each id has returned, and the lag before it is asked for.
is( $server->sql(<<~'SQL'), 't|t', '5,000,000 ids at full speed stay between the clock and the burst window');
    SELECT max(ts - after) <= interval '1 s', min(ts - before) > interval '-1 ms'
    FROM (SELECT clock_timestamp() AS before, get_ts(next_id(6)) AS ts, clock_timestamp() AS after
          FROM (SELECT generate_series(1, 5000000)) s) drawn
    SQL

# With 8 ids a tick, any machine overloads the shard.
my $small = q{'instagram, sequence=3'};
$_->submit(<<~"SQL") for @clients;
    SET snowflake.burst_window = '50ms';
    SELECT max(get_ts(next_id(7, $small), $small) - clock_timestamp()) <= interval '50 ms' FROM generate_series(1, 1000)
    SQL
is(join('', map { $_->rows } @clients), 't' x 8, 'nor does the lead grow with more connections');
is($server->sql('SELECT throttled > 0 FROM snowflake_status WHERE shard = 7'), 't', 'which were throttled');

# Each tick is used up at once, so every call but the first waits in the queue for a tenth of a second or more.
my $slow = q{'instagram, epoch=2026-01-01, tick=100ms, sequence=1'};
$_->submit("SET snowflake.burst_window = 0; SET lock_timeout = '10ms'; SELECT count(*) FROM next_ids(7, 2, $slow)") for @clients;
is(join('', map { $_->outcome } @clients), '2' x 8, 'lock_timeout is not for the throttle');
$gate->sql('BEGIN; LOCK TABLE drawn');
like(($clients[0]->submit("SELECT count(*) FROM next_ids(7, 4, $slow); TABLE drawn")->outcome)[1], qr/55P03/, "but still for the user's locks");
$gate->sql('COMMIT');
$_->submit("SET statement_timeout = '200ms'; SELECT count(*) FROM next_ids(7, 1000, $slow)") for @clients;
is(scalar(grep { ($_->outcome)[1] =~ /57014/ } @clients), 8, 'statement_timeout ends the wait, in the queue too');
$_->sql(q{RESET ALL; SET snowflake.burst_window = '50ms'}) for @clients;

# A bulk load takes a whole tick at once; a single call must still get its turn.
$server->sql(q{SELECT snowflake_advance(min_id(now() + interval '1 hour'))});
my ($hog, $single, $other) = @clients;
my $coarse = q{'sonyflake, tick=100ms'};
$hog->submit("SELECT count(*) FROM (SELECT next_ids(8, 1000000000, $coarse)) s");
$server->wait_until_waiting($hog, 'Extension');
is( $single->sql(<<~"SQL"), 't', 'a single call is not starved by a bulk load');
    SELECT get_ts(max(id), $coarse) - get_ts(min(id), $coarse) < interval '2 s'
    FROM (SELECT next_id(8, $coarse) AS id FROM generate_series(1, 5)) s
    SQL

# One call sleeps and another queues behind it.  Both can be interrupted.
$other->submit("SELECT count(*) FROM (SELECT next_ids(8, 1000000000, $coarse)) s");
$server->wait_until('pg_cancel_backend(pid) FROM pg_locks WHERE NOT granted AND pid = ' . $other->pid);
like(($other->outcome)[1], qr/57014/, 'a queued call can be cancelled');
$server->wait_until_waiting($hog, 'Extension');
$server->sql('SELECT pg_cancel_backend(' . $hog->pid . ')');
like(($hog->outcome)[1], qr/57014/, 'a sleeping call can be cancelled');

$hog->submit("SELECT count(*) FROM (SELECT next_ids(8, 1000000000, $coarse)) s");
$server->wait_until_waiting($hog, 'Extension');
$server->sql('SELECT pg_terminate_backend(' . $hog->pid . ')');
like(($hog->outcome)[1], qr/57P01/, 'or terminated');
is($other->sql("SELECT count(*) FROM next_ids(8, 1000, $coarse)"), '1000', 'and ids flow again');

done_testing;
