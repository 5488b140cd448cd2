# The recipes of docs/clients.md that need more than manual.pl gives them: tokens for URLs, and a clock that moves.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use Snowflake::Manual;
use Snowflake::Server;

my $page = slurp_file('docs/clients.md');
my ($tokens, $rewind, $claim) = $page =~ /^```pgsql\n(.*?)^```/msg;
my ($chosen_times) = $page =~ /^(INSERT INTO photos VALUES\n.*?)^```/ms;

my $server = Snowflake::Server->launch('recipes', bare => 1, clock => '2027-01-01 00:00:00');
$server->sql('CREATE ROLE owner LOGIN; CREATE ROLE app LOGIN; CREATE ROLE stranger LOGIN');
my %owner = $server->new_database('shop', 'owner');
my %app = (%owner, user => 'app');
$server->sql(Snowflake::Manual::set_up() . <<~'SQL', %owner);
    ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO PUBLIC;
    ALTER DEFAULT PRIVILEGES REVOKE ALL ON FUNCTIONS FROM PUBLIC;
    CREATE TABLE photos (id bigint PRIMARY KEY DEFAULT next_id(), caption text);
    SQL
$server->sql('CREATE DATABASE unused TEMPLATE shop OWNER owner');
$server->sql(q{INSERT INTO photos (caption) SELECT 'hello' FROM generate_series(1, 1000); ANALYZE photos}, %owner);

is($server->sql(<<~'SQL', %app), 'f', 'a test that is wrapped in a transaction cannot follow its own rows');
    BEGIN;
    INSERT INTO photos DEFAULT VALUES RETURNING id \gset
    SELECT :id < settled_id();
    ROLLBACK;
    SQL

SKIP: {
    skip 'this server has no pgcrypto', 1 if !$server->sql(q{SELECT 1 FROM pg_available_extensions WHERE name = 'pgcrypto'});

    is($server->sql($tokens, %owner), 'hello', 'a token finds its row');
    my ($id, $token) = split /[|]/, $server->sql('SELECT min(id), url_tokens.encode(min(id)) FROM photos', %app);
    like($server->sql("EXPLAIN SELECT * FROM photos WHERE id = url_tokens.decode('$token')", %app),
        qr/Index Scan using photos_pkey/, 'by the primary key');
    is($server->sql(<<~'SQL', %app), 1004, 'every bigint comes back from its 22 characters');
        SELECT count(*)
        FROM (SELECT id FROM photos UNION VALUES (0), (-1), (-9223372036854775808), (9223372036854775807)) ids,
             url_tokens.encode(id) token
        WHERE url_tokens.decode(token) = id AND token ~ '^[\w-]{22}$'
        SQL
    is($server->sql(<<~"SQL", %app), $token, 'a change of any one character gives NULL, as does other text');
        SELECT DISTINCT sent
        FROM (SELECT overlay('$token' PLACING chr(code) FROM place) FROM generate_series(1, 23) place, generate_series(1, 127) code
              UNION VALUES (''), (NULL), ('$id'), ('$token=='), (left('$token', 21))) texts (sent)
        WHERE url_tokens.decode(sent) IS NOT NULL
        SQL
    is($server->sql(q{SELECT url_tokens.decode('no token') IS NULL}, %app), 't', 'also as a constant');

    $server->refuses('TABLE url_tokens_private.secret', qr/42501/, 'the application cannot read the key', %app);
    $server->refuses("SELECT url_tokens.$_", qr/42501/, 'other roles cannot call ' . s/[(].*//r, %owner, user => 'stranger')
      for 'encode(1)', "decode('$token')";

    $server->sql($tokens, %owner);
    is($server->sql("SELECT url_tokens.decode('$token')", %app), $id, 'running the script again keeps the key');

    # With a key and a block of zeros, AES-256 gives dc95c078a2408989ad48a21492842087.
    $server->sql(q{UPDATE url_tokens_private.secret SET key = decode(repeat('00', 32), 'hex')}, %owner);
    is($server->sql("SELECT url_tokens.encode(0), url_tokens.decode('$token')", %app),
        '3JXAeKJAiYmtSKIUkoQghw|', 'the cipher is AES-256, and another key has other tokens');
}

$server->sql($chosen_times, %owner);
is($server->sql(q{SELECT get_ts(id)::date FROM photos WHERE caption <> 'hello' ORDER BY id}, %owner),
    "2026-09-23\n2028-01-01", 'rows get the time that a test chooses');

sub hour_of_id_at {
    my ($time, $db) = @_;

    $server->set_clock($time);
    return $server->sql(q{SELECT to_char(get_ts(next_id()), 'YYYY-MM-DD HH24')}, %owner, db => $db);
}

is(hour_of_id_at('2027-06-01 12:00:00', 'shop'), '2027-06-01 12', 'ids follow a faked clock forwards');
is(hour_of_id_at('2027-06-01 01:00:00', 'shop'), '2027-06-01 12', 'but not back');
$server->set_clock('2020-01-01 00:00:00');
$server->refuses('SELECT next_id()', qr/55000/, 'and beyond a day they are refused', %owner);

$server->sql("CREATE DATABASE from_$_ TEMPLATE $_") for qw(shop unused);
$server->refuses('SELECT next_id()', qr/55000/, 'also in a copy', db => 'from_shop');
is(hour_of_id_at('2020-01-01 00:00:00', 'from_unused'), '2020-01-01 00', 'unless its template has generated none');

$server->sql("TRUNCATE photos; $rewind", db => 'shop');
is(hour_of_id_at('2020-01-01 00:00:00', 'shop'), '2020-01-01 00', 'a forced rewind returns to the clock');

$server->sql(q{SELECT snowflake.snowflake_claim('0')}, %owner, db => 'unused');
my %copy = (%owner, db => 'from_claimed');
$server->sql('CREATE DATABASE from_claimed TEMPLATE unused OWNER owner');
$server->refuses('SELECT next_id()', qr/42501/, 'a copy of a template with claims holds no shard', %copy);
$server->sql($claim, %copy);
is(hour_of_id_at('2020-01-01 00:00:00', 'from_claimed'), '2020-01-01 00', 'until it claims them');

done_testing;
