-- How our own SQL calls the public functions, which other roles may have overloaded.

-- A body calls them by these second names.  Most differ from the first, since the parser looks through every function
-- of a name, and each bound schema has one.
CREATE OR REPLACE FUNCTION snowflake_internal.current_shard() RETURNS integer
    AS 'MODULE_PATHNAME', 'snowflake_current_shard' LANGUAGE C STABLE PARALLEL RESTRICTED;

CREATE OR REPLACE FUNCTION snowflake_internal.id_of(ts timestamptz, shard bigint, sequence bigint,
        layout @extschema@.snowflake_layout) RETURNS bigint
    AS 'MODULE_PATHNAME', 'snowflake_make_id' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;

CREATE OR REPLACE FUNCTION snowflake_internal.first_id(ts timestamptz, layout @extschema@.snowflake_layout)
    RETURNS bigint
    AS 'MODULE_PATHNAME', 'snowflake_min_id' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;

CREATE OR REPLACE FUNCTION snowflake_internal.last_id(ts timestamptz, layout @extschema@.snowflake_layout)
    RETURNS bigint
    AS 'MODULE_PATHNAME', 'snowflake_max_id' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;

CREATE OR REPLACE FUNCTION snowflake_internal.layout_info(layout @extschema@.snowflake_layout,
        OUT epoch timestamptz, OUT tick interval, OUT time_bits integer, OUT shard_bits integer,
        OUT datacenter_bits integer, OUT sequence_bits integer, OUT sequence_first boolean,
        OUT unsigned boolean, OUT ids_per_second bigint, OUT last_ts timestamptz)
    AS 'MODULE_PATHNAME', 'snowflake_layout_info' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;

-- Like current_shard(), but NULL where that raises an error.
CREATE OR REPLACE FUNCTION snowflake_internal.own_shard() RETURNS integer
    AS 'MODULE_PATHNAME', 'snowflake_own_shard' LANGUAGE C STABLE PARALLEL RESTRICTED;

CREATE OR REPLACE FUNCTION snowflake_internal.extension_schema() RETURNS regnamespace
    LANGUAGE sql STABLE PARALLEL SAFE
    RETURN (SELECT extnamespace FROM pg_extension WHERE extname = 'snowflake');

-- The text of a call that no overload can capture.  "argument" comes before the layout and "rest" after it, and both
-- must be SQL of the exact types.
CREATE OR REPLACE FUNCTION snowflake_internal.exact_call(name name, argument text, layout @extschema@.snowflake_layout,
        rest text DEFAULT NULL) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE
    RETURN format('%1$s.%2$I(%3$s, %4$L::%1$s.snowflake_layout%5$s)',
                  extension_schema(), name, argument, layout, ', ' || rest);

-- The layout that a caller gave, or NULL if it was left out.
CREATE OR REPLACE FUNCTION snowflake_internal.given(layout @extschema@.snowflake_layout)
    RETURNS @extschema@.snowflake_layout
    LANGUAGE sql STABLE PARALLEL SAFE
    RETURN CASE WHEN layout::text <> omitted_layout()::text THEN layout END;
