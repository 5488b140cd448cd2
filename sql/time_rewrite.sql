-- The plans of comparisons on get_ts(id).
\i sql/session.psql

CREATE SCHEMA timed;
SET search_path = timed, public;
SET enable_bitmapscan = off;
SET enable_indexonlyscan = off;

-- A row every ten minutes, for three months.
CREATE TABLE events (id bigint PRIMARY KEY, note text);
INSERT INTO events SELECT make_id(ts, 1, 0) FROM generate_series(timestamptz '2026-01-01', '2026-03-31 23:50', '10 min') ts;
ANALYZE events;
SELECT min_id('2026-02-01') AS february_1, min_id('2026-02-02') AS february_2;

-- The library is not loaded before this connection's first query.
\c
\i sql/session.psql
SET search_path = timed, public;
EXPLAIN (COSTS OFF) SELECT * FROM events WHERE get_ts(id) >= '2026-02-01' AND get_ts(id) < '2026-02-02';
SET enable_bitmapscan = off;
SET enable_indexonlyscan = off;
SET enable_seqscan = off;
\pset tuples_only on

SELECT qual || E'\n    ' || (SELECT string_agg(line, E'\n    ') FROM scans('SELECT * FROM events WHERE ' || qual) line)
FROM unnest(ARRAY[
    $$get_ts(id) >= '2026-02-01'$$, $$get_ts(id) >= '2026-02-01 00:00:00.0005'$$, $$'2026-02-01' > get_ts(id)$$,
    $$get_ts(id) = '2026-02-01'$$, $$NOT get_ts(id) < '2026-02-01'$$, $$get_ts(id) BETWEEN '2026-02-01' AND '2026-02-02'$$,
    $$get_ts(id) > 'infinity'$$, $$get_ts(id) >= date '2026-02-01'$$, $$get_ts(id) > now() - interval '1 day'$$,
    $$get_ts(id, 'js53') > '2026-02-01'$$, $$get_ts(id, 'discord, unsigned') < '2026-02-01'$$]) qual;

-- What has no range is left alone.
RESET enable_seqscan;
SELECT qual FROM unnest(ARRAY[
    $$get_ts(id) <> '2026-02-01'$$, $$get_ts(id) > clock_timestamp()$$, $$get_ts(id + 1) > '2026-02-01'$$,
    $$get_ts(id) > note::timestamptz$$, $$get_ts(id, note::snowflake_layout) > '2026-02-01'$$,
    $$(get_ts(id) > '2026-02-01') IS NULL$$]) qual
WHERE EXISTS (SELECT FROM scans('SELECT * FROM events WHERE ' || qual) line WHERE line ~ 'Filter.*get_ts');
SET snowflake.enable_time_rewrite = off;
SELECT scans($$SELECT * FROM events WHERE get_ts(id) = '2026-02-01'$$);
RESET snowflake.enable_time_rewrite;

-- Estimates come from the id's statistics.
SELECT estimated_rows($$SELECT * FROM events WHERE get_ts(id) >= '2026-02-01' AND get_ts(id) < '2026-02-11'$$)
       BETWEEN 1400 AND 1480;

-- Wherever the comparison stands.
CREATE VIEW stamped AS SELECT id, get_ts(id) AS created FROM events;
CREATE TABLE days AS SELECT timestamptz '2026-02-01' AS day;
ANALYZE days;
SELECT snowflake_bind_schema('timed1', 1);
SET plan_cache_mode = force_generic_plan;
PREPARE since (timestamptz, timestamptz) AS SELECT count(*) FROM events WHERE get_ts(id) >= $1 AND get_ts(id) < $2;
EXECUTE since('2026-02-01', '2026-02-02');
SELECT query || E'\n    ' || (SELECT string_agg(line, E'\n    ') FROM scans(query) line WHERE line ~ 'Index Cond|get_ts')
FROM unnest(ARRAY[
    $$EXECUTE since('2026-02-01', '2026-02-02')$$,
    $$SELECT * FROM stamped WHERE created = '2026-02-01'$$,
    $$SELECT * FROM (SELECT id FROM events GROUP BY id) s WHERE get_ts(id) = '2026-02-01'$$,
    $$SELECT * FROM days WHERE EXISTS (SELECT FROM events WHERE get_ts(id) = '2026-02-01')$$,
    $$SELECT * FROM days LEFT JOIN events ON get_ts(id) = '2026-02-01'$$,
    $$SELECT * FROM days JOIN events ON get_ts(id) >= day AND get_ts(id) < day + interval '1 hour'$$,
    $$SELECT max(id) FROM events WHERE get_ts(id) = '2026-02-01'$$,
    $$SELECT * FROM events WHERE timed1.get_ts(id) = '2026-02-01'$$,
    $$UPDATE events SET note = 'x' WHERE get_ts(id) = '2026-02-01'$$,
    $$DELETE FROM events WHERE get_ts(id) = '2026-02-01'$$]) query;
SET enable_bitmapscan = on;
SELECT line FROM scans($$SELECT * FROM events WHERE get_ts(id) = '2026-02-01' OR get_ts(id) = '2026-02-02' AND note IS NULL$$) line
WHERE line !~ 'Filter';
SET enable_bitmapscan = off;

-- Somebody else's get_ts and bounds, earlier on the path, are not mistaken for ours.
CREATE FUNCTION snowflake_lower_bound(timestamptz, boolean, snowflake_layout) RETURNS bigint LANGUAGE sql AS 'SELECT 0';
CREATE FUNCTION get_ts(bigint, snowflake_layout) RETURNS timestamptz LANGUAGE plpgsql IMMUTABLE AS $$BEGIN RETURN '2026-03-31'; END$$;
SELECT count(*) FROM events WHERE get_ts(id, 'instagram') >= '2026-03-31';
SELECT count(*) FROM events WHERE public.get_ts(id, 'instagram') >= '2026-03-31';
DROP FUNCTION timed.get_ts, timed.snowflake_lower_bound;

-- A value that is no id is never taken for an old one.
INSERT INTO events VALUES (-5);
SELECT count(*) FROM events WHERE get_ts(id) < '2026-01-01';
DELETE FROM events WHERE id < 0;

-- Partitions ranged on the id are pruned, when planning and when starting.
CREATE TABLE monthly (id snowflake_id PRIMARY KEY) PARTITION BY RANGE (id);
CREATE TABLE january PARTITION OF monthly FOR VALUES FROM (min_id('2026-01-01')) TO (min_id('2026-02-01'));
CREATE TABLE february PARTITION OF monthly FOR VALUES FROM (min_id('2026-02-01')) TO (min_id('2026-03-01'));
CREATE TABLE march PARTITION OF monthly FOR VALUES FROM (min_id('2026-03-01')) TO (min_id('2026-04-01'));
INSERT INTO monthly SELECT id FROM events;
ANALYZE monthly;
SELECT scans($$SELECT * FROM monthly WHERE get_ts(id) >= '2026-02-01' AND get_ts(id) < '2026-03-01'$$);
SELECT line FROM scans($$SELECT * FROM monthly WHERE get_ts(id) >= date '2026-03-01'$$) line WHERE line ~ 'Scan|Removed';

-- UNION ALL over shard schemas.
CREATE TABLE timed1.events (LIKE events INCLUDING ALL);
INSERT INTO timed1.events SELECT id + 1024 FROM events;
ANALYZE timed1.events;
CREATE VIEW all_events AS TABLE events UNION ALL TABLE timed1.events UNION ALL SELECT * FROM events WHERE note = 'x';
SELECT scans($$SELECT * FROM all_events WHERE get_ts(id) >= '2026-02-01' AND get_ts(id) < '2026-02-02'$$);

-- An index, predicate, partition key or CHECK on get_ts() is still used, wherever it is.
CREATE TABLE by_expression AS TABLE events;
CREATE INDEX by_expression_ts ON by_expression (get_ts(id));
CREATE TABLE by_predicate AS TABLE events;
CREATE INDEX by_predicate_recent ON by_predicate (note) WHERE timed1.get_ts(id) >= '2026-03-31';
CREATE TABLE by_key (id bigint) PARTITION BY HASH (id snowflake_shard_ops);
CREATE TABLE by_key_0 PARTITION OF by_key FOR VALUES WITH (MODULUS 1, REMAINDER 0) PARTITION BY RANGE (get_ts(id));
CREATE TABLE by_key_old PARTITION OF by_key_0 FOR VALUES FROM (MINVALUE) TO ('2026-03-01');
CREATE TABLE by_key_new PARTITION OF by_key_0 FOR VALUES FROM ('2026-03-01') TO (MAXVALUE);
CREATE TABLE by_check (id bigint, note text, CHECK (get_ts(id) < '2026-01-01'));
ANALYZE by_expression, by_predicate;
SET enable_seqscan = off;
SELECT source || ': ' || string_agg(line, ', ')
FROM unnest(ARRAY['by_expression', 'by_predicate', 'by_key', '(TABLE events UNION ALL TABLE by_expression UNION ALL TABLE by_check) u']) source,
     scans(format($$SELECT * FROM %s WHERE get_ts(id) >= '2026-03-31'$$, source)) line
WHERE line ~ 'Scan' GROUP BY source ORDER BY source;
RESET enable_seqscan;
SELECT estimated_rows($$SELECT * FROM by_expression WHERE get_ts(id) >= '2026-02-01' AND get_ts(id) < '2026-02-11'$$)
       BETWEEN 1400 AND 1480;
DROP INDEX by_expression_ts;
SELECT scans($$SELECT * FROM by_expression WHERE get_ts(id) >= '2026-03-31'$$);

-- Row-level security and barrier views hide what they hid, and show a leaky function nothing more.
CREATE ROLE regress_snowflake_reader;
GRANT USAGE ON SCHEMA timed TO regress_snowflake_reader;
UPDATE events SET note = 'public' WHERE get_ts(id) IN ('2026-02-01 00:10', '2026-03-01');
CREATE VIEW barrier WITH (security_barrier) AS SELECT * FROM events WHERE note = 'public';
ALTER TABLE events ENABLE ROW LEVEL SECURITY;
CREATE POLICY only_public ON events USING (note = 'public');
GRANT SELECT ON events, barrier TO regress_snowflake_reader;
CREATE FUNCTION leak(id bigint) RETURNS boolean LANGUAGE plpgsql COST 0.0001
    AS $$BEGIN RAISE NOTICE 'saw %', get_ts(id); RETURN true; END$$;
SET ROLE regress_snowflake_reader;
SELECT get_ts(id) FROM events WHERE leak(id) AND get_ts(id) BETWEEN '2026-02-01' AND '2026-02-02';
SELECT get_ts(id) FROM events WHERE get_ts(id) = '2026-02-01' OR NOT leak(id);
SELECT get_ts(id) FROM (TABLE events UNION ALL TABLE events) u WHERE get_ts(id) = '2026-02-01' OR NOT leak(id);
SELECT get_ts(id) FROM barrier WHERE leak(id) AND get_ts(id) BETWEEN '2026-02-01' AND '2026-02-02';
RESET ROLE;

-- The rewrite needs no right that the query does not, and waives none.
CREATE TABLE open AS TABLE events;
GRANT SELECT ON open TO PUBLIC;
PREPARE recent (date) AS SELECT count(*) FROM open WHERE get_ts(id) >= $1 AND get_ts(id) < timestamp '2027-01-01';
CREATE FUNCTION without_right(function regprocedure) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    result text;
BEGIN
    EXECUTE format('REVOKE EXECUTE ON FUNCTION %s FROM PUBLIC', function);
    PERFORM try($q$EXECUTE recent('2026-03-31')$q$);  -- leaves a superuser's plan in the cache
    SET LOCAL ROLE regress_snowflake_reader;
    result := try($q$EXECUTE recent('2026-03-31')$q$);
    RESET ROLE;
    EXECUTE format('GRANT EXECUTE ON FUNCTION %s TO PUBLIC', function);
    RETURN result;
END $$;
SELECT function, without_right(function)
FROM unnest('{snowflake_lower_bound,snowflake_upper_bound,int8ge,int8le,public.get_ts}'::regproc[]::regprocedure[]
            || '{snowflake_instant(date),snowflake_instant(timestamp)}'::regprocedure[]) function;

-- Nor does it fail, or call a stranger, where a helper is missing.
BEGIN;
ALTER FUNCTION snowflake_lower_bound RENAME TO gone;
SELECT count(*) FROM open WHERE get_ts(id) >= '2026-03-31';
CREATE FUNCTION public.snowflake_lower_bound(timestamptz, boolean, snowflake_layout) RETURNS bigint IMMUTABLE RETURN 0;
SELECT count(*) FROM open WHERE get_ts(id) >= '2026-03-31';
ROLLBACK;

-- A function that has been replaced is ours no longer.
CREATE FUNCTION stamp(bigint, snowflake_layout) RETURNS timestamptz IMMUTABLE
    LANGUAGE C AS 'snowflake', 'snowflake_get_ts';
SELECT count(*) FROM open WHERE stamp(id, 'instagram') >= '2026-03-31';
CREATE OR REPLACE FUNCTION stamp(bigint, snowflake_layout) RETURNS timestamptz IMMUTABLE
    LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
SELECT count(*) FROM open WHERE stamp(id, 'instagram') >= '2026-03-31';

-- A bound schema's get_ts needs the right to its alias, also in a cached plan, and never calls a stranger.
GRANT USAGE ON SCHEMA timed1 TO PUBLIC;
PREPARE latest AS SELECT count(*) FROM open WHERE timed1.get_ts(id) >= '2026-03-31';
BEGIN;
SET ROLE regress_snowflake_reader;
EXECUTE latest;
RESET ROLE;
REVOKE EXECUTE ON FUNCTION snowflake_internal.bound_get_ts FROM PUBLIC;
SET ROLE regress_snowflake_reader;
SELECT try('EXECUTE latest');
ROLLBACK;
BEGIN;
ALTER FUNCTION public.get_ts RENAME TO gone;
CREATE FUNCTION public.get_ts(bigint, snowflake_layout) RETURNS timestamptz IMMUTABLE RETURN timestamptz '2000-01-01';
EXECUTE latest;
ROLLBACK;

SET client_min_messages = warning;
DROP SCHEMA timed, timed1 CASCADE;
DROP ROLE regress_snowflake_reader;
