-- What shards.sql and storage.sql need so that no lease overlaps what comes after it.

CREATE PROCEDURE @extschema@.snowflake_hand_over(shards text, INOUT handover timestamptz DEFAULT NULL)
    AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON PROCEDURE @extschema@.snowflake_hand_over(text, timestamptz)
    IS 'release these shards, and lease them no more';

-- Note the timeline, so that the failovers after it can be counted.
CREATE FUNCTION snowflake_internal.start_leases() RETURNS void
    AS 'MODULE_PATHNAME', 'snowflake_start_leases' LANGUAGE C;
SELECT start_leases();
DROP FUNCTION start_leases;
