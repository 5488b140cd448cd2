package Bench::Inserts;

# The sections that time filling a table.

use strict;
use warnings;
use autodie;

use List::Util qw(max pairkeys pairs sum);

use Bench::Calls;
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

# Seconds, and the MB of index and of WAL.
sub load {
    my ($column, $statement) = @_;

    return sql(<<~"SQL");
        DROP TABLE IF EXISTS t; CREATE TABLE t (id $column, payload integer); CHECKPOINT;
        SELECT pg_current_wal_insert_lsn() AS before \\gset
        SELECT seconds(\$\$$statement\$\$);
        SELECT pg_indexes_size('t') / 1e6, (pg_current_wal_insert_lsn() - :'before') / 1e6;
        SQL
}

# The first two cases differ only in the draw, so it takes more rounds to tell them apart.
sub compare_loads {
    my ($title, $key, $ready_made, $drawing, @rivals) = @_;
    my ($twin, $ours) = ('ids ready-made', "the README's `next_id()`");
    my @cases = (
        $twin => sub { load("bigint $key", $ready_made) },
        $ours => Bench::Calls::after_set_up(sub { load("bigint DEFAULT next_id() $key", $drawing) }),
        map { my ($name, $type) = @{$_}; $name => sub { $_[0] <= 3 ? load("$type $key", $drawing) : () } } pairs @rivals);
    my %samples = interleave($key ? 11 : 3, @cases);

    return table($title, [ '', 'Seconds', 'Ratio', 'To `bigserial`', 'Index, MB', 'WAL, MB' ], map {
        my ($seconds, @sizes) = @{ $samples{$_} };
        [ $_, fixed(2, median($seconds)), ratio($seconds, $samples{$twin}[0]),
            ratio([ @{$seconds}[ 0 .. 2 ] ], $samples{ $keys[0] }[0]), map { fixed(0, median($_)) } @sizes ]
    } pairkeys @cases);
}

sub ready_rows {
    my ($rows) = @_;
    return "SELECT min_id(now()) + n AS id, n AS payload FROM generate_series(1, $rows) n";
}

# The twin adds 1, or the server would copy its rows whole, where any DEFAULT makes it build them.
sub bulk {
    local $ENV{PGDATABASE} = Bench::Calls::set_up_database();

    sql('CREATE TABLE source AS ' . ready_rows($MILLION) . '; VACUUM FREEZE source');
    return compare_loads('Inserting 1,000,000 rows under a primary key', 'PRIMARY KEY',
        'INSERT INTO t SELECT id + 1, payload FROM source', 'INSERT INTO t (payload) SELECT payload FROM source', @keys[ 0, 1, 4 .. $#keys ]);
}

sub compare_copies {
    my ($rows, $key, @rivals) = @_;
    my $file = rows_file($rows);

    sql('COPY (' . ready_rows($rows) . ") TO '$file.ids'");
    return compare_loads('COPY of ' . fixed(0, $rows) . ($key ? ' rows under a primary key' : ' rows with no index'), $key,
        "COPY t FROM '$file.ids'", "COPY t (payload) FROM '$file'", @rivals);
}

# The longest load outlasts the burst window, and so runs at one shard's sustained rate.
sub copy {
    local $ENV{PGDATABASE} = Bench::Calls::set_up_database();

    compare_copies(scaled($MILLION), 'PRIMARY KEY', @keys[ 0, 1, -4 .. -1 ]);
    return map { compare_copies(scaled($_ * $MILLION), '', @keys[ 0, 1 ]) } 1, 5;
}

# When every client had made its first insert, and the inserts after that.  Times are in microseconds.
sub logged_inserts {
    my ($script, $clients, $duration) = @_;
    pgbench($script, $clients, qw(-M prepared -D n=0 -l --log-prefix=latency -T), $duration);
    my @logs = glob 'latency.*';
    my (@inserts, %first_end, %count);

    for (split /\n/, output('', 'cat', @logs)) {
        my ($client, undef, $latency, undef, $seconds, $microseconds) = split;
        my $end = $seconds * $MILLION + $microseconds;

        $first_end{$client} //= $end;
        push @inserts, { name => "$client." . ++$count{$client}, latency => $latency, end => $end };
    }
    unlink @logs;

    my $start = max values %first_end;
    return ($start, grep { $_->{end} > $start } @inserts);
}

# Inserts a second, and their 99.9th percentile in ms.
sub insert_for_a_second {
    my ($clients) = @_;
    my ($start, @timed) = logged_inserts('INSERT INTO t (payload) VALUES (1)', $clients, 1);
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

# Each row stores how long its id took, to be matched with pgbench's log.
sub tail_row {
    my ($clients, $call) = @_;
    my $duration = 20;

    sql('DROP TABLE IF EXISTS t; CREATE TABLE t (id bigint PRIMARY KEY, name text, took interval); CHECKPOINT');
    my (undef, @inserts) = logged_inserts(<<~"SQL", $clients, $duration);
        \\set n :n + 1
        INSERT INTO t SELECT id, :client_id::text || '.' || :n::text, clock_timestamp() - began
        FROM (SELECT clock_timestamp(), $call) drawn (began, id)
        SQL
    my %took = sql('SELECT name, extract(epoch FROM took) * 1e6 FROM t');
    my $tail = quantile(0.999, map { $_->{latency} } @inserts);
    my @slowest = grep { $_->{latency} >= $tail } @inserts;
    my @slow_calls = grep { $_ > 100 } map { $took{ $_->{name} } } @inserts;

    return [ $clients, "`$call`", fixed(1, @slow_calls / $duration), fixed(2, (median(\@slow_calls) // 0) / 1000),
        fixed(1, 100 * sum(map { $took{ $_->{name} } } @slowest) / sum(map { $_->{latency} } @slowest)) ];
}

sub profile_tails {
    my ($title) = @_;
    return table($title, [ 'Clients', '', 'Calls over 0.1 ms, a second', 'Their median, ms', "The call's share of the slowest 0.1%, %" ],
        map { (tail_row($_, q{nextval('plain')}), tail_row($_, 'next_id(5)')) } 1, 8, 64);
}

sub single_rows {
    return compare_inserts('Single-row inserts', @keys);
}

sub tails {
    return profile_tails('Where the slowest inserts spend their time');
}

# The standby stays, so this section comes last.  tools/bench exports the shell function.
sub standby {
    output('', qw(bash -c start_standby));
    sql(q{ALTER SYSTEM SET synchronous_standby_names = '*'; SELECT pg_reload_conf(), pg_sleep(1)});
    compare_inserts('Single-row inserts with a synchronous standby', @keys[ 0 .. 3 ]);
    return profile_tails('Where the slowest of those spend their time');
}

1;
