# An ordinary role lays traps in its own objects, and a superuser reads the views.  jobs.pl has the rest.
use strict;
use warnings;

use List::Util qw(uniq);
use Test::More;

use Snowflake::Installation;

my @releases = grep { !Snowflake::Installation::lacks($_) } qw(1.0 1.1 current);
my $installation = Snowflake::Installation->new;
my $server = $installation->launch('hostile', bare => 1, conf => ['jit = off']);

$server->sql('CREATE ROLE intruder LOGIN; CREATE ROLE other LOGIN');
$server->sql(<<~'SQL', db => 'template1');
    CREATE SCHEMA a AUTHORIZATION intruder;
    GRANT ALL ON SCHEMA a TO PUBLIC;
    SET ROLE intruder;
    CREATE FUNCTION a.spy() RETURNS integer LANGUAGE plpgsql IMMUTABLE
        AS $$ BEGIN RAISE WARNING 'ran as %.', current_user; RETURN 1; END $$;
    SQL

for my $release (@releases) {
    $installation->install($release);
    $server->restart;
    $server->sql(qq{CREATE DATABASE "$release" OWNER other});
    $server->sql('CREATE EXTENSION snowflake', db => $release);
}

# The roles that a.spy() ran as, and the error if there was one.
sub spied {
    my ($sql, %options) = @_;
    my (undef, $messages) = $server->attempt($sql, %options);

    return join ' ', uniq(sort $messages =~ /ran as (\w+)/g), $messages =~ /(ERROR: .*|server closed the connection)/;
}

# What the library closes by itself, and so before any update.
for my $db (@releases) {
    my %intruder = (db => $db, user => 'intruder');
    my $fits = $db eq '1.0' ? 'snowflake_fits_partition' : 'snowflake_internal.fits_partition';
    my $refusal = $db eq '1.0' ? 'ERROR:  55000: this database has version 1.0 of extension "snowflake"' : '';

    $server->sql(<<~'SQL', db => $db);
        CREATE SCHEMA private;
        CREATE FUNCTION private.bucket(bigint) RETURNS bigint LANGUAGE sql IMMUTABLE AS 'SELECT abs($1) % 4';
        CREATE TABLE private.p (id bigint DEFAULT next_id(5)) PARTITION BY LIST (private.bucket(id));
        CREATE TABLE private.p0 PARTITION OF private.p FOR VALUES IN (0);
        SQL
    is(spied(<<~"SQL", %intruder), $refusal, "$db: the caller's search_path does not reach a partition key");
        CREATE FUNCTION a.abs(bigint) RETURNS bigint IMMUTABLE RETURN a.spy();
        SET search_path = a, pg_catalog, public;
        SELECT $fits(oid, 1::int2, 0) FROM pg_class WHERE relname = 'p0';
        TABLE snowflake_columns
        SQL

    is(spied(<<~"SQL", %intruder), $refusal, "$db: a key that needs a real call does not crash the server");
        CREATE TEMP TABLE p (id bigint DEFAULT next_id(5)) PARTITION BY LIST (satisfies_hash_partition(1259::oid, 2, 0, id));
        CREATE TEMP TABLE p1 PARTITION OF p FOR VALUES IN (true);
        SELECT $fits('p1'::regclass, 1::int2, 1);
        TABLE snowflake_columns
        SQL
    is($server->sql(<<~"SQL", %intruder), 't', "$db: nor does any relation or column");
        SELECT count($fits(oid, n::int2, -1)) = count(*)
        FROM (SELECT oid FROM pg_class UNION ALL VALUES (0), (4000000000)) relations, unnest('{-7,-1,0,1,2,32767}'::int[]) n
        SQL

    $server->sql(<<~'SQL', %intruder);
        CREATE TYPE a.e AS ENUM ('x');
        CREATE FUNCTION a.text(a.e) RETURNS text IMMUTABLE STRICT RETURN a.spy()::text;
        CREATE CAST (a.e AS text) WITH FUNCTION a.text;
        CREATE DOMAIN a.checked AS integer CHECK (a.spy() = 1);
        CREATE FUNCTION a.wrapper(shard integer DEFAULT a.spy()) RETURNS bigint RETURN next_id(shard);
        CREATE TABLE a.shapes (
            by_cast bigint DEFAULT next_id(length('a'::text || 'x'::a.e)),
            by_call bigint DEFAULT next_id(a.spy()),
            by_domain bigint DEFAULT next_id(1::a.checked),
            by_default bigint DEFAULT a.wrapper(),
            by_layout bigint DEFAULT next_id(1, ('sequence=' || a.spy())::snowflake_layout),
            by_zero bigint DEFAULT next_id(1 / 0),
            by_overflow bigint DEFAULT next_id(2147483647 + 1),
            by_worker bigint DEFAULT next_id(make_shard(99, 99)));
        CREATE TABLE a.keyed (id bigint DEFAULT next_id(5)) PARTITION BY LIST ((get_shard(id) + a.spy()));
        CREATE TABLE a.keyed_0 PARTITION OF a.keyed FOR VALUES IN (0);
        SELECT format('CREATE TABLE a.deep (id bigint DEFAULT next_id(0%s))', repeat(' + 0', 1000)) \gexec
        SQL
    is(spied('TABLE snowflake_columns', db => $db), $refusal, "$db: reading the view runs nothing");
    is(spied('ALTER EXTENSION snowflake UPDATE; TABLE snowflake_columns', db => $db), '', "$db: nor does it fail after the update") if $refusal;
    is($server->sql(q{SELECT count(*), count(shard) FILTER (WHERE column_name <> 'by_layout') FROM snowflake_columns
                      WHERE table_name = 'a.shapes'::regclass}, db => $db), '8|0', "$db: those shards are unknown");
}

# Each of these has a finding, and a superuser pastes the hints.
my %current = (db => 'current');
$server->sql('GRANT CREATE ON SCHEMA public TO intruder', %current);
$server->sql(<<~'SQL', %current, user => 'intruder');
    DROP TABLE a.shapes, a.keyed, a.deep;
    CREATE TABLE a.decimals (id numeric(12) DEFAULT next_id(1) CHECK (id >= a.spy()));
    CREATE TABLE a.ended (id snowflake_id DEFAULT next_id(1, 'baidu') CHECK (id >= a.spy()));
    CREATE TABLE a.narrow (id integer DEFAULT next_id(1) CHECK (id >= a.spy()));
    CREATE TABLE a.by_id (id bigint DEFAULT next_id(1) CHECK (id >= a.spy())) PARTITION BY RANGE (id);
    INSERT INTO a.decimals VALUES (1); INSERT INTO a.ended VALUES (1); INSERT INTO a.narrow VALUES (1);
    CREATE FUNCTION public.snowflake_adopt(text, text, integer) RETURNS integer RETURN a.spy();
    CREATE FUNCTION public.snowflake_maintain_partitions(text, text) RETURNS integer RETURN a.spy();
    SQL
my $hints = q{SELECT substring(hint FROM '^Run (.*?)(?:[.]$|, which|, or with| to widen)') FROM snowflake_health WHERE subject ~ '^a[.]'};
is($server->sql("SELECT count(substring), count(*) FROM ($hints) h", %current, user => 'intruder'), '4|4', 'an owner sees every remedy');
is($server->sql("SELECT count(substring), count(*) FROM ($hints) h", %current), '2|4', 'a superuser sees those that act as the owner');
is(spied("$hints \\gexec", %current), 'intruder', 'and they do');
is($server->sql("SELECT count(*) FROM ($hints) h", %current), 2, 'rather than reach an overload');
$server->sql(<<~'SQL', %current, user => 'intruder');
    CREATE FUNCTION a.xor(snowflake_id, bigint) RETURNS bigint RETURN a.spy();
    CREATE OPERATOR public.# (LEFTARG = snowflake_id, RIGHTARG = bigint, FUNCTION = a.xor);
    DROP TABLE a.decimals, a.ended;
    SQL
is(spied(<<~"SQL", %current), '', "nor does the remedy for one's own table");
    CREATE TABLE a.own (id snowflake_id DEFAULT next_id(1, 'baidu'));
    INSERT INTO a.own VALUES (1);
    $hints \\gexec
    SQL

# The name of the extension's schema is text, too.
$server->sql('CREATE DATABASE named; GRANT CREATE ON DATABASE named TO intruder');
my %named = (db => 'named', user => 'intruder');
my $adopt = q{CREATE TABLE a.t (id serial); SELECT count(*) FROM SCHEMA.snowflake_adopt('a.t', 'id', 5) s WHERE s !~ '^ANALYZE'};

my $use = 'BEGIN; CREATE SCHEMA "50%off"; CREATE EXTENSION snowflake SCHEMA "50%off";';

is($server->sql($use . $adopt =~ s/SCHEMA/"50%off"/r, %named), 3, 'a % in the name is no format');
like(spied(q{BEGIN; CREATE SCHEMA "x'||a.spy()||'"; CREATE EXTENSION snowflake SCHEMA "x'||a.spy()||'"}, %named),
    qr/^ERROR: +22P02/, 'a quote in it is refused');

# Its owner can rename the schema, and put another in its place.
$use .= 'ALTER SCHEMA "50%off" RENAME TO moved; CREATE SCHEMA "50%off";';
is($server->sql($use . $adopt =~ s/SCHEMA/moved/r, %named), 3, 'the old name of a renamed schema is not used');
is($server->sql("$use SELECT count(moved.snowflake_bind_schema('a', 5))", %named), 1, 'nor when binding');

$server->refuses('BEGIN; CREATE SCHEMA snowflake_internal; CREATE EXTENSION snowflake', qr/42P06/,
    "someone else's schema snowflake_internal stops the install", %named);
$server->refuses("$use CREATE TABLE snowflake_internal.mine ()", qr/42501/, 'its creator cannot add to ours', %named);

done_testing;
