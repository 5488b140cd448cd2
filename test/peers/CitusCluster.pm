package CitusCluster;

# What the tests of a real Citus cluster share.  No server has a setting of ours.

use strict;
use warnings;

use Exporter qw(import);
use PostgreSQL::Test::Utils qw(slurp_file);

use Snowflake::Server;

our @EXPORT_OK = qw(add address drop_cluster new_cluster node recommended_setup);

sub node {
    my ($name, $libraries, $clock) = @_;
    my $node = Snowflake::Server->launch($name,
        bare => 1,
        clock => $clock,
        cached_clock => 1,
        init => [ allows_streaming => 'logical' ],
        conf => [ "shared_preload_libraries = '$libraries'", "listen_addresses = '127.0.0.1'", 'max_connections = 100',
            'max_worker_processes = 24', 'shared_buffers = 32MB', 'citus.enable_statistics_collection = off',
            "citus.local_hostname = '127.0.0.1'", "citus.node_conninfo = 'sslmode=prefer'",
            'citus.shard_count = 8', 'deadlock_timeout = 100ms' ]);

    $node->sql('CREATE EXTENSION citus');
    return $node;
}

sub address {
    my ($node) = @_;
    return "'127.0.0.1', " . $node->port;
}

sub add {
    my ($worker, $more) = @_;
    return 'SELECT citus_add_node(' . address($worker) . ($more // '') . ')';
}

# A database that is a cluster of its own.  Its coordinator is in pg_dist_node, and no worker is.
sub new_cluster {
    my ($db, $coordinator, @workers) = @_;

    $_->sql("CREATE DATABASE $db; \\connect $db\nCREATE EXTENSION citus") for $coordinator, @workers;
    $coordinator->sql('SELECT citus_set_coordinator_host(' . address($coordinator) . ')', db => $db);
    return (db => $db);
}

sub drop_cluster {
    my ($db, @nodes) = @_;

    $_->sql("DROP DATABASE $db WITH (FORCE)") for @nodes;
    return;
}

sub recommended_setup {
    return (slurp_file('docs/binding.md') =~ /^```sql\n(.*?)^```/ms)[0];
}

1;
