\echo Use "ALTER EXTENSION snowflake UPDATE" to load this file. \quit

-- Runs the files that have changed since 1.0.  In those, OR REPLACE marks just what 1.0
-- already has, which keeps its grants and all that depends on it.  The view snowflake_columns
-- must be among them, since the first script of 1.0 could bind it to someone else's function.

SET LOCAL search_path = pg_catalog, pg_temp;

-- The script of 1.0 with its security fixes made this much of the schema already.
DO $$
BEGIN
    IF EXISTS (
        SELECT FROM pg_depend JOIN pg_extension e ON refclassid = e.tableoid AND refobjid = e.oid
        WHERE extname = 'snowflake' AND deptype = 'e'
          AND classid = 'pg_namespace'::regclass AND objid = to_regnamespace('snowflake_internal'))
    THEN
        DROP FUNCTION snowflake_internal.execute_as(oid, text), snowflake_internal.replace_function(regprocedure, text);
        DROP SCHEMA snowflake_internal;
    END IF;
END
$$;

COMMENT ON FUNCTION @extschema@.current_shard() IS 'the setting snowflake.shard, or on Citus the node''s group number';
COMMENT ON FUNCTION @extschema@.id_to_text(bigint, text, @extschema@.snowflake_layout) IS 'an id as text, in the given alphabet';
COMMENT ON FUNCTION @extschema@.id_from_text(text, text, @extschema@.snowflake_layout) IS 'the id that is written in the given alphabet';

-- The schema for helpers, and the few that several features share.
--
-- Others may create overloads in the extension's schema, and its owner may rename it.  So:
--   * A body or view calls only what is in pg_catalog or snowflake_internal.  The aliases in
--     bound_functions.sql are the exception, and match exactly.
--   * A statement that we build gives every argument of ours, in its exact type.
--   * The placeholder for the schema never stands in quotes or in a comment, where a name
--     could break out.  Bodies ask extension_schema().
--
-- pg_upgrade carries a parsed body to a server whose catalogs have other columns.  So one that
-- reads all columns of a catalog, by * or through a function, is in quotes.  pg_depend is exempt.

SET LOCAL search_path = pg_catalog, pg_temp;

-- Never IF NOT EXISTS: a schema that someone else made must stop us.
CREATE SCHEMA snowflake_internal;
COMMENT ON SCHEMA snowflake_internal IS 'internal: the helpers of the extension snowflake';

-- The first function that the library of 1.0 lacks.
DO $$
BEGIN
    CREATE FUNCTION snowflake_internal.evaluate_as(role oid, query text, search_path text) RETURNS text
        AS 'MODULE_PATHNAME', 'snowflake_evaluate_as' LANGUAGE C VOLATILE PARALLEL UNSAFE;
EXCEPTION WHEN undefined_function THEN
    RAISE object_not_in_prerequisite_state USING
        MESSAGE = 'this connection has loaded an older version of the snowflake library',
        HINT = 'Reconnect and try again. If snowflake is in shared_preload_libraries, restart the server first.';
END
$$;
COMMENT ON FUNCTION snowflake_internal.evaluate_as IS 'internal: parses and runs a query, restricted, as a role that the caller could become';

-- Second names for public functions, where nobody can overload them.  They differ from the first,
-- since the parser looks through every function of a name, and each bound schema has one.
CREATE FUNCTION snowflake_internal.current_shard() RETURNS integer
    AS 'MODULE_PATHNAME', 'snowflake_current_shard' LANGUAGE C STABLE PARALLEL RESTRICTED;
CREATE FUNCTION snowflake_internal.own_shard() RETURNS integer
    AS 'MODULE_PATHNAME', 'snowflake_own_shard' LANGUAGE C STABLE PARALLEL RESTRICTED;
COMMENT ON FUNCTION snowflake_internal.current_shard IS 'internal: current_shard';
COMMENT ON FUNCTION snowflake_internal.own_shard IS 'internal: current_shard, with NULL for its errors';
CREATE FUNCTION snowflake_internal.id_of(ts timestamptz, shard bigint, sequence bigint, layout @extschema@.snowflake_layout)
    RETURNS bigint AS 'MODULE_PATHNAME', 'snowflake_make_id' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION snowflake_internal.first_id(ts timestamptz, layout @extschema@.snowflake_layout)
    RETURNS bigint AS 'MODULE_PATHNAME', 'snowflake_min_id' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION snowflake_internal.last_id(ts timestamptz, layout @extschema@.snowflake_layout)
    RETURNS bigint AS 'MODULE_PATHNAME', 'snowflake_max_id' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION snowflake_internal.layout_info(layout @extschema@.snowflake_layout,
        OUT epoch timestamptz, OUT tick interval, OUT time_bits integer, OUT shard_bits integer,
        OUT datacenter_bits integer, OUT sequence_bits integer, OUT sequence_first boolean,
        OUT unsigned boolean, OUT ids_per_second bigint, OUT last_ts timestamptz)
    AS 'MODULE_PATHNAME', 'snowflake_layout_info' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION snowflake_internal.id_of IS 'internal: make_id';
COMMENT ON FUNCTION snowflake_internal.first_id IS 'internal: min_id';
COMMENT ON FUNCTION snowflake_internal.last_id IS 'internal: max_id';
COMMENT ON FUNCTION snowflake_internal.layout_info IS 'internal: snowflake_layout_info';

CREATE FUNCTION snowflake_internal.extension_schema() RETURNS regnamespace
    LANGUAGE sql STABLE PARALLEL SAFE
    RETURN (SELECT extnamespace FROM pg_extension WHERE extname = 'snowflake');
COMMENT ON FUNCTION snowflake_internal.extension_schema IS 'internal: where the public functions are';

-- "argument" is SQL of the exact type, and so is each one in "rest".
CREATE FUNCTION snowflake_internal.exact_call(name name, argument text, layout @extschema@.snowflake_layout,
        rest text DEFAULT NULL)
    RETURNS text LANGUAGE sql STABLE PARALLEL SAFE
    RETURN format('%1$s.%2$I(%3$s, %4$L::%1$s.snowflake_layout%5$s)',
                  snowflake_internal.extension_schema(), name, argument, layout, ', ' || rest);
COMMENT ON FUNCTION snowflake_internal.exact_call IS 'internal: the text of a call that no overload can capture';

-- A NULL argument is an error, so these stand for one that was left out.  No id can have either.
CREATE FUNCTION snowflake_internal.omitted_shard() RETURNS bigint
    LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN '-9223372036854775808'::bigint;
CREATE FUNCTION snowflake_internal.omitted_layout() RETURNS @extschema@.snowflake_layout
    LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN 'epoch=9999-01-01, time=1, shard=0, sequence=1'::@extschema@.snowflake_layout;
CREATE FUNCTION snowflake_internal.given(layout @extschema@.snowflake_layout) RETURNS @extschema@.snowflake_layout
    LANGUAGE sql STABLE PARALLEL SAFE RETURN CASE WHEN layout::text <> snowflake_internal.omitted_layout()::text THEN layout END;
COMMENT ON FUNCTION snowflake_internal.omitted_shard IS 'internal: stands for a shard that was left out';
COMMENT ON FUNCTION snowflake_internal.omitted_layout IS 'internal: stands for a layout that was left out';
COMMENT ON FUNCTION snowflake_internal.given IS 'internal: the layout, or NULL if it was left out';

-- Our own copy of the horizon.  src/horizon/store.c changes its one row in place.

CREATE FUNCTION snowflake_internal.horizon_row(OUT limit_ms bigint, OUT excused_ms bigint,
        OUT system_identifier bigint, OUT timeline bigint, OUT citus_group bigint, OUT in_use boolean,
        OUT beside_1_0 boolean)
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
    AS 'TABLE snowflake_internal.horizon UNION ALL SELECT 0, 0, 0, 0, 0, false, false';
COMMENT ON FUNCTION snowflake_internal.horizon_row IS 'internal: the row as it stands, or a blank one, so that REFRESH loses nothing';

CREATE MATERIALIZED VIEW snowflake_internal.horizon USING heap AS SELECT * FROM snowflake_internal.horizon_row();
COMMENT ON MATERIALIZED VIEW snowflake_internal.horizon IS 'internal: the horizon, where other tools do not write';
GRANT SELECT ON snowflake_internal.horizon TO PUBLIC;

-- The script calls this, and drops it.
CREATE FUNCTION snowflake_internal.start_record(after_1_0 boolean) RETURNS void
    AS 'MODULE_PATHNAME', 'snowflake_start_record' LANGUAGE C STRICT;

SELECT snowflake_internal.start_record(after_1_0 => true);
DROP FUNCTION snowflake_internal.start_record;
-- Who holds a shard: claims, leases, and the view of both.

-- src/generator/claims.c and lease_rows.c write these two.  Each is defined as itself, so
-- that REFRESH loses nothing.
CREATE FUNCTION snowflake_internal.claim_rows(OUT system_identifier bigint, OUT database oid,
        OUT database_name name, OUT citus_group integer, OUT is_copy boolean, OUT keeps_rest boolean,
        OUT claimed integer[], OUT released integer[])
    RETURNS SETOF record LANGUAGE sql SET search_path = pg_catalog, pg_temp AS 'TABLE snowflake_internal.claims';
COMMENT ON FUNCTION snowflake_internal.claim_rows IS 'internal: the claims as they stand';

CREATE MATERIALIZED VIEW snowflake_internal.claims USING heap AS SELECT * FROM snowflake_internal.claim_rows();
COMMENT ON MATERIALIZED VIEW snowflake_internal.claims IS 'internal: the shards that were claimed and released, and where';

CREATE FUNCTION snowflake_internal.lease_rows(OUT shard integer, OUT lessee oid, OUT timeline bigint,
        OUT from_ms bigint, OUT until_ms bigint, OUT free_ms bigint)
    RETURNS SETOF record LANGUAGE sql SET search_path = pg_catalog, pg_temp AS 'TABLE snowflake_internal.leases';
COMMENT ON FUNCTION snowflake_internal.lease_rows IS 'internal: the leases as they stand';

CREATE MATERIALIZED VIEW snowflake_internal.leases USING heap AS SELECT * FROM snowflake_internal.lease_rows();
COMMENT ON MATERIALIZED VIEW snowflake_internal.leases IS 'internal: the latest lease of each shard';

CREATE FUNCTION snowflake_internal.shard_ranges(OUT first_shard integer, OUT last_shard integer, OUT state text,
        OUT valid_from timestamptz, OUT valid_until timestamptz, OUT lessee oid)
    RETURNS SETOF record AS 'MODULE_PATHNAME', 'snowflake_shard_ranges' LANGUAGE C VOLATILE PARALLEL RESTRICTED;
COMMENT ON FUNCTION snowflake_internal.shard_ranges IS 'internal: the rows of snowflake_shards';

CREATE VIEW @extschema@.snowflake_shards AS
    SELECT first_shard, last_shard, state, valid_from, valid_until, pg_get_userbyid(lessee) AS lessee
    FROM snowflake_internal.shard_ranges() ORDER BY first_shard;
COMMENT ON VIEW @extschema@.snowflake_shards IS 'the shards that this database holds, has released or has leased out';
GRANT SELECT ON @extschema@.snowflake_shards TO PUBLIC;

CREATE FUNCTION @extschema@.snowflake_claim(shards text, after timestamptz DEFAULT NULL, force boolean DEFAULT false)
    RETURNS void AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION @extschema@.snowflake_claim(text, timestamptz, boolean)
    IS 'hold these shards, and stamp ids later than "after"';

-- A result that is INOUT with a default can be left out of the CALL.
CREATE PROCEDURE @extschema@.snowflake_release(shards text, INOUT handover timestamptz DEFAULT NULL)
    AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON PROCEDURE @extschema@.snowflake_release(text, timestamptz)
    IS 'hold these shards no more; none of their ids was stamped later than the handover';

CREATE PROCEDURE @extschema@.snowflake_lease(pool text, duration interval, INOUT shard integer DEFAULT NULL,
        INOUT valid_from timestamptz DEFAULT NULL, INOUT valid_until timestamptz DEFAULT NULL)
    AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON PROCEDURE @extschema@.snowflake_lease(text, interval, integer, timestamptz, timestamptz)
    IS 'lend a free shard of the pool to a generator outside the database';

CREATE PROCEDURE @extschema@.snowflake_renew_lease(shard integer, valid_from timestamptz, duration interval,
        INOUT valid_until timestamptz DEFAULT NULL)
    AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON PROCEDURE @extschema@.snowflake_renew_lease(integer, timestamptz, interval, timestamptz)
    IS 'extend a lease, unless its shard has gone to someone else';

CREATE PROCEDURE @extschema@.snowflake_end_lease(shard integer, valid_from timestamptz, last_used timestamptz)
    AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON PROCEDURE @extschema@.snowflake_end_lease(integer, timestamptz, timestamptz) IS 'free a leased shard early';

-- Leasing needs a grant, which the database's owner can give.
REVOKE ALL ON PROCEDURE @extschema@.snowflake_lease(text, interval, integer, timestamptz, timestamptz),
    @extschema@.snowflake_renew_lease(integer, timestamptz, interval, timestamptz),
    @extschema@.snowflake_end_lease(integer, timestamptz, timestamptz) FROM PUBLIC;
GRANT EXECUTE ON PROCEDURE @extschema@.snowflake_lease(text, interval, integer, timestamptz, timestamptz),
    @extschema@.snowflake_renew_lease(integer, timestamptz, interval, timestamptz),
    @extschema@.snowflake_end_lease(integer, timestamptz, timestamptz) TO pg_database_owner WITH GRANT OPTION;

-- What is particular to a Citus cluster.  The bodies name Citus's objects, and reach them only there.

-- Not run_command_on_all_nodes(), which would read a temporary table named pg_dist_node.
CREATE FUNCTION snowflake_internal.on_other_nodes(command text, coordinator_only boolean)
    RETURNS TABLE (node text, active boolean, succeeded boolean, answer text)
    LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN QUERY
    SELECT format('%s:%s', nodename, nodeport), isactive, success, result
    FROM pg_dist_node, master_run_on_worker(ARRAY[nodename], ARRAY[nodeport], ARRAY[command], false)
    WHERE noderole = 'primary' AND groupid <> (TABLE pg_dist_local_group) AND (groupid = 0 OR NOT coordinator_only);
END
$$;
COMMENT ON FUNCTION snowflake_internal.on_other_nodes IS 'internal: runs a command on the other Citus nodes';

-- What one node asks of another.
CREATE FUNCTION snowflake_internal.advance_here(stamp_ms bigint) RETURNS void
    AS 'MODULE_PATHNAME', 'snowflake_advance_here' LANGUAGE C VOLATILE STRICT PARALLEL UNSAFE;
COMMENT ON FUNCTION snowflake_internal.advance_here IS 'internal: advances this node alone past a time in Unix milliseconds';
CREATE FUNCTION snowflake_internal.horizon_here() RETURNS bigint
    AS 'MODULE_PATHNAME', 'snowflake_horizon_here' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION snowflake_internal.horizon_here IS 'internal: the horizon that the next id would find, in Unix milliseconds';

CREATE FUNCTION snowflake_internal.advance_other_nodes(stamp_ms bigint) RETURNS void
    LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    failures text;
    any_active boolean;
BEGIN
    SELECT string_agg(format('%s answered: %s', node, answer), E'\n'), bool_or(active) INTO failures, any_active
    FROM snowflake_internal.on_other_nodes(format('SELECT snowflake_internal.advance_here(%s)', stamp_ms), false)
    WHERE NOT succeeded;
    IF any_active THEN
        RAISE object_not_in_prerequisite_state USING MESSAGE = 'could not advance every Citus node', DETAIL = failures,
            HINT = 'Each must be reachable, CREATE EXTENSION must be committed, and the role needs UPDATE on snowflake_horizon '
                   'on each, which Citus does not pass on.';
    ELSIF failures IS NOT NULL THEN
        RAISE WARNING 'could not advance a disabled Citus node' USING DETAIL = failures, HINT = 'Advance again when it is back.';
    END IF;
END
$$;
COMMENT ON FUNCTION snowflake_internal.advance_other_nodes IS 'internal: passes an advance on to the other Citus nodes';

-- A worker must be able to generate without its coordinator, so a failure is only a warning.
CREATE FUNCTION snowflake_internal.coordinator_horizon() RETURNS bigint
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    coordinator record;
BEGIN
    SELECT * INTO coordinator FROM snowflake_internal.on_other_nodes('SELECT snowflake_internal.horizon_here()', true);
    IF coordinator.succeeded THEN
        RETURN coordinator.answer;
    END IF;
    RAISE WARNING 'this new Citus worker could not read the horizon of its coordinator'
        USING DETAIL = coalesce(coordinator.answer, 'The coordinator is not in pg_dist_node.'),
              HINT = 'If the coordinator has generated for this worker''s shard, run snowflake_advance(max_id(now())) there.';
    RETURN 0;
END
$$;
COMMENT ON FUNCTION snowflake_internal.coordinator_horizon IS 'internal: the horizon of the Citus coordinator, in Unix milliseconds';

CREATE FUNCTION snowflake_internal.citus_shard() RETURNS integer
    AS 'MODULE_PATHNAME', 'snowflake_citus_shard' LANGUAGE C STABLE PARALLEL RESTRICTED;
COMMENT ON FUNCTION snowflake_internal.citus_shard IS 'internal: current_shard() where it differs from node to node, or else NULL';

-- A caller who wrote current_shard() has passed us only its value.
CREATE FUNCTION snowflake_internal.shard_argument(shard bigint) RETURNS text
    LANGUAGE sql STABLE PARALLEL RESTRICTED
    RETURN CASE WHEN shard IN (snowflake_internal.omitted_shard(), snowflake_internal.citus_shard())
           THEN format('%s.current_shard()', snowflake_internal.extension_schema())
           ELSE shard::text END;
COMMENT ON FUNCTION snowflake_internal.shard_argument IS 'internal: the SQL for a shard in a DEFAULT that may run on any node';

CREATE FUNCTION snowflake_internal.citus_table(relid regclass, OUT managed boolean, OUT distributed_by name)
    LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF to_regclass('pg_catalog.pg_dist_partition') IS NOT NULL THEN
        SELECT true, column_to_column_name(logicalrelid, partkey) INTO managed, distributed_by
        FROM pg_dist_partition WHERE logicalrelid = relid;
    END IF;
    managed := managed IS TRUE;
END
$$;
COMMENT ON FUNCTION snowflake_internal.citus_table IS 'internal: whether Citus manages a table, and its distribution column';

-- In a dump from the SQL edition, the DEFAULT of a column of layouts is text.

DO $$
BEGIN
    EXECUTE pg_catalog.format('CREATE CAST (text AS %1$s.snowflake_layout) WITH INOUT AS ASSIGNMENT; '
                              'COMMENT ON CAST (text AS %1$s.snowflake_layout) IS %2$L',
                              snowflake_internal.extension_schema(), 'internal: lets text be stored as a layout');
EXCEPTION WHEN duplicate_object THEN
    -- A superuser made one under 1.0, and it stays theirs.
END
$$;

-- Letting COPY insert in batches under a DEFAULT that calls next_id.  copy_batching.c says how.

-- A connection that still runs the library of 1.0 calls this too.  So it has a symbol of
-- that library, which there answers only requests about functions that return sets.
CREATE FUNCTION snowflake_internal.next_id_support(internal) RETURNS internal
    AS 'MODULE_PATHNAME', 'snowflake_next_ids_support' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION snowflake_internal.next_id_support IS 'internal: planner support for next_id';

CREATE FUNCTION snowflake_internal.call_in_copy(key internal, next_id oid, shard anyelement, layout anycompatible) RETURNS bigint
    AS 'MODULE_PATHNAME', 'snowflake_call_in_copy' LANGUAGE C STABLE PARALLEL UNSAFE;
COMMENT ON FUNCTION snowflake_internal.call_in_copy IS 'internal: calls next_id for COPY, and for nobody else';

ALTER FUNCTION @extschema@.next_id(smallint) SUPPORT snowflake_internal.next_id_support;
ALTER FUNCTION @extschema@.next_id(integer, @extschema@.snowflake_layout) SUPPORT snowflake_internal.next_id_support;
ALTER FUNCTION @extschema@.next_id(double precision, @extschema@.snowflake_layout) SUPPORT snowflake_internal.next_id_support;

-- What the time rewrite puts into plans for a chain of functions; src/planner/time_steps.c reads
-- the formula.  They are STABLE, so postgres_fdw never sends them to a server that may lack them.

CREATE FUNCTION snowflake_internal.match_support(internal) RETURNS internal
    AS 'MODULE_PATHNAME', 'snowflake_match_support' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION snowflake_internal.match_support IS 'planner support for first_match and last_match';

CREATE FUNCTION snowflake_internal.range_decides_support(internal) RETURNS internal
    AS 'MODULE_PATHNAME', 'snowflake_range_decides_support' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION snowflake_internal.range_decides_support IS 'planner support for range_decides';

CREATE FUNCTION snowflake_internal.first_match(layout @extschema@.snowflake_layout, formula text, VARIADIC operands "any")
    RETURNS bigint AS 'MODULE_PATHNAME', 'snowflake_first_match' LANGUAGE C STABLE PARALLEL SAFE
    SUPPORT snowflake_internal.match_support;
COMMENT ON FUNCTION snowflake_internal.first_match IS 'internal: no smaller id passes this test of its time; NULL if none does';

CREATE FUNCTION snowflake_internal.last_match(layout @extschema@.snowflake_layout, formula text, VARIADIC operands "any")
    RETURNS bigint AS 'MODULE_PATHNAME', 'snowflake_last_match' LANGUAGE C STABLE PARALLEL SAFE
    SUPPORT snowflake_internal.match_support;
COMMENT ON FUNCTION snowflake_internal.last_match IS 'internal: no greater id passes this test of its time; NULL if none does';

CREATE FUNCTION snowflake_internal.range_decides(id bigint, layout @extschema@.snowflake_layout, formula text, VARIADIC operands "any")
    RETURNS boolean AS 'MODULE_PATHNAME', 'snowflake_range_decides' LANGUAGE C STABLE PARALLEL SAFE
    SUPPORT snowflake_internal.range_decides_support;
COMMENT ON FUNCTION snowflake_internal.range_decides IS 'internal: false for the ids from first_match to last_match that may yet fail the test';

-- The view snowflake_status.

CREATE FUNCTION snowflake_internal.counters(OUT shard integer, OUT tick interval, OUT sequence_bits integer,
        OUT last_ts timestamptz, OUT lead interval, OUT throttled bigint)
    RETURNS SETOF record AS 'MODULE_PATHNAME', 'snowflake_counters' LANGUAGE C VOLATILE PARALLEL RESTRICTED;
COMMENT ON FUNCTION snowflake_internal.counters IS 'internal: the rows of snowflake_status';

CREATE OR REPLACE VIEW @extschema@.snowflake_status AS SELECT * FROM snowflake_internal.counters();
COMMENT ON VIEW @extschema@.snowflake_status IS 'the counters that this database has used since the server started';

-- Questions to the catalogs that several features ask.
--
-- Some are asked once for each of thousands of partitions or schemas.  Where nearly all rows of a
-- catalog name one parent, the planner would read it whole each time, so those insist on an index,
-- and OFFSET 0 or an array keeps such estimates out of their joins.

-- Fenced off, or stale statistics could have each call read all that one catalog depends on.
CREATE FUNCTION snowflake_internal.dependents(catalog regclass, object oid) RETURNS SETOF pg_depend
    LANGUAGE sql STABLE PARALLEL SAFE
BEGIN ATOMIC
    SELECT * FROM pg_depend WHERE refclassid = catalog AND refobjid = object OFFSET 0;
END;
COMMENT ON FUNCTION snowflake_internal.dependents IS 'internal: the rows of pg_depend that refer to an object';

CREATE FUNCTION snowflake_internal.functions_in(namespace oid) RETURNS SETOF pg_proc
    LANGUAGE sql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT * FROM pg_proc WHERE oid = ANY (ARRAY(
        SELECT objid FROM snowflake_internal.dependents('pg_namespace', namespace) WHERE classid = 'pg_proc'::regclass))
$$;
COMMENT ON FUNCTION snowflake_internal.functions_in IS 'internal: the functions of a schema, found without reading the others';

CREATE FUNCTION snowflake_internal.tables_in(namespace oid) RETURNS SETOF oid
    LANGUAGE sql STABLE PARALLEL SAFE ROWS 10
BEGIN ATOMIC
    SELECT oid FROM pg_class WHERE relkind IN ('r', 'p') AND oid = ANY (ARRAY(
        SELECT objid FROM snowflake_internal.dependents('pg_namespace', namespace) WHERE classid = 'pg_class'::regclass));
END;
COMMENT ON FUNCTION snowflake_internal.tables_in IS 'internal: the tables of a schema, found without reading the others';

CREATE FUNCTION snowflake_internal.is_users(catalog regclass, object oid) RETURNS boolean
    LANGUAGE sql STABLE STRICT PARALLEL SAFE
    RETURN object >= 16384 AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = catalog AND objid = object AND deptype = 'e');
COMMENT ON FUNCTION snowflake_internal.is_users IS 'internal: whether an object is neither the server''s nor an extension''s';

CREATE FUNCTION snowflake_internal.mentions(source text, name text) RETURNS boolean
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
    RETURN source ~* (E'(?<!\\w)' || regexp_replace(name, '[[:punct:]]', E'\\\\\\&', 'g') || E'(?!\\w)');
COMMENT ON FUNCTION snowflake_internal.mentions IS 'internal: whether code has a name as a whole word, in any case';

-- An unqualified name is taken for the relation of that name in the code's own schema, if there is one.
CREATE FUNCTION snowflake_internal.names_relation(source text, home oid, relid oid) RETURNS boolean
    LANGUAGE sql STABLE STRICT PARALLEL SAFE
    RETURN EXISTS (
        SELECT FROM pg_class c, regexp_matches(source, E'(?:"?(\\w+)"?[.]"?|(?<![\\w.]))' || regexp_replace(relname, '[[:punct:]]', E'\\\\\\&', 'g') || E'(?!\\w)', 'gi') found
        WHERE oid = relid AND coalesce(
            snowflake_internal.mentions((SELECT nspname FROM pg_namespace WHERE oid = relnamespace), found[1]),
            home = relnamespace OR NOT EXISTS (SELECT FROM pg_class WHERE relname = c.relname AND relnamespace = home)));
COMMENT ON FUNCTION snowflake_internal.names_relation IS 'internal: whether code seems to name a relation, and not a namesake';

CREATE FUNCTION snowflake_internal.uncommented(source text) RETURNS text
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
    RETURN regexp_replace(source, E'(''[^'']*'')|--[^\\n]*|/[*][^*]*[*]+(?:[^/*][^*]*[*]+)*/', E'\\1', 'g');
COMMENT ON FUNCTION snowflake_internal.uncommented IS 'internal: code without its comments';

CREATE FUNCTION snowflake_internal.columns_read(expression pg_node_tree) RETURNS smallint[]
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN ARRAY(SELECT found[1]::smallint FROM regexp_matches(expression, ':varattno (-?[0-9]+) ', 'g') found);
COMMENT ON FUNCTION snowflake_internal.columns_read IS 'internal: the columns in an expression of one table; 0 is the whole row';

CREATE FUNCTION snowflake_internal.hierarchy(root regclass) RETURNS SETOF regclass
    LANGUAGE sql STABLE STRICT PARALLEL SAFE ROWS 3 SET enable_seqscan = off SET jit = off
BEGIN ATOMIC
    WITH RECURSIVE tree (relid) AS (
        SELECT root::oid UNION SELECT unnest(ARRAY(SELECT inhrelid FROM pg_inherits WHERE inhparent = relid)) FROM tree)
    SELECT relid FROM tree;
END;
COMMENT ON FUNCTION snowflake_internal.hierarchy IS 'internal: a table, and all that inherit from it';

CREATE FUNCTION snowflake_internal.base_type(typid oid) RETURNS regtype
    LANGUAGE sql STABLE STRICT PARALLEL SAFE
BEGIN ATOMIC
    WITH RECURSIVE chain (type, base) AS (
        SELECT oid, typbasetype FROM pg_type WHERE oid = typid
        UNION ALL
        SELECT oid, typbasetype FROM pg_type JOIN chain ON oid = base)
    SELECT type FROM chain WHERE base = 0;
END;
COMMENT ON FUNCTION snowflake_internal.base_type IS 'internal: the type under any number of domains';

-- A narrow column that is inherited can only be widened through its parent, so with
-- "upward" the parent, and through it the siblings, are linked as well.
CREATE FUNCTION snowflake_internal.linked_columns(start_table oid, start_column smallint, upward boolean)
    RETURNS TABLE (relid regclass, attnum smallint, attname name, narrow boolean, inherited boolean)
    LANGUAGE sql STABLE STRICT PARALLEL SAFE ROWS 3 SET enable_seqscan = off SET jit = off
BEGIN ATOMIC
    WITH RECURSIVE linked (relid, attnum) AS (
        SELECT start_table, start_column
        UNION
        SELECT neighbour.*
        FROM linked, LATERAL (SELECT attrelid, attnum, attname, attlen FROM pg_attribute WHERE attrelid = linked.relid AND attnum = linked.attnum OFFSET 0) a,
        LATERAL (
            SELECT fk.conrelid, fk.conkey[array_position(fk.confkey, a.attnum)]
            FROM snowflake_internal.dependents('pg_class', a.attrelid) d,
                LATERAL (SELECT conrelid, conkey, confrelid, confkey FROM pg_constraint WHERE oid = d.objid OFFSET 0) fk
            WHERE d.classid = 'pg_constraint'::regclass AND d.refobjsubid = a.attnum
              AND fk.confrelid = a.attrelid AND a.attnum = ANY (fk.confkey)
            UNION ALL
            SELECT kin.*
            FROM unnest(ARRAY(SELECT inhrelid FROM pg_inherits WHERE inhparent = a.attrelid
                              UNION ALL
                              SELECT inhparent FROM pg_inherits WHERE inhrelid = a.attrelid AND upward AND a.attlen IN (2, 4))) relative (oid),
                LATERAL (SELECT attrelid, attnum FROM pg_attribute WHERE attrelid = relative.oid AND attname = a.attname OFFSET 0) kin
        ) neighbour)
    SELECT a.attrelid, a.attnum, a.attname, a.attlen IN (2, 4), a.attinhcount > 0
    FROM linked, LATERAL (SELECT attrelid, attnum, attname, attlen, attinhcount FROM pg_attribute
                          WHERE attrelid = linked.relid AND attnum = linked.attnum OFFSET 0) a;
END;
COMMENT ON FUNCTION snowflake_internal.linked_columns IS 'internal: a column, and all that take its values by foreign key or inheritance';

-- The view snowflake_columns.  Reading it runs nothing that a user wrote.

CREATE FUNCTION snowflake_internal.inspect_default(expression pg_node_tree,
        OUT shard integer, OUT layout @extschema@.snowflake_layout, OUT wrapper oid, OUT allowed boolean,
        OUT calls_current_shard boolean)
    AS 'MODULE_PATHNAME', 'snowflake_read_default' LANGUAGE C STABLE STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION snowflake_internal.inspect_default IS 'internal: what a DEFAULT generates ids for, or NULL';

CREATE FUNCTION snowflake_internal.fits_partition(relid oid, attnum smallint, id bigint) RETURNS boolean
    AS 'MODULE_PATHNAME', 'snowflake_fits_partition' LANGUAGE C STABLE STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION snowflake_internal.fits_partition IS 'internal: false if the shard of the id rules it out of a partition';

-- A column without a DEFAULT has its domain's.  A hypertable stands for its chunks, which only TimescaleDB alters.
CREATE VIEW snowflake_internal.generating AS
    SELECT c.oid AS relid, c.relnamespace, c.relkind, c.relispartition, a.attnum, a.attname, a.atttypid, a.atttypmod, found.*
    FROM pg_attribute a
    JOIN pg_class c ON c.oid = a.attrelid AND c.relkind IN ('r', 'p', 'f', 'v')
    JOIN pg_type t ON t.oid = a.atttypid
    LEFT JOIN pg_attrdef d ON d.adrelid = a.attrelid AND d.adnum = a.attnum,
    LATERAL (SELECT snowflake_internal.inspect_default(coalesce(d.adbin, t.typdefaultbin)) OFFSET 0) inspected (result),
    LATERAL (SELECT (result).*) found
    WHERE (a.atthasdef OR t.typdefaultbin IS NOT NULL) AND num_nonnulls(result) = 1
      AND (a.attinhcount = 0 OR c.relnamespace::regnamespace::text <> '_timescaledb_internal')
    OFFSET 0;
COMMENT ON VIEW snowflake_internal.generating IS 'internal: every column whose DEFAULT generates ids';
GRANT SELECT ON snowflake_internal.generating TO PUBLIC;

-- A numeric's modifier, less 4, has its precision in the high half and its scale in the low.  A negative scale reads as large.
CREATE FUNCTION snowflake_internal.is_too_narrow(typid oid, typmod integer, layout @extschema@.snowflake_layout) RETURNS boolean
    LANGUAGE sql STABLE PARALLEL SAFE
BEGIN ATOMIC
    SELECT base = ANY ('{int2,int4,float4}'::regtype[])
        OR base = 'float8'::regtype AND last_id > 1::bigint << 53
        OR base = 'numeric'::regtype AND modifier >= 0 AND (modifier >> 16) - (modifier & 65535) < length(last_id::text)
    FROM snowflake_internal.base_type(typid) base, greatest(typmod - 4, (SELECT typtypmod - 4 FROM pg_type WHERE oid = typid)) modifier,
        coalesce(snowflake_internal.last_id((snowflake_internal.layout_info(layout)).last_ts, layout), 9223372036854775807) last_id;
END;
COMMENT ON FUNCTION snowflake_internal.is_too_narrow IS 'internal: whether a type would refuse or round some ids of a layout';

-- A table whose schema has no next_id() may well use that of public, and a partition that of its parent.
CREATE FUNCTION snowflake_internal.other_bound_schema(wrapper oid, home oid, is_partition boolean) RETURNS SETOF regnamespace
    LANGUAGE sql STABLE PARALLEL SAFE ROWS 1
BEGIN ATOMIC
    SELECT pronamespace::regnamespace FROM pg_proc
    WHERE oid = wrapper AND proname = 'next_id' AND pronargs = 0 AND pronamespace <> home
      AND (pronamespace::regnamespace::text <> 'public' AND NOT is_partition
           OR EXISTS (SELECT FROM pg_proc WHERE (proname, proargtypes, pronamespace) = ('next_id', '', home)));
END;
COMMENT ON FUNCTION snowflake_internal.other_bound_schema IS 'internal: the schema whose next_id() a table uses, if that looks like a mistake';

-- "kind" orders the problems, and picks the hint in snowflake_health.
CREATE FUNCTION snowflake_internal.column_problems(g snowflake_internal.generating)
    RETURNS TABLE (kind text, problem text) LANGUAGE sql STABLE PARALLEL RESTRICTED ROWS 1
BEGIN ATOMIC
    SELECT '1 narrow', format('the column is %s, which is narrower than bigint', format_type(g.atttypid, nullif(g.atttypmod, -1)))
    WHERE CASE WHEN g.atttypid <> 'bigint'::regtype THEN snowflake_internal.is_too_narrow(g.atttypid, g.atttypmod, g.layout) END
    UNION ALL
    SELECT '2 narrow key', format('the foreign key %s.%I is narrower than bigint', l.relid, l.attname)
    FROM snowflake_internal.linked_columns(g.relid, g.attnum, false) l
    WHERE l.narrow AND NOT l.inherited AND (l.relid, l.attnum) <> (g.relid, g.attnum)
    UNION ALL
    SELECT '4 other schema', format('the DEFAULT is that of another bound schema, %s', other)
    FROM snowflake_internal.other_bound_schema(g.wrapper, g.relnamespace, g.relispartition) other
    UNION ALL
    SELECT found.*
    FROM snowflake_internal.layout_info(g.layout) info,
    LATERAL (SELECT g.shard::bigint >> info.shard_bits = 0) checked (shard_exists),
    LATERAL (
        SELECT '3 no such shard', format('shard %s is out of range for the layout', g.shard) WHERE NOT shard_exists
        UNION ALL
        SELECT '3 not allowed', format('shard %s is not allowed on this server', g.shard) WHERE shard_exists IS NOT FALSE AND NOT g.allowed
        UNION ALL
        SELECT '5 other partition', format('shard %s does not belong in this partition', g.shard)
        WHERE CASE WHEN g.relispartition AND shard_exists THEN NOT (
            snowflake_internal.fits_partition(g.relid, g.attnum, snowflake_internal.id_of(info.epoch, g.shard, 0, g.layout)) AND
            snowflake_internal.fits_partition(g.relid, g.attnum,
                snowflake_internal.id_of(info.last_ts, g.shard, (1 << info.sequence_bits) - 1, g.layout))) END
    ) found;
END;
COMMENT ON FUNCTION snowflake_internal.column_problems IS 'internal: what is wrong with a column that generates ids';

CREATE OR REPLACE VIEW @extschema@.snowflake_columns AS
    SELECT relid::regclass AS table_name, attname AS column_name, shard, layout,
        (SELECT string_agg(problem, '; ' ORDER BY kind, problem COLLATE "C") FROM snowflake_internal.column_problems(g)) COLLATE "C" AS problem
    FROM snowflake_internal.generating g;
COMMENT ON VIEW @extschema@.snowflake_columns IS 'every column whose DEFAULT generates ids, and what is wrong with it';

-- How adopting and binding run statements, which may set off users' code.

CREATE FUNCTION snowflake_internal.execute_as(role oid, statement text, search_path text DEFAULT NULL) RETURNS bigint
    AS 'MODULE_PATHNAME', 'snowflake_execute_as' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION snowflake_internal.execute_as
    IS 'internal: runs a statement as the caller, or restricted as a role that the caller could become';

CREATE TYPE snowflake_internal.path AS (schemas text, chosen_by oid);
COMMENT ON TYPE snowflake_internal.path IS 'internal: a search_path, and the role that could have set it';

-- Without the system's schemas, which then come first, as the names in our statements assume.
CREATE FUNCTION snowflake_internal.callers_path() RETURNS snowflake_internal.path
    LANGUAGE sql STABLE PARALLEL RESTRICTED
    RETURN (SELECT ROW(ltrim(regexp_replace(setting, E'(^|,)\\s*("?)pg_(catalog|temp)\\2\\s*(?=,|$)', '', 'gi'), ', '),
                       CASE source WHEN 'database' THEN (SELECT datdba FROM pg_database WHERE datname = current_database())
                       ELSE (SELECT oid FROM pg_roles WHERE rolname = session_user) END)::snowflake_internal.path
            FROM pg_settings WHERE name = 'search_path');
COMMENT ON FUNCTION snowflake_internal.callers_path IS 'internal: the search_path in force; call it before any SET clause applies';

-- Whoever chooses a path chooses what code runs.  So that must be a role that could become this one
-- anyway, unless this is an ordinary role in its own session, where all that it runs has that path.
CREATE FUNCTION snowflake_internal.path_for(role oid, path snowflake_internal.path) RETURNS text
    LANGUAGE sql STABLE PARALLEL RESTRICTED
    RETURN (SELECT CASE WHEN pg_has_role(path.chosen_by, oid, 'MEMBER') OR rolname = session_user AND NOT rolsuper THEN path.schemas END
            FROM pg_roles WHERE oid = coalesce(role, quote_ident(current_user)::regrole));
COMMENT ON FUNCTION snowflake_internal.path_for IS 'internal: the caller''s path if the role''s code may run under it, or NULL';

CREATE FUNCTION snowflake_internal.run(statement text, role oid, path snowflake_internal.path) RETURNS bigint
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN snowflake_internal.execute_as(role, statement, snowflake_internal.path_for(role, path));
END
$$;
COMMENT ON FUNCTION snowflake_internal.run IS 'internal: runs a statement of ours as a role, or with none as the caller';

CREATE FUNCTION snowflake_internal.try(query text, role oid, path snowflake_internal.path,
        OUT result text, OUT failure text, OUT failure_state text)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    result := snowflake_internal.evaluate_as(role, query, snowflake_internal.path_for(role, path));
    RAISE SQLSTATE 'SNOW0';
EXCEPTION
    WHEN SQLSTATE 'SNOW0' THEN
        NULL;
    WHEN lock_not_available OR transaction_rollback OR insufficient_resources THEN
        RAISE;
    WHEN OTHERS THEN
        failure := SQLERRM;
        failure_state := SQLSTATE;
END
$$;
COMMENT ON FUNCTION snowflake_internal.try IS 'internal: the text or the error that a role gets from a query, which is then rolled back';

-- The functions of a bound schema.
--
-- It gets one for each alias "bound_X" in snowflake_internal: X, with the same arguments up to
-- bound_layout, which calls the alias.  Calling our X directly would have the parser look through the
-- X of every other bound schema.  The planner inlines both, so a plan shows only our X.
-- Dumps name the aliases, so each must stay as it is.

CREATE FUNCTION snowflake_internal.bound_next_id(shard smallint, bound_layout @extschema@.snowflake_layout) RETURNS bigint
    LANGUAGE sql VOLATILE RETURN @extschema@.next_id(shard::integer, bound_layout);
CREATE FUNCTION snowflake_internal.bound_next_id(shard integer, bound_layout @extschema@.snowflake_layout) RETURNS bigint
    LANGUAGE sql VOLATILE RETURN @extschema@.next_id(shard, bound_layout);
CREATE FUNCTION snowflake_internal.bound_next_id(shard double precision, bound_layout @extschema@.snowflake_layout) RETURNS bigint
    LANGUAGE sql VOLATILE RETURN @extschema@.next_id(shard, bound_layout);
CREATE FUNCTION snowflake_internal.bound_next_ids(shard bigint, count bigint, bound_layout @extschema@.snowflake_layout)
    RETURNS SETOF bigint LANGUAGE sql VOLATILE RETURN @extschema@.next_ids(shard, count, bound_layout);

CREATE FUNCTION snowflake_internal.bound_get_ts(id bigint, bound_layout @extschema@.snowflake_layout) RETURNS timestamptz
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE RETURN @extschema@.get_ts(id, bound_layout);
CREATE FUNCTION snowflake_internal.bound_get_shard(id bigint, bound_layout @extschema@.snowflake_layout) RETURNS integer
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE RETURN @extschema@.get_shard(id, bound_layout);
CREATE FUNCTION snowflake_internal.bound_get_sequence(id bigint, bound_layout @extschema@.snowflake_layout) RETURNS integer
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE RETURN @extschema@.get_sequence(id, bound_layout);
CREATE FUNCTION snowflake_internal.bound_make_id(ts timestamptz, shard bigint, sequence bigint,
        bound_layout @extschema@.snowflake_layout) RETURNS bigint
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE RETURN @extschema@.make_id(ts, shard, sequence, bound_layout);
CREATE FUNCTION snowflake_internal.bound_make_shard(datacenter bigint, worker bigint, bound_layout @extschema@.snowflake_layout)
    RETURNS integer LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE RETURN @extschema@.make_shard(datacenter, worker, bound_layout);
CREATE FUNCTION snowflake_internal.bound_min_id(ts timestamptz, bound_layout @extschema@.snowflake_layout) RETURNS bigint
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE RETURN @extschema@.min_id(ts, bound_layout);
CREATE FUNCTION snowflake_internal.bound_max_id(ts timestamptz, bound_layout @extschema@.snowflake_layout) RETURNS bigint
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE RETURN @extschema@.max_id(ts, bound_layout);
CREATE FUNCTION snowflake_internal.bound_id_to_text(id bigint, alphabet text DEFAULT 'base62',
        bound_layout @extschema@.snowflake_layout DEFAULT NULL) RETURNS text
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE RETURN @extschema@.id_to_text(id, alphabet, bound_layout);
CREATE FUNCTION snowflake_internal.bound_id_from_text(text text, alphabet text DEFAULT 'base62',
        bound_layout @extschema@.snowflake_layout DEFAULT NULL) RETURNS bigint
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE RETURN @extschema@.id_from_text(text, alphabet, bound_layout);

-- The planner inlines no function that returns a bare record.
CREATE TYPE snowflake_internal.decoded_id AS (ts timestamptz, shard integer, datacenter integer, worker integer, sequence integer);
CREATE TYPE snowflake_internal.layout_fields AS (epoch timestamptz, tick interval, time_bits integer, shard_bits integer,
    datacenter_bits integer, sequence_bits integer, sequence_first boolean, unsigned boolean, ids_per_second bigint, last_ts timestamptz);
COMMENT ON TYPE snowflake_internal.decoded_id IS 'internal: the result of a bound decode_id';
COMMENT ON TYPE snowflake_internal.layout_fields IS 'internal: the result of a bound snowflake_layout_info';
CREATE FUNCTION snowflake_internal.bound_decode_id(id bigint, bound_layout @extschema@.snowflake_layout)
    RETURNS snowflake_internal.decoded_id AS 'MODULE_PATHNAME', 'snowflake_decode_id' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION snowflake_internal.bound_snowflake_layout_info(bound_layout @extschema@.snowflake_layout)
    RETURNS snowflake_internal.layout_fields AS 'MODULE_PATHNAME', 'snowflake_layout_info' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;

-- This keeps its layout argument, as do those for adopting and binding.  With a boolean in that
-- place, a call with a layout in quotes would be ambiguous.
CREATE FUNCTION snowflake_internal.bound_snowflake_advance(id bigint,
        layout @extschema@.snowflake_layout DEFAULT snowflake_internal.omitted_layout(), force boolean DEFAULT false,
        bound_layout @extschema@.snowflake_layout DEFAULT NULL) RETURNS void
    LANGUAGE sql VOLATILE
    RETURN @extschema@.snowflake_advance(id, CASE layout::text WHEN snowflake_internal.omitted_layout()::text THEN bound_layout ELSE layout END, force);

DO $$
DECLARE
    alias regprocedure;
BEGIN
    FOR alias IN SELECT oid FROM pg_proc WHERE pronamespace = 'snowflake_internal'::regnamespace AND proname ~ '^bound_' LOOP
        EXECUTE format('COMMENT ON FUNCTION %s IS %L', alias, 'internal: what a function of a bound schema calls');
    END LOOP;
END
$$;

CREATE FUNCTION snowflake_internal.layout_constant(expression pg_node_tree) RETURNS @extschema@.snowflake_layout
    AS 'MODULE_PATHNAME', 'snowflake_layout_constant' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION snowflake_internal.layout_constant IS 'internal: the first layout that is written out in a body, or NULL';

CREATE FUNCTION snowflake_internal.decoding_layout(namespace oid) RETURNS @extschema@.snowflake_layout
    LANGUAGE sql STABLE STRICT PARALLEL SAFE
    RETURN (SELECT layout FROM (VALUES ('min_id'::name, '1184'::oidvector), ('get_ts', '20')) wanted (name, types),
                snowflake_internal.layout_constant((
                    SELECT prosqlbody FROM pg_proc WHERE (proname, proargtypes, pronamespace) = (name, types, namespace))) layout
            WHERE layout IS NOT NULL LIMIT 1);
COMMENT ON FUNCTION snowflake_internal.decoding_layout IS 'internal: the layout that a schema''s decoders are bound to, or NULL';

-- As when one has a default for all that the other lacks.
CREATE FUNCTION snowflake_internal.are_ambiguous(a oidvector, a_required integer, b oidvector, b_required integer) RETURNS boolean
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
    RETURN greatest(a_required, b_required) <= least(cardinality(a), cardinality(b))
       AND (a::oid[])[0:greatest(a_required, b_required) - 1] = (b::oid[])[0:greatest(a_required, b_required) - 1];
COMMENT ON FUNCTION snowflake_internal.are_ambiguous IS 'internal: whether some call matches two lists of arguments equally well';

-- "rest" is all of the new definition that follows the arguments.
CREATE FUNCTION snowflake_internal.replace_function(existing pg_proc, rest text, path snowflake_internal.path)
    RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    -- Parsing an argument's DEFAULT again can run its owner's code, in a domain's CHECK.
    PERFORM snowflake_internal.run(
        format('CREATE OR REPLACE FUNCTION %s.%I(%s) %s',
               existing.pronamespace::regnamespace, existing.proname, pg_get_function_arguments(existing.oid), rest),
        CASE WHEN existing.pronargdefaults > 0 THEN existing.proowner END, path);
END
$$;
COMMENT ON FUNCTION snowflake_internal.replace_function IS 'internal: gives a function a new body, in place';

CREATE FUNCTION snowflake_internal.rebind_function(existing pg_proc, rest text, path snowflake_internal.path)
    RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF EXISTS (SELECT FROM snowflake_internal.dependents('pg_proc', existing.oid)
               WHERE classid = ANY ('{pg_class,pg_attrdef,pg_constraint}'::regclass[]))
    THEN
        RAISE dependent_objects_still_exist USING
            MESSAGE = 'an index, partition key, generated column or constraint relies on its results';
    END IF;
    PERFORM snowflake_internal.replace_function(existing, rest, path);
EXCEPTION WHEN syntax_error_or_access_rule_violation OR dependent_objects_still_exist THEN
    RAISE WARNING 'function % is left as it is: %', existing.oid::regprocedure, SQLERRM
        USING HINT = 'If it does not use this layout, drop or rename it, and bind the schema again.';
END
$$;
COMMENT ON FUNCTION snowflake_internal.rebind_function IS 'internal: replaces a function that generates nothing, if nothing relies on it';

-- Any next_id() that the schema had is replaced by now.
CREATE FUNCTION snowflake_internal.bind_functions(namespace regnamespace, layout @extschema@.snowflake_layout,
        path snowflake_internal.path)
    RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    wanted record;
    rest text;
BEGIN
    FOR wanted IN
        WITH present AS MATERIALIZED (SELECT p AS proc, p.* FROM snowflake_internal.functions_in(namespace) p)
        SELECT alias.*, name, (rival.proc).oid AS rival_oid, rival.proc AS rival, rival.replaceable
        FROM pg_proc alias, substr(alias.proname, 7) name
        LEFT JOIN LATERAL (
            SELECT proc, snowflake_internal.layout_constant(prosqlbody) AS bound_to,
                (proargtypes::oid[])[:] = (alias.proargtypes::oid[])[:alias.pronargs - 2]
                AND (proname IN ('get_ts', 'get_shard', 'get_sequence') OR snowflake_internal.layout_constant(prosqlbody) IS NOT NULL)
            FROM present
            WHERE proname = name AND snowflake_internal.are_ambiguous(proargtypes, pronargs - pronargdefaults,
                alias.proargtypes, alias.pronargs - greatest(alias.pronargdefaults, 1))
              AND pronargs - pronargdefaults < alias.pronargs
            ORDER BY 3 DESC LIMIT 1
        ) rival (proc, bound_to, replaceable) ON true
        WHERE alias.proname LIKE 'bound%' AND alias.pronamespace = 'snowflake_internal'::regnamespace
          AND rival.bound_to::text IS DISTINCT FROM layout::text
        ORDER BY alias.oid
    LOOP
        rest := format('RETURNS %s LANGUAGE sql %s RETURN snowflake_internal.%I(%s%L::%s)',
            pg_get_function_result(wanted.oid), CASE wanted.provolatile WHEN 'i' THEN 'IMMUTABLE STRICT PARALLEL SAFE' END, wanted.proname,
            (SELECT string_agg(format('$%s, ', n), '') FROM generate_series(1, wanted.pronargs - 1) n), layout, pg_typeof(layout));

        IF wanted.rival_oid IS NULL THEN
            PERFORM snowflake_internal.run(format('CREATE FUNCTION %s.%I(%s) %s', namespace, wanted.name,
                rtrim(split_part(pg_get_function_arguments(wanted.oid), 'bound_layout', 1), ', '), rest), NULL, path);
        ELSIF wanted.replaceable THEN
            PERFORM snowflake_internal.rebind_function(wanted.rival, rest, path);
        ELSE
            RAISE WARNING 'function % is left as it is: it is not one of ours', wanted.rival_oid::regprocedure
                USING HINT = 'If it does not use this layout, drop or rename it, and bind the schema again.';
        END IF;
    END LOOP;
END
$$;
COMMENT ON FUNCTION snowflake_internal.bind_functions IS 'internal: gives a schema what it lacks of the functions that take a layout';

-- The ids that were made before: whether they fit a layout, and which one to get past.

-- Each table of a hierarchy is read as its own owner, since planning runs that owner's code.
CREATE FUNCTION snowflake_internal.greatest_of(relid regclass, value text, clauses text, path snowflake_internal.path)
    RETURNS bigint LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET row_security = off
AS $$
DECLARE
    part record;
    result bigint;
BEGIN
    FOR part IN
        SELECT member, c.relowner, format('SELECT %s::bigint FROM ONLY %s %s', value, member, clauses) AS query
        FROM snowflake_internal.hierarchy(relid) member JOIN pg_class c ON c.oid = member
        WHERE c.relkind <> 'p' AND NOT pg_is_other_temp_schema(c.relnamespace)
    LOOP
        IF row_security_active(part.member) THEN
            -- Its owner lifts FORCE for one query, and takes that back.
            BEGIN
                PERFORM snowflake_internal.run(format('ALTER TABLE ONLY %s NO FORCE ROW LEVEL SECURITY', part.member), part.relowner, path);
                result := greatest(result, snowflake_internal.run(part.query, part.relowner, path));
                RAISE SQLSTATE 'SNOW0';
            EXCEPTION WHEN SQLSTATE 'SNOW0' THEN
            END;
        ELSE
            result := greatest(result, snowflake_internal.run(part.query, part.relowner, path));
        END IF;
    END LOOP;
    RETURN result;
END
$$;
COMMENT ON FUNCTION snowflake_internal.greatest_of IS 'internal: the largest result of a query on a table and on each below it';

CREATE FUNCTION snowflake_internal.has_rows(relid regclass, path snowflake_internal.path) RETURNS boolean
    LANGUAGE sql RETURN snowflake_internal.greatest_of(relid, '1', 'LIMIT 1', path) IS NOT NULL;
COMMENT ON FUNCTION snowflake_internal.has_rows IS 'internal: whether a table, or one below it, has a row';

CREATE FUNCTION snowflake_internal.refuse_new_layout(subject text, in_use @extschema@.snowflake_layout)
    RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RAISE object_not_in_prerequisite_state USING
        MESSAGE = format('%s has rows, and uses another layout', subject),
        DETAIL = format('It uses %L. Its ids would decode wrongly, and new ones could equal them.', in_use),
        HINT = 'Leave the layout out to keep that one, or pass force => true to change it.';
END
$$;
COMMENT ON FUNCTION snowflake_internal.refuse_new_layout IS 'internal: the error for a change of layout';

CREATE FUNCTION snowflake_internal.highest_id(relid regclass, attname name, layout @extschema@.snowflake_layout, force boolean,
        path snowflake_internal.path)
    RETURNS bigint LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    aggregate CONSTANT text := format('pg_catalog.max(%I)', attname);
    ceiling CONSTANT bigint := snowflake_internal.last_id(clock_timestamp() + interval '1 day', layout);
    highest bigint := snowflake_internal.greatest_of(relid, aggregate, '', path);
    problem CONSTANT text := format('column %s.%I holds %s, which decodes more than a day into the future', relid, attname, highest);
    consequence CONSTANT text := 'New ids would be smaller, and could run into it one day.';
BEGIN
    IF highest > ceiling AND NOT force THEN
        RAISE invalid_parameter_value USING MESSAGE = problem, DETAIL = consequence,
            HINT = 'Name the layout that made the existing ids, or one with an earlier epoch.';
    ELSIF highest > ceiling THEN
        RAISE WARNING USING MESSAGE = problem, DETAIL = consequence;
        highest := snowflake_internal.greatest_of(relid, aggregate, format('WHERE %I OPERATOR(pg_catalog.<=) %s', attname, ceiling), path);
    END IF;
    RETURN CASE WHEN highest >= snowflake_internal.first_id('-infinity', layout) THEN highest END;
END
$$;
COMMENT ON FUNCTION snowflake_internal.highest_id IS 'internal: the largest id in a column that it is safe to advance past';

CREATE FUNCTION snowflake_internal.source_of(proc pg_proc) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE RETURN coalesce(pg_get_function_sqlbody(proc.oid), proc.prosrc);
COMMENT ON FUNCTION snowflake_internal.source_of IS 'internal: the body of a function, however it was written';

-- By names, as a body in quotes records no dependencies.  A function in C may do anything.
CREATE FUNCTION snowflake_internal.reads_clock(source text) RETURNS boolean
    LANGUAGE sql STABLE STRICT PARALLEL SAFE SET jit = off SET search_path = pg_catalog, pg_temp
AS $$
    WITH RECURSIVE reached (code) AS (
        SELECT source COLLATE "C"
        UNION
        SELECT CASE WHEN p.probin IS NOT NULL AND p.provolatile = 'v' THEN 'now()' ELSE snowflake_internal.source_of(p) END
        FROM reached, regexp_matches(code, E'(\\w+)"?\\s*[(]', 'g') called,
            LATERAL (SELECT * FROM pg_proc WHERE proname IN (called[1]::name, lower(called[1])::name) AND oid >= 16384 OFFSET 0) p)
    SELECT EXISTS (SELECT FROM reached WHERE code ~* E'\\m((clock|statement|transaction|current)_timestamp|localtimestamp|timeofday|now)\\M')
$$;
COMMENT ON FUNCTION snowflake_internal.reads_clock IS 'internal: whether code, or what it seems to call, may read the time';

CREATE FUNCTION snowflake_internal.presets_that_fit(fresh_id bigint) RETURNS text
    LANGUAGE sql
    RETURN (SELECT string_agg(quote_literal(preset::text), ' and ')
            FROM unnest('{instagram,twitter,discord,pgedge,tsid,sonyflake,mastodon,js53}'::@extschema@.snowflake_layout[]) preset
            WHERE fresh_id BETWEEN snowflake_internal.first_id(clock_timestamp() - '1 min'::interval, preset)
                               AND snowflake_internal.last_id(clock_timestamp() + '1 min'::interval, preset));
COMMENT ON FUNCTION snowflake_internal.presets_that_fit IS 'internal: the presets in which an id is stamped about now';

-- A generator that only counts fits any layout, and is not run.
CREATE FUNCTION snowflake_internal.sample_old_generator(call text, source text, owner oid, layout @extschema@.snowflake_layout,
        force boolean, path snowflake_internal.path)
    RETURNS bigint LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    info CONSTANT record := snowflake_internal.layout_info(layout);
    tried record;
    id bigint;
    stamp timestamptz;
BEGIN
    IF NOT snowflake_internal.reads_clock(source) THEN
        RETURN NULL;
    END IF;
    tried := snowflake_internal.try(format('SELECT (%s)::bigint::text', call), owner, path);
    IF tried.failure IS NOT NULL THEN
        RAISE WARNING 'could not check that the ids of % fit the layout: %', call, tried.failure
            USING HINT = 'Check that get_ts() of its newest id, with this layout, gives the time at which it was made.';
    END IF;

    id := tried.result;
    IF id BETWEEN snowflake_internal.first_id('-infinity', layout) AND snowflake_internal.last_id(info.last_ts, layout) THEN
        stamp := (snowflake_internal.bound_decode_id(id, layout)).ts;
    END IF;
    IF stamp - clock_timestamp() BETWEEN '-1 day' AND '1 day' THEN
        RETURN id;
    ELSIF id NOT BETWEEN 0 AND 2147483647 AND NOT force THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('the ids of %s do not fit the layout %L', call, layout),
            DETAIL = format('It has just made %s, which %s.', id, coalesce('decodes to ' || date(stamp), 'the layout cannot hold')),
            HINT = concat('Name its layout, or pass force => true.', coalesce(
                ' It fits ' || snowflake_internal.presets_that_fit(id) || '.',
                ' If it has the widths of this one, its epoch is about '
                || to_char(clock_timestamp() AT TIME ZONE 'UTC' - (stamp - info.epoch), 'YYYY-MM-DD"T"HH24:MI:SS"Z."')));
    END IF;
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION snowflake_internal.sample_old_generator IS 'internal: an id that the old generator makes now, if that must be got past';

CREATE FUNCTION snowflake_internal.warn_of_lead(id bigint, layout @extschema@.snowflake_layout)
    RETURNS void LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF id > snowflake_internal.last_id(clock_timestamp() + interval '5 seconds', layout) THEN
        RAISE WARNING 'an old id is ahead of the clock, and every new id in this database will be stamped after it' USING
            DETAIL = format('Id %s is stamped %s. A rollback does not undo the advance.', id, (snowflake_internal.bound_decode_id(id, layout)).ts),
            HINT = 'If that id or the layout is a mistake, correct it first, or afterwards run snowflake_rewind().';
    END IF;
END
$$;
COMMENT ON FUNCTION snowflake_internal.warn_of_lead IS 'internal: announces an advance that will show in the times of new ids';

CREATE FUNCTION snowflake_internal.check_permitted(shard integer) RETURNS void
    AS 'MODULE_PATHNAME', 'snowflake_check_permitted' LANGUAGE C STABLE STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION snowflake_internal.check_permitted IS 'internal: raises the error that generating for a shard would';

-- snowflake_bind_schema.

CREATE FUNCTION snowflake_internal.generators_in(namespace oid) RETURNS SETOF pg_proc
    LANGUAGE sql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
    -- No argument, or a smallint, an integer or a double precision.
    SELECT p.* FROM unnest('{"",21,23,701}'::text[]) types,
        LATERAL (SELECT * FROM pg_proc WHERE (proname, proargtypes, pronamespace) = ('next_id', types::oidvector, namespace) OFFSET 0) p
    WHERE p.probin IS NULL OR snowflake_internal.is_users('pg_proc', p.oid)
$$;
COMMENT ON FUNCTION snowflake_internal.generators_in IS 'internal: the functions named next_id that binding a schema replaces';

CREATE FUNCTION snowflake_internal.schema_shard(namespace oid) RETURNS integer
    LANGUAGE sql STABLE PARALLEL RESTRICTED SET search_path = pg_catalog, pg_temp
AS $$
    SELECT (SELECT shard FROM snowflake_internal.generators_in(namespace), snowflake_internal.inspect_default(prosqlbody)
            WHERE pronargs = 0 AND NOT calls_current_shard)
$$;
COMMENT ON FUNCTION snowflake_internal.schema_shard IS 'internal: the constant shard of a schema''s next_id(), or NULL';

-- A shard that is left out stays so, and means current_shard(), unless that has no value and the schema has a shard.
CREATE FUNCTION snowflake_internal.shard_to_use(given bigint, namespace oid) RETURNS bigint
    LANGUAGE sql STABLE PARALLEL RESTRICTED
    RETURN coalesce(CASE WHEN given = snowflake_internal.omitted_shard() AND snowflake_internal.own_shard() IS NULL
                    THEN snowflake_internal.schema_shard(namespace) END, given);
COMMENT ON FUNCTION snowflake_internal.shard_to_use IS 'internal: the shard that was given, or else the one that is meant';

-- Through a DEFAULT, a domain, other functions or a trigger.  Which column a trigger fills is unknown.
CREATE FUNCTION snowflake_internal.columns_fed(generator pg_proc) RETURNS TABLE (relid regclass, attname name, too_narrow name)
    LANGUAGE sql STABLE PARALLEL SAFE SET jit = off SET search_path = pg_catalog, pg_temp
AS $$
    WITH RECURSIVE caller (oid) AS (
        SELECT generator.oid
        UNION
        SELECT found.* FROM caller, LATERAL (
            SELECT objid FROM snowflake_internal.dependents('pg_proc', caller.oid) WHERE classid = 'pg_proc'::regclass
            UNION ALL
            SELECT oid FROM snowflake_internal.functions_in(generator.pronamespace)
            WHERE proname <> 'next_id' AND snowflake_internal.mentions(prosrc, (SELECT proname FROM pg_proc WHERE oid = caller.oid))) found
    )
    SELECT DISTINCT fed.relid, CASE WHEN snowflake_internal.base_type(a.atttypid) = 'bigint'::regtype THEN a.attname END,
        -- The DEFAULT is a cast of the call, and nothing more.
        CASE WHEN a.attlen IN (2, 4) AND caller.oid = generator.oid AND (SELECT adbin ~ format('^[{]FUNCEXPR [^{]*[{]FUNCEXPR :funcid %s ', generator.oid)
             AND adbin ~ '^[^{]*[{][^{]*:funcformat 2 ' FROM pg_attrdef WHERE adrelid = fed.relid AND adnum = fed.attnum) THEN a.attname END
    FROM caller, snowflake_internal.dependents('pg_proc', caller.oid) d,
    LATERAL (
        SELECT adrelid, adnum FROM pg_attrdef WHERE d.classid = 'pg_attrdef'::regclass AND oid = d.objid
        UNION ALL
        SELECT objid, objsubid FROM snowflake_internal.dependents('pg_type', d.objid)
        WHERE d.classid = 'pg_type'::regclass AND classid = 'pg_class'::regclass
        UNION ALL
        SELECT tgrelid, NULL FROM pg_trigger WHERE d.classid = 'pg_trigger'::regclass AND oid = d.objid
    ) fed (relid, attnum)
    LEFT JOIN LATERAL (SELECT * FROM pg_attribute WHERE attrelid = fed.relid AND attnum = fed.attnum OFFSET 0) a ON true
    WHERE (SELECT relkind IN ('r', 'p') AND NOT pg_is_other_temp_schema(relnamespace) FROM pg_class WHERE oid = fed.relid)
    ORDER BY 1
$$;
COMMENT ON FUNCTION snowflake_internal.columns_fed IS 'internal: the tables that get ids from a function, and their bigint columns that do';

-- Returns the id to advance past.
CREATE FUNCTION snowflake_internal.replace_generator(generator pg_proc, body text, shard integer, layout @extschema@.snowflake_layout,
        force boolean, path snowflake_internal.path)
    RETURNS bigint LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    fed record;
    highest bigint;
BEGIN
    IF generator.proretset OR snowflake_internal.base_type(generator.prorettype) <> 'bigint'::regtype THEN
        RAISE datatype_mismatch USING
            MESSAGE = format('function %s returns %s, not bigint or a domain over it',
                             generator.oid::regprocedure, pg_get_function_result(generator.oid));
    END IF;
    IF (snowflake_internal.inspect_default(generator.prosqlbody)).layout IS NULL THEN
        shard := coalesce(shard, snowflake_internal.current_shard());  -- an error, rather than stop inserts that work
        highest := snowflake_internal.sample_old_generator(
            format('%s.next_id(%s)', generator.pronamespace::regnamespace, shard || '::' || generator.proargtypes[0]::regtype),
            snowflake_internal.source_of(generator), generator.proowner, layout, force, path);
    END IF;
    PERFORM snowflake_internal.replace_function(generator,
        format('RETURNS %s LANGUAGE sql VOLATILE RETURN %s', pg_get_function_result(generator.oid), body), path);

    -- Let running inserts finish with the old function, and hold new ones until we commit.
    FOR fed IN SELECT * FROM snowflake_internal.columns_fed(generator) LOOP
        IF fed.too_narrow IS NOT NULL THEN
            RAISE datatype_mismatch USING
                MESSAGE = format('column %s.%I takes its values from %s, and is too narrow for ids', fed.relid, fed.too_narrow, generator.oid::regprocedure),
                HINT = 'Adopt that column first, which widens it.';
        END IF;
        EXECUTE format('LOCK TABLE %s IN SHARE MODE', fed.relid);
        IF fed.attname IS NOT NULL THEN
            highest := greatest(highest, snowflake_internal.highest_id(fed.relid, fed.attname, layout, force, path));
        END IF;
    END LOOP;

    -- The extra second is for a direct call of the old function that is just under way.
    RETURN greatest(highest, snowflake_internal.last_id(clock_timestamp() + interval '1 second', layout));
END
$$;
COMMENT ON FUNCTION snowflake_internal.replace_generator IS 'internal: replaces a next_id of a bound schema in place';

CREATE FUNCTION snowflake_internal.defaults_in(namespace oid)
    RETURNS TABLE (relid regclass, attname name, default_oid oid, layout @extschema@.snowflake_layout)
    LANGUAGE sql STABLE PARALLEL RESTRICTED
BEGIN ATOMIC
    SELECT adrelid, (SELECT attname FROM pg_attribute WHERE attrelid = adrelid AND attnum = adnum), oid,
        (snowflake_internal.inspect_default(adbin)).layout
    FROM pg_attrdef WHERE adrelid = ANY (ARRAY(SELECT snowflake_internal.tables_in(namespace)));
END;
COMMENT ON FUNCTION snowflake_internal.defaults_in IS 'internal: the DEFAULTs of a schema''s tables, with the layout of each that is ours';

-- What a user would take for bound, and is not.
CREATE FUNCTION snowflake_internal.warn_of_unbound(namespace regnamespace, layout @extschema@.snowflake_layout)
    RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    found record;
BEGIN
    FOR found IN
        WITH defaults AS (SELECT * FROM snowflake_internal.defaults_in(namespace)),
        functions AS MATERIALIZED (SELECT * FROM snowflake_internal.functions_in(namespace)),
        called AS (
            SELECT refobjid AS oid FROM pg_depend
            WHERE classid = 'pg_attrdef'::regclass AND refclassid = 'pg_proc'::regclass
              AND objid = ANY (ARRAY(SELECT default_oid FROM defaults d WHERE d.layout IS NULL))
        )
        SELECT format('function %s still belongs to role %s, who can change what it does', oid::regprocedure, proowner::regrole) AS message,
            'Unless all who call it trust that role, drop the function and bind the schema again.' AS hint
        FROM functions
        WHERE NOT pg_has_role(proowner, current_user, 'USAGE')
          AND NOT pg_has_role(proowner, (SELECT nspowner FROM pg_namespace WHERE oid = namespace), 'USAGE')
          AND (proname = 'next_id' OR to_regproc('snowflake_internal.' || quote_ident('bound_' || proname)) IS NOT NULL)
          AND snowflake_internal.layout_constant(prosqlbody) IS NOT NULL
        UNION ALL
        SELECT format('function %s seems to generate ids too, and stays in use', oid::regprocedure),
            'Its ids can equal ours, and if their layout is another, this schema misreads them. Adopt each column that it fills, and then make it return next_id().'
        FROM pg_proc p
        WHERE oid = ANY (ARRAY(SELECT oid FROM functions WHERE prosrc ~ '<<' UNION TABLE called))
          AND CASE WHEN snowflake_internal.base_type(prorettype) = 'bigint'::regtype AND provolatile <> 'i'
                    AND NOT snowflake_internal.mentions(snowflake_internal.source_of(p), 'next_id')
              THEN snowflake_internal.reads_clock(snowflake_internal.source_of(p)) END
        UNION ALL
        SELECT format('the DEFAULT of %s has another layout than the schema', string_agg(format('%s.%I', relid, attname), ', ' ORDER BY relid)),
            'The functions of this schema misread those ids. Bind it to their layout, or move the table to another schema.'
        FROM defaults d WHERE d.layout::text <> warn_of_unbound.layout::text AND namespace <> snowflake_internal.extension_schema()
        HAVING count(*) > 0
    LOOP
        RAISE WARNING USING MESSAGE = found.message, HINT = found.hint;
    END LOOP;
END
$$;
COMMENT ON FUNCTION snowflake_internal.warn_of_unbound IS 'internal: the warnings of snowflake_bind_schema';

-- The layout that was given, or else the one in use.
CREATE FUNCTION snowflake_internal.layout_to_bind(namespace regnamespace, given @extschema@.snowflake_layout,
        fallback @extschema@.snowflake_layout, force boolean, path snowflake_internal.path)
    RETURNS @extschema@.snowflake_layout LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    in_use given%TYPE := coalesce(
        (SELECT layout FROM snowflake_internal.generators_in(namespace), snowflake_internal.inspect_default(prosqlbody)
         WHERE layout IS NOT NULL ORDER BY pronargs LIMIT 1),
        snowflake_internal.decoding_layout(namespace));
BEGIN
    -- The extension's own schema keeps its decoders, so there the DEFAULTs are no obstacle.
    IF in_use IS NULL AND (given IS NULL OR namespace <> snowflake_internal.extension_schema()) THEN
        SELECT (array_agg(layout))[1] INTO in_use FROM snowflake_internal.defaults_in(namespace)
        WHERE layout IS NOT NULL HAVING count(DISTINCT layout::text) = 1;
    END IF;

    IF given::text <> in_use::text AND NOT force THEN
        PERFORM snowflake_internal.refuse_new_layout('schema ' || namespace, in_use)
        FROM (SELECT snowflake_internal.tables_in(namespace)
              EXCEPT SELECT relid FROM snowflake_internal.defaults_in(namespace) WHERE layout::text = given::text
              UNION SELECT relid FROM snowflake_internal.generators_in(namespace) g, snowflake_internal.columns_fed(g) OFFSET 0) tables (relid)
        WHERE snowflake_internal.has_rows(relid, path);
    END IF;
    RETURN coalesce(given, in_use, fallback);
END
$$;
COMMENT ON FUNCTION snowflake_internal.layout_to_bind IS 'internal: the layout for a schema, or an error if its rows have another';

CREATE FUNCTION snowflake_internal.bind_schema(schema text, shard bigint, layout @extschema@.snowflake_layout, force boolean,
        fallback @extschema@.snowflake_layout, path snowflake_internal.path)
    RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    shard_sql text;
    call_format text;  -- of next_id, for a shard
    namespace regnamespace;
    generator pg_proc;
    highest bigint;
BEGIN
    IF num_nulls(schema, shard, layout, force) > 0 THEN
        RAISE null_value_not_allowed USING MESSAGE = 'schema, shard, layout and force must not be null';
    END IF;
    IF schema = '' OR schema <> schema::name::text THEN
        RAISE invalid_name USING MESSAGE = format('schema name "%s" is empty or too long', left(schema, 100));
    END IF;
    IF to_regnamespace(quote_ident(schema)) IS NULL THEN
        PERFORM snowflake_internal.run(format('CREATE SCHEMA %I', schema), NULL, path);
    END IF;
    namespace := quote_ident(schema)::regnamespace;

    layout := snowflake_internal.layout_to_bind(namespace, snowflake_internal.given(layout), fallback, force, path);
    shard := snowflake_internal.shard_to_use(shard, namespace);
    shard_sql := snowflake_internal.shard_argument(shard);
    shard := coalesce(nullif(shard, snowflake_internal.omitted_shard()), snowflake_internal.own_shard());
    IF shard IS NULL THEN
        RAISE WARNING '%.next_id() will fail while current_shard() has no value', namespace USING HINT = 'Set snowflake.shard, or give a shard.';
    END IF;
    PERFORM snowflake_internal.id_of(clock_timestamp(), coalesce(shard, 0), 0, layout);  -- can it generate?
    call_format := format('snowflake_internal.bound_next_id(%%s, %L::%s)', layout, replace(pg_typeof(layout)::text, '%', '%%'));

    FOR generator IN
        SELECT g.* FROM snowflake_internal.generators_in(namespace) g, snowflake_internal.inspect_default(g.prosqlbody) present
        WHERE (present.layout::text, present.shard, present.calls_current_shard) IS DISTINCT FROM
              (bind_schema.layout::text, CASE g.pronargs WHEN 0 THEN bind_schema.shard END, g.pronargs = 0 AND shard_sql !~ '^[0-9]+$')
    LOOP
        highest := greatest(highest, snowflake_internal.replace_generator(generator,
            format(call_format, CASE generator.pronargs WHEN 0 THEN shard_sql ELSE '$1' END),
            shard::integer, layout, force, path));
    END LOOP;
    SELECT * INTO generator FROM snowflake_internal.functions_in(namespace) WHERE proname = 'next_id' AND pronargs = pronargdefaults ORDER BY pronargs;
    IF generator.pronargs > 0 AND pg_get_expr(generator.proargdefaults, 0) <> shard_sql THEN
        RAISE WARNING 'a call of %.next_id() still reaches %, whose defaults take the place of this shard', namespace, generator.oid::regprocedure
            USING HINT = 'Rename that function, and bind the schema again.';
    ELSIF NOT FOUND THEN
        PERFORM snowflake_internal.run(format('CREATE FUNCTION %s.next_id() RETURNS bigint LANGUAGE sql VOLATILE RETURN %s',
                                              namespace, format(call_format, shard_sql)), NULL, path);
    END IF;

    IF namespace <> snowflake_internal.extension_schema() THEN
        PERFORM snowflake_internal.bind_functions(namespace, layout, path);
    ELSIF layout::text = 'instagram' THEN
        RAISE NOTICE 'the decoders in schema % are the extension''s own, and are left as they are', namespace;
    ELSE
        RAISE WARNING 'get_ts, min_id and the rest in schema % are the extension''s own, and keep the layout ''instagram''', namespace USING
            DETAIL = 'Unless a call names the layout, it misreads the ids of next_id().',
            HINT = 'Bind another schema, and put that before this one in search_path. Or create the extension in a schema of its own.';
    END IF;
    PERFORM snowflake_internal.warn_of_unbound(namespace, layout);

    -- Last, because a rollback does not undo it.
    IF highest IS NOT NULL THEN
        BEGIN
            PERFORM snowflake_internal.check_permitted(shard::integer);
        EXCEPTION WHEN insufficient_privilege THEN
            RAISE WARNING 'inserts that call %.next_id() will fail here: %', namespace, SQLERRM;
        END;
        PERFORM snowflake_internal.warn_of_lead(highest, layout);
        PERFORM snowflake_internal.bound_snowflake_advance(highest, layout);
    END IF;
END
$$;
COMMENT ON FUNCTION snowflake_internal.bind_schema IS 'internal: snowflake_bind_schema';

CREATE FUNCTION snowflake_internal.bound_snowflake_bind_schema(schema text, shard bigint DEFAULT snowflake_internal.omitted_shard(),
        layout @extschema@.snowflake_layout DEFAULT snowflake_internal.omitted_layout(), force boolean DEFAULT false,
        bound_layout @extschema@.snowflake_layout DEFAULT 'instagram')
    RETURNS void LANGUAGE sql
    RETURN snowflake_internal.bind_schema(schema, shard, layout, force, bound_layout, snowflake_internal.callers_path());
COMMENT ON FUNCTION snowflake_internal.bound_snowflake_bind_schema IS 'internal: what a function of a bound schema calls';

-- Grants and views name the first, which therefore can gain no argument.  Since the second takes
-- a name, a call that suits both is not ambiguous.
CREATE OR REPLACE FUNCTION @extschema@.snowflake_bind_schema(schema text, shard bigint DEFAULT snowflake_internal.omitted_shard(),
        layout @extschema@.snowflake_layout DEFAULT snowflake_internal.omitted_layout())
    RETURNS void LANGUAGE sql RETURN snowflake_internal.bound_snowflake_bind_schema(schema, shard, layout);
CREATE FUNCTION @extschema@.snowflake_bind_schema(schema name, shard bigint DEFAULT snowflake_internal.omitted_shard(),
        layout @extschema@.snowflake_layout DEFAULT snowflake_internal.omitted_layout(), force boolean DEFAULT false)
    RETURNS void LANGUAGE sql RETURN snowflake_internal.bound_snowflake_bind_schema(schema, shard, layout, force);
COMMENT ON FUNCTION @extschema@.snowflake_bind_schema(text, bigint, @extschema@.snowflake_layout)
    IS 'gives a schema its own next_id(), and every function that takes a layout, bound to one';
COMMENT ON FUNCTION @extschema@.snowflake_bind_schema(name, bigint, @extschema@.snowflake_layout, boolean)
    IS 'binds a schema, with force even to a layout that its ids do not have';

-- Making a column wide enough for ids.

-- The statements that make a column, and all that are linked to it, as wide as bigint.
-- Each runs its table's checks and index expressions, so it comes with the role to run it as.
CREATE FUNCTION snowflake_internal.plan_widening(target regclass, target_column smallint)
    RETURNS TABLE (owner oid, statement text) LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    culprits text;
    widened record;
BEGIN
    SELECT string_agg(DISTINCT l.relid::text, ', ') INTO culprits
    FROM snowflake_internal.linked_columns(target, target_column, true) l JOIN pg_class c ON c.oid = l.relid
    WHERE l.narrow AND NOT pg_has_role(c.relowner, 'USAGE');
    IF culprits IS NOT NULL THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('must be owner of %s, where a column has to be widened', culprits);
    END IF;

    -- A parent and its children are altered in one statement, which can have only one role.
    SELECT string_agg(DISTINCT format('%s and %s', inhparent::regclass, l.relid), ', ') INTO culprits
    FROM snowflake_internal.linked_columns(target, target_column, true) l
    JOIN pg_inherits ON inhrelid = l.relid
    JOIN pg_attribute a ON a.attrelid = inhparent AND a.attname = l.attname
    JOIN pg_class parent ON parent.oid = inhparent
    JOIN pg_class child ON child.oid = inhrelid
    WHERE l.narrow AND NOT (pg_has_role(parent.relowner, child.relowner, 'USAGE') AND pg_has_role(child.relowner, parent.relowner, 'USAGE'));
    IF culprits IS NOT NULL THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('cannot widen the ids of %s while %s have different owners', target, culprits),
            DETAIL = 'The code of one owner would run with the rights of the other.',
            HINT = 'Give them one owner while you adopt, or widen the column yourself with ALTER TABLE first.';
    END IF;

    SELECT string_agg(DISTINCT blocker.name, ', ') INTO culprits
    FROM snowflake_internal.linked_columns(target, target_column, true) l,
    LATERAL (
        SELECT coalesce(
            (SELECT pg_describe_object('pg_class'::regclass, ev_class, 0) FROM pg_rewrite
             WHERE d.classid = 'pg_rewrite'::regclass AND oid = d.objid AND rulename = '_RETURN'),
            (SELECT pg_describe_object('pg_class'::regclass, adrelid, adnum) FROM pg_attrdef
             WHERE d.classid = 'pg_attrdef'::regclass AND oid = d.objid),
            pg_describe_object(d.classid, d.objid, d.objsubid))
        FROM pg_depend d
        WHERE (d.refclassid, d.refobjid, d.refobjsubid) = ('pg_class'::regclass, l.relid, l.attnum)
          AND (d.classid = ANY ('{pg_rewrite,pg_trigger,pg_policy,pg_proc,pg_publication_rel}'::regclass[])
               -- a generated column, as recorded from PostgreSQL 15 on, and before
               OR d.classid = 'pg_attrdef'::regclass AND d.deptype = 'n' OR d.objsubid <> 0)
        UNION ALL
        SELECT format('the partition key of %s', l.relid)
        FROM pg_depend d
        WHERE (d.classid, d.objid, d.objsubid) = ('pg_class'::regclass, l.relid, l.attnum)
          AND d.refobjid = l.relid AND d.deptype = 'i'
        UNION ALL
        SELECT format('the type %s', reloftype::regtype) FROM pg_class WHERE oid = l.relid AND reloftype <> 0
        UNION ALL
        -- a column that stores whole rows of the table
        SELECT pg_describe_object(d.classid, d.objid, d.objsubid)
        FROM pg_type t, unnest(ARRAY[t.oid, t.typarray]) type, snowflake_internal.dependents('pg_type', type) d
        WHERE t.oid = (SELECT reltype FROM pg_class WHERE oid = l.relid) AND d.classid = 'pg_class'::regclass
          AND (SELECT relkind IN ('r', 'p', 'm') FROM pg_class WHERE oid = d.objid)
        UNION ALL
        -- an index with an operator class that was chosen for the narrow type
        SELECT format('index %s', indexrelid::regclass)
        FROM pg_index, unnest(indkey::smallint[], indclass::oid[]) key (attnum, class)
        WHERE indrelid = l.relid AND key.attnum = l.attnum
          AND (SELECT NOT opcdefault AND opcintype = ANY ('{int2,int4}'::regtype[]) FROM pg_opclass WHERE oid = class)
    ) blocker (name)
    WHERE l.narrow;
    IF culprits IS NOT NULL THEN
        RAISE dependent_objects_still_exist USING
            MESSAGE = format('cannot widen the ids of %s to bigint because of %s', target, culprits),
            HINT = 'Drop what is in the way, adopt the column, and create it again, all in one transaction.'
                || CASE WHEN culprits ~ 'the partition key' THEN ' A partition key cannot be dropped: copy that table to a new one.' ELSE '' END;
    END IF;

    -- One statement a table, so that it is rewritten once.  A domain's NOT NULL is kept.
    RETURN QUERY
    SELECT c.relowner, format('ALTER TABLE %s %s', l.relid, string_agg(
               format('ALTER COLUMN %I TYPE bigint', l.attname) ||
               CASE WHEN t.typnotnull THEN format(', ALTER COLUMN %I SET NOT NULL', l.attname) ELSE '' END,
               ', ' ORDER BY l.attnum))
    FROM snowflake_internal.linked_columns(target, target_column, true) l
    JOIN pg_attribute a ON a.attrelid = l.relid AND a.attnum = l.attnum
    JOIN pg_class c ON c.oid = l.relid
    JOIN pg_type t ON t.oid = a.atttypid
    WHERE l.narrow AND NOT l.inherited
    GROUP BY l.relid, c.relowner
    ORDER BY l.relid <> target, l.relid::text;

    -- A new type discards the column's statistics.  A table analyzes its partitions, but would
    -- connect to foreign ones, and Citus cannot always analyze in this transaction.
    FOR widened IN
        SELECT DISTINCT c.relowner, l.relid::text AS name, (snowflake_internal.citus_table(l.relid)).managed OR EXISTS (
            SELECT FROM snowflake_internal.hierarchy(l.relid) member WHERE (SELECT relkind FROM pg_class WHERE oid = member) = 'f') AS is_remote
        FROM snowflake_internal.linked_columns(target, target_column, true) l JOIN pg_class c ON c.oid = l.relid
        WHERE l.narrow AND NOT c.relispartition
        ORDER BY 2
    LOOP
        IF widened.is_remote THEN
            RAISE WARNING 'widening leaves % without statistics on its ids', widened.name USING HINT = 'Run ANALYZE on it after you commit.';
        ELSE
            RETURN QUERY SELECT widened.relowner, 'ANALYZE ' || widened.name;
        END IF;
    END LOOP;
END
$$;
COMMENT ON FUNCTION snowflake_internal.plan_widening IS 'internal: the statements with which snowflake_adopt widens';

-- What becomes of the sequences of an adopted column.

-- The column in a table and in each below it, with its DEFAULT or else its domain's.
CREATE FUNCTION snowflake_internal.column_defaults(target oid, target_column name)
    RETURNS TABLE (relid regclass, attnum smallint, owner oid, default_oid oid, expression pg_node_tree,
                   shard integer, layout @extschema@.snowflake_layout, calls_current_shard boolean)
    LANGUAGE sql STABLE STRICT PARALLEL RESTRICTED
BEGIN ATOMIC
    SELECT member, a.attnum, (SELECT relowner FROM pg_class WHERE oid = member), d.oid, expression,
        found.shard, found.layout, found.calls_current_shard
    FROM snowflake_internal.hierarchy(target) member,
    LATERAL (SELECT attnum, atttypid FROM pg_attribute WHERE attrelid = member AND attname = target_column OFFSET 0) a
    LEFT JOIN LATERAL (SELECT oid, adbin FROM pg_attrdef WHERE adrelid = member AND adnum = a.attnum OFFSET 0) d ON true,
    LATERAL (SELECT coalesce(d.adbin, (SELECT typdefaultbin FROM pg_type WHERE oid = a.atttypid))) effective (expression),
    snowflake_internal.inspect_default(expression) found;
END;
COMMENT ON FUNCTION snowflake_internal.column_defaults IS 'internal: the DEFAULTs that snowflake_adopt replaces';

CREATE FUNCTION snowflake_internal.column_layout(target oid, target_column name) RETURNS @extschema@.snowflake_layout
    LANGUAGE sql STABLE STRICT PARALLEL RESTRICTED
    RETURN coalesce(
        (SELECT layout FROM snowflake_internal.column_defaults(target, target_column) WHERE layout IS NOT NULL ORDER BY relid <> target, relid LIMIT 1),
        snowflake_internal.decoding_layout((SELECT relnamespace FROM pg_class WHERE oid = target)));
COMMENT ON FUNCTION snowflake_internal.column_layout IS 'internal: the layout of a column''s DEFAULTs, or else of its bound schema, or NULL';

-- The sequences that belong to a column, in the table or below it, or that its DEFAULTs use.
CREATE FUNCTION snowflake_internal.column_sequences(target oid, target_column name)
    RETURNS TABLE (sequence regclass, owner_table regclass, is_identity boolean, is_ours_to_drop boolean, other_users text)
    LANGUAGE sql STABLE STRICT PARALLEL RESTRICTED SET jit = off
BEGIN ATOMIC
    WITH adopted AS MATERIALIZED (
        SELECT * FROM snowflake_internal.column_defaults(target, target_column)
    ), used (oid) AS (
        SELECT found.* FROM adopted, LATERAL (
            SELECT refobjid FROM pg_depend WHERE classid = 'pg_attrdef'::regclass AND objid = default_oid AND refclassid = 'pg_class'::regclass
            UNION ALL
            SELECT objid FROM snowflake_internal.dependents('pg_class', relid) WHERE classid = 'pg_class'::regclass AND refobjsubid = attnum) found
    )
    SELECT s.seqrelid, owned.refobjid, owned.deptype = 'i',
        -- Some converters clear attidentity by hand, which leaves a sequence that no DDL can drop.
        (owned.deptype = 'a' OR owner.attidentity <> '') AND (
            (owner.attrelid, owner.attnum) IN (SELECT relid, attnum FROM adopted)
            -- A shared sequence goes with its last user, if its owner was adopted earlier.
            OR EXISTS (SELECT FROM pg_attrdef d WHERE d.adrelid = owner.attrelid AND d.adnum = owner.attnum
                       AND num_nonnulls(snowflake_internal.inspect_default(d.adbin)) = 1)),
        (SELECT string_agg(pg_describe_object(classid, objid, objsubid), ', ' ORDER BY objid)
         FROM snowflake_internal.dependents('pg_class', s.seqrelid)
         WHERE classid <> 'pg_attrdef'::regclass OR objid NOT IN (SELECT default_oid FROM adopted WHERE default_oid IS NOT NULL))
    FROM pg_sequence s
    LEFT JOIN pg_depend owned ON owned.classid = 'pg_class'::regclass AND owned.objid = s.seqrelid AND owned.refobjsubid > 0
    LEFT JOIN pg_attribute owner ON (owner.attrelid, owner.attnum) = (owned.refobjid, owned.refobjsubid)
    WHERE s.seqrelid IN (TABLE used);
END;
COMMENT ON FUNCTION snowflake_internal.column_sequences IS 'internal: the sequences that a column has used';

-- PostgreSQL records no dependency on a name in a function's text, or on one that is worked out.
-- "on_insert" marks a reader of currval() that some INSERT sets off, and "is_attached" that of the table itself.
CREATE FUNCTION snowflake_internal.sequence_code(target oid, target_column name)
    RETURNS TABLE (object text, home oid, source text, on_insert boolean, is_attached boolean)
    LANGUAGE sql STABLE STRICT PARALLEL RESTRICTED SET jit = off
BEGIN ATOMIC
    WITH looks_up (pattern) AS (
        SELECT format(':funcid (%s) ', array_to_string(
            '{regclass(text),currval(regclass),lastval(),"pg_get_serial_sequence(text,text)"}'::regprocedure[]::oid[], '|'))
    ), adopted AS MATERIALIZED (
        SELECT * FROM snowflake_internal.column_defaults(target, target_column)
    ), triggers AS MATERIALIZED (
        SELECT tgfoid, bool_or(tgrelid IN (SELECT relid FROM adopted)) AS is_attached
        FROM pg_trigger WHERE tgfoid >= 16384 AND tgtype & 4 <> 0 AND tgenabled IN ('O', 'A') GROUP BY tgfoid
    )
    SELECT 'function ' || oid::regprocedure, pronamespace, snowflake_internal.source_of(p),
        CASE WHEN snowflake_internal.source_of(p) ~* 'currval' THEN
            EXISTS (SELECT FROM triggers WHERE tgfoid = p.oid OR snowflake_internal.mentions((SELECT prosrc FROM pg_proc WHERE oid = tgfoid), p.proname))
            OR EXISTS (SELECT FROM snowflake_internal.dependents(p.tableoid, p.oid)
                       WHERE classid = 'pg_attrdef'::regclass AND objid NOT IN (SELECT default_oid FROM adopted WHERE default_oid IS NOT NULL)) END,
        oid IN (SELECT tgfoid FROM triggers WHERE is_attached)
    FROM pg_proc p, looks_up
    WHERE oid >= 16384 AND (prosrc ~* '(next|curr|set|last_?)val|seq' OR prosqlbody ~ pattern) AND snowflake_internal.is_users(p.tableoid, oid)
    UNION ALL
    SELECT pg_describe_object(d.tableoid, oid, 0), 0, pg_get_expr(adbin, adrelid), true, adrelid IN (SELECT relid FROM adopted)
    FROM pg_attrdef d, looks_up
    WHERE adbin ~ pattern AND oid NOT IN (SELECT default_oid FROM adopted WHERE default_oid IS NOT NULL)
    UNION ALL
    SELECT pg_describe_object(r.tableoid, oid, 0), 0, pg_get_ruledef(oid), ev_type = '3', false
    FROM pg_rewrite r, looks_up WHERE oid >= 16384 AND ev_action ~ pattern AND snowflake_internal.is_users('pg_class', ev_class);
END;
COMMENT ON FUNCTION snowflake_internal.sequence_code IS 'internal: the users'' code that may name a sequence';

-- An identity must go before the DEFAULT is set, and a plain sequence after.
CREATE FUNCTION snowflake_internal.plan_sequences(target regclass, target_column name, OUT before text[], OUT after text[])
    LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    old record;
BEGIN
    FOR old IN
        WITH code AS MATERIALIZED (SELECT * FROM snowflake_internal.sequence_code(target, target_column))
        SELECT s.*, naming.*, pg_has_role(c.relowner, 'USAGE') AS is_owned
        FROM snowflake_internal.column_sequences(target, target_column) s JOIN pg_class c ON c.oid = s.sequence,
        LATERAL (
            SELECT string_agg(object, ', ' ORDER BY object) FILTER (WHERE names_it) AS named_by,
                string_agg(object, ', ' ORDER BY object) FILTER (WHERE NOT names_it AND (snowflake_internal.mentions(source, c.relname) OR source ~*
                    E'(next|curr|set)val\\s*[(][(\\s]*([^''(\\s]|''''|''[^'']*''\\s*[|])|alter\\s+sequence|pg_get_serial_sequence')) AS maybe_by,
                string_agg(object, ', ' ORDER BY object) FILTER (WHERE live !~* 'nextval' AND (
                    names_it AND on_insert AND live ~* 'currval' OR is_attached AND live ~* 'lastval' AND live !~* 'insert[^;]*into')) AS read_by
            FROM code, snowflake_internal.uncommented(source) live, LATERAL (
                SELECT snowflake_internal.names_relation(live, home, s.sequence)
                    OR live ~* 'pg_get_serial_sequence|_seq' AND strpos(lower(live), lower(target_column)) > 0 AND (
                        is_attached AND live ~* 'tg_(table_name|relname|relid)'
                        OR live ~* 'pg_get_serial_sequence' AND snowflake_internal.names_relation(live, home, target))) named (names_it)
        ) naming
        ORDER BY s.sequence::text
    LOOP
        IF old.read_by IS NOT NULL THEN
            RAISE dependent_objects_still_exist USING
                MESSAGE = format('%s reads the last value of %s, which an INSERT would no longer set', old.read_by, old.sequence),
                HINT = 'Have it take the id from the new row.';
        ELSIF old.is_ours_to_drop IS NOT TRUE THEN
            CONTINUE;
        ELSIF old.is_identity AND coalesce(old.other_users, old.named_by) IS NOT NULL THEN
            RAISE dependent_objects_still_exist USING
                MESSAGE = format('cannot drop the identity of %s because its sequence is used by %s',
                                 old.owner_table, concat_ws(', ', old.other_users, old.named_by)),
                HINT = 'Change that first. It can take the id from the new row, or call next_id().';
        ELSIF old.is_identity THEN
            before := before || format('ALTER TABLE %s ALTER COLUMN %I DROP IDENTITY', old.owner_table, target_column);
            IF old.maybe_by IS NOT NULL THEN
                RAISE WARNING 'sequence % goes with the identity, and % may name it', old.sequence, old.maybe_by;
            END IF;
        ELSIF coalesce(old.other_users, old.named_by, old.maybe_by) IS NOT NULL THEN
            RAISE WARNING 'sequence % is kept, because % may use it', old.sequence, concat_ws(', ', old.other_users, old.named_by, old.maybe_by)
                USING HINT = 'Its nextval() gives none of our ids, and its currval() is no longer the new row''s. Drop it once nothing needs it.';
        ELSIF old.is_owned THEN
            after := after || format('DROP SEQUENCE %s', old.sequence);
        END IF;
    END LOOP;
END
$$;
COMMENT ON FUNCTION snowflake_internal.plan_sequences IS 'internal: the statements that drop the sequences which nothing may name';

-- Tries fresh ids against all that constrains an adopted column, or is computed from it.
--
-- Nothing is inserted.  Each expression is evaluated, as the table's owner, on the newest row
-- with a fresh id in the place of its own.  The id is a bigint, as it will be after widening.

-- A hash takes any value.
CREATE FUNCTION snowflake_internal.is_keyed_by(relid oid, id name) RETURNS boolean
    LANGUAGE sql STABLE STRICT PARALLEL SAFE
    RETURN EXISTS (SELECT FROM pg_partitioned_table WHERE partrelid = relid AND partstrat <> 'h'
                   AND (SELECT attnum FROM pg_attribute WHERE attrelid = relid AND attname = id)
                       = ANY (partattrs::smallint[] || snowflake_internal.columns_read(partexprs)));
COMMENT ON FUNCTION snowflake_internal.is_keyed_by IS 'internal: whether a table is partitioned by ranges or lists that read a column';

-- Each test is an aggregate over the rows.  It may fail, or be false.
CREATE FUNCTION snowflake_internal.column_tests(relid oid, id smallint, with_inherited boolean)
    RETURNS TABLE (subject text, test text, reads_others boolean)
    LANGUAGE sql STABLE STRICT PARALLEL RESTRICTED ROWS 1
BEGIN ATOMIC
    WITH generated AS (
        SELECT attnum, attname, atttypid, attnotnull, attislocal, pg_get_expr(adbin, adrelid) AS expression, snowflake_internal.columns_read(adbin) AS reads
        FROM pg_attribute a JOIN pg_attrdef ON adrelid = relid AND adnum = attnum
        WHERE attrelid = relid AND attgenerated <> '' AND id = ANY (snowflake_internal.columns_read(adbin))
    ), tests (subject, test, reads) AS (
        SELECT format('the domain %s', atttypid::regtype),
            format('pg_catalog.bool_and(pg_catalog.num_nulls(%I::%s) = 0)', attname, atttypid::regtype), ARRAY[id]
        FROM pg_attribute
        WHERE attrelid = relid AND attnum = id AND atttypid <> 'bigint'::regtype AND attlen = 8 AND (with_inherited OR attislocal)
        UNION ALL
        -- A cast to a string type would cut off what an INSERT refuses.
        SELECT format('the generated column %I', attname),
            format('pg_catalog.bool_and(pg_catalog.num_nulls(%I) <= %s%s)', attname, (NOT attnotnull)::integer,
                   CASE (SELECT typcategory FROM pg_type WHERE oid = atttypid)
                   WHEN 'S' THEN format(' AND pg_catalog.rtrim(%I::text) IS NOT DISTINCT FROM pg_catalog.rtrim((%s)::text)', attname, expression) END),
            reads
        FROM generated WHERE with_inherited OR attislocal
        UNION ALL
        SELECT format('the constraint %I', conname), format('pg_catalog.bool_and(%s)', pg_get_expr(conbin, conrelid)), conkey
        FROM pg_constraint WHERE conrelid = relid AND contype = 'c' AND (with_inherited OR conislocal)
        UNION ALL
        SELECT format('the index %s', indexrelid::regclass),
            format('pg_catalog.count(pg_catalog.num_nulls(%s)) FILTER (WHERE %s) >= 0', keys, predicate) ||
            CASE WHEN indisunique AND id <> ALL (indkey::smallint[]) THEN
                format(' AND pg_catalog.count(DISTINCT ROW(%1$s)) FILTER (WHERE %2$s) = pg_catalog.count(*) FILTER (WHERE %2$s)',
                       keys, format('%s AND pg_catalog.num_nulls(%s) = 0', predicate, keys)) ELSE '' END,
            array_remove(indkey::smallint[], 0::smallint) || snowflake_internal.columns_read(indexprs) || snowflake_internal.columns_read(indpred)
        FROM pg_index, coalesce(pg_get_expr(indpred, indrelid), 'true') predicate,
            LATERAL (SELECT string_agg(pg_get_indexdef(indexrelid, n, false), ', ') FROM generate_series(1, indnkeyatts) n) listed (keys)
        WHERE indrelid = relid AND (with_inherited OR NOT (SELECT relispartition FROM pg_class WHERE oid = indexrelid))
          AND (indexprs IS NOT NULL OR indpred IS NOT NULL OR indkey::smallint[] && ARRAY(SELECT attnum FROM generated))
        UNION ALL
        -- It may read the role and settings too, which count as the whole row.
        SELECT format('the policy %I', polname), format('pg_catalog.bool_and(%s)', pg_get_expr(coalesce(polwithcheck, polqual), polrelid)), '{0}'
        FROM pg_policy p
        WHERE polrelid = relid AND polcmd IN ('a', '*') AND (SELECT relrowsecurity FROM pg_class WHERE oid = relid)
          AND id = ANY (snowflake_internal.columns_read(coalesce(polwithcheck, polqual)))
          AND EXISTS (SELECT FROM pg_depend WHERE (classid, objid, refobjid, refobjsubid) = (p.tableoid, p.oid, relid, id))
    )
    SELECT subject, test, NOT reads <@ ARRAY(SELECT attnum FROM generated WHERE generated.reads <@ ARRAY[id] UNION ALL SELECT id)
    FROM tests WHERE reads && ARRAY(SELECT attnum FROM generated UNION ALL VALUES (id), (0::smallint));
END;
COMMENT ON FUNCTION snowflake_internal.column_tests IS 'internal: the expressions of one table that a new id must get through';

CREATE FUNCTION snowflake_internal.try_ids(relid regclass, id name, ids bigint[], test text, newest_rows integer, path snowflake_internal.path,
        OUT passed boolean, OUT failure text, OUT failure_state text)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    owner oid;
    query text;
BEGIN
    -- One query on tables of two owners would run the code of one as the other.
    SELECT relowner, format(
        'SELECT (%1$s)::text FROM (SELECT %2$s FROM (SELECT %3$s FROM pg_catalog.unnest(%4$L::bigint[]) fresh (id) '
        'LEFT JOIN (SELECT * FROM %5$s ORDER BY %6$I DESC NULLS LAST LIMIT %8$s) newest ON true) %7$I) %7$I',
        test, computed, stored, ids,
        format(CASE WHEN newest_rows = 0 THEN 'ONLY %s WHERE false'
               WHEN EXISTS (SELECT FROM snowflake_internal.hierarchy(relid) member
                            WHERE (SELECT relowner FROM pg_class WHERE oid = member) <> c.relowner) THEN 'ONLY %s'
               ELSE '%s' END, relid),
        id, relname, newest_rows)
    INTO owner, query
    FROM pg_class c, LATERAL (
        SELECT string_agg(format(CASE attname WHEN id THEN 'fresh.id AS %I' ELSE 'newest.%I' END, attname), ', ' ORDER BY attnum),
            string_agg(concat('(' || pg_get_expr(adbin, adrelid) || ')::' || format_type(atttypid, atttypmod) || ' AS ', quote_ident(attname)),
                       ', ' ORDER BY attnum)
        FROM pg_attribute LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum AND attgenerated <> ''
        WHERE attrelid = relid AND attnum > 0 AND NOT attisdropped) columns (stored, computed)
    WHERE oid = relid;

    SELECT result::boolean, tried.failure, tried.failure_state INTO passed, failure, failure_state
    FROM snowflake_internal.try(query, owner, path) tried;
    IF failure IS NOT NULL THEN
        passed := false;
    END IF;
END
$$;
COMMENT ON FUNCTION snowflake_internal.try_ids IS 'internal: one test on the newest rows, with each of some ids in them';

-- Is there a partition for the id, at or below the table, if the other columns may be anything?  They
-- are NULL in this test, so its hashes and its IS NOT NULLs are made true.  NULL if there is no such test.
CREATE FUNCTION snowflake_internal.partition_test(relid regclass, path snowflake_internal.path) RETURNS text
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    owners CONSTANT oid[] := ARRAY(SELECT DISTINCT (SELECT relowner FROM pg_class WHERE oid = member) FROM (
        SELECT snowflake_internal.hierarchy(relid) UNION SELECT pg_partition_ancestors(relid)) members (member));
    condition text;
BEGIN
    -- Even the text of a partition's constraint comes from running the code in its keys.
    IF cardinality(owners) > 1 THEN
        RAISE WARNING 'could not tell whether % has a partition for the new ids', relid USING DETAIL = 'Its partitions have different owners.';
        RETURN NULL;
    END IF;
    condition := (snowflake_internal.try(format(
        'SELECT pg_catalog.string_agg(coalesce(pg_catalog.pg_get_partition_constraintdef(relid), ''true''), '' OR '') '
        'FROM pg_catalog.pg_partition_tree(%L::regclass) WHERE isleaf', relid::oid), owners[1], path)).result;
    condition := replace(replace(condition, 'satisfies_hash_partition(', '0 <= pg_catalog.num_nulls('), ' IS NOT NULL)', ' IS NULL IS NOT NULL)');
    RETURN 'pg_catalog.bool_and((' || condition || ') IS NOT FALSE)';
END
$$;
COMMENT ON FUNCTION snowflake_internal.partition_test IS 'internal: the test that a partitioned table has room for an id';

-- "counted" are the ids that a sequence would give.  A test that depends on more than the id is
-- held against the fresh ids only if it passes those, since the newest row may be unlike the next.
CREATE FUNCTION snowflake_internal.check_test(relid regclass, id name, subject text, test text, reads_others boolean,
        fresh bigint[], counted bigint[], path snowflake_internal.path)
    RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    outcome CONSTANT record := snowflake_internal.try_ids(relid, id, fresh, test, reads_others::integer, path);
    is_narrow CONSTANT boolean := (SELECT attlen < 8 FROM pg_attribute WHERE attrelid = relid AND attname = id);
    is_in_doubt boolean;
BEGIN
    IF NOT outcome.passed AND outcome.failure_state IS DISTINCT FROM '42501' AND (
        NOT reads_others OR is_narrow AND outcome.failure_state = '42883'
        OR (snowflake_internal.try_ids(relid, id, counted, test, 1, path)).passed IS NOT FALSE)
    THEN
        RAISE check_violation USING
            MESSAGE = format('%s would refuse the new ids in %s.%I', subject, relid, id),
            DETAIL = concat('A new id looks like ', fresh[1], '.', ' The error is: ' || outcome.failure),
            HINT = 'Change or drop it, or add a partition for such ids, and adopt the column again.';
    ELSIF NOT reads_others THEN
        is_in_doubt := NOT outcome.passed;
    ELSIF outcome.passed IS NOT FALSE AND snowflake_internal.has_rows(relid, path) THEN
        is_in_doubt := NOT (snowflake_internal.try_ids(relid, id, fresh, test, 100, path)).passed
            AND (snowflake_internal.try_ids(relid, id, counted, test, 100, path)).passed IS NOT FALSE;
    ELSE
        -- Without a number, a narrow cast or a user's function in it, the size of an id cannot matter.
        is_in_doubt := outcome.passed IS NOT TRUE
            AND replace(test, 'pg_catalog.', '') ~ E'\\m\\d{2}|\\m[2-9]\\M|::(integer|smallint)|[.]\\S+[(]';
    END IF;

    IF is_in_doubt THEN
        RAISE WARNING 'could not tell whether % takes the new ids in %.%', subject, relid, quote_ident(id) USING
            DETAIL = coalesce('The error is: ' || outcome.failure, 'That depends on the rest of the row.'),
            HINT = format('Check that it takes ids such as %s.', fresh[1]);
    END IF;
END
$$;
COMMENT ON FUNCTION snowflake_internal.check_test IS 'internal: refuses, or warns of, a test that fresh ids do not pass';

CREATE FUNCTION snowflake_internal.try_fresh_ids(target regclass, target_column smallint, fresh bigint[], counted bigint[],
        path snowflake_internal.path)
    RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
DECLARE
    place record;
    bounds text;
BEGIN
    FOR place IN
        SELECT l.*, is_top, is_keyed, is_below_key, l.relid NOT IN (SELECT snowflake_internal.hierarchy(target)) AS refers
        FROM snowflake_internal.linked_columns(target, target_column, true) l,
        LATERAL (SELECT l.relid = target OR NOT l.inherited, snowflake_internal.is_keyed_by(l.relid, l.attname)) facts (is_top, is_keyed),
        LATERAL (SELECT count(*) > 0 FROM pg_partition_ancestors(l.relid) above
                 WHERE above <> l.relid AND snowflake_internal.is_keyed_by(above, l.attname)) more (is_below_key)
        WHERE is_top OR is_keyed OR EXISTS (SELECT FROM snowflake_internal.column_tests(l.relid, l.attnum, false))
        ORDER BY l.relid <> target, l.relid
    LOOP
        bounds := CASE WHEN place.is_keyed OR place.is_below_key THEN snowflake_internal.partition_test(place.relid, path) END;
        IF bounds IS NOT NULL AND (place.is_top OR NOT place.is_below_key) THEN
            PERFORM snowflake_internal.check_test(place.relid, place.attname, 'the partitioning', bounds, NOT place.is_top, fresh, counted, path);
        ELSIF bounds IS NOT NULL THEN
            -- The checks of a partition that gets no new ids do not matter.
            CONTINUE WHEN NOT (snowflake_internal.try_ids(place.relid, place.attname, fresh[3:], bounds, 0, path)).passed;
        END IF;
        PERFORM snowflake_internal.check_test(place.relid, place.attname, subject, test, reads_others OR place.refers, fresh, counted, path)
        FROM snowflake_internal.column_tests(place.relid, place.attnum, place.is_top);
    END LOOP;
END
$$;
COMMENT ON FUNCTION snowflake_internal.try_fresh_ids IS 'internal: refuses a column, or one that takes its values, that would not take new ids';

-- What adopting may break, and no trial shows.  These go by names and source text.

-- The triggers that fire on a column's tables and on those that refer to it, without the copies on partitions.
CREATE FUNCTION snowflake_internal.triggers_near(target oid, id smallint)
    RETURNS TABLE (name text, source text, concerns_id boolean, always_before_insert boolean)
    LANGUAGE sql STABLE STRICT PARALLEL SAFE ROWS 1
BEGIN ATOMIC
    SELECT format('trigger %I on %s', tgname, relid), source, is_own AND tgtype & 4 <> 0 OR snowflake_internal.mentions(source, attname),
        is_own AND tgtype & 7 = 7 AND tgqual IS NULL
    FROM snowflake_internal.linked_columns(target, id, true),
    LATERAL (SELECT tgname, tgfoid, tgtype, tgqual FROM pg_trigger
             WHERE tgrelid = relid AND tgfoid >= 16384 AND tgenabled IN ('O', 'A') AND (tgparentid = 0 OR relid = target) OFFSET 0) t,
    LATERAL (SELECT snowflake_internal.uncommented(prosrc), relid IN (SELECT snowflake_internal.hierarchy(target))
             FROM pg_proc WHERE oid = tgfoid OFFSET 0) code (source, is_own);
END;
COMMENT ON FUNCTION snowflake_internal.triggers_near IS 'internal: the users'' triggers that may see a column''s values';

-- Narrow columns that seem to hold a column's values, with no foreign key to say so.
CREATE FUNCTION snowflake_internal.likely_copies(target oid, id smallint) RETURNS SETOF text
    LANGUAGE sql STABLE STRICT PARALLEL SAFE
BEGIN ATOMIC
    SELECT format('%s.%I', other.oid::regclass, copy.attname)
    FROM pg_class adopted JOIN pg_attribute original ON original.attrelid = adopted.oid AND original.attnum = id,
    LATERAL (SELECT coalesce(string_agg(source, ' '), '') FROM snowflake_internal.triggers_near(target, id) WHERE concerns_id) triggers (source),
    pg_class other JOIN pg_attribute copy ON copy.attrelid = other.oid,
    LATERAL (SELECT translate(lower(copy.attname), '_', ''), translate(lower(original.attname), '_', ''),
                    translate(lower(adopted.relname), '_', '')) plain (copy_name, id_name, table_name)
    WHERE adopted.oid = target AND other.oid >= 16384 AND other.relkind IN ('r', 'p', 'f') AND NOT other.relispartition
      AND copy.attnum > 0 AND snowflake_internal.base_type(copy.atttypid) = ANY ('{int2,int4}'::regtype[]) AND copy.attlen IN (2, 4)
      AND NOT EXISTS (SELECT FROM pg_class WHERE relname = adopted.relname AND relnamespace = other.relnamespace AND oid <> target)
      AND NOT copy.atthasdef AND copy.attidentity = ''
      AND (other.oid, copy.attnum) NOT IN (SELECT relid, attnum FROM snowflake_internal.linked_columns(target, id, true))
      AND NOT EXISTS (SELECT FROM pg_constraint WHERE conrelid = other.oid AND contype = 'f' AND copy.attnum = ANY (conkey))
      AND (
        -- order_id, parent_order_id or ordersId, for orders.id
        EXISTS (SELECT FROM unnest(ARRAY[table_name, regexp_replace(table_name, 's$', ''), regexp_replace(table_name, 'es$', ''),
                                         regexp_replace(table_name, 'ies$', 'y')]) stem
                WHERE length(stem) > 2 AND starts_with(reverse(copy_name), reverse(stem || id_name)) OR copy_name = stem || id_name)
        OR copy_name = id_name AND id_name <> 'id'
        -- any id in orders_history, or in a table that a trigger writes to
        OR copy_name ~ '(id|key|pk|ref)$' AND (
            snowflake_internal.mentions(source, other.relname) AND other.oid NOT IN (SELECT relid FROM snowflake_internal.linked_columns(target, id, true))
            OR starts_with(other.relname, adopted.relname || '_') AND copy_name = id_name));
END;
COMMENT ON FUNCTION snowflake_internal.likely_copies IS 'internal: integer columns whose names suggest that they hold a column''s values';

CREATE FUNCTION snowflake_internal.warn_of_suspects(target regclass, id pg_attribute, uses_current_shard boolean)
    RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
DECLARE
    narrow_types CONSTANT oid[] := '{int2,int4,_int2,_int4}'::regtype[];
    suspects record;
BEGIN
    FOR suspects IN
        WITH linked AS MATERIALIZED (SELECT * FROM snowflake_internal.linked_columns(target, id.attnum, true)),
        widened AS (SELECT * FROM linked WHERE linked.narrow),
        functions AS MATERIALIZED (
            SELECT p.oid, p.prosrc ~* 'lastval' AND relid = target AS reads_lastval,
                prorettype <> 'trigger'::regtype AND (snowflake_internal.mentions(concat(source, ' ', proargnames), attname) OR source ~ '[ .][*]')
                AND (ARRAY[prorettype] || coalesce(proallargtypes, proargtypes::oid[]) && narrow_types
                     OR source ~* E'\\m(int[24]?|integer|smallint)\\M') AS uses_integer
            FROM pg_proc p, linked, snowflake_internal.source_of(p) source
            WHERE p.oid = ANY (ARRAY(
                    SELECT oid FROM pg_proc WHERE oid >= 16384 AND prosrc <> '' AND probin IS NULL AND snowflake_internal.is_users(tableoid, oid)
                    UNION SELECT objid FROM linked, snowflake_internal.dependents('pg_class', relid) WHERE classid = 'pg_proc'::regclass))
              AND (NOT inherited OR relid = target)
              AND CASE WHEN strpos(lower(source), lower((SELECT relname FROM pg_class WHERE oid = relid))) > 0
                  THEN snowflake_internal.names_relation(source, pronamespace, relid) END
        ),
        found (place, name, message, hint) AS (
            SELECT 1, name, '%s may replace the new id, or keep it in an integer', 'Check what it does with the id.'
            FROM (SELECT name FROM snowflake_internal.triggers_near(target, id.attnum) WHERE concerns_id
                  UNION ALL
                  SELECT pg_describe_object(tableoid, oid, 0) FROM pg_rewrite WHERE ev_class = target AND ev_type = '3') code
            UNION ALL
            SELECT 2, oid::regprocedure::text, 'function %s may take or return the id as an integer', 'Change such an argument, variable or result to bigint.'
            FROM functions WHERE uses_integer
            UNION ALL
            SELECT 2, oid::regprocedure::text, 'function %s calls lastval(), which no longer gives the new id', 'Use INSERT ... RETURNING.'
            FROM functions WHERE reads_lastval
            UNION ALL
            SELECT 3, ev_class::regclass::text, 'view %s may cast the id to an integer, or check it', 'Make sure that it takes large ids.'
            FROM snowflake_internal.dependents('pg_class', target) JOIN pg_rewrite r ON (r.tableoid, r.oid) = (classid, objid)
            WHERE refobjsubid = id.attnum AND (ev_action ~ format(':funcid (%s|%s) ', 'int4(int8)'::regprocedure::oid, 'int2(int8)'::regprocedure::oid)
                OR (SELECT reloptions::text ~ 'check_option' FROM pg_class WHERE oid = ev_class))
            UNION ALL
            SELECT 4, copy, 'column %s may hold these ids, and is too narrow for the new ones', 'If it does, change its type to bigint.'
            FROM snowflake_internal.likely_copies(target, id.attnum) copy
            UNION ALL
            SELECT 5, quote_ident(pubname), 'publication %s has a column that is widened',
                'Widen it on each subscriber first, or the subscription stops at the first new id.'
            FROM pg_publication_tables
            WHERE (SELECT oid FROM pg_class WHERE relname = tablename AND relnamespace = quote_ident(schemaname)::regnamespace) IN (SELECT relid FROM widened)
            UNION ALL
            SELECT 6, relid::text, 'foreign table %s is widened only here', 'Widen the column on its server too.'
            FROM widened JOIN pg_class ON oid = relid WHERE relkind = 'f'
            UNION ALL
            SELECT 7, contypid::regtype::text, 'a widened column loses the CHECK of its domain %s', 'If it still applies, add it to the table.'
            FROM widened w JOIN pg_attribute a ON (a.attrelid, a.attnum) = (w.relid, w.attnum) JOIN pg_constraint ON contypid = a.atttypid
            WHERE contype = 'c'
            UNION ALL
            SELECT 8, format('%s.%I', target, id.attname), 'column %s is GENERATED ALWAYS, and will take any value that an INSERT or UPDATE gives',
                'To prevent that, grant INSERT and UPDATE on the other columns only.'
            WHERE id.attidentity = 'a'
            UNION ALL
            SELECT 9, inhparent::regclass::text, 'an INSERT through %s uses the DEFAULT of that table', 'Adopt it too, unless rows go straight to this table.'
            FROM pg_inherits, snowflake_internal.column_defaults(inhparent, id.attname) parent
            WHERE inhrelid = target AND parent.relid = inhparent AND parent.layout IS NULL
            UNION ALL
            SELECT 10, name, '%s is set only for this session or role, and other inserts will fail', 'Set it for the server or the database, or give a shard.'
            FROM pg_settings WHERE uses_current_shard AND name = 'snowflake.shard' AND source IN ('session', 'client', 'user', 'database user')
        )
        SELECT format(message, string_agg(DISTINCT name, ', ')) AS message, hint FROM found GROUP BY place, found.message, hint ORDER BY place, 1
    LOOP
        RAISE WARNING USING MESSAGE = suspects.message, HINT = suspects.hint;
    END LOOP;
END
$$;
COMMENT ON FUNCTION snowflake_internal.warn_of_suspects IS 'internal: the warnings of snowflake_adopt';

-- snowflake_adopt.  It makes every check and plans every statement first, so a dry run misses none.

CREATE FUNCTION snowflake_internal.adoptable_column(target regclass, column_name text) RETURNS pg_attribute
    LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    attribute pg_attribute;
BEGIN
    SELECT * INTO attribute FROM pg_attribute
    WHERE attrelid = target AND attname = column_name AND attnum > 0 AND NOT attisdropped;
    IF NOT FOUND THEN
        RAISE undefined_column USING
            MESSAGE = format('column "%s" of table %s does not exist', column_name, target),
            HINT = 'Give the name exactly as it is stored, without double quotes.';
    END IF;
    IF snowflake_internal.base_type(attribute.atttypid) <> ALL ('{int2,int4,int8}'::regtype[]) THEN
        RAISE datatype_mismatch USING
            MESSAGE = format('column %s.%I is of type %s, not an integer type', target, column_name, attribute.atttypid::regtype),
            HINT = format('If it holds ids as numbers or digits, first run ALTER TABLE %s ALTER %2$I DROP DEFAULT, ALTER %2$I TYPE bigint '
                          'USING %2$I::bigint. For ids of 2^63 and more, or in another alphabet, use id_from_text() there.', target, column_name);
    END IF;
    IF attribute.attgenerated <> '' THEN
        RAISE generated_always USING MESSAGE = format('column %s.%I is a generated column', target, column_name);
    END IF;
    IF attribute.attidentity <> '' AND attribute.attinhcount > 0 AND NOT EXISTS (
        SELECT FROM snowflake_internal.column_sequences(target, attribute.attname) WHERE is_identity AND owner_table = target)
    THEN
        RAISE wrong_object_type USING MESSAGE = format('column %s.%I shares the identity of its parent', target, column_name),
            HINT = 'Adopt the partitioned table first.';
    END IF;
    RETURN attribute;
END
$$;
COMMENT ON FUNCTION snowflake_internal.adoptable_column IS 'internal: the column, if it is of a kind that can be adopted';

-- Citus would refuse these halfway through, and without the way round.
CREATE FUNCTION snowflake_internal.check_citus_allows(target regclass, attribute pg_attribute, shard_is_constant boolean)
    RETURNS void LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    culprits text;
BEGIN
    IF NOT (snowflake_internal.citus_table(target)).managed THEN
        RETURN;
    END IF;

    SELECT string_agg(DISTINCT format('%s.%I', l.relid, l.attname), ', ') INTO culprits
    FROM (SELECT relid, attname FROM snowflake_internal.linked_columns(target, attribute.attnum, true) WHERE narrow
          UNION SELECT target, attribute.attname) l,
        snowflake_internal.citus_table(l.relid)
    WHERE distributed_by = l.attname OR l.relid = target AND attribute.attidentity <> '';
    IF culprits IS NOT NULL THEN
        RAISE feature_not_supported USING
            MESSAGE = format('Citus cannot alter %s, as it is a distribution column or an identity', culprits),
            HINT = 'Run undistribute_table(), adopt the column, and distribute the table again.';
    END IF;

    SELECT string_agg(DISTINCT l.relid::text, ', ') INTO culprits
    FROM snowflake_internal.linked_columns(target, attribute.attnum, true) l JOIN pg_class c ON c.oid = l.relid
    WHERE l.narrow AND c.relowner <> (SELECT relowner FROM pg_class WHERE oid = target);
    IF culprits IS NOT NULL THEN
        RAISE feature_not_supported USING
            MESSAGE = format('Citus cannot widen %s together with %s, which has another owner', target, culprits),
            HINT = 'Give them one owner while you adopt.';
    END IF;

    IF shard_is_constant THEN
        RAISE WARNING 'with a constant shard, an INSERT into % will fail wherever a Citus worker evaluates the DEFAULT', target
            USING HINT = 'Adopt it with current_shard().';
    END IF;
END
$$;
COMMENT ON FUNCTION snowflake_internal.check_citus_allows IS 'internal: refuses a column that Citus would not let us adopt';

-- What would stop an INSERT from getting a new id, whatever its value.
CREATE FUNCTION snowflake_internal.check_inserts_get_ids(target regclass, id pg_attribute, uses_current_shard boolean)
    RETURNS void LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    needed regprocedure;
    culprits text;
BEGIN
    FOR needed IN
        SELECT oid FROM snowflake_internal.functions_in(snowflake_internal.extension_schema()) p
        WHERE (prosrc = 'snowflake_next_id_int4' OR uses_current_shard AND prosrc = 'snowflake_current_shard') AND probin IS NOT NULL
    LOOP
        SELECT string_agg(quote_ident(rolname), ', ' ORDER BY rolname) INTO culprits FROM pg_roles r
        WHERE rolname !~ '^pg_' AND NOT has_function_privilege(r.oid, needed, 'EXECUTE')
          AND EXISTS (SELECT FROM snowflake_internal.hierarchy(target) member WHERE has_any_column_privilege(r.oid, member, 'INSERT'));
        IF culprits IS NOT NULL THEN
            RAISE insufficient_privilege USING MESSAGE = format('%s can insert into %s, but cannot call %s', culprits, target, needed),
                HINT = format('Run GRANT EXECUTE ON FUNCTION %s TO %s.', needed, culprits);
        END IF;
    END LOOP;

    SELECT string_agg(name, ', ' ORDER BY name) INTO culprits FROM (
        SELECT format('the foreign key %I on %s', conname, member)
        FROM snowflake_internal.column_defaults(target, id.attname) d (member) JOIN pg_constraint ON conrelid = member
        WHERE contype = 'f' AND conkey = ARRAY[d.attnum] AND NOT condeferrable AND (conparentid = 0 OR member = target)
        UNION ALL
        -- It assigns to the column, outside any branch and before one that could return.
        SELECT name FROM snowflake_internal.triggers_near(target, id.attnum),
            regexp_replace(regexp_replace(source, E'\\m(if|case)\\M.*\\mreturn\\M.*\\mend\\s+(if|case)\\M.*', '', 'i'),
                           E'\\m(if|case)\\M.*\\mend(\\s+if|\\s+case|\\s*;(?=.*\\mend\\M))', 'branch;', 'i') unconditional
        WHERE always_before_insert AND EXISTS (
            SELECT FROM regexp_split_to_table(unconditional, E'(?i);|\\mbegin\\M') statement,
                regexp_match(statement, E'^\\s*new[.]"?(\\w+)"?\\s*:?=|into\\s+new[.]"?(\\w+)', 'i') assigned
            WHERE lower(coalesce(assigned[1], assigned[2])) = lower(id.attname) AND statement !~* 'coalesce|next_id|branch')
    ) found (name);
    IF culprits IS NOT NULL THEN
        RAISE dependent_objects_still_exist USING
            MESSAGE = format('%s decides the values of %s.%I, so a DEFAULT cannot', culprits, target, id.attname),
            HINT = 'Drop it and adopt the column in one transaction, or adopt the column that the values come from.';
    END IF;
END
$$;
COMMENT ON FUNCTION snowflake_internal.check_inserts_get_ids IS 'internal: refuses a column whose DEFAULT would fail or be overruled';

-- The layout that was given, or else the one in use.
CREATE FUNCTION snowflake_internal.layout_to_adopt(target regclass, column_name name, given @extschema@.snowflake_layout,
        fallback @extschema@.snowflake_layout, force boolean, path snowflake_internal.path)
    RETURNS @extschema@.snowflake_layout LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    chosen given%TYPE := coalesce(given, snowflake_internal.column_layout(target, column_name), fallback);
BEGIN
    PERFORM snowflake_internal.refuse_new_layout(format('column %s.%I', relid, column_name), layout)
    FROM snowflake_internal.column_defaults(target, column_name)
    WHERE CASE WHEN NOT force AND layout::text <> chosen::text THEN snowflake_internal.has_rows(relid, path) END;
    RETURN chosen;
END
$$;
COMMENT ON FUNCTION snowflake_internal.layout_to_adopt IS 'internal: the layout for a column, or an error if its rows have another';

-- A schema's own next_id() reads back as it was written, which tools like.  But its owner can change it.
CREATE FUNCTION snowflake_internal.default_call(target regclass, shard_sql text, layout @extschema@.snowflake_layout) RETURNS text
    LANGUAGE sql STABLE PARALLEL RESTRICTED SET search_path = pg_catalog, pg_temp
AS $$
    SELECT coalesce((
        SELECT format('%s.next_id()', c.relnamespace::regnamespace)
        FROM pg_class c, snowflake_internal.generators_in(c.relnamespace) g, snowflake_internal.inspect_default(g.prosqlbody) bound
        WHERE c.oid = target AND g.pronargs = 0 AND bound.layout::text = default_call.layout::text
          AND CASE WHEN shard_sql ~ '^[0-9]+$' THEN bound.shard::text = shard_sql AND NOT bound.calls_current_shard ELSE bound.calls_current_shard END
          AND pg_has_role(g.proowner, c.relowner, 'USAGE') AND has_function_privilege(0::oid, g.oid, 'EXECUTE')),
        snowflake_internal.exact_call('next_id', shard_sql, layout))
$$;
COMMENT ON FUNCTION snowflake_internal.default_call IS 'internal: the DEFAULT for an adopted column';

CREATE FUNCTION snowflake_internal.plan_defaults(target regclass, column_name name, shard bigint, shard_sql text,
        layout @extschema@.snowflake_layout)
    RETURNS text[] LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    action CONSTANT text := format('ALTER COLUMN %I SET DEFAULT %s', column_name, snowflake_internal.default_call(target, shard_sql, layout));
    present CONSTANT record := (SELECT d FROM snowflake_internal.column_defaults(target, column_name) d WHERE relid = target);
    statements text[];
    own_shards text;
BEGIN
    IF present.shard = shard AND present.layout::text = layout::text AND (present.calls_current_shard OR shard_sql = shard::text)
        AND NOT EXISTS (SELECT FROM pg_class c, snowflake_internal.inspect_default(present.expression) found,
                            snowflake_internal.other_bound_schema(found.wrapper, c.relnamespace, c.relispartition) WHERE c.oid = target)
    THEN
        RETURN NULL;
    END IF;

    -- A partition that generates for a shard of its own goes on doing so.
    SELECT array_agg(format('ALTER TABLE ONLY %s %s', relid, CASE WHEN is_own THEN
                         format('ALTER COLUMN %I SET DEFAULT %s', column_name, snowflake_internal.exact_call('next_id', d.shard::text, plan_defaults.layout))
                         ELSE action END) ORDER BY relid <> target, relid) FILTER (WHERE (is_own AND is_current) IS NOT TRUE),
        string_agg(relid::text, ', ' ORDER BY relid) FILTER (WHERE is_own)
    INTO statements, own_shards
    FROM snowflake_internal.column_defaults(target, column_name) d,
        LATERAL (SELECT d.layout::text = plan_defaults.layout::text) layouts (is_current),
        LATERAL (SELECT relid <> target AND (is_current OR d.shard IS NOT NULL AND NOT d.calls_current_shard)
                        AND d.shard IS DISTINCT FROM present.shard AND d.shard IS DISTINCT FROM plan_defaults.shard) shards (is_own);
    IF own_shards IS NULL THEN
        RETURN ARRAY[format('ALTER TABLE %s %s', target, action)];
    END IF;
    RAISE WARNING 'the DEFAULT of % has a shard of its own, and keeps it', own_shards USING HINT = 'To change it, adopt that table.';
    RETURN statements;
END
$$;
COMMENT ON FUNCTION snowflake_internal.plan_defaults IS 'internal: the statements that set the DEFAULT, or NULL if it is in place';

CREATE FUNCTION snowflake_internal.adopt(target regclass, column_name text, shard bigint, layout @extschema@.snowflake_layout,
        dry_run boolean, force boolean, fallback @extschema@.snowflake_layout, path snowflake_internal.path)
    RETURNS SETOF text LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
DECLARE
    horizon CONSTANT regclass := format('%s.snowflake_horizon', snowflake_internal.extension_schema());
    shard_sql text;
    citus_owner oid;  -- of a table that Citus manages
    attribute pg_attribute;
    sequences record;
    widening record;
    statements text[];
    run_as oid[];  -- for each statement that is not run as the caller
    switch text[];  -- sets the DEFAULT, and drops the sequences
    highest bigint;
    counted bigint;
BEGIN
    IF num_nulls(target, column_name, shard, layout, dry_run, force) > 0 THEN
        RAISE null_value_not_allowed USING MESSAGE = 'table, column, shard, layout, dry_run and force must not be null';
    END IF;
    shard := snowflake_internal.shard_to_use(shard, (SELECT relnamespace FROM pg_class WHERE oid = target));
    shard_sql := snowflake_internal.shard_argument(shard);
    IF shard = snowflake_internal.omitted_shard() THEN
        shard := snowflake_internal.current_shard();
    END IF;
    IF NOT EXISTS (SELECT FROM pg_class WHERE oid = target AND relkind IN ('r', 'p')) THEN
        RAISE wrong_object_type USING MESSAGE = format('%s is not a table', target);
    END IF;
    IF NOT pg_has_role((SELECT relowner FROM pg_class WHERE oid = target), 'USAGE') THEN
        RAISE insufficient_privilege USING MESSAGE = format('must be owner of table %s', target);
    END IF;

    -- Citus has connections of its own for each role, which would wait for each other's locks.
    SELECT relowner INTO citus_owner FROM pg_class WHERE oid = target AND (snowflake_internal.citus_table(target)).managed;
    IF NOT dry_run THEN
        PERFORM snowflake_internal.run(format('LOCK TABLE %s IN ACCESS EXCLUSIVE MODE', target), citus_owner, path);
    END IF;

    attribute := snowflake_internal.adoptable_column(target, column_name);
    layout := snowflake_internal.layout_to_adopt(target, attribute.attname, snowflake_internal.given(layout), fallback, force, path);
    PERFORM snowflake_internal.id_of(clock_timestamp(), shard, 0, layout);  -- can it generate?
    PERFORM snowflake_internal.check_permitted(shard::integer),
        snowflake_internal.check_citus_allows(target, attribute, shard_sql = shard::text),
        snowflake_internal.check_inserts_get_ids(target, attribute, shard_sql <> shard::text);

    sequences := snowflake_internal.plan_sequences(target, attribute.attname);
    statements := coalesce(sequences.before, '{}');
    switch := snowflake_internal.plan_defaults(target, attribute.attname, shard, shard_sql, layout) || sequences.after;

    -- Citus widens no column that still has a sequence.
    IF citus_owner IS NOT NULL AND switch IS NOT NULL THEN
        statements := switch;
        run_as := array_fill(citus_owner, ARRAY[cardinality(switch)]);
        switch := NULL;
    END IF;
    FOR widening IN SELECT * FROM snowflake_internal.plan_widening(target, attribute.attnum) LOOP
        statements := statements || widening.statement;
        run_as[cardinality(statements)] := widening.owner;
    END LOOP;
    statements := statements || switch;

    highest := snowflake_internal.highest_id(target, attribute.attname, layout, force, path);
    counted := least(coalesce(highest, 0), 9223372036854775800);  -- leaves room for counted + 3
    SELECT greatest(highest, max(snowflake_internal.sample_old_generator(call, call, owner, adopt.layout, force, path))) INTO highest
    FROM (SELECT DISTINCT pg_get_expr(expression, 0), owner FROM snowflake_internal.column_defaults(target, attribute.attname) d
          WHERE expression IS NOT NULL AND d.layout IS NULL) old (call, owner);

    -- Two neighbours, and one a second later.
    PERFORM snowflake_internal.try_fresh_ids(target, attribute.attnum,
        ARRAY(SELECT snowflake_internal.id_of(now + n / 2 * interval '1 second', shard, n % 2, layout)
              FROM greatest(clock_timestamp(), (snowflake_internal.bound_decode_id(highest, layout)).ts) now, generate_series(0, 2) n),
        ARRAY[counted + 1, counted + 2, counted + 3], path);
    IF cardinality(statements) > 0 THEN
        PERFORM snowflake_internal.warn_of_suspects(target, attribute, shard_sql <> shard::text);
    END IF;

    -- Last, because a rollback does not undo it.  Old serial values decode to years ago,
    -- so a table's owner can adopt those without the right to advance, and run this again.
    -- That right is needed for an id of the last day, or with nothing to change, for one ahead of the clock.
    IF highest IS NOT NULL AND has_sequence_privilege(horizon, 'UPDATE') THEN
        PERFORM snowflake_internal.warn_of_lead(highest, layout);
        statements := statements || ('SELECT ' || snowflake_internal.exact_call('snowflake_advance', format('%L::bigint', highest), layout, 'false'));
    ELSIF highest >= snowflake_internal.first_id(clock_timestamp() + CASE statements WHEN '{}' THEN interval '5 seconds' ELSE '-1 day' END, layout) THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('advancing past the ids in %s needs UPDATE on sequence snowflake_horizon', target);
    END IF;

    FOR n IN 1 .. cardinality(statements) LOOP
        IF NOT dry_run THEN
            PERFORM snowflake_internal.run(statements[n], run_as[n], path);
        END IF;
        RETURN NEXT statements[n];
    END LOOP;
END
$$;
COMMENT ON FUNCTION snowflake_internal.adopt IS 'internal: snowflake_adopt';

CREATE FUNCTION snowflake_internal.bound_snowflake_adopt("table" regclass, "column" text, shard bigint DEFAULT snowflake_internal.omitted_shard(),
        layout @extschema@.snowflake_layout DEFAULT snowflake_internal.omitted_layout(), dry_run boolean DEFAULT false,
        force boolean DEFAULT false, bound_layout @extschema@.snowflake_layout DEFAULT 'instagram')
    RETURNS SETOF text LANGUAGE sql
    RETURN snowflake_internal.adopt("table", "column", shard, layout, dry_run, force, bound_layout, snowflake_internal.callers_path());
COMMENT ON FUNCTION snowflake_internal.bound_snowflake_adopt IS 'internal: what a function of a bound schema calls';

-- There are two for the same reason as in bind_schema.sql.
CREATE OR REPLACE FUNCTION @extschema@.snowflake_adopt("table" regclass, "column" text, shard bigint DEFAULT snowflake_internal.omitted_shard(),
        layout @extschema@.snowflake_layout DEFAULT snowflake_internal.omitted_layout(), dry_run boolean DEFAULT false)
    RETURNS SETOF text LANGUAGE sql RETURN snowflake_internal.bound_snowflake_adopt("table", "column", shard, layout, dry_run);
CREATE FUNCTION @extschema@.snowflake_adopt("table" regclass, "column" name, shard bigint DEFAULT snowflake_internal.omitted_shard(),
        layout @extschema@.snowflake_layout DEFAULT snowflake_internal.omitted_layout(), dry_run boolean DEFAULT false, force boolean DEFAULT false)
    RETURNS SETOF text LANGUAGE sql RETURN snowflake_internal.bound_snowflake_adopt("table", "column", shard, layout, dry_run, force);
COMMENT ON FUNCTION @extschema@.snowflake_adopt(regclass, text, bigint, @extschema@.snowflake_layout, boolean)
    IS 'moves a serial, identity or plain integer column to next_id; returns the statements';
COMMENT ON FUNCTION @extschema@.snowflake_adopt(regclass, name, bigint, @extschema@.snowflake_layout, boolean, boolean)
    IS 'adopts a column, with force even to a layout that its ids do not have';

-- Which partitions snowflake_maintain_partitions makes and drops.  Nothing here changes a table.
--
-- The calendar is that of the setting TimeZone, which maintain_partitions sets.  Spans of ids
-- are ranges of numeric, since the end of the last one is no bigint.

-- The steps that hold any instant from "since" to "until".  They are counted on the wall clock from
-- 2001-01-01, a Monday.  Where the clock shows a boundary twice, the first counts; for a step of up to an hour, both do.
CREATE FUNCTION snowflake_internal.calendar_steps(step interval, since timestamptz, until timestamptz)
    RETURNS TABLE (starts timestamptz, ends timestamptz) LANGUAGE sql STABLE STRICT PARALLEL SAFE ROWS 5
BEGIN ATOMIC
    WITH reach (first, last) AS (
        -- Each end is read with the offsets of the days around it too, in case the clock jumps there.
        SELECT min(n) - 1, max(n) + 2
        FROM unnest(ARRAY[since, until]) instant, unnest('{-24:00,0:00,24:00}'::interval[]) shift,
            LATERAL (SELECT (instant + shift)::timestamp - shift, extract(year FROM step) * 12 + extract(month FROM step)) clock (wall, months),
            floor(CASE months WHEN 0 THEN extract(epoch FROM wall - timestamp '2001-01-01') / extract(epoch FROM step)
                  ELSE ((extract(year FROM wall) - 2001) * 12 + extract(month FROM wall) - 1) / months END) n
    ), boundaries (instant) AS (
        SELECT DISTINCT instant
        FROM reach, generate_series(first, last) n, LATERAL (SELECT timestamp '2001-01-01' + n::float8 * step) clock (wall),
            LATERAL (SELECT (wall - interval '24:00')::timestamptz + interval '24:00') with_old_offset (early),
            LATERAL (SELECT early WHERE early::timestamp = wall
                     UNION ALL SELECT wall::timestamptz WHERE early::timestamp <> wall OR step <= interval '1 hour') readings (instant)
    )
    SELECT * FROM (SELECT instant, lead(instant) OVER (ORDER BY instant) FROM boundaries) steps (starts, ends)
    WHERE ends > since AND starts <= until;
END;
COMMENT ON FUNCTION snowflake_internal.calendar_steps IS 'internal: the steps of the calendar that a span of time touches';

CREATE FUNCTION snowflake_internal.ids_between(starts timestamptz, ends timestamptz, layout @extschema@.snowflake_layout)
    RETURNS numrange LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN numrange(coalesce(nullif(snowflake_internal.first_id(starts, layout), 9223372036854775807), 9223372036854775808),
                    coalesce(nullif(snowflake_internal.first_id(ends, layout), 9223372036854775807), 9223372036854775808));
COMMENT ON FUNCTION snowflake_internal.ids_between IS 'internal: the ids from one min_id to another; past the layout''s end, all the rest';

CREATE FUNCTION snowflake_internal.partition_span(partition oid, attname name, OUT first_id bigint, OUT last_id bigint)
    AS 'MODULE_PATHNAME', 'snowflake_partition_span' LANGUAGE C STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION snowflake_internal.partition_span IS 'internal: the ids that a partition by time takes, or NULL';

-- "ids" is NULL for the DEFAULT partition, and for one that is being detached.
CREATE FUNCTION snowflake_internal.partitions_of(parent oid, key name) RETURNS TABLE (partition regclass, ids numrange)
    LANGUAGE sql STABLE STRICT PARALLEL SAFE
BEGIN ATOMIC
    SELECT inhrelid, CASE WHEN first_id IS NOT NULL THEN numrange(first_id, last_id::numeric + 1) END
    FROM pg_inherits, snowflake_internal.partition_span(inhrelid, key) WHERE inhparent = parent;
END;
COMMENT ON FUNCTION snowflake_internal.partitions_of IS 'internal: the partitions of a table, and the ids that each takes';

CREATE FUNCTION snowflake_internal.holds_ids(relid regclass, key name, ids numrange, path snowflake_internal.path) RETURNS boolean
    LANGUAGE sql STRICT
    RETURN snowflake_internal.greatest_of(relid, '1', format('WHERE %1$I OPERATOR(pg_catalog.>=) %2$s AND %1$I OPERATOR(pg_catalog.<=) %3$s LIMIT 1',
                                                             key, lower(ids), upper(ids) - 1), path) IS NOT NULL;
COMMENT ON FUNCTION snowflake_internal.holds_ids IS 'internal: whether a table has a row in a span of ids';

-- One statement has one role, and even planning it runs code from each table that it reads.
CREATE FUNCTION snowflake_internal.check_owners(parent pg_class, others regclass[]) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    stranger CONSTANT regclass := (SELECT min(oid) FROM pg_class WHERE oid = ANY (others) AND NOT pg_has_role(relowner, parent.relowner, 'USAGE'));
BEGIN
    IF stranger IS NOT NULL THEN
        RAISE insufficient_privilege USING MESSAGE = format('%s and %s have different owners', parent.oid::regclass, stranger),
            DETAIL = 'The code of one owner would run with the rights of the other.', HINT = 'Give them one owner.';
    END IF;
END
$$;
COMMENT ON FUNCTION snowflake_internal.check_owners IS 'internal: refuses tables whose code must not run as the owner of another';

CREATE FUNCTION snowflake_internal.id_range_key(relid oid) RETURNS name
    LANGUAGE sql STABLE STRICT PARALLEL SAFE
    RETURN (SELECT attname FROM pg_partitioned_table JOIN pg_attribute ON attrelid = partrelid AND attnum = partattrs[0]
            WHERE partrelid = relid AND partstrat = 'r' AND partnatts = 1
              AND (SELECT opcdefault AND opcintype = 'bigint'::regtype FROM pg_opclass WHERE oid = partclass[0]));
COMMENT ON FUNCTION snowflake_internal.id_range_key IS 'internal: the bigint column by whose ranges alone a table is partitioned, or NULL';

-- All that says which layout the column has must agree.  "fallback" counts only if nothing does.
CREATE FUNCTION snowflake_internal.layout_to_partition(parent pg_class, key name, given @extschema@.snowflake_layout,
        fallback @extschema@.snowflake_layout)
    RETURNS @extschema@.snowflake_layout LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    subject CONSTANT text := format('%s.%I', parent.oid::regclass, key);
    g snowflake_internal.generating;
    rival record;
BEGIN
    g.layout := coalesce(given, snowflake_internal.column_layout(parent.oid, key), fallback);
    IF g.layout IS NULL THEN
        RAISE object_not_in_prerequisite_state USING MESSAGE = format('the layout of %s is unknown', subject),
            DETAIL = 'It has no DEFAULT that calls next_id() with a constant layout.', HINT = 'Name the layout that made its ids.';
    END IF;

    SELECT parent.oid, parent.relnamespace, parent.relispartition, attnum, attname INTO g.relid, g.relnamespace, g.relispartition, g.attnum, g.attname
    FROM pg_attribute WHERE attrelid = parent.oid AND attname = key;
    FOR rival IN
        (SELECT format('the DEFAULT of %s', relid) AS reader, layout FROM snowflake_internal.column_defaults(parent.oid, key)
         WHERE layout::text <> g.layout::text ORDER BY relid <> parent.oid, relid LIMIT 1)
        UNION ALL
        SELECT reader, layout FROM snowflake_internal.rival_layouts(g)
    LOOP
        RAISE object_not_in_prerequisite_state USING MESSAGE = format('the layout of %s is in doubt', subject),
            DETAIL = format('It is taken for %L, but %s has %L.', g.layout, rival.reader, rival.layout),
            HINT = CASE WHEN given IS NULL THEN 'Give them one layout.' ELSE 'Leave the layout out.' END;
    END LOOP;
    RETURN g.layout;
END
$$;
COMMENT ON FUNCTION snowflake_internal.layout_to_partition IS 'internal: the layout of a partition key, or an error if there is any doubt';

-- The parent's name gives way to the suffix, by whole characters.
CREATE FUNCTION snowflake_internal.partition_name(parent pg_class, step interval, starts timestamptz, taken text[]) RETURNS text
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    label CONSTANT text := to_char(starts, '_YYYY_MM' || CASE WHEN extract(second FROM step) <> 0 THEN '_DD_HH24MISS'
        WHEN step <> date_trunc('day', step) THEN '_DD_HH24MI' WHEN step <> date_trunc('month', step) THEN '_DD' ELSE '' END);
    suffix text := label;
    stem text := parent.relname;
    attempt integer := 1;
    candidate text;
BEGIN
    LOOP
        WHILE (stem || suffix)::name::text <> stem || suffix LOOP
            stem := left(stem, -1);
        END LOOP;
        candidate := format('%s.%I', parent.relnamespace::regnamespace, stem || suffix);
        IF to_regclass(candidate) IS NULL AND to_regtype(candidate) IS NULL AND candidate <> ALL (taken) THEN
            RETURN candidate;
        END IF;
        attempt := attempt + 1;
        suffix := label || '_' || attempt;
    END LOOP;
END
$$;
COMMENT ON FUNCTION snowflake_internal.partition_name IS 'internal: a free name for a partition, qualified and quoted';

CREATE TYPE snowflake_internal.partition_change AS (partition text, statements text[], dropped regclass);
COMMENT ON TYPE snowflake_internal.partition_change IS 'internal: the statements that make one partition, or drop one';

-- One partition for each step, or for each piece of it that those with other bounds leave.
-- PARTITION OF would lock inserts out of the parent, and ATTACH does not.  It adds the indexes, foreign keys and triggers.
CREATE FUNCTION snowflake_internal.plan_new_partitions(parent pg_class, key name, layout @extschema@.snowflake_layout, step interval,
        present timestamptz, until timestamptz, path snowflake_internal.path)
    RETURNS SETOF snowflake_internal.partition_change LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    target CONSTANT regclass := parent.oid;
    catch_all CONSTANT regclass := (SELECT nullif(partdefid, 0) FROM pg_partitioned_table WHERE partrelid = target);
    covered CONSTANT nummultirange := (SELECT coalesce(range_agg(ids), '{}') FROM snowflake_internal.partitions_of(target, key));
    own CONSTANT numrange := (SELECT numrange(first_id, last_id::numeric + 1) FROM snowflake_internal.partition_span(target, key));
    storage CONSTANT text := concat((SELECT format(' USING %I', amname) FROM pg_am WHERE oid = parent.relam),
                                    (SELECT format(' TABLESPACE %I', spcname) FROM pg_tablespace WHERE oid = parent.reltablespace));
    taken text[] := '{}';
    gap record;
    name text;
BEGIN
    FOR gap IN
        SELECT starts, ids FROM snowflake_internal.calendar_steps(step, present, until),
            unnest(multirange(snowflake_internal.ids_between(starts, ends, layout) * own) - covered) ids
        ORDER BY ids
    LOOP
        name := snowflake_internal.partition_name(parent, step, gap.starts, taken);
        taken := taken || name;
        PERFORM snowflake_internal.check_owners(parent,
            ARRAY(SELECT pg_partition_ancestors(target) UNION SELECT snowflake_internal.hierarchy(catch_all)));

        -- ATTACH would find these rows too, but under a strong lock.
        IF snowflake_internal.holds_ids(catch_all, key, gap.ids, path) THEN
            RAISE WARNING 'partition % is not made: the DEFAULT partition % has rows that belong in it', name, catch_all
                USING ERRCODE = 'check_violation', HINT = format('In one transaction, take out the rows with ids from %s to %s, call this again, and insert them.',
                                                                 lower(gap.ids), upper(gap.ids) - 1);
            CONTINUE;
        END IF;

        RETURN NEXT ROW(name, array_remove(ARRAY[
            -- An insert that had already chosen the DEFAULT partition would fail.
            CASE WHEN catch_all IS NOT NULL AND gap.starts <= present THEN format('LOCK TABLE ONLY %s IN SHARE MODE', target) END,
            format('CREATE TABLE %s (LIKE %s INCLUDING DEFAULTS INCLUDING CONSTRAINTS INCLUDING GENERATED INCLUDING STORAGE INCLUDING COMPRESSION)%s',
                   name, target, storage),
            CASE WHEN pg_get_userbyid(parent.relowner) <> current_user THEN format('ALTER TABLE %s OWNER TO %s', name, parent.relowner::regrole) END,
            'ALTER TABLE ' || name || ' REPLICA IDENTITY ' || CASE parent.relreplident WHEN 'f' THEN 'FULL' WHEN 'n' THEN 'NOTHING' END,
            format('ALTER TABLE %s ATTACH PARTITION %s FOR VALUES FROM (%s) TO (%s)', target, name, lower(gap.ids),
                   coalesce(nullif(upper(gap.ids), 9223372036854775808)::text, 'MAXVALUE'))
        ], NULL), NULL)::snowflake_internal.partition_change;
    END LOOP;
END
$$;
COMMENT ON FUNCTION snowflake_internal.plan_new_partitions IS 'internal: the partitions that a table lacks for a span of time';

-- The first date after the parent's name, as in _2026_12_29, _p20261229_1200, _y2026m12d29 or -2026-12: its year, month and day.
-- A year alone could be a serial number, so it counts only for steps of months.
CREATE FUNCTION snowflake_internal.date_in_name(partition text, parent text, step interval) RETURNS integer[]
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
    RETURN (SELECT array_remove(coalesce(
                regexp_match(own, '(?<![0-9])(2[0-9]{3})[-_.]?m?(0[1-9]|1[0-2])(?:[-_.]?d?([0-3][0-9])(?:[0-9]{2}){0,3}|[-_.d]([1-9]))?(?![0-9])', 'i'),
                regexp_match(own, '(?<![0-9])(2[0-9]{3})[-_.m]([1-9])(?:[-_.d]([0-3]?[0-9]))?(?![0-9])', 'i'),
                CASE step WHEN date_trunc('month', step) THEN regexp_match(own, '(?<![0-9])(2[0-9]{3})(?![0-9])') END), NULL)::integer[]
            FROM substr(partition, CASE WHEN starts_with(partition, parent || '_') THEN length(parent) + 1 ELSE 1 END) own);
COMMENT ON FUNCTION snowflake_internal.date_in_name IS 'internal: as much of a date as the name of a partition has, or NULL';

-- The plain tables that are exactly one step, end by "cutoff", and hold no old serial value.
CREATE FUNCTION snowflake_internal.plan_drops(parent pg_class, key name, layout @extschema@.snowflake_layout, step interval,
        cutoff timestamptz, path snowflake_internal.path)
    RETURNS SETOF snowflake_internal.partition_change LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    info CONSTANT record := snowflake_internal.layout_info(layout);
    past CONSTANT numrange := snowflake_internal.ids_between('-infinity', cutoff, layout);
    first_day CONSTANT numrange := snowflake_internal.ids_between(info.epoch, info.epoch + interval '24:00', layout);
    -- Any integer, and up to a trillion unless that is more than a day of this layout's ids.
    serials CONSTANT numrange := numrange(0, greatest(1::bigint << 31, least(1::bigint << 40, upper(first_day) - lower(first_day))));
    is_referenced CONSTANT boolean := EXISTS (SELECT FROM pg_constraint WHERE confrelid = parent.oid);
    old record;
    end_date text;
BEGIN
    FOR old IN
        -- The lowest bigint cannot be told from MINVALUE.
        SELECT partition, ids, relname FROM snowflake_internal.partitions_of(parent.oid, key),
            LATERAL (SELECT relname FROM pg_class WHERE oid = partition AND relkind = 'r' OFFSET 0) plain
        WHERE ids <@ past AND lower(ids) > -9223372036854775808
        ORDER BY ids
    LOOP
        SELECT to_char(ends, 'YYYY-MM-DD') INTO end_date
        FROM snowflake_internal.bound_decode_id(lower(old.ids)::bigint, layout), snowflake_internal.calendar_steps(step, ts, ts)
        WHERE snowflake_internal.ids_between(starts, ends, layout) = old.ids;
        CONTINUE WHEN NOT FOUND;

        -- Epochs that are whole steps apart have the same boundaries, but a name tells what was meant.
        IF snowflake_internal.date_in_name(old.relname, parent.relname, step) > string_to_array(end_date, '-')::integer[] THEN
            RAISE object_not_in_prerequisite_state USING MESSAGE = format('the layout of %s.%I is in doubt', parent.oid::regclass, key),
                DETAIL = format('In the layout %L, %s ends on %s, before the date in its name.', layout, old.partition, end_date),
                HINT = 'Correct the layout or that name. Until then, leave keep out, so that partitions are still made.';
        END IF;
        CONTINUE WHEN old.ids && serials AND snowflake_internal.holds_ids(old.partition, key, serials, path);

        -- DETACH checks that no row refers to it, and DROP alone would need CASCADE.
        RETURN NEXT ROW(old.partition::text, array_remove(ARRAY[
            CASE WHEN is_referenced THEN format('ALTER TABLE %s DETACH PARTITION %s', parent.oid::regclass, old.partition) END,
            format('DROP TABLE %s', old.partition)
        ], NULL), old.partition)::snowflake_internal.partition_change;
    END LOOP;
END
$$;
COMMENT ON FUNCTION snowflake_internal.plan_drops IS 'internal: the partitions that are old enough, and safe, to drop';

-- In a wrong layout, rows seem to come from the future, or else all to be old.  An idle table
-- looks like the latter, so a DEFAULT that names the layout is believed.
CREATE FUNCTION snowflake_internal.check_rows_fit(target regclass, key name, layout @extschema@.snowflake_layout,
        cutoff timestamptz, until timestamptz, path snowflake_internal.path)
    RETURNS void LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    kept CONSTANT numrange := snowflake_internal.ids_between(cutoff, 'infinity', layout);
    future CONSTANT numrange := snowflake_internal.ids_between(until + interval '24:00', 'infinity', layout);
    doubt text;
BEGIN
    SELECT format('%s has an id that decodes to after %s.', partition, date(until)) INTO doubt FROM snowflake_internal.partitions_of(target, key)
    WHERE CASE WHEN coalesce(ids, '(,)') && future THEN snowflake_internal.holds_ids(partition, key, future, path) END LIMIT 1;

    IF doubt IS NULL AND NOT EXISTS (SELECT FROM snowflake_internal.column_defaults(target, key) d WHERE d.layout IS NOT NULL) THEN
        PERFORM FROM snowflake_internal.partitions_of(target, key)
        WHERE CASE WHEN coalesce(ids, '(,)') && kept THEN snowflake_internal.holds_ids(partition, key, kept, path) END LIMIT 1;
        IF NOT FOUND AND snowflake_internal.has_rows(target, path) THEN
            doubt := 'every row is older than keep, and no DEFAULT confirms that layout.';
        END IF;
    END IF;

    IF doubt IS NOT NULL THEN
        RAISE object_not_in_prerequisite_state USING MESSAGE = format('the layout of %s.%I is in doubt', target, key),
            DETAIL = format('In the layout %L, %s', layout, doubt),
            HINT = 'Correct the layout or those rows. Until then, leave keep out, so that partitions are still made.';
    END IF;
END
$$;
COMMENT ON FUNCTION snowflake_internal.check_rows_fit IS 'internal: refuses to drop from a table whose rows cast doubt on its layout';

-- How snowflake_maintain_partitions waits for locks.
--
-- Writers queue behind a wait for a strong lock, so that gets half a second.  This is also less than the usual
-- deadlock_timeout, so that in a deadlock we give way before a writer is made to.

CREATE FUNCTION snowflake_internal.limit_lock_waits(limit_ms integer, callers_limit_ms integer) RETURNS text LANGUAGE sql
    RETURN set_config('lock_timeout', least(limit_ms, nullif(callers_limit_ms, 0))::text, true);
COMMENT ON FUNCTION snowflake_internal.limit_lock_waits IS 'internal: sets lock_timeout, but to no more than the caller had';

CREATE FUNCTION snowflake_internal.linked_tables(target regclass, OUT referenced regclass[], OUT referring regclass[])
    LANGUAGE sql STABLE STRICT PARALLEL SAFE
BEGIN ATOMIC
    -- Older tables come first, as a row is usually written after the one that it refers to.
    SELECT array_agg(confrelid ORDER BY confrelid) FILTER (WHERE conrelid = own), array_agg(conrelid ORDER BY conrelid) FILTER (WHERE confrelid = own)
    FROM pg_partition_ancestors(target) own, pg_constraint WHERE contype = 'f' AND conparentid = 0 AND conrelid <> confrelid;
END;
COMMENT ON FUNCTION snowflake_internal.linked_tables IS 'internal: the other tables that a partitioned table refers to, and that refer to it';

-- A drop needs the tables of foreign keys only if it must detach, which is when something refers to the table.
CREATE FUNCTION snowflake_internal.tables_beside(target regclass, is_making boolean) RETURNS regclass[]
    LANGUAGE sql STABLE STRICT PARALLEL SAFE
    RETURN (SELECT ARRAY(SELECT snowflake_internal.hierarchy(nullif(partdefid, 0)) FROM pg_partitioned_table WHERE partrelid = target)
                || ARRAY(SELECT snowflake_internal.hierarchy(unnest(referenced)) WHERE is_making OR referring IS NOT NULL) || referring
            FROM snowflake_internal.linked_tables(target));
COMMENT ON FUNCTION snowflake_internal.tables_beside IS 'internal: the other tables that making or dropping a partition locks';

-- LOCK asks for more rights than a foreign key does.  What it refuses is left to the statement that needs the lock.
CREATE FUNCTION snowflake_internal.lock_tables(tables regclass[], mode text) RETURNS regclass[]
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    relid regclass;
    refused regclass[] := '{}';
BEGIN
    FOREACH relid IN ARRAY coalesce(tables, '{}') LOOP
        BEGIN
            EXECUTE format('LOCK TABLE ONLY %s IN %s MODE', relid, mode);
        EXCEPTION WHEN insufficient_privilege OR wrong_object_type THEN
            refused := refused || relid;
        END;
    END LOOP;
    RETURN refused;
END
$$;
COMMENT ON FUNCTION snowflake_internal.lock_tables IS 'internal: locks tables in order, and returns those that the caller may not lock';

CREATE FUNCTION snowflake_internal.holder_waits_for_us(tables regclass[]) RETURNS boolean LANGUAGE sql
    RETURN EXISTS (SELECT FROM pg_locks WHERE relation = ANY (tables) AND granted GROUP BY pid HAVING pg_backend_pid() = ANY (pg_blocking_pids(pid)));
COMMENT ON FUNCTION snowflake_internal.holder_waits_for_us IS 'internal: whether to lock one of these tables wholly would be a deadlock';

-- No one order of locks suits every transaction.  First stop the writers of all the tables, and then the readers: that suits
-- one that writes a row and then checks the table above.  If that fails, lock each wholly from the top, which suits one that reads first.
CREATE FUNCTION snowflake_internal.lock_wholly(top_down regclass[]) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM snowflake_internal.lock_tables(top_down, 'SHARE ROW EXCLUSIVE');
    PERFORM snowflake_internal.lock_tables(top_down, 'ACCESS EXCLUSIVE');
EXCEPTION WHEN lock_not_available OR deadlock_detected THEN
    IF snowflake_internal.holder_waits_for_us(top_down) THEN
        RAISE;  -- it waits for a lock that we cannot give up
    END IF;
    PERFORM snowflake_internal.lock_tables(top_down, 'ACCESS EXCLUSIVE');
END
$$;
COMMENT ON FUNCTION snowflake_internal.lock_wholly IS 'internal: locks a chain of foreign keys against readers and writers';

-- Autovacuum gives way only to a wait that outlasts deadlock_timeout.  So wait that long for its own lock, which holds
-- up no writer.  Where LOCK is refused, as on a TOAST table, and that lock is taken, the strong one needs the longer wait.
CREATE FUNCTION snowflake_internal.displace_autovacuum(tables regclass[], callers_limit_ms integer, OUT limit_ms integer)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    long_ms CONSTANT integer := (SELECT least(setting::integer, 60000) + 500 FROM pg_settings WHERE name = 'deadlock_timeout');
    refused regclass[];
BEGIN
    limit_ms := 500;
    PERFORM snowflake_internal.limit_lock_waits(long_ms, callers_limit_ms);
    refused := snowflake_internal.lock_tables(tables, 'SHARE UPDATE EXCLUSIVE');
    IF EXISTS (SELECT FROM pg_locks JOIN pg_database d ON d.oid = database
               WHERE datname = current_database() AND relation = ANY (refused) AND mode = 'ShareUpdateExclusiveLock') THEN
        limit_ms := long_ms;
    END IF;
EXCEPTION WHEN OTHERS THEN
    NULL;  -- the statement that needs the lock reports it
END
$$;
COMMENT ON FUNCTION snowflake_internal.displace_autovacuum IS 'internal: makes autovacuum leave tables, and says how long to wait for stronger locks on them';

-- snowflake_maintain_partitions.  It plans every change first, so that strong locks come late and are held briefly.

-- It reads intervals as text, which keeps their fields and signs apart: as values, '1 mon' = '30 days'.
CREATE FUNCTION snowflake_internal.check_calendar(step interval, ahead interval, keep interval, time_zone text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET IntervalStyle = postgres
AS $$
DECLARE
    units CONSTANT text := 'Spell out the unit: ''30'' is 30 seconds, and ''3M'' is 3 minutes.';
BEGIN
    IF step NOT BETWEEN interval '1 min' AND interval '100 years' OR step::text !~ '^(([0-9]+ (years?|mons?) ?)+|[0-9]+ days?|[0-9:]+)$' THEN
        RAISE invalid_parameter_value USING MESSAGE = format('step "%s" is not valid', step),
            HINT = 'Give a whole number of months, of days or of seconds, from a minute to 100 years, such as ''3 months'', ''1 week'' or ''15 min''.';
    END IF;
    IF ahead::text ~ '-' THEN
        RAISE invalid_parameter_value USING MESSAGE = format('ahead "%s" must not be negative', ahead);
    END IF;
    IF keep::text ~ '-' OR keep = interval '0' OR keep > interval '1000 years' THEN
        RAISE invalid_parameter_value USING MESSAGE = format('keep "%s" must be above zero and at most 1000 years', keep), HINT = 'To drop nothing, leave it out.';
    END IF;
    IF keep < least(step, interval '1 day') THEN
        RAISE invalid_parameter_value USING MESSAGE = format('keep "%s" is shorter than both a step and a day', keep), HINT = units;
    END IF;
    IF ahead > interval '0' AND ahead < least(step, interval '1 hour') THEN
        RAISE invalid_parameter_value USING MESSAGE = format('ahead "%s" is shorter than both a step and an hour', ahead), HINT = units;
    END IF;
    IF ahead > step * 1000 THEN
        RAISE program_limit_exceeded USING MESSAGE = format('ahead "%s" is more than 1000 steps of "%s"', ahead, step);
    END IF;

    -- PostgreSQL would also take 'UTC+3', and put it west of Greenwich.  The list is slow to read.
    IF time_zone = 'UTC' THEN
        RETURN;
    ELSIF NOT EXISTS (SELECT FROM pg_timezone_names WHERE lower(name COLLATE "C") = lower(time_zone COLLATE "C")) THEN
        RAISE invalid_parameter_value USING MESSAGE = format('time zone "%s" is not recognized', left(time_zone, 100)),
            HINT = 'Give a name from pg_timezone_names, such as ''Europe/Berlin''.';
    END IF;
END
$$;
COMMENT ON FUNCTION snowflake_internal.check_calendar IS 'internal: refuses bad times for snowflake_maintain_partitions';

-- Returns the statements that were run.
CREATE FUNCTION snowflake_internal.apply_change(parent pg_class, change snowflake_internal.partition_change, path snowflake_internal.path)
    RETURNS text[] LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    statement text;
BEGIN
    FOREACH statement IN ARRAY change.statements LOOP
        IF change.dropped IS NOT NULL AND statement !~ '^DROP' THEN
            PERFORM snowflake_internal.check_owners(parent, change.dropped || ARRAY(
                SELECT pg_partition_ancestors(parent.oid) UNION SELECT snowflake_internal.hierarchy(conrelid) FROM pg_constraint WHERE confrelid = parent.oid));
        END IF;
        PERFORM snowflake_internal.run(statement,
            CASE WHEN statement ~ '^DROP' THEN (SELECT relowner FROM pg_class WHERE oid = change.dropped) ELSE parent.relowner END, path);
    END LOOP;

    -- The index gets its name in ATTACH, so this cannot be planned.
    FOR statement IN
        SELECT format('ALTER TABLE %s REPLICA IDENTITY USING INDEX %I', change.partition, (SELECT relname FROM pg_class WHERE oid = own.indexrelid))
        FROM pg_index own JOIN pg_inherits ON inhrelid = own.indexrelid JOIN pg_index model ON model.indexrelid = inhparent
        WHERE own.indrelid = to_regclass(change.partition) AND model.indisreplident
    LOOP
        PERFORM snowflake_internal.run(statement, parent.relowner, path);
        change.statements := change.statements || statement;
    END LOOP;
    RETURN change.statements;
END
$$;
COMMENT ON FUNCTION snowflake_internal.apply_change IS 'internal: makes or drops one partition, as its owner';

-- ATTACH would lock the tables that this one refers to last, though writers come to those first.
CREATE FUNCTION snowflake_internal.make_partitions(parent pg_class, additions snowflake_internal.partition_change[], path snowflake_internal.path)
    RETURNS SETOF text LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    linked CONSTANT record := snowflake_internal.linked_tables(parent.oid);
    change snowflake_internal.partition_change;
BEGIN
    FOREACH change IN ARRAY additions LOOP
        BEGIN
            PERFORM snowflake_internal.lock_tables(linked.referenced, 'SHARE ROW EXCLUSIVE');
            RETURN QUERY SELECT unnest(snowflake_internal.apply_change(parent, change, path));
        EXCEPTION
            -- A row has just reached the DEFAULT partition, or one that is being detached is in the way.
            WHEN check_violation OR invalid_object_definition THEN
                RAISE WARNING 'partition % is not made: %', change.partition, SQLERRM USING ERRCODE = SQLSTATE;
            WHEN lock_not_available THEN
                RAISE lock_not_available USING MESSAGE = format('partition %s is not made: another transaction holds a lock that it needs', change.partition),
                    HINT = 'Call this again. A DEFAULT partition and the tables of foreign keys must be locked too.';
            WHEN out_of_memory THEN
                RAISE out_of_memory USING MESSAGE = format('%s partitions cannot be made at once: %s', cardinality(additions), SQLERRM),
                    HINT = 'Lengthen ahead over several calls, or raise max_locks_per_transaction.';
        END;
    END LOOP;
END
$$;
COMMENT ON FUNCTION snowflake_internal.make_partitions IS 'internal: makes the partitions that were planned';

-- It only warns, since an error would take the new partitions with it.
CREATE FUNCTION snowflake_internal.drop_partitions(parent pg_class, drops snowflake_internal.partition_change[], max_drops integer,
        path snowflake_internal.path)
    RETURNS SETOF text LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    linked CONSTANT record := snowflake_internal.linked_tables(parent.oid);
    -- DROP alone needs only the parent.  After DETACH, it needs all of these.
    detaching CONSTANT regclass[] := CASE WHEN drops[1].statements[1] !~ '^DROP' THEN linked.referenced || parent.oid::regclass || linked.referring END;
    change snowflake_internal.partition_change;
    dropped integer := 0;
BEGIN
    IF snowflake_internal.holder_waits_for_us(detaching || parent.oid::regclass) THEN
        RAISE WARNING 'no partition is dropped: a transaction that uses % is waiting for this one', parent.oid::regclass
            USING ERRCODE = 'lock_not_available', HINT = 'Call this at least twice a step: a call that makes no partition holds up nobody before it drops.';
        RETURN;
    END IF;

    FOREACH change IN ARRAY drops LOOP
        IF dropped = max_drops THEN
            RAISE WARNING 'partition % and later ones are not dropped: a call drops at most %', change.partition, max_drops USING HINT = 'The next call goes on.';
            RETURN;
        END IF;
        BEGIN
            PERFORM snowflake_internal.lock_wholly(detaching);
            RETURN QUERY SELECT unnest(snowflake_internal.apply_change(parent, change, path));
            dropped := dropped + 1;
        EXCEPTION
            WHEN lock_not_available OR deadlock_detected OR insufficient_resources THEN
                RAISE WARNING 'partition % and later ones are not dropped: %', change.partition,
                    CASE WHEN SQLSTATE ~ '^53' THEN SQLERRM ELSE 'another transaction holds a lock' END
                    USING ERRCODE = SQLSTATE, HINT = 'The next call tries again. If this persists, call at least twice a step, or lock the tables first.';
                RETURN;
            WHEN OTHERS THEN
                RAISE WARNING 'partition % is not dropped: %', change.partition, SQLERRM USING ERRCODE = SQLSTATE;
        END;
    END LOOP;
END
$$;
COMMENT ON FUNCTION snowflake_internal.drop_partitions IS 'internal: drops the partitions that were planned, as far as it can';

-- The SET clause also ends the time zone that is set inside.  With row_security off, no policy hides a row from DETACH.
CREATE FUNCTION snowflake_internal.maintain_partitions(target regclass, step interval, ahead interval, keep interval, time_zone text,
        layout @extschema@.snowflake_layout, dry_run boolean, fallback @extschema@.snowflake_layout, path snowflake_internal.path)
    RETURNS SETOF text LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off SET row_security = off
    SET TimeZone = 'UTC' SET DateStyle = 'ISO'
AS $$
DECLARE
    callers_limit_ms CONSTANT integer := (SELECT setting FROM pg_settings WHERE name = 'lock_timeout');
    -- Each holds a lock for every index, constraint and default until the commit.  This many fit a stock server.
    max_drops CONSTANT integer := 100;
    parent pg_class;
    key name;
    present timestamptz;
    until timestamptz;
    additions snowflake_internal.partition_change[];
    drops snowflake_internal.partition_change[];
    making_limit_ms integer;
    dropping_limit_ms integer;
BEGIN
    IF num_nulls(target, step, time_zone, layout, dry_run) > 0 THEN
        RAISE null_value_not_allowed USING MESSAGE = 'table, step, time_zone, layout and dry_run must not be null';
    END IF;
    PERFORM snowflake_internal.check_calendar(step, ahead, keep, time_zone);
    SELECT * INTO parent FROM pg_class WHERE oid = target;
    IF NOT pg_has_role(parent.relowner, 'USAGE') THEN
        RAISE insufficient_privilege USING MESSAGE = format('must be owner of table %s', target);
    END IF;
    key := snowflake_internal.id_range_key(target);
    IF key IS NULL OR parent.relpersistence = 't' THEN
        RAISE wrong_object_type USING MESSAGE = format('%s is not a permanent table that is partitioned by range on one bigint column', target);
    END IF;

    -- Calls take turns, and no insert waits for this lock.  What we read under it must be current.
    IF NOT dry_run THEN
        IF current_setting('transaction_isolation') !~ '^read' THEN
            RAISE invalid_transaction_state USING MESSAGE = 'partitions can only be maintained in a READ COMMITTED transaction',
                DETAIL = 'An older snapshot could hide changes to the table.', HINT = 'Run SET TRANSACTION ISOLATION LEVEL READ COMMITTED first.';
        END IF;
        PERFORM snowflake_internal.run(format('LOCK TABLE ONLY %s IN SHARE UPDATE EXCLUSIVE MODE', target), parent.relowner, path);
        SELECT * INTO STRICT parent FROM pg_class WHERE oid = target;
        key := snowflake_internal.id_range_key(target);
    END IF;

    PERFORM set_config('TimeZone', time_zone, true), snowflake_internal.limit_lock_waits(500, callers_limit_ms);
    present := clock_timestamp();
    until := present + coalesce(ahead, step * 4);
    layout := snowflake_internal.layout_to_partition(parent, key, snowflake_internal.given(layout), fallback);
    PERFORM snowflake_internal.id_of(present, 0, 0, layout);  -- has it begun, and not ended?

    BEGIN
        drops := ARRAY(SELECT d FROM snowflake_internal.plan_drops(parent, key, layout, step, present - keep, path) d LIMIT 1000);
        IF drops <> '{}' THEN
            PERFORM snowflake_internal.check_rows_fit(target, key, layout, present - keep, until + step, path);
        END IF;
    EXCEPTION WHEN OTHERS THEN
        IF SQLSTATE = '55000' THEN
            RAISE;  -- the layout is in doubt
        END IF;
        drops := '{}';
        RAISE WARNING 'no partition is dropped, since one cannot be checked: %', SQLERRM USING ERRCODE = SQLSTATE;
    END;
    additions := ARRAY(SELECT a FROM snowflake_internal.plan_new_partitions(parent, key, layout, step, present, until, path) a);

    IF dry_run THEN
        RETURN QUERY SELECT unnest(statements) FROM unnest(additions || drops[:max_drops]);
    ELSIF additions || drops <> '{}' THEN
        -- The long waits come before any strong lock.  Dropping locks the parent until the commit, and so comes last.
        making_limit_ms := snowflake_internal.displace_autovacuum(snowflake_internal.tables_beside(target, additions <> '{}'), callers_limit_ms);
        dropping_limit_ms := snowflake_internal.displace_autovacuum(ARRAY(
            SELECT unnest(array_remove(ARRAY[oid, reltoastrelid], 0)) FROM unnest(drops[:max_drops]) JOIN pg_class ON oid = dropped), callers_limit_ms);
        PERFORM snowflake_internal.limit_lock_waits(making_limit_ms, callers_limit_ms);
        RETURN QUERY SELECT snowflake_internal.make_partitions(parent, additions, path);
        PERFORM snowflake_internal.limit_lock_waits(greatest(making_limit_ms, dropping_limit_ms), callers_limit_ms);
        RETURN QUERY SELECT snowflake_internal.drop_partitions(parent, drops, max_drops, path) WHERE drops <> '{}';
    END IF;
    PERFORM set_config('lock_timeout', callers_limit_ms::text, true);
END
$$;
COMMENT ON FUNCTION snowflake_internal.maintain_partitions IS 'internal: snowflake_maintain_partitions';

CREATE FUNCTION snowflake_internal.bound_snowflake_maintain_partitions("table" regclass, step interval, ahead interval DEFAULT NULL,
        keep interval DEFAULT NULL, time_zone text DEFAULT 'UTC', layout @extschema@.snowflake_layout DEFAULT snowflake_internal.omitted_layout(),
        dry_run boolean DEFAULT false, bound_layout @extschema@.snowflake_layout DEFAULT NULL)
    RETURNS SETOF text LANGUAGE sql
    RETURN snowflake_internal.maintain_partitions("table", step, ahead, keep, time_zone, layout, dry_run, bound_layout, snowflake_internal.callers_path());
COMMENT ON FUNCTION snowflake_internal.bound_snowflake_maintain_partitions IS 'internal: what a function of a bound schema calls';

CREATE FUNCTION @extschema@.snowflake_maintain_partitions("table" regclass, step interval, ahead interval DEFAULT NULL,
        keep interval DEFAULT NULL, time_zone text DEFAULT 'UTC', layout @extschema@.snowflake_layout DEFAULT snowflake_internal.omitted_layout(),
        dry_run boolean DEFAULT false)
    RETURNS SETOF text LANGUAGE sql
    RETURN snowflake_internal.bound_snowflake_maintain_partitions("table", step, ahead, keep, time_zone, layout, dry_run);
COMMENT ON FUNCTION @extschema@.snowflake_maintain_partitions(regclass, interval, interval, interval, text, @extschema@.snowflake_layout, boolean)
    IS 'makes the coming partitions by time of a table, and with keep drops old ones; returns the statements';

-- The view snowflake_health.  Reading it runs nothing that a user wrote, and changes nothing.
--
-- Its functions fix the search_path, so that each name in a hint is qualified.

CREATE FUNCTION snowflake_internal.unexplained_lead() RETURNS interval
    AS 'MODULE_PATHNAME', 'snowflake_unexplained_lead' LANGUAGE C VOLATILE PARALLEL UNSAFE;
CREATE FUNCTION snowflake_internal.is_unclaimed_copy() RETURNS boolean
    AS 'MODULE_PATHNAME', 'snowflake_is_unclaimed_copy' LANGUAGE C VOLATILE PARALLEL UNSAFE;
CREATE FUNCTION snowflake_internal.rejects_setting(name text, value text) RETURNS boolean
    AS 'MODULE_PATHNAME', 'snowflake_rejects_setting' LANGUAGE C STABLE PARALLEL UNSAFE;
CREATE FUNCTION snowflake_internal.rewrite_is_hooked() RETURNS boolean
    AS 'MODULE_PATHNAME', 'snowflake_rewrite_is_hooked' LANGUAGE C VOLATILE PARALLEL UNSAFE;
CREATE FUNCTION snowflake_internal.pglogical_has_horizon() RETURNS boolean
    AS 'MODULE_PATHNAME', 'snowflake_pglogical_has_horizon' LANGUAGE C STABLE PARALLEL UNSAFE;
CREATE FUNCTION snowflake_internal.rival_layout(expression pg_node_tree, attnum smallint, layout @extschema@.snowflake_layout)
    RETURNS @extschema@.snowflake_layout AS 'MODULE_PATHNAME', 'snowflake_rival_layout' LANGUAGE C STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION snowflake_internal.unexplained_lead IS 'internal: the horizon''s lead, unless a burst, restart or failover explains it';
COMMENT ON FUNCTION snowflake_internal.is_unclaimed_copy IS 'internal: whether this is a copy that holds no shard';
COMMENT ON FUNCTION snowflake_internal.rejects_setting IS 'internal: whether a guard rejects a value, or with NULL has rejected its own';
COMMENT ON FUNCTION snowflake_internal.rewrite_is_hooked IS 'internal: whether the planner of this connection reaches the time rewrite';
COMMENT ON FUNCTION snowflake_internal.pglogical_has_horizon IS 'internal: whether a replication set has the sequence';
COMMENT ON FUNCTION snowflake_internal.rival_layout IS 'internal: a layout that gives other times, with which an expression decodes a column';

CREATE TYPE snowflake_internal.finding AS (severity text, subject text, problem text, hint text);
COMMENT ON TYPE snowflake_internal.finding IS 'internal: a row of snowflake_health';

-- Any next_id that takes as many arguments as ours competes with it for calls.
CREATE FUNCTION snowflake_internal.rival_functions() RETURNS SETOF snowflake_internal.finding
    LANGUAGE sql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
    WITH neighbours AS MATERIALIZED (
        SELECT *, snowflake_internal.is_users('pg_proc', oid) AS is_users FROM snowflake_internal.functions_in(snowflake_internal.extension_schema()))
    SELECT 'error', theirs.oid::regprocedure::text,
        format('calls of %s can be ambiguous, or reach the wrong one, beside the extension''s function of that name', theirs.proname),
        format('Create the extension in a schema of its own, with CREATE EXTENSION snowflake SCHEMA snowflake, or run '
               'ALTER FUNCTION %s RENAME TO another name. Until then a table whose DEFAULT calls it may not restore.', theirs.oid::regprocedure)
    FROM neighbours theirs
    WHERE is_users AND EXISTS (
        SELECT FROM neighbours ours WHERE NOT ours.is_users AND ours.proname = theirs.proname AND (
            snowflake_internal.are_ambiguous(ours.proargtypes, ours.pronargs - ours.pronargdefaults,
                                             theirs.proargtypes, theirs.pronargs - theirs.pronargdefaults)
            OR theirs.proname = 'next_id' AND theirs.pronargs - theirs.pronargdefaults <= 1
               AND theirs.proargtypes[0] = ANY ('{int8,numeric,float4}'::regtype[])))
$$;
COMMENT ON FUNCTION snowflake_internal.rival_functions IS 'internal: others'' functions that calls of ours can be confused with';

-- Release 1.0 bound no min_id, and a change of layout leaves a function that something relies on.
CREATE FUNCTION snowflake_internal.half_bound_schemas() RETURNS SETOF snowflake_internal.finding
    LANGUAGE sql STABLE PARALLEL RESTRICTED SET search_path = pg_catalog, pg_temp SET jit = off
BEGIN ATOMIC
    SELECT 'error', format('schema %s', pronamespace::regnamespace), format('its next_id() has the layout %L, but its %s does not', layout, name),
        format('Run SELECT %s.snowflake_bind_schema(%L%s).', snowflake_internal.extension_schema(),
               (SELECT nspname FROM pg_namespace WHERE oid = pronamespace), CASE WHEN NOT calls_current_shard THEN ', ' || shard END)
    FROM pg_proc generator, snowflake_internal.inspect_default(prosqlbody),
        (VALUES ('min_id'::name, '1184'::oidvector), ('get_ts', '20')) wanted (name, types)
    WHERE proname = 'next_id' AND pronargs = 0 AND pronamespace <> snowflake_internal.extension_schema()
      AND layout::text <> (SELECT CASE count(*) WHEN 0 THEN 'instagram' ELSE min(snowflake_internal.layout_constant(prosqlbody)::text) END
                           FROM pg_proc WHERE (proname, proargtypes, pronamespace) = (name, types, generator.pronamespace));
END;
COMMENT ON FUNCTION snowflake_internal.half_bound_schemas IS 'internal: the schemas where a call can fall back to another layout';

CREATE FUNCTION snowflake_internal.generator_health() RETURNS SETOF snowflake_internal.finding
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    home CONSTANT regnamespace := snowflake_internal.extension_schema();
    horizon CONSTANT text := format('%s.snowflake_horizon', home);
BEGIN
    RETURN QUERY
    SELECT 'warning', 'generator', format('new ids lead the clock by %s', date_trunc('second', lead)),
        format('Correct the clock if it is behind, or wait. If it had run far ahead and no row keeps an id from then, run SELECT %s.snowflake_rewind() on the primary.', home)
    FROM snowflake_internal.unexplained_lead() lead WHERE lead IS NOT NULL
    UNION ALL
    SELECT 'error', 'generator', 'this database is a copy, and holds no shard',
        format('Run SELECT %s.snowflake_claim(shards, after => a time past the last id of its source), '
               'or with force => true for shards that no other database uses.', home)
    WHERE snowflake_internal.is_unclaimed_copy()
    UNION ALL
    SELECT 'warning', horizon, 'the sequence is in a replication set of pglogical',
        format('Run SELECT pglogical.replication_set_remove_sequence(set_name, %L) for that set.', horizon)
    WHERE snowflake_internal.pglogical_has_horizon()
    UNION ALL
    SELECT 'warning', horizon, format('the sequence is in publication %I', pubname),
        format('Run DROP PUBLICATION %I, and create it again without ALL SEQUENCES.', pubname)
    FROM pg_publication p WHERE to_jsonb(p) ->> 'puballsequences' = 'true';
EXCEPTION WHEN undefined_table OR object_not_in_prerequisite_state OR data_corrupted THEN
    RETURN NEXT ROW('error'::text, 'generator'::text, SQLERRM, format('Run SELECT %s.next_id(0) for the details, and undo what was done to that relation.', home));
END
$$;
COMMENT ON FUNCTION snowflake_internal.generator_health IS 'internal: what is wrong with the horizon and the claims';

CREATE FUNCTION snowflake_internal.server_health() RETURNS SETOF snowflake_internal.finding
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
BEGIN ATOMIC
    WITH stored AS (
        SELECT lower(split_part(setting, '=', 1)) AS name, substr(setting, strpos(setting, '=') + 1) AS value,
            CASE WHEN setrole = 0 AND setdatabase <> 0 THEN format('DATABASE %I', current_database())
            ELSE format('ROLE %s', CASE setrole WHEN 0 THEN 'ALL' ELSE setrole::regrole::text END)
                 || CASE setdatabase WHEN 0 THEN '' ELSE format(' IN DATABASE %I', current_database()) END END AS owner
        FROM pg_db_role_setting, unnest(setconfig) setting
        WHERE setdatabase IN (0, (SELECT oid FROM pg_database WHERE datname = current_database()))
    ), rejected AS (
        SELECT * FROM stored WHERE snowflake_internal.rejects_setting(name, value)
    )
    SELECT 'error', name COLLATE "default", format('the value for %s is rejected, so no id is generated under it', owner),
        format('Run ALTER %s RESET %s, or SET it to a valid value.', owner, name)
    FROM rejected
    UNION ALL
    SELECT 'error', name, 'the value was rejected, so no id is generated',
        format('Correct it where it was set. For the server, run ALTER SYSTEM RESET %s or edit postgresql.conf, and then SELECT pg_reload_conf().', name)
    FROM pg_settings WHERE snowflake_internal.rejects_setting(name, NULL) AND name NOT IN (SELECT name FROM rejected)
    UNION ALL
    SELECT 'warning', 'extension', format('version %s is installed on the server, and this database has %s', default_version, installed_version),
        'Run ALTER EXTENSION snowflake UPDATE.'
    FROM pg_available_extensions WHERE name = 'snowflake' AND default_version <> installed_version
    UNION ALL
    SELECT 'warning', 'planner', 'another library has unhooked the time rewrite, so ranges of get_ts(id) do not use the key',
        'Load that library first: add it to shared_preload_libraries with ALTER SYSTEM, and restart.'
    WHERE NOT snowflake_internal.rewrite_is_hooked();
END;
COMMENT ON FUNCTION snowflake_internal.server_health IS 'internal: what is wrong with the settings, the version and the planner';

CREATE FUNCTION snowflake_internal.rival_layouts(g snowflake_internal.generating)
    RETURNS TABLE (reader text, remedy text, layout @extschema@.snowflake_layout) LANGUAGE sql STABLE PARALLEL RESTRICTED ROWS 1
BEGIN ATOMIC
    SELECT * FROM (
        -- The extension's schema is bound by its next_id(), but keeps its decoders.
        SELECT format('schema %s', g.relnamespace::regnamespace), format('ALTER TABLE %s SET SCHEMA to one that is bound to', g.relid::regclass),
            CASE WHEN g.relnamespace <> snowflake_internal.extension_schema() THEN snowflake_internal.decoding_layout(g.relnamespace)
            ELSE (SELECT 'instagram'::@extschema@.snowflake_layout FROM pg_proc WHERE oid = g.wrapper AND proname = 'next_id' AND pronamespace = g.relnamespace) END
        WHERE NOT g.relispartition
        UNION ALL
        SELECT format('the DEFAULT of %s', inhparent::regclass), format('ALTER TABLE ONLY %s ALTER %I SET DEFAULT with', inhparent::regclass, g.attname),
            (snowflake_internal.inspect_default((SELECT adbin FROM pg_attrdef WHERE adrelid = inhparent AND adnum = (
                SELECT attnum FROM pg_attribute WHERE attrelid = inhparent AND attname = g.attname)))).layout
        FROM pg_inherits WHERE inhrelid = g.relid
        UNION ALL
        SELECT reader, dropping || ', and create it again with', snowflake_internal.rival_layout(expression, g.attnum, g.layout) FROM (
            SELECT format('index %s', indexrelid::regclass), format('DROP INDEX %s', indexrelid::regclass), part.expression
            FROM pg_index, LATERAL (VALUES (indexprs), (indpred)) part (expression)
            WHERE indrelid = g.relid AND part.expression IS NOT NULL AND NOT (SELECT relispartition FROM pg_class WHERE oid = indexrelid)
            UNION ALL
            SELECT format('constraint %I', conname), format('ALTER TABLE %s DROP CONSTRAINT %I', g.relid::regclass, conname), conbin
            FROM pg_constraint WHERE conrelid = g.relid AND conislocal AND contype = 'c'
            UNION ALL
            SELECT format('column %I', name), format('ALTER TABLE %s DROP %I', g.relid::regclass, name), adbin
            FROM pg_attrdef, LATERAL (SELECT attname FROM pg_attribute WHERE attrelid = adrelid AND attnum = adnum OFFSET 0) generated (name)
            WHERE adrelid = g.relid AND NOT g.relispartition
            UNION ALL
            SELECT 'the partition key', format('ALTER TABLE %s RENAME to another name', g.relid::regclass), partexprs
            FROM pg_partitioned_table WHERE partrelid = g.relid
        ) stored (reader, dropping, expression)
    ) found (reader, remedy, layout)
    WHERE snowflake_internal.first_id(now(), layout) <> snowflake_internal.first_id(now(), g.layout);
END;
COMMENT ON FUNCTION snowflake_internal.rival_layouts IS 'internal: what reads other times in a column''s ids than its DEFAULT puts there';

-- A table that is itself a range of time answers only for its own part of the day.
CREATE FUNCTION snowflake_internal.missing_partition(g snowflake_internal.generating)
    RETURNS TABLE (starts timestamptz, ends timestamptz, bounds text, has_default boolean) LANGUAGE sql STABLE PARALLEL SAFE ROWS 1
BEGIN ATOMIC
    SELECT starts, ends, CASE partattrs[0] WHEN g.attnum THEN format('FROM (%s) TO (%s)', lower(gap), upper(gap))
                         ELSE format('FROM (%L) TO (%L)', starts, ends) END, partdefid <> 0
    FROM pg_partitioned_table,
    LATERAL (SELECT coalesce(range_agg(numrange(first_id, last_id + 1.0)), '{}')
             FROM pg_inherits, snowflake_internal.partition_span(inhrelid, g.attname) WHERE inhparent = g.relid AND first_id IS NOT NULL) spans (covered),
    snowflake_internal.partition_span(g.relid, g.attname) own,
    LATERAL (SELECT numrange(snowflake_internal.first_id(now(), g.layout), snowflake_internal.first_id(now() + '1 day', g.layout)),
                    numrange(snowflake_internal.first_id(now(), g.layout), snowflake_internal.first_id(date_trunc('day', now(), 'UTC') + '168 hours', g.layout))
                    * numrange(own.first_id, own.last_id + 1.0)) coming (day, week),
    LATERAL (SELECT int8range(lower(part)::bigint, upper(part)::bigint) FROM unnest(multirange(week) - covered) part WHERE part && day LIMIT 1) first (gap),
    LATERAL (SELECT (snowflake_internal.bound_decode_id(lower(gap), g.layout)).ts, (snowflake_internal.bound_decode_id(upper(gap), g.layout)).ts) times (starts, ends)
    WHERE partrelid = g.relid AND partstrat = 'r' AND (partattrs[0] = g.attnum OR NOT isempty(covered))
      AND (SELECT last_ts FROM snowflake_internal.layout_info(g.layout)) > now() + '8 days';
END;
COMMENT ON FUNCTION snowflake_internal.missing_partition IS 'internal: a span of up to a week that begins in the coming day, and has no partition';

-- What to run for a layout that lasts twice as long, and keeps the ids.
CREATE FUNCTION snowflake_internal.prolonging_hint(g snowflake_internal.generating, shard text) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE
    RETURN (
        SELECT CASE WHEN unsigned THEN format('Run ALTER TABLE %s ADD a column with a later epoch, and move the key to it.', g.relid::regclass)
        ELSE CASE WHEN bits < 63 THEN format('Run SELECT %s.snowflake_adopt(%L, %L, %s, %L, force => true).', home, g.relid::regclass, g.attname, shard, longer)
             ELSE format('Run ALTER TABLE %s ALTER %2$I TYPE bigint USING %2$I # (1::bigint << 63), ALTER %2$I SET DEFAULT %3$s.next_id(%4$s, %5$L), '
                         'which changes every id: convert each copy of them alike.', g.relid::regclass, g.attname, home, shard, longer) END
            || CASE WHEN snowflake_internal.decoding_layout(g.relnamespace) IS NULL THEN ' Decode them with that layout.' ELSE format(
                ' In the same transaction, do so for each table of its schema, and then run SELECT %s.snowflake_bind_schema(%L, %s, %L, force => true).',
                home, (SELECT nspname FROM pg_namespace WHERE oid = g.relnamespace),
                coalesce(snowflake_internal.schema_shard(g.relnamespace)::text, shard), longer) END END
        FROM snowflake_internal.layout_info(g.layout), snowflake_internal.extension_schema() home,
            LATERAL (SELECT time_bits + shard_bits + sequence_bits) widths (bits),
            concat(regexp_replace(g.layout::text, ', time=[0-9]+', ''), ', time=', time_bits + (bits < 64)::integer,
                   CASE WHEN bits >= 63 THEN ', unsigned' END) longer);
COMMENT ON FUNCTION snowflake_internal.prolonging_hint IS 'internal: the hint for a layout that is running out';

CREATE FUNCTION snowflake_internal.column_health() RETURNS SETOF snowflake_internal.finding
    LANGUAGE sql PARALLEL RESTRICTED SET search_path = pg_catalog, pg_temp SET jit = off
BEGIN ATOMIC
    SELECT severity, format('%s.%I', g.relid::regclass, g.attname), problem, hint
    FROM snowflake_internal.generating g,
    LATERAL (SELECT snowflake_internal.extension_schema(), format('%L, %L', g.relid::regclass, g.attname)) names (home, arguments),
    LATERAL (SELECT CASE WHEN g.shard IS NULL OR g.calls_current_shard THEN home || '.current_shard()' ELSE g.shard::text END) own (shard_sql),
    LATERAL (
        SELECT 'error', problem, CASE
            WHEN kind = '1 narrow' AND snowflake_internal.base_type(g.atttypid) <> ALL ('{int2,int4}'::regtype[])
                THEN format('Run ALTER TABLE %s ALTER %I TYPE bigint.', g.relid::regclass, g.attname)
            WHEN kind ~ 'narrow' THEN format('Run SELECT %s.snowflake_adopt(%s, %s) to widen it.', home, arguments, shard_sql)
            WHEN kind ~ 'not allowed' THEN format('Run SELECT %s.next_id(%s) for the reason, and what to change.', home, g.shard)
            WHEN g.calls_current_shard AND kind !~ 'schema' THEN 'Run ALTER SYSTEM SET snowflake.shard to the right shard, or set it where it was set before.'
            ELSE format('Run SELECT %s.snowflake_adopt(%s, %s).', home, arguments,
                coalesce(CASE WHEN kind ~ 'schema' THEN snowflake_internal.schema_shard(g.relnamespace)::text END, 'the right shard')) END
        FROM snowflake_internal.column_problems(g)
        UNION ALL
        SELECT CASE WHEN last_ts < now() THEN 'error' ELSE 'warning' END,
            format('its layout %s on %s', CASE WHEN last_ts < now() THEN 'ended' ELSE 'ends' END, to_char(last_ts AT TIME ZONE 'UTC', 'YYYY-MM-DD')),
            snowflake_internal.prolonging_hint(g, shard_sql)
        FROM snowflake_internal.layout_info(g.layout)
        WHERE last_ts < now() + '1 year' AND NOT (g.relispartition AND EXISTS (
            SELECT FROM pg_inherits JOIN pg_attribute ON attrelid = inhparent WHERE inhrelid = g.relid AND attname = g.attname AND atthasdef))
        UNION ALL
        SELECT 'error', format('its layout does not begin until %s', to_char(epoch AT TIME ZONE 'UTC', 'YYYY-MM-DD')),
            format('Run SELECT %s.snowflake_adopt(%s, %s, a layout with an earlier epoch).', home, arguments, shard_sql)
        FROM snowflake_internal.layout_info(g.layout) WHERE epoch > now() AND NOT g.relispartition
        UNION ALL
        SELECT 'error', format('its DEFAULT has the layout %L, and %s has %L', g.layout, reader, r.layout),
            concat(format('Run %s the layout %L.', remedy, g.layout), CASE WHEN reader ~ '^(schema|the DEFAULT)'
                THEN format(' Or if it has no rows, run SELECT %s.snowflake_adopt(%s, %s, %L).', home, arguments, shard_sql, r.layout) END)
        FROM snowflake_internal.rival_layouts(g) r
        UNION ALL
        SELECT 'error', 'its DEFAULT calls current_shard(), which has no value',
            format('Run SELECT %s.current_shard() for the reason, and what to set.', home)
        WHERE g.calls_current_shard AND NOT g.relispartition AND snowflake_internal.own_shard() IS NULL
          AND NOT EXISTS (SELECT FROM pg_db_role_setting, unnest(setconfig) setting WHERE setrole <> 0 AND setting ~* '^snowflake[.]shard=')
        UNION ALL
        SELECT 'error', format('its DEFAULT has the constant shard %s, for which the other Citus nodes cannot generate', g.shard),
            format('Run SELECT %s.snowflake_adopt(%s).', home, arguments)
        WHERE CASE WHEN g.shard IS NOT NULL AND NOT g.calls_current_shard AND NOT g.relispartition THEN (snowflake_internal.citus_table(g.relid)).managed END
        UNION ALL
        SELECT CASE WHEN has_default OR starts > now() THEN 'warning' ELSE 'error' END,
            format('no partition by time takes its ids from %s UTC', to_char(starts AT TIME ZONE 'UTC', 'YYYY-MM-DD HH24:MI')),
            CASE WHEN snowflake_internal.id_range_key(g.relid) = g.attname
            THEN format('Run SELECT %s.snowflake_maintain_partitions(%L, %L), or with the step and time zone of its partitions, and schedule that.',
                        home, g.relid::regclass, '1 day')
            ELSE format('Run CREATE TABLE a new name PARTITION OF %s FOR VALUES %s, or with wider bounds.%s', g.relid::regclass, bounds,
                        CASE WHEN has_default THEN ' Begin after the last row of the DEFAULT partition.' END) END
        FROM snowflake_internal.missing_partition(g) WHERE g.relkind = 'p'
    ) found (severity, problem, hint)
    WHERE NOT pg_is_other_temp_schema(g.relnamespace);
END;
COMMENT ON FUNCTION snowflake_internal.column_health IS 'internal: what is wrong with the columns that generate ids';

CREATE VIEW @extschema@.snowflake_health AS
    SELECT * FROM snowflake_internal.generator_health()
    UNION ALL SELECT * FROM snowflake_internal.server_health()
    UNION ALL SELECT * FROM snowflake_internal.rival_functions()
    UNION ALL SELECT * FROM snowflake_internal.half_bound_schemas()
    UNION ALL SELECT * FROM snowflake_internal.column_health()
    ORDER BY severity, subject, problem;
COMMENT ON VIEW @extschema@.snowflake_health IS 'what is wrong, and what to run; empty when all is well';
GRANT SELECT ON @extschema@.snowflake_health TO PUBLIC;

DO $$
DECLARE
    rival snowflake_internal.finding;
BEGIN
    FOR rival IN SELECT * FROM snowflake_internal.rival_functions() ORDER BY subject LOOP
        RAISE WARNING 'function %: %', rival.subject, rival.problem USING HINT = rival.hint;
    END LOOP;
END
$$;

-- The names that the helpers had in 1.0.  Nothing calls them, but a dump of 1.0 mentions each
-- one once someone has run GRANT or REVOKE ... ON ALL FUNCTIONS, and it must still restore.

CREATE OR REPLACE FUNCTION @extschema@.snowflake_counters(OUT shard integer, OUT tick interval, OUT sequence_bits integer,
        OUT last_ts timestamptz, OUT lead interval, OUT throttled bigint)
    RETURNS SETOF record AS 'MODULE_PATHNAME', 'snowflake_retired' LANGUAGE C;
CREATE OR REPLACE FUNCTION @extschema@.snowflake_inspect_default(expression pg_node_tree,
        OUT shard integer, OUT layout @extschema@.snowflake_layout, OUT wrapper oid, OUT allowed boolean)
    RETURNS record AS 'MODULE_PATHNAME', 'snowflake_retired' LANGUAGE C;
CREATE OR REPLACE FUNCTION @extschema@.snowflake_fits_partition(relid oid, attnum smallint, id bigint)
    RETURNS boolean AS 'MODULE_PATHNAME', 'snowflake_retired' LANGUAGE C;
CREATE OR REPLACE FUNCTION @extschema@.snowflake_base_type(typid oid)
    RETURNS regtype AS 'MODULE_PATHNAME', 'snowflake_retired' LANGUAGE C;
CREATE OR REPLACE FUNCTION @extschema@.snowflake_linked_columns(start_table oid, start_column smallint, upward boolean)
    RETURNS TABLE (relid regclass, attnum smallint, attname name, narrow boolean, inherited boolean)
    AS 'MODULE_PATHNAME', 'snowflake_retired' LANGUAGE C;
CREATE OR REPLACE FUNCTION @extschema@.snowflake_column_sequences(target oid, target_column name)
    RETURNS TABLE (sequence regclass, owner_table regclass, is_identity boolean, other_users text)
    AS 'MODULE_PATHNAME', 'snowflake_retired' LANGUAGE C;
CREATE OR REPLACE FUNCTION @extschema@.snowflake_highest_id(relid regclass, attname name, layout @extschema@.snowflake_layout)
    RETURNS bigint AS 'MODULE_PATHNAME', 'snowflake_retired' LANGUAGE C;
CREATE OR REPLACE FUNCTION @extschema@.snowflake_bind_decoder(namespace regnamespace, decoder name, result regtype,
        layout @extschema@.snowflake_layout)
    RETURNS void AS 'MODULE_PATHNAME', 'snowflake_retired' LANGUAGE C;
CREATE OR REPLACE FUNCTION @extschema@.snowflake_replace_generator(generator regprocedure, body text,
        layout @extschema@.snowflake_layout)
    RETURNS bigint AS 'MODULE_PATHNAME', 'snowflake_retired' LANGUAGE C;
CREATE OR REPLACE FUNCTION @extschema@.snowflake_plan_widening(target regclass, target_column smallint)
    RETURNS SETOF text AS 'MODULE_PATHNAME', 'snowflake_retired' LANGUAGE C;

COMMENT ON FUNCTION @extschema@.snowflake_counters() IS 'internal: retired';
COMMENT ON FUNCTION @extschema@.snowflake_inspect_default(pg_node_tree) IS 'internal: retired';
COMMENT ON FUNCTION @extschema@.snowflake_fits_partition(oid, smallint, bigint) IS 'internal: retired';
COMMENT ON FUNCTION @extschema@.snowflake_base_type(oid) IS 'internal: retired';
COMMENT ON FUNCTION @extschema@.snowflake_linked_columns(oid, smallint, boolean) IS 'internal: retired';
COMMENT ON FUNCTION @extschema@.snowflake_column_sequences(oid, name) IS 'internal: retired';
COMMENT ON FUNCTION @extschema@.snowflake_highest_id(regclass, name, @extschema@.snowflake_layout) IS 'internal: retired';
COMMENT ON FUNCTION @extschema@.snowflake_bind_decoder(regnamespace, name, regtype, @extschema@.snowflake_layout) IS 'internal: retired';
COMMENT ON FUNCTION @extschema@.snowflake_replace_generator(regprocedure, text, @extschema@.snowflake_layout) IS 'internal: retired';
COMMENT ON FUNCTION @extschema@.snowflake_plan_widening(regclass, smallint) IS 'internal: retired';


-- Anyone may call the helpers and nobody may add to them, whatever ALTER DEFAULT PRIVILEGES says.

DO $$
DECLARE
    writer text;
BEGIN
    FOR writer IN
        SELECT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
        FROM pg_namespace, aclexplode(nspacl)
        WHERE nspname = 'snowflake_internal' AND privilege_type = 'CREATE' AND grantee <> nspowner
    LOOP
        EXECUTE format('REVOKE CREATE ON SCHEMA snowflake_internal FROM %s', writer);
    END LOOP;
END
$$;
GRANT USAGE ON SCHEMA snowflake_internal TO PUBLIC;
GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA snowflake_internal TO PUBLIC;

-- A GRANT in this script records the object's whole ACL in pg_init_privs.  Before PostgreSQL 17,
-- a role stays there after it is dropped, and then breaks dumps and pg_upgrade.  No command
-- edits that catalog.  So keep only the grants that every installation has: the others are
-- then dumped like any that a user made.

UPDATE pg_init_privs
SET initprivs = ARRAY(
    SELECT item FROM unnest(initprivs) item
    WHERE EXISTS (SELECT FROM aclexplode(ARRAY[item]) WHERE grantee IN (0, grantor, 'pg_database_owner'::regrole)))
FROM pg_depend member JOIN pg_extension e ON (member.refclassid, member.refobjid) = (e.tableoid, e.oid)
WHERE e.extname = 'snowflake' AND member.deptype = 'e' AND (classoid, objoid) = (member.classid, member.objid)
  AND current_setting('server_version_num')::integer < 170000;


DO $$
BEGIN
    IF EXISTS (SELECT FROM snowflake_internal.half_bound_schemas())
        OR EXISTS (SELECT FROM snowflake_internal.generators_in(snowflake_internal.extension_schema()), snowflake_internal.inspect_default(prosqlbody)
                   WHERE layout::text <> 'instagram')
    THEN
        RAISE WARNING 'in a schema that was bound earlier, min_id() misreads the ids of next_id()' USING
            DETAIL = 'A job that deletes old rows by it can delete new ones.',
            HINT = 'The view snowflake_health says what to run.';
    END IF;
END
$$;
