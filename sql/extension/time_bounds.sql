-- What the time rewrite puts into plans.  They stay out of snowflake_internal, because
-- postgres_fdw sends their names to servers that may have 1.0.

CREATE FUNCTION snowflake_lower_bound(ts timestamptz, inclusive boolean, layout snowflake_layout) RETURNS bigint
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION snowflake_upper_bound(ts timestamptz, inclusive boolean, layout snowflake_layout) RETURNS bigint
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION snowflake_instant(date) RETURNS timestamptz
    AS 'MODULE_PATHNAME', 'snowflake_date_instant' LANGUAGE C STABLE STRICT PARALLEL SAFE;
CREATE FUNCTION snowflake_instant(timestamp) RETURNS timestamptz
    AS 'MODULE_PATHNAME', 'snowflake_timestamp_instant' LANGUAGE C STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION snowflake_lower_bound(timestamptz, boolean, snowflake_layout)
    IS 'internal: the first id stamped at or after a time, or NULL';
COMMENT ON FUNCTION snowflake_upper_bound(timestamptz, boolean, snowflake_layout)
    IS 'internal: the last id stamped at or before a time, or NULL';
COMMENT ON FUNCTION snowflake_instant(date) IS 'internal: a cast to timestamptz that cannot overflow';
COMMENT ON FUNCTION snowflake_instant(timestamp) IS 'internal: a cast to timestamptz that cannot overflow';
