-- The view snowflake_status.

CREATE FUNCTION snowflake_internal.counters(OUT shard integer, OUT tick interval, OUT sequence_bits integer,
        OUT last_ts timestamptz, OUT lead interval, OUT throttled bigint)
    RETURNS SETOF record AS 'MODULE_PATHNAME', 'snowflake_counters' LANGUAGE C VOLATILE PARALLEL RESTRICTED;
COMMENT ON FUNCTION snowflake_internal.counters IS 'internal: the rows of snowflake_status';

CREATE VIEW @extschema@.snowflake_status AS SELECT * FROM snowflake_internal.counters();
COMMENT ON VIEW @extschema@.snowflake_status IS 'the counters that this database has used since the server started';
