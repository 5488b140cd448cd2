package Bench::Measure;

# Running statements, timing alternatives in turn, and printing Markdown tables.

use strict;
use warnings;

use Exporter qw(import);
use IPC::Run qw(run);
use List::Util qw(pairs);
use Time::HiRes qw(time);

our @EXPORT_OK = qw($MILLION compare fixed in_new_database interleave median output pgbench quantile ratio
  rows_file scaled sql table uuids);
our $MILLION = 1_000_000;

sub output {
    my ($input, @command) = @_;
    my ($out, $err);
    run(\@command, \$input, \$out, \$err) or die "@command failed: $err\n";
    return $out;
}

sub sql {
    my ($statements) = @_;
    return split /[|\n]/, output($statements, qw(psql -XAtq -v ON_ERROR_STOP=1));
}

# Runs the code in a copy of the database, so that its tables burden no other section.
sub in_new_database {
    my ($code) = @_;

    sql('DROP DATABASE IF EXISTS scratch; CREATE DATABASE scratch TEMPLATE postgres');
    local $ENV{PGDATABASE} = 'scratch';
    return $code->();
}

sub scaled {
    my ($count) = @_;
    return int $count * ($ENV{SCALE} || 1);
}

# The path of a file for COPY, with one integer a row.
sub rows_file {
    my ($rows) = @_;
    my $path = (sql('SHOW data_directory'))[0] . '/bench_rows';

    sql("COPY (SELECT generate_series(1, $rows)) TO '$path'");
    return $path;
}

sub quantile {
    my ($fraction, @values) = @_;
    return (sort { $a <=> $b } @values)[ $fraction * $#values ];
}

# Takes name => measurement pairs, and runs them in turn, round after round, starting
# one further on each time.  Returns the samples of each figure, by name.
# $rounds is a count, or {seconds => N} for as many as start in that time, and at least 3.
sub interleave {
    my ($rounds, @cases) = @_;
    my @order = pairs @cases;
    my ($least, $deadline) = ref $rounds ? (3, time + $rounds->{seconds}) : ($rounds, 0);
    my %samples;

    for (my $round = 1; $round <= $least || time < $deadline; $round++) {
        for my $case (@order) {
            my @figures = $case->[1]->($round);
            push @{ $samples{ $case->[0] }[$_] }, $figures[$_] for 0 .. $#figures;
        }
        push @order, shift @order;
    }
    return %samples;
}

sub median {
    my ($samples) = @_;
    return quantile(0.5, @{$samples});
}

# Dividing within each round cancels a machine's slow and fast spells.
sub ratio {
    my ($samples, $bases) = @_;
    return fixed(2, median([ map { $samples->[$_] / $bases->[$_] } 0 .. $#{$samples} ]));
}

sub table {
    my ($title, $header, @rows) = @_;
    print "\n### $title\n\n", map { '| ' . join(' | ', @{$_}) . " |\n" } $header, [ ('---') x @{$header} ], @rows;
    return;
}

sub fixed {
    my ($digits, $number) = @_;
    return sprintf("%.${digits}f", $number) =~ s/(?<=\d)(?=(?:\d{3})+$)/,/gr;
}

# Takes [label, measurement, label of the case to compare with] rows.
sub compare {
    my ($title, $unit, $rounds, @rows) = @_;
    my %samples = interleave($rounds, map { @{$_}[ 0, 1 ] } @rows);

    table($title, [ '', $unit, 'Ratio', 'To' ], map {
        my ($label, undef, $base) = @{$_};
        my $own = $samples{$label}[0];
        [ $label, fixed(1, median($own)), $base ? (ratio($own, $samples{$base}[0]), $base) : ('', '') ]
    } @rows);
    return %samples;
}

sub pgbench {
    my ($script, $clients, @options) = @_;
    my $report = output($script, 'pgbench', '-n', '-f-', '-c', $clients, '-j', $clients > 1 ? 2 : 1, @options);
    return ($report =~ /^tps = ([\d.]+)/m)[0];
}

# The calls that make a UUID on this server.
sub uuids {
    my ($has_uuidv7) = sql(q{SELECT count(to_regprocedure('uuidv7()'))});
    return ('gen_random_uuid()', $has_uuidv7 ? 'uuidv7()' : ());
}

1;
