-- Making a column, and all that take its values, wide enough for ids.

-- What ALTER COLUMN TYPE would stop at.
CREATE FUNCTION snowflake_internal.widening_obstacles(relid regclass, attnum smallint)
    RETURNS SETOF text LANGUAGE sql STABLE
BEGIN ATOMIC
    -- A view stands for its rule, and a generated column for its expression.
    SELECT coalesce((SELECT pg_describe_object('pg_class'::regclass, ev_class, 0) FROM pg_rewrite
                     WHERE (tableoid, oid) = (d.classid, d.objid) AND rulename = '_RETURN'),
                    (SELECT pg_describe_object('pg_class'::regclass, adrelid, adnum) FROM pg_attrdef
                     WHERE (tableoid, oid) = (d.classid, d.objid)),
                    pg_describe_object(d.classid, d.objid, d.objsubid))
    FROM dependents('pg_class', relid) d
    WHERE d.refobjsubid = attnum
      AND (d.classid = ANY ('{pg_rewrite,pg_trigger,pg_policy,pg_proc,pg_publication_rel}'::regclass[])
           OR d.classid = 'pg_attrdef'::regclass AND d.deptype = 'n'  -- a generated column
           OR d.objsubid <> 0)  -- the same, as PostgreSQL 14 records it
    UNION ALL
    SELECT format('the partition key of %s', relid)
    FROM pg_depend
    WHERE (classid, objid, objsubid, refobjid, deptype) = ('pg_class'::regclass, relid, attnum, relid, 'i')
    UNION ALL
    SELECT format('the type %s', reloftype::regtype)
    FROM pg_class
    WHERE oid = relid AND reloftype <> 0
    UNION ALL
    -- A column that stores whole rows of the table.
    SELECT pg_describe_object(d.classid, d.objid, d.objsubid)
    FROM pg_type t, unnest(ARRAY[t.oid, t.typarray]) type, dependents('pg_type', type) d
    WHERE t.oid = (SELECT reltype FROM pg_class WHERE oid = relid) AND d.classid = 'pg_class'::regclass
      AND (SELECT relkind IN ('r', 'p', 'm') FROM pg_class WHERE oid = d.objid)
    UNION ALL
    -- An index with an operator class that was chosen for the narrow type.
    SELECT format('index %s', indexrelid::regclass)
    FROM pg_index, unnest(indkey::smallint[], indclass::oid[]) key (number, class)
    WHERE indrelid = relid AND key.number = attnum
      AND (SELECT NOT opcdefault AND opcintype = ANY ('{int2,int4}'::regtype[]) FROM pg_opclass WHERE oid = class);
END;

-- Whether a column is of the type snowflake_id_str, or of a domain over it.  A domain has its base type's output.
CREATE FUNCTION snowflake_internal.is_id_str(relid oid, id smallint) RETURNS boolean
    LANGUAGE sql STABLE
    RETURN (SELECT typoutput = 'snowflake_internal.id_str_out'::regproc
            FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
            WHERE attrelid = relid AND attnum = id);

CREATE FUNCTION snowflake_internal.plan_widening(target regclass, id smallint, OUT statements text[])
    LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    culprits text;
    widened regclass;
BEGIN
    SELECT string_agg(DISTINCT obstacle, ', ') INTO culprits
    FROM linked_columns(target, id, true) l, widening_obstacles(l.relid, l.attnum) obstacle
    WHERE l.narrow;
    IF culprits IS NOT NULL THEN
        RAISE 'cannot widen the ids of % to bigint because of %', target, culprits
            USING ERRCODE = 'dependent_objects_still_exist',
                HINT = concat('Drop what is in the way, adopt the column, and create it again, all in one transaction.',
                              CASE WHEN culprits LIKE '%the partition key%'
                                   THEN ' A partition key cannot be dropped: copy that table to a new one.' END);
    END IF;

    -- One statement a table, so that it is rewritten once.  A domain's NOT NULL is kept.
    statements := ARRAY(
        SELECT format('ALTER TABLE %s %s', l.relid, string_agg(format(action, l.attname), ', ' ORDER BY l.attnum))
        FROM linked_columns(target, id, true) l
            JOIN pg_attribute a ON (a.attrelid, a.attnum) = (l.relid, l.attnum)
            JOIN pg_type t ON t.oid = a.atttypid,
            concat('ALTER COLUMN %I TYPE bigint',
                   CASE WHEN t.typnotnull THEN ', ALTER COLUMN %1$I SET NOT NULL' END) action
        WHERE l.narrow AND NOT l.inherited
        GROUP BY l.relid
        ORDER BY l.relid <> target, l.relid::text);

    -- The keys of a snowflake_id_str become strings in JSON too.  That is a step of its own, which rewrites nothing,
    -- since the type cannot refer to a column that is still narrow.
    statements := statements || ARRAY(
        SELECT format('ALTER TABLE %s ALTER COLUMN %I TYPE %s.snowflake_id_str', relid, attname, extension_schema())
        FROM linked_columns(target, id, true)
        WHERE narrow AND NOT inherited AND is_id_str(target, id)
        ORDER BY relid::text, attnum);

    -- A new type discards the column's statistics.  A table analyzes its partitions, but would connect to foreign
    -- ones, and Citus cannot always analyze in this transaction.
    FOR widened IN
        SELECT l.relid
        FROM linked_columns(target, id, true) l JOIN pg_class c ON c.oid = l.relid
        WHERE l.narrow AND NOT c.relispartition
        GROUP BY l.relid
        ORDER BY l.relid::text
    LOOP
        IF (citus_table(widened)).managed
            OR EXISTS (SELECT FROM pg_foreign_table WHERE ftrelid IN (SELECT hierarchy(widened)))
        THEN
            RAISE WARNING 'widening leaves % without statistics on its ids', widened
                USING HINT = 'Run ANALYZE on it after you commit.';
        ELSE
            statements := statements || ('ANALYZE ' || widened);
        END IF;
    END LOOP;
END
$$;

-- Widening makes each foreign key of a column again, and checks it with a query on both ends.
CREATE FUNCTION snowflake_internal.tables_to_widen(target regclass, id smallint)
    RETURNS regclass[] LANGUAGE sql STABLE
BEGIN ATOMIC
    WITH touched (relid) AS (
        SELECT DISTINCT unnest(ARRAY[l.relid, conrelid, confrelid])
        FROM linked_columns(target, id, true) l
            LEFT JOIN LATERAL (
                SELECT conrelid, confrelid
                FROM dependents('pg_class', l.relid) JOIN pg_constraint c ON (c.tableoid, c.oid) = (classid, objid)
                WHERE refobjsubid = l.attnum AND contype = 'f') keys ON true
        WHERE l.narrow
    )
    SELECT array_agg(DISTINCT member) FROM touched, unnest(relatives(relid)) member;
END;

-- Refuses to change tables of several owners.  A dry run only warns, and must then run nothing on those tables.
CREATE FUNCTION snowflake_internal.has_one_owner(job adoption, id smallint, widens boolean)
    RETURNS boolean LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    hint CONSTANT text :=
        'Give them one owner while you adopt, or have each owner run their statements from a dry run.';
    problem text;
BEGIN
    -- The tables are listed again once they are locked, since another owner's could join them during the wait.
    IF widens AND NOT job.dry_run THEN
        PERFORM check_read_committed('a column can only be widened');
        PERFORM lock_where_allowed(tables_to_widen(job.target, id), 'ACCESS EXCLUSIVE');
    END IF;
    SELECT format('adopting %s as role %I would change tables of other owners: ', job.target, current_user)
        || string_agg(DISTINCT format('%s (%s)', relid, owner_of(relid)), ', ') INTO problem
    FROM unnest(relatives(job.target) || CASE WHEN widens THEN tables_to_widen(job.target, id) END) relid
    WHERE pg_get_userbyid(owner_of(relid)) <> current_user;
    IF problem IS NOT NULL AND NOT job.dry_run THEN
        RAISE insufficient_privilege USING MESSAGE = problem, HINT = hint;
    END IF;
    PERFORM warn(problem, hint) WHERE problem IS NOT NULL;
    RETURN problem IS NULL;
END
$$;
