-- Generating ids, and moving the horizon.

CREATE OR REPLACE FUNCTION next_id(shard smallint) RETURNS bigint
    AS 'MODULE_PATHNAME', 'snowflake_next_id_int2' LANGUAGE C VOLATILE PARALLEL UNSAFE
    SUPPORT snowflake_internal.layout_support;
COMMENT ON FUNCTION next_id(smallint) IS 'a new id for the shard';

CREATE OR REPLACE FUNCTION next_id(shard integer,
        layout snowflake_layout DEFAULT snowflake_internal.assumed('instagram')) RETURNS bigint
    AS 'MODULE_PATHNAME', 'snowflake_next_id_int4' LANGUAGE C VOLATILE PARALLEL UNSAFE
    SUPPORT snowflake_internal.layout_support;
COMMENT ON FUNCTION next_id(integer, snowflake_layout) IS 'a new id for the shard';

-- As the preferred numeric type, this takes bigint, numeric and untyped shards.
CREATE OR REPLACE FUNCTION next_id(shard double precision,
        layout snowflake_layout DEFAULT snowflake_internal.assumed('instagram')) RETURNS bigint
    AS 'MODULE_PATHNAME', 'snowflake_next_id_float8' LANGUAGE C VOLATILE PARALLEL UNSAFE
    SUPPORT snowflake_internal.layout_support;
COMMENT ON FUNCTION next_id(double precision, snowflake_layout)
    IS 'a new id for the shard, which must be a whole number';

CREATE OR REPLACE FUNCTION next_ids(shard bigint, count bigint,
        layout snowflake_layout DEFAULT snowflake_internal.assumed('instagram')) RETURNS SETOF bigint
    AS 'MODULE_PATHNAME', 'snowflake_next_ids' LANGUAGE C VOLATILE PARALLEL UNSAFE
    SUPPORT snowflake_internal.layout_support;
COMMENT ON FUNCTION next_ids(bigint, bigint, snowflake_layout) IS 'a block of new ids for the shard, in rising order';

CREATE OR REPLACE FUNCTION current_shard() RETURNS integer
    AS 'MODULE_PATHNAME', 'snowflake_current_shard' LANGUAGE C STABLE PARALLEL RESTRICTED;
COMMENT ON FUNCTION current_shard() IS 'the setting snowflake.shard, or on Citus the node''s group number';

CREATE OR REPLACE FUNCTION snowflake_advance(id bigint,
        layout snowflake_layout DEFAULT snowflake_internal.assumed('instagram'), force boolean DEFAULT false)
    RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE
    SUPPORT snowflake_internal.layout_support;
COMMENT ON FUNCTION snowflake_advance(bigint, snowflake_layout, boolean)
    IS 'stamp all later ids in a later tick than this id';

CREATE OR REPLACE FUNCTION snowflake_rewind() RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION snowflake_rewind() IS 'return to the clock after it ran far ahead';
