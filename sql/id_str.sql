-- The type snowflake_id_str, in a database that is set up as the README says: with the extension off the search_path.
\i sql/session.psql
\set home :DBNAME
SELECT string_agg(pg_get_functiondef(oid), ';') AS helpers FROM unnest('{try,try_each,scans}'::regproc[]) oid \gset
CREATE ROLE regress_snowflake_owner;
CREATE DATABASE regress_snowflake_strings OWNER regress_snowflake_owner;
\c regress_snowflake_strings
\i sql/session.psql
ALTER SCHEMA public OWNER TO regress_snowflake_owner;
SET ROLE regress_snowflake_owner;
:helpers;
CREATE SCHEMA snowflake;
CREATE EXTENSION snowflake SCHEMA snowflake;
SELECT FROM snowflake.snowflake_bind_schema('public', 0, 'instagram, epoch=2020-01-01');

CREATE TABLE t (id snowflake.snowflake_id_str PRIMARY KEY DEFAULT next_id(), n integer);
INSERT INTO t SELECT make_id(timestamptz '2026-01-01' + n * interval '1 hour', n % 4, 1), n FROM generate_series(1, 1000) n;
ANALYZE t;
SELECT id AS first FROM t WHERE n = 1 \gset

-- JSON has strings, and takes strings and numbers.
SELECT to_json(t), jsonb_build_object('ids', ARRAY[id]), to_json(id::bigint) AS as_bigint FROM t WHERE n = 1;
SELECT n, id = :first AS is_whole FROM json_populate_recordset(NULL::t, format('[{"id": %s, "n": 1}, {"id": "%1$s", "n": 2}]', :first)::json);
SELECT value, value::snowflake.snowflake_id_str FROM jsonb_array_elements(jsonb_build_array(:first, :'first', NULL));

-- Which expressions keep the type.
SELECT format('%s => %s', expression, try(format('SELECT to_json(%s) FROM t WHERE n = 1 GROUP BY id', expression)))
FROM unnest(ARRAY['coalesce(id, 0)', 'coalesce(id, 0::smallint)', 'coalesce(id, 0::bigint)', 'coalesce(0::bigint, id)',
    'CASE WHEN n = 1 THEN id ELSE NULL END', 'CASE WHEN n = 1 THEN id ELSE 0 END', 'greatest(id, 1)', 'nullif(id, 0)',
    'array_agg(id)', 'first_value(id) OVER ()', '(SELECT id UNION SELECT id::bigint)', 'id + 0', 'max(id)',
    'max(id)::snowflake.snowflake_id_str', 'id::numeric', 'id::text', $$id || ''$$, 'id % 4']) expression;

-- Casts and bad input.
CREATE DOMAIN ident AS snowflake.snowflake_id_str;
SELECT try_each('1::smallint::ident', '1::ident::smallint', '1::ident::integer', '1e18::ident', $$' -12 '::text::ident$$,
    $$'9223372036854775807'::ident$$, $$'9223372036854775808'::ident$$, $$'12a'::ident$$, $$''::ident$$, $$'4.0e18'::ident$$,
    '1e19::ident', '3000000000::ident::integer', $$'1.5'::jsonb::ident$$, $$'[1]'::jsonb::ident$$, '1::float8::ident');

-- A call on plain types finds what it did, and the database's owner cannot change what the type does.
CREATE FUNCTION wide(bigint) RETURNS text RETURN 'bigint';
SELECT wide(1), wide('1'), wide(1::ident), pg_typeof(coalesce(1, 1::bigint)), pg_typeof(max(1::smallint)), pg_typeof(1 + '1');
SELECT try_each('CREATE CAST (snowflake.snowflake_id_str AS json) WITH INOUT', 'DROP CAST (bigint AS snowflake.snowflake_id_str)');

-- Comparing, sorting and grouping are by number.
SELECT array_agg(DISTINCT id ORDER BY id) FROM unnest('{10,9,-1,9,9007199254740993,9007199254740992}'::snowflake.snowflake_id_str[]) id;
SELECT count(*) FROM t a JOIN t b USING (id) JOIN (SELECT id::bigint FROM t GROUP BY id) c USING (id);

-- Each of these finds the row through the index.
SET enable_seqscan = off;
SET enable_bitmapscan = off;
SET plan_cache_mode = force_generic_plan;
CREATE FUNCTION look_up(condition text, argument text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    result text;
BEGIN
    EXECUTE 'PREPARE p AS SELECT array_agg(n) FROM t WHERE ' || condition;
    result := concat_ws(' ', try(format('EXECUTE p(%L)', argument)), (SELECT parameter_types FROM pg_prepared_statements),
                        (SELECT 'indexed' FROM scans(format('EXECUTE p(%L)', argument)) line WHERE line ~ 'Index Cond'));
    DEALLOCATE p;
    RETURN result;
END
$$;
SELECT condition, look_up(condition, CASE WHEN condition ~ 'ANY' THEN '{' || :first || '}' ELSE :'first' END)
FROM unnest(ARRAY['id = $1', '$1 >= id', 'id = $1::bigint', 'id = $1::ident', 'id IN ($1, 2)', $$id IN ($1::bigint, '2')$$,
    'id = ANY ($1)', 'id = ANY ($1::bigint[])', 'id = ANY ($1::snowflake.snowflake_id_str[])', 'id BETWEEN 5 AND $1']) condition;
RESET plan_cache_mode;

-- So do min(), max(), and conditions and orders by time.
SELECT scans FROM scans('SELECT max(id)::snowflake.snowflake_id_str FROM t') WHERE scans !~ 'NOT NULL';
SELECT scans($$SELECT n FROM t WHERE get_ts(id) < '2026-01-01 03:00'$$);
SELECT scans('SELECT n FROM t ORDER BY get_ts(id) DESC LIMIT 1');
RESET enable_bitmapscan;
CREATE TABLE hashed AS TABLE t;
CREATE INDEX ON hashed USING hash (id);
CREATE TABLE summed AS TABLE t;
CREATE INDEX ON summed USING brin (id);
CREATE TABLE summed_finely AS TABLE t;
CREATE INDEX ON summed_finely USING brin (id int8_minmax_multi_ops);
SELECT name, try(query) AS n, EXISTS (SELECT FROM scans(query) line WHERE line ~ 'Index Cond') AS indexed
FROM unnest('{hashed,summed,summed_finely}'::text[]) name, format('SELECT n FROM %s WHERE id = %s', name, :first) query;
RESET enable_seqscan;
SELECT try($$EXPLAIN SELECT FROM t WHERE get_ts(id) <= '2026-01-05 04:00'$$) ~ 'rows=(9\d|10\d) ' AS about_100;

-- An omitted layout is refused beside a column of another.
CREATE TABLE classic (id snowflake.snowflake_id_str DEFAULT snowflake.next_id(1, 'instagram'));
SELECT try_each('SELECT snowflake.get_ts(id) FROM t', 'SELECT count(*) FROM t WHERE id > snowflake.min_id(now())',
    'SELECT count(*) FROM classic WHERE id > snowflake.min_id(now())');
DROP TABLE classic;

-- Foreign keys.  As with any type, a key cannot refer to one that it has no implicit cast to.
CREATE TABLE keys (small integer UNIQUE, big bigint UNIQUE, string snowflake.snowflake_id_str UNIQUE);
CREATE TABLE refs (
    small integer REFERENCES keys (string) ON UPDATE CASCADE,
    big bigint REFERENCES keys (string) ON UPDATE CASCADE,
    string snowflake.snowflake_id_str REFERENCES keys (big) ON UPDATE CASCADE);
INSERT INTO keys VALUES (1, 1, 1);
INSERT INTO refs VALUES (1, 1, 1);
UPDATE keys SET big = 2, string = 3;
TABLE refs;
SELECT try_each('INSERT INTO refs (string) VALUES (9) RETURNING 1', 'DELETE FROM keys RETURNING 1');
SELECT left(try('ALTER TABLE refs ADD CONSTRAINT narrow FOREIGN KEY (string) REFERENCES keys (small)'), 5);
DROP TABLE keys, refs;

-- Changing the type, in either direction, rewrites neither table nor index.
CREATE TABLE lines (t_id bigint REFERENCES t);
CREATE INDEX ON lines (t_id);
INSERT INTO lines SELECT id FROM t;
CREATE VIEW files AS SELECT relfilenode FROM pg_class WHERE relname IN ('t', 't_pkey', 'lines', 'lines_t_id_idx');
CREATE TABLE files_before AS TABLE files;
ALTER TABLE t ALTER id TYPE bigint;
ALTER TABLE lines ALTER t_id TYPE snowflake.snowflake_id_str;
ALTER TABLE t ALTER id TYPE snowflake.snowflake_id_str;
SELECT count(*) AS kept FROM files JOIN files_before USING (relfilenode);

-- Adopting after the change of type gives narrow keys the type too, whatever their order.
CREATE TABLE orders (id serial PRIMARY KEY CHECK (id > 0));
CREATE TABLE payments (order_id integer UNIQUE REFERENCES orders);
CREATE TABLE audits (order_id integer REFERENCES payments (order_id), wide bigint REFERENCES orders);
INSERT INTO orders DEFAULT VALUES;
ALTER TABLE orders ALTER id TYPE snowflake.snowflake_id_str;
CREATE VIEW narrowed AS SELECT id::integer FROM orders;
SELECT snowflake_adopt('orders', 'id');
WITH o AS (INSERT INTO orders DEFAULT VALUES RETURNING id), p AS (INSERT INTO payments TABLE o)
INSERT INTO audits SELECT id, id FROM o RETURNING json_typeof(to_json(order_id)), get_ts(order_id) > now() - interval '1 min' AS is_new;
SELECT try($$DELETE FROM orders WHERE get_ts(id) < now() - interval '1 day' RETURNING 1$$);

-- An identity is adopted first.  The ids that a column has are seen, and its checks are tried.
CREATE TABLE tags (id integer GENERATED BY DEFAULT AS IDENTITY);
SELECT try('ALTER TABLE tags ALTER id TYPE snowflake.snowflake_id_str');
SELECT count(*) FROM snowflake_adopt('tags', 'id');
ALTER TABLE tags ALTER id TYPE snowflake.snowflake_id_str;
SELECT count(*) FROM snowflake_adopt('tags', 'id') statement WHERE statement !~ 'advance';
CREATE TABLE ahead (id ident);
INSERT INTO ahead VALUES (min_id('2050-01-01'));
CREATE TABLE capped (id snowflake.snowflake_id_str CHECK (id < 1000));
SELECT split_part(try(format($$SELECT snowflake_adopt(%L, 'id', layout => 'instagram, epoch=2020-01-01')$$, name)), E'\n', 1)
FROM unnest('{ahead,capped}'::text[]) name;

-- Binding keeps a generator that returns the type.
CREATE SCHEMA old;
CREATE FUNCTION old.next_id() RETURNS snowflake.snowflake_id_str RETURN snowflake.next_id(7, 'instagram, epoch=2020-01-01');
CREATE TABLE old.photos (id snowflake.snowflake_id_str PRIMARY KEY DEFAULT old.next_id());
INSERT INTO old.photos DEFAULT VALUES;
SELECT split_part(try($$SELECT snowflake.snowflake_bind_schema('old', 7, 'twitter')$$), E'\n', 1);
SELECT FROM snowflake.snowflake_bind_schema('old', 8);
INSERT INTO old.photos DEFAULT VALUES RETURNING old.get_shard(id), pg_typeof(old.next_id());

-- Partitions by time and by shard.
CREATE TABLE events (id snowflake.snowflake_id_str PRIMARY KEY DEFAULT next_id()) PARTITION BY RANGE (id);
SELECT count(*) > 1 AS made FROM snowflake_maintain_partitions('events', '1 month');
INSERT INTO events DEFAULT VALUES;
SELECT count(*) AS scanned FROM scans($$SELECT FROM events WHERE get_ts(id) = date_trunc('second', now())$$) line WHERE line ~ ' on events_\S+ events';
CREATE TABLE users (id snowflake.snowflake_id_str) PARTITION BY HASH (id snowflake.snowflake_shard_ops);
CREATE TABLE users_0 PARTITION OF users (id DEFAULT next_id()) FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE users_1 PARTITION OF users (id DEFAULT next_id()) FOR VALUES WITH (MODULUS 2, REMAINDER 1);
SELECT scans('SELECT FROM users WHERE get_shard(id) = 3');
SELECT scans('SELECT FROM users WHERE id = ' || :first);

-- The views.
CREATE TABLE notes (t_id integer REFERENCES t);
SELECT table_name, shard, problem FROM snowflake.snowflake_columns WHERE table_name::text !~ '^events_' ORDER BY table_name::text;
SELECT subject, problem FROM snowflake.snowflake_health WHERE severity = 'error' ORDER BY 1, 2;

-- Columns of the type hold the extension back, and outlive it once they are bigint.
SELECT left(try('DROP EXTENSION snowflake'), 5);
ALTER TABLE summed ALTER id TYPE bigint;
SET client_min_messages = warning;
DROP EXTENSION snowflake CASCADE;
SELECT count(id) FROM summed;

\c :home
DROP DATABASE regress_snowflake_strings;
DROP ROLE regress_snowflake_owner;
