package Snowflake::Wire;

# Runs plain statements in a new connection, one by one until the first error, and returns what
# "psql -At" with VERBOSITY=verbose would print, less the places in the script.  The tests make
# thousands of connections, and starting psql costs twice as much as the server's side of one.

use strict;
use warnings;

use Carp qw(croak);
use IO::Select;
use IO::Socket::UNIX;
use PostgreSQL::Test::Utils ();

# Commands and variables, other kinds of reply, and whatever may hide a semicolon in another way than $TOKEN knows.
my $NEEDS_PSQL = qr{\\|(?<!:):['"]?[A-Z]{3}|/[*]|\b(?i:stdin|stdout|listen|atomic|rule)\b};
my $TOKEN = qr/'[^']*'|"[^"]*"|--[^\n]*|([\$](?:[^\W\d]\w*)?[\$]).*?\g{-1}|\w[\w\$]*|./s;

my @LABELS = (
    [ D => 'DETAIL' ], [ H => 'HINT' ], [ q => 'QUERY' ], [ W => 'CONTEXT' ], [ s => 'SCHEMA NAME' ], [ t => 'TABLE NAME' ],
    [ c => 'COLUMN NAME' ], [ d => 'DATATYPE NAME' ], [ n => 'CONSTRAINT NAME' ]);

sub statements {
    my ($sql) = @_;
    my @statements = ('');

    while ($sql =~ /($TOKEN)/g) {
        $statements[-1] .= $1;
        push @statements, '' if $1 eq ';';
    }
    return map {s/\A(?:\s+|--[^\n]*)+//r} grep {/\S/} @statements;
}

sub transmit {
    my ($self, $type, $body) = @_;
    return print { $self->{socket} } $type, pack('N', 4 + length $body), $body;
}

# The type and the body of the next message, or nothing once the backend has gone.
sub receive {
    my ($self) = @_;

    while (length $self->{unread} < 5 || length $self->{unread} <= unpack 'xN', $self->{unread}) {
        IO::Select->new($self->{socket})->can_read($PostgreSQL::Test::Utils::timeout_default)
          or croak 'no answer in time to: ' . substr $self->{sql}, 0, 300;
        sysread $self->{socket}, $self->{unread}, 1 << 16, length $self->{unread} or return;
    }
    return unpack 'a x4 a*', substr $self->{unread}, 0, 1 + unpack('xN', $self->{unread}), '';
}

sub row {
    my ($body) = @_;
    my @values;

    for (1 .. unpack 'n', substr $body, 0, 2, '') {
        my $length = unpack 'l>', substr $body, 0, 4, '';
        push @values, $length < 0 ? '' : substr $body, 0, $length, '';
    }
    return @values ? join('|', @values) . "\n" : '';
}

sub report {
    my ($type, $body) = @_;
    my %field = map { unpack 'a a*' } split /\0/, $body;

    delete $field{W} if $type ne 'E';
    return join '', "$field{S}:  $field{C}: $field{M}\n",
      map({"$_->[1]:  $field{$_->[0]}\n"} grep { defined $field{ $_->[0] } } @LABELS),
      "LOCATION:  @{[ $field{R} // '' ]}, $field{F}:$field{L}\n";
}

# Collects the reply to a request, and says whether that succeeded.
sub succeeds {
    my ($self) = @_;
    my ($rows, $failed) = ('', 0);

    while (my ($type, $body) = $self->receive) {
        return 0 if $type eq 'R' && unpack 'N', $body;    # it asks for a password
        $rows .= row($body) if $type eq 'D';
        $self->{messages} .= report($type, $body) if $type eq 'E' || $type eq 'N';
        $failed ||= $type eq 'E';
        next if $type ne 'Z';

        $self->{rows} .= $rows if !$failed;
        return !$failed;
    }
    $self->{messages} .= "server closed the connection unexpectedly\nerror: connection to server was lost\n";
    return 0;
}

# The rows and the messages.  If the script needs psql, or there is no connection, it runs and returns nothing.
sub attempt {
    my ($socket_file, $sql, %options) = @_;
    my %start_up = (
        database => $options{db} // 'postgres',
        user => $options{user} || $ENV{PGUSER} || scalar getpwuid $>,
        options => $options{options} || $ENV{PGOPTIONS} || '',
        application_name => $ENV{PGAPPNAME} // 'psql');
    local $SIG{PIPE} = 'IGNORE';

    return if grep { $_ =~ $NEEDS_PSQL || utf8::is_utf8($_) } $sql, values %start_up;
    my $socket = IO::Socket::UNIX->new(Peer => $socket_file) or return;
    my $self = bless { socket => $socket, sql => $sql, unread => '', rows => '', messages => '' }, __PACKAGE__;

    $self->transmit('', pack 'nn (Z*)*', 3, 0, %start_up, '');
    return if !$self->succeeds;
    for my $statement (statements($sql)) {
        $self->transmit('Q', "$statement\0");
        last if !$self->succeeds;
    }

    # The next connection must not meet this one's backend.
    $self->transmit('X', '');
    1 while () = $self->receive;
    return map {s/\n\z//r} @{$self}{qw(rows messages)};
}

1;
