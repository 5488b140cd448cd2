-- Hash partitioning by shard.
\i sql/session.psql

SELECT opcname, amvalidate(oid) FROM pg_opclass WHERE opcname LIKE 'snowflake%' ORDER BY 1;

CREATE SCHEMA sharded;
SET search_path = sharded, public;
CREATE PROCEDURE split(parent text, modulus integer) LANGUAGE plpgsql AS $$
BEGIN
    FOR remainder IN 0 .. modulus - 1 LOOP
        EXECUTE format('CREATE TABLE %I PARTITION OF %I FOR VALUES WITH (MODULUS %s, REMAINDER %s)',
                       parent || '_' || remainder, parent, modulus, remainder);
    END LOOP;
END
$$;

-- Every shard lands in shard % modulus.
CREATE FUNCTION well_placed(opclass text, type text, layout snowflake_layout, modulus integer) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    placed bigint;
BEGIN
    EXECUTE format('CREATE TABLE t (id %s, shard integer) PARTITION BY HASH (id %s)', type, opclass);
    CALL split('t', modulus);
    INSERT INTO t SELECT make_id(timestamptz '2030-01-01' + shard * interval '1.1 s', shard, shard % 1024, layout), shard
    FROM snowflake_layout_info(layout), generate_series(0, (1 << shard_bits) - 1) shard;
    SELECT count(*) INTO placed FROM t WHERE tableoid::regclass::text = 't_' || shard % modulus;
    DROP TABLE t;
    RETURN placed;
END
$$;
SELECT opclass, type, layout, array_agg(well_placed(opclass, type, layout::snowflake_layout, modulus))
FROM (VALUES ('snowflake_shard_ops', 'bigint', 'instagram'),
             ('snowflake_shard_ops', 'snowflake_id', 'instagram, epoch=2026-01-01, unsigned'),
             ('snowflake_twitter_shard_ops', 'bigint', 'twitter'),
             ('snowflake_twitter_shard_ops', 'snowflake_id_str', 'discord')) v (opclass, type, layout),
     unnest('{1,2,3,7,16,50}'::int[]) modulus
GROUP BY 1, 2, 3 ORDER BY 1, 2, 3;

CREATE TABLE users (id snowflake_id PRIMARY KEY DEFAULT next_id(5), name text) PARTITION BY HASH (id snowflake_shard_ops);
CREATE TABLE likes (user_id bigint REFERENCES users) PARTITION BY HASH (user_id snowflake_shard_ops);
CALL split('users', 4);
CALL split('likes', 4);

-- Any bigint has a place.
INSERT INTO users (id) VALUES (1), (1025), (-1), (-1025), (-9223372036854775808), (9223372036854775807), (1671390786412876801)
    RETURNING id, tableoid::regclass;
INSERT INTO users (name) VALUES ('new') RETURNING tableoid::regclass;
INSERT INTO users VALUES (1671390786412876801, 'again') ON CONFLICT (id) DO UPDATE SET name = excluded.name RETURNING *;
INSERT INTO likes VALUES (1671390786412876801), (1025);
\set VERBOSITY sqlstate
INSERT INTO users (id) VALUES (1025);
INSERT INTO likes VALUES (2);
DELETE FROM users WHERE id = 1025;

-- Pruning.
SELECT scans('SELECT * FROM likes WHERE user_id = 1671390786412876801');
SELECT scans('SELECT * FROM likes WHERE user_id IN (1671390786412876801, 1671390786412877825)');
SELECT scans('SELECT * FROM likes WHERE user_id = 1025');
SELECT scans('SELECT * FROM users WHERE -1025 = id');
SELECT id FROM users WHERE id = -1025 OR id = 1025 ORDER BY 1;
SET plan_cache_mode = force_generic_plan;
PREPARE lookup (bigint) AS SELECT name FROM users WHERE id = $1;
SELECT scans('EXECUTE lookup(1671390786412876801)');
EXECUTE lookup(1671390786412876801);

CREATE TABLE tweets (id bigint) PARTITION BY HASH (id snowflake_twitter_shard_ops);
CALL split('tweets', 3);
INSERT INTO tweets VALUES (8192) RETURNING tableoid::regclass;
SELECT scans('SELECT * FROM tweets WHERE id = 8192');

-- Partitionwise joins.  Comparing every pair of rows makes them by far the cheapest.
SET enable_partitionwise_join = on;
SET enable_mergejoin = off;
SET enable_hashjoin = off;
SET enable_indexscan = off;
SET enable_bitmapscan = off;
SELECT count(*) AS joins FROM scans('SELECT * FROM users JOIN likes ON id = user_id') line WHERE line ~ 'Join Filter';
SELECT id FROM users JOIN likes ON id = user_id ORDER BY 1;

-- Outside partitioning, the hash is the ordinary one.
SELECT snowflake_shard_hash(1025::bigint, 0) = hashint8extended(1025, 0) AS int8,
       snowflake_twitter_shard_hash(-7, 1) = hashint4extended(-7, 1) AS int4;

SET client_min_messages = warning;
DROP SCHEMA sharded CASCADE;
