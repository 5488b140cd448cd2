# The rules for a Citus node, on imitations of its catalogs.  test/peers/citus_*.pl have the real thing.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use Snowflake::Manual;
use Snowflake::Server;

my $server = Snowflake::Server->launch('node', bare => 1, clock => '2027-01-01 00:00:00', conf => ['allow_system_table_mods = on']);

# The other nodes are a table of the commands that they were sent, and one answer.
$server->sql(<<~'SQL', db => 'template1');
    CREATE EXTENSION snowflake;
    CREATE ROLE app LOGIN;
    CREATE TABLE pg_catalog.pg_dist_local_group AS SELECT 0 AS groupid;
    CREATE TABLE pg_catalog.pg_dist_node (groupid integer, nodename text, nodeid serial, nodeport integer DEFAULT 5432,
        isactive boolean DEFAULT true, noderole text DEFAULT 'primary', hasmetadata boolean DEFAULT true);
    CREATE SEQUENCE pg_catalog.pg_dist_groupid_seq START 3;
    CREATE VIEW pg_catalog.pg_dist_object AS SELECT tableoid AS classid, oid AS objid FROM pg_proc;
    CREATE TABLE pg_catalog.pg_dist_partition (logicalrelid regclass, partkey text);
    CREATE FUNCTION pg_catalog.column_to_column_name(regclass, text) RETURNS text RETURN $2;
    CREATE TABLE sent (node text, command text);
    CREATE TABLE answer AS SELECT true AS success, '0' AS result;
    CREATE FUNCTION pg_catalog.master_run_on_worker(text[], integer[], text[], boolean) RETURNS TABLE (success boolean, result text)
        BEGIN ATOMIC INSERT INTO sent VALUES ($1[1], $3[1]); TABLE answer; END;
    GRANT ALL ON pg_dist_node, pg_dist_local_group, sent, answer TO app;
    CREATE FUNCTION generates() RETURNS text LANGUAGE plpgsql AS $$
    DECLARE
        shards text;
    BEGIN
        FOR shard IN 0 .. 7 LOOP
            BEGIN
                shards := concat(shards, get_shard(next_id(shard)));
            EXCEPTION WHEN insufficient_privilege OR object_not_in_prerequisite_state THEN
            END;
        END LOOP;
        RETURN shards;
    END $$;
    SQL
$server->sql("CREATE DATABASE $_") for qw(coordinator worker late unsynced claimed);
my ($coordinator, $worker) = map { $server->session(db => $_) } qw(coordinator worker);

# Citus invalidates a table when it changes a row, and so does a GRANT.
my $invalidate = 'GRANT SELECT ON pg_dist_node, pg_dist_local_group TO PUBLIC; REVOKE SELECT ON pg_dist_node, pg_dist_local_group FROM PUBLIC';
my $nodes = q{INSERT INTO pg_dist_node SELECT n, 'node' || n FROM generate_series(0, 2) n};
my $state = 'SELECT current_shard(), generates()';

sub join_as {
    my ($group, $db) = @_;
    return $server->sql("$nodes; UPDATE pg_dist_local_group SET groupid = $group; $invalidate", db => $db);
}

sub error_of {
    my ($session, $sql) = @_;
    return ($session->submit($sql)->outcome)[1];
}

sub set_for_server {
    my ($setting, $value, $default) = @_;

    $server->sql("LOAD 'snowflake'; ALTER SYSTEM " . (defined $value ? "SET $setting = '$value'" : "RESET $setting"));
    $server->reload_for($_, $setting, $value // $default) for $coordinator, $worker;
    return;
}

is($_->sql($state), '0|01234567', 'a single node needs no setting, and holds every shard') for $coordinator, $worker;
is($coordinator->sql("BEGIN; SET snowflake.shard = 7; $state; ROLLBACK"), '7|01234567', 'and takes a setting from anywhere');

join_as(0, 'coordinator');
$server->sql(q{UPDATE answer SET result = extract(epoch FROM timestamptz '2027-01-01 01:00Z')::bigint * 1000}, db => 'worker');
join_as(2, 'worker');
is($coordinator->sql($state), '0|034567', "the coordinator has any shard that is not another node's");
is($worker->sql($state), '2|2', 'a worker has its own');
like(error_of($worker, 'SELECT next_id(5)'), qr/42501: shard 5 does not belong to this Citus node\n.*\nHINT: .*current_shard/, 'and says so');
is($worker->sql('SELECT first_shard, last_shard, state FROM snowflake_shards'), '2|2|held', 'as does the view');

is($worker->sql('SELECT get_ts(next_id(2))'), '2027-01-01 01:00:00.001+00', "a new worker starts past the coordinator's horizon");
is($server->sql('SELECT next_id(2) > 0; TABLE sent', db => 'worker'),
    join("\n", 't', ('node0|SELECT greatest(snowflake_internal.horizon_here(), (extract(epoch FROM clock_timestamp()) * 1000)::bigint) '
      . 'FROM snowflake_internal.hand_to_worker(2, 3)') x 2),
    'which it asks for, and confirms, before its first id alone');
$server->sql(q{UPDATE answer SET success = false, result = 'no route'}, db => 'late');
join_as(1, 'late');
$server->refuses($_, qr/55000: this new Citus worker could not take over .*\nDETAIL: .*no route/, "one that gets no answer refuses $_", db => 'late')
  for 'SELECT next_id(1)', q{CALL snowflake_release('1')};
$server->refuses('BEGIN; DELETE FROM pg_dist_node WHERE groupid = 0; SELECT next_id(1)', qr/55000: .* does not know its coordinator/,
    'as does one that cannot ask', db => 'late');
is($server->sql(q{UPDATE answer SET success = true, result = '0'; SELECT get_shard(next_id(1)); DELETE FROM sent}, db => 'late', user => 'app'),
    1, 'until it has one');

# The coordinator's side.
sub hand_over {
    my ($group, $node, $db) = @_;
    return ($server->attempt("SELECT snowflake_internal.hand_to_worker($group, $node)", db => $db // 'coordinator', user => 'app'))[1];
}

is(hand_over(1, 2), '', 'any role can ask for a worker');
like(hand_over(@{$_}), qr/55000: the coordinator has no node/, "but not for group $_->[0] and node $_->[1]") for [ 5, 2 ], [ 1, 3 ];
like(hand_over(@{$_}), qr/55000: only a Citus coordinator/, "nor with @{$_}") for [ 0, 1 ], [ 2, 3, 'worker' ];
$server->sql("DELETE FROM pg_dist_node WHERE groupid = 1; REFRESH MATERIALIZED VIEW snowflake_internal.workers; $invalidate", db => 'coordinator');
is($coordinator->sql($state), '0|034567', 'a node that was removed keeps its number');
$server->sql("INSERT INTO pg_dist_node VALUES (1, 'other')", db => 'coordinator');
like(hand_over(1, 4), qr/55000: shard 1 belongs to a node that was removed/, 'even from a node that is given it');
$server->sql("UPDATE pg_dist_node SET groupid = 7, nodename = 'node7' WHERE groupid = 1; $invalidate", db => 'coordinator');
is($coordinator->sql($state), '0|03456', 'a high number takes no lower one');

# Claims and a lease from before there were workers.
$server->sql(q{SELECT snowflake_claim('0-1, 5'); CALL snowflake_lease('2', '1 min')}, db => 'claimed');
join_as(0, 'claimed');
is($server->sql($state, db => 'claimed'), '0|05', "a claim does not keep a worker's shard");
is(hand_over(1, 2, 'claimed'), '', 'which the worker gets');
like(hand_over(2, 3, 'claimed'), qr/55000: shard 2 is not held by the coordinator/, 'unless it may be in use elsewhere');
my $from = $server->sql(q{SELECT valid_from FROM snowflake_shards WHERE state = 'leased'}, db => 'claimed');
$server->refuses("CALL snowflake_renew_lease(2, '$from', '1 min')", qr/42501: shard 2 does not belong/, 'its lease is not renewed', db => 'claimed');

# Workers that have the group of a coordinator.
my $lost = qr/55000: this Citus node does not know its group/;
for my $caller (qw(citus_internal citus_run_command)) {
    local $ENV{PGAPPNAME} = "$caller gpid=1";
    $server->refuses("SELECT $_", $lost, "one without metadata refuses $_ from $caller", db => 'unsynced') for 'current_shard()', 'next_id(5)';
}
$server->refuses("BEGIN; INSERT INTO pg_dist_node VALUES (1, 'node1', 9); SELECT next_id(0)", $lost, 'as does one that was removed', db => 'unsynced');
$server->refuses('BEGIN; DELETE FROM pg_dist_node; UPDATE pg_dist_local_group SET groupid = 0; SELECT next_id(0)', $lost,
    'even with its metadata', db => 'late');
$server->refuses('DELETE FROM pg_dist_local_group; SELECT next_id(0)', $lost, 'and a node in the middle of pg_upgrade', db => 'unsynced');

$server->sql(<<~'SQL', db => 'worker');
    CREATE TABLE pg_catalog.pg_dist_placement AS SELECT * FROM (VALUES (2, 101::bigint), (1, 102), (2, 102)) placed (groupid, shardid);
    CREATE FUNCTION worker_apply_shard_ddl_command(bigint) RETURNS integer RETURN get_shard(next_id(2))
    SQL
is($server->sql('SELECT worker_apply_shard_ddl_command (101)', db => 'worker'), 2, "a worker draws ids while it alters a table's part");
$server->refuses('SELECT worker_apply_shard_ddl_command (102)', qr/0A000: each Citus node would give its copy/, 'unless that has copies', db => 'worker');

# Two ids a second, so one of these queues behind the other.
my @throttled = map { $server->session(db => 'coordinator') } 1 .. 2;
$_->submit(q{SELECT count(*) FROM next_ids(0, 1000, 'baidu, epoch=2026-01-01, sequence=1')}) for @throttled;
my $kind;
$server->wait_for('a queue', 1, sub { !!($kind = $server->sql('SELECT locktype FROM pg_locks WHERE NOT granted')) });
is($kind, 'spectoken', 'a call waits for a kind of lock that Citus does not take for a deadlock');
$server->sql('SELECT pg_cancel_backend(' . $_->pid . ')') for @throttled;

# Settings add nothing to a node's share.
my $of_another = qr/42501: shard \d does not belong to this Citus node/;
set_for_server('snowflake.shard', 5);
is(join(' ', map { $_->sql($state) } $coordinator, $worker), '5|03456 5|2', 'one shard in the configuration of every node');
set_for_server('snowflake.shard', undef, '');
set_for_server('snowflake.allowed_shards', '2-5');
is(join(' ', map { $_->sql($state) } $coordinator, $worker), '0|345 2|2', 'or one list');
set_for_server('snowflake.allowed_shards', undef, 'all');

# The other nodes are advanced too, from wherever Citus runs the call.
my $advance = q{SELECT snowflake_advance(min_id('2027-01-01 02:00Z'))};
my $sent = q{SELECT string_agg(node, ' ' ORDER BY node), min(command) FROM sent};
my $command = 'SELECT snowflake_internal.advance_here(1798768800000, false)';
is($coordinator->sql("$advance; $sent"), "\nnode2 node7|$command", 'an advance reaches the workers');
is($worker->sql("DELETE FROM sent; SELECT snowflake_advance(1); $advance; $sent"), "\n\nnode0 node1|$command",
    'and from a worker the other nodes, unless the id is old');
is($server->sql("$command; SELECT get_ts(next_id(1)), (SELECT count(*) FROM sent)", db => 'late'), "\n2027-01-01 02:00:00.001+00|0",
    'which do not pass it on');
$server->refuses($command, qr/42501/, 'and check the right', db => 'late', user => 'app');
$server->refuses('SELECT snowflake_internal.advance_here(9223372036854775807, true)', qr/22008/, 'and the time', db => 'late');
my $forced = $worker->sql(q{DELETE FROM sent; SELECT snowflake_advance(min_id('2028-01-01'), force => true); SELECT min(command) FROM sent});
is($server->sql("$forced; SELECT get_ts(next_id(1))::date", db => 'late'), "\n2028-01-01", 'a lead that was forced stops no other node');
like(error_of($coordinator, "UPDATE answer SET success = false, result = 'denied'; $advance"),
    qr/55000: could not advance every Citus node\nDETAIL: +node2:5432 answered: denied/, 'a node that fails is an error');
like(error_of($coordinator, "UPDATE pg_dist_node SET isactive = false; $advance; UPDATE answer SET success = true"),
    qr/55000: could not advance every Citus node/, 'even if it is disabled');
$coordinator->sql('UPDATE pg_dist_node SET isactive = true');
is($server->sql(q{SELECT setval('snowflake_horizon', 1800000000000) = snowflake_internal.horizon_here()}, db => 'template1'), 't',
    'a coordinator that was just restored gives the horizon of the dump');

# Adopting and binding.
$coordinator->sql(<<~'SQL');
    CREATE TABLE orders (tenant integer, id serial, code integer GENERATED ALWAYS AS IDENTITY, fixed bigint DEFAULT next_id(0));
    INSERT INTO pg_dist_partition VALUES ('orders', 'tenant');
    SQL
like($coordinator->sql(q{SELECT snowflake_adopt('orders', 'id', current_shard())}),
    qr/\A.* DEFAULT public[.]next_id[(]public[.]current_shard[(][)], .*\nDROP SEQUENCE .*\n.* TYPE bigint\z/, "adopting keeps current_shard(), in Citus's order");
is($coordinator->sql(q{SELECT count(*) FROM snowflake_adopt('orders', 'id', current_shard())}), 0, 'and is then done');
is($coordinator->sql(q{SELECT count(*) FROM snowflake_adopt('orders', 'fixed', current_shard())}), 1, 'which it is not with an equal constant');
like(error_of($coordinator, q{SELECT snowflake_adopt('orders', 'id', 5, dry_run => true)}), qr/WARNING: .* constant shard/, 'a constant gets a warning');
like(error_of($coordinator, "SELECT snowflake_adopt('orders', '$_', current_shard())"), qr/0A000: Citus cannot alter public.orders.$_.*\nHINT: .*undistribute_table/,
    "the column $_ is refused, with the way round") for qw(tenant code);
like(error_of($coordinator, <<~'SQL'), qr/42501: adopting public.parents .* other owners: public.children/, 'as are tables of two owners');
    CREATE TABLE parents (id serial PRIMARY KEY);
    CREATE TABLE children (parent integer REFERENCES parents);
    ALTER TABLE children OWNER TO app;
    INSERT INTO pg_dist_partition VALUES ('parents', NULL);
    SELECT snowflake_adopt('parents', 'id', current_shard())
    SQL
like($coordinator->sql(q{SELECT snowflake_bind_schema('tenant', current_shard()); SELECT pg_get_functiondef('tenant.next_id()'::regprocedure)}),
    qr/next_id[(]snowflake_internal[.]node_shard[(][)]/, 'binding leaves the shard to each node too');

$coordinator->sql('ALTER TABLE orders ALTER fixed SET DEFAULT next_id(7); CREATE TABLE undistributed (id bigint DEFAULT next_id(7))');
my ($finding, $remedy) = $coordinator->sql(q{SELECT * FROM snowflake_health WHERE problem ~ 'constant'}) =~ /\A(.*)[|]Run (.*)[.]\z/;
like($finding, qr/\Aerror[|]public.orders.fixed[|].* constant shard 7/, 'snowflake_health reports a constant shard');
is($coordinator->sql("$remedy \\g /dev/null\nSELECT count(*) FROM snowflake_health WHERE subject ~ 'fixed'"), 0, 'and its hint mends that');

$coordinator->sql(q{ALTER TABLE undistributed ALTER id SET DEFAULT next_id(6); SELECT snowflake_bind_schema('fifth', 5)});
is($coordinator->sql(q{SELECT severity, subject FROM snowflake_health WHERE problem ~ 'will take'}), "warning|public.undistributed.id\nwarning|schema fifth",
    'it warns of constant shards that new workers will take');

# Claims.
like(error_of($coordinator, q{SELECT snowflake_claim('2')}), $of_another, "the coordinator cannot claim a worker's shard for itself");
like(error_of($worker, $_), $of_another, "a worker refuses $_")
  for q{SELECT snowflake_claim('2, 6', force => true)}, q{CALL snowflake_release('6')};
like(error_of($coordinator, q{CALL snowflake_release('1-3')}), $of_another, "the coordinator cannot release a worker's shard");
is($coordinator->sql("SELECT snowflake_claim('0, 7') \\gset\n$state"), '0|0', 'nor claim it back');
like(error_of($coordinator, "CALL snowflake_lease('$_', '1 min')"), $of_another, "nor lease $_") for 1, 2;
is($worker->sql("SELECT snowflake_claim('2') \\gset\n$state"), '2|2', 'a worker can claim its own');
like(error_of($worker, q{CALL snowflake_lease('6', '1 min')}), $of_another, 'and leases no other');
$server->sql("UPDATE pg_dist_local_group SET groupid = 4; $invalidate", db => 'worker');
like(error_of($worker, 'SELECT next_id(4)'), qr/42501: this database is a copy/, "a clone does not keep its source's claims");

# The recommended set-up, made without Citus.
$server->sql('CREATE ROLE owner LOGIN; CREATE DATABASE plain OWNER owner TEMPLATE template0');
my $draw = 'INSERT INTO photos DEFAULT VALUES RETURNING get_shard(id), get_shard(next_id())';
$server->sql(Snowflake::Manual::set_up() . 'CREATE TABLE photos (id bigint DEFAULT next_id()); GRANT SELECT, INSERT ON photos TO app', db => 'plain');
is($server->sql("$draw; TABLE snowflake.snowflake_health", db => 'plain', user => 'app'), '0|0', 'a role with only table grants inserts and decodes');
$server->sql('ALTER TABLE photos OWNER TO owner', db => 'plain');
command_ok([ 'pg_dump', '-f', '/dev/null', '--no-sync', $server->connection(db => 'plain', user => 'owner') ], "the database's owner can dump it");
is($server->sql(q{SET snowflake.shard = 5; SELECT shard, get_shard(next_id()) FROM snowflake.snowflake_columns}, db => 'plain'), '0|0',
    'its shard is 0, whatever is set');
$server->sql("SELECT snowflake_bind_schema('zero', 0)", db => 'template1');
$server->sql('CREATE DATABASE grown');
join_as(2, 'grown');
is($server->sql('SELECT get_shard(zero.next_id())', db => 'grown'), 2, 'but on a worker, that of the worker');

done_testing;
