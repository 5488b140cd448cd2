-- What becomes of the sequences of an adopted column.

-- The column in a table and in each below it, with its DEFAULT or else its domain's.
CREATE FUNCTION snowflake_internal.column_defaults(target oid, target_column name)
    RETURNS TABLE (relid regclass, attnum smallint, owner oid, default_oid oid, expression pg_node_tree,
                   shard integer, layout @extschema@.snowflake_layout, calls_current_shard boolean)
    LANGUAGE sql STABLE STRICT PARALLEL RESTRICTED
BEGIN ATOMIC
    SELECT member, a.attnum, (SELECT relowner FROM pg_class WHERE oid = member), d.oid, expression,
        found.shard, found.layout, found.calls_current_shard
    FROM snowflake_internal.hierarchy(target) member,
    LATERAL (SELECT attnum, atttypid FROM pg_attribute WHERE attrelid = member AND attname = target_column OFFSET 0) a
    LEFT JOIN LATERAL (SELECT oid, adbin FROM pg_attrdef WHERE adrelid = member AND adnum = a.attnum OFFSET 0) d ON true,
    LATERAL (SELECT coalesce(d.adbin, (SELECT typdefaultbin FROM pg_type WHERE oid = a.atttypid))) effective (expression),
    snowflake_internal.inspect_default(expression) found;
END;
COMMENT ON FUNCTION snowflake_internal.column_defaults IS 'internal: the DEFAULTs that snowflake_adopt replaces';

CREATE FUNCTION snowflake_internal.column_layout(target oid, target_column name) RETURNS @extschema@.snowflake_layout
    LANGUAGE sql STABLE STRICT PARALLEL RESTRICTED
    RETURN coalesce(
        (SELECT layout FROM snowflake_internal.column_defaults(target, target_column) WHERE layout IS NOT NULL ORDER BY relid <> target, relid LIMIT 1),
        snowflake_internal.decoding_layout((SELECT relnamespace FROM pg_class WHERE oid = target)));
COMMENT ON FUNCTION snowflake_internal.column_layout IS 'internal: the layout of a column''s DEFAULTs, or else of its bound schema, or NULL';

-- The sequences that belong to a column, in the table or below it, or that its DEFAULTs use.
CREATE FUNCTION snowflake_internal.column_sequences(target oid, target_column name)
    RETURNS TABLE (sequence regclass, owner_table regclass, is_identity boolean, is_ours_to_drop boolean, other_users text)
    LANGUAGE sql STABLE STRICT PARALLEL RESTRICTED SET jit = off
BEGIN ATOMIC
    WITH adopted AS MATERIALIZED (
        SELECT * FROM snowflake_internal.column_defaults(target, target_column)
    ), used (oid) AS (
        SELECT found.* FROM adopted, LATERAL (
            SELECT refobjid FROM pg_depend WHERE classid = 'pg_attrdef'::regclass AND objid = default_oid AND refclassid = 'pg_class'::regclass
            UNION ALL
            SELECT objid FROM snowflake_internal.dependents('pg_class', relid) WHERE classid = 'pg_class'::regclass AND refobjsubid = attnum) found
    )
    SELECT s.seqrelid, owned.refobjid, owned.deptype = 'i',
        -- Some converters clear attidentity by hand, which leaves a sequence that no DDL can drop.
        (owned.deptype = 'a' OR owner.attidentity <> '') AND (
            (owner.attrelid, owner.attnum) IN (SELECT relid, attnum FROM adopted)
            -- A shared sequence goes with its last user, if its owner was adopted earlier.
            OR EXISTS (SELECT FROM pg_attrdef d WHERE d.adrelid = owner.attrelid AND d.adnum = owner.attnum
                       AND num_nonnulls(snowflake_internal.inspect_default(d.adbin)) = 1)),
        (SELECT string_agg(pg_describe_object(classid, objid, objsubid), ', ' ORDER BY objid)
         FROM snowflake_internal.dependents('pg_class', s.seqrelid)
         WHERE classid <> 'pg_attrdef'::regclass OR objid NOT IN (SELECT default_oid FROM adopted WHERE default_oid IS NOT NULL))
    FROM pg_sequence s
    LEFT JOIN pg_depend owned ON owned.classid = 'pg_class'::regclass AND owned.objid = s.seqrelid AND owned.refobjsubid > 0
    LEFT JOIN pg_attribute owner ON (owner.attrelid, owner.attnum) = (owned.refobjid, owned.refobjsubid)
    WHERE s.seqrelid IN (TABLE used);
END;
COMMENT ON FUNCTION snowflake_internal.column_sequences IS 'internal: the sequences that a column has used';

-- PostgreSQL records no dependency on a name in a function's text, or on one that is worked out.
-- "on_insert" marks a reader of currval() that some INSERT sets off, and "is_attached" that of the table itself.
CREATE FUNCTION snowflake_internal.sequence_code(target oid, target_column name)
    RETURNS TABLE (object text, home oid, source text, on_insert boolean, is_attached boolean)
    LANGUAGE sql STABLE STRICT PARALLEL RESTRICTED SET jit = off
BEGIN ATOMIC
    WITH looks_up (pattern) AS (
        SELECT format(':funcid (%s) ', array_to_string(
            '{regclass(text),currval(regclass),lastval(),"pg_get_serial_sequence(text,text)"}'::regprocedure[]::oid[], '|'))
    ), adopted AS MATERIALIZED (
        SELECT * FROM snowflake_internal.column_defaults(target, target_column)
    ), triggers AS MATERIALIZED (
        SELECT tgfoid, bool_or(tgrelid IN (SELECT relid FROM adopted)) AS is_attached
        FROM pg_trigger WHERE tgfoid >= 16384 AND tgtype & 4 <> 0 AND tgenabled IN ('O', 'A') GROUP BY tgfoid
    )
    SELECT 'function ' || oid::regprocedure, pronamespace, snowflake_internal.source_of(p),
        CASE WHEN snowflake_internal.source_of(p) ~* 'currval' THEN
            EXISTS (SELECT FROM triggers WHERE tgfoid = p.oid OR snowflake_internal.mentions((SELECT prosrc FROM pg_proc WHERE oid = tgfoid), p.proname))
            OR EXISTS (SELECT FROM snowflake_internal.dependents(p.tableoid, p.oid)
                       WHERE classid = 'pg_attrdef'::regclass AND objid NOT IN (SELECT default_oid FROM adopted WHERE default_oid IS NOT NULL)) END,
        oid IN (SELECT tgfoid FROM triggers WHERE is_attached)
    FROM pg_proc p, looks_up
    WHERE oid >= 16384 AND (prosrc ~* '(next|curr|set|last_?)val|seq' OR prosqlbody ~ pattern) AND snowflake_internal.is_users(p.tableoid, oid)
    UNION ALL
    SELECT pg_describe_object(d.tableoid, oid, 0), 0, pg_get_expr(adbin, adrelid), true, adrelid IN (SELECT relid FROM adopted)
    FROM pg_attrdef d, looks_up
    WHERE adbin ~ pattern AND oid NOT IN (SELECT default_oid FROM adopted WHERE default_oid IS NOT NULL)
    UNION ALL
    SELECT pg_describe_object(r.tableoid, oid, 0), 0, pg_get_ruledef(oid), ev_type = '3', false
    FROM pg_rewrite r, looks_up WHERE oid >= 16384 AND ev_action ~ pattern AND snowflake_internal.is_users('pg_class', ev_class);
END;
COMMENT ON FUNCTION snowflake_internal.sequence_code IS 'internal: the users'' code that may name a sequence';

-- An identity must go before the DEFAULT is set, and a plain sequence after.
CREATE FUNCTION snowflake_internal.plan_sequences(target regclass, target_column name, OUT before text[], OUT after text[])
    LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    old record;
BEGIN
    FOR old IN
        WITH code AS MATERIALIZED (SELECT * FROM snowflake_internal.sequence_code(target, target_column))
        SELECT s.*, naming.*, pg_has_role(c.relowner, 'USAGE') AS is_owned
        FROM snowflake_internal.column_sequences(target, target_column) s JOIN pg_class c ON c.oid = s.sequence,
        LATERAL (
            SELECT string_agg(object, ', ' ORDER BY object) FILTER (WHERE names_it) AS named_by,
                string_agg(object, ', ' ORDER BY object) FILTER (WHERE NOT names_it AND (snowflake_internal.mentions(source, c.relname) OR source ~*
                    E'(next|curr|set)val\\s*[(][(\\s]*([^''(\\s]|''''|''[^'']*''\\s*[|])|alter\\s+sequence|pg_get_serial_sequence')) AS maybe_by,
                string_agg(object, ', ' ORDER BY object) FILTER (WHERE live !~* 'nextval' AND (
                    names_it AND on_insert AND live ~* 'currval' OR is_attached AND live ~* 'lastval' AND live !~* 'insert[^;]*into')) AS read_by
            FROM code, snowflake_internal.uncommented(source) live, LATERAL (
                SELECT snowflake_internal.names_relation(live, home, s.sequence)
                    OR live ~* 'pg_get_serial_sequence|_seq' AND strpos(lower(live), lower(target_column)) > 0 AND (
                        is_attached AND live ~* 'tg_(table_name|relname|relid)'
                        OR live ~* 'pg_get_serial_sequence' AND snowflake_internal.names_relation(live, home, target))) named (names_it)
        ) naming
        ORDER BY s.sequence::text
    LOOP
        IF old.read_by IS NOT NULL THEN
            RAISE dependent_objects_still_exist USING
                MESSAGE = format('%s reads the last value of %s, which an INSERT would no longer set', old.read_by, old.sequence),
                HINT = 'Have it take the id from the new row.';
        ELSIF old.is_ours_to_drop IS NOT TRUE THEN
            CONTINUE;
        ELSIF old.is_identity AND coalesce(old.other_users, old.named_by) IS NOT NULL THEN
            RAISE dependent_objects_still_exist USING
                MESSAGE = format('cannot drop the identity of %s because its sequence is used by %s',
                                 old.owner_table, concat_ws(', ', old.other_users, old.named_by)),
                HINT = 'Change that first. It can take the id from the new row, or call next_id().';
        ELSIF old.is_identity THEN
            before := before || format('ALTER TABLE %s ALTER COLUMN %I DROP IDENTITY', old.owner_table, target_column);
            IF old.maybe_by IS NOT NULL THEN
                RAISE WARNING 'sequence % goes with the identity, and % may name it', old.sequence, old.maybe_by;
            END IF;
        ELSIF coalesce(old.other_users, old.named_by, old.maybe_by) IS NOT NULL THEN
            RAISE WARNING 'sequence % is kept, because % may use it', old.sequence, concat_ws(', ', old.other_users, old.named_by, old.maybe_by)
                USING HINT = 'Its nextval() gives none of our ids, and its currval() is no longer the new row''s. Drop it once nothing needs it.';
        ELSIF old.is_owned THEN
            after := after || format('DROP SEQUENCE %s', old.sequence);
        END IF;
    END LOOP;
END
$$;
COMMENT ON FUNCTION snowflake_internal.plan_sequences IS 'internal: the statements that drop the sequences which nothing may name';
