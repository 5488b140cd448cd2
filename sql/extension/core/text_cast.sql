-- In a dump from the SQL edition, the DEFAULT of a column of layouts is text.

DO $$
BEGIN
    EXECUTE pg_catalog.format('CREATE CAST (text AS %1$s.snowflake_layout) WITH INOUT AS ASSIGNMENT; '
                              'COMMENT ON CAST (text AS %1$s.snowflake_layout) IS %2$L',
                              snowflake_internal.extension_schema(), 'internal: lets text be stored as a layout');
EXCEPTION WHEN duplicate_object THEN
    -- A superuser made one under 1.0, and it stays theirs.
END
$$;
