# examples/move_edition.sh, between a server with the library and one without.
use strict;
use warnings;

use IPC::Run qw(run);
use PostgreSQL::Test::Utils;
use Test::More;

use Snowflake::Installation;
use Snowflake::Manual;
use Snowflake::Portable;
use Snowflake::Server;
use Snowflake::Witness;

plan skip_all => 'make test-all runs this' if !$ENV{THOROUGH};

my $full = Snowflake::Server->launch('full', bare => 1);
my $managed = Snowflake::Portable::launch('managed');
$full->sql('CREATE ROLE owner LOGIN');
$_->sql('CREATE ROLE builder; GRANT builder TO owner; ALTER SCHEMA public OWNER TO pg_database_owner', db => 'template1') for $full, $managed;

my ($from_extension, $to_extension) = map {qq{examples/move_edition.sh $_-extension "\$OLD" "\$NEW" "\$SCHEMA"}} qw(from to);
my $plain_dump = 'pg_dump "$OLD" | psql -v ON_ERROR_STOP=1 "$NEW"';

sub definitions {
    my (%database) = @_;
    return [ grep { !/^\\(?:un)?restrict/ } split /\n/, slurp_file($managed->dump_database($database{db}, '--schema-only')) ];
}

# Returns the errors.
sub follow {
    my ($runbook, $schema, $old, $new) = @_;
    local @ENV{qw(SCHEMA OLD NEW)} = ($schema, $old, $new);
    my ($output, $errors);

    return run([ 'bash', '-e', '-c', $runbook ], \undef, \$output, \$errors) ? '' : $errors;
}

# The tests' usual database, less what does not carry over.  Its ids lead the clock.
my $fixture = slurp_file('test/every_feature.sql');
$fixture =~ s/ snowflake_\w*shard_ops//g;
$fixture =~ s/^.*(?:snowflake_columns|pg_indexes).*\n//gm;
my $ahead = q{SELECT snowflake_advance(min_id(now() + interval '1 hour'));};

for my $schema (qw(public ids)) {
    my %old = $full->new_database("old_$schema", 'owner');
    my %moved = $managed->new_database("moved_$schema", 'owner');
    my %back = $full->new_database("back_$schema", 'owner');
    my $witness = Snowflake::Witness->new;
    $_->{options} = "-c search_path=public,$schema" for \%old, \%moved, \%back;

    $full->sql($fixture =~ s/CREATE EXTENSION snowflake;/CREATE SCHEMA ids AUTHORIZATION builder; CREATE EXTENSION snowflake SCHEMA $schema; $ahead/r, %old);
    $full->sql('CREATE FUNCTION "Shard 7".mine() RETURNS bigint RETURN 1; REVOKE ALL ON FUNCTION "Shard 7".id_to_text FROM PUBLIC', %old);
    $full->sql(<<~"SQL", db => $old{db});
        CREATE FUNCTION "Shard 7".id_to_text(uuid) RETURNS text RETURN 'mine';
        ALTER FUNCTION "Shard 7".id_to_text(uuid) OWNER TO owner;
        SET search_path = $schema;
        SET snowflake.shard = 9;
        CREATE SCHEMA roaming AUTHORIZATION owner;
        SET ROLE owner;
        SELECT snowflake_bind_schema('roaming', layout => 'instagram');
        SELECT snowflake_bind_schema('zero', 0, 'instagram');
        RESET ROLE;
        GRANT ALL ON SCHEMA public TO builder;
        GRANT ALL ON ALL FUNCTIONS IN SCHEMA $schema TO builder;
        GRANT SELECT ON ALL TABLES IN SCHEMA public, $schema TO builder;
        SQL
    $witness->draw($full, "$schema: ids from the extension", %old);

    is(follow($from_extension, $schema, $full->connection(%old), $managed->connection(%moved)), '', "$schema: the move from the extension");
    is($managed->sql('TABLE contents', %moved), $full->sql('TABLE contents', %old), "$schema: keeps every row");
    $witness->draw($managed, "$schema: later ids are larger", %moved);
    is(($managed->attempt('CALL insert_everywhere()', %moved))[1], '', "$schema: every DEFAULT works");
    my $bound = q{SET search_path = "Shard 7"; SELECT get_ts(99), get_shard(next_id()), get_shard(next_id(3)), (SELECT count(*) FROM next_ids(3, 5)),
        get_sequence(1 << 17), decode_id(99), make_id('2020-01-01', 1, 2), min_id('2020-01-01'), max_id('2020-01-01'), snowflake_advance(99), mine()};
    is($managed->sql($bound, %moved), $full->sql($bound, %old), "$schema: as do the functions of a bound schema");
    is($managed->sql('SET snowflake.shard = 4; SELECT get_shard(roaming.next_id())', %moved), 4, "$schema: also of one with no shard");

    is(follow($to_extension, $schema, $managed->connection(%moved), $full->connection(%back)), '', "$schema: the move back");
    is($full->sql('TABLE contents', %back), $managed->sql('TABLE contents', %moved), "$schema: keeps every row");
    $witness->draw($full, "$schema: later ids are larger still", %back);
    is($full->sql(<<~'SQL', %back), 'builder|t|t|mine', "$schema: owners, grants and namesakes have survived both");
        SELECT nspowner::regrole, has_schema_privilege('builder', 'public', 'CREATE'), has_table_privilege('builder', 'photos', 'SELECT'),
               "Shard 7".id_to_text(NULL::uuid)
        FROM pg_namespace WHERE nspname = 'ids'
        SQL
    is(($full->attempt(q{CALL insert_everywhere(); SELECT snowflake_bind_schema('Shard 7'); SELECT "Shard 7".id_to_text(1::bigint)}, %back))[1],
        '', "$schema: every DEFAULT works, and the schema binds again");
}

my %born = Snowflake::Portable::database($managed, 'born');
my %grown = $full->new_database('grown', 'owner');
my $witness = Snowflake::Witness->new;
$managed->sql(<<~"SQL", %born);
    $ahead
    CREATE FUNCTION next_id() RETURNS bigint RETURN next_id(1, 'Twitter , epoch = 2026-01-01');
    CREATE TABLE photos (id snowflake_id PRIMARY KEY DEFAULT next_id(5), layout snowflake_layout DEFAULT 'js53');
    CREATE TABLE tweets (id bigint PRIMARY KEY DEFAULT next_id(5, 'twitter'), other bigint DEFAULT next_id(),
        created timestamptz GENERATED ALWAYS AS (get_ts(id, 'twitter')) STORED);
    CREATE VIEW parts AS SELECT d.*, (decode_id(id, layout)).shard AS again FROM photos, decode_id(id) d;
    CREATE TABLE sharded (id bigint, age bigint GENERATED ALWAYS AS (id - make_id('2020-01-01', 0, 0) + (decode_id(0)).shard) STORED)
        PARTITION BY LIST (get_shard(id));
    CREATE FUNCTION a_reason_to_dump_them_first(tweets, sharded) RETURNS integer LANGUAGE sql AS 'SELECT 1';
    INSERT INTO photos (layout) VALUES ('Instagram');
    INSERT INTO tweets DEFAULT VALUES;
    SQL
$witness->draw($managed, 'a database that began on the SQL edition', %born);
is(follow($to_extension, 'public', $managed->connection(%born), $full->connection(%grown)), '', 'moves to the extension');
is($full->sql('TABLE parts; TABLE tweets', %grown), $managed->sql('TABLE parts; TABLE tweets', %born), 'with its rows and views');
$witness->draw($full, 'and later ids are larger', %grown);
is($full->sql(q{SELECT table_name::text, column_name, shard, layout FROM snowflake_columns ORDER BY 1, 2}, %grown),
    "photos|id|5|instagram\ntweets|id|5|twitter\ntweets|other|1|epoch=2026-01-01T00:00:00.000Z, tick=1ms, time=41, shard=10, datacenter=5, sequence=12",
    'the extension knows its columns');
like($full->sql(q{SELECT get_shard(1); SET enable_seqscan = off; EXPLAIN SELECT * FROM tweets WHERE created > now()}, %grown),
    qr/Index Cond: [(]id >=/, 'and their times');
is($full->sql(q{SELECT count(*) FROM pg_proc p WHERE pronamespace = 'snowflake_internal'::regnamespace
    AND NOT EXISTS (SELECT FROM pg_depend WHERE objid = p.oid AND deptype = 'e')}, %grown), 0, 'and nothing of the edition is left');

my %copy = $managed->new_database('copy', 'owner');
is(follow($plain_dump, '', $managed->connection(%born), $managed->connection(%copy)), '',
    'a plain dump of the edition restores');
cmp_ok($managed->sql('SELECT next_id(5)', %copy), '>', $managed->sql('SELECT max(id) FROM photos', %born), 'and goes on from its ids');

# What was stored with the edition of 1.1, which is the first.  It has no binding and no adopting.
SKIP: {
    skip $_, 1 for Snowflake::Installation::lacks('1.1') || ();
    my %released = $managed->new_database('released', 'owner');
    my $install = Snowflake::Portable::script();
    my $ids = Snowflake::Witness->new;
    my $bound = <<~'SQL';
        CREATE SCHEMA "Shard 7";
        CREATE FUNCTION "Shard 7".next_id() RETURNS bigint RETURN next_id(7, 'sonyflake');
        CREATE FUNCTION "Shard 7".get_ts(id bigint) RETURNS timestamptz IMMUTABLE RETURN get_ts(id, 'sonyflake');
        CREATE FUNCTION "Shard 7".get_shard(id bigint) RETURNS integer IMMUTABLE RETURN get_shard(id, 'sonyflake');
        SQL
    my $stored = $fixture =~ s/^(?:CREATE EXTENSION|SELECT snowflake_adopt).*//mgr =~ s/^SELECT snowflake_bind_schema.*/$bound/mr;

    # The edition keeps a layout's spelling and the extension does not, so only what it decodes to is compared.
    $stored =~ s/concat_ws[(]' ', \Klayout, //;
    $managed->sql('CREATE ROLE guest LOGIN');
    $managed->sql('\i ' . Snowflake::Installation::source('1.1') . "/sql/portable/snowflake.sql\n$ahead", %released);
    $managed->sql($stored, %released);
    $ids->draw($managed, 'ids under the edition of 1.1', %released);
    my $contents = $managed->sql('TABLE contents', %released);
    my $is_whole = sub {
        my ($name, $server, %database) = @_;

        is($server->sql('TABLE contents', %database), $contents, "$name: keeps every row");
        $ids->copy->draw($server, "$name: later ids are larger", %database);
        is(($server->attempt('BEGIN; CALL insert_everywhere(); ROLLBACK', %database))[1], '', "$name: every DEFAULT works");
    };

    my %extended = $full->new_database('extended', 'owner');
    my $catalog = slurp_file('test/catalog.sql');
    is(follow($to_extension, 'public', $managed->connection(%released), $full->connection(%extended)), '', '1.1 moves to the extension');
    $is_whole->('1.1, moved', $full, %extended);
    ok($full->sql($catalog, %extended) eq $full->sql("CREATE EXTENSION snowflake; $catalog", $full->new_database('fresh', 'owner')),
        '1.1, moved: the catalog equals a fresh one');

    my %restored = $managed->new_database('restored', 'owner');
    is(follow($plain_dump, '', $managed->connection(%released), $managed->connection(%restored)), '', 'a dump of 1.1 restores');
    $is_whole->('1.1, restored', $managed, %restored);

    my $fresh = definitions(Snowflake::Portable::database($managed, 'fresh'));
    $managed->refuses($install, qr/42501: must be owner/, 'another role cannot update 1.1', %released, user => 'guest');
    $managed->refuses($install, qr/42501: must be owner/, 'nor can a superuser', %released, user => undef);
    for my $database (\%released, \%restored) {
        my $name = "1.1, $database->{db} and updated";

        like(($managed->attempt($install, %{$database}))[1], qr/NOTICE: .* updated from 1[.]1 to 1[.]2/, "$name: by its owner");
        $is_whole->($name, $managed, %{$database});
        $ids->copy->draw($managed, "$name: any role can generate", %{$database}, user => 'guest');
        $managed->sql(<<~'SQL', %{$database});
            DROP SCHEMA "Shard 7" CASCADE;
            DROP TABLE photos, tweets, layouts, users, workers, events, orders, lines CASCADE;
            DROP PROCEDURE insert_everywhere;
            SQL
        is_deeply(definitions(%{$database}), $fresh, "$name: it equals a fresh one");
    }
}

my %hashed = $full->new_database('hashed', 'owner');
$full->sql('CREATE EXTENSION snowflake; CREATE TABLE users (id bigint) PARTITION BY HASH (id snowflake_shard_ops)', %hashed);
like(follow($from_extension, 'public', $full->connection(%hashed), $managed->connection($managed->new_database('hashed', 'owner'))),
    qr/operator class "public.snowflake_shard_ops" does not exist/, 'what does not carry over stops the restore, which names it');

my %strings = $full->new_database('strings', 'owner');
my %numbers = $managed->new_database('numbers', 'owner');
$full->sql(Snowflake::Manual::set_up() . <<~'SQL', %strings);
    CREATE TABLE photos (id snowflake.snowflake_id_str DEFAULT next_id());
    CREATE VIEW links AS SELECT id_to_text(id) FROM photos;
    INSERT INTO photos VALUES (7);
    SQL
is(follow("ID_STR=domain SKIP='VIEW public links' $from_extension", 'snowflake', $full->connection(%strings), $managed->connection(%numbers)),
    '', "the README's set-up moves, less what is skipped");
is($managed->sql('SELECT to_json(id) FROM photos; INSERT INTO photos DEFAULT VALUES RETURNING get_shard(id)', %numbers),
    "7\n0", 'a domain can stand in for snowflake_id_str');

done_testing;
