package Bench::CreatedAt;

# The section that compares three ways to keep a key and a time of creation for the same rows.

use strict;
use warnings;

use List::Util qw(pairs);

use Bench::Measure qw($MILLION fixed in_new_database interleave median ratio rows_file scaled sql table uuids);

my $UUID_TIME = q{lpad(to_hex((extract(epoch FROM ts) * 1000)::bigint), 12, '0')};

# "dated" gives the columns before the payload, for a row that was made at the time "ts".
# "key" is what a query compares and sorts, and "bound" is its first value at that time.
my @designs = (
    {   name => 'serial',
        title => '`bigserial` and `created_at`',
        columns => 'id bigserial PRIMARY KEY, created_at timestamptz NOT NULL DEFAULT CLOCK',
        index => 'created_at',
        dated => 'g, ts',
        key => 'created_at',
        bound => 'ts' },
    {   name => 'uuid',
        title => '`uuidv7()`',
        columns => 'id uuid PRIMARY KEY DEFAULT uuidv7()',
        dated => "($UUID_TIME || substr(uuidv7()::text, 15))::uuid",
        key => 'id',    # uuid_extract_timestamp(id) would read the whole table
        bound => "rpad($UUID_TIME, 32, '0')" },
    {   name => 'snowflake',
        title => '`next_id(5)`',
        columns => 'id bigint PRIMARY KEY DEFAULT next_id(5)',
        dated => 'make_id(ts, 5, 0)',
        key => 'get_ts(id)',
        bound => 'ts' });

sub create_table {
    my ($design, $table, $clock) = @_;
    my $columns = $design->{columns} =~ s/CLOCK/$clock/r;

    return sql("DROP TABLE IF EXISTS $table; CREATE TABLE $table ($columns, payload integer);"
          . ($design->{index} ? "CREATE INDEX ON $table ($design->{index})" : ''));
}

sub load {
    my ($clock, $statement) = @_;

    return sub {
        my ($design) = @_;
        return sub {
            create_table($design, 't', $clock);
            return sql("CHECKPOINT; SELECT seconds(\$\$$statement\$\$)");
        };
    };
}

sub size {
    my ($function) = @_;

    return sub {
        my ($design) = @_;
        return sub { sql("SELECT $function('by_$design->{name}') / 1e6") };
    };
}

# Takes a query on ROWS and KEY, and the times for its parameters.
sub query {
    my ($template, @times) = @_;

    return sub {
        my ($design) = @_;
        my @bounds = map { sql("SELECT quote_literal($design->{bound}) FROM (SELECT timestamptz '$_') s (ts)") } @times;
        my $query = $template =~ s/ROWS/by_$design->{name}/r =~ s/KEY/$design->{key}/gr =~ s/\$(\d)/$bounds[$1 - 1]/gr;

        return sub { sql("SELECT seconds_within(\$\$$query\$\$, '50 ms') * 1e6") };
    };
}

sub created_at {
    my $rows = scaled($MILLION);
    my $file = rows_file($rows);
    my @compared = grep { $_->{name} ne 'uuid' || grep {/v7/} uuids() } @designs;
    my $range = 'SELECT sum(payload) FROM ROWS WHERE KEY >= $1 AND KEY < $2';

    # Each: the digits to print, the rounds, and what makes a design's measurement.  With now(), COPY can
    # batch, and the index has a single value: that is the best case for a column of its own.
    my @measures = (
        'Table, MB' => [ 1, 1, size('pg_table_size') ],
        'Indexes, MB' => [ 1, 1, size('pg_indexes_size') ],
        'Both, MB' => [ 1, 1, size('pg_total_relation_size') ],
        '`INSERT`, s' => [ 2, 5, load('clock_timestamp()', "INSERT INTO t (payload) SELECT generate_series(1, $rows)") ],
        '`COPY`, s' => [ 2, 5, load('now()', "COPY t (payload) FROM '$file'") ],
        'The newest 20, microseconds' => [ 0, 21, query('SELECT id, payload FROM ROWS ORDER BY KEY DESC LIMIT 20') ],
        'One hour, microseconds' => [ 0, 21, query($range, '2025-01-10 12:00', '2025-01-10 13:00') ],
        'One day, microseconds' => [ 0, 21, query($range, '2025-01-10', '2025-01-11') ]);

    return in_new_database(sub {
        for my $design (@compared) {
            create_table($design, "by_$design->{name}", 'now()');
            sql(<<~"SQL");
                INSERT INTO by_$design->{name} SELECT $design->{dated}, g
                FROM generate_series(1, $rows) g, date_trunc('milliseconds', timestamptz '2025-01-01' + interval '30 days' * g / $rows) ts;
                VACUUM ANALYZE by_$design->{name}
                SQL
        }
        table('A key and a time of creation for ' . fixed(0, $rows) . ' rows of 30 days',
            [ '', $compared[0]{title}, map { ($_->{title}, 'Ratio') } @compared[ 1 .. $#compared ] ],
            map { [ $_->[0], cells(\@compared, @{ $_->[1] }) ] } pairs @measures);
    });
}

sub cells {
    my ($compared, $digits, $rounds, $measurement) = @_;
    my %samples = interleave($rounds, map { $_->{name} => $measurement->($_) } @{$compared});
    my ($base, @others) = map { $samples{ $_->{name} }[0] } @{$compared};

    return (fixed($digits, median($base)), map { (fixed($digits, median($_)), ratio($_, $base)) } @others);
}

1;
