-- Questions to the catalogs that several features ask.
--
-- Some are asked once for each of thousands of partitions or schemas.  Where nearly all rows of a
-- catalog name one parent, the planner would read it whole each time, so those insist on an index,
-- and OFFSET 0 or an array keeps such estimates out of their joins.

-- Fenced off, or stale statistics could have each call read all that one catalog depends on.
CREATE FUNCTION snowflake_internal.dependents(catalog regclass, object oid) RETURNS SETOF pg_depend
    LANGUAGE sql STABLE PARALLEL SAFE
BEGIN ATOMIC
    SELECT * FROM pg_depend WHERE refclassid = catalog AND refobjid = object OFFSET 0;
END;
COMMENT ON FUNCTION snowflake_internal.dependents IS 'internal: the rows of pg_depend that refer to an object';

CREATE FUNCTION snowflake_internal.functions_in(namespace oid) RETURNS SETOF pg_proc
    LANGUAGE sql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT * FROM pg_proc WHERE oid = ANY (ARRAY(
        SELECT objid FROM snowflake_internal.dependents('pg_namespace', namespace) WHERE classid = 'pg_proc'::regclass))
$$;
COMMENT ON FUNCTION snowflake_internal.functions_in IS 'internal: the functions of a schema, found without reading the others';

CREATE FUNCTION snowflake_internal.tables_in(namespace oid) RETURNS SETOF oid
    LANGUAGE sql STABLE PARALLEL SAFE ROWS 10
BEGIN ATOMIC
    SELECT oid FROM pg_class WHERE relkind IN ('r', 'p') AND oid = ANY (ARRAY(
        SELECT objid FROM snowflake_internal.dependents('pg_namespace', namespace) WHERE classid = 'pg_class'::regclass));
END;
COMMENT ON FUNCTION snowflake_internal.tables_in IS 'internal: the tables of a schema, found without reading the others';

CREATE FUNCTION snowflake_internal.is_users(catalog regclass, object oid) RETURNS boolean
    LANGUAGE sql STABLE STRICT PARALLEL SAFE
    RETURN object >= 16384 AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = catalog AND objid = object AND deptype = 'e');
COMMENT ON FUNCTION snowflake_internal.is_users IS 'internal: whether an object is neither the server''s nor an extension''s';

CREATE FUNCTION snowflake_internal.hierarchy(root regclass) RETURNS SETOF regclass
    LANGUAGE sql STABLE STRICT PARALLEL SAFE ROWS 3 SET enable_seqscan = off SET jit = off
BEGIN ATOMIC
    WITH RECURSIVE tree (relid) AS (
        SELECT root::oid UNION SELECT unnest(ARRAY(SELECT inhrelid FROM pg_inherits WHERE inhparent = relid)) FROM tree)
    SELECT relid FROM tree;
END;
COMMENT ON FUNCTION snowflake_internal.hierarchy IS 'internal: a table, and all that inherit from it';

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
    LANGUAGE sql STABLE STRICT PARALLEL SAFE ROWS 3 SET enable_seqscan = off SET jit = off
BEGIN ATOMIC
    WITH RECURSIVE linked (relid, attnum) AS (
        SELECT start_table, start_column
        UNION
        SELECT neighbour.*
        FROM linked, LATERAL (SELECT attrelid, attnum, attname, attlen FROM pg_attribute WHERE attrelid = linked.relid AND attnum = linked.attnum OFFSET 0) a,
        LATERAL (
            SELECT fk.conrelid, fk.conkey[array_position(fk.confkey, a.attnum)]
            FROM snowflake_internal.dependents('pg_class', a.attrelid) d,
                LATERAL (SELECT conrelid, conkey, confrelid, confkey FROM pg_constraint WHERE oid = d.objid OFFSET 0) fk
            WHERE d.classid = 'pg_constraint'::regclass AND d.refobjsubid = a.attnum
              AND fk.confrelid = a.attrelid AND a.attnum = ANY (fk.confkey)
            UNION ALL
            SELECT kin.*
            FROM unnest(ARRAY(SELECT inhrelid FROM pg_inherits WHERE inhparent = a.attrelid
                              UNION ALL
                              SELECT inhparent FROM pg_inherits WHERE inhrelid = a.attrelid AND upward AND a.attlen IN (2, 4))) relative (oid),
                LATERAL (SELECT attrelid, attnum FROM pg_attribute WHERE attrelid = relative.oid AND attname = a.attname OFFSET 0) kin
        ) neighbour)
    SELECT a.attrelid, a.attnum, a.attname, a.attlen IN (2, 4), a.attinhcount > 0
    FROM linked, LATERAL (SELECT attrelid, attnum, attname, attlen, attinhcount FROM pg_attribute
                          WHERE attrelid = linked.relid AND attnum = linked.attnum OFFSET 0) a;
END;
COMMENT ON FUNCTION snowflake_internal.linked_columns IS 'internal: a column, and all that take its values by foreign key or inheritance';

CREATE FUNCTION snowflake_internal.partition_span(partition oid, attname name, OUT first_id bigint, OUT last_id bigint)
    AS 'MODULE_PATHNAME', 'snowflake_partition_span' LANGUAGE C STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION snowflake_internal.partition_span IS 'internal: the ids that a partition by time takes, or NULL';

CREATE FUNCTION snowflake_internal.id_range_key(relid oid) RETURNS name
    LANGUAGE sql STABLE STRICT PARALLEL SAFE
    RETURN (SELECT attname FROM pg_partitioned_table JOIN pg_attribute ON attrelid = partrelid AND attnum = partattrs[0]
            WHERE partrelid = relid AND partstrat = 'r' AND partnatts = 1
              AND (SELECT opcdefault AND opcintype = 'bigint'::regtype FROM pg_opclass WHERE oid = partclass[0]));
COMMENT ON FUNCTION snowflake_internal.id_range_key IS 'internal: the bigint column by whose ranges alone a table is partitioned, or NULL';
