-- The schema snowflake_internal, and the relations in which the library keeps its state.
--
-- They are materialized views, which dumps and logical replication do not copy and users cannot write to.  The
-- library reads and writes their pages directly, so the order and types of their columns must never change.  Each
-- is defined as its own contents, so that REFRESH loses nothing.

-- Never IF NOT EXISTS: a schema that someone else made must stop us.
CREATE SCHEMA snowflake_internal;
COMMENT ON SCHEMA snowflake_internal IS 'internal: the helpers of the extension snowflake';

-- The record of the horizon has one row, which is blank at first.  beside_1_0 says that the sequence
-- snowflake_horizon may be ahead of the record, because release 1.0 wrote it last.
CREATE FUNCTION snowflake_internal.horizon_row(OUT limit_ms bigint, OUT excused_ms bigint,
        OUT system_identifier bigint, OUT timeline bigint, OUT citus_group bigint, OUT in_use boolean,
        OUT beside_1_0 boolean)
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
    AS 'TABLE snowflake_internal.horizon UNION ALL SELECT 0, 0, 0, 0, 0, false, false';
CREATE MATERIALIZED VIEW snowflake_internal.horizon USING heap AS SELECT * FROM horizon_row();

-- Fill in that row.  The function is dropped at once, since no user may do this.
CREATE FUNCTION snowflake_internal.start_record(after_1_0 boolean) RETURNS void
    AS 'MODULE_PATHNAME', 'snowflake_start_record' LANGUAGE C STRICT;
SELECT start_record(after_1_0 => false);
DROP FUNCTION start_record;

-- The shards that were claimed and released, and in which database that was.
CREATE FUNCTION snowflake_internal.claim_rows(OUT system_identifier bigint, OUT database oid,
        OUT database_name name, OUT citus_group integer, OUT is_copy boolean, OUT keeps_rest boolean,
        OUT claimed integer[], OUT released integer[])
    RETURNS SETOF record
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
    AS 'TABLE snowflake_internal.claims';
CREATE MATERIALIZED VIEW snowflake_internal.claims USING heap AS SELECT * FROM claim_rows();

-- A restore may already have made the schema snowflake_claims, which marks this database as a copy.  See to it that
-- only the database's owner can drop that.
CREATE FUNCTION snowflake_internal.secure_mark() RETURNS void
    AS 'MODULE_PATHNAME', 'snowflake_secure_mark' LANGUAGE C;
SELECT secure_mark();
DROP FUNCTION secure_mark;

-- The latest lease of each shard.
CREATE FUNCTION snowflake_internal.lease_rows(OUT shard integer, OUT lessee oid, OUT timeline bigint,
        OUT from_ms bigint, OUT until_ms bigint, OUT free_ms bigint)
    RETURNS SETOF record
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
    AS 'TABLE snowflake_internal.leases';
CREATE MATERIALIZED VIEW snowflake_internal.leases USING heap AS SELECT * FROM lease_rows();
