-- What the horizon remembers of its jumps, and the way back.

-- The spans of time in which no id was stamped.  It has one row, and the rules of storage.sql.
CREATE FUNCTION snowflake_internal.spans_row(OUT chosen_ms bigint, OUT skipped_ms bigint, OUT current_span bigint,
        OUT from_0 bigint, OUT until_0 bigint, OUT from_1 bigint, OUT until_1 bigint, OUT from_2 bigint,
        OUT until_2 bigint, OUT from_3 bigint, OUT until_3 bigint, OUT from_4 bigint, OUT until_4 bigint)
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
    AS 'SELECT * FROM snowflake_internal.latest_rows(NULL::snowflake_internal.spans)
        UNION ALL SELECT 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0';
CREATE MATERIALIZED VIEW snowflake_internal.spans USING heap AS SELECT * FROM spans_row() WITH NO DATA;
REFRESH MATERIALIZED VIEW snowflake_internal.spans;

-- A dump carries one of them in these, with a checksum.
CREATE SEQUENCE snowflake_internal.unused_from MINVALUE 0;
CREATE SEQUENCE snowflake_internal.unused_until MINVALUE 0;
COMMENT ON SEQUENCE snowflake_internal.unused_from IS 'internal';
COMMENT ON SEQUENCE snowflake_internal.unused_until IS 'internal';
SELECT pg_extension_config_dump('snowflake_internal.unused_from', '');
SELECT pg_extension_config_dump('snowflake_internal.unused_until', '');

-- For src/safeguards/counted_rows.c: the old serial values of backfilled tables are no younger than this time.
CREATE SEQUENCE snowflake_internal.counted_until MINVALUE 0;
COMMENT ON SEQUENCE snowflake_internal.counted_until IS 'internal';
SELECT pg_extension_config_dump('snowflake_internal.counted_until', '');

-- All three are for those who dump and restore snowflake_horizon, whatever ALTER DEFAULT PRIVILEGES says.
DO $$
DECLARE
    command text;
BEGIN
    FOR command IN
        SELECT format(action, privilege_type, 'unused_from, unused_until, counted_until',
                      CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END)
        FROM (VALUES (1, 'snowflake_internal.unused_from', 'REVOKE %s ON SEQUENCE %s FROM %s'),
                     (2, format('%s.snowflake_horizon', extension_schema()), 'GRANT %s ON SEQUENCE %s TO %s'))
                steps (step, source, action),
            pg_class, aclexplode(relacl) WITH ORDINALITY
        WHERE pg_class.oid = source::regclass AND grantee <> relowner
        ORDER BY step, ordinality
    LOOP
        EXECUTE command;
    END LOOP;
END
$$;

-- Whether snowflake.max_drift refuses the next id.
CREATE FUNCTION snowflake_internal.lead_is_refused() RETURNS boolean
    AS 'MODULE_PATHNAME', 'snowflake_lead_is_refused' LANGUAGE C VOLATILE PARALLEL UNSAFE;

-- With a default for "force", it would be ambiguous beside the function that has no argument.
CREATE FUNCTION @extschema@.snowflake_rewind(force boolean) RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;
GRANT EXECUTE ON FUNCTION @extschema@.snowflake_rewind(boolean) TO PUBLIC;  -- It asks for a superuser itself.
COMMENT ON FUNCTION @extschema@.snowflake_rewind(boolean)
    IS 'with force, return to the clock and forget the ids that lead it, which may then repeat';
