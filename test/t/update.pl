# What was made with the real release 1.0 works under this library, and through ALTER EXTENSION UPDATE.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use Snowflake::Installation;
use Snowflake::Witness;

my $release = Snowflake::Installation::release_1_0() or plan skip_all => Snowflake::Installation::no_release();
my $installation = Snowflake::Installation->new;
my $server = $installation->launch('updated', bare => 1, clock => '2027-01-01 00:00:00', init => [ allows_streaming => 1 ]);
my $update = 'ALTER EXTENSION snowflake UPDATE';
my $dump = $server->basedir . '/dump';

sub database {
    my ($name, $user) = @_;

    $server->sql("CREATE DATABASE $name OWNER owner; GRANT CREATE ON DATABASE $name TO creator");
    return (db => $name, user => $user);
}

sub catalog {
    my (%database) = @_;
    return [ split /\n/, $server->sql(slurp_file('test/catalog.sql'), %database) ];
}

# Under 1.0.
$server->sql('CREATE ROLE owner LOGIN; CREATE ROLE creator LOGIN; CREATE ROLE app LOGIN');
my %installers = (superuser => [ undef, 'public' ], owner => [ 'owner', '"50%off"' ], creator => [ 'creator', 'own' ]);
my %create = map { $_ => "CREATE SCHEMA IF NOT EXISTS $installers{$_}[1]; CREATE EXTENSION snowflake SCHEMA $installers{$_}[1]" }
  keys %installers;
$server->sql($create{$_}, database("released_$_", $installers{$_}[0])) for keys %installers;

my %app = database('app', 'owner');
$server->sql(slurp_file("$release/test/every_feature.sql"), %app);
$server->sql(<<~'SQL', db => 'app');
    REVOKE EXECUTE ON ALL FUNCTIONS IN SCHEMA public FROM PUBLIC;
    GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA public TO owner, app;
    REVOKE EXECUTE ON FUNCTION snowflake_adopt FROM app;
    REVOKE SELECT ON snowflake_status FROM PUBLIC;
    GRANT SELECT ON snowflake_status TO app WITH GRANT OPTION;
    GRANT UPDATE ON SEQUENCE snowflake_horizon TO app;
    CREATE VIEW problems AS SELECT table_name, problem, (SELECT count(*) >= 0 FROM snowflake_status) AS status FROM snowflake_columns;
    CREATE VIEW plan AS SELECT snowflake_adopt('photos', 'id', 6, dry_run => true);
    GRANT SELECT ON problems TO app;
    ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC;
    ALTER DEFAULT PRIVILEGES GRANT ALL ON SCHEMAS TO app;
    SQL
my $contents = $server->sql('TABLE contents', %app);
my $witness = Snowflake::Witness->new;
$witness->draw($server, 'ids under 1.0', %app);
command_ok([ 'pg_dump', '--no-sync', '-f', $dump, $server->connection(db => 'app') ], '1.0 is dumped');

my %with_cast = database('with_cast');
$server->sql('CREATE EXTENSION snowflake; CREATE CAST (text AS snowflake_layout) WITH INOUT AS IMPLICIT', %with_cast);

$server->sql("CREATE EXTENSION snowflake; SELECT snowflake_bind_schema('public', 1, '$_')", database("own_$_")) for qw(instagram twitter);

my %orphaned = database('orphaned');
$server->sql(<<~'SQL', %orphaned);
    CREATE ROLE leaver; GRANT CREATE ON DATABASE orphaned TO leaver;
    SET ROLE leaver; CREATE EXTENSION snowflake; RESET ROLE;
    REASSIGN OWNED BY leaver TO CURRENT_USER; DROP OWNED BY leaver; DROP ROLE leaver;
    SQL
is($server->sql(q{SELECT extversion FROM pg_extension WHERE extname = 'snowflake'}, %app), '1.0', 'all that was under 1.0');

$installation->install;

for my $who (sort keys %installers) {
    my $user = $installers{$who}[0];
    my %fresh = database("fresh_$who", $user);
    $server->sql($create{$who}, %fresh);
    my $wanted = catalog(%fresh);
    cmp_ok(scalar @{$wanted}, '>', 500, "$who: the catalog is described");

    $server->sql($update, db => "released_$who", user => $user);
    is_deeply(catalog(db => "released_$who"), $wanted, "$who: an updated catalog equals a fresh one");

    my %fixed = database("fixed_$who", $user);
    $server->sql("$create{$who} VERSION '1.0'; $update", %fixed);
    is_deeply(catalog(%fixed), $wanted, "$who: and so does one from the script of 1.0 with its fixes");
}

sub check_database {
    my ($name, $db) = @_;

    is($server->sql('TABLE contents', db => $db, user => 'owner'), $contents, "$name: every row and index is in its place");
    is(($server->attempt('CALL insert_everywhere()', db => $db, user => 'owner'))[1], '', "$name: every DEFAULT works");
    $witness->copy->draw($server, "$name: ids are past those of 1.0", db => $db, user => 'app');
    is($server->sql('SELECT count(problem), bool_and(status) FROM problems', db => $db, user => 'app'), '0|t', "$name: a view on ours works");
    like($server->sql('TABLE plan', db => $db), qr/SET DEFAULT public[.]next_id[(]6/, "$name: and one on adopting");
    $server->refuses('TABLE snowflake_status', qr/42501/, "$name: a revoked view stays so", db => $db, user => 'creator');
    $server->refuses('TABLE plan', qr/42501/, "$name: and a revoked function", db => $db, user => 'app');
    return;
}

# A dump shows each grant that differs from those that the extension came with.
sub users_definitions {
    my ($schema) = run_command([ 'pg_dump', '--schema-only', $server->connection(db => 'app') ]);
    my $new_in_1_1 = qr/snowflake_(?:internal|claim|release|health|maintain_partitions|(?:adopt|bind_schema)[(].* name,)/;
    return [ sort grep { !/^\\(?:un)?restrict|^--|^$|$new_in_1_1/ } split /\n/, $schema ];
}

my $definitions = users_definitions();
$server->sql('CREATE DATABASE waiting TEMPLATE app');
check_database('not updated', 'waiting');

like(($server->attempt($update, %app))[1], qr/\A[^\n]*WARNING: .* min_id[(][)] misreads/, 'the update warns of a schema that 1.0 bound');
is_deeply(users_definitions(), $definitions, "the update changes none of the users' definitions and grants");
check_database('updated', 'app');
$server->refuses('CREATE TABLE snowflake_internal.mine ()', qr/42501/, 'default privileges do not open the schema of the helpers',
    db => 'app', user => 'app');

my $retention = q{SET search_path = "Shard 7", public; SELECT count(*) FROM notes WHERE id >= min_id(now() - interval '90 days') AND id <= max_id(now() + interval '1 min')};
my $notes = $server->sql('SELECT count(*) FROM "Shard 7".notes', %app);
is($server->sql($retention, %app), 0, 'a schema that 1.0 bound has no min_id of its own');
my ($remedy) = $server->sql(q{SELECT hint FROM snowflake_health}, %app) =~ /\ARun (SELECT public.snowflake_bind_schema[(]'Shard 7'::text, 7::bigint[)])[.]\z/;
is(($server->attempt($remedy, %app))[1], '', 'snowflake_health says to bind it again');
is($server->sql("$retention; TABLE snowflake_health", %app), $notes, 'which completes it, in its layout');

for my $layout (qw(instagram twitter)) {
    my %own = (db => "own_$layout");

    like(($server->attempt($update, %own))[1], $layout eq 'instagram' ? qr/\A\z/ : qr/WARNING: .* misreads/,
        "the extension's own schema, bound to $layout: the update warns only of another layout");
}
is($server->sql(<<~'SQL', %app, db => 'own_twitter'), 1, "the manual's move to a new bound schema leaves snowflake_health empty");
    CREATE TABLE t (id bigint DEFAULT next_id());
    SELECT snowflake_bind_schema('moved', 1, 'twitter') \gset
    ALTER TABLE t SET SCHEMA moved;
    SELECT count(*) FROM snowflake_adopt('moved.t', 'id', 1);
    SELECT count(*) FROM snowflake_adopt('moved.t', 'id', 1) HAVING count(*) > 0;
    TABLE snowflake_health
    SQL

my $counters = 'SELECT count(*) > 0 FROM snowflake_internal.counters()';
is($server->sql($counters, db => 'app', user => 'creator'), 't', 'a helper is open to a role that the view is not');
$server->sql('REVOKE EXECUTE ON FUNCTION snowflake_internal.counters FROM PUBLIC', db => 'app');
$server->refuses($counters, qr/42501/, 'until that is revoked too', db => 'app', user => 'creator');

my %restored = database('restored');
command_ok([ 'psql', '-Xq', '-v', 'ON_ERROR_STOP=1', '-f', $dump, $server->connection(%restored) ], 'the dump of 1.0 restores');
is($server->sql(q{SELECT extversion FROM pg_extension WHERE extname = 'snowflake'}, %restored), '1.2', 'as 1.2');
check_database('restored', 'restored');

is(join('', $server->attempt("$update; SELECT get_shard(4096, 'twitter'::text)", %with_cast)), 1, "the update keeps a user's own cast from text");

$server->sql($update, %orphaned);
unlike((run_command([ 'pg_dump', $server->connection(%orphaned) ]))[0], qr/"\d+"/, 'the update clears away a creator that was dropped');

# Each version sends the other the names in a rewritten condition.
for my $pair ([qw(app waiting)], [qw(waiting app)]) {
    my ($near, $far) = @{$pair};
    my $query = q{SELECT count(*) > 99 FROM far WHERE get_ts(id) BETWEEN (SELECT now() - interval '1 day') AND (SELECT now() + interval '1 day')};

    like($server->sql(<<~"SQL", db => $near), qr/Remote SQL: .*snowflake_lower_bound.*\nt\z/s, "postgres_fdw from $near to $far");
        CREATE EXTENSION postgres_fdw;
        CREATE SERVER far FOREIGN DATA WRAPPER postgres_fdw
            OPTIONS (host '@{[ $server->host ]}', port '@{[ $server->port ]}', dbname '$far', extensions 'snowflake');
        CREATE USER MAPPING FOR CURRENT_USER SERVER far;
        CREATE FOREIGN TABLE far (id bigint) SERVER far OPTIONS (table_name 'photos');
        EXPLAIN (VERBOSE) $query; $query
        SQL
}

$server->sql('CREATE SCHEMA snowflake_internal AUTHORIZATION creator', db => 'waiting');
$server->refuses($update, qr/42P06/, "someone else's schema snowflake_internal stops the update", db => 'waiting');
$server->sql(<<~'SQL', db => 'waiting', user => 'creator');
    CREATE MATERIALIZED VIEW snowflake_internal.horizon AS
        SELECT 1900000000000 AS a, 0::bigint AS b, 0::bigint AS c, 1::bigint AS d, true AS e, false AS f
    SQL
my $next_ts = q{SELECT date_trunc('minute', get_ts(next_id(6)))};
is($server->sql($next_ts, db => 'waiting'), '2027-01-01 00:00:00+00', 'and a view in it is not taken for the record');

$server->sql('GRANT EXECUTE ON PROCEDURE snowflake_release TO owner', db => 'app');    # default privileges withheld it
like(join("\n", $server->attempt(q{CALL snowflake_release('100')}, %app)), qr/WARNING: .*library of 1[.]0 would ignore/,
    'updated: a release warns of old connections');
like($server->sql(q{CALL snowflake_lease('100', '1 min')}, %app), qr/\A100[|]/, 'updated: the owner can lease');
$server->refuses('SELECT next_id(100)', qr/42501/, 'updated: a released shard is refused', %app);

# The record serves an updated database as it does a new one.
$server->sql(q{SELECT setval('snowflake_horizon', last_value + 1000000) FROM snowflake_horizon}, %app);
is($server->sql($next_ts, %app), '2027-01-01 00:00:00+00', 'updated: a raised sequence makes no lead');
$witness->draw($server, 'updated: ids before a reset', %app);
$server->sql(q{SELECT setval('snowflake_horizon', 1)}, %app);
$server->crash;
$witness->draw($server, 'updated: a reset sequence and a crash make no repeat', %app);
is(($server->attempt(q{CALL snowflake_release('100')}, %app))[1], '', 'updated: after that restart, a release does not warn');
$server->start_new_timeline;
$server->set_clock('2027-01-01 01:00:00');
is($server->sql('SELECT get_ts(next_id(6))', %app), '2027-01-01 01:00:05.001+00', 'updated: a new timeline takes the margin');

done_testing;
