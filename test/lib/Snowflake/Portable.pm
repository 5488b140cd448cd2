package Snowflake::Portable;

# The SQL edition, on a copy of PostgreSQL that does not have the library.

use strict;
use warnings;

use Cwd qw(abs_path);

use Snowflake::Installation;

my $FILE = abs_path('sql/portable/snowflake.sql');

# A server with a role "owner", who is no superuser.  The options are those of a server.
sub launch {
    my ($name, %options) = @_;
    my $server = Snowflake::Installation->new->launch($name, bare => 1, %options);

    $server->sql('CREATE ROLE owner LOGIN');
    return $server;
}

# For psql.
sub script {
    return "\\i $FILE\n";
}

# Returns the options that connect to it as its owner.
sub database {
    my ($server, $name) = @_;
    my %database = $server->new_database($name, 'owner');

    $server->sql(script(), %database);
    return %database;
}

1;
