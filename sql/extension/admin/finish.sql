-- The helpers of this folder are explained where they are defined.  Having no comment yet tells
-- them from older ones, whose grants an update must leave as the operator has them.

DO $$
DECLARE
    helper record;
BEGIN
    FOR helper IN
        SELECT o.type, o.identity
        FROM dependents('pg_namespace', 'snowflake_internal'::regnamespace), pg_identify_object(classid, objid, 0) o
        WHERE o.type IN ('function', 'type')
          AND NOT EXISTS (SELECT FROM pg_description WHERE (classoid, objoid) = (classid, objid))
    LOOP
        EXECUTE format('COMMENT ON %s %s IS %L', helper.type, helper.identity, 'internal');
        IF helper.type = 'function' THEN
            EXECUTE format('GRANT EXECUTE ON FUNCTION %s TO PUBLIC', helper.identity);
        END IF;
    END LOOP;
END
$$;

COMMENT ON FUNCTION snowflake_internal.bound_snowflake_adopt IS 'internal: what a function of a bound schema calls';
COMMENT ON FUNCTION snowflake_internal.bound_snowflake_bind_schema IS 'internal: what a function of a bound schema calls';
COMMENT ON FUNCTION snowflake_internal.bound_snowflake_maintain_partitions IS 'internal: what a function of a bound schema calls';
