package Snowflake::Portable;

# The SQL edition, on a copy of PostgreSQL that does not have the library.

use strict;
use warnings;

use Cwd qw(abs_path);
use File::Basename qw(dirname);
use File::Temp qw(tempdir);
use PostgreSQL::Test::Utils qw(run_command);

use Snowflake::Installation;
use Snowflake::Server;

my $FILE = abs_path('sql/portable/snowflake.sql');

# A server with a role "owner", who is no superuser.  The options are those of a server.
sub launch {
    my ($name, %options) = @_;
    my $root = tempdir();
    my ($bindir) = run_command([ $ENV{PG_CONFIG}, '--bindir' ]);

    Snowflake::Installation::sandbox_function('mirror_postgres', $root);
    my $server = Snowflake::Server->launch($name, bare => 1, install_path => dirname("$root$bindir"), %options);
    $server->sql('CREATE ROLE owner LOGIN');
    return $server;
}

# For psql.
sub script {
    return "\\i $FILE\n";
}

# These two return the options that connect to the new database as its owner.
sub empty_database {
    my ($server, $name) = @_;

    $server->sql("CREATE DATABASE $name OWNER owner");
    return (db => $name, user => 'owner');
}

sub database {
    my ($server, $name) = @_;
    my %database = empty_database($server, $name);

    $server->sql(script(), %database);
    return %database;
}

1;
