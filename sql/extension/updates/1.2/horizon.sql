\ir ../../core/horizon.sql

-- The lead that the database has now does not count against snowflake.max_drift.
CREATE FUNCTION snowflake_internal.accept_lead() RETURNS void
    AS 'MODULE_PATHNAME', 'snowflake_accept_lead' LANGUAGE C;
SELECT accept_lead();
DROP FUNCTION accept_lead;
