-- snowflake_bind_schema.
\i sql/session.psql

\set VERBOSITY terse
SELECT snowflake_bind_schema('insta5', 5), snowflake_bind_schema('Tweets "7"; x', 7, 'twitter');
SELECT pronamespace::regnamespace, proname, pg_get_function_result(oid), provolatile, pg_get_function_sqlbody(oid)
FROM pg_proc WHERE pronamespace = '"Tweets ""7""; x"'::regnamespace ORDER BY proname, proargtypes;

-- An empty schema takes a shorter way, to the same functions.
CREATE SCHEMA filled CREATE SEQUENCE s;
SELECT snowflake_bind_schema('filled', 5, 'instagram');
SELECT replace(pg_get_functiondef(oid), pronamespace::regnamespace::text, '') AS in_only_one
FROM pg_proc WHERE pronamespace IN ('insta5'::regnamespace, 'filled'::regnamespace) GROUP BY 1 HAVING count(*) <> 2;
DROP FUNCTION filled.settled_id, filled.max_id;
SELECT severity, subject, problem FROM snowflake_health WHERE problem LIKE 'it lacks%';

-- The wrappers are inlined, and win on the search path.
EXPLAIN (VERBOSE, COSTS OFF) SELECT insta5.next_id(), insta5.get_shard(id) FROM (VALUES (1::bigint), (2)) v (id);
SET search_path = "Tweets ""7""; x", public;
SELECT get_shard(next_id()), get_ts(0), get_sequence(4095);
RESET search_path;

-- So is next_ids, which the server would not inline, wherever it stands.
CREATE FUNCTION pg_temp.callee(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    plan text;
BEGIN
    EXECUTE 'EXPLAIN (VERBOSE, FORMAT JSON) ' || query INTO plan;
    RETURN substring(plan FROM '[\w.]*next_ids\([^)]*\)');
END $$;
SELECT query, pg_temp.callee(query) FROM unnest(ARRAY['SELECT insta5.next_ids(count => 2, shard => 1)',
    'SELECT * FROM insta5.next_ids(1, 2) WITH ORDINALITY', 'SELECT ARRAY(SELECT -insta5.next_ids(1, 2))',
    'WITH w AS (SELECT insta5.next_ids(1, 2)) SELECT * FROM (TABLE w UNION SELECT 1) s']) query;
SELECT get_shard(id, 'twitter') FROM (SELECT "Tweets ""7""; x".next_ids(3, 1000000000000) LIMIT 2) s (id);
SELECT estimated_rows('SELECT * FROM insta5.next_ids(1, 12345)');

-- It is not inlined if that could show, and a plan that has inlined it follows each change.  The alias is
-- inlined even where the bound function is not.
CREATE ROLE regress_snowflake_stranger;
GRANT USAGE ON SCHEMA insta5 TO PUBLIC;
CREATE FUNCTION pg_temp.draw_after(change text, OUT result text) LANGUAGE plpgsql AS $$
DECLARE
    context text;
BEGIN
    DISCARD PLANS;
    EXECUTE 'EXECUTE draw(1)';
    EXECUTE change;
    EXECUTE 'EXECUTE draw(-1)';
    RAISE 'drew nothing';
EXCEPTION WHEN OTHERS THEN
    GET STACKED DIAGNOSTICS context = PG_EXCEPTION_CONTEXT;
    result := concat_ws(', in ', SQLERRM, substring(context FROM 'SQL function "\w+"'));
END $$;
CREATE FUNCTION filled.series(bigint, bigint, bigint) RETURNS SETOF bigint RETURN generate_series($1, $2, $3);
CREATE FUNCTION filled.narrow(bigint, bigint, snowflake_layout) RETURNS SETOF integer RETURN next_ids($1, $2, $3);
CREATE FUNCTION filled.wide(bigint, bigint) RETURNS SETOF bigint RETURN filled.narrow($1, $2, 'twitter');
SELECT try('(SELECT count(*) FROM filled.wide(1, 1))') AS keeps_its_cast;
SET plan_cache_mode = force_generic_plan;
PREPARE draw (bigint) AS SELECT insta5.next_ids(1, $1);
SELECT change, pg_temp.draw_after(change) FROM unnest(ARRAY['SELECT',
    'ALTER FUNCTION insta5.next_ids SECURITY DEFINER', 'ALTER FUNCTION insta5.next_ids SET work_mem = 100',
    'ALTER FUNCTION insta5.next_ids STRICT', 'ALTER FUNCTION insta5.next_ids STABLE']) change;
SELECT body, pg_temp.draw_after('CREATE OR REPLACE FUNCTION insta5.next_ids(shard bigint, count bigint) RETURNS SETOF bigint ' || body)
FROM unnest(ARRAY[$$RETURN next_ids(shard, count, 'twitter'::text::snowflake_layout)$$, $$RETURN next_ids(count, shard, 'twitter')$$,
    $$RETURN next_ids(shard, count, (SELECT 'twitter'::snowflake_layout))$$, $$RETURN filled.series(shard, count, '0')$$,
    $$BEGIN ATOMIC SELECT next_ids(shard, count, 'twitter') LIMIT 0; END$$]) body;
SELECT function, pg_temp.draw_after(format('REVOKE ALL ON FUNCTION %s FROM PUBLIC; SET ROLE regress_snowflake_stranger', function))
FROM unnest('{insta5.next_ids,snowflake_internal.bound_next_ids,public.next_ids}'::text[]) function;
SELECT pg_temp.draw_after('ALTER FUNCTION snowflake_internal.bound_next_ids STRICT') AS alias_changed;
REVOKE ALL ON FUNCTION insta5.next_ids FROM PUBLIC;
SELECT pg_temp.draw_after('SET ROLE regress_snowflake_stranger') AS role_changed;
RESET plan_cache_mode;

-- Binding again changes nothing, or changes the binding.
CREATE TABLE insta5.photos (id bigint DEFAULT insta5.next_id());
CREATE INDEX ON insta5.photos (insta5.get_ts(id));
SELECT snowflake_bind_schema('insta5', 5);
INSERT INTO insta5.photos DEFAULT VALUES RETURNING get_shard(id);
SELECT snowflake_bind_schema('insta5', 6);
INSERT INTO insta5.photos DEFAULT VALUES RETURNING get_shard(id);

-- A decoder that an index relies on keeps its layout, so even an empty schema needs force.
TRUNCATE insta5.photos;
SELECT snowflake_bind_schema('insta5', 6, 'instagram, epoch=2010-01-01');
SELECT snowflake_bind_schema('insta5', 6, 'instagram, epoch=2010-01-01', force => true);
SELECT insta5.get_ts(0);

-- An old generator is replaced in place, with its OUT parameter, domain and grants.
CREATE SCHEMA old;
CREATE DOMAIN old.key AS bigint CHECK (VALUE > 0);
CREATE FUNCTION old.next_id(OUT result old.key) LANGUAGE plpgsql SECURITY DEFINER
    AS $$BEGIN result := public.make_id(clock_timestamp() + interval '1 minute', 9, 1023, 'instagram'); END$$;
CREATE FUNCTION old.next_id(shard_id smallint) RETURNS bigint LANGUAGE plpgsql
    AS $$BEGIN RETURN public.make_id(clock_timestamp(), shard_id, 0, 'instagram'); END$$;
CREATE FUNCTION old.get_ts(bigint) RETURNS timestamp LANGUAGE sql AS $$SELECT timestamp '2000-01-01'$$;
CREATE FUNCTION old.get_shard(old_name bigint) RETURNS integer LANGUAGE sql AS 'SELECT -1';
REVOKE EXECUTE ON FUNCTION old.next_id() FROM PUBLIC;
CREATE TABLE old.t (n serial, id old.key DEFAULT old.next_id(), other bigint DEFAULT old.next_id(11::smallint));
INSERT INTO old.t DEFAULT VALUES;
SELECT pg_relation_filenode('old.t') AS file \gset

SELECT snowflake_bind_schema('old', 9, layout => 'instagram');
SELECT snowflake_bind_schema('old', 9, layout => 'instagram', force => true);
INSERT INTO old.t DEFAULT VALUES;
SELECT n, old.get_shard(id), get_shard(other), id > lag(id) OVER (ORDER BY n) AS past_the_old FROM old.t;
SELECT pg_relation_filenode('old.t') = :file AS same_file;
SELECT proname, pg_get_function_arguments(oid), prorettype::regtype, prosqlbody IS NOT NULL AS bound,
       has_function_privilege('public', oid, 'EXECUTE') AS public
FROM pg_proc WHERE pronamespace = 'old'::regnamespace AND proname ~ '^(get_|next_id$)' ORDER BY 1, 2;
SELECT try('old.next_id(NULL::smallint)');

-- A function with a decoder's name is replaced only if it is one.
BEGIN;
CREATE SCHEMA by_hand;
CREATE FUNCTION by_hand.get_ts(unix bigint) RETURNS timestamptz RETURN to_timestamp(unix % 2000000000);
CREATE FUNCTION by_hand.get_shard(user_id bigint) RETURNS integer RETURN user_id % 8192;
CREATE FUNCTION by_hand.get_sequence(id bigint) RETURNS integer LANGUAGE plpgsql AS 'BEGIN RETURN missing(id); END';
\set bind 'SELECT try($$snowflake_bind_schema(''by_hand'', 1, ''instagram'')$$)'
:bind;
CREATE OR REPLACE FUNCTION by_hand.get_ts(unix bigint) RETURNS timestamptz RETURN to_timestamp(((unix >> 23) + 1314220021721) / 1000);
:bind;
CREATE OR REPLACE FUNCTION by_hand.get_shard(user_id bigint) RETURNS integer RETURN (user_id >> 10) & 8191;
:bind;
CREATE OR REPLACE FUNCTION by_hand.get_sequence(id bigint) RETURNS integer RETURN id & 1023;
:bind;
SELECT by_hand.get_ts(0);
ROLLBACK;

-- The extension's own schema can have a next_id(), but keeps its decoders.
BEGIN;
SELECT snowflake_bind_schema('public', 3, layout => 'instagram');
SELECT get_shard(next_id()), get_shard(next_id(4::smallint));
ROLLBACK;

-- A failure changes nothing.
CREATE SCHEMA narrow;
CREATE FUNCTION narrow.next_id() RETURNS integer LANGUAGE sql AS 'SELECT 1';
CREATE SCHEMA future;
CREATE FUNCTION future.next_id() RETURNS bigint LANGUAGE sql AS 'SELECT 9000000000000000000';
CREATE TABLE future.t (id bigint DEFAULT future.next_id());
INSERT INTO future.t DEFAULT VALUES;
SELECT try_each($$snowflake_bind_schema('narrow', 1, layout => 'instagram')$$, $$snowflake_bind_schema('future', 1, layout => 'instagram')$$,
    $$snowflake_bind_schema('unmade', 8192, layout => 'instagram')$$, $$snowflake_bind_schema('unmade', NULL)$$,
    $$snowflake_bind_schema('', 1)$$, $$snowflake_bind_schema(repeat('x', 64), 1)$$,
    $$snowflake_bind_schema(repeat('x', 64)::name, 1, force => true)$$, $$snowflake_bind_schema(repeat('😀', 16)::name, 1, force => true)$$);
SELECT left(try($$snowflake_bind_schema('unmade', 1, 'baidu')$$), 5) AS ran_out;
SET ROLE regress_snowflake_stranger;
SELECT left(try(format('snowflake_bind_schema(%L, 1, ''instagram'')', schema)), 29) FROM unnest('{unmade,old}'::text[]) schema;
RESET ROLE;
SELECT to_regnamespace('unmade') IS NULL AS unmade, future.next_id(), to_regproc('future.get_ts') IS NULL AS no_decoder;

SET client_min_messages = error;
SELECT snowflake_rewind(force => true);
DROP SCHEMA insta5, filled, "Tweets ""7""; x", old, narrow, future CASCADE;
DROP ROLE regress_snowflake_stranger;
