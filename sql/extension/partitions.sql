-- snowflake_maintain_partitions.  It plans every change first, so that strong locks come late and are held briefly.

-- It reads intervals as text, which keeps their fields and signs apart: as values, '1 mon' = '30 days'.
CREATE FUNCTION snowflake_internal.check_calendar(step interval, ahead interval, keep interval, time_zone text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET IntervalStyle = postgres
AS $$
DECLARE
    units CONSTANT text := 'Spell out the unit: ''30'' is 30 seconds, and ''3M'' is 3 minutes.';
BEGIN
    IF step NOT BETWEEN interval '1 min' AND interval '100 years' OR step::text !~ '^(([0-9]+ (years?|mons?) ?)+|[0-9]+ days?|[0-9:]+)$' THEN
        RAISE invalid_parameter_value USING MESSAGE = format('step "%s" is not valid', step),
            HINT = 'Give a whole number of months, of days or of seconds, from a minute to 100 years, such as ''3 months'', ''1 week'' or ''15 min''.';
    END IF;
    IF ahead::text ~ '-' THEN
        RAISE invalid_parameter_value USING MESSAGE = format('ahead "%s" must not be negative', ahead);
    END IF;
    IF keep::text ~ '-' OR keep = interval '0' OR keep > interval '1000 years' THEN
        RAISE invalid_parameter_value USING MESSAGE = format('keep "%s" must be above zero and at most 1000 years', keep), HINT = 'To drop nothing, leave it out.';
    END IF;
    IF keep < least(step, interval '1 day') THEN
        RAISE invalid_parameter_value USING MESSAGE = format('keep "%s" is shorter than both a step and a day', keep), HINT = units;
    END IF;
    IF ahead > interval '0' AND ahead < least(step, interval '1 hour') THEN
        RAISE invalid_parameter_value USING MESSAGE = format('ahead "%s" is shorter than both a step and an hour', ahead), HINT = units;
    END IF;
    IF ahead > step * 1000 THEN
        RAISE program_limit_exceeded USING MESSAGE = format('ahead "%s" is more than 1000 steps of "%s"', ahead, step);
    END IF;

    -- PostgreSQL would also take 'UTC+3', and put it west of Greenwich.  The list is slow to read.
    IF time_zone = 'UTC' THEN
        RETURN;
    ELSIF NOT EXISTS (SELECT FROM pg_timezone_names WHERE lower(name COLLATE "C") = lower(time_zone COLLATE "C")) THEN
        RAISE invalid_parameter_value USING MESSAGE = format('time zone "%s" is not recognized', left(time_zone, 100)),
            HINT = 'Give a name from pg_timezone_names, such as ''Europe/Berlin''.';
    END IF;
END
$$;
COMMENT ON FUNCTION snowflake_internal.check_calendar IS 'internal: refuses bad times for snowflake_maintain_partitions';

-- Returns the statements that were run.
CREATE FUNCTION snowflake_internal.apply_change(parent pg_class, change snowflake_internal.partition_change, path snowflake_internal.path)
    RETURNS text[] LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    statement text;
BEGIN
    FOREACH statement IN ARRAY change.statements LOOP
        IF change.dropped IS NOT NULL AND statement !~ '^DROP' THEN
            PERFORM snowflake_internal.check_owners(parent, change.dropped || ARRAY(
                SELECT pg_partition_ancestors(parent.oid) UNION SELECT snowflake_internal.hierarchy(conrelid) FROM pg_constraint WHERE confrelid = parent.oid));
        END IF;
        PERFORM snowflake_internal.run(statement,
            CASE WHEN statement ~ '^DROP' THEN (SELECT relowner FROM pg_class WHERE oid = change.dropped) ELSE parent.relowner END, path);
    END LOOP;

    -- The index gets its name in ATTACH, so this cannot be planned.
    FOR statement IN
        SELECT format('ALTER TABLE %s REPLICA IDENTITY USING INDEX %I', change.partition, (SELECT relname FROM pg_class WHERE oid = own.indexrelid))
        FROM pg_index own JOIN pg_inherits ON inhrelid = own.indexrelid JOIN pg_index model ON model.indexrelid = inhparent
        WHERE own.indrelid = to_regclass(change.partition) AND model.indisreplident
    LOOP
        PERFORM snowflake_internal.run(statement, parent.relowner, path);
        change.statements := change.statements || statement;
    END LOOP;
    RETURN change.statements;
END
$$;
COMMENT ON FUNCTION snowflake_internal.apply_change IS 'internal: makes or drops one partition, as its owner';

-- ATTACH would lock the tables that this one refers to last, though writers come to those first.
CREATE FUNCTION snowflake_internal.make_partitions(parent pg_class, additions snowflake_internal.partition_change[], path snowflake_internal.path)
    RETURNS SETOF text LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    linked CONSTANT record := snowflake_internal.linked_tables(parent.oid);
    change snowflake_internal.partition_change;
BEGIN
    FOREACH change IN ARRAY additions LOOP
        BEGIN
            PERFORM snowflake_internal.lock_tables(linked.referenced, 'SHARE ROW EXCLUSIVE');
            RETURN QUERY SELECT unnest(snowflake_internal.apply_change(parent, change, path));
        EXCEPTION
            -- A row has just reached the DEFAULT partition, or one that is being detached is in the way.
            WHEN check_violation OR invalid_object_definition THEN
                RAISE WARNING 'partition % is not made: %', change.partition, SQLERRM USING ERRCODE = SQLSTATE;
            WHEN lock_not_available THEN
                RAISE lock_not_available USING MESSAGE = format('partition %s is not made: another transaction holds a lock that it needs', change.partition),
                    HINT = 'Call this again. A DEFAULT partition and the tables of foreign keys must be locked too.';
            WHEN out_of_memory THEN
                RAISE out_of_memory USING MESSAGE = format('%s partitions cannot be made at once: %s', cardinality(additions), SQLERRM),
                    HINT = 'Lengthen ahead over several calls, or raise max_locks_per_transaction.';
        END;
    END LOOP;
END
$$;
COMMENT ON FUNCTION snowflake_internal.make_partitions IS 'internal: makes the partitions that were planned';

-- It only warns, since an error would take the new partitions with it.
CREATE FUNCTION snowflake_internal.drop_partitions(parent pg_class, drops snowflake_internal.partition_change[], max_drops integer,
        path snowflake_internal.path)
    RETURNS SETOF text LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    linked CONSTANT record := snowflake_internal.linked_tables(parent.oid);
    -- DROP alone needs only the parent.  After DETACH, it needs all of these.
    detaching CONSTANT regclass[] := CASE WHEN drops[1].statements[1] !~ '^DROP' THEN linked.referenced || parent.oid::regclass || linked.referring END;
    change snowflake_internal.partition_change;
    dropped integer := 0;
BEGIN
    IF snowflake_internal.holder_waits_for_us(detaching || parent.oid::regclass) THEN
        RAISE WARNING 'no partition is dropped: a transaction that uses % is waiting for this one', parent.oid::regclass
            USING ERRCODE = 'lock_not_available', HINT = 'Call this at least twice a step: a call that makes no partition holds up nobody before it drops.';
        RETURN;
    END IF;

    FOREACH change IN ARRAY drops LOOP
        IF dropped = max_drops THEN
            RAISE WARNING 'partition % and later ones are not dropped: a call drops at most %', change.partition, max_drops USING HINT = 'The next call goes on.';
            RETURN;
        END IF;
        BEGIN
            PERFORM snowflake_internal.lock_wholly(detaching);
            RETURN QUERY SELECT unnest(snowflake_internal.apply_change(parent, change, path));
            dropped := dropped + 1;
        EXCEPTION
            WHEN lock_not_available OR deadlock_detected OR insufficient_resources THEN
                RAISE WARNING 'partition % and later ones are not dropped: %', change.partition,
                    CASE WHEN SQLSTATE ~ '^53' THEN SQLERRM ELSE 'another transaction holds a lock' END
                    USING ERRCODE = SQLSTATE, HINT = 'The next call tries again. If this persists, call at least twice a step, or lock the tables first.';
                RETURN;
            WHEN OTHERS THEN
                RAISE WARNING 'partition % is not dropped: %', change.partition, SQLERRM USING ERRCODE = SQLSTATE;
        END;
    END LOOP;
END
$$;
COMMENT ON FUNCTION snowflake_internal.drop_partitions IS 'internal: drops the partitions that were planned, as far as it can';

-- The SET clause also ends the time zone that is set inside.  With row_security off, no policy hides a row from DETACH.
CREATE FUNCTION snowflake_internal.maintain_partitions(target regclass, step interval, ahead interval, keep interval, time_zone text,
        layout @extschema@.snowflake_layout, dry_run boolean, fallback @extschema@.snowflake_layout, path snowflake_internal.path)
    RETURNS SETOF text LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off SET row_security = off
    SET TimeZone = 'UTC' SET DateStyle = 'ISO'
AS $$
DECLARE
    callers_limit_ms CONSTANT integer := (SELECT setting FROM pg_settings WHERE name = 'lock_timeout');
    -- Each holds a lock for every index, constraint and default until the commit.  This many fit a stock server.
    max_drops CONSTANT integer := 100;
    parent pg_class;
    key name;
    present timestamptz;
    until timestamptz;
    additions snowflake_internal.partition_change[];
    drops snowflake_internal.partition_change[];
    making_limit_ms integer;
    dropping_limit_ms integer;
BEGIN
    IF num_nulls(target, step, time_zone, layout, dry_run) > 0 THEN
        RAISE null_value_not_allowed USING MESSAGE = 'table, step, time_zone, layout and dry_run must not be null';
    END IF;
    PERFORM snowflake_internal.check_calendar(step, ahead, keep, time_zone);
    SELECT * INTO parent FROM pg_class WHERE oid = target;
    IF NOT pg_has_role(parent.relowner, 'USAGE') THEN
        RAISE insufficient_privilege USING MESSAGE = format('must be owner of table %s', target);
    END IF;
    key := snowflake_internal.id_range_key(target);
    IF key IS NULL OR parent.relpersistence = 't' THEN
        RAISE wrong_object_type USING MESSAGE = format('%s is not a permanent table that is partitioned by range on one bigint column', target);
    END IF;

    -- Calls take turns, and no insert waits for this lock.  What we read under it must be current.
    IF NOT dry_run THEN
        IF current_setting('transaction_isolation') !~ '^read' THEN
            RAISE invalid_transaction_state USING MESSAGE = 'partitions can only be maintained in a READ COMMITTED transaction',
                DETAIL = 'An older snapshot could hide changes to the table.', HINT = 'Run SET TRANSACTION ISOLATION LEVEL READ COMMITTED first.';
        END IF;
        PERFORM snowflake_internal.run(format('LOCK TABLE ONLY %s IN SHARE UPDATE EXCLUSIVE MODE', target), parent.relowner, path);
        SELECT * INTO STRICT parent FROM pg_class WHERE oid = target;
        key := snowflake_internal.id_range_key(target);
    END IF;

    PERFORM set_config('TimeZone', time_zone, true), snowflake_internal.limit_lock_waits(500, callers_limit_ms);
    present := clock_timestamp();
    until := present + coalesce(ahead, step * 4);
    layout := snowflake_internal.layout_to_partition(parent, key, snowflake_internal.given(layout), fallback);
    PERFORM snowflake_internal.id_of(present, 0, 0, layout);  -- has it begun, and not ended?

    BEGIN
        drops := ARRAY(SELECT d FROM snowflake_internal.plan_drops(parent, key, layout, step, present - keep, path) d LIMIT 1000);
        IF drops <> '{}' THEN
            PERFORM snowflake_internal.check_rows_fit(target, key, layout, present - keep, until + step, path);
        END IF;
    EXCEPTION WHEN OTHERS THEN
        IF SQLSTATE = '55000' THEN
            RAISE;  -- the layout is in doubt
        END IF;
        drops := '{}';
        RAISE WARNING 'no partition is dropped, since one cannot be checked: %', SQLERRM USING ERRCODE = SQLSTATE;
    END;
    additions := ARRAY(SELECT a FROM snowflake_internal.plan_new_partitions(parent, key, layout, step, present, until, path) a);

    IF dry_run THEN
        RETURN QUERY SELECT unnest(statements) FROM unnest(additions || drops[:max_drops]);
    ELSIF additions || drops <> '{}' THEN
        -- The long waits come before any strong lock.  Dropping locks the parent until the commit, and so comes last.
        making_limit_ms := snowflake_internal.displace_autovacuum(snowflake_internal.tables_beside(target, additions <> '{}'), callers_limit_ms);
        dropping_limit_ms := snowflake_internal.displace_autovacuum(ARRAY(
            SELECT unnest(array_remove(ARRAY[oid, reltoastrelid], 0)) FROM unnest(drops[:max_drops]) JOIN pg_class ON oid = dropped), callers_limit_ms);
        PERFORM snowflake_internal.limit_lock_waits(making_limit_ms, callers_limit_ms);
        RETURN QUERY SELECT snowflake_internal.make_partitions(parent, additions, path);
        PERFORM snowflake_internal.limit_lock_waits(greatest(making_limit_ms, dropping_limit_ms), callers_limit_ms);
        RETURN QUERY SELECT snowflake_internal.drop_partitions(parent, drops, max_drops, path) WHERE drops <> '{}';
    END IF;
    PERFORM set_config('lock_timeout', callers_limit_ms::text, true);
END
$$;
COMMENT ON FUNCTION snowflake_internal.maintain_partitions IS 'internal: snowflake_maintain_partitions';

CREATE FUNCTION snowflake_internal.bound_snowflake_maintain_partitions("table" regclass, step interval, ahead interval DEFAULT NULL,
        keep interval DEFAULT NULL, time_zone text DEFAULT 'UTC', layout @extschema@.snowflake_layout DEFAULT snowflake_internal.omitted_layout(),
        dry_run boolean DEFAULT false, bound_layout @extschema@.snowflake_layout DEFAULT NULL)
    RETURNS SETOF text LANGUAGE sql
    RETURN snowflake_internal.maintain_partitions("table", step, ahead, keep, time_zone, layout, dry_run, bound_layout, snowflake_internal.callers_path());
COMMENT ON FUNCTION snowflake_internal.bound_snowflake_maintain_partitions IS 'internal: what a function of a bound schema calls';

CREATE FUNCTION @extschema@.snowflake_maintain_partitions("table" regclass, step interval, ahead interval DEFAULT NULL,
        keep interval DEFAULT NULL, time_zone text DEFAULT 'UTC', layout @extschema@.snowflake_layout DEFAULT snowflake_internal.omitted_layout(),
        dry_run boolean DEFAULT false)
    RETURNS SETOF text LANGUAGE sql
    RETURN snowflake_internal.bound_snowflake_maintain_partitions("table", step, ahead, keep, time_zone, layout, dry_run);
COMMENT ON FUNCTION @extschema@.snowflake_maintain_partitions(regclass, interval, interval, interval, text, @extschema@.snowflake_layout, boolean)
    IS 'makes the coming partitions by time of a table, and with keep drops old ones; returns the statements';
