-- next_id and next_ids, in one connection.
\i sql/session.psql

CREATE SCHEMA insta5;
CREATE TABLE insta5.photos (id snowflake_id PRIMARY KEY DEFAULT next_id(5), caption text);
INSERT INTO insta5.photos (caption) VALUES ('hello')
    RETURNING get_shard(id), get_ts(id) BETWEEN now() - interval '1 ms' AND clock_timestamp() + interval '3 s' AS timely;
COPY insta5.photos (caption) FROM stdin;
one
two
\.
SELECT caption, get_shard(id) FROM insta5.photos ORDER BY id;

-- Every way of writing a shard resolves.
SELECT get_shard(next_id(5)) AS integer, get_shard(next_id(5::smallint)) AS smallint,
       get_shard(next_id(4005::bigint % 2000)) AS bigint, get_shard(next_id('5')) AS untyped,
       get_shard(next_id(5.0)) AS numeric, get_shard(next_id(shard => 5)) AS named,
       get_shard(next_id(5::smallint, 'twitter'), 'twitter') AS smallint_with_layout;
PREPARE untyped AS SELECT get_shard(next_id($1));
EXECUTE untyped(5);

SELECT next_id(32::smallint) > 0 AS positive, get_shard(next_id(5000)), get_shard(next_id(5000::smallint));
SELECT count(*) FROM generate_series(0, 8191) shard WHERE get_shard(next_id(shard)) = shard;

SELECT try_each('next_id(-1)', 'next_id(8192)', 'next_id(-1::smallint)', 'next_id(8192::smallint)',
    'next_id(4294967301)', 'next_id(1.5)', 'next_id(1e30)', $$next_id('NaN')$$, $$next_id('-Infinity')$$,
    'next_id(NULL)', 'next_id(NULL::smallint)', 'next_id(NULL::integer)', 'next_id(5, NULL)',
    $$next_id(1024, 'twitter')$$, $$next_id(1, 'mastodon')$$, $$next_id(1, 'baidu')$$,
    $$next_id(1, 'instagram, epoch=3000-01-01')$$,
    'next_ids(5, -1)', 'next_ids(5, NULL)', 'next_ids(NULL, 1)', 'next_ids(5, 1, NULL)',
    'next_ids(8192, 1)', 'next_ids(8192, 0)');

-- Blocks are whole, rising, and between the ids before and after them.
CREATE FUNCTION check_block(shard integer, count integer, layout snowflake_layout,
                            OUT ids bigint, OUT rising boolean, OUT own_shard boolean)
LANGUAGE sql AS $$
    WITH drawn AS MATERIALIZED (
        SELECT next_id(shard, layout) AS id UNION ALL
        SELECT next_ids(shard, count, layout) UNION ALL
        SELECT next_id(shard, layout))
    SELECT count(*) - 2, bool_and(id > previous), bool_and(get_shard(id, layout) = shard)
    FROM (SELECT id, lag(id) OVER () AS previous FROM drawn) pairs
$$;
SELECT layout, count, block.*
FROM (VALUES (7, 0, 'instagram'), (7, 1, 'instagram'), (7, 5000, 'instagram'), (7, 10000, 'twitter'),
             (65535, 1000, 'sonyflake'), (0, 70000, 'mastodon'), (15, 1000, 'js53'),
             (7, 5000, 'instagram, unsigned'), (7, 9, 'instagram, sequence=1'),
             (4194303, 100, 'baidu, epoch=2026-01-01, time=31, sequence=10')) v (shard, count, layout),
     check_block(shard, count, layout::snowflake_layout) block;
SELECT count(DISTINCT id) FROM generate_series(1, 3) shard, next_ids(shard, shard * 10) id;

SELECT estimated_rows('SELECT * FROM next_ids(5, 12345)'), estimated_rows('SELECT next_ids(count => 7, shard => 5)');

-- A layout may vary by row.
SELECT layout, get_shard(next_id(3, layout), layout),
       get_ts(next_id(3, layout), layout) BETWEEN now() - interval '1 s' AND clock_timestamp() + interval '3 s' AS timely
FROM unnest('{instagram,twitter,sonyflake,discord,js53}'::snowflake_layout[]) layout;
SELECT max(id) <= 9007199254740991 AS safe FROM next_ids(15, 1000, 'js53') id;

-- Refused even when the reservation would cover the id.
BEGIN;
SELECT next_id(5) > 0 AS drawn;
SET TRANSACTION READ ONLY;
SELECT try_each('next_id(5)', 'next_ids(5, 1)', 'snowflake_advance(1)', 'snowflake_rewind()');
ROLLBACK;

CREATE FUNCTION mislabelled() RETURNS bigint LANGUAGE plpgsql PARALLEL SAFE AS 'BEGIN RETURN next_id(5); END';
BEGIN;
SELECT count(set_config(name, 'on', true)) FROM pg_settings WHERE name IN ('force_parallel_mode', 'debug_parallel_query');
\set VERBOSITY terse
SELECT mislabelled();
ROLLBACK;

-- The reservation does not disturb lastval().
CREATE TEMP SEQUENCE mine START 42;
SELECT nextval('mine'), (SELECT count(*) FROM next_ids(901, 1100000)), lastval();

DROP FUNCTION check_block, mislabelled;
DROP TABLE insta5.photos;
DROP SCHEMA insta5;
