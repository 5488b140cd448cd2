-- Spares the planner reading the body of the alias behind a bound schema's get_ts.  See src/planner/bound_get_ts.c.
-- A name that began with "bound" would be taken for an alias.

CREATE FUNCTION snowflake_internal.get_ts_alias_support(internal) RETURNS internal
    AS 'MODULE_PATHNAME', 'snowflake_get_ts_alias_support' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;

ALTER FUNCTION snowflake_internal.bound_get_ts(bigint, @extschema@.snowflake_layout)
    SUPPORT snowflake_internal.get_ts_alias_support;
