package Snowflake::Runs;

# Checks one generator's ids as they arrive from several clients, in runs of consecutive ids.
# Each client's runs must rise, so merging them finds any overlap.  A run is forgotten
# once every client is past it.

use strict;
use warnings;

use List::Util qw(all reduce);

# The stride is the step from one id of a run to the next.
sub new {
    my ($class, $clients, $stride) = @_;
    return bless {
        stride => $stride,
        unmerged => [ map { [] } 1 .. $clients ],
        latest => [ (0) x $clients ],
        merged_to => 0,
        map { $_ => 0 } qw(ids overlaps steps_back)
    }, $class;
}

sub add {
    my ($self, $client, $first, $final, $count) = @_;

    $self->{ids} += $count;
    $self->{steps_back}++ if $first <= $self->{latest}[$client] || $final - $first != ($count - 1) * $self->{stride};
    $self->{latest}[$client] = $final;
    push @{ $self->{unmerged}[$client] }, [ $first, $final ];
    $self->merge_one while all { @$_ } @{ $self->{unmerged} };
    return;
}

# False if there was none left.
sub merge_one {
    my ($self) = @_;
    my $lowest = reduce { $a->[0][0] < $b->[0][0] ? $a : $b } grep { @$_ } @{ $self->{unmerged} } or return 0;
    my ($first, $final) = @{ shift @$lowest };

    $self->{overlaps}++ if $first <= $self->{merged_to};
    $self->{merged_to} = $final if $final > $self->{merged_to};
    return 1;
}

1;
