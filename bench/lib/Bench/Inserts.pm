package Bench::Inserts;

# The sections that time filling a table.

use strict;
use warnings;
use autodie;

use List::Util qw(max pairkeys pairs);

use Bench::Measure qw($MILLION fixed interleave median output pgbench quantile ratio rows_file scaled sql table uuids);

my @keys = (
    '`bigserial`' => 'bigserial',
    '`next_id(5)`' => 'bigint DEFAULT next_id(5)',
    (map { ("`$_`" => "uuid DEFAULT $_") } uuids()),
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

# Each round has shards of its own, which start with their whole burst window.
sub compare_copies {
    my ($rounds, $rows, $key) = @_;
    my $file = rows_file($rows);
    my @cases = (
        '`bigserial`' => 'bigserial',
        '`next_id(5)`' => 'bigint NOT NULL DEFAULT next_id(ROUND)',
        "a bound schema's `next_id()`" => 'bigint NOT NULL DEFAULT boundBOUND.next_id()');
    my %samples = interleave($rounds, map {
        my ($name, $column) = @{$_};
        $name => sub {
            my ($round) = @_;
            my $type = $column =~ s/ROUND/$round/r =~ s/BOUND/3000 + $round/er;

            return sql(<<~"SQL");
                DROP TABLE IF EXISTS t; CREATE TABLE t (id $type $key, payload integer); CHECKPOINT;
                SELECT pg_current_wal_insert_lsn() AS before \\gset
                SELECT seconds(\$\$COPY t (payload) FROM '$file'\$\$);
                SELECT (pg_current_wal_insert_lsn() - :'before') / 1e6;
                SQL
        }
    } pairs @cases);
    my ($base_seconds, $base_wal) = @{ $samples{ $cases[0] } };

    return map {
        my ($seconds, $wal) = @{ $samples{$_} };
        [ fixed(0, $rows), $key ? 'yes' : 'no', $_,
            fixed(2, median($seconds)), ratio($seconds, $base_seconds), fixed(1, median($wal)), ratio($wal, $base_wal) ]
    } pairkeys @cases;
}

# The longest load outlasts the burst window, and so runs at one shard's sustained rate.
sub copy {
    return table('COPY', [ 'Rows', 'Primary key', '', 'Seconds', 'Ratio', 'WAL, MB', 'Ratio' ],
        compare_copies(11, scaled($MILLION), 'PRIMARY KEY'),
        compare_copies(15, scaled($MILLION), ''),
        compare_copies(3, scaled(5 * $MILLION), ''));
}

# Inserts a second and their 99.9th percentile in ms, from when every client has made its first.
sub insert_for_a_second {
    my ($clients) = @_;
    pgbench('INSERT INTO t (payload) VALUES (1)', $clients, qw(-M prepared -T 1 -l), '--log-prefix=latency');
    my @logs = glob 'latency.*';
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

1;
