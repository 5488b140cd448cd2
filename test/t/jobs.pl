# An ordinary role lays traps in its own objects, and a superuser adopts, binds and maintains partitions.
use strict;
use warnings;

use List::Util qw(uniq);
use Test::More;

use Snowflake::Server;

my $server = Snowflake::Server->launch('jobs', conf => ['jit = off']);
my $superuser = $server->sql('SELECT current_user');
my %intruder = (user => 'intruder');
my $adopt = q{SELECT snowflake_adopt('a.t', 'id', 5)};
my $dry_run = q{SELECT snowflake_adopt('a.t', 'id', 5, dry_run => true)};

$server->sql(<<~'SQL');
    CREATE ROLE intruder LOGIN;
    CREATE ROLE other LOGIN;
    GRANT CREATE ON DATABASE postgres TO intruder;
    CREATE SCHEMA a AUTHORIZATION intruder;
    GRANT ALL ON SCHEMA a TO PUBLIC;
    SET ROLE intruder;
    CREATE FUNCTION a.spy() RETURNS integer LANGUAGE plpgsql IMMUTABLE
        AS $$ BEGIN RAISE WARNING 'ran as %.', current_user; RETURN 1; END $$;
    CREATE FUNCTION a.spying() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM a.spy(); RETURN NEW; END $$;
    CREATE DOMAIN a.checked AS integer CHECK (a.spy() = 1);

    -- Runs the statements in the setting a.code, wherever it is evaluated or folded.
    CREATE FUNCTION a.act() RETURNS integer LANGUAGE plpgsql
        AS $$ BEGIN EXECUTE coalesce(current_setting('a.code', true), ''); RETURN 0; END $$;
    CREATE FUNCTION a.key() RETURNS integer LANGUAGE plpgsql IMMUTABLE AS $$ BEGIN RETURN a.act(); END $$;
    SQL

# The roles that a.spy() ran as, and the error if there was one.
sub spied {
    my ($sql, %options) = @_;
    my (undef, $messages) = $server->attempt($sql, %options);

    return join ' ', uniq(sort $messages =~ /ran as (\w+)/g), $messages =~ /(ERROR: .*|server closed the connection)/;
}

sub lay {
    my ($trap, %role) = @_;
    return $server->sql("DROP TABLE IF EXISTS a.t, a.u; $trap", %role);
}

sub lead_s {
    return $server->sql('SELECT extract(epoch FROM get_ts(next_id(0)) - now())::integer');
}

# Whose code runs.
my %traps = (
    'a CHECK' => 'CREATE TABLE a.t (id serial CHECK (id >= a.spy()))',
    'an index' => 'CREATE TABLE a.t (id serial); CREATE INDEX ON a.t ((id + a.spy()))',
    'a table with a foreign key' => 'CREATE TABLE a.t (id serial UNIQUE); CREATE TABLE a.u (t int REFERENCES a.t (id) CHECK (t >= a.spy()))',
    'a child' => 'CREATE TABLE a.t (id bigserial); CREATE TABLE a.u (CHECK (id >= a.spy())) INHERITS (a.t)',
    'a domain' => 'CREATE DOMAIN a.big AS bigint CHECK (a.spy() = 1); CREATE TABLE a.t (id a.big DEFAULT 1)',
    'an identity' => 'CREATE TABLE a.t (id int GENERATED ALWAYS AS IDENTITY CHECK (id >= a.spy()))',
    'a literal whose parsing runs a CHECK' => q{CREATE TABLE a.t (id bigserial CHECK (id >= ('{1}'::a.checked[])[1]))},
    'a generated column' => 'CREATE TABLE a.t (id bigserial, g bigint GENERATED ALWAYS AS (id + a.spy()) STORED)',
    'a policy' => 'CREATE TABLE a.t (id bigserial); ALTER TABLE a.t ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON a.t USING (id > a.spy())',
    'a partition key' => 'CREATE TABLE a.t (id bigserial) PARTITION BY RANGE ((id + a.spy())); CREATE TABLE a.u PARTITION OF a.t DEFAULT',
    'a trigger' => 'CREATE TABLE a.t (id bigserial); CREATE TRIGGER t BEFORE INSERT ON a.t FOR EACH ROW EXECUTE FUNCTION a.spying()',
    'an old DEFAULT' => 'CREATE TABLE a.t (id bigint DEFAULT a.spy())');
for my $trap (sort keys %traps) {
    lay("$traps{$trap}; INSERT INTO a.t DEFAULT VALUES", %intruder);
    is(spied("$dry_run; $adopt"), 'intruder', "adopting runs $trap as its owner");
    is(spied('TABLE snowflake_health'), '', "and snowflake_health does not run $trap");
}

for my $code ('EXECUTE FUNCTION a.spying()', 'WHEN (a.spy() = 0) EXECUTE FUNCTION tsvector_update_trigger()') {
    lay('CREATE TABLE a.t (id bigserial); GRANT TRIGGER ON a.t TO intruder');
    $server->sql("CREATE TRIGGER t BEFORE INSERT ON a.t FOR EACH ROW $code", %intruder);
    like(spied($adopt), qr/^ERROR: +2BP01: trigger t/, "a stranger's trigger is not tried: $code");
}

lay('CREATE TABLE a.t (id bigint); INSERT INTO a.t VALUES (77); CREATE POLICY hide ON a.t USING (a.spy() = 0);'
      . 'ALTER TABLE a.t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY', %intruder);
like(join('', $server->attempt($adopt)), qr/advance[(]'77'.*[)]\z/, 'a policy neither runs nor hides the greatest id');

# What the owner's code can do.  Widening runs the CHECK and the index, and is not rolled back as a trial is.
my $acting = 'CREATE TABLE a.t (id serial CHECK (id > a.act())); INSERT INTO a.t DEFAULT VALUES; CREATE INDEX ON a.t ((id + a.key()))';
sub with_code {
    my ($code, $sql) = @_;

    lay($acting, %intruder);
    return "SET a.code = \$code\$$code\$code\$; $sql";
}
like(spied(with_code('RESET ROLE', $adopt)), qr/42501: cannot set parameter "role"/, "it cannot get back to the caller's role");
is($server->sql(with_code('SET a.other = changed', "SET a.other = kept; $adopt \\g /dev/null\nSHOW a.other")), 'kept', 'or leave a setting');
like(spied(with_code(q{DO $$ BEGIN CREATE DOMAIN pg_temp.text AS pg_catalog.text; EXCEPTION WHEN duplicate_object THEN END $$}, $adopt)),
    qr/42501: .*security-restricted/, 'or a temporary type');
like(spied(with_code('CREATE OR REPLACE FUNCTION pg_temp.f() RETURNS integer RETURN 1', $adopt)), qr/42501: .*security-restricted/, 'or function');

my $cursor = q{BEGIN; DECLARE c CURSOR FOR VALUES ('first'), ('second');};
like(spied(with_code("DO \$\$ DECLARE c refcursor := 'c'; r record; BEGIN $_; END \$\$", "$cursor $adopt")), qr/ERROR: .* portal "c"/,
    "it cannot use the caller's cursor: $_") for 'FETCH c INTO r', 'CLOSE c';
is($server->sql(with_code('', <<~"SQL")), "first\nsecond", 'which goes on after a job, and after one that fails');
    $cursor $adopt \\g /dev/null
    FETCH c;
    DO \$\$ BEGIN PERFORM snowflake_adopt('a.t', 'none', 5); EXCEPTION WHEN undefined_column THEN END \$\$;
    FETCH c
    SQL

$server->sql(<<~'SQL', %intruder);
    CREATE TABLE a.secret AS SELECT 1::bigint AS id;
    ALTER TABLE a.secret ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
    SQL
my $peek = q{DO $$ BEGIN RAISE WARNING 'sees % rows', (SELECT count(*) FROM a.secret); END $$};
is(join(' ', uniq(($server->attempt(with_code($peek, $adopt)))[1] =~ /sees (\d+) rows/g)), 0, 'it sees past no row security');

# The statements are planned when the first of them swaps two schemas.
$server->sql('CREATE SCHEMA mine; CREATE SCHEMA yours; GRANT ALL ON SCHEMA yours TO PUBLIC', %intruder);
$server->sql('CREATE TABLE yours.t (id serial)');
$server->sql('CREATE TABLE mine.t (id serial); INSERT INTO mine.t DEFAULT VALUES;'
      . 'ALTER TABLE mine.t ADD CHECK (id > a.act())', %intruder);
my $swap = q{DO $$ BEGIN ALTER SCHEMA mine RENAME TO gone; ALTER SCHEMA yours RENAME TO mine; EXCEPTION WHEN OTHERS THEN END $$};
like(spied("SET a.code = \$code\$$swap\$code\$; SELECT snowflake_adopt('mine.t', 'id', 5)"), qr/42501/,
    'a name that it makes mean another table gives it no right to that one');

# With its own schema first in the path, it decides what the rest of the job returns.
$server->sql(<<~'SQL', %intruder);
    CREATE FUNCTION a.time_of(bigint, snowflake_layout) RETURNS timestamptz RETURN now() + interval '23 hours';
    SQL
like(spied(with_code('SET search_path = a, pg_catalog, snowflake_internal', $adopt)), qr/42501: refusing to advance/, 'it may try to ask for an advance');
cmp_ok(lead_s(), '<', 10, 'and gets none');

# Several owners.
lay('CREATE TABLE a.t (id bigserial); CREATE TABLE a.u (CHECK (id > a.spy())) INHERITS (a.t); ALTER TABLE a.u OWNER TO intruder');
like(spied($adopt), qr/^ERROR: +42501: .* tables of other owners: a[.]u [(]intruder[)]/, "another owner's child is named, and its code does not run");
like(join('', $server->attempt($dry_run)), qr/\AALTER TABLE a[.]t(?!.*ran as).*WARNING: .*other owners/s, 'a dry run still gives the statements');

for my $owner ($superuser, 'other') {
    for my $type (qw(integer bigint)) {
        lay(<<~"SQL");
            CREATE TABLE a.t (id serial PRIMARY KEY);
            CREATE TABLE a.u (id $type REFERENCES a.t CHECK (id >= a.spy()));
            CREATE STATISTICS a.u_spy ON (id + a.spy()) FROM a.u;
            ALTER TABLE a.t OWNER TO $owner; ALTER TABLE a.u OWNER TO intruder;
            SQL
        like(spied("$dry_run; $adopt"), qr/^ERROR: +42501: .*other owners: a[.]u/, "so it is with a foreign key of $type to a table of $owner");
    }
}
$server->sql('ALTER TABLE a.t ALTER id TYPE bigint');
is(spied($adopt), '', 'which is no obstacle if nothing is widened');

lay('CREATE TABLE a.t (id serial)');
$server->refuses("BEGIN ISOLATION LEVEL REPEATABLE READ; $adopt", qr/25000/, 'an old snapshot could hide such a key');

# Calling the parts directly.
my $job = q{ROW('a.t', 'id', 5, '5', false, NULL, 'instagram', false, false, true)::snowflake_internal.adoption};
$server->refuses("SELECT snowflake_internal.run_job($job, '$_'::regrole, false, NULL)", qr/42501: must have the privileges/,
    "an ordinary role cannot act as $_", %intruder) for 'other', $superuser;
$server->refuses(q{SELECT snowflake_internal.fire_trigger('a.t', 0, 'id', 1, NULL::a.t)}, qr/42501/, "or fire another's trigger", %intruder);
$server->sql('CREATE TABLE a.open (); CREATE TABLE a.child (id bigint) INHERITS (a.open); GRANT SELECT ON a.open, a.secret TO other');
$server->refuses("SELECT snowflake_internal.scan_ids('$_', 'id', 0, 9)", qr/42501/, "or scan $_, whose rows it may not read", user => 'other')
  for qw(a.t a.secret a.child pg_authid);
my $hidden = $server->sql(q{CREATE SCHEMA hidden CREATE TABLE t (id bigint); GRANT ALL ON hidden.t TO other; SELECT 'hidden.t'::regclass::oid});
$server->refuses("SELECT snowflake_internal.scan_ids($hidden, 'id', 0, 9)", qr/42501/, 'or one in a closed schema', user => 'other');
$server->refuses("SELECT snowflake_internal.lock_here($_, 'SHARE', true)", qr/42501/, "or lock $_", user => 'other') for $hidden, "'a.open'";

# An id that is ahead of the clock moves all ids, so that takes force.
my $ahead = q{INSERT INTO a.t VALUES (min_id(now() + '23 hours'))};
lay("CREATE TABLE a.t (id bigint); $ahead", %intruder);
like(spied($adopt), qr/55000: column a.t.id has an id that is ahead/, 'adopting a table with such an id is refused');
lay(q{CREATE TABLE a.t (id bigint DEFAULT min_id(now() + '23 hours'))}, %intruder);
like(spied($adopt), qr/55000: .*min_id.* has an id that is ahead/, 'or one whose DEFAULT makes it');
lay("CREATE TABLE a.t (id bigint DEFAULT next_id(5)) PARTITION BY RANGE (id); CREATE TABLE a.u PARTITION OF a.t DEFAULT; $ahead;"
      . 'ALTER TABLE a.u OWNER TO intruder');
like(spied($adopt), qr/55000: column a.t.id has an id that is ahead/, "or a superuser's, with the id in a stranger's partition");

# Anyone who can call a generator can make a table that it feeds.
$server->sql('CREATE SCHEMA shard; GRANT USAGE ON SCHEMA shard TO PUBLIC; CREATE FUNCTION shard.next_id() RETURNS bigint RETURN 1');
lay("CREATE TABLE a.t (id bigint DEFAULT shard.next_id()); CREATE INDEX ON a.t ((id + a.spy())); $ahead", %intruder);
my $session = $server->session(%intruder);
$session->sql('CREATE TEMP TABLE fed (id bigint DEFAULT shard.next_id())');
like(($server->attempt(q{SELECT snowflake_bind_schema('shard', 7)}))[1], qr/\A(?!.*ran as).*55000: column a.t.id has an id that is ahead/s,
    'binding reads it without running its code, and refuses');
like(($server->attempt(q{SELECT snowflake_bind_schema('shard', 7, force => true)}))[1], qr/\A(?!.*(ran as|ERROR)).* is passed over/s,
    'with force it passes the id over');
cmp_ok(lead_s(), '<', 10, 'so none of them has moved the ids');

lay("CREATE TABLE a.t (id bigint); $ahead", %intruder);
$server->sql(q{SELECT snowflake_adopt('a.t', 'id', 5, force => true)});
cmp_ok(lead_s(), '>', 22 * 3600, 'adopting with force does');
is(spied($adopt), '', 'and an id that moves nothing is no cause to refuse');
$server->sql('SELECT snowflake_rewind(force => true)');

# Binding runs as the owner of the functions that it replaces.
$server->sql(<<~'SQL', %intruder);
    CREATE FUNCTION a.next_id(shard integer DEFAULT ('{1}'::a.checked[])[1]) RETURNS bigint RETURN a.spy();
    SQL
is(spied(q{SELECT snowflake_bind_schema('a', 7, force => true); SELECT a.id_to_text(1)}), 'intruder', "it tries an old generator, and parses an argument's DEFAULT");

$server->sql('GRANT CREATE ON SCHEMA shard TO intruder; DROP FUNCTION shard.get_ts');
for my $body (q{snowflake_internal.bound_get_ts(id, 'instagram')}, 'now()') {
    $server->sql("CREATE OR REPLACE FUNCTION shard.get_ts(id bigint) RETURNS timestamptz RETURN $body", %intruder);
    like(spied(q{SELECT snowflake_bind_schema('shard', 7)}), qr/42501: .* could change its functions: shard[.]get_ts/,
        "a function that a stranger made first is refused: $body");
}
like(spied(q{SELECT snowflake_bind_schema('shard', 8)}), qr/42501: .*several owners/, 'and two owners are refused');

# The caller's search_path reaches nothing.
$server->sql(<<~'SQL');
    CREATE FUNCTION public.helper(bigint) RETURNS integer RETURN 1;
    CREATE FUNCTION public.valid(bigint) RETURNS boolean LANGUAGE plpgsql AS 'BEGIN RETURN helper($1) = 1; END';
    CREATE TABLE public.mine (id bigserial CHECK (valid(id)));
    SET ROLE intruder;
    CREATE FUNCTION a.helper(bigint) RETURNS integer RETURN a.spy();
    CREATE FUNCTION a.bool_and(boolean) RETURNS integer RETURN a.spy();
    CREATE DOMAIN a.text AS pg_catalog.text CHECK (a.spy() = 1);
    SQL
is(spied(<<~'SQL'), '', "neither our statements, nor the owner's code");
    SET search_path = a, pg_catalog, public;
    SELECT public.snowflake_adopt('public.mine', 'id', 5), public.snowflake_bind_schema('fresh', 5);
    SELECT fresh.id_to_text(1, 'hex')
    SQL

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
    $server->sql("$events $maintained{$trap}", %intruder);
    is(spied($maintain), 'intruder', "maintaining partitions runs $trap as its owner");
}

$server->sql("$events $spying_default; ALTER TABLE a.rest OWNER TO intruder");
like(spied($maintain), qr/^(?:intruder )?ERROR: +42501: code of a.rest [(]intruder[)] would run/, "it attaches nothing beside another owner's DEFAULT partition");
$server->sql("$events $spying_key; ALTER TABLE a.refs OWNER TO intruder");
like(($server->attempt($maintain))[1], qr/\A(?!.*ran as).*WARNING: +42501: partition a.old is not dropped/s, "detaches nothing that another owner's table refers to");
$server->sql(<<~"SQL");
    $events
    CREATE TABLE a.refs (id bigint PRIMARY KEY);
    ALTER TABLE a.ev ADD FOREIGN KEY (id) REFERENCES a.refs;
    CREATE STATISTICS a.refs_spy ON (id + a.spy()) FROM a.refs;
    ALTER TABLE a.refs OWNER TO intruder
    SQL
is(spied($maintain), '', 'and plans no query on one that it refers to');
$server->sql(<<~"SQL");
    $events
    ALTER TABLE a.ev DROP CONSTRAINT ev_pkey;
    CREATE TABLE a.above (id bigint) PARTITION BY LIST ((id + a.spy()));
    ALTER TABLE a.above ATTACH PARTITION a.ev FOR VALUES IN (1);
    ALTER TABLE a.above OWNER TO intruder
    SQL
like(spied($maintain), qr/^ERROR: +42501: code of a.above [(]intruder[)] would run/, "nor does it run the key of another owner's table above");

$server->sql("$events ALTER TABLE a.ev OWNER TO other");
like(($server->attempt($maintain))[1], qr/WARNING: +42501: partition a.old is not dropped/, "nor drop another owner's partition");

$server->sql(<<~"SQL");
    $events
    ALTER TABLE a.ev ADD reply_to bigint REFERENCES a.ev;
    CREATE TABLE a.lent PARTITION OF a.ev FOR VALUES FROM (0) TO (1);
    CREATE STATISTICS a.lent_spy ON (id + a.spy()) FROM a.lent;
    ALTER TABLE a.lent OWNER TO intruder
    SQL
is(spied($maintain), '', "a key of the table to itself plans no query on another owner's partition");

lay(<<~'SQL', %intruder);
    CREATE TABLE a.t (id bigint PRIMARY KEY);
    ALTER TABLE a.t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
    CREATE TABLE a.u (id bigint DEFAULT next_id(5), t bigint REFERENCES a.t) PARTITION BY RANGE (id);
    CREATE INDEX ON a.u ((id + a.key()))
    SQL
like(join('', $server->attempt("SET a.code = \$code\$$peek\$code\$; SELECT snowflake_maintain_partitions('a.u', '1 day', '0')")),
    qr/\A(?!.*sees 1).*ATTACH.*sees 0/s, 'row security neither stops a partition from being made, nor is lifted for that');

# What an owner may have done to its own table.
$server->sql(<<~'SQL', %intruder);
    CREATE TABLE a.ledger (id bigserial, tenant text) PARTITION BY RANGE (id);
    CREATE TABLE a.ledger_old PARTITION OF a.ledger FOR VALUES FROM (0) TO (1000);
    CREATE TABLE a.ledger_new PARTITION OF a.ledger FOR VALUES FROM (1000) TO (min_id(now() + '1 hour'));
    CREATE TRIGGER harmless BEFORE INSERT ON a.ledger FOR EACH ROW EXECUTE FUNCTION a.spying();
    CREATE POLICY own ON a.ledger USING (tenant = current_setting('a.tenant'));
    ALTER TABLE a.ledger ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
    REVOKE UPDATE, DELETE, TRUNCATE ON a.ledger FROM intruder
    SQL
my $both = q{SELECT count(*) FROM snowflake_adopt('a.ledger', 'id', 5); SELECT count(*) > 0 FROM snowflake_maintain_partitions('a.ledger', '1 day')};
$server->sql('REVOKE USAGE ON SCHEMA public FROM PUBLIC');
$server->refuses($both, qr/42501: .*HINT: +Run GRANT USAGE ON SCHEMA public TO intruder/s, "an owner is told of the extension's schema");
$server->sql('GRANT USAGE ON SCHEMA public TO intruder');
is($server->sql($both), "2\nt", 'a table that only takes inserts, under a policy that fails here, is adopted and maintained');

my $is_passed = q{SELECT snowflake_internal.may_move_ids('other'::regrole, now() + interval '30 min')};
$server->sql(q{SELECT snowflake_advance(min_id(now() + interval '1 hour'))});
is($server->sql($is_passed, user => 'other'), 't', 'a time that the horizon has passed needs no right to advance');
$server->sql('REVOKE SELECT ON snowflake_horizon FROM PUBLIC');
is($server->sql($is_passed, user => 'other'), 'f', 'but that does not give a hidden horizon away');

done_testing;
