-- What adopting may break, and no trial shows.  These go by names and source text.

-- The triggers that fire on a column's tables and on those that refer to it, without the copies on partitions.
CREATE FUNCTION snowflake_internal.triggers_near(target oid, id smallint)
    RETURNS TABLE (name text, source text, concerns_id boolean, always_before_insert boolean)
    LANGUAGE sql STABLE STRICT PARALLEL SAFE ROWS 1
BEGIN ATOMIC
    SELECT format('trigger %I on %s', tgname, relid), source, is_own AND tgtype & 4 <> 0 OR snowflake_internal.mentions(source, attname),
        is_own AND tgtype & 7 = 7 AND tgqual IS NULL
    FROM snowflake_internal.linked_columns(target, id, true),
    LATERAL (SELECT tgname, tgfoid, tgtype, tgqual FROM pg_trigger
             WHERE tgrelid = relid AND tgfoid >= 16384 AND tgenabled IN ('O', 'A') AND (tgparentid = 0 OR relid = target) OFFSET 0) t,
    LATERAL (SELECT snowflake_internal.uncommented(prosrc), relid IN (SELECT snowflake_internal.hierarchy(target))
             FROM pg_proc WHERE oid = tgfoid OFFSET 0) code (source, is_own);
END;
COMMENT ON FUNCTION snowflake_internal.triggers_near IS 'internal: the users'' triggers that may see a column''s values';

-- Narrow columns that seem to hold a column's values, with no foreign key to say so.
CREATE FUNCTION snowflake_internal.likely_copies(target oid, id smallint) RETURNS SETOF text
    LANGUAGE sql STABLE STRICT PARALLEL SAFE
BEGIN ATOMIC
    SELECT format('%s.%I', other.oid::regclass, copy.attname)
    FROM pg_class adopted JOIN pg_attribute original ON original.attrelid = adopted.oid AND original.attnum = id,
    LATERAL (SELECT coalesce(string_agg(source, ' '), '') FROM snowflake_internal.triggers_near(target, id) WHERE concerns_id) triggers (source),
    pg_class other JOIN pg_attribute copy ON copy.attrelid = other.oid,
    LATERAL (SELECT translate(lower(copy.attname), '_', ''), translate(lower(original.attname), '_', ''),
                    translate(lower(adopted.relname), '_', '')) plain (copy_name, id_name, table_name)
    WHERE adopted.oid = target AND other.oid >= 16384 AND other.relkind IN ('r', 'p', 'f') AND NOT other.relispartition
      AND copy.attnum > 0 AND snowflake_internal.base_type(copy.atttypid) = ANY ('{int2,int4}'::regtype[]) AND copy.attlen IN (2, 4)
      AND NOT EXISTS (SELECT FROM pg_class WHERE relname = adopted.relname AND relnamespace = other.relnamespace AND oid <> target)
      AND NOT copy.atthasdef AND copy.attidentity = ''
      AND (other.oid, copy.attnum) NOT IN (SELECT relid, attnum FROM snowflake_internal.linked_columns(target, id, true))
      AND NOT EXISTS (SELECT FROM pg_constraint WHERE conrelid = other.oid AND contype = 'f' AND copy.attnum = ANY (conkey))
      AND (
        -- order_id, parent_order_id or ordersId, for orders.id
        EXISTS (SELECT FROM unnest(ARRAY[table_name, regexp_replace(table_name, 's$', ''), regexp_replace(table_name, 'es$', ''),
                                         regexp_replace(table_name, 'ies$', 'y')]) stem
                WHERE length(stem) > 2 AND starts_with(reverse(copy_name), reverse(stem || id_name)) OR copy_name = stem || id_name)
        OR copy_name = id_name AND id_name <> 'id'
        -- any id in orders_history, or in a table that a trigger writes to
        OR copy_name ~ '(id|key|pk|ref)$' AND (
            snowflake_internal.mentions(source, other.relname) AND other.oid NOT IN (SELECT relid FROM snowflake_internal.linked_columns(target, id, true))
            OR starts_with(other.relname, adopted.relname || '_') AND copy_name = id_name));
END;
COMMENT ON FUNCTION snowflake_internal.likely_copies IS 'internal: integer columns whose names suggest that they hold a column''s values';

CREATE FUNCTION snowflake_internal.warn_of_suspects(target regclass, id pg_attribute, uses_current_shard boolean)
    RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
DECLARE
    narrow_types CONSTANT oid[] := '{int2,int4,_int2,_int4}'::regtype[];
    suspects record;
BEGIN
    FOR suspects IN
        WITH linked AS MATERIALIZED (SELECT * FROM snowflake_internal.linked_columns(target, id.attnum, true)),
        widened AS (SELECT * FROM linked WHERE linked.narrow),
        functions AS MATERIALIZED (
            SELECT p.oid, p.prosrc ~* 'lastval' AND relid = target AS reads_lastval,
                prorettype <> 'trigger'::regtype AND (snowflake_internal.mentions(concat(source, ' ', proargnames), attname) OR source ~ '[ .][*]')
                AND (ARRAY[prorettype] || coalesce(proallargtypes, proargtypes::oid[]) && narrow_types
                     OR source ~* E'\\m(int[24]?|integer|smallint)\\M') AS uses_integer
            FROM pg_proc p, linked, snowflake_internal.source_of(p) source
            WHERE p.oid = ANY (ARRAY(
                    SELECT oid FROM pg_proc WHERE oid >= 16384 AND prosrc <> '' AND probin IS NULL AND snowflake_internal.is_users(tableoid, oid)
                    UNION SELECT objid FROM linked, snowflake_internal.dependents('pg_class', relid) WHERE classid = 'pg_proc'::regclass))
              AND (NOT inherited OR relid = target)
              AND CASE WHEN strpos(lower(source), lower((SELECT relname FROM pg_class WHERE oid = relid))) > 0
                  THEN snowflake_internal.names_relation(source, pronamespace, relid) END
        ),
        found (place, name, message, hint) AS (
            SELECT 1, name, '%s may replace the new id, or keep it in an integer', 'Check what it does with the id.'
            FROM (SELECT name FROM snowflake_internal.triggers_near(target, id.attnum) WHERE concerns_id
                  UNION ALL
                  SELECT pg_describe_object(tableoid, oid, 0) FROM pg_rewrite WHERE ev_class = target AND ev_type = '3') code
            UNION ALL
            SELECT 2, oid::regprocedure::text, 'function %s may take or return the id as an integer', 'Change such an argument, variable or result to bigint.'
            FROM functions WHERE uses_integer
            UNION ALL
            SELECT 2, oid::regprocedure::text, 'function %s calls lastval(), which no longer gives the new id', 'Use INSERT ... RETURNING.'
            FROM functions WHERE reads_lastval
            UNION ALL
            SELECT 3, ev_class::regclass::text, 'view %s may cast the id to an integer, or check it', 'Make sure that it takes large ids.'
            FROM snowflake_internal.dependents('pg_class', target) JOIN pg_rewrite r ON (r.tableoid, r.oid) = (classid, objid)
            WHERE refobjsubid = id.attnum AND (ev_action ~ format(':funcid (%s|%s) ', 'int4(int8)'::regprocedure::oid, 'int2(int8)'::regprocedure::oid)
                OR (SELECT reloptions::text ~ 'check_option' FROM pg_class WHERE oid = ev_class))
            UNION ALL
            SELECT 4, copy, 'column %s may hold these ids, and is too narrow for the new ones', 'If it does, change its type to bigint.'
            FROM snowflake_internal.likely_copies(target, id.attnum) copy
            UNION ALL
            SELECT 5, quote_ident(pubname), 'publication %s has a column that is widened',
                'Widen it on each subscriber first, or the subscription stops at the first new id.'
            FROM pg_publication_tables
            WHERE (SELECT oid FROM pg_class WHERE relname = tablename AND relnamespace = quote_ident(schemaname)::regnamespace) IN (SELECT relid FROM widened)
            UNION ALL
            SELECT 6, relid::text, 'foreign table %s is widened only here', 'Widen the column on its server too.'
            FROM widened JOIN pg_class ON oid = relid WHERE relkind = 'f'
            UNION ALL
            SELECT 7, contypid::regtype::text, 'a widened column loses the CHECK of its domain %s', 'If it still applies, add it to the table.'
            FROM widened w JOIN pg_attribute a ON (a.attrelid, a.attnum) = (w.relid, w.attnum) JOIN pg_constraint ON contypid = a.atttypid
            WHERE contype = 'c'
            UNION ALL
            SELECT 8, format('%s.%I', target, id.attname), 'column %s is GENERATED ALWAYS, and will take any value that an INSERT or UPDATE gives',
                'To prevent that, grant INSERT and UPDATE on the other columns only.'
            WHERE id.attidentity = 'a'
            UNION ALL
            SELECT 9, inhparent::regclass::text, 'an INSERT through %s uses the DEFAULT of that table', 'Adopt it too, unless rows go straight to this table.'
            FROM pg_inherits, snowflake_internal.column_defaults(inhparent, id.attname) parent
            WHERE inhrelid = target AND parent.relid = inhparent AND parent.layout IS NULL
            UNION ALL
            SELECT 10, name, '%s is set only for this session or role, and other inserts will fail', 'Set it for the server or the database, or give a shard.'
            FROM pg_settings WHERE uses_current_shard AND name = 'snowflake.shard' AND source IN ('session', 'client', 'user', 'database user')
        )
        SELECT format(message, string_agg(DISTINCT name, ', ')) AS message, hint FROM found GROUP BY place, found.message, hint ORDER BY place, 1
    LOOP
        RAISE WARNING USING MESSAGE = suspects.message, HINT = suspects.hint;
    END LOOP;
END
$$;
COMMENT ON FUNCTION snowflake_internal.warn_of_suspects IS 'internal: the warnings of snowflake_adopt';
