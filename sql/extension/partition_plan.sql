-- Which partitions snowflake_maintain_partitions makes and drops.  Nothing here changes a table.
--
-- The calendar is that of the setting TimeZone, which maintain_partitions sets.  Spans of ids
-- are ranges of numeric, since the end of the last one is no bigint.

-- The steps that hold any instant from "since" to "until".  They are counted on the wall clock from
-- 2001-01-01, a Monday.  Where the clock shows a boundary twice, the first counts; for a step of up to an hour, both do.
CREATE FUNCTION snowflake_internal.calendar_steps(step interval, since timestamptz, until timestamptz)
    RETURNS TABLE (starts timestamptz, ends timestamptz) LANGUAGE sql STABLE STRICT PARALLEL SAFE ROWS 5
BEGIN ATOMIC
    WITH reach (first, last) AS (
        -- Each end is read with the offsets of the days around it too, in case the clock jumps there.
        SELECT min(n) - 1, max(n) + 2
        FROM unnest(ARRAY[since, until]) instant, unnest('{-24:00,0:00,24:00}'::interval[]) shift,
            LATERAL (SELECT (instant + shift)::timestamp - shift, extract(year FROM step) * 12 + extract(month FROM step)) clock (wall, months),
            floor(CASE months WHEN 0 THEN extract(epoch FROM wall - timestamp '2001-01-01') / extract(epoch FROM step)
                  ELSE ((extract(year FROM wall) - 2001) * 12 + extract(month FROM wall) - 1) / months END) n
    ), boundaries (instant) AS (
        SELECT DISTINCT instant
        FROM reach, generate_series(first, last) n, LATERAL (SELECT timestamp '2001-01-01' + n::float8 * step) clock (wall),
            LATERAL (SELECT (wall - interval '24:00')::timestamptz + interval '24:00') with_old_offset (early),
            LATERAL (SELECT early WHERE early::timestamp = wall
                     UNION ALL SELECT wall::timestamptz WHERE early::timestamp <> wall OR step <= interval '1 hour') readings (instant)
    )
    SELECT * FROM (SELECT instant, lead(instant) OVER (ORDER BY instant) FROM boundaries) steps (starts, ends)
    WHERE ends > since AND starts <= until;
END;
COMMENT ON FUNCTION snowflake_internal.calendar_steps IS 'internal: the steps of the calendar that a span of time touches';

CREATE FUNCTION snowflake_internal.ids_between(starts timestamptz, ends timestamptz, layout @extschema@.snowflake_layout)
    RETURNS numrange LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN numrange(coalesce(nullif(snowflake_internal.first_id(starts, layout), 9223372036854775807), 9223372036854775808),
                    coalesce(nullif(snowflake_internal.first_id(ends, layout), 9223372036854775807), 9223372036854775808));
COMMENT ON FUNCTION snowflake_internal.ids_between IS 'internal: the ids from one min_id to another; past the layout''s end, all the rest';

CREATE FUNCTION snowflake_internal.partition_span(partition oid, attname name, OUT first_id bigint, OUT last_id bigint)
    AS 'MODULE_PATHNAME', 'snowflake_partition_span' LANGUAGE C STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION snowflake_internal.partition_span IS 'internal: the ids that a partition by time takes, or NULL';

-- "ids" is NULL for the DEFAULT partition, and for one that is being detached.
CREATE FUNCTION snowflake_internal.partitions_of(parent oid, key name) RETURNS TABLE (partition regclass, ids numrange)
    LANGUAGE sql STABLE STRICT PARALLEL SAFE
BEGIN ATOMIC
    SELECT inhrelid, CASE WHEN first_id IS NOT NULL THEN numrange(first_id, last_id::numeric + 1) END
    FROM pg_inherits, snowflake_internal.partition_span(inhrelid, key) WHERE inhparent = parent;
END;
COMMENT ON FUNCTION snowflake_internal.partitions_of IS 'internal: the partitions of a table, and the ids that each takes';

CREATE FUNCTION snowflake_internal.holds_ids(relid regclass, key name, ids numrange, path snowflake_internal.path) RETURNS boolean
    LANGUAGE sql STRICT
    RETURN snowflake_internal.greatest_of(relid, '1', format('WHERE %1$I OPERATOR(pg_catalog.>=) %2$s AND %1$I OPERATOR(pg_catalog.<=) %3$s LIMIT 1',
                                                             key, lower(ids), upper(ids) - 1), path) IS NOT NULL;
COMMENT ON FUNCTION snowflake_internal.holds_ids IS 'internal: whether a table has a row in a span of ids';

-- One statement has one role, and even planning it runs code from each table that it reads.
CREATE FUNCTION snowflake_internal.check_owners(parent pg_class, others regclass[]) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    stranger CONSTANT regclass := (SELECT min(oid) FROM pg_class WHERE oid = ANY (others) AND NOT pg_has_role(relowner, parent.relowner, 'USAGE'));
BEGIN
    IF stranger IS NOT NULL THEN
        RAISE insufficient_privilege USING MESSAGE = format('%s and %s have different owners', parent.oid::regclass, stranger),
            DETAIL = 'The code of one owner would run with the rights of the other.', HINT = 'Give them one owner.';
    END IF;
END
$$;
COMMENT ON FUNCTION snowflake_internal.check_owners IS 'internal: refuses tables whose code must not run as the owner of another';

CREATE FUNCTION snowflake_internal.id_range_key(relid oid) RETURNS name
    LANGUAGE sql STABLE STRICT PARALLEL SAFE
    RETURN (SELECT attname FROM pg_partitioned_table JOIN pg_attribute ON attrelid = partrelid AND attnum = partattrs[0]
            WHERE partrelid = relid AND partstrat = 'r' AND partnatts = 1
              AND (SELECT opcdefault AND opcintype = 'bigint'::regtype FROM pg_opclass WHERE oid = partclass[0]));
COMMENT ON FUNCTION snowflake_internal.id_range_key IS 'internal: the bigint column by whose ranges alone a table is partitioned, or NULL';

-- All that says which layout the column has must agree.  "fallback" counts only if nothing does.
CREATE FUNCTION snowflake_internal.layout_to_partition(parent pg_class, key name, given @extschema@.snowflake_layout,
        fallback @extschema@.snowflake_layout)
    RETURNS @extschema@.snowflake_layout LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    subject CONSTANT text := format('%s.%I', parent.oid::regclass, key);
    g snowflake_internal.generating;
    rival record;
BEGIN
    g.layout := coalesce(given, snowflake_internal.column_layout(parent.oid, key), fallback);
    IF g.layout IS NULL THEN
        RAISE object_not_in_prerequisite_state USING MESSAGE = format('the layout of %s is unknown', subject),
            DETAIL = 'It has no DEFAULT that calls next_id() with a constant layout.', HINT = 'Name the layout that made its ids.';
    END IF;

    SELECT parent.oid, parent.relnamespace, parent.relispartition, attnum, attname INTO g.relid, g.relnamespace, g.relispartition, g.attnum, g.attname
    FROM pg_attribute WHERE attrelid = parent.oid AND attname = key;
    FOR rival IN
        (SELECT format('the DEFAULT of %s', relid) AS reader, layout FROM snowflake_internal.column_defaults(parent.oid, key)
         WHERE layout::text <> g.layout::text ORDER BY relid <> parent.oid, relid LIMIT 1)
        UNION ALL
        SELECT reader, layout FROM snowflake_internal.rival_layouts(g)
    LOOP
        RAISE object_not_in_prerequisite_state USING MESSAGE = format('the layout of %s is in doubt', subject),
            DETAIL = format('It is taken for %L, but %s has %L.', g.layout, rival.reader, rival.layout),
            HINT = CASE WHEN given IS NULL THEN 'Give them one layout.' ELSE 'Leave the layout out.' END;
    END LOOP;
    RETURN g.layout;
END
$$;
COMMENT ON FUNCTION snowflake_internal.layout_to_partition IS 'internal: the layout of a partition key, or an error if there is any doubt';

-- The parent's name gives way to the suffix, by whole characters.
CREATE FUNCTION snowflake_internal.partition_name(parent pg_class, step interval, starts timestamptz, taken text[]) RETURNS text
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    label CONSTANT text := to_char(starts, '_YYYY_MM' || CASE WHEN extract(second FROM step) <> 0 THEN '_DD_HH24MISS'
        WHEN step <> date_trunc('day', step) THEN '_DD_HH24MI' WHEN step <> date_trunc('month', step) THEN '_DD' ELSE '' END);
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
        IF to_regclass(candidate) IS NULL AND to_regtype(candidate) IS NULL AND candidate <> ALL (taken) THEN
            RETURN candidate;
        END IF;
        attempt := attempt + 1;
        suffix := label || '_' || attempt;
    END LOOP;
END
$$;
COMMENT ON FUNCTION snowflake_internal.partition_name IS 'internal: a free name for a partition, qualified and quoted';

CREATE TYPE snowflake_internal.partition_change AS (partition text, statements text[], dropped regclass);
COMMENT ON TYPE snowflake_internal.partition_change IS 'internal: the statements that make one partition, or drop one';

-- One partition for each step, or for each piece of it that those with other bounds leave.
-- PARTITION OF would lock inserts out of the parent, and ATTACH does not.  It adds the indexes, foreign keys and triggers.
CREATE FUNCTION snowflake_internal.plan_new_partitions(parent pg_class, key name, layout @extschema@.snowflake_layout, step interval,
        present timestamptz, until timestamptz, path snowflake_internal.path)
    RETURNS SETOF snowflake_internal.partition_change LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    target CONSTANT regclass := parent.oid;
    catch_all CONSTANT regclass := (SELECT nullif(partdefid, 0) FROM pg_partitioned_table WHERE partrelid = target);
    covered CONSTANT nummultirange := (SELECT coalesce(range_agg(ids), '{}') FROM snowflake_internal.partitions_of(target, key));
    own CONSTANT numrange := (SELECT numrange(first_id, last_id::numeric + 1) FROM snowflake_internal.partition_span(target, key));
    storage CONSTANT text := concat((SELECT format(' USING %I', amname) FROM pg_am WHERE oid = parent.relam),
                                    (SELECT format(' TABLESPACE %I', spcname) FROM pg_tablespace WHERE oid = parent.reltablespace));
    taken text[] := '{}';
    gap record;
    name text;
BEGIN
    FOR gap IN
        SELECT starts, ids FROM snowflake_internal.calendar_steps(step, present, until),
            unnest(multirange(snowflake_internal.ids_between(starts, ends, layout) * own) - covered) ids
        ORDER BY ids
    LOOP
        name := snowflake_internal.partition_name(parent, step, gap.starts, taken);
        taken := taken || name;
        PERFORM snowflake_internal.check_owners(parent,
            ARRAY(SELECT pg_partition_ancestors(target) UNION SELECT snowflake_internal.hierarchy(catch_all)));

        -- ATTACH would find these rows too, but under a strong lock.
        IF snowflake_internal.holds_ids(catch_all, key, gap.ids, path) THEN
            RAISE WARNING 'partition % is not made: the DEFAULT partition % has rows that belong in it', name, catch_all
                USING ERRCODE = 'check_violation', HINT = format('In one transaction, take out the rows with ids from %s to %s, call this again, and insert them.',
                                                                 lower(gap.ids), upper(gap.ids) - 1);
            CONTINUE;
        END IF;

        RETURN NEXT ROW(name, array_remove(ARRAY[
            -- An insert that had already chosen the DEFAULT partition would fail.
            CASE WHEN catch_all IS NOT NULL AND gap.starts <= present THEN format('LOCK TABLE ONLY %s IN SHARE MODE', target) END,
            format('CREATE TABLE %s (LIKE %s INCLUDING DEFAULTS INCLUDING CONSTRAINTS INCLUDING GENERATED INCLUDING STORAGE INCLUDING COMPRESSION)%s',
                   name, target, storage),
            CASE WHEN pg_get_userbyid(parent.relowner) <> current_user THEN format('ALTER TABLE %s OWNER TO %s', name, parent.relowner::regrole) END,
            'ALTER TABLE ' || name || ' REPLICA IDENTITY ' || CASE parent.relreplident WHEN 'f' THEN 'FULL' WHEN 'n' THEN 'NOTHING' END,
            format('ALTER TABLE %s ATTACH PARTITION %s FOR VALUES FROM (%s) TO (%s)', target, name, lower(gap.ids),
                   coalesce(nullif(upper(gap.ids), 9223372036854775808)::text, 'MAXVALUE'))
        ], NULL), NULL)::snowflake_internal.partition_change;
    END LOOP;
END
$$;
COMMENT ON FUNCTION snowflake_internal.plan_new_partitions IS 'internal: the partitions that a table lacks for a span of time';

-- The first date after the parent's name, as in _2026_12_29, _p20261229_1200, _y2026m12d29 or -2026-12: its year, month and day.
-- A year alone could be a serial number, so it counts only for steps of months.
CREATE FUNCTION snowflake_internal.date_in_name(partition text, parent text, step interval) RETURNS integer[]
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
    RETURN (SELECT array_remove(coalesce(
                regexp_match(own, '(?<![0-9])(2[0-9]{3})[-_.]?m?(0[1-9]|1[0-2])(?:[-_.]?d?([0-3][0-9])(?:[0-9]{2}){0,3}|[-_.d]([1-9]))?(?![0-9])', 'i'),
                regexp_match(own, '(?<![0-9])(2[0-9]{3})[-_.m]([1-9])(?:[-_.d]([0-3]?[0-9]))?(?![0-9])', 'i'),
                CASE step WHEN date_trunc('month', step) THEN regexp_match(own, '(?<![0-9])(2[0-9]{3})(?![0-9])') END), NULL)::integer[]
            FROM substr(partition, CASE WHEN starts_with(partition, parent || '_') THEN length(parent) + 1 ELSE 1 END) own);
COMMENT ON FUNCTION snowflake_internal.date_in_name IS 'internal: as much of a date as the name of a partition has, or NULL';

-- The plain tables that are exactly one step, end by "cutoff", and hold no old serial value.
CREATE FUNCTION snowflake_internal.plan_drops(parent pg_class, key name, layout @extschema@.snowflake_layout, step interval,
        cutoff timestamptz, path snowflake_internal.path)
    RETURNS SETOF snowflake_internal.partition_change LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    info CONSTANT record := snowflake_internal.layout_info(layout);
    past CONSTANT numrange := snowflake_internal.ids_between('-infinity', cutoff, layout);
    first_day CONSTANT numrange := snowflake_internal.ids_between(info.epoch, info.epoch + interval '24:00', layout);
    -- Any integer, and up to a trillion unless that is more than a day of this layout's ids.
    serials CONSTANT numrange := numrange(0, greatest(1::bigint << 31, least(1::bigint << 40, upper(first_day) - lower(first_day))));
    is_referenced CONSTANT boolean := EXISTS (SELECT FROM pg_constraint WHERE confrelid = parent.oid);
    old record;
    end_date text;
BEGIN
    FOR old IN
        -- The lowest bigint cannot be told from MINVALUE.
        SELECT partition, ids, relname FROM snowflake_internal.partitions_of(parent.oid, key),
            LATERAL (SELECT relname FROM pg_class WHERE oid = partition AND relkind = 'r' OFFSET 0) plain
        WHERE ids <@ past AND lower(ids) > -9223372036854775808
        ORDER BY ids
    LOOP
        SELECT to_char(ends, 'YYYY-MM-DD') INTO end_date
        FROM snowflake_internal.bound_decode_id(lower(old.ids)::bigint, layout), snowflake_internal.calendar_steps(step, ts, ts)
        WHERE snowflake_internal.ids_between(starts, ends, layout) = old.ids;
        CONTINUE WHEN NOT FOUND;

        -- Epochs that are whole steps apart have the same boundaries, but a name tells what was meant.
        IF snowflake_internal.date_in_name(old.relname, parent.relname, step) > string_to_array(end_date, '-')::integer[] THEN
            RAISE object_not_in_prerequisite_state USING MESSAGE = format('the layout of %s.%I is in doubt', parent.oid::regclass, key),
                DETAIL = format('In the layout %L, %s ends on %s, before the date in its name.', layout, old.partition, end_date),
                HINT = 'Correct the layout or that name. Until then, leave keep out, so that partitions are still made.';
        END IF;
        CONTINUE WHEN old.ids && serials AND snowflake_internal.holds_ids(old.partition, key, serials, path);

        -- DETACH checks that no row refers to it, and DROP alone would need CASCADE.
        RETURN NEXT ROW(old.partition::text, array_remove(ARRAY[
            CASE WHEN is_referenced THEN format('ALTER TABLE %s DETACH PARTITION %s', parent.oid::regclass, old.partition) END,
            format('DROP TABLE %s', old.partition)
        ], NULL), old.partition)::snowflake_internal.partition_change;
    END LOOP;
END
$$;
COMMENT ON FUNCTION snowflake_internal.plan_drops IS 'internal: the partitions that are old enough, and safe, to drop';

-- In a wrong layout, rows seem to come from the future, or else all to be old.  An idle table
-- looks like the latter, so a DEFAULT that names the layout is believed.
CREATE FUNCTION snowflake_internal.check_rows_fit(target regclass, key name, layout @extschema@.snowflake_layout,
        cutoff timestamptz, until timestamptz, path snowflake_internal.path)
    RETURNS void LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    kept CONSTANT numrange := snowflake_internal.ids_between(cutoff, 'infinity', layout);
    future CONSTANT numrange := snowflake_internal.ids_between(until + interval '24:00', 'infinity', layout);
    doubt text;
BEGIN
    SELECT format('%s has an id that decodes to after %s.', partition, date(until)) INTO doubt FROM snowflake_internal.partitions_of(target, key)
    WHERE CASE WHEN coalesce(ids, '(,)') && future THEN snowflake_internal.holds_ids(partition, key, future, path) END LIMIT 1;

    IF doubt IS NULL AND NOT EXISTS (SELECT FROM snowflake_internal.column_defaults(target, key) d WHERE d.layout IS NOT NULL) THEN
        PERFORM FROM snowflake_internal.partitions_of(target, key)
        WHERE CASE WHEN coalesce(ids, '(,)') && kept THEN snowflake_internal.holds_ids(partition, key, kept, path) END LIMIT 1;
        IF NOT FOUND AND snowflake_internal.has_rows(target, path) THEN
            doubt := 'every row is older than keep, and no DEFAULT confirms that layout.';
        END IF;
    END IF;

    IF doubt IS NOT NULL THEN
        RAISE object_not_in_prerequisite_state USING MESSAGE = format('the layout of %s.%I is in doubt', target, key),
            DETAIL = format('In the layout %L, %s', layout, doubt),
            HINT = 'Correct the layout or those rows. Until then, leave keep out, so that partitions are still made.';
    END IF;
END
$$;
COMMENT ON FUNCTION snowflake_internal.check_rows_fit IS 'internal: refuses to drop from a table whose rows cast doubt on its layout';
