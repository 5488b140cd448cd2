-- The steps of time that partitions cover, in the calendar of the setting TimeZone.
--
-- Spans of ids are ranges of numeric, since the end of the last one is no bigint.

-- It reads intervals as text, which keeps their fields and signs apart: as values, '1 mon' = '30 days'.
CREATE FUNCTION snowflake_internal.check_calendar(step interval, ahead interval, keep interval, time_zone text)
    RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT SET IntervalStyle = postgres AS $$
DECLARE
    units CONSTANT text := 'Spell out the unit: ''30'' is 30 seconds, and ''3M'' is 3 minutes.';
BEGIN
    IF step NOT BETWEEN '1 min' AND '100 years'
        OR step::text !~ '^(([0-9]+ (years?|mons?) ?)+|[0-9]+ days?|[0-9:]+)$'
    THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('step "%s" is not valid', step),
            HINT = 'Give a whole number of months, of days or of seconds, from a minute to 100 years, '
                   'such as ''3 months'', ''1 week'' or ''15 min''.';
    ELSIF ahead::text ~ '-' THEN
        RAISE invalid_parameter_value USING MESSAGE = format('ahead "%s" must not be negative', ahead);
    ELSIF keep::text ~ '-' OR keep = '0' OR keep > '1000 years' THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('keep "%s" must be above zero and at most 1000 years', keep),
            HINT = 'To drop nothing, leave it out.';
    ELSIF keep < least(step, '1 day') THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('keep "%s" is shorter than both a step and a day', keep), HINT = units;
    ELSIF ahead > '0' AND ahead < least(step, '1 hour') THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('ahead "%s" is shorter than both a step and an hour', ahead), HINT = units;
    ELSIF ahead > step * 1000 THEN
        RAISE program_limit_exceeded USING
            MESSAGE = format('ahead "%s" is more than 1000 steps of "%s"', ahead, step);
    ELSIF time_zone = 'UTC' THEN
        RETURN;  -- the list is slow to read
    ELSIF NOT EXISTS (SELECT FROM pg_timezone_names WHERE lower(name COLLATE "C") = lower(time_zone COLLATE "C")) THEN
        -- PostgreSQL would also take 'UTC+3', and put it west of Greenwich.
        RAISE invalid_parameter_value USING
            MESSAGE = format('time zone "%s" is not recognized', left(time_zone, 100)),
            HINT = 'Give a name from pg_timezone_names, such as ''Europe/Berlin''.';
    END IF;
END
$$;

-- The steps that hold any instant from "since" to "until".  They are counted on the wall clock from
-- 2001-01-01, a Monday.  Where the clock shows a boundary twice, the first counts; for a step of up
-- to an hour, both do.
CREATE FUNCTION snowflake_internal.calendar_steps(step interval, since timestamptz, until timestamptz)
    RETURNS TABLE (starts timestamptz, ends timestamptz) LANGUAGE sql STABLE STRICT ROWS 5
BEGIN ATOMIC
    WITH reach (first, last) AS (
        -- Each end is read with the offsets of the days around it too, in case the clock jumps there.
        SELECT min(n) - 1, max(n) + 2
        FROM unnest(ARRAY[since, until]) instant,
            unnest('{-24:00,0:00,24:00}'::interval[]) shift,
            LATERAL (SELECT (instant + shift)::timestamp - shift,
                            extract(year FROM step) * 12 + extract(month FROM step)) clock (wall, months),
            floor(CASE months WHEN 0 THEN extract(epoch FROM wall - timestamp '2001-01-01') / extract(epoch FROM step)
                  ELSE ((extract(year FROM wall) - 2001) * 12 + extract(month FROM wall) - 1) / months END) n
    ), boundaries (instant) AS (
        SELECT DISTINCT instant
        FROM reach, generate_series(first, last) n,
            LATERAL (SELECT timestamp '2001-01-01' + n::float8 * step) clock (wall),
            LATERAL (SELECT (wall - interval '24:00')::timestamptz + interval '24:00') with_old_offset (early),
            LATERAL (SELECT early WHERE early::timestamp = wall
                     UNION ALL
                     SELECT wall::timestamptz WHERE early::timestamp <> wall OR step <= '1 hour') readings (instant)
    )
    SELECT * FROM (SELECT instant, lead(instant) OVER (ORDER BY instant) FROM boundaries) steps (starts, ends)
    WHERE ends > since AND starts <= until;
END;

-- The ids from one min_id to another; past the layout's end, all the rest.
CREATE FUNCTION snowflake_internal.ids_between(starts timestamptz, ends timestamptz,
        layout @extschema@.snowflake_layout)
    RETURNS numrange LANGUAGE sql IMMUTABLE
    RETURN numrange(coalesce(nullif(first_id(starts, layout), 9223372036854775807), 9223372036854775808),
                    coalesce(nullif(first_id(ends, layout), 9223372036854775807), 9223372036854775808));

-- "ids" is NULL for the DEFAULT partition, and for one that is being detached.
CREATE FUNCTION snowflake_internal.partitions_of(parent oid, key name)
    RETURNS TABLE (partition regclass, ids numrange) LANGUAGE sql STABLE STRICT
BEGIN ATOMIC
    SELECT inhrelid, CASE WHEN first_id IS NOT NULL THEN numrange(first_id, last_id::numeric + 1) END
    FROM pg_inherits, partition_span(inhrelid, key)
    WHERE inhparent = parent;
END;

CREATE FUNCTION snowflake_internal.holds_ids(relid regclass, key name, ids numrange)
    RETURNS boolean LANGUAGE sql STRICT
    RETURN greatest_id(relid, key, lower(ids)::bigint, (upper(ids) - 1)::bigint) IS NOT NULL;
