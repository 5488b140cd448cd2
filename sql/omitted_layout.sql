-- An omitted layout is never the wrong one.  This has a database to itself, since every table in one counts.
\set home :DBNAME
CREATE DATABASE regress_snowflake_omitted;
\c regress_snowflake_omitted
\i sql/session.psql
CREATE EXTENSION snowflake;
\set L '''instagram, epoch=2026-01-01'''
\set SHOW_CONTEXT never

-- Runs each statement, undoes it, and says whether it was refused.
CREATE FUNCTION outcomes(VARIADIC statements text[]) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    statement text;
BEGIN
    FOREACH statement IN ARRAY statements LOOP
        BEGIN
            EXECUTE statement;
            RAISE SQLSTATE 'ZZ000';
        EXCEPTION
            WHEN SQLSTATE 'ZZ000' THEN RETURN NEXT 'runs     ' || statement;
            WHEN ambiguous_parameter THEN RETURN NEXT 'REFUSED  ' || statement;
        END;
    END LOOP;
END
$$;
CREATE FUNCTION every_function() RETURNS SETOF text LANGUAGE sql RETURN outcomes(
    'SELECT next_id(5)', 'SELECT next_id(5::smallint)', 'SELECT next_id(5::bigint)', 'SELECT next_ids(5, 1)',
    'SELECT get_ts(1)', 'SELECT get_shard(1)', 'SELECT get_sequence(1)', 'SELECT decode_id(1)',
    'SELECT id_to_text(1, alphabet => ''hex'')', 'SELECT id_from_text(id_to_text(1, layout => ''instagram''))',
    'SELECT snowflake_layout_info()', 'SELECT snowflake_advance(1, force => false)', 'SELECT make_shard(1, 2)',
    'SELECT snowflake_advance(max_id(now()))', 'SELECT snowflake_advance(max_id(now(), ''discord''))',
    'SELECT min_id(now())', 'SELECT max_id(''2026-06-01'')', 'SELECT make_id(now(), 0, 0)');
CREATE FUNCTION cutoff() RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    first bigint := min_id('2026-06-01Z');
BEGIN
    RETURN first;
END
$$;
CREATE FUNCTION inlined_time(bigint) RETURNS timestamptz LANGUAGE sql IMMUTABLE AS 'SELECT public.get_ts($1)';
CREATE FUNCTION inlined_bound(timestamptz) RETURNS bigint IMMUTABLE RETURN min_id($1);
CREATE PROCEDURE takes(bigint) LANGUAGE sql AS 'SELECT 1';
PREPARE bound AS SELECT min_id('2026-06-01Z');
PREPARE decoded AS SELECT get_ts(1);
PREPARE given(bigint) AS SELECT $1;

-- With no layout in use, and with the default one, all is allowed.
SELECT count(*) FROM every_function() outcome WHERE outcome ~ '^runs';
CREATE TABLE plain (id bigint PRIMARY KEY DEFAULT next_id(5), n integer);
SELECT count(*) FROM every_function() outcome WHERE outcome ~ '^runs';
EXECUTE bound;
EXECUTE decoded;
SELECT cutoff();

-- With both.  Plans that were made before are made again.
CREATE TABLE other (id bigint PRIMARY KEY DEFAULT next_id(5, :L), n integer);
CREATE TABLE child (other_id bigint REFERENCES other, plain_id bigint REFERENCES plain, unknown bigint);
CREATE TABLE parted (id bigint) PARTITION BY LIST (get_shard(id, :L));
CREATE TABLE parted_5 PARTITION OF parted (id DEFAULT next_id(5, :L)) FOR VALUES IN (5);
CREATE VIEW renamed AS SELECT id AS key FROM other;
INSERT INTO other DEFAULT VALUES;
EXECUTE bound;
EXECUTE decoded;
SELECT cutoff();
SELECT every_function();
DELETE FROM other WHERE id < min_id(now() - interval '90 days');

-- Each statement is tried on either table.
SELECT regexp_replace(string_agg(substr(outcome, 1, 9), '' ORDER BY t DESC), ' +$', '') AS plain_other, statement
FROM unnest(ARRAY[
        'DELETE FROM % WHERE id < min_id(now() - interval ''90 days'')',
        'DELETE FROM % WHERE min_id(''2026-06-01'') > id',
        'DELETE FROM % WHERE get_ts(id) < now()',
        'DELETE FROM % WHERE id IN (SELECT id FROM % WHERE id < max_id(now()) LIMIT 10)',
        'DELETE FROM % WHERE id < (SELECT min_id(now()))',
        'DELETE FROM % USING min_id(''2026-06-01'') first WHERE id < first',
        'WITH c AS MATERIALIZED (SELECT min_id(now()) AS first) DELETE FROM % USING c WHERE id < first',
        'WITH c AS (SELECT min_id(now()) AS first) DELETE FROM % WHERE id < (SELECT first FROM c)',
        'WITH gone AS (DELETE FROM % RETURNING id) SELECT get_ts(id) FROM gone',
        'SELECT FROM % WHERE id BETWEEN min_id(now()) AND max_id(now())',
        'SELECT FROM % WHERE id <@ int8range(min_id(now()), max_id(now()))',
        'SELECT FROM % WHERE id = ANY (ARRAY[make_id(now(), 1, 2)])',
        'SELECT FROM % WHERE (id, n) > (min_id(ts => now()), 0)',
        'SELECT FROM % WHERE id < inlined_bound(now())',
        'SELECT FROM % t WHERE EXISTS (SELECT FROM child WHERE t.id > min_id(now()))',
        'SELECT inlined_time(id) FROM %',
        'SELECT get_ts(max(id)) FROM %',
        'SELECT get_ts(id), count(*) FROM % GROUP BY id',
        'SELECT get_shard(id) FROM (SELECT id FROM % OFFSET 0) s',
        'SELECT get_ts((SELECT id FROM % LIMIT 1))',
        'SELECT get_ts(id) FROM (SELECT 1 AS id UNION SELECT id FROM %) s',
        'SELECT get_ts(id) FROM (SELECT 1 AS id UNION ALL SELECT id FROM %) s',
        'SELECT get_ts(id) FROM % FULL JOIN (VALUES (1::bigint)) v (id) USING (id)',
        'SELECT d.ts FROM %, decode_id(id) d',
        'SELECT (SELECT get_sequence(t.id) OFFSET 0) FROM % t',
        'WITH RECURSIVE r AS (SELECT id FROM % UNION SELECT id FROM r) SELECT id_to_text(id) FROM r',
        'SELECT get_ts(%_id) FROM child',
        'SELECT get_ts(%.id) FROM plain, other',
        'SELECT FROM plain, other WHERE %.id > min_id(now())',
        'INSERT INTO % VALUES (next_id(5))',
        'INSERT INTO % VALUES (make_id(now(), 1, 1)), (make_id(now(), 1, 2))',
        'INSERT INTO % SELECT next_ids(5, 2)',
        'INSERT INTO % SELECT * FROM next_ids(5, 2)',
        'INSERT INTO % VALUES (1) ON CONFLICT (id) DO UPDATE SET id = next_id(5)',
        'UPDATE % SET n = 1, id = next_id(5)'
    ]) WITH ORDINALITY cases (statement, position),
    unnest('{plain,other}'::text[]) t,
    outcomes(replace(statement, '%', t)) outcome
GROUP BY position, statement
ORDER BY position;

SELECT outcomes(
    'SELECT get_ts(id) FROM parted', 'SELECT get_ts(id) FROM parted_5', 'SELECT get_ts(key) FROM renamed',
    'SELECT get_ts(unknown) FROM child', 'SELECT FROM child WHERE unknown < min_id(now())',
    'DELETE FROM child WHERE get_ts(unknown) < now()', 'UPDATE child SET unknown = 1 WHERE get_ts(plain_id) < now()',
    'SELECT min_id(now()) FROM plain', 'SELECT FROM plain WHERE id > min_id(now()) AND n < max_id(now())',
    'SELECT FROM plain, other WHERE plain.id > min_id(get_ts(other.id, ''instagram, epoch=2026-01-01''))',
    'CALL takes(min_id(now()))', 'EXECUTE given(min_id(to_timestamp(1780000000)))',
    'ALTER TABLE other ALTER n TYPE timestamptz USING get_ts(id)');
SELECT outcomes(format('CREATE TABLE r (%s) PARTITION BY RANGE (id); CREATE TABLE r1 PARTITION OF r FOR VALUES FROM (min_id(''2026-06-01'')) TO (MAXVALUE)', id))
FROM unnest('{id bigint,LIKE plain INCLUDING DEFAULTS,LIKE other INCLUDING DEFAULTS}'::text[]) id;

-- What is stored is checked when it is made.
CREATE INDEX ON plain (get_ts(id));
ALTER TABLE plain ADD CHECK (id > min_id('2026-01-01Z')), ADD CHECK (get_ts(id) > '2026-01-01Z');
CREATE INDEX ON other (get_ts(id));
ALTER TABLE other ADD CHECK (get_shard(id) = 5);
ALTER TABLE other ADD at timestamptz GENERATED ALWAYS AS (get_ts(id)) STORED;
CREATE TABLE wrong (id bigint DEFAULT next_id(5, :L), at timestamptz GENERATED ALWAYS AS (get_ts(id)) STORED);
CREATE TABLE wrong (id bigint DEFAULT next_id(5, :L) CHECK (id > min_id('2026-01-01Z')));
CREATE VIEW wrong AS SELECT get_ts(id) FROM other;
CREATE TABLE wrong (id bigint DEFAULT next_id(5, :L)) PARTITION BY RANGE (get_ts(id));

-- With only others.  A connection's first statement is checked like any.
SELECT outcomes('EXECUTE decoded');
DROP TABLE child, plain;
EXECUTE decoded;
SELECT every_function();
\c
DELETE FROM other WHERE get_ts(id) < now() - interval '90 days';
\i sql/session.psql
SELECT count(*), get_shard(max(id), :L) FROM other;

-- What an earlier release stored restores, takes writes, and is named.
SET check_function_bodies = off;
CREATE TABLE kept (
    id bigint DEFAULT next_id(5, :L) CHECK (get_shard(id) = 5) CHECK (id < max_id('2040-01-01Z')),
    at timestamptz GENERATED ALWAYS AS (get_ts(id)) STORED,
    code text DEFAULT id_to_text(next_id(5, :L)),
    day timestamptz GENERATED ALWAYS AS (inlined_time(id)) STORED);
CREATE INDEX kept_sequence ON kept (get_sequence(id)) WHERE id > min_id('2011-09-01Z');
CREATE VIEW kept_view AS SELECT get_ts(id) FROM kept;
CREATE MATERIALIZED VIEW kept_times AS SELECT get_ts(id) FROM kept WITH NO DATA;
REFRESH MATERIALIZED VIEW kept_times;
\c
\i sql/session.psql
INSERT INTO kept DEFAULT VALUES;
INSERT INTO kept (code) VALUES (DEFAULT), ('x');
COPY kept (code) FROM stdin;
y
\.
UPDATE kept SET id = DEFAULT, code = DEFAULT;
ALTER TABLE kept ADD UNIQUE (id);
REINDEX TABLE kept;
SELECT count(*) FROM kept WHERE id > 0;
SELECT outcomes('TABLE kept_view', 'REFRESH MATERIALIZED VIEW kept_times');
SELECT subject, problem FROM snowflake_health;
DROP TABLE kept CASCADE;
DROP FUNCTION inlined_bound;

-- A plain DEFAULT is always allowed, and puts the default layout to use.
CREATE TABLE later (id bigint DEFAULT next_id(5), at timestamptz GENERATED ALWAYS AS (get_ts(id)) STORED);
DROP TABLE later;
CREATE TABLE later (n integer);
INSERT INTO later VALUES (1);
ALTER TABLE later ADD id bigint DEFAULT next_id(5);
INSERT INTO later VALUES (2);
SELECT get_shard(id) FROM later;

-- What is in use follows the catalogs, whatever is rolled back or replaced.
CREATE VIEW in_use AS SELECT array_agg(l ORDER BY l::text) FROM unnest(snowflake_internal.layouts_in_use()) l;
DROP TABLE other, parted, later CASCADE;
TABLE in_use;
SELECT snowflake_bind_schema('s1', 1, 'twitter'), snowflake_bind_schema('s2', 2, 'twitter');
TABLE in_use;
SELECT s1.get_shard(s1.next_id()), s2.get_shard(next_id(make_shard(1, 2), 'twitter'));
CREATE OR REPLACE FUNCTION s2.next_id() RETURNS bigint RETURN next_id(2, 'discord');
\c
\i sql/session.psql
TABLE in_use;
BEGIN;
CREATE DOMAIN keyed AS bigint DEFAULT next_id(1, 'sonyflake');
SAVEPOINT both_bound;
DROP FUNCTION s2.next_id();
TABLE in_use;
ROLLBACK TO both_bound;
TABLE in_use;
ROLLBACK;
TABLE in_use;
CREATE FUNCTION quoted() RETURNS bigint LANGUAGE sql AS $$SELECT next_id(5, 'tsid')$$;
CREATE TABLE wrapped (id bigint DEFAULT quoted());
TABLE in_use;
CREATE OR REPLACE FUNCTION quoted() RETURNS bigint LANGUAGE plpgsql
    AS $$BEGIN PERFORM 'baidu'; RETURN NEXT_ID('5'::integer, layout => 'Instagram, epoch=2026-01-01T00:00Z'); END$$;
DELETE FROM wrapped WHERE id < min_id(now());
DROP TABLE wrapped;
CREATE DOMAIN keyed AS bigint;
TABLE in_use;
ALTER DOMAIN keyed SET DEFAULT next_id(1, 'twitter, datacenter=3');
TABLE in_use;
SELECT make_shard(1, 2);

-- A temporary table counts in its own session alone.
CREATE TEMP TABLE mine (id bigint DEFAULT next_id(5));
TABLE in_use;

\c :home
DROP DATABASE regress_snowflake_omitted WITH (FORCE);
