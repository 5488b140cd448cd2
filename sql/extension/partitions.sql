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

-- The SET clause also ends the time zone that is set inside.  With row_security off, no policy hides a row from DETACH.
CREATE FUNCTION snowflake_internal.maintain_partitions(target regclass, step interval, ahead interval, keep interval, time_zone text,
        layout @extschema@.snowflake_layout, dry_run boolean, fallback @extschema@.snowflake_layout, path snowflake_internal.path)
    RETURNS SETOF text LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off SET row_security = off
    SET TimeZone = 'UTC' SET DateStyle = 'ISO'
AS $$
DECLARE
    callers_timeout CONSTANT text := current_setting('lock_timeout');
    parent pg_class;
    key name;
    present timestamptz;
    until timestamptz;
    change snowflake_internal.partition_change;
    additions snowflake_internal.partition_change[];
    drops snowflake_internal.partition_change[];
    drops_first boolean;
    is_busy boolean := false;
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

    -- Inserts do queue behind a wait for any other lock.
    PERFORM set_config('TimeZone', time_zone, true),
        set_config('lock_timeout', least(nullif(setting::integer, 0), 500)::text, true) FROM pg_settings WHERE name = 'lock_timeout';
    present := clock_timestamp();
    until := present + coalesce(ahead, step * 4);
    layout := snowflake_internal.layout_to_partition(parent, key, snowflake_internal.given(layout), fallback);
    PERFORM snowflake_internal.id_of(present, 0, 0, layout);  -- has it begun, and not ended?

    drops := ARRAY(SELECT d FROM snowflake_internal.plan_drops(parent, key, layout, step, present - keep, path) d LIMIT 1000);
    IF cardinality(drops) > 0 THEN
        PERFORM snowflake_internal.check_rows_fit(target, key, layout, present - keep, until + step, path);
    END IF;
    additions := ARRAY(SELECT a FROM snowflake_internal.plan_new_partitions(parent, key, layout, step, present, until, path) a);

    -- Dropping locks the parent until the commit, and so comes last.  But if ATTACH locks other tables,
    -- whoever waited for those would hold the parent, and under load we would never get it.
    drops_first := (SELECT partdefid <> 0 FROM pg_partitioned_table WHERE partrelid = target)
        OR EXISTS (SELECT FROM pg_constraint WHERE contype = 'f' AND target IN (conrelid, confrelid));
    FOREACH change IN ARRAY CASE WHEN drops_first THEN drops || additions ELSE additions || drops END LOOP
        IF dry_run THEN
            RETURN QUERY SELECT unnest(change.statements);
        ELSIF change.dropped IS NULL THEN
            BEGIN
                RETURN QUERY SELECT unnest(snowflake_internal.apply_change(parent, change, path));
            EXCEPTION
                -- A row has just reached the DEFAULT partition, or one that is being detached is in the way.
                WHEN check_violation OR invalid_object_definition THEN
                    RAISE WARNING 'partition % is not made: %', change.partition, SQLERRM USING ERRCODE = SQLSTATE;
                WHEN lock_not_available THEN
                    RAISE lock_not_available USING MESSAGE = format('partition %s is not made: another transaction holds a lock that it needs', change.partition),
                        HINT = 'Call this again. A DEFAULT partition and the tables of foreign keys must be locked too.';
            END;
        ELSIF NOT is_busy THEN
            -- An error would take the new partitions with it.
            BEGIN
                RETURN QUERY SELECT unnest(snowflake_internal.apply_change(parent, change, path));
            EXCEPTION
                WHEN foreign_key_violation OR dependent_objects_still_exist OR insufficient_privilege THEN
                    RAISE WARNING 'partition % is not dropped: %', change.partition, SQLERRM USING ERRCODE = SQLSTATE;
                WHEN lock_not_available OR deadlock_detected THEN
                    is_busy := true;
                    RAISE WARNING 'partition % and later ones are not dropped: another transaction holds a lock', change.partition
                        USING ERRCODE = SQLSTATE, HINT = 'The next call tries again.';
            END;
        END IF;
    END LOOP;
    PERFORM set_config('lock_timeout', callers_timeout, true);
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
