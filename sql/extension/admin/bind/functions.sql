-- Planning the functions of a bound schema.
--
-- For each alias bound_X in snowflake_internal, the schema gets a function X that calls the alias with its layout.
-- The plans give the function to replace, if any, its name and arguments, and the rest of its definition.

CREATE FUNCTION snowflake_internal.aliases()
    RETURNS TABLE (oid oid, proname name, prorettype oid, proretset boolean, provolatile "char", pronargs smallint,
        pronargdefaults smallint, proargtypes oidvector, proargnames text[])
    LANGUAGE sql STABLE PARALLEL SAFE
BEGIN ATOMIC
    SELECT oid, proname, prorettype, proretset, provolatile, pronargs, pronargdefaults, proargtypes, proargnames
    FROM pg_proc
    WHERE proname LIKE 'bound%' AND pronamespace = 'snowflake_internal'::regnamespace
      AND proargnames[pronargs] = 'bound_layout';
END;

CREATE FUNCTION snowflake_internal.alias_call(alias name, arguments text[], layout @extschema@.snowflake_layout)
    RETURNS text LANGUAGE sql STABLE
    RETURN format('snowflake_internal.%I(%s)', alias, array_to_string(arguments || quote_literal(layout::text), ', '));

-- Each next_id that does not yet generate as it should, and a next_id() if there is none.
CREATE FUNCTION snowflake_internal.plan_generators(job binding)
    RETURNS TABLE (replaced oid, name name, arguments text, definition text)
    LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    template CONSTANT text := 'RETURNS %s LANGUAGE sql VOLATILE RETURN %s';
    -- Shard 0 is the coordinator's, should this server ever be one.  Its workers then need their own.
    own_shard CONSTANT text :=
        CASE job.shard_sql WHEN '0' THEN 'snowflake_internal.node_shard()' ELSE job.shard_sql END;
    with_own_shard CONSTANT text := alias_call('bound_next_id', ARRAY[own_shard], job.layout);
    generator pg_proc;
BEGIN
    name := 'next_id';
    arguments := '';
    definition := format(template, 'bigint', with_own_shard);
    IF job.was_empty THEN
        RETURN NEXT;
        RETURN;
    END IF;

    FOR generator IN
        SELECT g.*
        FROM generators_in(job.namespace) g, inspect_default(prosqlbody)
        WHERE (layout::text, shard, calls_current_shard) IS DISTINCT FROM
              (job.layout::text, CASE pronargs WHEN 0 THEN job.shard END, pronargs = 0 AND job.uses_current_shard)
    LOOP
        IF generator.proretset OR base_type(generator.prorettype) <> 'bigint'::regtype THEN
            RAISE 'function % returns %, not bigint or a domain over it',
                generator.oid::regprocedure, pg_get_function_result(generator.oid) USING ERRCODE = 'datatype_mismatch';
        END IF;
        RETURN QUERY SELECT generator.oid, generator.proname, pg_get_function_arguments(generator.oid),
            format(template, pg_get_function_result(generator.oid),
                   CASE generator.pronargs WHEN 0 THEN with_own_shard
                        ELSE alias_call('bound_next_id', ARRAY['$1'], job.layout) END);
    END LOOP;

    SELECT * INTO generator
    FROM functions_in(job.namespace)
    WHERE proname = 'next_id' AND pronargs = pronargdefaults
    ORDER BY pronargs;
    IF NOT FOUND THEN
        RETURN NEXT;
    ELSIF generator.pronargs > 0 AND pg_get_expr(generator.proargdefaults, 0) <> job.shard_sql AND NOT job.force THEN
        RAISE 'a call of %.next_id() would reach %, whose defaults take the place of this shard',
            job.namespace, generator.oid::regprocedure
            USING ERRCODE = 'duplicate_function',
                HINT = format('Bind the schema to the shard of that default, or run ALTER FUNCTION %s RENAME first.',
                              generator.oid::regprocedure);
    END IF;
END
$$;

-- What a schema lacks of the functions that take a layout, apart from those of plan_generators().
CREATE FUNCTION snowflake_internal.plan_functions(job binding)
    RETURNS TABLE (replaced oid, name name, arguments text, definition text)
    LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    present pg_proc[];
    generators oid[];
    alias record;
    rival pg_proc;  -- the schema's function whose calls the new one would compete for
    why_kept text;
BEGIN
    IF NOT job.was_empty THEN
        present := ARRAY(SELECT p FROM functions_in(job.namespace) p);
        generators := ARRAY(SELECT oid FROM generators_in(job.namespace));
    END IF;

    FOR alias IN
        SELECT a.*, signature.*
        FROM aliases() a,
            LATERAL (SELECT string_agg(concat(format('%I %s', proargnames[n], proargtypes[n - 1]::regtype),
                                              CASE WHEN n > pronargs - pronargdefaults
                                                   THEN ' DEFAULT ' || pg_get_function_arg_default(oid, n) END),
                                       ', ') AS arguments,
                         array_agg('$' || n) AS parameters
                     FROM generate_series(1, pronargs - 1) n) signature
        ORDER BY oid
    LOOP
        name := substr(alias.proname, length('bound_') + 1);
        arguments := alias.arguments;
        definition := format('RETURNS %s LANGUAGE sql %s RETURN %s', pg_get_function_result(alias.oid),
            CASE alias.provolatile WHEN 'i' THEN 'IMMUTABLE STRICT PARALLEL SAFE' WHEN 's' THEN 'STABLE' END,
            alias_call(alias.proname, alias.parameters, job.layout));
        IF job.was_empty THEN
            RETURN NEXT;
            CONTINUE;
        END IF;

        SELECT * INTO rival
        FROM unnest(present)
        WHERE proname = name AND pronargs - pronargdefaults < alias.pronargs
          AND are_ambiguous(proargtypes, pronargs - pronargdefaults,
                            alias.proargtypes, alias.pronargs - greatest(alias.pronargdefaults, 1))
        ORDER BY pronargs <> alias.pronargs - 1;
        CONTINUE WHEN layout_constant(rival.prosqlbody)::text = job.layout::text OR rival.oid = ANY (generators);

        why_kept := CASE
            WHEN rival.oid IS NULL THEN NULL
            WHEN (rival.proargtypes::oid[])[:] <> (alias.proargtypes::oid[])[:alias.pronargs - 2]
                OR name NOT IN ('get_ts', 'get_shard', 'get_sequence') AND layout_constant(rival.prosqlbody) IS NULL
                THEN 'it is not one of ours'
            WHEN (rival.prokind, rival.prorettype, rival.proretset) <> ('f', alias.prorettype, alias.proretset)
                THEN 'it returns another type'
            WHEN EXISTS (SELECT FROM dependents('pg_proc', rival.oid)
                         WHERE classid = ANY ('{pg_class,pg_attrdef,pg_constraint}'::regclass[]))
                THEN 'an index, partition key, generated column or constraint relies on its results' END;
        IF why_kept IS NOT NULL AND layout_constant(rival.prosqlbody) IS NOT NULL AND NOT job.force THEN
            RAISE 'function % has another layout, and cannot be replaced: %', rival.oid::regprocedure, why_kept
                USING ERRCODE = 'dependent_objects_still_exist', HINT = format(
                    'Run ALTER FUNCTION %s RENAME first, or pass force => true.', rival.oid::regprocedure);
        ELSIF why_kept IS NOT NULL THEN
            RAISE WARNING 'function % is left as it is: %', rival.oid::regprocedure, why_kept
                USING HINT = 'If it does not use this layout, drop or rename it, and bind the schema again.';
            CONTINUE;
        END IF;

        -- A replacement must keep the names and defaults of its arguments.
        replaced := rival.oid;
        arguments := coalesce(pg_get_function_arguments(rival.oid), arguments);
        RETURN NEXT;
    END LOOP;
END
$$;

-- A function that only shares a decoder's name, such as a get_shard(user_id), must not be replaced.  The sample's shard
-- and sequence are large and irregular, so that other arithmetic does not give them by chance.
CREATE FUNCTION snowflake_internal.check_decoder(decoder pg_proc, layout @extschema@.snowflake_layout)
    RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    id CONSTANT bigint := id_of(clock_timestamp(), (1::bigint << (layout_info(layout)).shard_bits) * 5 / 7,
                                (1::bigint << (layout_info(layout)).sequence_bits) * 3 / 7, layout);
    theirs CONSTANT text := format('%s.%I(%L::bigint)', decoder.pronamespace::regnamespace, decoder.proname, id);
    ours CONSTANT text := alias_call(('bound_' || decoder.proname)::name, ARRAY[format('%L::bigint', id)], layout);
    -- An old get_ts may give whole seconds.
    tried CONSTANT record := try(format(
        CASE decoder.proname WHEN 'get_ts' THEN 'SELECT abs(extract(epoch FROM %s - %s)) < 1' ELSE 'SELECT %s = %s' END,
        theirs, ours));
BEGIN
    IF tried.result::boolean IS NOT TRUE THEN
        RAISE 'binding would replace function %, which does not decode ids of this layout', decoder.oid::regprocedure
            USING ERRCODE = 'duplicate_function',
                DETAIL = coalesce('Calling it fails: ' || tried.failure, 'It gives another result for a sample id.'),
                HINT = format('Run ALTER FUNCTION %s RENAME first, or pass force => true to replace it.',
                              decoder.oid::regprocedure);
    END IF;
END
$$;

-- The owner of a bound function can change what it does, whether binding replaces it or keeps it.  So that must be a
-- role on which the schema's users rely anyway.
CREATE FUNCTION snowflake_internal.check_function_owners(namespace regnamespace)
    RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    culprits text;
BEGIN
    SELECT string_agg(format('%s (%s)', oid::regprocedure, proowner::regrole), ', ' ORDER BY oid) INTO culprits
    FROM functions_in(namespace) p
    WHERE NOT pg_has_role(proowner, current_user, 'USAGE')
      AND NOT pg_has_role(proowner, (SELECT nspowner FROM pg_namespace WHERE oid = namespace), 'USAGE')
      AND NOT pg_has_role(proowner, 'pg_database_owner', 'USAGE')
      AND EXISTS (SELECT FROM pg_proc
                  WHERE proname = ('bound_' || p.proname)::name AND pronamespace = 'snowflake_internal'::regnamespace);
    IF culprits IS NOT NULL THEN
        RAISE 'a role that does not own schema % could change its functions: %', namespace, culprits
            USING ERRCODE = 'insufficient_privilege',
                HINT = 'Drop or rename them. Or pass force => true, if all who use the schema trust that role.';
    END IF;
END
$$;
