-- COPY inserts in batches under our DEFAULT, and every row still gets an id of its own.
-- src/planner/copy_batching.c relies on details of the server.  On one where they have changed, "batched" below
-- turns into "row by row", or the test of inlining finds no ids.
\i sql/session.psql
SET client_min_messages = warning;
CREATE SCHEMA copying;
SET search_path = copying, public;
SET snowflake.shard = 9;
SELECT snowflake_bind_schema('copy_bound', 7, 'twitter'), snowflake_bind_schema('copy_current', layout => 'instagram');

-- In a batch, the last row is checked before the first is stored.
CREATE FUNCTION watch() RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    RETURN set_config('regress.batched', (NOT EXISTS (SELECT FROM copying.t))::text, false) IS NOT NULL;
END
$$;
CREATE FUNCTION outcome(layout snowflake_layout DEFAULT 'instagram') RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN (SELECT format('%s, %s ids, shard %s', CASE WHEN current_setting('regress.batched')::boolean THEN 'batched' ELSE 'row by row' END,
                          count(DISTINCT id), string_agg(DISTINCT get_shard(id::bigint, layout)::text, ' and ')) FROM copying.t);
END
$$;
-- Copies three rows into a new table, from within a function.
CREATE FUNCTION load(id_column text, layout snowflake_layout DEFAULT 'instagram', clauses text DEFAULT '') RETURNS text
LANGUAGE plpgsql AS $$
BEGIN
    DROP TABLE IF EXISTS t;
    EXECUTE format('CREATE TABLE t (id %s, n integer CHECK (watch()))', id_column);
    EXECUTE $copy$COPY t (n) FROM PROGRAM 'echo 1; echo 2; echo 3' $copy$ || clauses;
    RETURN outcome(layout);
EXCEPTION WHEN OTHERS THEN
    RETURN SQLSTATE || ' ' || SQLERRM;
END
$$;

-- Every way to call next_id.
CREATE DOMAIN own_id AS snowflake_id DEFAULT next_id(8) NOT NULL CHECK (VALUE > 0);
SELECT id_column, load(id_column) FROM unnest(ARRAY[
    'bigint DEFAULT next_id(5::smallint)',
    'bigint DEFAULT next_id(5) PRIMARY KEY',
    'bigint DEFAULT next_id(5::bigint)',
    'bigint DEFAULT next_id(current_shard())',
    'bigint DEFAULT copy_current.next_id()',
    'bigint DEFAULT next_id(get_shard(next_id(5)) + 1)',
    'snowflake_id DEFAULT next_id(5)',
    'snowflake_id_str DEFAULT next_id(5)',
    'text DEFAULT next_id(5)',
    'own_id']) id_column;
SELECT id_column, load(id_column, 'twitter') FROM unnest(ARRAY[
    $$bigint DEFAULT next_id(layout => 'twitter', shard => 5)$$,
    $$bigint DEFAULT next_id(5.0, 'twitter')$$,
    'bigint DEFAULT copy_bound.next_id()',
    'bigint DEFAULT copy_bound.next_id(6)',
    'bigint DEFAULT copy_bound.next_id(6::smallint)',
    'bigint DEFAULT copy_bound.next_id(6.0)']) id_column;
SELECT load('bigint DEFAULT next_id(5)', clauses => 'WHERE n <> 2');

-- Anything else that is volatile may read the table.
CREATE FUNCTION hidden_id() RETURNS bigint LANGUAGE plpgsql AS 'BEGIN RETURN next_id(5); END';
SELECT id_column, load(id_column) FROM unnest(ARRAY[
    'bigint DEFAULT next_id(5) + (0 * random())::bigint',
    'bigint DEFAULT next_id(5 + 0 * random())',
    'bigint DEFAULT next_id(5), other float8 DEFAULT random()',
    'bigint DEFAULT hidden_id()']) id_column;
SELECT load('bigint DEFAULT next_id(5)', clauses => 'WHERE next_id(5) > 0');

-- The errors are those of an INSERT.
SELECT id_column, load(id_column) FROM unnest(ARRAY[
    'bigint DEFAULT next_id(NULL::integer)',
    'bigint DEFAULT next_id(5, NULL)',
    'bigint DEFAULT next_id(5.5)',
    'bigint DEFAULT next_id(8192)']) id_column;

-- The planner still takes the call for volatile, and so does not make two of it when it inlines.
CREATE FUNCTION same_twice(id bigint) RETURNS bigint LANGUAGE sql IMMUTABLE RETURN CASE WHEN id = id THEN id END;
SELECT load('bigint DEFAULT same_twice(next_id(5))');

-- A partitioned table, as a connection's first statement.
DROP TABLE t;
CREATE TABLE t (id bigint DEFAULT next_id(5), n integer CHECK (copying.watch())) PARTITION BY LIST (n);
CREATE TABLE t_1 PARTITION OF t FOR VALUES IN (1);
CREATE TABLE t_2 PARTITION OF t DEFAULT;
\c
COPY copying.t (n) FROM stdin;
1
2
1
2
\.
\i sql/session.psql
SET client_min_messages = warning;
SET search_path = copying, public;
SELECT outcome();

-- In code that COPY sets off, ADD COLUMN gives each row its own ids, and a plan has the plain call.
CREATE TABLE seen (place text, ids bigint, plan text);
CREATE FUNCTION add_column(place text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    plan json;
BEGIN
    CREATE TABLE grown AS SELECT generate_series(1, 3) n;
    ALTER TABLE grown ADD id bigint DEFAULT next_id(5), ADD other own_id;
    EXECUTE 'EXPLAIN (VERBOSE, FORMAT JSON) SELECT next_id(5::smallint)' INTO plan;
    INSERT INTO seen SELECT place, count(DISTINCT id) + count(DISTINCT other), plan #>> '{0,Plan,Output,0}' FROM grown;
    DROP TABLE grown;
    RETURN true;
END
$$;
CREATE FUNCTION in_trigger() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM add_column(TG_WHEN); RETURN NEW; END';
CREATE FUNCTION folded() RETURNS boolean LANGUAGE plpgsql IMMUTABLE AS $$BEGIN RETURN add_column('folding'); END$$;
CREATE DOMAIN checked AS integer CHECK (add_column('input'));
CREATE TABLE busy (id bigint DEFAULT next_id(5), n checked CHECK (add_column('CHECK')),
    a boolean DEFAULT add_column('DEFAULT'), b boolean DEFAULT folded());
CREATE TRIGGER early BEFORE INSERT ON busy FOR EACH ROW EXECUTE FUNCTION in_trigger();
CREATE TRIGGER late AFTER INSERT ON busy FOR EACH ROW EXECUTE FUNCTION in_trigger();
COPY busy (n) FROM stdin;
1
\.
SELECT DISTINCT * FROM seen ORDER BY place;
TRUNCATE seen;
SELECT add_column('no COPY');
TABLE seen;
COPY (SELECT count(DISTINCT next_id(5)) FROM generate_series(1, 3)) TO stdout;

-- A stored generated column sees its own row's id, and cannot generate.
SELECT load('bigint GENERATED ALWAYS AS (key) STORED, key bigint DEFAULT next_id(5)');
SELECT load('bigint GENERATED ALWAYS AS (next_id(5)) STORED');

-- No query can call the stable function.  The parser's error depends on the minor release.
SELECT try($$snowflake_internal.call_in_copy(NULL, 'next_id(smallint)'::regprocedure, 5::smallint, 0)$$) ~ '^(0A000|42883)' AS refused;
-- Should a value get past the parser, it is not the key.
CREATE FUNCTION unguarded(bigint, oid, smallint, integer) RETURNS bigint AS 'snowflake', 'snowflake_call_in_copy' LANGUAGE C;
SELECT key, try(format($$unguarded(%L, 'next_id(smallint)'::regprocedure, 5::smallint, 0)$$, key)) FROM unnest('{NULL,1}'::bigint[]) key;

-- The right to next_id is checked before the first row.  Without the helper, COPY merely does not batch.
CREATE ROLE regress_snowflake_loader;
SELECT load('bigint DEFAULT next_id(5)');
GRANT USAGE ON SCHEMA copying TO regress_snowflake_loader;
GRANT ALL ON t TO regress_snowflake_loader;
GRANT pg_execute_server_program TO regress_snowflake_loader;
CREATE FUNCTION load_as_loader(preparation text, program text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    TRUNCATE t;
    EXECUTE preparation;
    SET LOCAL ROLE regress_snowflake_loader;
    EXECUTE format('COPY t (n) FROM PROGRAM %L', program);
    RAISE '%', outcome();
EXCEPTION WHEN OTHERS THEN
    RETURN SQLERRM;
END
$$;
SELECT preparation, load_as_loader(preparation, program) FROM (VALUES
    ('SELECT', 'echo 1; echo 2'),
    ('REVOKE EXECUTE ON FUNCTION next_id(integer, snowflake_layout) FROM PUBLIC', 'echo 1; echo 2'),
    ('REVOKE EXECUTE ON FUNCTION next_id(integer, snowflake_layout) FROM PUBLIC', 'true'),
    ('REVOKE EXECUTE ON FUNCTION snowflake_internal.call_in_copy FROM PUBLIC', 'echo 1; echo 2'),
    ('ALTER FUNCTION snowflake_internal.call_in_copy RENAME TO gone', 'echo 1; echo 2')) cases (preparation, program);

-- Planning COPY's query caches this index's expression, which must not outlive a REVOKE.
CREATE FUNCTION once_immutable(n integer) RETURNS bigint LANGUAGE sql IMMUTABLE RETURN next_id(n);
CREATE TABLE indexed (n integer);
CREATE INDEX ON indexed (once_immutable(n));
GRANT INSERT ON indexed TO regress_snowflake_loader;
ALTER FUNCTION once_immutable VOLATILE;
\c
COPY (TABLE copying.indexed) TO stdout;
BEGIN;
REVOKE EXECUTE ON FUNCTION next_id(integer, snowflake_layout) FROM PUBLIC;
SET LOCAL ROLE regress_snowflake_loader;
INSERT INTO copying.indexed VALUES (5);
ROLLBACK;

SET client_min_messages = warning;
DROP SCHEMA copying, copy_bound, copy_current CASCADE;
DROP ROLE regress_snowflake_loader;
