-- The findings of snowflake_health in a Citus cluster.

CREATE FUNCTION snowflake_internal.citus_findings(g generating) RETURNS TABLE (severity text, problem text, hint text)
    LANGUAGE sql STABLE ROWS 1
BEGIN ATOMIC
    SELECT 'error',
        format('its DEFAULT has the constant shard %s, for which the other Citus nodes cannot generate',
               g.shard),
        format('Run %s.', adopt_call(g, NULL))
    WHERE CASE WHEN g.shard IS NOT NULL AND NOT g.calls_current_shard AND NOT g.relispartition
          THEN (citus_table(g.relid)).managed END;
END;
