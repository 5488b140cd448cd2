-- snowflake_bind_schema.  It runs as the owner of the functions that it replaces, if there are any.
--
-- CREATE SCHEMA makes the server forget every plan.  So where one statement makes and binds thousands of schemas, each
-- query here is planned anew for each, which costs far more than running it.  An empty schema is therefore spared the
-- queries about what it holds, and by IF, since a PERFORM is planned even if its WHERE is false.

CREATE TYPE snowflake_internal.binding AS (
    owner oid,
    namespace regnamespace,
    was_empty boolean,
    shard bigint,  -- NULL while current_shard() has no value
    shard_sql text,  -- that number, or a call of current_shard()
    uses_current_shard boolean,  -- or on Citus shard 0, which then differs from node to node too
    layout @extschema@.snowflake_layout,
    is_guessed boolean,  -- neither the caller nor the schema gave that layout
    force boolean,
    statements text[],
    replaced_generators oid[],
    replaced_others oid[],
    highest_of_others bigint  -- the id to advance past, in the tables of other owners
);

CREATE OR REPLACE FUNCTION snowflake_internal.bound_snowflake_bind_schema(schema text,
        shard bigint DEFAULT omitted_shard(), layout @extschema@.snowflake_layout DEFAULT omitted_layout(),
        force boolean DEFAULT false, bound_layout @extschema@.snowflake_layout DEFAULT NULL)
    RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    job binding;
    owners regrole[];
BEGIN
    IF num_nulls(schema, shard, layout, force) > 0 THEN
        RAISE 'schema, shard, layout and force must not be null' USING ERRCODE = 'null_value_not_allowed';
    ELSIF schema = '' OR schema <> schema::name::text THEN
        RAISE 'schema name "%" is empty or too long', left(schema, 100) USING ERRCODE = 'invalid_name';
    ELSIF to_regnamespace(quote_ident(schema)) IS NULL THEN
        EXECUTE format('CREATE SCHEMA %I', schema);
    END IF;
    job.namespace := quote_ident(schema);
    job.force := force;
    job.was_empty := NOT EXISTS (SELECT FROM dependents('pg_namespace', job.namespace));
    job.layout := given(layout);
    IF NOT job.was_empty THEN
        job.layout := layout_to_bind(job.namespace, job.layout, force);
    END IF;
    job.is_guessed := job.layout IS NULL;
    job.layout := coalesce(job.layout, bound_layout, only_layout('schema ' || job.namespace), 'instagram');

    SELECT * INTO job.shard, job.shard_sql, job.uses_current_shard FROM choose_shard(shard, job.namespace);
    IF shard = 0 THEN
        job.shard_sql := '0';
        job.uses_current_shard := has_citus();
    ELSIF job.shard IS NULL THEN
        RAISE WARNING '%.next_id() will fail while current_shard() has no value', job.namespace
            USING HINT = 'Set snowflake.shard, or give a shard.';
    END IF;

    -- This fails if the layout lacks the present time or the shard.
    PERFORM id_of(clock_timestamp(), coalesce(job.shard, 0), 0, job.layout);

    SELECT coalesce(array_agg(format('%s FUNCTION %s.%I(%s) %s',
                                     CASE WHEN replaced IS NULL THEN 'CREATE' ELSE 'CREATE OR REPLACE' END,
                                     job.namespace, name, arguments, definition)), '{}'),
        array_agg(replaced) FILTER (WHERE name = 'next_id' AND replaced IS NOT NULL),
        array_agg(replaced) FILTER (WHERE name <> 'next_id' AND replaced IS NOT NULL),
        array_agg((SELECT proowner FROM pg_proc WHERE oid = replaced)) FILTER (WHERE replaced IS NOT NULL)
    INTO job.statements, job.replaced_generators, job.replaced_others, owners
    FROM (SELECT * FROM plan_generators(job)
          UNION ALL
          SELECT * FROM plan_functions(job) WHERE job.namespace <> extension_schema()) planned;
    IF owners[1] <> ANY (owners) THEN
        RAISE 'binding would change functions of several owners: %',
            (SELECT string_agg(DISTINCT owner::text, ', ') FROM unnest(owners) owner)
            USING ERRCODE = 'insufficient_privilege', HINT = 'Drop or rename those that you do not need.';
    END IF;
    job.owner := coalesce(owners[1], quote_ident(current_user)::regrole);
    IF NOT job.was_empty THEN
        PERFORM check_function_owners(job.namespace) WHERE NOT force;
        job.highest_of_others := hold_fed_tables(job, own => false);
    END IF;
    PERFORM run_job(job, job.owner, force, time_of(job.highest_of_others, job.layout));
END
$$;

-- The cast to name has cut a long one short by now, by up to three bytes more than it had to.
CREATE FUNCTION snowflake_internal.whole_name(schema name)
    RETURNS text LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    IF octet_length(schema::text) >= 60 AND to_regnamespace(quote_ident(schema)) IS NULL THEN
        RAISE 'schema name "%" may have been cut short', schema
            USING ERRCODE = 'invalid_name', HINT = 'If it is whole, create the schema first.';
    END IF;
    RETURN schema;
END
$$;

-- Grants and views name the first of these, which therefore can gain no argument.  The second takes a name where the
-- first takes text, so that a call which suits both is not ambiguous.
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

CREATE FUNCTION snowflake_internal.carry_out(job binding)
    RETURNS outcome LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    highest bigint;
    has_new_decoders boolean;
BEGIN
    IF job.was_empty THEN
        PERFORM check_may_name_ours();
        PERFORM execute_all(job.statements);
        PERFORM share_functions(job.namespace);
        RETURN ROW(job.statements, NULL::timestamptz);
    END IF;

    highest := hold_fed_tables(job, own => true);
    has_new_decoders :=
        job.namespace <> extension_schema() AND decoding_layout(job.namespace)::text IS DISTINCT FROM job.layout::text;

    -- If current_shard() has no value, its error comes here, before an old generator that works is replaced.
    SELECT greatest(highest, max(sample_generator(
        format('%s.next_id(%s)', job.namespace,
               coalesce(job.shard, current_shard()) || '::' || proargtypes[0]::regtype),
        greatest(highest, job.highest_of_others), job.layout, job.force))) INTO highest
    FROM pg_proc
    WHERE oid = ANY (job.replaced_generators) AND (inspect_default(prosqlbody)).layout IS NULL;
    PERFORM check_decoder(decoder, job.layout)
    FROM pg_proc decoder
    WHERE oid = ANY (job.replaced_others) AND layout_constant(prosqlbody) IS NULL AND NOT job.force
    ORDER BY oid;

    PERFORM check_may_name_ours() WHERE job.statements <> '{}';
    PERFORM execute_all(job.statements);
    PERFORM check_tables_fit(job) WHERE has_new_decoders AND NOT job.force;
    PERFORM warn_of_unbound(job);
    PERFORM share_functions(job.namespace);
    IF job.replaced_generators IS NULL THEN
        RETURN ROW(job.statements, NULL::timestamptz);
    END IF;

    BEGIN
        PERFORM check_permitted(job.shard::integer);
    EXCEPTION WHEN insufficient_privilege THEN
        IF NOT job.force THEN
            RAISE 'inserts that call %.next_id() would fail here: %', job.namespace, SQLERRM
                USING ERRCODE = SQLSTATE, HINT = 'Give a shard that this database holds, or pass force => true.';
        END IF;
        RAISE WARNING 'inserts that call %.next_id() will fail here: %', job.namespace, SQLERRM;
    END;
    PERFORM warn_of_lead(greatest(highest, job.highest_of_others), job.layout);

    -- The extra second is for a direct call of an old generator that is just under way, which no lock holds back.
    RETURN ROW(job.statements, time_of(greatest(highest, id_from_now('1 second', job.layout)), job.layout));
END
$$;

-- The tables that get ids from a generator, through a DEFAULT, a domain, other functions or a trigger.  "attname" is
-- the bigint column that gets them, and "too_narrow" a narrower one.  Which column a trigger fills is unknown.
CREATE FUNCTION snowflake_internal.columns_fed(generator oid, namespace oid)
    RETURNS TABLE (relid regclass, attname name, too_narrow name)
    LANGUAGE sql STABLE SET search_path FROM CURRENT SET jit = off AS $$
    WITH RECURSIVE caller (oid) AS (
        SELECT generator
        UNION
        SELECT found.*
        FROM caller, LATERAL (
            SELECT objid FROM dependents('pg_proc', caller.oid)
            WHERE classid = 'pg_proc'::regclass
            UNION ALL
            SELECT oid FROM functions_in(namespace)
            WHERE proname <> 'next_id'
              AND strpos(words(prosrc), words((SELECT proname FROM pg_proc WHERE oid = caller.oid))) > 0) found
    )
    SELECT DISTINCT fed.relid,
        CASE WHEN base_type(a.atttypid) = 'bigint'::regtype THEN a.attname END,
        CASE WHEN a.attlen IN (2, 4) AND (expression_uses(fed.expression)).functions
                                         <@ (generator::regprocedure || narrowing_casts())
             THEN a.attname END
    FROM caller, dependents('pg_proc', caller.oid) d,
        LATERAL (SELECT adrelid, adnum, adbin FROM pg_attrdef
                 WHERE d.classid = 'pg_attrdef'::regclass AND oid = d.objid
                 UNION ALL
                 SELECT objid, objsubid, NULL FROM dependents('pg_type', d.objid)
                 WHERE d.classid = 'pg_type'::regclass AND classid = 'pg_class'::regclass
                 UNION ALL
                 SELECT tgrelid, NULL, NULL FROM pg_trigger
                 WHERE d.classid = 'pg_trigger'::regclass AND oid = d.objid) fed (relid, attnum, expression)
        LEFT JOIN LATERAL (SELECT * FROM pg_attribute
                           WHERE attrelid = fed.relid AND attnum = fed.attnum OFFSET 0) a ON true
    WHERE (SELECT relkind IN ('r', 'p') AND NOT pg_is_other_temp_schema(relnamespace)
           FROM pg_class WHERE oid = fed.relid)
$$;

-- Lets running inserts finish with the old generators, and holds new ones back until we commit.  Returns the id to
-- advance past.  With "own" it does so for the tables of the job's owner, and otherwise for all the others.
CREATE FUNCTION snowflake_internal.hold_fed_tables(job binding, own boolean, OUT highest bigint)
    LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    fed record;
BEGIN
    FOR fed IN
        SELECT *
        FROM unnest(job.replaced_generators) generator, columns_fed(generator, job.namespace)
        WHERE (owner_of(relid) = job.owner) = own
        ORDER BY relid
    LOOP
        IF fed.too_narrow IS NOT NULL THEN
            RAISE 'column %.% takes its values from %, and is too narrow for ids',
                fed.relid, quote_ident(fed.too_narrow), fed.generator::regprocedure
                USING ERRCODE = 'datatype_mismatch', HINT = 'Adopt that column first, which widens it.';
        END IF;
        PERFORM lock_table(fed.relid, 'SHARE', with_children => true);
        CONTINUE WHEN fed.attname IS NULL;
        highest := greatest(highest, highest_id(fed.relid, fed.attname, job.layout, job.force, own));
    END LOOP;
END
$$;

-- The DEFAULTs of a schema's tables, with the layout of each that is ours.
CREATE FUNCTION snowflake_internal.defaults_in(namespace oid)
    RETURNS TABLE (relid regclass, attname name, default_oid oid, layout @extschema@.snowflake_layout)
    LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT adrelid, (SELECT attname FROM pg_attribute WHERE attrelid = adrelid AND attnum = adnum), oid,
        (inspect_default(adbin)).layout
    FROM pg_attrdef
    WHERE adrelid = ANY (ARRAY(SELECT tables_in(namespace)));
END;

-- The layout that was given, or else the one in use.  It is an error if rows have another.
CREATE FUNCTION snowflake_internal.layout_to_bind(namespace regnamespace, given @extschema@.snowflake_layout,
        force boolean)
    RETURNS @extschema@.snowflake_layout LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    in_use CONSTANT given%TYPE := coalesce(
        (SELECT layout
         FROM generators_in(namespace), inspect_default(prosqlbody)
         WHERE layout IS NOT NULL
         ORDER BY pronargs LIMIT 1),
        decoding_layout(namespace),
        -- The extension's own schema keeps its decoders, so there the DEFAULTs are no obstacle.
        (SELECT (array_agg(layout))[1]
         FROM defaults_in(namespace)
         WHERE layout IS NOT NULL AND (given IS NULL OR namespace <> extension_schema())
         HAVING count(DISTINCT layout::text) = 1));
BEGIN
    IF given::text <> in_use::text AND NOT force THEN
        PERFORM refuse_new_layout('schema ' || namespace, in_use)
        FROM (SELECT tables_in(namespace)
              EXCEPT SELECT relid FROM defaults_in(namespace) WHERE layout::text = given::text
              UNION SELECT relid FROM generators_in(namespace) g, columns_fed(g.oid, namespace)
              OFFSET 0) tables (relid)
        WHERE has_rows(relid);
    END IF;
    RETURN coalesce(given, in_use);
END
$$;

-- Refuses tables whose ids the schema's new decoders would misread.  A primary key may hold ids and have lost its
-- DEFAULT, as by DROP EXTENSION.  One beyond any id of the default layout is rather a hash, and is left alone.
CREATE FUNCTION snowflake_internal.check_tables_fit(job binding)
    RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    key record;
BEGIN
    PERFORM refuse_misreading(job.namespace, job.layout, format('%s.%I', relid, attname), layout)
    FROM defaults_in(job.namespace)
    WHERE layout::text <> job.layout::text;

    FOR key IN
        SELECT indrelid::regclass AS relid, attname
        FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = indkey[0]
        WHERE indrelid = ANY (ARRAY(SELECT tables_in(job.namespace))) AND indisprimary AND attlen = 8
          AND base_type(atttypid) = 'bigint'::regtype
          AND NOT EXISTS (SELECT FROM column_defaults(indrelid, attname) WHERE layout IS NOT NULL)
        ORDER BY indrelid
    LOOP
        BEGIN
            PERFORM refuse_misreading(job.namespace, job.layout, format('%s.%I', key.relid, key.attname), NULL)
            FROM greatest_id(key.relid, key.attname, counted_end(job.layout), 9223372036854775807) id
            WHERE id > id_from_now('1 day', job.layout) AND id <= id_from_now('1 day', 'instagram');
            PERFORM check_only_counted(key.relid, key.attname, job.layout)
            WHERE job.is_guessed AND job.replaced_generators IS NULL;
        EXCEPTION WHEN insufficient_privilege THEN
            NULL;  -- another role's table must not keep us from binding
        END;
    END LOOP;
END
$$;

-- Has Citus pass older functions on to its workers, if it would do so with a new one now.
CREATE FUNCTION snowflake_internal.share_functions(namespace regnamespace)
    RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    IF has_citus() AND node_shard() = 0 AND current_setting('citus.enable_ddl_propagation', true) = 'on'
        AND current_setting('citus.enable_metadata_sync', true) = 'on'
    THEN
        PERFORM create_distributed_function(unshared)
        FROM unshared_functions(namespace) unshared
        WHERE pg_has_role((SELECT proowner FROM pg_proc WHERE oid = unshared), 'USAGE');
    END IF;
END
$$;

-- Tells of what a user would take for bound, and is not.
CREATE FUNCTION snowflake_internal.warn_of_unbound(job binding)
    RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    IF job.namespace = extension_schema() AND job.layout::text = 'instagram' THEN
        RAISE NOTICE 'the decoders in schema % are the extension''s own, and are left as they are', job.namespace;
    ELSIF job.namespace = extension_schema() THEN
        RAISE WARNING 'get_ts, min_id and the rest in schema % are the extension''s own, and keep the layout %',
            job.namespace, quote_literal('instagram')
            USING HINT = 'Name the layout in each call of them. Or bind another schema, and put that before this one '
                         'in search_path. Or create the extension in a schema of its own.';
    END IF;

    PERFORM warn(format('function %s may generate ids too, and stays in use', oid::regprocedure),
                 'Its ids can equal ours, and if their layout is another, this schema misreads them. '
                 'Adopt each column that it fills, and then make it return next_id().')
    FROM pg_proc
    WHERE oid = ANY (ARRAY(
            SELECT refobjid
            FROM pg_depend
            WHERE classid = 'pg_attrdef'::regclass AND refclassid = 'pg_proc'::regclass
              AND objid = ANY (ARRAY(SELECT default_oid FROM defaults_in(job.namespace) WHERE layout IS NULL))))
      AND base_type(prorettype) = 'bigint'::regtype AND provolatile <> 'i' AND strpos(words(prosrc), ' next_id ') = 0;
END
$$;
