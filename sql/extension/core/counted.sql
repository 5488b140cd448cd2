-- Old serial values, in a column that now takes ids.

-- The values from 0 to just below this may have been counted by a sequence.
CREATE FUNCTION snowflake_internal.counted_end(layout @extschema@.snowflake_layout) RETURNS bigint
    AS 'MODULE_PATHNAME', 'snowflake_counted_end' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;

-- The planner puts the next three into a DELETE, UPDATE or MERGE.  SQL cannot call them, as it has no value for "key".

-- For a counted id or its time, the latest that it can stand for, unless "bound" is a plain number.  Any other value is
-- returned as it is.
CREATE FUNCTION snowflake_internal.at_youngest(key internal, value anyelement, bound bigint, "table" regclass,
        "column" smallint) RETURNS anyelement
    AS 'MODULE_PATHNAME', 'snowflake_at_youngest' LANGUAGE C STABLE;

CREATE FUNCTION snowflake_internal.refuse_counted_support(internal) RETURNS internal
    AS 'MODULE_PATHNAME', 'snowflake_refuse_counted_support' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;

-- An error if "is_misjudged" and the table has a counted row, and otherwise true.  "why" picks the hint.
CREATE FUNCTION snowflake_internal.refuse_counted(key internal, is_misjudged boolean, "table" regclass,
        "column" smallint, why smallint) RETURNS boolean
    AS 'MODULE_PATHNAME', 'snowflake_refuse_counted' LANGUAGE C VOLATILE
    SUPPORT snowflake_internal.refuse_counted_support;

-- The same, for where a volatile function will not do.  It passes over partitions that cannot be read.
CREATE FUNCTION snowflake_internal.refuse_any_counted(key internal, is_misjudged boolean, "table" regclass,
        "column" smallint, why smallint) RETURNS boolean
    AS 'MODULE_PATHNAME', 'snowflake_refuse_any_counted' LANGUAGE C STABLE
    SUPPORT snowflake_internal.refuse_counted_support;

-- Like the public decoders, this one must load the library in time for a connection's first statement.
ALTER FUNCTION snowflake_internal.bound_decode_id(bigint, @extschema@.snowflake_layout)
    SUPPORT snowflake_internal.layout_support;
