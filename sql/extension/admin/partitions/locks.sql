-- How snowflake_maintain_partitions waits for locks.
--
-- Writers queue behind a wait for a strong lock, so that gets half a second.  This is also less
-- than the usual deadlock_timeout, so that in a deadlock we give way before a writer is made to.

CREATE FUNCTION snowflake_internal.limit_lock_waits(limit_ms integer, callers_limit_ms integer)
    RETURNS text LANGUAGE sql
    RETURN set_config('lock_timeout', least(limit_ms, nullif(callers_limit_ms, 0))::text, true);

-- The other tables that a partitioned table refers to, and that refer to it.  Older tables come
-- first, as a row is usually written after the one that it refers to.
CREATE FUNCTION snowflake_internal.linked_tables(target regclass, OUT referenced regclass[], OUT referring regclass[])
    LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT array_agg(confrelid ORDER BY confrelid) FILTER (WHERE conrelid = own),
        array_agg(conrelid ORDER BY conrelid) FILTER (WHERE confrelid = own)
    FROM pg_partition_ancestors(target) own, pg_constraint
    WHERE contype = 'f' AND conparentid = 0 AND conrelid <> confrelid;
END;

CREATE FUNCTION snowflake_internal.default_partition(target regclass) RETURNS regclass LANGUAGE sql STABLE
    RETURN (SELECT nullif(partdefid, 0) FROM pg_partitioned_table WHERE partrelid = target);

-- The other tables that making or dropping a partition locks.  A drop needs those of foreign keys
-- only if it must detach, which is when something refers to the table.
CREATE FUNCTION snowflake_internal.tables_beside(target regclass, is_making boolean)
    RETURNS regclass[] LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT ARRAY(SELECT hierarchy(default_partition(target)))
        || ARRAY(SELECT hierarchy(unnest(referenced)) WHERE is_making OR referring IS NOT NULL)
        || referring
    FROM linked_tables(target);
END;

-- Whether to lock one of these tables wholly would be a deadlock.
CREATE FUNCTION snowflake_internal.holder_waits_for_us(tables regclass[]) RETURNS boolean LANGUAGE sql
    RETURN EXISTS (SELECT FROM pg_locks WHERE relation = ANY (tables) AND granted
                   GROUP BY pid HAVING pg_backend_pid() = ANY (pg_blocking_pids(pid)));

-- No one order of locks suits every transaction.  First stop the writers of all the tables, and
-- then the readers: that suits one that writes a row and then checks the table above.  If that
-- fails, lock each wholly from the top, which suits one that reads first.
CREATE FUNCTION snowflake_internal.lock_wholly(top_down regclass[]) RETURNS void
    LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    PERFORM lock_tables(top_down, 'SHARE ROW EXCLUSIVE');
    PERFORM lock_tables(top_down, 'ACCESS EXCLUSIVE');
EXCEPTION WHEN lock_not_available OR deadlock_detected THEN
    IF holder_waits_for_us(top_down) THEN
        RAISE;  -- it waits for a lock that we cannot give up
    END IF;
    PERFORM lock_tables(top_down, 'ACCESS EXCLUSIVE');
END
$$;

-- Autovacuum gives way only to a wait that outlasts deadlock_timeout.  So wait that long for its
-- own lock, which holds up no writer.  Returns how long to wait for stronger locks: as long again
-- where LOCK is refused, as on a TOAST table, and that lock is taken.
CREATE FUNCTION snowflake_internal.displace_autovacuum(tables regclass[], callers_limit_ms integer)
    RETURNS integer LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    long_ms CONSTANT integer := (SELECT least(setting::integer, 60000) + 500 FROM pg_settings WHERE name = 'deadlock_timeout');
    refused regclass[];
BEGIN
    PERFORM limit_lock_waits(long_ms, callers_limit_ms);
    refused := lock_tables(tables, 'SHARE UPDATE EXCLUSIVE');
    PERFORM FROM pg_locks JOIN pg_database d ON d.oid = database
    WHERE datname = current_database() AND relation = ANY (refused) AND mode = 'ShareUpdateExclusiveLock';
    RETURN CASE WHEN FOUND THEN long_ms ELSE 500 END;
EXCEPTION WHEN OTHERS THEN
    RETURN 500;  -- the statement that needs the lock reports it
END
$$;
