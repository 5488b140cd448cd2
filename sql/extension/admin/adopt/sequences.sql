-- What becomes of the sequences of an adopted column.

-- Those that belong to the column, in the table or below it, or that its DEFAULTs use.
CREATE FUNCTION snowflake_internal.column_sequences(target oid, target_column name)
    RETURNS TABLE (sequence regclass, owner_table regclass, is_identity boolean,
                   is_ours_to_drop boolean, other_users text)
    LANGUAGE sql STABLE STRICT SET jit = off
BEGIN ATOMIC
    WITH adopted AS MATERIALIZED (
        SELECT * FROM column_defaults(target, target_column)
    ), used (oid) AS (
        SELECT found.* FROM adopted, LATERAL (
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
            OR EXISTS (SELECT FROM pg_attrdef d
                       WHERE (d.adrelid, d.adnum) = (owner.attrelid, owner.attnum)
                         AND num_nonnulls(inspect_default(d.adbin)) = 1)),
        (SELECT string_agg(pg_describe_object(classid, objid, objsubid), ', ' ORDER BY objid)
         FROM dependents('pg_class', s.seqrelid)
         WHERE classid <> 'pg_attrdef'::regclass
            OR objid NOT IN (SELECT default_oid FROM adopted WHERE default_oid IS NOT NULL))
    FROM pg_sequence s
        LEFT JOIN pg_depend owned
            ON owned.classid = 'pg_class'::regclass AND owned.objid = s.seqrelid AND owned.refobjsubid > 0
        LEFT JOIN pg_attribute owner
            ON (owner.attrelid, owner.attnum) = (owned.refobjid, owned.refobjsubid)
    WHERE s.seqrelid IN (TABLE used);
END;

-- The functions and DEFAULTs that may look a sequence up by its name, which no catalog records.
CREATE FUNCTION snowflake_internal.may_name_sequence(sequence oid, id name) RETURNS text
    LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT string_agg(pg_describe_object(catalog, oid, 0), ', ' ORDER BY oid)
    FROM (
        SELECT tableoid, oid FROM pg_proc
        WHERE oid >= 16384 AND is_users(tableoid, oid) AND EXISTS (
            SELECT FROM unnest(ARRAY[(SELECT relname FROM pg_class WHERE oid = sequence)::text,
                                     'pg_get_serial_sequence', '_' || id || '_seq']) word
            WHERE strpos(words(prosrc), words(word)) > 0)
        UNION ALL
        SELECT tableoid, oid FROM pg_attrdef
        WHERE (expression_uses(adbin)).functions && '{regclass(text),"pg_get_serial_sequence(text,text)"}'
    ) found (catalog, oid);
END;

-- The DEFAULTs that read the value which an INSERT drew from a sequence.
CREATE FUNCTION snowflake_internal.currval_readers(sequence oid, target oid) RETURNS text
    LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT string_agg(pg_describe_object(d.tableoid, d.oid, 0), ', ' ORDER BY d.oid)
    FROM pg_attrdef d, expression_uses(adbin) uses
    WHERE adrelid = target AND (
        uses.functions @> '{lastval()}'
        OR uses.functions @> '{currval(regclass)}' AND (d.tableoid, d.oid) IN (
            SELECT classid, objid FROM dependents('pg_class', sequence)));
END;

-- An identity must go before the DEFAULT is set, and a plain sequence after.
CREATE FUNCTION snowflake_internal.plan_sequences(target regclass, id name,
        OUT before text[], OUT after text[])
    LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    old record;
BEGIN
    FOR old IN
        SELECT *, currval_readers(sequence, target) AS readers, may_name_sequence(sequence, id) AS namers
        FROM column_sequences(target, id)
        ORDER BY sequence::text
    LOOP
        IF old.readers IS NOT NULL THEN
            RAISE dependent_objects_still_exist USING
                MESSAGE = format('%s reads the last value of %s, which an INSERT would no longer set',
                                 old.readers, old.sequence),
                HINT = 'Have it take the id from the new row.';
        ELSIF old.is_ours_to_drop IS NOT TRUE THEN
            CONTINUE;
        ELSIF old.is_identity AND old.other_users IS NOT NULL THEN
            RAISE dependent_objects_still_exist USING
                MESSAGE = format('cannot drop the identity of %s because its sequence is used by %s',
                                 old.owner_table, old.other_users),
                HINT = 'Change that first. It can take the id from the new row, or call next_id().';
        ELSIF old.is_identity THEN
            before := before || format('ALTER TABLE %s ALTER COLUMN %I DROP IDENTITY', old.owner_table, id);
            IF old.namers IS NOT NULL THEN
                RAISE WARNING 'sequence % goes with the identity, and % may name it', old.sequence, old.namers;
            END IF;
        ELSIF coalesce(old.other_users, old.namers) IS NOT NULL THEN
            RAISE WARNING 'sequence % is kept, because % may use it',
                old.sequence, concat_ws(', ', old.other_users, old.namers)
                USING HINT = 'Its nextval() gives none of our ids, and its currval() is no longer the '
                             'new row''s. Drop it once nothing needs it.';
        ELSIF pg_has_role(owner_of(old.sequence), 'USAGE') THEN
            after := after || format('DROP SEQUENCE %s', old.sequence);
        END IF;
    END LOOP;
END
$$;
