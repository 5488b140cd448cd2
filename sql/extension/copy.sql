-- Letting COPY insert in batches under a DEFAULT that calls next_id.  copy_batching.c says how.

-- A connection that still runs the library of 1.0 calls this too.  So it has a symbol of
-- that library, which there answers only requests about functions that return sets.
CREATE FUNCTION snowflake_internal.next_id_support(internal) RETURNS internal
    AS 'MODULE_PATHNAME', 'snowflake_next_ids_support' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION snowflake_internal.next_id_support IS 'internal: planner support for next_id';

CREATE FUNCTION snowflake_internal.call_in_copy(key internal, next_id oid, shard anyelement, layout anycompatible) RETURNS bigint
    AS 'MODULE_PATHNAME', 'snowflake_call_in_copy' LANGUAGE C STABLE PARALLEL UNSAFE;
COMMENT ON FUNCTION snowflake_internal.call_in_copy IS 'internal: calls next_id for COPY, and for nobody else';

ALTER FUNCTION @extschema@.next_id(smallint) SUPPORT snowflake_internal.next_id_support;
ALTER FUNCTION @extschema@.next_id(integer, @extschema@.snowflake_layout) SUPPORT snowflake_internal.next_id_support;
ALTER FUNCTION @extschema@.next_id(double precision, @extschema@.snowflake_layout) SUPPORT snowflake_internal.next_id_support;
