-- What the functions of a bound schema call.  Users' dumps name all of this, so it must stay as it is.
--
-- For each alias "bound_X" in snowflake_internal, a bound schema gets a function X that has the same arguments up to
-- bound_layout, and calls the alias.  If it called our X directly, the parser would look through the X of every other
-- bound schema.  The planner inlines both, so a plan shows only our X.  See also alias_support.sql.

-- These are the defaults of arguments for which NULL is an error.  No id can have this shard or this layout.
CREATE FUNCTION snowflake_internal.omitted_shard() RETURNS bigint
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN '-9223372036854775808'::bigint;

CREATE FUNCTION snowflake_internal.omitted_layout() RETURNS @extschema@.snowflake_layout
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN 'epoch=9999-01-01, time=1, shard=0, sequence=1'::@extschema@.snowflake_layout;

CREATE FUNCTION snowflake_internal.bound_next_id(shard smallint, bound_layout @extschema@.snowflake_layout)
    RETURNS bigint
    LANGUAGE sql VOLATILE
    RETURN @extschema@.next_id(shard::integer, bound_layout);

CREATE FUNCTION snowflake_internal.bound_next_id(shard integer, bound_layout @extschema@.snowflake_layout)
    RETURNS bigint
    LANGUAGE sql VOLATILE
    RETURN @extschema@.next_id(shard, bound_layout);

CREATE FUNCTION snowflake_internal.bound_next_id(shard double precision, bound_layout @extschema@.snowflake_layout)
    RETURNS bigint
    LANGUAGE sql VOLATILE
    RETURN @extschema@.next_id(shard, bound_layout);

CREATE FUNCTION snowflake_internal.bound_next_ids(shard bigint, count bigint, bound_layout @extschema@.snowflake_layout)
    RETURNS SETOF bigint
    LANGUAGE sql VOLATILE
    RETURN @extschema@.next_ids(shard, count, bound_layout);

CREATE FUNCTION snowflake_internal.bound_get_ts(id bigint, bound_layout @extschema@.snowflake_layout)
    RETURNS timestamptz
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
    RETURN @extschema@.get_ts(id, bound_layout);

CREATE FUNCTION snowflake_internal.bound_get_shard(id bigint, bound_layout @extschema@.snowflake_layout) RETURNS integer
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
    RETURN @extschema@.get_shard(id, bound_layout);

CREATE FUNCTION snowflake_internal.bound_get_sequence(id bigint, bound_layout @extschema@.snowflake_layout)
    RETURNS integer
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
    RETURN @extschema@.get_sequence(id, bound_layout);

CREATE FUNCTION snowflake_internal.bound_make_id(ts timestamptz, shard bigint, sequence bigint,
        bound_layout @extschema@.snowflake_layout) RETURNS bigint
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
    RETURN @extschema@.make_id(ts, shard, sequence, bound_layout);

CREATE FUNCTION snowflake_internal.bound_make_shard(datacenter bigint, worker bigint,
        bound_layout @extschema@.snowflake_layout) RETURNS integer
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
    RETURN @extschema@.make_shard(datacenter, worker, bound_layout);

CREATE FUNCTION snowflake_internal.bound_min_id(ts timestamptz, bound_layout @extschema@.snowflake_layout)
    RETURNS bigint
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
    RETURN @extschema@.min_id(ts, bound_layout);

CREATE FUNCTION snowflake_internal.bound_max_id(ts timestamptz, bound_layout @extschema@.snowflake_layout)
    RETURNS bigint
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
    RETURN @extschema@.max_id(ts, bound_layout);

CREATE FUNCTION snowflake_internal.bound_id_to_text(id bigint, alphabet text DEFAULT 'base62',
        bound_layout @extschema@.snowflake_layout DEFAULT NULL) RETURNS text
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
    RETURN @extschema@.id_to_text(id, alphabet, bound_layout);

CREATE FUNCTION snowflake_internal.bound_id_from_text(text text, alphabet text DEFAULT 'base62',
        bound_layout @extschema@.snowflake_layout DEFAULT NULL) RETURNS bigint
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
    RETURN @extschema@.id_from_text(text, alphabet, bound_layout);

-- The planner inlines no function that returns a bare record, so these two have result types.
CREATE TYPE snowflake_internal.decoded_id AS (ts timestamptz, shard integer, datacenter integer, worker integer,
    sequence integer);
CREATE FUNCTION snowflake_internal.bound_decode_id(id bigint, bound_layout @extschema@.snowflake_layout)
    RETURNS decoded_id
    AS 'MODULE_PATHNAME', 'snowflake_decode_id' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;

CREATE TYPE snowflake_internal.layout_fields AS (epoch timestamptz, tick interval, time_bits integer,
    shard_bits integer, datacenter_bits integer, sequence_bits integer, sequence_first boolean, unsigned boolean,
    ids_per_second bigint, last_ts timestamptz);
CREATE FUNCTION snowflake_internal.bound_snowflake_layout_info(bound_layout @extschema@.snowflake_layout)
    RETURNS layout_fields
    AS 'MODULE_PATHNAME', 'snowflake_layout_info' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;

-- This alias keeps the argument "layout".  If "force" moved up into its place, a call with a layout in quotes would
-- be ambiguous.
CREATE FUNCTION snowflake_internal.bound_snowflake_advance(id bigint,
        layout @extschema@.snowflake_layout DEFAULT omitted_layout(), force boolean DEFAULT false,
        bound_layout @extschema@.snowflake_layout DEFAULT NULL) RETURNS void
    LANGUAGE sql VOLATILE
    RETURN @extschema@.snowflake_advance(
        id, CASE layout::text WHEN omitted_layout()::text THEN bound_layout ELSE layout END, force);
