# pg_upgrade carries every feature and the horizon, from OLD_PG_CONFIG or the same version.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use File::Basename qw(dirname);

use Snowflake::Server;
use Snowflake::Witness;

my $old = Snowflake::Server->launch('old',
    bare => 1,
    clock => '2027-01-01 00:00:00',
    init => [ allows_streaming => 1, extra => [ '--data-checksums', '--no-locale' ] ],
    install_path => $ENV{OLD_BINDIR} && dirname($ENV{OLD_BINDIR}));
$old->start_new_timeline;
$old->sql('CREATE EXTENSION snowflake; SELECT next_id(5)');
$old->sql('CREATE ROLE owner LOGIN; CREATE DATABASE app OWNER owner');
my %app = (db => 'app', user => 'owner');
$old->sql(slurp_file('test/every_feature.sql'), %app);
my $contents = $old->sql('TABLE contents', %app);
my $witness = Snowflake::Witness->new;
$witness->draw($old, 'ids before the upgrade', %app);
$old->sql(q{SELECT setval('snowflake_horizon', 1)}, %app);

# A database with claims, and a copy of it.
$old->sql('CREATE DATABASE holder');
$old->sql(<<~'SQL', db => 'holder');
    CREATE EXTENSION snowflake;
    SELECT snowflake_claim('0-9');
    CALL snowflake_release('8-9');
    CALL snowflake_lease('9', '1 hour');
    SQL
my $shards = $old->sql('TABLE snowflake_shards', db => 'holder');
$old->sql('CREATE DATABASE copy TEMPLATE holder');

# Roles that were granted something as the extension was created, and have been dropped since.
for my $version (qw(1.0 1.1 1.2)) {
    my $db = 'orphaned' . $version =~ tr/.//dr;
    $old->sql("CREATE ROLE creator LOGIN; CREATE ROLE reader; CREATE DATABASE $db; GRANT CREATE ON DATABASE $db TO creator");
    $old->sql(<<~"SQL", db => $db);
        ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO reader;
        SET ROLE creator; CREATE EXTENSION snowflake VERSION '$version'; RESET ROLE;
        REASSIGN OWNED BY creator TO CURRENT_USER; DROP OWNED BY creator, reader; DROP ROLE creator, reader;
        SQL
}
$old->stop;

my $new = Snowflake::Server->new('new');
$new->init(allows_streaming => 1, extra => [ '--data-checksums', '--no-locale' ]);
my $bindir = dirname((run_command([ 'sh', '-c', 'command -v postgres' ]))[0]);
chdir $new->basedir or BAIL_OUT("cannot enter the server's folder: $!");
command_ok(
    [ 'pg_upgrade', '-d', $old->data_dir, '-D', $new->data_dir, '-b', $ENV{OLD_BINDIR} // $bindir, '-B', $bindir,
        '-s', $new->host, '-p', $old->port, '-P', $new->port ],
    'pg_upgrade from ' . $old->pg_version . ' to ' . $new->pg_version);
chdir $ENV{TESTDIR} or BAIL_OUT("cannot go back: $!");

$new->set_clock('2026-12-31 23:00:00');
$new->start;
is($new->sql('TABLE contents', %app), $contents, 'every row is in its place');
$witness->draw($new, "ids are past the old server's, whatever its sequence said", %app);
is($new->sql(q{SELECT get_ts(next_id(6)) < '2027-01-01 00:00:03'}, %app), 't', 'with no failover margin');
is(($new->attempt('CALL insert_everywhere(); SELECT snowflake_advance(1)', %app))[1], '', 'every DEFAULT and grant works');
is($new->sql('TABLE snowflake_shards', db => 'holder'), $shards, 'claims and leases stay');
is($new->sql('SELECT get_shard(next_id(7))', db => 'holder'), 7, 'and the holder generates');
$new->refuses('SELECT next_id(7)', qr/42501: this database is a copy/, 'while its copy is still one', db => 'copy');

$new->start_new_timeline;
is($new->sql('SELECT get_ts(next_id(5))'), '2027-01-01 00:00:06.001+00', "a timeline with the old server's number is new all the same");

is($new->sql(<<~'SQL', %app), "5\n\n0", 'adopting, binding and snowflake_health work on the new catalogs');
    CREATE TABLE later (id serial CHECK (id > 0));
    INSERT INTO later DEFAULT VALUES;
    SELECT count(*) FROM snowflake_adopt('later', 'id', 5);
    SELECT snowflake_bind_schema('Shard 7', 8);
    SELECT count(*) FROM snowflake_health WHERE problem !~ 'lead the clock'
    SQL

done_testing;
