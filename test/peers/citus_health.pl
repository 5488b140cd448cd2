# What snowflake_health says on a real Citus cluster, that it is true, and that its hints mend it.
use strict;
use warnings;

use lib 'test/peers';

use Test::More;

use CitusCluster qw(add address drop_cluster new_cluster node recommended_setup upgrade);

my @nodes = map { node($_, 'citus') } qw(citus worker1 worker2 worker3);
my ($coordinator, @workers) = @nodes;
my %cluster;

$_->sql('SET citus.enable_ddl_propagation = off; CREATE ROLE monitor LOGIN') for @nodes;

sub run {
    my @statements = @_;
    return $coordinator->sql(join(";\n", @statements), %cluster);
}

sub health {
    return $coordinator->sql('SELECT severity, subject, problem FROM snowflake.snowflake_health', %cluster, user => 'monitor');
}

# The only finding matches, and the statement in its hint ends it.
sub mends {
    my ($finding, $name, $which) = @_;
    local $Test::Builder::Level = $Test::Builder::Level + 1;

    like(health(), qr/\A$finding[^\n]*\z/, $name);
    my @remedies = run('SELECT hint FROM snowflake.snowflake_health') =~ /((?:SELECT|ALTER) .*?)(?:[.](?: |\z)|, so | on the coordinator)/g;
    run($remedies[ $which // 0 ]);
    return is(health(), '', "and its hint mends that: $remedies[$which // 0]");
}

my $tables = <<~'SQL';
    CREATE TABLE events (t integer, id bigint DEFAULT next_id());
    INSERT INTO events SELECT generate_series(1, 100);
    SELECT create_distributed_table('events', 't')
    SQL
my $on_workers = 'INSERT INTO events SELECT t FROM events';
my $next = 'warning[|]the next Citus worker[|]';
my $worker = 'error[|]Citus worker 127.0.0.1:\d+[|]';

sub fails {
    my ($error) = @_;
    local $Test::Builder::Level = $Test::Builder::Level + 1;
    return $coordinator->refuses($on_workers, $error, 'and an insert does fail', %cluster);
}

sub start_over {
    my ($db) = @_;

    drop_cluster($cluster{db}, @nodes) if %cluster;
    %cluster = new_cluster($db, @nodes);
    return run(recommended_setup());
}

start_over('constants');
run(q{SELECT snowflake_bind_schema('public', 1)});
mends('warning[|]schema public[|].* constant shard 1, .* the next gets number 1', 'a bound schema has a constant shard');
run('CREATE TABLE local (id bigint DEFAULT next_id(5)) PARTITION BY LIST (id)', 'CREATE TABLE part PARTITION OF local DEFAULT',
    'CREATE TABLE far (id bigint DEFAULT next_id(5000))');
mends('warning[|]public.local.id[|].* constant shard 5', 'so has a DEFAULT', 1);
is(run(add($workers[0]), 'INSERT INTO local DEFAULT VALUES RETURNING get_shard(id)'), "2\n5", 'a new worker then stops no insert');
run($tables, 'ALTER TABLE events ALTER id SET DEFAULT next_id(5)');
fails(qr/42501: shard 5 does not belong/);
mends('error[|]public.events.id[|].* constant shard 5', 'a constant shard in a distributed table');

for my $case ([ 'DATABASE constants', 'shard = 3' ], [ 'ROLE ALL', q{allowed_shards = '0-5'} ]) {
    run("ALTER $case->[0] SET snowflake.$case->[1]", 'ALTER TABLE far ALTER id DROP DEFAULT',
        'ALTER TABLE events ALTER id SET DEFAULT snowflake.next_id(snowflake.current_shard(), \'instagram\')');
    $coordinator->refuses($on_workers, qr/42501/, "a worker refuses under $case->[1]", %cluster);
    like(health(), qr/\A${worker}Citus passes snowflake.* on to it.*\n${next}Citus passes/, 'which is a finding');
    run(run('SELECT hint FROM snowflake.snowflake_health LIMIT 1') =~ /Run (.*)[.]/);
    run($on_workers);
    is(health(), '', 'until its hint is run');
}

start_over('claimed');
run(q{SELECT snowflake.snowflake_claim('0')});
mends("${next}its shard, 1, is not held", 'the claims leave out the next worker');
run(add($workers[0]), $tables, $on_workers, add($workers[1]), q{SELECT rebalance_table_shards(shard_transfer_mode => 'block_writes')},
    q{SELECT snowflake.snowflake_claim('3-100')});
fails(qr/shard 2 is not held/);
mends("${worker}its shard, 2, is not held", 'or one that is there');
run($on_workers, sprintf(q{SELECT citus_drain_node(%1$s, 'block_writes'); SELECT citus_remove_node(%1$s)}, address($workers[1])),
    add($workers[2], ', groupid => 2'), 'SELECT citus_set_node_property(' . address($workers[2]) . q{, 'shouldhaveshards', true)},
    q{SELECT rebalance_table_shards(shard_transfer_mode => 'block_writes')});
fails(qr/shard 2 belongs to a node that was removed/);
like(health(), qr/\A${worker}its shard, 2, belongs to a node that was removed\z/, 'a worker has the number of another');

start_over('unsynced');
run(add($workers[0]), $tables, 'SELECT stop_metadata_sync_to_node(' . address($workers[0]) . ')');
fails(qr/55000/);
mends("${worker}it has no metadata", 'a worker has no metadata');
run($on_workers, 'SELECT stop_metadata_sync_to_node(' . address($workers[0]) . ')', $on_workers);
is(health(), '', 'which it no longer needs once it has its shard');

start_over('narrow');
run(q{SELECT snowflake_bind_schema('public', 0, 'js53')}, 'CHECKPOINT', add($workers[0]), $tables);
is(health(), '', 'a layout with 16 shards suits a small cluster');
$coordinator->crash;
mends('warning[|]public.events.id[|]its layout has shards 0 to 15, and the next Citus worker has number 3\d', 'but not after a crash');
run(add($workers[1]), add($workers[2], ', groupid => 16'), q{SELECT rebalance_table_shards(shard_transfer_mode => 'block_writes')});
fails(qr/shard 16 is out of range/);
like(health(), qr/\Aerror[|]public.events.id[|].* has number 16\z/, 'a worker is outside the layout');

# The set-up is older than Citus, and the coordinator has not said where it is.
drop_cluster($cluster{db}, @nodes);
%cluster = (db => 'grown');
$_->sql('CREATE DATABASE grown') for @nodes;
run(recommended_setup(), 'INSERT INTO photos DEFAULT VALUES');
$_->sql('CREATE EXTENSION citus', %cluster) for @nodes;
mends('warning[|]schema public[|]its functions are older than Citus', 'Citus does not know the bound functions');
run(add($workers[0]), $tables);
fails(qr/does not know its coordinator/);
like(health(), qr/\A${worker}it does not know the coordinator[^\n]*\n${next}it does not know/, 'a worker cannot find the coordinator');
is($workers[0]->sql('SELECT severity FROM snowflake.snowflake_health', %cluster), 'error', 'as it says itself');
run('SELECT citus_set_coordinator_host(' . address($coordinator) . ')', $on_workers);
is(health() . run('SELECT array_agg(DISTINCT get_shard(id)) FROM events WHERE t = 1'), '{0,1}', 'and then each node uses its own shard');

# pg_upgrade sets Citus's sequences back.  The second worker has drawn no id, and the third is gone.
run(add($workers[1]), add($workers[2]));
$workers[2]->sql('SELECT next_id()', %cluster);
run('SELECT citus_remove_node(' . address($workers[2]) . ')');
$workers[2]->sql('DROP DATABASE grown WITH (FORCE); CREATE DATABASE grown');
$workers[2]->sql('CREATE EXTENSION citus', %cluster);
my @upgraded = @nodes[ 0 .. 2 ];
upgrade([ 'postgres', 'grown' ], @upgraded);
$_->start for @upgraded;
$_->sql('SELECT citus_finish_pg_upgrade()', %cluster) for @upgraded;
like(health(), qr/\A${next}its shard, 3, belongs to a node that was removed\z/, "after pg_upgrade, Citus would reuse a worker's number");
my ($skip) = run('SELECT hint FROM snowflake.snowflake_health') =~ /run (SELECT .*?)[.] /;
run(add($workers[2]));
$workers[2]->refuses('SELECT next_id()', qr/shard 3 belongs to a node that was removed/, 'and its node id, but gets no shard', %cluster);
run('SELECT citus_remove_node(' . address($workers[2]) . ')', $skip, add($workers[2]));
is($workers[2]->sql('SELECT get_shard(next_id())', %cluster) . health(), 4, 'the hint gives the node another');
run('SELECT citus_remove_node(' . address($workers[2]) . ')', 'SELECT citus_remove_node(' . address($workers[1]) . ')');
$workers[1]->refuses('SELECT next_id(0)', qr/does not know its group number/, 'a worker that is removed after an upgrade is no coordinator', %cluster);

done_testing;
