-- The view snowflake_columns.
\i sql/session.psql

CREATE SCHEMA c;
SELECT snowflake_bind_schema('c5', 5), snowflake_bind_schema('c6', 6, 'twitter');
CREATE TEMP VIEW listed AS SELECT * FROM snowflake_columns ORDER BY table_name::text, column_name;

-- Every way of writing the DEFAULT.
CREATE DOMAIN c.with_default AS bigint DEFAULT next_id(8);
CREATE FUNCTION c.next_id(shard smallint) RETURNS bigint RETURN next_id(shard::integer, 'discord');
CREATE FUNCTION c.never_run() RETURNS integer LANGUAGE plpgsql IMMUTABLE AS $$BEGIN RAISE 'ran'; END$$;
CREATE TABLE c5.fine (
    a bigint DEFAULT next_id(1), b snowflake_id DEFAULT next_id(2::smallint), c bigint DEFAULT next_id('3'),
    d bigint DEFAULT next_id(layout => 'js53', shard => 2 + 2), e bigint DEFAULT c5.next_id(),
    f bigint DEFAULT next_id(make_shard(1, 1), 'twitter, epoch=2026-01-01'), g text DEFAULT id_to_text(next_id(7)),
    h c.with_default, i bigint DEFAULT c.next_id(9::smallint), j bigint DEFAULT next_id(current_shard()),
    k bigint DEFAULT next_id((random() * 10)::integer), l bigint DEFAULT next_id(c.never_run()),
    unrelated bigserial, overridden c.with_default DEFAULT 1, decoded timestamptz DEFAULT get_ts(1));
TABLE listed;
SET snowflake.shard = 10;
SELECT shard FROM listed WHERE column_name = 'j';
DROP TABLE c5.fine;

-- A shard is known or it is NULL: no DEFAULT makes the view fail.
CREATE FUNCTION c.shard_of(shard text) RETURNS integer LANGUAGE plpgsql AS $$
DECLARE
    found integer;
BEGIN
    EXECUTE format('CREATE TABLE c.probe (id bigint DEFAULT next_id(%s))', shard);
    SELECT l.shard INTO STRICT found FROM listed l;
    DROP TABLE c.probe;
    RETURN found;
END $$;
SELECT shard, c.shard_of(shard)
FROM unnest(ARRAY['5::bigint', '5.0', '5.0::smallint', '31337 % 2000', '(9 - 2) * 3 / 4', 'make_shard(worker => 2, datacenter => 1)',
    $$make_shard(1, 2, 'discord, datacenter=2')$$, '5.5', '5.5::integer', '70000::smallint', '1e999', $$'NaN'$$, 'NULL', '1 / 0', '1 % 0',
    '2147483647 + 1', 'make_shard(32, 0)', 'make_shard(0, -1)', $$make_shard(0, 0, 'instagram')$$, 'get_shard(-1)', 'abs(5)',
    $$'x'::text::integer$$]) shard;

-- A wrapper's arguments count in the order of its parameters, with its defaults.
CREATE FUNCTION c.two(x integer DEFAULT 3, y integer DEFAULT 4) RETURNS bigint RETURN next_id(x);
CREATE FUNCTION c.swapped(l snowflake_layout DEFAULT 'js53', s integer DEFAULT 2) RETURNS bigint RETURN next_id(s, l);
CREATE FUNCTION c.many(s integer, VARIADIC rest integer[] DEFAULT '{}') RETURNS bigint RETURN next_id(s);
CREATE FUNCTION c.outer_two() RETURNS bigint RETURN c.two(y => 5);
CREATE TABLE c.wrapped (
    a bigint DEFAULT c.two(y => 5), b bigint DEFAULT c.two(y => 5, x => 6), c bigint DEFAULT c.swapped(),
    d bigint DEFAULT c.swapped(s => 7), e bigint DEFAULT c.many(1, 2, 3), f bigint DEFAULT c.many(8),
    two_down bigint DEFAULT c.outer_two());
TABLE listed;

-- Where the value may come from elsewhere, the shard and layout are unknown.
BEGIN;
SET LOCAL snowflake.shard = 9;
CREATE FUNCTION c.second() RETURNS bigint BEGIN ATOMIC SELECT next_id(8); SELECT next_id(2); END;
CREATE FUNCTION c.set_apart() RETURNS bigint SET snowflake.shard = 10 RETURN next_id(current_shard());
CREATE FUNCTION c.hidden(bigint DEFAULT 0) RETURNS bigint LANGUAGE sql AS 'SELECT next_id(6)';
CREATE TABLE c.doubtful (
    a bigint DEFAULT CASE WHEN false THEN next_id(1) ELSE next_id(2, 'twitter') END, b bigint DEFAULT c.second(),
    c bigint DEFAULT c.set_apart(), d bigint DEFAULT coalesce(c.hidden(), next_id(3)), e bigint DEFAULT c.hidden(next_id(3)),
    random_shard bigint DEFAULT next_id((random() * 4)::integer, 'twitter'), as_text text DEFAULT id_to_text(next_id(4)));
SELECT column_name, shard, layout FROM snowflake_columns WHERE table_name = 'c.doubtful'::regclass ORDER BY 1;
ROLLBACK;

-- The deepest DEFAULT that the server takes is passed over, as is a wrapper with such a body or default.
CREATE FUNCTION c.store_deepest(statement text) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    FOR depth IN REVERSE 20000 .. 1000 BY 1000 LOOP
        BEGIN
            EXECUTE format(statement, repeat(' + 0', depth));
            RETURN true;
        EXCEPTION WHEN statement_too_complex THEN
        END;
    END LOOP;
    RETURN false;
END $$;
SELECT c.store_deepest('CREATE TABLE c.deep (id bigint DEFAULT next_id(5)%s)'),
    c.store_deepest('CREATE OR REPLACE FUNCTION c.many(s integer, VARIADIC rest integer[] DEFAULT ''{}'') RETURNS bigint RETURN next_id(s)%s'),
    c.store_deepest('CREATE OR REPLACE FUNCTION c.two(x integer DEFAULT 3%s, y integer DEFAULT 4) RETURNS bigint RETURN next_id(x)');
SELECT table_name, column_name, shard FROM listed;
SELECT count(*) FROM snowflake_health WHERE severity = 'error';
DROP TABLE c.wrapped, c.deep;

-- Narrow columns, and narrow foreign keys at any distance.
CREATE DOMAIN c.small AS smallint;
CREATE TABLE c.narrow (a integer DEFAULT next_id(1), b c.small DEFAULT next_id(1), c float8 DEFAULT next_id(1));
CREATE TABLE c.users (id bigint PRIMARY KEY DEFAULT next_id(1));
CREATE TABLE c.profiles (id bigint PRIMARY KEY REFERENCES c.users, "Invited By" integer REFERENCES c.users);
CREATE TABLE c.avatars (profile integer REFERENCES c.profiles);
TABLE listed;
DROP TABLE c.narrow, c.users, c.profiles, c.avatars;

-- A numeric or a float is judged by the layout's last id.
CREATE DOMAIN c.twelve AS numeric(12);
CREATE TABLE c.decimals (
    digits numeric(15) DEFAULT next_id(1, 'js53'), scale numeric(20, 2) DEFAULT next_id(1), domain c.twelve DEFAULT next_id(1),
    fits_16 numeric(16) DEFAULT next_id(1, 'js53, epoch=2025-01-01'), fits_float float8 DEFAULT next_id(1, 'js53'),
    fits_scale numeric(21, 2) DEFAULT next_id(1), fits_any numeric DEFAULT next_id(1));
SELECT column_name, problem FROM snowflake_columns WHERE table_name = 'c.decimals'::regclass ORDER BY 1;
DROP TABLE c.decimals;

-- Shards that cannot be generated for, and a DEFAULT that was copied from another schema.
CREATE TABLE c5.photos (id bigint DEFAULT c5.next_id());
CREATE TABLE c6.photos (LIKE c5.photos INCLUDING ALL);
CREATE TABLE c6.tweets (id bigint DEFAULT c6.next_id(), wide bigint DEFAULT next_id(8192));
TABLE listed;
SET snowflake.allowed_shards = 6;
TABLE listed;
RESET snowflake.allowed_shards;
DROP TABLE c5.photos, c6.photos, c6.tweets;

-- Shards in the wrong partition, at any level.  Partitions by time or by an ordinary hash take any shard.
CREATE TABLE c.hashed (id snowflake_id) PARTITION BY HASH (id snowflake_shard_ops);
CREATE TABLE c.hashed_right PARTITION OF c.hashed (id DEFAULT next_id(5)) FOR VALUES WITH (MODULUS 4, REMAINDER 1);
CREATE TABLE c.hashed_wrong PARTITION OF c.hashed (id DEFAULT next_id(5)) FOR VALUES WITH (MODULUS 4, REMAINDER 2)
    PARTITION BY RANGE (id);
CREATE TABLE c.hashed_wrong_below PARTITION OF c.hashed_wrong DEFAULT;
CREATE TABLE c.hashed_wrong_layout PARTITION OF c.hashed (id DEFAULT next_id(4, 'twitter')) FOR VALUES WITH (MODULUS 4, REMAINDER 0);
CREATE TABLE c.listed (id bigint DEFAULT next_id(5)) PARTITION BY LIST (get_shard(id));
CREATE TABLE c.listed_right PARTITION OF c.listed FOR VALUES IN (4, 5);
CREATE TABLE c.listed_wrong PARTITION OF c.listed DEFAULT;
CREATE TABLE c.timed (id bigint DEFAULT next_id(5)) PARTITION BY RANGE (id);
CREATE TABLE c.timed_any PARTITION OF c.timed FOR VALUES FROM (min_id('2026-01-01')) TO (min_id('2027-01-01'))
    PARTITION BY HASH (id);
CREATE TABLE c.timed_any_hashed PARTITION OF c.timed_any FOR VALUES WITH (MODULUS 64, REMAINDER 1);
CREATE ROLE regress_snowflake_auditor;
SET ROLE regress_snowflake_auditor;
SELECT table_name, shard, problem FROM snowflake_columns ORDER BY table_name::text;
RESET ROLE;

DROP TABLE c.hashed, c.listed, c.timed;

-- Each kind of key on the shard, in a partition whose columns are in another order.
CREATE FUNCTION c.region(shard integer) RETURNS integer LANGUAGE plpgsql IMMUTABLE AS $$BEGIN RETURN shard / 100; END$$;
CREATE FUNCTION c.judge(key text, VARIADIC bounds text[]) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    refused text;
    reported text;
BEGIN
    EXECUTE 'CREATE TABLE c.parent (other integer DEFAULT 0, id bigint) PARTITION BY ' || key;
    FOR n IN 1 .. cardinality(bounds) LOOP
        EXECUTE format('CREATE TABLE c.p%s (id bigint DEFAULT next_id(5), other integer DEFAULT 0);
                        ALTER TABLE c.parent ATTACH PARTITION c.p%1$s %s', n, bounds[n]);
    END LOOP;
    SELECT string_agg('c.p' || n, ' ') INTO refused FROM generate_subscripts(bounds, 1) n
    WHERE try(format('INSERT INTO c.p%s DEFAULT VALUES RETURNING 1', n)) <> '1';
    SELECT string_agg(table_name::text, ' ') INTO reported FROM listed WHERE problem ~ 'partition';
    DROP TABLE c.parent;
    RETURN format('%s: reported %s; refuse an insert %s', key, coalesce(reported, 'none'), refused);
END $$;
SELECT c.judge('LIST (get_shard(id))', 'FOR VALUES IN (NULL, 4)', 'DEFAULT')
UNION ALL SELECT c.judge('LIST (c5.get_shard(id))', 'FOR VALUES IN (4)', 'FOR VALUES IN (5)', 'DEFAULT')
UNION ALL SELECT c.judge('LIST (c6.get_shard(id + 0))', 'FOR VALUES IN (-1)', 'DEFAULT')
UNION ALL SELECT c.judge('LIST ((get_shard(id) % 4))', 'FOR VALUES IN (0)', 'FOR VALUES IN (1)')
UNION ALL SELECT c.judge('RANGE (get_shard(id))', 'FOR VALUES FROM (MINVALUE) TO (5)', 'FOR VALUES FROM (5) TO (6)',
                         'FOR VALUES FROM (6) TO (MAXVALUE)', 'DEFAULT')
UNION ALL SELECT c.judge('RANGE (get_shard(id), other)', 'FOR VALUES FROM (0, 0) TO (4, 0)', 'FOR VALUES FROM (4, 0) TO (5, 1)',
                         'FOR VALUES FROM (6, 0) TO (7, 0)')
UNION ALL SELECT c.judge('HASH (get_shard(id))', 'FOR VALUES WITH (MODULUS 2, REMAINDER 0)', 'FOR VALUES WITH (MODULUS 2, REMAINDER 1)')
UNION ALL SELECT c.judge('LIST (c.region(get_shard(id)))', 'FOR VALUES IN (0)', 'FOR VALUES IN (1)');

-- Of inheritance children, only a hypertable's chunks are left out.
CREATE SCHEMA _timescaledb_internal;
CREATE TABLE c.hyper (id bigint DEFAULT next_id(5));
CREATE TABLE c.hyper_child () INHERITS (c.hyper);
CREATE TABLE _timescaledb_internal.hyper_chunk () INHERITS (c.hyper);
SELECT table_name FROM snowflake_columns WHERE table_name::text ~ 'hyper' ORDER BY table_name::text;

SET client_min_messages = warning;
DROP SCHEMA _timescaledb_internal, c, c5, c6 CASCADE;
DROP ROLE regress_snowflake_auditor;
