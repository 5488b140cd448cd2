-- What keeps an omitted layout from being the wrong one.  src/safeguards/omitted_layout.c says how.

-- The DEFAULT of each argument "layout" is a call of this, which returns what it is given.
CREATE FUNCTION snowflake_internal.assumed(layout snowflake_layout) RETURNS snowflake_layout
    AS 'MODULE_PATHNAME', 'snowflake_assumed' LANGUAGE C STABLE STRICT PARALLEL SAFE;

-- The planner's support for each function that has such an argument.
CREATE FUNCTION snowflake_internal.layout_support(internal) RETURNS internal
    AS 'MODULE_PATHNAME', 'snowflake_layout_support' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
