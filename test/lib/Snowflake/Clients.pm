package Snowflake::Clients;

# Clients that draw ids for as long as a test runs, through any failure, and report them in runs:
# one with bare SELECTs, one that commits, one that rolls back and, if asked for, one that prepares.

use strict;
use warnings;

use Carp qw(croak);
use IO::Select;
use IPC::Run ();
use List::Util qw(sum);
use POSIX ();
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(sleep time);

use Snowflake::Runs;

# The layout, the stride of its runs, and how many ids a statement draws beside a single one.
my @GENERATORS = (
    [ 'instagram', 1, 2000 ],
    [ 'sonyflake', 1 << 16, 40 ],
    [ 'instagram, sequence=4', 1, 40 ],
    [ 'twitter, shard=6, datacenter=0, sequence=16', 1, 30_000 ]);

# An id less its position is the same throughout a run.
sub draw_in_runs {
    my ($number) = @_;
    my ($layout, $stride, $count) = @{ $GENERATORS[$number] };

    return <<~"SQL";
        SELECT $number, min(id), max(id), count(*) FROM (
            SELECT id, row_number() OVER () AS position
            FROM (SELECT next_id(5, '$layout') UNION ALL SELECT next_ids(5, $count, '$layout')) drawn (id)) numbered
        GROUP BY id - $stride * position ORDER BY min(position);
        SQL
}

# A client is one psql after another.
sub start_client {
    my ($self, $number, $script) = @_;
    my $folder = $self->{folder};

    append_to_file("$folder/script$number", $script x 10);
    pipe my $reader, my $writer or croak "cannot make a pipe: $!";
    my $pid = fork // croak "cannot fork: $!";
    return { number => $number, pid => $pid, reader => $reader, unread => '' } if $pid;

    my $parent = getppid;
    close $_ for $reader, map { $_->{reader} } @{ $self->{clients} };
    local $ENV{PGAPPNAME} = 'client';
    while (getppid == $parent && !-e "$folder/stop") {
        IPC::Run::run([ 'psql', '-XAtq', '-v', 'ON_ERROR_STOP=1', '-f', "$folder/script$number", slurp_file("$folder/target") ],
            '>', $writer, '2>', '/dev/null') and next;
        syswrite $writer, "\nfailed\n";
        sleep 0.02;
    }
    return POSIX::_exit(0);
}

# "work" is SQL without output, for each transaction to run first.  "prepares" adds the fourth client.
sub new {
    my ($class, $connection, %options) = @_;
    my $self = bless { folder => PostgreSQL::Test::Utils::tempdir, clients => [] }, $class;
    my $draws = join '', map { draw_in_runs($_) } 0 .. $#GENERATORS;
    my @scripts = ($draws, map { 'BEGIN;' . ($options{work} // '') . ";\n$draws$_;\n" } qw(COMMIT ROLLBACK));

    push @scripts, <<~"SQL" if $options{prepares};
        SELECT format('COMMIT PREPARED %L', gid) FROM pg_prepared_xacts WHERE gid = current_database() \\gexec
        BEGIN; $draws PREPARE TRANSACTION :'DBNAME';
        SQL
    $self->{runs} = [ map { Snowflake::Runs->new(scalar @scripts, $_->[1]) } @GENERATORS ];
    $self->point_at($connection);
    push @{ $self->{clients} }, $self->start_client($_, $scripts[$_]) for 0 .. $#scripts;
    return $self;
}

# For their next connections.
sub point_at {
    my ($self, $connection) = @_;

    append_to_file("$self->{folder}/target.new", $connection);
    return rename "$self->{folder}/target.new", "$self->{folder}/target";
}

# Check what arrives within so many seconds.  Returns the number of bytes.
sub receive {
    my ($self, $seconds) = @_;
    my %client_of = map { $_->{reader} => $_ } @{ $self->{clients} };
    my $bytes = 0;

    for my $client (@client_of{ IO::Select->new(map { $_->{reader} } values %client_of)->can_read($seconds) }) {
        $bytes += sysread $client->{reader}, $client->{unread}, 1 << 20, length $client->{unread};
        while ($client->{unread} =~ s/\A(.*)\n//) {
            my $line = $1;
            $client->{failures}++ if $line eq 'failed';
            my ($generator, $run) = $line =~ /\A(\d)[|](.*)/ or next;

            $self->{runs}[$generator]->add($client->{number}, split /[|]/, $run);
            $client->{rounds}++ if $generator < ($client->{generator} // 0);
            $client->{generator} = $generator;
        }
    }
    return $bytes;
}

sub total {
    my ($self, $what) = @_;
    return sum map { $_->{$what} } @{ $self->{runs} };
}

# Until each client has ids from calls that began after this moment, and there are so many in all.
sub wait_for_ids {
    my ($self, $total) = @_;
    my $deadline = time + $PostgreSQL::Test::Utils::timeout_default;

    $self->receive(0);
    $_->{rounds} = 0 for @{ $self->{clients} };
    while (grep({ $_->{rounds} < 2 } @{ $self->{clients} }) || $self->total('ids') < ($total // 0)) {
        croak 'the clients receive no ids' if time > $deadline;
        $self->receive(0.1);
    }
    return;
}

# Until each client has failed in a connection that began after this moment.
sub wait_for_failures {
    my ($self) = @_;
    my $deadline = time + $PostgreSQL::Test::Utils::timeout_default;

    1 while $self->receive(0) > 1000;
    $_->{failures} = 0 for @{ $self->{clients} };
    while (grep { $_->{failures} < 3 } @{ $self->{clients} }) {
        croak 'the clients go on receiving ids' if time > $deadline;
        $self->receive(0.1);
    }
    return;
}

# Calls that method of each generator's Runs.
sub tell_runs {
    my ($self, $method) = @_;
    return map { $_->$method } @{ $self->{runs} };
}

# Stop them, and test what they received.  Returns a summary.
sub finish {
    my ($self) = @_;
    my @running = map { $_->{pid} } @{ $self->{clients} };
    local $Test::Builder::Level = $Test::Builder::Level + 1;

    append_to_file("$self->{folder}/stop", '');
    $self->receive(0.1) while @running = grep { !waitpid $_, POSIX::WNOHANG } @running;
    $self->receive(0);
    for my $runs (@{ $self->{runs} }) {
        1 while $runs->merge_one;
    }
    is($self->total('overlaps'), 0, 'no id was received twice');
    is($self->total('steps_back'), 0, "each client's ids rose");
    return sprintf '%d ids checked, %d runs of duplicates', map { $self->total($_) } qw(ids overlaps);
}

1;
