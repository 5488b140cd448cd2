-- The findings of snowflake_health whose hints call our functions.
--
-- A superuser will paste these.  So each call gives its arguments in their exact types, which no
-- overload can match better.  And a remedy that runs a table's code, or that uses force, is shown
-- only to a reader whose rights the table's owner has anyway.

CREATE FUNCTION snowflake_internal.adopt_call(g generating, VARIADIC rest text[]) RETURNS text
    LANGUAGE sql STABLE
    RETURN format('SELECT %s.snowflake_adopt(%L::regclass, %L::%s%s)', extension_schema(), g.relid::regclass, g.attname,
                  CASE WHEN 'force => true' = ANY (rest) THEN 'name' ELSE 'text' END,
                  ', ' || nullif(array_to_string(rest, ', '), ''));

CREATE FUNCTION snowflake_internal.layout_literal(layout text) RETURNS text LANGUAGE sql STABLE
    RETURN format('%L::%s.snowflake_layout', layout, extension_schema());

CREATE FUNCTION snowflake_internal.for_owner(g generating, remedy text) RETURNS text LANGUAGE sql STABLE
    RETURN coalesce(
        'The remedy is for the owner of ' || strangers(ARRAY(
            SELECT unnest(family(relid)) FROM linked_columns(g.relid, g.attnum, true)))
        || ', who sees it in this view. Another role would run that owner''s code.', remedy);

CREATE OR REPLACE FUNCTION snowflake_internal.generator_health() RETURNS SETOF snowflake_internal.finding
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    home CONSTANT regnamespace := snowflake_internal.extension_schema();
    horizon CONSTANT text := format('%s.snowflake_horizon', home);
BEGIN
    RETURN QUERY
    SELECT 'warning', 'generator', format('new ids lead the clock by %s', date_trunc('second', lead)),
        format('Correct the clock if it is behind, or wait. If it had run far ahead and no row keeps an id from then, run SELECT %s.snowflake_rewind() on the primary.', home)
    FROM snowflake_internal.unexplained_lead() lead WHERE lead IS NOT NULL
    UNION ALL
    SELECT 'error', 'generator', 'this database is a copy, and holds no shard',
        format('Run SELECT %s.snowflake_claim(''its shards''::text, after => ''a time past the last id of its source''::timestamptz), '
               'or with force => true for shards that no other database uses.', home)
    WHERE snowflake_internal.is_unclaimed_copy()
    UNION ALL
    SELECT 'warning', horizon, 'the sequence is in a replication set of pglogical',
        format('Run SELECT pglogical.replication_set_remove_sequence(set_name, %L) for that set.', horizon)
    WHERE snowflake_internal.pglogical_has_horizon()
    UNION ALL
    SELECT 'warning', horizon, format('the sequence is in publication %I', pubname),
        format('Run DROP PUBLICATION %I, and create it again without ALL SEQUENCES.', pubname)
    FROM pg_publication p WHERE to_jsonb(p) ->> 'puballsequences' = 'true';
EXCEPTION WHEN undefined_table OR object_not_in_prerequisite_state OR data_corrupted THEN
    RETURN NEXT ROW('error'::text, 'generator'::text, SQLERRM, format('Run SELECT %s.next_id(0) for the details, and undo what was done to that relation.', home));
END
$$;
COMMENT ON FUNCTION snowflake_internal.generator_health IS 'internal: what is wrong with the horizon and the claims';

-- Release 1.0 bound no min_id, and a change of layout leaves a function that something relies on.
CREATE OR REPLACE FUNCTION snowflake_internal.half_bound_schemas() RETURNS SETOF finding
    LANGUAGE sql STABLE SET search_path FROM CURRENT SET jit = off
BEGIN ATOMIC
    SELECT 'error', format('schema %s', pronamespace::regnamespace),
        format('its next_id() has the layout %L, but its %s does not', layout, name),
        format('Run SELECT %s.snowflake_bind_schema(%L::text%s).', extension_schema(),
               (SELECT nspname FROM pg_namespace WHERE oid = pronamespace),
               CASE WHEN NOT calls_current_shard THEN ', ' || shard || '::bigint' END)
    FROM pg_proc generator, inspect_default(prosqlbody),
        (VALUES ('min_id'::name, '1184'::oidvector), ('get_ts', '20')) wanted (name, types)
    WHERE proname = 'next_id' AND pronargs = 0 AND pronamespace <> extension_schema()
      AND layout::text <> (
        SELECT CASE count(*) WHEN 0 THEN 'instagram' ELSE min(layout_constant(prosqlbody)::text) END
        FROM pg_proc WHERE (proname, proargtypes, pronamespace) = (name, types, generator.pronamespace));
END;
COMMENT ON FUNCTION snowflake_internal.half_bound_schemas IS 'internal: the schemas where a call can fall back to another layout';

-- What to run for a layout that lasts twice as long, and keeps the ids.
CREATE OR REPLACE FUNCTION snowflake_internal.prolonging_hint(g generating, shard text) RETURNS text
    LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT CASE
        WHEN unsigned THEN
            format('Run ALTER TABLE %s ADD a column with a later epoch, and move the key to it.', g.relid::regclass)
        WHEN bits < 63 THEN
            format('Run %s.', adopt_call(g, shard || '::bigint', longer, 'force => true')) || decoding
        ELSE
            format('Run ALTER TABLE %s ALTER %2$I TYPE bigint USING %2$I::bigint # (1::bigint << 63), ALTER %2$I SET DEFAULT '
                   '%3$s.next_id(%4$s, %5$s), which changes every id: convert each copy of them alike.',
                   g.relid::regclass, g.attname, extension_schema(), shard, longer) || decoding END
    FROM layout_info(g.layout),
        LATERAL (SELECT time_bits + shard_bits + sequence_bits) widths (bits),
        layout_literal(concat(regexp_replace(g.layout::text, ', time=[0-9]+', ''),
                              ', time=', time_bits + (bits < 64)::integer,
                              CASE WHEN bits >= 63 THEN ', unsigned' END)) longer,
        concat(CASE WHEN decoding_layout(g.relnamespace) IS NULL THEN ' Decode them with that layout.' ELSE format(
            ' In the same transaction, do so for each table of its schema, and then run '
            'SELECT %s.snowflake_bind_schema(%L::name, %s::bigint, %s, force => true).',
            extension_schema(), (SELECT nspname FROM pg_namespace WHERE oid = g.relnamespace),
            coalesce(schema_shard(g.relnamespace)::text, shard), longer) END) decoding;
END;
COMMENT ON FUNCTION snowflake_internal.prolonging_hint IS 'internal: the hint for a layout that is running out';

CREATE OR REPLACE FUNCTION snowflake_internal.column_health() RETURNS SETOF finding
    LANGUAGE sql SET search_path FROM CURRENT SET jit = off
BEGIN ATOMIC
    SELECT severity, format('%s.%I', g.relid::regclass, g.attname), problem, hint
    FROM generating g, extension_schema() home,
    LATERAL (SELECT CASE WHEN g.shard IS NULL OR g.calls_current_shard THEN home || '.current_shard()'
                    ELSE g.shard::text END) own (shard_sql),
    LATERAL (
        SELECT 'error', problem, CASE
            WHEN kind = '1 narrow' AND base_type(g.atttypid) <> ALL ('{int2,int4}'::regtype[]) THEN
                for_owner(g, format('Run ALTER TABLE %s ALTER %I TYPE bigint.', g.relid::regclass, g.attname))
            WHEN kind ~ 'narrow' THEN
                format('Run %s to widen it.', adopt_call(g, shard_sql || '::bigint'))
            WHEN kind ~ 'not allowed' THEN
                format('Run SELECT %s.next_id(%s) for the reason, and what to change.', home, g.shard)
            WHEN g.calls_current_shard AND kind !~ 'schema' THEN
                'Run ALTER SYSTEM SET snowflake.shard to the right shard, or set it where it was set before.'
            ELSE format('Run %s.', adopt_call(g, coalesce(
                CASE WHEN kind ~ 'schema' THEN schema_shard(g.relnamespace) || '::bigint' END,
                'the right shard as a bigint'))) END
        FROM column_problems(g)
        UNION ALL
        SELECT CASE WHEN last_ts < now() THEN 'error' ELSE 'warning' END,
            format('its layout %s on %s', CASE WHEN last_ts < now() THEN 'ended' ELSE 'ends' END,
                   to_char(last_ts AT TIME ZONE 'UTC', 'YYYY-MM-DD')),
            for_owner(g, prolonging_hint(g, shard_sql))
        FROM layout_info(g.layout)
        WHERE last_ts < now() + '1 year' AND NOT (g.relispartition AND EXISTS (
            SELECT FROM pg_inherits JOIN pg_attribute ON attrelid = inhparent
            WHERE inhrelid = g.relid AND attname = g.attname AND atthasdef))
        UNION ALL
        SELECT 'error', format('its layout does not begin until %s', to_char(epoch AT TIME ZONE 'UTC', 'YYYY-MM-DD')),
            format('Run %s.', adopt_call(g, shard_sql || '::bigint', layout_literal('one with an earlier epoch')))
        FROM layout_info(g.layout)
        WHERE epoch > now() AND NOT g.relispartition
        UNION ALL
        SELECT 'error', format('its DEFAULT has the layout %L, and %s has %L', g.layout, reader, r.layout),
            for_owner(g, concat(format('Run %s the layout %L.', remedy, g.layout),
                CASE WHEN reader ~ '^(schema|the DEFAULT)' THEN format(' Or if it has no rows, run %s.',
                    adopt_call(g, shard_sql || '::bigint', layout_literal(r.layout::text))) END))
        FROM rival_layouts(g) r
        UNION ALL
        SELECT 'error', 'its DEFAULT calls current_shard(), which has no value',
            format('Run SELECT %s.current_shard() for the reason, and what to set.', home)
        WHERE g.calls_current_shard AND NOT g.relispartition AND own_shard() IS NULL
          AND NOT EXISTS (SELECT FROM pg_db_role_setting, unnest(setconfig) setting
                          WHERE setrole <> 0 AND setting ~* '^snowflake[.]shard=')
        UNION ALL
        SELECT 'error',
            format('its DEFAULT has the constant shard %s, for which the other Citus nodes cannot generate', g.shard),
            format('Run %s.', adopt_call(g, NULL))
        WHERE CASE WHEN g.shard IS NOT NULL AND NOT g.calls_current_shard AND NOT g.relispartition
              THEN (citus_table(g.relid)).managed END
        UNION ALL
        SELECT CASE WHEN has_default OR starts > now() THEN 'warning' ELSE 'error' END,
            format('no partition by time takes its ids from %s UTC', to_char(starts AT TIME ZONE 'UTC', 'YYYY-MM-DD HH24:MI')),
            CASE WHEN id_range_key(g.relid) = g.attname THEN format(
                'Run SELECT %s.snowflake_maintain_partitions(%L::regclass, %L::interval), '
                'or with the step and time zone of its partitions, and schedule that.', home, g.relid::regclass, '1 day')
            ELSE for_owner(g, format(
                'Run CREATE TABLE a new name PARTITION OF %s FOR VALUES %s, or with wider bounds.%s', g.relid::regclass, bounds,
                CASE WHEN has_default THEN ' Begin after the last row of the DEFAULT partition.' END)) END
        FROM missing_partition(g)
        WHERE g.relkind = 'p'
    ) found (severity, problem, hint)
    WHERE NOT pg_is_other_temp_schema(g.relnamespace);
END;
COMMENT ON FUNCTION snowflake_internal.column_health IS 'internal: what is wrong with the columns that generate ids';
