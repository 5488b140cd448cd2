-- snowflake_adopt.

-- The statements that make a column, and all that are linked to it, as wide as bigint.
-- Each runs its table's checks and index expressions, so it comes with the role to run it as.
CREATE FUNCTION snowflake_internal.plan_widening(target regclass, target_column smallint)
    RETURNS TABLE (owner oid, statement text) LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    culprits text;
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
    ) blocker (name)
    WHERE l.narrow;
    IF culprits IS NOT NULL THEN
        RAISE dependent_objects_still_exist USING
            MESSAGE = format('cannot widen the ids of %s to bigint because of %s', target, culprits),
            HINT = 'Drop what is in the way, adopt the column, and create it again, all in one transaction.';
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
END
$$;
COMMENT ON FUNCTION snowflake_internal.plan_widening IS 'internal: the ALTER TABLE statements of snowflake_adopt';

-- The sequences that belong to a column, in the table or below it, or that its DEFAULTs use.
CREATE FUNCTION snowflake_internal.column_sequences(target oid, target_column name)
    RETURNS TABLE (sequence regclass, owner_table regclass, is_identity boolean, other_users text)
    LANGUAGE sql STABLE STRICT PARALLEL RESTRICTED
BEGIN ATOMIC
    WITH adopted AS (
        SELECT a.attrelid, a.attnum, d.oid AS default_oid
        FROM snowflake_internal.hierarchy(target) member JOIN pg_attribute a ON a.attrelid = member AND a.attname = target_column
        LEFT JOIN pg_attrdef d ON d.adrelid = a.attrelid AND d.adnum = a.attnum
    ), users AS (
        SELECT d.*, (d.classid = 'pg_attrdef'::regclass AND d.objid IN (SELECT default_oid FROM adopted)) IS TRUE AS replaced
        FROM pg_depend d JOIN pg_sequence s ON d.refclassid = 'pg_class'::regclass AND d.refobjid = s.seqrelid
    )
    SELECT s.seqrelid, owned.refobjid, owned.deptype = 'i',
        (SELECT string_agg(pg_describe_object(classid, objid, objsubid), ', ' ORDER BY objid)
         FROM users WHERE refobjid = s.seqrelid AND NOT replaced)
    FROM pg_sequence s
    JOIN pg_depend owned ON owned.classid = 'pg_class'::regclass AND owned.objid = s.seqrelid AND owned.refobjsubid > 0
    -- Some converters clear attidentity by hand, which leaves a sequence that no DDL can drop.
    JOIN pg_attribute owner ON (owner.attrelid, owner.attnum) = (owned.refobjid, owned.refobjsubid)
        AND (owned.deptype = 'a' OR owner.attidentity <> '')
    WHERE (owned.refobjid, owned.refobjsubid) IN (SELECT attrelid, attnum FROM adopted)
       -- A shared sequence goes with its last user, if its owner was adopted earlier.
       OR s.seqrelid IN (SELECT refobjid FROM users WHERE replaced) AND EXISTS (
           SELECT FROM pg_attrdef d WHERE d.adrelid = owned.refobjid AND d.adnum = owned.refobjsubid
             AND num_nonnulls(snowflake_internal.inspect_default(d.adbin)) = 1);
END;
COMMENT ON FUNCTION snowflake_internal.column_sequences IS 'internal: the owned sequences that snowflake_adopt may drop';

-- Citus would refuse these halfway through, and without the way round.
CREATE FUNCTION snowflake_internal.check_citus_allows(target regclass, attribute pg_attribute, shard_is_constant boolean)
    RETURNS void LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    culprits text;
BEGIN
    IF NOT (snowflake_internal.citus_table(target)).managed THEN
        RETURN;
    END IF;

    SELECT string_agg(DISTINCT format('%s.%I', l.relid, l.attname), ', ') INTO culprits
    FROM (SELECT relid, attname FROM snowflake_internal.linked_columns(target, attribute.attnum, true) WHERE narrow
          UNION SELECT target, attribute.attname) l,
        snowflake_internal.citus_table(l.relid)
    WHERE distributed_by = l.attname OR l.relid = target AND attribute.attidentity <> '';
    IF culprits IS NOT NULL THEN
        RAISE feature_not_supported USING
            MESSAGE = format('Citus cannot alter %s, as it is a distribution column or an identity', culprits),
            HINT = 'Run undistribute_table(), adopt the column, and distribute the table again.';
    END IF;

    SELECT string_agg(DISTINCT l.relid::text, ', ') INTO culprits
    FROM snowflake_internal.linked_columns(target, attribute.attnum, true) l JOIN pg_class c ON c.oid = l.relid
    WHERE l.narrow AND c.relowner <> (SELECT relowner FROM pg_class WHERE oid = target);
    IF culprits IS NOT NULL THEN
        RAISE feature_not_supported USING
            MESSAGE = format('Citus cannot widen %s together with %s, which has another owner', target, culprits),
            HINT = 'Give them one owner while you adopt.';
    END IF;

    IF shard_is_constant THEN
        RAISE WARNING 'with a constant shard, an INSERT into % will fail wherever a Citus worker evaluates the DEFAULT', target
            USING HINT = 'Adopt it with current_shard().';
    END IF;
END
$$;
COMMENT ON FUNCTION snowflake_internal.check_citus_allows IS 'internal: refuses a column that Citus would not let us adopt';

CREATE OR REPLACE FUNCTION @extschema@.snowflake_adopt("table" regclass, "column" text, shard bigint,
        layout @extschema@.snowflake_layout DEFAULT 'instagram', dry_run boolean DEFAULT false)
    RETURNS SETOF text LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    target ALIAS FOR $1;
    column_name ALIAS FOR $2;
    horizon CONSTANT regclass := format('%s.snowflake_horizon', snowflake_internal.extension_schema());
    shard_sql CONSTANT text := snowflake_internal.shard_argument(shard);
    citus_owner oid;  -- of a table that Citus manages
    attribute pg_attribute;
    owned record;
    statements text[] := '{}';
    run_as oid[];  -- for each statement that is not run as the caller
    widening record;
    switch text[];  -- sets the DEFAULT, and drops the sequences
    highest bigint;
BEGIN
    IF num_nulls(target, column_name, shard, layout, dry_run) > 0 THEN
        RAISE null_value_not_allowed USING MESSAGE = 'table, column, shard, layout and dry_run must not be null';
    END IF;
    PERFORM snowflake_internal.make_id(clock_timestamp(), shard, 0, layout);  -- can it generate?
    IF NOT EXISTS (SELECT FROM pg_class WHERE oid = target AND relkind IN ('r', 'p')) THEN
        RAISE wrong_object_type USING MESSAGE = format('%s is not a table', target);
    END IF;
    IF NOT pg_has_role((SELECT relowner FROM pg_class WHERE oid = target), 'USAGE') THEN
        RAISE insufficient_privilege USING MESSAGE = format('must be owner of table %s', target);
    END IF;

    -- Citus has connections of its own for each role, which would wait for each other's locks.
    SELECT relowner INTO citus_owner FROM pg_class WHERE oid = target AND (snowflake_internal.citus_table(target)).managed;
    IF NOT dry_run AND citus_owner IS NOT NULL THEN
        PERFORM snowflake_internal.execute_as(citus_owner, format('LOCK TABLE %s IN ACCESS EXCLUSIVE MODE', target));
    ELSIF NOT dry_run THEN
        EXECUTE format('LOCK TABLE %s IN ACCESS EXCLUSIVE MODE', target);
    END IF;

    SELECT * INTO attribute FROM pg_attribute
    WHERE attrelid = target AND attname = column_name AND attnum > 0 AND NOT attisdropped;
    IF NOT FOUND THEN
        RAISE undefined_column USING
            MESSAGE = format('column "%s" of table %s does not exist', column_name, target),
            HINT = 'Give the name exactly as it is stored, without double quotes.';
    END IF;
    IF snowflake_internal.base_type(attribute.atttypid) <> ALL ('{int2,int4,int8}'::regtype[]) THEN
        RAISE datatype_mismatch USING
            MESSAGE = format('column %s.%I is of type %s, not an integer type', target, column_name, attribute.atttypid::regtype);
    END IF;
    IF attribute.attgenerated <> '' THEN
        RAISE generated_always USING MESSAGE = format('column %s.%I is a generated column', target, column_name);
    END IF;
    PERFORM snowflake_internal.check_citus_allows(target, attribute, shard_sql = shard::text);

    FOR owned IN SELECT * FROM snowflake_internal.column_sequences(target, column_name) ORDER BY sequence::text LOOP
        IF owned.is_identity AND owned.other_users IS NOT NULL THEN
            RAISE dependent_objects_still_exist USING
                MESSAGE = format('cannot drop the identity of %s because its sequence is used by %s',
                                 owned.owner_table, owned.other_users);
        ELSIF owned.is_identity THEN
            statements := statements || format('ALTER TABLE %s ALTER COLUMN %I DROP IDENTITY', owned.owner_table, column_name);
        ELSIF owned.other_users IS NULL AND pg_has_role((SELECT relowner FROM pg_class WHERE oid = owned.sequence), 'USAGE') THEN
            switch := switch || format('DROP SEQUENCE %s', owned.sequence);
        END IF;
    END LOOP;

    IF switch IS NOT NULL OR NOT EXISTS (
        SELECT FROM pg_attrdef d, snowflake_internal.inspect_default(d.adbin) present
        WHERE d.adrelid = target AND d.adnum = attribute.attnum
          AND present.shard = snowflake_adopt.shard AND present.layout::text = snowflake_adopt.layout::text
          AND (shard_sql = present.shard::text OR strpos(pg_get_expr(d.adbin, target), shard_sql) > 0))
    THEN
        switch := format('ALTER TABLE %s ALTER COLUMN %I SET DEFAULT %s', target, column_name,
                         snowflake_internal.exact_call('next_id', shard_sql, layout)) || switch;
    END IF;

    -- Citus widens no column that still has a sequence.
    IF citus_owner IS NOT NULL AND switch IS NOT NULL THEN
        statements := switch;
        run_as := array_fill(citus_owner, ARRAY[cardinality(switch)]);
        switch := NULL;
    END IF;
    FOR widening IN SELECT * FROM snowflake_internal.plan_widening(target, attribute.attnum) LOOP
        statements := statements || widening.statement;
        run_as[cardinality(statements)] := widening.owner;
    END LOOP;
    statements := statements || switch;

    -- Last, because a rollback does not undo it.  Old serial values decode to years ago,
    -- so a table's owner can adopt those without the right to advance.
    highest := snowflake_internal.highest_id(target, column_name, layout);
    IF highest IS NOT NULL AND has_sequence_privilege(horizon, 'UPDATE') THEN
        statements := statements || snowflake_internal.advance_statement(highest, layout);
    ELSIF highest >= snowflake_internal.min_id(clock_timestamp() - interval '1 day', layout) THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('advancing past the ids in %s needs UPDATE on sequence snowflake_horizon', target);
    END IF;

    FOR n IN 1 .. cardinality(statements) LOOP
        IF NOT dry_run AND run_as[n] IS NOT NULL THEN
            PERFORM snowflake_internal.execute_as(run_as[n], statements[n]);
        ELSIF NOT dry_run THEN
            EXECUTE statements[n];
        END IF;
        RETURN NEXT statements[n];
    END LOOP;
END
$$;
COMMENT ON FUNCTION @extschema@.snowflake_adopt(regclass, text, bigint, @extschema@.snowflake_layout, boolean)
    IS 'moves a serial, identity or plain integer column to next_id; returns the statements';
