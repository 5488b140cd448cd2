-- snowflake_maintain_partitions.
--
-- Inserts depend on the making, and nothing depends on the dropping.  So the making is complete before anything is
-- read, locked or decided for a drop, and drop_old() lets no error out that would undo it.

CREATE TYPE snowflake_internal.upkeep AS (
    target regclass,
    step interval,
    ahead interval,
    keep interval,
    since timestamptz,
    time_zone text,
    layout @extschema@.snowflake_layout,  -- NULL if it was left out, until carry_out() has chosen one
    fallback_layout @extschema@.snowflake_layout,
    dry_run boolean,
    callers_limit_ms integer,  -- the caller's lock_timeout
    -- carry_out() finds the rest, once it has its lock.
    present timestamptz,
    key name,
    shard integer,  -- that of the key's DEFAULT, if it is known
    default_partition regclass,
    referenced regclass[],  -- the other tables that this one's foreign keys refer to
    referring regclass[]  -- and those that refer to this one
);

CREATE TYPE snowflake_internal.partition_change AS (
    partition text,
    ids numrange,
    statements text[],
    dropped regclass
);

-- Grants, views and bound schemas name the forms without "since", which therefore can gain no argument.  Those with it
-- take this type for the step, so that a call which suits both is not ambiguous.
CREATE DOMAIN snowflake_internal.step AS interval;
GRANT USAGE ON DOMAIN snowflake_internal.step TO PUBLIC;

CREATE FUNCTION snowflake_internal.bound_snowflake_maintain_partitions("table" regclass,
        step step, ahead interval DEFAULT NULL, keep interval DEFAULT NULL, time_zone text DEFAULT 'UTC',
        layout @extschema@.snowflake_layout DEFAULT omitted_layout(), dry_run boolean DEFAULT false,
        since timestamptz DEFAULT NULL, bound_layout @extschema@.snowflake_layout DEFAULT NULL)
    RETURNS SETOF text LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    job upkeep;
BEGIN
    IF num_nulls("table", step, time_zone, layout, dry_run) > 0 THEN
        RAISE 'table, step, time_zone, layout and dry_run must not be null' USING ERRCODE = 'null_value_not_allowed';
    END IF;
    PERFORM check_calendar(step, ahead, keep, time_zone), check_owns("table");
    IF id_range_key("table") IS NULL OR (SELECT relpersistence FROM pg_class WHERE oid = "table") = 't' THEN
        RAISE '% is not a permanent table that is partitioned by range on one bigint column', "table"
            USING ERRCODE = 'wrong_object_type';
    END IF;
    PERFORM check_read_committed('partitions can only be maintained') WHERE NOT dry_run;

    SELECT "table", step, coalesce(ahead, step * 4), keep, since, time_zone, given(layout), bound_layout, dry_run,
        (SELECT setting::integer FROM pg_settings WHERE name = 'lock_timeout') INTO job;
    RETURN QUERY SELECT unnest(run_job(job, owner_of("table"), false, NULL));
END
$$;

CREATE OR REPLACE FUNCTION snowflake_internal.bound_snowflake_maintain_partitions("table" regclass,
        step interval, ahead interval DEFAULT NULL, keep interval DEFAULT NULL, time_zone text DEFAULT 'UTC',
        layout @extschema@.snowflake_layout DEFAULT omitted_layout(), dry_run boolean DEFAULT false,
        bound_layout @extschema@.snowflake_layout DEFAULT NULL)
    RETURNS SETOF text LANGUAGE sql
    RETURN bound_snowflake_maintain_partitions("table", step::step, ahead, keep, time_zone, layout, dry_run, NULL,
                                               bound_layout);

CREATE OR REPLACE FUNCTION @extschema@.snowflake_maintain_partitions("table" regclass,
        step interval, ahead interval DEFAULT NULL, keep interval DEFAULT NULL, time_zone text DEFAULT 'UTC',
        layout @extschema@.snowflake_layout DEFAULT omitted_layout(), dry_run boolean DEFAULT false)
    RETURNS SETOF text LANGUAGE sql
    RETURN bound_snowflake_maintain_partitions("table", step, ahead, keep, time_zone, layout, dry_run);
COMMENT ON FUNCTION @extschema@.snowflake_maintain_partitions(
        regclass, interval, interval, interval, text, @extschema@.snowflake_layout, boolean)
    IS 'makes the coming partitions by time of a table, and with keep drops old ones; returns the statements';

CREATE FUNCTION @extschema@.snowflake_maintain_partitions("table" regclass,
        step step, ahead interval DEFAULT NULL, keep interval DEFAULT NULL, time_zone text DEFAULT 'UTC',
        layout @extschema@.snowflake_layout DEFAULT omitted_layout(), dry_run boolean DEFAULT false,
        since timestamptz DEFAULT NULL)
    RETURNS SETOF text LANGUAGE sql
    RETURN bound_snowflake_maintain_partitions("table", step, ahead, keep, time_zone, layout, dry_run, since, NULL);
COMMENT ON FUNCTION @extschema@.snowflake_maintain_partitions(
        regclass, step, interval, interval, text, @extschema@.snowflake_layout, boolean, timestamptz)
    IS 'maintains the partitions by time of a table, and with since also makes those for history';

-- It reads intervals as text, which keeps their fields and signs apart: as values, '1 mon' = '30 days'.
CREATE FUNCTION snowflake_internal.check_calendar(step interval, ahead interval, keep interval, time_zone text)
    RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT SET IntervalStyle = postgres AS $$
DECLARE
    units CONSTANT text := 'Spell out the unit: ''30'' is 30 seconds, and ''3M'' is 3 minutes.';
BEGIN
    IF step NOT BETWEEN '1 min' AND '100 years' OR step::text !~ '^(([0-9]+ (years?|mons?) ?)+|[0-9]+ days?|[0-9:]+)$'
    THEN
        RAISE 'step "%" is not valid', step
            USING ERRCODE = 'invalid_parameter_value',
                HINT = 'Give a whole number of months, of days or of seconds, from a minute to 100 years, '
                       'such as ''3 months'', ''1 week'' or ''15 min''.';
    ELSIF ahead::text ~ '-' THEN
        RAISE 'ahead "%" must not be negative', ahead USING ERRCODE = 'invalid_parameter_value';
    ELSIF keep::text ~ '-' OR keep = '0' OR keep > '1000 years' THEN
        RAISE 'keep "%" must be above zero and at most 1000 years', keep
            USING ERRCODE = 'invalid_parameter_value', HINT = 'To drop nothing, leave it out.';
    ELSIF keep < least(step, '1 day') THEN
        RAISE 'keep "%" is shorter than both a step and a day', keep
            USING ERRCODE = 'invalid_parameter_value', HINT = units;
    ELSIF ahead > '0' AND ahead < least(step, '1 hour') THEN
        RAISE 'ahead "%" is shorter than both a step and an hour', ahead
            USING ERRCODE = 'invalid_parameter_value', HINT = units;
    ELSIF ahead > step * 1000 THEN
        RAISE 'ahead "%" is more than 1000 steps of "%"', ahead, step USING ERRCODE = 'program_limit_exceeded';
    ELSIF time_zone = 'UTC' THEN
        RETURN;  -- the list of zones is slow to read
    ELSIF NOT EXISTS (SELECT FROM pg_timezone_names WHERE lower(name COLLATE "C") = lower(time_zone COLLATE "C")) THEN
        -- PostgreSQL would also take 'UTC+3', and put it west of Greenwich.
        RAISE 'time zone "%" is not recognized', left(time_zone, 100)
            USING ERRCODE = 'invalid_parameter_value',
                HINT = 'Give a name from pg_timezone_names, such as ''Europe/Berlin''.';
    END IF;
END
$$;

-- Each of the two halves plans its changes first, and then waits for autovacuum, so that its strong locks come late.
CREATE FUNCTION snowflake_internal.make_coming(job upkeep)
    RETURNS text[] LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    additions CONSTANT partition_change[] := plan_additions(job);
BEGIN
    IF job.dry_run OR additions = '{}' THEN
        RETURN ARRAY(SELECT unnest(statements) FROM unnest(additions));
    END IF;
    PERFORM displace_autovacuum(job,
        ARRAY(SELECT hierarchy(unnest(job.default_partition || job.referenced))) || job.referring);
    RETURN ARRAY(SELECT make_partitions(job, additions));
END
$$;

CREATE FUNCTION snowflake_internal.drop_old(job upkeep, has_made boolean)
    RETURNS text[] LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    -- A drop holds a lock for each index, constraint and default until the commit.  This many fit a stock server.
    max_drops CONSTANT integer := 100;
    drops partition_change[];
    detail text;
    hint text;
BEGIN
    PERFORM limit_lock_waits(500, job.callers_limit_ms);
    PERFORM note_quiet_call(job);
    drops := plan_drops(job);
    IF job.dry_run OR drops = '{}' THEN
        RETURN ARRAY(SELECT unnest(statements) FROM unnest(drops[:max_drops]));
    END IF;

    -- With a DEFAULT partition or a foreign key, the making is holding up writers, who cannot afford a long wait.
    IF NOT has_made OR (job.default_partition IS NULL AND NOT EXISTS (
        SELECT FROM pg_constraint WHERE contype = 'f' AND job.target IN (conrelid, confrelid)))
    THEN
        -- A drop needs the tables of foreign keys only if it must detach.
        PERFORM displace_autovacuum(job,
            ARRAY(SELECT hierarchy(job.default_partition))
            || ARRAY(SELECT hierarchy(unnest(job.referenced)) WHERE job.referring IS NOT NULL)
            || job.referring
            || ARRAY(SELECT unnest(array_remove(ARRAY[oid, reltoastrelid], 0))::regclass
                     FROM unnest(drops[:max_drops]) JOIN pg_class ON oid = dropped));
    END IF;
    RETURN drop_partitions(job, drops, max_drops);
EXCEPTION WHEN OTHERS OR query_canceled OR assert_failure THEN
    -- A statement_timeout that dropping always outlasts would undo every new partition.  The call ends here anyway.
    IF SQLSTATE = '57014' AND NOT has_made THEN
        RAISE;
    END IF;
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL, hint = PG_EXCEPTION_HINT;
    RAISE WARNING 'no partition is dropped: %', SQLERRM USING ERRCODE = SQLSTATE,
        DETAIL = coalesce(nullif(detail, ''), 'New partitions are not affected.'),
        HINT = coalesce(nullif(hint, ''), 'A later call tries again.');
    RETURN '{}';
END
$$;

-- run_job() undoes the settings that this makes.
CREATE FUNCTION snowflake_internal.carry_out(job upkeep)
    RETURNS outcome LANGUAGE plpgsql SET search_path FROM CURRENT SET jit = off SET DateStyle = 'ISO' AS $$
DECLARE
    statements text[];
BEGIN
    -- Calls take turns, and no insert waits for this lock.
    PERFORM lock_table(job.target, 'SHARE UPDATE EXCLUSIVE', with_children => false) WHERE NOT job.dry_run;
    PERFORM set_config('TimeZone', job.time_zone, true), limit_lock_waits(500, job.callers_limit_ms);
    job.present := clock_timestamp();
    job.key := id_range_key(job.target);
    job.default_partition := (SELECT nullif(partdefid, 0) FROM pg_partitioned_table WHERE partrelid = job.target);
    SELECT * INTO job.layout, job.shard FROM layout_to_partition(job);
    PERFORM id_of(job.present, 0, 0, job.layout);  -- fails if the layout has not begun, or has ended

    -- Older tables come first, as a row is usually written after the one that it refers to.
    SELECT array_agg(confrelid ORDER BY confrelid) FILTER (WHERE conrelid = own),
        array_agg(conrelid ORDER BY conrelid) FILTER (WHERE confrelid = own) INTO job.referenced, job.referring
    FROM pg_partition_ancestors(job.target) own, pg_constraint
    WHERE contype = 'f' AND conparentid = 0 AND conrelid <> confrelid;

    statements := make_coming(job);
    IF job.keep IS NOT NULL THEN
        statements := statements || drop_old(job, has_made => statements <> '{}' AND NOT job.dry_run);
    END IF;
    RETURN ROW(statements, NULL::timestamptz);
END
$$;
