-- Orders, chains of functions and other ways to the time of an id read only the rows that they need.
\i sql/session.psql

CREATE SCHEMA queries;
SET search_path = queries, public;
SET max_parallel_workers_per_gather = 0;
SET random_page_cost = 1.1;
SET jit = off;
\pset tuples_only on

-- How many rows a query takes from tables, and from how many tables.
CREATE FUNCTION reads(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    plan jsonb;
BEGIN
    EXECUTE 'EXPLAIN (ANALYZE, TIMING OFF, FORMAT JSON) ' || query INTO plan;
    RETURN (SELECT format('%s rows of %s', coalesce(sum(((n ->> 'Actual Rows')::numeric + coalesce((n ->> 'Rows Removed by Filter')::integer, 0))
                                                        * (n ->> 'Actual Loops')::integer), 0)::integer, count(DISTINCT n ->> 'Relation Name'))
            FROM jsonb_path_query(plan, 'strict $.** ? (exists (@."Relation Name") && @."Actual Loops" > 0)') n);
END
$$;

-- A row every ten minutes for 60 days, up to now in "recent".  The clocks of New York change on March 8.
CREATE TABLE plain (id bigint PRIMARY KEY, n integer);
INSERT INTO plain SELECT make_id(ts, 1, 0), n FROM generate_series(timestamptz '2026-02-01', '2026-04-01 23:50', '10 min') WITH ORDINALITY t (ts, n);
CREATE TABLE recent (LIKE plain INCLUDING ALL);
INSERT INTO recent SELECT make_id(now() - n * interval '10 min' + '5 min', 1, 0), n FROM generate_series(8640, 1, -1) n;
CREATE TABLE parted (id snowflake_id PRIMARY KEY, n integer) PARTITION BY RANGE (id);
DO $$
BEGIN
    FOR i IN 0 .. 5 LOOP
        EXECUTE format('CREATE TABLE part_%s PARTITION OF parted FOR VALUES FROM (%s) TO (%s)',
                       i + 1, min_id(date '2026-02-01' + i * 10), min_id(date '2026-02-11' + i * 10));
    END LOOP;
END
$$;
INSERT INTO parted TABLE plain;
CREATE TABLE stored (LIKE plain INCLUDING ALL, created timestamptz(3) GENERATED ALWAYS AS (get_ts(id)) STORED);
INSERT INTO stored TABLE plain;
SELECT snowflake_bind_schema('queries1', 1);
CREATE TABLE stored_parted (LIKE plain INCLUDING ALL, created timestamptz GENERATED ALWAYS AS (queries1.get_ts(id)) STORED) PARTITION BY RANGE (id);
CREATE TABLE stored_early PARTITION OF stored_parted FOR VALUES FROM (MINVALUE) TO (min_id('2026-03-01'));
CREATE TABLE stored_late PARTITION OF stored_parted FOR VALUES FROM (min_id('2026-03-01')) TO (MAXVALUE);
INSERT INTO stored_parted TABLE plain;
VACUUM ANALYZE plain, recent, parted, stored, stored_parted;

CREATE VIEW of_plain AS SELECT *, get_ts(id) AS created FROM plain;
CREATE VIEW of_parted AS SELECT *, queries1.get_ts(id) AS created FROM parted;
CREATE VIEW of_union AS SELECT *, get_ts(id) AS created FROM (TABLE plain UNION ALL SELECT id::bigint, n FROM parted) u;
CREATE VIEW union_of AS TABLE of_plain UNION ALL SELECT id, n, created::timestamptz FROM stored_parted;
CREATE FUNCTION everywhere(query text) RETURNS text LANGUAGE sql AS $$
    SELECT query || E'\n    ' || string_agg(reads(replace(query, '#', source)), ', ' ORDER BY i)
    FROM unnest('{of_plain,of_parted,stored,stored_parted,of_union,union_of}'::text[]) WITH ORDINALITY s (source, i)
$$;

-- The library is not loaded before these connections' first queries.  Only something that calls get_ts() loads it.
\c
\i sql/session.psql
\pset tuples_only on
EXPLAIN (COSTS OFF) SELECT n FROM queries.plain ORDER BY get_ts(id) DESC LIMIT 20;
CREATE STATISTICS queries.stored_time ON (get_ts(id)) FROM queries.stored;
\c
EXPLAIN (COSTS OFF) SELECT n FROM queries.stored ORDER BY created DESC LIMIT 20;
\i sql/session.psql
SET search_path = queries, public;
SET max_parallel_workers_per_gather = 0;
SET random_page_cost = 1.1;
SET jit = off;

-- Where another key breaks the ties, a few rows are read ahead, and one from each partition.
SELECT everywhere(query) FROM unnest(ARRAY[
    'SELECT n FROM # ORDER BY created DESC LIMIT 20', 'SELECT * FROM # ORDER BY created LIMIT 20',
    'SELECT * FROM # ORDER BY created DESC, id DESC LIMIT 20', 'SELECT n FROM # ORDER BY created DESC, n LIMIT 20',
    'SELECT n FROM # ORDER BY created FETCH FIRST 20 ROWS WITH TIES', 'SELECT min(created), max(created) FROM #',
    $$SELECT * FROM # WHERE (created, id) < ('2026-03-01', 0) ORDER BY created DESC, id DESC LIMIT 20$$,
    $$SELECT * FROM # WHERE (created, n) > ('2026-03-01', 0) ORDER BY created, n LIMIT 20$$,
    $$SELECT n FROM # WHERE created::date = '2026-03-10'$$,
    $$SELECT n FROM # WHERE created IN ('2026-02-02', '2026-03-30')$$,
    $$SELECT n FROM # WHERE created <@ tstzrange('2026-03-01', '2026-03-02')$$,
    $$SELECT count(*) FROM # WHERE created::date = '2026-03-10' AND get_ts(id) >= '2026-03-10 12:00' GROUP BY ROLLUP (id, created)$$]) query;
SELECT regexp_replace(everywhere($$SELECT count(n) FROM generate_series(timestamptz '2026-03-01', '2026-03-02', '1 day') day
    LEFT JOIN # ON created >= day AND created < day + '1 hour'$$), '.*\n| of \d', '', 'g');
SELECT regexp_replace(everywhere($$SELECT u.n FROM plain a LEFT JOIN stored b USING (id)
    LEFT JOIN # u ON u.created BETWEEN b.created AND b.created + '1 min' WHERE a.id = make_id('2026-03-01', 1, 0)$$), '.*\n| of \d', '', 'g');
SELECT reads('SELECT * FROM of_parted JOIN plain USING (id) ORDER BY created DESC LIMIT 20') ~ '^4[01] rows';

-- The key's order also serves DISTINCT, GROUP BY and windows, and the key finds the NULLs.
SELECT everywhere(query) FROM unnest(ARRAY[
    'SELECT DISTINCT created FROM # ORDER BY created DESC LIMIT 20',
    'SELECT DISTINCT ON (created) n FROM # LIMIT 20',
    'SELECT count(n) FROM # GROUP BY created LIMIT 20',
    'SELECT lag(n) OVER (ORDER BY created DESC, id DESC) FROM # LIMIT 20',
    'SELECT count(n) OVER (PARTITION BY created) FROM # LIMIT 20',
    $$SELECT n FROM # WHERE created IS NULL OR created >= '2026-04-01'$$]) query;
SELECT count(*) FROM plain a LEFT JOIN of_plain b ON b.id = a.id AND b.n > 40 WHERE b.created IS NULL;

-- A query above sees the columns that it expects.  The id may come first.  A set may stand beside max().
SELECT count(*) FROM (SELECT * FROM plain ORDER BY get_ts(id) DESC LIMIT 100) latest WHERE n % 10 = 3;
SELECT count(*) FROM (SELECT id, n FROM stored_parted ORDER BY created DESC, id DESC LIMIT 100) latest WHERE n % 10 = 3;
SET enable_nestloop = off;
SELECT a.n FROM plain a JOIN stored b USING (id, n) ORDER BY a.id, get_ts(a.id) LIMIT 1;
RESET enable_nestloop;
SELECT max(get_ts(id)), generate_series(1, 1) FROM plain ORDER BY 1;
SELECT min(created) FROM (TABLE of_plain UNION ALL TABLE of_plain) u ORDER BY 1 FETCH FIRST 1 ROWS WITH TIES;

-- The time may be sorted twice, the second time by somebody's own operator.
CREATE OPERATOR <<< (FUNCTION = timestamptz_lt, LEFTARG = timestamptz, RIGHTARG = timestamptz);
CREATE OPERATOR === (FUNCTION = timestamptz_eq, LEFTARG = timestamptz, RIGHTARG = timestamptz);
CREATE OPERATOR CLASS own_ops FOR TYPE timestamptz USING btree
    AS OPERATOR 1 <<<, OPERATOR 3 ===, FUNCTION 1 timestamptz_cmp(timestamptz, timestamptz);
SELECT n FROM stored ORDER BY created, id, created USING <<< LIMIT 1;

-- A merge on the time has the order as it is written.
SELECT try(format('SELECT get_ts(a.id), b.n FROM %s a %s JOIN stored b ON get_ts(a.id) = b.created ORDER BY 1 OFFSET 8639', source, kind))
FROM unnest('{plain,parted}'::text[]) source, unnest('{INNER,LEFT}'::text[]) kind;

-- Other times are ordered as ever, wherever they come from.
SELECT count(*) FROM unnest(ARRAY['SELECT now() UNION SELECT now()', 'SELECT created FROM stored EXCEPT SELECT now()',
    'SELECT created FROM of_plain INTERSECT SELECT created FROM of_parted', 'SELECT created FROM stored UNION ALL SELECT current_date',
    'VALUES (now()), (now())', 'SELECT generate_series(now(), now(), ''1 day'')', 'SELECT * FROM unnest(ARRAY[now()])',
    'SELECT created FROM stored TABLESAMPLE SYSTEM (100)', 'SELECT created FROM stored a FULL JOIN stored b USING (id, created)',
    'WITH RECURSIVE r (t) AS (SELECT now() UNION SELECT t FROM r) TABLE r', 'SELECT (SELECT a.created ORDER BY 1) FROM stored a']) query
WHERE try(query || ' ORDER BY 1 LIMIT 1') ~ '^2\d{3}-';

-- An arm with its own WHERE; arms that do not put out the id, or that differ in where their time comes from.
SELECT reads(format($$SELECT created FROM (%s) u WHERE created::date = '2026-03-01'$$, arms)) FROM unnest(ARRAY[
    'TABLE of_plain UNION ALL SELECT *, get_ts(id) FROM plain WHERE n > 0',
    'SELECT created FROM of_plain UNION ALL SELECT created FROM of_parted',
    $$TABLE of_plain UNION ALL SELECT *, get_ts(id, 'instagram, epoch=2011-08-25') FROM plain UNION ALL SELECT 1, 1, now()$$]) arms;

-- Each of these reads just the rows that it selects, but for a little more near a change of the clocks or a month's end.
SET timezone = 'America/New_York';
SELECT format('%s: %s, of which %s', qual, reads('SELECT n FROM plain WHERE ' || qual), try('SELECT count(*) FROM plain WHERE ' || qual))
FROM unnest(ARRAY[
    $$get_ts(id)::date = '2026-02-10'$$, $$get_ts(id)::date = '2026-03-08'$$, $$get_ts(id)::date IN ('2026-02-10', '2026-03-20')$$,
    $$get_ts(id)::timestamp < '2026-02-01'$$, $$date_trunc('hour', get_ts(id)) = '2026-02-10 12:00'$$,
    $$date_trunc('week', get_ts(id), 'Asia/Tokyo') = '2026-02-09 00:00+09'$$,
    $$(get_ts(id) AT TIME ZONE 'Asia/Kolkata')::date BETWEEN '2026-02-10' AND '2026-02-11'$$,
    $$date_bin('30 min', get_ts(id), '2026-01-01') = '2026-02-10 12:00'$$,
    $$get_ts(id) + interval '1 month' < '2026-03-02'$$, $$get_ts(id) - interval '1 month' >= '2026-02-28 12:00'$$,
    $$date '2026-02-03' - get_ts(id)::date > 1$$, $$extract(year FROM get_ts(id))::integer = 2025$$,
    $$extract(epoch FROM get_ts(id)) BETWEEN 1770000000 AND 1770003599.5$$,
    $$date_trunc('day', get_ts(id) AT TIME ZONE 'UTC' - interval '4 hours') + interval '1 day' = '2026-02-10'$$,
    $$get_ts(id) = ANY (ARRAY(VALUES (timestamptz '2026-02-10'), ('2026-02-10 01:00')))$$]) qual;
SELECT format('%s: %s', qual, reads('SELECT n FROM recent WHERE ' || qual)) FROM unnest(ARRAY[
    $$now() - get_ts(id) < interval '1 hour'$$, $$extract(epoch FROM now() - get_ts(id)) <= 3600$$,
    $$get_ts(id) <@ tstzrange(now() - interval '1 hour', NULL)$$]) qual;

-- What does not keep order is left alone.
SELECT qual FROM unnest(ARRAY[$$extract(hour FROM get_ts(id)) = 3$$, $$get_ts(id)::time < '12:00'$$, $$get_ts(id)::date <> '2026-02-10'$$,
    $$clock_timestamp() - get_ts(id) < '1 hour'$$, $$get_ts(id) + n * interval '1 s' < '2026-02-10'$$]) qual
WHERE NOT EXISTS (SELECT FROM scans('SELECT * FROM plain WHERE ' || qual) line WHERE line ~ 'id [<>]=');

-- An error in the condition is still its own.
SELECT try('SELECT count(*) FROM plain WHERE ' || qual) ~ '^22' FROM unnest(ARRAY[$$date_trunc('fortnight', get_ts(id)) < '2030-01-01'$$,
    $$get_ts(id) AT TIME ZONE 'Nowhere/Land' < '2030-01-01'$$, $$date_bin('0', get_ts(id), '2026-01-01') < '2030-01-01'$$]) qual;

-- Estimates come from the id's statistics, and only once.
SELECT estimated_rows($$SELECT * FROM plain WHERE get_ts(id)::date BETWEEN '2026-02-10' AND '2026-02-19'$$) BETWEEN 1400 AND 1480,
       estimated_rows($$SELECT * FROM parted WHERE date_trunc('week', get_ts(id)) = '2026-02-09'$$) BETWEEN 970 AND 1050;

SELECT estimated_rows('SELECT FROM of_plain a JOIN of_plain b ON a.n = b.n AND a.created > b.created') = 8640 / 3,
       estimated_rows('SELECT FROM of_plain a JOIN of_plain b ON a.n = b.n AND a.created::date > b.created::date') = 8640 / 3;
SELECT line ~ 'Filter: \(+get_ts' FROM scans('SELECT FROM plain a JOIN recent b ON a.n = b.n AND get_ts(a.id)::date > current_date - b.n') line WHERE line ~ 'Join Filter';

-- A day in the session's zone is priced as its range of ids is, so that it gets the same kind of plan.
-- That rests on the negative cost in snowflake_range_decides_support(), which a server may stop honouring.
CREATE FUNCTION cost(query text) RETURNS float8 LANGUAGE plpgsql AS $$
DECLARE
    plan json;
BEGIN
    EXECUTE 'EXPLAIN (FORMAT JSON) ' || query INTO plan;
    RETURN plan -> 0 -> 'Plan' ->> 'Total Cost';
END
$$;
SELECT cost($$SELECT * FROM plain WHERE get_ts(id)::date BETWEEN '2026-02-10' AND '2026-02-19'$$)
     / cost($$SELECT * FROM plain WHERE id >= min_id('2026-02-10') AND id < min_id('2026-02-20')$$) BETWEEN 0.98 AND 1.02;

-- A generic plan serves any parameters, zone and set of abbreviations.  Far partitions are not even planned.
SET plan_cache_mode = force_generic_plan;
PREPARE page (timestamptz, bigint) AS SELECT * FROM of_parted WHERE (created, id) < ($1, $2) ORDER BY created DESC, id DESC LIMIT 20;
PREPARE day_of (date) AS SELECT min(get_ts(id)) FROM parted WHERE get_ts(id)::date = $1;
PREPARE the_day AS SELECT min(get_ts(id)), count(*) FROM parted WHERE get_ts(id)::date = '2026-02-20';
PREPARE in_ist AS SELECT count(*) FROM parted WHERE get_ts(id) AT TIME ZONE 'IST' < '2026-02-02';
SELECT reads($$EXECUTE page('2026-03-01', 0)$$), reads($$EXECUTE day_of('2026-03-01')$$), reads('EXECUTE the_day');
SELECT substring(line FROM 'part_\d|Removed.*') FROM scans($$SELECT * FROM parted WHERE get_ts(id)::date = '2026-02-15'$$) line WHERE line ~ 'Scan|Removed';
SELECT count(*) AS constant_bounds FROM scans($$SELECT * FROM parted WHERE get_ts(id)::date = '2026-02-15'$$) line WHERE line ~ '[<>]= \d';
EXECUTE the_day;
EXECUTE in_ist;
SET timezone = 'UTC+150';
SET timezone_abbreviations = 'India';
EXECUTE the_day;
EXECUTE in_ist;
-- From PostgreSQL 18 on, the session's zone can give even "UTC" another meaning.
PREPARE in_utc AS SELECT count(*) FROM parted WHERE get_ts(id) AT TIME ZONE 'UTC' < '2026-02-02';
SET timezone = UTC;
EXECUTE in_utc;
SET timezone = 'UTC+3';
EXECUTE in_utc \gset
SELECT :count = count(*) FILTER (WHERE get_ts(id) AT TIME ZONE 'UTC' < '2026-02-02') FROM parted;
RESET plan_cache_mode;
SET timezone = UTC;

-- A value that is no id is never taken for an old one.
BEGIN;
INSERT INTO plain VALUES (-5);
SELECT count(*) FROM (SELECT FROM of_plain WHERE (created, id) < ('2026-02-01', 0) LIMIT 5) page;
SELECT count(*) FROM of_plain WHERE created::date < '2026-02-01';
SAVEPOINT bounded;
CREATE TABLE part_0 PARTITION OF parted FOR VALUES FROM (-10) TO (10);
INSERT INTO parted VALUES (-5);
SELECT count(*) FROM of_parted WHERE created < '2026-02-01';
ALTER TABLE parted DETACH PARTITION part_0;
ALTER TABLE parted ATTACH PARTITION part_0 FOR VALUES FROM (MINVALUE) TO (10);
SELECT count(*) FROM of_parted WHERE created < '2026-02-01';
ALTER TABLE parted DETACH PARTITION part_0;
ALTER TABLE parted ATTACH PARTITION part_0 DEFAULT;
SELECT count(*) FROM of_parted WHERE created < '2026-02-01';
ROLLBACK TO bounded;
SELECT query || ': ' || split_part(try(query), E'\n', 1) FROM unnest(ARRAY[
    'SELECT id FROM plain ORDER BY get_ts(id) LIMIT 1', 'SELECT id FROM of_plain ORDER BY created, id OFFSET 1 LIMIT 1',
    'SELECT id FROM of_union ORDER BY created LIMIT 1', 'SELECT id FROM union_of ORDER BY created LIMIT 1',
    'SELECT min(created) FROM of_plain', 'SELECT count(*) FROM of_plain WHERE created IS NOT NULL',
    'SELECT id FROM of_plain WHERE created IS NOT NULL AND id < 0',
    'SELECT count(*) FROM of_plain WHERE created IS NULL', 'SELECT count(n) FROM of_plain GROUP BY created LIMIT 1',
    'SELECT first_value(id) OVER (ORDER BY created) FROM of_plain LIMIT 1',
    'SELECT n FROM of_plain ORDER BY created DESC LIMIT 1', 'SELECT max(created) FROM of_plain',
    'DELETE FROM plain WHERE id IN (SELECT id FROM of_plain ORDER BY created LIMIT 1) RETURNING id']) query;
ROLLBACK;

-- The user's own indexes are still used, also when a partition gets one later.
CREATE INDEX plain_day ON plain (((get_ts(id) AT TIME ZONE 'UTC')::date));
CREATE INDEX plain_n_time ON plain ((n % 2), get_ts(id));
CREATE INDEX stored_created ON stored (created);
CREATE INDEX part_1_time ON part_1 ((n % 100), get_ts(id));
ANALYZE plain, part_1;
SELECT substring(line FROM '(?:using|Index Scan on) (\w+)') FROM unnest(ARRAY[
    $$SELECT n FROM plain WHERE (get_ts(id) AT TIME ZONE 'UTC')::date = '2026-02-10'$$,
    'SELECT n FROM plain WHERE n % 2 = 1 ORDER BY get_ts(id) DESC LIMIT 5',
    'SELECT n FROM stored ORDER BY created LIMIT 5', $$SELECT n FROM stored WHERE created = '2026-02-10'$$]) query, scans(query) line
WHERE line ~ 'Index.*Scan';
SELECT line ~ 'get_ts' FROM scans($$SELECT * FROM parted WHERE n % 100 = 1 AND get_ts(id) < '2026-02-02'$$) line WHERE line ~ 'Index Cond';
DROP INDEX plain_day, stored_created, part_1_time;

-- Such an index serves the orders that it can, and the key the others.  Rows are still counted once.
CREATE INDEX parted_n_time ON parted ((n % 2), get_ts(id));
CREATE INDEX plain_few ON plain ((n % 1000), get_ts(id));
CREATE INDEX parted_few ON parted ((n % 1000), get_ts(id));
ANALYZE plain, parted;
SELECT format('%s: %s, %s', query, reads(replace(query, '#', 'plain')), reads(replace(query, '#', 'parted'))) FROM unnest(ARRAY[
    'SELECT n FROM # ORDER BY get_ts(id) DESC LIMIT 20', 'SELECT max(get_ts(id)) FROM #',
    'SELECT max(get_ts(id)) FROM # WHERE n % 1000 = 1',
    'SELECT a.n FROM # a JOIN stored b USING (id) WHERE a.n % 1000 = 1 ORDER BY get_ts(a.id) DESC LIMIT 1']) query;
SELECT source, estimated_rows(format($$SELECT * FROM %s WHERE created BETWEEN '2026-02-05' AND '2026-02-15'$$, source)) BETWEEN 1400 AND 1480,
       estimated_rows(format($$SELECT FROM %s WHERE extract(year FROM created) = 2026$$, source))
         = estimated_rows(format($$SELECT FROM %s WHERE extract(hour FROM created) = 20$$, source))
FROM unnest('{of_plain,of_parted}'::text[]) source;
-- The key gets the range of a condition that stays as it is written, and partitions are pruned by it.
SELECT format('%s: %s, %s', query, reads(replace(query, '#', 'plain')), reads(replace(query, '#', 'parted'))) FROM unnest(ARRAY[
    $$SELECT n FROM # WHERE get_ts(id)::date = '2026-02-15'$$,
    $$SELECT n FROM # WHERE get_ts(id) = (SELECT timestamptz '2026-02-15')$$,
    $$SELECT n FROM # WHERE get_ts(id) = '2026-02-15' OR id = min_id('2026-02-16') + 1024$$,
    $$SELECT n FROM # WHERE get_ts(id) < '2026-02-10' ORDER BY get_ts(id) DESC, n LIMIT 3$$]) query;
CREATE INDEX stored_few ON stored ((n % 1000), created) INCLUDE (n);
SET enable_seqscan = off;
SELECT reads('SELECT max(created) FROM stored'), try('SELECT created FROM stored ORDER BY created, n LIMIT ALL'),
       reads('SELECT created FROM stored WHERE n % 1000 = 1 ORDER BY created, n');
RESET enable_seqscan;
DROP INDEX plain_n_time, parted_n_time, plain_few, parted_few, stored_few;

-- An index that has the id further on serves ties too.  A list of values for a later column must not break its order.
CREATE TABLE by_author AS SELECT n % 3 AS author, id, n FROM plain;
CREATE INDEX ON by_author (author, id);
ANALYZE by_author;
SELECT reads('SELECT n FROM by_author WHERE 1 = author ORDER BY get_ts(id) DESC, n LIMIT 3');
CREATE INDEX ON by_author (id, author);
SET enable_sort = off;
SELECT ARRAY(SELECT n FROM by_author WHERE author IN (0, 2) ORDER BY get_ts(id) FETCH FIRST 2 ROWS WITH TIES);
RESET enable_sort;

-- A change to another table does not make us read the catalogs again.
SELECT reads($$SELECT * FROM of_parted WHERE created = '2026-03-01'$$);
BEGIN;
CREATE TEMP TABLE scratch ();
SELECT pg_stat_get_xact_numscans('pg_index_indrelid_index'::regclass) AS before \gset
SELECT count(*) FROM of_parted WHERE created = '2026-03-01';
SELECT pg_stat_get_xact_numscans('pg_index_indrelid_index'::regclass) - :before;
ROLLBACK;

-- Arms in different layouts have no common range.  Nor has a child that stores its own times.
SELECT count(*) FROM (TABLE of_plain UNION ALL SELECT *, get_ts(id, 'instagram, epoch=2000-01-01') FROM plain) u WHERE created < '2026-01-01';
SELECT count(*), count(id) FROM (TABLE of_plain UNION ALL SELECT id, n, get_ts(id) FROM plain GROUP BY GROUPING SETS ((id, n), (get_ts(id)))) u WHERE created = '2026-03-01';
CREATE TABLE odd (LIKE plain, created timestamptz(3) GENERATED ALWAYS AS (get_ts(id, 'instagram, epoch=2000-01-01')) STORED);
INSERT INTO odd TABLE plain;
DO 'BEGIN ALTER TABLE odd INHERIT stored; EXCEPTION WHEN datatype_mismatch THEN NULL; END';  -- before PostgreSQL 16
SELECT (SELECT count(*) FROM stored WHERE created < '2026-01-01') = (SELECT count(*) FROM odd, pg_inherits WHERE inhrelid = odd.tableoid);
DROP TABLE odd;

-- A strict wrapper's other argument may make the time NULL, and not the id.
CREATE FUNCTION time_if(id bigint, known boolean DEFAULT NULL) RETURNS timestamptz IMMUTABLE STRICT RETURN get_ts(id);
CREATE TABLE unknown (LIKE plain INCLUDING ALL, known boolean, created timestamptz GENERATED ALWAYS AS (time_if(id, known)) STORED);
INSERT INTO unknown SELECT *, nullif(n <= 10, false) FROM plain;
SELECT count(*) FROM unknown WHERE created > '2026-01-01';
SELECT count(*) FROM (SELECT id, created FROM of_plain UNION ALL SELECT id, time_if(id) FROM plain WHERE n > 0) u WHERE created > '2026-01-01';

-- An arm's range does not repeat a subquery that is behind one of the union's columns.
SELECT count(*) FROM scans($$SELECT FROM (SELECT created, (SELECT max(r.n) FROM recent r WHERE r.id > p.id) FROM of_plain p
    UNION ALL SELECT now(), 1) u WHERE created = '2026-03-01' OR max > 5$$) line, regexp_matches(line, 'SubPlan', 'g') WHERE line ~ '^Filter.*get_ts';

-- An expression that is too large to read is passed over, also in a partition that the query never opens.
CREATE TABLE deep (LIKE stored INCLUDING GENERATED) PARTITION BY RANGE (id);
CREATE TABLE deep_early PARTITION OF deep FOR VALUES FROM (MINVALUE) TO (min_id('2026-03-01'));
CREATE TABLE deep_late PARTITION OF deep FOR VALUES FROM (min_id('2026-03-01')) TO (MAXVALUE);
DO $$BEGIN
    EXECUTE format('ALTER TABLE deep_early ADD CHECK (get_ts(id %s) > ''2020-01-01'')', repeat('+ 0', 100));
    EXECUTE format('CREATE TABLE deep_time (id bigint, created timestamptz GENERATED ALWAYS AS (get_ts(id %s)) STORED)', repeat('+ 0', 100));
END$$;
SELECT scans($$SELECT * FROM deep WHERE created >= '2026-04-01'$$);
SELECT count(*) FROM deep_time WHERE created >= '2026-04-01';

-- A condition gets one range, even where the planner starts again after removing a join.
SELECT count(*) FROM scans($$SELECT a.n FROM plain a LEFT JOIN recent b USING (id) WHERE get_ts(a.id)::date = '2026-03-01'$$) line,
    regexp_matches(line, 'range_decides', 'g');

-- An outer join may make the time NULL, and not the id.  A volatile test is not repeated for an arm's range.
SELECT count(*) FROM plain a LEFT JOIN LATERAL (SELECT get_ts(a.id) AS created FROM stored s WHERE s.id = 0) b ON true
WHERE b.created > '2026-03-01' OR a.n = 1 GROUP BY ROLLUP (b.created);
SELECT count(*) FROM stored a LEFT JOIN of_plain b ON b.id = a.id AND b.n > 8630
WHERE b.created > '2026-03-01' OR a.n = 1 GROUP BY ROLLUP (a.n / 10000);
CREATE SEQUENCE draws;
SELECT count(*) FROM (SELECT created FROM of_plain UNION ALL SELECT now()) u
WHERE created = '2026-03-01' AND nextval('draws') > 0 OR created = '2026-03-02';
SELECT last_value FROM draws;

-- A policy's own condition, which still hides what it hid.
CREATE ROLE regress_snowflake_reader;
GRANT USAGE ON SCHEMA queries TO regress_snowflake_reader;
GRANT SELECT ON recent, plain TO regress_snowflake_reader;
ALTER TABLE recent ENABLE ROW LEVEL SECURITY;
CREATE POLICY last_minutes ON recent USING (now() - get_ts(id) < interval '30 min' AND n <> 2);
CREATE VIEW barrier WITH (security_barrier) AS SELECT * FROM recent WHERE n = 1;
CREATE FUNCTION leak(n integer) RETURNS boolean LANGUAGE plpgsql COST 0.0001 AS $$BEGIN RAISE NOTICE 'saw %', n; RETURN true; END$$;
SELECT n FROM barrier WHERE leak(n) AND now() - get_ts(id) < '1 day' ORDER BY get_ts(id) LIMIT 1;
SET ROLE regress_snowflake_reader;
SELECT reads('TABLE recent'), reads('SELECT * FROM (TABLE recent UNION ALL TABLE recent) u');
SELECT n FROM (SELECT n, get_ts(id) FROM recent UNION ALL SELECT 0, now()) u (n, created) WHERE created > '2100-01-01' OR NOT leak(n) AND created > '2000-01-01';
SELECT n FROM recent WHERE leak(n) AND get_ts(id)::date > '2000-01-01' ORDER BY get_ts(id) DESC;
RESET ROLE;

-- No right is needed or waived.
CREATE FUNCTION without_right(function regprocedure, query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    result text;
BEGIN
    EXECUTE format('REVOKE EXECUTE ON FUNCTION %s FROM PUBLIC', function);
    SET LOCAL ROLE regress_snowflake_reader;
    result := try(query);
    RESET ROLE;
    EXECUTE format('GRANT EXECUTE ON FUNCTION %s TO PUBLIC', function);
    RETURN result;
END $$;
SELECT without_right(function, $$SELECT count(*) FROM plain WHERE get_ts(id)::date = '2026-02-10'$$)
FROM unnest('{snowflake_internal.first_match,snowflake_internal.last_match,snowflake_internal.range_decides}'::regproc[]::regprocedure[]) function;
SELECT without_right('timezone(text,timestamptz)', $$SELECT count(*) FROM plain WHERE get_ts(id) AT TIME ZONE 'UTC' < '2026-02-10'$$);
SELECT without_right('public.get_ts'::regproc, query) FROM unnest(ARRAY['SELECT n FROM plain ORDER BY get_ts(id) LIMIT 1',
    'SELECT count(*) FROM plain WHERE get_ts(id) IS NOT NULL', $$SELECT count(*) FROM plain WHERE (get_ts(id), id) > ('2026-03-01', 0)$$,
    $$SELECT id FROM (SELECT id, get_ts(id) FROM plain UNION ALL SELECT id, get_ts(id) FROM plain) u WHERE get_ts > '2026-03-01'$$]) query;
CREATE FUNCTION wrapped_ts(id bigint) RETURNS timestamptz IMMUTABLE RETURN get_ts(id);
SELECT without_right('wrapped_ts(bigint)',
    $$SELECT id FROM (SELECT id, get_ts(id) FROM plain UNION ALL SELECT id, wrapped_ts(id) FROM plain) u WHERE get_ts > '2026-03-01'$$);

-- Anyone can call the helpers, with anything.
SELECT try_each(VARIADIC ARRAY(SELECT format('snowflake_internal.first_match(%s)', arguments) FROM unnest(ARRAY[
    $$NULL, '<', 1$$, $$'js53', NULL, 1$$, $$'js53', '', 1$$, $$'js53', 'twist <', 1$$, $$'js53', 'plus <', 1$$, $$'js53', '<', 'text'::text$$,
    $$'js53', 'in', 1$$, $$'js53', 'within', int4range(1, 2)$$, $$'js53', '<', 1, 2$$, $$'js53', repeat('day ', 33) || '<', 1$$,
    $$'js53', 'trunc bin local_in plus precision <', 1, 2, 3, 'x'::text, 9, 1$$]) arguments));

SELECT set_config('timezone', zone, true), get_ts(snowflake_internal.first_match('instagram', 'local day =', date '2026-03-01'))
FROM unnest('{Asia/Tokyo,UTC}'::text[]) zone;

-- Some releases would lose the DEFAULT partition, if these became an OR beside the test for NULL in max().
CREATE TABLE gappy (id bigint UNIQUE) PARTITION BY RANGE (id);
CREATE TABLE gappy_march PARTITION OF gappy FOR VALUES FROM (min_id('2026-03-01')) TO (min_id('2026-03-20'));
CREATE TABLE gappy_rest PARTITION OF gappy DEFAULT;
INSERT INTO gappy SELECT id FROM plain;
CREATE TABLE nested (n integer, id bigint) PARTITION BY RANGE (n, id);
CREATE TABLE nested_all PARTITION OF nested FOR VALUES FROM (0, 0) TO (9, 0) PARTITION BY RANGE (id);
CREATE TABLE nested_march PARTITION OF nested_all FOR VALUES FROM (min_id('2026-03-01')) TO (min_id('2026-03-20'));
CREATE TABLE nested_rest PARTITION OF nested_all DEFAULT;
INSERT INTO nested SELECT 1, id FROM plain;
ANALYZE gappy;
SELECT get_ts(max(id)) FROM gappy WHERE get_ts(id) NOT BETWEEN '2026-03-05' AND '2026-03-10';
SELECT get_ts(max(id)) FROM gappy WHERE get_ts(id) IN ('2026-03-05', '2026-03-25');
SELECT max(get_ts(id)) FROM gappy WHERE id < min_id('2026-03-05') OR id > min_id('2026-03-10');
SELECT count(*) FROM (SELECT id FROM gappy WHERE NOT id IS NULL UNION ALL SELECT id FROM plain) u WHERE get_ts(id) NOT BETWEEN '2026-03-05' AND '2026-03-10';
SELECT count(*) FROM nested WHERE get_ts(id) NOT BETWEEN '2026-03-05' AND '2026-03-10';
SELECT reads($$SELECT * FROM gappy WHERE get_ts(id) IN ('2026-03-05', '2026-03-25')$$);

-- A shard's partition.  With fewer shard bits than the class reads, the modulus must divide their range.
CREATE TABLE by_shard (id bigint) PARTITION BY HASH (id snowflake_shard_ops);
CREATE TABLE by_shard_0 PARTITION OF by_shard FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE by_shard_1 PARTITION OF by_shard FOR VALUES WITH (MODULUS 6, REMAINDER 1);
CREATE TABLE by_shard_3 PARTITION OF by_shard FOR VALUES WITH (MODULUS 6, REMAINDER 3);
CREATE TABLE by_shard_5 PARTITION OF by_shard FOR VALUES WITH (MODULUS 6, REMAINDER 5);
INSERT INTO by_shard SELECT make_id('2026-03-01', shard, 0) FROM generate_series(0, 59) shard;
\c
\i sql/session.psql
\pset tuples_only on
EXPLAIN (COSTS OFF) SELECT * FROM queries.by_shard WHERE get_shard(id) = 7;
SET search_path = queries, public;
SELECT format('%s: %s, of which %s', qual, reads('SELECT * FROM by_shard WHERE ' || qual), try('SELECT count(*) FROM by_shard WHERE ' || qual))
FROM unnest(ARRAY['7::bigint = queries1.get_shard(id)', 'get_shard(id) IN (3, 9, 11, NULL)', 'get_shard(id) = 3 OR get_shard(id) = 4 AND id > 0',
    'get_shard(id) = 3 OR id < 0', 'get_shard(id) <> 3', 'get_shard(id) = -1', $$get_shard(id, 'twitter') = 1$$,
    $$get_shard(id, 'epoch=0, time=50, shard=3, sequence=10') = 1$$]) qual;

-- An arm that stays a query has columns of its own: fewer than the union, in another order, or computed from.
CREATE TABLE logins (who text, at timestamptz);
INSERT INTO logins VALUES ('ann', '2026-03-01Z'), ('bob', '2026-03-02Z');
SELECT 'latest' AS who, at FROM (SELECT max(at) AS at FROM logins) s UNION ALL SELECT who, at FROM logins ORDER BY at, who;
CREATE VIEW newest AS SELECT id, get_ts(id) AS created FROM plain ORDER BY id DESC LIMIT 10;
CREATE VIEW newest_two AS SELECT id - 10000000000000000 AS other, get_ts(id) AS created, id FROM plain ORDER BY 3 DESC LIMIT 10;
SELECT arm, try(format($$SELECT count(*) FROM (SELECT id, created FROM of_plain UNION ALL %s) u WHERE created > '2026-04-01 23:05'$$, arm)),
    try(format($$SELECT count(*) FROM (SELECT id, created FROM of_plain UNION ALL %s) u WHERE created > '2026-04-20'$$, arm))
FROM unnest(ARRAY[$$SELECT id, created + interval '30 days' FROM newest$$, 'SELECT id, created FROM newest_two', 'SELECT other, created FROM newest_two',
    'SELECT 0, created FROM newest', 'SELECT id, get_ts(id) FROM newest_two']) arm;

SET client_min_messages = warning;
DROP SCHEMA queries, queries1 CASCADE;
DROP ROLE regress_snowflake_reader;
