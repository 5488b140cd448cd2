# An ordinary role lays traps in its own objects, and a superuser reads, adopts, binds and maintains partitions.
use strict;
use warnings;

use List::Util qw(uniq);
use Test::More;

use Snowflake::Installation;

my $release = Snowflake::Installation::release_1_0();
my $installation = Snowflake::Installation->new;
my $server = $installation->launch('hostile', bare => 1, conf => ['jit = off']);
my $superuser = $server->sql('SELECT current_user');

$server->sql('CREATE ROLE intruder LOGIN; CREATE ROLE other LOGIN');
$server->sql(<<~'SQL', db => 'template1');
    CREATE SCHEMA a AUTHORIZATION intruder;
    GRANT ALL ON SCHEMA a TO PUBLIC;
    SET ROLE intruder;
    CREATE FUNCTION a.spy() RETURNS integer LANGUAGE plpgsql IMMUTABLE
        AS $$ BEGIN RAISE WARNING 'ran as %.', current_user; RETURN 1; END $$;
    SQL

my %versions = (current => '', fixed => q{VERSION '1.0'});
my @databases = (qw(current fixed), $release ? 'released' : ());
$server->sql("CREATE DATABASE $_ OWNER other") for @databases;
$server->sql('CREATE EXTENSION snowflake', db => 'released') if $release;
$installation->install;
$server->sql("CREATE EXTENSION snowflake $versions{$_}", db => $_) for keys %versions;

# The roles that a.spy() ran as, and the error if there was one.
sub spied {
    my ($sql, %options) = @_;
    my (undef, $messages) = $server->attempt($sql, %options);

    return join ' ', uniq(sort $messages =~ /ran as (\w+)/g), $messages =~ /(ERROR: .*|server closed the connection)/;
}

# What the library closes by itself, and so before any update.
for my $db (@databases) {
    my %intruder = (db => $db, user => 'intruder');
    my $fits = $db eq 'current' ? 'snowflake_internal.fits_partition' : 'snowflake_fits_partition';

    $server->sql(<<~'SQL', db => $db);
        CREATE SCHEMA private;
        CREATE FUNCTION private.bucket(bigint) RETURNS bigint LANGUAGE sql IMMUTABLE AS 'SELECT abs($1) % 4';
        CREATE TABLE private.p (id bigint DEFAULT next_id(5)) PARTITION BY LIST (private.bucket(id));
        CREATE TABLE private.p0 PARTITION OF private.p FOR VALUES IN (0);
        SQL
    is(spied(<<~"SQL", %intruder), '', "$db: the caller's search_path does not reach a partition key");
        CREATE FUNCTION a.abs(bigint) RETURNS bigint IMMUTABLE RETURN a.spy();
        SET search_path = a, pg_catalog, public;
        SELECT $fits(oid, 1::int2, 0) FROM pg_class WHERE relname = 'p0';
        TABLE snowflake_columns
        SQL

    is(spied(<<~"SQL", %intruder), '', "$db: a key that needs a real call does not crash the server");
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
    is(spied('TABLE snowflake_columns', db => $db), '', "$db: reading the view runs nothing, and does not fail");
    is($server->sql(q{SELECT count(*), count(shard) FILTER (WHERE column_name <> 'by_layout') FROM snowflake_columns
                      WHERE table_name = 'a.shapes'::regclass}, db => $db), '8|0', "$db: those shards are unknown");
}

# What takes the scripts' fixes as well.
for my $db (qw(current fixed)) {
    my %intruder = (db => $db, user => 'intruder');
    my %traps = (
        'a CHECK' => 'CREATE TABLE a.t (id serial CHECK (id >= a.spy()))',
        'an index' => 'CREATE TABLE a.t (id serial); CREATE INDEX ON a.t ((id + a.spy()))',
        'a partial index, when nothing is widened' => 'CREATE TABLE a.t (id bigserial); CREATE INDEX ON a.t (id) WHERE id >= a.spy()',
        'statistics' => 'CREATE TABLE a.t (id bigserial); CREATE STATISTICS a.s ON (id + a.spy()) FROM a.t',
        'a table with a foreign key' => 'CREATE TABLE a.t (id serial UNIQUE); CREATE TABLE a.u (t int REFERENCES a.t (id) CHECK (t >= a.spy()))',
        'a child' => 'CREATE TABLE a.t (id bigserial); CREATE TABLE a.u () INHERITS (a.t); CREATE INDEX ON a.u ((id + a.spy()))');

    for my $trap (sort keys %traps) {
        $server->sql("DROP TABLE IF EXISTS a.t, a.u; $traps{$trap}; INSERT INTO a.t DEFAULT VALUES", %intruder);
        is(spied(q{SELECT snowflake_adopt('a.t', 'id', 5)}, db => $db), 'intruder', "$db: adopting runs $trap as its owner");
    }

    my %more = (
        'a partition key' => 'CREATE TABLE a.t (id bigserial, k int) PARTITION BY LIST ((k + a.spy())); CREATE TABLE a.u PARTITION OF a.t DEFAULT',
        'a domain' => 'CREATE DOMAIN a.big AS bigint CHECK (a.spy() = 1); CREATE TABLE a.t (id a.big)',
        'a narrow domain' => 'CREATE TABLE a.t (id a.checked); INSERT INTO a.t VALUES (1)',
        'an identity' => 'CREATE TABLE a.t (id int GENERATED ALWAYS AS IDENTITY CHECK (id >= a.spy())); CREATE INDEX ON a.t ((id + a.spy()))',
        'a generated column' => 'CREATE TABLE a.t (id serial, g int GENERATED ALWAYS AS (a.spy()) STORED); INSERT INTO a.t DEFAULT VALUES');
    for my $trap (sort keys %more) {
        $server->sql("DROP TABLE IF EXISTS a.t, a.u; $more{$trap}", %intruder);
        like(spied(q{SELECT snowflake_adopt('a.t', 'id', 5)}, db => $db), qr/^(?:intruder)?$/, "$db: nor $trap as anyone else");
    }

    $server->sql(<<~'SQL', %intruder);
        CREATE FUNCTION a.escape() RETURNS integer LANGUAGE plpgsql IMMUTABLE
            AS $$ BEGIN PERFORM set_config(current_setting('a.name'), 'none', false); RETURN 1; END $$;
        SET a.name = 'a.other';
        CREATE TABLE a.escaping (id bigserial);
        CREATE INDEX ON a.escaping ((id + a.escape()));
        SQL
    like(spied(q{SET a.name = role; SELECT snowflake_adopt('a.escaping', 'id', 5)}, db => $db), qr/42501: cannot set parameter "role"/,
        "$db: the owner's code cannot get back to the caller's role");
    is($server->sql(q{SET a.name = 'a.other'; SET a.other = kept; SELECT FROM snowflake_adopt('a.escaping', 'id', 5); SHOW a.other}, db => $db),
        'kept', "$db: or leave a setting in the caller's session");
    my $act = q{SELECT snowflake_internal.execute_as('%s'::regrole, 'SELECT a.spy()')};
    like(spied(sprintf($act, 'other'), %intruder), qr/^ERROR: +42501/, "$db: an ordinary role cannot act as another");
    is(spied(sprintf($act, $superuser), %intruder), 'intruder', "$db: or as a superuser");

    $server->sql(<<~'SQL', %intruder);
        CREATE TABLE a.guarded (id bigint);
        INSERT INTO a.guarded VALUES (77);
        ALTER TABLE a.guarded ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
        CREATE POLICY hide ON a.guarded USING (a.spy() = 0);
        SQL
    like(join('', $server->attempt(q{SELECT snowflake_adopt('a.guarded', 'id', 5)}, db => $db)), qr/advance[(]'77'.*[)]\z/,
        "$db: a policy neither runs nor hides a row from a superuser");

    $server->sql(<<~'SQL', db => $db);
        CREATE TABLE a.parent (id serial UNIQUE);
        CREATE TABLE a.child () INHERITS (a.parent);
        CREATE TABLE a.referrer (id integer REFERENCES a.parent (id));
        ALTER TABLE a.parent OWNER TO other; ALTER TABLE a.child OWNER TO intruder; ALTER TABLE a.referrer OWNER TO intruder;
        SQL
    $server->refuses(q{SELECT snowflake_adopt('a.parent', 'id', 5)}, qr/42501: .*a[.]parent and a[.]child have different owners/,
        "$db: one statement does not widen the tables of two owners", db => $db);
    $server->refuses(q{DROP TABLE a.child; SELECT snowflake_adopt('a.parent', 'id', 5)}, qr/42501: .*acting as role "intruder"/s,
        "$db: a foreign key is made again with its owner's rights", db => $db);
    $server->sql(q{GRANT REFERENCES ON a.parent TO intruder; SELECT snowflake_adopt('a.parent', 'id', 5)}, db => $db);
    is($server->sql('SELECT pg_typeof(max(id)) FROM a.referrer', db => $db), 'bigint', "$db: and is then widened");

    # PostgreSQL would check these keys with one query on both tables.
    for my $owner ($superuser, 'other') {
        for my $tables ([qw(a.near a.far)], [qw(a.far a.near)]) {
            my ($referenced, $referring) = @{$tables};
            my $name = "$db: a key from $referring to $referenced, of which $owner owns the near one";

            $server->sql(<<~"SQL", db => $db);
                DROP TABLE IF EXISTS a.near, a.far;
                CREATE TABLE $referenced (id serial PRIMARY KEY); INSERT INTO $referenced VALUES (1);
                CREATE TABLE $referring (id integer REFERENCES $referenced); INSERT INTO $referring VALUES (1);
                CREATE STATISTICS a.far_spy ON (id + a.spy()) FROM a.far;
                ALTER TABLE a.near OWNER TO $owner; ALTER TABLE a.far OWNER TO intruder;
                GRANT SELECT, REFERENCES ON a.near, a.far TO PUBLIC;
                SQL
            like(spied("SELECT snowflake_adopt('$referenced', 'id', 5)", db => $db), qr/^(?:intruder)?$/, "$name: each keeps to their own code");
            $server->refuses("INSERT INTO $referring VALUES (5000000000)", qr/23503/, "$name: and it holds", db => $db);
        }
    }

    # Anyone who can call a generator can make a table that it feeds.
    $server->sql('CREATE SCHEMA shard; GRANT USAGE ON SCHEMA shard TO PUBLIC; CREATE FUNCTION shard.next_id() RETURNS bigint RETURN 1', db => $db);
    my $session = $server->session(%intruder);
    $session->sql("CREATE TABLE $_.fed (id bigint DEFAULT shard.next_id()); CREATE INDEX ON $_.fed ((id + a.spy()))") for qw(a pg_temp);
    is(spied(q{SELECT snowflake_bind_schema('shard', 7)}, db => $db), 'intruder', "$db: binding reads a table as its owner");

    $server->sql(<<~'SQL', %intruder);
        CREATE DOMAIN a.list AS integer CHECK (a.spy() = 1);
        CREATE FUNCTION a.next_id(shard integer DEFAULT ('{1}'::a.list[])[1]) RETURNS bigint RETURN 1;
        SQL
    is(spied(q{SELECT snowflake_bind_schema('a', 7)}, db => $db), 'intruder', "$db: and an argument's DEFAULT");

    $server->sql('GRANT CREATE ON SCHEMA shard TO intruder; DROP FUNCTION shard.get_ts', db => $db);
    $server->sql('CREATE FUNCTION shard.get_ts(id bigint) RETURNS timestamptz RETURN now()', %intruder);
    $server->refuses(q{SELECT snowflake_bind_schema('shard', 7)}, qr/WARNING: .* shard[.]get_ts[(]bigint[)] still belongs to role intruder/,
        "$db: binding names a function that someone else made first", db => $db);
}

# Trials, the caller's search_path and snowflake_health, which 1.0 lacks.
my %current = (db => 'current');
$server->sql(<<~'SQL', %current, user => 'other');
    CREATE TABLE a.secret AS SELECT 1 AS n;
    ALTER TABLE a.secret ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
    CREATE VIEW a.window AS TABLE a.secret;
    GRANT SELECT ON a.window TO intruder;
    SQL
is($server->sql(<<~'SQL', %current, user => 'intruder'), '0|0', "acting as oneself does not lift FORCE under another owner's view");
    SELECT snowflake_internal.execute_as('intruder'::regrole, 'SELECT count(*) FROM a.window'),
        snowflake_internal.evaluate_as('intruder'::regrole, 'SELECT count(*)::text FROM a.window', NULL)
    SQL

my %tried = (
    'a CHECK on a wide column' => 'CREATE TABLE a.t (id bigserial CHECK (id >= a.spy()))',
    'a literal whose parsing runs a CHECK' => q{CREATE TABLE a.t (id bigserial CHECK (id > ('{1}'::a.list[])[1]))},
    'a generated column' => 'CREATE TABLE a.t (id bigserial, g bigint GENERATED ALWAYS AS (id + a.spy()) STORED)',
    'a policy' => 'CREATE TABLE a.t (id bigserial); ALTER TABLE a.t ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON a.t USING (id > a.spy())',
    'a partition key' => 'CREATE TABLE a.t (id bigserial) PARTITION BY RANGE ((id + a.spy())); CREATE TABLE a.u PARTITION OF a.t DEFAULT',
    'an old DEFAULT' => 'CREATE TABLE a.t (id bigint DEFAULT extract(year FROM now()) + a.spy())');
for my $trap (sort keys %tried) {
    $server->sql("DROP TABLE IF EXISTS a.t, a.u; $tried{$trap}", %current, user => 'intruder');
    is(spied(q{SELECT snowflake_adopt('a.t', 'id', 5, dry_run => true)}, %current), 'intruder', "a dry run tries $trap as its owner");
    $server->sql('ALTER TABLE a.t ALTER id SET DEFAULT next_id(5)', %current, user => 'intruder');
    is(spied('TABLE snowflake_health', %current), '', "and snowflake_health does not run $trap");
}

$server->sql(<<~'SQL', %current);
    DROP TABLE IF EXISTS a.t, a.u;
    CREATE TABLE a.t (id bigserial, n integer, CHECK (id > n)) PARTITION BY RANGE (id);
    CREATE TABLE a.u PARTITION OF a.t DEFAULT PARTITION BY RANGE ((id + a.spy()));
    CREATE TABLE a.v PARTITION OF a.u DEFAULT;
    ALTER TABLE a.u OWNER TO intruder; ALTER TABLE a.v OWNER TO intruder;
    SQL
like(spied(q{SELECT snowflake_adopt('a.t', 'id', 5, dry_run => true)}, %current), qr/^(?:intruder)?$/, "nor does a trial run another owner's partition key");

# Maintaining partitions makes one for today, and drops a.old.
my $maintain = q{SELECT snowflake_maintain_partitions('a.ev', '1 day', '0', '1 day')};
my $events = <<~'SQL';
    DROP TABLE IF EXISTS a.ev, a.above, a.refs CASCADE;
    CREATE TABLE a.ev (id bigint PRIMARY KEY DEFAULT next_id(5)) PARTITION BY RANGE (id);
    CREATE TABLE a.old PARTITION OF a.ev FOR VALUES FROM (min_id('2020-01-01Z')) TO (min_id('2020-01-02Z'));
    SQL
my $spying_default = 'CREATE TABLE a.rest PARTITION OF a.ev (CHECK (id > a.spy())) DEFAULT';
my $spying_key = 'CREATE TABLE a.refs (id bigint REFERENCES a.ev); CREATE STATISTICS a.refs_spy ON (id + a.spy()) FROM a.refs';
my %maintained = (
    'a CHECK' => 'ALTER TABLE a.ev ADD CHECK (id > a.spy())',
    'an index' => 'CREATE INDEX ON a.ev ((id + a.spy()))',
    'a DEFAULT partition' => $spying_default,
    'a table that refers to it' => $spying_key);
for my $trap (sort keys %maintained) {
    $server->sql("$events $maintained{$trap}", %current, user => 'intruder');
    is(spied($maintain, %current), 'intruder', "maintaining partitions runs $trap as its owner");
}

$server->sql("$events $spying_default; ALTER TABLE a.rest OWNER TO intruder", %current);
like(spied($maintain, %current), qr/^(?:intruder )?ERROR: +42501: a.ev and a.rest have different owners/, "it attaches nothing beside another owner's DEFAULT partition");
$server->sql("$events $spying_key; ALTER TABLE a.refs OWNER TO intruder", %current);
like(($server->attempt($maintain, %current))[1], qr/\A(?!.*ran as).*WARNING: +42501: partition a.old is not dropped/s, "detaches nothing that another owner's table refers to");
$server->sql(<<~"SQL", %current);
    $events
    CREATE TABLE a.refs (id bigint PRIMARY KEY);
    ALTER TABLE a.ev ADD FOREIGN KEY (id) REFERENCES a.refs;
    CREATE STATISTICS a.refs_spy ON (id + a.spy()) FROM a.refs;
    ALTER TABLE a.refs OWNER TO intruder
    SQL
is(spied($maintain, %current), '', 'and plans no query on one that it refers to');
$server->sql(<<~"SQL", %current);
    $events
    ALTER TABLE a.ev DROP CONSTRAINT ev_pkey;
    CREATE TABLE a.above (id bigint) PARTITION BY LIST ((id + a.spy()));
    ALTER TABLE a.above ATTACH PARTITION a.ev FOR VALUES IN (1);
    ALTER TABLE a.above OWNER TO intruder
    SQL
like(spied($maintain, %current), qr/^ERROR: +42501: a.ev and a.above have different owners/, "nor does it run the key of another owner's table above");

$server->sql('CREATE SCHEMA sampled; GRANT ALL ON SCHEMA sampled TO intruder', %current);
$server->sql('CREATE FUNCTION sampled.next_id() RETURNS bigint RETURN extract(year FROM now()) + a.spy()', %current, user => 'intruder');
is(spied(q{SELECT snowflake_bind_schema('sampled', 7)}, %current), 'intruder', 'binding tries an old generator as its owner');

# The intruder's schema has what a superuser's CHECK calls, and what our statements do.
$server->sql(<<~'SQL', %current);
    CREATE FUNCTION public.helper(bigint) RETURNS integer RETURN 1;
    CREATE FUNCTION public.valid(bigint) RETURNS boolean LANGUAGE plpgsql AS 'BEGIN RETURN helper(abs($1)) = 1; END';
    CREATE TABLE public.mine (id serial CHECK (valid(id)));
    INSERT INTO public.mine DEFAULT VALUES;
    SET ROLE intruder;
    CREATE FUNCTION a.max(integer) RETURNS integer RETURN a.spy();
    CREATE DOMAIN a.text AS pg_catalog.text CHECK (a.spy() = 1);
    SQL
my $adopt_mine = q{BEGIN; SELECT public.snowflake_adopt('public.mine', 'id', 5); SELECT public.snowflake_bind_schema('fresh', 5); SELECT fresh.id_to_text(1, 'hex')};
is(spied("SET search_path = a, pg_catalog, public; $adopt_mine", %current), '', "the caller's path applies, but not before pg_catalog");

$server->sql('CREATE FUNCTION a.helper(bigint) RETURNS integer RETURN a.spy()', %current, user => 'intruder');
$server->sql('ALTER DATABASE current SET search_path = a, public', %current, user => 'other');
like(spied($adopt_mine, %current), qr/^ERROR: .*would refuse/, "a path that the database's owner chose does not apply to a superuser's code");
is(spied("SET search_path = public; $adopt_mine", %current), '', 'until the superuser chooses one');
is(spied(<<~'SQL', %current, user => 'intruder'), 'intruder', "it does apply to an ordinary role's own");
    CREATE TABLE a.own (id bigserial CHECK (valid(id)));
    SELECT snowflake_adopt('a.own', 'id', 5)
    SQL
$server->sql(<<~'SQL', %current);
    ALTER DATABASE current RESET search_path;
    CREATE FUNCTION public.migrate() RETURNS SETOF pg_catalog.text SECURITY DEFINER RETURN public.snowflake_adopt('public.mine', 'id', 5);
    SQL
like(spied('SET search_path = a, public; SELECT migrate()', %current, user => 'intruder'), qr/^ERROR: .*would refuse/,
    "nor does that of a SECURITY DEFINER function's caller");

# The name of the extension's schema is text, too.
$server->sql('CREATE DATABASE named; GRANT CREATE ON DATABASE named TO intruder');
my %named = (db => 'named', user => 'intruder');
my $adopt = q{CREATE TABLE a.t (id serial); SELECT count(*) FROM SCHEMA.snowflake_adopt('a.t', 'id', 5) s WHERE s !~ '^ANALYZE'};

for my $version (qw(1.0 1.2)) {
    my $use = qq{BEGIN; CREATE SCHEMA "50%off"; CREATE EXTENSION snowflake SCHEMA "50%off" VERSION '$version';};

    is($server->sql($use . $adopt =~ s/SCHEMA/"50%off"/r, %named), 3, "$version: a % in the name is no format");
    like(spied(qq{BEGIN; CREATE SCHEMA "x'||a.spy()||'"; CREATE EXTENSION snowflake SCHEMA "x'||a.spy()||'" VERSION '$version'}, %named),
        qr/^ERROR: +22P02/, "$version: a quote in it is refused");

    # Its owner can rename the schema, and put another in its place.
    $use .= 'ALTER SCHEMA "50%off" RENAME TO moved; CREATE SCHEMA "50%off";';
    like(join('', $server->attempt($use . $adopt =~ s/SCHEMA/moved/r, %named)), $version eq '1.0' ? qr/55000: .* renamed/ : qr/\A3\z/,
        "$version: the old name of a renamed schema is not used");
    like(join('', $server->attempt("$use SELECT count(moved.snowflake_bind_schema('a', 5))", %named)),
        $version eq '1.0' ? qr/55000: .* renamed/ : qr/\A1\z/, "$version: nor when binding");

    $server->refuses("BEGIN; CREATE SCHEMA snowflake_internal; CREATE EXTENSION snowflake VERSION '$version'", qr/42P06/,
        "$version: someone else's schema snowflake_internal stops the install", %named);
    $server->refuses("$use CREATE TABLE snowflake_internal.mine ()", qr/42501/, "$version: its creator cannot add to ours", %named);
}

done_testing;
