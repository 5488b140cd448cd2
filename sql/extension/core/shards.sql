-- Who holds a shard: claims, leases, and the view of both.

-- src/generator/claims.c and lease_rows.c write these two.  Each is defined as itself, so
-- that REFRESH loses nothing.
CREATE FUNCTION snowflake_internal.claim_rows(OUT system_identifier bigint, OUT database oid,
        OUT database_name name, OUT citus_group integer, OUT is_copy boolean, OUT keeps_rest boolean,
        OUT claimed integer[], OUT released integer[])
    RETURNS SETOF record LANGUAGE sql SET search_path = pg_catalog, pg_temp AS 'TABLE snowflake_internal.claims';
COMMENT ON FUNCTION snowflake_internal.claim_rows IS 'internal: the claims as they stand';

CREATE MATERIALIZED VIEW snowflake_internal.claims USING heap AS SELECT * FROM snowflake_internal.claim_rows();
COMMENT ON MATERIALIZED VIEW snowflake_internal.claims IS 'internal: the shards that were claimed and released, and where';

-- If the mark of a copy is here already, see to it that only the database's owner can drop it.
CREATE FUNCTION snowflake_internal.secure_mark() RETURNS void AS 'MODULE_PATHNAME', 'snowflake_secure_mark' LANGUAGE C;
SELECT snowflake_internal.secure_mark();
DROP FUNCTION snowflake_internal.secure_mark;

CREATE FUNCTION snowflake_internal.lease_rows(OUT shard integer, OUT lessee oid, OUT timeline bigint,
        OUT from_ms bigint, OUT until_ms bigint, OUT free_ms bigint)
    RETURNS SETOF record LANGUAGE sql SET search_path = pg_catalog, pg_temp AS 'TABLE snowflake_internal.leases';
COMMENT ON FUNCTION snowflake_internal.lease_rows IS 'internal: the leases as they stand';

CREATE MATERIALIZED VIEW snowflake_internal.leases USING heap AS SELECT * FROM snowflake_internal.lease_rows();
COMMENT ON MATERIALIZED VIEW snowflake_internal.leases IS 'internal: the latest lease of each shard';

CREATE FUNCTION snowflake_internal.shard_ranges(OUT first_shard integer, OUT last_shard integer, OUT state text,
        OUT valid_from timestamptz, OUT valid_until timestamptz, OUT lessee oid)
    RETURNS SETOF record AS 'MODULE_PATHNAME', 'snowflake_shard_ranges' LANGUAGE C VOLATILE PARALLEL RESTRICTED;
COMMENT ON FUNCTION snowflake_internal.shard_ranges IS 'internal: the rows of snowflake_shards';

CREATE VIEW @extschema@.snowflake_shards AS
    SELECT first_shard, last_shard, state, valid_from, valid_until, pg_get_userbyid(lessee) AS lessee
    FROM snowflake_internal.shard_ranges() ORDER BY first_shard;
COMMENT ON VIEW @extschema@.snowflake_shards IS 'the shards that this database holds, has released or has leased out';
GRANT SELECT ON @extschema@.snowflake_shards TO PUBLIC;

CREATE FUNCTION @extschema@.snowflake_claim(shards text, after timestamptz DEFAULT NULL, force boolean DEFAULT false)
    RETURNS void AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION @extschema@.snowflake_claim(text, timestamptz, boolean)
    IS 'hold these shards, and stamp ids later than "after"';

-- A result that is INOUT with a default can be left out of the CALL.
CREATE PROCEDURE @extschema@.snowflake_release(shards text, INOUT handover timestamptz DEFAULT NULL)
    AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON PROCEDURE @extschema@.snowflake_release(text, timestamptz)
    IS 'hold these shards no more; none of their ids was stamped later than the handover';

CREATE PROCEDURE @extschema@.snowflake_lease(pool text, duration interval, INOUT shard integer DEFAULT NULL,
        INOUT valid_from timestamptz DEFAULT NULL, INOUT valid_until timestamptz DEFAULT NULL)
    AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON PROCEDURE @extschema@.snowflake_lease(text, interval, integer, timestamptz, timestamptz)
    IS 'lend a free shard of the pool to a generator outside the database';

CREATE PROCEDURE @extschema@.snowflake_renew_lease(shard integer, valid_from timestamptz, duration interval,
        INOUT valid_until timestamptz DEFAULT NULL)
    AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON PROCEDURE @extschema@.snowflake_renew_lease(integer, timestamptz, interval, timestamptz)
    IS 'extend a lease, unless its shard has gone to someone else';

CREATE PROCEDURE @extschema@.snowflake_end_lease(shard integer, valid_from timestamptz, last_used timestamptz)
    AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON PROCEDURE @extschema@.snowflake_end_lease(integer, timestamptz, timestamptz) IS 'free a leased shard early';

-- Leasing needs a grant, which the database's owner can give.
REVOKE ALL ON PROCEDURE @extschema@.snowflake_lease(text, interval, integer, timestamptz, timestamptz),
    @extschema@.snowflake_renew_lease(integer, timestamptz, interval, timestamptz),
    @extschema@.snowflake_end_lease(integer, timestamptz, timestamptz) FROM PUBLIC;
GRANT EXECUTE ON PROCEDURE @extschema@.snowflake_lease(text, interval, integer, timestamptz, timestamptz),
    @extschema@.snowflake_renew_lease(integer, timestamptz, interval, timestamptz),
    @extschema@.snowflake_end_lease(integer, timestamptz, timestamptz) TO pg_database_owner WITH GRANT OPTION;
