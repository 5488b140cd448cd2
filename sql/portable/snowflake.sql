-- snowflake 1.2, the SQL edition: the extension's ids on a server that takes no C.
--
-- Run this file as the owner of a database, on PostgreSQL 14 or later.  It installs into the first schema of the
-- search_path, or updates what is there.  It is one statement, so it does all or nothing.
--
-- No role's objects can stand in for the ones meant here.  Everything is made in a new schema, with only that and
-- pg_catalog in sight, and the public names are moved out at the end.  A body that begins with RETURN is bound when it
-- is made; the others fix their search_path.  An update runs each CREATE OR REPLACE again, and leaves the rest.

DO $install$
DECLARE
    callers_path pg_catalog.text := pg_catalog.current_setting('search_path');
    home pg_catalog.name := pg_catalog.current_schema();
    earlier pg_catalog.record;
    is_update pg_catalog.bool;
    public_function pg_catalog.regprocedure;

    -- Anyone may generate and dump, and the database's owner may advance.
    grants CONSTANT pg_catalog.text :=
        'GRANT USAGE ON SCHEMA snowflake_internal TO PUBLIC; '
        'GRANT SELECT ON ALL SEQUENCES IN SCHEMA snowflake_internal TO PUBLIC; '
        'GRANT SELECT ON %1$s, snowflake_internal.all_state TO PUBLIC; '
        'GRANT UPDATE ON %1$s TO pg_database_owner';
BEGIN

---- What is there already

SET LOCAL search_path = pg_catalog, pg_temp;

SELECT pg_get_userbyid(nspowner) AS owner,
    pg_has_role(nspowner, 'pg_database_owner', 'MEMBER') AS by_database_owner,  -- or by a superuser
    pg_has_role(nspowner, 'USAGE') AS is_mine,
    NOT proconfig @> '{exit_on_error=off}' AS is_1_1,
    (SELECT pg_describe_object(classid, d.objid, 0)
     FROM pg_depend d JOIN pg_shdepend owned USING (classid, objid)
     WHERE (d.refclassid, d.refobjid) = ('pg_namespace'::regclass, n.oid)
       AND owned.dbid = (SELECT oid FROM pg_database WHERE datname = current_database())
       AND owned.deptype = 'o' AND owned.refobjid <> nspowner AND classid <> 'pg_default_acl'::regclass
     LIMIT 1) AS intruder,
    horizon.oid::regclass AS horizon,
    horizon.relnamespace::regnamespace || ', pg_temp' AS public_path
INTO earlier
FROM pg_namespace n
    JOIN pg_proc ON (pronamespace, proname) = (n.oid, 'open_next')
    LEFT JOIN pg_class horizon ON (horizon.relname, horizon.relowner) = ('snowflake_horizon', nspowner)
WHERE nspname = 'snowflake_internal';
is_update := FOUND;

IF EXISTS (SELECT FROM pg_extension WHERE extname = 'snowflake') THEN
    RAISE duplicate_object USING MESSAGE = 'this database has the extension snowflake, and needs no SQL edition';
ELSIF NOT is_update THEN
    IF home IS NULL OR home ~ '^pg_' THEN
        RAISE invalid_schema_name USING MESSAGE = 'the search_path does not begin with a schema to install into';
    END IF;
    -- Never IF NOT EXISTS: a schema that someone else made must stop us.
    CREATE SCHEMA snowflake_internal;
ELSIF earlier.owner <> current_user AND NOT earlier.by_database_owner THEN
    RAISE duplicate_schema USING
        MESSAGE = format('schema snowflake_internal belongs to role %I', earlier.owner),
        HINT = 'If that role was meant to install snowflake, run this file as that role. Otherwise drop the schema.';
ELSIF earlier.horizon IS NULL THEN
    RAISE duplicate_schema USING
        MESSAGE = 'part of an earlier installation of snowflake is left',
        HINT = 'Run DROP SCHEMA snowflake_internal CASCADE, and then this file again.';
ELSIF earlier.is_1_1 AND earlier.owner <> current_user THEN
    -- Not even a superuser may: if the owner had dropped draw(), it would be made anew with a superuser's rights.
    RAISE insufficient_privilege USING
        MESSAGE = 'must be owner of schema snowflake_internal to update it',
        HINT = format('Run this file as role %I.', earlier.owner);
ELSIF earlier.intruder IS NOT NULL THEN
    RAISE duplicate_schema USING
        MESSAGE = format('%s belongs to another role, and could stand in for a helper', earlier.intruder),
        HINT = 'Drop it, and run this file again.';
ELSIF earlier.is_1_1 IS NOT TRUE THEN
    -- A restore with --no-acl leaves the grants out.
    IF earlier.is_mine THEN
        EXECUTE format(grants, earlier.horizon);
    END IF;
    RAISE NOTICE 'the SQL edition of snowflake is installed already, with %', earlier.horizon;
    PERFORM set_config('search_path', callers_path, true);
    RETURN;
END IF;

COMMENT ON SCHEMA snowflake_internal IS 'internal: the helpers of snowflake 1.2, SQL edition';
SET LOCAL search_path = snowflake_internal, pg_temp;


---- Types and state

IF NOT is_update THEN
    CREATE DOMAIN snowflake_id AS bigint;

    -- With a CHECK, the planner would read a constant layout for each row instead of once.
    CREATE DOMAIN snowflake_layout AS text;

    -- What a layout comes to.
    CREATE TYPE fields AS (
        epoch_ms bigint,         -- in Unix milliseconds
        last_ms bigint,          -- the end of the last tick
        tick_ms bigint,
        first_id bigint,
        last_id bigint,
        time_shift integer,
        shard_shift integer,
        sequence_shift integer,
        max_shard bigint,
        max_sequence bigint,
        worker_bits integer,     -- NULL unless the shard is split
        stride bigint            -- how many of the counter's words make one id
    );

    CREATE TYPE decoded_id AS (ts timestamptz, shard integer, datacenter integer, worker integer, sequence integer);

    -- The last word that was taken, and the millisecond up to which words are open.  See "Generating", below.
    CREATE SEQUENCE counter MINVALUE 0;
    CREATE SEQUENCE open_ms MINVALUE 0;

    -- A copy of open_ms, which the extension reads and writes as well.  The two functions find it in any schema.
    CREATE SEQUENCE snowflake_horizon MINVALUE 0 MAXVALUE 10000000000000000;
    CREATE FUNCTION horizon() RETURNS regclass
        LANGUAGE sql IMMUTABLE
        RETURN 'snowflake_horizon'::regclass;
    CREATE FUNCTION horizon_ms() RETURNS bigint
        LANGUAGE sql
        RETURN (SELECT last_value FROM snowflake_horizon);

    -- Any role could take an advisory lock, and so stop all ids.  To lock this view takes a right.
    CREATE VIEW opening_lock AS SELECT;
END IF;

-- With this step nextval fails, so USAGE on all the sequences of a schema gives no way to move ids.
EXECUTE format('ALTER SEQUENCE %s INCREMENT 10000000000000001', horizon());

-- Ids up to a day after this time may lead the clock by any amount.  A lead from before an update is accepted.
CREATE SEQUENCE accepted_ms MINVALUE 0;
PERFORM setval('accepted_ms', pg_sequence_last_value('open_ms'));

-- No id is stamped between these two, where the clock last jumped by over a day.
CREATE SEQUENCE gap_from_ms MINVALUE 0;
CREATE SEQUENCE gap_to_ms MINVALUE 0;

-- Ids from the first of these to just before the second were issued before a rewind, and must be skipped.
CREATE SEQUENCE skip_from_ms MINVALUE 0;
CREATE SEQUENCE skip_to_ms MINVALUE 0;

-- To read this locks every relation of the generator.  See take_locks().
EXECUTE format('CREATE VIEW all_state AS SELECT FROM opening_lock, open_ms, counter, %s, accepted_ms, gap_from_ms, '
               'gap_to_ms, skip_from_ms, skip_to_ms WHERE false', horizon());

-- The first is the one that snowflake_rewind() locks first.
CREATE FUNCTION sequences() RETURNS regclass[]
    LANGUAGE sql IMMUTABLE
    RETURN ARRAY['open_ms', 'counter', horizon(), 'accepted_ms', 'gap_from_ms', 'gap_to_ms', 'skip_from_ms',
                 'skip_to_ms'];

-- The schema of the public names, quoted.
CREATE FUNCTION home() RETURNS text
    LANGUAGE sql STABLE
    RETURN (SELECT relnamespace::regnamespace::text FROM pg_class WHERE oid = horizon());


---- Default privileges
--
-- They may give any role the sequences, the lock or the schema, and a restore does not take that back.  The only code
-- of ours that every restore runs, with or without data, is the CHECK of a domain, as it reads an array of that domain.
-- So the definition of restricted() holds one.  The dump's own grants come later, and stay.

CREATE FUNCTION revoke_defaults(horizon regclass) RETURNS boolean
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    excess record;
BEGIN
    FOR excess IN
        SELECT privilege_type, c.oid::regclass::text AS object, grantee
        FROM pg_class c, aclexplode(relacl)
        WHERE privilege_type <> 'SELECT' AND grantor = relowner AND grantee <> relowner
          AND CASE c.oid
                  WHEN horizon THEN grantee IN (
                      SELECT (aclexplode(defaclacl)).grantee
                      FROM pg_default_acl
                      WHERE defaclobjtype = 'S')
                  ELSE relnamespace = 'snowflake_internal'::regnamespace
              END
        UNION ALL
        SELECT privilege_type, 'SCHEMA snowflake_internal', grantee
        FROM pg_namespace, aclexplode(nspacl)
        WHERE nspname = 'snowflake_internal' AND privilege_type = 'CREATE' AND grantee <> nspowner
    LOOP
        EXECUTE format('REVOKE %s ON %s FROM %s CASCADE', excess.privilege_type, excess.object,
                       coalesce(nullif(excess.grantee, 0)::regrole::text, 'PUBLIC'));
    END LOOP;
    RETURN true;
END
$$;

CREATE DOMAIN revoking AS boolean CHECK (revoke_defaults(horizon()));

-- It names the view of all the relations, so that a restore makes them first.
CREATE FUNCTION restricted() RETURNS record
    LANGUAGE sql
    RETURN ('{true}'::revoking[], 'all_state'::regclass);


---- Reading a layout

CREATE OR REPLACE FUNCTION fields(layout text) RETURNS fields
    LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    keys CONSTANT text[] := '{epoch, tick, time, shard, datacenter, sequence, order, unsigned}';
    given bigint[];  -- a value for each of the keys, in their order
    seen text[] := '{}';
    items text[] COLLATE "C";
    item text COLLATE "C";
    key text COLLATE "C";
    slot integer;
    written text COLLATE "C";  -- what follows the "=", or NULL
    value numeric;             -- what that means, or NULL if nothing
    day date;
    clock text COLLATE "C";
BEGIN
    -- Nearly every statement asks for this layout, so here is what the rest of the function would find.
    IF layout = 'instagram' THEN
        RETURN '(1314220021721, 2413731649496, 1, 0, 9223372036854775807, 23, 10, 0, 8191, 1023,, 1)'
            ::snowflake_internal.fields;
    ELSIF octet_length(layout) > 1024 THEN
        RAISE program_limit_exceeded USING MESSAGE = 'layout is too long', DETAIL = 'The limit is 1024 bytes.';
    END IF;

    items := string_to_array(translate(lower(layout COLLATE "C"), E'\t\n\x0B\f\r', '     '), ',');
    given := CASE btrim(items[1])
        WHEN 'instagram' THEN '{1314220021721,    1, 41, 13, 0, 10, 0, 0}'::bigint[]
        WHEN 'twitter'   THEN '{1288834974657,    1, 41, 10, 5, 12, 0, 0}'
        WHEN 'leaf'      THEN '{1288834974657,    1, 41, 10, 0, 12, 0, 0}'
        WHEN 'baidu'     THEN '{1463673600000, 1000, 28, 22, 0, 13, 0, 0}'
        WHEN 'discord'   THEN '{1420070400000,    1, 42, 10, 5, 12, 0, 0}'
        WHEN 'sonyflake' THEN '{1409529600000,   10, 39, 16, 0,  8, 1, 0}'
        WHEN 'mastodon'  THEN '{            0,    1, 48,  0, 0, 16, 0, 0}'
        WHEN 'pgedge'    THEN '{1672531200000,    1, 41, 10, 0, 12, 0, 0}'
        WHEN 'tsid'      THEN '{1577836800000,    1, 42, 10, 0, 12, 0, 0}'
        WHEN 'js53'      THEN '{1767225600000,    1, 41,  4, 0,  8, 0, 0}'
    END;
    IF given IS NULL THEN
        given := '{NULL, 1, NULL, NULL, 0, NULL, 0, 0}';
    ELSE
        items := items[2:];
    END IF;

    FOREACH item IN ARRAY items LOOP
        CONTINUE WHEN btrim(item) = '';
        key := btrim(split_part(item, '=', 1));
        slot := array_position(keys, key);
        written := btrim(substr(item, nullif(strpos(item, '='), 0) + 1));
        value := CASE
            WHEN key = ANY (seen) THEN
                NULL
            WHEN key IN ('epoch', 'time', 'shard', 'datacenter', 'sequence') THEN
                CASE WHEN written <> '' AND ltrim(written, '0123456789') = '' THEN written::numeric END
            WHEN key = 'tick' THEN
                CASE regexp_replace(written, '^0*([0-9]+) *(m?s)$', E'\\1\\2')
                    WHEN '1ms' THEN 1
                    WHEN '10ms' THEN 10
                    WHEN '100ms' THEN 100
                    WHEN '1000ms' THEN 1000
                    WHEN '1s' THEN 1000
                END
            WHEN key = 'order' THEN
                array_position('{shard_first, sequence_first}', written) - 1
            WHEN key = 'unsigned' AND written IS NULL THEN
                1
        END;

        IF key = 'epoch' AND (value BETWEEN 1e8 AND 1e11 - 1
                              OR value BETWEEN 1970 AND 2200
                              OR value BETWEEN 19700101 AND 22001231) THEN
            RAISE numeric_value_out_of_range USING
                MESSAGE = format('invalid layout: "%s"', layout),
                DETAIL = 'The epoch looks like seconds or a date, not milliseconds.',
                HINT = 'Write a date as 2026-01-01.';
        ELSIF key = 'epoch' AND key <> ALL (seen) AND written ~ (
            '^[0-9]{4}-(?:0[1-9]|1[0-2])-[0-9]{2} *'
            '(?:t? *(?:[01][0-9]|2[0-3]):[0-5][0-9](?::[0-5][0-9](?:[.][0-9]{1,3}0{0,20})?)?)? *'
            '(?:z|utc|gmt|[+-](?:0[0-9]|1[0-5])(?::?[0-5][0-9])?)?$')
        THEN
            -- A cast would refuse the year 0 and a bad day with errors of its own.  So count the days from the first
            -- of the month, and 400 years later, when the calendar repeats.
            day := make_date(left(written, 4)::integer + 400, substr(written, 6, 2)::integer, 1)
                + (substr(written, 9, 2)::integer - 1);
            clock := translate(substr(written, 11), ' tzucgm', '');
            clock := concat(CASE WHEN clock !~ '^[0-9]' THEN '00:00' END,
                            clock,
                            CASE WHEN clock !~ '[+-]' THEN '+00' END);
            IF extract(day FROM day) = substr(written, 9, 2)::integer THEN
                value := 1000 * ((day - date '2370-01-01') * 86400.0 + extract(epoch FROM clock::timetz));
            END IF;
        END IF;

        IF value IS NULL THEN
            RAISE invalid_text_representation USING
                MESSAGE = format('invalid layout: "%s"', layout),
                DETAIL = coalesce('Key "' || keys[slot] || '" is repeated, or has a bad value.',
                                  'An item is neither a key nor a preset that comes first.'),
                HINT = 'Write it as for the extension snowflake, such as "instagram, epoch=2026-01-01".';
        ELSIF value NOT BETWEEN ('{              0,    1,  1,  0,  0,  1, 0, 0}'::bigint[])[slot]
                            AND ('{253402300799999, 1000, 63, 31, 31, 22, 1, 1}'::bigint[])[slot] THEN
            RAISE numeric_value_out_of_range USING
                MESSAGE = format('invalid layout: "%s"', layout),
                DETAIL = format('Key "%s" is out of range.', key);
        END IF;
        given[slot] := value;
        seen := seen || key;
    END LOOP;

    DECLARE
        epoch_ms bigint := given[1];
        tick_ms bigint := given[2];
        time_bits integer := given[3];
        shard_bits integer := given[4];
        datacenter_bits integer := given[5];
        sequence_bits integer := given[6];
        sequence_first boolean := given[7] = 1;
        unsigned boolean := given[8] = 1;
        time_shift integer := shard_bits + sequence_bits;
        first_id bigint := unsigned::integer::bigint << 63;
        last_tick bigint;
    BEGIN
        IF epoch_ms + time_bits + time_shift IS NULL THEN
            RAISE invalid_text_representation USING
                MESSAGE = format('invalid layout: "%s"', layout),
                DETAIL = 'Without a preset, it needs epoch, time, shard and sequence.';
        ELSIF time_bits + time_shift > 64
            OR (unsigned AND time_bits + time_shift < 64)
            OR datacenter_bits > shard_bits
            OR epoch_ms % tick_ms <> 0
        THEN
            RAISE numeric_value_out_of_range USING
                MESSAGE = format('invalid layout: "%s"', layout),
                DETAIL = 'The fields must fit 64 bits, and fill them if unsigned. '
                         'The datacenter must fit the shard, and the epoch begin a tick.';
        END IF;

        -- A layout ends when its time field is full, would reach the sign bit, or passes the last timestamptz.
        last_tick := least(~(-1::bigint << least(time_bits, 63 + unsigned::integer - time_shift)),
                           (9224318015999999 - epoch_ms) / tick_ms);
        RETURN (epoch_ms,
                epoch_ms + (last_tick + 1) * tick_ms - 1,                            -- last_ms
                tick_ms,
                first_id,
                first_id # (last_tick << time_shift) | ~(-1::bigint << time_shift),  -- last_id
                time_shift,
                CASE WHEN sequence_first THEN 0 ELSE sequence_bits END,              -- shard_shift
                CASE WHEN sequence_first THEN shard_bits ELSE 0 END,                 -- sequence_shift
                ~(-1::bigint << shard_bits),                                         -- max_shard
                ~(-1::bigint << sequence_bits),                                      -- max_sequence
                shard_bits - nullif(datacenter_bits, 0),                             -- worker_bits
                ((tick_ms * 1024 - 1) >> sequence_bits) + 1);                        -- stride
    END;
END
$$;


---- Checks and times

-- Raises an error.  Each call passes the value at fault, even a NULL, or the planner would raise it beforehand.
CREATE OR REPLACE FUNCTION report(code text, VARIADIC message text[]) RETURNS bigint
    LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE COST 1 SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RAISE USING ERRCODE = code, MESSAGE = array_to_string(message, ' ');
END
$$;

CREATE OR REPLACE FUNCTION checked(name text, value bigint, low bigint, high bigint) RETURNS bigint
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN CASE
        WHEN value NOT BETWEEN low AND high THEN
            report('22003', name, value::text, 'is outside the layout''s range,', low::text, 'to', high::text)
        ELSE value
    END;

-- These two convert from and to Unix milliseconds, exactly, in any year and time zone.
CREATE OR REPLACE FUNCTION to_time(ms bigint) RETURNS timestamptz
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN (date '1970-01-01' + (ms / 86400000)::integer + ms % 86400000 * interval '1 ms') AT TIME ZONE interval '0';

CREATE OR REPLACE FUNCTION to_ms(ts timestamptz) RETURNS numeric
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN extract(epoch FROM date_trunc('milliseconds', ts AT TIME ZONE interval '0')) * 1000;

CREATE OR REPLACE FUNCTION checked_time(name text, ms numeric, epoch_ms bigint, last_ms bigint) RETURNS bigint
    LANGUAGE sql STABLE PARALLEL SAFE
    RETURN CASE
        WHEN ms < epoch_ms THEN report('22008', name, 'is before the layout''s epoch,', to_time(epoch_ms)::text)
        WHEN ms > last_ms THEN report('22008', name, 'is past the layout''s end,', to_time(last_ms)::text)
        ELSE ms::bigint
    END;


---- Decoding and building
--
-- The planner inlines these down to arithmetic, which it would not do if they were STRICT.  They return NULL for NULL
-- all the same.  A restore runs them as it makes a table, and pg_dump cannot see what PL/pgSQL calls.  So the
-- functions in that language that they reach call nothing of ours in a restore.

CREATE OR REPLACE FUNCTION stamp_ms(id bigint, f fields) RETURNS bigint
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN ((id >> f.time_shift) - (f.first_id >> f.time_shift)) * f.tick_ms + f.epoch_ms;

CREATE OR REPLACE FUNCTION time_of(id bigint, f fields) RETURNS timestamptz
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN CASE WHEN checked('id', id, f.first_id, f.last_id) IS NOT NULL THEN to_time(stamp_ms(id, f)) END;

CREATE OR REPLACE FUNCTION shard_of(id bigint, f fields) RETURNS integer
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN (checked('id', id, f.first_id, f.last_id) >> f.shard_shift) & f.max_shard;

CREATE OR REPLACE FUNCTION sequence_of(id bigint, f fields) RETURNS integer
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN (checked('id', id, f.first_id, f.last_id) >> f.sequence_shift) & f.max_sequence;

CREATE OR REPLACE FUNCTION decoded(id bigint, f fields) RETURNS decoded_id
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
    RETURN (time_of(id, f),
            shard_of(id, f),
            shard_of(id, f) >> f.worker_bits,
            shard_of(id, f) & ~(-1 << f.worker_bits),
            sequence_of(id, f))::decoded_id;

-- The first id of the tick that holds a time, which must be within the layout.
CREATE OR REPLACE FUNCTION tick_start(ms bigint, f fields) RETURNS bigint
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN f.first_id # ((ms - f.epoch_ms) / f.tick_ms << f.time_shift);

CREATE OR REPLACE FUNCTION first_id(ms numeric, f fields) RETURNS bigint
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN CASE
        WHEN ms < f.epoch_ms THEN f.first_id
        WHEN ms > f.last_ms THEN 9223372036854775807
        ELSE tick_start(ms::bigint, f)
    END;

CREATE OR REPLACE FUNCTION last_id(ms numeric, f fields) RETURNS bigint
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN CASE
        WHEN ms < f.epoch_ms THEN least(f.first_id, -1)
        WHEN ms > f.last_ms THEN 9223372036854775807
        ELSE tick_start(ms::bigint, f) | ~(-1::bigint << f.time_shift)
    END;

-- The id with these fields.
CREATE OR REPLACE FUNCTION packed(ms numeric, shard bigint, sequence bigint, f fields) RETURNS bigint
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
    RETURN (checked('shard', shard, 0, f.max_shard) << f.shard_shift)
         | (checked('sequence', sequence, 0, f.max_sequence) << f.sequence_shift)
         | tick_start(checked_time('the time', ms, f.epoch_ms, f.last_ms), f);

-- The shard of a worker in a datacenter.
CREATE OR REPLACE FUNCTION joined(datacenter bigint, worker bigint, f fields) RETURNS integer
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
    RETURN CASE
        WHEN f.worker_bits IS NULL THEN
            report('22023', 'layout does not split its shard into datacenter and worker', f.worker_bits::text)
        ELSE (checked('datacenter', datacenter, 0, f.max_shard >> f.worker_bits) << f.worker_bits)
            | checked('worker', worker, 0, ~(-1 << f.worker_bits))
    END;

-- What min_id and max_id take if their layout is omitted.  It is labelled IMMUTABLE so that it runs once, when a
-- statement is planned, and leaves a constant.  A DEFAULT or a function depends on snowflake_layout if it names a
-- layout, so the search passes over all the others.
CREATE FUNCTION only_layout() RETURNS text
    LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE SET search_path = pg_catalog, snowflake_internal, pg_temp
    SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET jit = off
AS $$
DECLARE
    layout_type oid;
    other record;
BEGIN
    -- These are the settings of a restore, which must be able to make what was stored.
    IF current_setting('check_function_bodies') = 'off' AND current_setting('row_security') = 'off' THEN
        RETURN 'instagram';
    END IF;

    layout_type := pg_typeof(omitted_layout());
    SELECT pg_describe_object(classid, objid, 0) AS object, literal[1] AS layout
    INTO other
    FROM pg_depend naming,
        LATERAL (
            SELECT pg_get_expr(adbin, 0), relnamespace
            FROM pg_attrdef d
                JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum)
                JOIN pg_class c ON c.oid = adrelid
            WHERE classid = 'pg_attrdef'::regclass AND d.oid = objid AND attgenerated = ''
            UNION ALL
            SELECT pg_get_function_sqlbody(oid), pronamespace
            FROM pg_proc
            WHERE classid = 'pg_proc'::regclass AND oid = objid AND provolatile = 'v'
              AND layout_type <> ALL (proargtypes)
            OFFSET 0) stored (definition, namespace),
        regexp_matches(definition, '''([^'']*)''(?:::text[)])?::(?:"[^"]*"|[a-z0-9_.])*snowflake_layout', 'g') literal
    WHERE (refclassid, refobjid) = ('pg_type'::regclass, layout_type)
      AND CASE WHEN definition ~ 'next_ids?"?[(]' AND NOT pg_is_other_temp_schema(namespace) THEN
              fields(literal[1]) <> fields('instagram')
          END
    LIMIT 1;
    IF NOT FOUND THEN
        RETURN 'instagram';
    END IF;

    -- A table whose index, constraint or column was stored with such a call must go on taking writes.
    IF coalesce(current_query(), '') !~* 'm(in|ax)_id' AND EXISTS (
        SELECT
        FROM pg_proc p
            JOIN pg_depend calling ON (calling.refclassid, calling.refobjid) = (p.tableoid, p.oid)
            JOIN pg_depend used USING (classid, objid)
        WHERE proname IN ('min_id', 'max_id')
          AND classid IN ('pg_class'::regclass, 'pg_constraint'::regclass, 'pg_attrdef'::regclass)
        GROUP BY classid, objid
        HAVING bool_and(used.refobjid <> layout_type)
           AND array[objid] || array_agg(used.refobjid)
               && ARRAY(SELECT relation FROM pg_locks WHERE pid = pg_backend_pid()))
    THEN
        RETURN 'instagram';
    END IF;

    RAISE ambiguous_parameter USING
        MESSAGE = 'min_id and max_id need a layout in this database',
        DETAIL = format('The %s has a layout other than the default.', other.object),
        HINT = format('Give the column''s layout as the last argument, such as %L or ''instagram''.', other.layout);
END
$$;


---- Keeping out of the way of DDL
--
-- DDL such as REASSIGN OWNED locks our relations one by one, in any order, and the lock that a sequence function takes
-- cannot be given back.  So a transaction gets all its locks before its first id, and waits for DDL with none in hand.

-- The view's locks can be given back, and whoever has them goes ahead of any DDL that waits to own, rename or drop.
-- As in draw(), every name has its schema.
CREATE FUNCTION take_locks() RETURNS boolean
    LANGUAGE plpgsql
AS $$
DECLARE
    sequence pg_catalog.regclass;
    unused bigint;  -- to assign is cheaper than PERFORM
BEGIN
    PERFORM FROM snowflake_internal.all_state;
    FOREACH sequence IN ARRAY snowflake_internal.sequences() LOOP
        unused := pg_catalog.pg_sequence_last_value(sequence);
    END LOOP;
    RETURN pg_catalog.set_config('snowflake_internal.locked', 'on', true) IS NOT NULL;
END
$$;

-- The timeout must be well under deadlock_timeout.
CREATE FUNCTION try_locks() RETURNS boolean
    LANGUAGE plpgsql SET lock_timeout = '10ms'
AS $$
BEGIN
    RETURN snowflake_internal.take_locks();
EXCEPTION WHEN lock_not_available THEN
    RETURN false;
END
$$;

-- Whether this transaction has the locks, or could take them now.
CREATE FUNCTION has_locks() RETURNS boolean
    LANGUAGE sql
    RETURN current_setting('snowflake_internal.locked', true) IS NOT DISTINCT FROM 'on' OR try_locks();

-- This wait is for a user's DDL, so the caller's lock_timeout holds.  After deadlock_timeout, the server may have put
-- us ahead of that DDL to break a cycle.  To give the lock back would close the cycle again, so we then keep them.
CREATE FUNCTION wait_for_locks() RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_internal, pg_temp
AS $$
DECLARE
    polite_until CONSTANT timestamptz := clock_timestamp() + current_setting('deadlock_timeout')::interval;
    relation regclass;
BEGIN
    WHILE clock_timestamp() < polite_until LOOP
        FOREACH relation IN ARRAY sequences() || '{opening_lock, all_state}' LOOP
            -- None of them takes a DELETE.  It waits for the lock that nextval would, fails, and so gives that back.
            BEGIN
                EXECUTE format('DELETE FROM %s', relation);
            EXCEPTION
                WHEN lock_not_available OR deadlock_detected THEN RAISE;
                WHEN OTHERS THEN NULL;
            END;
            EXIT WHEN clock_timestamp() >= polite_until;
        END LOOP;
        IF try_locks() THEN
            RETURN;
        END IF;
    END LOOP;
    PERFORM take_locks();
END
$$;


---- Generating
--
-- Each id is made from a "word" of its own: Unix milliseconds times 1024, plus a count.  Words are open up to some
-- millisecond.  A caller reads which, THEN takes a word, and keeps it only if it is no later.  open_next() sets the
-- counter past that millisecond, THEN opens more.  So the counter is never set back among words that anyone has seen
-- open, and the words that are kept only grow, whatever the clock does.  A commit flushes all this, as it does any
-- sequence.

CREATE OR REPLACE FUNCTION clock_ms() RETURNS bigint
    LANGUAGE sql
    RETURN (date_part('epoch', clock_timestamp()) * 1000000)::bigint / 1000;

-- Whether an id may be stamped so late: within a day of the clock, of what was accepted, or of the end of a span
-- that the clock has come to and ids must skip.
CREATE FUNCTION may_lead(ms bigint) RETURNS boolean
    LANGUAGE sql
    RETURN ms - 86400000 <= greatest(
        clock_ms(),
        pg_sequence_last_value('accepted_ms'),
        CASE WHEN clock_ms() + 86400000 >= pg_sequence_last_value('skip_from_ms') THEN
            pg_sequence_last_value('skip_to_ms')
        END);

-- Opens words past seen_ms, unless another caller has done so meanwhile.
--
-- A client that has stopped reading must be sent nothing under the lock, or it would keep it.  So notices are off, and
-- an error leaves through the EXCEPTION block, which frees the lock first.  The lock is ours, so the caller's
-- lock_timeout is not for it.
CREATE OR REPLACE FUNCTION open_next(seen_ms bigint, clock_ms bigint, epoch_ms bigint, last_ms bigint) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_internal, pg_temp
    SET client_min_messages = error SET exit_on_error = off SET lock_timeout = 0
AS $$
DECLARE
    word bigint;
    horizon_ms bigint;
    next_ms bigint;
    queued_ms bigint;
    now_ms bigint;
    extra_ms bigint;
BEGIN
    IF clock_ms NOT BETWEEN epoch_ms AND last_ms OR seen_ms > last_ms THEN
        PERFORM checked_time('the clock', clock_ms, epoch_ms, last_ms),
            checked_time('the next id', seen_ms, 0, last_ms);
    END IF;

    queued_ms := clock_ms();
    LOCK opening_lock IN SHARE UPDATE EXCLUSIVE MODE;
    IF pg_sequence_last_value('open_ms') IS NOT DISTINCT FROM seen_ms THEN
        -- After a long wait for the lock, start ahead of the clock and open more.  Otherwise the queue for the lock
        -- would fill as fast as it drains.
        now_ms := clock_ms();
        extra_ms := least(4 * greatest(now_ms - queued_ms - 1, 0), 50);
        word := coalesce(pg_sequence_last_value('counter'), 0);
        next_ms := greatest(clock_ms, now_ms + extra_ms, seen_ms + 1, word / 1024);

        -- Only a restore or an advance puts the horizon past both open_ms and the counter.  Go on from the next
        -- second then, since no tick is longer than that.
        horizon_ms := coalesce(pg_sequence_last_value(horizon()), horizon_ms());
        IF horizon_ms > greatest(seen_ms, word / 1024) THEN
            next_ms := greatest(next_ms, setval('accepted_ms', (horizon_ms / 1000 + 1) * 1000));
        END IF;

        IF next_ms + extra_ms >= pg_sequence_last_value('skip_from_ms') THEN
            next_ms := greatest(next_ms, pg_sequence_last_value('skip_to_ms'));
        END IF;

        -- Over a second ahead, open one millisecond for each of the clock's, so that the lead stops growing.  This
        -- spins, since pg_sleep would hold the lock for as long as the clock stepped back meanwhile.
        IF next_ms > now_ms + 1000 THEN
            IF NOT may_lead(next_ms) THEN
                RAISE object_not_in_prerequisite_state USING
                    MESSAGE = format('the next id would lead the clock by %s ms', next_ms - now_ms),
                    HINT = format('Correct the clock if it is behind. If it had run far ahead, run SELECT '
                                  '%1$s.snowflake_rewind(). To accept the lead, run SELECT '
                                  '%1$s.snowflake_advance(%2$s, ''mastodon'', force => true).',
                                  home(), next_ms + 1000 << 16);
            ELSIF next_ms > now_ms + 86400000 THEN
                PERFORM setval('accepted_ms', next_ms);
            END IF;
            extra_ms := 0;
            FOR turn IN 1 .. 50000 LOOP
                EXIT WHEN clock_ms() <> now_ms;
            END LOOP;
        END IF;

        -- Start at random in the lower half, so that ids give away no count and spread over id % n.  A burst that has
        -- filled the last millisecond gets all of this one.  Unlike random(), a UUID cannot be foreseen or seeded.
        word := CASE WHEN word / 1024 = next_ms THEN 0 ELSE uuid_hash(gen_random_uuid()) & 511 END;
        word := setval('counter', next_ms * 1024 + word - 1);
        next_ms := setval('open_ms', setval(horizon(), next_ms + extra_ms));

        -- Last, and in this order, so that a cancel leaves no gap on record that ids may yet enter.
        IF now_ms > greatest(seen_ms, horizon_ms) + 86400000 THEN
            PERFORM setval('gap_from_ms', greatest(seen_ms, horizon_ms));
            PERFORM setval('gap_to_ms', now_ms);
        END IF;
    END IF;

    -- Rolling this block back frees the lock, and leaves the sequences as they are.
    RAISE SQLSTATE 'SF000';
EXCEPTION WHEN SQLSTATE 'SF000' THEN
END
$$;

-- The next word, or NULL if none is open at the clock's time, within the layout and not too far ahead.
CREATE OR REPLACE FUNCTION take_word(open_ms bigint, clock_ms bigint, epoch_ms bigint, last_ms bigint) RETURNS bigint
    LANGUAGE sql
    RETURN CASE
        WHEN epoch_ms <= clock_ms AND clock_ms <= open_ms AND open_ms <= last_ms
            AND (open_ms <= clock_ms + 86400000 OR may_lead(open_ms))
        THEN nextval('counter')
    END;

-- Whether a word may be kept.
CREATE OR REPLACE FUNCTION is_in(word bigint, clock_ms bigint, open_ms bigint) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    RETURN word / 1024 BETWEEN clock_ms AND open_ms;

CREATE OR REPLACE FUNCTION refuse_shard(shard bigint, max_shard bigint, stride bigint) RETURNS bigint
    LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, snowflake_internal, pg_temp
AS $$
BEGIN
    IF shard + stride IS NULL THEN
        RAISE null_value_not_allowed USING MESSAGE = 'shard and layout must not be null';
    END IF;
    PERFORM checked('shard', shard, 0, max_shard);
    RAISE feature_not_supported USING MESSAGE = 'a layout with under 2,000 ids a second needs the extension snowflake';
END
$$;

-- The shard in its place in an id, or an error if we cannot generate for it.
CREATE OR REPLACE FUNCTION shard_bits(shard bigint, max_shard bigint, shard_shift integer, stride bigint) RETURNS bigint
    LANGUAGE sql IMMUTABLE
    RETURN CASE
        WHEN shard BETWEEN 0 AND max_shard AND stride <= 512 THEN shard << shard_shift
        ELSE refuse_shard(shard, max_shard, stride)
    END;

-- A layout with fewer than 1024 ids a millisecond uses one word in every "stride".  The other words give NULL.
CREATE OR REPLACE FUNCTION word_id(word bigint, shard_bits bigint, epoch_ms bigint, tick_ms bigint, stride bigint,
        time_shift integer, sequence_shift integer) RETURNS bigint
    LANGUAGE sql IMMUTABLE
    RETURN CASE WHEN word % stride = 0 THEN
        ((word / 1024 - epoch_ms) / tick_ms << time_shift)
        | shard_bits
        | (word % (tick_ms * 1024) / stride << sequence_shift)
    END;

-- Only this function runs as the owner.  SET search_path would cost as much as all the rest, so instead it has no
-- operator, and no name without its schema.  Taking the fields as one row would cost a third more.
CREATE OR REPLACE FUNCTION draw(shard bigint, max_shard bigint, shard_shift integer, epoch_ms bigint, last_ms bigint,
        tick_ms bigint, stride bigint, time_shift integer, sequence_shift integer) RETURNS bigint
    LANGUAGE plpgsql SECURITY DEFINER
AS $$
DECLARE
    shard_bits bigint := snowflake_internal.shard_bits(shard, max_shard, shard_shift, stride);
    clock_ms bigint := snowflake_internal.clock_ms();
    open_ms bigint;
    word bigint;
    id bigint;
BEGIN
    IF NOT snowflake_internal.has_locks() THEN
        PERFORM snowflake_internal.wait_for_locks();
    END IF;

    LOOP
        open_ms := pg_catalog.pg_sequence_last_value('snowflake_internal.open_ms');
        word := snowflake_internal.take_word(open_ms, clock_ms, epoch_ms, last_ms);
        IF snowflake_internal.is_in(word, clock_ms, open_ms) THEN
            id := snowflake_internal.word_id(word, shard_bits, epoch_ms, tick_ms, stride, time_shift, sequence_shift);
            EXIT WHEN id IS NOT NULL;
        ELSE
            PERFORM snowflake_internal.open_next(open_ms, clock_ms, epoch_ms, last_ms);
        END IF;
    END LOOP;
    RETURN id;
END
$$;

CREATE OR REPLACE FUNCTION new_id(shard bigint, f fields) RETURNS bigint
    LANGUAGE sql
    RETURN coalesce(f.first_id, 0) # draw(shard, f.max_shard, f.shard_shift, f.epoch_ms, f.last_ms, f.tick_ms,
                                          f.stride, f.time_shift, f.sequence_shift);

CREATE OR REPLACE FUNCTION new_ids(shard bigint, count bigint, f fields) RETURNS SETOF bigint
    LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_internal, pg_temp
AS $$
BEGIN
    IF count IS NULL OR count < 0 THEN
        RAISE USING ERRCODE = CASE WHEN count < 0 THEN '22023' ELSE '22004' END, MESSAGE = 'count must be 0 or more';
    ELSIF count > 10000000 THEN
        RAISE program_limit_exceeded USING
            MESSAGE = format('count %s is too large', count),
            DETAIL = 'The SQL edition stores all the ids of a call before it returns one. The limit is 10000000.',
            HINT = 'Call next_id for each row, or next_ids several times.';
    END IF;

    -- A bad shard is an error even for no ids.
    PERFORM shard_bits(shard, f.max_shard, f.shard_shift, f.stride);
    RETURN QUERY SELECT new_id(shard, f) FROM generate_series(1, count);
END
$$;

CREATE OR REPLACE FUNCTION whole(shard double precision) RETURNS bigint
    LANGUAGE sql IMMUTABLE
    RETURN CASE
        WHEN shard <> round(shard) OR shard = 'NaN' THEN report('22023', 'shard', shard::text, 'is not a whole number')
        ELSE shard::bigint
    END;

-- What a schema that is bound to shard 0 calls, in a dump from the extension.
CREATE OR REPLACE FUNCTION node_shard() RETURNS integer
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN 0;

CREATE OR REPLACE FUNCTION shard_in(setting text) RETURNS integer
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN CASE
        WHEN ltrim(nullif(btrim(setting), ''), '0123456789') = '' THEN setting::integer
        ELSE report('55000', 'snowflake.shard is not set to a shard:', quote_nullable(setting))
    END;


---- The public functions

-- An update finds these four among the public names, or puts them there.
IF is_update THEN
    PERFORM pg_catalog.set_config('search_path', earlier.public_path, true);
END IF;

CREATE OR REPLACE FUNCTION snowflake_advance(id bigint, layout snowflake_layout DEFAULT 'instagram',
        force boolean DEFAULT false) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_internal, pg_temp
AS $$
DECLARE
    f fields := fields(layout);
    stamp_ms bigint;
BEGIN
    IF layout IS NULL OR force IS NULL THEN
        RAISE null_value_not_allowed USING MESSAGE = 'layout and force must not be null';
    ELSIF NOT has_sequence_privilege(horizon(), 'UPDATE') THEN
        RAISE insufficient_privilege USING MESSAGE = 'permission denied for sequence snowflake_horizon';
    END IF;

    stamp_ms := to_ms(time_of(id, f));
    IF stamp_ms > clock_ms() + 86400000 AND NOT force THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('id %s is stamped %s, more than a day ahead of the clock', id, to_time(stamp_ms)),
            HINT = 'Check the layout. To stamp every later id in this database after that time, pass force => true.';
    END IF;

    PERFORM wait_for_locks() WHERE NOT has_locks();

    -- The caller may not take opening_lock, so open_next() can overwrite the horizon.  Go on until a new word is past
    -- the id's second, and the horizon is not behind open_ms.  In this layout, an id is its word.
    stamp_ms := coalesce(stamp_ms / 1000 * 1000 + 999, 0);
    LOOP
        PERFORM setval(horizon(), greatest(stamp_ms, last_ms))
        FROM pg_sequence_last_value('open_ms') last_ms
        WHERE greatest(stamp_ms, last_ms) > horizon_ms();
        EXIT WHEN new_id(0, fields('epoch=0, time=53, shard=0, sequence=10')) / 1024 > stamp_ms
            AND pg_sequence_last_value('open_ms') <= horizon_ms();
    END LOOP;
END
$$;

CREATE FUNCTION snowflake_rewind(force boolean DEFAULT false) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_internal, pg_temp
AS $$
DECLARE
    now_ms bigint;
    last_ms bigint;
    used_ms bigint;
    skipped_ms bigint;  -- where the span of an earlier rewind starts, if that is still to come
    resume_ms bigint;
BEGIN
    -- This waits for each transaction that has drawn an id, and keeps others out.  Unlike setval, it can be undone.
    ALTER SEQUENCE open_ms CACHE 1;
    now_ms := clock_ms();
    last_ms := pg_sequence_last_value('open_ms');
    IF last_ms IS NULL OR last_ms <= now_ms + 2000 THEN
        RETURN;
    END IF;

    -- There is one span to skip, so it must take in the earlier one without skipping much that is unused.
    resume_ms := pg_sequence_last_value('gap_from_ms');
    used_ms := pg_sequence_last_value('gap_to_ms');
    IF pg_sequence_last_value('skip_to_ms') > greatest(now_ms, resume_ms) THEN
        skipped_ms := pg_sequence_last_value('skip_from_ms');
    END IF;
    IF now_ms BETWEEN resume_ms - 86400000 AND used_ms AND coalesce(abs(skipped_ms - used_ms), 0) < 86400000 THEN
        PERFORM setval('skip_to_ms', greatest(last_ms + 1, CASE WHEN skipped_ms > 0 THEN last_value END))
        FROM skip_to_ms;
        PERFORM setval('skip_from_ms', least(used_ms, skipped_ms));
    ELSIF force THEN
        resume_ms := now_ms + 1000;
    ELSE
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('no time between the clock and %s is known to be unused', to_time(last_ms)),
            HINT = format('If no id that leads the clock is kept anywhere, run SELECT '
                          '%s.snowflake_rewind(force => true).', home());
    END IF;

    -- The next id finds a horizon and nothing else, as after a restore.
    ALTER SEQUENCE open_ms RESTART;
    ALTER SEQUENCE counter RESTART;
    ALTER SEQUENCE accepted_ms RESTART;
    ALTER SEQUENCE gap_to_ms RESTART;
    EXECUTE format('ALTER SEQUENCE %s RESTART %s', horizon(), resume_ms);
EXCEPTION WHEN OTHERS THEN
    RAISE;  -- only now that the lock is free
END
$$;

CREATE OR REPLACE FUNCTION min_id(ts timestamptz, layout snowflake_layout DEFAULT snowflake_internal.only_layout())
    RETURNS bigint
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN snowflake_internal.first_id(snowflake_internal.to_ms(ts), snowflake_internal.fields(layout));

CREATE OR REPLACE FUNCTION max_id(ts timestamptz, layout snowflake_layout DEFAULT snowflake_internal.only_layout())
    RETURNS bigint
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN snowflake_internal.last_id(snowflake_internal.to_ms(ts), snowflake_internal.fields(layout));

IF is_update THEN
    EXECUTE pg_catalog.format(grants, earlier.horizon);
    GRANT EXECUTE ON FUNCTION snowflake_internal.only_layout, snowflake_internal.may_lead, snowflake_internal.home,
        snowflake_internal.sequences, snowflake_internal.take_locks, snowflake_internal.try_locks,
        snowflake_internal.has_locks, snowflake_internal.wait_for_locks, snowflake_internal.node_shard TO PUBLIC;
    RAISE NOTICE 'the SQL edition of snowflake was updated from 1.1 to 1.2';
    PERFORM pg_catalog.set_config('search_path', callers_path, true);
    RETURN;
END IF;

-- Each of these uses its arguments once, so that it is inlined whatever they are.  A constant layout is then read once
-- for the statement.
CREATE FUNCTION next_id(shard smallint) RETURNS bigint
    LANGUAGE sql
    RETURN new_id(shard, fields('instagram'));

CREATE FUNCTION next_id(shard integer, layout snowflake_layout DEFAULT 'instagram') RETURNS bigint
    LANGUAGE sql
    RETURN new_id(shard, fields(layout));

CREATE FUNCTION next_id(shard double precision, layout snowflake_layout DEFAULT 'instagram') RETURNS bigint
    LANGUAGE sql
    RETURN new_id(whole(shard), fields(layout));

CREATE FUNCTION next_ids(shard bigint, count bigint, layout snowflake_layout DEFAULT 'instagram') RETURNS SETOF bigint
    LANGUAGE sql
    RETURN new_ids(shard, count, fields(layout));

CREATE FUNCTION current_shard() RETURNS integer
    LANGUAGE sql STABLE PARALLEL RESTRICTED
    RETURN shard_in(current_setting('snowflake.shard', true));

CREATE FUNCTION get_ts(id bigint, layout snowflake_layout DEFAULT 'instagram') RETURNS timestamptz
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN time_of(id, fields(layout));

CREATE FUNCTION get_shard(id bigint, layout snowflake_layout DEFAULT 'instagram') RETURNS integer
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN shard_of(id, fields(layout));

CREATE FUNCTION get_sequence(id bigint, layout snowflake_layout DEFAULT 'instagram') RETURNS integer
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN sequence_of(id, fields(layout));

CREATE FUNCTION decode_id(id bigint, layout snowflake_layout DEFAULT 'instagram') RETURNS decoded_id
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN decoded(id, fields(layout));

CREATE FUNCTION make_id(ts timestamptz, shard bigint, sequence bigint, layout snowflake_layout DEFAULT 'instagram')
    RETURNS bigint
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN packed(to_ms(ts), shard, sequence, fields(layout));

CREATE FUNCTION make_shard(datacenter bigint, worker bigint, layout snowflake_layout DEFAULT 'twitter') RETURNS integer
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN joined(datacenter, worker, fields(layout));


---- What the functions of a bound schema call, in a dump from the extension

CREATE FUNCTION bound_next_id(smallint, snowflake_layout) RETURNS bigint
    LANGUAGE sql
    RETURN next_id($1::integer, $2);

CREATE FUNCTION bound_next_id(integer, snowflake_layout) RETURNS bigint
    LANGUAGE sql
    RETURN next_id($1, $2);

CREATE FUNCTION bound_next_id(double precision, snowflake_layout) RETURNS bigint
    LANGUAGE sql
    RETURN next_id($1, $2);

CREATE FUNCTION bound_next_ids(bigint, bigint, snowflake_layout) RETURNS SETOF bigint
    LANGUAGE sql
    RETURN next_ids($1, $2, $3);

CREATE FUNCTION bound_get_ts(bigint, snowflake_layout) RETURNS timestamptz
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN get_ts($1, $2);

CREATE FUNCTION bound_get_shard(bigint, snowflake_layout) RETURNS integer
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN get_shard($1, $2);

CREATE FUNCTION bound_get_sequence(bigint, snowflake_layout) RETURNS integer
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN get_sequence($1, $2);

CREATE FUNCTION bound_decode_id(bigint, snowflake_layout) RETURNS decoded_id
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN decode_id($1, $2);

CREATE FUNCTION bound_make_id(timestamptz, bigint, bigint, snowflake_layout) RETURNS bigint
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN make_id($1, $2, $3, $4);

CREATE FUNCTION bound_make_shard(bigint, bigint, snowflake_layout) RETURNS integer
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN make_shard($1, $2, $3);

CREATE FUNCTION bound_min_id(timestamptz, snowflake_layout) RETURNS bigint
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN min_id($1, $2);

CREATE FUNCTION bound_max_id(timestamptz, snowflake_layout) RETURNS bigint
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN max_id($1, $2);

CREATE FUNCTION omitted_layout() RETURNS snowflake_layout
    LANGUAGE sql IMMUTABLE
    RETURN 'epoch=9999-01-01, time=1, shard=0, sequence=1';

CREATE FUNCTION bound_snowflake_advance(bigint, snowflake_layout, boolean, snowflake_layout) RETURNS void
    LANGUAGE sql
    RETURN snowflake_advance($1, CASE $2 WHEN omitted_layout() THEN $4 ELSE $2 END, $3);


---- Rights, and the public names

-- Default privileges may have given less than we want.
EXECUTE format(grants, 'snowflake_horizon');
GRANT USAGE ON TYPE snowflake_id, snowflake_layout, decoded_id TO PUBLIC;
GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA snowflake_internal TO PUBLIC;

FOR public_function IN
    SELECT oid
    FROM pg_proc
    WHERE pronamespace = 'snowflake_internal'::regnamespace
      AND proname IN ('next_id', 'next_ids', 'current_shard', 'get_ts', 'get_shard', 'get_sequence', 'decode_id',
                      'make_id', 'make_shard', 'min_id', 'max_id', 'snowflake_advance', 'snowflake_rewind')
LOOP
    EXECUTE format('ALTER FUNCTION %s SET SCHEMA %I', public_function, home);
END LOOP;
EXECUTE format('ALTER DOMAIN snowflake_id SET SCHEMA %I', home);
EXECUTE format('ALTER DOMAIN snowflake_layout SET SCHEMA %I', home);
EXECUTE format('ALTER SEQUENCE snowflake_horizon SET SCHEMA %I', home);

PERFORM set_config('search_path', callers_path, true);
END
$install$;
