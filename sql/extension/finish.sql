-- The last step of installing and of updating.

-- Label everything in snowflake_internal, which is explained where it is defined.  A function without a label is new,
-- so give none a COMMENT of its own.  Anyone may call a new one.  The others keep the grants that the operator has.
DO $$
DECLARE
    helper record;
BEGIN
    FOR helper IN
        SELECT o.type, o.identity, obj_description(objid, classid::regclass::name) IS NULL AS is_new
        FROM dependents('pg_namespace', 'snowflake_internal'::regnamespace), pg_identify_object(classid, objid, 0) o
        WHERE o.type IN ('function', 'type', 'view', 'materialized view')
    LOOP
        EXECUTE format('COMMENT ON %s %s IS %L', helper.type, helper.identity, 'internal');
        IF helper.type = 'function' AND helper.is_new THEN
            EXECUTE format('GRANT EXECUTE ON FUNCTION %s TO PUBLIC', helper.identity);
        END IF;
    END LOOP;
END
$$;

-- ALTER DEFAULT PRIVILEGES gives nobody a right to change our relations, and so to move ids.
DO $$
DECLARE
    command text;
BEGIN
    FOR command IN
        SELECT format('REVOKE %s ON %s FROM %s CASCADE', privilege_type, c.oid::regclass,
                      coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC'))
        FROM pg_extension e, dependents('pg_extension', e.oid) member, pg_class c, pg_default_acl, aclexplode(defaclacl)
        WHERE extname = 'snowflake'
          AND (member.deptype, member.classid, member.objid) = ('e', c.tableoid, c.oid)
          AND (relkind, defaclobjtype) IN (('S', 'S'), ('m', 'r'))
          AND defaclrole = relowner
          AND defaclnamespace IN (0, relnamespace)
          AND grantee NOT IN (relowner, extowner, 'pg_database_owner'::regrole)
          AND privilege_type <> 'SELECT'
    LOOP
        EXECUTE command;
    END LOOP;
END
$$;

-- A GRANT in this script records the object's whole ACL in pg_init_privs.  Before PostgreSQL 17, a role stays there
-- after it is dropped, and then breaks dumps and pg_upgrade.  No command edits that catalog.  So keep only the grants
-- that every installation has: the others are then dumped like any that a user made.
UPDATE pg_init_privs
SET initprivs = ARRAY(
    SELECT item
    FROM unnest(initprivs) item
    WHERE EXISTS (SELECT FROM aclexplode(ARRAY[item]) WHERE grantee IN (0, grantor, 'pg_database_owner'::regrole)))
FROM dependents('pg_extension', (SELECT oid FROM pg_extension WHERE extname = 'snowflake')) member
WHERE member.deptype = 'e'
  AND (classoid, objoid) = (member.classid, member.objid)
  AND current_setting('server_version_num')::integer < 170000;
