-- The view snowflake_columns.  Reading it runs nothing that a user wrote.

CREATE FUNCTION snowflake_internal.inspect_default(expression pg_node_tree,
        OUT shard integer, OUT layout @extschema@.snowflake_layout, OUT wrapper oid, OUT allowed boolean)
    AS 'MODULE_PATHNAME', 'snowflake_read_default' LANGUAGE C STABLE STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION snowflake_internal.inspect_default IS 'internal: what a DEFAULT generates ids for, or NULL';

CREATE FUNCTION snowflake_internal.fits_partition(relid oid, attnum smallint, id bigint) RETURNS boolean
    AS 'MODULE_PATHNAME', 'snowflake_fits_partition' LANGUAGE C STABLE STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION snowflake_internal.fits_partition IS 'internal: false if the shard of the id rules it out of a partition';

CREATE FUNCTION snowflake_internal.base_type(typid oid) RETURNS regtype
    LANGUAGE sql STABLE STRICT PARALLEL SAFE
BEGIN ATOMIC
    WITH RECURSIVE chain (type, base) AS (
        SELECT oid, typbasetype FROM pg_type WHERE oid = typid
        UNION ALL
        SELECT oid, typbasetype FROM pg_type JOIN chain ON oid = base)
    SELECT type FROM chain WHERE base = 0;
END;
COMMENT ON FUNCTION snowflake_internal.base_type IS 'internal: the type under any number of domains';

-- A narrow column that is inherited can only be widened through its parent, so with
-- "upward" the parent, and through it the siblings, are linked as well.
CREATE FUNCTION snowflake_internal.linked_columns(start_table oid, start_column smallint, upward boolean)
    RETURNS TABLE (relid regclass, attnum smallint, attname name, narrow boolean, inherited boolean)
    LANGUAGE sql STABLE STRICT PARALLEL SAFE ROWS 3
BEGIN ATOMIC
    WITH RECURSIVE linked (relid, attnum) AS (
        SELECT start_table, start_column
        UNION
        SELECT neighbour.*
        FROM linked
        JOIN pg_attribute a ON a.attrelid = linked.relid AND a.attnum = linked.attnum,
        LATERAL (
            SELECT fk.conrelid, fk.conkey[array_position(fk.confkey, a.attnum)]
            FROM pg_depend d JOIN pg_constraint fk ON fk.oid = d.objid
            WHERE (d.refclassid, d.refobjid, d.refobjsubid) = ('pg_class'::regclass, a.attrelid, a.attnum)
              AND d.classid = 'pg_constraint'::regclass
              AND fk.confrelid = a.attrelid AND a.attnum = ANY (fk.confkey)
            UNION ALL
            SELECT child.attrelid, child.attnum
            FROM pg_inherits JOIN pg_attribute child ON child.attrelid = inhrelid
            WHERE inhparent = a.attrelid AND child.attname = a.attname
            UNION ALL
            SELECT parent.attrelid, parent.attnum
            FROM pg_inherits JOIN pg_attribute parent ON parent.attrelid = inhparent
            WHERE inhrelid = a.attrelid AND parent.attname = a.attname
              AND upward AND a.attlen IN (2, 4)
        ) neighbour)
    SELECT a.attrelid, a.attnum, a.attname, a.attlen IN (2, 4), a.attinhcount > 0
    FROM linked JOIN pg_attribute a ON a.attrelid = linked.relid AND a.attnum = linked.attnum;
END;
COMMENT ON FUNCTION snowflake_internal.linked_columns IS 'internal: a column, and all that take its values by foreign key or inheritance';

CREATE OR REPLACE VIEW @extschema@.snowflake_columns AS
WITH generating AS MATERIALIZED (
    SELECT c.oid AS relid, c.relnamespace, c.relispartition, a.attnum, a.attname, a.atttypid, found.*
    FROM pg_attribute a
    JOIN pg_class c ON c.oid = a.attrelid AND c.relkind IN ('r', 'p', 'f', 'v')
    JOIN pg_type t ON t.oid = a.atttypid
    LEFT JOIN pg_attrdef d ON d.adrelid = a.attrelid AND d.adnum = a.attnum,
    LATERAL (SELECT snowflake_internal.inspect_default(coalesce(d.adbin, t.typdefaultbin)) OFFSET 0) inspected (result),
    LATERAL (SELECT (result).*) found
    WHERE (a.atthasdef OR t.typdefaultbin IS NOT NULL) AND num_nonnulls(result) = 1)
SELECT g.relid::regclass AS table_name, g.attname AS column_name, g.shard, g.layout,
    nullif(concat_ws('; ',
        CASE WHEN snowflake_internal.base_type(g.atttypid) = ANY ('{int2,int4,float4,float8}'::regtype[]) THEN
            format('the column is %s, which is narrower than bigint', g.atttypid::regtype) END,
        (SELECT string_agg(format('the foreign key %s.%I is narrower than bigint', l.relid, l.attname),
                           '; ' ORDER BY l.relid::text, l.attname)
         FROM snowflake_internal.linked_columns(g.relid, g.attnum, false) l
         WHERE l.narrow AND NOT l.inherited AND (l.relid, l.attnum) <> (g.relid, g.attnum)),
        CASE WHEN NOT shard_exists THEN format('shard %s is out of range for the layout', g.shard)
             WHEN NOT g.allowed THEN format('shard %s is not allowed on this server', g.shard) END,
        (SELECT CASE WHEN proname = 'next_id' AND pronargs = 0 AND pronamespace <> g.relnamespace
                      AND pronamespace::regnamespace::text <> 'public'
                THEN format('the DEFAULT is that of another bound schema, %s', pronamespace::regnamespace) END
         FROM pg_proc WHERE oid = g.wrapper),
        CASE WHEN g.relispartition AND shard_exists THEN
            CASE WHEN NOT (snowflake_internal.fits_partition(g.relid, g.attnum,
                               snowflake_internal.make_id(info.epoch, g.shard, 0, g.layout))
                       AND snowflake_internal.fits_partition(g.relid, g.attnum,
                               snowflake_internal.make_id(info.last_ts, g.shard, (1 << info.sequence_bits) - 1, g.layout)))
                 THEN format('shard %s does not belong in this partition', g.shard) END END
    ), '') AS problem
FROM generating g,
    snowflake_internal.layout_info(g.layout) info,
    LATERAL (SELECT g.shard::bigint >> info.shard_bits = 0) checked (shard_exists);
COMMENT ON VIEW @extschema@.snowflake_columns IS 'every column whose DEFAULT generates ids, and what is wrong with it';
