package Bench::Growth;

# The sections that time binding, adopting, keeping partitions and the views, at two sizes.

use strict;
use warnings;

use List::Util qw(pairkeys pairvalues);

use Bench::Measure qw(fixed in_new_database interleave median ratio sql table);

# Takes the sizes, and a function that gives name => seconds pairs for one, in a new database.
sub growth {
    my ($what, $rounds, $sizes, $measure) = @_;
    my @names;
    my %samples = interleave($rounds, map {
        my $size = $_;
        $size => sub {
            my @figures = in_new_database(sub { $measure->($size) });
            @names = pairkeys @figures;
            return pairvalues @figures;
        }
    } @{$sizes});
    my ($few, $many) = @samples{ @{$sizes} };

    return table("More $what", [ '', (map { fixed(0, $_) . " $what, s" } @{$sizes}), 'Ratio' ],
        map { [ $names[$_], fixed(2, median($few->[$_])), fixed(2, median($many->[$_])), ratio($many->[$_], $few->[$_]) ] } 0 .. $#names);
}

# Each in a connection of its own, and rolled back unless it commits.
sub timed {
    my ($statement, $end) = @_;
    return (sql("BEGIN; SELECT seconds(\$\$$statement\$\$); " . ($end // 'ROLLBACK')))[-1];
}

# The seconds that the server takes to copy a bound schema that many times.
sub bare_statements {
    my ($count) = @_;

    sql(q{SELECT snowflake_bind_schema('model', 5)});
    return timed(<<~"SQL", 'COMMIT');
        DO \$do\$
        DECLARE
            statements text[] := 'CREATE SCHEMA model'::text
                || ARRAY(SELECT pg_get_functiondef(oid) FROM pg_proc WHERE pronamespace = 'model'::regnamespace);
            statement text;
        BEGIN
            FOR n IN 1 .. $count LOOP
                FOREACH statement IN ARRAY statements LOOP
                    EXECUTE replace(statement, 'model', 's' || n);
                END LOOP;
            END LOOP;
        END \$do\$
        SQL
}

sub schemas {
    return growth('schemas', 3, [ 820, 8192 ], sub {
        my ($count) = @_;
        my $bind = "SELECT count(snowflake_bind_schema('s' || n, n)) FROM generate_series(0, $count - 1) n";

        my @ours = ('binding' => timed($bind, 'COMMIT'), 'binding again' => timed($bind), '`snowflake_health`' => timed('TABLE snowflake_health'));
        local $ENV{PGDATABASE} = 'postgres';    # from which the scratch database can be made anew
        return ("PostgreSQL's own `CREATE SCHEMA` and `CREATE FUNCTION`" => in_new_database(sub { bare_statements($count) }), @ours);
    });
}

sub partitions {
    return growth('partitions', 3, [ 300, 3000 ], sub {
        my ($count) = @_;
        my $adopt = q{SELECT count(*) FROM snowflake_adopt('%s', 'id', 5, dry_run => %s)};

        sql(<<~"SQL");
            CREATE TABLE by_day (id serial CHECK (id > 0), day integer, PRIMARY KEY (id, day)) PARTITION BY LIST (day);
            CREATE TABLE by_id (id bigserial PRIMARY KEY) PARTITION BY RANGE (id);
            SELECT format('CREATE TABLE day_%s PARTITION OF by_day FOR VALUES IN (%1\$s)', n),
                format('CREATE TABLE id_%s PARTITION OF by_id FOR VALUES FROM (%1\$s) TO (%s)', n, coalesce(nullif(n + 1, $count)::text, 'MAXVALUE'))
            FROM generate_series(0, $count - 1) n \\gexec
            INSERT INTO by_day (day) SELECT generate_series(0, $count - 1);
            ANALYZE
            SQL
        return (
            'a dry run on a `serial`' => timed(sprintf $adopt, 'by_day', 'true'),
            "PostgreSQL's own `ALTER COLUMN TYPE` and `ANALYZE`" => timed('ALTER TABLE by_day ALTER id TYPE bigint; ANALYZE by_day'),
            'adopting the `serial`, which runs those' => timed(sprintf($adopt, 'by_day', 'false'), 'COMMIT'),
            'adopting a `bigserial` that is the partition key' => timed(sprintf($adopt, 'by_id', 'false'), 'COMMIT'),
            map { ("`$_`, with both tables" => timed("SELECT count(problem) FROM $_")) } qw(snowflake_columns snowflake_health));
    });
}

sub keeping {
    return growth('hourly partitions', 3, [ 100, 1000 ], sub {
        my ($count) = @_;
        my $call = q{snowflake_maintain_partitions('%s', '1 hour', '%d hours', '%d hours', dry_run => %s)};
        my $maintain = sub { sprintf "SELECT count(*) FROM $call", @_, 'false' };

        sql(<<~"SQL");
            CREATE TABLE coming (id bigint PRIMARY KEY DEFAULT next_id(5), note text) PARTITION BY RANGE (id);
            CREATE TABLE twin (LIKE coming INCLUDING ALL) PARTITION BY RANGE (id);
            CREATE TABLE past (LIKE coming INCLUDING ALL) PARTITION BY RANGE (id);
            SELECT format('CREATE TABLE past_%s PARTITION OF past FOR VALUES FROM (%s) TO (%s)', n, min_id(hour), min_id(hour + '1 hour')),
                format('COMMENT ON TABLE past_%s IS %L', n, 'made at ' || hour)
            FROM generate_series(0, $count - 1) n, date_trunc('hour', now() - n * interval '1 hour') hour \\gexec
            SQL
        my $dry_run = sprintf "SELECT * FROM $call", 'twin', $count - 1, 1, 'true';
        return (
            'a dry run of making them' => timed($dry_run),
            "its statements, which are PostgreSQL's own part" => timed(join(';', sql($dry_run)), 'COMMIT'),
            'making them in one call' => timed($maintain->('coming', $count - 1, 1), 'COMMIT'),
            'a call with nothing to do' => timed($maintain->('past', 0, $count)),
            'dropping the oldest 10' => timed($maintain->('past', 0, $count - 11)),
            'dropping up to 100, when all are old' => timed($maintain->('past', 0, 1)));
    });
}

1;
