-- The ids that were made before a job: which layout they have, whether they fit one, and which id to advance past.

CREATE FUNCTION snowflake_internal.scan_ids(relid regclass, attname name, low bigint, high bigint)
    RETURNS bigint AS 'MODULE_PATHNAME', 'snowflake_scan_ids' LANGUAGE C;

-- True for a role that may advance, and for a time that is no more than a few seconds on.
CREATE FUNCTION snowflake_internal.may_move_ids(role oid, past timestamptz)
    RETURNS boolean AS 'MODULE_PATHNAME', 'snowflake_may_move_ids' LANGUAGE C STRICT;

-- Raises the error that generating for a shard would.
CREATE FUNCTION snowflake_internal.check_permitted(shard integer)
    RETURNS void AS 'MODULE_PATHNAME', 'snowflake_check_permitted' LANGUAGE C STABLE STRICT;

CREATE FUNCTION snowflake_internal.time_of(id bigint, layout @extschema@.snowflake_layout)
    RETURNS timestamptz LANGUAGE sql IMMUTABLE RETURN (bound_decode_id(id, layout)).ts;

CREATE FUNCTION snowflake_internal.id_from_now(span interval, layout @extschema@.snowflake_layout)
    RETURNS bigint LANGUAGE sql RETURN last_id(clock_timestamp() + span, layout);

-- A column in a table and in each below it, with its DEFAULT or else its domain's.  OFFSET 0 keeps each look-up on
-- its index, however many partitions there are.
CREATE FUNCTION snowflake_internal.column_defaults(target oid, target_column name)
    RETURNS TABLE (relid regclass, attnum smallint, default_oid oid, expression pg_node_tree,
                   shard integer, layout @extschema@.snowflake_layout, calls_current_shard boolean)
    LANGUAGE sql STABLE STRICT
BEGIN ATOMIC
    SELECT member, a.attnum, d.oid, expression, found.shard, found.layout, found.calls_current_shard
    FROM hierarchy(target) member,
        LATERAL (SELECT attnum, atttypid FROM pg_attribute
                 WHERE attrelid = member AND attname = target_column OFFSET 0) a
        LEFT JOIN LATERAL (SELECT oid, adbin FROM pg_attrdef
                           WHERE adrelid = member AND adnum = a.attnum OFFSET 0) d ON true,
        coalesce(d.adbin, (SELECT typdefaultbin FROM pg_type WHERE oid = a.atttypid)) expression,
        inspect_default(expression) found;
END;

-- The layout of a column's DEFAULTs, or else of its table's bound schema, or NULL.
CREATE FUNCTION snowflake_internal.column_layout(target oid, target_column name)
    RETURNS @extschema@.snowflake_layout LANGUAGE sql STABLE STRICT
    RETURN coalesce((SELECT layout
                     FROM column_defaults(target, target_column)
                     WHERE layout IS NOT NULL
                     ORDER BY relid <> target, relid LIMIT 1),
                    decoding_layout((SELECT relnamespace FROM pg_class WHERE oid = target)));

-- For an object with no layout of its own: the only one in use in the database, or NULL if none is.
CREATE FUNCTION snowflake_internal.only_layout(subject text)
    RETURNS @extschema@.snowflake_layout LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    layouts CONSTANT text[] := layouts_in_use();
BEGIN
    IF cardinality(layouts) > 1 THEN
        RAISE 'the layout of % is unknown', subject
            USING ERRCODE = 'object_not_in_prerequisite_state',
                DETAIL = 'It has none of its own, and several are in use in this database.',
                HINT = 'Call this again, and name the layout. The view snowflake_columns shows those of the columns.';
    END IF;
    RETURN layouts[1];
END
$$;

-- The greatest id from "low" to "high", in a table and all below it.  With no column, the result is NULL only if
-- there is no row.  It takes a query to reach rows that a foreign table, Citus or TimescaleDB keeps elsewhere.
CREATE FUNCTION snowflake_internal.greatest_id(relid regclass, attname name, low bigint, high bigint)
    RETURNS bigint LANGUAGE plpgsql SET search_path FROM CURRENT SET row_security = off AS $$
DECLARE
    tried record;
BEGIN
    PERFORM FROM pg_class c LEFT JOIN pg_am am ON am.oid = relam
    WHERE c.oid = ANY (ARRAY(SELECT hierarchy(relid)))
      AND (relkind = 'f' OR amhandler <> 'heap_tableam_handler'::regproc
           OR relnamespace = to_regnamespace('_timescaledb_internal'));
    IF NOT FOUND AND NOT (citus_table(relid)).managed THEN
        RETURN scan_ids(relid, attname, low, high);
    END IF;

    PERFORM refuse_strangers(relatives(relid));
    tried := try(format(CASE WHEN attname IS NULL THEN 'SELECT 0 FROM %s LIMIT 1'
                             ELSE 'SELECT max(%2$I) FROM %1$s WHERE %2$I BETWEEN %3$s AND %4$s' END,
                        relid, attname, low, high));
    IF tried.failure IS NOT NULL THEN
        RAISE 'could not read %: %', relid, tried.failure USING ERRCODE = tried.state;
    END IF;
    RETURN tried.result;
END
$$;

CREATE FUNCTION snowflake_internal.has_rows(relid regclass) RETURNS boolean LANGUAGE sql
    RETURN greatest_id(relid, NULL, 0, 0) IS NOT NULL;

CREATE FUNCTION snowflake_internal.refuse_new_layout(subject text, in_use @extschema@.snowflake_layout)
    RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    RAISE '% has rows, and uses another layout', subject
        USING ERRCODE = 'object_not_in_prerequisite_state',
            DETAIL = format('It uses %L. Its ids would decode wrongly, and new ones could equal them.', in_use),
            HINT = 'Leave the layout out to keep that one, or pass force => true to change it.';
END
$$;

CREATE FUNCTION snowflake_internal.refuse_misreading(namespace regnamespace, bound @extschema@.snowflake_layout,
        subject text, own @extschema@.snowflake_layout)
    RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    RAISE 'the functions of schema % would misread the ids in %', namespace, subject
        USING ERRCODE = 'object_not_in_prerequisite_state',
            DETAIL = format('They would have the layout %L, and the column %s.',
                            bound, coalesce(quote_literal(own::text), 'has an id that this puts in the future')),
            HINT = 'Give them one layout, move the table with ALTER TABLE ... SET SCHEMA, or pass force => true.';
END
$$;

-- Refuses an id that would move all new ones ahead of the clock.  Role 0 is PUBLIC, which has no right to do that.
CREATE FUNCTION snowflake_internal.check_no_lead(subject text, id bigint, layout @extschema@.snowflake_layout)
    RETURNS void LANGUAGE plpgsql STRICT SET search_path FROM CURRENT AS $$
BEGIN
    IF NOT may_move_ids(0, time_of(id, layout)) THEN
        RAISE '% has an id that is ahead of the clock', subject
            USING ERRCODE = 'object_not_in_prerequisite_state',
                DETAIL = format('It is %s. Every new id in this database would be stamped after %s.',
                                id, time_of(id, layout)),
                HINT = format('Correct that id or the layout. If both are right, first run SELECT %s.',
                              exact_call('snowflake_advance', format('%L::bigint', id), layout, 'false'));
    END IF;
END
$$;

-- Nothing tells the layout of ids that another generator made, so it is not guessed.
CREATE FUNCTION snowflake_internal.check_only_counted(relid regclass, attname name, guess @extschema@.snowflake_layout)
    RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    id CONSTANT bigint := coalesce(greatest_id(relid, attname, counted_end(guess), 9223372036854775807),
                                   greatest_id(relid, attname, -9223372036854775808, -counted_end(guess)));
BEGIN
    IF id IS NOT NULL THEN
        RAISE 'the layout of %.% is unknown', relid, quote_ident(attname)
            USING ERRCODE = 'object_not_in_prerequisite_state',
                DETAIL = format('It holds %s, which is too large for a count, and no DEFAULT of ours made it.', id),
                HINT = 'Call this again, and name the layout that made its ids.';
    END IF;
END
$$;

CREATE FUNCTION snowflake_internal.warn_of_lead(id bigint, layout @extschema@.snowflake_layout)
    RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    IF id > id_from_now('5 seconds', layout) THEN
        RAISE WARNING 'an old id is ahead of the clock, and every new id in this database will be stamped after it'
            USING DETAIL = format('Id %s is stamped %s. A rollback does not undo the advance.',
                                  id, time_of(id, layout)),
                HINT = 'If that id or the layout is a mistake, correct it first, or afterwards run snowflake_rewind().';
    END IF;
END
$$;

-- The id in a column to advance past.  One that is ahead of the clock takes force.  Even so it is passed over in a
-- table that is not the job's own, unless the owners of that table and of those below it may advance.
CREATE FUNCTION snowflake_internal.highest_id(relid regclass, attname name, layout @extschema@.snowflake_layout,
        force boolean, is_own boolean)
    RETURNS bigint LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    lowest CONSTANT bigint := first_id('-infinity', layout);
    subject CONSTANT text := format('column %s.%I', relid, attname);
    risk CONSTANT text := 'New ids would be smaller, and could run into it one day.';
    highest bigint := greatest_id(relid, attname, lowest, 9223372036854775807);
BEGIN
    IF highest > id_from_now('1 day', layout) THEN
        IF NOT force THEN
            RAISE '% holds %, which decodes more than a day into the future', subject, highest
                USING ERRCODE = 'invalid_parameter_value', DETAIL = risk,
                    HINT = 'Name the layout that made the existing ids, or one with an earlier epoch.';
        END IF;
        RAISE WARNING '% holds %, which decodes more than a day into the future', subject, highest USING DETAIL = risk;
        highest := greatest_id(relid, attname, lowest, id_from_now('1 day', layout));
    END IF;

    PERFORM check_no_lead(subject, highest, layout) WHERE NOT force;
    IF is_own OR NOT EXISTS (SELECT FROM hierarchy(relid) member
                             WHERE NOT may_move_ids(owner_of(member), time_of(highest, layout)))
    THEN
        RETURN highest;
    END IF;
    RAISE WARNING '% holds %, which is ahead of the clock, and is passed over', subject, highest USING DETAIL = risk;
    RETURN greatest_id(relid, attname, lowest, id_from_now('5 seconds', layout));
END
$$;

-- The presets that a new id can be recognised by: leaf's ids are twitter's, and baidu's time has run out.
CREATE FUNCTION snowflake_internal.presets() RETURNS @extschema@.snowflake_layout[] LANGUAGE sql IMMUTABLE
    RETURN '{instagram,twitter,discord,pgedge,tsid,sonyflake,mastodon,js53}'::@extschema@.snowflake_layout[];

-- Calls an old generator, and returns its id if the new ones must get past that.  If the call fails here, the
-- greatest stored id is judged instead.  A generator that only counts fits any layout.
CREATE FUNCTION snowflake_internal.sample_generator(call text, stored_id bigint, layout @extschema@.snowflake_layout,
        force boolean)
    RETURNS bigint LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    tried CONSTANT record := try(format('SELECT (%s)::bigint', call));
    id CONSTANT bigint := coalesce(tried.result::bigint, stored_id);
    -- A generator may read the time at which its transaction began.
    is_fresh CONSTANT boolean := id >= first_id(now() - interval '1 min', layout);
    stamp timestamptz;
    guess text;
BEGIN
    IF tried.failure IS NOT NULL THEN
        RAISE WARNING 'only the stored ids of % are checked, since calling it fails: %', call, tried.failure
            USING HINT = 'If it relies on the search_path, give the function one of its own with ALTER FUNCTION.';
    END IF;
    IF id BETWEEN first_id('-infinity', layout) AND last_id((layout_info(layout)).last_ts, layout) THEN
        stamp := time_of(id, layout);
    END IF;

    IF stamp - clock_timestamp() BETWEEN '-1 day' AND '1 day' AND (is_fresh OR force OR tried.failure IS NOT NULL) THEN
        PERFORM check_no_lead(call, id, layout) WHERE NOT force;
        RETURN id;
    ELSIF force OR id IS NULL OR id BETWEEN 0 AND counted_end(layout) THEN
        RETURN NULL;
    END IF;

    -- An id that was made just now gives its layout away.
    SELECT coalesce(' It fits ' || string_agg(quote_literal(preset::text), ' and ') || '.',
                    ' If it has the widths of this one, its epoch is about '
                    || to_char(clock_timestamp() AT TIME ZONE 'UTC' - (stamp - (layout_info(layout)).epoch),
                               'YYYY-MM-DD"T"HH24:MI:SS"Z."')) INTO guess
    FROM unnest(presets()) preset
    WHERE id BETWEEN id_from_now('-1 min', preset) AND id_from_now('1 min', preset)
    HAVING tried.failure IS NULL;
    RAISE 'the ids of % do not fit the layout %', call, quote_literal(layout::text)
        USING ERRCODE = 'invalid_parameter_value',
            DETAIL = format('Its latest is %s, which %s.', id,
                            coalesce('decodes to ' || stamp, 'the layout cannot hold')),
            HINT = concat('Name its layout, or pass force => true.', guess);
END
$$;
