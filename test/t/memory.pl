# Shared and private memory stay bounded, and a crowd of first calls is safe.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use List::Util qw(sum0);

use Snowflake::Server;

# With mmap, every dynamic shared memory segment is a file that can be measured.
my $server = Snowflake::Server->launch('measured',
    conf => [ 'dynamic_shared_memory_type = mmap', 'max_connections = 210', 'jit = off' ]);
my $shared_bytes = sub { sum0 map {-s} glob $server->data_dir . '/pg_dynshmem/*' };

# Every connection waits on one lock, and then makes the server's first call.
$server->sql('CREATE TABLE firsts (id bigint PRIMARY KEY)');
$server->restart;
my $gate = $server->session;
$gate->sql('SELECT pg_advisory_lock(1)');
$gate->submit(<<~'SQL');
    DO $$ BEGIN
        WHILE (SELECT count(*) FROM pg_locks WHERE NOT granted) < 200 LOOP
            EXIT WHEN clock_timestamp() > now() + interval '15 s';  -- pgbench then says who is missing
            PERFORM pg_sleep(0.05);
        END LOOP;
    END $$;
    SELECT pg_advisory_unlock(1)
    SQL
$server->pgbench('-n -c 200 -t 1', 0, [qr{processed: 200/200}], [qr/^$/], '200 first calls at once',
    { first => 'SELECT pg_advisory_lock_shared(1); INSERT INTO firsts VALUES (next_id(5));' });

my $before = $shared_bytes->();
$server->sql('CREATE EXTENSION snowflake', db => 'template1');
my $strategy = $server->pg_version >= 15 ? 'STRATEGY file_copy' : '';
my $use = 'SELECT count(next_id(n)) FROM generate_series(0, 8191) n';
$server->sql(join "\n", map {"\\c postgres\nCREATE DATABASE kept$_ $strategy;\n\\c kept$_\n$use;"} 1 .. 16);
cmp_ok(($shared_bytes->() - $before) / 16, '<', 1_000_000, 'a database takes under 1 MB');

$before = $shared_bytes->();
my $cycles = $ENV{DATABASE_CYCLES} // ($ENV{THOROUGH} ? 40 : 20);
$server->sql("CREATE DATABASE brief $strategy;\n\\c brief\nSELECT next_id(1);\n\\c postgres\nDROP DATABASE brief;\n" x 10)
  for 1 .. $cycles / 10;
is($shared_bytes->(), $before, "$cycles databases created, used and dropped leave it flat");

# Every tick and sequence width there is, under ever new epochs and shards.
my $stream = <<~'SQL';
    SELECT count(next_id(n * 99991, format('epoch=%s, tick=%sms, time=32, shard=31, sequence=1', epoch, 1)::snowflake_layout))
         + count(next_id(n % 2, format('epoch=%s, tick=%sms, time=41, shard=1, sequence=%s', epoch, 10 ^ (n % 4), 1 + n / 4 % 22)::snowflake_layout))
    FROM generate_series(1, 20000) n, LATERAL (SELECT (extract(epoch FROM now())::bigint - 10 - n) * 1000) e (epoch)
    SQL
$stream = "SET snowflake.burst_window = '1h'; $stream";
$server->sql($stream);
cmp_ok($shared_bytes->() - $before, '<', 20_000_000, '40,000 layouts take a bounded amount');
$before = $shared_bytes->();
$server->sql($stream =~ s/- 10 - n/- 30000 - n/r);
is($shared_bytes->(), $before, 'and 40,000 more take none');

# An ordinary role cannot take every family of counters, or keep another role from the one that it needs.
$server->restart;
$server->sql('CREATE ROLE greedy LOGIN; CREATE ROLE modest LOGIN');
my $families = <<~'SQL';
    SELECT count(next_id(0, format('epoch=0, tick=%sms, time=41, shard=0, sequence=%s', 10 ^ (n % 4), 1 + n / 4)::snowflake_layout))
    FROM generate_series(0, LAST) n
    SQL
$before = $shared_bytes->();
$server->refuses($families =~ s/LAST/87/r, qr/54000: role "greedy" has generated ids in too many kinds/,
    "all 88 families are refused in database $_", db => "kept$_", user => 'greedy') for 1 .. 6;
cmp_ok($shared_bytes->() - $before, '<', 16_000_000, 'and six databases have taken little');
is($server->sql($families =~ s/LAST/11/r, db => 'kept1', user => 'greedy'), 12, 'the role keeps its 12');
$server->refuses($families =~ s/LAST/12/r, qr/54000/, 'and gets no more by reconnecting', db => 'kept1', user => 'greedy');
is($server->sql($families =~ s/LAST/23/r, db => 'kept1', user => $_), 24, "$_ can use what both have added")
  for qw(modest greedy);

# Measured inside the query, since the memory of a query is freed when it ends.
my $session = $server->session;
$session->sql(<<~'SQL');
    CREATE FUNCTION private_bytes() RETURNS numeric LANGUAGE sql AS 'SELECT sum(total_bytes) FROM pg_backend_memory_contexts';
    SELECT private_bytes(), next_id(0, 'mastodon')
    SQL
my ($count, $stride) = $ENV{THOROUGH} ? (50_000_000, 1_000_003) : (2_000_000, 40_009);
for my $ids ("next_id(0, 'mastodon') FROM (SELECT generate_series(1, $count)) s", "next_ids(0, $count, 'mastodon')") {
    my $growth = $session->sql(<<~"SQL");
        SELECT max(bytes) - min(bytes)
        FROM (SELECT private_bytes() AS bytes FROM (SELECT $ids OFFSET 0) drawn (id) WHERE id % $stride = 0 OFFSET 1) samples
        SQL
    like($growth, qr/^\d{1,5}$/, "a backend does not grow over $ids");
}

done_testing;
