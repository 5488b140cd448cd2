-- Making and dropping the planned partitions, and waiting for the locks that this needs.
--
-- Writers queue behind a wait for a strong lock, so that gets half a second.  This is also less than the usual
-- deadlock_timeout, so that in a deadlock we give way before a writer is made to.

CREATE FUNCTION snowflake_internal.limit_lock_waits(limit_ms integer, callers_limit_ms integer)
    RETURNS text LANGUAGE sql
    RETURN set_config('lock_timeout', least(limit_ms, nullif(callers_limit_ms, 0))::text, true);

-- Autovacuum gives way only to a wait that outlasts deadlock_timeout.  So wait that long for its own kind of lock,
-- which holds up no writer.  Then limit the waits for stronger locks: to as long again if autovacuum may be at work
-- on a table that we may not lock, such as a TOAST table.
CREATE FUNCTION snowflake_internal.displace_autovacuum(job upkeep, tables regclass[])
    RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    long_wait_ms CONSTANT integer :=
        (SELECT least(setting::integer, 60000) + 500 FROM pg_settings WHERE name = 'deadlock_timeout');
    refused regclass[];
BEGIN
    PERFORM limit_lock_waits(long_wait_ms, job.callers_limit_ms);
    refused := lock_where_allowed(tables, 'SHARE UPDATE EXCLUSIVE');
    PERFORM FROM pg_locks JOIN pg_database d ON d.oid = database
    WHERE datname = current_database() AND relation = ANY (refused) AND mode = 'ShareUpdateExclusiveLock';
    PERFORM limit_lock_waits(CASE WHEN FOUND THEN long_wait_ms ELSE 500 END, job.callers_limit_ms);
EXCEPTION WHEN OTHERS THEN
    PERFORM limit_lock_waits(500, job.callers_limit_ms);  -- the statement that needs the lock reports it
END
$$;

-- Returns the statements that it ran.
CREATE FUNCTION snowflake_internal.make_partitions(job upkeep, additions partition_change[])
    RETURNS SETOF text LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    change partition_change;
    set_identity text[];
BEGIN
    FOREACH change IN ARRAY additions LOOP
        BEGIN
            -- ATTACH would lock the referenced tables last, though writers come to those first.
            PERFORM lock_where_allowed(job.referenced, 'SHARE ROW EXCLUSIVE');
            PERFORM execute_all(change.statements);
            PERFORM note_call(change.partition::regclass, job.present, made_for(change.ids, job.layout));

            -- The index of a replica identity gets its name only as the partition is made.
            set_identity := ARRAY(
                SELECT format('ALTER TABLE %s REPLICA IDENTITY USING INDEX %I', change.partition,
                              (SELECT relname FROM pg_class WHERE oid = own.indexrelid))
                FROM pg_index own
                    JOIN pg_inherits ON inhrelid = own.indexrelid
                    JOIN pg_index model ON model.indexrelid = inhparent
                WHERE own.indrelid = change.partition::regclass AND model.indisreplident);
            PERFORM execute_all(set_identity);
            RETURN QUERY SELECT unnest(change.statements || set_identity);
        EXCEPTION
            -- A row has just reached the DEFAULT partition, or one that is being detached is in the way.
            WHEN check_violation OR invalid_object_definition THEN
                RAISE WARNING 'partition % is not made: %', change.partition, SQLERRM USING ERRCODE = SQLSTATE;
            WHEN lock_not_available THEN
                RAISE 'partition % is not made: another transaction holds a lock that it needs', change.partition
                    USING ERRCODE = SQLSTATE, HINT =
                        'Call this again. A DEFAULT partition and the tables of foreign keys must be locked too.';
            WHEN out_of_memory THEN
                RAISE '% partitions cannot be made at once: %', cardinality(additions), SQLERRM
                    USING ERRCODE = SQLSTATE,
                        HINT = format('%s over several calls, or raise max_locks_per_transaction.',
                                      CASE WHEN job.since IS NULL THEN 'Lengthen ahead' ELSE 'Move since back' END);
        END;
    END LOOP;
END
$$;

-- Whether to lock one of these tables wholly would be a deadlock.
CREATE FUNCTION snowflake_internal.holder_waits_for_us(tables regclass[]) RETURNS boolean LANGUAGE sql
    RETURN EXISTS (SELECT FROM pg_locks
                   WHERE relation = ANY (tables) AND granted
                   GROUP BY pid
                   HAVING pg_backend_pid() = ANY (pg_blocking_pids(pid)));

-- No one order of locks suits every transaction.  First stop the writers of all the tables, and then the readers:
-- that suits one that writes a row and then checks the table above.  If that fails, lock each wholly from the top,
-- which suits one that reads first.
CREATE FUNCTION snowflake_internal.lock_wholly(top_down regclass[])
    RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    PERFORM lock_where_allowed(top_down, 'SHARE ROW EXCLUSIVE');
    PERFORM lock_where_allowed(top_down, 'ACCESS EXCLUSIVE');
EXCEPTION WHEN lock_not_available OR deadlock_detected THEN
    IF holder_waits_for_us(top_down) THEN
        RAISE;  -- it waits for a lock that we cannot give up
    END IF;
    PERFORM lock_where_allowed(top_down, 'ACCESS EXCLUSIVE');
END
$$;

-- One that cannot be dropped does not undo the others.  With row_security off, no policy can hide a referring row
-- from DETACH.
CREATE FUNCTION snowflake_internal.drop_partitions(job upkeep, drops partition_change[], max_drops integer,
        OUT executed text[])
    LANGUAGE plpgsql SET search_path FROM CURRENT SET row_security = off AS $$
DECLARE
    -- DROP alone needs only the parent.  After DETACH, it needs the tables of the foreign keys too.
    detaches CONSTANT boolean := cardinality(drops[1].statements) > 1;
    needed CONSTANT regclass[] :=
        CASE WHEN detaches THEN job.referenced || job.target || job.referring ELSE ARRAY[job.target] END;
    change partition_change;
    dropped integer := 0;
BEGIN
    IF holder_waits_for_us(needed) THEN
        RAISE WARNING 'no partition is dropped: a transaction that uses % is waiting for this one', job.target
            USING ERRCODE = 'lock_not_available', HINT =
                'Call this at least twice a step: a call that makes no partition holds up nobody before it drops.';
        RETURN;
    END IF;

    FOREACH change IN ARRAY drops LOOP
        IF dropped = max_drops THEN
            RAISE WARNING 'partition % and later ones are not dropped: a call drops at most %',
                change.partition, max_drops USING HINT = 'The next call goes on.';
            RETURN;
        END IF;
        BEGIN
            IF detaches THEN
                PERFORM lock_wholly(needed);
                PERFORM refuse_strangers(relatives(change.dropped) || ARRAY(
                    SELECT unnest(relatives(conrelid)) FROM pg_constraint WHERE confrelid = job.target));
            END IF;
            PERFORM execute_all(change.statements);
            executed := executed || change.statements;
            dropped := dropped + 1;
        EXCEPTION
            WHEN lock_not_available OR deadlock_detected OR insufficient_resources THEN
                RAISE WARNING 'partition % and later ones are not dropped: %', change.partition,
                    CASE WHEN SQLSTATE LIKE '53%' THEN SQLERRM ELSE 'another transaction holds a lock' END
                    USING ERRCODE = SQLSTATE, HINT = 'The next call tries again. '
                        'If this persists, call at least twice a step, or lock the tables first.';
                RETURN;
            WHEN OTHERS THEN
                RAISE WARNING 'partition % is not dropped: %', change.partition, SQLERRM USING ERRCODE = SQLSTATE;
        END;
    END LOOP;
END
$$;
