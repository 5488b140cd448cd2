-- Anyone may call the helpers and nobody may add to them, whatever ALTER DEFAULT PRIVILEGES says.

DO $$
DECLARE
    writer text;
BEGIN
    FOR writer IN
        SELECT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
        FROM pg_namespace, aclexplode(nspacl)
        WHERE nspname = 'snowflake_internal' AND privilege_type = 'CREATE' AND grantee <> nspowner
    LOOP
        EXECUTE format('REVOKE CREATE ON SCHEMA snowflake_internal FROM %s', writer);
    END LOOP;
END
$$;
GRANT USAGE ON SCHEMA snowflake_internal TO PUBLIC;
GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA snowflake_internal TO PUBLIC;
