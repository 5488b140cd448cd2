-- Whether a column can be adopted, as far as the catalogs tell, and its new DEFAULT.

-- The column in a table and in each below it, with its DEFAULT or else its domain's.
CREATE FUNCTION snowflake_internal.column_defaults(target oid, target_column name)
    RETURNS TABLE (relid regclass, attnum smallint, default_oid oid, expression pg_node_tree,
                   shard integer, layout @extschema@.snowflake_layout, calls_current_shard boolean)
    LANGUAGE sql STABLE STRICT
BEGIN ATOMIC
    SELECT member, a.attnum, d.oid, expression, found.shard, found.layout, found.calls_current_shard
    FROM hierarchy(target) member,
        LATERAL (SELECT attnum, atttypid FROM pg_attribute
                 WHERE attrelid = member AND attname = target_column OFFSET 0) a
        LEFT JOIN LATERAL (SELECT oid, adbin FROM pg_attrdef
                           WHERE adrelid = member AND adnum = a.attnum OFFSET 0) d ON true,
        coalesce(d.adbin, (SELECT typdefaultbin FROM pg_type WHERE oid = a.atttypid)) expression,
        inspect_default(expression) found;
END;

-- That of its DEFAULTs, or else of its bound schema, or NULL.
CREATE FUNCTION snowflake_internal.column_layout(target oid, target_column name)
    RETURNS @extschema@.snowflake_layout LANGUAGE sql STABLE STRICT
    RETURN coalesce(
        (SELECT layout FROM column_defaults(target, target_column)
         WHERE layout IS NOT NULL ORDER BY relid <> target, relid LIMIT 1),
        decoding_layout((SELECT relnamespace FROM pg_class WHERE oid = target)));

CREATE FUNCTION snowflake_internal.adoptable_column(target regclass, column_name text)
    RETURNS pg_attribute LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    subject CONSTANT text := format('column %s.%I', target, column_name);
    id pg_attribute;
BEGIN
    SELECT * INTO id FROM pg_attribute
    WHERE attrelid = target AND attname = column_name AND attnum > 0 AND NOT attisdropped;
    IF NOT FOUND THEN
        RAISE undefined_column USING
            MESSAGE = format('column "%s" of table %s does not exist', column_name, target),
            HINT = 'Give the name exactly as it is stored, without double quotes.';
    ELSIF base_type(id.atttypid) <> ALL ('{int2,int4,int8}'::regtype[]) THEN
        RAISE datatype_mismatch USING
            MESSAGE = format('%s is of type %s, not an integer type', subject, id.atttypid::regtype),
            HINT = 'If it holds ids as numbers or digits, have its owner change its type to bigint first. '
                   'For ids of 2^63 and more, or in another alphabet, convert them with id_from_text().';
    ELSIF id.attgenerated <> '' THEN
        RAISE generated_always USING MESSAGE = subject || ' is a generated column';
    ELSIF id.attidentity <> '' AND id.attinhcount > 0 AND NOT EXISTS (
        SELECT FROM column_sequences(target, id.attname) WHERE is_identity AND owner_table = target)
    THEN
        RAISE wrong_object_type USING
            MESSAGE = subject || ' shares the identity of its parent',
            HINT = 'Adopt the partitioned table first.';
    END IF;
    RETURN id;
END
$$;

-- Citus would refuse this halfway through, and without the way round.
CREATE FUNCTION snowflake_internal.check_citus_allows(target regclass, id pg_attribute,
        uses_current_shard boolean)
    RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    culprits text;
BEGIN
    SELECT string_agg(DISTINCT format('%s.%I', l.relid, l.attname), ', ') INTO culprits
    FROM linked_columns(target, id.attnum, true) l, citus_table(l.relid)
    WHERE (l.narrow OR l.relid = target) AND distributed_by = l.attname
       OR l.relid = target AND l.attnum = id.attnum AND id.attidentity <> '';
    IF culprits IS NOT NULL THEN
        RAISE feature_not_supported USING
            MESSAGE = format('Citus cannot alter %s, as it is a distribution column or an identity', culprits),
            HINT = 'Run undistribute_table(), adopt the column, and distribute the table again.';
    ELSIF NOT uses_current_shard THEN
        RAISE WARNING 'with a constant shard, an INSERT into % will fail wherever a Citus worker evaluates the DEFAULT', target
            USING HINT = 'Adopt it with current_shard().';
    END IF;
END
$$;

-- What would stop an INSERT from using the new DEFAULT, whatever the id.
CREATE FUNCTION snowflake_internal.check_default_usable(target regclass, id pg_attribute,
        uses_current_shard boolean)
    RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    needed regprocedure;
    culprits text;
BEGIN
    SELECT p.oid, string_agg(quote_ident(rolname), ', ' ORDER BY rolname) INTO needed, culprits
    FROM functions_in(extension_schema()) p, pg_roles r
    WHERE (prosrc = 'snowflake_next_id_int4' OR uses_current_shard AND prosrc = 'snowflake_current_shard')
      AND probin IS NOT NULL
      AND NOT starts_with(rolname, 'pg_')
      AND NOT has_function_privilege(r.oid, p.oid, 'EXECUTE')
      AND EXISTS (SELECT FROM hierarchy(target) member WHERE has_any_column_privilege(r.oid, member, 'INSERT'))
    GROUP BY p.oid ORDER BY p.oid;
    IF FOUND THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('%s can insert into %s, but cannot call %s', culprits, target, needed),
            HINT = format('Run GRANT EXECUTE ON FUNCTION %s TO %s.', needed, culprits);
    END IF;

    SELECT string_agg(format('the foreign key %I on %s', conname, relid), ', ' ORDER BY conname) INTO culprits
    FROM column_defaults(target, id.attname) d JOIN pg_constraint ON conrelid = relid
    WHERE contype = 'f' AND conkey = ARRAY[d.attnum] AND NOT condeferrable
      AND (conparentid = 0 OR relid = target);
    IF culprits IS NOT NULL THEN
        RAISE dependent_objects_still_exist USING
            MESSAGE = format('%s decides the values of %s.%I, so a DEFAULT cannot', culprits, target, id.attname),
            HINT = 'Adopt the column that the values come from.';
    END IF;
END
$$;

-- A schema's own next_id() reads back as it was written, which tools like.  But its owner can
-- change it, and so must have the rights of the table's.
CREATE FUNCTION snowflake_internal.default_call(target regclass, shard_sql text,
        layout @extschema@.snowflake_layout)
    RETURNS text LANGUAGE sql STABLE SET search_path FROM CURRENT AS $$
    SELECT coalesce(min(c.relnamespace::regnamespace || '.next_id()'), exact_call('next_id', shard_sql, $3))
    FROM pg_class c, generators_in(c.relnamespace) g, inspect_default(g.prosqlbody) bound
    WHERE c.oid = target AND g.pronargs = 0
      AND bound.layout::text = $3::text
      AND shard_sql = CASE WHEN bound.calls_current_shard THEN shard_argument(omitted_shard()) ELSE bound.shard::text END
      AND pg_has_role(g.proowner, c.relowner, 'USAGE')
      AND has_function_privilege(0::oid, g.oid, 'EXECUTE')
$$;

-- The statements that set the DEFAULT, or NULL if it is in place.
CREATE FUNCTION snowflake_internal.plan_defaults(target regclass, id name, new_shard bigint,
        shard_sql text, new_layout @extschema@.snowflake_layout)
    RETURNS text[] LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    call CONSTANT text := default_call(target, shard_sql, new_layout);
    present CONSTANT record := (SELECT d FROM column_defaults(target, id) d WHERE relid = target);
    statements text[];
    own_shards text;
BEGIN
    IF present.shard = new_shard AND present.layout::text = new_layout::text
        AND (present.calls_current_shard OR shard_sql = new_shard::text)
        AND NOT EXISTS (
            SELECT FROM pg_class c, inspect_default(present.expression) found,
                other_bound_schema(found.wrapper, c.relnamespace, c.relispartition)
            WHERE c.oid = target)
    THEN
        RETURN NULL;
    END IF;
    PERFORM check_may_name_ours() WHERE call NOT LIKE '%()';

    -- A partition that generates for a shard of its own goes on doing so.
    SELECT array_agg(format('ALTER TABLE ONLY %s ALTER COLUMN %I SET DEFAULT %s', relid, id,
                            CASE WHEN is_own THEN exact_call('next_id', shard::text, new_layout) ELSE call END)
                     ORDER BY relid <> target, relid) FILTER (WHERE (is_own AND is_current) IS NOT TRUE),
        string_agg(relid::text, ', ' ORDER BY relid) FILTER (WHERE is_own)
    INTO statements, own_shards
    FROM column_defaults(target, id),
        LATERAL (SELECT layout::text = new_layout::text) layouts (is_current),
        LATERAL (SELECT relid <> target
                    AND (is_current OR shard IS NOT NULL AND NOT calls_current_shard)
                    AND shard IS DISTINCT FROM present.shard
                    AND shard IS DISTINCT FROM new_shard) shards (is_own);
    IF own_shards IS NULL THEN
        RETURN ARRAY[format('ALTER TABLE %s ALTER COLUMN %I SET DEFAULT %s', target, id, call)];
    END IF;
    RAISE WARNING 'the DEFAULT of % has a shard of its own, and keeps it', own_shards
        USING HINT = 'To change it, adopt that table.';
    RETURN statements;
END
$$;
