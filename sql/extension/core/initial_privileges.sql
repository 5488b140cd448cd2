-- A GRANT in this script records the object's whole ACL in pg_init_privs.  Before PostgreSQL 17,
-- a role stays there after it is dropped, and then breaks dumps and pg_upgrade.  No command
-- edits that catalog.  So keep only the grants that every installation has: the others are
-- then dumped like any that a user made.

UPDATE pg_init_privs
SET initprivs = ARRAY(
    SELECT item FROM unnest(initprivs) item
    WHERE EXISTS (SELECT FROM aclexplode(ARRAY[item]) WHERE grantee IN (0, grantor, 'pg_database_owner'::regrole)))
FROM pg_depend member JOIN pg_extension e ON (member.refclassid, member.refobjid) = (e.tableoid, e.oid)
WHERE e.extname = 'snowflake' AND member.deptype = 'e' AND (classoid, objoid) = (member.classid, member.objid)
  AND current_setting('server_version_num')::integer < 170000;
