-- Making a column wide enough for ids.

-- The statements that make a column, and all that are linked to it, as wide as bigint.
-- Each runs its table's checks and index expressions, so it comes with the role to run it as.
CREATE FUNCTION snowflake_internal.plan_widening(target regclass, target_column smallint)
    RETURNS TABLE (owner oid, statement text) LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    culprits text;
    widened record;
BEGIN
    SELECT string_agg(DISTINCT l.relid::text, ', ') INTO culprits
    FROM snowflake_internal.linked_columns(target, target_column, true) l JOIN pg_class c ON c.oid = l.relid
    WHERE l.narrow AND NOT pg_has_role(c.relowner, 'USAGE');
    IF culprits IS NOT NULL THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('must be owner of %s, where a column has to be widened', culprits);
    END IF;

    -- A parent and its children are altered in one statement, which can have only one role.
    SELECT string_agg(DISTINCT format('%s and %s', inhparent::regclass, l.relid), ', ') INTO culprits
    FROM snowflake_internal.linked_columns(target, target_column, true) l
    JOIN pg_inherits ON inhrelid = l.relid
    JOIN pg_attribute a ON a.attrelid = inhparent AND a.attname = l.attname
    JOIN pg_class parent ON parent.oid = inhparent
    JOIN pg_class child ON child.oid = inhrelid
    WHERE l.narrow AND NOT (pg_has_role(parent.relowner, child.relowner, 'USAGE') AND pg_has_role(child.relowner, parent.relowner, 'USAGE'));
    IF culprits IS NOT NULL THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('cannot widen the ids of %s while %s have different owners', target, culprits),
            DETAIL = 'The code of one owner would run with the rights of the other.',
            HINT = 'Give them one owner while you adopt, or widen the column yourself with ALTER TABLE first.';
    END IF;

    SELECT string_agg(DISTINCT blocker.name, ', ') INTO culprits
    FROM snowflake_internal.linked_columns(target, target_column, true) l,
    LATERAL (
        SELECT coalesce(
            (SELECT pg_describe_object('pg_class'::regclass, ev_class, 0) FROM pg_rewrite
             WHERE d.classid = 'pg_rewrite'::regclass AND oid = d.objid AND rulename = '_RETURN'),
            (SELECT pg_describe_object('pg_class'::regclass, adrelid, adnum) FROM pg_attrdef
             WHERE d.classid = 'pg_attrdef'::regclass AND oid = d.objid),
            pg_describe_object(d.classid, d.objid, d.objsubid))
        FROM pg_depend d
        WHERE (d.refclassid, d.refobjid, d.refobjsubid) = ('pg_class'::regclass, l.relid, l.attnum)
          AND (d.classid = ANY ('{pg_rewrite,pg_trigger,pg_policy,pg_proc,pg_publication_rel}'::regclass[])
               -- a generated column, as recorded from PostgreSQL 15 on, and before
               OR d.classid = 'pg_attrdef'::regclass AND d.deptype = 'n' OR d.objsubid <> 0)
        UNION ALL
        SELECT format('the partition key of %s', l.relid)
        FROM pg_depend d
        WHERE (d.classid, d.objid, d.objsubid) = ('pg_class'::regclass, l.relid, l.attnum)
          AND d.refobjid = l.relid AND d.deptype = 'i'
        UNION ALL
        SELECT format('the type %s', reloftype::regtype) FROM pg_class WHERE oid = l.relid AND reloftype <> 0
        UNION ALL
        -- a column that stores whole rows of the table
        SELECT pg_describe_object(d.classid, d.objid, d.objsubid)
        FROM pg_type t, unnest(ARRAY[t.oid, t.typarray]) type, snowflake_internal.dependents('pg_type', type) d
        WHERE t.oid = (SELECT reltype FROM pg_class WHERE oid = l.relid) AND d.classid = 'pg_class'::regclass
          AND (SELECT relkind IN ('r', 'p', 'm') FROM pg_class WHERE oid = d.objid)
        UNION ALL
        -- an index with an operator class that was chosen for the narrow type
        SELECT format('index %s', indexrelid::regclass)
        FROM pg_index, unnest(indkey::smallint[], indclass::oid[]) key (attnum, class)
        WHERE indrelid = l.relid AND key.attnum = l.attnum
          AND (SELECT NOT opcdefault AND opcintype = ANY ('{int2,int4}'::regtype[]) FROM pg_opclass WHERE oid = class)
    ) blocker (name)
    WHERE l.narrow;
    IF culprits IS NOT NULL THEN
        RAISE dependent_objects_still_exist USING
            MESSAGE = format('cannot widen the ids of %s to bigint because of %s', target, culprits),
            HINT = 'Drop what is in the way, adopt the column, and create it again, all in one transaction.'
                || CASE WHEN culprits ~ 'the partition key' THEN ' A partition key cannot be dropped: copy that table to a new one.' ELSE '' END;
    END IF;

    -- One statement a table, so that it is rewritten once.  A domain's NOT NULL is kept.
    RETURN QUERY
    SELECT c.relowner, format('ALTER TABLE %s %s', l.relid, string_agg(
               format('ALTER COLUMN %I TYPE bigint', l.attname) ||
               CASE WHEN t.typnotnull THEN format(', ALTER COLUMN %I SET NOT NULL', l.attname) ELSE '' END,
               ', ' ORDER BY l.attnum))
    FROM snowflake_internal.linked_columns(target, target_column, true) l
    JOIN pg_attribute a ON a.attrelid = l.relid AND a.attnum = l.attnum
    JOIN pg_class c ON c.oid = l.relid
    JOIN pg_type t ON t.oid = a.atttypid
    WHERE l.narrow AND NOT l.inherited
    GROUP BY l.relid, c.relowner
    ORDER BY l.relid <> target, l.relid::text;

    -- A new type discards the column's statistics.  A table analyzes its partitions, but would
    -- connect to foreign ones, and Citus cannot always analyze in this transaction.
    FOR widened IN
        SELECT DISTINCT c.relowner, l.relid::text AS name, (snowflake_internal.citus_table(l.relid)).managed OR EXISTS (
            SELECT FROM snowflake_internal.hierarchy(l.relid) member WHERE (SELECT relkind FROM pg_class WHERE oid = member) = 'f') AS is_remote
        FROM snowflake_internal.linked_columns(target, target_column, true) l JOIN pg_class c ON c.oid = l.relid
        WHERE l.narrow AND NOT c.relispartition
        ORDER BY 2
    LOOP
        IF widened.is_remote THEN
            RAISE WARNING 'widening leaves % without statistics on its ids', widened.name USING HINT = 'Run ANALYZE on it after you commit.';
        ELSE
            RETURN QUERY SELECT widened.relowner, 'ANALYZE ' || widened.name;
        END IF;
    END LOOP;
END
$$;
COMMENT ON FUNCTION snowflake_internal.plan_widening IS 'internal: the statements with which snowflake_adopt widens';
