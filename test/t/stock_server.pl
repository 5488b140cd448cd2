# The main job, for a database owner who is no superuser, on a server with no set-up.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use Snowflake::Server;

my $server = Snowflake::Server->launch('stock', bare => 1);
$server->sql('CREATE ROLE owner LOGIN; CREATE DATABASE app OWNER owner');
my %owner = (db => 'app', user => 'owner');

like(
    $server->sql(<<~'SQL', %owner),
        CREATE EXTENSION snowflake;
        CREATE SCHEMA insta5;
        CREATE TABLE insta5.photos (id snowflake_id PRIMARY KEY DEFAULT next_id(5), caption text);
        INSERT INTO insta5.photos (caption) VALUES ('hello') RETURNING id, get_ts(id), get_shard(id), get_sequence(id);
        SQL
    qr/^\d{19}[|]20\d\d-[^|]+[|]5[|]\d+$/, 'the main job');
is($server->sql(q{SELECT abs(extract(epoch FROM get_ts(id)) - } . time . ') < 60 FROM insta5.photos', %owner),
    't', 'the id is stamped with the time');

my $file = $server->basedir . '/layouts.bin';
is( $server->sql(<<~"SQL", %owner), 't', 'layouts survive binary COPY');
    CREATE TABLE sent AS SELECT unnest('{twitter,"sonyflake, epoch=2025-01-01","discord, unsigned"}'::snowflake_layout[]) AS layout;
    CREATE TABLE received (LIKE sent);
    \\copy sent TO '$file' (FORMAT binary)
    \\copy received FROM '$file' (FORMAT binary)
    SELECT ARRAY(TABLE sent) = ARRAY(TABLE received);
    SQL

is($server->sql(<<~'SQL', %owner), '200', '200 schemas are bound in one statement');
    SELECT count(snowflake_bind_schema('shard' || n, n)) FROM generate_series(1800, 1999) n
    SQL
is($server->sql('SELECT get_shard(shard1999.next_id())', %owner), '1999', 'each to its own shard');

SKIP: {
    skip 'there is no pg_input_is_valid before PostgreSQL 16', 1 if $server->pg_version < 16;
    is( $server->sql(<<~'SQL', %owner), "t|\nf|22P02\nf|22003\nf|54000", 'a layout can be checked without an error');
        SELECT pg_input_is_valid(typed, 'snowflake_layout'), (pg_input_error_info(typed, 'snowflake_layout')).sql_error_code
        FROM unnest(ARRAY['twitter', 'x', 'twitter, shard=99', repeat(' ', 2000)]) typed
        SQL
}

SKIP: {
    skip 'a sequence cannot be unlogged before PostgreSQL 15', 1 if $server->pg_version < 15;
    $server->refuses('ALTER SEQUENCE snowflake_horizon SET UNLOGGED; SELECT next_id(5)',
        qr/55000: sequence "snowflake_horizon" is unlogged/, 'a horizon that a crash would reset is refused', db => 'app');
}

done_testing;
