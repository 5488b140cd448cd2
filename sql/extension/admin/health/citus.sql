-- The findings of snowflake_health in a Citus cluster.  They come from this node's catalogs: no other node is asked.
-- What would stop an insert today is an error, and what would once a worker is added is a warning.

-- On the coordinator, the group number that citus_add_node() would give.
CREATE FUNCTION snowflake_internal.next_worker_number() RETURNS bigint
    LANGUAGE plpgsql STABLE SET search_path FROM CURRENT
AS $$
BEGIN
    RETURN (SELECT last_value + is_called::integer FROM pg_dist_groupid_seq WHERE (TABLE pg_dist_local_group) = 0);
END
$$;

-- The workers that evaluate DEFAULTs, and the next one to be added.
CREATE FUNCTION snowflake_internal.citus_workers()
    RETURNS TABLE (number integer, label text, is_added boolean, has_metadata boolean)
    LANGUAGE plpgsql STABLE SET search_path FROM CURRENT
AS $$
BEGIN
    RETURN QUERY
    SELECT groupid, format('Citus worker %s:%s', nodename, nodeport), true, hasmetadata
    FROM pg_dist_node
    WHERE groupid > 0 AND noderole = 'primary' AND isactive
    UNION ALL
    SELECT coming::integer, 'the next Citus worker', false, true
    FROM next_worker_number() coming
    WHERE coming <= 2147483647;
END
$$;

-- The finding for a constant shard that is among the next 1000 group numbers.  "remedy" does away with the constant.
CREATE FUNCTION snowflake_internal.coming_clash(shard integer, remedy text) RETURNS TABLE (problem text, hint text)
    LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT format('it has the constant shard %s, which a new Citus worker will take: the next gets number %s',
                  shard, coming),
        format('Run %s, so that each node uses its own shard. Or have workers numbered above it, with '
               'SELECT setval(''pg_catalog.pg_dist_groupid_seq'', %s).', remedy, shard)
    FROM next_worker_number() coming
    WHERE shard - coming BETWEEN 0 AND 999;
END;

-- The findings for a column.  Only the DEFAULT of a table that Citus manages runs on workers.
CREATE FUNCTION snowflake_internal.citus_findings(g generating) RETURNS TABLE (severity text, problem text, hint text)
    LANGUAGE plpgsql STABLE ROWS 1 SET search_path FROM CURRENT
AS $$
DECLARE
    is_constant CONSTANT boolean := g.shard IS NOT NULL AND NOT g.calls_current_shard;
    shard_count bigint;
BEGIN
    IF NOT has_citus() THEN
        RETURN;
    END IF;

    IF NOT (citus_table(g.relid)).managed THEN
        -- A bound schema has a finding of its own, and so has the parent whose DEFAULT a partition shares.
        RETURN QUERY
        SELECT 'warning', *
        FROM coming_clash(g.shard, adopt_call(g, NULL))
        WHERE is_constant AND g.allowed
          AND NOT EXISTS (SELECT FROM pg_proc WHERE oid = g.wrapper AND proname = 'next_id' AND pronargs = 0)
          AND NOT EXISTS (SELECT FROM pg_inherits JOIN pg_attrdef ON adrelid = inhparent
                          WHERE inhrelid = g.relid AND (inspect_default(adbin)).shard = g.shard);
    ELSIF is_constant AND NOT g.relispartition THEN
        RETURN QUERY
        SELECT CASE WHEN bool_or(is_added) THEN 'error' ELSE 'warning' END,
            format('its DEFAULT has the constant shard %s, for which other Citus nodes cannot generate', g.shard),
            format('Run %s.', adopt_call(g, NULL))
        FROM citus_workers();
    ELSIF g.calls_current_shard AND NOT g.relispartition THEN
        shard_count := 1::bigint << (layout_info(g.layout)).shard_bits;
        RETURN QUERY
        SELECT CASE WHEN is_added THEN 'error' ELSE 'warning' END,
            format('its layout has shards 0 to %s, and %s has number %s', shard_count - 1, label, number),
            CASE
                WHEN is_added THEN
                    format('Drain and remove that worker, and add it again with a groupid below %s that no worker '
                           'has had.', shard_count)
                WHEN last_worker_number() + 1 < shard_count THEN
                    format('Run SELECT setval(''pg_catalog.pg_dist_groupid_seq'', %s, false).',
                           last_worker_number() + 1)
                ELSE
                    format('Add a worker only with a groupid below %s that none has had, or move to a layout with '
                           'more shards.', shard_count)
            END
        FROM citus_workers()
        WHERE number >= shard_count;
    END IF;
END
$$;

CREATE FUNCTION snowflake_internal.list_has_shard(shards text, shard integer) RETURNS boolean
    AS 'MODULE_PATHNAME', 'snowflake_list_has_shard' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;

-- What keeps a worker from generating for its own shard, whatever the table.
CREATE FUNCTION snowflake_internal.worker_problems()
    RETURNS TABLE (label text, is_added boolean, problem text, hint text)
    LANGUAGE plpgsql STABLE SET search_path FROM CURRENT
AS $$
BEGIN
    RETURN QUERY
    SELECT w.label, w.is_added, found.*
    FROM citus_workers() w,
        LATERAL (
            SELECT 'it has no metadata, and so no shard',
                'Run SELECT start_metadata_sync_to_all_nodes() on the coordinator.'
            WHERE NOT has_metadata AND NOT worker_took_over(number)

            UNION ALL
            SELECT 'it does not know the coordinator, from which it must take over its shard',
                'Run SELECT citus_set_coordinator_host(''its host'', its port) on the coordinator.'
            WHERE NOT worker_took_over(number)
              AND (SELECT min(groupid) FROM pg_dist_node WHERE noderole = 'primary') > 0

            UNION ALL
            SELECT format('its shard, %s, %s', number, obstacle), worker_remedy(number, false)
            FROM worker_obstacle(number, false) obstacle
            WHERE obstacle IS NOT NULL

            UNION ALL
            SELECT format('Citus passes %s on to it, which keeps it from its shard, %s', setting, number),
                format('Run ALTER ROLE %s%s RESET %s.',
                       CASE setrole WHEN 0 THEN 'ALL' ELSE setrole::regrole::text END,
                       CASE WHEN setdatabase <> 0 THEN format(' IN DATABASE %I', current_database()) END, name)
            FROM pg_db_role_setting, unnest(setconfig) setting,
                lower(split_part(setting, '=', 1)) name,
                substr(setting, strpos(setting, '=') + 1) value
            WHERE setdatabase IN (0, (SELECT oid FROM pg_database WHERE datname = current_database()))
              AND CASE WHEN name IN ('snowflake.shard', 'snowflake.allowed_shards') AND value <> ''
                        AND NOT rejects_setting(name, value)
                  THEN NOT list_has_shard(value, number) END
        ) found;
END
$$;

CREATE FUNCTION snowflake_internal.bind_call(namespace oid, shard integer) RETURNS text
    LANGUAGE sql STABLE
    RETURN format('SELECT %s.snowflake_bind_schema(%L::text%s)', extension_schema(),
                  (SELECT nspname FROM pg_namespace WHERE oid = namespace), ', ' || shard || '::bigint');

-- The findings for workers and bound schemas.
CREATE FUNCTION snowflake_internal.citus_health() RETURNS SETOF finding
    LANGUAGE plpgsql STABLE SET search_path FROM CURRENT SET jit = off
AS $$
DECLARE
    is_shared boolean;  -- a DEFAULT of ours runs on workers; NULL if there is no such DEFAULT at all
BEGIN
    IF NOT has_citus() THEN
        RETURN;
    END IF;
    is_shared := (SELECT bool_or((citus_table(relid)).managed) FROM generating);

    RETURN QUERY
    SELECT CASE WHEN is_added AND is_shared THEN 'error' ELSE 'warning' END, label, problem, hint
    FROM worker_problems()
    WHERE is_shared IS NOT NULL;

    RETURN QUERY
    SELECT 'warning', format('schema %s', pronamespace::regnamespace), found.*
    FROM pg_proc,
        inspect_default(prosqlbody),
        LATERAL (
            SELECT *
            FROM coming_clash(shard, bind_call(pronamespace, 0))
            WHERE allowed AND NOT calls_current_shard

            UNION ALL
            SELECT 'its functions are older than Citus, so a query that calls one on a worker fails',
                format('Run %s.', bind_call(pronamespace, CASE WHEN NOT calls_current_shard THEN shard END))
            WHERE EXISTS (SELECT FROM unshared_functions(pronamespace))
        ) found
    WHERE proname = 'next_id' AND pronargs = 0 AND layout IS NOT NULL AND NOT pg_is_other_temp_schema(pronamespace);
END
$$;
