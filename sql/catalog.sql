-- What the extension installs.
\i sql/session.psql

CREATE TEMP VIEW members AS
    SELECT classid, objid FROM pg_depend
    WHERE deptype = 'e' AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'snowflake');

-- Every object has a comment, apart from the array and row types that come with others.
SELECT pg_describe_object(classid, objid, 0) AS uncommented FROM members
WHERE NOT EXISTS (SELECT FROM pg_description WHERE classoid = classid AND objoid = objid)
  AND NOT EXISTS (SELECT FROM pg_type WHERE classid = tableoid AND oid = objid AND (typelem <> 0 OR typrelid <> 0));

-- The public functions.  Programs depend on every line of this.
SELECT format('%s(%s) -> %s', proname, replace(pg_get_function_arguments(oid), '::snowflake_layout', ''), pg_get_function_result(oid)),
       provolatile AS volatility, proisstrict AS strict, proparallel AS parallel
FROM pg_proc JOIN members ON classid = tableoid AND objid = oid
WHERE obj_description(oid, 'pg_proc') !~ '^(internal|I/O|implementation|planner|hash|less)'
ORDER BY 1;

SELECT count(*) AS security_definers FROM pg_proc JOIN members ON classid = tableoid AND objid = oid WHERE prosecdef;

-- Rules that keep others' objects out of our calls, on paths that no test takes too.  Each finds nothing.
SELECT oid::regprocedure AS without_fixed_path FROM pg_proc JOIN members ON classid = tableoid AND objid = oid
WHERE prolang NOT IN (SELECT oid FROM pg_language WHERE lanname IN ('c', 'internal')) AND prosqlbody IS NULL
  AND NOT coalesce(proconfig && '{"search_path=pg_catalog, pg_temp", "search_path=pg_catalog, snowflake_internal, pg_temp"}', false);
SELECT oid::regprocedure AS names_the_schema FROM pg_proc JOIN members ON classid = tableoid AND objid = oid
WHERE probin IS NULL AND prosrc ~ '\mpublic\M';
SELECT DISTINCT pg_describe_object(d.classid, d.objid, 0) AS calls_into_the_schema
FROM pg_depend d JOIN pg_proc called ON (d.refclassid, d.refobjid) = (called.tableoid, called.oid)
LEFT JOIN pg_rewrite rule ON (d.classid, d.objid) = (rule.tableoid, rule.oid)
LEFT JOIN pg_proc caller ON (d.classid, d.objid) = (caller.tableoid, caller.oid) AND caller.probin IS NULL
WHERE coalesce(rule.ev_class, caller.oid) IN (SELECT objid FROM members) AND called.pronamespace = 'public'::regnamespace
  AND (caller.proname = 'bound_' || called.proname AND called.oid IN (SELECT objid FROM members)) IS NOT TRUE;
-- A parsed body that lists columns which nothing needs has read a whole catalog, and may not survive pg_upgrade.
SELECT oid::regprocedure AS lists_a_catalog FROM pg_proc JOIN members ON classid = tableoid AND objid = oid
WHERE pg_get_function_sqlbody(oid) ~ 'atthasmissing|prosupport|conexclop|tgoldtable|relrewrite|typstorage|indcheckxmin';
SELECT try('snowflake_base_type(20)');

SELECT typbasetype::regtype, typdefault, (SELECT count(*) FROM pg_constraint WHERE contypid = t.oid) AS checks
FROM pg_type t WHERE typname = 'snowflake_id';

-- In a schema of its own that is not on the path, beside impostors that were there first.
DROP EXTENSION snowflake CASCADE;
CREATE SCHEMA "Odd Place";
CREATE FUNCTION "Odd Place".format(text, regtype) RETURNS text LANGUAGE plpgsql AS $$BEGIN RAISE 'impostor'; END$$;
CREATE FUNCTION "Odd Place".has_sequence_privilege(regrole, text, text) RETURNS boolean
    LANGUAGE plpgsql AS $$BEGIN RAISE 'impostor'; END$$;
CREATE EXTENSION snowflake SCHEMA "Odd Place";
SHOW search_path;
CREATE TEMP SEQUENCE snowflake_horizon;
SET search_path = '';
CREATE TABLE public.placed (id serial PRIMARY KEY, small integer DEFAULT "Odd Place".next_id(1));
SELECT "Odd Place".snowflake_adopt('public.placed', 'id', 5);
INSERT INTO public.placed (small) VALUES (1) RETURNING "Odd Place".get_shard(id);
SELECT count(*) FROM public.placed WHERE "Odd Place".get_ts(id) > date '2026-01-01';
SELECT "Odd Place".snowflake_bind_schema('elsewhere', 6);
SELECT elsewhere.get_shard(elsewhere.next_id());
SET search_path = "Odd Place";
SELECT * FROM snowflake_columns ORDER BY column_name;
SELECT (SELECT is_called FROM pg_temp.snowflake_horizon) AS impostor_used, last_value > 0 AS reserved FROM "Odd Place".snowflake_horizon;

-- Its schema can be renamed, even to a name with a format in it, and the old name then means nothing.
BEGIN;
ALTER SCHEMA "Odd Place" RENAME TO "50%off";
CREATE SCHEMA "Odd Place";
CREATE TABLE public.later (id serial);
SELECT "50%off".snowflake_adopt('public.later', 'id', 5), "50%off".snowflake_bind_schema('elsewhere', 7);
ROLLBACK;

-- Inserting needs no right on the extension's schema.
CREATE ROLE regress_snowflake_writer;
GRANT INSERT ON public.placed TO regress_snowflake_writer;
\c
SET ROLE regress_snowflake_writer;
INSERT INTO public.placed (small) VALUES (2);
RESET ROLE;

ALTER SEQUENCE "Odd Place".snowflake_horizon RENAME TO renamed;
SELECT try('"Odd Place".next_id(5)');
SET client_min_messages = warning;
DROP TABLE placed;
DROP SCHEMA "Odd Place", elsewhere CASCADE;
DROP ROLE regress_snowflake_writer;
