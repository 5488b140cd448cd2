\echo Use "CREATE EXTENSION snowflake" to load this file. \quit

-- The extension is trusted, so this runs as a superuser in a schema that others may
-- write to.  Nothing here, or in a function body, may resolve to an object of theirs.
-- So every call of ours gives each argument, in its exact type.
--
-- This is release 1.0, which anyone can still ask for.  It gets security fixes only.

-- The schema's name is pasted into quoted text below.  Before 14.9 and 15.4, the server allows any.
DO $$
BEGIN
    IF pg_catalog.current_schema() OPERATOR(pg_catalog.~) E'["$''\\\\]'::pg_catalog.text THEN
        RAISE invalid_text_representation USING
            MESSAGE = 'the name of the extension''s schema must not contain a quote, dollar sign or backslash';
    END IF;
END
$$;

--------------------------------------------------------------------------------
-- Types
--------------------------------------------------------------------------------

CREATE DOMAIN snowflake_id AS bigint;
COMMENT ON DOMAIN snowflake_id IS 'a bigint that holds a snowflake id';

CREATE TYPE snowflake_layout;

CREATE FUNCTION snowflake_layout_in(cstring) RETURNS snowflake_layout
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION snowflake_layout_out(snowflake_layout) RETURNS cstring
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION snowflake_layout_recv(internal) RETURNS snowflake_layout
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION snowflake_layout_send(snowflake_layout) RETURNS bytea
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION snowflake_layout_in(cstring) IS 'I/O';
COMMENT ON FUNCTION snowflake_layout_out(snowflake_layout) IS 'I/O';
COMMENT ON FUNCTION snowflake_layout_recv(internal) IS 'I/O';
COMMENT ON FUNCTION snowflake_layout_send(snowflake_layout) IS 'I/O';

CREATE TYPE snowflake_layout (
    INPUT = snowflake_layout_in, OUTPUT = snowflake_layout_out,
    RECEIVE = snowflake_layout_recv, SEND = snowflake_layout_send,
    INTERNALLENGTH = 16, ALIGNMENT = double);
COMMENT ON TYPE snowflake_layout IS 'the epoch, tick and fields of an id: a preset, key=value pairs, or both';

CREATE FUNCTION snowflake_layout_lt(snowflake_layout, snowflake_layout) RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION snowflake_layout_le(snowflake_layout, snowflake_layout) RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION snowflake_layout_eq(snowflake_layout, snowflake_layout) RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION snowflake_layout_ne(snowflake_layout, snowflake_layout) RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION snowflake_layout_ge(snowflake_layout, snowflake_layout) RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION snowflake_layout_gt(snowflake_layout, snowflake_layout) RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION snowflake_layout_cmp(snowflake_layout, snowflake_layout) RETURNS integer
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION snowflake_layout_hash(snowflake_layout) RETURNS integer
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION snowflake_layout_lt(snowflake_layout, snowflake_layout) IS 'implementation of < operator';
COMMENT ON FUNCTION snowflake_layout_le(snowflake_layout, snowflake_layout) IS 'implementation of <= operator';
COMMENT ON FUNCTION snowflake_layout_eq(snowflake_layout, snowflake_layout) IS 'implementation of = operator';
COMMENT ON FUNCTION snowflake_layout_ne(snowflake_layout, snowflake_layout) IS 'implementation of <> operator';
COMMENT ON FUNCTION snowflake_layout_ge(snowflake_layout, snowflake_layout) IS 'implementation of >= operator';
COMMENT ON FUNCTION snowflake_layout_gt(snowflake_layout, snowflake_layout) IS 'implementation of > operator';
COMMENT ON FUNCTION snowflake_layout_cmp(snowflake_layout, snowflake_layout) IS 'less-equal-greater';
COMMENT ON FUNCTION snowflake_layout_hash(snowflake_layout) IS 'hash';

CREATE OPERATOR < (FUNCTION = snowflake_layout_lt, LEFTARG = snowflake_layout, RIGHTARG = snowflake_layout,
    COMMUTATOR = >, NEGATOR = >=, RESTRICT = scalarltsel, JOIN = scalarltjoinsel);
CREATE OPERATOR <= (FUNCTION = snowflake_layout_le, LEFTARG = snowflake_layout, RIGHTARG = snowflake_layout,
    COMMUTATOR = >=, NEGATOR = >, RESTRICT = scalarlesel, JOIN = scalarlejoinsel);
CREATE OPERATOR = (FUNCTION = snowflake_layout_eq, LEFTARG = snowflake_layout, RIGHTARG = snowflake_layout,
    COMMUTATOR = =, NEGATOR = <>, RESTRICT = eqsel, JOIN = eqjoinsel, HASHES, MERGES);
CREATE OPERATOR <> (FUNCTION = snowflake_layout_ne, LEFTARG = snowflake_layout, RIGHTARG = snowflake_layout,
    COMMUTATOR = <>, NEGATOR = =, RESTRICT = neqsel, JOIN = neqjoinsel);
CREATE OPERATOR >= (FUNCTION = snowflake_layout_ge, LEFTARG = snowflake_layout, RIGHTARG = snowflake_layout,
    COMMUTATOR = <=, NEGATOR = <, RESTRICT = scalargesel, JOIN = scalargejoinsel);
CREATE OPERATOR > (FUNCTION = snowflake_layout_gt, LEFTARG = snowflake_layout, RIGHTARG = snowflake_layout,
    COMMUTATOR = <, NEGATOR = <=, RESTRICT = scalargtsel, JOIN = scalargtjoinsel);
COMMENT ON OPERATOR < (snowflake_layout, snowflake_layout) IS 'less than';
COMMENT ON OPERATOR <= (snowflake_layout, snowflake_layout) IS 'less than or equal';
COMMENT ON OPERATOR = (snowflake_layout, snowflake_layout) IS 'equal';
COMMENT ON OPERATOR <> (snowflake_layout, snowflake_layout) IS 'not equal';
COMMENT ON OPERATOR >= (snowflake_layout, snowflake_layout) IS 'greater than or equal';
COMMENT ON OPERATOR > (snowflake_layout, snowflake_layout) IS 'greater than';

CREATE OPERATOR CLASS snowflake_layout_ops DEFAULT FOR TYPE snowflake_layout USING btree AS
    OPERATOR 1 <, OPERATOR 2 <=, OPERATOR 3 =, OPERATOR 4 >=, OPERATOR 5 >,
    FUNCTION 1 snowflake_layout_cmp(snowflake_layout, snowflake_layout);
CREATE OPERATOR CLASS snowflake_layout_ops DEFAULT FOR TYPE snowflake_layout USING hash AS
    OPERATOR 1 =, FUNCTION 1 snowflake_layout_hash(snowflake_layout);
COMMENT ON OPERATOR CLASS snowflake_layout_ops USING btree IS 'sorts layouts, by epoch first';
COMMENT ON OPERATOR FAMILY snowflake_layout_ops USING btree IS 'sorts layouts, by epoch first';
COMMENT ON OPERATOR CLASS snowflake_layout_ops USING hash IS 'hashes layouts';
COMMENT ON OPERATOR FAMILY snowflake_layout_ops USING hash IS 'hashes layouts';

CREATE FUNCTION snowflake_layout_info(layout snowflake_layout DEFAULT 'instagram',
        OUT epoch timestamptz, OUT tick interval, OUT time_bits integer, OUT shard_bits integer,
        OUT datacenter_bits integer, OUT sequence_bits integer, OUT sequence_first boolean,
        OUT unsigned boolean, OUT ids_per_second bigint, OUT last_ts timestamptz)
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION snowflake_layout_info(snowflake_layout)
    IS 'the fields of a layout, its rate for one shard, and its last tick';

--------------------------------------------------------------------------------
-- Generating
--------------------------------------------------------------------------------

CREATE SEQUENCE snowflake_horizon AS bigint MINVALUE 0 MAXVALUE 10000000000000000;
COMMENT ON SEQUENCE snowflake_horizon IS 'no id has been stamped later than this time, in Unix milliseconds';
SELECT pg_catalog.pg_extension_config_dump('snowflake_horizon', '');

-- Anyone may dump it, and the database's owner may restore it.
GRANT SELECT ON SEQUENCE snowflake_horizon TO PUBLIC;
GRANT UPDATE ON SEQUENCE snowflake_horizon TO pg_database_owner;

CREATE FUNCTION next_id(shard smallint) RETURNS bigint
    AS 'MODULE_PATHNAME', 'snowflake_next_id_int2' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION next_id(smallint) IS 'a new id for the shard';

CREATE FUNCTION next_id(shard integer, layout snowflake_layout DEFAULT 'instagram') RETURNS bigint
    AS 'MODULE_PATHNAME', 'snowflake_next_id_int4' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION next_id(integer, snowflake_layout) IS 'a new id for the shard';

-- As the preferred numeric type, this takes bigint, numeric and untyped shards.
CREATE FUNCTION next_id(shard double precision, layout snowflake_layout DEFAULT 'instagram') RETURNS bigint
    AS 'MODULE_PATHNAME', 'snowflake_next_id_float8' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION next_id(double precision, snowflake_layout) IS 'a new id for the shard, which must be a whole number';

CREATE FUNCTION snowflake_next_ids_support(internal) RETURNS internal
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION snowflake_next_ids_support(internal) IS 'planner support for next_ids';

CREATE FUNCTION next_ids(shard bigint, count bigint, layout snowflake_layout DEFAULT 'instagram') RETURNS SETOF bigint
    AS 'MODULE_PATHNAME', 'snowflake_next_ids' LANGUAGE C VOLATILE PARALLEL UNSAFE
    SUPPORT snowflake_next_ids_support;
COMMENT ON FUNCTION next_ids(bigint, bigint, snowflake_layout) IS 'a block of new ids for the shard, in rising order';

CREATE FUNCTION current_shard() RETURNS integer
    AS 'MODULE_PATHNAME', 'snowflake_current_shard' LANGUAGE C STABLE PARALLEL RESTRICTED;
COMMENT ON FUNCTION current_shard() IS 'the setting snowflake.shard';

--------------------------------------------------------------------------------
-- Operating
--------------------------------------------------------------------------------

CREATE FUNCTION snowflake_advance(id bigint, layout snowflake_layout DEFAULT 'instagram', force boolean DEFAULT false)
    RETURNS void AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION snowflake_advance(bigint, snowflake_layout, boolean)
    IS 'stamp all later ids in a later tick than this id';

CREATE FUNCTION snowflake_rewind() RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION snowflake_rewind()
    IS 'return to the clock after it ran far ahead; ids issued meanwhile may repeat';

CREATE FUNCTION snowflake_counters(OUT shard integer, OUT tick interval, OUT sequence_bits integer,
        OUT last_ts timestamptz, OUT lead interval, OUT throttled bigint)
    RETURNS SETOF record AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL RESTRICTED;
COMMENT ON FUNCTION snowflake_counters() IS 'internal: the rows of snowflake_status';

CREATE VIEW snowflake_status AS SELECT * FROM snowflake_counters();
COMMENT ON VIEW snowflake_status IS 'the counters that this database has used since the server started';
GRANT SELECT ON snowflake_status TO PUBLIC;

--------------------------------------------------------------------------------
-- Decoding, building and bounding ids
--------------------------------------------------------------------------------

CREATE FUNCTION snowflake_get_ts_support(internal) RETURNS internal
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION snowflake_get_ts_support(internal) IS 'planner support for get_ts';

CREATE FUNCTION get_ts(id bigint, layout snowflake_layout DEFAULT 'instagram') RETURNS timestamptz
    AS 'MODULE_PATHNAME', 'snowflake_get_ts' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE
    SUPPORT snowflake_get_ts_support;
COMMENT ON FUNCTION get_ts(bigint, snowflake_layout) IS 'the time of an id';

CREATE FUNCTION get_shard(id bigint, layout snowflake_layout DEFAULT 'instagram') RETURNS integer
    AS 'MODULE_PATHNAME', 'snowflake_get_shard' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION get_shard(bigint, snowflake_layout) IS 'the shard of an id';

CREATE FUNCTION get_sequence(id bigint, layout snowflake_layout DEFAULT 'instagram') RETURNS integer
    AS 'MODULE_PATHNAME', 'snowflake_get_sequence' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION get_sequence(bigint, snowflake_layout) IS 'the sequence of an id within its tick';

CREATE FUNCTION decode_id(id bigint, layout snowflake_layout DEFAULT 'instagram',
        OUT ts timestamptz, OUT shard integer, OUT datacenter integer, OUT worker integer, OUT sequence integer)
    AS 'MODULE_PATHNAME', 'snowflake_decode_id' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION decode_id(bigint, snowflake_layout) IS 'every field of an id';

CREATE FUNCTION make_id(ts timestamptz, shard bigint, sequence bigint, layout snowflake_layout DEFAULT 'instagram')
    RETURNS bigint AS 'MODULE_PATHNAME', 'snowflake_make_id' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION make_id(timestamptz, bigint, bigint, snowflake_layout) IS 'the id with these fields; it is not reserved';

CREATE FUNCTION make_shard(datacenter bigint, worker bigint, layout snowflake_layout DEFAULT 'twitter')
    RETURNS integer AS 'MODULE_PATHNAME', 'snowflake_make_shard' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION make_shard(bigint, bigint, snowflake_layout) IS 'the shard of a worker in a datacenter';

CREATE FUNCTION min_id(ts timestamptz, layout snowflake_layout DEFAULT 'instagram') RETURNS bigint
    AS 'MODULE_PATHNAME', 'snowflake_min_id' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION min_id(timestamptz, snowflake_layout) IS 'the first id of the tick that holds the time';

CREATE FUNCTION max_id(ts timestamptz, layout snowflake_layout DEFAULT 'instagram') RETURNS bigint
    AS 'MODULE_PATHNAME', 'snowflake_max_id' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION max_id(timestamptz, snowflake_layout) IS 'the last id of the tick that holds the time';

CREATE FUNCTION id_to_text(id bigint, alphabet text DEFAULT 'base62', layout snowflake_layout DEFAULT 'instagram')
    RETURNS text AS 'MODULE_PATHNAME', 'snowflake_id_to_text' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION id_to_text(bigint, text, snowflake_layout) IS 'an id in base62, base64url, base32 or decimal';

CREATE FUNCTION id_from_text(text text, alphabet text DEFAULT 'base62', layout snowflake_layout DEFAULT 'instagram')
    RETURNS bigint AS 'MODULE_PATHNAME', 'snowflake_id_from_text' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION id_from_text(text, text, snowflake_layout) IS 'the id that is written in base62, base64url, base32 or decimal';

--------------------------------------------------------------------------------
-- Planning by time
--------------------------------------------------------------------------------

CREATE FUNCTION snowflake_lower_bound(ts timestamptz, inclusive boolean, layout snowflake_layout) RETURNS bigint
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION snowflake_upper_bound(ts timestamptz, inclusive boolean, layout snowflake_layout) RETURNS bigint
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION snowflake_instant(date) RETURNS timestamptz
    AS 'MODULE_PATHNAME', 'snowflake_date_instant' LANGUAGE C STABLE STRICT PARALLEL SAFE;
CREATE FUNCTION snowflake_instant(timestamp) RETURNS timestamptz
    AS 'MODULE_PATHNAME', 'snowflake_timestamp_instant' LANGUAGE C STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION snowflake_lower_bound(timestamptz, boolean, snowflake_layout)
    IS 'internal: the first id stamped at or after a time, or NULL';
COMMENT ON FUNCTION snowflake_upper_bound(timestamptz, boolean, snowflake_layout)
    IS 'internal: the last id stamped at or before a time, or NULL';
COMMENT ON FUNCTION snowflake_instant(date) IS 'internal: a cast to timestamptz that cannot overflow';
COMMENT ON FUNCTION snowflake_instant(timestamp) IS 'internal: a cast to timestamptz that cannot overflow';

--------------------------------------------------------------------------------
-- Partitioning by shard
--------------------------------------------------------------------------------

CREATE FUNCTION snowflake_shard_hash(bigint, bigint) RETURNS bigint
    AS 'MODULE_PATHNAME', 'snowflake_shard_hash_int8' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION snowflake_shard_hash(integer, bigint) RETURNS bigint
    AS 'MODULE_PATHNAME', 'snowflake_shard_hash_int4' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION snowflake_twitter_shard_hash(bigint, bigint) RETURNS bigint
    AS 'MODULE_PATHNAME', 'snowflake_twitter_shard_hash_int8' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION snowflake_twitter_shard_hash(integer, bigint) RETURNS bigint
    AS 'MODULE_PATHNAME', 'snowflake_twitter_shard_hash_int4' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION snowflake_shard_hash(bigint, bigint) IS 'internal: hash for snowflake_shard_ops';
COMMENT ON FUNCTION snowflake_shard_hash(integer, bigint) IS 'internal: hash for snowflake_shard_ops';
COMMENT ON FUNCTION snowflake_twitter_shard_hash(bigint, bigint) IS 'internal: hash for snowflake_twitter_shard_ops';
COMMENT ON FUNCTION snowflake_twitter_shard_hash(integer, bigint) IS 'internal: hash for snowflake_twitter_shard_ops';

CREATE OPERATOR CLASS snowflake_shard_ops FOR TYPE bigint USING hash AS
    OPERATOR 1 =,
    FUNCTION 1 pg_catalog.hashint8(bigint),
    FUNCTION 2 snowflake_shard_hash(bigint, bigint);
ALTER OPERATOR FAMILY snowflake_shard_ops USING hash ADD
    OPERATOR 1 = (bigint, integer), OPERATOR 1 = (integer, bigint), OPERATOR 1 = (integer, integer),
    FUNCTION 1 pg_catalog.hashint4(integer),
    FUNCTION 2 snowflake_shard_hash(integer, bigint);
COMMENT ON OPERATOR CLASS snowflake_shard_ops USING hash IS 'partitions by shard % modulus, for the instagram field positions';
COMMENT ON OPERATOR FAMILY snowflake_shard_ops USING hash IS 'partitions by shard % modulus, for the instagram field positions';

CREATE OPERATOR CLASS snowflake_twitter_shard_ops FOR TYPE bigint USING hash AS
    OPERATOR 1 =,
    FUNCTION 1 pg_catalog.hashint8(bigint),
    FUNCTION 2 snowflake_twitter_shard_hash(bigint, bigint);
ALTER OPERATOR FAMILY snowflake_twitter_shard_ops USING hash ADD
    OPERATOR 1 = (bigint, integer), OPERATOR 1 = (integer, bigint), OPERATOR 1 = (integer, integer),
    FUNCTION 1 pg_catalog.hashint4(integer),
    FUNCTION 2 snowflake_twitter_shard_hash(integer, bigint);
COMMENT ON OPERATOR CLASS snowflake_twitter_shard_ops USING hash IS 'partitions by shard % modulus, for the twitter field positions';
COMMENT ON OPERATOR FAMILY snowflake_twitter_shard_ops USING hash IS 'partitions by shard % modulus, for the twitter field positions';

--------------------------------------------------------------------------------
-- Reading the catalogs
--------------------------------------------------------------------------------

-- From here on, calls and operators need not match exactly, so shut the schema out.
SET LOCAL search_path = pg_catalog, pg_temp;

-- Never IF NOT EXISTS: a schema that someone else made must stop us.
CREATE SCHEMA snowflake_internal;
COMMENT ON SCHEMA snowflake_internal IS 'internal: the helpers of the extension snowflake';

-- The first function that the library of 1.0 lacks.
DO $$
BEGIN
    CREATE FUNCTION snowflake_internal.execute_as(role oid, statement text) RETURNS bigint
        AS 'MODULE_PATHNAME', 'snowflake_execute_as' LANGUAGE C VOLATILE PARALLEL UNSAFE;
EXCEPTION WHEN undefined_function THEN
    RAISE object_not_in_prerequisite_state USING
        MESSAGE = 'this connection has loaded an older version of the snowflake library',
        HINT = 'Reconnect and try again. If snowflake is in shared_preload_libraries, restart the server first.';
END
$$;
COMMENT ON FUNCTION snowflake_internal.execute_as IS 'internal: runs a statement, restricted, as a role that the caller could become';

-- Whoever creates the extension may be restoring a dump.  A grant that is not needed
-- would only get in the way of DROP ROLE.
DO $$
DECLARE
    creator regrole := (SELECT extowner FROM pg_extension WHERE extname = 'snowflake');
BEGIN
    IF NOT has_sequence_privilege(creator, '@extschema@.snowflake_horizon', 'UPDATE') THEN
        EXECUTE format('GRANT UPDATE ON SEQUENCE %s.snowflake_horizon TO %s', '@extschema@', creator);
    END IF;
END
$$;

CREATE FUNCTION @extschema@.snowflake_inspect_default(expression pg_node_tree,
        OUT shard integer, OUT layout @extschema@.snowflake_layout, OUT wrapper oid, OUT allowed boolean)
    AS 'MODULE_PATHNAME' LANGUAGE C STABLE STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION @extschema@.snowflake_inspect_default(pg_node_tree)
    IS 'internal: what a DEFAULT generates ids for, or NULL';

CREATE FUNCTION @extschema@.snowflake_fits_partition(relid oid, attnum smallint, id bigint) RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE C STABLE STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION @extschema@.snowflake_fits_partition(oid, smallint, bigint)
    IS 'internal: false if the shard of the id rules it out of a partition';

CREATE FUNCTION @extschema@.snowflake_base_type(typid oid) RETURNS regtype
    LANGUAGE sql STABLE STRICT PARALLEL SAFE
BEGIN ATOMIC
    WITH RECURSIVE chain (type, base) AS (
        SELECT oid, typbasetype FROM pg_type WHERE oid = typid
        UNION ALL
        SELECT oid, typbasetype FROM pg_type JOIN chain ON oid = base)
    SELECT type FROM chain WHERE base = 0;
END;
COMMENT ON FUNCTION @extschema@.snowflake_base_type(oid) IS 'internal: the type under any number of domains';

-- A narrow column that is inherited can only be widened through its parent, so with
-- "upward" the parent, and through it the siblings, are linked as well.
CREATE FUNCTION @extschema@.snowflake_linked_columns(start_table oid, start_column smallint, upward boolean)
    RETURNS TABLE (relid regclass, attnum smallint, attname name, narrow boolean, inherited boolean)
    LANGUAGE sql STABLE STRICT PARALLEL SAFE ROWS 3
BEGIN ATOMIC
    WITH RECURSIVE linked (relid, attnum) AS (
        SELECT start_table, start_column
        UNION
        SELECT neighbour.*
        FROM linked
        JOIN pg_attribute a ON a.attrelid = linked.relid AND a.attnum = linked.attnum,
        LATERAL (
            SELECT fk.conrelid, fk.conkey[array_position(fk.confkey, a.attnum)]
            FROM pg_depend d JOIN pg_constraint fk ON fk.oid = d.objid
            WHERE (d.refclassid, d.refobjid, d.refobjsubid) = ('pg_class'::regclass, a.attrelid, a.attnum)
              AND d.classid = 'pg_constraint'::regclass
              AND fk.confrelid = a.attrelid AND a.attnum = ANY (fk.confkey)
            UNION ALL
            SELECT child.attrelid, child.attnum
            FROM pg_inherits JOIN pg_attribute child ON child.attrelid = inhrelid
            WHERE inhparent = a.attrelid AND child.attname = a.attname
            UNION ALL
            SELECT parent.attrelid, parent.attnum
            FROM pg_inherits JOIN pg_attribute parent ON parent.attrelid = inhparent
            WHERE inhrelid = a.attrelid AND parent.attname = a.attname
              AND upward AND a.attlen IN (2, 4)
        ) neighbour)
    SELECT a.attrelid, a.attnum, a.attname, a.attlen IN (2, 4), a.attinhcount > 0
    FROM linked JOIN pg_attribute a ON a.attrelid = linked.relid AND a.attnum = linked.attnum;
END;
COMMENT ON FUNCTION @extschema@.snowflake_linked_columns(oid, smallint, boolean)
    IS 'internal: a column, and all that take its values by foreign key or inheritance';

CREATE VIEW @extschema@.snowflake_columns AS
WITH generating AS MATERIALIZED (
    SELECT c.oid AS relid, c.relnamespace, c.relispartition, a.attnum, a.attname, a.atttypid, found.*
    FROM pg_attribute a
    JOIN pg_class c ON c.oid = a.attrelid AND c.relkind IN ('r', 'p', 'f', 'v')
    JOIN pg_type t ON t.oid = a.atttypid
    LEFT JOIN pg_attrdef d ON d.adrelid = a.attrelid AND d.adnum = a.attnum,
    LATERAL (SELECT @extschema@.snowflake_inspect_default(coalesce(d.adbin, t.typdefaultbin)) OFFSET 0) inspected (result),
    LATERAL (SELECT (result).*) found
    WHERE (a.atthasdef OR t.typdefaultbin IS NOT NULL) AND num_nonnulls(result) = 1)
SELECT g.relid::regclass AS table_name, g.attname AS column_name, g.shard, g.layout,
    nullif(concat_ws('; ',
        CASE WHEN @extschema@.snowflake_base_type(g.atttypid) = ANY ('{int2,int4,float4,float8}'::regtype[]) THEN
            format('the column is %s, which is narrower than bigint', g.atttypid::regtype) END,
        (SELECT string_agg(format('the foreign key %s.%I is narrower than bigint', l.relid, l.attname),
                           '; ' ORDER BY l.relid::text, l.attname)
         FROM @extschema@.snowflake_linked_columns(g.relid, g.attnum, false) l
         WHERE l.narrow AND NOT l.inherited AND (l.relid, l.attnum) <> (g.relid, g.attnum)),
        CASE WHEN NOT shard_exists THEN format('shard %s is out of range for the layout', g.shard)
             WHEN NOT g.allowed THEN format('shard %s is not allowed on this server', g.shard) END,
        (SELECT CASE WHEN proname = 'next_id' AND pronargs = 0 AND pronamespace <> g.relnamespace
                      AND pronamespace::regnamespace::text <> 'public'
                THEN format('the DEFAULT is that of another bound schema, %s', pronamespace::regnamespace) END
         FROM pg_proc WHERE oid = g.wrapper),
        CASE WHEN g.relispartition AND shard_exists THEN
            CASE WHEN NOT (@extschema@.snowflake_fits_partition(g.relid, g.attnum,
                               @extschema@.make_id(info.epoch, g.shard::bigint, 0::bigint, g.layout))
                       AND @extschema@.snowflake_fits_partition(g.relid, g.attnum,
                               @extschema@.make_id(info.last_ts, g.shard::bigint, (1::bigint << info.sequence_bits) - 1, g.layout)))
                 THEN format('shard %s does not belong in this partition', g.shard) END END
    ), '') AS problem
FROM generating g,
    @extschema@.snowflake_layout_info(g.layout) info,
    LATERAL (SELECT g.shard::bigint >> info.shard_bits = 0) checked (shard_exists);
COMMENT ON VIEW @extschema@.snowflake_columns IS 'every column whose DEFAULT generates ids, and what is wrong with it';
GRANT SELECT ON @extschema@.snowflake_columns TO PUBLIC;

--------------------------------------------------------------------------------
-- Moving schemas and columns to next_id
--------------------------------------------------------------------------------

CREATE FUNCTION @extschema@.snowflake_highest_id(relid regclass, attname name, layout @extschema@.snowflake_layout)
    RETURNS bigint LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp SET row_security = off
AS $$
DECLARE
    highest bigint;
BEGIN
    -- Each table is read as its own owner, since planning runs that owner's code.
    WITH RECURSIVE tree (member) AS (SELECT relid::oid UNION SELECT inhrelid FROM pg_inherits JOIN tree ON inhparent = member)
    SELECT max(snowflake_internal.execute_as(c.relowner, format('SELECT max(%I)::bigint FROM ONLY %s', attname, member::regclass)))
    INTO highest
    FROM tree JOIN pg_class c ON c.oid = member
    WHERE c.relkind <> 'p' AND NOT pg_is_other_temp_schema(c.relnamespace);

    IF highest > @extschema@.max_id(clock_timestamp() + interval '1 day', layout) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('column %s.%I holds %s, which decodes more than a day into the future', relid, attname, highest),
            DETAIL = 'New ids would be smaller, and could run into it one day.',
            HINT = 'Name the layout that made the existing ids, or one with an earlier epoch.';
    END IF;
    RETURN CASE WHEN highest >= @extschema@.min_id('-infinity'::timestamptz, layout) THEN highest END;
END
$$;
COMMENT ON FUNCTION @extschema@.snowflake_highest_id(regclass, name, @extschema@.snowflake_layout)
    IS 'internal: the largest id in a column, if it is safe to advance past';

-- "rest" is all of the new definition that follows the arguments.
CREATE FUNCTION snowflake_internal.replace_function(existing regprocedure, rest text)
    RETURNS void LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    proc pg_proc := (SELECT p FROM pg_proc p WHERE oid = existing);
    arguments text := pg_get_function_arguments(existing);
    definition text := format('CREATE OR REPLACE FUNCTION %s.%I(%s) %s',
                              proc.pronamespace::regnamespace, proc.proname, arguments, rest);
BEGIN
    -- Parsing an argument's DEFAULT again can run its owner's code, in a domain's CHECK.
    IF arguments LIKE '% DEFAULT %' THEN
        PERFORM snowflake_internal.execute_as(proc.proowner, definition);
    ELSE
        EXECUTE definition;
    END IF;

    IF NOT pg_has_role(proc.proowner, current_user, 'USAGE')
       AND NOT pg_has_role(proc.proowner, (SELECT nspowner FROM pg_namespace WHERE oid = proc.pronamespace), 'USAGE')
    THEN
        RAISE WARNING 'function % still belongs to role %, who can change what it does', existing, proc.proowner::regrole
            USING HINT = 'Unless all who call it trust that role, drop the function and bind the schema again.';
    END IF;
END
$$;
COMMENT ON FUNCTION snowflake_internal.replace_function IS 'internal: gives a function a new body, in place';

CREATE FUNCTION @extschema@.snowflake_bind_decoder(namespace regnamespace, decoder name, result regtype,
        layout @extschema@.snowflake_layout)
    RETURNS void LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    existing regprocedure := to_regprocedure(format('%s.%I(bigint)', namespace, decoder));
    old_definition text;
    rest text := format(
        'RETURNS %1$s LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE RETURN %2$s.%3$I($1, %4$L::%2$s.snowflake_layout)',
        result, '@extschema@', decoder, layout);
BEGIN
    IF existing IS NULL THEN
        EXECUTE format('CREATE FUNCTION %s.%I(id bigint) %s', namespace, decoder, rest);
        RETURN;
    END IF;

    BEGIN
        old_definition := pg_get_functiondef(existing);
        PERFORM snowflake_internal.replace_function(existing, rest);
        IF pg_get_functiondef(existing) <> old_definition AND EXISTS (
            SELECT FROM pg_depend
            WHERE refclassid = 'pg_proc'::regclass AND refobjid = existing
              AND classid = ANY ('{pg_class,pg_attrdef,pg_constraint}'::regclass[]))
        THEN
            RAISE dependent_objects_still_exist USING
                MESSAGE = 'an index, partition key, generated column or constraint relies on its results';
        END IF;
    EXCEPTION WHEN syntax_error_or_access_rule_violation OR dependent_objects_still_exist THEN
        RAISE NOTICE 'function % is left as it is: %', existing, SQLERRM;
    END;
END
$$;
COMMENT ON FUNCTION @extschema@.snowflake_bind_decoder(regnamespace, name, regtype, @extschema@.snowflake_layout)
    IS 'internal: makes one decoder of a bound schema';

-- Returns the id to advance past, or NULL if the function already had this body.
CREATE FUNCTION @extschema@.snowflake_replace_generator(generator regprocedure, body text,
        layout @extschema@.snowflake_layout)
    RETURNS bigint LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    old_definition text := pg_get_functiondef(generator);
    proc pg_proc := (SELECT p FROM pg_proc p WHERE oid = generator);
    fed record;
    highest bigint;
BEGIN
    IF proc.proretset OR @extschema@.snowflake_base_type(proc.prorettype) <> 'bigint'::regtype THEN
        RAISE datatype_mismatch USING
            MESSAGE = format('function %s returns %s, not bigint or a domain over it',
                             generator, pg_get_function_result(generator));
    END IF;
    PERFORM snowflake_internal.replace_function(generator,
        format('RETURNS %s LANGUAGE sql VOLATILE RETURN %s', pg_get_function_result(generator), body));
    IF pg_get_functiondef(generator) = old_definition THEN
        RETURN NULL;
    END IF;

    -- Let running inserts finish with the old function, and hold new ones until we commit.
    FOR fed IN
        SELECT a.attrelid::regclass AS relid, a.attname, @extschema@.snowflake_base_type(a.atttypid) AS type
        FROM pg_depend d
        JOIN pg_attrdef def ON d.classid = 'pg_attrdef'::regclass AND def.oid = d.objid
        JOIN pg_attribute a ON a.attrelid = def.adrelid AND a.attnum = def.adnum
        JOIN pg_class c ON c.oid = a.attrelid AND c.relkind IN ('r', 'p')
        WHERE d.refclassid = 'pg_proc'::regclass AND d.refobjid = generator
          AND NOT pg_is_other_temp_schema(c.relnamespace)
        ORDER BY a.attrelid
    LOOP
        EXECUTE format('LOCK TABLE %s IN SHARE MODE', fed.relid);
        IF fed.type = 'bigint'::regtype THEN
            highest := greatest(highest, @extschema@.snowflake_highest_id(fed.relid, fed.attname, layout));
        END IF;
    END LOOP;

    -- The extra second is for a direct call of the old function that is just under way.
    RETURN greatest(highest, @extschema@.max_id(clock_timestamp() + interval '1 second', layout));
END
$$;
COMMENT ON FUNCTION @extschema@.snowflake_replace_generator(regprocedure, text, @extschema@.snowflake_layout)
    IS 'internal: replaces a next_id of a bound schema in place';

CREATE FUNCTION @extschema@.snowflake_bind_schema(schema text, shard bigint,
        layout @extschema@.snowflake_layout DEFAULT 'instagram')
    RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    call_format CONSTANT text := '%1$s.next_id(%2$s, %3$L::%1$s.snowflake_layout)';
    bound_call CONSTANT text := format(call_format, '@extschema@', shard, layout);
    namespace regnamespace;
    existing record;
    callable_bare boolean := false;
    highest bigint;
BEGIN
    IF to_regtype('@extschema@.snowflake_layout') IS DISTINCT FROM pg_typeof(layout) THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = 'the extension''s schema has been renamed', HINT = 'Run ALTER EXTENSION snowflake UPDATE.';
    END IF;
    IF num_nulls(schema, shard, layout) > 0 THEN
        RAISE null_value_not_allowed USING MESSAGE = 'schema, shard and layout must not be null';
    END IF;
    IF schema = '' OR schema <> schema::name::text THEN
        RAISE invalid_name USING MESSAGE = format('schema name "%s" is empty or too long', left(schema, 100));
    END IF;
    PERFORM @extschema@.make_id(clock_timestamp(), shard, 0::bigint, layout);  -- can it generate?

    IF to_regnamespace(quote_ident(schema)) IS NULL THEN
        EXECUTE format('CREATE SCHEMA %I', schema);
    END IF;
    namespace := quote_ident(schema)::regnamespace;

    FOR existing IN
        SELECT p.oid, p.pronargs, p.pronargdefaults
        FROM unnest('{"",smallint,integer}'::text[]) arguments
        JOIN pg_proc p ON p.oid = to_regprocedure(format('%s.next_id(%s)', namespace, arguments))
        WHERE p.oid <> '@extschema@.next_id(smallint)'::regprocedure
    LOOP
        highest := greatest(highest, @extschema@.snowflake_replace_generator(existing.oid::regprocedure,
            CASE existing.pronargs WHEN 0 THEN bound_call ELSE format(call_format, '@extschema@', '$1::integer', layout) END,
            layout));
        callable_bare := callable_bare OR existing.pronargs = existing.pronargdefaults;
    END LOOP;
    IF NOT callable_bare THEN
        EXECUTE format('CREATE FUNCTION %s.next_id() RETURNS bigint LANGUAGE sql VOLATILE RETURN %s', namespace, bound_call);
    END IF;

    IF namespace = '@extschema@'::regnamespace THEN
        RAISE NOTICE 'the decoders in schema % are the extension''s own, and are left as they are', namespace;
    ELSE
        PERFORM @extschema@.snowflake_bind_decoder(namespace, 'get_ts'::name, 'timestamptz'::regtype, layout),
                @extschema@.snowflake_bind_decoder(namespace, 'get_shard'::name, 'integer'::regtype, layout),
                @extschema@.snowflake_bind_decoder(namespace, 'get_sequence'::name, 'integer'::regtype, layout);
    END IF;

    -- Last, because a rollback does not undo it.
    IF highest IS NOT NULL THEN
        PERFORM @extschema@.snowflake_advance(highest, layout, false);
    END IF;
END
$$;
COMMENT ON FUNCTION @extschema@.snowflake_bind_schema(text, bigint, @extschema@.snowflake_layout)
    IS 'gives a schema its own next_id() and decoders, bound to a shard and layout';

-- The statements that make a column, and all that are linked to it, as wide as bigint.
CREATE FUNCTION @extschema@.snowflake_plan_widening(target regclass, target_column smallint)
    RETURNS SETOF text LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    culprits text;
BEGIN
    SELECT string_agg(DISTINCT l.relid::text, ', ') INTO culprits
    FROM @extschema@.snowflake_linked_columns(target::oid, target_column, true) l JOIN pg_class c ON c.oid = l.relid
    WHERE l.narrow AND NOT pg_has_role(c.relowner, 'USAGE');
    IF culprits IS NOT NULL THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('must be owner of %s, where a column has to be widened', culprits);
    END IF;

    -- A parent and its children are altered in one statement, which can have only one role.
    SELECT string_agg(DISTINCT format('%s and %s', inhparent::regclass, l.relid), ', ') INTO culprits
    FROM @extschema@.snowflake_linked_columns(target::oid, target_column, true) l
    JOIN pg_inherits ON inhrelid = l.relid
    JOIN pg_attribute a ON a.attrelid = inhparent AND a.attname = l.attname
    JOIN pg_class parent ON parent.oid = inhparent
    JOIN pg_class child ON child.oid = inhrelid
    WHERE l.narrow AND NOT (pg_has_role(parent.relowner, child.relowner, 'USAGE') AND pg_has_role(child.relowner, parent.relowner, 'USAGE'));
    IF culprits IS NOT NULL THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('cannot widen the ids of %s while %s have different owners', target, culprits),
            DETAIL = 'The code of one owner would run with the rights of the other.',
            HINT = 'Give them one owner while you adopt, or widen the column yourself with ALTER TABLE first.';
    END IF;

    SELECT string_agg(DISTINCT blocker.name, ', ') INTO culprits
    FROM @extschema@.snowflake_linked_columns(target::oid, target_column, true) l,
    LATERAL (
        SELECT coalesce(
            (SELECT pg_describe_object('pg_class'::regclass, ev_class, 0) FROM pg_rewrite
             WHERE d.classid = 'pg_rewrite'::regclass AND oid = d.objid AND rulename = '_RETURN'),
            (SELECT pg_describe_object('pg_class'::regclass, adrelid, adnum) FROM pg_attrdef
             WHERE d.classid = 'pg_attrdef'::regclass AND oid = d.objid),
            pg_describe_object(d.classid, d.objid, d.objsubid))
        FROM pg_depend d
        WHERE (d.refclassid, d.refobjid, d.refobjsubid) = ('pg_class'::regclass, l.relid, l.attnum)
          AND (d.classid = ANY ('{pg_rewrite,pg_trigger,pg_policy,pg_proc,pg_publication_rel}'::regclass[])
               -- a generated column, as recorded from PostgreSQL 15 on, and before
               OR d.classid = 'pg_attrdef'::regclass AND d.deptype = 'n' OR d.objsubid <> 0)
        UNION ALL
        SELECT format('the partition key of %s', l.relid)
        FROM pg_depend d
        WHERE (d.classid, d.objid, d.objsubid) = ('pg_class'::regclass, l.relid, l.attnum)
          AND d.refobjid = l.relid AND d.deptype = 'i'
    ) blocker (name)
    WHERE l.narrow;
    IF culprits IS NOT NULL THEN
        RAISE dependent_objects_still_exist USING
            MESSAGE = format('cannot widen the ids of %s to bigint because of %s', target, culprits),
            HINT = 'Drop what is in the way, adopt the column, and create it again, all in one transaction.';
    END IF;

    -- One statement a table, so that it is rewritten once.  A domain's NOT NULL is kept.
    RETURN QUERY
    SELECT format('ALTER TABLE %s %s', l.relid, string_agg(
               format('ALTER COLUMN %I TYPE bigint', l.attname) ||
               CASE WHEN t.typnotnull THEN format(', ALTER COLUMN %I SET NOT NULL', l.attname) ELSE '' END,
               ', ' ORDER BY l.attnum))
    FROM @extschema@.snowflake_linked_columns(target::oid, target_column, true) l
    JOIN pg_attribute a ON a.attrelid = l.relid AND a.attnum = l.attnum
    JOIN pg_type t ON t.oid = a.atttypid
    WHERE l.narrow AND NOT l.inherited
    GROUP BY l.relid
    ORDER BY l.relid <> target, l.relid::text;
END
$$;
COMMENT ON FUNCTION @extschema@.snowflake_plan_widening(regclass, smallint)
    IS 'internal: the ALTER TABLE statements of snowflake_adopt';

-- The sequences that belong to a column, in the table or below it, or that its DEFAULTs use.
CREATE FUNCTION @extschema@.snowflake_column_sequences(target oid, target_column name)
    RETURNS TABLE (sequence regclass, owner_table regclass, is_identity boolean, other_users text)
    LANGUAGE sql STABLE STRICT PARALLEL RESTRICTED
BEGIN ATOMIC
    WITH RECURSIVE tree (relid) AS (
        SELECT target UNION SELECT inhrelid FROM pg_inherits JOIN tree ON inhparent = relid
    ), adopted AS (
        SELECT a.attrelid, a.attnum, d.oid AS default_oid
        FROM tree JOIN pg_attribute a ON a.attrelid = tree.relid AND a.attname = target_column
        LEFT JOIN pg_attrdef d ON d.adrelid = a.attrelid AND d.adnum = a.attnum
    ), users AS (
        SELECT d.*, (d.classid = 'pg_attrdef'::regclass AND d.objid IN (SELECT default_oid FROM adopted)) IS TRUE AS replaced
        FROM pg_depend d JOIN pg_sequence s ON d.refclassid = 'pg_class'::regclass AND d.refobjid = s.seqrelid
    )
    SELECT s.seqrelid, owned.refobjid, owned.deptype = 'i',
        (SELECT string_agg(pg_describe_object(classid, objid, objsubid), ', ' ORDER BY objid)
         FROM users WHERE refobjid = s.seqrelid AND NOT replaced)
    FROM pg_sequence s
    JOIN pg_depend owned ON owned.classid = 'pg_class'::regclass AND owned.objid = s.seqrelid AND owned.refobjsubid > 0
    -- Some converters clear attidentity by hand, which leaves a sequence that no DDL can drop.
    JOIN pg_attribute owner ON (owner.attrelid, owner.attnum) = (owned.refobjid, owned.refobjsubid)
        AND (owned.deptype = 'a' OR owner.attidentity <> '')
    WHERE (owned.refobjid, owned.refobjsubid) IN (SELECT attrelid, attnum FROM adopted)
       -- A shared sequence goes with its last user, if its owner was adopted earlier.
       OR s.seqrelid IN (SELECT refobjid FROM users WHERE replaced) AND EXISTS (
           SELECT FROM pg_attrdef d WHERE d.adrelid = owned.refobjid AND d.adnum = owned.refobjsubid
             AND num_nonnulls(@extschema@.snowflake_inspect_default(d.adbin)) = 1);
END;
COMMENT ON FUNCTION @extschema@.snowflake_column_sequences(oid, name)
    IS 'internal: the owned sequences that snowflake_adopt may drop';

CREATE FUNCTION @extschema@.snowflake_adopt("table" regclass, "column" text, shard bigint,
        layout @extschema@.snowflake_layout DEFAULT 'instagram', dry_run boolean DEFAULT false)
    RETURNS SETOF text LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    target ALIAS FOR $1;
    column_name ALIAS FOR $2;
    layout_argument CONSTANT text := format(', %L::%s.snowflake_layout', layout, '@extschema@');
    attribute pg_attribute;
    owned record;
    statements text[];
    drops text[];
    statement text;
    widenings text[];
    highest bigint;
BEGIN
    IF to_regtype('@extschema@.snowflake_layout') IS DISTINCT FROM pg_typeof(layout) THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = 'the extension''s schema has been renamed', HINT = 'Run ALTER EXTENSION snowflake UPDATE.';
    END IF;
    IF num_nulls(target, column_name, shard, layout, dry_run) > 0 THEN
        RAISE null_value_not_allowed USING MESSAGE = 'table, column, shard, layout and dry_run must not be null';
    END IF;
    PERFORM @extschema@.make_id(clock_timestamp(), shard, 0::bigint, layout);  -- can it generate?
    IF NOT EXISTS (SELECT FROM pg_class WHERE oid = target AND relkind IN ('r', 'p')) THEN
        RAISE wrong_object_type USING MESSAGE = format('%s is not a table', target);
    END IF;
    IF NOT pg_has_role((SELECT relowner FROM pg_class WHERE oid = target), 'USAGE') THEN
        RAISE insufficient_privilege USING MESSAGE = format('must be owner of table %s', target);
    END IF;
    IF NOT dry_run THEN
        EXECUTE format('LOCK TABLE %s IN ACCESS EXCLUSIVE MODE', target);
    END IF;

    SELECT * INTO attribute FROM pg_attribute
    WHERE attrelid = target AND attname = column_name AND attnum > 0 AND NOT attisdropped;
    IF NOT FOUND THEN
        RAISE undefined_column USING
            MESSAGE = format('column "%s" of table %s does not exist', column_name, target),
            HINT = 'Give the name exactly as it is stored, without double quotes.';
    END IF;
    IF @extschema@.snowflake_base_type(attribute.atttypid) <> ALL ('{int2,int4,int8}'::regtype[]) THEN
        RAISE datatype_mismatch USING
            MESSAGE = format('column %s.%I is of type %s, not an integer type', target, column_name, attribute.atttypid::regtype);
    END IF;
    IF attribute.attgenerated <> '' THEN
        RAISE generated_always USING MESSAGE = format('column %s.%I is a generated column', target, column_name);
    END IF;

    FOR owned IN SELECT * FROM @extschema@.snowflake_column_sequences(target::oid, column_name::name) ORDER BY sequence::text LOOP
        IF owned.is_identity AND owned.other_users IS NOT NULL THEN
            RAISE dependent_objects_still_exist USING
                MESSAGE = format('cannot drop the identity of %s because its sequence is used by %s',
                                 owned.owner_table, owned.other_users);
        ELSIF owned.is_identity THEN
            statements := statements || format('ALTER TABLE %s ALTER COLUMN %I DROP IDENTITY', owned.owner_table, column_name);
        ELSIF owned.other_users IS NULL AND pg_has_role((SELECT relowner FROM pg_class WHERE oid = owned.sequence), 'USAGE') THEN
            drops := drops || format('DROP SEQUENCE %s', owned.sequence);
        END IF;
    END LOOP;

    widenings := ARRAY(SELECT @extschema@.snowflake_plan_widening(target, attribute.attnum));
    statements := statements || widenings;
    IF NOT EXISTS (
        SELECT FROM pg_attrdef d, @extschema@.snowflake_inspect_default(d.adbin) present
        WHERE d.adrelid = target AND d.adnum = attribute.attnum AND drops IS NULL
          AND present.shard = snowflake_adopt.shard AND present.layout::text = snowflake_adopt.layout::text)
    THEN
        statements := statements || format('ALTER TABLE %s ALTER COLUMN %I SET DEFAULT %s.next_id(%s%s)',
                                           target, column_name, '@extschema@', shard, layout_argument);
    END IF;
    statements := statements || drops;

    -- Last, because a rollback does not undo it.  Old serial values decode to years ago,
    -- so a table's owner can adopt those without the right to advance.
    highest := @extschema@.snowflake_highest_id(target, column_name::name, layout);
    IF highest IS NOT NULL AND has_sequence_privilege('@extschema@.snowflake_horizon', 'UPDATE') THEN
        statements := statements || format('SELECT %s.snowflake_advance(%L::bigint%s, false)', '@extschema@', highest, layout_argument);
    ELSIF highest >= @extschema@.min_id(clock_timestamp() - interval '1 day', layout) THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('advancing past the ids in %s needs UPDATE on sequence snowflake_horizon', target);
    END IF;

    FOREACH statement IN ARRAY statements LOOP
        IF NOT dry_run AND statement = ANY (widenings) THEN
            -- This runs the table's checks and index expressions, so be its owner.
            PERFORM snowflake_internal.execute_as((
                SELECT c.relowner
                FROM @extschema@.snowflake_linked_columns(target::oid, attribute.attnum, true) l JOIN pg_class c ON c.oid = l.relid
                WHERE starts_with(statement, format('ALTER TABLE %s ALTER COLUMN ', l.relid)) LIMIT 1), statement);
        ELSIF NOT dry_run THEN
            EXECUTE statement;
        END IF;
        RETURN NEXT statement;
    END LOOP;
END
$$;
COMMENT ON FUNCTION @extschema@.snowflake_adopt(regclass, text, bigint, @extschema@.snowflake_layout, boolean)
    IS 'moves a serial, identity or plain integer column to next_id; returns the statements';

-- Anyone may call the helpers and nobody may add to them, whatever ALTER DEFAULT PRIVILEGES says.

DO $$
DECLARE
    writer text;
BEGIN
    FOR writer IN
        SELECT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
        FROM pg_namespace, aclexplode(nspacl)
        WHERE nspname = 'snowflake_internal' AND privilege_type = 'CREATE' AND grantee <> nspowner
    LOOP
        EXECUTE format('REVOKE CREATE ON SCHEMA snowflake_internal FROM %s', writer);
    END LOOP;
END
$$;
GRANT USAGE ON SCHEMA snowflake_internal TO PUBLIC;
GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA snowflake_internal TO PUBLIC;

-- A GRANT in this script records the object's whole ACL in pg_init_privs.  Before PostgreSQL 17,
-- a role stays there after it is dropped, and then breaks dumps and pg_upgrade.  No command
-- edits that catalog.  So keep only the grants that every installation has: the others are
-- then dumped like any that a user made.

UPDATE pg_init_privs
SET initprivs = ARRAY(
    SELECT item FROM unnest(initprivs) item
    WHERE EXISTS (SELECT FROM aclexplode(ARRAY[item]) WHERE grantee IN (0, grantor, 'pg_database_owner'::regrole)))
FROM pg_depend member JOIN pg_extension e ON (member.refclassid, member.refobjid) = (e.tableoid, e.oid)
WHERE e.extname = 'snowflake' AND member.deptype = 'e' AND (classoid, objoid) = (member.classid, member.objid)
  AND current_setting('server_version_num')::integer < 170000;
