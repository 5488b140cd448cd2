package Snowflake::Session;

# A connection that stays open while the test does other things.

use strict;
use warnings;

use IPC::Run ();
use PostgreSQL::Test::Utils;

my $DONE = 'end of this request';

sub new {
    my ($class, $connection) = @_;
    my $self = bless { in => '', out => '', err => '' }, $class;

    $self->{timer} = IPC::Run::timeout($PostgreSQL::Test::Utils::timeout_default);
    $self->{psql} = IPC::Run::start([ 'psql', '-XAtq', '-v', 'VERBOSITY=verbose', $connection ],
        \$self->{in}, \$self->{out}, \$self->{err}, $self->{timer});
    $self->{pid} = $self->sql('SELECT pg_backend_pid()');
    return $self;
}

sub pid {
    my ($self) = @_;
    return $self->{pid};
}

# Start a statement without waiting for it.
sub submit {
    my ($self, $sql) = @_;

    $self->{timer}->exception('no answer in time to: ' . substr $sql, 0, 300);
    $self->{timer}->start;
    $self->{out} = $self->{err} = '';
    $self->{in} .= "$sql;\n\\warn $DONE\n\\echo $DONE\n";
    $self->{psql}->pump_nb while length $self->{in};
    return $self;
}

# The rows and the messages of what was submitted, even if the connection was lost.
sub outcome {
    my ($self) = @_;

    $self->{psql}->pump while grep({ !/$DONE\n/ } @{$self}{qw(out err)}) && $self->{psql}->pumpable;
    return map { s/\s*(?:$DONE)?\s*\z//r } @{$self}{qw(out err)};
}

sub rows {
    my ($self) = @_;
    my ($rows, $messages) = $self->outcome;

    die "$messages\n" if $messages =~ /ERROR|FATAL|error/;
    return $rows;
}

sub sql {
    my ($self, $sql) = @_;
    return $self->submit($sql)->rows;
}

sub DESTROY {
    my ($self) = @_;
    local ($?, $@, $SIG{PIPE}) = (0, '', 'IGNORE');
    return eval { $self->{psql}->kill_kill(grace => 1) };
}

1;
