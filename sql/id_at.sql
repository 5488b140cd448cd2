-- snowflake_id_at in one connection.  test/t/id_at.pl has the clock, other connections and a million rows.
\i sql/session.psql

CREATE SCHEMA past;
SET search_path = past, public;
CREATE TABLE t (id snowflake_id PRIMARY KEY DEFAULT next_id(5), at timestamptz);
CREATE FUNCTION ticks(source regclass, layout snowflake_layout DEFAULT 'instagram')
    RETURNS TABLE (stamp timestamptz, shard integer, ids bigint) LANGUAGE plpgsql AS $$
BEGIN
    RETURN QUERY EXECUTE format('SELECT get_ts(id, $1), get_shard(id, $1), count(DISTINCT id) FROM %s GROUP BY 1, 2 ORDER BY 1, 2', source) USING layout;
END $$;

-- A crowd fills each tick, and spills into the next.  So it does in a second run, and after a sort.
INSERT INTO t SELECT snowflake_id_at('t', 'id', '2020-05-01Z') FROM generate_series(1, 1500);
INSERT INTO t SELECT snowflake_id_at('t', 'id', '2020-05-01Z') FROM generate_series(1, 1500) ORDER BY 1 DESC;
INSERT INTO t VALUES (snowflake_id_at('t', 'id', '2020-05-01 00:00:00.001Z')), (snowflake_id_at('t', 'id', '2020-05-01Z', 6));
SELECT * FROM ticks('t');

-- A crowd that was rolled back or truncated leaves no trace.
TRUNCATE t;
BEGIN;
INSERT INTO t SELECT snowflake_id_at('t', 'id', '2020-05-01Z') FROM generate_series(1, 3000);
ROLLBACK;
SELECT get_ts(snowflake_id_at('t', 'id', '2020-05-01Z'));

-- Ids that are not stored are reserved to the end of the transaction, whatever savepoints do.
BEGIN;
CREATE TABLE mapping (id bigint PRIMARY KEY);
INSERT INTO mapping SELECT unnest(ARRAY[snowflake_id_at('t', 'id', '2020-05-01Z'), snowflake_id_at('t', 'id', '2020-05-01Z')]) FROM generate_series(1, 300);
SAVEPOINT s;
SELECT array_agg(snowflake_id_at('t', 'id', '2020-05-01Z')) AS undone FROM generate_series(1, 300) \gset
ROLLBACK TO s;
INSERT INTO mapping SELECT snowflake_id_at('t', 'id', '2020-05-01Z') FROM generate_series(1, 300);
INSERT INTO mapping SELECT unnest(:'undone'::bigint[]);
SELECT * FROM ticks('mapping');

-- Each statement sees the rows that came by other ways, and a delete that may be undone frees nothing.
SELECT get_ts(snowflake_id_at('t', 'id', '2021-01-01Z'));
INSERT INTO t SELECT make_id('2021-01-01Z', 5, n) FROM generate_series(0, 1023) n;
DELETE FROM t;
SELECT get_ts(snowflake_id_at('t', 'id', '2021-01-01Z'));
ROLLBACK;

-- COPY evaluates a DEFAULT for rows that it has yet to insert.
ALTER TABLE t ADD other bigint DEFAULT snowflake_id_at('t', 'id', '2020-05-01Z') UNIQUE;
COPY t (at) FROM stdin;
\N
\N
\.
SELECT max(other) - min(other) AS step FROM t;
ALTER TABLE t DROP other;

-- In any order, each has its own time, and id % n is even.
TRUNCATE t;
INSERT INTO t
SELECT snowflake_id_at('t', 'id', at), at
FROM (SELECT timestamptz '2015-01-01Z' + n * interval '1 hour' FROM generate_series(1, 16000) n ORDER BY random()) dates (at);
SELECT count(*) FILTER (WHERE get_ts(id) <> at) AS misdated FROM t;
SELECT n, count(*) AS buckets, max(rows) < 1.4 * min(rows) AS is_even
FROM (SELECT n, count(*) AS rows FROM t, unnest('{2,7,10,16}'::integer[]) n GROUP BY n, id % n) buckets
GROUP BY n ORDER BY n;

-- Renumbering an adopted table with foreign keys, twice.  Its counted values fill the first ticks of shard 0.
CREATE TABLE orders (id serial PRIMARY KEY, created_at timestamptz, parent integer REFERENCES orders ON UPDATE CASCADE);
CREATE TABLE lines (order_id integer REFERENCES orders ON UPDATE CASCADE, was integer);
INSERT INTO orders (created_at, parent) SELECT '2019-01-01Z', nullif(n / 2, 0) FROM generate_series(1, 1100) n;
INSERT INTO lines SELECT id, id FROM orders;
CREATE INDEX ON orders (parent);
CREATE INDEX ON lines (order_id);
SELECT count(*) > 0 FROM snowflake_adopt('orders', 'id', 0, 'instagram');
SELECT snowflake_id_at('orders', 'id', get_ts(0)) AS first, get_ts(snowflake_id_at('orders', 'id', get_ts(0))) AS second;
UPDATE orders SET id = snowflake_id_at('orders', 'id', created_at) WHERE id < 1000000;
SELECT * FROM ticks('orders');
UPDATE orders SET id = snowflake_id_at('orders', 'id', created_at);
SELECT count(DISTINCT id), count(parent), max(get_ts(id)) FROM lines JOIN orders ON id = order_id;

-- Other layouts: shards that interleave, all 64 bits, long ticks, and an index that descends.
CREATE TABLE odd (id bigint DEFAULT next_id(1, 'epoch=2000-01-01, tick=1s, time=58, shard=3, sequence=3, order=sequence_first, unsigned'));
CREATE UNIQUE INDEX ON odd (id DESC);
INSERT INTO odd SELECT snowflake_id_at('odd', 'id', '2000-01-01 00:00:00.9Z', n % 3) FROM generate_series(1, 15) n;
INSERT INTO odd SELECT snowflake_id_at('odd', 'id', '2000-01-01 00:00:00.9Z', n % 3) FROM generate_series(1, 15) n;
SELECT * FROM ticks('odd', (SELECT layout FROM snowflake_columns WHERE table_name = 'odd'::regclass));
ALTER TABLE odd ALTER id SET DEFAULT next_id(1, 'epoch=2000-01-01, tick=1s, time=1, shard=1, sequence=1');
SELECT try($$SELECT count(snowflake_id_at('odd', 'id', '2000-01-01Z')) FROM generate_series(1, 5)$$);
DROP TABLE odd;

-- A partition stands for its whole tree, and its columns may be in another order.
CREATE TABLE tree (id bigint PRIMARY KEY DEFAULT next_id(5), note text) PARTITION BY RANGE (id);
CREATE TABLE early (note text, id bigint NOT NULL);
ALTER TABLE tree ATTACH PARTITION early FOR VALUES FROM (MINVALUE) TO (min_id('2020-05-01 00:00:00.001Z'));
CREATE TABLE late PARTITION OF tree DEFAULT PARTITION BY HASH (id);
CREATE TABLE late_0 PARTITION OF late FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE late_1 PARTITION OF late FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO tree SELECT snowflake_id_at('tree', 'id', '2020-05-01Z') FROM generate_series(1, 1500);
INSERT INTO tree SELECT snowflake_id_at(name, 'id', '2020-05-01Z') FROM generate_series(1, 500), unnest('{tree,early}'::regclass[]) name ORDER BY 1;
SELECT * FROM ticks('tree');

-- A bound schema has it, and the layout and the shard are still the column's.
SELECT snowflake_bind_schema('past_bound', 3, 'twitter');
CREATE TABLE past_bound.tweets (id bigint PRIMARY KEY DEFAULT past_bound.next_id(), at timestamptz);
SELECT past_bound.get_ts(id), past_bound.get_shard(id) FROM past_bound.snowflake_id_at('past_bound.tweets', 'id', '2020-05-01Z') id;
SELECT get_ts(id, 'instagram'), get_shard(id, 'instagram') FROM past_bound.snowflake_id_at('t', 'id', '2020-05-01Z', 9) id;
CREATE TABLE past_bound.log (id bigint) PARTITION BY RANGE (id);
SELECT count(*) FROM past_bound.snowflake_maintain_partitions('past_bound.log', '100 years', '0', since => '2020-05-01Z');
SELECT count(*) FROM past_bound.snowflake_maintain_partitions('past_bound.log', '100 years', '0');
SET client_min_messages = warning;
DROP SCHEMA past_bound CASCADE;

-- Bad input.
CREATE TABLE bad (narrow integer UNIQUE, words text UNIQUE, bare bigint UNIQUE, loose bigint DEFAULT next_id(5),
    asks bigint UNIQUE DEFAULT next_id(current_shard()), UNIQUE (narrow, loose));
CREATE INDEX ON bad (loose);
CREATE UNIQUE INDEX ON bad (loose) WHERE narrow > 0;
CREATE VIEW a_view AS TABLE t;
SELECT try_each(VARIADIC ARRAY(SELECT format('snowflake_id_at(%s)', arguments) FROM unnest(ARRAY[
    $$'t', 'id', NULL$$, $$NULL, 'id', now()$$, $$'t', NULL, now()$$, $$'t', 'id', now(), NULL$$,
    $$'t', 'id', '2011-01-01Z'$$, $$'t', 'id', '-infinity'$$, $$'t', 'id', '2999-01-01Z'$$, $$'t', 'id', 'infinity'$$,
    $$'t', 'id', now(), 8192$$, $$'t', 'id', now(), -1$$, $$0, 'id', now()$$, $$'a_view', 'id', now()$$,
    $$'t', 'ID', now()$$, $$'t', 'ctid', now()$$, $$'bad', 'narrow', now()$$, $$'bad', 'words', now()$$,
    $$'bad', 'bare', now()$$, $$'bad', 'loose', now()$$, $$'bad', 'asks', now()$$]) arguments));
BEGIN;
SET LOCAL snowflake.shard = 7;
SELECT get_shard(snowflake_id_at('bad', 'asks', '2020-05-01Z'));
SET LOCAL snowflake.shard = 8;
SELECT get_shard(snowflake_id_at('bad', 'asks', '2020-05-01Z'));
SET LOCAL snowflake.allowed_shards = '1';
SELECT try($$snowflake_id_at('t', 'id', '2020-05-01Z')$$);
SET TRANSACTION READ ONLY;
SELECT try($$snowflake_id_at('t', 'id', '2020-05-01Z', 1)$$);
ROLLBACK;

-- Rights.
CREATE ROLE regress_snowflake_reader;
GRANT USAGE ON SCHEMA past TO regress_snowflake_reader;
GRANT SELECT (id) ON t, orders TO regress_snowflake_reader;
GRANT SELECT (note) ON tree TO regress_snowflake_reader;
GRANT SELECT ON early TO regress_snowflake_reader;
ALTER TABLE orders ENABLE ROW LEVEL SECURITY;
BEGIN;
SELECT count(snowflake_id_at('tree', 'id', '2020-05-01Z'));
SET LOCAL ROLE regress_snowflake_reader;
SELECT name, try(format($$get_ts(snowflake_id_at(%L, 'id', '2014-05-01Z'))$$, name)) FROM unnest('{t,orders,tree,early}'::text[]) name;
ROLLBACK;

DROP SCHEMA past CASCADE;
DROP ROLE regress_snowflake_reader;
