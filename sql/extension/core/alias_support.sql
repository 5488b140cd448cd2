-- Spares the planner reading the body of the alias behind a bound schema's get_ts.  See src/planner/bound_get_ts.c.

CREATE FUNCTION snowflake_internal.bound_get_ts_support(internal) RETURNS internal
    AS 'MODULE_PATHNAME', 'snowflake_bound_get_ts_support' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;

ALTER FUNCTION snowflake_internal.bound_get_ts(bigint, @extschema@.snowflake_layout)
    SUPPORT snowflake_internal.bound_get_ts_support;
