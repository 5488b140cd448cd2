-- Tries fresh ids against all that constrains an adopted column, is computed from it, or could overrule its DEFAULT.
--
-- Nothing is inserted.  Each test is evaluated on the newest rows, with other ids in the place of their own.  Those
-- rows may be unlike the next, so a test is held against the fresh ids only if it passes the counted ids that a
-- sequence would give.

-- Returns an id of an old DEFAULT that shows it to have the job's layout, or NULL.
CREATE FUNCTION snowflake_internal.run_trials(job adoption, id pg_attribute, stored_id bigint, OUT sample bigint)
    LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    last_counted CONSTANT bigint :=
        CASE WHEN stored_id BETWEEN 0 AND 2 ^ (8 * id.attlen - 1) - 2048 THEN stored_id ELSE 0 END;
    fresh_ids bigint[];
    counted_ids bigint[];
BEGIN
    SELECT max(sample_generator(call, stored_id, job.layout, job.force)) INTO sample
    FROM (SELECT DISTINCT pg_get_expr(expression, 0)
          FROM column_defaults(job.target, id.attname)
          WHERE layout IS NULL AND id.attlen = 8
            AND (expression_uses(expression)).functions <> '{nextval(regclass)}') old (call);

    -- The fresh ids are two neighbours, and one a second later.
    SELECT array_agg(id_of(now + n / 2 * interval '1 second', job.shard, n % 2, job.layout)),
        array_agg(last_counted + 1 + n) INTO fresh_ids, counted_ids
    FROM greatest(clock_timestamp(), time_of(greatest(stored_id, sample), job.layout)) now, generate_series(0, 2) n;
    PERFORM check_expressions(job.target, id.attnum, fresh_ids, counted_ids);
    PERFORM check_triggers(job.target, id.attname, fresh_ids[1]) WHERE NOT job.force;
END
$$;

-- The expressions of one table that a new id must get through, each as an aggregate over rows that is true if it does.
CREATE FUNCTION snowflake_internal.column_tests(relid oid, id smallint, with_inherited boolean)
    RETURNS TABLE (subject text, test text, reads_others boolean) LANGUAGE sql STABLE ROWS 1
BEGIN ATOMIC
    WITH generated AS (
        SELECT attnum, attname, atttypid, attnotnull, attislocal, adbin, columns
        FROM pg_attribute JOIN pg_attrdef ON adrelid = relid AND adnum = attnum, expression_uses(adbin)
        WHERE attrelid = relid AND attgenerated <> '' AND id = ANY (columns)
    ), tests (subject, test, columns_read, is_local) AS (
        SELECT format('the domain %s', atttypid::regtype),
            format('bool_and(num_nulls(%I::%s) = 0)', attname, atttypid::regtype), ARRAY[id], attislocal
        FROM pg_attribute
        WHERE attrelid = relid AND attnum = id AND attlen = 8
          AND (SELECT typtype = 'd' FROM pg_type WHERE oid = atttypid)
        UNION ALL
        -- A cast to a string type would cut off what an INSERT refuses.
        SELECT format('the generated column %I', attname),
            format(CASE (SELECT typcategory FROM pg_type WHERE oid = atttypid)
                       WHEN 'S' THEN 'bool_and(num_nulls(%I) <= %s '
                                     'AND rtrim(%1$I::text) IS NOT DISTINCT FROM rtrim((%3$s)::text))'
                       ELSE 'bool_and(num_nulls(%I) <= %s)' END,
                   attname, (NOT attnotnull)::integer, pg_get_expr(adbin, relid)),
            columns, attislocal
        FROM generated
        UNION ALL
        SELECT format('the constraint %I', conname), format('bool_and(%s)', pg_get_expr(conbin, relid)),
            conkey, conislocal
        FROM pg_constraint
        WHERE conrelid = relid AND contype = 'c'
        UNION ALL
        -- The keys of an index can be computed, and if they must be unique, they differ.
        SELECT format('the index %s', indexrelid::regclass),
            format(concat('count(num_nulls(%1$s)) FILTER (WHERE %2$s) >= 0',
                          CASE WHEN indisunique AND id <> ALL (indkey::smallint[])
                               THEN ' AND count(DISTINCT ROW(%1$s)) FILTER (WHERE %2$s AND num_nulls(%1$s) = 0)'
                                    ' = count(*) FILTER (WHERE %2$s AND num_nulls(%1$s) = 0)' END),
                   (SELECT string_agg(pg_get_indexdef(indexrelid, n, false), ', ')
                    FROM generate_series(1, indnkeyatts) n),
                   coalesce(pg_get_expr(indpred, relid), 'true')),
            array_remove(indkey::smallint[], 0::smallint)
                || (expression_uses(indexprs)).columns || (expression_uses(indpred)).columns,
            NOT (SELECT relispartition FROM pg_class WHERE oid = indexrelid)
        FROM pg_index
        WHERE indrelid = relid
          AND (indexprs IS NOT NULL OR indpred IS NOT NULL OR indkey::smallint[] && ARRAY(SELECT attnum FROM generated))
        UNION ALL
        -- A policy may read the role and settings too, which count as the whole row.
        SELECT format('the policy %I', polname),
            format('bool_and(%s)', pg_get_expr(coalesce(polwithcheck, polqual), relid)), '{0}', true
        FROM pg_policy
        WHERE polrelid = relid AND polcmd IN ('a', '*') AND (SELECT relrowsecurity FROM pg_class WHERE oid = relid)
          AND (tableoid, oid, id) IN (SELECT classid, objid, refobjsubid FROM dependents('pg_class', relid))
    )
    SELECT subject, test, NOT columns_read <@ (id || ARRAY(SELECT attnum FROM generated WHERE columns <@ ARRAY[id]))
    FROM tests
    WHERE (is_local OR with_inherited)
      AND columns_read && (ARRAY[id, 0::smallint] || ARRAY(SELECT attnum FROM generated));
END;

-- Whether a test holds for these ids, given as this type, in the rows that meet "condition".  NULL if it cannot say.
CREATE FUNCTION snowflake_internal.try_ids(relid regclass, id name, ids bigint[], type regtype,
        test text, reads_others boolean, condition text, OUT passed boolean, OUT failure text)
    LANGUAGE sql SET search_path FROM CURRENT AS $$
    WITH select_lists (stored, computed) AS (
        SELECT string_agg(CASE attname WHEN id THEN 'fresh.id AS ' ELSE 'newest.' END || quote_ident(attname), ', '),
            string_agg(concat('(' || pg_get_expr(adbin, relid) || ')::' || format_type(atttypid, atttypmod) || ' AS ',
                              quote_ident(attname)), ', ')
        FROM pg_attribute LEFT JOIN pg_attrdef ON adrelid = relid AND adnum = attnum AND attgenerated <> ''
        WHERE attrelid = relid AND attnum > 0 AND NOT attisdropped
    )
    SELECT CASE WHEN failure IS NULL THEN result::boolean ELSE false END, failure
    FROM select_lists,
        format(CASE WHEN reads_others THEN 'SELECT * FROM %s ORDER BY %I DESC LIMIT 100'
                    ELSE 'SELECT (NULL::%s).*' END, relid, id) newest_rows,
        try(format($query$
            SELECT bool_and(tested.passed)
            FROM (SELECT) one LEFT JOIN (%s) newest ON true,
                LATERAL (SELECT %s
                         FROM (SELECT %s FROM (SELECT %s FROM unnest(%L::%s[]) fresh (id)) %I) %7$I
                         WHERE %s) tested (passed)
            $query$, newest_rows, test, computed, stored, ids, type,
            (SELECT relname FROM pg_class WHERE oid = relid), condition))
$$;

-- Whether some of these tables are partitioned by ranges or lists of a column, and any by another column.
CREATE FUNCTION snowflake_internal.partition_keys(tables regclass[], id name,
        OUT read_id boolean, OUT read_others boolean)
    LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT bool_or(attname = id AND partstrat <> 'h'), bool_or(attname <> id)
    FROM pg_partitioned_table JOIN pg_attribute ON attrelid = partrelid
    WHERE partrelid = ANY (tables) AND attnum = ANY (partattrs::smallint[] || (expression_uses(partexprs)).columns);
END;

-- The condition that a row belongs in a table (level 0), or in one of its partitions (level 1).  Even its text comes
-- from running the code in the keys, which may fail.
CREATE FUNCTION snowflake_internal.partition_condition(relid regclass, level integer) RETURNS text LANGUAGE sql
    RETURN coalesce((try(format($query$
        SELECT string_agg(coalesce(pg_get_partition_constraintdef(relid), 'true'), ' OR ')
        FROM pg_partition_tree(%s)
        WHERE level = %s
        $query$, relid::oid, level))).result, 'true');

-- Whether a table that is partitioned by ranges of the column could be given this id, and has no partition for it.
-- That takes no row to tell, whatever the keys above it are.
CREATE FUNCTION snowflake_internal.lacks_range(relid regclass, key name, id numeric) RETURNS boolean
    LANGUAGE sql SET search_path FROM CURRENT AS $$
    SELECT id_range_key(relid) = key
        AND NOT EXISTS (SELECT FROM pg_partition_ancestors(relid) above, partition_span(above, key)
                        WHERE id NOT BETWEEN first_id AND last_id)
        AND NOT EXISTS (SELECT FROM partitions_of(relid, key) WHERE coalesce(ids @> id, true))
$$;

-- Runs the tests of the column, and of each that takes its values.
CREATE FUNCTION snowflake_internal.check_expressions(target regclass, id smallint,
        fresh_ids bigint[], counted_ids bigint[])
    RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    col record;
    keys record;
    routed_here text;  -- the checks of a partition that gets no new ids do not matter
    trial record;
    fresh record;
BEGIN
    FOR col IN
        SELECT l.relid, l.attnum, l.attname, is_top, own.read_id IS TRUE AS is_keyed,
            l.relid NOT IN (SELECT hierarchy(target)) AS is_foreign_key,
            (SELECT base_type(atttypid) FROM pg_attribute WHERE attrelid = l.relid AND attnum = l.attnum) AS old_type
        FROM linked_columns(target, id, true) l, partition_keys(ARRAY[l.relid], l.attname) own,
            LATERAL (SELECT l.relid = target OR NOT l.inherited) top (is_top)
        WHERE is_top OR own.read_id OR EXISTS (SELECT FROM column_tests(l.relid, l.attnum, false))
        ORDER BY l.relid <> target, l.relid
    LOOP
        IF strangers(relatives(col.relid)) IS NOT NULL THEN
            RAISE WARNING 'could not tell whether % takes the new ids', col.relid
                USING DETAIL = 'It has another owner.';
            CONTINUE;
        END IF;
        keys := partition_keys(ARRAY(SELECT pg_partition_ancestors(col.relid)), col.attname);
        routed_here := CASE WHEN keys.read_id AND NOT col.is_top THEN partition_condition(col.relid, 0) ELSE 'true' END;

        FOR trial IN
            SELECT 'the partitioning' AS subject, keys.read_others AS reads_others,
                format('bool_and(%s)', partition_condition(col.relid, col.is_keyed::integer)) AS test
            WHERE col.is_keyed OR col.is_top AND keys.read_id
            UNION ALL
            SELECT subject, reads_others OR col.is_foreign_key, test
            FROM column_tests(col.relid, col.attnum, col.is_top)
        LOOP
            fresh := try_ids(col.relid, col.attname, fresh_ids, 'bigint', trial.test, trial.reads_others, routed_here);
            CONTINUE WHEN coalesce(fresh.passed, NOT trial.reads_others);

            -- A plain "no" that depends on the id alone is proof.  Any other needs the counted ids to do better.
            IF NOT fresh.passed AND (NOT trial.reads_others AND fresh.failure IS NULL
                OR (try_ids(col.relid, col.attname, counted_ids, col.old_type, trial.test, trial.reads_others,
                            'true')).passed IS NOT FALSE)
                OR trial.subject = 'the partitioning' AND lacks_range(col.relid, col.attname, fresh_ids[1])
            THEN
                RAISE '% would refuse the new ids in %.%', trial.subject, col.relid, quote_ident(col.attname)
                    USING ERRCODE = 'check_violation',
                        DETAIL = concat('A new id looks like ', fresh_ids[1], '.', ' The error is: ' || fresh.failure),
                        HINT = 'Change or drop it, or add a partition for such ids, and adopt the column again.';
            END IF;
            RAISE WARNING 'could not tell whether % takes the new ids in %.%',
                trial.subject, col.relid, quote_ident(col.attname)
                USING DETAIL = coalesce('The error is: ' || fresh.failure, 'That depends on the rest of the row.'),
                    HINT = format('Check that it takes ids such as %s.', fresh_ids[1]);
        END LOOP;
    END LOOP;
END
$$;

-- Whether a BEFORE INSERT trigger lets a row through with this id.  The rest of the row is the model's, or NULL.
CREATE FUNCTION snowflake_internal.fire_trigger(relid regclass, trigger oid, attname name, id bigint, model anyelement)
    RETURNS boolean AS 'MODULE_PATHNAME', 'snowflake_fire_trigger' LANGUAGE C;

-- A BEFORE INSERT trigger can overrule any DEFAULT, so each must show that it does not.  Any role with the right
-- TRIGGER can have put its own code there, which is not run.  TimescaleDB's trigger fires only without its library.
CREATE FUNCTION snowflake_internal.check_triggers(target regclass, id name, fresh_id bigint)
    RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    trigger record;
    newest_row text;
    doubt text;
BEGIN
    FOR trigger IN
        SELECT t.oid, tgname, member AS relid, tgqual IS NOT NULL AS has_when, proowner::regrole AS author
        FROM hierarchy(target) member
            JOIN pg_trigger t ON tgrelid = member
            JOIN pg_proc p ON p.oid = tgfoid
        WHERE tgtype & 7 = 7 AND tgenabled IN ('O', 'A')  -- in tgtype, 1 is FOR EACH ROW, 2 BEFORE and 4 INSERT
          AND (tgparentid = 0 OR member = target) AND tgname <> 'ts_insert_blocker'
        ORDER BY member <> target, member, tgname
    LOOP
        IF NOT pg_has_role(trigger.author, owner_of(trigger.relid), 'USAGE') THEN
            doubt := format('It was not tried, because its function belongs to role %s.', trigger.author);
        ELSIF trigger.has_when AND EXISTS (
            SELECT FROM pg_roles r, unnest(relatives(trigger.relid)) member
            WHERE has_table_privilege(r.oid, member, 'TRIGGER')
              AND NOT pg_has_role(r.oid, owner_of(trigger.relid), 'USAGE'))
        THEN
            doubt := 'It was not tried, because another role may have written its WHEN clause.';
        ELSE
            newest_row := format(CASE WHEN row_security_active(trigger.relid) THEN 'NULL::%s'
                                      ELSE '(SELECT t.*::%s FROM %1$s t ORDER BY %I DESC LIMIT 1)' END,
                                 trigger.relid, id);
            SELECT CASE WHEN NOT result::boolean THEN 'Tried on the newest row, it changed the id or dropped the row.'
                ELSE 'Tried on the newest row, with only pg_catalog in the search_path, it failed: ' || failure END
            INTO doubt
            FROM try(format('SELECT fire_trigger(%s, %s, %L, %s, %s)',
                            trigger.relid::oid, trigger.oid, id, fresh_id, newest_row));
        END IF;

        IF doubt IS NOT NULL THEN
            RAISE 'trigger % on % may decide the values of %',
                quote_ident(trigger.tgname), trigger.relid, quote_ident(id)
                USING ERRCODE = 'dependent_objects_still_exist', DETAIL = doubt,
                    HINT = 'If it sets the id, drop it and adopt the column in one transaction. If it needs a '
                           'search_path, give its function one with ALTER FUNCTION. Otherwise pass force => true.';
        END IF;
    END LOOP;
END
$$;
