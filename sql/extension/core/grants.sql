-- Who may use the relations.  An update leaves these as the operator has them.

GRANT SELECT ON @extschema@.snowflake_status, @extschema@.snowflake_columns TO PUBLIC;

-- Anyone may dump the horizon, and the database's owner may restore it.
GRANT SELECT ON SEQUENCE @extschema@.snowflake_horizon TO PUBLIC;
GRANT UPDATE ON SEQUENCE @extschema@.snowflake_horizon TO pg_database_owner;

-- Whoever creates the extension may be restoring a dump too.  A grant that is not needed
-- would only get in the way of DROP ROLE.
DO $$
DECLARE
    creator regrole := (SELECT extowner FROM pg_extension WHERE extname = 'snowflake');
    horizon regclass := format('%s.snowflake_horizon', snowflake_internal.extension_schema());
BEGIN
    IF NOT has_sequence_privilege(creator, horizon, 'UPDATE') THEN
        EXECUTE format('GRANT UPDATE ON SEQUENCE %s TO %s', horizon, creator);
    END IF;
END
$$;
