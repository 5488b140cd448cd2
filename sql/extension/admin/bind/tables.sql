-- The tables that binding a schema concerns, and the layout that they have.

-- The tables that get ids from a generator, through a DEFAULT, a domain, other functions or a
-- trigger, and their bigint columns that do.  Which column a trigger fills is unknown.
CREATE FUNCTION snowflake_internal.columns_fed(generator oid, namespace oid)
    RETURNS TABLE (relid regclass, attname name, too_narrow name)
    LANGUAGE sql STABLE SET search_path FROM CURRENT SET jit = off AS $$
    WITH RECURSIVE caller (oid) AS (
        SELECT generator
        UNION
        SELECT found.* FROM caller, LATERAL (
            SELECT objid FROM dependents('pg_proc', caller.oid) WHERE classid = 'pg_proc'::regclass
            UNION ALL
            SELECT oid FROM functions_in(namespace)
            WHERE proname <> 'next_id'
              AND strpos(words(prosrc), words((SELECT proname FROM pg_proc WHERE oid = caller.oid))) > 0) found
    )
    SELECT DISTINCT fed.relid,
        CASE WHEN base_type(a.atttypid) = 'bigint'::regtype THEN a.attname END,
        CASE WHEN a.attlen IN (2, 4) AND (expression_uses(fed.expression)).functions
                                         <@ (generator::regprocedure || '{int2(int8),int4(int8)}'::regprocedure[])
             THEN a.attname END
    FROM caller, dependents('pg_proc', caller.oid) d,
        LATERAL (
            SELECT adrelid, adnum, adbin FROM pg_attrdef WHERE d.classid = 'pg_attrdef'::regclass AND oid = d.objid
            UNION ALL
            SELECT objid, objsubid, NULL FROM dependents('pg_type', d.objid)
            WHERE d.classid = 'pg_type'::regclass AND classid = 'pg_class'::regclass
            UNION ALL
            SELECT tgrelid, NULL, NULL FROM pg_trigger WHERE d.classid = 'pg_trigger'::regclass AND oid = d.objid
        ) fed (relid, attnum, expression)
        LEFT JOIN LATERAL (SELECT * FROM pg_attribute WHERE attrelid = fed.relid AND attnum = fed.attnum OFFSET 0) a ON true
    WHERE (SELECT relkind IN ('r', 'p') AND NOT pg_is_other_temp_schema(relnamespace) FROM pg_class WHERE oid = fed.relid)
$$;

-- The DEFAULTs of a schema's tables, with the layout of each that is ours.
CREATE FUNCTION snowflake_internal.defaults_in(namespace oid)
    RETURNS TABLE (relid regclass, attname name, default_oid oid, layout @extschema@.snowflake_layout)
    LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT adrelid, (SELECT attname FROM pg_attribute WHERE attrelid = adrelid AND attnum = adnum), oid,
        (inspect_default(adbin)).layout
    FROM pg_attrdef WHERE adrelid = ANY (ARRAY(SELECT tables_in(namespace)));
END;

-- The layout that was given, or else the one in use.  An error if rows have another.
CREATE FUNCTION snowflake_internal.layout_to_bind(namespace regnamespace,
        given @extschema@.snowflake_layout, force boolean)
    RETURNS @extschema@.snowflake_layout LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    in_use given%TYPE := coalesce(
        (SELECT layout FROM generators_in(namespace), inspect_default(prosqlbody)
         WHERE layout IS NOT NULL ORDER BY pronargs LIMIT 1),
        decoding_layout(namespace));
BEGIN
    -- The extension's own schema keeps its decoders, so there the DEFAULTs are no obstacle.
    IF in_use IS NULL AND (given IS NULL OR namespace <> extension_schema()) THEN
        SELECT (array_agg(layout))[1] INTO in_use FROM defaults_in(namespace)
        WHERE layout IS NOT NULL HAVING count(DISTINCT layout::text) = 1;
    END IF;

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
