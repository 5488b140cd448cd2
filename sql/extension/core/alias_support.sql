-- What makes a bound schema's get_ts() and next_ids() as fast as ours: see bound_get_ts.c and set_inlining.c, in
-- src/planner.  A name that began with "bound" would be taken for an alias.

CREATE FUNCTION snowflake_internal.get_ts_alias_support(internal) RETURNS internal
    AS 'MODULE_PATHNAME', 'snowflake_get_ts_alias_support' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
ALTER FUNCTION snowflake_internal.bound_get_ts SUPPORT snowflake_internal.get_ts_alias_support;

CREATE FUNCTION snowflake_internal.next_ids_alias_support(internal) RETURNS internal
    AS 'MODULE_PATHNAME', 'snowflake_next_ids_alias_support' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
ALTER FUNCTION snowflake_internal.bound_next_ids SUPPORT snowflake_internal.next_ids_alias_support;
