-- Decoding, building and bounding ids.

CREATE OR REPLACE FUNCTION get_ts(id bigint,
        layout snowflake_layout DEFAULT snowflake_internal.assumed('instagram')) RETURNS timestamptz
    AS 'MODULE_PATHNAME', 'snowflake_get_ts' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE
    SUPPORT snowflake_internal.layout_support;
COMMENT ON FUNCTION get_ts(bigint, snowflake_layout) IS 'the time of an id';

CREATE OR REPLACE FUNCTION get_shard(id bigint,
        layout snowflake_layout DEFAULT snowflake_internal.assumed('instagram')) RETURNS integer
    AS 'MODULE_PATHNAME', 'snowflake_get_shard' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE
    SUPPORT snowflake_internal.layout_support;
COMMENT ON FUNCTION get_shard(bigint, snowflake_layout) IS 'the shard of an id';

CREATE OR REPLACE FUNCTION get_sequence(id bigint,
        layout snowflake_layout DEFAULT snowflake_internal.assumed('instagram')) RETURNS integer
    AS 'MODULE_PATHNAME', 'snowflake_get_sequence' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE
    SUPPORT snowflake_internal.layout_support;
COMMENT ON FUNCTION get_sequence(bigint, snowflake_layout) IS 'the sequence of an id within its tick';

CREATE OR REPLACE FUNCTION decode_id(id bigint,
        layout snowflake_layout DEFAULT snowflake_internal.assumed('instagram'),
        OUT ts timestamptz, OUT shard integer, OUT datacenter integer, OUT worker integer, OUT sequence integer)
    AS 'MODULE_PATHNAME', 'snowflake_decode_id' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE
    SUPPORT snowflake_internal.layout_support;
COMMENT ON FUNCTION decode_id(bigint, snowflake_layout) IS 'every field of an id';

CREATE OR REPLACE FUNCTION make_id(ts timestamptz, shard bigint, sequence bigint,
        layout snowflake_layout DEFAULT snowflake_internal.assumed('instagram')) RETURNS bigint
    AS 'MODULE_PATHNAME', 'snowflake_make_id' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE
    SUPPORT snowflake_internal.layout_support;
COMMENT ON FUNCTION make_id(timestamptz, bigint, bigint, snowflake_layout)
    IS 'the id with these fields; it is not reserved';

CREATE OR REPLACE FUNCTION make_shard(datacenter bigint, worker bigint,
        layout snowflake_layout DEFAULT snowflake_internal.assumed('twitter')) RETURNS integer
    AS 'MODULE_PATHNAME', 'snowflake_make_shard' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE
    SUPPORT snowflake_internal.layout_support;
COMMENT ON FUNCTION make_shard(bigint, bigint, snowflake_layout) IS 'the shard of a worker in a datacenter';

CREATE OR REPLACE FUNCTION min_id(ts timestamptz,
        layout snowflake_layout DEFAULT snowflake_internal.assumed('instagram')) RETURNS bigint
    AS 'MODULE_PATHNAME', 'snowflake_min_id' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE
    SUPPORT snowflake_internal.layout_support;
COMMENT ON FUNCTION min_id(timestamptz, snowflake_layout) IS 'the first id of the tick that holds the time';

CREATE OR REPLACE FUNCTION max_id(ts timestamptz,
        layout snowflake_layout DEFAULT snowflake_internal.assumed('instagram')) RETURNS bigint
    AS 'MODULE_PATHNAME', 'snowflake_max_id' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE
    SUPPORT snowflake_internal.layout_support;
COMMENT ON FUNCTION max_id(timestamptz, snowflake_layout) IS 'the last id of the tick that holds the time';

CREATE OR REPLACE FUNCTION id_to_text(id bigint, alphabet text DEFAULT 'base62',
        layout snowflake_layout DEFAULT snowflake_internal.assumed('instagram')) RETURNS text
    AS 'MODULE_PATHNAME', 'snowflake_id_to_text' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE
    SUPPORT snowflake_internal.layout_support;
COMMENT ON FUNCTION id_to_text(bigint, text, snowflake_layout) IS 'an id as text, in the given alphabet';

CREATE OR REPLACE FUNCTION id_from_text(text text, alphabet text DEFAULT 'base62',
        layout snowflake_layout DEFAULT snowflake_internal.assumed('instagram')) RETURNS bigint
    AS 'MODULE_PATHNAME', 'snowflake_id_from_text' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE
    SUPPORT snowflake_internal.layout_support;
COMMENT ON FUNCTION id_from_text(text, text, snowflake_layout) IS 'the id that is written in the given alphabet';

CREATE OR REPLACE FUNCTION snowflake_layout_info(
        layout snowflake_layout DEFAULT snowflake_internal.assumed('instagram'),
        OUT epoch timestamptz, OUT tick interval, OUT time_bits integer, OUT shard_bits integer,
        OUT datacenter_bits integer, OUT sequence_bits integer, OUT sequence_first boolean,
        OUT unsigned boolean, OUT ids_per_second bigint, OUT last_ts timestamptz)
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE
    SUPPORT snowflake_internal.layout_support;
COMMENT ON FUNCTION snowflake_layout_info(snowflake_layout)
    IS 'the fields of a layout, its rate for one shard, and its last tick';
