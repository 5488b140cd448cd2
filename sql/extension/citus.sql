-- What is particular to a Citus cluster.  The bodies name Citus's objects, and reach them only there.

-- Not run_command_on_workers(), which would read a temporary table named pg_dist_node.
CREATE FUNCTION snowflake_internal.on_citus_nodes(on_workers boolean, command text)
    RETURNS TABLE (node text, succeeded boolean, answer text) LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN QUERY
    SELECT format('%s:%s', nodename, nodeport), success, result
    FROM pg_dist_node, master_run_on_worker(ARRAY[nodename], ARRAY[nodeport], ARRAY[command], false)
    WHERE isactive AND noderole = 'primary' AND (groupid <> 0) = on_workers;
END
$$;
COMMENT ON FUNCTION snowflake_internal.on_citus_nodes IS 'internal: runs a command on the workers, or on the coordinator';

CREATE FUNCTION snowflake_internal.advance_workers(id bigint, layout @extschema@.snowflake_layout)
    RETURNS void LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    failures text;
BEGIN
    SELECT string_agg(format('%s answered: %s', node, answer), E'\n') INTO failures
    FROM snowflake_internal.on_citus_nodes(true,
        'SELECT ' || snowflake_internal.exact_call('snowflake_advance', format('%L::bigint', id), layout, 'true'))
    WHERE NOT succeeded;
    IF failures IS NOT NULL THEN
        RAISE object_not_in_prerequisite_state USING MESSAGE = 'could not advance every Citus worker', DETAIL = failures,
            HINT = 'Citus does not pass on grants on snowflake_horizon: give them with run_command_on_workers(). Then advance again.';
    END IF;
END
$$;
COMMENT ON FUNCTION snowflake_internal.advance_workers IS 'internal: snowflake_advance on every Citus worker';

-- A worker must be able to generate without its coordinator, so a failure is only a warning.
CREATE FUNCTION snowflake_internal.coordinator_horizon() RETURNS bigint
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    coordinator record;
BEGIN
    SELECT * INTO coordinator FROM snowflake_internal.on_citus_nodes(false, 'SELECT limit_ms FROM snowflake_internal.horizon');
    IF coordinator.succeeded THEN
        RETURN coordinator.answer;
    END IF;
    RAISE WARNING 'this new Citus worker could not read the horizon of its coordinator'
        USING DETAIL = coalesce(coordinator.answer, 'The coordinator is not in pg_dist_node.'),
              HINT = 'If the coordinator has generated for this worker''s shard, run snowflake_advance(max_id(now())) there.';
    RETURN 0;
END
$$;
COMMENT ON FUNCTION snowflake_internal.coordinator_horizon IS 'internal: the horizon of the Citus coordinator, in Unix milliseconds';

CREATE FUNCTION snowflake_internal.citus_shard() RETURNS integer
    AS 'MODULE_PATHNAME', 'snowflake_citus_shard' LANGUAGE C STABLE PARALLEL RESTRICTED;
COMMENT ON FUNCTION snowflake_internal.citus_shard IS 'internal: current_shard() where it differs from node to node, or else NULL';

-- A caller who wrote current_shard() has passed us only its value.
CREATE FUNCTION snowflake_internal.shard_argument(shard bigint) RETURNS text
    LANGUAGE sql STABLE PARALLEL RESTRICTED
    RETURN CASE shard WHEN snowflake_internal.citus_shard() THEN format('%s.current_shard()', snowflake_internal.extension_schema())
           ELSE shard::text END;
COMMENT ON FUNCTION snowflake_internal.shard_argument IS 'internal: the SQL for a shard in a DEFAULT that may run on any node';

CREATE FUNCTION snowflake_internal.citus_table(relid regclass, OUT managed boolean, OUT distributed_by name)
    LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF to_regclass('pg_catalog.pg_dist_partition') IS NOT NULL THEN
        SELECT true, column_to_column_name(logicalrelid, partkey) INTO managed, distributed_by
        FROM pg_dist_partition WHERE logicalrelid = relid;
    END IF;
    managed := managed IS TRUE;
END
$$;
COMMENT ON FUNCTION snowflake_internal.citus_table IS 'internal: whether Citus manages a table, and its distribution column';
