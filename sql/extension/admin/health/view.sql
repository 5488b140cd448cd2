-- The view snowflake_health, and its findings for the database as a whole.
--
-- Reading it runs nothing that a user wrote, and changes nothing.  Each function that it calls fixes the search_path,
-- so that every name in a hint is qualified.

-- What is wrong with the horizon and the claims.
CREATE OR REPLACE FUNCTION snowflake_internal.generator_health() RETURNS SETOF finding
    LANGUAGE plpgsql SET search_path FROM CURRENT
AS $$
DECLARE
    home CONSTANT regnamespace := extension_schema();
    horizon CONSTANT text := format('%s.snowflake_horizon', home);
BEGIN
    RETURN QUERY
    SELECT CASE WHEN lead_is_refused() THEN 'error' ELSE 'warning' END, 'generator',
        format('new ids lead the clock by %s', date_trunc('second', lead)),
        format('Correct the clock if it is behind, or wait. If it had run far ahead, '
               'run SELECT %s.snowflake_rewind() on the primary.', home)
    FROM unexplained_lead() lead
    WHERE lead IS NOT NULL
    UNION ALL
    SELECT 'error', 'generator',
        'this database is a copy, and holds no shard',
        format('Run SELECT %s.snowflake_claim(''its shards''::text, '
               'after => ''a time past the last id of its source''::timestamptz), '
               'or with force => true for shards that no other database uses.', home)
    WHERE is_unclaimed_copy()
    UNION ALL
    SELECT 'warning', horizon,
        'the sequence is in a replication set of pglogical',
        format('Run SELECT pglogical.replication_set_remove_sequence(set_name, %L) for that set.', horizon)
    WHERE pglogical_has_horizon()
    UNION ALL
    SELECT 'warning', horizon,
        format('the sequence is in publication %I', pubname),
        format('Run DROP PUBLICATION %I, and create it again without ALL SEQUENCES.', pubname)
    FROM pg_publication p
    WHERE to_jsonb(p) ->> 'puballsequences' = 'true';  -- The column is new in PostgreSQL 19.
END
$$;

-- What is wrong with the settings, the version and the planner.
CREATE OR REPLACE FUNCTION snowflake_internal.server_health() RETURNS SETOF finding
    LANGUAGE sql SET search_path FROM CURRENT
BEGIN ATOMIC
    WITH stored AS (
        SELECT lower(split_part(setting, '=', 1)) AS name,
            substr(setting, strpos(setting, '=') + 1) AS value,
            CASE WHEN setrole = 0 AND setdatabase <> 0 THEN format('DATABASE %I', current_database())
            ELSE format('ROLE %s%s',
                        CASE setrole WHEN 0 THEN 'ALL' ELSE setrole::regrole::text END,
                        CASE WHEN setdatabase <> 0 THEN format(' IN DATABASE %I', current_database()) END)
            END AS holder
        FROM pg_db_role_setting, unnest(setconfig) setting
        WHERE setdatabase IN (0, (SELECT oid FROM pg_database WHERE datname = current_database()))
    ), rejected AS (
        SELECT * FROM stored WHERE rejects_setting(name, value)
    )
    SELECT 'error', name COLLATE "default",
        format('the value for %s is rejected, so no id is generated under it', holder),
        format('Run ALTER %s RESET %s, or SET it to a valid value.', holder, name)
    FROM rejected
    UNION ALL
    SELECT 'error', name,
        'the value was rejected, so no id is generated',
        format('Correct it where it was set. For the server, run ALTER SYSTEM RESET %s or edit postgresql.conf, '
               'and then SELECT pg_reload_conf().', name)
    FROM pg_settings
    WHERE rejects_setting(name, NULL) AND name NOT IN (SELECT name FROM rejected)
    UNION ALL
    SELECT 'warning', 'extension',
        format('version %s is installed on the server, and this database has %s', default_version, installed_version),
        'Run ALTER EXTENSION snowflake UPDATE.'
    FROM pg_available_extensions
    WHERE name = 'snowflake' AND default_version <> installed_version
    UNION ALL
    SELECT 'warning', 'planner',
        'another library has unhooked the time rewrite, so ranges of get_ts(id) do not use the key',
        'Load that library first: add it to shared_preload_libraries with ALTER SYSTEM, and restart.'
    WHERE NOT rewrite_is_hooked();
END;

-- Users' functions in the extension's schema that a call of ours can be confused with.  A next_id for a bigint, a
-- numeric or a real is not ambiguous, but it takes calls that were meant for our next_id(double precision).
CREATE OR REPLACE FUNCTION snowflake_internal.rival_functions() RETURNS SETOF finding
    LANGUAGE sql STABLE PARALLEL SAFE SET search_path FROM CURRENT
AS $$
    WITH neighbours AS MATERIALIZED (
        SELECT oid::regprocedure, proname, proargtypes, pronargs - pronargdefaults AS required,
            is_users('pg_proc', oid)
        FROM functions_in(extension_schema())
    )
    SELECT 'error', theirs.oid::text,
        format('calls of %s can be ambiguous, or reach the wrong one, beside the extension''s function of that name',
               theirs.proname),
        format('Create the extension in a schema of its own, with CREATE EXTENSION snowflake SCHEMA snowflake, or run '
               'ALTER FUNCTION %s RENAME TO another name. Until then a table whose DEFAULT calls it may not restore.',
               theirs.oid)
    FROM neighbours theirs
    WHERE theirs.is_users AND EXISTS (
        SELECT
        FROM neighbours ours
        WHERE NOT ours.is_users AND ours.proname = theirs.proname
          AND (are_ambiguous(ours.proargtypes, ours.required, theirs.proargtypes, theirs.required)
               OR (theirs.proname = 'next_id' AND theirs.required <= 1
                   AND theirs.proargtypes[0] = ANY ('{int8,numeric,float4}'::regtype[]))))
$$;

-- The transactions that keep the readers of settled_id() from newer rows.
CREATE FUNCTION snowflake_internal.long_holds() RETURNS SETOF finding
    LANGUAGE sql SET search_path FROM CURRENT
BEGIN ATOMIC
    SELECT 'warning',
        CASE WHEN pid IS NULL THEN format('prepared transaction %L', gid) ELSE format('process %s', pid) END,
        format('it has held settled_id() back for %s', date_trunc('second', age)),
        CASE WHEN pid IS NULL THEN format('Run COMMIT PREPARED %1$L or ROLLBACK PREPARED %1$L.', gid)
        ELSE format('Have it end its transaction, or run SELECT pg_terminate_backend(%s).', pid) END
    FROM holds() hold
        LEFT JOIN pg_prepared_xacts ON transaction = hold.prepared
    WHERE age > interval '2 minutes' AND (pid IS NOT NULL OR gid IS NOT NULL);
END;

CREATE OR REPLACE FUNCTION snowflake_internal.omitted_layouts() RETURNS SETOF finding
    LANGUAGE sql STABLE SET search_path FROM CURRENT SET jit = off
BEGIN ATOMIC
    SELECT DISTINCT 'error', subject,
        format('it calls %s() without a layout, where that may have to be %L', function, rival),
        format('Drop it, and create it again with the layout of its ids in that call, such as %L.', rival)
    FROM wrong_layouts;
END;

-- Raises the error that the generator would for an id in this layout, and generates none.
CREATE FUNCTION snowflake_internal.rehearse(layout @extschema@.snowflake_layout) RETURNS void
    AS 'MODULE_PATHNAME', 'snowflake_rehearse' LANGUAGE C VOLATILE STRICT PARALLEL UNSAFE;

-- What the generator itself would refuse, for the columns that have no error yet.
CREATE FUNCTION snowflake_internal.refused_layouts(subjects_in_error text[]) RETURNS SETOF finding
    LANGUAGE plpgsql SET search_path FROM CURRENT SET jit = off
AS $$
DECLARE
    used record;
BEGIN
    FOR used IN
        SELECT layout::text, (array_agg(layout))[1] AS value, coalesce(min(shard), 0) AS shard
        FROM generating
        WHERE layout IS NOT NULL AND NOT pg_is_other_temp_schema(relnamespace)
          AND format('%s.%I', relid::regclass, attname) NOT IN (SELECT unnest(subjects_in_error))
        GROUP BY 1  -- as text, for which the reader needs no right on our operators
    LOOP
        BEGIN
            PERFORM rehearse(used.value);
        EXCEPTION WHEN OTHERS THEN
            RETURN NEXT ROW('error'::text, format('layout %L', used.layout), SQLERRM,
                format('Run %s for the details.', next_id_call(used.shard, used.layout)));
        END;
    END LOOP;
END
$$;

-- What stops ids, such as a damaged horizon or a lack of shared memory, can stop a check too.  That is a finding, and
-- the other checks go on.
CREATE FUNCTION snowflake_internal.all_findings() RETURNS SETOF finding
    LANGUAGE plpgsql SET search_path FROM CURRENT
AS $$
DECLARE
    check_name text;
    so_far finding[] := '{}';
    in_error text[];
BEGIN
    FOREACH check_name IN ARRAY ARRAY[
        'generator_health', 'server_health', 'rival_functions', 'half_bound_schemas', 'omitted_layouts',
        'long_holds', 'citus_health', 'column_health'
    ] LOOP
        BEGIN
            EXECUTE format('SELECT $1 || ARRAY(SELECT f FROM %I() f)', check_name) INTO so_far USING so_far;
        EXCEPTION WHEN undefined_table OR object_not_in_prerequisite_state OR data_corrupted OR insufficient_resources
        THEN
            so_far := so_far || ROW('error', 'generator', SQLERRM,
                format('Run %s for the details.', next_id_call(0, NULL)))::finding;
        END;
    END LOOP;
    RETURN QUERY SELECT DISTINCT * FROM unnest(so_far);

    in_error := ARRAY(SELECT subject FROM unnest(so_far) WHERE severity = 'error');
    IF 'generator' <> ALL (in_error) THEN
        RETURN QUERY SELECT * FROM refused_layouts(in_error);
    END IF;
END
$$;

CREATE OR REPLACE VIEW @extschema@.snowflake_health AS
    SELECT * FROM all_findings()
    ORDER BY severity, subject, problem;
COMMENT ON VIEW @extschema@.snowflake_health IS 'what is wrong, and what to run; empty when all is well';
