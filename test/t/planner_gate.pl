# The planner's hooks take part only in a query that involves our functions.
use strict;
use warnings;

use Test::More;

use Snowflake::Server;

my $server = Snowflake::Server->launch('gate', conf => ["shared_preload_libraries = 'snowflake'"]);

$server->sql(<<~'SQL');
    SELECT snowflake_bind_schema('bound', 1);
    CREATE TABLE logins (id bigint, at timestamptz, other timestamptz GENERATED ALWAYS AS (to_timestamp(id)) STORED)
        PARTITION BY LIST (id);
    CREATE TABLE logins_rest PARTITION OF logins DEFAULT;
    CREATE TABLE posts (id bigint, at timestamptz, created timestamptz GENERATED ALWAYS AS (bound.get_ts(id)) STORED);
    CREATE VIEW stamped AS SELECT id, get_ts(id) AS created FROM logins;
    CREATE TABLE guarded (id bigint);
    CREATE POLICY young ON guarded USING (get_ts(id) > '2026-01-01');
    ALTER TABLE guarded ENABLE ROW LEVEL SECURITY;
    CREATE FUNCTION opaque(id bigint) RETURNS timestamptz IMMUTABLE SECURITY DEFINER RETURN get_ts(id);
    SQL

# How many queries of one connection we took part in.
sub own_queries {
    my ($sql) = @_;
    my (undef, $messages) = $server->attempt("SET client_min_messages = debug1; $sql");

    return $messages =~ /ERROR|FATAL/ ? $messages : scalar(() = $messages =~ /snowflake takes part/g);
}

my $by_time = 'SELECT FROM stamped WHERE created > now()';

is(own_queries($_), 0, "not ours: $_") for (
    'SELECT FROM logins WHERE at > now() AND other > now() ORDER BY other',
    'SELECT max(at) FROM logins UNION ALL SELECT at FROM posts ORDER BY 1',
    'SELECT FROM (SELECT at FROM logins UNION ALL SELECT at FROM posts) u JOIN logins USING (at) ORDER BY at',
    'SELECT created, get_ts(id) FROM posts WHERE at > now() AND id > min_id(now())',
    'SELECT get_ts(id), rank() OVER (ORDER BY at) FROM logins GROUP BY id, at ORDER BY id',
    'UPDATE logins SET at = now() WHERE at IS NULL',
    'SELECT FROM guarded',
    'CREATE INDEX posts_time ON posts (get_ts(id)); CLUSTER posts USING posts_time; DROP INDEX posts_time',
    "SET snowflake.enable_time_rewrite = off; $by_time");

is(own_queries($_), 1, "ours: $_") for (
    $by_time,
    'SELECT FROM logins WHERE get_shard(id) = 5',
    'SELECT FROM logins ORDER BY bound.get_ts(id)',
    'SELECT FROM logins a LEFT JOIN posts b ON b.created > a.at',
    'SELECT max(created) FROM posts',
    'SELECT rank() OVER (ORDER BY created) FROM posts',
    'SELECT FROM (SELECT max(at) FROM logins UNION ALL SELECT at FROM logins UNION ALL SELECT created FROM posts) u WHERE max > now()',
    'SELECT FROM logins WHERE id = (SELECT id FROM posts ORDER BY created LIMIT 1)',
    'SET ROLE pg_read_all_data; SELECT FROM guarded');

is(own_queries("$by_time; SELECT FROM logins; $by_time; SELECT FROM logins"), 2, 'a verdict lasts for one query');
is(own_queries(<<~"SQL"), 2, 'and not past an error');
    DO \$\$BEGIN
        FOR i IN 1 .. 2 LOOP
            BEGIN
                EXECUTE '$by_time UNION ALL (SELECT LIMIT 1 / 0)';
                RAISE 'planned';
            EXCEPTION WHEN division_by_zero THEN
            END;
        END LOOP;
    END\$\$;
    SELECT FROM logins
    SQL

# Following this column into its arms would find a range of ids.
my $union = 'EXPLAIN (COSTS OFF) SELECT FROM (SELECT id, opaque(id) FROM logins UNION ALL SELECT id, opaque(id) FROM posts) u'
  . " WHERE opaque = '2026-02-01'";

is($server->sql($union), $server->sql("SET snowflake.enable_time_rewrite = off; $union"), 'a query that is not ours keeps its plan');
unlike($server->sql($union), qr/id >=/, 'which has no range');

SKIP: {
    skip 'virtual generated columns came with PostgreSQL 18', 2 if $server->sql('SHOW server_version_num') < 180_000;

    $server->sql(<<~'SQL');
        CREATE TABLE virtual (n bigint, id bigint GENERATED ALWAYS AS (n) VIRTUAL, at timestamptz GENERATED ALWAYS AS (to_timestamp(n)) VIRTUAL)
        SQL
    is(own_queries('SELECT FROM virtual WHERE at > now() ORDER BY at'), 0, 'a virtual time is not ours');
    like($server->sql(q{EXPLAIN SELECT FROM virtual WHERE get_ts(id) > '2026-02-01'}), qr/Filter: \(n >= /, 'a virtual id gets its range');
}

done_testing;
