package Bench::Calls;

# The sections that time generating and decoding, with no table.

use strict;
use warnings;
use autodie;

use FindBin;
use List::Util qw(pairkeys pairs);

use Bench::Measure qw($MILLION compare fixed interleave median output pgbench ratio sql table uuids);

# The name of a database that has the README's set-up.
sub set_up_database {
    my ($set_up) = output('', 'cat', "$FindBin::Bin/../README.md") =~ /^```sql\n(.*?)^```/ms;

    sql("CREATE DATABASE set_up;\n\\connect set_up\n$set_up\\i $FindBin::Bin/helpers.sql")
      if !sql(q{SELECT datname FROM pg_database WHERE datname = 'set_up'});
    return 'set_up';
}

# The set-up has one shard, so each measurement first waits until that has its whole burst window.
sub after_set_up {
    my ($measure) = @_;
    my $database = set_up_database();

    return sub {
        local $ENV{PGDATABASE} = $database;
        sql('SELECT pg_sleep_until(get_ts(next_id()))');
        return $measure->(@_);
    };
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

sub calls {
    my ($clock, $ours, $series) = ('`clock_timestamp()`', '`next_id(5)`', 'bare `generate_series`');
    my @rows = (
        [ $series, per_row('g', $MILLION) ],
        [ '`next_ids(5, n)`', per_row('g', $MILLION, 'next_ids(SHARD, ROWS)'), $series ],
        [ $clock, per_row('clock_timestamp()', $MILLION) ],
        [ $ours, per_row('next_id(SHARD)', $MILLION), $clock ],
        [ '`nextval`', per_row(q{nextval('plain')}, $MILLION), $ours ],
        (map { [ "`$_`", per_row($_, $MILLION / 10), $ours ] } uuids()),
        [ 'PL/pgSQL generator', per_row('plpgsql_id(5)', $MILLION / 10), $ours ]);
    my %samples = compare('Calls in a query', 'ns a row', 31, @rows,
        [ "the README's `next_id()`", after_set_up(per_row('next_id()', $MILLION)), $clock ],
        [ 'with a constant layout', per_row(q{next_id(SHARD, 'twitter, epoch=2026-01-01')}, $MILLION), $ours ],
        [ "through a bound schema's wrapper", per_row('boundBOUND.next_id()', $MILLION), $ours ],
        [ "a bound schema's `next_ids`", per_row('g', $MILLION, 'boundBOUND.next_ids(SHARD, ROWS)'), '`next_ids(5, n)`' ]);

    open my $data, '>', "calls.tsv";
    printf {$data} "%s\t%.0f\t%d\n", tr/`//dr, median($samples{$_}[0]), /next_id/ ? 1 : 0 for map { $_->[0] } @rows;
    close $data;
    return;
}

# Every call of sql() is a new connection.
sub first_in {
    my ($database, $statement, $before) = @_;

    return sub {
        local $ENV{PGDATABASE} = $database;
        return (sql(($before // '') . "; SELECT seconds('SELECT 1'); SELECT seconds(\$\$$statement\$\$) * 1e6"))[-1];
    };
}

sub make_database {
    my ($name, $statements) = @_;
    return sql("CREATE DATABASE $name;\n\\connect $name\nCREATE EXTENSION snowflake;\n\\i $FindBin::Bin/helpers.sql\n$statements");
}

# A view or a DEFAULT has its call parsed already.  The last case shows what the parser takes to find a name.
sub first_call_among_schemas {
    my @statements = ('INSERT INTO keyed DEFAULT VALUES', 'TABLE cutoff', 'SELECT next_id(5)', 'PREPARE parsed AS SELECT next_id(5)');

    make_database("bound_$_", <<~"SQL") for 1, 8192;
        CREATE UNLOGGED TABLE keyed (id bigint DEFAULT next_id(5));
        CREATE VIEW cutoff AS SELECT min_id(now());
        SELECT count(snowflake_bind_schema('s' || n, n)) FROM generate_series(0, $_ - 1) n;
        VACUUM ANALYZE
        SQL
    return compare("A connection's first call among bound schemas", 'Microseconds', 101,
        map { ([ "`$_`, 1 schema", first_in('bound_1', $_) ], [ "`$_`, 8,192", first_in('bound_8192', $_), "`$_`, 1 schema" ]) } @statements);
}

# tools/bench exports the shell function.
sub preload {
    my ($change) = @_;

    sql("ALTER SYSTEM $change");
    return output('', qw(bash -c), 'as_user pg_ctl --silent --log="$sandbox/server.log" restart');
}

sub first_call {
    my $set_up = set_up_database();
    my ($nextval, $serial) = ('`nextval`', 'an `INSERT` under `bigserial`');
    my %keys = (serial => 'bigserial', bound => 'bigint DEFAULT next_id()');
    my @rows = (
        [ $nextval, first_in('unbound', q{SELECT nextval('plain')}) ],
        [ '`next_id(5)`', first_in('unbound', 'SELECT next_id(5)'), $nextval ],
        [ "the README's `next_id()`", first_in($set_up, 'SELECT next_id()'), $nextval ],
        (map { [ "`$_`", first_in('unbound', "SELECT $_"), $nextval ] } (uuids())[-1]),
        [ 'PL/pgSQL generator', first_in('unbound', 'SELECT plpgsql_id(5)'), $nextval ],
        [ $serial, first_in($set_up, 'INSERT INTO first_serial DEFAULT VALUES') ],
        [ "an `INSERT` under the README's DEFAULT", first_in($set_up, 'INSERT INTO first_bound DEFAULT VALUES'), $serial ]);

    make_database('unbound', '');
    sql("\\connect $set_up\nCREATE UNLOGGED TABLE first_$_ (id $keys{$_} PRIMARY KEY)") for keys %keys;
    compare("A connection's first call", 'Microseconds', 101, @rows,
        [ 'loading the library, and no call', first_in('unbound', q{LOAD 'snowflake'}), $nextval ]);
    preload('SET shared_preload_libraries = snowflake');
    compare("A connection's first call, with the library preloaded", 'Microseconds', 101, @rows);
    return preload('RESET shared_preload_libraries');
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

1;
