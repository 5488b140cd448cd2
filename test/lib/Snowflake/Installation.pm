package Snowflake::Installation;

# A copy of PostgreSQL for one test, on which it can install one release over another.
# A release is '1.0' or '1.1', built from the git history, or 'current', which is this tree.

use strict;
use warnings;

use Carp qw(croak);
use Cwd qw(getcwd);
use Fcntl qw(LOCK_EX);
use File::Basename qw(dirname);
use File::Temp qw(tempdir);
use PostgreSQL::Test::Utils qw(run_command system_or_bail);

use Snowflake::Server;

my $TREE = getcwd();

sub source {
    my ($release) = @_;
    return "$ENV{RELEASES}/$release";
}

sub major_version {
    my ($pg_config) = @_;
    return ((run_command([ $pg_config, '--version' ]))[0] =~ /(\d+)/)[0];
}

# Why a release cannot be installed, or else ''.
sub lacks {
    my ($release, $pg_config) = @_;

    return "release $release is not in the git history" if !-d source($release);
    return 'release 1.0 does not compile for this server' if $release eq '1.0' && major_version($pg_config // $ENV{PG_CONFIG}) >= 19;
    return '';
}

# PostgreSQL alone, by default the one under test.
sub new {
    my ($class, $pg_config) = @_;
    my $self = bless { root => tempdir(), pg_config => $pg_config // $ENV{PG_CONFIG} }, $class;

    $self->sandbox_function('mirror_postgres', $self->{root});
    return $self;
}

sub sandbox_function {
    my ($self, $name, @arguments) = @_;
    return system_or_bail('bash', '-c', 'source "$0"; "$@"', "$TREE/tools/sandbox.sh", $name, $self->{pg_config}, @arguments);
}

# Optimising and debugging information would take half of a build's time.
sub install_folder {
    my ($self, $folder) = @_;

    $self->sandbox_function('make_for', '-C', $folder, 'install', "DESTDIR=$self->{root}", 'COPT=-O0 -g0');
    return $self;
}

# The first test that installs a release builds it, in a folder that the others share.
sub install {
    my ($self, $release) = @_;
    return $self->install_folder($TREE) if $release eq 'current' && $self->{pg_config} eq $ENV{PG_CONFIG};

    my $folder = source($release) . '-for-' . major_version($self->{pg_config});
    open my $lock, '>', "$folder.lock" or croak "cannot open $folder.lock: $!";
    flock $lock, LOCK_EX or croak "cannot lock $folder.lock: $!";
    system_or_bail('cp', '-R', source($release), $folder) if !-d $folder;
    $self->install_folder($folder);
    close $lock or croak "cannot close $folder.lock: $!";
    return $self;
}

sub bindir {
    my ($self) = @_;
    return $self->{root} . (run_command([ $self->{pg_config}, '--bindir' ]))[0];
}

sub launch {
    my ($self, $name, %options) = @_;
    return Snowflake::Server->launch($name, install_path => dirname($self->bindir), %options);
}

1;
