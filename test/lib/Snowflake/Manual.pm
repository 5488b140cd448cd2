package Snowflake::Manual;

# Runs the examples of a page.  An example is a block of "sql", and a block of "text"
# right after it is its whole output.  Without one, it must raise no error or warning.
# A script in examples/ is all example, and its headings begin with "----".

use strict;
use warnings;

use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

# The moment at which the manual's ids were drawn.
sub clock {
    return '2026-12-01 12:00:00';
}

# The README's first example, which the other pages take as done.
sub set_up {
    return (slurp_file('README.md') =~ /^```sql\n(.*?)^```/ms)[0];
}

# The examples run in one psql.  It starts at the first of the named servers, and an
# example that begins "-- on a, b" runs on those, which it knows as a.example and b.example.
sub new {
    my ($class, $page, @servers) = @_;
    my $self = bless { page => $page, servers => { map { $_->name => $_ } @servers } }, $class;

    $self->{unread} = slurp_file($page);
    $self->{session} = $servers[0]->session;
    $self->{session}->sql(join "\n", '\cd ' . $servers[0]->basedir, '\set VERBOSITY terse',
        map({"\\pset $_"} 'format aligned', 'tuples_only off', 'footer off'), '');
    return $self;
}

# A tick's first sequence is random.  The manual shows it as 1.
sub shows_drawn_id {
    my ($output) = @_;
    return grep { $_ % 512 == 1 } $output =~ /\b\d{18,19}\b/g;
}

sub without_sequences {
    my ($output) = @_;

    $output =~ s/[|] +\d+$//m if $output =~ /get_sequence$/m;
    return $output =~ s/\b(\d{18,19})\b/$1 >> 12/ger;
}

sub example {
    my ($self, $sql, $expected) = @_;
    my $name = "$self->{page}: " . substr $sql =~ s/\s+/ /gr, 0, 60;
    my $servers = $self->{servers};
    my @places = split /, /, ($sql =~ /\A-- on (.+)/)[0] // '';

    $sql =~ s/host '(\w+)[.]example'/sprintf "host '%s', port '%d'", $servers->{$1}->host, $servers->{$1}->port/ge;
    $sql =~ s/host=(\w+)[.]example/sprintf 'host=%s port=%d', $servers->{$1}->host, $servers->{$1}->port/ge;
    $sql = join '', map { '\connect "' . $servers->{$_}->connection . qq{"\n$sql} } @places if @places;

    # The upgrade step for old manuals, in which an advance stands in for a wrong clock.
    $sql =~ s/snowflake_rewind[(]\K/force => true/ if $self->{reworded};

    my ($rows, $messages) = $self->{session}->submit($sql)->outcome;
    return unlike($messages, qr/ERROR|FATAL|error/, $name) if $self->{reworded} && $sql =~ $self->{reworded};
    return unlike($messages, qr/ERROR|WARNING|FATAL|error/, $name) if !defined $expected;

    my $output = join('', map {"$_\n"} grep {length} $rows, $messages) =~ s/ +$//gmr;
    ($output, $expected) = map { without_sequences($_) } $output, $expected if shows_drawn_id($expected);
    return is($output, $expected, $name);
}

# Pass over the text up to a heading or a bold step, or to the end, and return it.
sub skip_until {
    my ($self, $heading) = @_;
    my $end = !defined $heading ? length $self->{unread} : $self->{unread} =~ /^(?:(?:#+|----) \Q$heading\E$|[*]{2}\Q$heading\E)/m ? $-[0] : -1;

    BAIL_OUT("$self->{page} has no heading \"$heading\"") if $end < 0;
    return substr $self->{unread}, 0, $end, '';
}

sub run_until {
    my ($self, $heading) = @_;
    my $text = $self->skip_until($heading);

    return $self->example($text) if $self->{page} =~ /[.]sql$/;
    $self->example($1, $2) while $text =~ /^```sql\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?/msg;
    return;
}

1;
