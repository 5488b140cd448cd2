-- Old serial values, in a column that now takes ids.

-- The values from 0 to just below this may have been counted by a sequence.
CREATE FUNCTION snowflake_internal.counted_end(layout @extschema@.snowflake_layout) RETURNS bigint
    AS 'MODULE_PATHNAME', 'snowflake_counted_end' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
