-- How adopting and binding run statements, which may set off users' code.

CREATE FUNCTION snowflake_internal.execute_as(role oid, statement text, search_path text DEFAULT NULL) RETURNS bigint
    AS 'MODULE_PATHNAME', 'snowflake_execute_as' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION snowflake_internal.execute_as
    IS 'internal: runs a statement as the caller, or restricted as a role that the caller could become';

CREATE TYPE snowflake_internal.path AS (schemas text, chosen_by oid);
COMMENT ON TYPE snowflake_internal.path IS 'internal: a search_path, and the role that could have set it';

-- Without the system's schemas, which then come first, as the names in our statements assume.
CREATE FUNCTION snowflake_internal.callers_path() RETURNS snowflake_internal.path
    LANGUAGE sql STABLE PARALLEL RESTRICTED
    RETURN (SELECT ROW(ltrim(regexp_replace(setting, E'(^|,)\\s*("?)pg_(catalog|temp)\\2\\s*(?=,|$)', '', 'gi'), ', '),
                       CASE source WHEN 'database' THEN (SELECT datdba FROM pg_database WHERE datname = current_database())
                       ELSE (SELECT oid FROM pg_roles WHERE rolname = session_user) END)::snowflake_internal.path
            FROM pg_settings WHERE name = 'search_path');
COMMENT ON FUNCTION snowflake_internal.callers_path IS 'internal: the search_path in force; call it before any SET clause applies';

-- Whoever chooses a path chooses what code runs.  So that must be a role that could become this one
-- anyway, unless this is an ordinary role in its own session, where all that it runs has that path.
CREATE FUNCTION snowflake_internal.path_for(role oid, path snowflake_internal.path) RETURNS text
    LANGUAGE sql STABLE PARALLEL RESTRICTED
    RETURN (SELECT CASE WHEN pg_has_role(path.chosen_by, oid, 'MEMBER') OR rolname = session_user AND NOT rolsuper THEN path.schemas END
            FROM pg_roles WHERE oid = coalesce(role, quote_ident(current_user)::regrole));
COMMENT ON FUNCTION snowflake_internal.path_for IS 'internal: the caller''s path if the role''s code may run under it, or NULL';

CREATE FUNCTION snowflake_internal.run(statement text, role oid, path snowflake_internal.path) RETURNS bigint
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN snowflake_internal.execute_as(role, statement, snowflake_internal.path_for(role, path));
END
$$;
COMMENT ON FUNCTION snowflake_internal.run IS 'internal: runs a statement of ours as a role, or with none as the caller';

CREATE FUNCTION snowflake_internal.try(query text, role oid, path snowflake_internal.path,
        OUT result text, OUT failure text, OUT failure_state text)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    result := snowflake_internal.evaluate_as(role, query, snowflake_internal.path_for(role, path));
    RAISE SQLSTATE 'SNOW0';
EXCEPTION
    WHEN SQLSTATE 'SNOW0' THEN
        NULL;
    WHEN lock_not_available OR transaction_rollback OR insufficient_resources THEN
        RAISE;
    WHEN OTHERS THEN
        failure := SQLERRM;
        failure_state := SQLSTATE;
END
$$;
COMMENT ON FUNCTION snowflake_internal.try IS 'internal: the text or the error that a role gets from a query, which is then rolled back';
