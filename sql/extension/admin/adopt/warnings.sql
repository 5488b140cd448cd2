-- What adopting may break, and no trial shows.

CREATE FUNCTION snowflake_internal.adoption_hazards(target regclass, id pg_attribute,
        uses_current_shard boolean)
    RETURNS TABLE (place integer, name text, message text, hint text)
    LANGUAGE sql STABLE SET search_path FROM CURRENT AS $$
    WITH linked AS MATERIALIZED (SELECT * FROM linked_columns(target, id.attnum, true))
    SELECT 1, pg_describe_object(catalog, oid, 0),
        '%s may replace the new id, keep it in an integer, or look for it with currval()',
        'Check what it does with the id.'
    FROM linked, LATERAL (
        SELECT tableoid, oid FROM pg_trigger
        WHERE tgrelid = relid AND is_users('pg_proc', tgfoid)
          AND tgenabled IN ('O', 'A') AND (tgparentid = 0 OR relid = target)
        UNION ALL
        SELECT tableoid, oid FROM pg_rewrite WHERE ev_class = relid AND ev_type = '3') code (catalog, oid)
    UNION ALL
    SELECT 2, ev_class::regclass::text, 'view %s may cast the id to an integer, or check it',
        'Make sure that it takes large ids.'
    FROM dependents('pg_class', target)
        JOIN pg_rewrite r ON (r.tableoid, r.oid) = (classid, objid)
        JOIN pg_class v ON v.oid = ev_class
    WHERE refobjsubid = id.attnum
      AND ((expression_uses(ev_action)).functions && '{int2(int8),int4(int8)}' OR reloptions::text LIKE '%check_option%')
    UNION ALL
    SELECT 3, quote_ident(pubname), 'publication %s has a column that is widened',
        'Widen it on each subscriber first, or the subscription stops at the first new id.'
    FROM pg_publication_tables
    WHERE format('%I.%I', schemaname, tablename) IN (SELECT relid::text FROM linked WHERE narrow)
    UNION ALL
    SELECT 4, relid::text, 'foreign table %s is widened only here', 'Widen the column on its server too.'
    FROM linked JOIN pg_foreign_table ON ftrelid = relid
    WHERE narrow
    UNION ALL
    SELECT 5, contypid::regtype::text, 'a widened column loses the CHECK of its domain %s',
        'If it still applies, add it to the table.'
    FROM linked l
        JOIN pg_attribute a ON (a.attrelid, a.attnum) = (l.relid, l.attnum)
        JOIN pg_constraint ON contypid = a.atttypid
    WHERE narrow AND contype = 'c'
    UNION ALL
    SELECT 6, format('%s.%I', target, id.attname),
        'column %s is GENERATED ALWAYS, and will take any value that an INSERT or UPDATE gives',
        'To prevent that, grant INSERT and UPDATE on the other columns only.'
    WHERE id.attidentity = 'a'
    UNION ALL
    SELECT 7, inhparent::regclass::text, 'an INSERT through %s uses the DEFAULT of that table',
        'Adopt it too, unless rows go straight to this table.'
    FROM pg_inherits, column_defaults(inhparent, id.attname) parent
    WHERE inhrelid = target AND parent.relid = inhparent AND parent.layout IS NULL
    UNION ALL
    SELECT 8, name, '%s is set only for this session or role, and other inserts will fail',
        'Set it for the server or the database, or give a shard.'
    FROM pg_settings
    WHERE uses_current_shard AND name = 'snowflake.shard' AND source IN ('session', 'client', 'user', 'database user')
$$;
