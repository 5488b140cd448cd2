-- snowflake_adopt.  It makes every check and plans every statement first, so a dry run misses none.

CREATE FUNCTION snowflake_internal.adoptable_column(target regclass, column_name text) RETURNS pg_attribute
    LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    attribute pg_attribute;
BEGIN
    SELECT * INTO attribute FROM pg_attribute
    WHERE attrelid = target AND attname = column_name AND attnum > 0 AND NOT attisdropped;
    IF NOT FOUND THEN
        RAISE undefined_column USING
            MESSAGE = format('column "%s" of table %s does not exist', column_name, target),
            HINT = 'Give the name exactly as it is stored, without double quotes.';
    END IF;
    IF snowflake_internal.base_type(attribute.atttypid) <> ALL ('{int2,int4,int8}'::regtype[]) THEN
        RAISE datatype_mismatch USING
            MESSAGE = format('column %s.%I is of type %s, not an integer type', target, column_name, attribute.atttypid::regtype),
            HINT = format('If it holds ids as numbers or digits, first run ALTER TABLE %s ALTER %2$I DROP DEFAULT, ALTER %2$I TYPE bigint '
                          'USING %2$I::bigint. For ids of 2^63 and more, or in another alphabet, use id_from_text() there.', target, column_name);
    END IF;
    IF attribute.attgenerated <> '' THEN
        RAISE generated_always USING MESSAGE = format('column %s.%I is a generated column', target, column_name);
    END IF;
    IF attribute.attidentity <> '' AND attribute.attinhcount > 0 AND NOT EXISTS (
        SELECT FROM snowflake_internal.column_sequences(target, attribute.attname) WHERE is_identity AND owner_table = target)
    THEN
        RAISE wrong_object_type USING MESSAGE = format('column %s.%I shares the identity of its parent', target, column_name),
            HINT = 'Adopt the partitioned table first.';
    END IF;
    RETURN attribute;
END
$$;
COMMENT ON FUNCTION snowflake_internal.adoptable_column IS 'internal: the column, if it is of a kind that can be adopted';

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

-- What would stop an INSERT from getting a new id, whatever its value.
CREATE FUNCTION snowflake_internal.check_inserts_get_ids(target regclass, id pg_attribute, uses_current_shard boolean)
    RETURNS void LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    needed regprocedure;
    culprits text;
BEGIN
    FOR needed IN
        SELECT oid FROM snowflake_internal.functions_in(snowflake_internal.extension_schema()) p
        WHERE (prosrc = 'snowflake_next_id_int4' OR uses_current_shard AND prosrc = 'snowflake_current_shard') AND probin IS NOT NULL
    LOOP
        SELECT string_agg(quote_ident(rolname), ', ' ORDER BY rolname) INTO culprits FROM pg_roles r
        WHERE rolname !~ '^pg_' AND NOT has_function_privilege(r.oid, needed, 'EXECUTE')
          AND EXISTS (SELECT FROM snowflake_internal.hierarchy(target) member WHERE has_any_column_privilege(r.oid, member, 'INSERT'));
        IF culprits IS NOT NULL THEN
            RAISE insufficient_privilege USING MESSAGE = format('%s can insert into %s, but cannot call %s', culprits, target, needed),
                HINT = format('Run GRANT EXECUTE ON FUNCTION %s TO %s.', needed, culprits);
        END IF;
    END LOOP;

    SELECT string_agg(name, ', ' ORDER BY name) INTO culprits FROM (
        SELECT format('the foreign key %I on %s', conname, member)
        FROM snowflake_internal.column_defaults(target, id.attname) d (member) JOIN pg_constraint ON conrelid = member
        WHERE contype = 'f' AND conkey = ARRAY[d.attnum] AND NOT condeferrable AND (conparentid = 0 OR member = target)
        UNION ALL
        -- It assigns to the column, outside any branch and before one that could return.
        SELECT name FROM snowflake_internal.triggers_near(target, id.attnum),
            regexp_replace(regexp_replace(source, E'\\m(if|case)\\M.*\\mreturn\\M.*\\mend\\s+(if|case)\\M.*', '', 'i'),
                           E'\\m(if|case)\\M.*\\mend(\\s+if|\\s+case|\\s*;(?=.*\\mend\\M))', 'branch;', 'i') unconditional
        WHERE always_before_insert AND EXISTS (
            SELECT FROM regexp_split_to_table(unconditional, E'(?i);|\\mbegin\\M') statement,
                regexp_match(statement, E'^\\s*new[.]"?(\\w+)"?\\s*:?=|into\\s+new[.]"?(\\w+)', 'i') assigned
            WHERE lower(coalesce(assigned[1], assigned[2])) = lower(id.attname) AND statement !~* 'coalesce|next_id|branch')
    ) found (name);
    IF culprits IS NOT NULL THEN
        RAISE dependent_objects_still_exist USING
            MESSAGE = format('%s decides the values of %s.%I, so a DEFAULT cannot', culprits, target, id.attname),
            HINT = 'Drop it and adopt the column in one transaction, or adopt the column that the values come from.';
    END IF;
END
$$;
COMMENT ON FUNCTION snowflake_internal.check_inserts_get_ids IS 'internal: refuses a column whose DEFAULT would fail or be overruled';

-- The layout that was given, or else the one in use.
CREATE FUNCTION snowflake_internal.layout_to_adopt(target regclass, column_name name, given @extschema@.snowflake_layout,
        fallback @extschema@.snowflake_layout, force boolean, path snowflake_internal.path)
    RETURNS @extschema@.snowflake_layout LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    chosen given%TYPE := coalesce(given, snowflake_internal.column_layout(target, column_name), fallback);
BEGIN
    PERFORM snowflake_internal.refuse_new_layout(format('column %s.%I', relid, column_name), layout)
    FROM snowflake_internal.column_defaults(target, column_name)
    WHERE CASE WHEN NOT force AND layout::text <> chosen::text THEN snowflake_internal.has_rows(relid, path) END;
    RETURN chosen;
END
$$;
COMMENT ON FUNCTION snowflake_internal.layout_to_adopt IS 'internal: the layout for a column, or an error if its rows have another';

-- A schema's own next_id() reads back as it was written, which tools like.  But its owner can change it.
CREATE FUNCTION snowflake_internal.default_call(target regclass, shard_sql text, layout @extschema@.snowflake_layout) RETURNS text
    LANGUAGE sql STABLE PARALLEL RESTRICTED SET search_path = pg_catalog, pg_temp
AS $$
    SELECT coalesce((
        SELECT format('%s.next_id()', c.relnamespace::regnamespace)
        FROM pg_class c, snowflake_internal.generators_in(c.relnamespace) g, snowflake_internal.inspect_default(g.prosqlbody) bound
        WHERE c.oid = target AND g.pronargs = 0 AND bound.layout::text = default_call.layout::text
          AND CASE WHEN shard_sql ~ '^[0-9]+$' THEN bound.shard::text = shard_sql AND NOT bound.calls_current_shard ELSE bound.calls_current_shard END
          AND pg_has_role(g.proowner, c.relowner, 'USAGE') AND has_function_privilege(0::oid, g.oid, 'EXECUTE')),
        snowflake_internal.exact_call('next_id', shard_sql, layout))
$$;
COMMENT ON FUNCTION snowflake_internal.default_call IS 'internal: the DEFAULT for an adopted column';

CREATE FUNCTION snowflake_internal.plan_defaults(target regclass, column_name name, shard bigint, shard_sql text,
        layout @extschema@.snowflake_layout)
    RETURNS text[] LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    action CONSTANT text := format('ALTER COLUMN %I SET DEFAULT %s', column_name, snowflake_internal.default_call(target, shard_sql, layout));
    present CONSTANT record := (SELECT d FROM snowflake_internal.column_defaults(target, column_name) d WHERE relid = target);
    statements text[];
    own_shards text;
BEGIN
    IF present.shard = shard AND present.layout::text = layout::text AND (present.calls_current_shard OR shard_sql = shard::text)
        AND NOT EXISTS (SELECT FROM pg_class c, snowflake_internal.inspect_default(present.expression) found,
                            snowflake_internal.other_bound_schema(found.wrapper, c.relnamespace, c.relispartition) WHERE c.oid = target)
    THEN
        RETURN NULL;
    END IF;

    -- A partition that generates for a shard of its own goes on doing so.
    SELECT array_agg(format('ALTER TABLE ONLY %s %s', relid, CASE WHEN is_own THEN
                         format('ALTER COLUMN %I SET DEFAULT %s', column_name, snowflake_internal.exact_call('next_id', d.shard::text, plan_defaults.layout))
                         ELSE action END) ORDER BY relid <> target, relid) FILTER (WHERE (is_own AND is_current) IS NOT TRUE),
        string_agg(relid::text, ', ' ORDER BY relid) FILTER (WHERE is_own)
    INTO statements, own_shards
    FROM snowflake_internal.column_defaults(target, column_name) d,
        LATERAL (SELECT d.layout::text = plan_defaults.layout::text) layouts (is_current),
        LATERAL (SELECT relid <> target AND (is_current OR d.shard IS NOT NULL AND NOT d.calls_current_shard)
                        AND d.shard IS DISTINCT FROM present.shard AND d.shard IS DISTINCT FROM plan_defaults.shard) shards (is_own);
    IF own_shards IS NULL THEN
        RETURN ARRAY[format('ALTER TABLE %s %s', target, action)];
    END IF;
    RAISE WARNING 'the DEFAULT of % has a shard of its own, and keeps it', own_shards USING HINT = 'To change it, adopt that table.';
    RETURN statements;
END
$$;
COMMENT ON FUNCTION snowflake_internal.plan_defaults IS 'internal: the statements that set the DEFAULT, or NULL if it is in place';

CREATE FUNCTION snowflake_internal.adopt(target regclass, column_name text, shard bigint, layout @extschema@.snowflake_layout,
        dry_run boolean, force boolean, fallback @extschema@.snowflake_layout, path snowflake_internal.path)
    RETURNS SETOF text LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
DECLARE
    horizon CONSTANT regclass := format('%s.snowflake_horizon', snowflake_internal.extension_schema());
    shard_sql text;
    citus_owner oid;  -- of a table that Citus manages
    attribute pg_attribute;
    sequences record;
    widening record;
    statements text[];
    run_as oid[];  -- for each statement that is not run as the caller
    switch text[];  -- sets the DEFAULT, and drops the sequences
    highest bigint;
    counted bigint;
BEGIN
    IF num_nulls(target, column_name, shard, layout, dry_run, force) > 0 THEN
        RAISE null_value_not_allowed USING MESSAGE = 'table, column, shard, layout, dry_run and force must not be null';
    END IF;
    shard := snowflake_internal.shard_to_use(shard, (SELECT relnamespace FROM pg_class WHERE oid = target));
    shard_sql := snowflake_internal.shard_argument(shard);
    IF shard = snowflake_internal.omitted_shard() THEN
        shard := snowflake_internal.current_shard();
    END IF;
    IF NOT EXISTS (SELECT FROM pg_class WHERE oid = target AND relkind IN ('r', 'p')) THEN
        RAISE wrong_object_type USING MESSAGE = format('%s is not a table', target);
    END IF;
    IF NOT pg_has_role((SELECT relowner FROM pg_class WHERE oid = target), 'USAGE') THEN
        RAISE insufficient_privilege USING MESSAGE = format('must be owner of table %s', target);
    END IF;

    -- Citus has connections of its own for each role, which would wait for each other's locks.
    SELECT relowner INTO citus_owner FROM pg_class WHERE oid = target AND (snowflake_internal.citus_table(target)).managed;
    IF NOT dry_run THEN
        PERFORM snowflake_internal.run(format('LOCK TABLE %s IN ACCESS EXCLUSIVE MODE', target), citus_owner, path);
    END IF;

    attribute := snowflake_internal.adoptable_column(target, column_name);
    layout := snowflake_internal.layout_to_adopt(target, attribute.attname, snowflake_internal.given(layout), fallback, force, path);
    PERFORM snowflake_internal.id_of(clock_timestamp(), shard, 0, layout);  -- can it generate?
    PERFORM snowflake_internal.check_permitted(shard::integer),
        snowflake_internal.check_citus_allows(target, attribute, shard_sql = shard::text),
        snowflake_internal.check_inserts_get_ids(target, attribute, shard_sql <> shard::text);

    sequences := snowflake_internal.plan_sequences(target, attribute.attname);
    statements := coalesce(sequences.before, '{}');
    switch := snowflake_internal.plan_defaults(target, attribute.attname, shard, shard_sql, layout) || sequences.after;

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

    highest := snowflake_internal.highest_id(target, attribute.attname, layout, force, path);
    counted := least(coalesce(highest, 0), 9223372036854775800);  -- leaves room for counted + 3
    SELECT greatest(highest, max(snowflake_internal.sample_old_generator(call, call, owner, adopt.layout, force, path))) INTO highest
    FROM (SELECT DISTINCT pg_get_expr(expression, 0), owner FROM snowflake_internal.column_defaults(target, attribute.attname) d
          WHERE expression IS NOT NULL AND d.layout IS NULL) old (call, owner);

    -- Two neighbours, and one a second later.
    PERFORM snowflake_internal.try_fresh_ids(target, attribute.attnum,
        ARRAY(SELECT snowflake_internal.id_of(now + n / 2 * interval '1 second', shard, n % 2, layout)
              FROM greatest(clock_timestamp(), (snowflake_internal.bound_decode_id(highest, layout)).ts) now, generate_series(0, 2) n),
        ARRAY[counted + 1, counted + 2, counted + 3], path);
    IF cardinality(statements) > 0 THEN
        PERFORM snowflake_internal.warn_of_suspects(target, attribute, shard_sql <> shard::text);
    END IF;

    -- Last, because a rollback does not undo it.  Old serial values decode to years ago,
    -- so a table's owner can adopt those without the right to advance, and run this again.
    -- That right is needed for an id of the last day, or with nothing to change, for one ahead of the clock.
    IF highest IS NOT NULL AND has_sequence_privilege(horizon, 'UPDATE') THEN
        PERFORM snowflake_internal.warn_of_lead(highest, layout);
        statements := statements || ('SELECT ' || snowflake_internal.exact_call('snowflake_advance', format('%L::bigint', highest), layout, 'false'));
    ELSIF highest >= snowflake_internal.first_id(clock_timestamp() + CASE statements WHEN '{}' THEN interval '5 seconds' ELSE '-1 day' END, layout) THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('advancing past the ids in %s needs UPDATE on sequence snowflake_horizon', target);
    END IF;

    FOR n IN 1 .. cardinality(statements) LOOP
        IF NOT dry_run THEN
            PERFORM snowflake_internal.run(statements[n], run_as[n], path);
        END IF;
        RETURN NEXT statements[n];
    END LOOP;
END
$$;
COMMENT ON FUNCTION snowflake_internal.adopt IS 'internal: snowflake_adopt';

CREATE FUNCTION snowflake_internal.bound_snowflake_adopt("table" regclass, "column" text, shard bigint DEFAULT snowflake_internal.omitted_shard(),
        layout @extschema@.snowflake_layout DEFAULT snowflake_internal.omitted_layout(), dry_run boolean DEFAULT false,
        force boolean DEFAULT false, bound_layout @extschema@.snowflake_layout DEFAULT 'instagram')
    RETURNS SETOF text LANGUAGE sql
    RETURN snowflake_internal.adopt("table", "column", shard, layout, dry_run, force, bound_layout, snowflake_internal.callers_path());
COMMENT ON FUNCTION snowflake_internal.bound_snowflake_adopt IS 'internal: what a function of a bound schema calls';

-- There are two for the same reason as in bind_schema.sql.
CREATE FUNCTION @extschema@.snowflake_adopt("table" regclass, "column" text, shard bigint DEFAULT snowflake_internal.omitted_shard(),
        layout @extschema@.snowflake_layout DEFAULT snowflake_internal.omitted_layout(), dry_run boolean DEFAULT false)
    RETURNS SETOF text LANGUAGE sql RETURN snowflake_internal.bound_snowflake_adopt("table", "column", shard, layout, dry_run);
CREATE FUNCTION @extschema@.snowflake_adopt("table" regclass, "column" name, shard bigint DEFAULT snowflake_internal.omitted_shard(),
        layout @extschema@.snowflake_layout DEFAULT snowflake_internal.omitted_layout(), dry_run boolean DEFAULT false, force boolean DEFAULT false)
    RETURNS SETOF text LANGUAGE sql RETURN snowflake_internal.bound_snowflake_adopt("table", "column", shard, layout, dry_run, force);
COMMENT ON FUNCTION @extschema@.snowflake_adopt(regclass, text, bigint, @extschema@.snowflake_layout, boolean)
    IS 'moves a serial, identity or plain integer column to next_id; returns the statements';
COMMENT ON FUNCTION @extschema@.snowflake_adopt(regclass, name, bigint, @extschema@.snowflake_layout, boolean, boolean)
    IS 'adopts a column, with force even to a layout that its ids do not have';
