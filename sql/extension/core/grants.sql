-- Who may use what, after a fresh install.  An update leaves all this as the operator has it.

GRANT SELECT ON
    @extschema@.snowflake_status, @extschema@.snowflake_shards, @extschema@.snowflake_columns,
    @extschema@.snowflake_health, snowflake_internal.generating, snowflake_internal.horizon
    TO PUBLIC;

-- Anyone may dump the horizon, and the database's owner may restore it.
GRANT SELECT ON SEQUENCE @extschema@.snowflake_horizon TO PUBLIC;
GRANT UPDATE ON SEQUENCE @extschema@.snowflake_horizon TO pg_database_owner;

-- Whoever creates the extension may be restoring a dump too.  A grant that is not needed would only get in the way of
-- DROP ROLE.
DO $$
DECLARE
    creator regrole := (SELECT extowner FROM pg_extension WHERE extname = 'snowflake');
    horizon regclass := format('%s.snowflake_horizon', extension_schema());
BEGIN
    IF NOT has_sequence_privilege(creator, horizon, 'UPDATE') THEN
        EXECUTE format('GRANT UPDATE ON SEQUENCE %s TO %s', horizon, creator);
    END IF;
END
$$;

-- Leasing needs a grant, which the database's owner can give.
REVOKE ALL ON PROCEDURE
    @extschema@.snowflake_lease(text, interval, integer, timestamptz, timestamptz),
    @extschema@.snowflake_renew_lease(integer, timestamptz, interval, timestamptz),
    @extschema@.snowflake_end_lease(integer, timestamptz, timestamptz)
    FROM PUBLIC;
GRANT EXECUTE ON PROCEDURE
    @extschema@.snowflake_lease(text, interval, integer, timestamptz, timestamptz),
    @extschema@.snowflake_renew_lease(integer, timestamptz, interval, timestamptz),
    @extschema@.snowflake_end_lease(integer, timestamptz, timestamptz)
    TO pg_database_owner WITH GRANT OPTION;

-- Whatever ALTER DEFAULT PRIVILEGES says, anyone may call the helpers, nobody may add to them, and nobody else leases.
DO $$
DECLARE
    privilege text;
    holder oid;
BEGIN
    FOR privilege, holder IN
        SELECT 'CREATE ON SCHEMA snowflake_internal', grantee
        FROM pg_namespace, aclexplode(nspacl)
        WHERE nspname = 'snowflake_internal' AND privilege_type = 'CREATE' AND grantee <> nspowner
        UNION ALL
        SELECT format('EXECUTE ON PROCEDURE %s', p.oid::regprocedure), grantee
        FROM pg_extension e, dependents('pg_extension', e.oid) member, pg_proc p, aclexplode(proacl)
        WHERE extname = 'snowflake'
          AND (member.deptype, member.classid, member.objid) = ('e', p.tableoid, p.oid)
          AND proname IN ('snowflake_lease', 'snowflake_renew_lease', 'snowflake_end_lease')
          AND grantee NOT IN (proowner, 'pg_database_owner'::regrole)
    LOOP
        EXECUTE format('REVOKE %s FROM %s', privilege, coalesce(nullif(holder, 0)::regrole::text, 'PUBLIC'));
    END LOOP;
END
$$;
GRANT USAGE ON SCHEMA snowflake_internal TO PUBLIC;
GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA snowflake_internal TO PUBLIC;
