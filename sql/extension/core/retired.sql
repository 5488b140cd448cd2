-- The names that the helpers had in 1.0.  Nothing calls them, but a dump of 1.0 mentions each
-- one once someone has run GRANT or REVOKE ... ON ALL FUNCTIONS, and it must still restore.

CREATE FUNCTION snowflake_counters(OUT shard integer, OUT tick interval, OUT sequence_bits integer,
        OUT last_ts timestamptz, OUT lead interval, OUT throttled bigint)
    RETURNS SETOF record AS 'MODULE_PATHNAME', 'snowflake_retired' LANGUAGE C;
CREATE FUNCTION snowflake_inspect_default(expression pg_node_tree,
        OUT shard integer, OUT layout snowflake_layout, OUT wrapper oid, OUT allowed boolean)
    RETURNS record AS 'MODULE_PATHNAME', 'snowflake_retired' LANGUAGE C;
CREATE FUNCTION snowflake_fits_partition(relid oid, attnum smallint, id bigint)
    RETURNS boolean AS 'MODULE_PATHNAME', 'snowflake_retired' LANGUAGE C;
CREATE FUNCTION snowflake_base_type(typid oid)
    RETURNS regtype AS 'MODULE_PATHNAME', 'snowflake_retired' LANGUAGE C;
CREATE FUNCTION snowflake_linked_columns(start_table oid, start_column smallint, upward boolean)
    RETURNS TABLE (relid regclass, attnum smallint, attname name, narrow boolean, inherited boolean)
    AS 'MODULE_PATHNAME', 'snowflake_retired' LANGUAGE C;
CREATE FUNCTION snowflake_column_sequences(target oid, target_column name)
    RETURNS TABLE (sequence regclass, owner_table regclass, is_identity boolean, other_users text)
    AS 'MODULE_PATHNAME', 'snowflake_retired' LANGUAGE C;
CREATE FUNCTION snowflake_highest_id(relid regclass, attname name, layout snowflake_layout)
    RETURNS bigint AS 'MODULE_PATHNAME', 'snowflake_retired' LANGUAGE C;
CREATE FUNCTION snowflake_bind_decoder(namespace regnamespace, decoder name, result regtype, layout snowflake_layout)
    RETURNS void AS 'MODULE_PATHNAME', 'snowflake_retired' LANGUAGE C;
CREATE FUNCTION snowflake_replace_generator(generator regprocedure, body text, layout snowflake_layout)
    RETURNS bigint AS 'MODULE_PATHNAME', 'snowflake_retired' LANGUAGE C;
CREATE FUNCTION snowflake_plan_widening(target regclass, target_column smallint)
    RETURNS SETOF text AS 'MODULE_PATHNAME', 'snowflake_retired' LANGUAGE C;

COMMENT ON FUNCTION snowflake_counters() IS 'internal: retired';
COMMENT ON FUNCTION snowflake_inspect_default(pg_node_tree) IS 'internal: retired';
COMMENT ON FUNCTION snowflake_fits_partition(oid, smallint, bigint) IS 'internal: retired';
COMMENT ON FUNCTION snowflake_base_type(oid) IS 'internal: retired';
COMMENT ON FUNCTION snowflake_linked_columns(oid, smallint, boolean) IS 'internal: retired';
COMMENT ON FUNCTION snowflake_column_sequences(oid, name) IS 'internal: retired';
COMMENT ON FUNCTION snowflake_highest_id(regclass, name, snowflake_layout) IS 'internal: retired';
COMMENT ON FUNCTION snowflake_bind_decoder(regnamespace, name, regtype, snowflake_layout) IS 'internal: retired';
COMMENT ON FUNCTION snowflake_replace_generator(regprocedure, text, snowflake_layout) IS 'internal: retired';
COMMENT ON FUNCTION snowflake_plan_widening(regclass, smallint) IS 'internal: retired';

-- The same holds for these, and a dump of 1.1.
CREATE FUNCTION snowflake_get_ts_support(internal) RETURNS internal
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION snowflake_get_ts_support(internal) IS 'planner support for get_ts';

CREATE FUNCTION snowflake_next_ids_support(internal) RETURNS internal
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION snowflake_next_ids_support(internal) IS 'planner support for next_ids';
