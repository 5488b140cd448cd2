-- Following a table by id.  src/generator/README says how.

CREATE FUNCTION @extschema@.settled_id(
        layout @extschema@.snowflake_layout DEFAULT snowflake_internal.assumed('instagram')) RETURNS bigint
    AS 'MODULE_PATHNAME', 'snowflake_settled_id' LANGUAGE C STABLE PARALLEL UNSAFE
    SUPPORT snowflake_internal.layout_support;
COMMENT ON FUNCTION @extschema@.settled_id(@extschema@.snowflake_layout)
    IS 'every row with a smaller id that will ever commit is visible to this statement';

-- For bound schemas: see bound_functions.sql.
CREATE FUNCTION snowflake_internal.bound_settled_id(bound_layout @extschema@.snowflake_layout) RETURNS bigint
    LANGUAGE sql STABLE
    RETURN @extschema@.settled_id(bound_layout);

-- The open transactions that have drawn an id, if settled_id() has been called since the server started.
CREATE FUNCTION snowflake_internal.holds(OUT pid integer, OUT prepared xid, OUT age interval) RETURNS SETOF record
    AS 'MODULE_PATHNAME', 'snowflake_holds' LANGUAGE C VOLATILE PARALLEL UNSAFE;
