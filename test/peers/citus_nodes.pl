# How the workers of a real Citus cluster come by their shards.
use strict;
use warnings;

use lib 'test/peers';

use Test::More;

use CitusCluster qw(add address drop_cluster new_cluster node);

my $coordinator = node('citus', 'snowflake, citus');
my @workers = (node('worker1', 'snowflake, citus'), map { node("worker$_", 'citus', '-3600') } 2, 3);
my @nodes = ($coordinator, @workers);
$_->sql('CREATE ROLE app LOGIN') for $coordinator, $workers[1];

my %app = (user => 'app');
my $hint = qr/42501: shard \d+ does not belong to this Citus node/;
my $lost = qr/this Citus node does not know its group number/;
my $draw = 'SELECT get_shard(next_id(current_shard()))';
my %cluster = new_cluster('claimed', @nodes);
$coordinator->sql(q{CREATE EXTENSION snowflake; SELECT snowflake_claim('1')}, %cluster);
my $used = $coordinator->sql('SELECT next_id(1)', %cluster);
$coordinator->sql(add($workers[1]) . ';' . add($workers[0]), %cluster);
$coordinator->refuses('SELECT next_id(1)', $hint, 'a claim from before there were workers yields to one', %cluster);
$coordinator->stop;
$workers[1]->refuses($draw, qr/55000: this new Citus worker could not take over.*HINT: .*Start it/s,
    'which refuses while it cannot ask', %cluster);
$coordinator->start;
cmp_ok($workers[1]->sql('SELECT next_id(1)', %cluster, %app), '>', $used, "and then starts past the coordinator's ids");
$workers[0]->refuses($draw, qr/shard 2 is not held by the coordinator\nHINT: .*snowflake_claim[(]'2'/,
    'another does not get a shard that the cluster has not claimed', %cluster);
like(($coordinator->attempt(q{SELECT snowflake_claim('2')}, %cluster))[1], qr/\A[^\n]*NOTICE: .*shard 2 is claimed for a Citus worker/,
    'the coordinator claims it on its behalf');
is($workers[0]->sql($draw, %cluster), 2, 'and then it does');
$coordinator->refuses(q{SELECT snowflake_claim('2')}, $hint, "a claim of a live worker's shard is refused", %cluster);
$coordinator->stop;
is($workers[1]->restart && $workers[1]->sql($draw, %cluster), 1, 'a worker needs the coordinator only once');
$coordinator->start;

my $dump = $coordinator->dump_database($cluster{db});
drop_cluster($cluster{db}, @nodes);
%cluster = new_cluster('restored', @nodes);
$coordinator->sql("\\i $dump", %cluster);
$coordinator->sql(add($workers[0]), %cluster);
$workers[0]->refuses($draw, qr/shard 1 is not held by the coordinator/, 'a restored cluster that had claims holds nothing', %cluster);
$coordinator->sql(q{SELECT snowflake_claim('all', after => now())}, %cluster);
is(join('', map { $_->sql($draw, %cluster) } $coordinator, $workers[0]), '01', 'until the coordinator claims for all');
drop_cluster($cluster{db}, @nodes);

%cluster = new_cluster('unsynced', @nodes);
$_->sql('CREATE EXTENSION snowflake', %cluster) for $coordinator, $workers[0];
$coordinator->sql('SET citus.enable_metadata_sync = off;' . add($workers[0]), %cluster);
like($coordinator->sql("SELECT result FROM run_command_on_workers('$draw')", %cluster), $lost, 'a worker without metadata refuses');
is($coordinator->sql("SELECT start_metadata_sync_to_all_nodes(); SELECT result FROM run_command_on_workers('$draw')", %cluster), "t\n1",
    'until it has that');
$coordinator->sql('CHECKPOINT;' . add($workers[1]) . '; SELECT citus_remove_node(' . address($workers[1]) . ')', %cluster);
$workers[1]->refuses($draw, $lost, 'so does one that was removed before its first id', %cluster);

# A crash makes Citus skip some group numbers.
$coordinator->crash;
$coordinator->sql(add($workers[2]), %cluster);
cmp_ok($workers[2]->sql($draw, %cluster), '>', 5, 'a worker that is added after a crash generates');
is($coordinator->sql('SELECT get_shard(next_id(5))', %cluster), 5, 'and the coordinator keeps the numbers that were skipped');
$coordinator->sql('SELECT citus_remove_node(' . address($workers[0]) . ');' . add($workers[1], ', groupid => 1'), %cluster);
$workers[1]->refuses($draw, qr/shard 1 belongs to a node that was removed\nHINT: .*without a groupid/,
    'a number is not used twice', %cluster);
drop_cluster($cluster{db}, @nodes);

%cluster = new_cluster('updated', @nodes);
$coordinator->sql(add($workers[0]) . q{; CREATE EXTENSION snowflake VERSION '1.1'}, %cluster);
is($workers[0]->sql($draw, %cluster), 1, 'a worker generates before the update from 1.1');
$coordinator->sql('ALTER EXTENSION snowflake UPDATE; SELECT citus_remove_node(' . address($workers[0]) . ')', %cluster);
$coordinator->refuses('SELECT next_id(1)', $hint, 'and keeps its shard when it is removed afterwards', %cluster);
drop_cluster($cluster{db}, @nodes);

done_testing;
