-- snowflake_bind_schema.

-- "rest" is all of the new definition that follows the arguments.
CREATE FUNCTION snowflake_internal.replace_function(existing regprocedure, rest text)
    RETURNS void LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    proc pg_proc := (SELECT p FROM pg_proc p WHERE oid = existing);
    arguments text := pg_get_function_arguments(existing);
    definition text := format('CREATE OR REPLACE FUNCTION %s.%I(%s) %s',
                              proc.pronamespace::regnamespace, proc.proname, arguments, rest);
BEGIN
    -- Parsing an argument's DEFAULT again can run its owner's code, in a domain's CHECK.
    IF arguments LIKE '% DEFAULT %' THEN
        PERFORM snowflake_internal.execute_as(proc.proowner, definition);
    ELSE
        EXECUTE definition;
    END IF;

    IF NOT pg_has_role(proc.proowner, current_user, 'USAGE')
       AND NOT pg_has_role(proc.proowner, (SELECT nspowner FROM pg_namespace WHERE oid = proc.pronamespace), 'USAGE')
    THEN
        RAISE WARNING 'function % still belongs to role %, who can change what it does', existing, proc.proowner::regrole
            USING HINT = 'Unless all who call it trust that role, drop the function and bind the schema again.';
    END IF;
END
$$;
COMMENT ON FUNCTION snowflake_internal.replace_function IS 'internal: gives a function a new body, in place';

CREATE FUNCTION snowflake_internal.bind_decoder(namespace regnamespace, decoder name, result regtype,
        layout @extschema@.snowflake_layout)
    RETURNS void LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    existing regprocedure := to_regprocedure(format('%s.%I(bigint)', namespace, decoder));
    old_definition text;
    rest text := format('RETURNS %s LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE RETURN %s',
                        result, snowflake_internal.exact_call(decoder, '$1', layout));
BEGIN
    IF existing IS NULL THEN
        EXECUTE format('CREATE FUNCTION %s.%I(id bigint) %s', namespace, decoder, rest);
        RETURN;
    END IF;

    BEGIN
        old_definition := pg_get_functiondef(existing);
        PERFORM snowflake_internal.replace_function(existing, rest);
        IF pg_get_functiondef(existing) <> old_definition AND EXISTS (
            SELECT FROM pg_depend
            WHERE refclassid = 'pg_proc'::regclass AND refobjid = existing
              AND classid = ANY ('{pg_class,pg_attrdef,pg_constraint}'::regclass[]))
        THEN
            RAISE dependent_objects_still_exist USING
                MESSAGE = 'an index, partition key, generated column or constraint relies on its results';
        END IF;
    EXCEPTION WHEN syntax_error_or_access_rule_violation OR dependent_objects_still_exist THEN
        RAISE NOTICE 'function % is left as it is: %', existing, SQLERRM;
    END;
END
$$;
COMMENT ON FUNCTION snowflake_internal.bind_decoder IS 'internal: makes one decoder of a bound schema';

-- Returns the id to advance past, or NULL if the function already had this body.
CREATE FUNCTION snowflake_internal.replace_generator(generator regprocedure, body text,
        layout @extschema@.snowflake_layout)
    RETURNS bigint LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    old_definition text := pg_get_functiondef(generator);
    proc pg_proc := (SELECT p FROM pg_proc p WHERE oid = generator);
    fed record;
    highest bigint;
BEGIN
    IF proc.proretset OR snowflake_internal.base_type(proc.prorettype) <> 'bigint'::regtype THEN
        RAISE datatype_mismatch USING
            MESSAGE = format('function %s returns %s, not bigint or a domain over it',
                             generator, pg_get_function_result(generator));
    END IF;
    PERFORM snowflake_internal.replace_function(generator,
        format('RETURNS %s LANGUAGE sql VOLATILE RETURN %s', pg_get_function_result(generator), body));
    IF pg_get_functiondef(generator) = old_definition THEN
        RETURN NULL;
    END IF;

    -- Let running inserts finish with the old function, and hold new ones until we commit.
    FOR fed IN
        SELECT a.attrelid::regclass AS relid, a.attname, snowflake_internal.base_type(a.atttypid) AS type
        FROM pg_depend d
        JOIN pg_attrdef def ON d.classid = 'pg_attrdef'::regclass AND def.oid = d.objid
        JOIN pg_attribute a ON a.attrelid = def.adrelid AND a.attnum = def.adnum
        JOIN pg_class c ON c.oid = a.attrelid AND c.relkind IN ('r', 'p')
        WHERE d.refclassid = 'pg_proc'::regclass AND d.refobjid = generator
          AND NOT pg_is_other_temp_schema(c.relnamespace)
        ORDER BY a.attrelid
    LOOP
        EXECUTE format('LOCK TABLE %s IN SHARE MODE', fed.relid);
        IF fed.type = 'bigint'::regtype THEN
            highest := greatest(highest, snowflake_internal.highest_id(fed.relid, fed.attname, layout));
        END IF;
    END LOOP;

    -- The extra second is for a direct call of the old function that is just under way.
    RETURN greatest(highest, snowflake_internal.max_id(clock_timestamp() + interval '1 second', layout));
END
$$;
COMMENT ON FUNCTION snowflake_internal.replace_generator IS 'internal: replaces a next_id of a bound schema in place';

CREATE OR REPLACE FUNCTION @extschema@.snowflake_bind_schema(schema text, shard bigint,
        layout @extschema@.snowflake_layout DEFAULT 'instagram')
    RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    bound_call CONSTANT text := snowflake_internal.exact_call('next_id', snowflake_internal.shard_argument(shard), layout);
    namespace regnamespace;
    existing record;
    callable_bare boolean := false;
    highest bigint;
BEGIN
    IF num_nulls(schema, shard, layout) > 0 THEN
        RAISE null_value_not_allowed USING MESSAGE = 'schema, shard and layout must not be null';
    END IF;
    IF schema = '' OR schema <> schema::name::text THEN
        RAISE invalid_name USING MESSAGE = format('schema name "%s" is empty or too long', left(schema, 100));
    END IF;
    PERFORM snowflake_internal.make_id(clock_timestamp(), shard, 0, layout);  -- can it generate?

    IF to_regnamespace(quote_ident(schema)) IS NULL THEN
        EXECUTE format('CREATE SCHEMA %I', schema);
    END IF;
    namespace := quote_ident(schema)::regnamespace;

    FOR existing IN
        SELECT p.oid, p.pronargs, p.pronargdefaults
        FROM unnest('{"",smallint,integer}'::text[]) arguments
        JOIN pg_proc p ON p.oid = to_regprocedure(format('%s.next_id(%s)', namespace, arguments))
        WHERE p.oid <> format('%s.next_id(smallint)', snowflake_internal.extension_schema())::regprocedure
    LOOP
        highest := greatest(highest, snowflake_internal.replace_generator(existing.oid,
            CASE existing.pronargs WHEN 0 THEN bound_call ELSE snowflake_internal.exact_call('next_id', '$1::integer', layout) END,
            layout));
        callable_bare := callable_bare OR existing.pronargs = existing.pronargdefaults;
    END LOOP;
    IF NOT callable_bare THEN
        EXECUTE format('CREATE FUNCTION %s.next_id() RETURNS bigint LANGUAGE sql VOLATILE RETURN %s', namespace, bound_call);
    END IF;

    IF namespace = snowflake_internal.extension_schema() THEN
        RAISE NOTICE 'the decoders in schema % are the extension''s own, and are left as they are', namespace;
    ELSE
        PERFORM snowflake_internal.bind_decoder(namespace, 'get_ts', 'timestamptz', layout),
                snowflake_internal.bind_decoder(namespace, 'get_shard', 'integer', layout),
                snowflake_internal.bind_decoder(namespace, 'get_sequence', 'integer', layout);
    END IF;

    -- Last, because a rollback does not undo it.
    IF highest IS NOT NULL THEN
        EXECUTE snowflake_internal.advance_statement(highest, layout);
    END IF;
END
$$;
COMMENT ON FUNCTION @extschema@.snowflake_bind_schema(text, bigint, @extschema@.snowflake_layout)
    IS 'gives a schema its own next_id() and decoders, bound to a shard and layout';
