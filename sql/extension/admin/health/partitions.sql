-- The findings of snowflake_health for a table that is partitioned by time.  Spans of ids are ranges of numeric, since
-- the end of the last one is no bigint.

-- Whether the first partition key of a table is this column, or its get_ts().
CREATE FUNCTION snowflake_internal.is_keyed_by_time(relid oid, attname name) RETURNS boolean
    AS 'MODULE_PATHNAME', 'snowflake_is_keyed_by_time' LANGUAGE C STABLE STRICT PARALLEL SAFE;

-- The ids that have a partition of this table, other than the DEFAULT one.
CREATE FUNCTION snowflake_internal.covered_ids(relid oid, key name) RETURNS nummultirange
    LANGUAGE sql STABLE STRICT
    RETURN (SELECT coalesce(range_agg(ids), '{}') FROM partitions_of(relid, key));

-- The ids that the tables above let through to this one.
CREATE FUNCTION snowflake_internal.routed_ids(relid regclass, key name) RETURNS nummultirange
    LANGUAGE sql STABLE STRICT
BEGIN ATOMIC
    SELECT coalesce(range_intersect_agg(
        CASE WHEN EXISTS (SELECT FROM pg_partitioned_table WHERE partrelid = inhparent AND partdefid = inhrelid)
             THEN '{(,)}' - covered_ids(inhparent, key)
             ELSE multirange(numrange(first_id, last_id::numeric + 1))
        END), '{(,)}')
    FROM pg_inherits, partition_span(inhrelid, key)
    WHERE inhrelid = ANY (ARRAY(SELECT pg_partition_ancestors(relid)));
END;

-- The most urgent span that has no partition, of those that begin within a day of the clock or of the next id.  It is
-- cut off after a week.  "is_due" says that the next id is in it, and "meets_other" that a partition follows it.
CREATE FUNCTION snowflake_internal.partition_gap(relid regclass, g generating)
    RETURNS TABLE (ids numrange, is_due boolean, meets_other boolean)
    LANGUAGE sql ROWS 1 SET search_path FROM CURRENT
BEGIN ATOMIC
    WITH coming AS (
        SELECT range_agg(ids_between(since, since + '24 hours', g.layout)) AS days,
            range_agg(ids_between(since, date_trunc('day', since, 'UTC') + '168 hours', g.layout)) AS weeks,
            array_agg(lower(ids_between(since, 'infinity', g.layout))) FILTER (WHERE is_next) AS next_ids
        FROM coming_stamps(g.layout, g.shard),
            LATERAL (VALUES (now(), false), (coalesce(own, earliest), true), (coalesce(own, latest), true))
                times (since, is_next)
        WHERE since IS NOT NULL
    )
    SELECT gap, coalesce(gap @> ANY (next_ids), false) AS is_due, covered @> upper(gap)
    FROM coming,
        layout_info(g.layout),
        covered_ids(relid, g.attname) covered,
        unnest(weeks * routed_ids(relid, g.attname)
               * multirange(numrange(NULL, last_id(last_ts, g.layout)::numeric + 1)) - covered) gap
    WHERE gap && days AND epoch <= now()
    ORDER BY is_due DESC, gap
    LIMIT 1;
END;

-- A table below that generates no ids of its own gets them from this one, and so is reported with it.
CREATE FUNCTION snowflake_internal.partition_findings(g generating)
    RETURNS TABLE (severity text, problem text, hint text)
    LANGUAGE sql STABLE ROWS 1
BEGIN ATOMIC
    SELECT CASE WHEN is_due AND partdefid = 0 THEN 'error' ELSE 'warning' END,
        format('no partition by time%s takes its ids from %s UTC',
               CASE WHEN member <> g.relid THEN format(' of %s', member) END,
               to_char(starts AT TIME ZONE 'UTC', 'YYYY-MM-DD HH24:MI')),
        CASE WHEN id_range_key(member) = g.attname AND g.relnamespace <> pg_my_temp_schema() THEN
            format('Run SELECT %s.snowflake_maintain_partitions(%L::regclass, %L::interval%s), '
                   'or with the step and time zone of its partitions, and schedule that.',
                   extension_schema(), member, '1 day',
                   CASE WHEN member <> g.relid THEN ', layout => ' || layout_literal(g.layout::text) END)
        ELSE
            for_owner(g, format(
                'Run CREATE TABLE a new name PARTITION OF %s FOR VALUES FROM (%s%4$s) TO (%3$s%4$s), '
                'or with wider bounds.%5$s',
                member,
                CASE partattrs[0] WHEN 0 THEN quote_literal(starts) ELSE lower(ids)::text END,
                CASE partattrs[0] WHEN 0 THEN quote_literal(ends)
                                  ELSE least(upper(ids), 9223372036854775807)::text END,
                repeat(', MINVALUE', partnatts - 1),
                CASE WHEN partdefid <> 0 THEN ' Begin after the last row of the DEFAULT partition.' END))
        END
    FROM (SELECT partrelid::regclass AS member, partdefid, partattrs, partnatts
          FROM pg_partitioned_table
          WHERE g.relkind = 'p' AND partrelid = ANY (ARRAY(SELECT hierarchy(g.relid)))
            AND partstrat = 'r' AND is_keyed_by_time(partrelid, g.attname)
            AND (partrelid = g.relid OR NOT EXISTS (
                SELECT FROM column_defaults(partrelid, g.attname) WHERE relid = partrelid AND layout IS NOT NULL))
          OFFSET 0) ranged,
        partition_gap(member, g),
        -- The bound of a partition that follows may lie anywhere in the last tick.
        LATERAL (SELECT time_of(lower(ids)::bigint, g.layout) AS starts,
                     time_of((upper(ids) - 1)::bigint, g.layout)
                         + CASE WHEN meets_other THEN '1 microsecond' ELSE (layout_info(g.layout)).tick END AS ends
                ) times;
END;
