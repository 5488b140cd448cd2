# Columns of snowflake_id_str reach another database whole: by a dump, in binary, by replication and over postgres_fdw.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use Snowflake::Server;

my $server = Snowflake::Server->launch('strings', bare => 1, init => [ allows_streaming => 'logical' ]);
my $folder = $server->basedir;
my %source = (db => 'source');
my %copy = (db => 'copy');

$server->sql('CREATE DATABASE source; CREATE DATABASE copy');
$server->sql(<<~'SQL', %source);
    CREATE SCHEMA snowflake;
    CREATE EXTENSION snowflake SCHEMA snowflake;
    SELECT snowflake.snowflake_bind_schema('public', 0, 'twitter');
    CREATE TABLE photos (id snowflake.snowflake_id_str PRIMARY KEY DEFAULT next_id() CHECK (id NOT IN (1, 2)),
        parent snowflake.snowflake_id_str REFERENCES photos, created timestamptz GENERATED ALWAYS AS (get_ts(id)) STORED);
    CREATE TABLE events (id snowflake.snowflake_id_str) PARTITION BY RANGE (id);
    CREATE TABLE all_events PARTITION OF events FOR VALUES FROM (0) TO (MAXVALUE);
    CREATE VIEW contents AS
        SELECT json_agg(ARRAY[id, coalesce(parent, 0)] ORDER BY id) FROM photos JOIN events USING (id);
    INSERT INTO photos SELECT FROM generate_series(1, 100);
    INSERT INTO events SELECT id FROM photos;
    SQL
my $contents = $server->sql('TABLE contents', %source);
like($contents, qr/\A\[\["\d{19}","0"\]/, 'the ids are strings');

command_ok([ 'pg_dump', '--no-sync', '-f', "$folder/dump", $server->connection(%source) ], 'pg_dump');
command_ok([ 'psql', '-Xq', '-v', 'ON_ERROR_STOP=1', '-f', "$folder/dump", $server->connection(%copy) ], 'psql restores');
is($server->sql('TABLE contents', %copy), $contents, 'a dump keeps every id');

$server->sql("COPY (SELECT $_->[1] FROM events) TO '$folder/$_->[0]' (FORMAT binary)", %source)
  for [ strings => 'id' ], [ numbers => 'id::bigint' ];
ok(slurp_file("$folder/strings") eq slurp_file("$folder/numbers"), 'the binary format is that of bigint');
is($server->sql("TRUNCATE events; COPY events FROM '$folder/numbers' (FORMAT binary); TABLE contents", %copy),
    $contents, 'and is read back');

# One of the subscriber's columns is a bigint, as it may be while an application changes over.
$server->sql($_, %source)
  for 'CREATE PUBLICATION photos FOR TABLE photos', q{SELECT pg_create_logical_replication_slot('photos', 'pgoutput')};
$server->sql(<<~"SQL", %copy);
    DROP VIEW contents;
    ALTER TABLE photos ALTER parent TYPE bigint;
    CREATE SUBSCRIPTION photos CONNECTION \$\$@{[ $server->connection(%source) ]}\$\$ PUBLICATION photos
        WITH (create_slot = false, copy_data = false, binary = true);
    SQL
$server->sql(<<~'SQL', %source);
    BEGIN;
    UPDATE photos SET parent = id WHERE id % 2 = 0;
    DELETE FROM photos WHERE id = (SELECT min(id) FROM photos);
    INSERT INTO photos SELECT FROM generate_series(1, 2);
    COMMIT;
    SQL
$server->wait_until('count(*) = 101 FROM photos', %copy);
my $rows = 'SELECT id, parent FROM photos ORDER BY id';
is($server->sql($rows, %copy), $server->sql($rows, %source), 'a subscriber inserts, updates and deletes');
$server->sql('DROP SUBSCRIPTION photos', %copy);

$server->sql(<<~"SQL", %copy);
    CREATE EXTENSION postgres_fdw;
    CREATE SERVER source FOREIGN DATA WRAPPER postgres_fdw
        OPTIONS (host '@{[ $server->host ]}', port '@{[ $server->port ]}', dbname 'source', extensions 'snowflake');
    CREATE USER MAPPING FOR CURRENT_USER SERVER source;
    CREATE SCHEMA remote;
    IMPORT FOREIGN SCHEMA public LIMIT TO (events) FROM SERVER source INTO remote;
    SQL
my $id = $server->sql('SELECT max(id) FROM events', %source);
for my $condition ("id = $id", "id IN ($id, 1)", "get_ts(id) >= '2020-01-01' ORDER BY id DESC LIMIT 1") {
    my $query = "SELECT to_json(id) FROM remote.events WHERE $condition";

    is($server->sql($query, %copy), qq{"$id"}, "postgres_fdw: $condition");
    like($server->sql("EXPLAIN VERBOSE $query", %copy), qr/\A(?!.*Filter).*Remote SQL: .* WHERE /s, 'which is sent on');
}
is($server->sql("UPDATE remote.events SET id = 7 WHERE id = $id AND random() < 2 RETURNING to_json(id)", %copy),
    '"7"', 'postgres_fdw: a row is changed');

done_testing;
