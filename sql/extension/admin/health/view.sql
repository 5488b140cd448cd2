-- The view snowflake_health.  Reading it runs nothing that a user wrote, and changes nothing.

CREATE VIEW @extschema@.snowflake_health AS
    SELECT * FROM snowflake_internal.generator_health()
    UNION ALL SELECT * FROM snowflake_internal.server_health()
    UNION ALL SELECT * FROM snowflake_internal.rival_functions()
    UNION ALL SELECT * FROM snowflake_internal.half_bound_schemas()
    UNION ALL SELECT * FROM snowflake_internal.column_health()
    ORDER BY severity, subject, problem;
COMMENT ON VIEW @extschema@.snowflake_health IS 'what is wrong, and what to run; empty when all is well';
GRANT SELECT ON @extschema@.snowflake_health TO PUBLIC;

DO $$
DECLARE
    rival snowflake_internal.finding;
BEGIN
    FOR rival IN SELECT * FROM snowflake_internal.rival_functions() ORDER BY subject LOOP
        RAISE WARNING 'function %: %', rival.subject, rival.problem USING HINT = rival.hint;
    END LOOP;
END
$$;
