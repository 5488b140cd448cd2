-- The id that adopting and binding have to get past.

-- Each table of the hierarchy is read as its own owner, since planning runs that owner's code.
CREATE FUNCTION snowflake_internal.highest_id(relid regclass, attname name, layout @extschema@.snowflake_layout)
    RETURNS bigint LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp SET row_security = off
AS $$
DECLARE
    highest bigint;
BEGIN
    SELECT max(snowflake_internal.execute_as(c.relowner, format('SELECT max(%I)::bigint FROM ONLY %s', attname, member)))
    INTO highest
    FROM snowflake_internal.hierarchy(relid) member JOIN pg_class c ON c.oid = member
    WHERE c.relkind <> 'p' AND NOT pg_is_other_temp_schema(c.relnamespace);

    IF highest > snowflake_internal.max_id(clock_timestamp() + interval '1 day', layout) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('column %s.%I holds %s, which decodes more than a day into the future', relid, attname, highest),
            DETAIL = 'New ids would be smaller, and could run into it one day.',
            HINT = 'Name the layout that made the existing ids, or one with an earlier epoch.';
    END IF;
    RETURN CASE WHEN highest >= snowflake_internal.min_id('-infinity', layout) THEN highest END;
END
$$;
COMMENT ON FUNCTION snowflake_internal.highest_id IS 'internal: the largest id in a column, if it is safe to advance past';

CREATE FUNCTION snowflake_internal.advance_statement(id bigint, layout @extschema@.snowflake_layout) RETURNS text
    LANGUAGE sql STABLE STRICT PARALLEL SAFE
    RETURN 'SELECT ' || snowflake_internal.exact_call('snowflake_advance', format('%L::bigint', id), layout, 'false');
COMMENT ON FUNCTION snowflake_internal.advance_statement IS 'internal: the statement that advances past an id';

CREATE FUNCTION snowflake_internal.hierarchy(root regclass) RETURNS SETOF regclass
    LANGUAGE sql STABLE STRICT PARALLEL SAFE ROWS 3
BEGIN ATOMIC
    WITH RECURSIVE tree (relid) AS (SELECT root::oid UNION SELECT inhrelid FROM pg_inherits JOIN tree ON inhparent = relid)
    SELECT relid FROM tree;
END;
COMMENT ON FUNCTION snowflake_internal.hierarchy IS 'internal: a table, and all that inherit from it';
