# Every route by which a row of a real Citus cluster gets an id, and adopting and binding there.
use strict;
use warnings;

use lib 'test/peers';

use Test::More;

use CitusCluster qw(address node);

my $coordinator = node('citus', 'snowflake, citus');
my @workers = (node('worker1', 'snowflake, citus'), node('worker2', 'citus', '-3600'));
$coordinator->sql(join ';', 'SELECT citus_set_coordinator_host(' . address($coordinator) . ')',
    map { 'SELECT citus_add_node(' . address($_) . ')' } @workers);

$coordinator->sql(<<~'SQL');
    CREATE EXTENSION snowflake;
    CREATE TABLE orders (tenant integer, id serial);
    SELECT create_distributed_table('orders', 'tenant');
    SELECT snowflake_adopt('orders', 'id');
    SQL

# No table has a unique key, so a repeat would be stored and counted.
$coordinator->sql(<<~'SQL');
    CREATE ROLE app LOGIN;
    GRANT ALL ON SCHEMA public TO app;
    SET ROLE app;
    CREATE TABLE source AS SELECT generate_series(1, 200000) AS t;
    CREATE TABLE drawn (t integer, id bigint DEFAULT next_id(current_shard()));
    CREATE TABLE constant (t integer, id bigint DEFAULT next_id(5));
    SELECT create_distributed_table(name, 't') FROM unnest('{source,drawn,constant}'::regclass[]) name;
    SQL
my %app = (user => 'app');
my $total = 0;

# So many more rows have ids, from these shards, and all ids in the table differ.
sub drew {
    my ($name, $rows, $shards) = @_;
    local $Test::Builder::Level = $Test::Builder::Level + 1;
    my $found = $coordinator->sql(<<~'SQL');
        CREATE TEMP TABLE ids AS SELECT t, id FROM drawn;
        SELECT count(*), count(*) - count(DISTINCT id), string_agg(DISTINCT get_shard(id)::text, ' ' ORDER BY get_shard(id)::text) FROM ids
        SQL

    $total += $rows;
    diag(sprintf '%s: %d rows more, %d in all, %d duplicates', $name, $rows, (split /[|]/, $found)[ 0, 1 ]);
    return is($found, "$total|0|$shards", $name);
}

sub write_everywhere {
    my @nodes = @_;
    my @sessions = map { $_->session(%app) } @nodes;

    $_->submit(join ';', 'INSERT INTO drawn SELECT generate_series(1, 20000)', 'INSERT INTO drawn SELECT t FROM source WHERE t <= 20000',
        ('INSERT INTO drawn VALUES (1), (2)') x 50) for @sessions;
    $_->rows for @sessions;
    return 40_100 * @sessions;
}

$coordinator->sql('PREPARE one (integer) AS INSERT INTO drawn VALUES ($1);' . join('', map {"EXECUTE one($_);"} 1 .. 100)
      . 'INSERT INTO drawn VALUES ' . join(', ', map {"($_)"} 1 .. 900), %app);
drew('VALUES', 1000, '0');
$coordinator->sql(join("\n", 'COPY drawn (t) FROM STDIN;', 1 .. 100_000, '\.', ''), %app);
drew('COPY', 100_000, '0');
$coordinator->sql('INSERT INTO drawn SELECT t FROM source', %app);
drew('INSERT ... SELECT on the workers', 200_000, '0 1 2');
$coordinator->sql('INSERT INTO drawn SELECT t + 1 FROM source; INSERT INTO drawn SELECT t FROM source ORDER BY t LIMIT 50000', %app);
drew('to other workers, and through the coordinator', 250_000, '0 1 2');
$coordinator->sql('PREPARE one (integer) AS INSERT INTO drawn SELECT t FROM source WHERE t = $1;' . join('', map {"EXECUTE one($_);"} 1 .. 20), %app);
drew('routed to one shard', 20, '0 1 2');
drew('writes on every node', write_everywhere($coordinator, @workers), '0 1 2');
is($coordinator->sql('ALTER TABLE source ADD id bigint DEFAULT next_id(current_shard()); SELECT count(DISTINCT id) FROM source', %app),
    200_000, 'ADD COLUMN');

# Several connections of one transaction queue for the throttle, for far longer than Citus takes to look for deadlocks.
is(($coordinator->attempt(<<~'SQL'))[1], '', 'waiting for our locks is no distributed deadlock');
    SET citus.force_max_query_parallelization = on;
    BEGIN;
    INSERT INTO constant SELECT t, next_id(current_shard(), 'instagram, sequence=2') FROM source WHERE t <= 30000;
    ROLLBACK;
    SQL

my $hint = qr/42501: shard \d+ does not belong to this Citus node\n.*\nHINT: .*next_id[(]\w+[.]current_shard[(][)][)]/;
is($coordinator->sql('INSERT INTO constant SELECT generate_series(1, 5000); SELECT count(DISTINCT id) FROM constant'), 5000,
    'a constant shard works on the coordinator');
$coordinator->refuses($_, $hint, "and is an error in $_")
  for 'INSERT INTO constant SELECT t FROM source', 'ALTER TABLE constant ADD other bigint DEFAULT next_id(5)', 'SELECT next_id(1)';
$workers[0]->refuses('INSERT INTO constant VALUES (1)', $hint, 'and on a worker');

$coordinator->sql('ALTER DATABASE postgres SET snowflake.shard = 7');
$_->refuses('SELECT next_id(current_shard())', $hint, $_->name . ' refuses a shard for the database') for @workers;
$coordinator->sql('ALTER DATABASE postgres RESET snowflake.shard');

like($workers[0]->sql(q{CREATE TEMP TABLE local (id bigint); EXPLAIN SELECT FROM local WHERE get_ts(id) > '2026-01-01'}),
    qr/id >= '\d+'/, 'the time rewrite works when we are preloaded before Citus');

$coordinator->sql(<<~'SQL', %app);
    CREATE TABLE timed (t integer, id bigint, PRIMARY KEY (t, id));
    CREATE INDEX ON timed (id);
    SELECT create_distributed_table('timed', 't');
    INSERT INTO timed SELECT n % 10, make_id(timestamptz '2026-01-01' + n * interval '10 min', 0, 0) FROM generate_series(0, 9999) n;
    ANALYZE timed
    SQL
for my $case (
    [ q{count(*) FROM timed WHERE get_ts(id)::date = '2026-01-05'}, '144', qr/Index Cond: .*first_match/ ],
    [ q{t FROM timed ORDER BY get_ts(id) DESC LIMIT 2}, "9\n8", qr/Index Scan Backward/ ],
    [ q{get_ts(id)::time FROM timed WHERE t = 3 ORDER BY get_ts(id), id LIMIT 1}, '00:30:00', qr/Index Scan using timed_id/ ],
    [ q{min(get_ts(id))::date FROM timed}, '2026-01-01', qr/Index Only Scan/ ]) {
    my ($query, $rows, $plan) = @{$case};

    is($coordinator->sql("SELECT $query", %app), $rows, "on a distributed table: $query");
    like($coordinator->sql("EXPLAIN SELECT $query", %app), $plan, 'which the workers serve from an index');
}

# Schema-based sharding.
$coordinator->sql(<<~'SQL');
    SET citus.enable_schema_based_sharding = on;
    SELECT snowflake_bind_schema('tenant', current_shard());
    CREATE TABLE tenant.notes (n integer, id bigint DEFAULT tenant.next_id());
    INSERT INTO tenant.notes SELECT generate_series(1, 10000);
    SQL
for my $home (@workers) {
    $coordinator->sql(q{SELECT citus_schema_move('tenant', nodename, nodeport, 'block_writes') FROM pg_dist_node WHERE nodeport = }
          . $home->port . q{ AND nodeport <> (SELECT nodeport FROM citus_shards WHERE table_name = 'tenant.notes'::regclass)});
    $_->sql('INSERT INTO tenant.notes SELECT generate_series(1, 10000); INSERT INTO tenant.notes SELECT n FROM tenant.notes LIMIT 10000')
      for $coordinator, @workers;
}
is($coordinator->sql('SELECT count(*), count(DISTINCT id), count(DISTINCT get_shard(id)) FROM tenant.notes'), '130000|130000|3',
    'a bound schema, written from every node as it moves');

# The third worker gets a number that the coordinator has used as a constant, and its clock is behind.
my $used = $coordinator->sql('SELECT next_id(3)');
push @workers, node('worker3', 'citus', '-3600');
$coordinator->sql('SELECT citus_add_node(' . address($workers[2]) . ')');
cmp_ok($workers[2]->sql('SELECT next_id(3)', %app), '>', $used, "an added node starts past the coordinator's ids");
$coordinator->refuses('SELECT next_id(3)', $hint, 'and the coordinator gives the shard up');

$coordinator->sql('ALTER TABLE drawn REPLICA IDENTITY FULL');
my $writer = $coordinator->session(%app)->submit('INSERT INTO drawn SELECT generate_series(1, 500);' x 200);
$coordinator->sql(q{SELECT rebalance_table_shards(shard_transfer_mode => 'force_logical', rebalance_strategy => 'by_shard_count')});
$writer->rows;
drew('a rebalance under writes', 100_000 + write_everywhere($coordinator, @workers), '0 1 2 3');

SKIP: {
    skip 'this Citus cannot clone a node', 1 if !$coordinator->sql(q{SELECT to_regproc('citus_add_clone_node')});
    $workers[0]->backup('base');
    my $clone = $workers[0]->launch_copy('clone',
        clock => '-3600',
        conf => [ "listen_addresses = '127.0.0.1'", "primary_conninfo = 'host=127.0.0.1 port=" . $workers[0]->port . "'" ]);

    $workers[0]->wait_until(q{count(*) = 1 FROM pg_stat_replication WHERE state = 'streaming'});
    my $id = $coordinator->sql('SELECT citus_add_clone_node(' . address($clone) . ', ' . address($workers[0]) . ')');

    # This one stays as the clone is for a moment: promoted, and with its source's group.
    my $twin = $workers[0]->launch_copy('twin', conf => ["primary_conninfo = 'host=127.0.0.1 port=" . $workers[0]->port . " application_name=twin'"]);
    $workers[0]->wait_for_catchup($twin, 'replay', $workers[0]->lsn('flush'));
    $twin->promote;
    $twin->refuses('SELECT next_id(current_shard())', qr/55000: this Citus node may be a clone/, "a clone does not generate for its source's shard");
    like($twin->sql('TABLE snowflake_health'), qr/^error[|].*may be a clone/m, 'and its health says so');
    is($workers[0]->sql('SELECT get_shard(next_id(current_shard()))'), 1, 'while the source goes on');
    $twin->stop;

    $coordinator->sql("SELECT citus_promote_clone_and_rebalance($id)");
    drew('a cloned node', write_everywhere($coordinator, @workers, $clone), '0 1 2 3 4');
}

$coordinator->sql(q{SELECT citus_drain_node(} . address($workers[2]) . q{, 'block_writes'); SELECT citus_remove_node(} . address($workers[2]) . ')');
$coordinator->refuses('SELECT next_id(3)', $hint, 'a removed node keeps its number');
my $lost = qr/this Citus node does not know its group number/;
$workers[2]->refuses('SELECT next_id(current_shard())', $lost, 'and does not take itself for the coordinator');

my $ahead = $coordinator->sql(q{SELECT max_id(now() + interval '1 hour')});
$coordinator->sql("SELECT snowflake_advance(greatest(max(id), $ahead)) FROM tenant.notes");
is($coordinator->sql("SELECT bool_and(result::boolean) FROM run_command_on_all_nodes('SELECT next_id(current_shard()) > $ahead')"),
    't', 'an advance reaches every node, though Citus runs it on a worker');
$coordinator->refuses('GRANT UPDATE ON SEQUENCE snowflake_horizon TO app; SET ROLE app; SELECT snowflake_advance(max_id(now()))',
    qr/55000: could not advance every Citus node\nDETAIL: .*permission denied/, 'or says where it lacks the right');
is($coordinator->sql(<<~'SQL'), 't', 'until the grant is repeated on the workers');
    SELECT bool_and(success) FROM run_command_on_workers('GRANT UPDATE ON SEQUENCE snowflake_horizon TO app');
    SET ROLE app;
    SELECT snowflake_advance(max_id(now())) \gset
    SQL

is($coordinator->sql('INSERT INTO orders SELECT t FROM source; SELECT count(DISTINCT id) FROM orders'), 200_000, 'an adopted serial');
$coordinator->sql(<<~'SQL', %app);
    CREATE TABLE kinds (id serial PRIMARY KEY, code integer);
    CREATE TABLE items (t integer, kind integer);
    SELECT create_reference_table('kinds'), create_distributed_table('items', 't');
    ALTER TABLE items ADD FOREIGN KEY (kind) REFERENCES kinds;
    INSERT INTO kinds DEFAULT VALUES;
    SQL
is($coordinator->sql(q{SELECT count(*) FROM snowflake_adopt('kinds', 'id', current_shard())}), 6, "another role's, with a foreign key");
is($coordinator->sql('WITH kind AS (INSERT INTO kinds DEFAULT VALUES RETURNING id) INSERT INTO items SELECT 1, id FROM kind RETURNING get_shard(kind)', %app),
    0, 'and that role can insert');
$coordinator->refuses("ALTER TABLE kinds $_", qr/0A000: each Citus node would give its copy/, "a reference table refuses $_")
  for 'ADD other bigint DEFAULT next_id(current_shard())', 'ALTER code TYPE bigint USING next_id(current_shard())';
$coordinator->refuses(q{SELECT snowflake_adopt('orders', 'tenant', current_shard())}, qr/0A000: Citus cannot alter/, 'but not a distribution column');
$coordinator->refuses(<<~'SQL', qr/23514: the constraint small would refuse/, 'fresh ids are tried against a distributed table');
    CREATE TABLE checked (t integer, id bigserial, CONSTRAINT small CHECK (id < 1e9 OR t < 0));
    SELECT create_distributed_table('checked', 't');
    INSERT INTO checked VALUES (1);
    SELECT snowflake_adopt('checked', 'id')
    SQL
is($coordinator->sql(<<~'SQL') =~ s/.*\n//sr, '200000|t', 'a bound schema works on the workers, and adopting uses it');
    SELECT snowflake_bind_schema('bound', layout => 'instagram, epoch=2026-01-01');
    CREATE TABLE bound.events (t integer, id serial);
    SELECT create_distributed_table('bound.events', 't');
    SELECT snowflake_adopt('bound.events', 'id');
    INSERT INTO bound.events SELECT t FROM source;
    SELECT count(DISTINCT id), min(bound.get_ts(id)) < now() + '1 day' FROM bound.events WHERE id > bound.min_id(now() - interval '1 day')
    SQL
$coordinator->refuses($_, qr/42P08/, "an omitted layout: $_")
  for 'SELECT get_ts(id) FROM bound.events', 'DELETE FROM bound.events WHERE id < min_id(now())', 'DELETE FROM bound.events WHERE t = 1 AND id < min_id(now())';
is($coordinator->sql('SELECT count(get_ts(id)) FROM orders'), 200_000, 'but not where it is right');

# The second worker does not preload the library.
for my $steps ([qw(distribute adopt)], [qw(adopt distribute)]) {
    my %sql = (distribute => q{create_distributed_table('counted', 't')}, adopt => q{snowflake_adopt('counted', 'id', layout => 'instagram')});
    my $old = q{id < min_id(now() - interval '90 days', 'instagram')};

    $coordinator->sql(join ';', 'CREATE TABLE counted (t integer, id bigserial)', 'INSERT INTO counted SELECT generate_series(1, 50)',
        map {"SELECT $sql{$_}"} @$steps);
    $coordinator->refuses("DELETE FROM counted WHERE $_", qr/55000: the age of an old serial value/, "@$steps: $_")
      for $old, (map {"t = $_ AND $old"} 1 .. 3), "id IN (SELECT id FROM counted WHERE $old LIMIT 9)", "id IN (SELECT id FROM counted WHERE $old)";
    is($coordinator->sql(<<~"SQL"), 41, "@$steps: a lower bound takes them");
        DELETE FROM counted WHERE id IN (SELECT id FROM counted WHERE $old AND id >= 0 LIMIT 9);
        SELECT count(*) FROM counted;
        DROP TABLE counted
        SQL
}
$coordinator->sql('ALTER TABLE checked ALTER id SET DEFAULT next_id(77)');
like($coordinator->sql(q{SELECT problem FROM snowflake_health WHERE subject = 'public.checked.id'}), qr/constant shard 77/, 'snowflake_health knows a constant shard');

$_->refuses(q{SELECT settled_id('instagram')}, qr/0A000: cannot execute settled_id\(\) in a Citus cluster/, 'no settled id on ' . $_->name)
  for $coordinator, @workers;
$coordinator->refuses(q{SELECT snowflake_id_at('drawn', 'id', '2020-01-01')}, qr/42809: /, 'nor an id from the past for a distributed table');
is($coordinator->sql(<<~'SQL'), "\n100|100", 'a snowflake_id_str can be the distribution column');
    CREATE TABLE texts (id snowflake_id_str PRIMARY KEY DEFAULT next_id(current_shard(), 'instagram'));
    SELECT create_distributed_table('texts', 'id');
    INSERT INTO texts SELECT FROM generate_series(1, 100);
    SELECT count(*), count(*) FILTER (WHERE json_typeof(to_json(id)) = 'string') FROM texts
    SQL

done_testing;
