# The JavaScript of docs/servers.md finds the shard that get_shard() does, and the row in it.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use Snowflake::Manual;
use Snowflake::Server;

my $server = Snowflake::Server->launch('homes', bare => 1);
my ($recipe) = slurp_file('docs/servers.md') =~ /^```js\n(const shardOf.*?)^```/ms;
my @photos;

for my $shard (0 .. 3) {
    my $db = $shard % 2 ? 'b' : 'a';

    $server->sql("CREATE DATABASE $db") if $shard < 2;
    push @photos, $server->sql(Snowflake::Manual::set_up() . <<~"SQL", db => $db) =~ /(\d+)\z/;
        SELECT snowflake_bind_schema('shard_$shard', $shard);
        CREATE TABLE shard_$shard.photos AS SELECT shard_$shard.next_id() AS id, 'in $shard' AS caption;
        SELECT id FROM shard_$shard.photos
        SQL
}
my %shard_of = split /[|\n]/, $server->sql(<<~'SQL', db => 'a');
    SELECT id, get_shard(id)
    FROM (SELECT make_id(ts, shard, sequence)
          FROM unnest('{2012-01-01, 2026-12-01, 2046-06-01}'::timestamptz[]) ts, unnest('{0, 1, 4096, 8191}'::int[]) shard,
              unnest('{0, 1023}'::int[]) sequence
          UNION SELECT hashint8extended(n, 0) & 9223372036854775807 FROM generate_series(1, 1000) n) ids (id)
    SQL
my @ids = sort keys %shard_of;

local @ENV{qw(PGHOST PGPORT PGUSER NODE_PATH)} = ($server->host, $server->port, $server->sql('SELECT user'), 'test/clients/node_modules');
my ($output, $errors) = run_command([ 'node', '-e', <<~"JS" ]);
    const [a, b] = ["a", "b"].map((database) => new (require("pg").Pool)({ database, allowExitOnIdle: true }));
    $recipe
    console.log("@ids".split(" ").map(shardOf).join(" "));
    Promise.all("@photos".split(" ").map(findPhoto)).then((found) => console.log(found.map(({ rows }) => rows[0].caption).join()));
    JS
my ($shards, $captions) = split /\n/, $output;

is($shards, "@shard_of{@ids}", 'shardOf() agrees with get_shard()') or diag($errors);
is($captions, 'in 0,in 1,in 2,in 3', 'and findPhoto() asks the right database');

done_testing;
