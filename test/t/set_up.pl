# The README's set-up, as a database's owner who is no superuser.  Citus is in test/peers, and schema tools in test/clients.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use Snowflake::Manual;
use Snowflake::Server;

my $server = Snowflake::Server->launch('set_up', bare => 1, clock => Snowflake::Manual::clock());
my $set_up = Snowflake::Manual::set_up();
my ($other_layout) = slurp_file('README.md') =~ /`(SELECT snowflake[.]snowflake_bind_schema[^`]*'twitter'[)])`/;
my $photos = 'CREATE TABLE photos (id bigint PRIMARY KEY DEFAULT next_id())';
my $insert = 'INSERT INTO photos DEFAULT VALUES RETURNING get_ts(id)::date, get_shard(id)';
my $functions = q{SELECT oid, xmin FROM pg_proc WHERE pronamespace = 'public'::regnamespace ORDER BY 1};

$server->sql('CREATE ROLE owner LOGIN; CREATE ROLE app LOGIN');
my %owner = $server->new_database('project', 'owner');

is(($server->attempt("BEGIN; $set_up $photos; $insert; ROLLBACK", %owner))[0], "\n2026-12-01|0", 'it runs in one transaction');
is(($server->attempt("$set_up $photos; GRANT SELECT, INSERT ON photos TO app", %owner))[1], '', 'and after that was rolled back');
is($server->sql($insert, %owner, user => 'app'), '2026-12-01|0', 'an ordinary role inserts and decodes');

my $before = $server->sql($functions, %owner);
unlike(($server->attempt($set_up, %owner))[1], qr/ERROR|WARNING/, 'it can be run again');
is($server->sql($functions, %owner), $before, 'which changes no function');
is($server->sql('TABLE snowflake.snowflake_health', %owner, user => 'app'), '', 'all is well');
is($server->sql(q{SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace ORDER BY 1}, %owner),
    "photos\nphotos_pkey", 'schema tools meet no relation of ours');
is($server->sql(q{INSERT INTO photos VALUES (snowflake_id_at('photos', 'id', '2012-01-01Z')) RETURNING get_ts(id)}, %owner),
    '2012-01-01 00:00:00+00', 'it accepts history');

my %restored = $server->new_database('restored', 'owner');
my $dump = $server->basedir . '/dump';
command_ok([ 'pg_dump', '--no-sync', '-f', $dump, $server->connection(%owner) ], 'the owner takes a backup');
is(($server->attempt("\\i $dump", %restored))[1], '', 'and restores it');
is($server->sql("$set_up $insert", %restored) =~ s/^\n//r, '2026-12-01|0', 'after which the set-up and inserts work');

$server->refuses($other_layout, qr/55000/, 'a table with rows keeps its layout', %owner);
$server->sql("TRUNCATE photos; $other_layout; $set_up", %owner);
is($server->sql("$insert, snowflake.get_ts(id, 'twitter')::date", %owner), '2026-12-01|0|2026-12-01',
    'another is chosen before the first row, and outlasts a further run');

$server->sql(q{SELECT snowflake.snowflake_claim('1'); SELECT snowflake_bind_schema('public', 1)}, %restored);
$server->refuses($set_up, qr/42501.*not claimed shard 0/, 'it does not take a database off the shard that it has claimed', %restored);
is($server->sql($insert, %restored), '2026-12-01|1', 'so inserts go on');

my %plain = $server->new_database('plain', 'owner');
$server->sql("CREATE EXTENSION snowflake; CREATE TABLE photos (id bigint PRIMARY KEY DEFAULT next_id(5)); $insert", %plain);
$server->sql(slurp_file('README.md') =~ /`(SELECT snowflake_bind_schema.*?)`/, %plain);
is($server->sql(<<~'SQL', %plain), "2026-12-01|5\n2026-12-01|5", 'after a plain CREATE EXTENSION, binding keeps the shard and the ids');
    INSERT INTO photos VALUES (next_id());
    SELECT get_ts(id)::date, get_shard(id) FROM photos;
    TABLE snowflake_health
    SQL

done_testing;
