-- The functions that the planner puts into plans.  src/planner/README says how they are used.

-- The bounds of a bare comparison of the time.  They stay out of snowflake_internal, because
-- postgres_fdw sends their names to servers that may have 1.0.

CREATE FUNCTION @extschema@.snowflake_lower_bound(
    ts timestamptz, inclusive boolean, layout @extschema@.snowflake_layout)
    RETURNS bigint
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @extschema@.snowflake_lower_bound(timestamptz, boolean, @extschema@.snowflake_layout)
    IS 'internal: the first id stamped at or after a time, or NULL';

CREATE FUNCTION @extschema@.snowflake_upper_bound(
    ts timestamptz, inclusive boolean, layout @extschema@.snowflake_layout)
    RETURNS bigint
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @extschema@.snowflake_upper_bound(timestamptz, boolean, @extschema@.snowflake_layout)
    IS 'internal: the last id stamped at or before a time, or NULL';

CREATE FUNCTION @extschema@.snowflake_instant(date) RETURNS timestamptz
    AS 'MODULE_PATHNAME', 'snowflake_date_instant' LANGUAGE C STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @extschema@.snowflake_instant(date)
    IS 'internal: a cast to timestamptz that cannot overflow';

CREATE FUNCTION @extschema@.snowflake_instant(timestamp) RETURNS timestamptz
    AS 'MODULE_PATHNAME', 'snowflake_timestamp_instant' LANGUAGE C STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @extschema@.snowflake_instant(timestamp)
    IS 'internal: a cast to timestamptz that cannot overflow';

-- The bounds of any other test of the time, which is passed as a formula such as 'local day ='.
-- They are STABLE, so postgres_fdw never sends them to a server that may lack them.

CREATE FUNCTION snowflake_internal.match_support(internal) RETURNS internal
    AS 'MODULE_PATHNAME', 'snowflake_match_support' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;

CREATE FUNCTION snowflake_internal.range_decides_support(internal) RETURNS internal
    AS 'MODULE_PATHNAME', 'snowflake_range_decides_support' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;

-- No id outside these two passes the test.  Both are NULL if none does.
CREATE FUNCTION snowflake_internal.first_match(
    layout @extschema@.snowflake_layout, formula text, VARIADIC operands "any")
    RETURNS bigint
    AS 'MODULE_PATHNAME', 'snowflake_first_match' LANGUAGE C STABLE PARALLEL SAFE
    SUPPORT snowflake_internal.match_support;

CREATE FUNCTION snowflake_internal.last_match(
    layout @extschema@.snowflake_layout, formula text, VARIADIC operands "any")
    RETURNS bigint
    AS 'MODULE_PATHNAME', 'snowflake_last_match' LANGUAGE C STABLE PARALLEL SAFE
    SUPPORT snowflake_internal.match_support;

-- False for the ids between those two that may yet fail the test.
CREATE FUNCTION snowflake_internal.range_decides(
    id bigint, layout @extschema@.snowflake_layout, formula text, VARIADIC operands "any")
    RETURNS boolean
    AS 'MODULE_PATHNAME', 'snowflake_range_decides' LANGUAGE C STABLE PARALLEL SAFE
    SUPPORT snowflake_internal.range_decides_support;

-- COPY inserts in batches only if no DEFAULT is volatile.  So for COPY alone, the support function
-- of next_id puts the STABLE call_in_copy in its place.

CREATE FUNCTION snowflake_internal.call_in_copy(key internal, next_id oid, shard anyelement, layout anycompatible)
    RETURNS bigint
    AS 'MODULE_PATHNAME', 'snowflake_call_in_copy' LANGUAGE C STABLE PARALLEL UNSAFE;
