-- Dropping the partitions that are old enough.

-- The plain tables that are exactly one step, end by "cutoff", and hold no old serial value.
CREATE FUNCTION snowflake_internal.plan_drops(parent pg_class, key name,
        layout @extschema@.snowflake_layout, step interval, cutoff timestamptz)
    RETURNS SETOF partition_change LANGUAGE plpgsql STRICT SET search_path FROM CURRENT AS $$
DECLARE
    epoch CONSTANT timestamptz := (layout_info(layout)).epoch;
    first_day CONSTANT numrange := ids_between(epoch, epoch + interval '24:00', layout);
    -- Any integer, and up to a trillion unless that is more than a day of this layout's ids.
    serials CONSTANT numrange :=
        numrange(0, greatest(1::bigint << 31, least(1::bigint << 40, upper(first_day) - lower(first_day))));
    is_referenced CONSTANT boolean := EXISTS (SELECT FROM pg_constraint WHERE confrelid = parent.oid);
    old record;
    end_date text;
BEGIN
    FOR old IN
        SELECT partition, ids, relname
        FROM partitions_of(parent.oid, key),
            LATERAL (SELECT relname FROM pg_class WHERE oid = partition AND relkind = 'r' OFFSET 0) plain
        WHERE ids <@ ids_between('-infinity', cutoff, layout)
          AND lower(ids) > -9223372036854775808  -- which cannot be told from MINVALUE
        ORDER BY ids
    LOOP
        SELECT to_char(ends, 'YYYY-MM-DD') INTO end_date
        FROM time_of(lower(old.ids)::bigint, layout) ts, calendar_steps(step, ts, ts)
        WHERE ids_between(starts, ends, layout) = old.ids;
        CONTINUE WHEN NOT FOUND;

        -- Epochs that are whole steps apart have the same boundaries, but a name tells what was meant.
        IF date_in_name(old.relname, parent.relname, step) > string_to_array(end_date, '-')::integer[] THEN
            PERFORM doubt_layout(parent.oid, key,
                format('In the layout %L, %s ends on %s, before the date in its name.', layout, old.partition, end_date),
                'Correct the layout or that name. Until then, leave keep out, so that partitions are still made.');
        END IF;
        CONTINUE WHEN old.ids && serials AND holds_ids(old.partition, key, serials);

        -- DETACH checks that no row refers to it, and DROP alone would need CASCADE.
        RETURN NEXT ROW(old.partition::text, array_remove(ARRAY[
            CASE WHEN is_referenced THEN format('ALTER TABLE %s DETACH PARTITION %s', parent.oid::regclass, old.partition) END,
            format('DROP TABLE %s', old.partition)], NULL), old.partition);
    END LOOP;
END
$$;

-- It only warns, since an error would take the new partitions with it.  With row_security off, no
-- policy can hide a referring row from DETACH.
CREATE FUNCTION snowflake_internal.drop_partitions(target regclass, drops partition_change[],
        max_drops integer, OUT done text[])
    LANGUAGE plpgsql SET search_path FROM CURRENT SET row_security = off AS $$
DECLARE
    linked CONSTANT record := linked_tables(target);
    -- DROP alone needs only the parent.  After DETACH, it needs all of these.
    detaching CONSTANT regclass[] :=
        CASE WHEN cardinality(drops[1].statements) > 1 THEN linked.referenced || target || linked.referring END;
    change partition_change;
    dropped integer := 0;
BEGIN
    IF holder_waits_for_us(detaching || target) THEN
        RAISE WARNING 'no partition is dropped: a transaction that uses % is waiting for this one', target
            USING ERRCODE = 'lock_not_available',
                HINT = 'Call this at least twice a step: a call that makes no partition holds up nobody before it drops.';
        RETURN;
    END IF;

    FOREACH change IN ARRAY drops LOOP
        IF dropped = max_drops THEN
            RAISE WARNING 'partition % and later ones are not dropped: a call drops at most %', change.partition, max_drops
                USING HINT = 'The next call goes on.';
            RETURN;
        END IF;
        BEGIN
            IF detaching IS NOT NULL THEN
                PERFORM lock_wholly(detaching);
                PERFORM refuse_strangers(family(change.dropped) || ARRAY(
                    SELECT unnest(family(conrelid)) FROM pg_constraint WHERE confrelid = target));
            END IF;
            PERFORM execute_all(change.statements);
            done := done || change.statements;
            dropped := dropped + 1;
        EXCEPTION
            WHEN lock_not_available OR deadlock_detected OR insufficient_resources THEN
                RAISE WARNING 'partition % and later ones are not dropped: %', change.partition,
                    CASE WHEN SQLSTATE LIKE '53%' THEN SQLERRM ELSE 'another transaction holds a lock' END
                    USING ERRCODE = SQLSTATE,
                        HINT = 'The next call tries again. If this persists, call at least twice a step, or lock the tables first.';
                RETURN;
            WHEN OTHERS THEN
                RAISE WARNING 'partition % is not dropped: %', change.partition, SQLERRM USING ERRCODE = SQLSTATE;
        END;
    END LOOP;
END
$$;
