package Bench::Backfill;

# The section that times snowflake_id_at beside the same UPDATE with next_id.  make_id looks
# nothing up, so it shows what the index alone charges for keys that do not rise.

use strict;
use warnings;

use Time::HiRes qw(time);

use Bench::Measure qw($MILLION fixed in_new_database interleave median ratio scaled sql table);

my %dates = (
    'one date' => q{timestamptz '2020-05-01Z'},
    'rising dates' => q{timestamptz '2016-01-01Z' + n * interval '5 min'},
    'random dates' => q{timestamptz '2016-01-01Z' + random() * interval '3000 days'},
    '365 dates, mixed' => q{timestamptz '2020-01-01Z' + floor(random() * 365) * interval '24 hours'});

# Microseconds a row, to renumber an adopted table in so many transactions.
sub renumbering {
    my ($call, $date, $batches) = @_;
    my $rows = scaled($MILLION / 4);
    my $size = 1 + int $rows / $batches;
    my $updates = join "\n", map { "UPDATE t SET id = $call WHERE id BETWEEN $_ * $size AND $_ * $size + $size - 1;" } reverse 0 .. $batches - 1;

    return sub {
        sql(<<~"SQL");
            DROP TABLE IF EXISTS t;
            CREATE TABLE t WITH (autovacuum_enabled = off) AS SELECT n::bigint AS id, $date AS created_at FROM generate_series(1, $rows) n;
            ALTER TABLE t ADD PRIMARY KEY (id), ALTER id SET DEFAULT next_id(5);
            VACUUM ANALYZE t;
            CHECKPOINT
            SQL
        my $began = time;
        sql($updates);
        return 1e6 * (time - $began) / $rows;
    };
}

sub row {
    my ($dates, $batches) = @_;
    my @calls = ('next_id(5)', q{snowflake_id_at('t', 'id', created_at)}, q{make_id(created_at + id / 1024 * interval '1 ms', 5, id % 1024)});
    my %samples = interleave(3, map { $_ => renumbering($_, $dates{$dates}, $batches) } @calls);
    my ($usual, @others) = map { $samples{$_}[0] } @calls;

    return [ $dates, fixed(0, $batches), fixed(1, median($usual)), map { ratio($_, $usual) } @others ];
}

sub backfill {
    return in_new_database(sub {
        table('Backfilling', [ '', 'Transactions', '`next_id`, microseconds a row', '`snowflake_id_at`', '`make_id`' ],
            map { (row($_, 1), row($_, 1000)) } sort keys %dates);
    });
}

1;
