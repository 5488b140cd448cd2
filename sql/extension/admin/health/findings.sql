-- What snowflake_health finds.
--
-- Its functions fix the search_path, so that each name in a hint is qualified.

CREATE FUNCTION snowflake_internal.unexplained_lead() RETURNS interval
    AS 'MODULE_PATHNAME', 'snowflake_unexplained_lead' LANGUAGE C VOLATILE PARALLEL UNSAFE;
CREATE FUNCTION snowflake_internal.is_unclaimed_copy() RETURNS boolean
    AS 'MODULE_PATHNAME', 'snowflake_is_unclaimed_copy' LANGUAGE C VOLATILE PARALLEL UNSAFE;
CREATE FUNCTION snowflake_internal.rejects_setting(name text, value text) RETURNS boolean
    AS 'MODULE_PATHNAME', 'snowflake_rejects_setting' LANGUAGE C STABLE PARALLEL UNSAFE;
CREATE FUNCTION snowflake_internal.rewrite_is_hooked() RETURNS boolean
    AS 'MODULE_PATHNAME', 'snowflake_rewrite_is_hooked' LANGUAGE C VOLATILE PARALLEL UNSAFE;
CREATE FUNCTION snowflake_internal.pglogical_has_horizon() RETURNS boolean
    AS 'MODULE_PATHNAME', 'snowflake_pglogical_has_horizon' LANGUAGE C STABLE PARALLEL UNSAFE;
CREATE FUNCTION snowflake_internal.rival_layout(expression pg_node_tree, attnum smallint, layout @extschema@.snowflake_layout)
    RETURNS @extschema@.snowflake_layout AS 'MODULE_PATHNAME', 'snowflake_rival_layout' LANGUAGE C STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION snowflake_internal.unexplained_lead IS 'internal: the horizon''s lead, unless a burst, restart or failover explains it';
COMMENT ON FUNCTION snowflake_internal.is_unclaimed_copy IS 'internal: whether this is a copy that holds no shard';
COMMENT ON FUNCTION snowflake_internal.rejects_setting IS 'internal: whether a guard rejects a value, or with NULL has rejected its own';
COMMENT ON FUNCTION snowflake_internal.rewrite_is_hooked IS 'internal: whether the planner of this connection reaches the time rewrite';
COMMENT ON FUNCTION snowflake_internal.pglogical_has_horizon IS 'internal: whether a replication set has the sequence';
COMMENT ON FUNCTION snowflake_internal.rival_layout IS 'internal: a layout that gives other times, with which an expression decodes a column';

CREATE TYPE snowflake_internal.finding AS (severity text, subject text, problem text, hint text);
COMMENT ON TYPE snowflake_internal.finding IS 'internal: a row of snowflake_health';

-- Any next_id that takes as many arguments as ours competes with it for calls.
CREATE FUNCTION snowflake_internal.rival_functions() RETURNS SETOF snowflake_internal.finding
    LANGUAGE sql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
    WITH neighbours AS MATERIALIZED (
        SELECT *, snowflake_internal.is_users('pg_proc', oid) AS is_users FROM snowflake_internal.functions_in(snowflake_internal.extension_schema()))
    SELECT 'error', theirs.oid::regprocedure::text,
        format('calls of %s can be ambiguous, or reach the wrong one, beside the extension''s function of that name', theirs.proname),
        format('Create the extension in a schema of its own, with CREATE EXTENSION snowflake SCHEMA snowflake, or run '
               'ALTER FUNCTION %s RENAME TO another name. Until then a table whose DEFAULT calls it may not restore.', theirs.oid::regprocedure)
    FROM neighbours theirs
    WHERE is_users AND EXISTS (
        SELECT FROM neighbours ours WHERE NOT ours.is_users AND ours.proname = theirs.proname AND (
            snowflake_internal.are_ambiguous(ours.proargtypes, ours.pronargs - ours.pronargdefaults,
                                             theirs.proargtypes, theirs.pronargs - theirs.pronargdefaults)
            OR theirs.proname = 'next_id' AND theirs.pronargs - theirs.pronargdefaults <= 1
               AND theirs.proargtypes[0] = ANY ('{int8,numeric,float4}'::regtype[])))
$$;
COMMENT ON FUNCTION snowflake_internal.rival_functions IS 'internal: others'' functions that calls of ours can be confused with';

CREATE FUNCTION snowflake_internal.server_health() RETURNS SETOF snowflake_internal.finding
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
BEGIN ATOMIC
    WITH stored AS (
        SELECT lower(split_part(setting, '=', 1)) AS name, substr(setting, strpos(setting, '=') + 1) AS value,
            CASE WHEN setrole = 0 AND setdatabase <> 0 THEN format('DATABASE %I', current_database())
            ELSE format('ROLE %s', CASE setrole WHEN 0 THEN 'ALL' ELSE setrole::regrole::text END)
                 || CASE setdatabase WHEN 0 THEN '' ELSE format(' IN DATABASE %I', current_database()) END END AS owner
        FROM pg_db_role_setting, unnest(setconfig) setting
        WHERE setdatabase IN (0, (SELECT oid FROM pg_database WHERE datname = current_database()))
    ), rejected AS (
        SELECT * FROM stored WHERE snowflake_internal.rejects_setting(name, value)
    )
    SELECT 'error', name COLLATE "default", format('the value for %s is rejected, so no id is generated under it', owner),
        format('Run ALTER %s RESET %s, or SET it to a valid value.', owner, name)
    FROM rejected
    UNION ALL
    SELECT 'error', name, 'the value was rejected, so no id is generated',
        format('Correct it where it was set. For the server, run ALTER SYSTEM RESET %s or edit postgresql.conf, and then SELECT pg_reload_conf().', name)
    FROM pg_settings WHERE snowflake_internal.rejects_setting(name, NULL) AND name NOT IN (SELECT name FROM rejected)
    UNION ALL
    SELECT 'warning', 'extension', format('version %s is installed on the server, and this database has %s', default_version, installed_version),
        'Run ALTER EXTENSION snowflake UPDATE.'
    FROM pg_available_extensions WHERE name = 'snowflake' AND default_version <> installed_version
    UNION ALL
    SELECT 'warning', 'planner', 'another library has unhooked the time rewrite, so ranges of get_ts(id) do not use the key',
        'Load that library first: add it to shared_preload_libraries with ALTER SYSTEM, and restart.'
    WHERE NOT snowflake_internal.rewrite_is_hooked();
END;
COMMENT ON FUNCTION snowflake_internal.server_health IS 'internal: what is wrong with the settings, the version and the planner';

CREATE FUNCTION snowflake_internal.rival_layouts(g snowflake_internal.generating)
    RETURNS TABLE (reader text, remedy text, layout @extschema@.snowflake_layout) LANGUAGE sql STABLE PARALLEL RESTRICTED ROWS 1
BEGIN ATOMIC
    SELECT * FROM (
        -- The extension's schema is bound by its next_id(), but keeps its decoders.
        SELECT format('schema %s', g.relnamespace::regnamespace), format('ALTER TABLE %s SET SCHEMA to one that is bound to', g.relid::regclass),
            CASE WHEN g.relnamespace <> snowflake_internal.extension_schema() THEN snowflake_internal.decoding_layout(g.relnamespace)
            ELSE (SELECT 'instagram'::@extschema@.snowflake_layout FROM pg_proc WHERE oid = g.wrapper AND proname = 'next_id' AND pronamespace = g.relnamespace) END
        WHERE NOT g.relispartition
        UNION ALL
        SELECT format('the DEFAULT of %s', inhparent::regclass), format('ALTER TABLE ONLY %s ALTER %I SET DEFAULT with', inhparent::regclass, g.attname),
            (snowflake_internal.inspect_default((SELECT adbin FROM pg_attrdef WHERE adrelid = inhparent AND adnum = (
                SELECT attnum FROM pg_attribute WHERE attrelid = inhparent AND attname = g.attname)))).layout
        FROM pg_inherits WHERE inhrelid = g.relid
        UNION ALL
        SELECT reader, dropping || ', and create it again with', snowflake_internal.rival_layout(expression, g.attnum, g.layout) FROM (
            SELECT format('index %s', indexrelid::regclass), format('DROP INDEX %s', indexrelid::regclass), part.expression
            FROM pg_index, LATERAL (VALUES (indexprs), (indpred)) part (expression)
            WHERE indrelid = g.relid AND part.expression IS NOT NULL AND NOT (SELECT relispartition FROM pg_class WHERE oid = indexrelid)
            UNION ALL
            SELECT format('constraint %I', conname), format('ALTER TABLE %s DROP CONSTRAINT %I', g.relid::regclass, conname), conbin
            FROM pg_constraint WHERE conrelid = g.relid AND conislocal AND contype = 'c'
            UNION ALL
            SELECT format('column %I', name), format('ALTER TABLE %s DROP %I', g.relid::regclass, name), adbin
            FROM pg_attrdef, LATERAL (SELECT attname FROM pg_attribute WHERE attrelid = adrelid AND attnum = adnum OFFSET 0) generated (name)
            WHERE adrelid = g.relid AND NOT g.relispartition
            UNION ALL
            SELECT 'the partition key', format('ALTER TABLE %s RENAME to another name', g.relid::regclass), partexprs
            FROM pg_partitioned_table WHERE partrelid = g.relid
        ) stored (reader, dropping, expression)
    ) found (reader, remedy, layout)
    WHERE snowflake_internal.first_id(now(), layout) <> snowflake_internal.first_id(now(), g.layout);
END;
COMMENT ON FUNCTION snowflake_internal.rival_layouts IS 'internal: what reads other times in a column''s ids than its DEFAULT puts there';

-- A table that is itself a range of time answers only for its own part of the day.
CREATE FUNCTION snowflake_internal.missing_partition(g snowflake_internal.generating)
    RETURNS TABLE (starts timestamptz, ends timestamptz, bounds text, has_default boolean) LANGUAGE sql STABLE PARALLEL SAFE ROWS 1
BEGIN ATOMIC
    SELECT starts, ends, CASE partattrs[0] WHEN g.attnum THEN format('FROM (%s) TO (%s)', lower(gap), upper(gap))
                         ELSE format('FROM (%L) TO (%L)', starts, ends) END, partdefid <> 0
    FROM pg_partitioned_table,
    LATERAL (SELECT coalesce(range_agg(numrange(first_id, last_id + 1.0)), '{}')
             FROM pg_inherits, snowflake_internal.partition_span(inhrelid, g.attname) WHERE inhparent = g.relid AND first_id IS NOT NULL) spans (covered),
    snowflake_internal.partition_span(g.relid, g.attname) own,
    LATERAL (SELECT numrange(snowflake_internal.first_id(now(), g.layout), snowflake_internal.first_id(now() + '1 day', g.layout)),
                    numrange(snowflake_internal.first_id(now(), g.layout), snowflake_internal.first_id(date_trunc('day', now(), 'UTC') + '168 hours', g.layout))
                    * numrange(own.first_id, own.last_id + 1.0)) coming (day, week),
    LATERAL (SELECT int8range(lower(part)::bigint, upper(part)::bigint) FROM unnest(multirange(week) - covered) part WHERE part && day LIMIT 1) first (gap),
    LATERAL (SELECT (snowflake_internal.bound_decode_id(lower(gap), g.layout)).ts, (snowflake_internal.bound_decode_id(upper(gap), g.layout)).ts) times (starts, ends)
    WHERE partrelid = g.relid AND partstrat = 'r' AND (partattrs[0] = g.attnum OR NOT isempty(covered))
      AND (SELECT last_ts FROM snowflake_internal.layout_info(g.layout)) > now() + '8 days';
END;
COMMENT ON FUNCTION snowflake_internal.missing_partition IS 'internal: a span of up to a week that begins in the coming day, and has no partition';
