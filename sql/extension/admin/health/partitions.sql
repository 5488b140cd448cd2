-- The findings of snowflake_health for a table that is partitioned by time.

-- The first span that begins in the coming day and has no partition, cut off after a week.  A table that is itself a
-- range of time answers only for its own part of that day.  The ranges are numeric, since last_id + 1 can overflow.
CREATE OR REPLACE FUNCTION snowflake_internal.missing_partition(g generating)
    RETURNS TABLE (starts timestamptz, ends timestamptz, bounds text, has_default boolean)
    LANGUAGE sql STABLE PARALLEL SAFE ROWS 1
BEGIN ATOMIC
    SELECT starts, ends,
        CASE partattrs[0]
            WHEN g.attnum THEN format('FROM (%s) TO (%s)', lower(gap), upper(gap))
            ELSE format('FROM (%L) TO (%L)', starts, ends)
        END,
        partdefid <> 0
    FROM pg_partitioned_table,
        LATERAL (SELECT coalesce(range_agg(numrange(first_id, last_id + 1.0)), '{}') AS covered
                 FROM pg_inherits, partition_span(inhrelid, g.attname)
                 WHERE inhparent = g.relid AND first_id IS NOT NULL) partitions,
        partition_span(g.relid, g.attname) own,
        LATERAL (SELECT numrange(first_id(now(), g.layout), first_id(now() + '1 day', g.layout)) AS day,
                     numrange(first_id(now(), g.layout),
                              first_id(date_trunc('day', now(), 'UTC') + '168 hours', g.layout))
                         * numrange(own.first_id, own.last_id + 1.0) AS week) coming,
        LATERAL (SELECT int8range(lower(part)::bigint, upper(part)::bigint) AS gap
                 FROM unnest(multirange(week) - covered) part
                 WHERE part && day
                 LIMIT 1) earliest,
        LATERAL (SELECT (bound_decode_id(lower(gap), g.layout)).ts AS starts,
                     (bound_decode_id(upper(gap), g.layout)).ts AS ends) times
    WHERE partrelid = g.relid AND partstrat = 'r'
      AND (partattrs[0] = g.attnum OR NOT isempty(covered))
      AND (SELECT last_ts FROM layout_info(g.layout)) > now() + '8 days';
END;

CREATE FUNCTION snowflake_internal.partition_findings(g generating)
    RETURNS TABLE (severity text, problem text, hint text)
    LANGUAGE sql STABLE ROWS 1
BEGIN ATOMIC
    SELECT CASE WHEN has_default OR starts > now() THEN 'warning' ELSE 'error' END,
        format('no partition by time takes its ids from %s UTC',
               to_char(starts AT TIME ZONE 'UTC', 'YYYY-MM-DD HH24:MI')),
        CASE WHEN id_range_key(g.relid) = g.attname THEN
            format('Run SELECT %s.snowflake_maintain_partitions(%L::regclass, %L::interval), '
                   'or with the step and time zone of its partitions, and schedule that.',
                   extension_schema(), g.relid::regclass, '1 day')
        ELSE
            for_owner(g, format(
                'Run CREATE TABLE a new name PARTITION OF %s FOR VALUES %s, or with wider bounds.%s',
                g.relid::regclass, bounds,
                CASE WHEN has_default THEN ' Begin after the last row of the DEFAULT partition.' END))
        END
    FROM missing_partition(g)
    WHERE g.relkind = 'p';
END;
