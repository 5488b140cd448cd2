-- What snowflake_adopt refuses and warns of, so that an INSERT afterwards gets one of our ids.
\i sql/session.psql

\set VERBOSITY terse
\pset tuples_only on
CREATE ROLE regress_snowflake_owner;
CREATE ROLE regress_snowflake_app;
CREATE SCHEMA k AUTHORIZATION regress_snowflake_owner;
SET search_path = k, public;

-- Makes a table t, adopts its id, inserts, and takes it all back.  The dry run must end the same way.
CREATE FUNCTION public.adopting(definition text, ins text DEFAULT 'DEFAULT VALUES', quiet boolean DEFAULT false) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    call CONSTANT text := $c$SELECT count(*) > 0 FROM snowflake_adopt('t', 'id', 5, dry_run => %s)$c$;
    dry text;
    wet text;
BEGIN
    EXECUTE definition;
    SET LOCAL client_min_messages = error;
    dry := split_part(try(format(call, 'true')), E'\n', 1);
    PERFORM set_config('client_min_messages', CASE WHEN quiet THEN 'error' ELSE 'notice' END, true);
    wet := split_part(try(format(call, 'false')), E'\n', 1);
    RAISE SQLSTATE 'UNDO1' USING MESSAGE = CASE WHEN dry <> wet THEN format('DIFFERENT: %s, but %s', dry, wet) WHEN wet <> 'true' THEN wet
        ELSE 'shard ' || try(format('INSERT INTO t %s RETURNING get_shard(id)', ins)) END;
EXCEPTION WHEN SQLSTATE 'UNDO1' THEN
    RETURN SQLERRM;
END $$;
CREATE FUNCTION public.trigger_that(body text, event text DEFAULT 'BEFORE INSERT') RETURNS text RETURN format(
    '; CREATE FUNCTION fire() RETURNS trigger LANGUAGE plpgsql AS %L; CREATE TRIGGER fire %s ON t FOR EACH ROW EXECUTE FUNCTION fire()',
    'BEGIN ' || body || '; RETURN NEW; END', event);

-- Checks and domains.
SELECT adopting('CREATE TABLE t (id serial CHECK (id BETWEEN 1 AND 2147483647))');
SELECT adopting('CREATE TABLE t (id bigserial CHECK (id % 2 = 1))');
SELECT adopting('CREATE TABLE t (id bigserial); ALTER TABLE t ADD CHECK (length(id::text) < 10) NOT VALID');
SELECT adopting('CREATE FUNCTION ok(integer) RETURNS boolean RETURN true; CREATE TABLE t (id serial CHECK (ok(id)))');
SELECT adopting('CREATE DOMAIN small AS bigint CHECK (VALUE < 1e12); CREATE TABLE t (id small)');
SELECT adopting('CREATE DOMAIN positive AS integer CHECK (VALUE > 0); CREATE TABLE t (id positive)');
SELECT adopting('CREATE TABLE t (id serial CHECK (id > 0), n integer CHECK (n < 0))');

-- With other columns: the newest row stands in for the next, and an empty table may leave a doubt.
SELECT adopting('CREATE TABLE t (id bigserial, n integer, CHECK (id < 1e9 AND n > 0))');
SELECT adopting('CREATE TABLE t (id bigserial, n integer DEFAULT 0, CHECK (id < 1e9 OR n > 0)); INSERT INTO t DEFAULT VALUES');
SELECT adopting('CREATE TABLE t (id bigserial, n integer, CHECK (id < 1e9 OR n > 0))');
SELECT adopting('CREATE TABLE t (id serial, mail text, CHECK (id < 2 OR mail IS NOT NULL)); INSERT INTO t (mail) VALUES (NULL), (''x'')', '(mail) VALUES (''y'')');
SELECT adopting('CREATE TABLE t (id serial, parent bigint CHECK (parent < id)); INSERT INTO t DEFAULT VALUES');
SELECT adopting('CREATE TABLE t (id bigserial, root bigint CHECK (root = id)); INSERT INTO t VALUES (1, 1)');
SELECT adopting('CREATE TABLE t (id bigserial, code text, CHECK (code IS NULL OR id < 100000)); INSERT INTO t (code) VALUES (''x''), (NULL)');

-- Generated columns and indexes.
SELECT adopting('CREATE TABLE t (id bigserial, short integer GENERATED ALWAYS AS (id) STORED)');
SELECT adopting('CREATE TABLE t (id bigserial, code varchar(12) GENERATED ALWAYS AS (''N'' || id::text) STORED)');
SELECT adopting('CREATE TABLE t (id bigserial, code text GENERATED ALWAYS AS (id::text) STORED CHECK (length(code) < 10))');
SELECT adopting('CREATE TABLE t (id bigserial, code text GENERATED ALWAYS AS (lpad(id::text, 8, ''0'')) STORED UNIQUE)');
SELECT adopting('CREATE TABLE t (id bigserial, square bigint GENERATED ALWAYS AS (id * id) STORED)');
SELECT adopting('CREATE TABLE t (id bigserial, code char(30) NOT NULL GENERATED ALWAYS AS (id_to_text(id)) STORED UNIQUE)');
SELECT adopting('CREATE TABLE t (id serial); CREATE INDEX ON t ((id::bigint::integer))');
SELECT adopting('CREATE TABLE t (id serial); CREATE INDEX ON t (id) WHERE id * 1000 > 0');
SELECT adopting('CREATE TABLE t (id serial); CREATE UNIQUE INDEX ON t ((id::float8))');
SELECT adopting('CREATE TABLE t (id serial, EXCLUDE USING gist (int4range(id, id + 1) WITH &&))');
SELECT adopting('CREATE TABLE t (id serial PRIMARY KEY, n integer); CREATE INDEX ON t ((id % 16), n); CREATE UNIQUE INDEX ON t ((id::text))');
SELECT adopting('CREATE TABLE t (id serial); CREATE INDEX ON t USING brin (id int4_bloom_ops)');

-- Partitions and children.
SELECT adopting('CREATE TABLE t (id bigserial) PARTITION BY RANGE (id); CREATE TABLE t1 PARTITION OF t FOR VALUES FROM (1) TO (1000000)');
SELECT adopting('CREATE TABLE t (id bigserial) PARTITION BY LIST ((id / 1000)); CREATE TABLE t1 PARTITION OF t FOR VALUES IN (0)');
SELECT adopting('CREATE TABLE t (id bigserial, n integer) PARTITION BY HASH (n);
    CREATE TABLE t0 PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 0) PARTITION BY RANGE (id); CREATE TABLE t00 PARTITION OF t0 DEFAULT;
    CREATE TABLE t1 PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 1) PARTITION BY RANGE (id); CREATE TABLE t11 PARTITION OF t1 FOR VALUES FROM (1) TO (1000)');
SELECT adopting('CREATE TABLE t (id bigserial, n integer DEFAULT 1) PARTITION BY RANGE (id); CREATE TABLE t1 PARTITION OF t FOR VALUES FROM (1) TO (1000) PARTITION BY RANGE (id);
    CREATE TABLE t11 PARTITION OF t1 DEFAULT; CREATE TABLE t2 PARTITION OF t DEFAULT PARTITION BY LIST (n); CREATE TABLE t21 PARTITION OF t2 FOR VALUES IN (1)');
SELECT adopting('CREATE TABLE t (id bigserial, n integer DEFAULT 1) PARTITION BY LIST (n); CREATE TABLE t1 PARTITION OF t FOR VALUES IN (1) PARTITION BY RANGE (id);
    CREATE TABLE t11 PARTITION OF t1 FOR VALUES FROM (1) TO (1000); INSERT INTO t DEFAULT VALUES');
SELECT adopting('CREATE TABLE t (id bigserial) PARTITION BY RANGE (id); CREATE TABLE t1 PARTITION OF t (CHECK (id < 1000)) FOR VALUES FROM (1) TO (1000);
    CREATE TABLE t2 PARTITION OF t FOR VALUES FROM (1000) TO (MAXVALUE)');
SELECT adopting('CREATE TABLE t (id bigserial) PARTITION BY HASH (id); CREATE TABLE t0 PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 0);
    CREATE TABLE t1 PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 1)');
SELECT adopting('CREATE TABLE t (id serial, n integer) PARTITION BY LIST (n); CREATE TABLE t1 PARTITION OF t (CHECK (id < 1000)) FOR VALUES IN (1)');
SELECT adopting('CREATE TABLE t (id bigserial, n integer) PARTITION BY RANGE (id); CREATE TABLE t1 PARTITION OF t FOR VALUES FROM (1) TO (1000) PARTITION BY LIST (n);
    CREATE TABLE t11 PARTITION OF t1 DEFAULT PARTITION BY RANGE (id); CREATE TABLE t2 PARTITION OF t FOR VALUES FROM (1000) TO (MAXVALUE)', quiet => true);
SELECT adopting('CREATE TABLE p (id bigint) PARTITION BY RANGE (id); CREATE TABLE t PARTITION OF p FOR VALUES FROM (1) TO (1000)');
SELECT adopting('CREATE TABLE p (id bigserial) PARTITION BY RANGE (id); CREATE TABLE t PARTITION OF p DEFAULT');
SELECT adopting('CREATE TABLE p (id serial); CREATE TABLE t () INHERITS (p)');

-- Keys in both directions, policies, and types that depend on the table.
SELECT adopting('CREATE TABLE t (id serial PRIMARY KEY); CREATE TABLE u (t integer REFERENCES t CHECK (t < 1e9))');
SELECT adopting('CREATE TABLE t (id serial PRIMARY KEY); CREATE TABLE u (a integer REFERENCES t, b integer REFERENCES t, CHECK (a < b));
    INSERT INTO t VALUES (1), (2); INSERT INTO u VALUES (1, 2)');
SELECT adopting('CREATE TABLE t (id bigserial PRIMARY KEY); CREATE FUNCTION known(bigint) RETURNS boolean RETURN $1 IN (TABLE t);
    CREATE TABLE u (t bigint REFERENCES t CHECK (known(t)))');
SELECT adopting('CREATE TABLE u (id bigint PRIMARY KEY); CREATE TABLE t (id bigint REFERENCES u)');
SELECT adopting('CREATE TABLE t (id bigserial); ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY low ON t WITH CHECK (id < 1e9)');
SELECT adopting('CREATE TABLE t (id serial); CREATE TABLE u (history t[])');
SELECT adopting('CREATE TYPE shape AS (id integer); CREATE TABLE t OF shape');

-- The text of a partition's bounds is not edited.
SELECT adopting('CREATE TABLE t (id bigserial) PARTITION BY LIST ((CASE WHEN id < 1000 THEN '''' ELSE ''x IS NOT NULL)'' END));
    CREATE TABLE t1 PARTITION OF t FOR VALUES IN ('''', ''x IS NULL IS NOT NULL)'')');

-- A trigger is tried, whatever words it has.  These set the id, or drop the row.
SELECT adopting('CREATE TABLE t (id bigserial); CREATE SEQUENCE branch_numbers' || trigger_that(body))
FROM unnest(ARRAY['NEW.id := nextval(''k.branch_numbers'')', 'SELECT coalesce(max(id), 0) + 1 INTO NEW.id FROM k.t',
                  'NEW := jsonb_populate_record(NEW, ''{"id": 1}'')', 'NEW.id := NULL', 'RETURN NULL']) body;
SELECT adopting('CREATE TABLE t (id smallserial, n bigint); INSERT INTO t (n) VALUES (1)' || trigger_that('IF NEW.n = 1 THEN NEW.id = 7; END IF'));
SELECT adopting('CREATE TABLE t (id serial); SET LOCAL session_replication_role = replica' || trigger_that('NEW.id := 7'));

-- These leave it alone.
SELECT adopting('CREATE TABLE t (id serial, at timestamptz)' || trigger_that(body), quiet => true)
FROM unnest(ARRAY['NEW.at := now()', 'NEW.id := NEW.id', 'NEW.id := CASE WHEN NEW.id IS NULL THEN 7 ELSE NEW.id END',
                  'IF NEW.id IS NOT NULL THEN RETURN NEW; END IF; NEW.id := 7', 'RAISE DEBUG ''; NEW.id := 1''']) body;
SELECT adopting('CREATE TABLE t (id bigserial)' || replace(trigger_that('NEW.id := 7'), 'ROW', 'ROW WHEN (NEW.id IS NULL)'));

-- One that fails proves nothing.  It leaves nothing behind, and force passes it.
BEGIN;
CREATE TABLE log (id bigint);
SELECT 'CREATE TABLE t (id serial)' || trigger_that('INSERT INTO k.log VALUES (1); INSERT INTO log VALUES (2)') \gexec
SET client_min_messages = error;
SELECT try($$snowflake_adopt('t', 'id', 5)$$);
SELECT count(*) FROM snowflake_adopt('t', 'id', 5, dry_run => true, force => true);
ALTER FUNCTION fire SET search_path = k;
SELECT count(*), (SELECT count(*) FROM log) FROM snowflake_adopt('t', 'id', 5);
SELECT count(*) FROM log;
ROLLBACK;

-- A sequence stays wherever something may name it.
SELECT adopting('CREATE TABLE t (id serial)' || trigger_that('IF NEW.id IS NULL THEN NEW.id := nextval(''T_ID_SEQ''); END IF'), 'VALUES (DEFAULT)');
SELECT adopting('CREATE TABLE t (id serial, n bigint)' || trigger_that('NEW.n := nextval(''k.'' || TG_TABLE_NAME || ''_id_seq'')'));
SELECT adopting('CREATE TABLE t (id serial, n bigint)' || trigger_that('NEW.n := NEXTVAL(pg_get_serial_sequence(''k.t'', ''id''))'));
SELECT adopting('CREATE TABLE t (id serial, n bigint DEFAULT nextval(''t_id_seq''::text))');
SELECT adopting('CREATE TABLE t (id bigint GENERATED BY DEFAULT AS IDENTITY); CREATE FUNCTION f() RETURNS bigint LANGUAGE sql AS $$SELECT nextval(''t_id_seq'')$$');
SELECT adopting('CREATE TABLE t (id bigserial); CREATE SEQUENCE t_id_seq2; CREATE FUNCTION f() RETURNS bigint LANGUAGE sql AS $$SELECT nextval(''t_id_seq2'')$$');

-- Nothing may read its last value.
SELECT adopting('CREATE TABLE t (id bigint GENERATED BY DEFAULT AS IDENTITY)' || trigger_that('PERFORM currval(pg_get_serial_sequence(TG_TABLE_NAME, ''id''))', 'AFTER INSERT'));
SELECT adopting('CREATE TABLE t (id bigserial)' || trigger_that('PERFORM LASTVAL()', 'AFTER INSERT'));
SELECT adopting('CREATE TABLE t (id serial, n bigint)' || trigger_that('NEW.n := currval(''k.t_id_seq'')'));
SELECT adopting('CREATE SEQUENCE s; CREATE TABLE t (id bigint DEFAULT nextval(''s''), code text DEFAULT ''N'' || currval(''s''))');
SELECT adopting('CREATE TABLE t (id bigserial, root bigint DEFAULT lastval())');
SELECT adopting('CREATE TABLE t (id serial); CREATE FUNCTION latest() RETURNS bigint RETURN lastval()' || trigger_that('PERFORM k.latest()', 'AFTER INSERT'));
SELECT adopting('CREATE TABLE t (id serial); CREATE FUNCTION f() RETURNS bigint LANGUAGE sql AS $$INSERT INTO t DEFAULT VALUES; SELECT lastval()$$');
SELECT adopting('CREATE TABLE t (id serial); CREATE TABLE u (t bigint DEFAULT currval(''t_id_seq''))');
SELECT adopting('CREATE TABLE t (id serial); CREATE TABLE u (t bigint); CREATE RULE copy AS ON INSERT TO t DO INSERT INTO u VALUES (lastval())');
SELECT adopting('CREATE TABLE t (id serial); CREATE SEQUENCE s; CREATE FUNCTION unrelated() RETURNS bigint RETURN currval(''s'')');

-- Names are no patterns.
SELECT adopting('CREATE TABLE t (id serial PRIMARY KEY); CREATE TABLE "+" ("(" integer REFERENCES t); ALTER SEQUENCE t_id_seq RENAME TO "[*"');

-- What can only be suspected.
SELECT adopting('CREATE TABLE t (id serial PRIMARY KEY); CREATE TABLE u (ref integer REFERENCES t);
    CREATE FUNCTION tally() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RETURN NULL; END$$;
    CREATE TRIGGER tally AFTER INSERT ON u FOR EACH ROW EXECUTE FUNCTION tally(); CREATE RULE copy AS ON INSERT TO t DO NOTIFY t');
SELECT adopting('CREATE TABLE t (id bigserial); CREATE VIEW low AS SELECT * FROM t WHERE id < 1e6 WITH CHECK OPTION');
SELECT adopting('CREATE TABLE t (id bigserial); CREATE VIEW narrow AS SELECT id::integer FROM t; CREATE VIEW wide AS TABLE t');
SELECT adopting('SET LOCAL client_min_messages = error; CREATE TABLE t (id serial PRIMARY KEY); CREATE TABLE u (t integer REFERENCES t);
    CREATE PUBLICATION some_tables FOR TABLE u; CREATE PUBLICATION all_tables FOR ALL TABLES; CREATE PUBLICATION no_table');
SELECT adopting('CREATE FOREIGN DATA WRAPPER w; CREATE SERVER s FOREIGN DATA WRAPPER w; CREATE TABLE t (id serial PRIMARY KEY);
    CREATE TABLE u (t integer REFERENCES t); CREATE FOREIGN TABLE f () INHERITS (u) SERVER s');

-- A shard that cannot be generated for, and a role that could not generate.
SELECT adopting('CREATE TABLE t (id serial); SET LOCAL snowflake.allowed_shards = 4');
SELECT adopting('CREATE TABLE t (id serial); GRANT INSERT (id) ON t TO regress_snowflake_app; REVOKE ALL ON FUNCTION next_id(integer, snowflake_layout) FROM PUBLIC');

-- The owner's functions and an event trigger run without the caller's search_path, and FORCE hides no row.
CREATE TABLE ddl_log (tag text);
GRANT ALL ON ddl_log TO PUBLIC;
CREATE FUNCTION log_ddl() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO k.ddl_log VALUES (tg_tag); END';
SET ROLE regress_snowflake_owner;
CREATE FUNCTION helper(bigint) RETURNS boolean IMMUTABLE RETURN $1 > 0;
CREATE FUNCTION valid(bigint) RETURNS boolean LANGUAGE sql IMMUTABLE AS 'SELECT helper($1)';
CREATE TABLE t (id serial CHECK (valid(id)));
INSERT INTO t VALUES (7);
ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
RESET ROLE;
SELECT try($$snowflake_adopt('t', 'id', 5)$$) LIKE '42883 function helper(bigint) does not exist%' AS not_found;
ALTER FUNCTION valid SET search_path = k;
CREATE EVENT TRIGGER log_ddl ON ddl_command_end EXECUTE FUNCTION log_ddl();
BEGIN;
SET ROLE regress_snowflake_owner;
SELECT count(*) FROM snowflake_adopt('t', 'id', 5);
ROLLBACK;
SELECT snowflake_adopt('t', 'id', 5);
SELECT snowflake_bind_schema('logged', 1);
DROP EVENT TRIGGER log_ddl;
SELECT DISTINCT tag FROM ddl_log ORDER BY 1;

-- Its owner can run it again, though the ids are now recent.
INSERT INTO t DEFAULT VALUES;
SET ROLE regress_snowflake_owner;
SELECT count(*) FROM snowflake_adopt('t', 'id', 5);
RESET ROLE;

-- A partition is not adopted while its parent counts.
SELECT adopting('CREATE TABLE q (id bigint GENERATED BY DEFAULT AS IDENTITY, n integer) PARTITION BY LIST (n); CREATE TABLE shared PARTITION OF q DEFAULT;
    ALTER TABLE t RENAME TO t_before; ALTER TABLE shared RENAME TO t', quiet => true);

-- A widened column has statistics.
SELECT attname, avg_width FROM pg_stats WHERE (schemaname, tablename) = ('k', 't');

-- Partitions keep shards of their own.
CREATE TABLE p (id bigserial, n integer) PARTITION BY LIST (n);
CREATE TABLE p1 PARTITION OF p (id DEFAULT next_id(1)) FOR VALUES IN (1);
CREATE TABLE p2 PARTITION OF p (id DEFAULT next_id(2)) FOR VALUES IN (2);
CREATE TABLE p3 PARTITION OF p FOR VALUES IN (3);
SELECT snowflake_adopt('p', 'id', 5);
SELECT count(*) FROM snowflake_adopt('p', 'id', 6);
SELECT count(*) FROM snowflake_adopt('p', 'id', 6, 'twitter');
SELECT table_name, shard, layout FROM snowflake_columns ORDER BY table_name::text;
DROP TABLE p;

-- With force, a stray id is passed over and the rest are got past.
CREATE TABLE stray AS SELECT unnest('{77,9000000000000000000}'::bigint[]) AS id;
SELECT snowflake_adopt('stray', 'id', 5, force => true);

-- The greatest id is the same from the heap and from any index, in every integer type.
CREATE FUNCTION greatest_found(type text, index text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('CREATE TABLE found (gone text, n integer, id %s); ALTER TABLE found DROP gone; %s', type, index);
    INSERT INTO found VALUES (1, 3), (2, 70), (3, NULL), (4, 900), (5, -4), (6, 50);
    DELETE FROM found WHERE id = 900;
    RAISE SQLSTATE 'UNDO1' USING MESSAGE = (SELECT max(substring(s FROM 'advance[(]''(\d+)')) FROM snowflake_adopt('found', 'id', 5, dry_run => true) s);
EXCEPTION WHEN SQLSTATE 'UNDO1' THEN
    RETURN SQLERRM;
END $$;
SELECT greatest_found(type, 'CREATE INDEX ON found ' || index), count(*)
FROM unnest('{smallint,integer,bigint,snowflake_id,snowflake_id_str}'::text[]) type,
    unnest(ARRAY['(n)', '(id)', '(id DESC)', '(id NULLS FIRST, n)', '(n, id)', '(id) WHERE n = 1', 'USING hash (id)', 'USING brin (id)']) index
GROUP BY 1;

SET client_min_messages = warning;
DROP SCHEMA k, logged CASCADE;
DROP FUNCTION adopting, trigger_that;
DROP ROLE regress_snowflake_owner, regress_snowflake_app;
