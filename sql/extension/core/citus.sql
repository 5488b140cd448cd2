-- What is particular to a Citus cluster.  The bodies name Citus's objects, and reach them only where it is installed.

-- Runs a command on the other nodes.  Citus's run_command_on_all_nodes() would not do: it can be made to read a
-- temporary table named pg_dist_node.
CREATE OR REPLACE FUNCTION snowflake_internal.on_other_nodes(command text, coordinator_only boolean)
    RETURNS TABLE (node text, succeeded boolean, answer text)
    LANGUAGE plpgsql STRICT SET search_path FROM CURRENT
AS $$
BEGIN
    RETURN QUERY
    SELECT format('%s:%s', nodename, nodeport), success, result
    FROM pg_dist_node, master_run_on_worker(ARRAY[nodename], ARRAY[nodeport], ARRAY[command], false)
    WHERE noderole = 'primary'
      AND groupid <> (TABLE pg_dist_local_group)
      AND (groupid = 0 OR NOT coordinator_only);
END
$$;

-- Advances this node alone past a time in Unix milliseconds.  Other nodes call this.
CREATE OR REPLACE FUNCTION snowflake_internal.advance_here(stamp_ms bigint, forced boolean) RETURNS void
    AS 'MODULE_PATHNAME', 'snowflake_advance_here' LANGUAGE C VOLATILE STRICT PARALLEL UNSAFE;

-- The horizon that the next id of this node would find, in Unix milliseconds.  Other nodes call this.
CREATE OR REPLACE FUNCTION snowflake_internal.horizon_here() RETURNS bigint
    AS 'MODULE_PATHNAME', 'snowflake_horizon_here' LANGUAGE C VOLATILE PARALLEL UNSAFE;

-- The library calls this, by name, to pass an advance on.
CREATE OR REPLACE FUNCTION snowflake_internal.advance_other_nodes(stamp_ms bigint) RETURNS void
    LANGUAGE plpgsql STRICT SET search_path FROM CURRENT
AS $$
DECLARE
    -- Only force gets so far ahead, and that lead must not stop the other nodes.
    forced text := stamp_ms > extract(epoch FROM clock_timestamp() + interval '24 hours') * 1000;
    command text := format('SELECT snowflake_internal.advance_here(%s, %s)', stamp_ms, forced);
    failures text;
BEGIN
    SELECT string_agg(format('%s answered: %s', node, answer), E'\n')
    INTO failures
    FROM on_other_nodes(command, coordinator_only => false)
    WHERE NOT succeeded;

    IF failures IS NOT NULL THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = 'could not advance every Citus node',
            DETAIL = failures,
            HINT = 'Each must be active and reachable, or removed. CREATE EXTENSION must be committed, and the role '
                   'needs UPDATE on snowflake_horizon on each, which Citus does not pass on.';
    END IF;
END
$$;

-- The coordinator gives up a worker's shard for good.  Workers call this.
CREATE OR REPLACE FUNCTION snowflake_internal.hand_to_worker(groupid integer, nodeid integer) RETURNS void
    AS 'MODULE_PATHNAME', 'snowflake_hand_to_worker' LANGUAGE C VOLATILE STRICT PARALLEL UNSAFE;

-- What to do if the coordinator gave this worker that answer.  Citus passes on an error's message, but not its hint.
CREATE OR REPLACE FUNCTION snowflake_internal.refusal_hint(groupid integer, refusal text) RETURNS text
    LANGUAGE plpgsql SET search_path FROM CURRENT
AS $$
DECLARE
    as_superuser CONSTANT text :=
        format('If only this role cannot ask, have a superuser run '
               'SELECT %1$s.next_id(%1$s.current_shard(), ''instagram''::%1$s.snowflake_layout) here once.',
               extension_schema());
BEGIN
    IF starts_with(refusal, 'failed to connect') THEN
        RETURN 'A worker needs the coordinator for its first id. Start it, or if it has moved, '
               'run citus_set_coordinator_host() there. It must let this role in from here. ' || as_superuser;
    END IF;
    RETURN coalesce(
        (SELECT nullif(answer, '')
         FROM on_other_nodes(format('SELECT snowflake_internal.worker_remedy(%s, true)', groupid), true)
         WHERE succeeded),
        'Commit citus_add_node() and CREATE EXTENSION first. ' || as_superuser);
END
$$;

-- The library calls this, by name, on a new worker.
CREATE OR REPLACE FUNCTION snowflake_internal.coordinator_horizon() RETURNS bigint
    LANGUAGE plpgsql SET search_path FROM CURRENT
AS $$
DECLARE
    -- This node may stand in for one that is gone, whose ids followed a clock like the coordinator's.
    request text := 'SELECT greatest(snowflake_internal.horizon_here(), '
                    '(extract(epoch FROM clock_timestamp()) * 1000)::bigint) '
                    'FROM snowflake_internal.hand_to_worker(%s, %s)';
    coordinator record;
BEGIN
    -- The second answer shows that this node was still listed once the coordinator's record of it had committed.
    FOR attempt IN 1 .. 2 LOOP
        SELECT groupid, reply.* INTO coordinator
        FROM pg_dist_node, on_other_nodes(format(request, groupid, nodeid), coordinator_only => true) reply
        WHERE noderole = 'primary' AND groupid = (TABLE pg_dist_local_group);

        IF NOT FOUND THEN
            RAISE object_not_in_prerequisite_state USING
                MESSAGE = 'this new Citus worker does not know its coordinator',
                HINT = 'On the coordinator, run citus_set_coordinator_host() and start_metadata_sync_to_all_nodes().';
        ELSIF NOT coordinator.succeeded THEN
            RAISE object_not_in_prerequisite_state USING
                MESSAGE = 'this new Citus worker could not take over its shard from the coordinator',
                DETAIL = format('%s answered: %s', coordinator.node, coordinator.answer),
                HINT = refusal_hint(coordinator.groupid, coordinator.answer);
        END IF;
    END LOOP;
    RETURN coordinator.answer;
END
$$;

-- What a schema that is bound to shard 0 generates for: the group number on Citus, and otherwise 0.  Dumps name this.
CREATE OR REPLACE FUNCTION snowflake_internal.node_shard() RETURNS integer
    AS 'MODULE_PATHNAME', 'snowflake_node_shard' LANGUAGE C STABLE PARALLEL RESTRICTED;

CREATE OR REPLACE FUNCTION snowflake_internal.has_citus() RETURNS boolean
    LANGUAGE sql STABLE PARALLEL SAFE
    RETURN to_regclass('pg_catalog.pg_dist_node') IS NOT NULL;

-- The value of current_shard() if it differs from node to node, and otherwise NULL.
CREATE OR REPLACE FUNCTION snowflake_internal.citus_shard() RETURNS integer
    AS 'MODULE_PATHNAME', 'snowflake_citus_shard' LANGUAGE C STABLE PARALLEL RESTRICTED;

-- The SQL for a shard in a DEFAULT that may run on any node.  A caller who wrote current_shard() has passed us only
-- its value, so this node's own shard is turned back into that call.
CREATE OR REPLACE FUNCTION snowflake_internal.shard_argument(shard bigint) RETURNS text
    LANGUAGE sql STABLE PARALLEL RESTRICTED
    RETURN CASE
        WHEN shard IN (omitted_shard(), citus_shard()) THEN format('%s.current_shard()', extension_schema())
        ELSE shard::text
    END;

-- Whether Citus manages a table, and its distribution column if it has one.
CREATE OR REPLACE FUNCTION snowflake_internal.citus_table(relid regclass, OUT managed boolean, OUT distributed_by name)
    LANGUAGE plpgsql STABLE STRICT SET search_path FROM CURRENT
AS $$
BEGIN
    IF has_citus() THEN
        SELECT true, column_to_column_name(logicalrelid, partkey)
        INTO managed, distributed_by
        FROM pg_dist_partition
        WHERE logicalrelid = relid;
    END IF;
    managed := managed IS TRUE;
END
$$;

-- The bound functions of a schema that Citus will not make on its workers, because they are older than Citus.
CREATE OR REPLACE FUNCTION snowflake_internal.unshared_functions(namespace oid) RETURNS SETOF regprocedure
    LANGUAGE plpgsql STABLE SET search_path FROM CURRENT
AS $$
BEGIN
    IF has_citus() AND namespace <> extension_schema() THEN
        RETURN QUERY
        SELECT f.oid::regprocedure
        FROM functions_in(namespace) f
        WHERE EXISTS (SELECT FROM pg_proc
                      WHERE proname = ('bound_' || f.proname)::name
                        AND pronamespace = 'snowflake_internal'::regnamespace)
          AND layout_constant(f.prosqlbody) IS NOT NULL
          AND NOT EXISTS (SELECT FROM pg_dist_object WHERE (classid, objid) = ('pg_proc'::regclass, f.oid))
        ORDER BY f.oid;
    END IF;
END
$$;
