# snowflake_id_at beside other connections, and under a clock that moves.  BACKFILL_ROWS sets the size of the large runs.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use Snowflake::Server;

my $server = Snowflake::Server->launch('past', clock => '2027-01-01 00:00:00', conf => [ 'max_prepared_transactions = 1', 'autovacuum = off' ]);
my $session = $server->session;
my $other = $server->session;

# A tick has four ids, so a wrong one is soon a repeat.
my $layout = q{'epoch=2000-01-01, time=50, shard=4, sequence=2'};
my $create = "CREATE TABLE t (id bigint PRIMARY KEY DEFAULT next_id(5, $layout))";

sub ids_at {
    my ($time, $count) = @_;
    return "SELECT snowflake_id_at('t', 'id', '$time') FROM generate_series(1, $count)";
}

sub stamp_at {
    my ($time) = @_;
    return "SELECT get_ts(snowflake_id_at('t', 'id', '$time'), $layout)::timestamp";
}

sub repeats {
    my (@outputs) = @_;
    my %seen;
    return scalar grep { $seen{$_}++ } map { split /\n/ } @outputs;
}

$session->sql("$create; CREATE ROLE reader; GRANT SELECT ON t TO reader");

# Transactions take turns, and ordinary writes do not.
$session->sql('SET ROLE reader; BEGIN; SAVEPOINT s');
my $held = $session->sql(ids_at('2020-01-01', 4));
$session->sql('ROLLBACK TO s');
is($other->sql('INSERT INTO t DEFAULT VALUES; DELETE FROM t RETURNING true'), 't', 'a reader that holds ids blocks no write');
$other->submit('BEGIN ISOLATION LEVEL REPEATABLE READ; INSERT INTO t ' . ids_at('2020-01-01', 4));
$server->wait_until_waiting($other, 'Lock');
$session->sql('RESET ROLE; INSERT INTO t VALUES ' . join(', ', map {"($_)"} split /\n/, $held) . q{; PREPARE TRANSACTION 'p'});
$server->wait_until_waiting($other, 'Lock');
$session->sql(q{COMMIT PREPARED 'p'});
is(($other->outcome)[1], '', 'a second transaction waits, past a rolled-back savepoint and a PREPARE, and sees rows that its snapshot lacks');
$other->sql('COMMIT');

$other->sql("BEGIN; DELETE FROM t; INSERT INTO t SELECT make_id('2020-01-01 00:00:00.002', 5, n, $layout) FROM generate_series(0, 3) n");
is($session->sql(stamp_at('2020-01-01')), '2020-01-01 00:00:00.003', 'inserts and deletes that are not committed both leave an id taken');
$other->sql('ROLLBACK');
$session->sql('BEGIN ISOLATION LEVEL REPEATABLE READ; TABLE t');
$other->sql('DELETE FROM t');
is($session->sql(stamp_at('2020-01-01') . '; COMMIT'), '2020-01-01 00:00:00.002', 'so does a deleted row that a snapshot still has');

# Ids from next_id that are not stored yet.
$server->set_clock('2027-01-01 00:01:00');
my $drawn = $other->sql("BEGIN; SELECT next_ids(5, 12, $layout)");
is(repeats($drawn, $session->sql(ids_at('2027-01-01 00:01:00', 12))), 0, 'the present tick comes from the generator');
$server->set_clock('2027-01-01 00:02:00');
is(repeats($drawn, $session->sql(ids_at('2027-01-01 00:01:00', 40))), 0, 'the ticks of ids that an open transaction may hold are passed over');
is($session->sql(stamp_at('2027-01-01 00:01:59.5')), '2027-01-01 00:02:00', 'and so is the last second');
$other->sql('COMMIT');
$other->sql('BEGIN; SELECT 1');
is($session->sql(stamp_at('2027-01-01 00:01:59.5')), '2027-01-01 00:01:59.5', 'but not if no open transaction has drawn');
$other->sql('COMMIT');

$server->set_clock('2027-01-01 00:03:00');
$drawn = $session->sql('BEGIN; ' . ids_at('2027-01-01 00:03:00', 10) . "; SELECT next_id(5, $layout)");
$server->set_clock('2027-01-01 00:03:01');
is(repeats($drawn, $session->sql(ids_at('2027-01-01 00:03:00', 20) . '; COMMIT')), 0, 'a transaction does not repeat its own once their tick has passed');

$server->set_clock('2027-01-01 00:04:00');
$session->sql("INSERT INTO t SELECT make_id(now(), 5, n, $layout) FROM generate_series(0, 3) n");
is($session->sql(stamp_at('2027-01-01 00:04:00')), '2027-01-01 00:04:00.001', 'an id from the generator is looked up too');

# next_id never returns one of them, even if it is not stored.
my $draw = "SELECT next_ids(5, 4, $layout)";
my $minute = 10;
for my $case ([ 'after the clock steps back', sub { } ], [ 'and after a crash', sub { $server->crash } ]) {
    my $time = '2027-01-01 00:' . $minute++;

    $server->set_clock("$time:02");
    my $ids = $server->sql(ids_at("$time:00", 4));
    $server->set_clock("$time:00");
    $case->[1]->();
    is(repeats($ids, $server->sql($draw)), 0, "next_id keeps clear $case->[0]");
}

$server->set_clock('2028-01-01 00:00:00');
my $ids = $server->sql(join ';', map { ids_at($_, 4) } '2027-06-01', '2027-12-31 23:00', '2020-01-01');
$server->set_clock('2027-02-01 00:00:00');
$server->crash;
is($server->sql("SELECT snowflake_rewind() \\gset\nSELECT get_ts(next_id(5, $layout), $layout)::timestamp(0) < '2027-02-01 00:00:10'"),
    't', 'after a leap, a rewind still finds the unused time around them');
$server->set_clock('2027-06-01 00:00:00');
is(repeats($ids, $server->sql($draw)), 0, 'and next_id skips them when the clock gets there');

# Once a row has its true time, the least id no longer says how young the serial rows can be.
my $expire = q{DELETE FROM adopted WHERE id < min_id(now() - interval '90 days') RETURNING id < 10};
$server->sql('CREATE DATABASE halfway; CREATE DATABASE restored');
$server->sql(<<~'SQL', db => 'halfway');
    CREATE EXTENSION snowflake;
    CREATE TABLE adopted (id bigserial PRIMARY KEY, created_at timestamptz);
    INSERT INTO adopted (created_at) VALUES ('2020-01-01'), (now());
    SELECT snowflake_adopt('adopted', 'id', 5);
    GRANT SELECT, UPDATE ON adopted TO reader;
    SET ROLE reader;
    UPDATE adopted SET id = snowflake_id_at('adopted', 'id', created_at) WHERE id = 1
    SQL
$server->crash;
$server->sql('\i ' . $server->dump_database('halfway'), db => 'restored');
$server->refuses($expire, qr/55000: the age of an old serial value/, "a backfill does not make a young serial row old: $_", db => $_)
  for qw(halfway restored);
$server->set_clock('2027-09-01 00:00:00');
is($server->sql(qq{INSERT INTO adopted VALUES (snowflake_id_at('adopted', 'id', '2019-01-01')); $expire}, db => 'halfway') =~ tr/t//,
    1, 'it expires in its time, whatever is imported later');
$server->stop;

# The large runs, in a new database, all of whose past is unused.
$server = Snowflake::Server->launch('large');
my $rows = $ENV{BACKFILL_ROWS} // 10_000;
my $renumber = q{UPDATE orders SET id = snowflake_id_at('orders', 'id', created_at) WHERE id BETWEEN %d AND %d;};
my $wal_writes = 'SELECT pg_current_wal_insert_lsn()';

$server->sql('CREATE TABLE t (id bigint PRIMARY KEY DEFAULT next_id(5))');
my $before = $server->sql($wal_writes);
$server->sql(q{SELECT count(snowflake_id_at('t', 'id', timestamptz '2015-01-01' + n * interval '1 hour')) FROM generate_series(1, 50000) n});
cmp_ok($server->sql("$wal_writes - '$before'"), '<', 300_000, 'rising dates do not write the horizon for each row');

$server->sql(<<~'SQL');
    CREATE TABLE daily (id bigint PRIMARY KEY DEFAULT next_id(5)) PARTITION BY RANGE (id);
    SELECT snowflake_maintain_partitions('daily', '1 day', '0', since => now() - interval '10 days');
    CREATE TABLE rest PARTITION OF daily DEFAULT;
    INSERT INTO daily SELECT make_id('2020-01-01', 5, n) FROM generate_series(0, 1023) n
    SQL
is($server->sql(<<~'SQL'), "t\n2\nt", 'a call locks only the partitions that can have its id or a counted one, the DEFAULT too');
    BEGIN;
    SELECT snowflake_id_at('daily', 'id', now() - interval '5 days') > 0;
    SELECT count(*) FROM pg_locks JOIN pg_inherits ON inhrelid = relation WHERE inhparent = 'daily'::regclass AND pid = pg_backend_pid();
    SELECT get_ts(snowflake_id_at('daily', 'id', '2020-01-01')) = '2020-01-01 00:00:00.001';
    COMMIT
    SQL

$server->sql('ALTER TABLE t ADD other bigint UNIQUE DEFAULT next_id(5); INSERT INTO t DEFAULT VALUES');
$server->refuses("ALTER TABLE t ALTER $_ TYPE bigint USING snowflake_id_at('t', 'id', '2020-01-01')",
    qr/55006: cannot read the ids of "t" while ALTER TABLE/, "a rewrite for $_ is refused") for qw(id other);

for my $case (
    [ 'one date', q{timestamptz '2020-05-01'}, int(($rows - 1) / 1024) ],
    [ 'dates in random order', q{timestamptz '2016-01-01' + floor(random() * 1e8) * interval '1 s'}, 0 ])
{
    my ($name, $date, $spill_ms) = @{$case};
    my $size = $rows / 100;
    my @jobs = map { $server->session } 0, 1;

    $server->sql(<<~"SQL");
        DROP TABLE IF EXISTS orders;
        CREATE TABLE orders (id bigint PRIMARY KEY DEFAULT next_id(5), created_at timestamptz) PARTITION BY RANGE (id);
        CREATE TABLE counted PARTITION OF orders FOR VALUES FROM (MINVALUE) TO (1e9);
        SELECT snowflake_maintain_partitions('orders', '1 year', '0', since => '2016-01-01');
        INSERT INTO orders SELECT n, $date FROM generate_series(1, $rows) n
        SQL
    for my $job (0, 1) {
        $jobs[$job]->submit(join "\n", map { sprintf $renumber, $_ * $size + 1, ($_ + 1) * $size } grep { $_ % 2 == $job } 0 .. 99);
    }
    is(join('', map { ($_->outcome)[1] } @jobs), '', "$name: two connections renumber in batches");
    is($server->sql('SELECT count(*), min(get_ts(id) - created_at), (extract(epoch FROM max(get_ts(id) - created_at)) * 1000)::integer FROM orders'),
        "$rows|00:00:00|$spill_ms", "$name: each row is in the first tick with room");
}

my $messages = ($server->attempt(<<~'SQL'))[1];
    CREATE TABLE posts (id bigint PRIMARY KEY DEFAULT next_id(5)) PARTITION BY RANGE (id);
    CREATE TABLE old_posts PARTITION OF posts FOR VALUES FROM (MINVALUE) TO (1e9);
    CREATE TABLE new_posts PARTITION OF posts FOR VALUES FROM (1e9) TO (MAXVALUE);
    CREATE TABLE likes (post bigint REFERENCES posts ON UPDATE CASCADE ON DELETE CASCADE);
    INSERT INTO posts VALUES (1);
    INSERT INTO likes VALUES (1);
    UPDATE posts SET id = snowflake_id_at('posts', 'id', '2020-01-01Z')
    SQL
is($server->sql('SELECT count(*) FROM likes JOIN posts ON post = id'), 1, 'a row that would change partition keeps those that refer to it');
like($messages, $server->pg_version < 15 ? qr/0A000.*"likes"/ : qr/^$/, 'which takes a refusal on 14');

done_testing;
