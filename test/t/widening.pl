# examples/widen.sql under continuous writes, and what it and the manual say that it breaks.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use Snowflake::Manual;
use Snowflake::Server;

# At debug1, ALTER TABLE logs each scan that it makes.
my $server = Snowflake::Server->launch('widened', bare => 1, conf => ['log_min_messages = debug1']);
my $scan = qr/verifying table|rewriting table|validating foreign key|building index/;
my $script = slurp_file('examples/widen.sql');
$server->sql(join "\n", Snowflake::Manual::set_up(), $script =~ /^-- {5}(CREATE .*)/mg);
my $manual = Snowflake::Manual->new('examples/widen.sql', $server);
$manual->run_until('1. Add shadow columns');

# The recipe leaves the ledgers alone.  A writer commits each change to a table and to its ledger together.
$server->sql(<<~'SQL');
    INSERT INTO orders (note) VALUES ('first');
    INSERT INTO lines VALUES (1, 'tea');
    INSERT INTO orders (note) SELECT 'old ' || n FROM generate_series(2, 30000) n;
    INSERT INTO lines SELECT id, 'of ' || note FROM orders;
    CREATE TABLE orders_ledger AS SELECT id::bigint, note FROM orders;
    CREATE TABLE lines_ledger AS SELECT order_id::bigint, item FROM lines;
    CREATE INDEX ON orders_ledger (id);
    CREATE INDEX ON lines_ledger (order_id);
    CREATE TABLE progress (writer integer PRIMARY KEY, commits bigint DEFAULT 0);
    CREATE TABLE stop ();
    ANALYZE;
    SQL

my $files = q{SELECT pg_relation_filenode('orders'), pg_relation_filenode('lines')};
my $definitions = <<~'SQL';
    SELECT format('%s %s %s', conname, pg_get_constraintdef(oid), convalidated)
    FROM pg_constraint WHERE conrelid IN ('orders'::regclass, 'lines'::regclass) AND contype <> 'n'
    UNION ALL SELECT indexdef FROM pg_indexes WHERE tablename IN ('orders', 'lines')
    UNION ALL SELECT concat_ws(' ', table_name, column_name, is_nullable, column_default)
    FROM information_schema.columns WHERE table_name IN ('orders', 'lines')
    UNION ALL SELECT tgname FROM pg_trigger WHERE NOT tgisinternal
    UNION ALL SELECT pg_get_serial_sequence('orders', 'id')
    ORDER BY 1
    SQL
my ($old_files, $old_definitions) = map { $server->sql($_) } $files, $definitions;

# Each writer keeps to its own orders, so that only the recipe could make it fail.  Orders 1 to 10 are nobody's.
sub start_writer {
    my ($writer) = @_;

    $server->sql("INSERT INTO progress VALUES ($writer)");
    return $server->session->submit(<<~'SQL' =~ s/:writer/$writer/gr);
        DO $$
        DECLARE
            old_ids bigint[] := ARRAY(SELECT n FROM generate_series(11, 30000) n WHERE n % 4 = :writer ORDER BY random());
            round bigint := 0;
            old_id bigint;
            added bigint;
            previous bigint;
            tag text;
        BEGIN
            WHILE NOT EXISTS (SELECT FROM stop) LOOP
                old_id := old_ids[round / 6 % cardinality(old_ids) + 1];
                tag := format('%s/%s', :writer, round);
                CASE round % 6
                WHEN 0 THEN
                    previous := added;
                    INSERT INTO orders (note) VALUES (tag) RETURNING id INTO added;
                    INSERT INTO lines (order_id, item) VALUES (added, tag);
                    INSERT INTO orders_ledger VALUES (added, tag);
                    INSERT INTO lines_ledger VALUES (added, tag);
                WHEN 1 THEN
                    INSERT INTO lines (order_id, item) VALUES (added, tag);
                    INSERT INTO lines_ledger VALUES (added, tag);
                WHEN 2 THEN
                    UPDATE orders SET note = tag WHERE id IN (old_id, added);
                    UPDATE orders_ledger SET note = tag WHERE id IN (old_id, added);
                WHEN 3 THEN
                    UPDATE lines SET order_id = added WHERE order_id = old_id;
                    UPDATE lines_ledger SET order_id = added WHERE order_id = old_id;
                WHEN 4 THEN
                    DELETE FROM lines WHERE order_id = previous AND item LIKE 'of old %0';
                    DELETE FROM lines_ledger WHERE order_id = previous AND item LIKE 'of old %0';
                WHEN 5 THEN
                    DELETE FROM orders WHERE id IN (old_id, previous) AND round % 18 = 5;
                    DELETE FROM orders_ledger WHERE id IN (old_id, previous) AND round % 18 = 5;
                    DELETE FROM lines_ledger WHERE order_id IN (old_id, previous) AND round % 18 = 5;
                END CASE;
                round := round + 1;
                UPDATE progress SET commits = round WHERE writer = :writer;
                COMMIT;
                PERFORM pg_sleep(random() / 250);
            END LOOP;
        END $$
        SQL
}
my @writers = map { start_writer($_) } 0 .. 3;
$server->wait_until_running(@writers);

sub writers_go_on {
    my ($when) = @_;
    my $pids = join ', ', map { $_->pid } @writers;
    my $behind = join ' OR ',
      split /\n/, $server->sql(q{SELECT format('writer = %s AND commits < %s', writer, commits + 18) FROM progress});
    my $advanced = "NOT EXISTS (SELECT FROM progress WHERE $behind)";

    $server->wait_until("$advanced OR EXISTS (SELECT FROM pg_stat_activity WHERE pid IN ($pids) AND state <> 'active')");
    return if is($server->sql("SELECT $advanced"), 't', "every writer goes on $when");
    die 'a writer failed: ' . stop_writers() . "\n";
}

sub stop_writers {
    $server->sql('INSERT INTO stop DEFAULT VALUES');
    return join '', map { $_->outcome } @writers;
}

# Run the script up to a heading, against a transaction that does $first, waits for $cue, and then does $second.
sub run_against {
    my ($heading, $first, $cue, $second) = @_;
    my $rival = $server->session;

    $rival->sql("BEGIN; $first");
    $rival->submit("DO \$\$BEGIN WHILE NOT ($cue) LOOP PERFORM pg_sleep(0.005); END LOOP; END\$\$; $second; COMMIT");
    $manual->run_until($heading);
    return is(join('', $rival->outcome), '', 'a writer that crosses the step before ' . ($heading // 'the end') . ' commits');
}

# It holds lines, and asks for orders once the recipe holds that and waits for lines.
my @crossing = (
    'LOCK lines IN ROW EXCLUSIVE MODE',
    q{EXISTS (SELECT FROM pg_locks WHERE relation = 'lines'::regclass AND NOT granted)},
    q{INSERT INTO lines (order_id, item) VALUES (1, 'crossed'); INSERT INTO lines_ledger VALUES (1, 'crossed')});

my $app = $server->session;
$app->sql(<<~'SQL');
    PREPARE star AS SELECT * FROM orders WHERE id = 1;
    PREPARE named AS SELECT id, note FROM orders WHERE id = 1;
    PREPARE widened AS SELECT id::bigint FROM orders WHERE id = 1;
    PREPARE narrow_lookup AS SELECT note FROM orders WHERE id = $1;
    PREPARE wide_lookup AS SELECT note FROM orders WHERE id = $1::bigint
    SQL

sub app_fails {
    my ($sql, $error, $name) = @_;
    local $Test::Builder::Level = $Test::Builder::Level + 1;
    return like(($app->submit($sql)->outcome)[1], $error, $name);
}

writers_go_on('before the recipe');
run_against('2. Backfill', @crossing);
writers_go_on('with the shadow columns');
app_fails('EXECUTE star', qr/cached plan must not change result type/, 'a new column breaks a prepared SELECT *');
is($app->sql('EXECUTE named'), '1|first', 'but not a statement that names its columns');

# This one holds rows of the first batch until that has committed, which leaves them to a second pass.
run_against(
    '3. Build the indexes',
    'SELECT FROM orders WHERE id = 9 FOR UPDATE; SELECT FROM lines WHERE order_id = 9 FOR UPDATE',
    'SELECT new_id IS NOT NULL FROM orders WHERE id = 2',
    'UPDATE orders SET note = note WHERE id = 2');
writers_go_on('after the backfill');
$manual->run_until('4. Add and validate the constraints');
writers_go_on('with the new indexes');

my $offset = -s $server->logfile;
run_against('5. Swap', @crossing);
like(slurp_file($server->logfile, $offset), $scan, 'the log shows the scans of validation');
writers_go_on('with the new constraints');

$server->sql('CREATE INDEX CONCURRENTLY forgotten ON lines (item, order_id)');
$server->refuses($script =~ /^(---- 5.*)/ms, qr/has no twin/, 'the swap does not lose an index');
$server->sql('DROP INDEX CONCURRENTLY forgotten');

$offset = -s $server->logfile;
run_against(undef, @crossing);
writers_go_on('after the swap');
is($server->sql($definitions), $old_definitions, 'keys, indexes, NOT NULL and the sequence are as before, with no trigger');
is($server->sql(q{SELECT pg_typeof(id), pg_typeof(order_id) FROM orders JOIN lines ON order_id = id LIMIT 1}),
    'bigint|bigint', 'both columns are wide');
is($server->sql(q{SELECT data_type FROM pg_sequences WHERE sequencename = 'orders_id_seq'}), 'bigint', 'as is the sequence');
is($server->sql(q{SELECT proname FROM pg_proc WHERE proname IN ('copy_id', 'copy_order_id', 'lock_both')}),
    '', "the recipe's routines are gone");

app_fails('EXECUTE named', qr/cached plan must not change result type/, 'the swap breaks a statement that returns the key');
is($app->sql('DEALLOCATE named; PREPARE named AS SELECT id, note FROM orders WHERE id = 1; EXECUTE named'),
    '1|first', 'until it is prepared again');
is($app->sql('EXECUTE widened'), '1', 'one that casts the key keeps working');

my $insert = q{INSERT INTO orders (note) VALUES ('app')};
is($app->sql("BEGIN; $insert; SELECT note FROM orders WHERE id = currval('orders_id_seq') AND id = lastval(); ROLLBACK"),
    'app', 'currval and lastval work until the column is adopted');

$server->sql(q{SELECT snowflake_adopt('orders', 'id', 5)});
unlike(slurp_file($server->logfile, $offset), $scan, 'no ALTER TABLE of the swap or of adopting scans a table');
my $adopted_at = $server->sql('SELECT max(commits) FROM progress');
writers_go_on('after adopting');
is(stop_writers(), '', 'no writer failed');
is($server->log_count(qr/deadlock detected/), 0, 'nothing deadlocked');
is($server->sql($files), $old_files, 'neither table was rewritten');

for my $case ([ 'orders', 'id, note' ], [ 'lines', 'order_id, item' ]) {
    my ($table, $columns) = @{$case};
    my ($stored, $committed) = map {"SELECT $columns FROM $_"} $table, "${table}_ledger";

    is($server->sql("($stored EXCEPT ALL $committed) UNION ALL ($committed EXCEPT ALL $stored) LIMIT 5"),
        '', "$table holds exactly what was committed");
}

# A note names the round that last wrote its row, at most two after the insert.
is($server->sql(<<~"SQL"), '5|t', 'the rows written since have ids of shard 5');
    SELECT get_shard(id), min(id) > 2 ^ 53 FROM orders
    WHERE substring(note FROM '/(.*)')::bigint > $adopted_at + 2 AND id > 30000 GROUP BY 1
    SQL

my $id = $app->sql("$insert RETURNING id");
my $add_line = 'INSERT INTO lines (order_id) VALUES';
is($server->sql("$add_line ($id) RETURNING order_id"), $id, 'the foreign key accepts a large id');
$server->refuses("$add_line ($_)", qr/23503.*"lines_order_id_fkey"/, "and refuses $_, which is no order") for 0, $id + 1;
is($server->sql("BEGIN; DELETE FROM orders WHERE id = $id; SELECT count(*) FROM lines WHERE order_id = $id; ROLLBACK"),
    '0', 'and cascades');

app_fails("EXECUTE narrow_lookup($id)", qr/out of range/, 'a parameter prepared as integer overflows');
is($app->sql("EXECUTE wide_lookup($id)"), 'app', 'one cast to bigint does not');
is($app->sql("DEALLOCATE narrow_lookup; PREPARE narrow_lookup AS SELECT note FROM orders WHERE id = \$1; EXECUTE narrow_lookup($id)"),
    'app', 'nor one prepared again');

app_fails("$insert; SELECT currval('orders_id_seq')", qr/"orders_id_seq" does not exist/, 'currval fails');
is($app->sql("$insert; SELECT currval(pg_get_serial_sequence('orders', 'id')) IS NULL"), 't', 'or is NULL');
$server->refuses("$insert; SELECT lastval()", qr/lastval is not yet defined/, 'lastval fails');
is($app->sql("CREATE TABLE visits (id serial); INSERT INTO visits DEFAULT VALUES; $insert; SELECT lastval()"),
    '1', "or gives another table's value");
is($app->sql("$insert RETURNING id"), $server->sql('SELECT max(id) FROM orders'), "RETURNING gives the new row's id");

my @functions = (
    [ 'result', "() RETURNS TYPE LANGUAGE sql AS \$\$$insert RETURNING id\$\$", '', qr/integer out of range/ ],
    [   'variable',
        "() RETURNS text LANGUAGE plpgsql AS \$\$DECLARE added TYPE; BEGIN $insert RETURNING id INTO added; RETURN added; END\$\$",
        '', qr/integer out of range/
    ],
    [ 'parameter', '(wanted TYPE) RETURNS bigint RETURN wanted', $id, qr/function f\(bigint\) does not exist/ ]);
for my $case (@functions) {
    my ($what, $definition, $argument, $error) = @{$case};
    my ($narrow, $wide) = map { 'CREATE FUNCTION f' . $definition =~ s/TYPE/$_/r } qw(integer bigint);

    app_fails("$narrow; SELECT f($argument)", $error, "a function with an integer $what fails");
    is($app->sql("DROP FUNCTION f; $wide; SELECT get_shard(f($argument)::bigint); DROP FUNCTION f"), '5', 'and works with bigint');
}

done_testing;
