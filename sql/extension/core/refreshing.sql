-- The definitions of the materialized views in storage.sql.  Each is the view's own latest contents, whatever the
-- snapshot, so that REFRESH undoes nothing.

CREATE OR REPLACE FUNCTION snowflake_internal.latest_rows(of_view anyelement) RETURNS SETOF anyelement
    AS 'MODULE_PATHNAME', 'snowflake_latest_rows' LANGUAGE C;

-- The first row counts, so an empty view gets a blank one.
CREATE OR REPLACE FUNCTION snowflake_internal.horizon_row(OUT limit_ms bigint, OUT excused_ms bigint,
        OUT system_identifier bigint, OUT timeline bigint, OUT citus_group bigint, OUT in_use boolean,
        OUT beside_1_0 boolean)
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
    AS 'SELECT * FROM snowflake_internal.latest_rows(NULL::snowflake_internal.horizon)
        UNION ALL SELECT 0, 0, 0, 0, 0, false, false';

CREATE OR REPLACE FUNCTION snowflake_internal.claim_rows(OUT system_identifier bigint, OUT database oid,
        OUT database_name name, OUT citus_group integer, OUT is_copy boolean, OUT keeps_rest boolean,
        OUT claimed integer[], OUT released integer[])
    RETURNS SETOF record
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
    AS 'SELECT * FROM snowflake_internal.latest_rows(NULL::snowflake_internal.claims)';

CREATE OR REPLACE FUNCTION snowflake_internal.lease_rows(OUT shard integer, OUT lessee oid, OUT timeline bigint,
        OUT from_ms bigint, OUT until_ms bigint, OUT free_ms bigint)
    RETURNS SETOF record
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
    AS 'SELECT * FROM snowflake_internal.latest_rows(NULL::snowflake_internal.leases)';
