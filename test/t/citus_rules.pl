# The rules for a Citus node, on imitations of its catalogs.  test/peers/citus.pl has the real thing.
use strict;
use warnings;

use Test::More;

use Snowflake::Server;

my $server = Snowflake::Server->launch('node', bare => 1, clock => '2027-01-01 00:00:00', conf => ['allow_system_table_mods = on']);

# The other nodes are a table of the commands that they were sent, and one answer.
$server->sql(<<~'SQL', db => 'template1');
    CREATE EXTENSION snowflake;
    CREATE ROLE app LOGIN;
    CREATE TABLE pg_catalog.pg_dist_local_group AS SELECT 0 AS groupid;
    CREATE TABLE pg_catalog.pg_dist_node (groupid integer, nodename text, nodeport integer DEFAULT 5432,
        isactive boolean DEFAULT true, noderole text DEFAULT 'primary');
    CREATE SEQUENCE pg_catalog.pg_dist_groupid_seq;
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
$server->sql("CREATE DATABASE $_") for qw(coordinator worker late unsynced);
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
is($server->sql('SELECT next_id(2) > 0; SELECT string_agg(node, NULL) FROM sent', db => 'worker'), "t\nnode0", 'and asks for it once');
$server->sql(q{UPDATE answer SET success = false, result = 'no route'}, db => 'late');
join_as(1, 'late');
like(join('|', $server->attempt('SELECT get_shard(next_id(1))', db => 'late', user => 'app')), qr/\A1[|].*WARNING: .*\nDETAIL: +no route/,
    'but does not depend on it');

$server->sql("SELECT setval('pg_dist_groupid_seq', 3); DELETE FROM pg_dist_node WHERE groupid = 1; $invalidate", db => 'coordinator');
is($coordinator->sql($state), '0|04567', 'a node that was removed keeps its number');
$server->sql("INSERT INTO pg_dist_node VALUES (7, 'node7'); $invalidate", db => 'coordinator');
is($coordinator->sql($state), '0|0456', 'one that is given a number takes no other');

{
    local $ENV{PGAPPNAME} = 'citus_internal gpid=1';
    $server->refuses($_, qr/55000: this Citus node does not know its group/, "a worker without metadata refuses $_", db => 'unsynced')
      for 'SELECT current_shard()', 'SELECT next_id(5)';
}
$server->refuses('DELETE FROM pg_dist_local_group; SELECT next_id(0)', qr/55000: .* does not know its group/,
    'as does a node in the middle of pg_upgrade', db => 'unsynced');

# Two ids a second, so one of these queues behind the other.
my @throttled = map { $server->session(db => 'coordinator') } 1 .. 2;
$_->submit(q{SELECT count(*) FROM next_ids(0, 1000, 'baidu, epoch=2026-01-01, sequence=1')}) for @throttled;
my $kind;
$server->wait_for('a queue', 1, sub { !!($kind = $server->sql('SELECT locktype FROM pg_locks WHERE NOT granted')) });
is($kind, 'spectoken', 'a call waits for a kind of lock that Citus does not take for a deadlock');
$server->sql('SELECT pg_cancel_backend(' . $_->pid . ')') for @throttled;

# Settings that Citus would give to every node.
my $shared = qr/55000: snowflake.shard cannot be set for a database, role or session on Citus/;
for my $scope ('DATABASE worker', 'ROLE app', 'ROLE ALL') {
    $server->sql("ALTER $scope SET snowflake.shard = 2");
    $server->refuses("SELECT $_", $shared, "$_ with a shard for $scope", db => 'worker', user => 'app') for 'current_shard()', 'next_id(2)';
    $server->sql("ALTER $scope RESET snowflake.shard");
}
like(error_of($_, 'SET snowflake.shard = 2; SELECT current_shard(); RESET snowflake.shard'), $shared, 'or for a session') for $coordinator, $worker;
is($worker->sql("SET snowflake.allowed_shards = '2-5'; $state; RESET snowflake.allowed_shards"), '2|2', 'such a list of shards adds none');

# Settings of the server's own.
set_for_server('snowflake.shard', 1);
is(join(' ', map { $_->sql($state) } $coordinator, $worker), '1|1456 1|1', "the server's shard takes the place of its number");
like(error_of($worker, q{SET snowflake.shard = ''; SELECT current_shard(); RESET snowflake.shard}), $shared, 'and a session cannot undo that');
set_for_server('snowflake.shard', undef, '');
set_for_server('snowflake.allowed_shards', '2-5');
is(join(' ', map { $_->sql($state) } $coordinator, $worker), '0|2345 2|2345', "the server's list takes the place of the rule");
set_for_server('snowflake.allowed_shards', undef, 'all');

# The other nodes are advanced too, from wherever Citus runs the call.
my $advance = q{SELECT snowflake_advance(min_id('2027-01-01 02:00Z'))};
my $sent = q{SELECT string_agg(node, ' ' ORDER BY node), min(command) FROM sent};
my $command = 'SELECT snowflake_internal.advance_here(1798768800000)';
is($coordinator->sql("$advance; $sent"), "\nnode2 node7|$command", 'an advance reaches the workers');
is($worker->sql("DELETE FROM sent; SELECT snowflake_advance(1); $advance; $sent"), "\n\nnode0 node1|$command",
    'and from a worker the other nodes, unless the id is old');
is($server->sql("$command; SELECT get_ts(next_id(1)), (SELECT count(*) FROM sent)", db => 'late'), "\n2027-01-01 02:00:00.001+00|1",
    'which do not pass it on');
$server->refuses($command, qr/42501/, 'and check the right', db => 'late', user => 'app');
$server->refuses('SELECT snowflake_internal.advance_here(9223372036854775807)', qr/22008/, 'and the time', db => 'late');
like(error_of($coordinator, "UPDATE answer SET success = false, result = 'denied'; $advance"),
    qr/55000: could not advance every Citus node\nDETAIL: +node2:5432 answered: denied/, 'a node that fails is an error');
like(error_of($coordinator, "UPDATE pg_dist_node SET isactive = false; $advance; UPDATE answer SET success = true"),
    qr/\AWARNING: .* disabled Citus node/, 'or if it is disabled, a warning');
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
    qr/next_id[(]current_shard[(][)]/, 'binding keeps current_shard() too');


$coordinator->sql('ALTER TABLE orders ALTER fixed SET DEFAULT next_id(7); CREATE TABLE undistributed (id bigint DEFAULT next_id(7))');
my ($finding, $remedy) = $coordinator->sql(q{SELECT * FROM snowflake_health WHERE problem ~ 'constant'}) =~ /\A(.*)[|]Run (.*)[.]\z/;
like($finding, qr/\Aerror[|]public.orders.fixed[|].* constant shard 7/, 'snowflake_health reports a constant shard');
is($coordinator->sql("$remedy \\g /dev/null\nSELECT count(*) FROM snowflake_health WHERE subject ~ 'fixed'"), 0, 'and its hint mends that');

# Claims.
like(error_of($worker, q{CALL snowflake_lease('7', '1 min')}), qr/55000: this database has not released the pool/, 'a worker does not lease unasked');
is($coordinator->sql("CALL snowflake_release('3, 6') \\gset\n$state"), '0|045', "a release does not give it the other nodes' shards");
like(error_of($coordinator, q{CALL snowflake_lease('3, 6', '1 min')}), qr/55000: shard 3 of the pool belongs to a Citus node/, 'nor can it lease them');
is($worker->sql("SELECT snowflake_claim('2, 6') \\gset\n$state"), '2|26', 'a claim takes the place of the rule');
$server->sql("UPDATE pg_dist_local_group SET groupid = 4; $invalidate", db => 'worker');
like(error_of($worker, 'SELECT next_id(6)'), qr/42501: this database is a copy/, "a clone does not keep its source's claims");

done_testing;
