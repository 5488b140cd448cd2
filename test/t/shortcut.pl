# The shortcut skips no check.  The clock is frozen, so every id but the first of a
# transaction could take it.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use Snowflake::Server;

my $server = Snowflake::Server->launch('shortcut', clock => '2027-01-01 00:00:00');
my $warm = "BEGIN; SELECT next_id(5) \\gset\n";

$server->refuses("$warm SET TRANSACTION READ ONLY; SELECT next_id(5)", qr/25006/, 'a transaction that became read-only');
$server->refuses("$warm SET snowflake.allowed_shards = '6'; SELECT next_id(5)", qr/42501/, 'a shard that was just barred');
$server->refuses("SET snowflake.allowed_shards = '5, 7'; $warm SELECT next_id($_)", qr/42501/, "barred shard $_, next to an allowed one")
  for 4, 6;
$server->refuses("$warm SELECT next_id(8192)", qr/22003/, 'a shard outside the layout');
$server->refuses("SET snowflake.max_drift = 2; $warm SELECT count(next_id(5)) FROM generate_series(1, 4000)",
    qr/55000: the next id would lead the clock by 3 ms/, 'a burst that reaches max_drift');
is($server->sql("$warm SELECT get_ts(next_id(6, 'twitter'), 'twitter')"), '2027-01-01 00:00:00+00', 'another layout');

# 512 draws from 512 places hit 324 of them, give or take 7.  A counter would hit one, or all.
my $places = 'count(DISTINCT get_sequence(id)) BETWEEN 200 AND 450, max(get_sequence(id)) < 512';
is($server->sql("SELECT $places FROM (SELECT next_id(shard) FROM generate_series(1000, 1511) shard) drawn (id)"),
    't|t', 'each shard starts a tick at a place of its own');

my $session = $server->session;
$session->sql($warm);
$server->sql(q{SELECT snowflake_advance(min_id('2027-01-01 00:00:00.1'))});
is($session->sql('SELECT get_ts(next_id(5))'), '2027-01-01 00:00:00.101+00', "another connection's advance");
$server->set_clock('2027-01-01 00:00:00.5');
is($session->sql('SELECT get_ts(next_id(5)); COMMIT'), '2027-01-01 00:00:00.5+00', 'a clock that has moved');

# Citus comes with a schema and its catalogs.
$session->sql(q{SELECT snowflake_bind_schema('app', 0); PREPARE draw AS SELECT app.next_id()});
like($session->sql('EXPLAIN VERBOSE EXECUTE draw'), qr/next_id[(]0, /, "a plan has a bound schema's shard 0 as a constant");
$server->sql('SET allow_system_table_mods = on; CREATE TABLE pg_catalog.pg_dist_local_group AS SELECT 3 AS groupid; CREATE SCHEMA citus');
like($session->sql('EXPLAIN VERBOSE EXECUTE draw'), qr/node_shard/, 'until there is Citus');
$server->sql('SET allow_system_table_mods = on; DROP TABLE pg_dist_local_group; DROP SCHEMA citus');

# Two ids a tick reach past the horizon in no time.
my $tiny = q{'instagram, sequence=1'};
my $last = $session->sql("SET snowflake.burst_window = '1h'; SELECT max(next_id(5, $tiny)) FROM generate_series(1, 20000)");
$server->crash;
cmp_ok($server->sql("SELECT next_id(5, $tiny)"), '>', $last, 'a burst that passes the horizon');

# Every id opens a tick.  Neighbours show no count, and every second id is as often odd as even.
$server->set_clock('@2027-06-01 00:00:00');
is( $server->sql(<<~"SQL"), 't|t|t|t', 'and each tick too');
    SELECT $places, count(DISTINCT step) > 200, sum(id % 2) FILTER (WHERE n % 2 = 0) BETWEEN 60 AND 196
    FROM (SELECT n, id, get_sequence(id) - lag(get_sequence(id)) OVER () AS step
          FROM (SELECT n, next_id(5) AS id, pg_sleep(0.001) FROM generate_series(1, 512) n) drawn) pairs
    SQL

done_testing;
