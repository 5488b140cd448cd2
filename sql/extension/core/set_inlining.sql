-- What makes a bound schema's next_ids() as fast as ours.  src/planner/set_inlining.c says how.

CREATE FUNCTION snowflake_internal.alias_support(internal) RETURNS internal
    AS 'MODULE_PATHNAME', 'snowflake_alias_support' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;

ALTER FUNCTION snowflake_internal.bound_next_ids SUPPORT snowflake_internal.alias_support;
