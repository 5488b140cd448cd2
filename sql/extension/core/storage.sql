-- The relations in which the library keeps its state.
--
-- They are materialized views, which dumps and logical replication do not copy and users cannot write to.  The
-- library reads and writes their pages directly, so the order and types of their columns must never change.
-- One that starts with a row is filled by REFRESH, which change streams leave out.

\ir refreshing.sql

-- The record of the horizon has one row, which is blank at first.  beside_1_0 says that the sequence
-- snowflake_horizon may be ahead of the record, because release 1.0 wrote it last.
CREATE MATERIALIZED VIEW snowflake_internal.horizon USING heap AS SELECT * FROM horizon_row() WITH NO DATA;
REFRESH MATERIALIZED VIEW snowflake_internal.horizon;

-- Fill in that row.  The function is dropped at once, since no user may do this.
CREATE FUNCTION snowflake_internal.start_record(after_1_0 boolean) RETURNS void
    AS 'MODULE_PATHNAME', 'snowflake_start_record' LANGUAGE C STRICT;
SELECT start_record(after_1_0 => false);
DROP FUNCTION start_record;

-- The shards that were claimed and released, and in which database that was.
CREATE MATERIALIZED VIEW snowflake_internal.claims USING heap AS SELECT * FROM claim_rows();

-- A restore may already have made the schema snowflake_claims, which marks this database as a copy.  See to it that
-- only the database's owner can drop that.
CREATE FUNCTION snowflake_internal.secure_mark() RETURNS void
    AS 'MODULE_PATHNAME', 'snowflake_secure_mark' LANGUAGE C;
SELECT secure_mark();
DROP FUNCTION secure_mark;

-- The latest lease of each shard.
CREATE MATERIALIZED VIEW snowflake_internal.leases USING heap AS SELECT * FROM lease_rows();
