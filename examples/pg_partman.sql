-- Daily partitions on the id with pg_partman 4 or 5, for those who run it already.  Run it with psql, after the README's
-- set-up, and then call partman.run_maintenance() from cron or pg_partman's background worker.
--
-- To pg_partman an id is a plain number, so a length of time is a number of ids: milliseconds, shifted past the shard
-- and sequence bits, by 23 in 'instagram' and 22 in 'twitter'.  Days count from the layout's epoch, so in the default
-- layout they begin at 21:07:01.721 UTC.  The column must be a bigint, and not the domain snowflake_id.
--
-- pg_partman follows max(id), and not the clock.  While nothing is inserted it neither makes nor drops a partition, so
-- after a pause of more than four days (its "premake") new rows land in the DEFAULT partition.  snowflake_health warns
-- a day before that.  It is tested with pg_partman 4.7 and 5.5.

\set ON_ERROR_STOP on

CREATE SCHEMA IF NOT EXISTS partman;
CREATE EXTENSION IF NOT EXISTS pg_partman SCHEMA partman;
CREATE TABLE events (id bigint PRIMARY KEY DEFAULT next_id(), note text) PARTITION BY RANGE (id);

-- Without a start, the partitions would begin at id 0, which is the epoch.
SELECT partman.create_parent('public.events', 'id', p_type => CASE WHEN extversion ~ '^4' THEN 'native' ELSE 'range' END,
    p_interval => (86400000::bigint << 23)::text, p_start_partition => min_id(now())::text)
FROM pg_extension
WHERE extname = 'pg_partman';

UPDATE partman.part_config SET retention = (30 * 86400000::bigint << 23)::text, retention_keep_table = false
WHERE parent_table = 'public.events';
