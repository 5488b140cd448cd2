-- The schema for the helpers, and the sequence that dumps carry.

-- Never IF NOT EXISTS: a schema that someone else made must stop us.
CREATE SCHEMA snowflake_internal;
COMMENT ON SCHEMA snowflake_internal IS 'internal: the helpers of the extension snowflake';

-- A dump carries this sequence, so a restored database stamps its ids later than those of its source.
CREATE SEQUENCE snowflake_horizon AS bigint MINVALUE 0 MAXVALUE 10000000000000000;
COMMENT ON SEQUENCE snowflake_horizon IS 'no id has been stamped later than this time, in Unix milliseconds';
SELECT pg_catalog.pg_extension_config_dump('snowflake_horizon', '');
