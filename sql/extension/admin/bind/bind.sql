-- snowflake_bind_schema.  It runs as the owner of the functions that it replaces, if there are any.

CREATE TYPE snowflake_internal.binding AS (
    owner oid,
    namespace regnamespace,
    shard integer,
    layout @extschema@.snowflake_layout,
    force boolean,
    statements text[],
    generators oid[],  -- those that are replaced
    highest bigint  -- in the tables of other owners
);

-- Lets running inserts finish with the old generators, and holds new ones until we commit.
-- Returns the id to advance past, in the tables of the job's owner or else in all others.
CREATE FUNCTION snowflake_internal.hold_fed_tables(job binding, own boolean) RETURNS bigint
    LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    fed record;
    highest bigint;
BEGIN
    FOR fed IN
        SELECT * FROM unnest(job.generators) generator, columns_fed(generator, job.namespace)
        WHERE (owner_of(relid) = job.owner) = own
        ORDER BY relid
    LOOP
        IF fed.too_narrow IS NOT NULL THEN
            RAISE datatype_mismatch USING
                MESSAGE = format('column %s.%I takes its values from %s, and is too narrow for ids',
                                 fed.relid, fed.too_narrow, fed.generator::regprocedure),
                HINT = 'Adopt that column first, which widens it.';
        END IF;
        PERFORM lock_table(fed.relid, 'SHARE', with_children => true);
        IF fed.attname IS NOT NULL THEN
            highest := greatest(highest, highest_id(fed.relid, fed.attname, job.layout, job.force, own));
        END IF;
    END LOOP;
    RETURN highest;
END
$$;

CREATE FUNCTION snowflake_internal.plan_binding(schema text, shard bigint,
        layout @extschema@.snowflake_layout, force boolean, fallback @extschema@.snowflake_layout)
    RETURNS binding LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    job binding;
    shard_sql text;
    replaced_functions oid[];
BEGIN
    IF num_nulls(schema, shard, layout, force) > 0 THEN
        RAISE null_value_not_allowed USING MESSAGE = 'schema, shard, layout and force must not be null';
    ELSIF schema = '' OR schema <> schema::name::text THEN
        RAISE invalid_name USING MESSAGE = format('schema name "%s" is empty or too long', left(schema, 100));
    ELSIF to_regnamespace(quote_ident(schema)) IS NULL THEN
        EXECUTE format('CREATE SCHEMA %I', schema);
    END IF;
    job.namespace := quote_ident(schema);
    job.force := force;
    job.layout := coalesce(layout_to_bind(job.namespace, given(layout), force), fallback);

    shard := shard_to_use(shard, job.namespace);
    shard_sql := shard_argument(shard);
    shard := coalesce(nullif(shard, omitted_shard()), own_shard());
    IF shard IS NULL THEN
        RAISE WARNING '%.next_id() will fail while current_shard() has no value', job.namespace
            USING HINT = 'Set snowflake.shard, or give a shard.';
    END IF;
    PERFORM id_of(clock_timestamp(), coalesce(shard, 0), 0, job.layout);  -- can it generate?
    job.shard := shard;

    SELECT coalesce(array_agg(statement), '{}'), array_agg(replaced),
        array_agg(replaced) FILTER (WHERE generates AND replaced IS NOT NULL)
    INTO job.statements, replaced_functions, job.generators
    FROM (SELECT *, true FROM plan_generators(job.namespace, job.shard, shard_sql, job.layout)
          UNION ALL
          SELECT *, false FROM plan_functions(job.namespace, job.layout) WHERE job.namespace <> extension_schema()
    ) planned (replaced, statement, generates);
    job.owner := owner_to_bind(replaced_functions);
    PERFORM check_trusted(job.namespace) WHERE NOT force;
    job.highest := hold_fed_tables(job, own => false);
    RETURN job;
END
$$;

-- What a user would take for bound, and is not.
CREATE FUNCTION snowflake_internal.binding_hazards(job binding) RETURNS TABLE (message text, hint text)
    LANGUAGE sql STABLE SET search_path FROM CURRENT AS $$
    WITH defaults AS MATERIALIZED (SELECT * FROM defaults_in(job.namespace))
    SELECT format('get_ts, min_id and the rest in schema %s are the extension''s own, and keep the layout %L',
                  job.namespace, 'instagram'),
        'Unless a call names the layout, it misreads the ids of next_id(). Bind another schema, and put that '
        'before this one in search_path. Or create the extension in a schema of its own.'
    WHERE job.namespace = extension_schema() AND job.layout::text <> 'instagram'
    UNION ALL
    SELECT format('function %s may generate ids too, and stays in use', oid::regprocedure),
        'Its ids can equal ours, and if their layout is another, this schema misreads them. '
        'Adopt each column that it fills, and then make it return next_id().'
    FROM pg_proc
    WHERE oid = ANY (ARRAY(
            SELECT refobjid FROM pg_depend
            WHERE classid = 'pg_attrdef'::regclass AND refclassid = 'pg_proc'::regclass
              AND objid = ANY (ARRAY(SELECT default_oid FROM defaults WHERE layout IS NULL))))
      AND base_type(prorettype) = 'bigint'::regtype AND provolatile <> 'i' AND strpos(words(prosrc), ' next_id ') = 0
    UNION ALL
    SELECT format('the DEFAULT of %s has another layout than the schema',
                  string_agg(format('%s.%I', relid, attname), ', ' ORDER BY relid)),
        'The functions of this schema misread those ids. Bind it to their layout, or move the table to another schema.'
    FROM defaults
    WHERE layout::text <> job.layout::text AND job.namespace <> extension_schema()
    HAVING count(*) > 0
$$;

CREATE FUNCTION snowflake_internal.carry_out(job binding) RETURNS outcome
    LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    highest bigint := hold_fed_tables(job, own => true);
BEGIN
    -- current_shard() raises its error here, before it could stop inserts that work.
    SELECT greatest(highest, max(sample_generator(
        format('%s.next_id(%s)', job.namespace, coalesce(job.shard, current_shard()) || '::' || proargtypes[0]::regtype),
        greatest(highest, job.highest), job.layout, job.force))) INTO highest
    FROM pg_proc
    WHERE oid = ANY (job.generators) AND (inspect_default(prosqlbody)).layout IS NULL;

    PERFORM check_may_name_ours() WHERE job.statements <> '{}';
    PERFORM execute_all(job.statements);
    IF job.namespace = extension_schema() AND job.layout::text = 'instagram' THEN
        RAISE NOTICE 'the decoders in schema % are the extension''s own, and are left as they are', job.namespace;
    END IF;
    PERFORM warn(message, hint) FROM binding_hazards(job);
    IF job.generators IS NULL THEN
        RETURN ROW(job.statements, NULL::timestamptz);
    END IF;

    BEGIN
        PERFORM check_permitted(job.shard);
    EXCEPTION WHEN insufficient_privilege THEN
        RAISE WARNING 'inserts that call %.next_id() will fail here: %', job.namespace, SQLERRM;
    END;
    PERFORM warn_of_lead(greatest(highest, job.highest), job.layout);

    -- The extra second is for a direct call of the old function that is just under way.
    RETURN ROW(job.statements, time_of(greatest(highest, id_in('1 second', job.layout)), job.layout));
END
$$;

CREATE FUNCTION snowflake_internal.run_binding(job binding) RETURNS void
    LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    PERFORM run_job(job, job.owner, job.force, time_of(job.highest, job.layout));
END
$$;

CREATE OR REPLACE FUNCTION snowflake_internal.bound_snowflake_bind_schema(schema text,
        shard bigint DEFAULT omitted_shard(),
        layout @extschema@.snowflake_layout DEFAULT omitted_layout(), force boolean DEFAULT false,
        bound_layout @extschema@.snowflake_layout DEFAULT 'instagram')
    RETURNS void LANGUAGE sql RETURN run_binding(plan_binding(schema, shard, layout, force, bound_layout));

-- The cast to name has cut a long one short by now, by up to three bytes more than it had to.
CREATE FUNCTION snowflake_internal.whole_name(schema name) RETURNS text
    LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    IF octet_length(schema::text) >= 60 AND to_regnamespace(quote_ident(schema)) IS NULL THEN
        RAISE invalid_name USING
            MESSAGE = format('schema name "%s" may have been cut short', schema),
            HINT = 'If it is whole, create the schema first.';
    END IF;
    RETURN schema;
END
$$;

-- Grants and views name the first, which therefore can gain no argument.  The second takes a name
-- where the first takes text, so that a call which suits both is not ambiguous.
CREATE OR REPLACE FUNCTION @extschema@.snowflake_bind_schema(schema text, shard bigint DEFAULT omitted_shard(),
        layout @extschema@.snowflake_layout DEFAULT omitted_layout())
    RETURNS void LANGUAGE sql RETURN bound_snowflake_bind_schema(schema, shard, layout);
COMMENT ON FUNCTION @extschema@.snowflake_bind_schema(text, bigint, @extschema@.snowflake_layout)
    IS 'gives a schema its own next_id(), and every function that takes a layout, bound to one';

CREATE OR REPLACE FUNCTION @extschema@.snowflake_bind_schema(schema name, shard bigint DEFAULT omitted_shard(),
        layout @extschema@.snowflake_layout DEFAULT omitted_layout(), force boolean DEFAULT false)
    RETURNS void LANGUAGE sql RETURN bound_snowflake_bind_schema(whole_name(schema), shard, layout, force);
COMMENT ON FUNCTION @extschema@.snowflake_bind_schema(name, bigint, @extschema@.snowflake_layout, boolean)
    IS 'binds a schema, with force even to a layout that its ids do not have';
