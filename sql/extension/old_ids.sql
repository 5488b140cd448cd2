-- The ids that were made before: whether they fit a layout, and which one to get past.

-- Each table of a hierarchy is read as its own owner, since planning runs that owner's code.
CREATE FUNCTION snowflake_internal.greatest_of(relid regclass, value text, clauses text, path snowflake_internal.path)
    RETURNS bigint LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET row_security = off
AS $$
DECLARE
    part record;
    result bigint;
BEGIN
    FOR part IN
        SELECT member, c.relowner, format('SELECT %s::bigint FROM ONLY %s %s', value, member, clauses) AS query
        FROM snowflake_internal.hierarchy(relid) member JOIN pg_class c ON c.oid = member
        WHERE c.relkind <> 'p' AND NOT pg_is_other_temp_schema(c.relnamespace)
    LOOP
        IF row_security_active(part.member) THEN
            -- Its owner lifts FORCE for one query, and takes that back.
            BEGIN
                PERFORM snowflake_internal.run(format('ALTER TABLE ONLY %s NO FORCE ROW LEVEL SECURITY', part.member), part.relowner, path);
                result := greatest(result, snowflake_internal.run(part.query, part.relowner, path));
                RAISE SQLSTATE 'SNOW0';
            EXCEPTION WHEN SQLSTATE 'SNOW0' THEN
            END;
        ELSE
            result := greatest(result, snowflake_internal.run(part.query, part.relowner, path));
        END IF;
    END LOOP;
    RETURN result;
END
$$;
COMMENT ON FUNCTION snowflake_internal.greatest_of IS 'internal: the largest result of a query on a table and on each below it';

CREATE FUNCTION snowflake_internal.has_rows(relid regclass, path snowflake_internal.path) RETURNS boolean
    LANGUAGE sql RETURN snowflake_internal.greatest_of(relid, '1', 'LIMIT 1', path) IS NOT NULL;
COMMENT ON FUNCTION snowflake_internal.has_rows IS 'internal: whether a table, or one below it, has a row';

CREATE FUNCTION snowflake_internal.refuse_new_layout(subject text, in_use @extschema@.snowflake_layout)
    RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RAISE object_not_in_prerequisite_state USING
        MESSAGE = format('%s has rows, and uses another layout', subject),
        DETAIL = format('It uses %L. Its ids would decode wrongly, and new ones could equal them.', in_use),
        HINT = 'Leave the layout out to keep that one, or pass force => true to change it.';
END
$$;
COMMENT ON FUNCTION snowflake_internal.refuse_new_layout IS 'internal: the error for a change of layout';

CREATE FUNCTION snowflake_internal.highest_id(relid regclass, attname name, layout @extschema@.snowflake_layout, force boolean,
        path snowflake_internal.path)
    RETURNS bigint LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    aggregate CONSTANT text := format('pg_catalog.max(%I)', attname);
    ceiling CONSTANT bigint := snowflake_internal.last_id(clock_timestamp() + interval '1 day', layout);
    highest bigint := snowflake_internal.greatest_of(relid, aggregate, '', path);
    problem CONSTANT text := format('column %s.%I holds %s, which decodes more than a day into the future', relid, attname, highest);
    consequence CONSTANT text := 'New ids would be smaller, and could run into it one day.';
BEGIN
    IF highest > ceiling AND NOT force THEN
        RAISE invalid_parameter_value USING MESSAGE = problem, DETAIL = consequence,
            HINT = 'Name the layout that made the existing ids, or one with an earlier epoch.';
    ELSIF highest > ceiling THEN
        RAISE WARNING USING MESSAGE = problem, DETAIL = consequence;
        highest := snowflake_internal.greatest_of(relid, aggregate, format('WHERE %I OPERATOR(pg_catalog.<=) %s', attname, ceiling), path);
    END IF;
    RETURN CASE WHEN highest >= snowflake_internal.first_id('-infinity', layout) THEN highest END;
END
$$;
COMMENT ON FUNCTION snowflake_internal.highest_id IS 'internal: the largest id in a column that it is safe to advance past';

CREATE FUNCTION snowflake_internal.source_of(proc pg_proc) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE RETURN coalesce(pg_get_function_sqlbody(proc.oid), proc.prosrc);
COMMENT ON FUNCTION snowflake_internal.source_of IS 'internal: the body of a function, however it was written';

-- By names, as a body in quotes records no dependencies.  A function in C may do anything.
CREATE FUNCTION snowflake_internal.reads_clock(source text) RETURNS boolean
    LANGUAGE sql STABLE STRICT PARALLEL SAFE SET jit = off SET search_path = pg_catalog, pg_temp
AS $$
    WITH RECURSIVE reached (code) AS (
        SELECT source COLLATE "C"
        UNION
        SELECT CASE WHEN p.probin IS NOT NULL AND p.provolatile = 'v' THEN 'now()' ELSE snowflake_internal.source_of(p) END
        FROM reached, regexp_matches(code, E'(\\w+)"?\\s*[(]', 'g') called,
            LATERAL (SELECT * FROM pg_proc WHERE proname IN (called[1]::name, lower(called[1])::name) AND oid >= 16384 OFFSET 0) p)
    SELECT EXISTS (SELECT FROM reached WHERE code ~* E'\\m((clock|statement|transaction|current)_timestamp|localtimestamp|timeofday|now)\\M')
$$;
COMMENT ON FUNCTION snowflake_internal.reads_clock IS 'internal: whether code, or what it seems to call, may read the time';

CREATE FUNCTION snowflake_internal.presets_that_fit(fresh_id bigint) RETURNS text
    LANGUAGE sql
    RETURN (SELECT string_agg(quote_literal(preset::text), ' and ')
            FROM unnest('{instagram,twitter,discord,pgedge,tsid,sonyflake,mastodon,js53}'::@extschema@.snowflake_layout[]) preset
            WHERE fresh_id BETWEEN snowflake_internal.first_id(clock_timestamp() - '1 min'::interval, preset)
                               AND snowflake_internal.last_id(clock_timestamp() + '1 min'::interval, preset));
COMMENT ON FUNCTION snowflake_internal.presets_that_fit IS 'internal: the presets in which an id is stamped about now';

-- A generator that only counts fits any layout, and is not run.
CREATE FUNCTION snowflake_internal.sample_old_generator(call text, source text, owner oid, layout @extschema@.snowflake_layout,
        force boolean, path snowflake_internal.path)
    RETURNS bigint LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    info CONSTANT record := snowflake_internal.layout_info(layout);
    tried record;
    id bigint;
    stamp timestamptz;
BEGIN
    IF NOT snowflake_internal.reads_clock(source) THEN
        RETURN NULL;
    END IF;
    tried := snowflake_internal.try(format('SELECT (%s)::bigint::text', call), owner, path);
    IF tried.failure IS NOT NULL THEN
        RAISE WARNING 'could not check that the ids of % fit the layout: %', call, tried.failure
            USING HINT = 'Check that get_ts() of its newest id, with this layout, gives the time at which it was made.';
    END IF;

    id := tried.result;
    IF id BETWEEN snowflake_internal.first_id('-infinity', layout) AND snowflake_internal.last_id(info.last_ts, layout) THEN
        stamp := (snowflake_internal.bound_decode_id(id, layout)).ts;
    END IF;
    IF stamp - clock_timestamp() BETWEEN '-1 day' AND '1 day' THEN
        RETURN id;
    ELSIF id NOT BETWEEN 0 AND 2147483647 AND NOT force THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('the ids of %s do not fit the layout %L', call, layout),
            DETAIL = format('It has just made %s, which %s.', id, coalesce('decodes to ' || date(stamp), 'the layout cannot hold')),
            HINT = concat('Name its layout, or pass force => true.', coalesce(
                ' It fits ' || snowflake_internal.presets_that_fit(id) || '.',
                ' If it has the widths of this one, its epoch is about '
                || to_char(clock_timestamp() AT TIME ZONE 'UTC' - (stamp - info.epoch), 'YYYY-MM-DD"T"HH24:MI:SS"Z."')));
    END IF;
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION snowflake_internal.sample_old_generator IS 'internal: an id that the old generator makes now, if that must be got past';

CREATE FUNCTION snowflake_internal.warn_of_lead(id bigint, layout @extschema@.snowflake_layout)
    RETURNS void LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF id > snowflake_internal.last_id(clock_timestamp() + interval '5 seconds', layout) THEN
        RAISE WARNING 'an old id is ahead of the clock, and every new id in this database will be stamped after it' USING
            DETAIL = format('Id %s is stamped %s. A rollback does not undo the advance.', id, (snowflake_internal.bound_decode_id(id, layout)).ts),
            HINT = 'If that id or the layout is a mistake, correct it first, or afterwards run snowflake_rewind().';
    END IF;
END
$$;
COMMENT ON FUNCTION snowflake_internal.warn_of_lead IS 'internal: announces an advance that will show in the times of new ids';

CREATE FUNCTION snowflake_internal.check_permitted(shard integer) RETURNS void
    AS 'MODULE_PATHNAME', 'snowflake_check_permitted' LANGUAGE C STABLE STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION snowflake_internal.check_permitted IS 'internal: raises the error that generating for a shard would';
