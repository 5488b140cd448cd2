-- Our own copy of the horizon.  src/horizon/store.c changes its one row in place.

CREATE FUNCTION snowflake_internal.horizon_row(OUT limit_ms bigint, OUT excused_ms bigint,
        OUT system_identifier bigint, OUT timeline bigint, OUT citus_group bigint, OUT in_use boolean,
        OUT beside_1_0 boolean)
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
    AS 'TABLE snowflake_internal.horizon UNION ALL SELECT 0, 0, 0, 0, 0, false, false';
COMMENT ON FUNCTION snowflake_internal.horizon_row IS 'internal: the row as it stands, or a blank one, so that REFRESH loses nothing';

CREATE MATERIALIZED VIEW snowflake_internal.horizon USING heap AS SELECT * FROM snowflake_internal.horizon_row();
COMMENT ON MATERIALIZED VIEW snowflake_internal.horizon IS 'internal: the horizon, where other tools do not write';
GRANT SELECT ON snowflake_internal.horizon TO PUBLIC;

-- The script calls this, and drops it.
CREATE FUNCTION snowflake_internal.start_record(after_1_0 boolean) RETURNS void
    AS 'MODULE_PATHNAME', 'snowflake_start_record' LANGUAGE C STRICT;
