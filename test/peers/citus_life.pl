# The recommended set-up, from one server to a Citus cluster, and through all that may then befall it.  After each
# event, a role that has only table grants writes by every route, no id is there twice, and snowflake_health is empty.
use strict;
use warnings;

use lib 'test/peers';

use PostgreSQL::Test::Utils;
use Test::More;

use CitusCluster qw(add address new_cluster node recommended_setup upgrade);

my ($coordinator, @workers, $db, $rows, $run);
my $excused;    # the findings that are right for now

sub nodes {
    return ($coordinator, @workers);
}

sub on_coordinator {
    my ($sql) = @_;
    return $coordinator->sql($sql, db => $db);
}

sub write_on {
    my ($node) = @_;

    $rows += 403;
    return $node->sql(<<~'SQL' . join("\n", 1 .. 200, '\.', ''), db => $db, user => 'app');
        INSERT INTO photos DEFAULT VALUES RETURNING get_ts(id) > '2026-01-01';
        INSERT INTO events VALUES (1), (2) RETURNING get_ts(id) > '2026-01-01';
        INSERT INTO events SELECT t FROM tenants;
        INSERT INTO events (t, id) VALUES (3, next_id()) RETURNING get_shard(id) >= 0;
        SELECT bool_and(get_ts(id) > '2026-01-01') FROM events;
        SELECT bool_and(id_from_text(id_to_text(id)) = id) FROM events WHERE t = 1 AND id > min_id('2026-01-01');
        COPY events (t) FROM STDIN;
        SQL
}

# The table has no unique key, so a repeat would be stored and counted.
sub all_is_well {
    my ($event, $shards) = @_;
    local $Test::Builder::Level = $Test::Builder::Level + 1;
    my $decoded = join '', map { write_on($_) =~ tr/t\n//dr } nodes();
    my $health = join '', map { $_->sql("SELECT * FROM snowflake.snowflake_health WHERE problem !~ '$excused'", db => $db, user => 'app') } nodes();

    is($decoded . $health, '', "$run, $event: decoding works, and nothing is amiss");
    return is(on_coordinator(<<~'SQL'), "$rows|0|{$shards}", "$run, $event: every insert works, and no id repeats");
        CREATE TEMP TABLE ids AS SELECT id FROM events;
        SELECT count(*), count(*) - count(DISTINCT id), array_agg(DISTINCT get_shard(id)) FROM ids
        SQL
}

sub distribute {
    return on_coordinator(q{SELECT create_reference_table('photos'), create_distributed_table('tenants', 't'), create_distributed_table('events', 't')});
}

sub move_a_shard {
    my ($to) = @_;
    my $writer = $coordinator->session(db => $db, user => 'app');

    # Citus fails an INSERT ... SELECT that it repartitions just as the shard moves, whatever function draws the ids.
    $writer->submit('INSERT INTO events SELECT generate_series(1, 200); SELECT pg_sleep(0.05);' x 40);
    on_coordinator(sprintf <<~'SQL', address($to), $to->port);
        SELECT replicate_reference_tables('block_writes');
        SELECT citus_move_shard_placement(shardid, nodename, nodeport, %s, 'force_logical')
        FROM (SELECT * FROM citus_shards WHERE table_name = 'events'::regclass AND nodeport <> %d ORDER BY shardid LIMIT 1) first
        SQL
    $writer->rows;
    $rows += 40 * 200;
    return;
}

sub fail_over {
    my ($new_address) = @_;

    $coordinator->backup('base');
    my $standby = $coordinator->launch_copy($coordinator->name . '_next', conf => ["listen_addresses = '127.0.0.1'"]);
    $coordinator->wait_for_catchup($standby);
    $coordinator->stop('immediate');
    $standby->promote;
    $coordinator = $standby;

    # Citus 14 crashes in citus_update_node() if its daemon is still starting.
    $coordinator->wait_until(q{count(*) > 0 FROM pg_stat_activity WHERE application_name = 'Citus Maintenance Daemon'});
    on_coordinator(sprintf $new_address, address($standby));
    $coordinator->wait_until('bool_and(metadatasynced) FROM pg_dist_node', db => $db);
    return;
}

sub grow {
    my ($libraries) = @_;
    my @spare = map { node("${run}_worker$_", $libraries) } 1 .. 4;

    ($coordinator, @workers) = node("${run}_citus", $libraries);
    ($db, $rows, $excused) = ('postgres', 0, '^$');
    on_coordinator(recommended_setup() . <<~'SQL');
        CREATE TABLE tenants AS SELECT generate_series(1, 200) AS t;
        CREATE TABLE events (t integer, id snowflake.snowflake_id DEFAULT next_id(), CONSTRAINT decodes CHECK (get_shard(id) >= 0));
        ALTER TABLE tenants REPLICA IDENTITY FULL;
        ALTER TABLE events REPLICA IDENTITY FULL;
        CREATE ROLE app LOGIN;
        GRANT SELECT, INSERT ON photos, tenants, events TO app;
        SQL
    all_is_well('one server', '0');

    on_coordinator(join ';', 'SELECT citus_set_coordinator_host(' . address($coordinator) . ')', map { add($_) } @spare[ 0 .. 2 ]);
    all_is_well('workers are added', '0');
    distribute();
    @workers = @spare[ 0 .. 2 ];
    all_is_well('tables are distributed', '0,1,2,3');
    return $spare[3];
}

sub lose_coordinator {
    my ($late) = @_;

    $coordinator->stop('immediate');
    $_->sql('INSERT INTO events SELECT t FROM tenants; INSERT INTO events VALUES (1)', user => 'app') for @workers;
    $rows += 201 * @workers;
    $coordinator->start;
    all_is_well('the coordinator crashes', '0,1,2,3');

    # This worker has drawn no id yet when the coordinator moves.
    my $number = on_coordinator(add($late) . q{\gset} . "\nSELECT max(groupid) FROM pg_dist_node");
    cmp_ok($number, '>', 4, "$run: the crash made Citus skip group numbers");
    fail_over('SELECT citus_update_node(nodeid, %s) FROM pg_dist_node WHERE groupid = 0');
    move_a_shard($late);
    push @workers, $late;
    all_is_well('a new worker, a failover and a shard move', "0,1,2,3,$number");
    fail_over('SELECT citus_set_coordinator_host(%s)');
    all_is_well('another failover', "0,1,2,3,$number");
    return $number;
}

sub upgrade_without_last_worker {
    my ($number) = @_;
    my $removed = pop @workers;

    on_coordinator(sprintf q{SELECT citus_drain_node(%1$s, 'block_writes'); SELECT citus_remove_node(%1$s)}, address($removed));
    $removed->stop;
    upgrade([$db], nodes());
    $_->set_clock('-600') for nodes();
    $excused = 'lead the clock';
    $_->start for nodes();

    my $early = $workers[0]->session;
    like(($early->submit('SELECT next_id()')->outcome)[1], qr/55000.*citus_finish_pg_upgrade/s, "$run: no id until the upgrade is finished");
    $_->sql('SELECT citus_finish_pg_upgrade()') for nodes();
    is($early->sql('SELECT get_shard(next_id())'), 1, "$run: and then also in a connection that was open");
    all_is_well('pg_upgrade, and clocks that are behind', "0,1,2,3,$number");
    $coordinator->refuses("SELECT next_id($number)", qr/42501/, "$run: the removed worker keeps its shard");
    return;
}

# The dump lacks the workers' horizons, and one worker's ids lead all others by an hour.
sub dump_and_restore {
    my ($number) = @_;

    $workers[0]->set_clock('+3600');
    $workers[0]->restart;
    my $latest = $workers[0]->sql('INSERT INTO events VALUES (1) RETURNING id');
    $rows++;
    $workers[0]->set_clock('-600');
    $workers[0]->restart;
    my $dump = $coordinator->dump_database($db, '-Fc');

    (undef, $db) = new_cluster('restored', nodes());
    on_coordinator(add($workers[0]));
    command_ok([ 'pg_restore', '--exit-on-error', '-d', $coordinator->connection(db => $db), $dump ], "$run: a dump restores");
    on_coordinator(join ';', map { add($_) } @workers[ 1, 2 ]);
    distribute();
    cmp_ok($workers[0]->sql('SELECT next_id()', db => $db), '<', $latest, "$run: a new worker does not know how far the old one got");
    on_coordinator('SELECT snowflake_advance(max(id)) FROM events');
    cmp_ok($workers[0]->sql('SELECT next_id()', db => $db), '>', $latest, "$run: until an advance");
    return all_is_well('a restore into a new cluster', "0,1,2,3,$number");
}

for my $libraries ('citus, snowflake', 'citus') {
    $run = $libraries eq 'citus' ? 'on_demand' : 'preloaded';
    my $number = lose_coordinator(grow($libraries));

    upgrade_without_last_worker($number);
    dump_and_restore($number);
    is(join('', map { $_->log_count(qr/out of \w+ slots/) } nodes()), '0000', "$run: no server ran out of callbacks");
    $_->stop for nodes();
}

done_testing;
