-- The horizon, and the functions that move it.

CREATE SEQUENCE snowflake_horizon AS bigint MINVALUE 0 MAXVALUE 10000000000000000;
COMMENT ON SEQUENCE snowflake_horizon IS 'no id has been stamped later than this time, in Unix milliseconds';
SELECT pg_catalog.pg_extension_config_dump('snowflake_horizon', '');

CREATE FUNCTION snowflake_advance(id bigint, layout snowflake_layout DEFAULT 'instagram', force boolean DEFAULT false)
    RETURNS void AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION snowflake_advance(bigint, snowflake_layout, boolean)
    IS 'stamp all later ids in a later tick than this id';

CREATE FUNCTION snowflake_rewind() RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION snowflake_rewind()
    IS 'return to the clock after it ran far ahead; ids issued meanwhile may repeat';
