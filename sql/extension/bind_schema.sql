-- snowflake_bind_schema.

CREATE FUNCTION snowflake_internal.generators_in(namespace oid) RETURNS SETOF pg_proc
    LANGUAGE sql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
    -- No argument, or a smallint, an integer or a double precision.
    SELECT p.* FROM unnest('{"",21,23,701}'::text[]) types,
        LATERAL (SELECT * FROM pg_proc WHERE (proname, proargtypes, pronamespace) = ('next_id', types::oidvector, namespace) OFFSET 0) p
    WHERE p.probin IS NULL OR snowflake_internal.is_users('pg_proc', p.oid)
$$;
COMMENT ON FUNCTION snowflake_internal.generators_in IS 'internal: the functions named next_id that binding a schema replaces';

CREATE FUNCTION snowflake_internal.schema_shard(namespace oid) RETURNS integer
    LANGUAGE sql STABLE PARALLEL RESTRICTED SET search_path = pg_catalog, pg_temp
AS $$
    SELECT (SELECT shard FROM snowflake_internal.generators_in(namespace), snowflake_internal.inspect_default(prosqlbody)
            WHERE pronargs = 0 AND NOT calls_current_shard)
$$;
COMMENT ON FUNCTION snowflake_internal.schema_shard IS 'internal: the constant shard of a schema''s next_id(), or NULL';

-- A shard that is left out stays so, and means current_shard(), unless that has no value and the schema has a shard.
CREATE FUNCTION snowflake_internal.shard_to_use(given bigint, namespace oid) RETURNS bigint
    LANGUAGE sql STABLE PARALLEL RESTRICTED
    RETURN coalesce(CASE WHEN given = snowflake_internal.omitted_shard() AND snowflake_internal.own_shard() IS NULL
                    THEN snowflake_internal.schema_shard(namespace) END, given);
COMMENT ON FUNCTION snowflake_internal.shard_to_use IS 'internal: the shard that was given, or else the one that is meant';

-- Through a DEFAULT, a domain, other functions or a trigger.  Which column a trigger fills is unknown.
CREATE FUNCTION snowflake_internal.columns_fed(generator pg_proc) RETURNS TABLE (relid regclass, attname name, too_narrow name)
    LANGUAGE sql STABLE PARALLEL SAFE SET jit = off SET search_path = pg_catalog, pg_temp
AS $$
    WITH RECURSIVE caller (oid) AS (
        SELECT generator.oid
        UNION
        SELECT found.* FROM caller, LATERAL (
            SELECT objid FROM snowflake_internal.dependents('pg_proc', caller.oid) WHERE classid = 'pg_proc'::regclass
            UNION ALL
            SELECT oid FROM snowflake_internal.functions_in(generator.pronamespace)
            WHERE proname <> 'next_id' AND snowflake_internal.mentions(prosrc, (SELECT proname FROM pg_proc WHERE oid = caller.oid))) found
    )
    SELECT DISTINCT fed.relid, CASE WHEN snowflake_internal.base_type(a.atttypid) = 'bigint'::regtype THEN a.attname END,
        -- The DEFAULT is a cast of the call, and nothing more.
        CASE WHEN a.attlen IN (2, 4) AND caller.oid = generator.oid AND (SELECT adbin ~ format('^[{]FUNCEXPR [^{]*[{]FUNCEXPR :funcid %s ', generator.oid)
             AND adbin ~ '^[^{]*[{][^{]*:funcformat 2 ' FROM pg_attrdef WHERE adrelid = fed.relid AND adnum = fed.attnum) THEN a.attname END
    FROM caller, snowflake_internal.dependents('pg_proc', caller.oid) d,
    LATERAL (
        SELECT adrelid, adnum FROM pg_attrdef WHERE d.classid = 'pg_attrdef'::regclass AND oid = d.objid
        UNION ALL
        SELECT objid, objsubid FROM snowflake_internal.dependents('pg_type', d.objid)
        WHERE d.classid = 'pg_type'::regclass AND classid = 'pg_class'::regclass
        UNION ALL
        SELECT tgrelid, NULL FROM pg_trigger WHERE d.classid = 'pg_trigger'::regclass AND oid = d.objid
    ) fed (relid, attnum)
    LEFT JOIN LATERAL (SELECT * FROM pg_attribute WHERE attrelid = fed.relid AND attnum = fed.attnum OFFSET 0) a ON true
    WHERE (SELECT relkind IN ('r', 'p') AND NOT pg_is_other_temp_schema(relnamespace) FROM pg_class WHERE oid = fed.relid)
    ORDER BY 1
$$;
COMMENT ON FUNCTION snowflake_internal.columns_fed IS 'internal: the tables that get ids from a function, and their bigint columns that do';

-- Returns the id to advance past.
CREATE FUNCTION snowflake_internal.replace_generator(generator pg_proc, body text, shard integer, layout @extschema@.snowflake_layout,
        force boolean, path snowflake_internal.path)
    RETURNS bigint LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    fed record;
    highest bigint;
BEGIN
    IF generator.proretset OR snowflake_internal.base_type(generator.prorettype) <> 'bigint'::regtype THEN
        RAISE datatype_mismatch USING
            MESSAGE = format('function %s returns %s, not bigint or a domain over it',
                             generator.oid::regprocedure, pg_get_function_result(generator.oid));
    END IF;
    IF (snowflake_internal.inspect_default(generator.prosqlbody)).layout IS NULL THEN
        shard := coalesce(shard, snowflake_internal.current_shard());  -- an error, rather than stop inserts that work
        highest := snowflake_internal.sample_old_generator(
            format('%s.next_id(%s)', generator.pronamespace::regnamespace, shard || '::' || generator.proargtypes[0]::regtype),
            snowflake_internal.source_of(generator), generator.proowner, layout, force, path);
    END IF;
    PERFORM snowflake_internal.replace_function(generator,
        format('RETURNS %s LANGUAGE sql VOLATILE RETURN %s', pg_get_function_result(generator.oid), body), path);

    -- Let running inserts finish with the old function, and hold new ones until we commit.
    FOR fed IN SELECT * FROM snowflake_internal.columns_fed(generator) LOOP
        IF fed.too_narrow IS NOT NULL THEN
            RAISE datatype_mismatch USING
                MESSAGE = format('column %s.%I takes its values from %s, and is too narrow for ids', fed.relid, fed.too_narrow, generator.oid::regprocedure),
                HINT = 'Adopt that column first, which widens it.';
        END IF;
        EXECUTE format('LOCK TABLE %s IN SHARE MODE', fed.relid);
        IF fed.attname IS NOT NULL THEN
            highest := greatest(highest, snowflake_internal.highest_id(fed.relid, fed.attname, layout, force, path));
        END IF;
    END LOOP;

    -- The extra second is for a direct call of the old function that is just under way.
    RETURN greatest(highest, snowflake_internal.last_id(clock_timestamp() + interval '1 second', layout));
END
$$;
COMMENT ON FUNCTION snowflake_internal.replace_generator IS 'internal: replaces a next_id of a bound schema in place';

CREATE FUNCTION snowflake_internal.defaults_in(namespace oid)
    RETURNS TABLE (relid regclass, attname name, default_oid oid, layout @extschema@.snowflake_layout)
    LANGUAGE sql STABLE PARALLEL RESTRICTED
BEGIN ATOMIC
    SELECT adrelid, (SELECT attname FROM pg_attribute WHERE attrelid = adrelid AND attnum = adnum), oid,
        (snowflake_internal.inspect_default(adbin)).layout
    FROM pg_attrdef WHERE adrelid = ANY (ARRAY(SELECT snowflake_internal.tables_in(namespace)));
END;
COMMENT ON FUNCTION snowflake_internal.defaults_in IS 'internal: the DEFAULTs of a schema''s tables, with the layout of each that is ours';

-- What a user would take for bound, and is not.
CREATE FUNCTION snowflake_internal.warn_of_unbound(namespace regnamespace, layout @extschema@.snowflake_layout)
    RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    found record;
BEGIN
    FOR found IN
        WITH defaults AS (SELECT * FROM snowflake_internal.defaults_in(namespace)),
        functions AS MATERIALIZED (SELECT * FROM snowflake_internal.functions_in(namespace)),
        called AS (
            SELECT refobjid AS oid FROM pg_depend
            WHERE classid = 'pg_attrdef'::regclass AND refclassid = 'pg_proc'::regclass
              AND objid = ANY (ARRAY(SELECT default_oid FROM defaults d WHERE d.layout IS NULL))
        )
        SELECT format('function %s still belongs to role %s, who can change what it does', oid::regprocedure, proowner::regrole) AS message,
            'Unless all who call it trust that role, drop the function and bind the schema again.' AS hint
        FROM functions
        WHERE NOT pg_has_role(proowner, current_user, 'USAGE')
          AND NOT pg_has_role(proowner, (SELECT nspowner FROM pg_namespace WHERE oid = namespace), 'USAGE')
          AND (proname = 'next_id' OR to_regproc('snowflake_internal.' || quote_ident('bound_' || proname)) IS NOT NULL)
          AND snowflake_internal.layout_constant(prosqlbody) IS NOT NULL
        UNION ALL
        SELECT format('function %s seems to generate ids too, and stays in use', oid::regprocedure),
            'Its ids can equal ours, and if their layout is another, this schema misreads them. Adopt each column that it fills, and then make it return next_id().'
        FROM pg_proc p
        WHERE oid = ANY (ARRAY(SELECT oid FROM functions WHERE prosrc ~ '<<' UNION TABLE called))
          AND CASE WHEN snowflake_internal.base_type(prorettype) = 'bigint'::regtype AND provolatile <> 'i'
                    AND NOT snowflake_internal.mentions(snowflake_internal.source_of(p), 'next_id')
              THEN snowflake_internal.reads_clock(snowflake_internal.source_of(p)) END
        UNION ALL
        SELECT format('the DEFAULT of %s has another layout than the schema', string_agg(format('%s.%I', relid, attname), ', ' ORDER BY relid)),
            'The functions of this schema misread those ids. Bind it to their layout, or move the table to another schema.'
        FROM defaults d WHERE d.layout::text <> warn_of_unbound.layout::text AND namespace <> snowflake_internal.extension_schema()
        HAVING count(*) > 0
    LOOP
        RAISE WARNING USING MESSAGE = found.message, HINT = found.hint;
    END LOOP;
END
$$;
COMMENT ON FUNCTION snowflake_internal.warn_of_unbound IS 'internal: the warnings of snowflake_bind_schema';

-- The layout that was given, or else the one in use.
CREATE FUNCTION snowflake_internal.layout_to_bind(namespace regnamespace, given @extschema@.snowflake_layout,
        fallback @extschema@.snowflake_layout, force boolean, path snowflake_internal.path)
    RETURNS @extschema@.snowflake_layout LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    in_use given%TYPE := coalesce(
        (SELECT layout FROM snowflake_internal.generators_in(namespace), snowflake_internal.inspect_default(prosqlbody)
         WHERE layout IS NOT NULL ORDER BY pronargs LIMIT 1),
        snowflake_internal.decoding_layout(namespace));
BEGIN
    -- The extension's own schema keeps its decoders, so there the DEFAULTs are no obstacle.
    IF in_use IS NULL AND (given IS NULL OR namespace <> snowflake_internal.extension_schema()) THEN
        SELECT (array_agg(layout))[1] INTO in_use FROM snowflake_internal.defaults_in(namespace)
        WHERE layout IS NOT NULL HAVING count(DISTINCT layout::text) = 1;
    END IF;

    IF given::text <> in_use::text AND NOT force THEN
        PERFORM snowflake_internal.refuse_new_layout('schema ' || namespace, in_use)
        FROM (SELECT snowflake_internal.tables_in(namespace)
              EXCEPT SELECT relid FROM snowflake_internal.defaults_in(namespace) WHERE layout::text = given::text
              UNION SELECT relid FROM snowflake_internal.generators_in(namespace) g, snowflake_internal.columns_fed(g) OFFSET 0) tables (relid)
        WHERE snowflake_internal.has_rows(relid, path);
    END IF;
    RETURN coalesce(given, in_use, fallback);
END
$$;
COMMENT ON FUNCTION snowflake_internal.layout_to_bind IS 'internal: the layout for a schema, or an error if its rows have another';

CREATE FUNCTION snowflake_internal.bind_schema(schema text, shard bigint, layout @extschema@.snowflake_layout, force boolean,
        fallback @extschema@.snowflake_layout, path snowflake_internal.path)
    RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    shard_sql text;
    call_format text;  -- of next_id, for a shard
    namespace regnamespace;
    generator pg_proc;
    highest bigint;
BEGIN
    IF num_nulls(schema, shard, layout, force) > 0 THEN
        RAISE null_value_not_allowed USING MESSAGE = 'schema, shard, layout and force must not be null';
    END IF;
    IF schema = '' OR schema <> schema::name::text THEN
        RAISE invalid_name USING MESSAGE = format('schema name "%s" is empty or too long', left(schema, 100));
    END IF;
    IF to_regnamespace(quote_ident(schema)) IS NULL THEN
        PERFORM snowflake_internal.run(format('CREATE SCHEMA %I', schema), NULL, path);
    END IF;
    namespace := quote_ident(schema)::regnamespace;

    layout := snowflake_internal.layout_to_bind(namespace, snowflake_internal.given(layout), fallback, force, path);
    shard := snowflake_internal.shard_to_use(shard, namespace);
    shard_sql := snowflake_internal.shard_argument(shard);
    shard := coalesce(nullif(shard, snowflake_internal.omitted_shard()), snowflake_internal.own_shard());
    IF shard IS NULL THEN
        RAISE WARNING '%.next_id() will fail while current_shard() has no value', namespace USING HINT = 'Set snowflake.shard, or give a shard.';
    END IF;
    PERFORM snowflake_internal.id_of(clock_timestamp(), coalesce(shard, 0), 0, layout);  -- can it generate?
    call_format := format('snowflake_internal.bound_next_id(%%s, %L::%s)', layout, replace(pg_typeof(layout)::text, '%', '%%'));

    FOR generator IN
        SELECT g.* FROM snowflake_internal.generators_in(namespace) g, snowflake_internal.inspect_default(g.prosqlbody) present
        WHERE (present.layout::text, present.shard, present.calls_current_shard) IS DISTINCT FROM
              (bind_schema.layout::text, CASE g.pronargs WHEN 0 THEN bind_schema.shard END, g.pronargs = 0 AND shard_sql !~ '^[0-9]+$')
    LOOP
        highest := greatest(highest, snowflake_internal.replace_generator(generator,
            format(call_format, CASE generator.pronargs WHEN 0 THEN shard_sql ELSE '$1' END),
            shard::integer, layout, force, path));
    END LOOP;
    SELECT * INTO generator FROM snowflake_internal.functions_in(namespace) WHERE proname = 'next_id' AND pronargs = pronargdefaults ORDER BY pronargs;
    IF generator.pronargs > 0 AND pg_get_expr(generator.proargdefaults, 0) <> shard_sql THEN
        RAISE WARNING 'a call of %.next_id() still reaches %, whose defaults take the place of this shard', namespace, generator.oid::regprocedure
            USING HINT = 'Rename that function, and bind the schema again.';
    ELSIF NOT FOUND THEN
        PERFORM snowflake_internal.run(format('CREATE FUNCTION %s.next_id() RETURNS bigint LANGUAGE sql VOLATILE RETURN %s',
                                              namespace, format(call_format, shard_sql)), NULL, path);
    END IF;

    IF namespace <> snowflake_internal.extension_schema() THEN
        PERFORM snowflake_internal.bind_functions(namespace, layout, path);
    ELSIF layout::text = 'instagram' THEN
        RAISE NOTICE 'the decoders in schema % are the extension''s own, and are left as they are', namespace;
    ELSE
        RAISE WARNING 'get_ts, min_id and the rest in schema % are the extension''s own, and keep the layout ''instagram''', namespace USING
            DETAIL = 'Unless a call names the layout, it misreads the ids of next_id().',
            HINT = 'Bind another schema, and put that before this one in search_path. Or create the extension in a schema of its own.';
    END IF;
    PERFORM snowflake_internal.warn_of_unbound(namespace, layout);

    -- Last, because a rollback does not undo it.
    IF highest IS NOT NULL THEN
        BEGIN
            PERFORM snowflake_internal.check_permitted(shard::integer);
        EXCEPTION WHEN insufficient_privilege THEN
            RAISE WARNING 'inserts that call %.next_id() will fail here: %', namespace, SQLERRM;
        END;
        PERFORM snowflake_internal.warn_of_lead(highest, layout);
        PERFORM snowflake_internal.bound_snowflake_advance(highest, layout);
    END IF;
END
$$;
COMMENT ON FUNCTION snowflake_internal.bind_schema IS 'internal: snowflake_bind_schema';

CREATE FUNCTION snowflake_internal.bound_snowflake_bind_schema(schema text, shard bigint DEFAULT snowflake_internal.omitted_shard(),
        layout @extschema@.snowflake_layout DEFAULT snowflake_internal.omitted_layout(), force boolean DEFAULT false,
        bound_layout @extschema@.snowflake_layout DEFAULT 'instagram')
    RETURNS void LANGUAGE sql
    RETURN snowflake_internal.bind_schema(schema, shard, layout, force, bound_layout, snowflake_internal.callers_path());
COMMENT ON FUNCTION snowflake_internal.bound_snowflake_bind_schema IS 'internal: what a function of a bound schema calls';

-- Grants and views name the first, which therefore can gain no argument.  Since the second takes
-- a name, a call that suits both is not ambiguous.
CREATE FUNCTION @extschema@.snowflake_bind_schema(schema text, shard bigint DEFAULT snowflake_internal.omitted_shard(),
        layout @extschema@.snowflake_layout DEFAULT snowflake_internal.omitted_layout())
    RETURNS void LANGUAGE sql RETURN snowflake_internal.bound_snowflake_bind_schema(schema, shard, layout);
CREATE FUNCTION @extschema@.snowflake_bind_schema(schema name, shard bigint DEFAULT snowflake_internal.omitted_shard(),
        layout @extschema@.snowflake_layout DEFAULT snowflake_internal.omitted_layout(), force boolean DEFAULT false)
    RETURNS void LANGUAGE sql RETURN snowflake_internal.bound_snowflake_bind_schema(schema, shard, layout, force);
COMMENT ON FUNCTION @extschema@.snowflake_bind_schema(text, bigint, @extschema@.snowflake_layout)
    IS 'gives a schema its own next_id(), and every function that takes a layout, bound to one';
COMMENT ON FUNCTION @extschema@.snowflake_bind_schema(name, bigint, @extschema@.snowflake_layout, boolean)
    IS 'binds a schema, with force even to a layout that its ids do not have';
