-- Making sure of a partition key's layout.  In a wrong one, today's rows can look years old.

CREATE FUNCTION snowflake_internal.doubt_layout(target regclass, key name, detail text, hint text)
    RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    RAISE object_not_in_prerequisite_state USING
        MESSAGE = format('the layout of %s.%I is in doubt', target, key), DETAIL = detail, HINT = hint;
END
$$;

-- All that says which layout the column has must agree.  "fallback" counts only if nothing does.
CREATE FUNCTION snowflake_internal.layout_to_partition(target regclass, key name,
        given @extschema@.snowflake_layout, fallback @extschema@.snowflake_layout)
    RETURNS @extschema@.snowflake_layout LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    g generating;
BEGIN
    SELECT coalesce(given, column_layout(target, key), fallback), oid, relnamespace, relispartition, attnum, attname
    INTO g.layout, g.relid, g.relnamespace, g.relispartition, g.attnum, g.attname
    FROM pg_class JOIN pg_attribute ON attrelid = oid
    WHERE oid = target AND attname = key;
    IF g.layout IS NULL THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('the layout of %s.%I is unknown', target, key),
            DETAIL = 'It has no DEFAULT that calls next_id() with a constant layout.',
            HINT = 'Name the layout that made its ids.';
    END IF;

    PERFORM doubt_layout(target, key, format('It is taken for %L, but %s has %L.', g.layout, reader, layout),
                         CASE WHEN given IS NULL THEN 'Give them one layout.' ELSE 'Leave the layout out.' END)
    FROM ((SELECT format('the DEFAULT of %s', relid) AS reader, layout
           FROM column_defaults(target, key)
           WHERE layout::text <> g.layout::text
           ORDER BY relid <> target, relid)
          UNION ALL
          SELECT reader, layout FROM rival_layouts(g)) rivals;
    RETURN g.layout;
END
$$;

-- The first date after the parent's name, as in _2026_12_29, _p20261229_1200, _y2026m12d29 or
-- -2026-12: its year, month and day.  A year alone could be a serial number, so it counts only for
-- steps of months.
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

-- In a wrong layout, rows seem to come from the future, or else all to be old.  An idle table
-- looks like the latter, so a DEFAULT that names the layout is believed.
CREATE FUNCTION snowflake_internal.check_rows_fit(target regclass, key name,
        layout @extschema@.snowflake_layout, cutoff timestamptz, until timestamptz)
    RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    kept CONSTANT numrange := ids_between(cutoff, 'infinity', layout);
    future CONSTANT numrange := ids_between(until + interval '24:00', 'infinity', layout);
    hint CONSTANT text := 'Correct the layout or those rows. Until then, leave keep out, so that partitions are still made.';
BEGIN
    PERFORM doubt_layout(target, key, format(
        'In the layout %L, %s has an id that decodes to after %s.', layout, partition, date(until)), hint)
    FROM partitions_of(target, key)
    WHERE CASE WHEN coalesce(ids, '(,)') && future THEN holds_ids(partition, key, future) END;

    IF EXISTS (SELECT FROM column_defaults(target, key) d WHERE d.layout IS NOT NULL)
        OR EXISTS (SELECT FROM partitions_of(target, key)
                   WHERE CASE WHEN coalesce(ids, '(,)') && kept THEN holds_ids(partition, key, kept) END)
    THEN
        RETURN;
    END IF;
    PERFORM doubt_layout(target, key, format(
        'In the layout %L, every row is older than keep, and no DEFAULT confirms that layout.', layout), hint)
    WHERE has_rows(target);
END
$$;
