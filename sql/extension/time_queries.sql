-- What the time rewrite puts into plans for a chain of functions; src/planner/time_steps.c reads
-- the formula.  They are STABLE, so postgres_fdw never sends them to a server that may lack them.
-- The cost favours an index, which works out a bound once, yet keeps a filter's bounds first.

CREATE FUNCTION snowflake_internal.surely_matches_support(internal) RETURNS internal
    AS 'MODULE_PATHNAME', 'snowflake_surely_matches_support' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION snowflake_internal.surely_matches_support IS 'planner support for surely_matches';

CREATE FUNCTION snowflake_internal.first_match(layout @extschema@.snowflake_layout, formula text, VARIADIC operands "any")
    RETURNS bigint AS 'MODULE_PATHNAME', 'snowflake_first_match' LANGUAGE C STABLE PARALLEL SAFE COST 3;
COMMENT ON FUNCTION snowflake_internal.first_match IS 'internal: no smaller id passes this test of its time; NULL if none does';

CREATE FUNCTION snowflake_internal.last_match(layout @extschema@.snowflake_layout, formula text, VARIADIC operands "any")
    RETURNS bigint AS 'MODULE_PATHNAME', 'snowflake_last_match' LANGUAGE C STABLE PARALLEL SAFE COST 3;
COMMENT ON FUNCTION snowflake_internal.last_match IS 'internal: no greater id passes this test of its time; NULL if none does';

CREATE FUNCTION snowflake_internal.surely_matches(id bigint, layout @extschema@.snowflake_layout, formula text, VARIADIC operands "any")
    RETURNS boolean AS 'MODULE_PATHNAME', 'snowflake_surely_matches' LANGUAGE C STABLE PARALLEL SAFE
    SUPPORT snowflake_internal.surely_matches_support;
COMMENT ON FUNCTION snowflake_internal.surely_matches IS 'internal: true only if the id passes this test of its time';
