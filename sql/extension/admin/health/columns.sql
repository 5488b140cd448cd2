-- The findings of snowflake_health for the columns that generate ids.  "g" is always such a column.

-- What reads other times in the column's ids than its DEFAULT puts there.  Each remedy ends where a layout is to be
-- named.
CREATE OR REPLACE FUNCTION snowflake_internal.rival_layouts(g generating)
    RETURNS TABLE (reader text, remedy text, layout @extschema@.snowflake_layout)
    LANGUAGE sql STABLE PARALLEL RESTRICTED ROWS 1
BEGIN ATOMIC
    SELECT *
    FROM (
        -- Binding the extension's own schema gives it a next_id(), but leaves its decoders at the default layout.
        SELECT format('schema %s', g.relnamespace::regnamespace),
            format('ALTER TABLE %s SET SCHEMA to one that is bound to', g.relid::regclass),
            CASE WHEN g.relnamespace <> extension_schema() THEN decoding_layout(g.relnamespace)
            ELSE (SELECT 'instagram'::@extschema@.snowflake_layout
                  FROM pg_proc
                  WHERE oid = g.wrapper AND proname = 'next_id' AND pronamespace = g.relnamespace)
            END
        WHERE NOT g.relispartition
        UNION ALL
        SELECT format('the DEFAULT of %s', inhparent::regclass),
            format('ALTER TABLE ONLY %s ALTER %I SET DEFAULT with', inhparent::regclass, g.attname),
            (inspect_default((
                SELECT adbin
                FROM pg_attrdef
                WHERE adrelid = inhparent
                  AND adnum = (SELECT attnum FROM pg_attribute WHERE attrelid = inhparent AND attname = g.attname)
            ))).layout
        FROM pg_inherits
        WHERE inhrelid = g.relid
        UNION ALL
        SELECT reader, dropping || ', and create it again with', rival_layout(expression, g.attnum, g.layout)
        FROM (
            SELECT format('index %s', indexrelid::regclass), format('DROP INDEX %s', indexrelid::regclass), expression
            FROM pg_index, LATERAL (VALUES (indexprs), (indpred)) part (expression)
            WHERE indrelid = g.relid AND expression IS NOT NULL
              AND NOT (SELECT relispartition FROM pg_class WHERE oid = indexrelid)
            UNION ALL
            SELECT format('constraint %I', conname),
                format('ALTER TABLE %s DROP CONSTRAINT %I', g.relid::regclass, conname), conbin
            FROM pg_constraint
            WHERE conrelid = g.relid AND conislocal AND contype = 'c'
            UNION ALL
            SELECT format('column %I', attname), format('ALTER TABLE %s DROP %I', g.relid::regclass, attname), adbin
            FROM pg_attrdef,
                LATERAL (SELECT attname FROM pg_attribute WHERE attrelid = adrelid AND attnum = adnum OFFSET 0) a
            WHERE adrelid = g.relid AND NOT g.relispartition
            UNION ALL
            SELECT 'the partition key', format('ALTER TABLE %s RENAME to another name', g.relid::regclass), partexprs
            FROM pg_partitioned_table
            WHERE partrelid = g.relid
        ) stored (reader, dropping, expression)
    ) found (reader, remedy, layout)
    WHERE first_id(now(), layout) <> first_id(now(), g.layout);
END;

-- What to run for a layout that lasts twice as long, and keeps the ids.  It takes one more bit for the time, or if
-- there is none to spare, the sign bit.  "shard" is SQL.
CREATE OR REPLACE FUNCTION snowflake_internal.prolonging_hint(g generating, shard text) RETURNS text
    LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT CASE
        WHEN unsigned THEN
            format('Run ALTER TABLE %s ADD a column with a later epoch, and move the key to it.', g.relid::regclass)
        WHEN bits < 63 THEN
            format('Run %s. %s', adopt_call(g, shard || '::bigint', longer, 'force => true'), how_to_decode)
        ELSE
            format('Run ALTER TABLE %s ALTER %2$I TYPE bigint USING %2$I::bigint # (1::bigint << 63), '
                   'ALTER %2$I SET DEFAULT %3$s.next_id(%4$s, %5$s), which changes every id: '
                   'convert each copy of them alike. %6$s',
                   g.relid::regclass, g.attname, extension_schema(), shard, longer, how_to_decode)
    END
    FROM layout_info(g.layout),
        LATERAL (SELECT time_bits + shard_bits + sequence_bits AS bits) width,
        layout_literal(concat(regexp_replace(g.layout::text, ', time=[0-9]+', ''),
                              ', time=', time_bits + (bits < 64)::integer,
                              CASE WHEN bits >= 63 THEN ', unsigned' END)) longer,
        LATERAL (
            SELECT CASE WHEN decoding_layout(g.relnamespace) IS NULL THEN 'Decode them with that layout.'
            ELSE format('In the same transaction, do so for each table of its schema, and then run '
                        'SELECT %s.snowflake_bind_schema(%L::name, %s::bigint, %s, force => true).',
                        extension_schema(), (SELECT nspname FROM pg_namespace WHERE oid = g.relnamespace),
                        coalesce(schema_shard(g.relnamespace)::text, shard), longer)
            END
        ) advice (how_to_decode);
END;

-- Each arm of the UNION is one finding.  Most leave out partitions, which would repeat their parent's finding.
CREATE OR REPLACE FUNCTION snowflake_internal.column_health() RETURNS SETOF finding
    LANGUAGE sql SET search_path FROM CURRENT SET jit = off
BEGIN ATOMIC
    SELECT severity, format('%s.%I', g.relid::regclass, g.attname), problem, hint
    FROM generating g,
        extension_schema() home,
        LATERAL (SELECT CASE WHEN g.shard IS NULL OR g.calls_current_shard THEN home || '.current_shard()'
                        ELSE g.shard::text END) own (shard_sql),
        LATERAL (
            SELECT 'error', problem,
                CASE
                    WHEN kind = 'narrow column' AND base_type(g.atttypid) <> ALL ('{int2,int4}'::regtype[]) THEN
                        for_owner(g, format('Run ALTER TABLE %s ALTER %I TYPE bigint.', g.relid::regclass, g.attname))
                    WHEN kind IN ('narrow column', 'narrow key') THEN
                        format('Run %s to widen it.', adopt_call(g, shard_sql || '::bigint'))
                    WHEN kind = 'not allowed' AND g.shard IS NOT NULL THEN
                        format('Run %s for the reason, and what to change.', next_id_call(g.shard, g.layout::text))
                    WHEN kind = 'other schema' THEN
                        format('Run %s.', adopt_call(g, coalesce(schema_shard(g.relnamespace) || '::bigint',
                                                                 'the right shard as a bigint')))
                    WHEN kind = 'not allowed' THEN
                        format('Run TABLE %s.snowflake_shards and SHOW snowflake.allowed_shards. The shard must be a '
                               'whole number that is in both, and the layout must cover it and today.', home)
                    WHEN g.calls_current_shard THEN
                        'Run ALTER SYSTEM SET snowflake.shard to the right shard, or set it where it was set before.'
                    ELSE
                        format('Run %s.', adopt_call(g, 'the right shard as a bigint'))
                END
            FROM column_problems(g)

            UNION ALL
            SELECT CASE WHEN last_ts < now() THEN 'error' ELSE 'warning' END,
                format('its layout %s on %s', CASE WHEN last_ts < now() THEN 'ended' ELSE 'ends' END,
                       to_char(last_ts AT TIME ZONE 'UTC', 'YYYY-MM-DD')),
                for_owner(g, prolonging_hint(g, shard_sql))
            FROM layout_info(g.layout)
            WHERE last_ts < now() + '1 year'
              AND NOT (g.relispartition AND EXISTS (
                  SELECT
                  FROM pg_inherits JOIN pg_attribute ON attrelid = inhparent
                  WHERE inhrelid = g.relid AND attname = g.attname AND atthasdef))

            UNION ALL
            SELECT 'error',
                format('its layout does not begin until %s', to_char(epoch AT TIME ZONE 'UTC', 'YYYY-MM-DD')),
                format('Run %s.', adopt_call(g, shard_sql || '::bigint', layout_literal('one with an earlier epoch')))
            FROM layout_info(g.layout)
            WHERE epoch > now() AND NOT g.relispartition

            UNION ALL
            SELECT 'error',
                format('its DEFAULT has the layout %L, and %s has %L', g.layout, reader, r.layout),
                for_owner(g, concat(
                    format('Run %s the layout %L.', remedy, g.layout),
                    CASE WHEN reader ~ '^(schema|the DEFAULT)' THEN
                        format(' Or if it has no rows, run %s.',
                               adopt_call(g, shard_sql || '::bigint', layout_literal(r.layout::text)))
                    END))
            FROM rival_layouts(g) r

            -- The reader need have no shard if the roles that write have their own.
            UNION ALL
            SELECT 'error',
                'its DEFAULT calls current_shard(), which has no value',
                format('Run SELECT %s.current_shard() for the reason, and what to set.', home)
            WHERE g.calls_current_shard AND NOT g.relispartition AND own_shard() IS NULL
              AND NOT EXISTS (SELECT
                              FROM pg_db_role_setting, unnest(setconfig) setting
                              WHERE setting ~* '^snowflake[.]shard='
                                AND setdatabase IN (0, (SELECT oid FROM pg_database WHERE datname = current_database()))
                                AND setrole IN (SELECT oid FROM pg_roles WHERE rolcanlogin))

            UNION ALL
            SELECT * FROM citus_findings(g)

            UNION ALL
            SELECT * FROM partition_findings(g)
        ) found (severity, problem, hint)
    WHERE NOT pg_is_other_temp_schema(g.relnamespace);
END;
