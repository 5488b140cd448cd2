-- snowflake_maintain_partitions.  It plans every change first, so that strong locks come late and
-- are held briefly.

CREATE TYPE snowflake_internal.upkeep AS (
    target regclass,
    step interval,
    ahead interval,
    keep interval,
    time_zone text,
    layout @extschema@.snowflake_layout,  -- NULL if it was left out
    fallback @extschema@.snowflake_layout,
    dry_run boolean
);

CREATE FUNCTION snowflake_internal.plan_upkeep(target regclass, step interval, ahead interval, keep interval,
        time_zone text, layout @extschema@.snowflake_layout, dry_run boolean, fallback @extschema@.snowflake_layout)
    RETURNS upkeep LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    IF num_nulls(target, step, time_zone, layout, dry_run) > 0 THEN
        RAISE null_value_not_allowed USING MESSAGE = 'table, step, time_zone, layout and dry_run must not be null';
    END IF;
    PERFORM check_calendar(step, ahead, keep, time_zone), check_owns(target);
    IF id_range_key(target) IS NULL OR (SELECT relpersistence FROM pg_class WHERE oid = target) = 't' THEN
        RAISE wrong_object_type USING MESSAGE =
            format('%s is not a permanent table that is partitioned by range on one bigint column', target);
    END IF;
    PERFORM check_read_committed('partitions can only be maintained') WHERE NOT dry_run;
    RETURN ROW(target, step, coalesce(ahead, step * 4), keep, time_zone, given(layout), fallback, dry_run);
END
$$;

-- run_job() undoes the settings that this makes.
CREATE FUNCTION snowflake_internal.carry_out(job upkeep) RETURNS outcome
    LANGUAGE plpgsql SET search_path FROM CURRENT SET jit = off SET DateStyle = 'ISO' AS $$
DECLARE
    callers_limit_ms CONSTANT integer := (SELECT setting FROM pg_settings WHERE name = 'lock_timeout');
    -- Each holds a lock for every index, constraint and default until the commit.  This many fit a stock server.
    max_drops CONSTANT integer := 100;
    parent pg_class;
    key name;
    present timestamptz;
    additions partition_change[];
    drops partition_change[];
    making_limit_ms integer;
    dropping_limit_ms integer;
    done text[];
BEGIN
    -- Calls take turns, and no insert waits for this lock.
    PERFORM lock_table(job.target, 'SHARE UPDATE EXCLUSIVE', with_children => false) WHERE NOT job.dry_run;
    PERFORM set_config('TimeZone', job.time_zone, true), limit_lock_waits(500, callers_limit_ms);
    SELECT * INTO STRICT parent FROM pg_class WHERE oid = job.target;
    key := id_range_key(job.target);
    present := clock_timestamp();
    job.layout := layout_to_partition(job.target, key, job.layout, job.fallback);
    PERFORM id_of(present, 0, 0, job.layout);  -- has it begun, and not ended?

    BEGIN
        drops := ARRAY(SELECT d FROM plan_drops(parent, key, job.layout, job.step, present - job.keep) d LIMIT 1000);
        PERFORM check_rows_fit(job.target, key, job.layout, present - job.keep, present + job.ahead + job.step)
        WHERE drops <> '{}';
    EXCEPTION WHEN OTHERS THEN
        IF SQLSTATE = '55000' THEN
            RAISE;  -- the layout is in doubt
        END IF;
        drops := '{}';
        RAISE WARNING 'no partition is dropped, since one cannot be checked: %', SQLERRM USING ERRCODE = SQLSTATE;
    END;
    additions := ARRAY(SELECT a FROM plan_new_partitions(parent, key, job.layout, job.step, present, present + job.ahead) a);

    IF job.dry_run THEN
        done := ARRAY(SELECT unnest(statements) FROM unnest(additions || drops[:max_drops]));
    ELSIF additions || drops <> '{}' THEN
        -- The long waits come before any strong lock.  Dropping locks the parent until the commit, and so comes last.
        making_limit_ms := displace_autovacuum(tables_beside(job.target, additions <> '{}'), callers_limit_ms);
        dropping_limit_ms := displace_autovacuum(ARRAY(
            SELECT unnest(array_remove(ARRAY[oid, reltoastrelid], 0))
            FROM unnest(drops[:max_drops]) JOIN pg_class ON oid = dropped), callers_limit_ms);
        PERFORM limit_lock_waits(making_limit_ms, callers_limit_ms);
        done := make_partitions(job.target, additions);
        PERFORM limit_lock_waits(greatest(making_limit_ms, dropping_limit_ms), callers_limit_ms);
        IF drops <> '{}' THEN
            done := done || drop_partitions(job.target, drops, max_drops);
        END IF;
    END IF;
    RETURN ROW(done, NULL::timestamptz);
END
$$;

CREATE OR REPLACE FUNCTION snowflake_internal.bound_snowflake_maintain_partitions("table" regclass,
        step interval, ahead interval DEFAULT NULL, keep interval DEFAULT NULL, time_zone text DEFAULT 'UTC',
        layout @extschema@.snowflake_layout DEFAULT omitted_layout(), dry_run boolean DEFAULT false,
        bound_layout @extschema@.snowflake_layout DEFAULT NULL)
    RETURNS SETOF text LANGUAGE sql
BEGIN ATOMIC
    SELECT unnest(run_job(job, owner_of(job.target), false, NULL))
    FROM plan_upkeep("table", step, ahead, keep, time_zone, layout, dry_run, bound_layout) job;
END;

CREATE OR REPLACE FUNCTION @extschema@.snowflake_maintain_partitions("table" regclass,
        step interval, ahead interval DEFAULT NULL, keep interval DEFAULT NULL, time_zone text DEFAULT 'UTC',
        layout @extschema@.snowflake_layout DEFAULT omitted_layout(), dry_run boolean DEFAULT false)
    RETURNS SETOF text LANGUAGE sql
    RETURN bound_snowflake_maintain_partitions("table", step, ahead, keep, time_zone, layout, dry_run);
COMMENT ON FUNCTION @extschema@.snowflake_maintain_partitions(
        regclass, interval, interval, interval, text, @extschema@.snowflake_layout, boolean)
    IS 'makes the coming partitions by time of a table, and with keep drops old ones; returns the statements';
