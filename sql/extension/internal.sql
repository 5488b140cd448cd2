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
