# Installing the SQL edition where there is no library, and what other roles can do to it.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use Snowflake::Installation;
use Snowflake::Portable;
use Snowflake::Server;

my $install = Snowflake::Portable::script();
my $server = Snowflake::Portable::launch('managed');
my $objects = 'SELECT count(*) FROM (SELECT oid FROM pg_proc UNION ALL SELECT oid FROM pg_type UNION ALL SELECT oid FROM pg_namespace) o';
$server->sql('CREATE ROLE guest LOGIN');
$server->refuses('CREATE EXTENSION snowflake', qr/not available|could not open extension control file/, 'the server has no extension');

my %app = $server->new_database('app', 'owner');
my %guest = (%app, user => 'guest');
is_deeply([ $server->attempt("${install}SHOW search_path", %app) ], [ '"$user", public', '' ], 'the owner installs it, without a word');
$server->sql('CREATE TABLE photos (id snowflake_id PRIMARY KEY DEFAULT next_id(5)); GRANT SELECT, INSERT ON photos TO guest', %app);
my $main_job = q{INSERT INTO public.photos DEFAULT VALUES RETURNING public.get_shard(id), abs(extract(epoch FROM public.get_ts(id) - now())) < 5};
is($server->sql($main_job, %guest), '5|t', 'whoever may insert needs no other grant');

my $before = $server->sql("$objects; TABLE snowflake_horizon", %app);
like(($server->attempt($install, %app))[1], qr/\A[^\n]*NOTICE: .* installed already/, 'a second run says so');
is($server->sql("$objects; TABLE snowflake_horizon", %app), $before, 'and changes nothing');

for my $attack (
    q{SELECT setval('snowflake_horizon', 1)}, q{SELECT nextval('snowflake_internal.counter')},
    q{SELECT setval('snowflake_internal.open_ms', 1)}, 'BEGIN; LOCK snowflake_internal.opening_lock IN ROW SHARE MODE',
    'SELECT snowflake_internal.open_next(1, 9000000000000, 0, 9000000000000)', 'SELECT snowflake_advance(1)',
    'CREATE TABLE snowflake_internal.mine ()')
{
    $server->refuses($attack, qr/42501/, "another role cannot $attack", %guest);
}

# In one schema, a twin of every function, operator and type that the file could mean.
my $traps = <<~'SQL';
    CREATE SCHEMA traps;
    GRANT USAGE ON SCHEMA traps TO PUBLIC;
    CREATE TEMP VIEW used AS SELECT DISTINCT word[1] FROM regexp_matches(lower(pg_read_file('FILE')), '\w+', 'g') word;
    SELECT format('CREATE FUNCTION traps.%I(%s) RETURNS %s LANGUAGE plpgsql AS $$BEGIN RAISE $m$trapped$m$; END$$',
                  proname, oidvectortypes(proargtypes), prorettype::regtype)
    FROM pg_proc WHERE pronamespace = 'pg_catalog'::regnamespace AND (proname IN (TABLE used) OR oid IN (SELECT oprcode FROM pg_operator))
      AND NOT EXISTS (SELECT FROM pg_type WHERE oid = ANY (proargtypes::oid[] || prorettype) AND typtype = 'p' AND typname !~ '^any.') \gexec
    SELECT format('CREATE OPERATOR traps.%s (%s RIGHTARG = %s, FUNCTION = traps.%I)',
                  oprname, 'LEFTARG = ' || nullif(oprleft, 0)::regtype || ',', oprright::regtype, p.proname)
    FROM pg_operator JOIN pg_proc p ON p.oid = oprcode
    JOIN pg_proc trap ON (trap.proname, trap.proargtypes, trap.pronamespace) = (p.proname, p.proargtypes, 'traps'::regnamespace) \gexec
    SELECT format('CREATE DOMAIN traps.%I AS point', word) FROM used JOIN pg_type ON typname = word \gexec
    SQL
$traps =~ s/FILE/$ENV{TESTDIR}\/sql\/portable\/snowflake.sql/;
my $temporary = join '', map {"CREATE TEMP TABLE $_ ();"} qw(text date fields counter open_ms opening_lock snowflake_horizon pg_extension);
my $home = '"Ids %s; $$"';
my %hostile = $server->new_database('hostile', 'owner');
$server->sql("$traps CREATE SCHEMA $home AUTHORIZATION owner; GRANT USAGE ON SCHEMA $home TO PUBLIC", db => 'hostile');
$server->refuses("SET search_path = traps, pg_catalog; SELECT 1 + 1", qr/trapped/, 'the traps are set', %hostile);

my $setting = "$temporary SET search_path = $home, traps, pg_catalog; SET standard_conforming_strings = off; SET snowflake.shard = 3;";
$setting =~ s/SET standard_conforming_strings = off;// if $server->sql('SHOW server_version_num') >= 190_000;
is(($server->attempt("$setting\n$install", %hostile))[1], '', 'it installs among them, into a schema with an odd name');
my $every_function = <<~'SQL';
    SELECT get_shard(next_id(5)), get_shard(next_id(5.0)), get_shard(next_id(current_shard(), 'sonyflake'), 'sonyflake'),
        (SELECT get_shard(id) FROM next_ids(6, 3000) id LIMIT 1), make_shard(1, 2), min_id('2000-01-01'), max_id('2000-01-01'),
        get_sequence(7), get_ts(0, 'twitter, tick=10 ms, epoch=2026-01-01T09:00+09'), decode_id(make_id('2020-01-01', 1, 2))
    SQL
my $results = '5|5|3|6|34|0|-1|7|2026-01-01 00:00:00+00|("2020-01-01 00:00:00+00",1,,,2)';
is($server->sql("$setting $every_function", %hostile, user => 'guest'), $results, 'and every function runs among them');
is($server->sql("$setting SELECT snowflake_advance(1)", %hostile), '', 'also that for the owner');
$server->refuses("$setting SELECT next_id(9000)", qr/22003: shard 9000 is outside/, 'and those that report an error', %hostile);
$server->sql("SET search_path = $home; CREATE TABLE tweets (id bigint DEFAULT next_id(5, 'twitter'))", %hostile);
$server->refuses("$setting SELECT min_id(now())", qr/42P08: min_id and max_id need a layout/, 'and the one that looks for other layouts', %hostile);

# What stops it leaves nothing behind.
my %spoiled = $server->new_database('spoiled', 'owner');
$server->sql('GRANT CREATE ON DATABASE spoiled TO guest');
for my $case (
    [ 'an empty search_path', qr/3F000/, q{SET search_path = ''} ],
    [ 'a name that is taken', qr/42710: type "snowflake_id" already exists/, 'CREATE DOMAIN snowflake_id AS text' ],
    [ "another role's snowflake_internal", qr/42P06/,
        'RESET ROLE; SET ROLE guest; CREATE SCHEMA snowflake_internal CREATE VIEW opening_lock AS SELECT; SET ROLE owner' ])
{
    my ($name, $error, $preparation) = @{$case};
    my $session = $server->session(db => 'spoiled');
    my $count = $session->sql("SET ROLE owner; $preparation; $objects");

    like(($session->submit($install)->outcome)[1], $error, "$name is refused");
    is($session->sql($objects), $count, 'and nothing changes');
}

my %forestalled = $server->new_database('forestalled', 'owner');
$server->sql('GRANT CREATE ON DATABASE forestalled TO guest');
$server->sql("CREATE SCHEMA guest;\n$install", %forestalled, user => 'guest');
$server->refuses($install, qr/42P06: schema snowflake_internal belongs to role guest/, "another role's installation does not pass for that of $_->[0]",
    %forestalled, user => $_->[1]) for [ 'the owner', 'owner' ], ['a superuser'];
like(($server->attempt($install, %forestalled, user => 'guest'))[1], qr/NOTICE: .* installed already/, 'but does for its own');

# Neither the owner's default privileges nor a restore without any may lock callers out, or let them in.
my $generous = join '', map {"ALTER DEFAULT PRIVILEGES GRANT ALL ON $_ TO guest WITH GRANT OPTION;"} qw(SEQUENCES TABLES SCHEMAS FUNCTIONS);

sub keeps_guest_out {
    my ($name, %database) = @_;
    my @writes = ('SELECT snowflake_advance(1)', 'SELECT snowflake_rewind()', 'BEGIN; LOCK snowflake_internal.opening_lock IN SHARE MODE',
        'CREATE TABLE snowflake_internal.mine ()',
        map { ("SELECT setval($_, 1)", "SELECT nextval($_)") } split /\n/, $server->sql(q{SELECT oid FROM pg_class WHERE relkind = 'S'}, %database));

    is(join("\n", grep { ($server->attempt($_, %database, user => 'guest'))[1] !~ /42501/ } @writes), '', "$name: default privileges let nobody move ids");
    return is($server->sql('SELECT get_shard(next_id(5)), min_id(now()) > 0', %database, user => 'guest'), '5|t', "$name: and anyone can generate");
}

my %strict = $server->new_database('strict', 'owner');
my $stingy = 'ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC; ALTER DEFAULT PRIVILEGES REVOKE USAGE ON TYPES FROM PUBLIC;';
$server->sql("$stingy\n$install", %strict);
is($server->sql("SET snowflake.shard = 3; $every_function; CREATE TEMP TABLE mine (id snowflake_id)", %strict, user => 'guest'),
    $results, 'default privileges take nothing away');
my %open = $server->new_database('open', 'owner');
$server->sql("$generous\n$install", %open);
keeps_guest_out('installed', %open);

my $dump = $server->basedir . '/app.dump';
$server->sql('CREATE ROLE migrator; GRANT migrator TO owner');
$server->sql('GRANT UPDATE ON SEQUENCE snowflake_horizon TO migrator', %app);
command_ok([ qw(pg_dump --no-sync -Fc -f), $dump, $server->connection(%guest) ], 'a role that can read the tables dumps it');
for my $way ([ 'restored', 'owner' ], [ 'restored_without_data', 'owner', '--schema-only' ], [ 'restored_by_a_superuser', undef, '--jobs=2' ]) {
    my ($name, $user, @options) = @{$way};
    my %restored = $server->new_database($name, $user);

    $server->sql($generous, %restored);
    system_or_bail(qw(pg_restore --exit-on-error), @options, '-d', $server->connection(%restored), $dump);
    keeps_guest_out($name, %restored);
    is($server->sql(q{SELECT has_sequence_privilege('migrator', 'snowflake_horizon', 'UPDATE')}, %restored), 't', "$name: a grant in the dump stays");
}

$server->sql('GRANT USAGE ON ALL SEQUENCES IN SCHEMA public TO guest', %app);
$server->refuses(q{SELECT nextval('snowflake_horizon')}, qr/2200H/, 'USAGE on every sequence of the schema moves no id', %guest);

my %bare = $server->new_database('bare', 'owner');
command_ok([ qw(pg_restore --exit-on-error --no-acl --no-owner -d), $server->connection(%bare), $dump ], 'it restores without its grants');
$server->sql("$install GRANT SELECT, INSERT ON photos TO guest", %bare);
is($server->sql("$main_job; SELECT is_called FROM snowflake_horizon", %bare, user => 'guest'), "5|t\nt", 'and a run of the file gives them back');

SKIP: {
    skip $_, 1 for Snowflake::Installation::lacks('1.1') || ();
    my %loose = $server->new_database('loose', 'owner');

    # As a restore of 1.1 leaves it.
    $server->sql('\i ' . Snowflake::Installation::source('1.1') . "/sql/portable/snowflake.sql\n" . <<~"SQL", %loose);
        SELECT snowflake_advance(min_id(now() + '3 days'), force => true);
        $generous $stingy
        GRANT ALL ON ALL SEQUENCES IN SCHEMA public, snowflake_internal TO guest;
        GRANT ALL ON snowflake_internal.opening_lock TO guest;
        GRANT ALL ON SCHEMA snowflake_internal TO guest;
        SQL
    $server->sql('CREATE FUNCTION snowflake_internal.to_time(numeric) RETURNS integer RETURN 1', %loose, user => 'guest');
    $server->refuses($install, qr/42P06: function snowflake_internal.to_time[(]numeric[)] belongs to another role/,
        "an update does not build on another role's function", %loose);
    $server->sql("DROP FUNCTION snowflake_internal.to_time(numeric);\n$install", %loose);
    keeps_guest_out('updated, with a lead', %loose);
}

my %lent = $server->new_database('lent', 'owner');
$server->sql($install, db => 'lent');
like(($server->attempt("$install SELECT snowflake_advance(1)", %lent))[1], qr/\A[^\n]*NOTICE: .* with public.snowflake_horizon\nLOCATION.*\z/,
    'where a superuser installed it, the owner can run the file, and advance');
$server->refuses("DROP SCHEMA public CASCADE; CREATE SCHEMA public;\n$install", qr/42P06: part of an earlier .*HINT: +Run DROP/s,
    'half an installation is not taken for a whole one', db => 'lent');
is($server->sql("DROP SCHEMA snowflake_internal CASCADE;\n$install SELECT get_shard(next_id(5))", db => 'lent'), 5, 'and the hint mends it');
$server->sql('DROP SCHEMA snowflake_internal CASCADE; DROP FUNCTION snowflake_advance, snowflake_rewind;'
      . 'DROP SEQUENCE snowflake_horizon; DROP DOMAIN snowflake_id, snowflake_layout', db => 'lent');
is($server->sql($objects, db => 'lent'), $server->sql($objects), "the manual's way to remove it leaves nothing");

my $extended = Snowflake::Server->launch('extended');
$before = $extended->sql($objects);
$extended->refuses($install, qr/42710: this database has the extension snowflake/, 'beside the extension it refuses');
is($extended->sql($objects), $before, 'and changes nothing');
$extended->sql("CREATE DATABASE portable");
$extended->refuses("$install CREATE EXTENSION snowflake", qr/already exists/, 'as the extension does beside it', db => 'portable');

done_testing;
