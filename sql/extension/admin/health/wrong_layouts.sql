-- The stored objects that omit a layout where the default could be the wrong one.

-- The function that is in doubt, and the layout that it may need.  NULL if there is none.
CREATE FUNCTION snowflake_internal.doubt_in(expression pg_node_tree, relid oid,
        OUT function oid, OUT rival @extschema@.snowflake_layout)
    AS 'MODULE_PATHNAME', 'snowflake_doubt_in' LANGUAGE C STABLE STRICT PARALLEL RESTRICTED;

CREATE FUNCTION snowflake_internal.is_own_transaction(xid) RETURNS boolean
    AS 'MODULE_PATHNAME', 'snowflake_is_own_transaction' LANGUAGE C STABLE STRICT PARALLEL RESTRICTED;

-- Each expression of an object, and the table whose columns it reads.  A partition's copies are left out.  In
-- PostgreSQL 14, a generated column is the dependent object itself.
CREATE FUNCTION snowflake_internal.expressions_of(catalog regclass, object oid, attnum integer)
    RETURNS TABLE (expression pg_node_tree, relid oid)
    LANGUAGE sql STABLE PARALLEL SAFE ROWS 1
BEGIN ATOMIC
    SELECT expression, relid
    FROM (
        SELECT 'pg_class'::regclass, indexrelid, indexprs, indpred, indrelid FROM pg_index WHERE indexrelid = object
        UNION ALL
        SELECT 'pg_class', NULL, partexprs, NULL, partrelid FROM pg_partitioned_table WHERE partrelid = object
        UNION ALL
        SELECT 'pg_class', adrelid, adbin, NULL, adrelid FROM pg_attrdef WHERE adrelid = object AND adnum = attnum
        UNION ALL
        SELECT tableoid, adrelid, adbin, NULL, adrelid FROM pg_attrdef WHERE oid = object
        UNION ALL
        SELECT tableoid, NULL, conbin, NULL, conrelid FROM pg_constraint WHERE oid = object AND conislocal
        UNION ALL
        SELECT tableoid, NULL, polqual, polwithcheck, polrelid FROM pg_policy WHERE oid = object
        UNION ALL
        SELECT tableoid, NULL, tgqual, NULL, tgrelid FROM pg_trigger WHERE oid = object AND tgparentid = 0
        UNION ALL
        SELECT tableoid, NULL, ev_action, NULL, 0 FROM pg_rewrite WHERE oid = object
        UNION ALL
        SELECT tableoid, NULL, prosqlbody, NULL, 0 FROM pg_proc WHERE oid = object
    ) stored (holder, copy, first, second, relid),
        LATERAL (VALUES (first), (second)) part (expression)
    WHERE holder = catalog AND (SELECT relispartition FROM pg_class WHERE oid = copy) IS NOT TRUE;
END;

-- A call of next_id is left out: as a DEFAULT it is always right, and there may be very many.
CREATE VIEW snowflake_internal.wrong_layouts AS
    SELECT DISTINCT
        CASE d.classid
            WHEN 'pg_rewrite'::regclass THEN
                (SELECT pg_describe_object('pg_class'::regclass, ev_class, 0) FROM pg_rewrite WHERE oid = d.objid)
            WHEN 'pg_attrdef'::regclass THEN
                (SELECT pg_describe_object('pg_class'::regclass, adrelid, adnum) FROM pg_attrdef WHERE oid = d.objid)
            ELSE pg_describe_object(d.classid, d.objid, d.objsubid)
        END AS subject,
        (SELECT proname FROM pg_proc WHERE oid = doubt.function) AS function,
        doubt.rival::text,
        is_own_transaction(d.xmin) AS is_new
    FROM pg_depend supported
        JOIN pg_depend d ON (d.refclassid, d.refobjid) = (supported.classid, supported.objid),
        expressions_of(d.classid, d.objid, d.objsubid) e,
        doubt_in(e.expression, e.relid) doubt
    WHERE (supported.refclassid, supported.refobjid) = ('pg_proc'::regclass, 'layout_support'::regproc)
      AND (SELECT proname FROM pg_proc WHERE oid = supported.objid) <> 'next_id'
      AND doubt.function IS NOT NULL;
GRANT SELECT ON snowflake_internal.wrong_layouts TO PUBLIC;
