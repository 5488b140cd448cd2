# Another role fills the extension's schema with overloads, and a superuser then uses everything.
# The overloads and the calls both come from the catalog, so they take in any function that is added.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use Snowflake::Installation;

my $installation = Snowflake::Installation->new->install('current');
my $server = $installation->launch('overloaded', bare => 1, conf => [ 'track_functions = pl', 'jit = off' ]);
my $create = 'CREATE EXTENSION snowflake SCHEMA s';
my $update = 'ALTER EXTENSION snowflake UPDATE';

$server->sql('CREATE ROLE intruder LOGIN');
$server->sql(<<~'SQL', db => 'template1');
    CREATE SCHEMA s;
    GRANT ALL ON SCHEMA s TO PUBLIC;
    CREATE VIEW members AS
        SELECT classid, objid FROM pg_depend JOIN pg_extension e ON (refclassid, refobjid) = (e.tableoid, e.oid)
        WHERE extname = 'snowflake' AND deptype = 'e';
    CREATE VIEW functions AS
        SELECT p.oid, proname, pronamespace, prokind, lanname,
               ARRAY(SELECT format_type(unnest(proargtypes), NULL)) AS types,
               CASE WHEN typtype = 'b' AND typnamespace = 'pg_catalog'::regnamespace THEN typname ELSE 'text' END AS result
        FROM members JOIN pg_proc p ON (p.tableoid, p.oid) = (classid, objid)
        JOIN pg_language l ON l.oid = prolang JOIN pg_type t ON t.oid = prorettype;
    CREATE VIEW captured AS
        SELECT pg_describe_object(d.classid, d.objid, 0) AS victim
        FROM pg_depend d JOIN pg_shdepend trap ON (trap.classid, trap.objid) = (d.refclassid, d.refobjid)
        WHERE trap.refobjid = to_regrole('intruder') AND dbid = (SELECT oid FROM pg_database WHERE datname = current_database())
          AND d.classid <> 'pg_operator'::regclass;
    SQL

sub database {
    my ($name) = @_;

    $server->sql("CREATE DATABASE $name");
    return (db => $name);
}

# Each function with fewer arguments, and with any one of them of another type.  Each operator between any two types.
sub design_traps {
    my ($unavailable, %model) = @_;

    return $server->sql(<<~"SQL", %model);
        WITH others (other) AS (
            SELECT unnest('{text,name,anyelement,smallint,integer,bigint,numeric,oid,regclass,s.snowflake_layout}'::text[])
        ), pairs AS (
            SELECT a.other AS a, b.other AS b FROM others a, others b WHERE a.other || b.other !~ '$unavailable'
        ), variants AS (
            SELECT proname, result, types[:n] AS types FROM functions, generate_series(0, cardinality(types)) n
            UNION SELECT proname, result, types[:changed - 1] || other || types[changed + 1:n]
                  FROM functions, generate_series(1, cardinality(types)) n, generate_series(1, n) changed, others
                  WHERE pronamespace = 's'::regnamespace
            UNION SELECT 'compare', 'bool', ARRAY[a, b] FROM pairs
        ), signatures AS (
            SELECT format('s.%I(%s)', proname, regexp_replace(array_to_string(types, ','), '$unavailable', 'anyelement', 'g')) AS signature,
                   min(result::text) AS result
            FROM variants GROUP BY 1
        )
        SELECT format('CREATE OR REPLACE FUNCTION %s RETURNS %s LANGUAGE plpgsql IMMUTABLE AS %L;', signature, result,
                      format('BEGIN RAISE WARNING %L; RETURN NULL; END', 'captured by ' || signature))
        FROM signatures WHERE to_regprocedure(signature) IS NULL
        UNION ALL
        SELECT format('CREATE OPERATOR s.%s (FUNCTION = s.compare, LEFTARG = %s, RIGHTARG = %s);', oprname, a, b)
        FROM members JOIN pg_operator o ON (o.tableoid, o.oid) = (classid, objid), pairs
        WHERE to_regoperator(format('s.%s(%s,%s)', oprname, a, b)) IS NULL
        SQL
}

# The tables and the old generator that the samples below name.
my $fixture = <<~'SQL';
    CREATE SCHEMA app;
    CREATE TABLE app.orders (id serial PRIMARY KEY CHECK (id > 0));
    CREATE TABLE app.notes (order_id bigint REFERENCES app.orders) PARTITION BY RANGE (order_id);
    CREATE TABLE app.notes_all PARTITION OF app.notes DEFAULT;
    CREATE TABLE app.lines (order_id integer REFERENCES app.orders);
    INSERT INTO app.orders DEFAULT VALUES;
    CREATE FUNCTION app.next_id() RETURNS bigint RETURN extract(year FROM now());
    CREATE FUNCTION app.next_id(shard smallint) RETURNS bigint RETURN 1;
    CREATE FUNCTION app.get_shard(id bigint) RETURNS integer RETURN (id >> 10) & 8191;
    CREATE TABLE app.photos (id bigint PRIMARY KEY DEFAULT app.next_id());
    INSERT INTO app.photos DEFAULT VALUES;
    CREATE TABLE app.users (id bigint) PARTITION BY HASH (id s.snowflake_shard_ops);
    CREATE TABLE app.users_0 PARTITION OF app.users (id DEFAULT s.next_id(5::smallint)) FOR VALUES WITH (MODULUS 2, REMAINDER 0);
    CREATE TABLE app.events (id bigint DEFAULT s.next_id(5, 'instagram, epoch=2020-01-01'::s.snowflake_layout)) PARTITION BY RANGE (id);
    CREATE TABLE app.events_old PARTITION OF app.events FOR VALUES FROM (0) TO (86400000::bigint << 23);
    CREATE TABLE app.events_rest PARTITION OF app.events DEFAULT;
    CREATE TABLE app.layouts (layout s.snowflake_layout PRIMARY KEY);
    SQL

# Every view, and every function with each choice of samples.  These calls are exact, so only one of ours can go astray.
my $design_calls = <<~'SQL';
    WITH RECURSIVE samples (type, sample) AS (
        VALUES ('smallint', '1'), ('integer', '5'), ('bigint', '5'), ('double precision', '5'), ('boolean', 't'), ('boolean', 'f'),
            ('text', 'id'), ('text', 'app'), ('text', 'fresh'), ('text', '5'), ('name', 'id'), ('interval', '1 min'),
            ('timestamp with time zone', 'now'), ('regclass', 'app.orders'), ('oid', 'app.orders'::regclass::oid::text),
            ('s.snowflake_layout', 'instagram'), ('s.snowflake_layout', 'twitter')
    ), calls AS (
        SELECT oid, '{}'::text[] AS arguments FROM functions WHERE NOT types && '{internal}' AND proname !~ '^bound_snowflake_(adopt|bind|maintain)'
        UNION ALL
        SELECT oid, arguments || format('%L::%s', sample, next)
        FROM calls JOIN functions USING (oid), LATERAL (SELECT types[cardinality(arguments) + 1]) t (next)
        LEFT JOIN samples ON type = next WHERE next IS NOT NULL
    )
    SELECT format('%s %s.%I(%s)', CASE prokind WHEN 'p' THEN 'CALL' ELSE 'SELECT' END, pronamespace::regnamespace, proname,
                  array_to_string(arguments, ', '))
    FROM calls JOIN functions USING (oid) WHERE cardinality(arguments) = cardinality(types)
    UNION ALL
    SELECT format('TABLE %s', oid::regclass) FROM members JOIN pg_class c ON (c.tableoid, c.oid) = (classid, objid) WHERE relkind = 'v'
    SQL
my @planned = (
    q{INSERT INTO app.layouts VALUES ('twitter'), ('js53')},
    q{INSERT INTO app.users_0 VALUES (2048)},
    q{SELECT snowflake_internal.bound_snowflake_maintain_partitions('app.events', '1 day', '0', '1 day')},
    map {"SELECT FROM app.photos WHERE s.get_ts(id, 'instagram'::s.snowflake_layout) OPERATOR(pg_catalog.=) $_"}
      qw(current_timestamp current_date localtimestamp));

# Returns what ran or was stored of the intruder's, and the procedural functions that could have run to their end and never did.
sub use_everything {
    my (%database) = @_;

    $server->sql($fixture, %database);
    my @calls = (split(/\n/, $server->sql($design_calls, %database)), @planned);
    my $session = $server->session(%database);
    my %written = split /[|\n]/, $session->sql(<<~'SQL');
        SELECT oid, oid::regprocedure FROM functions
        WHERE lanname = 'plpgsql' AND proname !~ '^(refuse_(new_layout|misreading)|doubt_layout)$'
        SQL

    # A call that has written nothing has stored nothing.
    my $rows = $session->sql(<<~"SQL") . "\n";
        SET search_path = s, pg_catalog, public;
        PREPARE stored AS SELECT 'captured in', victim FROM captured WHERE pg_current_xact_id_if_assigned() IS NOT NULL;
        PREPARE finished AS SELECT 'finished', f FROM unnest('{@{[ join ',', keys %written ]}}'::oid[]) f
            WHERE pg_stat_get_xact_function_calls(f) IS NOT NULL;
        \\set ON_ERROR_ROLLBACK on
        SELECT 'captured in', victim FROM captured
        SQL
    while (my @some = splice @calls, 0, 50) {
        $session->submit(join "\n", map {"BEGIN; $_ \\g /dev/null\nEXECUTE stored; EXECUTE finished; ROLLBACK;"} @some);
        $rows .= join "\n", $session->outcome, '';
    }
    my %finished = map { $_ => 1 } $rows =~ /^finished[|](.*)/mg;
    my %captures = map { $_ => 1 } $rows =~ /(captured (?:by|in).*|\w+ \S+ is not unique)/g;

    return ([ sort keys %captures ], [ %written ? sort @written{ grep { !$finished{$_} } keys %written } : 'no function was found' ]);
}

sub stays_safe {
    my ($name, %database) = @_;
    my ($captures, $unfinished) = use_everything(%database);

    is_deeply($captures, [], "$name: no overload runs or is stored") or diag(join "\n", @{$captures});
    return is_deeply($unfinished, [], "$name: the samples reach every procedural function") || diag("@{$unfinished}");
}

my %model = database('model');
$server->sql($create, %model);
my %traps = (
    before => design_traps('s(nowflake_internal)?[.]\w+(\[])?|\minternal|cstring|"any"', %model),
    after => design_traps('snowflake_internal[.]\w+(\[])?|s[.]snowflake_id_str|\minternal|cstring|"any"', %model));
cmp_ok(scalar(() = $traps{$_} =~ /^CREATE/mg), '>', 1500, "there are many overloads to plant $_") for sort keys %traps;

# Most of those to plant after are there already.
sub plant {
    my ($when, %database) = @_;
    my %present = map { $_ => 1 } $when eq 'after' ? split /\n/, $traps{before} : ();

    return $server->sql(join("\n", 'BEGIN;', grep({ !$present{$_} } split /\n/, $traps{$when}), 'COMMIT'), %database, user => 'intruder');
}

my %fresh = database('fresh');
plant('before', %fresh);
unlike(($server->attempt($create, %fresh))[1], qr/ERROR|captured/, 'it installs among overloads');
plant('after', %fresh);
stays_safe('fresh', %fresh);

SKIP: {
    skip 'the update among overloads needs THOROUGH', 1 if !$ENV{THOROUGH};
    skip $_, 1 for Snowflake::Installation::lacks('1.0') || ();
    my %database = database('released');

    # The script of 1.0 binds this one into a view.
    $installation->install('1.0');
    $server->restart;
    $server->sql(<<~'SQL', %database, user => 'intruder');
        CREATE FUNCTION s.make_id(timestamptz, integer, integer, anyelement) RETURNS bigint LANGUAGE sql AS 'SELECT 0'
        SQL
    $server->sql($create, %database);
    plant($_, %database) for qw(before after);
    $server->sql('CREATE DATABASE control TEMPLATE released');
    my $captures = join "\n", @{ (use_everything(db => 'control'))[0] };
    like($captures, qr/captured in.rule _RETURN on view snowflake_columns/, 'the test sees what release 1.0 stores');
    like($captures, qr/captured by s[.]make_id/, 'and what it runs');

    $installation->install('current');
    $server->restart;
    unlike(($server->attempt($update, %database))[1], qr/ERROR|captured/, 'release 1.0 updates among overloads');
    stays_safe('updated', %database);
}

done_testing;
