-- The functions of a bound schema.
--
-- It gets one for each alias "bound_X" in snowflake_internal: X, with the same arguments up to
-- bound_layout, which calls the alias.  Calling our X directly would have the parser look through the
-- X of every other bound schema.  The planner inlines both, so a plan shows only our X.
-- Dumps name the aliases, so each must stay as it is.

CREATE FUNCTION snowflake_internal.bound_next_id(shard smallint, bound_layout @extschema@.snowflake_layout) RETURNS bigint
    LANGUAGE sql VOLATILE RETURN @extschema@.next_id(shard::integer, bound_layout);
CREATE FUNCTION snowflake_internal.bound_next_id(shard integer, bound_layout @extschema@.snowflake_layout) RETURNS bigint
    LANGUAGE sql VOLATILE RETURN @extschema@.next_id(shard, bound_layout);
CREATE FUNCTION snowflake_internal.bound_next_id(shard double precision, bound_layout @extschema@.snowflake_layout) RETURNS bigint
    LANGUAGE sql VOLATILE RETURN @extschema@.next_id(shard, bound_layout);
CREATE FUNCTION snowflake_internal.bound_next_ids(shard bigint, count bigint, bound_layout @extschema@.snowflake_layout)
    RETURNS SETOF bigint LANGUAGE sql VOLATILE RETURN @extschema@.next_ids(shard, count, bound_layout);

CREATE FUNCTION snowflake_internal.bound_get_ts(id bigint, bound_layout @extschema@.snowflake_layout) RETURNS timestamptz
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE RETURN @extschema@.get_ts(id, bound_layout);
CREATE FUNCTION snowflake_internal.bound_get_shard(id bigint, bound_layout @extschema@.snowflake_layout) RETURNS integer
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE RETURN @extschema@.get_shard(id, bound_layout);
CREATE FUNCTION snowflake_internal.bound_get_sequence(id bigint, bound_layout @extschema@.snowflake_layout) RETURNS integer
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE RETURN @extschema@.get_sequence(id, bound_layout);
CREATE FUNCTION snowflake_internal.bound_make_id(ts timestamptz, shard bigint, sequence bigint,
        bound_layout @extschema@.snowflake_layout) RETURNS bigint
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE RETURN @extschema@.make_id(ts, shard, sequence, bound_layout);
CREATE FUNCTION snowflake_internal.bound_make_shard(datacenter bigint, worker bigint, bound_layout @extschema@.snowflake_layout)
    RETURNS integer LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE RETURN @extschema@.make_shard(datacenter, worker, bound_layout);
CREATE FUNCTION snowflake_internal.bound_min_id(ts timestamptz, bound_layout @extschema@.snowflake_layout) RETURNS bigint
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE RETURN @extschema@.min_id(ts, bound_layout);
CREATE FUNCTION snowflake_internal.bound_max_id(ts timestamptz, bound_layout @extschema@.snowflake_layout) RETURNS bigint
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE RETURN @extschema@.max_id(ts, bound_layout);
CREATE FUNCTION snowflake_internal.bound_id_to_text(id bigint, alphabet text DEFAULT 'base62',
        bound_layout @extschema@.snowflake_layout DEFAULT NULL) RETURNS text
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE RETURN @extschema@.id_to_text(id, alphabet, bound_layout);
CREATE FUNCTION snowflake_internal.bound_id_from_text(text text, alphabet text DEFAULT 'base62',
        bound_layout @extschema@.snowflake_layout DEFAULT NULL) RETURNS bigint
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE RETURN @extschema@.id_from_text(text, alphabet, bound_layout);

-- The planner inlines no function that returns a bare record.
CREATE TYPE snowflake_internal.decoded_id AS (ts timestamptz, shard integer, datacenter integer, worker integer, sequence integer);
CREATE TYPE snowflake_internal.layout_fields AS (epoch timestamptz, tick interval, time_bits integer, shard_bits integer,
    datacenter_bits integer, sequence_bits integer, sequence_first boolean, unsigned boolean, ids_per_second bigint, last_ts timestamptz);
COMMENT ON TYPE snowflake_internal.decoded_id IS 'internal: the result of a bound decode_id';
COMMENT ON TYPE snowflake_internal.layout_fields IS 'internal: the result of a bound snowflake_layout_info';
CREATE FUNCTION snowflake_internal.bound_decode_id(id bigint, bound_layout @extschema@.snowflake_layout)
    RETURNS snowflake_internal.decoded_id AS 'MODULE_PATHNAME', 'snowflake_decode_id' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION snowflake_internal.bound_snowflake_layout_info(bound_layout @extschema@.snowflake_layout)
    RETURNS snowflake_internal.layout_fields AS 'MODULE_PATHNAME', 'snowflake_layout_info' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;

-- This keeps its layout argument, as do those for adopting and binding.  With a boolean in that
-- place, a call with a layout in quotes would be ambiguous.
CREATE FUNCTION snowflake_internal.bound_snowflake_advance(id bigint,
        layout @extschema@.snowflake_layout DEFAULT snowflake_internal.omitted_layout(), force boolean DEFAULT false,
        bound_layout @extschema@.snowflake_layout DEFAULT NULL) RETURNS void
    LANGUAGE sql VOLATILE
    RETURN @extschema@.snowflake_advance(id, CASE layout::text WHEN snowflake_internal.omitted_layout()::text THEN bound_layout ELSE layout END, force);

DO $$
DECLARE
    alias regprocedure;
BEGIN
    FOR alias IN SELECT oid FROM pg_proc WHERE pronamespace = 'snowflake_internal'::regnamespace AND proname ~ '^bound_' LOOP
        EXECUTE format('COMMENT ON FUNCTION %s IS %L', alias, 'internal: what a function of a bound schema calls');
    END LOOP;
END
$$;

CREATE FUNCTION snowflake_internal.layout_constant(expression pg_node_tree) RETURNS @extschema@.snowflake_layout
    AS 'MODULE_PATHNAME', 'snowflake_layout_constant' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION snowflake_internal.layout_constant IS 'internal: the first layout that is written out in a body, or NULL';

CREATE FUNCTION snowflake_internal.decoding_layout(namespace oid) RETURNS @extschema@.snowflake_layout
    LANGUAGE sql STABLE STRICT PARALLEL SAFE
    RETURN (SELECT layout FROM (VALUES ('min_id'::name, '1184'::oidvector), ('get_ts', '20')) wanted (name, types),
                snowflake_internal.layout_constant((
                    SELECT prosqlbody FROM pg_proc WHERE (proname, proargtypes, pronamespace) = (name, types, namespace))) layout
            WHERE layout IS NOT NULL LIMIT 1);
COMMENT ON FUNCTION snowflake_internal.decoding_layout IS 'internal: the layout that a schema''s decoders are bound to, or NULL';

-- As when one has a default for all that the other lacks.
CREATE FUNCTION snowflake_internal.are_ambiguous(a oidvector, a_required integer, b oidvector, b_required integer) RETURNS boolean
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
    RETURN greatest(a_required, b_required) <= least(cardinality(a), cardinality(b))
       AND (a::oid[])[0:greatest(a_required, b_required) - 1] = (b::oid[])[0:greatest(a_required, b_required) - 1];
COMMENT ON FUNCTION snowflake_internal.are_ambiguous IS 'internal: whether some call matches two lists of arguments equally well';

CREATE FUNCTION snowflake_internal.generators_in(namespace oid) RETURNS SETOF pg_proc
    LANGUAGE sql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
    -- No argument, or a smallint, an integer or a double precision.
    SELECT p.* FROM unnest('{"",21,23,701}'::text[]) types,
        LATERAL (SELECT * FROM pg_proc WHERE (proname, proargtypes, pronamespace) = ('next_id', types::oidvector, namespace) OFFSET 0) p
    WHERE p.probin IS NULL OR snowflake_internal.is_users('pg_proc', p.oid)
$$;
COMMENT ON FUNCTION snowflake_internal.generators_in IS 'internal: the functions named next_id that binding a schema replaces';

CREATE FUNCTION snowflake_internal.schema_shard(namespace oid) RETURNS integer
    LANGUAGE sql STABLE PARALLEL RESTRICTED SET search_path = pg_catalog, pg_temp
AS $$
    SELECT (SELECT shard FROM snowflake_internal.generators_in(namespace), snowflake_internal.inspect_default(prosqlbody)
            WHERE pronargs = 0 AND NOT calls_current_shard)
$$;
COMMENT ON FUNCTION snowflake_internal.schema_shard IS 'internal: the constant shard of a schema''s next_id(), or NULL';
