-- Tries fresh ids against all that constrains an adopted column, or is computed from it.
--
-- Nothing is inserted.  Each test is evaluated on the newest rows, with other ids in the place
-- of their own.  Those rows may be unlike the next, so a test is held against the fresh ids only
-- if it passes the ids that a sequence would give.

-- The expressions of one table that a new id must get through, each as an aggregate over rows.
CREATE FUNCTION snowflake_internal.column_tests(relid oid, id smallint, with_inherited boolean)
    RETURNS TABLE (subject text, test text, reads_others boolean) LANGUAGE sql STABLE ROWS 1
BEGIN ATOMIC
    WITH generated AS (
        SELECT attnum, attname, atttypid, attnotnull, attislocal, adbin, uses.columns
        FROM pg_attribute JOIN pg_attrdef ON adrelid = relid AND adnum = attnum, expression_uses(adbin) uses
        WHERE attrelid = relid AND attgenerated <> '' AND id = ANY (uses.columns)
    ), tests (subject, test, reads) AS (
        SELECT format('the domain %s', atttypid::regtype),
            format('bool_and(num_nulls(%I::%s) = 0)', attname, atttypid::regtype), ARRAY[id]
        FROM pg_attribute
        WHERE attrelid = relid AND attnum = id AND atttypid <> 'bigint'::regtype AND attlen = 8
          AND (with_inherited OR attislocal)
        UNION ALL
        -- A cast to a string type would cut off what an INSERT refuses.
        SELECT format('the generated column %I', attname),
            format('bool_and(num_nulls(%I) <= %s' || CASE (SELECT typcategory FROM pg_type WHERE oid = atttypid)
                       WHEN 'S' THEN ' AND rtrim(%1$I::text) IS NOT DISTINCT FROM rtrim((%3$s)::text))' ELSE ')' END,
                   attname, (NOT attnotnull)::integer, pg_get_expr(adbin, relid)),
            columns
        FROM generated
        WHERE with_inherited OR attislocal
        UNION ALL
        SELECT format('the constraint %I', conname), format('bool_and(%s)', pg_get_expr(conbin, relid)), conkey
        FROM pg_constraint
        WHERE conrelid = relid AND contype = 'c' AND (with_inherited OR conislocal)
        UNION ALL
        -- Its keys can be computed, and if they must be unique, they differ.
        SELECT format('the index %s', indexrelid::regclass),
            format('count(num_nulls(%1$s)) FILTER (WHERE %2$s) >= 0' || CASE
                       WHEN NOT indisunique OR id = ANY (indkey::smallint[]) THEN ''
                       ELSE ' AND count(DISTINCT ROW(%1$s)) FILTER (WHERE %2$s AND num_nulls(%1$s) = 0)'
                            ' = count(*) FILTER (WHERE %2$s AND num_nulls(%1$s) = 0)' END,
                   (SELECT string_agg(pg_get_indexdef(indexrelid, n, false), ', ') FROM generate_series(1, indnkeyatts) n),
                   coalesce(pg_get_expr(indpred, relid), 'true')),
            array_remove(indkey::smallint[], 0::smallint)
                || (expression_uses(indexprs)).columns || (expression_uses(indpred)).columns
        FROM pg_index
        WHERE indrelid = relid
          AND (with_inherited OR NOT (SELECT relispartition FROM pg_class WHERE oid = indexrelid))
          AND (indexprs IS NOT NULL OR indpred IS NOT NULL OR indkey::smallint[] && ARRAY(SELECT attnum FROM generated))
        UNION ALL
        -- It may read the role and settings too, which count as the whole row.
        SELECT format('the policy %I', polname),
            format('bool_and(%s)', pg_get_expr(coalesce(polwithcheck, polqual), relid)), '{0}'
        FROM pg_policy
        WHERE polrelid = relid AND polcmd IN ('a', '*')
          AND (SELECT relrowsecurity FROM pg_class WHERE oid = relid)
          AND (tableoid, oid, id) IN (SELECT classid, objid, refobjsubid FROM dependents('pg_class', relid))
    )
    SELECT subject, test, NOT reads <@ (id || ARRAY(SELECT attnum FROM generated WHERE columns <@ ARRAY[id]))
    FROM tests
    WHERE reads && (ARRAY[id, 0::smallint] || ARRAY(SELECT attnum FROM generated));
END;

-- Whether a test holds for these ids, given as this type, wherever "condition" does.
CREATE FUNCTION snowflake_internal.try_ids(relid regclass, id name, ids bigint[], type regtype,
        test text, reads_others boolean, condition text, OUT passed boolean, OUT failure text)
    LANGUAGE sql SET search_path FROM CURRENT AS $$
    SELECT CASE WHEN tried.failure IS NULL THEN tried.result::boolean ELSE false END, tried.failure
    FROM (SELECT
            string_agg(CASE attname WHEN id THEN 'fresh.id AS ' ELSE 'newest.' END || quote_ident(attname), ', '),
            string_agg(concat('(' || pg_get_expr(adbin, relid) || ')::' || format_type(atttypid, atttypmod) || ' AS ',
                              quote_ident(attname)), ', ')
          FROM pg_attribute LEFT JOIN pg_attrdef ON adrelid = relid AND adnum = attnum AND attgenerated <> ''
          WHERE attrelid = relid AND attnum > 0 AND NOT attisdropped) columns (stored, computed),
        try(format($query$
            SELECT bool_and(tested.passed)
            FROM (SELECT) one LEFT JOIN (%s) newest ON true,
                LATERAL (SELECT %s
                         FROM (SELECT %s FROM (SELECT %s FROM unnest(%L::%s[]) fresh (id)) %I) %7$I
                         WHERE %s) tested (passed)
            $query$,
            format(CASE WHEN reads_others THEN 'SELECT * FROM %s ORDER BY %I DESC LIMIT 100'
                   ELSE 'SELECT (NULL::%s).*' END, relid, id),
            test, computed, stored, ids, type, (SELECT relname FROM pg_class WHERE oid = relid), condition)) tried
$$;

CREATE FUNCTION snowflake_internal.check_test(relid regclass, id name, subject text, test text,
        reads_others boolean, condition text, fresh bigint[], counted bigint[])
    RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    new CONSTANT record := try_ids(relid, id, fresh, 'bigint', test, reads_others, condition);
    old_type CONSTANT regtype := (SELECT base_type(atttypid) FROM pg_attribute WHERE attrelid = relid AND attname = id);
BEGIN
    IF new.passed OR new.passed IS NULL AND NOT reads_others THEN
        RETURN;
    ELSIF NOT new.passed AND (
        NOT reads_others AND new.failure IS NULL
        OR (try_ids(relid, id, counted, old_type, test, reads_others, 'true')).passed IS NOT FALSE)
    THEN
        RAISE check_violation USING
            MESSAGE = format('%s would refuse the new ids in %s.%I', subject, relid, id),
            DETAIL = concat('A new id looks like ', fresh[1], '.', ' The error is: ' || new.failure),
            HINT = 'Change or drop it, or add a partition for such ids, and adopt the column again.';
    END IF;
    RAISE WARNING 'could not tell whether % takes the new ids in %.%', subject, relid, quote_ident(id) USING
        DETAIL = coalesce('The error is: ' || new.failure, 'That depends on the rest of the row.'),
        HINT = format('Check that it takes ids such as %s.', fresh[1]);
END
$$;

-- Whether some of these tables are partitioned by ranges or lists of a column, and any by another.
CREATE FUNCTION snowflake_internal.partition_keys(tables regclass[], id name,
        OUT read_id boolean, OUT read_others boolean)
    LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT bool_or(attname = id AND partstrat <> 'h'), bool_or(attname <> id)
    FROM pg_partitioned_table JOIN pg_attribute ON attrelid = partrelid
    WHERE partrelid = ANY (tables)
      AND attnum = ANY (partattrs::smallint[] || (expression_uses(partexprs)).columns);
END;

-- The condition that a row belongs in a table (level 0), or in one of its partitions (level 1).
-- Even its text comes from running the code in the keys.
CREATE FUNCTION snowflake_internal.partition_condition(relid regclass, level integer) RETURNS text LANGUAGE sql
    RETURN coalesce((try(format($query$
        SELECT string_agg(coalesce(pg_get_partition_constraintdef(relid), 'true'), ' OR ')
        FROM pg_partition_tree(%s) WHERE level = %s
        $query$, relid::oid, level))).result, 'true');

-- For the column, and for each that takes its values.
CREATE FUNCTION snowflake_internal.check_expressions(target regclass, id smallint,
        fresh bigint[], counted bigint[])
    RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    place record;
    keys record;
    reached text;  -- the checks of a partition that gets no new ids do not matter
BEGIN
    FOR place IN
        SELECT l.*, is_top, own.read_id IS TRUE AS is_keyed, l.relid NOT IN (SELECT hierarchy(target)) AS refers
        FROM linked_columns(target, id, true) l, partition_keys(ARRAY[l.relid], l.attname) own,
            LATERAL (SELECT l.relid = target OR NOT l.inherited) top (is_top)
        WHERE is_top OR own.read_id OR EXISTS (SELECT FROM column_tests(l.relid, l.attnum, false))
        ORDER BY l.relid <> target, l.relid
    LOOP
        IF strangers(family(place.relid)) IS NOT NULL THEN
            RAISE WARNING 'could not tell whether % takes the new ids', place.relid
                USING DETAIL = 'It has another owner.';
            CONTINUE;
        END IF;
        keys := partition_keys(ARRAY(SELECT pg_partition_ancestors(place.relid)), place.attname);
        reached := CASE WHEN keys.read_id AND NOT place.is_top THEN partition_condition(place.relid, 0) ELSE 'true' END;

        PERFORM check_test(place.relid, place.attname, 'the partitioning',
                           format('bool_and(%s)', partition_condition(place.relid, place.is_keyed::integer)),
                           keys.read_others, reached, fresh, counted)
        WHERE place.is_keyed OR place.is_top AND keys.read_id;
        PERFORM check_test(place.relid, place.attname, subject, test, reads_others OR place.refers,
                           reached, fresh, counted)
        FROM column_tests(place.relid, place.attnum, place.is_top);
    END LOOP;
END
$$;
