package Bench::Portable;

# The section that times the SQL edition beside the usual PL/pgSQL function.

use strict;
use warnings;

use FindBin;

use Bench::Calls;
use Bench::Measure qw($MILLION fixed interleave median pgbench ratio sql table);

my @calls = ('plpgsql_id(5)', 'next_id(5)', q{next_id(5, 'instagram, epoch=2026-01-01')}, 'next_id(current_shard())');

# Nanoseconds a row.
sub inserts {
    my ($call, $clients, $rows, $protocol) = @_;
    my $values = $rows == 1 ? 'VALUES (1)' : "SELECT generate_series(1, $rows)";

    return sub {
        sql("DROP TABLE IF EXISTS t; CREATE TABLE t (id bigint DEFAULT $call, payload integer); CREATE INDEX ON t (id); CHECKPOINT");
        return 1e9 / $rows / pgbench("INSERT INTO t (payload) $values", $clients, '-M', $protocol, '-T', $clients > 8 ? 4 : 1);
    };
}

sub row {
    my ($label, $rounds, $measure) = @_;
    my %samples = interleave($rounds, map { $_ => $measure->($_) } @calls);
    my ($usual, @ours) = map { $samples{$_}[0] } @calls;

    return [ $label, fixed(1, median($usual) / 1000), map { ratio($_, $usual) } @ours ];
}

sub portable {
    sql('CREATE DATABASE portable TEMPLATE template0');
    local $ENV{PGDATABASE} = 'portable';
    local $ENV{PGOPTIONS} = '-c snowflake.shard=5';
    sql("\\i $FindBin::Bin/../sql/portable/snowflake.sql\n\\i $FindBin::Bin/helpers.sql");

    return table('The SQL edition', [ '', 'PL/pgSQL generator, microseconds a row', '`next_id(5)`', 'With a layout', 'With `current_shard()`' ],
        row('calls in a query', 21, sub { Bench::Calls::per_row(shift, $MILLION / 10) }),
        map {
            my ($label, @case) = @{$_};
            row($label, 5, sub { inserts(shift, @case) })
        } [ '10,000 rows a statement, 8 clients', 8, 10_000, 'simple' ],
        (map { [ "single rows, prepared, $_", /(\d+)/, 1, 'prepared' ] } '1 client', '8 clients', '64 clients'),
        (map { [ "single rows, not prepared, $_", /(\d+)/, 1, 'simple' ] } '1 client', '64 clients'));
}

1;
