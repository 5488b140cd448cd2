-- Making the partitions that a table lacks.

CREATE TYPE snowflake_internal.partition_change AS (partition text, statements text[], dropped regclass);

-- A free name, qualified and quoted.  The parent's name gives way to the suffix, by whole characters.
CREATE FUNCTION snowflake_internal.partition_name(parent pg_class, step interval, starts timestamptz, taken text[])
    RETURNS text LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    label CONSTANT text := to_char(starts, '_YYYY_MM' || CASE
        WHEN extract(second FROM step) <> 0 THEN '_DD_HH24MISS'
        WHEN step <> date_trunc('day', step) THEN '_DD_HH24MI'
        WHEN step <> date_trunc('month', step) THEN '_DD' ELSE '' END);
    suffix text := label;
    stem text := parent.relname;
    attempt integer := 1;
    candidate text;
BEGIN
    LOOP
        WHILE (stem || suffix)::name::text <> stem || suffix LOOP
            stem := left(stem, -1);
        END LOOP;
        candidate := format('%s.%I', parent.relnamespace::regnamespace, stem || suffix);
        IF to_regclass(candidate) IS NULL AND to_regtype(candidate) IS NULL AND candidate <> ALL (taken) THEN
            RETURN candidate;
        END IF;
        attempt := attempt + 1;
        suffix := label || '_' || attempt;
    END LOOP;
END
$$;

-- ATTACH lets inserts into the parent go on, and PARTITION OF does not.  But ATTACH checks each
-- foreign key with a query, which would run the code of a stranger's table.
CREATE FUNCTION snowflake_internal.making_statements(parent pg_class, name text, ids numrange, may_attach boolean)
    RETURNS text[] LANGUAGE sql STABLE SET search_path FROM CURRENT AS $$
    SELECT array_remove(ARRAY[
        format(CASE WHEN may_attach
               THEN 'CREATE TABLE %s (LIKE %s INCLUDING DEFAULTS INCLUDING CONSTRAINTS INCLUDING GENERATED '
                    'INCLUDING STORAGE INCLUDING COMPRESSION)%4$s'
               ELSE 'CREATE TABLE %s PARTITION OF %s %s' END,
               name, parent.oid::regclass, bounds,
               concat((SELECT format(' USING %I', amname) FROM pg_am WHERE oid = parent.relam),
                      (SELECT format(' TABLESPACE %I', spcname) FROM pg_tablespace WHERE oid = parent.reltablespace))),
        'ALTER TABLE ' || name || ' REPLICA IDENTITY '
            || CASE parent.relreplident WHEN 'f' THEN 'FULL' WHEN 'n' THEN 'NOTHING' END,
        CASE WHEN may_attach THEN format('ALTER TABLE %s ATTACH PARTITION %s %s', parent.oid::regclass, name, bounds) END
    ], NULL)
    FROM format('FOR VALUES FROM (%s) TO (%s)', lower(ids),
                coalesce(nullif(upper(ids), 9223372036854775808)::text, 'MAXVALUE')) bounds
$$;

-- One partition for each step, or for each piece of it that those with other bounds leave.
CREATE FUNCTION snowflake_internal.plan_new_partitions(parent pg_class, key name,
        layout @extschema@.snowflake_layout, step interval, present timestamptz, until timestamptz)
    RETURNS SETOF partition_change LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    target CONSTANT regclass := parent.oid;
    catch_all CONSTANT regclass := default_partition(target);
    covered CONSTANT nummultirange := (SELECT coalesce(range_agg(ids), '{}') FROM partitions_of(target, key));
    own CONSTANT numrange := (SELECT numrange(first_id, last_id::numeric + 1) FROM partition_span(target, key));
    may_attach CONSTANT boolean := strangers(ARRAY(
        SELECT unnest(family(confrelid)) FROM pg_constraint
        WHERE conrelid IN (SELECT pg_partition_ancestors(target)) AND contype = 'f' AND conparentid = 0)) IS NULL;
    taken text[] := '{}';
    gap record;
    name text;
BEGIN
    FOR gap IN
        SELECT starts, ids
        FROM calendar_steps(step, present, until), unnest(multirange(ids_between(starts, ends, layout) * own) - covered) ids
        ORDER BY ids
    LOOP
        PERFORM refuse_strangers(ARRAY(SELECT pg_partition_ancestors(target) UNION SELECT hierarchy(catch_all)));
        name := partition_name(parent, step, gap.starts, taken);
        taken := taken || name;

        -- ATTACH would find these rows too, but under a strong lock.
        IF holds_ids(catch_all, key, gap.ids) THEN
            RAISE WARNING 'partition % is not made: the DEFAULT partition % has rows that belong in it', name, catch_all
                USING ERRCODE = 'check_violation', HINT = format(
                    'In one transaction, take out the rows with ids from %s to %s, call this again, and insert them.',
                    lower(gap.ids), upper(gap.ids) - 1);
            CONTINUE;
        END IF;

        -- Without the lock, an insert that had already chosen the DEFAULT partition would fail.
        RETURN NEXT ROW(name, ARRAY(SELECT format('LOCK TABLE ONLY %s IN SHARE MODE', target)
                                    WHERE catch_all IS NOT NULL AND gap.starts <= present)
                              || making_statements(parent, name, gap.ids, may_attach), NULL::regclass);
    END LOOP;
END
$$;

-- The index of a replica identity gets its name only as the partition is made.
CREATE FUNCTION snowflake_internal.identity_statements(partition regclass) RETURNS text[] LANGUAGE sql STABLE
    RETURN ARRAY(
        SELECT format('ALTER TABLE %s REPLICA IDENTITY USING INDEX %I', partition,
                      (SELECT relname FROM pg_class WHERE oid = own.indexrelid))
        FROM pg_index own
            JOIN pg_inherits ON inhrelid = own.indexrelid
            JOIN pg_index model ON model.indexrelid = inhparent
        WHERE own.indrelid = partition AND model.indisreplident);

-- ATTACH would lock the tables that this one refers to last, though writers come to those first.
CREATE FUNCTION snowflake_internal.make_partitions(target regclass, additions partition_change[], OUT done text[])
    LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    referenced CONSTANT regclass[] := (linked_tables(target)).referenced;
    change partition_change;
BEGIN
    FOREACH change IN ARRAY additions LOOP
        BEGIN
            PERFORM lock_tables(referenced, 'SHARE ROW EXCLUSIVE'), execute_all(change.statements);
            PERFORM execute_all(identity_statements(change.partition::regclass));
            done := done || change.statements || identity_statements(change.partition::regclass);
        EXCEPTION
            -- A row has just reached the DEFAULT partition, or one that is being detached is in the way.
            WHEN check_violation OR invalid_object_definition THEN
                RAISE WARNING 'partition % is not made: %', change.partition, SQLERRM USING ERRCODE = SQLSTATE;
            WHEN lock_not_available THEN
                RAISE lock_not_available USING
                    MESSAGE = format('partition %s is not made: another transaction holds a lock that it needs', change.partition),
                    HINT = 'Call this again. A DEFAULT partition and the tables of foreign keys must be locked too.';
            WHEN out_of_memory THEN
                RAISE out_of_memory USING
                    MESSAGE = format('%s partitions cannot be made at once: %s', cardinality(additions), SQLERRM),
                    HINT = 'Lengthen ahead over several calls, or raise max_locks_per_transaction.';
        END;
    END LOOP;
END
$$;
