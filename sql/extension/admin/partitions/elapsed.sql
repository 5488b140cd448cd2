-- How much of the time that the clock shows has really passed.
--
-- A clock that leaps ahead, and a job that stops while the table is idle, both leave a silence: a span with no row
-- and no call.  Neither counts towards "keep".  Rows and calls under the wrong clock only end the silence, and so
-- confirm nothing.  Calls leave their trace in the comments of the partitions that they make, about one in each step,
-- and more often if "keep" is shorter than that.

CREATE FUNCTION snowflake_internal.note_call(partition regclass, present timestamptz, rest text DEFAULT '')
    RETURNS void LANGUAGE sql SET search_path FROM CURRENT
    RETURN execute_all(ARRAY[format('COMMENT ON TABLE %s IS %L', partition, 'made at ' || present || rest)]);

-- The calls that a partition's comment tells of.
CREATE FUNCTION snowflake_internal.calls_noted(partition regclass) RETURNS SETOF timestamptz LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT noted[1]::timestamptz
    FROM regexp_matches(obj_description(partition, 'pg_class'), '(?:^made|, called) at ([-+0-9 :.]+)', 'g') noted;
END;

-- A shorter span is no silence.  A job that runs daily must have none.
CREATE FUNCTION snowflake_internal.shortest_silence(job upkeep) RETURNS interval LANGUAGE sql IMMUTABLE
    RETURN CASE WHEN (job).keep < (job).step THEN greatest((job).keep, '25 hours') ELSE 2 * (job).step END;

-- If calls that make a partition are too rare to show that time passes, the others add to the comment of our last one.
-- That is not yet written to, so autovacuum does not hold its lock.  It keeps the latest 20.
CREATE FUNCTION snowflake_internal.note_quiet_call(job upkeep)
    RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    IF job.dry_run OR job.keep >= job.step OR EXISTS (
        SELECT FROM partitions_of(job.target, job.key), calls_noted(partition) noted
        WHERE noted BETWEEN job.present - shortest_silence(job) / 8 AND job.present)
    THEN
        RETURN;
    END IF;
    PERFORM note_call(partition, calls[1],
        array_to_string(''::text || calls[greatest(2, cardinality(calls) - 19):]::text[], ', called at ')
        || made_for(ids, job.layout))
    FROM (SELECT partition, ids, ARRAY(SELECT calls_noted(partition)) || job.present AS calls
          FROM partitions_of(job.target, job.key)
          WHERE is_own_make(partition, ids, job.layout) AND pg_has_role(owner_of(partition), 'USAGE')
          ORDER BY ids DESC
          LIMIT 1) last;
EXCEPTION WHEN lock_not_available THEN
    NULL;  -- the next call tries again
END
$$;

-- The silences, up to the present.  Rows are read only where no call is known, as that can be slow.
-- Where the job had a longer step, it left fewer signs, so there that step counts.
CREATE FUNCTION snowflake_internal.silences(job upkeep)
    RETURNS TABLE (ends timestamptz, length interval) LANGUAGE sql SET search_path FROM CURRENT AS $$
    WITH partitions AS (
        SELECT partition, ids FROM partitions_of(job.target, job.key)
    ), calls AS (
        SELECT noted FROM partitions, calls_noted(partition) noted WHERE noted < job.present
    ), signs (instant) AS (
        SELECT noted FROM calls
        UNION
        SELECT time_of(greatest_id(partition, job.key, first_id('-infinity', job.layout),
                                   first_id(job.present, job.layout) - 1), job.layout)
        FROM partitions
        WHERE ids && ids_between('-infinity', job.present, job.layout)
          AND NOT ids && (SELECT coalesce(range_agg(numrange(id, id, '[]')), '{}')
                          FROM calls, first_id(noted, job.layout) id)
          AND NOT EXISTS (SELECT FROM pg_foreign_table WHERE ftrelid IN (SELECT hierarchy(partition)))
        UNION
        SELECT job.present
    ), longer_steps AS MATERIALIZED (
        SELECT ids
        FROM partitions, ids_between(job.present, job.present + job.step, job.layout) step
        WHERE upper(ids) - lower(ids) > 1.2 * (upper(step) - lower(step))  -- months differ by less
          AND is_own_make(partition, ids, job.layout)
    )
    SELECT ends, make_interval(secs => extract(epoch FROM ends - starts))  -- in hours, as days vary in length
    FROM (SELECT lag(instant) OVER (ORDER BY instant), instant FROM signs) spans (starts, ends)
    WHERE ends > starts + shortest_silence(job)
      AND NOT EXISTS (SELECT
                      FROM longer_steps, ids_between(starts, ends, job.layout) silent
                      WHERE ids @> lower(silent) AND upper(silent) - lower(silent) <= 2 * (upper(ids) - lower(ids)))
$$;

-- The time before which rows are surely older than "keep".  A job that is called seldom has a silence before every
-- call, and must still drop.  So of the silences that "ahead" allows for, only the longest is held against it.
CREATE FUNCTION snowflake_internal.sure_cutoff(job upkeep, OUT cutoff timestamptz)
    LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    silence record;
    outages interval := '0';
    longest interval := '0';
BEGIN
    cutoff := job.present - job.keep;
    FOR silence IN SELECT * FROM silences(job) ORDER BY ends DESC LOOP
        EXIT WHEN silence.ends <= cutoff;
        IF silence.length > job.ahead + job.step THEN
            outages := outages + silence.length;
        ELSE
            longest := greatest(longest, silence.length);
        END IF;
        cutoff := job.present - job.keep - outages - longest;
    END LOOP;
END
$$;

-- Those of the drops that do not rest on the clock alone.
CREATE FUNCTION snowflake_internal.sure_drops(job upkeep, drops partition_change[])
    RETURNS partition_change[] LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    cutoff CONSTANT timestamptz := sure_cutoff(job);
BEGIN
    FOR n IN 1 .. cardinality(drops) LOOP
        CONTINUE WHEN upper(drops[n].ids) <= first_id(cutoff, job.layout);
        RAISE WARNING 'partition % and later ones are not dropped: only the clock says that they are old',
            drops[n].partition
            USING ERRCODE = 'object_not_in_prerequisite_state',
                DETAIL = format('Without the time in which %s had no row and no call, keep reaches back to %s.',
                                job.target, date_trunc('second', cutoff)),
                HINT = format('If the clock is right, later calls catch up. Or run %s.',
                              array_to_string(drops[n].statements, '; '));
        RETURN drops[:n - 1];
    END LOOP;
    RETURN drops;
END
$$;
