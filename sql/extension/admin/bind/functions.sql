-- The statements that give a schema its functions.  bound_functions.sql says what those are.

-- "body" is all of the new definition that follows the arguments.
CREATE FUNCTION snowflake_internal.replacement(existing oid, body text) RETURNS text LANGUAGE sql STABLE
    RETURN (SELECT format('CREATE OR REPLACE FUNCTION %s.%I(%s) %s',
                          pronamespace::regnamespace, proname, pg_get_function_arguments(oid), body)
            FROM pg_proc WHERE oid = existing);

CREATE FUNCTION snowflake_internal.alias_call(alias name, arguments text[], layout @extschema@.snowflake_layout)
    RETURNS text LANGUAGE sql STABLE
    RETURN format('snowflake_internal.%I(%s)', alias, array_to_string(arguments || quote_literal(layout::text), ', '));

-- Each next_id that does not yet generate as it should, and a next_id() if there is none.
CREATE FUNCTION snowflake_internal.plan_generators(namespace regnamespace, shard integer, shard_sql text,
        layout @extschema@.snowflake_layout)
    RETURNS TABLE (replaced oid, statement text) LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    generator pg_proc;
BEGIN
    FOR generator IN
        SELECT g.* FROM generators_in(namespace) g, inspect_default(g.prosqlbody) present
        WHERE (present.layout::text, present.shard, present.calls_current_shard) IS DISTINCT FROM
              ($4::text, CASE g.pronargs WHEN 0 THEN $2 END, g.pronargs = 0 AND shard_sql IS DISTINCT FROM $2::text)
    LOOP
        IF generator.proretset OR base_type(generator.prorettype) <> 'bigint'::regtype THEN
            RAISE datatype_mismatch USING MESSAGE = format(
                'function %s returns %s, not bigint or a domain over it',
                generator.oid::regprocedure, pg_get_function_result(generator.oid));
        END IF;
        RETURN QUERY SELECT generator.oid, replacement(generator.oid, format(
            'RETURNS %s LANGUAGE sql VOLATILE RETURN %s', pg_get_function_result(generator.oid),
            alias_call('bound_next_id', ARRAY[CASE generator.pronargs WHEN 0 THEN shard_sql ELSE '$1' END], layout)));
    END LOOP;

    SELECT * INTO generator FROM functions_in(namespace)
    WHERE proname = 'next_id' AND pronargs = pronargdefaults ORDER BY pronargs;
    IF NOT FOUND THEN
        RETURN QUERY SELECT NULL::oid, format(
            'CREATE FUNCTION %s.next_id() RETURNS bigint LANGUAGE sql VOLATILE RETURN %s',
            namespace, alias_call('bound_next_id', ARRAY[shard_sql], layout));
    ELSIF generator.pronargs > 0 AND pg_get_expr(generator.proargdefaults, 0) <> shard_sql THEN
        RAISE WARNING 'a call of %.next_id() still reaches %, whose defaults take the place of this shard',
            namespace, generator.oid::regprocedure
            USING HINT = 'Rename that function, and bind the schema again.';
    END IF;
END
$$;

-- Why a schema's function cannot give way to the one for an alias.  NULL if it can.
CREATE FUNCTION snowflake_internal.why_kept(rival pg_proc, alias pg_proc) RETURNS text
    LANGUAGE sql STABLE SET search_path FROM CURRENT AS $$
    SELECT CASE
        WHEN (rival.proargtypes::oid[])[:] <> (alias.proargtypes::oid[])[:alias.pronargs - 2]
            OR rival.proname NOT IN ('get_ts', 'get_shard', 'get_sequence') AND layout_constant(rival.prosqlbody) IS NULL
            THEN 'it is not one of ours'
        WHEN (rival.prokind, rival.prorettype, rival.proretset) <> ('f', alias.prorettype, alias.proretset)
            THEN 'it returns another type'
        WHEN EXISTS (SELECT FROM dependents('pg_proc', rival.oid)
                     WHERE classid = ANY ('{pg_class,pg_attrdef,pg_constraint}'::regclass[]))
            THEN 'an index, partition key, generated column or constraint relies on its results' END
$$;

-- What a schema lacks of the functions that take a layout, apart from those of plan_generators().
CREATE FUNCTION snowflake_internal.plan_functions(namespace regnamespace, layout @extschema@.snowflake_layout)
    RETURNS TABLE (replaced oid, statement text) LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    present CONSTANT pg_proc[] := ARRAY(SELECT p FROM functions_in(namespace) p);
    alias pg_proc;
    rival pg_proc;
    declared text;
    body text;
BEGIN
    FOR alias IN
        SELECT * FROM pg_proc WHERE proname LIKE 'bound%' AND pronamespace = 'snowflake_internal'::regnamespace
          AND proargnames[pronargs] = 'bound_layout'
        ORDER BY oid
    LOOP
        SELECT * INTO rival FROM unnest(present) p
        WHERE 'bound_' || proname = alias.proname
          AND pronargs - pronargdefaults < alias.pronargs
          AND are_ambiguous(proargtypes, pronargs - pronargdefaults,
                            alias.proargtypes, alias.pronargs - greatest(alias.pronargdefaults, 1))
        ORDER BY pronargs <> alias.pronargs - 1;
        CONTINUE WHEN layout_constant(rival.prosqlbody)::text = layout::text
            OR rival.oid IN (SELECT oid FROM generators_in(namespace) WHERE rival.proname = 'next_id');

        SELECT string_agg(concat(format('%I %s', alias.proargnames[n], alias.proargtypes[n - 1]::regtype),
                                 ' DEFAULT ' || pg_get_function_arg_default(alias.oid, n)), ', '),
            format('RETURNS %s LANGUAGE sql %s RETURN %s', pg_get_function_result(alias.oid),
                   CASE alias.provolatile WHEN 'i' THEN 'IMMUTABLE STRICT PARALLEL SAFE' END,
                   alias_call(alias.proname, array_agg('$' || n), layout))
        INTO declared, body
        FROM generate_series(1, alias.pronargs - 1) n;

        IF rival.oid IS NULL THEN
            RETURN QUERY SELECT NULL::oid,
                format('CREATE FUNCTION %s.%I(%s) %s', namespace, substr(alias.proname, 7), declared, body);
        ELSIF why_kept(rival, alias) IS NULL THEN
            RETURN QUERY SELECT rival.oid, replacement(rival.oid, body);
        ELSE
            RAISE WARNING 'function % is left as it is: %', rival.oid::regprocedure, why_kept(rival, alias)
                USING HINT = 'If it does not use this layout, drop or rename it, and bind the schema again.';
        END IF;
    END LOOP;
END
$$;
