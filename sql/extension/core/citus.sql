-- What is particular to a Citus cluster.  The bodies name Citus's objects, and reach them only there.

-- Not run_command_on_all_nodes(), which would read a temporary table named pg_dist_node.
CREATE FUNCTION snowflake_internal.on_other_nodes(command text, coordinator_only boolean)
    RETURNS TABLE (node text, active boolean, succeeded boolean, answer text)
    LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN QUERY
    SELECT format('%s:%s', nodename, nodeport), isactive, success, result
    FROM pg_dist_node, master_run_on_worker(ARRAY[nodename], ARRAY[nodeport], ARRAY[command], false)
    WHERE noderole = 'primary' AND groupid <> (TABLE pg_dist_local_group) AND (groupid = 0 OR NOT coordinator_only);
END
$$;
COMMENT ON FUNCTION snowflake_internal.on_other_nodes IS 'internal: runs a command on the other Citus nodes';

-- What one node asks of another.
CREATE FUNCTION snowflake_internal.advance_here(stamp_ms bigint) RETURNS void
    AS 'MODULE_PATHNAME', 'snowflake_advance_here' LANGUAGE C VOLATILE STRICT PARALLEL UNSAFE;
COMMENT ON FUNCTION snowflake_internal.advance_here IS 'internal: advances this node alone past a time in Unix milliseconds';
CREATE FUNCTION snowflake_internal.horizon_here() RETURNS bigint
    AS 'MODULE_PATHNAME', 'snowflake_horizon_here' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION snowflake_internal.horizon_here IS 'internal: the horizon that the next id would find, in Unix milliseconds';

CREATE FUNCTION snowflake_internal.advance_other_nodes(stamp_ms bigint) RETURNS void
    LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    failures text;
    any_active boolean;
BEGIN
    SELECT string_agg(format('%s answered: %s', node, answer), E'\n'), bool_or(active) INTO failures, any_active
    FROM snowflake_internal.on_other_nodes(format('SELECT snowflake_internal.advance_here(%s)', stamp_ms), false)
    WHERE NOT succeeded;
    IF any_active THEN
        RAISE object_not_in_prerequisite_state USING MESSAGE = 'could not advance every Citus node', DETAIL = failures,
            HINT = 'Each must be reachable, CREATE EXTENSION must be committed, and the role needs UPDATE on snowflake_horizon '
                   'on each, which Citus does not pass on.';
    ELSIF failures IS NOT NULL THEN
        RAISE WARNING 'could not advance a disabled Citus node' USING DETAIL = failures, HINT = 'Advance again when it is back.';
    END IF;
END
$$;
COMMENT ON FUNCTION snowflake_internal.advance_other_nodes IS 'internal: passes an advance on to the other Citus nodes';

-- A worker must be able to generate without its coordinator, so a failure is only a warning.
CREATE FUNCTION snowflake_internal.coordinator_horizon() RETURNS bigint
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    coordinator record;
BEGIN
    SELECT * INTO coordinator FROM snowflake_internal.on_other_nodes('SELECT snowflake_internal.horizon_here()', true);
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
    RETURN CASE WHEN shard IN (snowflake_internal.omitted_shard(), snowflake_internal.citus_shard())
           THEN format('%s.current_shard()', snowflake_internal.extension_schema())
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
