# 20 of the generators in examples/leased_ids.mjs share a pool of 8 shards, through a seeded mix of faults.
# STORM_FAULTS sets the length, and STORM_SEED the order.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use POSIX ();
use Time::HiRes qw(sleep);

use Snowflake::Manual;
use Snowflake::Server;

my $fault_count = $ENV{STORM_FAULTS} // 100;
my $seed = $ENV{STORM_SEED} // 1;
srand $seed;

my $server = Snowflake::Server->launch('lessor',
    bare => 1,
    clock => '+0',
    conf => [ 'max_connections = 60', 'synchronous_commit = off', 'wal_writer_delay = 10s' ]);
$server->sql(Snowflake::Manual::set_up() . <<~'SQL');
    SELECT snowflake.snowflake_claim('0');
    CREATE ROLE app LOGIN;
    GRANT EXECUTE ON PROCEDURE snowflake.snowflake_lease, snowflake.snowflake_renew_lease, snowflake.snowflake_end_lease TO app;
    SQL
local @ENV{qw(PGHOST PGPORT PGDATABASE)} = ($server->host, $server->port, 'postgres');

my ($id) = run_command([ 'env', 'PGUSER=app', 'node', 'test/clients/leases/manual.js' ]);
is($server->sql("SELECT get_shard($id), abs(extract(epoch FROM get_ts($id) - now())) < 10, (SELECT count(lessee) FROM snowflake.snowflake_shards)"),
    '500|t|0', 'an id has its shard and the time, and closing frees the shard');
my ($recipe) = slurp_file('docs/servers.md') =~ /^```js\n(const database.*?)^```/ms;
ok(index(slurp_file('test/clients/leases/manual.js'), $recipe) > 0, "that was the manual's example");

my $folder = PostgreSQL::Test::Utils::tempdir;
my ($started, $offset, @holders, @paused) = (0, 0);
END { kill 'KILL', @holders }

sub start_holder {
    $started++;
    my $pid = fork // BAIL_OUT("cannot fork: $!");
    return $pid if $pid;

    local $ENV{PGUSER} = 'app';
    open STDOUT, '>', "$folder/$started" or POSIX::_exit(1);
    open STDERR, '>>', "$folder/failures" or POSIX::_exit(1);
    return exec('node', 'test/clients/leases/holder.js', $seed * 10_000 + $started) || POSIX::_exit(1);
}

sub kill_holder {
    my $place = int rand @holders;

    kill 'KILL', $holders[$place];
    waitpid $holders[$place], 0;
    @paused = grep { $_ != $holders[$place] } @paused;
    return $holders[$place] = start_holder();
}

# Until two more have been paused, which is well past the end of any lease.
sub pause_holders {
    push @paused, map { $holders[ rand @holders ] } 1 .. 3;
    kill 'STOP', @paused;
    return kill 'CONT', splice @paused, 0, -6;
}

sub step_clock {
    $offset += shift;
    return $server->set_clock(sprintf '%+.3f', $offset);
}

my @faults = ((\&pause_holders) x 5, (\&kill_holder) x 2, sub { $server->crash }, sub { step_clock(-0.4) }, sub { step_clock(rand 5) });
@holders = map { start_holder() } 1 .. 20;
$server->wait_until('count(lessee) = 8 FROM snowflake.snowflake_shards');
for (1 .. $fault_count) {
    $faults[ rand @faults ]->();
    sleep 0.2;
}
kill 'KILL', @holders;
waitpid $_, 0 for splice @holders;

my %rows = (span => '', run => '', error => '');
for my $holder (1 .. $started) {
    my $output = slurp_file("$folder/$holder");
    $rows{$1} .= "$holder $2\n" while $output =~ /^(\w+) (.*)\n/mg;
}
$server->sql(<<~"SQL");
    CREATE TABLE spans (holder integer, shard integer, from_ms bigint, until_ms bigint);
    CREATE TABLE runs (holder integer, first bigint, last bigint);
    COPY spans FROM STDIN (DELIMITER ' ');\n$rows{span}\\.
    COPY runs FROM STDIN (DELIMITER ' ');\n$rows{run}\\.
    CREATE INDEX ON spans (holder, shard, from_ms);
    ANALYZE;
    SQL
my ($ids, $leases, $repeats, $strays, $size) = split /[|]/, $server->sql(<<~'SQL');
    SELECT sum(last - first + 1), (SELECT count(DISTINCT (shard, from_ms)) FROM spans), count(*) FILTER (WHERE first <= highest_before),
        count(*) FILTER (WHERE NOT EXISTS (
            SELECT FROM spans s WHERE s.holder = r.holder AND shard = get_shard(first) AND shard = get_shard(last)
            AND from_ms <= extract(epoch FROM get_ts(first)) * 1000 AND extract(epoch FROM get_ts(last)) * 1000 < until_ms)),
        pg_total_relation_size('snowflake_internal.leases')
    FROM (SELECT *, max(last) OVER (ORDER BY first ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS highest_before FROM runs) r
    SQL
my ($lost, $full) = map { scalar(() = $rows{error} =~ /$_/g) } 'renew_lease 55000', 'snowflake_lease 53400';

diag("lease storm $seed: $fault_count faults, $ids ids, $leases leases, $lost of them lost, $repeats runs of duplicates");
is($repeats, 0, 'no id was made twice');
is($strays, 0, "each decodes to the shard and the span of one of its maker's leases");
ok($leases > 50 && $lost > 0 && $full > 0, 'shards changed hands, holders lost them, and the pool ran full');
is($size, 8192, 'the leases take one page');
is(slurp_file("$folder/failures"), '', 'no generator failed');

done_testing;
