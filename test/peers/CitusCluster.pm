package CitusCluster;

# What the tests of a real Citus cluster share.  No server has a setting of ours.

use strict;
use warnings;

use Carp qw(croak);
use Exporter qw(import);
use PostgreSQL::Test::Utils qw(run_command system_or_bail);

use Snowflake::Manual;
use Snowflake::Server;

our @EXPORT_OK = qw(add address drop_cluster new_cluster node recommended_setup upgrade);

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

# Runs pg_upgrade on each node, in place.  The caller starts them, and runs citus_finish_pg_upgrade().
sub upgrade {
    my ($databases, @nodes) = @_;
    my ($bindir) = run_command([ 'pg_config', '--bindir' ]);

    for my $node (@nodes) {
        $node->sql('SELECT citus_prepare_pg_upgrade()', db => $_) for @{$databases};
    }
    $_->stop for @nodes;
    for my $node (@nodes) {
        my $data = $node->data_dir;

        rename $data, "$data.old" or croak "cannot rename $data: $!";
        system_or_bail('initdb', '--no-sync', '-A', 'trust', '-D', $data);
        system_or_bail('cp', "$data.old/postgresql.conf", $data);
        chdir $node->basedir or croak "cannot enter the server's folder: $!";
        system_or_bail('pg_upgrade', '--no-sync', '--link', '-d', "$data.old", '-D', $data, '-b', $bindir,
            '-s', $node->host, '-p', $node->port, '-P', $node->port);
        chdir $ENV{TESTDIR} or croak "cannot go back: $!";
    }
    return;
}

sub recommended_setup {
    return Snowflake::Manual::set_up() . "CREATE TABLE photos (id bigint PRIMARY KEY DEFAULT next_id(), caption text);\n";
}

1;
