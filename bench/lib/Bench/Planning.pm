package Bench::Planning;

# The section that times the planner where our part in it could grow, or should be nothing.

use strict;
use warnings;

use List::Util qw(pairs);

use Bench::Measure qw(compare fixed in_new_database median scaled sql);

sub microseconds {
    my ($preparation, $statement) = @_;
    return sub { (sql("$preparation; SELECT seconds_within(\$\$$statement\$\$, '50 ms') * 1e6"))[-1] };
}

# Before each run, another connection changes the catalogs.
sub microseconds_after_ddl {
    my ($statement) = @_;
    my $run = "\\! psql -Xqc 'CREATE TEMP TABLE passing (id bigint PRIMARY KEY)'\nSELECT seconds(\$\$$statement\$\$) * 1e6;\n";

    return sub {
        my (undef, @warm) = sql($run x 8);
        return median(\@warm);
    };
}

sub many_partitions {
    my $count = scaled(3650);
    my ($from, $to) = sql(<<~"SQL");
        CREATE TABLE daily (id bigint PRIMARY KEY, payload integer) PARTITION BY RANGE (id);
        SELECT format('CREATE TABLE daily_%s PARTITION OF daily FOR VALUES FROM (%s) TO (%s)',
                      day, min_id(date '2020-01-01' + day), min_id(date '2020-01-02' + day))
        FROM generate_series(0, $count - 1) day \\gexec
        INSERT INTO daily SELECT make_id(ts, 5, 0), 1 FROM generate_series(timestamptz '2020-01-02', '2020-01-03', '10 s') ts;
        VACUUM ANALYZE daily_1;
        SELECT min_id('2020-01-02 12:00'), min_id('2020-01-02 13:00');
        SQL
    my $by_id = "SELECT sum(payload) FROM daily WHERE id >= $from AND id < $to";
    my $by_time = q{SELECT sum(payload) FROM daily WHERE get_ts(id) >= '2020-01-02 12:00' AND get_ts(id) < '2020-01-02 13:00'};
    my ($quiet, $busy) = ('hand-written id range', "hand-written, after another connection's DDL");

    return compare('One hour of ' . fixed(0, $count) . ' partitions', 'Microseconds', { seconds => 30 },
        [ $quiet, microseconds('', $by_id) ],
        [ '`get_ts(id)` range', microseconds('', $by_time), $quiet ],
        [ $busy, microseconds_after_ddl($by_id) ],
        [ "`get_ts(id)`, after another connection's DDL", microseconds_after_ddl($by_time), $busy ]);
}

sub many_comparisons {
    my ($few, $many) = map { scaled($_) } 500, 5000;
    my $planning = sub {
        my ($count, $format) = @_;
        my @comparisons = sql(
            "SELECT format('$format', ts, max_id(ts)) FROM generate_series(1, $count) n, to_timestamp(1.7e9 + n) ts");
        return microseconds('', 'EXPLAIN SELECT * FROM events WHERE ' . join ' AND ', @comparisons);
    };
    my ($by_id, $by_time) = ('id > %2$s', 'get_ts(id) > %1$L');
    my ($few_ids, $many_ids, $few_times, $many_times) =
      map { (fixed(0, $few) . " on `$_`", fixed(0, $many) . " on `$_`") } 'id', 'get_ts(id)';

    return compare('Planning comparisons that are joined by `AND`', 'Microseconds', { seconds => 15 },
        [ $few_ids, $planning->($few, $by_id) ],
        [ $many_ids, $planning->($many, $by_id), $few_ids ],
        [ $few_times, $planning->($few, $by_time), $few_ids ],
        [ $many_times, $planning->($many, $by_time), $few_times ]);
}

sub bystanders {
    my $wake = 'SELECT FROM events WHERE get_ts(id) > now() ORDER BY get_ts(id)';
    my @statements = (
        'a look-up by key' => 'SELECT * FROM events WHERE id = 1',
        'a page in the order of the key' => 'SELECT * FROM events WHERE payload > 1 ORDER BY id DESC LIMIT 20',
        'a join of three' => 'SELECT * FROM events a JOIN events b USING (id) JOIN events c USING (id) WHERE a.id < 5 AND b.payload > 2',
        'a page of 30 partitions' => q{SELECT * FROM listed WHERE payload > 1 ORDER BY id LIMIT 20});

    sql(<<~'SQL');
        CREATE TABLE listed (LIKE events INCLUDING ALL) PARTITION BY RANGE (id);
        SELECT format('CREATE TABLE listed_%s PARTITION OF listed FOR VALUES FROM (%1$s) TO (%s)', n, n + 1) FROM generate_series(1, 30) n \gexec
        SQL
    return compare('Queries that do not use the extension, planning included', 'Microseconds', 41, map {
        my ($name, $statement) = @{$_};
        ([ "$name, library never loaded", microseconds('', $statement) ],
            [ "$name, hooks awake", microseconds($wake, $statement), "$name, library never loaded" ])
    } pairs @statements);
}

sub planning {
    return in_new_database(sub {
        sql(<<~'SQL');
            CREATE TABLE events (id bigint PRIMARY KEY, payload integer);
            INSERT INTO events SELECT g, g FROM generate_series(1, 10000) g;
            VACUUM ANALYZE events
            SQL
        bystanders();
        many_comparisons();
        many_partitions();
    });
}

1;
