-- The schema snowflake_claims marks a dump as a copy.  Under 1.1 it could be any role's, and that role may have
-- dropped it.  Make sure that it is there, and that only the database's owner can drop it.

CREATE FUNCTION snowflake_internal.secure_mark() RETURNS void
    AS 'MODULE_PATHNAME', 'snowflake_secure_mark' LANGUAGE C;

DO $$
DECLARE
    mark_owner oid := (SELECT nspowner FROM pg_namespace WHERE nspname = 'snowflake_claims');
    new_name name := 'snowflake_claims_' || left(gen_random_uuid()::text, 8);
BEGIN
    PERFORM secure_mark();
EXCEPTION WHEN duplicate_schema THEN
    -- It has objects in it.  The database's owner can choose where they go, but no other role may hold up the update.
    IF pg_has_role(mark_owner, 'pg_database_owner', 'MEMBER') THEN
        RAISE;
    END IF;
    EXECUTE format('ALTER SCHEMA snowflake_claims RENAME TO %I', new_name);
    RAISE WARNING 'another role''s schema "snowflake_claims" was renamed to "%"', new_name;

    -- A restored copy is known by that name alone.
    CREATE SCHEMA snowflake_claims;
    PERFORM secure_mark();
END
$$;

DROP FUNCTION secure_mark;
