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
