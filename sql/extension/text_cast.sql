-- In a dump from the SQL edition, the DEFAULT of a column of layouts is text.

CREATE CAST (text AS @extschema@.snowflake_layout) WITH INOUT AS ASSIGNMENT;
COMMENT ON CAST (text AS @extschema@.snowflake_layout) IS 'internal: lets text be stored as a layout';
