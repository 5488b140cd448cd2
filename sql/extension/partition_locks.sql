-- How snowflake_maintain_partitions waits for locks.
--
-- Writers queue behind a wait for a strong lock, so that gets half a second.  This is also less than the usual
-- deadlock_timeout, so that in a deadlock we give way before a writer is made to.

CREATE FUNCTION snowflake_internal.limit_lock_waits(limit_ms integer, callers_limit_ms integer) RETURNS text LANGUAGE sql
    RETURN set_config('lock_timeout', least(limit_ms, nullif(callers_limit_ms, 0))::text, true);
COMMENT ON FUNCTION snowflake_internal.limit_lock_waits IS 'internal: sets lock_timeout, but to no more than the caller had';

CREATE FUNCTION snowflake_internal.linked_tables(target regclass, OUT referenced regclass[], OUT referring regclass[])
    LANGUAGE sql STABLE STRICT PARALLEL SAFE
BEGIN ATOMIC
    -- Older tables come first, as a row is usually written after the one that it refers to.
    SELECT array_agg(confrelid ORDER BY confrelid) FILTER (WHERE conrelid = own), array_agg(conrelid ORDER BY conrelid) FILTER (WHERE confrelid = own)
    FROM pg_partition_ancestors(target) own, pg_constraint WHERE contype = 'f' AND conparentid = 0 AND conrelid <> confrelid;
END;
COMMENT ON FUNCTION snowflake_internal.linked_tables IS 'internal: the other tables that a partitioned table refers to, and that refer to it';

-- A drop needs the tables of foreign keys only if it must detach, which is when something refers to the table.
CREATE FUNCTION snowflake_internal.tables_beside(target regclass, is_making boolean) RETURNS regclass[]
    LANGUAGE sql STABLE STRICT PARALLEL SAFE
    RETURN (SELECT ARRAY(SELECT snowflake_internal.hierarchy(nullif(partdefid, 0)) FROM pg_partitioned_table WHERE partrelid = target)
                || ARRAY(SELECT snowflake_internal.hierarchy(unnest(referenced)) WHERE is_making OR referring IS NOT NULL) || referring
            FROM snowflake_internal.linked_tables(target));
COMMENT ON FUNCTION snowflake_internal.tables_beside IS 'internal: the other tables that making or dropping a partition locks';

-- LOCK asks for more rights than a foreign key does.  What it refuses is left to the statement that needs the lock.
CREATE FUNCTION snowflake_internal.lock_tables(tables regclass[], mode text) RETURNS regclass[]
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    relid regclass;
    refused regclass[] := '{}';
BEGIN
    FOREACH relid IN ARRAY coalesce(tables, '{}') LOOP
        BEGIN
            EXECUTE format('LOCK TABLE ONLY %s IN %s MODE', relid, mode);
        EXCEPTION WHEN insufficient_privilege OR wrong_object_type THEN
            refused := refused || relid;
        END;
    END LOOP;
    RETURN refused;
END
$$;
COMMENT ON FUNCTION snowflake_internal.lock_tables IS 'internal: locks tables in order, and returns those that the caller may not lock';

CREATE FUNCTION snowflake_internal.holder_waits_for_us(tables regclass[]) RETURNS boolean LANGUAGE sql
    RETURN EXISTS (SELECT FROM pg_locks WHERE relation = ANY (tables) AND granted GROUP BY pid HAVING pg_backend_pid() = ANY (pg_blocking_pids(pid)));
COMMENT ON FUNCTION snowflake_internal.holder_waits_for_us IS 'internal: whether to lock one of these tables wholly would be a deadlock';

-- No one order of locks suits every transaction.  First stop the writers of all the tables, and then the readers: that suits
-- one that writes a row and then checks the table above.  If that fails, lock each wholly from the top, which suits one that reads first.
CREATE FUNCTION snowflake_internal.lock_wholly(top_down regclass[]) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM snowflake_internal.lock_tables(top_down, 'SHARE ROW EXCLUSIVE');
    PERFORM snowflake_internal.lock_tables(top_down, 'ACCESS EXCLUSIVE');
EXCEPTION WHEN lock_not_available OR deadlock_detected THEN
    IF snowflake_internal.holder_waits_for_us(top_down) THEN
        RAISE;  -- it waits for a lock that we cannot give up
    END IF;
    PERFORM snowflake_internal.lock_tables(top_down, 'ACCESS EXCLUSIVE');
END
$$;
COMMENT ON FUNCTION snowflake_internal.lock_wholly IS 'internal: locks a chain of foreign keys against readers and writers';

-- Autovacuum gives way only to a wait that outlasts deadlock_timeout.  So wait that long for its own lock, which holds
-- up no writer.  Where LOCK is refused, as on a TOAST table, and that lock is taken, the strong one needs the longer wait.
CREATE FUNCTION snowflake_internal.displace_autovacuum(tables regclass[], callers_limit_ms integer, OUT limit_ms integer)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    long_ms CONSTANT integer := (SELECT least(setting::integer, 60000) + 500 FROM pg_settings WHERE name = 'deadlock_timeout');
    refused regclass[];
BEGIN
    limit_ms := 500;
    PERFORM snowflake_internal.limit_lock_waits(long_ms, callers_limit_ms);
    refused := snowflake_internal.lock_tables(tables, 'SHARE UPDATE EXCLUSIVE');
    IF EXISTS (SELECT FROM pg_locks JOIN pg_database d ON d.oid = database
               WHERE datname = current_database() AND relation = ANY (refused) AND mode = 'ShareUpdateExclusiveLock') THEN
        limit_ms := long_ms;
    END IF;
EXCEPTION WHEN OTHERS THEN
    NULL;  -- the statement that needs the lock reports it
END
$$;
COMMENT ON FUNCTION snowflake_internal.displace_autovacuum IS 'internal: makes autovacuum leave tables, and says how long to wait for stronger locks on them';
