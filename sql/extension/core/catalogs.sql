-- Questions to the catalogs that several features ask.
--
-- Some are asked once for each of thousands of partitions or schemas.  Where nearly all rows of a catalog name one
-- parent, the planner would read it whole each time.  So those functions turn sequential scans off, and OFFSET 0 or an
-- array keeps each look-up out of the joins around it.

-- The rows of pg_depend that refer to an object.
CREATE OR REPLACE FUNCTION snowflake_internal.dependents(catalog regclass, object oid) RETURNS SETOF pg_depend
    LANGUAGE sql STABLE PARALLEL SAFE
BEGIN ATOMIC
    SELECT * FROM pg_depend WHERE refclassid = catalog AND refobjid = object OFFSET 0;
END;

-- No index of pg_proc or pg_class begins with the schema, so these two go by way of pg_depend.
CREATE OR REPLACE FUNCTION snowflake_internal.functions_in(namespace oid) RETURNS SETOF pg_proc
    LANGUAGE sql STABLE PARALLEL SAFE SET search_path FROM CURRENT
AS $$
    SELECT *
    FROM pg_proc
    WHERE oid = ANY (ARRAY(SELECT objid FROM dependents('pg_namespace', namespace) WHERE classid = 'pg_proc'::regclass))
$$;

CREATE OR REPLACE FUNCTION snowflake_internal.tables_in(namespace oid) RETURNS SETOF oid
    LANGUAGE sql STABLE PARALLEL SAFE ROWS 10
BEGIN ATOMIC
    SELECT oid
    FROM pg_class
    WHERE relkind IN ('r', 'p')
      AND oid = ANY (ARRAY(SELECT objid
                           FROM dependents('pg_namespace', namespace)
                           WHERE classid = 'pg_class'::regclass));
END;

-- Whether an object is neither the server's nor an extension's.  16384 is FirstNormalObjectId.
CREATE OR REPLACE FUNCTION snowflake_internal.is_users(catalog regclass, object oid) RETURNS boolean
    LANGUAGE sql STABLE STRICT PARALLEL SAFE
    RETURN object >= 16384
       AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = catalog AND objid = object AND deptype = 'e');

-- A table, and all that inherit from it.
CREATE OR REPLACE FUNCTION snowflake_internal.hierarchy(root regclass) RETURNS SETOF regclass
    LANGUAGE sql STABLE STRICT PARALLEL SAFE ROWS 3 SET enable_seqscan = off SET jit = off
BEGIN ATOMIC
    WITH RECURSIVE tree (relid) AS (
        SELECT root::oid
        UNION
        SELECT unnest(ARRAY(SELECT inhrelid FROM pg_inherits WHERE inhparent = relid)) FROM tree
    )
    SELECT relid FROM tree;
END;

-- The type under any number of domains, and bigint for snowflake_id_str.
CREATE OR REPLACE FUNCTION snowflake_internal.base_type(typid oid) RETURNS regtype
    AS 'MODULE_PATHNAME', 'snowflake_id_base_type' LANGUAGE C STABLE STRICT PARALLEL SAFE;

-- The functions that cast an id to smallint or integer.
CREATE OR REPLACE FUNCTION snowflake_internal.narrowing_casts() RETURNS regprocedure[]
    LANGUAGE sql STABLE PARALLEL SAFE
    RETURN ARRAY(SELECT castfunc::regprocedure
                 FROM pg_cast
                 WHERE casttarget = ANY ('{int2,int4}'::regtype[]) AND base_type(castsource) = 'bigint'::regtype);

-- A column, and all that take its values by foreign key or inheritance.  A narrow column that is inherited can only be
-- widened through its parent, so "upward" links the parent as well, and through it the siblings.
CREATE OR REPLACE FUNCTION snowflake_internal.linked_columns(start_table oid, start_column smallint, upward boolean)
    RETURNS TABLE (relid regclass, attnum smallint, attname name, narrow boolean, inherited boolean)
    LANGUAGE sql STABLE STRICT PARALLEL SAFE ROWS 3 SET enable_seqscan = off SET jit = off
BEGIN ATOMIC
    WITH RECURSIVE linked (relid, attnum) AS (
        SELECT start_table, start_column
        UNION
        SELECT neighbour.*
        FROM linked,
            LATERAL (SELECT attrelid, attnum, attname, attlen
                     FROM pg_attribute
                     WHERE attrelid = linked.relid AND attnum = linked.attnum
                     OFFSET 0) a,
            LATERAL (
                SELECT fk.conrelid, fk.conkey[array_position(fk.confkey, a.attnum)]
                FROM dependents('pg_class', a.attrelid) d,
                    LATERAL (SELECT conrelid, conkey, confrelid, confkey
                             FROM pg_constraint
                             WHERE oid = d.objid
                             OFFSET 0) fk
                WHERE d.classid = 'pg_constraint'::regclass AND d.refobjsubid = a.attnum
                  AND fk.confrelid = a.attrelid AND a.attnum = ANY (fk.confkey)
                UNION ALL
                SELECT namesake.*
                FROM unnest(ARRAY(
                        SELECT inhrelid FROM pg_inherits WHERE inhparent = a.attrelid
                        UNION ALL
                        SELECT inhparent FROM pg_inherits WHERE inhrelid = a.attrelid AND upward AND a.attlen IN (2, 4)
                    )) relative (oid),
                    LATERAL (SELECT attrelid, attnum
                             FROM pg_attribute
                             WHERE attrelid = relative.oid AND attname = a.attname
                             OFFSET 0) namesake
            ) neighbour
    )
    SELECT a.attrelid, a.attnum, a.attname, a.attlen IN (2, 4), a.attinhcount > 0
    FROM linked,
        LATERAL (SELECT attrelid, attnum, attname, attlen, attinhcount
                 FROM pg_attribute
                 WHERE attrelid = linked.relid AND attnum = linked.attnum
                 OFFSET 0) a;
END;

-- The ids that a partition by time takes, or NULL.
CREATE OR REPLACE FUNCTION snowflake_internal.partition_span(partition oid, attname name,
        OUT first_id bigint, OUT last_id bigint)
    AS 'MODULE_PATHNAME', 'snowflake_partition_span' LANGUAGE C STABLE STRICT PARALLEL SAFE;

-- The bigint column by whose ranges alone a table is partitioned, or NULL.
CREATE OR REPLACE FUNCTION snowflake_internal.id_range_key(relid oid) RETURNS name
    LANGUAGE sql STABLE STRICT PARALLEL SAFE
    RETURN (SELECT attname
            FROM pg_partitioned_table
                JOIN pg_attribute ON attrelid = partrelid AND attnum = partattrs[0]
            WHERE partrelid = relid AND partstrat = 'r' AND partnatts = 1
              AND (SELECT opcdefault AND opcintype = 'bigint'::regtype FROM pg_opclass WHERE oid = partclass[0]));

-- What a DEFAULT or a parsed body generates ids for, or NULL.  "wrapper" is the function through which it reaches
-- next_id, and "allowed" says whether this server may generate for the shard, or for any that it could be.
CREATE OR REPLACE FUNCTION snowflake_internal.inspect_default(expression pg_node_tree,
        OUT shard integer, OUT layout @extschema@.snowflake_layout, OUT wrapper oid, OUT allowed boolean,
        OUT calls_current_shard boolean)
    AS 'MODULE_PATHNAME', 'snowflake_read_default' LANGUAGE C STABLE STRICT PARALLEL RESTRICTED;

-- The first layout that is written out in a parsed body, or NULL.
CREATE OR REPLACE FUNCTION snowflake_internal.layout_constant(expression pg_node_tree)
    RETURNS @extschema@.snowflake_layout
    AS 'MODULE_PATHNAME', 'snowflake_layout_constant' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;

-- The layout that a schema's decoders are bound to, or NULL.  Release 1.0 bound get_ts, but not min_id.  The catalog
-- lists argument types by OID: 1184 is timestamptz, and 20 is bigint.
CREATE OR REPLACE FUNCTION snowflake_internal.decoding_layout(namespace oid) RETURNS @extschema@.snowflake_layout
    LANGUAGE sql STABLE STRICT PARALLEL SAFE
    RETURN (SELECT layout
            FROM (VALUES ('min_id'::name, '1184'::oidvector), ('get_ts', '20')) decoder (name, types),
                layout_constant((SELECT prosqlbody
                                 FROM pg_proc
                                 WHERE (proname, proargtypes, pronamespace) = (name, types, namespace))) layout
            WHERE layout IS NOT NULL
            LIMIT 1);

-- The functions named next_id that binding a schema replaces: those that take nothing, a smallint (OID 21), an
-- integer (23) or a double precision (701), and are not the extension's own.
CREATE OR REPLACE FUNCTION snowflake_internal.generators_in(namespace oid) RETURNS SETOF pg_proc
    LANGUAGE sql STABLE PARALLEL SAFE SET search_path FROM CURRENT
AS $$
    SELECT p.*
    FROM unnest('{"",21,23,701}'::text[]) types,
        LATERAL (SELECT *
                 FROM pg_proc
                 WHERE (proname, proargtypes, pronamespace) = ('next_id', types::oidvector, namespace)
                 OFFSET 0) p
    WHERE p.probin IS NULL OR is_users('pg_proc', p.oid)
$$;

-- The constant shard of a schema's next_id(), or NULL.
CREATE OR REPLACE FUNCTION snowflake_internal.schema_shard(namespace oid) RETURNS integer
    LANGUAGE sql STABLE PARALLEL RESTRICTED SET search_path FROM CURRENT
AS $$
    SELECT shard
    FROM generators_in(namespace), inspect_default(prosqlbody)
    WHERE pronargs = 0 AND NOT calls_current_shard
$$;

-- Whether some call matches two lists of argument types equally well, as when one function has a default for each
-- argument that the other lacks.
CREATE OR REPLACE FUNCTION snowflake_internal.are_ambiguous(a oidvector, a_required integer,
        b oidvector, b_required integer) RETURNS boolean
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
    RETURN greatest(a_required, b_required) <= least(cardinality(a), cardinality(b))
       AND (a::oid[])[0:greatest(a_required, b_required) - 1] = (b::oid[])[0:greatest(a_required, b_required) - 1];

-- The layouts that a column's DEFAULT or a bound schema has.  Of very many, it lists only the first few.
CREATE OR REPLACE FUNCTION snowflake_internal.layouts_in_use() RETURNS @extschema@.snowflake_layout[]
    AS 'MODULE_PATHNAME', 'snowflake_layouts_in_use' LANGUAGE C STABLE PARALLEL RESTRICTED;
