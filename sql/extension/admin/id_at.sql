-- Ids for rows from the past.

CREATE FUNCTION @extschema@.snowflake_id_at("table" regclass, "column" text, ts timestamptz,
        shard bigint DEFAULT omitted_shard()) RETURNS bigint
    AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION @extschema@.snowflake_id_at(regclass, text, timestamptz, bigint)
    IS 'an id with a time in the past, which no row of the table has';

-- Users' dumps name this.  The layout is the column's, whichever schema the call goes through.
CREATE FUNCTION snowflake_internal.bound_snowflake_id_at("table" regclass, "column" text, ts timestamptz,
        shard bigint DEFAULT omitted_shard(), bound_layout @extschema@.snowflake_layout DEFAULT NULL) RETURNS bigint
    LANGUAGE sql VOLATILE
    RETURN @extschema@.snowflake_id_at("table", "column", ts, shard);
