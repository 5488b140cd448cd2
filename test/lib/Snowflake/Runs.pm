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
        widest_gap => [ 0, 0 ],
        ahead => [ 0, 0 ],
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

    $self->{overlaps}++ if $first <= $self->{merged_to} || ($first <= $self->{ahead}[1] && $final >= $self->{ahead}[0]);
    $self->{widest_gap} = [ $self->{merged_to}, $first ] if $first - $self->{merged_to} > $self->{widest_gap}[1] - $self->{widest_gap}[0];
    $self->{merged_to} = $final if $final > $self->{merged_to};
    return 1;
}

sub expect_jump {
    my ($self) = @_;

    $self->{widest_gap} = [ 0, 0 ];
    return;
}

# Ids may go back into the gap that the jump has left, and must then keep clear of those after it.
sub expect_rewind {
    my ($self) = @_;

    1 while $self->merge_one;
    $self->{ahead} = [ $self->{widest_gap}[1], $self->{merged_to} ];
    $_ = $self->{widest_gap}[0] for $self->{merged_to}, @{ $self->{latest} };
    return;
}

sub has_passed_jump {
    my ($self) = @_;
    return $self->{merged_to} > $self->{ahead}[1];
}

1;
