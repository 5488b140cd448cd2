package Bench::Queries;

# The sections that time queries by the time in an id.

use strict;
use warnings;

use Bench::Measure qw(compare sql);

sub time_range {
    my ($from, $to) = sql(<<~'SQL');
        CREATE UNLOGGED TABLE year AS
            SELECT make_id(timestamptz '2025-01-01' + g * interval '3153.6 ms', g % 16, 0) AS id, g AS payload
            FROM (SELECT generate_series(0, 9999999)) s (g);
        ALTER TABLE year ADD PRIMARY KEY (id);
        VACUUM ANALYZE year;
        SELECT min_id('2025-06-01 12:00'), min_id('2025-06-01 13:00');
        SQL
    my $microseconds = sub {
        my ($rewrite, $times, $query) = @_;
        my $timing = "SELECT seconds(\$\$$query\$\$, $times) * 1e6;";
        return sub { (sql("SET snowflake.enable_time_rewrite = $rewrite; SELECT get_ts(1); $timing $timing"))[-1] };
    };
    my $hour = q{SELECT sum(payload) FROM year WHERE get_ts(id) >= '2025-06-01 12:00' AND get_ts(id) < '2025-06-01 13:00'};
    my $join = 'EXPLAIN SELECT * FROM year a JOIN year b USING (id) JOIN year c USING (id) WHERE a.payload = 1 AND b.payload > 2';
    my ($by_hand, $on, $unrelated) = ('hand-written id range', '`get_ts(id)` range', 'planning a join without `get_ts`, rewrite off');

    return compare('One hour of 10,000,000 rows that span a year', 'Microseconds', 11,
        [ $by_hand, $microseconds->('on', 500, "SELECT sum(payload) FROM year WHERE id >= $from AND id < $to") ],
        [ $on, $microseconds->('on', 500, $hour), $by_hand ],
        [ 'the same, rewrite off', $microseconds->('off', 1, $hour), $on ],
        [ $unrelated, $microseconds->('off', 1000, $join) ],
        [ 'the same, rewrite on', $microseconds->('on', 1000, $join), $unrelated ]);
}

1;
