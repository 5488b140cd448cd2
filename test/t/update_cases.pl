# ALTER EXTENSION UPDATE from the real releases, by each kind of role and in unusual databases.  update.pl has the usual one.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use Snowflake::Installation;

my @releases = qw(1.0 1.1);
plan skip_all => $_ for grep {$_} map { Snowflake::Installation::lacks($_) } @releases;

my $installation = Snowflake::Installation->new->install('1.0');
my $server = $installation->launch('updated', bare => 1, clock => '2027-01-01 00:00:00');
my $update = 'ALTER EXTENSION snowflake UPDATE';
my %installers = (superuser => [ undef, 'public' ], owner => [ 'owner', '"50%off"' ], guest => [ 'guest', 'own' ]);

sub database {
    my ($name, $user) = @_;
    my %database = $server->new_database($name, $user);

    $server->sql(qq{GRANT CREATE ON DATABASE "$name" TO guest});
    return %database;
}

sub install_as {
    my ($who, $name) = @_;
    my ($user, $schema) = @{ $installers{$who} };

    return $server->sql("CREATE SCHEMA IF NOT EXISTS $schema; CREATE EXTENSION snowflake SCHEMA $schema", database($name, $user));
}

sub catalog {
    my ($name) = @_;
    return [ split /\n/, $server->sql(slurp_file('test/catalog.sql'), db => $name) ];
}

sub restore {
    my ($from, $name) = @_;
    my %copy = database($name);

    is(($server->attempt('\i ' . $server->dump_database($from), %copy))[1], '', "$name: restores");
    return %copy;
}

sub make_what_each_release_has {
    my ($release) = @_;

    install_as($_, "${_}_$release") for keys %installers;
    return $server->sql(<<~'SQL', database("remote_$release"));
        CREATE EXTENSION snowflake;
        CREATE TABLE photos AS SELECT next_ids(5, 100) AS id;
        SQL
}

# Under 1.0.
$server->sql('CREATE ROLE owner LOGIN; CREATE ROLE guest LOGIN');
make_what_each_release_has('1.0');
$server->sql('CREATE EXTENSION snowflake; CREATE CAST (text AS snowflake_layout) WITH INOUT AS IMPLICIT', database('with_cast'));
$server->sql("CREATE EXTENSION snowflake; SELECT snowflake_bind_schema('public', 1, '$_')", database("own_$_")) for qw(instagram twitter);
$server->sql(<<~'SQL', database('orphaned'));
    CREATE ROLE leaver; GRANT CREATE ON DATABASE orphaned TO leaver;
    SET ROLE leaver; CREATE EXTENSION snowflake; RESET ROLE;
    REASSIGN OWNED BY leaver TO CURRENT_USER; DROP OWNED BY leaver; DROP ROLE leaver;
    SQL
$server->sql('CREATE EXTENSION snowflake; REVOKE SELECT ON snowflake_status FROM PUBLIC', database('hidden'));

# Under 1.1.
$installation->install('1.1');
$server->restart;
make_what_each_release_has('1.1');

$server->sql('ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT ALL ON SEQUENCES TO guest; CREATE EXTENSION snowflake', database('generous'));

# What the maker of a schema snowflake_claims did with it after the first claim.
my %marks = (dropped => 'DROP SCHEMA snowflake_claims', kept => '', filled => 'CREATE TABLE snowflake_claims.mine AS SELECT 42');
for my $name (keys %marks) {
    my %owner = database($name, 'owner');

    $server->sql('CREATE EXTENSION snowflake; SELECT next_id(5)', %owner);
    $server->sql('CREATE SCHEMA snowflake_claims', %owner, user => 'guest');
    $server->sql(q{SELECT snowflake_claim('5')}, %owner);
    $server->sql($marks{$name}, %owner, user => 'guest');
}
restore('filled', 'filled_copy');
$server->sql(q{CREATE EXTENSION snowflake; CREATE SCHEMA snowflake_claims CREATE TABLE mine (); SELECT snowflake_claim('5', force => true)},
    database('owners', 'owner'));

# Under this release.
$installation->install('current');
$server->restart;
make_what_each_release_has('current');

for my $who (sort keys %installers) {
    my $fresh = catalog("${who}_current");

    cmp_ok(scalar @{$fresh}, '>', 500, "$who: the catalog is described");
    for my $release (@releases) {
        $server->sql($update, db => "${who}_$release", user => $installers{$who}[0]);
        is_deeply(catalog("${who}_$release"), $fresh, "$who: a catalog updated from $release equals a fresh one");
    }
}

# Each version sends the other the names in a rewritten condition.
for my $pair (map { ([ $_, 'current' ], [ 'current', $_ ]) } @releases) {
    my ($near, $far) = @{$pair};
    my $query = q{SELECT count(*) FROM far WHERE get_ts(id) BETWEEN (SELECT now() - interval '1 day') AND (SELECT now() + interval '1 day')};

    like($server->sql(<<~"SQL", db => "remote_$near"), qr/Remote SQL: .*snowflake_lower_bound.*\n100\z/s, "postgres_fdw from $near to $far");
        BEGIN;
        CREATE EXTENSION postgres_fdw;
        CREATE SERVER far FOREIGN DATA WRAPPER postgres_fdw
            OPTIONS (host '@{[ $server->host ]}', port '@{[ $server->port ]}', dbname 'remote_$far', extensions 'snowflake');
        CREATE USER MAPPING FOR CURRENT_USER SERVER far;
        CREATE FOREIGN TABLE far (id bigint) SERVER far OPTIONS (table_name 'photos');
        EXPLAIN (VERBOSE) $query; $query
        SQL
}

# From 1.0.
is(join('', $server->attempt("$update; SELECT get_shard(4096, 'twitter'::text)", db => 'with_cast')), 1, "the update keeps a user's own cast from text");

for my $layout (qw(instagram twitter)) {
    like(($server->attempt($update, db => "own_$layout"))[1], $layout eq 'instagram' ? qr/\A\z/ : qr/WARNING: .* misreads/,
        "the extension's own schema, bound to $layout: the update warns only of another layout");
}
is($server->sql(<<~'SQL', db => 'own_twitter', user => 'owner'), 1, "the manual's move to a new bound schema leaves snowflake_health empty");
    CREATE TABLE t (id bigint DEFAULT next_id());
    SELECT snowflake_bind_schema('moved', 1, 'twitter') \gset
    ALTER TABLE t SET SCHEMA moved;
    SELECT count(*) FROM snowflake_adopt('moved.t', 'id', 1);
    SELECT count(*) FROM snowflake_adopt('moved.t', 'id', 1) HAVING count(*) > 0;
    TABLE snowflake_health
    SQL

$server->sql($update, db => 'orphaned');
unlike(slurp_file($server->dump_database('orphaned')), qr/"\d+"/, 'the update clears away a creator that was dropped');

my $counters = 'SELECT count(*) > 0 FROM snowflake_internal.counters()';
$server->sql("$update; SELECT next_id(5)", db => 'hidden');
is($server->sql($counters, db => 'hidden', user => 'guest'), 't', 'a helper is open to a role that the view is not');
$server->sql('REVOKE EXECUTE ON FUNCTION snowflake_internal.counters FROM PUBLIC', db => 'hidden');
$server->refuses($counters, qr/42501/, 'until that is revoked too', db => 'hidden', user => 'guest');

$server->sql(<<~'SQL', db => 'remote_1.0', user => 'guest');
    CREATE SCHEMA snowflake_internal;
    CREATE MATERIALIZED VIEW snowflake_internal.horizon AS
        SELECT 1900000000000 AS a, 0::bigint AS b, 0::bigint AS c, 1::bigint AS d, 0::bigint AS e, true AS f, false AS g
    SQL
$server->refuses($update, qr/42P06/, "someone else's schema snowflake_internal stops the update", db => 'remote_1.0');
$server->refuses('SELECT next_id(6)', qr/55000: this database has version 1[.]0/, 'and a view in it is not taken for the record', db => 'remote_1.0');

# From 1.1.
is($server->sql(q{SELECT get_shard(next_id(5)), to_regnamespace('snowflake_claims')}, db => 'superuser_1.1'),
    '5|', 'a database without claims gets no mark');

for my $name (sort(keys %marks), 'filled_copy') {
    like(($server->attempt($update, db => $name))[1], $name =~ /filled/ ? qr/WARNING: .* was renamed to "snowflake_claims_/ : qr/\A\z/,
        "mark $name: updates");
    $server->refuses('DROP SCHEMA snowflake_claims CASCADE', qr/42501/, "mark $name: is no longer its maker's", db => $name, user => 'guest');
    $server->refuses('SELECT next_id(5)', qr/42501: this database is a copy/, "mark $name: a dump is a copy", restore($name, "from_$name"));
}
is($server->sql(q{SELECT 'TABLE ' || oid::regclass FROM pg_class WHERE relname = 'mine' \gexec}, db => 'filled', user => 'guest'),
    42, 'what was in the schema is kept');
$server->refuses($update, qr/42P06: .* belongs to role "owner", and is not empty/, "the owner's own schema is not renamed unasked", db => 'owners');

$server->sql($update, db => 'generous');
$server->refuses('SELECT snowflake_advance(1)', qr/42501/, 'the update takes back a right to advance that default privileges gave', db => 'generous', user => 'guest');

done_testing;
