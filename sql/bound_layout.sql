-- A schema's layout is said once, and is not changed by accident.
\i sql/session.psql

\set VERBOSITY terse
\set L '''instagram, epoch=2026-01-01'''
SELECT snowflake_bind_schema('app', 5, :L);

-- What has no layout takes the only one in use.  If there are several, it must be named, or come from the caller's schema.
BEGIN;
CREATE TABLE plain (id bigserial);
CREATE TABLE ranges (id bigint) PARTITION BY RANGE (id);
SAVEPOINT unbound;
SELECT snowflake_bind_schema('s7', 7), (SELECT count(*) FROM snowflake_adopt('plain', 'id', 5)), (SELECT count(*) FROM snowflake_maintain_partitions('ranges', '1 year'));
INSERT INTO ranges VALUES (s7.next_id()) RETURNING s7.get_ts(0), (SELECT layout = :L FROM snowflake_columns) AS adopted_alike;
ROLLBACK TO unbound;
CREATE TABLE tweets (id bigint DEFAULT next_id(5, 'twitter'));
SELECT left(try(call), 5) FROM unnest(ARRAY[$$snowflake_bind_schema('s7', 7)$$, $$snowflake_adopt('plain', 'id', 5)$$, $$snowflake_maintain_partitions('ranges', '1 year')$$,
    $$app.snowflake_bind_schema('s7', 7) IS NOT NULL$$]) call;
ROLLBACK;

-- A function of any name brings a layout into use when it is replaced under a DEFAULT.
SELECT cardinality(snowflake_internal.layouts_in_use());  -- so that the schema is the witness of its layout
CREATE FUNCTION maker() RETURNS bigint RETURN next_id(1, :L);
CREATE TABLE made (id bigint DEFAULT maker());
SELECT cardinality(snowflake_internal.layouts_in_use());
CREATE OR REPLACE FUNCTION maker() RETURNS bigint RETURN next_id(1, 'tsid');
SELECT cardinality(snowflake_internal.layouts_in_use());
DROP TABLE made;
DROP FUNCTION maker;
SET search_path = app, public;

-- It has every function of ours that takes a layout, and each of next_id's forms.
SELECT proname AS unbound FROM pg_proc
WHERE pronamespace = 'public'::regnamespace AND proargtypes::oid[] @> ARRAY['snowflake_layout'::regtype::oid]
  AND obj_description(oid, 'pg_proc') !~ '^(internal|I/O|implementation|hash|less)'
EXCEPT SELECT proname FROM pg_proc WHERE pronamespace = 'app'::regnamespace;
SELECT form, try(format($$public.get_ts(%s, %L) BETWEEN now() - interval '1 min' AND now() + interval '1 min'$$, form, :L))
FROM unnest(ARRAY['next_id()', 'next_id(1)', 'next_id(1::smallint)', 'next_id(1::bigint)', 'next_id(1.0)', $$next_id('1')$$, 'next_id(shard => 1)',
    '(SELECT next_ids(1, 1))', 'min_id(now())', 'max_id(now())', 'make_id(now(), 1, 2)']) form;
SELECT get_ts(0), (decode_id(5121)).*, (snowflake_layout_info()).epoch, (SELECT count(DISTINCT id) FROM next_ids(1, 3) id);
SELECT get_ts(0, 'twitter') AS another_layout, snowflake_advance(1, 'twitter');
SELECT snowflake_bind_schema('wide', 1, 'discord, unsigned');
SELECT wide.id_to_text(-1, 'decimal'), wide.id_from_text('0'), wide.make_shard(1, 1), try('wide.next_ids(NULL, 1)') AS null_shard;
SELECT left(try(format('snowflake_advance(%s)', max_id(now() + interval '2 days'))), 5) AS advance_reads_the_layout;

-- The retention job keeps a new row.
CREATE TABLE ev (id bigint PRIMARY KEY DEFAULT next_id(), other bigint DEFAULT next_id(6));
INSERT INTO ev DEFAULT VALUES;
WITH deleted AS (DELETE FROM ev WHERE id < min_id(now() - interval '90 days') RETURNING id) SELECT count(*) AS deleted FROM deleted;
SELECT column_name, shard, layout = :L AS in_layout FROM snowflake_columns ORDER BY 1;

-- The planner inlines them, and then rewrites.
SET enable_seqscan = off;
SET enable_bitmapscan = off;
SELECT scans($$SELECT * FROM ev WHERE get_ts(id) >= '2026-01-02Z'$$) UNION ALL SELECT scans($$SELECT * FROM ev WHERE id < min_id('2026-01-02Z')$$);
RESET enable_seqscan;
RESET enable_bitmapscan;
RESET search_path;
CREATE FUNCTION pg_temp.output(list text) RETURNS SETOF text LANGUAGE plpgsql
    AS $$ BEGIN RETURN QUERY EXECUTE format('EXPLAIN (VERBOSE, COSTS OFF) SELECT %s FROM app.ev', list); END $$;
SELECT regexp_replace(line, '''[^'']*''::snowflake_layout', 'L') AS inlined
FROM unnest(ARRAY['next_id(1::smallint)', 'next_id(1.0)', 'get_shard(id)', 'get_sequence(id)', 'decode_id(id)', 'make_id(now(), id, id)', 'make_shard(id, id)',
    'min_id(now())', 'max_id(now())', 'id_to_text(id)', 'id_from_text(id::text)']) call, pg_temp.output('app.' || call) line
WHERE line ~ 'Output';

-- Binding or adopting again keeps the layout, and changing it needs force.
CREATE TEMP TABLE versions AS SELECT oid, xmin AS made FROM pg_proc WHERE pronamespace = 'app'::regnamespace;
SELECT snowflake_bind_schema('app', 5), snowflake_bind_schema('app', 5, :L);
SELECT count(*) AS replaced FROM versions JOIN pg_proc p USING (oid) WHERE NOT p.xmin = made;
SELECT count(snowflake_bind_schema('app', 7)), (SELECT count(*) FROM snowflake_adopt('app.ev', 'other', 8));
SELECT column_name, shard, layout = :L AS in_layout FROM snowflake_columns ORDER BY 1;
SELECT try_each($$snowflake_bind_schema('app', 5, 'instagram')$$, $$snowflake_adopt('app.ev', 'other', 5, 'instagram', dry_run => true)$$,
    $$snowflake_bind_schema('app', 5, NULL)$$, $$snowflake_adopt('app.ev', 'other', 5, NULL, force => true)$$);
SELECT snowflake_bind_schema('app', 5, 'instagram', force => true);
INSERT INTO app.ev DEFAULT VALUES RETURNING app.get_ts(id) = get_ts(id) AND get_ts(id) > now() - interval '1 min' AS changed;

-- The way back is open too.  A column and its schema do not part ways without force, even with no rows.
DELETE FROM app.ev;
INSERT INTO app.ev VALUES (9000000000000000000);
SELECT snowflake_bind_schema('app', 5, :L, force => true);
DELETE FROM app.ev;
SELECT count(*) FROM snowflake_adopt('app.ev', 'other', 5, 'twitter');
SELECT snowflake_bind_schema('app', 5, 'twitter');
SELECT count(*) FROM snowflake_adopt('app.ev', 'other', 5, 'twitter', force => true);
SELECT snowflake_bind_schema('app', 5, 'twitter');
DROP TABLE app.ev;

-- A column keeps its layout where no schema is bound to it.
CREATE TABLE unbound (id bigint DEFAULT next_id(1, 'discord'));
SELECT snowflake_adopt('unbound', 'id', 2);
DROP TABLE unbound;

-- A table in a bound schema gets its layout, and its next_id() if the shard is the same.  So does whatever is adopted or bound from there.
CREATE TABLE app.orders (id bigint, code bigint);
CREATE TABLE outside (id bigint);
SELECT snowflake_adopt('app.orders', 'id', 5) UNION ALL SELECT snowflake_adopt('app.orders', 'code', 6) UNION ALL SELECT app.snowflake_adopt('outside', 'id', 6);
SELECT app.snowflake_bind_schema('sibling', 6);
SELECT sibling.get_ts(0);
DROP TABLE app.orders, outside;

-- A first binding takes the layout of the DEFAULTs there.
CREATE SCHEMA older;
CREATE TABLE older.t (id bigint DEFAULT next_id(1, 'discord'));
INSERT INTO older.t DEFAULT VALUES;
SELECT snowflake_bind_schema('older', 1, 'twitter');
SELECT snowflake_bind_schema('older', 1);
SELECT older.get_ts(0);

-- Going back to the layout that the rows have needs no force.
SELECT snowflake_bind_schema('older', 1, 'twitter', force => true);
SELECT snowflake_bind_schema('older', 1, 'discord');
DROP TABLE older.t;

-- Keys that have lost their DEFAULT still have a layout.  Hashes have none.
CREATE SCHEMA lost;
CREATE TABLE lost.photos (id bigint PRIMARY KEY);
CREATE TABLE lost.hashed (id bigint PRIMARY KEY);
INSERT INTO lost.photos VALUES (4042523700082250753);
INSERT INTO lost.hashed VALUES (9000000000000000000);
SELECT try($$snowflake_bind_schema('lost', 1, 'instagram, epoch=2026-01-01')$$);
DELETE FROM lost.photos;
SELECT try_each($$app.snowflake_bind_schema('lost', 1)$$, $$snowflake_bind_schema('lost', 1, 'twitter')$$);

-- Without a shard, each call asks current_shard().
SELECT snowflake_bind_schema('each', layout => 'instagram');
CREATE TABLE own (id bigint);
SELECT left(try($$snowflake_adopt('own', 'id', layout => 'instagram')$$), 32);
SET snowflake.shard = 3;
SELECT snowflake_adopt('own', 'id', layout => 'instagram');
SET snowflake.shard = 4;
INSERT INTO own DEFAULT VALUES RETURNING get_shard(id), get_shard(each.next_id());
SELECT snowflake_bind_schema('each', 4, layout => 'instagram');
RESET snowflake.shard;
SELECT get_shard(each.next_id());

-- Where that has no value, a schema's shard is meant.
CREATE TABLE each.t (id bigint);
SELECT snowflake_bind_schema('each', layout => 'instagram'), snowflake_adopt('each.t', 'id');
INSERT INTO each.t DEFAULT VALUES RETURNING get_shard(id);
DROP TABLE own;

-- A schema with no shard can be given another layout.  A generator that works is not replaced by one that would fail.
SELECT snowflake_bind_schema('shardless', layout => 'instagram'), snowflake_bind_schema('shardless', layout => 'twitter');
SELECT shardless.get_ts(0);
DROP FUNCTION shardless.next_id();
CREATE FUNCTION shardless.next_id() RETURNS bigint RETURN 1;
SELECT try($$snowflake_bind_schema('shardless', layout => 'instagram')$$);

-- A function that someone wrote for another purpose stays, and no call of it becomes ambiguous.
CREATE SCHEMA mixed;
CREATE FUNCTION mixed.id_to_text(id bigint) RETURNS text RETURN 'mine';
CREATE FUNCTION mixed.max_id(since timestamptz) RETURNS bigint RETURN 42;
CREATE FUNCTION mixed.make_id(name text) RETURNS bigint RETURN 43;
CREATE FUNCTION mixed.min_id(since timestamptz) RETURNS bigint RETURN min_id(since, 'discord');
SELECT snowflake_bind_schema('mixed', 1, 'twitter');
SELECT mixed.id_to_text(1), mixed.max_id(now()), mixed.make_id('x'), mixed.get_ts(mixed.make_id('2026-01-01Z', 0, 0)), mixed.min_id('2026-01-01Z') = min_id('2026-01-01Z', 'twitter') AS bound;

-- The extension's own schema cannot have other decoders.
\set VERBOSITY default
BEGIN;
SELECT snowflake_bind_schema('public', 3, :L);
ROLLBACK;
\set VERBOSITY terse

-- An old generator with an epoch of its own, here behind a helper, must be given that layout.
CREATE SCHEMA legacy;
CREATE SEQUENCE legacy.counter;
CREATE TABLE legacy.calls ();
CREATE FUNCTION legacy.millis() RETURNS bigint LANGUAGE sql AS 'SELECT (extract(epoch FROM clock_timestamp()) * 1000)::bigint';
CREATE FUNCTION legacy.next_id() RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO legacy.calls DEFAULT VALUES;
    RETURN (legacy.millis() - 1577836800000) << 23 | nextval('legacy.counter') % 1024;
END $$;
CREATE TABLE legacy.t (id bigint DEFAULT legacy.next_id());
SELECT regexp_replace(try(call), 'latest is .*|20(19-12-31T23:59|20-01-01T00:00):\d+Z', '...', 'gn') AS refused
FROM unnest(ARRAY[$$snowflake_bind_schema('legacy', 1, layout => 'instagram')$$, $$snowflake_adopt('legacy.t', 'id', 1, layout => 'instagram', dry_run => true)$$]) call;
SELECT left(try($$snowflake_bind_schema('legacy', 1, 'instagram, epoch=2026-01-01')$$), 5) AS later_epoch;
SELECT count(*) AS statements FROM snowflake_adopt('legacy.t', 'id', 1, 'instagram, epoch=2020-01-01', dry_run => true);
SELECT count(*) AS side_effects FROM legacy.calls;
BEGIN;
SELECT snowflake_bind_schema('legacy', 1, layout => 'instagram', force => true);
ROLLBACK;

-- The hint names a preset that fits.
CREATE SCHEMA tweets;
CREATE FUNCTION tweets.next_id() RETURNS bigint LANGUAGE sql AS 'SELECT (legacy.millis() - 1288834974657) << 22';
SELECT substring(try($$snowflake_bind_schema('tweets', 1, layout => 'instagram')$$) FROM 'Name.*');

-- An hour out is not near enough.  With force, it is advanced past although no row holds such an id.
SELECT legacy.next_id() AS before \gset
SELECT snowflake_bind_schema('legacy', 1, 'instagram, epoch=2019-12-31T23:00Z');
SELECT snowflake_bind_schema('legacy', 1, 'instagram, epoch=2020-01-01T01:00Z');
SELECT snowflake_bind_schema('legacy', 1, 'instagram, epoch=2020-01-01T01:00Z', force => true);
SELECT legacy.next_id() > :before AS past;
SET client_min_messages = error;
SELECT snowflake_rewind(force => true);
RESET client_min_messages;

-- One that counts fits any layout, unless its numbers are as large as ids.  For one that fails, the stored ids stand in.
CREATE SCHEMA counting;
CREATE FUNCTION counting.next_id() RETURNS bigint LANGUAGE sql AS $$SELECT 5::bigint << 48 | nextval('legacy.counter')$$;
SELECT snowflake_bind_schema('counting', 1, :L);
CREATE OR REPLACE FUNCTION counting.next_id() RETURNS bigint LANGUAGE sql AS $$SELECT 5::bigint << 32 | nextval('legacy.counter')$$;
SELECT snowflake_bind_schema('counting', 1, :L);
CREATE SCHEMA broken;
CREATE FUNCTION broken.next_id(shard integer) RETURNS bigint LANGUAGE plpgsql AS $$BEGIN RETURN next_id(shard); END$$;
CREATE TABLE broken.t (id bigint DEFAULT broken.next_id(10));
INSERT INTO broken.t VALUES (next_id(10, :L));
SELECT snowflake_bind_schema('broken', 10, layout => 'instagram');
SET snowflake.allowed_shards = '0-9';
SELECT snowflake_bind_schema('broken', 10, :L);
SELECT snowflake_bind_schema('broken', 10, :L, force => true);
RESET snowflake.allowed_shards;

-- A generator that fills a narrow column is not replaced.  One with defaults keeps the bare call, and so its shard.
CREATE SCHEMA odd;
CREATE FUNCTION odd.next_id(shard integer DEFAULT 5) RETURNS bigint RETURN 1;
CREATE TABLE odd.t (id integer DEFAULT odd.next_id(), bucket integer DEFAULT odd.next_id() % 10);
SELECT snowflake_bind_schema('odd', 5, layout => 'instagram');
ALTER TABLE odd.t ALTER id TYPE bigint;
SELECT snowflake_bind_schema('odd', 5, layout => 'instagram');
SELECT snowflake_bind_schema('odd', 6, layout => 'instagram');

-- Tables that a generator feeds through a domain, another function or a trigger are locked, and their ids got past.
CREATE SCHEMA fed;
CREATE FUNCTION fed.next_id() RETURNS bigint RETURN 1;
CREATE DOMAIN fed.key AS bigint DEFAULT fed.next_id();
CREATE DOMAIN fed.subkey AS fed.key;
CREATE FUNCTION fed.new_key() RETURNS bigint LANGUAGE sql AS 'SELECT fed.next_id()';
CREATE FUNCTION fed.fill() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.id := fed.new_key(); RETURN NEW; END';
CREATE TABLE fed.by_domain (id fed.key);
CREATE TABLE fed.by_subdomain (id fed.subkey);
CREATE TABLE fed.by_function (id bigint DEFAULT fed.new_key());
CREATE TABLE fed.by_trigger (id bigint);
CREATE TABLE fed.unrelated (id bigint);
CREATE TRIGGER fill BEFORE INSERT ON fed.by_trigger FOR EACH ROW EXECUTE FUNCTION fed.fill();
INSERT INTO fed.by_domain VALUES (make_id(now() + interval '1 hour', 1, 0, 'instagram'));
BEGIN;
SELECT snowflake_bind_schema('fed', 1, layout => 'instagram', force => true);
SELECT relation::regclass::text AS locked FROM pg_locks WHERE pid = pg_backend_pid() AND locktype = 'relation' AND mode = 'ShareLock' ORDER BY 1;
COMMIT;
SELECT fed.next_id() > id AS past FROM fed.by_domain;

-- A generator of another name is named, if a DEFAULT calls it.
CREATE SCHEMA pasted;
CREATE FUNCTION legacy.stamp() RETURNS bigint LANGUAGE sql AS 'SELECT legacy.millis() * 1000';
CREATE FUNCTION pasted.age() RETURNS bigint LANGUAGE sql AS 'SELECT legacy.millis()';
CREATE TABLE pasted.t (id bigint DEFAULT legacy.stamp());
SELECT snowflake_bind_schema('pasted', 1, layout => 'instagram');

SET client_min_messages = error;
SELECT snowflake_rewind(force => true);
DROP SCHEMA app, wide, sibling, older, lost, each, shardless, mixed, legacy, tweets, odd, counting, broken, fed, pasted CASCADE;
