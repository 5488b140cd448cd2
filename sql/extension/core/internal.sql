-- The few helpers that several features share.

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
