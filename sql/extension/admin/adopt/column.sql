-- Whether a column can be adopted, as far as the catalogs tell; its new DEFAULT; and what becomes of its sequences.

CREATE FUNCTION snowflake_internal.adoptable_column(job adoption, OUT id pg_attribute)
    LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    subject CONSTANT text := format('column %s.%I', job.target, job.column_name);
    culprits text;
BEGIN
    SELECT * INTO id
    FROM pg_attribute
    WHERE attrelid = job.target AND attname = job.column_name AND attnum > 0 AND NOT attisdropped;
    IF NOT FOUND THEN
        RAISE 'column "%" of table % does not exist', job.column_name, job.target
            USING ERRCODE = 'undefined_column', HINT = 'Give the name exactly as it is stored, without double quotes.';
    ELSIF base_type(id.atttypid) <> ALL ('{int2,int4,int8}'::regtype[]) THEN
        RAISE '% is of type %, not an integer type', subject, id.atttypid::regtype
            USING ERRCODE = 'datatype_mismatch',
                HINT = 'If it holds ids as numbers or digits, have its owner change its type to bigint first. '
                       'For ids of 2^63 and more, or in another alphabet, convert them with id_from_text().';
    ELSIF id.attgenerated <> '' THEN
        RAISE '% is a generated column', subject USING ERRCODE = 'generated_always';
    ELSIF EXISTS (
        SELECT
        FROM pg_partition_ancestors(job.target) above
            JOIN pg_attribute ON attrelid = above AND attname = id.attname
            LEFT JOIN pg_attrdef ON adrelid = above AND adnum = attnum
        WHERE above <> job.target
          AND (attidentity <> '' OR (expression_uses(adbin)).functions = '{nextval(regclass)}'))
    THEN
        RAISE '% shares the identity or sequence of its parent', subject
            USING ERRCODE = 'wrong_object_type', HINT = 'Adopt the partitioned table first.';
    ELSIF NOT (citus_table(job.target)).managed THEN
        RETURN;
    END IF;

    -- Citus would refuse these halfway through, and without the way round.
    SELECT string_agg(DISTINCT format('%s.%I', l.relid, l.attname), ', ') INTO culprits
    FROM linked_columns(job.target, id.attnum, true) l, citus_table(l.relid)
    WHERE (l.narrow OR l.relid = job.target) AND distributed_by = l.attname
       OR l.relid = job.target AND l.attnum = id.attnum AND id.attidentity <> '';
    IF culprits IS NOT NULL THEN
        RAISE 'Citus cannot alter %, as it is a distribution column or an identity', culprits
            USING ERRCODE = 'feature_not_supported',
                HINT = 'Run undistribute_table(), adopt the column, and distribute the table again.';
    ELSIF NOT job.uses_current_shard THEN
        RAISE WARNING 'with a constant shard, an INSERT into % will fail wherever a Citus worker evaluates the DEFAULT',
            job.target USING HINT = 'Adopt it with current_shard().';
    END IF;
END
$$;

-- Refuses a DEFAULT that does not suit the rows, or that an INSERT could not use whatever the id.
CREATE FUNCTION snowflake_internal.check_new_default(job adoption, id pg_attribute)
    RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    needed regprocedure;
    culprits text;
    home CONSTANT regnamespace := (SELECT relnamespace FROM pg_class WHERE oid = job.target);
BEGIN
    PERFORM refuse_new_layout(format('column %s.%I', relid, id.attname), layout)
    FROM column_defaults(job.target, id.attname)
    WHERE CASE WHEN NOT job.force AND layout::text <> job.layout::text THEN has_rows(relid) END;
    PERFORM refuse_misreading(home, decoding_layout(home), format('%s.%I', job.target, id.attname), job.layout)
    WHERE NOT job.force AND decoding_layout(home)::text <> job.layout::text
      AND column_layout(job.target, id.attname)::text <> job.layout::text;

    PERFORM id_of(clock_timestamp(), job.shard, 0, job.layout);  -- fails if the layout lacks this time or shard
    PERFORM check_permitted(job.shard::integer);

    SELECT p.oid, string_agg(quote_ident(rolname), ', ' ORDER BY rolname) INTO needed, culprits
    FROM functions_in(extension_schema()) p, pg_roles r
    WHERE probin IS NOT NULL
      AND (prosrc = 'snowflake_next_id_int4' OR prosrc = 'snowflake_current_shard' AND job.uses_current_shard)
      AND NOT starts_with(rolname, 'pg_') AND NOT has_function_privilege(r.oid, p.oid, 'EXECUTE')
      AND EXISTS (SELECT FROM hierarchy(job.target) member WHERE has_any_column_privilege(r.oid, member, 'INSERT'))
    GROUP BY p.oid
    ORDER BY p.oid;
    IF FOUND THEN
        RAISE '% can insert into %, but cannot call %', culprits, job.target, needed
            USING ERRCODE = 'insufficient_privilege',
                HINT = format('Run GRANT EXECUTE ON FUNCTION %s TO %s.', needed, culprits);
    END IF;

    SELECT string_agg(format('the foreign key %I on %s', conname, relid), ', ' ORDER BY conname) INTO culprits
    FROM column_defaults(job.target, id.attname) d JOIN pg_constraint ON conrelid = relid
    WHERE contype = 'f' AND conkey = ARRAY[d.attnum] AND NOT condeferrable AND (conparentid = 0 OR relid = job.target);
    IF culprits IS NOT NULL THEN
        RAISE '% decides the values of %.%, so a DEFAULT cannot', culprits, job.target, quote_ident(id.attname)
            USING ERRCODE = 'dependent_objects_still_exist', HINT = 'Adopt the column that the values come from.';
    END IF;
END
$$;

-- The statements that set the DEFAULT, or NULL if it is in place.
CREATE FUNCTION snowflake_internal.plan_defaults(job adoption, id name)
    RETURNS text[] LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    home CONSTANT pg_class := (SELECT c FROM pg_class c WHERE oid = job.target);
    present CONSTANT record := (SELECT d FROM column_defaults(job.target, id) d WHERE relid = job.target);
    call text;
    statements text[];
    with_own_shards text;
BEGIN
    IF present.shard = job.shard AND present.layout::text = job.layout::text
        AND (present.calls_current_shard OR NOT job.uses_current_shard)
        AND NOT EXISTS (SELECT FROM other_bound_schema((inspect_default(present.expression)).wrapper,
                                                       home.relnamespace, home.relispartition))
    THEN
        RETURN NULL;
    END IF;

    -- A schema's own next_id() reads back as it was written, which tools like.  But its owner can change it, and so
    -- must have the rights of the table's.  Role 0 is PUBLIC.
    SELECT home.relnamespace::regnamespace || '.next_id()' INTO call
    FROM generators_in(home.relnamespace) g, inspect_default(g.prosqlbody)
    WHERE g.pronargs = 0 AND layout::text = job.layout::text
      AND calls_current_shard = job.uses_current_shard AND (calls_current_shard OR shard = job.shard)
      AND pg_has_role(g.proowner, home.relowner, 'USAGE') AND has_function_privilege(0::oid, g.oid, 'EXECUTE');
    IF NOT FOUND THEN
        PERFORM check_may_name_ours();
        call := exact_call('next_id', job.shard_sql, job.layout);
    END IF;

    -- A partition that generates for a shard of its own goes on doing so, in the new layout.
    SELECT array_agg(format('ALTER TABLE ONLY %s ALTER COLUMN %I SET DEFAULT %s', relid, id,
                            CASE WHEN has_own_shard THEN exact_call('next_id', shard::text, job.layout) ELSE call END)
                     ORDER BY relid <> job.target, relid) FILTER (WHERE (has_own_shard AND has_layout) IS NOT TRUE),
        string_agg(relid::text, ', ' ORDER BY relid) FILTER (WHERE has_own_shard)
    INTO statements, with_own_shards
    FROM column_defaults(job.target, id),
        LATERAL (SELECT layout::text = job.layout::text) layouts (has_layout),
        LATERAL (SELECT relid <> job.target AND (has_layout OR shard IS NOT NULL AND NOT calls_current_shard)
                    AND shard IS DISTINCT FROM present.shard
                    AND shard IS DISTINCT FROM job.shard) shards (has_own_shard);
    IF with_own_shards IS NULL THEN
        RETURN ARRAY[format('ALTER TABLE %s ALTER COLUMN %I SET DEFAULT %s', job.target, id, call)];
    END IF;
    RAISE WARNING 'the DEFAULT of % has a shard of its own, and keeps it', with_own_shards
        USING HINT = 'To change it, adopt that table.';
    RETURN statements;
END
$$;

-- The sequences that belong to a column, in the table or below it, or that its DEFAULTs use.
CREATE FUNCTION snowflake_internal.column_sequences(target oid, id name)
    RETURNS TABLE (sequence regclass, owner_table regclass, is_identity boolean, is_ours_to_drop boolean,
                   other_users text)
    LANGUAGE sql STABLE STRICT SET jit = off
BEGIN ATOMIC
    WITH adopted AS MATERIALIZED (
        SELECT * FROM column_defaults(target, id)
    ), used (oid) AS (
        SELECT found.*
        FROM adopted, LATERAL (
            SELECT refobjid FROM pg_depend
            WHERE classid = 'pg_attrdef'::regclass AND objid = default_oid AND refclassid = 'pg_class'::regclass
            UNION ALL
            SELECT objid FROM dependents('pg_class', relid)
            WHERE classid = 'pg_class'::regclass AND refobjsubid = attnum) found
    )
    SELECT s.seqrelid, owned.refobjid, owned.deptype = 'i',
        -- Some converters clear attidentity by hand, which leaves a sequence that no DDL can drop.
        (owned.deptype = 'a' OR owner.attidentity <> '') AND (
            (owner.attrelid, owner.attnum) IN (SELECT relid, attnum FROM adopted)
            -- A shared sequence goes with its last user, if its owner was adopted earlier.
            OR EXISTS (SELECT FROM pg_attrdef
                       WHERE (adrelid, adnum) = (owner.attrelid, owner.attnum)
                         AND num_nonnulls(inspect_default(adbin)) = 1)),
        (SELECT string_agg(pg_describe_object(classid, objid, objsubid), ', ' ORDER BY objid)
         FROM dependents('pg_class', s.seqrelid)
         WHERE classid <> 'pg_attrdef'::regclass
            OR objid NOT IN (SELECT default_oid FROM adopted WHERE default_oid IS NOT NULL))
    FROM pg_sequence s
        LEFT JOIN pg_depend owned
            ON owned.classid = 'pg_class'::regclass AND owned.objid = s.seqrelid AND owned.refobjsubid > 0
        LEFT JOIN pg_attribute owner ON (owner.attrelid, owner.attnum) = (owned.refobjid, owned.refobjsubid)
    WHERE s.seqrelid IN (TABLE used);
END;

-- Names the code that may look for a new row's id with currval() or lastval().  No trial shows that: it would get NULL
-- or another row's value, and no error.  A function counts if it names the table or the sequence, or if an INSERT
-- trigger is that function or names it.
CREATE FUNCTION snowflake_internal.last_value_readers(target regclass, sequence regclass, force boolean)
    RETURNS text LANGUAGE sql STABLE SET search_path FROM CURRENT AS $$
    WITH fired AS (
        SELECT p.oid, words(prosrc) AS source
        FROM hierarchy(target) member JOIN pg_trigger ON tgrelid = member JOIN pg_proc p ON p.oid = tgfoid
        WHERE tgtype & 4 <> 0 AND tgenabled IN ('O', 'A')
    ), readers AS MATERIALIZED (
        SELECT tableoid, oid, proname, prosrc
        FROM pg_proc
        WHERE NOT force AND oid >= 16384 AND is_users(tableoid, oid)
          AND (words(prosrc) LIKE ANY ('{"% currval %","% lastval %"}')
               OR (expression_uses(prosqlbody)).functions && '{lastval(),currval(regclass)}')
    )
    SELECT string_agg(pg_describe_object(tableoid, oid, 0), ', ' ORDER BY oid)
    FROM (SELECT tableoid, oid
          FROM readers r, words(coalesce(pg_get_function_sqlbody(r.oid), prosrc)) own (source)
          WHERE EXISTS (SELECT FROM fired WHERE fired.oid = r.oid OR strpos(fired.source, words(proname)) > 0)
             OR EXISTS (SELECT FROM pg_class WHERE oid IN (target, sequence) AND strpos(source, words(relname)) > 0)
          UNION ALL
          SELECT tableoid, oid
          FROM (SELECT tableoid, oid, adrelid, adbin FROM pg_attrdef
                UNION ALL
                SELECT tableoid, oid, ev_class, ev_action FROM pg_rewrite) stored (tableoid, oid, relid, tree)
          WHERE CASE WHEN (tableoid, oid) IN (SELECT classid, objid FROM dependents('pg_class', sequence))
                     THEN (expression_uses(tree)).functions && '{lastval(),currval(regclass)}'
                     WHEN relid = target THEN (expression_uses(tree)).functions @> '{lastval()}' END) code
$$;

-- An identity must go before the DEFAULT is set, and a plain sequence after.
CREATE FUNCTION snowflake_internal.plan_sequences(target regclass, id name, force boolean,
        OUT before_default text[], OUT after_default text[])
    LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    old record;
    readers text;
    may_name_it text;
BEGIN
    FOR old IN SELECT * FROM column_sequences(target, id) ORDER BY sequence::text LOOP
        readers := last_value_readers(target, old.sequence, force);
        IF readers IS NOT NULL THEN
            RAISE '% may read the last value of %, which an INSERT would no longer set', readers, old.sequence
                USING ERRCODE = 'dependent_objects_still_exist',
                    HINT = 'Have it take the id from the new row, or from INSERT ... RETURNING. '
                           'For a function that reads another sequence, pass force => true.';
        END IF;
        CONTINUE WHEN old.is_ours_to_drop IS NOT TRUE;

        -- Functions and DEFAULTs can look a sequence up by its name, which no catalog records.
        SELECT string_agg(pg_describe_object(tableoid, oid, 0), ', ' ORDER BY oid) INTO may_name_it
        FROM (SELECT tableoid, oid
              FROM pg_proc
              WHERE oid >= 16384 AND is_users(tableoid, oid) AND EXISTS (
                  SELECT FROM unnest(ARRAY[(SELECT relname FROM pg_class WHERE oid = old.sequence)::text,
                                           'pg_get_serial_sequence', '_' || id || '_seq']) word
                  WHERE strpos(words(prosrc), words(word)) > 0)
              UNION ALL
              SELECT tableoid, oid
              FROM pg_attrdef
              WHERE (expression_uses(adbin)).functions && '{regclass(text),"pg_get_serial_sequence(text,text)"}') code;

        IF old.is_identity AND old.other_users IS NOT NULL THEN
            RAISE 'cannot drop the identity of % because its sequence is used by %', old.owner_table, old.other_users
                USING ERRCODE = 'dependent_objects_still_exist',
                    HINT = 'Change that first. It can take the id from the new row, or call next_id().';
        ELSIF old.is_identity THEN
            before_default := before_default
                || format('ALTER TABLE %s ALTER COLUMN %I DROP IDENTITY', old.owner_table, id);
            IF may_name_it IS NOT NULL THEN
                RAISE WARNING 'sequence % goes with the identity, and % may name it', old.sequence, may_name_it;
            END IF;
        ELSIF coalesce(old.other_users, may_name_it) IS NOT NULL THEN
            RAISE WARNING 'sequence % is kept, because % may use it',
                old.sequence, concat_ws(', ', old.other_users, may_name_it)
                USING HINT = 'Its nextval() gives none of our ids. Drop it once nothing needs it.';
        ELSIF pg_has_role(owner_of(old.sequence), 'USAGE') THEN
            after_default := after_default || format('DROP SEQUENCE %s', old.sequence);
        END IF;
    END LOOP;
END
$$;
