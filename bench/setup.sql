CREATE EXTENSION snowflake;
SELECT count(snowflake_bind_schema('bound' || shard, shard)) FROM generate_series(3000, 3100) shard;
\ir helpers.sql
