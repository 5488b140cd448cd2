-- What the hints of snowflake_health are made of.  "g" is always a column that generates ids.
--
-- A superuser will paste the hints.  So each call in one gives its arguments in their exact types, which no overload
-- can match better.  And a remedy that runs a table's code, or that uses force, goes through for_owner().

-- The statement that adopts the column.  The snowflake_adopt that has "force" takes a name, and the other a text.
CREATE OR REPLACE FUNCTION snowflake_internal.adopt_call(g generating, VARIADIC rest text[]) RETURNS text
    LANGUAGE sql STABLE
    RETURN format('SELECT %s.snowflake_adopt(%L::regclass, %L::%s%s)',
                  extension_schema(), g.relid::regclass, g.attname,
                  CASE WHEN 'force => true' = ANY (rest) THEN 'name' ELSE 'text' END,
                  ', ' || nullif(array_to_string(rest, ', '), ''));

CREATE OR REPLACE FUNCTION snowflake_internal.layout_literal(layout text) RETURNS text
    LANGUAGE sql STABLE
    RETURN format('%L::%s.snowflake_layout', layout, extension_schema());

-- A call that shows the generator's own error.  It names a layout, as an omitted one may be an error too.
CREATE FUNCTION snowflake_internal.next_id_call(shard integer, layout text) RETURNS text
    LANGUAGE sql STABLE
    RETURN format('SELECT %s.next_id(%s, %s)',
                  extension_schema(), shard, layout_literal(coalesce(layout, 'instagram')));

-- Shows a remedy only if the owner of each table that it touches has the reader's rights anyway.
CREATE OR REPLACE FUNCTION snowflake_internal.for_owner(g generating, remedy text) RETURNS text
    LANGUAGE sql STABLE
    RETURN coalesce(
        'The remedy is for the owner of '
            || strangers(ARRAY(SELECT unnest(relatives(relid)) FROM linked_columns(g.relid, g.attnum, upward => true)))
            || ', who sees it in this view. Another role would run that owner''s code.',
        remedy);
