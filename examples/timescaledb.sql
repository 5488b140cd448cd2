-- A hypertable whose dimension is the id, with no timestamp column.  Run it with psql, after the README's set-up.
--
-- To TimescaleDB an id is a plain number, so a length of time is a number of ids: milliseconds, shifted past the shard
-- and sequence bits, by 23 in 'instagram' and 22 in 'twitter'.  Days count from the layout's epoch, so in the default
-- layout they begin at 21:07:01.721 UTC.  The column must be a bigint, and not the domain snowflake_id.
-- A range of get_ts(id) reads only the chunks that it touches.  It is tested with TimescaleDB 2.31.

\set ON_ERROR_STOP on

CREATE EXTENSION IF NOT EXISTS timescaledb;
CREATE TABLE readings (id bigint PRIMARY KEY DEFAULT next_id(), value real);
SELECT create_hypertable('readings', by_range('id', 86400000::bigint << 23));

-- This tells TimescaleDB which id is the present.
CREATE FUNCTION id_now() RETURNS bigint STABLE RETURN min_id(now());
SELECT set_integer_now_func('readings', 'id_now');

---- Retention

-- Run this from cron: the Apache edition refuses add_retention_policy.
SELECT drop_chunks('readings', older_than => min_id(now() - interval '7 days'));

---- A hypertable that you already have

-- snowflake_adopt converts its serial and identity columns, but refuses the dimension itself, since no old chunk would
-- take a new id.  Change that by hand.  Widen the chunks first, or each millisecond gets its own.
CREATE TABLE samples (id bigserial PRIMARY KEY);
SELECT create_hypertable('samples', by_range('id', 100000));
INSERT INTO samples DEFAULT VALUES;

SELECT set_chunk_time_interval('samples', 86400000::bigint << 23);
ALTER TABLE samples ALTER id SET DEFAULT next_id();
