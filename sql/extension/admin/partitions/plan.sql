-- Which partitions a table lacks, and which are old enough to drop.
--
-- In a wrong layout, today's rows can look years old, so any doubt of it stops the dropping.  Steps of time follow the
-- calendar of the setting TimeZone.  Spans of ids are ranges of numeric, since the end of the last one is no bigint.

-- The time that the next id would have: for this shard, and the earliest and latest for any.  They differ after the
-- clock has stepped back.  No id so far is later than "last", not even one from before a rewind.
CREATE FUNCTION snowflake_internal.foresee_stamps(layout @extschema@.snowflake_layout, shard integer,
        OUT own timestamptz, OUT earliest timestamptz, OUT latest timestamptz, OUT last timestamptz)
    AS 'MODULE_PATHNAME', 'snowflake_foresee_stamps' LANGUAGE C VOLATILE PARALLEL UNSAFE;

-- The same, or NULLs if the stored horizon is damaged.  Ids from elsewhere need their partitions even then.
CREATE FUNCTION snowflake_internal.coming_stamps(layout @extschema@.snowflake_layout, shard integer,
        OUT own timestamptz, OUT earliest timestamptz, OUT latest timestamptz, OUT last timestamptz)
    LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    SELECT * INTO own, earliest, latest, last FROM foresee_stamps(layout, shard);
EXCEPTION WHEN undefined_table OR object_not_in_prerequisite_state OR data_corrupted THEN
    NULL;  -- snowflake_health reports it
END
$$;

-- The steps that hold any instant from "since" to "until".  They are counted on the wall clock from 2001-01-01, a
-- Monday.  Where the clock shows a boundary twice, the first counts; for a step of up to an hour, both do.
CREATE FUNCTION snowflake_internal.calendar_steps(step interval, since timestamptz, until timestamptz)
    RETURNS TABLE (starts timestamptz, ends timestamptz) LANGUAGE sql STABLE STRICT ROWS 5
BEGIN ATOMIC
    WITH wall_clock (earliest, latest, origin) AS (
        -- Each end is read with the offsets of the days around it too, in case the clock jumps there.
        SELECT min(wall), max(wall), timestamp '2001-01-01'
        FROM unnest(ARRAY[since, until]) instant,
            unnest('{-24:00,0:00,24:00}'::interval[]) shift,
            LATERAL (SELECT (instant + shift)::timestamp - shift) clock (wall)
    ), boundaries (instant) AS (
        SELECT DISTINCT instant
        FROM wall_clock,
            -- date_bin() takes no months, so those are counted off from the origin, or from before it.
            LATERAL (SELECT CASE WHEN step <> date_trunc('month', step) THEN date_bin(step, earliest, origin)
                                 ELSE (SELECT min(back)
                                       FROM generate_series(origin, least(origin, earliest) - step, -step) back)
                            END) binned (first),
            generate_series(first - step, latest + 2 * step, step) wall,
            -- Of two instants that read alike, a cast gives the later.  Yesterday's offset gives the earlier.
            LATERAL (SELECT (wall - interval '24:00')::timestamptz + interval '24:00') with_old_offset (early),
            LATERAL (SELECT early WHERE early::timestamp = wall
                     UNION ALL
                     SELECT wall::timestamptz WHERE early::timestamp <> wall OR step <= '1 hour') readings (instant)
    )
    SELECT *
    FROM (SELECT instant, lead(instant) OVER (ORDER BY instant) FROM boundaries) steps (starts, ends)
    WHERE ends > since AND starts <= until;
END;

-- The ids from one min_id to another.  Past the layout's end, where min_id is the greatest bigint, all the rest.
CREATE FUNCTION snowflake_internal.ids_between(starts timestamptz, ends timestamptz,
        layout @extschema@.snowflake_layout)
    RETURNS numrange LANGUAGE sql IMMUTABLE STRICT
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

-- How the comment of a partition that we made ends.  It no longer fits once the bounds or the layout have changed.
CREATE FUNCTION snowflake_internal.made_for(ids numrange, layout @extschema@.snowflake_layout)
    RETURNS text LANGUAGE sql STABLE
    RETURN format(' for the ids %s of the layout %L', ids, layout);

CREATE FUNCTION snowflake_internal.is_own_make(partition regclass, ids numrange, layout @extschema@.snowflake_layout)
    RETURNS boolean LANGUAGE sql STABLE
    RETURN coalesce(substring(obj_description(partition, 'pg_class') FROM ' for .*') = made_for(ids, layout), false);

-- Whether a partition has a row among the wanted ids.  It is read only if its own span, where known, has room for one.
CREATE FUNCTION snowflake_internal.holds_ids(partition regclass, key name, span numrange, wanted numrange)
    RETURNS boolean LANGUAGE sql
    RETURN CASE WHEN partition IS NOT NULL AND coalesce(span, '(,)') && wanted
                THEN greatest_id(partition, key, lower(wanted)::bigint, (upper(wanted) - 1)::bigint) IS NOT NULL
                ELSE false END;

CREATE FUNCTION snowflake_internal.doubt_layout(job upkeep, detail text,
        hint text DEFAULT 'Correct the layout, or those rows if a wrong clock stamped them.')
    RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    RAISE 'the layout of %.% is in doubt', job.target, quote_ident(job.key)
        USING ERRCODE = 'object_not_in_prerequisite_state', DETAIL = detail, HINT = hint;
END
$$;

-- All that says which layout the key has must agree.  With "only_above", just the DEFAULT of the table above must.
CREATE FUNCTION snowflake_internal.check_layout_agreed(job upkeep, only_above boolean,
        hint text DEFAULT 'Give them one layout.')
    RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    key generating;
BEGIN
    SELECT oid, relnamespace, relispartition, attnum, attname, job.layout
    INTO key.relid, key.relnamespace, key.relispartition, key.attnum, key.attname, key.layout
    FROM pg_class JOIN pg_attribute ON attrelid = oid
    WHERE oid = job.target AND attname = job.key;
    PERFORM doubt_layout(job, format('It is taken for %L, but %s has %L.', key.layout, reader, layout), hint)
    FROM ((SELECT format('the DEFAULT of %s', relid) AS reader, layout
           FROM column_defaults(job.target, job.key)
           WHERE NOT only_above AND layout::text <> key.layout::text
           ORDER BY relid <> job.target, relid)
          UNION ALL
          SELECT reader, layout FROM rival_layouts(key) WHERE NOT only_above OR reader ~ '^the DEFAULT') rivals;
END
$$;

-- The caller's schema or the database counts only if nothing says which layout the key has.  The table's own DEFAULT
-- settles which ids are coming, so what else disagrees with that does not stop the making.
CREATE FUNCTION snowflake_internal.layout_to_partition(job upkeep,
        OUT chosen @extschema@.snowflake_layout, OUT own_shard integer)
    LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    hint CONSTANT text := CASE WHEN job.layout IS NULL THEN 'Give them one layout.' ELSE 'Leave the layout out.' END;
    own record;
BEGIN
    SELECT layout, shard INTO own FROM column_defaults(job.target, job.key) WHERE relid = job.target;
    own_shard := own.shard;
    chosen := coalesce(job.layout, own.layout, column_layout(job.target, job.key), job.fallback_layout,
                       only_layout(format('%s.%I', job.target, job.key)));
    IF chosen IS NULL THEN
        RAISE 'the layout of %.% is unknown', job.target, quote_ident(job.key)
            USING ERRCODE = 'object_not_in_prerequisite_state',
                DETAIL = 'It has no DEFAULT that calls next_id() with a constant layout.',
                HINT = 'Name the layout that made its ids.';
    END IF;
    job.layout := chosen;
    PERFORM check_layout_agreed(job, own.layout::text IS NOT DISTINCT FROM chosen::text, hint);
END
$$;

-- The first date after the parent's name, as in _2026_12_29, _p20261229_1200, _y2026m12d29 or -2026-12: its year,
-- month and day.  A year alone could be a serial number, so it counts only for steps of months.
CREATE FUNCTION snowflake_internal.date_in_name(partition text, parent text, step interval)
    RETURNS integer[] LANGUAGE sql IMMUTABLE STRICT
BEGIN ATOMIC
    SELECT array_remove(coalesce(
        regexp_match(own, '(?<![0-9])(2[0-9]{3})[-_.]?m?(0[1-9]|1[0-2])'
                          '(?:[-_.]?d?([0-3][0-9])(?:[0-9]{2}){0,3}|[-_.d]([1-9]))?(?![0-9])', 'i'),
        regexp_match(own, '(?<![0-9])(2[0-9]{3})[-_.m]([1-9])(?:[-_.d]([0-3]?[0-9]))?(?![0-9])', 'i'),
        CASE step WHEN date_trunc('month', step) THEN regexp_match(own, '(?<![0-9])(2[0-9]{3})(?![0-9])') END
    ), NULL)::integer[]
    FROM substr(partition, CASE WHEN starts_with(partition, parent || '_') THEN length(parent) + 1 ELSE 1 END) own;
END;

-- In a wrong layout, rows seem to come from the future, or else all to be old.  An idle table looks like the latter,
-- so a DEFAULT that names the layout is believed.  A lead explains the former, and so does a partition made for one.
CREATE FUNCTION snowflake_internal.check_rows_fit(job upkeep)
    RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    until CONSTANT timestamptz := greatest(job.present, (coming_stamps(job.layout, NULL)).last) + job.ahead + job.step;
    future CONSTANT numrange := ids_between(until + interval '24:00', 'infinity', job.layout);
    kept CONSTANT numrange := ids_between(job.present - job.keep, 'infinity', job.layout);
BEGIN
    PERFORM doubt_layout(job, format('In the layout %L, %s has an id that decodes to after %s.',
                                     job.layout, partition, date(until)))
    FROM partitions_of(job.target, job.key)
    WHERE CASE WHEN NOT is_own_make(partition, ids, job.layout) THEN holds_ids(partition, job.key, ids, future) END;

    IF NOT EXISTS (SELECT FROM column_defaults(job.target, job.key) WHERE layout IS NOT NULL)
        AND NOT EXISTS (SELECT FROM partitions_of(job.target, job.key) WHERE holds_ids(partition, job.key, ids, kept))
        AND has_rows(job.target)
    THEN
        PERFORM doubt_layout(job, format(
            'In the layout %L, every row is older than keep, and no DEFAULT confirms that layout.', job.layout));
    END IF;
END
$$;

-- The plain tables that we made or that are exactly one step, are wholly older than "keep", and hold no old serial
-- value.
CREATE FUNCTION snowflake_internal.plan_drops(job upkeep)
    RETURNS partition_change[] LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    expired CONSTANT numrange := ids_between('-infinity', job.present - job.keep, job.layout);
    serials CONSTANT numrange := numrange(0, counted_end(job.layout));
    parent_name CONSTANT name := (SELECT relname FROM pg_class WHERE oid = job.target);
    is_referenced CONSTANT boolean := EXISTS (SELECT FROM pg_constraint WHERE confrelid = job.target);
    drops partition_change[] := '{}';
    old record;
    end_date text;
    statements text[];
BEGIN
    FOR old IN
        SELECT partition, ids, relname
        FROM partitions_of(job.target, job.key),
            LATERAL (SELECT relname FROM pg_class WHERE oid = partition AND relkind = 'r' OFFSET 0) plain
        WHERE ids <@ expired AND lower(ids) > -9223372036854775808  -- that bound cannot be told from MINVALUE
        ORDER BY ids
    LOOP
        IF NOT is_own_make(old.partition, old.ids, job.layout) THEN
            -- It may have been named in any zone, and none is further east than this.
            SELECT to_char(ends AT TIME ZONE interval '14:00', 'YYYY-MM-DD') INTO end_date
            FROM time_of(lower(old.ids)::bigint, job.layout) ts, calendar_steps(job.step, ts, ts)
            WHERE ids_between(starts, ends, job.layout) = old.ids;
            CONTINUE WHEN NOT FOUND;

            -- Epochs that are whole steps apart have the same boundaries, but a name tells what was meant.
            IF date_in_name(old.relname, parent_name, job.step) > string_to_array(end_date, '-')::integer[] THEN
                PERFORM doubt_layout(job,
                    format('In the layout %L, %s ends by %s, before the date in its name.',
                           job.layout, old.partition, end_date),
                    'Correct the layout or that name.');
            END IF;
        END IF;
        CONTINUE WHEN holds_ids(old.partition, job.key, old.ids, serials);

        -- DETACH checks that no row refers to the partition, and DROP alone would need CASCADE.
        statements := ARRAY[format('DROP TABLE %s', old.partition)];
        IF is_referenced THEN
            statements := format('ALTER TABLE %s DETACH PARTITION %s', job.target, old.partition) || statements;
        END IF;
        drops := drops || ROW(old.partition, old.ids, statements, old.partition)::partition_change;
    END LOOP;
    IF drops <> '{}' THEN
        PERFORM check_layout_agreed(job, only_above => false), check_rows_fit(job);
        drops := sure_drops(job, drops[:1000]);  -- a limit on the attempts, for when every drop fails
    END IF;
    RETURN drops;
END
$$;

-- A free name, qualified and quoted.  The parent's name gives way to the suffix, by whole characters.
CREATE FUNCTION snowflake_internal.partition_name(parent pg_class, step interval, starts timestamptz, taken text[])
    RETURNS text LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    label CONSTANT text := to_char(starts, CASE WHEN extract(second FROM step) <> 0 THEN '_YYYY_MM_DD_HH24MISS'
                                                WHEN step <> date_trunc('day', step) THEN '_YYYY_MM_DD_HH24MI'
                                                WHEN step <> date_trunc('month', step) THEN '_YYYY_MM_DD'
                                                ELSE '_YYYY_MM' END);
    suffix text := label;
    stem text := parent.relname;
    attempt integer := 1;
    candidate text;
BEGIN
    LOOP
        WHILE (stem || suffix)::name::text <> stem || suffix LOOP
            stem := left(stem, -1);
        END LOOP;
        candidate := format('%s.%I', parent.relnamespace::regnamespace, stem || suffix);
        EXIT WHEN to_regclass(candidate) IS NULL AND to_regtype(candidate) IS NULL AND candidate <> ALL (taken);
        attempt := attempt + 1;
        suffix := label || '_' || attempt;
    END LOOP;
    RETURN candidate;
END
$$;

-- The ids from "since" to the present that have no partition.  What "keep" would drop at once is left out.
CREATE FUNCTION snowflake_internal.missing_history(job upkeep, uncovered nummultirange, OUT missing nummultirange)
    LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    max_steps CONSTANT integer := 1000;
    epoch CONSTANT timestamptz := time_of(first_id('-infinity', job.layout), job.layout);
    starts CONSTANT timestamptz := greatest(job.since, job.present - job.keep);
BEGIN
    IF job.since IS NULL THEN
        RETURN;
    ELSIF job.since > job.present THEN
        RAISE 'since "%" is in the future', job.since USING ERRCODE = 'datetime_field_overflow';
    ELSIF job.since < epoch THEN
        RAISE 'since "%" is before the layout''s epoch, %', job.since, epoch USING ERRCODE = 'datetime_field_overflow';
    END IF;

    missing := uncovered * multirange(ids_between(starts, job.present, job.layout));
    IF (SELECT sum(time_of((upper(ids) - 1)::bigint, job.layout) - time_of(lower(ids)::bigint, job.layout))
        FROM unnest(missing) ids) > job.step * max_steps
    THEN
        RAISE 'since "%" needs more than % new partitions of "%"', job.since, max_steps, job.step
            USING ERRCODE = 'program_limit_exceeded',
                HINT = 'Give history a longer step, or move since back over several calls.';
    END IF;
END
$$;

-- One partition for each step, or for each piece of it that those with other bounds leave.  The steps reach "ahead"
-- from the present, and from the time of the next id.  Those between are left until the clock gets there.
-- History adds those that "since" asks for.
CREATE FUNCTION snowflake_internal.plan_additions(job upkeep)
    RETURNS partition_change[] LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    -- A lead comes unannounced, and must not ask for more locks than a server has.  The next call goes on.
    max_for_lead CONSTANT integer := 100;
    parent CONSTANT pg_class := (SELECT c FROM pg_class c WHERE oid = job.target);
    storage CONSTANT text := concat(
        (SELECT format(' USING %I', amname) FROM pg_am WHERE oid = parent.relam),
        (SELECT format(' TABLESPACE %I', spcname) FROM pg_tablespace WHERE oid = parent.reltablespace));
    uncovered CONSTANT nummultirange :=
        (SELECT multirange(numrange(first_id, last_id::numeric + 1)) FROM partition_span(job.target, job.key))
        - (SELECT coalesce(range_agg(ids), '{}') FROM partitions_of(job.target, job.key));
    -- ATTACH lets inserts into the parent go on, and PARTITION OF does not.  But ATTACH checks each foreign key with
    -- a query, which would run the code of a stranger's table.
    may_attach CONSTANT boolean := strangers(ARRAY(
        SELECT unnest(relatives(confrelid))
        FROM pg_constraint
        WHERE conrelid IN (SELECT pg_partition_ancestors(job.target)) AND contype = 'f' AND conparentid = 0)) IS NULL;
    additions partition_change[] := '{}';
    taken text[] := '{}';
    gap record;
    name text;
    bounds text;
BEGIN
    FOR gap IN
        WITH coming AS (
            SELECT DISTINCT since
            FROM coming_stamps(job.layout, job.shard), unnest(ARRAY[job.present, own, earliest, latest]) since
            WHERE isfinite(since)
        ), wanted (since, until, is_coming) AS (
            SELECT since, since + job.ahead, true FROM coming
            UNION ALL
            SELECT time_of(lower(ids)::bigint, job.layout), time_of((upper(ids) - 1)::bigint, job.layout), false
            FROM unnest(missing_history(job, uncovered)) ids
        )
        SELECT starts, ids, bool_or(is_coming AND starts <= since) AS is_in_use
        FROM wanted,
            LATERAL (SELECT starts, ids
                     FROM calendar_steps(job.step, since, until),
                         unnest(multirange(ids_between(starts, ends, job.layout)) * uncovered) ids
                     ORDER BY ids
                     LIMIT CASE WHEN is_coming AND since <> job.present THEN max_for_lead END) gaps
        GROUP BY starts, ids
        ORDER BY ids
    LOOP
        IF taken = '{}' THEN
            PERFORM refuse_strangers(ARRAY(SELECT pg_partition_ancestors(job.target)
                                           UNION SELECT hierarchy(job.default_partition)));
        END IF;
        name := partition_name(parent, job.step, gap.starts, taken);
        taken := taken || name;

        -- ATTACH would find these rows too, but under a strong lock.
        IF holds_ids(job.default_partition, job.key, NULL, gap.ids) THEN
            RAISE WARNING 'partition % is not made: the DEFAULT partition % has rows that belong in it',
                name, job.default_partition
                USING ERRCODE = 'check_violation', HINT = format(
                    'In one transaction, take out the rows with ids from %s to %s, call this again, and insert them.',
                    lower(gap.ids), upper(gap.ids) - 1);
            CONTINUE;
        END IF;

        bounds := format('FOR VALUES FROM (%s) TO (%s)', lower(gap.ids),
                         coalesce(nullif(upper(gap.ids), 9223372036854775808)::text, 'MAXVALUE'));
        additions := additions || ROW(name, gap.ids, array_remove(ARRAY[
            -- Without this lock, an insert that had already chosen the DEFAULT partition would fail.
            CASE WHEN job.default_partition IS NOT NULL AND gap.is_in_use
                 THEN format('LOCK TABLE ONLY %s IN SHARE MODE', job.target) END,
            CASE WHEN may_attach
                 THEN format('CREATE TABLE %s (LIKE %s INCLUDING DEFAULTS INCLUDING CONSTRAINTS INCLUDING GENERATED '
                             'INCLUDING STORAGE INCLUDING COMPRESSION)%s', name, job.target, storage)
                 ELSE format('CREATE TABLE %s PARTITION OF %s %s', name, job.target, bounds) END,
            CASE parent.relreplident WHEN 'f' THEN format('ALTER TABLE %s REPLICA IDENTITY FULL', name)
                                     WHEN 'n' THEN format('ALTER TABLE %s REPLICA IDENTITY NOTHING', name) END,
            CASE WHEN may_attach THEN format('ALTER TABLE %s ATTACH PARTITION %s %s', job.target, name, bounds) END
        ], NULL), NULL)::partition_change;
    END LOOP;
    RETURN additions;
END
$$;
