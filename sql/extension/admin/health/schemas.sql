-- The findings of snowflake_health for bound schemas.

-- Release 1.0 bound no min_id, so a call falls back to ours; and a change of layout leaves a function that something
-- relies on.  Either is an error if next_id() has another layout.  To lack a function of a later release is a warning.
CREATE OR REPLACE FUNCTION snowflake_internal.half_bound_schemas() RETURNS SETOF finding
    LANGUAGE sql STABLE SET search_path FROM CURRENT SET jit = off
BEGIN ATOMIC
    WITH bound AS MATERIALIZED (
        SELECT pronamespace AS namespace, layout, format('schema %s', pronamespace::regnamespace) AS subject,
            format('Run SELECT %s.snowflake_bind_schema(%L::text%s).', extension_schema(),
                   (SELECT nspname FROM pg_namespace WHERE oid = pronamespace),
                   CASE WHEN NOT calls_current_shard THEN ', ' || shard || '::bigint' END) AS hint
        FROM pg_proc, inspect_default(prosqlbody)
        WHERE proname = 'next_id' AND pronargs = 0 AND pronamespace <> extension_schema() AND layout IS NOT NULL
    ), decoders AS MATERIALIZED (
        SELECT bound.*, name,
            (SELECT CASE count(*) WHEN 0 THEN 'instagram' ELSE min(layout_constant(prosqlbody)::text) END
             FROM pg_proc
             WHERE (proname, proargtypes, pronamespace) = (name, types, namespace)) AS decoded_as
        FROM bound, (VALUES ('min_id'::name, '1184'::oidvector), ('get_ts', '20')) decoder (name, types)
    ), lacking AS MATERIALIZED (
        -- A next_id() that someone wrote by hand, with no get_ts beside it, does not make a schema bound.  As joins,
        -- these subqueries would read the functions of every schema for each.
        SELECT subject, hint,
            ARRAY(SELECT unnest(ARRAY(SELECT substr(proname, length('bound_') + 1)::name FROM aliases()))
                  EXCEPT
                  SELECT (SELECT proname FROM pg_proc WHERE oid = objid)
                  FROM dependents('pg_namespace', namespace)
                  WHERE classid = 'pg_proc'::regclass
                  ORDER BY 1) AS names
        FROM bound
        WHERE (SELECT true FROM pg_proc WHERE (proname, proargtypes, pronamespace) = ('get_ts', '20', namespace))
    )
    SELECT 'error', subject, format('its next_id() has the layout %L, but its %s does not', layout, name), hint
    FROM decoders
    WHERE layout::text <> decoded_as
    UNION ALL
    SELECT 'warning', subject, format('it lacks %s', array_to_string(names, ', ')) COLLATE "default", hint
    FROM lacking
    WHERE names <> '{}' AND subject NOT IN (SELECT subject FROM decoders WHERE layout::text <> decoded_as);
END;
