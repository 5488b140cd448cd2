-- The schema for helpers.
--
-- Others may create overloads in the extension's schema, and its owner may rename it.  So:
--   * A body or view calls only what is in pg_catalog or snowflake_internal.  The aliases in
--     bound_functions.sql are the exception, and match exactly.
--   * A statement that we build gives every argument of ours, in its exact type.
--   * The placeholder for the schema never stands in quotes or in a comment, where a name
--     could break out.  Bodies ask extension_schema().
--
-- pg_upgrade carries a parsed body to a server whose catalogs have other columns.  So one that
-- reads all columns of a catalog, by * or through a function, is in quotes.  pg_depend is exempt.

SET LOCAL search_path = pg_catalog, pg_temp;

-- Never IF NOT EXISTS: a schema that someone else made must stop us.
CREATE SCHEMA snowflake_internal;
COMMENT ON SCHEMA snowflake_internal IS 'internal: the helpers of the extension snowflake';
