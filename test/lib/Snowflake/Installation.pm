package Snowflake::Installation;

# A copy of PostgreSQL for one test, on which it can install one release over another.

use strict;
use warnings;

use Cwd qw(getcwd);
use File::Basename qw(dirname);
use File::Temp qw(tempdir);
use PostgreSQL::Test::Utils qw(run_command system_or_bail);

use Snowflake::Server;

my $TREE = getcwd();

# The built tree of the real release 1.0, if git has it.  From PostgreSQL 19 on, it has today's library.
sub release_1_0 {
    return $ENV{RELEASE_1_0};
}

sub no_release {
    return 'release 1.0 is not in the git history';
}

# For tests that run the library of 1.0, and not only its scripts: why they cannot, or else ''.
sub no_old_library {
    return no_release() if !release_1_0();
    return -d release_1_0() . '/src' ? '' : 'the library of 1.0 does not compile for this server';
}

sub sandbox_function {
    my ($name, @arguments) = @_;
    return system_or_bail('bash', '-c', 'source "$0"; "$@"', "$TREE/tools/sandbox.sh", $name, $ENV{PG_CONFIG}, @arguments);
}

# It starts with the given tree, or else with release 1.0 if there is one, or else with this tree.
sub new {
    my ($class, $tree) = @_;
    my $self = bless { root => tempdir() }, $class;

    sandbox_function('mirror_postgres', $self->{root});
    $self->install($tree // release_1_0());
    return $self;
}

# "make install" from a tree, by default this one.
sub install {
    my ($self, $tree, @variables) = @_;
    return sandbox_function('make_for', '-C', $tree // $TREE, 'install', "DESTDIR=$self->{root}", @variables);
}

sub launch {
    my ($self, $name, %options) = @_;
    my ($bindir) = run_command([ $ENV{PG_CONFIG}, '--bindir' ]);
    return Snowflake::Server->launch($name, install_path => dirname("$self->{root}$bindir"), %options);
}

1;
