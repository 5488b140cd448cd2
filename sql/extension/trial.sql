-- Tries fresh ids against all that constrains an adopted column, or is computed from it.
--
-- Nothing is inserted.  Each expression is evaluated, as the table's owner, on the newest row
-- with a fresh id in the place of its own.  The id is a bigint, as it will be after widening.

-- A hash takes any value.
CREATE FUNCTION snowflake_internal.is_keyed_by(relid oid, id name) RETURNS boolean
    LANGUAGE sql STABLE STRICT PARALLEL SAFE
    RETURN EXISTS (SELECT FROM pg_partitioned_table WHERE partrelid = relid AND partstrat <> 'h'
                   AND (SELECT attnum FROM pg_attribute WHERE attrelid = relid AND attname = id)
                       = ANY (partattrs::smallint[] || snowflake_internal.columns_read(partexprs)));
COMMENT ON FUNCTION snowflake_internal.is_keyed_by IS 'internal: whether a table is partitioned by ranges or lists that read a column';

-- Each test is an aggregate over the rows.  It may fail, or be false.
CREATE FUNCTION snowflake_internal.column_tests(relid oid, id smallint, with_inherited boolean)
    RETURNS TABLE (subject text, test text, reads_others boolean)
    LANGUAGE sql STABLE STRICT PARALLEL RESTRICTED ROWS 1
BEGIN ATOMIC
    WITH generated AS (
        SELECT attnum, attname, atttypid, attnotnull, attislocal, pg_get_expr(adbin, adrelid) AS expression, snowflake_internal.columns_read(adbin) AS reads
        FROM pg_attribute a JOIN pg_attrdef ON adrelid = relid AND adnum = attnum
        WHERE attrelid = relid AND attgenerated <> '' AND id = ANY (snowflake_internal.columns_read(adbin))
    ), tests (subject, test, reads) AS (
        SELECT format('the domain %s', atttypid::regtype),
            format('pg_catalog.bool_and(pg_catalog.num_nulls(%I::%s) = 0)', attname, atttypid::regtype), ARRAY[id]
        FROM pg_attribute
        WHERE attrelid = relid AND attnum = id AND atttypid <> 'bigint'::regtype AND attlen = 8 AND (with_inherited OR attislocal)
        UNION ALL
        -- A cast to a string type would cut off what an INSERT refuses.
        SELECT format('the generated column %I', attname),
            format('pg_catalog.bool_and(pg_catalog.num_nulls(%I) <= %s%s)', attname, (NOT attnotnull)::integer,
                   CASE (SELECT typcategory FROM pg_type WHERE oid = atttypid)
                   WHEN 'S' THEN format(' AND pg_catalog.rtrim(%I::text) IS NOT DISTINCT FROM pg_catalog.rtrim((%s)::text)', attname, expression) END),
            reads
        FROM generated WHERE with_inherited OR attislocal
        UNION ALL
        SELECT format('the constraint %I', conname), format('pg_catalog.bool_and(%s)', pg_get_expr(conbin, conrelid)), conkey
        FROM pg_constraint WHERE conrelid = relid AND contype = 'c' AND (with_inherited OR conislocal)
        UNION ALL
        SELECT format('the index %s', indexrelid::regclass),
            format('pg_catalog.count(pg_catalog.num_nulls(%s)) FILTER (WHERE %s) >= 0', keys, predicate) ||
            CASE WHEN indisunique AND id <> ALL (indkey::smallint[]) THEN
                format(' AND pg_catalog.count(DISTINCT ROW(%1$s)) FILTER (WHERE %2$s) = pg_catalog.count(*) FILTER (WHERE %2$s)',
                       keys, format('%s AND pg_catalog.num_nulls(%s) = 0', predicate, keys)) ELSE '' END,
            array_remove(indkey::smallint[], 0::smallint) || snowflake_internal.columns_read(indexprs) || snowflake_internal.columns_read(indpred)
        FROM pg_index, coalesce(pg_get_expr(indpred, indrelid), 'true') predicate,
            LATERAL (SELECT string_agg(pg_get_indexdef(indexrelid, n, false), ', ') FROM generate_series(1, indnkeyatts) n) listed (keys)
        WHERE indrelid = relid AND (with_inherited OR NOT (SELECT relispartition FROM pg_class WHERE oid = indexrelid))
          AND (indexprs IS NOT NULL OR indpred IS NOT NULL OR indkey::smallint[] && ARRAY(SELECT attnum FROM generated))
        UNION ALL
        -- It may read the role and settings too, which count as the whole row.
        SELECT format('the policy %I', polname), format('pg_catalog.bool_and(%s)', pg_get_expr(coalesce(polwithcheck, polqual), polrelid)), '{0}'
        FROM pg_policy p
        WHERE polrelid = relid AND polcmd IN ('a', '*') AND (SELECT relrowsecurity FROM pg_class WHERE oid = relid)
          AND id = ANY (snowflake_internal.columns_read(coalesce(polwithcheck, polqual)))
          AND EXISTS (SELECT FROM pg_depend WHERE (classid, objid, refobjid, refobjsubid) = (p.tableoid, p.oid, relid, id))
    )
    SELECT subject, test, NOT reads <@ ARRAY(SELECT attnum FROM generated WHERE generated.reads <@ ARRAY[id] UNION ALL SELECT id)
    FROM tests WHERE reads && ARRAY(SELECT attnum FROM generated UNION ALL VALUES (id), (0::smallint));
END;
COMMENT ON FUNCTION snowflake_internal.column_tests IS 'internal: the expressions of one table that a new id must get through';

CREATE FUNCTION snowflake_internal.try_ids(relid regclass, id name, ids bigint[], test text, newest_rows integer, path snowflake_internal.path,
        OUT passed boolean, OUT failure text, OUT failure_state text)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    owner oid;
    query text;
BEGIN
    -- One query on tables of two owners would run the code of one as the other.
    SELECT relowner, format(
        'SELECT (%1$s)::text FROM (SELECT %2$s FROM (SELECT %3$s FROM pg_catalog.unnest(%4$L::bigint[]) fresh (id) '
        'LEFT JOIN (SELECT * FROM %5$s ORDER BY %6$I DESC NULLS LAST LIMIT %8$s) newest ON true) %7$I) %7$I',
        test, computed, stored, ids,
        format(CASE WHEN newest_rows = 0 THEN 'ONLY %s WHERE false'
               WHEN EXISTS (SELECT FROM snowflake_internal.hierarchy(relid) member
                            WHERE (SELECT relowner FROM pg_class WHERE oid = member) <> c.relowner) THEN 'ONLY %s'
               ELSE '%s' END, relid),
        id, relname, newest_rows)
    INTO owner, query
    FROM pg_class c, LATERAL (
        SELECT string_agg(format(CASE attname WHEN id THEN 'fresh.id AS %I' ELSE 'newest.%I' END, attname), ', ' ORDER BY attnum),
            string_agg(concat('(' || pg_get_expr(adbin, adrelid) || ')::' || format_type(atttypid, atttypmod) || ' AS ', quote_ident(attname)),
                       ', ' ORDER BY attnum)
        FROM pg_attribute LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum AND attgenerated <> ''
        WHERE attrelid = relid AND attnum > 0 AND NOT attisdropped) columns (stored, computed)
    WHERE oid = relid;

    SELECT result::boolean, tried.failure, tried.failure_state INTO passed, failure, failure_state
    FROM snowflake_internal.try(query, owner, path) tried;
    IF failure IS NOT NULL THEN
        passed := false;
    END IF;
END
$$;
COMMENT ON FUNCTION snowflake_internal.try_ids IS 'internal: one test on the newest rows, with each of some ids in them';

-- Is there a partition for the id, at or below the table, if the other columns may be anything?  They
-- are NULL in this test, so its hashes and its IS NOT NULLs are made true.  NULL if there is no such test.
CREATE FUNCTION snowflake_internal.partition_test(relid regclass, path snowflake_internal.path) RETURNS text
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    owners CONSTANT oid[] := ARRAY(SELECT DISTINCT (SELECT relowner FROM pg_class WHERE oid = member) FROM (
        SELECT snowflake_internal.hierarchy(relid) UNION SELECT pg_partition_ancestors(relid)) members (member));
    condition text;
BEGIN
    -- Even the text of a partition's constraint comes from running the code in its keys.
    IF cardinality(owners) > 1 THEN
        RAISE WARNING 'could not tell whether % has a partition for the new ids', relid USING DETAIL = 'Its partitions have different owners.';
        RETURN NULL;
    END IF;
    condition := (snowflake_internal.try(format(
        'SELECT pg_catalog.string_agg(coalesce(pg_catalog.pg_get_partition_constraintdef(relid), ''true''), '' OR '') '
        'FROM pg_catalog.pg_partition_tree(%L::regclass) WHERE isleaf', relid::oid), owners[1], path)).result;
    condition := replace(replace(condition, 'satisfies_hash_partition(', '0 <= pg_catalog.num_nulls('), ' IS NOT NULL)', ' IS NULL IS NOT NULL)');
    RETURN 'pg_catalog.bool_and((' || condition || ') IS NOT FALSE)';
END
$$;
COMMENT ON FUNCTION snowflake_internal.partition_test IS 'internal: the test that a partitioned table has room for an id';

-- "counted" are the ids that a sequence would give.  A test that depends on more than the id is
-- held against the fresh ids only if it passes those, since the newest row may be unlike the next.
CREATE FUNCTION snowflake_internal.check_test(relid regclass, id name, subject text, test text, reads_others boolean,
        fresh bigint[], counted bigint[], path snowflake_internal.path)
    RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    outcome CONSTANT record := snowflake_internal.try_ids(relid, id, fresh, test, reads_others::integer, path);
    is_narrow CONSTANT boolean := (SELECT attlen < 8 FROM pg_attribute WHERE attrelid = relid AND attname = id);
    is_in_doubt boolean;
BEGIN
    IF NOT outcome.passed AND outcome.failure_state IS DISTINCT FROM '42501' AND (
        NOT reads_others OR is_narrow AND outcome.failure_state = '42883'
        OR (snowflake_internal.try_ids(relid, id, counted, test, 1, path)).passed IS NOT FALSE)
    THEN
        RAISE check_violation USING
            MESSAGE = format('%s would refuse the new ids in %s.%I', subject, relid, id),
            DETAIL = concat('A new id looks like ', fresh[1], '.', ' The error is: ' || outcome.failure),
            HINT = 'Change or drop it, or add a partition for such ids, and adopt the column again.';
    ELSIF NOT reads_others THEN
        is_in_doubt := NOT outcome.passed;
    ELSIF outcome.passed IS NOT FALSE AND snowflake_internal.has_rows(relid, path) THEN
        is_in_doubt := NOT (snowflake_internal.try_ids(relid, id, fresh, test, 100, path)).passed
            AND (snowflake_internal.try_ids(relid, id, counted, test, 100, path)).passed IS NOT FALSE;
    ELSE
        -- Without a number, a narrow cast or a user's function in it, the size of an id cannot matter.
        is_in_doubt := outcome.passed IS NOT TRUE
            AND replace(test, 'pg_catalog.', '') ~ E'\\m\\d{2}|\\m[2-9]\\M|::(integer|smallint)|[.]\\S+[(]';
    END IF;

    IF is_in_doubt THEN
        RAISE WARNING 'could not tell whether % takes the new ids in %.%', subject, relid, quote_ident(id) USING
            DETAIL = coalesce('The error is: ' || outcome.failure, 'That depends on the rest of the row.'),
            HINT = format('Check that it takes ids such as %s.', fresh[1]);
    END IF;
END
$$;
COMMENT ON FUNCTION snowflake_internal.check_test IS 'internal: refuses, or warns of, a test that fresh ids do not pass';

CREATE FUNCTION snowflake_internal.try_fresh_ids(target regclass, target_column smallint, fresh bigint[], counted bigint[],
        path snowflake_internal.path)
    RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
DECLARE
    place record;
    bounds text;
BEGIN
    FOR place IN
        SELECT l.*, is_top, is_keyed, is_below_key, l.relid NOT IN (SELECT snowflake_internal.hierarchy(target)) AS refers
        FROM snowflake_internal.linked_columns(target, target_column, true) l,
        LATERAL (SELECT l.relid = target OR NOT l.inherited, snowflake_internal.is_keyed_by(l.relid, l.attname)) facts (is_top, is_keyed),
        LATERAL (SELECT count(*) > 0 FROM pg_partition_ancestors(l.relid) above
                 WHERE above <> l.relid AND snowflake_internal.is_keyed_by(above, l.attname)) more (is_below_key)
        WHERE is_top OR is_keyed OR EXISTS (SELECT FROM snowflake_internal.column_tests(l.relid, l.attnum, false))
        ORDER BY l.relid <> target, l.relid
    LOOP
        bounds := CASE WHEN place.is_keyed OR place.is_below_key THEN snowflake_internal.partition_test(place.relid, path) END;
        IF bounds IS NOT NULL AND (place.is_top OR NOT place.is_below_key) THEN
            PERFORM snowflake_internal.check_test(place.relid, place.attname, 'the partitioning', bounds, NOT place.is_top, fresh, counted, path);
        ELSIF bounds IS NOT NULL THEN
            -- The checks of a partition that gets no new ids do not matter.
            CONTINUE WHEN NOT (snowflake_internal.try_ids(place.relid, place.attname, fresh[3:], bounds, 0, path)).passed;
        END IF;
        PERFORM snowflake_internal.check_test(place.relid, place.attname, subject, test, reads_others OR place.refers, fresh, counted, path)
        FROM snowflake_internal.column_tests(place.relid, place.attnum, place.is_top);
    END LOOP;
END
$$;
COMMENT ON FUNCTION snowflake_internal.try_fresh_ids IS 'internal: refuses a column, or one that takes its values, that would not take new ids';
