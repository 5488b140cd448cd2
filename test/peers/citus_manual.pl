# The README's set-up is all that a real Citus cluster needs, whichever of the two came first.
use strict;
use warnings;

use lib 'test/peers';

use Test::More;

use CitusCluster qw(address node);
use Snowflake::Manual;

my ($coordinator, $worker) = (node('citus', 'citus'), node('worker', 'citus', '-3600'));
my $set_up = Snowflake::Manual::set_up();

my $manual = Snowflake::Manual->new('docs/servers.md', $coordinator);
$manual->skip_until('Citus');
my ($example) = $manual->skip_until('Leases') =~ /^```sql\n(.*?)^```/ms;
my %nodes = (citus => $coordinator, worker => $worker);
$example =~ s/'(\w+)[.]example', 5432/address($nodes{$1})/ge;
my ($add_nodes, $distribute) = $example =~ /\A(.*)(^CREATE TABLE.*)/ms;

$_->sql('SET citus.enable_ddl_propagation = off; CREATE ROLE owner LOGIN; CREATE ROLE app LOGIN') for values %nodes;

my %steps = (
    set_up => [ $set_up, 'owner' ],
    citus => ['CREATE EXTENSION citus'],
    add_nodes => [$add_nodes],
    distribute => [ "$distribute GRANT SELECT, INSERT ON events TO app", 'owner' ]);
my $cluster = 0;

for my $order ([qw(citus set_up set_up add_nodes distribute set_up)], [qw(set_up citus set_up add_nodes distribute)],
    [qw(citus add_nodes set_up set_up distribute)]) {
    my $db = 'cluster' . ++$cluster;

    $_->new_database($db) for values %nodes;
    $worker->sql('CREATE EXTENSION citus', db => $db);
    unlike(($coordinator->attempt($steps{$_}[0], db => $db, user => $steps{$_}[1]))[1], qr/ERROR|WARNING/, "$db: $_") for @{$order};

    is($coordinator->sql(<<~'SQL', db => $db, user => 'app'), "0|100\n1|100", "@{$order}: an ordinary role inserts and decodes");
        INSERT INTO events SELECT generate_series(1, 100);
        INSERT INTO events SELECT tenant FROM events;
        SELECT get_shard(id), count(DISTINCT id) FROM events WHERE get_ts(id) > now() - interval '1 hour' GROUP BY 1 ORDER BY 1;
        TABLE snowflake.snowflake_health
        SQL
}

done_testing;
