# Measures the server that libpq points at, and prints the results as Markdown tables.
# Usage: run.pl FOLDER [SECTION ...].  The chart's data and pgbench's logs go to FOLDER.
use strict;
use warnings;
use autodie;

use IPC::Run qw(run);
use List::Util qw(max pairkeys pairs pairvalues);

my ($folder, @wanted) = @ARGV;
my $MILLION = 1_000_000;
STDOUT->autoflush;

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

sub quantile {
    my ($fraction, @values) = @_;
    return (sort { $a <=> $b } @values)[ $fraction * $#values ];
}

# Takes name => measurement pairs, and runs them in turn, round after round, starting
# one further on each time.  Returns the samples of each figure, by name.
sub interleave {
    my ($rounds, @cases) = @_;
    my @order = pairs @cases;
    my %samples;

    for my $round (1 .. $rounds) {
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

# Nanoseconds a row.  A shard that this round has not used is inside its burst window.
my $unused_shard = 0;
sub per_row {
    my ($expression, $rows, $source) = @_;
    return sub {
        my ($round) = @_;
        my $query = "SELECT count($expression) FROM (SELECT " . ($source // 'generate_series(1, ROWS)') . ') s (g)';
        my $shard = ++$unused_shard % 1000;

        $query =~ s/SHARD/$shard/g;
        $query =~ s/BOUND/3000 + $round/ge;
        my ($warm_up, $timed) = map { $query =~ s/ROWS/$_/r } 1000, $rows;
        return (sql("$warm_up; SELECT seconds(\$\$$timed\$\$)"))[1] * 1e9 / $rows;
    };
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

my ($has_uuidv7) = sql(q{SELECT count(to_regprocedure('uuidv7()'))});
my @uuids = ('gen_random_uuid()', $has_uuidv7 ? 'uuidv7()' : ());

sub calls {
    my ($clock, $ours, $series) = ('`clock_timestamp()`', '`next_id(5)`', 'bare `generate_series`');
    my @rows = (
        [ $series, per_row('g', $MILLION) ],
        [ '`next_ids(5, n)`', per_row('g', $MILLION, 'next_ids(SHARD, ROWS)'), $series ],
        [ $clock, per_row('clock_timestamp()', $MILLION) ],
        [ $ours, per_row('next_id(SHARD)', $MILLION), $clock ],
        [ '`nextval`', per_row(q{nextval('plain')}, $MILLION), $ours ],
        (map { [ "`$_`", per_row($_, $MILLION / 10), $ours ] } @uuids),
        [ 'PL/pgSQL generator', per_row('plpgsql_id(5)', $MILLION / 10), $ours ]);
    my %samples = compare('Calls in a query', 'ns a row', 41, @rows,
        [ 'with a constant layout', per_row(q{next_id(SHARD, 'twitter, epoch=2026-01-01')}, $MILLION), $ours ],
        [ "through a bound schema's wrapper", per_row('boundBOUND.next_id()', $MILLION), $ours ],
        [ "a bound schema's `next_ids`", per_row('g', $MILLION, 'boundBOUND.next_ids(SHARD, ROWS)'), '`next_ids(5, n)`' ]);

    open my $data, '>', "$folder/calls.tsv";
    printf {$data} "%s\t%.0f\t%d\n", tr/`//dr, median($samples{$_}[0]), /next_id/ ? 1 : 0 for map { $_->[0] } @rows;
    close $data;
    return;
}

# Every call of sql() is a new connection.
sub first_call {
    my $first = sub {
        my ($call) = @_;
        return sub { (sql("SELECT seconds('SELECT 1'); SELECT seconds(\$\$SELECT $call\$\$) * 1e6"))[-1] };
    };
    return compare("A connection's first call", 'Microseconds', 41,
        [ '`nextval`', $first->(q{nextval('plain')}) ],
        [ '`next_id(5)`', $first->('next_id(5)'), '`nextval`' ]);
}

# Each case has a database of its own, which holds every shard or only the even ones.
sub holders {
    my $wide = q{'epoch=2026-01-01, time=39, shard=14, sequence=10'};
    my $in = sub {
        my ($database, $expression) = @_;
        my $measure = per_row($expression, $MILLION);
        return sub {
            local $ENV{PGDATABASE} = $database;
            local $ENV{PGOPTIONS} = '-c snowflake.shard=' . 2 * (1000 + $_[0]);
            return $measure->(@_);
        };
    };
    my ($constant, $hopping) = ('a constant shard', '8,192 shards in turn');

    sql("CREATE DATABASE $_ TEMPLATE postgres") for qw(unclaimed claimed);
    sql("\\connect claimed\nSELECT snowflake_claim(string_agg(n::text, ',')) FROM generate_series(0, 16382, 2) n");
    return compare('Claims, and current_shard()', 'ns a row', 41,
        [ $constant, $in->('unclaimed', 'next_id(2 * SHARD)') ],
        [ '`next_id(current_shard())`', $in->('unclaimed', 'next_id(current_shard())'), $constant ],
        [ 'a constant shard among 8,192 claimed ranges', $in->('claimed', 'next_id(2 * SHARD)'), $constant ],
        [ $hopping, $in->('unclaimed', "next_id(g % 8192 * 2, $wide)") ],
        [ '8,192 claimed ranges in turn', $in->('claimed', "next_id(g % 8192 * 2, $wide)"), $hopping ]);
}

sub shards {
    my ($one, $few) = ('1 shard', '1,000,000 rows on 16 shards');
    return compare('More shards and more rows', 'ns a row', 15,
        [ $one, per_row('next_id(SHARD + g % 1)', $MILLION) ],
        [ '8,192 shards', per_row('next_id(0 + g % 8192)', $MILLION), $one ],
        [ $few, per_row('next_id(4000 + g % 16)', $MILLION) ],
        [ '10,000,000 rows on 16 shards', per_row('next_id(5000 + g % 16)', 10 * $MILLION), $few ]);
}

sub decoders {
    my $ids = 'generate_series(1671390786412876801, 1671390786412876800 + ROWS)';
    my @pairs = (
        get_ts => q{timestamptz '2011-08-24 21:07:01.721+00' + (g >> 23) * interval '1 ms'},
        get_shard => '(g >> 10) & 8191',
        get_sequence => 'g & 1023');

    return compare('Decoders', 'ns a row', 31, map {
        my ($name, $arithmetic) = @{$_};
        ([ "`$name` as SQL arithmetic", per_row($arithmetic, $MILLION, $ids) ],
            [ "`$name`", per_row("$name(g)", $MILLION, $ids), "`$name` as SQL arithmetic" ])
    } pairs @pairs);
}

sub pgbench {
    my ($script, $clients, @options) = @_;
    my $report = output($script, 'pgbench', '-n', '-f-', '-c', $clients, '-j', $clients > 1 ? 2 : 1, @options);
    return ($report =~ /^tps = ([\d.]+)/m)[0];
}

sub scaling {
    my %calls = ('`next_id`, a shard each' => 'next_id(:shard)', '`clock_timestamp()`' => 'clock_timestamp()');
    my @names = reverse sort keys %calls;
    my %samples = interleave(41, map {
        my $script = "\\set shard random(0, 4000) * 2 + :client_id\nSELECT count($calls{$_}) FROM (SELECT generate_series(1, 200000)) s";
        $_ => sub { map { pgbench($script, $_, '-t', 20) * 0.2 } 1, 2 }
    } @names);

    return table('Two connections', [ '', 'One, million/s', 'Two, million/s', 'Ratio' ],
        map { [ $_, (map { fixed(1, median($_)) } @{ $samples{$_} }), ratio(reverse @{ $samples{$_} }) ] } @names);
}

my @keys = (
    '`bigserial`' => 'bigserial',
    '`next_id(5)`' => 'bigint DEFAULT next_id(5)',
    (map { ("`$_`" => "uuid DEFAULT $_") } @uuids),
    'PL/pgSQL generator' => 'bigint DEFAULT plpgsql_id(5)');

sub new_table {
    my ($type) = @_;
    return sql("DROP TABLE IF EXISTS t; CREATE TABLE t (id $type PRIMARY KEY, payload integer); CHECKPOINT");
}

sub bulk {
    my %samples = interleave(5, map {
        my ($name, $type) = @{$_};
        $name => sub {
            new_table($type);
            return sql(<<~"SQL");
                SELECT pg_current_wal_insert_lsn() AS before \\gset
                SELECT seconds('INSERT INTO t (payload) SELECT generate_series(1, $MILLION)');
                SELECT pg_relation_size('t_pkey') / 1e6, (pg_current_wal_insert_lsn() - :'before') / 1e6;
                SQL
        }
    } pairs @keys);

    return table('Inserting 1,000,000 rows under a primary key', [ '', 'Seconds', 'Ratio', 'Index, MB', 'WAL, MB' ], map {
        my ($seconds, @sizes) = @{ $samples{$_} };
        [ $_, fixed(2, median($seconds)), ratio($seconds, $samples{ $keys[0] }[0]), map { fixed(0, median($_)) } @sizes ]
    } pairkeys @keys);
}

# Inserts a second and their 99.9th percentile in ms, from when every client has made its first.
sub insert_for_a_second {
    my ($clients) = @_;
    pgbench('INSERT INTO t (payload) VALUES (1)', $clients, qw(-M prepared -T 1 -l), "--log-prefix=$folder/latency");
    my @logs = glob "$folder/latency.*";
    my (@inserts, %first_end);

    for (split /\n/, output('', 'cat', @logs)) {
        my ($client, undef, $latency, undef, $seconds, $microseconds) = split;
        my $end = $seconds * $MILLION + $microseconds;

        $first_end{$client} //= $end;
        push @inserts, { latency => $latency, end => $end };
    }
    unlink @logs;

    my $start = max values %first_end;
    my @timed = grep { $_->{end} > $start } @inserts;
    return (@timed * $MILLION / (max(map { $_->{end} } @timed) - $start), quantile(0.999, map { $_->{latency} } @timed) / 1000);
}

sub compare_inserts {
    my ($title, @compared) = @_;
    my @cases = (@compared, '`bigserial` again, to show the noise' => 'bigserial');
    my @rows;

    for my $clients (1, 8, 64) {
        my %samples = interleave(31, map {
            my ($name, $type) = @{$_};
            $name => sub { new_table($type); insert_for_a_second($clients) }
        } pairs @cases);
        my ($base_rate, $base_tail) = @{ $samples{ $keys[0] } };

        push @rows, map {
            my ($rate, $tail) = @{ $samples{$_} };
            [ $clients, $_, fixed(0, median($rate)), ratio($rate, $base_rate), fixed(2, median($tail)), ratio($tail, $base_tail) ]
        } pairkeys @cases;
    }
    return table($title, [ 'Clients', '', 'A second', 'Ratio', '99.9th percentile, ms', 'Ratio' ], @rows);
}

sub single_rows {
    return compare_inserts('Single-row inserts', @keys);
}

# The standby stays, so this section comes last.  tools/bench exports the shell function.
sub standby {
    output('', qw(bash -c start_standby));
    sql(q{ALTER SYSTEM SET synchronous_standby_names = '*'; SELECT pg_reload_conf(), pg_sleep(1)});
    return compare_inserts('Single-row inserts with a synchronous standby', @keys[ 0 .. 3 ]);
}

# Ids a second, once an untimed first query has used up the burst window.
sub sustained_rate {
    my ($call, $rate, $preparation) = @_;
    my ($first, $timed) = map {"SELECT count($call) FROM (SELECT generate_series(1, $_)) s"} 4 * $rate, 2 * $rate;
    return sub { 2 * $rate / (sql(($preparation // '') . "; $first; SELECT seconds(\$\$$timed\$\$)"))[-1] };
}

sub sustained {
    sql('CREATE DATABASE behind TEMPLATE postgres');
    my @cases = (
        "`'instagram'`" => sustained_rate('next_id(5)', 1_024_000),
        'with `burst_window = 0`' => sustained_rate('next_id(6)', 1_024_000, 'SET snowflake.burst_window = 0'),
        'with the clock an hour behind' => sustained_rate('next_id(5)', 1_024_000,
            "\\c behind\nSELECT snowflake_advance(min_id(now() + interval '1 hour'))"),
        "`'twitter'`" => sustained_rate(q{next_id(5, 'twitter')}, 4_096_000),
        '`nextval`' => sustained_rate(q{nextval('plain')}, 2_000_000));
    my %samples = interleave(3, @cases);

    return table('Sustained rate of one shard', [ '', 'Ids a second', 'Ratio to `nextval`' ],
        map { [ $_, fixed(0, median($samples{$_}[0])), ratio($samples{$_}[0], $samples{'`nextval`'}[0]) ] } pairkeys @cases);
}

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

# Takes the sizes, and a function that gives name => seconds pairs for one, in a new database.
sub growth {
    my ($what, $rounds, $sizes, $measure) = @_;
    my @names;
    my %samples = interleave($rounds, map {
        my $size = $_;
        $size => sub {
            sql('DROP DATABASE IF EXISTS grown; CREATE DATABASE grown TEMPLATE postgres');
            local $ENV{PGDATABASE} = 'grown';
            my @figures = $measure->($size);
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

sub schemas {
    return growth('schemas', 3, [ 820, 8192 ], sub {
        my $bind = "SELECT count(snowflake_bind_schema('s' || n, n)) FROM generate_series(0, $_[0] - 1) n";
        return ('binding' => timed($bind, 'COMMIT'), 'binding again' => timed($bind), '`snowflake_health`' => timed('TABLE snowflake_health'));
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

my @sections = qw(calls first_call holders shards decoders scaling bulk single_rows sustained time_range schemas partitions standby);
print sql('SELECT version()'), "\n";
main->can($_)->() for @wanted ? @wanted : @sections;
