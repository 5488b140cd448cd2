-- A connection keeps the library that it has loaded.  Older ones lack this symbol.

DO $$
BEGIN
    CREATE FUNCTION snowflake_internal.probe() RETURNS void AS 'MODULE_PATHNAME', 'snowflake_run_job' LANGUAGE C;
    DROP FUNCTION snowflake_internal.probe;
EXCEPTION WHEN undefined_function THEN
    RAISE object_not_in_prerequisite_state USING
        MESSAGE = 'this connection has loaded an older version of the snowflake library',
        HINT = 'Reconnect and try again. If snowflake is in shared_preload_libraries, restart the server first.';
END
$$;
