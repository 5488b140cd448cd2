-- The views snowflake_status, snowflake_shards and snowflake_columns.  Reading them runs nothing that a user wrote.

CREATE OR REPLACE FUNCTION snowflake_internal.counters(OUT shard integer, OUT tick interval, OUT sequence_bits integer,
        OUT last_ts timestamptz, OUT lead interval, OUT throttled bigint) RETURNS SETOF record
    AS 'MODULE_PATHNAME', 'snowflake_counters' LANGUAGE C VOLATILE PARALLEL RESTRICTED;

CREATE OR REPLACE VIEW @extschema@.snowflake_status AS
    SELECT * FROM counters();
COMMENT ON VIEW @extschema@.snowflake_status IS 'the counters that this database has used since the server started';

CREATE OR REPLACE FUNCTION snowflake_internal.shard_ranges(OUT first_shard integer, OUT last_shard integer,
        OUT state text, OUT valid_from timestamptz, OUT valid_until timestamptz, OUT lessee oid) RETURNS SETOF record
    AS 'MODULE_PATHNAME', 'snowflake_shard_ranges' LANGUAGE C VOLATILE PARALLEL RESTRICTED;

CREATE OR REPLACE VIEW @extschema@.snowflake_shards AS
    SELECT first_shard, last_shard, state, valid_from, valid_until, pg_get_userbyid(lessee) AS lessee
    FROM shard_ranges()
    ORDER BY first_shard;
COMMENT ON VIEW @extschema@.snowflake_shards IS 'the shards that this database holds, has released or has leased out';

-- Every column whose DEFAULT generates ids.  A column without a DEFAULT has its domain's.  The chunks of a hypertable
-- are left out, since only TimescaleDB alters them.  The inner OFFSET 0 has each DEFAULT read once and not once for
-- each field, and the outer keeps a caller's conditions from running on columns that generate nothing.
CREATE OR REPLACE VIEW snowflake_internal.generating AS
    SELECT c.oid AS relid, c.relnamespace, c.relkind, c.relispartition,
        a.attnum, a.attname, a.atttypid, a.atttypmod,
        (result).*
    FROM pg_attribute a
        JOIN pg_class c ON c.oid = a.attrelid AND c.relkind IN ('r', 'p', 'f', 'v')
        JOIN pg_type t ON t.oid = a.atttypid
        LEFT JOIN pg_attrdef d ON d.adrelid = a.attrelid AND d.adnum = a.attnum,
        LATERAL (SELECT inspect_default(coalesce(d.adbin, t.typdefaultbin)) OFFSET 0) inspected (result)
    WHERE (a.atthasdef OR t.typdefaultbin IS NOT NULL)
      AND num_nonnulls(result) = 1
      AND (a.attinhcount = 0 OR c.relnamespace::regnamespace::text <> '_timescaledb_internal')
    OFFSET 0;

-- Whether a type would refuse or round some ids of a layout.  A numeric's modifier, less 4, has its precision in the
-- high half and its scale in the low.  A negative scale reads as large, which is right, since it rounds.
CREATE OR REPLACE FUNCTION snowflake_internal.is_too_narrow(typid oid, typmod integer,
        layout @extschema@.snowflake_layout) RETURNS boolean
    LANGUAGE sql STABLE PARALLEL SAFE
BEGIN ATOMIC
    SELECT CASE base
        WHEN 'float8'::regtype THEN highest > 1::bigint << 53
        WHEN 'numeric'::regtype THEN modifier >= 0 AND (modifier >> 16) - (modifier & 65535) < length(highest::text)
        ELSE base = ANY ('{int2,int4,float4}'::regtype[])
    END
    FROM base_type(typid) base,
        greatest(typmod - 4, (SELECT typtypmod - 4 FROM pg_type WHERE oid = typid)) modifier,
        coalesce(last_id((layout_info(layout)).last_ts, layout), 9223372036854775807) highest;
END;

-- The schema whose next_id() a table in "home" uses, if that looks like a mistake.  Where "home" has no next_id(), a
-- table may well use that of public, and a partition that of its parent.
CREATE OR REPLACE FUNCTION snowflake_internal.other_bound_schema(wrapper oid, home oid, is_partition boolean)
    RETURNS SETOF regnamespace
    LANGUAGE sql STABLE PARALLEL SAFE ROWS 1
BEGIN ATOMIC
    SELECT pronamespace::regnamespace
    FROM pg_proc
    WHERE oid = wrapper AND proname = 'next_id' AND pronargs = 0 AND pronamespace <> home
      AND ((pronamespace::regnamespace::text <> 'public' AND NOT is_partition)
           OR EXISTS (SELECT FROM pg_proc WHERE (proname, proargtypes, pronamespace) = ('next_id', '', home)));
END;

-- False if the shard of the id rules it out of a partition.
CREATE OR REPLACE FUNCTION snowflake_internal.fits_partition(relid oid, attnum smallint, id bigint) RETURNS boolean
    AS 'MODULE_PATHNAME', 'snowflake_fits_partition' LANGUAGE C STABLE STRICT PARALLEL RESTRICTED;

-- What is wrong with a column that generates ids.  snowflake_health picks its hint by the kind.  A CASE in a WHERE
-- clause keeps a costly test, or one that could fail, from running first.
CREATE OR REPLACE FUNCTION snowflake_internal.column_problems(g generating) RETURNS TABLE (kind text, problem text)
    LANGUAGE sql STABLE PARALLEL RESTRICTED ROWS 1
BEGIN ATOMIC
    SELECT 'narrow column',
        format('the column is %s, which is narrower than bigint', format_type(g.atttypid, nullif(g.atttypmod, -1)))
    WHERE CASE WHEN g.atttypid <> 'bigint'::regtype THEN is_too_narrow(g.atttypid, g.atttypmod, g.layout) END
    UNION ALL
    SELECT 'narrow key', format('the foreign key %s.%I is narrower than bigint', l.relid, l.attname)
    FROM linked_columns(g.relid, g.attnum, upward => false) l
    WHERE l.narrow AND NOT l.inherited AND (l.relid, l.attnum) <> (g.relid, g.attnum)
    UNION ALL
    SELECT 'other schema', format('the DEFAULT is that of another bound schema, %s', other)
    FROM other_bound_schema(g.wrapper, g.relnamespace, g.relispartition) other
    UNION ALL
    SELECT of_shard.*
    FROM layout_info(g.layout),
        LATERAL (SELECT g.shard::bigint >> shard_bits = 0 AS shard_exists) checked,
        LATERAL (
            SELECT 'no such shard', format('shard %s is out of range for the layout', g.shard)
            WHERE NOT shard_exists
            UNION ALL
            SELECT 'not allowed',
                CASE WHEN g.shard IS NULL THEN 'its arguments are invalid, or no shard is allowed on this server'
                ELSE format('shard %s is not allowed on this server', g.shard) END
            WHERE shard_exists IS NOT FALSE AND NOT g.allowed
            UNION ALL
            SELECT 'other partition', format('shard %s does not belong in this partition', g.shard)
            WHERE CASE WHEN g.relispartition AND shard_exists THEN
                NOT fits_partition(g.relid, g.attnum, id_of(epoch, g.shard, 0, g.layout))
                OR NOT fits_partition(g.relid, g.attnum, id_of(last_ts, g.shard, (1 << sequence_bits) - 1, g.layout))
            END
        ) of_shard;
END;

CREATE OR REPLACE VIEW @extschema@.snowflake_columns AS
    SELECT relid::regclass AS table_name, attname AS column_name, shard, layout,
        (SELECT string_agg(problem, '; ' ORDER BY rank, problem COLLATE "C")
         FROM column_problems(g),
             array_position(ARRAY['narrow column', 'narrow key', 'no such shard', 'not allowed', 'other schema',
                                  'other partition'], kind) rank
        ) COLLATE "C" AS problem
    FROM generating g;
COMMENT ON VIEW @extschema@.snowflake_columns IS 'every column whose DEFAULT generates ids, and what is wrong with it';
