-- The view snowflake_columns.  Reading it runs nothing that a user wrote.

CREATE FUNCTION snowflake_internal.inspect_default(expression pg_node_tree,
        OUT shard integer, OUT layout @extschema@.snowflake_layout, OUT wrapper oid, OUT allowed boolean,
        OUT calls_current_shard boolean)
    AS 'MODULE_PATHNAME', 'snowflake_read_default' LANGUAGE C STABLE STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION snowflake_internal.inspect_default IS 'internal: what a DEFAULT generates ids for, or NULL';

CREATE FUNCTION snowflake_internal.fits_partition(relid oid, attnum smallint, id bigint) RETURNS boolean
    AS 'MODULE_PATHNAME', 'snowflake_fits_partition' LANGUAGE C STABLE STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION snowflake_internal.fits_partition IS 'internal: false if the shard of the id rules it out of a partition';

-- A column without a DEFAULT has its domain's.  A hypertable stands for its chunks, which only TimescaleDB alters.
CREATE VIEW snowflake_internal.generating AS
    SELECT c.oid AS relid, c.relnamespace, c.relkind, c.relispartition, a.attnum, a.attname, a.atttypid, a.atttypmod, found.*
    FROM pg_attribute a
    JOIN pg_class c ON c.oid = a.attrelid AND c.relkind IN ('r', 'p', 'f', 'v')
    JOIN pg_type t ON t.oid = a.atttypid
    LEFT JOIN pg_attrdef d ON d.adrelid = a.attrelid AND d.adnum = a.attnum,
    LATERAL (SELECT snowflake_internal.inspect_default(coalesce(d.adbin, t.typdefaultbin)) OFFSET 0) inspected (result),
    LATERAL (SELECT (result).*) found
    WHERE (a.atthasdef OR t.typdefaultbin IS NOT NULL) AND num_nonnulls(result) = 1
      AND (a.attinhcount = 0 OR c.relnamespace::regnamespace::text <> '_timescaledb_internal')
    OFFSET 0;
COMMENT ON VIEW snowflake_internal.generating IS 'internal: every column whose DEFAULT generates ids';
GRANT SELECT ON snowflake_internal.generating TO PUBLIC;

-- A numeric's modifier, less 4, has its precision in the high half and its scale in the low.  A negative scale reads as large.
CREATE FUNCTION snowflake_internal.is_too_narrow(typid oid, typmod integer, layout @extschema@.snowflake_layout) RETURNS boolean
    LANGUAGE sql STABLE PARALLEL SAFE
BEGIN ATOMIC
    SELECT base = ANY ('{int2,int4,float4}'::regtype[])
        OR base = 'float8'::regtype AND last_id > 1::bigint << 53
        OR base = 'numeric'::regtype AND modifier >= 0 AND (modifier >> 16) - (modifier & 65535) < length(last_id::text)
    FROM snowflake_internal.base_type(typid) base, greatest(typmod - 4, (SELECT typtypmod - 4 FROM pg_type WHERE oid = typid)) modifier,
        coalesce(snowflake_internal.last_id((snowflake_internal.layout_info(layout)).last_ts, layout), 9223372036854775807) last_id;
END;
COMMENT ON FUNCTION snowflake_internal.is_too_narrow IS 'internal: whether a type would refuse or round some ids of a layout';

-- A table whose schema has no next_id() may well use that of public, and a partition that of its parent.
CREATE FUNCTION snowflake_internal.other_bound_schema(wrapper oid, home oid, is_partition boolean) RETURNS SETOF regnamespace
    LANGUAGE sql STABLE PARALLEL SAFE ROWS 1
BEGIN ATOMIC
    SELECT pronamespace::regnamespace FROM pg_proc
    WHERE oid = wrapper AND proname = 'next_id' AND pronargs = 0 AND pronamespace <> home
      AND (pronamespace::regnamespace::text <> 'public' AND NOT is_partition
           OR EXISTS (SELECT FROM pg_proc WHERE (proname, proargtypes, pronamespace) = ('next_id', '', home)));
END;
COMMENT ON FUNCTION snowflake_internal.other_bound_schema IS 'internal: the schema whose next_id() a table uses, if that looks like a mistake';

-- "kind" orders the problems, and picks the hint in snowflake_health.
CREATE FUNCTION snowflake_internal.column_problems(g snowflake_internal.generating)
    RETURNS TABLE (kind text, problem text) LANGUAGE sql STABLE PARALLEL RESTRICTED ROWS 1
BEGIN ATOMIC
    SELECT '1 narrow', format('the column is %s, which is narrower than bigint', format_type(g.atttypid, nullif(g.atttypmod, -1)))
    WHERE CASE WHEN g.atttypid <> 'bigint'::regtype THEN snowflake_internal.is_too_narrow(g.atttypid, g.atttypmod, g.layout) END
    UNION ALL
    SELECT '2 narrow key', format('the foreign key %s.%I is narrower than bigint', l.relid, l.attname)
    FROM snowflake_internal.linked_columns(g.relid, g.attnum, false) l
    WHERE l.narrow AND NOT l.inherited AND (l.relid, l.attnum) <> (g.relid, g.attnum)
    UNION ALL
    SELECT '4 other schema', format('the DEFAULT is that of another bound schema, %s', other)
    FROM snowflake_internal.other_bound_schema(g.wrapper, g.relnamespace, g.relispartition) other
    UNION ALL
    SELECT found.*
    FROM snowflake_internal.layout_info(g.layout) info,
    LATERAL (SELECT g.shard::bigint >> info.shard_bits = 0) checked (shard_exists),
    LATERAL (
        SELECT '3 no such shard', format('shard %s is out of range for the layout', g.shard) WHERE NOT shard_exists
        UNION ALL
        SELECT '3 not allowed', format('shard %s is not allowed on this server', g.shard) WHERE shard_exists IS NOT FALSE AND NOT g.allowed
        UNION ALL
        SELECT '5 other partition', format('shard %s does not belong in this partition', g.shard)
        WHERE CASE WHEN g.relispartition AND shard_exists THEN NOT (
            snowflake_internal.fits_partition(g.relid, g.attnum, snowflake_internal.id_of(info.epoch, g.shard, 0, g.layout)) AND
            snowflake_internal.fits_partition(g.relid, g.attnum,
                snowflake_internal.id_of(info.last_ts, g.shard, (1 << info.sequence_bits) - 1, g.layout))) END
    ) found;
END;
COMMENT ON FUNCTION snowflake_internal.column_problems IS 'internal: what is wrong with a column that generates ids';

CREATE VIEW @extschema@.snowflake_columns AS
    SELECT relid::regclass AS table_name, attname AS column_name, shard, layout,
        (SELECT string_agg(problem, '; ' ORDER BY kind, problem COLLATE "C") FROM snowflake_internal.column_problems(g)) COLLATE "C" AS problem
    FROM snowflake_internal.generating g;
COMMENT ON VIEW @extschema@.snowflake_columns IS 'every column whose DEFAULT generates ids, and what is wrong with it';
