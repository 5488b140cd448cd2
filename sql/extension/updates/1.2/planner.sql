-- What has changed in the planner's functions since 1.1.

-- It shared its C symbol with the support function of next_ids.
CREATE OR REPLACE FUNCTION snowflake_internal.next_id_support(internal) RETURNS internal
    AS 'MODULE_PATHNAME', 'snowflake_next_id_support' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
