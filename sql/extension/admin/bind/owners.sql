-- Who may own the functions of a bound schema, and as whom binding runs.

-- The owner of a bound function can change what it does, whether binding replaces it or keeps it.
-- So that must be a role on which the schema's users rely anyway.
CREATE FUNCTION snowflake_internal.check_trusted(namespace regnamespace) RETURNS void
    LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    planted text;
BEGIN
    SELECT string_agg(format('%s (%s)', oid::regprocedure, proowner::regrole), ', ' ORDER BY oid) INTO planted
    FROM functions_in(namespace)
    WHERE NOT pg_has_role(proowner, current_user, 'USAGE')
      AND NOT pg_has_role(proowner, (SELECT nspowner FROM pg_namespace WHERE oid = namespace), 'USAGE')
      AND NOT pg_has_role(proowner, 'pg_database_owner', 'USAGE')
      AND EXISTS (SELECT FROM pg_proc alias
                  WHERE alias.proname = ('bound_' || functions_in.proname)::name
                    AND alias.pronamespace = 'snowflake_internal'::regnamespace);
    IF planted IS NOT NULL THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('a role that does not own schema %s could change its functions: %s', namespace, planted),
            HINT = 'Drop or rename them. Or pass force => true, if all who use the schema trust that role.';
    END IF;
END
$$;

CREATE FUNCTION snowflake_internal.owner_to_bind(replaced oid[]) RETURNS regrole
    LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    owners CONSTANT regrole[] := ARRAY(SELECT DISTINCT proowner FROM pg_proc WHERE oid = ANY (replaced) ORDER BY 1);
BEGIN
    IF cardinality(owners) > 1 THEN
        RAISE insufficient_privilege USING
            MESSAGE = 'binding would change functions of several owners: ' || array_to_string(owners, ', '),
            HINT = 'Drop or rename those that you do not need.';
    END IF;
    RETURN coalesce(owners[1], quote_ident(current_user)::regrole);
END
$$;
