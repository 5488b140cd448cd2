-- snowflake_maintain_partitions, as far as any date shows it.  test/t/partitions.pl has the clock and other connections.
\i sql/session.psql

CREATE SCHEMA p;
SET search_path = p, public;

-- Midnight, so many days from now.  The test must not straddle one.
SELECT FROM pg_sleep(CASE WHEN localtime > '23:59:00' THEN 61 ELSE 0 END);
CREATE FUNCTION day(n numeric) RETURNS timestamptz RETURN date_trunc('day', now()) + n * interval '24 hours';

-- Text with each date as days from today, and without ids.
CREATE FUNCTION dated(line text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    FOR n IN -12 .. 12 LOOP
        line := regexp_replace(line, to_char(day(n), 'YYYY[-_]MM[-_]DD'), format('<%s>', n), 'g');
    END LOOP;
    RETURN regexp_replace(line, '-?\d{15,}', '#', 'g');
END $$;
CREATE FUNCTION maintain(arguments text) RETURNS text
    RETURN dated(try(format($$SELECT string_agg(s, E'\n') FROM snowflake_maintain_partitions(%s) s$$, arguments)));
CREATE FUNCTION brief(arguments text) RETURNS text
    RETURN regexp_replace(maintain(arguments), '^CREATE .*\n|ALTER TABLE \S+ (?=ATTACH)| FOR VALUES FROM [(]#[)] TO [(]#[)]', '', 'gn');
CREATE FUNCTION add(parent text, name text, since numeric, until numeric, layout snowflake_layout DEFAULT 'instagram', rest text DEFAULT '')
    RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('CREATE TABLE %I PARTITION OF %s FOR VALUES FROM (%s) TO (%s) %s', name, parent,
                   coalesce(min_id(day(since), layout)::text, 'MINVALUE'), coalesce(min_id(day(until), layout)::text, 'MAXVALUE'), rest);
    EXECUTE format('COMMENT ON TABLE %I IS %L', name, 'made at ' || day(-1));  -- as if the job ran yesterday
END $$;
CREATE FUNCTION spans(parent regclass, layout snowflake_layout DEFAULT 'instagram') RETURNS SETOF text LANGUAGE sql AS $$
    SELECT dated(format('%s: %s to %s', partition, get_ts(lower(ids)::bigint, layout), get_ts(upper(ids)::bigint, layout)))
    FROM snowflake_internal.partitions_of(parent, 'id') ORDER BY ids
$$;

-- With no layout in use, none is assumed.
CREATE TABLE bare (id bigint) PARTITION BY RANGE (id);
SELECT maintain($$'bare', '1 day'$$);

-- A dry run changes nothing, a second call finds nothing to do, and neither leaves a setting behind.
CREATE TABLE ev (id snowflake_id PRIMARY KEY DEFAULT next_id(5)) PARTITION BY RANGE (id);
SELECT maintain($$'ev', '1 day', '0', dry_run => true$$);
SELECT count(*) FROM spans('ev');
SELECT brief($$'ev', '1 day'$$);
SELECT spans('ev');
BEGIN;
SET LOCAL lock_timeout = '1 min';
SELECT maintain($$'ev', '1 day', '1 day', time_zone => 'etc/GMT+0'$$), current_setting('TimeZone') AS zone, current_setting('lock_timeout') AS timeout;
COMMIT;
INSERT INTO ev DEFAULT VALUES RETURNING dated(tableoid::regclass::text);

-- Bad input.
SELECT maintain(format('%L, %L', 'ev', step)) FROM unnest('{0}'::text[]) step;
SELECT split_part(maintain(format('%L, %L', 'ev', step)), E'\n', 1) AS refused
FROM unnest('{-1 day,1 mon 1 day,1 day 1 hour,1 mon -30 days,60.5 s,1,59 s,101 years}'::text[]) step;
SELECT maintain($$'ev', '1 day', $$ || rest) AS refused FROM unnest(ARRAY[
    $$'-1 s'$$, $$'1 year -359 days'$$, $$'1001 days'$$, $$'100000000 years'$$, $$keep => '0'$$, $$keep => '-1 day'$$, $$keep => '1 mon -29 days'$$,
    $$keep => '10000 years'$$, $$keep => '30'$$, $$keep => '3M'$$, $$keep => '23 hours'$$, $$'7'$$, $$'12M'$$,
    $$time_zone => 'Mars/Olympus'$$, $$time_zone => 'UTC+3'$$, $$time_zone => NULL$$, $$layout => NULL$$, $$dry_run => NULL$$]) rest;
SELECT maintain($$'ev', '1 min', '1 min', '1 min'$$) AS short_steps, maintain($$'ev', '1 day', '1 hour', '24 hours'$$) AS long_steps;
CREATE TABLE plain (id bigint);
CREATE TABLE hashed (id bigint) PARTITION BY HASH (id);
CREATE TABLE narrow (id integer) PARTITION BY RANGE (id);
CREATE TABLE stamped (id timestamptz) PARTITION BY RANGE (id);
CREATE TABLE decoded (id bigint) PARTITION BY RANGE (get_ts(id));
CREATE TABLE paired (id bigint, n bigint) PARTITION BY RANGE (id, n);
CREATE TEMP TABLE passing (id bigint) PARTITION BY RANGE (id);
SELECT regexp_replace(maintain(format('%L, %L', name, '1 day')), 'pg_temp\w*[.]', '') AS refused
FROM unnest('{plain,hashed,narrow,stamped,decoded,paired,passing,0,NULL}'::text[]) name;
BEGIN ISOLATION LEVEL REPEATABLE READ;
SELECT maintain($$'ev', '1 day'$$), maintain($$'ev', '1 day', dry_run => true$$) AS dry_run;
COMMIT;

-- Partitions with other bounds stay, and the gaps between them are filled.  Only whole steps in plain tables are dropped.
CREATE TABLE mixed (id bigint DEFAULT next_id(5)) PARTITION BY RANGE (id);
SELECT add('mixed', 'serials', NULL, -11), add('mixed', 'two_days', -11, -9), add('mixed', 'late_start', -8.5, -8), add('mixed', 'early_end', -8, -7.5),
    add('mixed', 'shifted', -7.5, -6.5), add('mixed', 'split', -6, -5, rest => 'PARTITION BY HASH (id)'),
    add('mixed', 'Old "one"', -4, -3), add('mixed', 'just_old', -3, -2), add('mixed', 'partly_old', -2, -1),
    add('mixed', 'across', 0.5, 1.25), add('mixed', 'within', 1.5, 1.75), add('mixed', 'the_rest', 2.5, NULL);
CREATE FOREIGN DATA WRAPPER regress_nowhere;
CREATE SERVER regress_archive FOREIGN DATA WRAPPER regress_nowhere;
CREATE FOREIGN TABLE archived PARTITION OF mixed FOR VALUES FROM (min_id(day(-5))) TO (min_id(day(-4))) SERVER regress_archive;
SELECT brief($$'mixed', '1 day', keep => '2 days', dry_run => true$$) = brief($$'mixed', '1 day', keep => '2 days'$$) AS as_in_the_dry_run;
DROP TABLE serials, the_rest;
SELECT spans('mixed');

-- What it made itself is dropped under any step, unless it has been given other bounds.
CREATE TABLE ours (id bigint DEFAULT next_id(5)) PARTITION BY RANGE (id);
SELECT add('ours', 'as_made', -4, -3.5), add('ours', 'widened', -9, -4.5);
SELECT count(snowflake_internal.note_call(name, day(-1), snowflake_internal.made_for(numrange(min_id(day(n)), min_id(day(n + 0.5))), 'instagram')))
FROM (VALUES ('as_made'::regclass, -4), ('widened', -5)) made (name, n);
SELECT brief($$'ours', '1 day', '0', '1 day'$$);

-- A partition that is itself a range gets no more than its own part.
SELECT add('mixed', 'nested', 2.5, 3.5, rest => 'PARTITION BY RANGE (id)');
SELECT count(*) FROM snowflake_maintain_partitions('nested', '1 day');
SELECT spans('nested');

-- The first step of a layout is dropped only if it holds no serial value.
SELECT format('instagram, epoch=%s', to_char(day(-3), 'YYYY-MM-DD"T12:00Z"')) AS young \gset
CREATE TABLE adopted (id bigint DEFAULT next_id(5, :'young')) PARTITION BY RANGE (id);
SELECT add('adopted', 'first_day', -3, -2, :'young');
INSERT INTO adopted VALUES (5000000000), (make_id(day(-2.25), 5, 0, :'young'));
SELECT brief($$'adopted', '1 day', '0', '1 day'$$);
DELETE FROM adopted WHERE id = 5000000000;
SELECT brief($$'adopted', '1 day', '0', '1 day'$$);

-- Unsigned ids, and a tick of a second.
CREATE TABLE wide (id bigint DEFAULT next_id(5, 'discord, unsigned')) PARTITION BY RANGE (id);
CREATE TABLE coarse (id bigint DEFAULT next_id(5, 'epoch=2020-01-01, tick=1s, time=32, shard=4, sequence=4')) PARTITION BY RANGE (id);
SELECT name, (SELECT count(*) FROM add(name, name || '_old', -3, -2, layout), LATERAL snowflake_maintain_partitions(name::regclass, '1 day', '0', '1 day')) AS statements
FROM (SELECT table_name::text, layout FROM snowflake_columns WHERE table_name::text IN ('wide', 'coarse') ORDER BY 1) t (name, layout);
SELECT spans(table_name, layout) FROM snowflake_columns WHERE table_name::text IN ('wide', 'coarse') ORDER BY 1;
SELECT format('discord, unsigned, epoch=%s', to_char(day(-3), 'YYYY-MM-DD')) AS young \gset
CREATE TABLE flipped (id bigint DEFAULT next_id(5, :'young')) PARTITION BY RANGE (id);
SELECT add('flipped', 'from_minvalue', NULL, -2, :'young');
SELECT brief($$'flipped', '1 day', '0', '1 day'$$);

-- A layout that ends tomorrow, one that has ended, and one that has yet to begin.
CREATE TABLE ending (id bigint) PARTITION BY RANGE (id);
SELECT regexp_replace(brief(format($$'ending', '1 day', layout => 'epoch=%s, tick=1s, time=17, shard=1, sequence=1'$$, date(day(n)))), ' [0-9:.]+[+]00', '', 'g') AS layout_ends
FROM unnest('{0,-2,1}'::integer[]) n;

-- The layout is the column's, and an argument must agree with it.
SELECT snowflake_bind_schema('tw', 5, 'twitter');
CREATE TABLE through (id bigint DEFAULT tw.next_id()) PARTITION BY RANGE (id);
CREATE TABLE tw.bare (id bigint) PARTITION BY RANGE (id);
SELECT maintain($$'bare', '1 day'$$);
SELECT count(*) FROM snowflake_maintain_partitions('through', '1 day', '0') a, snowflake_maintain_partitions('tw.bare', '1 day', '0') b,
    tw.snowflake_maintain_partitions('bare', '1 day', '0') c;
SELECT spans(name, 'twitter') FROM unnest('{through,tw.bare,bare}'::regclass[]) name;
SELECT count(*) AS the_column_comes_first FROM tw.snowflake_maintain_partitions('ev', '1 day');
SELECT maintain($$'through', '1 day', layout => 'instagram'$$) UNION ALL SELECT maintain($$'tw.bare', '1 day', layout => 'instagram'$$);

-- What disagrees with the table's DEFAULT stops only the drops.  Without that DEFAULT, or with another above, it stops all.
CREATE TABLE own_default PARTITION OF through (id DEFAULT next_id(5)) DEFAULT;
CREATE TABLE misread (id bigint DEFAULT next_id(5)) PARTITION BY RANGE (id);
CREATE INDEX misreading ON misread (get_ts(id, 'discord'));
SELECT add('through', 'through_old', -3, -2, 'twitter'), add('misread', 'misread_old', -3, -2);
SELECT brief($$'through', '1 day', '1 day', '1 day'$$) UNION ALL SELECT brief($$'misread', '1 day', '0', '1 day'$$);
ALTER TABLE misread ALTER id DROP DEFAULT;
SELECT add('misread', 'below', 1, 2, rest => 'PARTITION BY RANGE (id)');
SELECT maintain($$'misread', '1 day', layout => 'instagram'$$);
DROP INDEX misreading;
ALTER TABLE ONLY misread ALTER id SET DEFAULT next_id(5, 'discord');
ALTER TABLE below ALTER id SET DEFAULT next_id(5);
SELECT maintain($$'below', '1 day'$$);

-- Epochs that differ by whole days have the same boundaries, and only the rows and the names can tell.
SELECT add('ev', 'ev_old', -3, -2), add('ev', 'ev_far', 10, NULL);
INSERT INTO ev VALUES (min_id(day(11)));
\set VERBOSITY terse
SELECT maintain($$'ev', '1 day', keep => '1 day'$$);
CREATE TABLE fed (id bigint) PARTITION BY RANGE (id);
SELECT add('fed', 'fed_old', -3, -2, 'discord'), add('fed', 'fed_now', 0, 1, 'discord');
INSERT INTO fed VALUES (next_id(5, 'discord'));
SELECT maintain($$'fed', '1 day', '0', '1 day', layout => 'discord, epoch=2014-01-01'$$);
SELECT maintain($$'fed', '1 day', '0', '1 day', layout => 'discord'$$);
CREATE TABLE changed (id bigint DEFAULT next_id(5, 'discord')) PARTITION BY RANGE (id);
SELECT count(*) FROM snowflake_maintain_partitions('changed', '1 day', '0');
ALTER TABLE changed ALTER id SET DEFAULT next_id(5, 'discord, epoch=2014-12-27');
SELECT maintain($$'changed', '1 day', '0', '1 day'$$) AS only_made;
SELECT to_char(day(0), '"changed_"YYYY_MM_DD') AS ours, to_char(day(0), '"changed_p"YYYYMMDD') AS theirs \gset
ALTER TABLE :ours RENAME TO :theirs;
SELECT maintain($$'changed', '1 day', '0', '1 day'$$) AS none_dropped;
\set VERBOSITY default
SELECT name, snowflake_internal.date_in_name(name, 'ev_2030_01', '1 day') AS by_days, snowflake_internal.date_in_name(name, 'ev_2030_01', '1 year') AS by_years
FROM unnest('{ev_20261229,ev_p2026_12_29,ev_y2026m12d29,EV_Y2026M12,ev-2026-12-29,ev202612,ev_2026_1_5,ev_2026_12_5,ev_20261229_old,ev_p20261229_210500,ev_202612292105,
    ev_2026_12_29_2105_10,ev_2030_01_2026_12_29,ev_2026,ev_2026q4,ev_20261329,ev_17,ev_2026122900000000000}'::text[]) name;

-- Names are quoted, cut between characters, and never taken from another object.
CREATE TABLE "%s ""Odd"".name" ("The Id" bigint DEFAULT next_id(5)) PARTITION BY RANGE ("The Id");
CREATE TABLE odd_rest PARTITION OF "%s ""Odd"".name" DEFAULT;
SELECT maintain(format($$%L, '1 day', '0'$$, '"%s ""Odd"".name"'));
SELECT 'x' || repeat(U&'\00E9', 30) AS long \gset
SELECT :'long' || 1 AS one, :'long' || 2 AS two, left(:'long', 26) || to_char(day(1), '_YYYY_MM_DD') AS taken \gset
CREATE TABLE :"one" (id bigint DEFAULT next_id(5)) PARTITION BY RANGE (id);
CREATE TABLE :"two" (LIKE :"one" INCLUDING ALL) PARTITION BY RANGE (id);
CREATE TYPE :"taken" AS ENUM ();
SELECT count(*) FROM generate_series(1, 2) n, snowflake_maintain_partitions(quote_ident(:'long' || n)::regclass, '1 day', '1 day');
SELECT dated(replace(relname, U&'\00E9', 'e')) AS name, octet_length(relname) FROM pg_class WHERE relispartition AND relname ~ '^x' ORDER BY oid;

-- A new partition is like one from PARTITION OF, with the parent's owner and replica identity.
CREATE ROLE regress_snowflake_owner;
GRANT ALL ON SCHEMA p TO regress_snowflake_owner;
CREATE TABLE users (id integer PRIMARY KEY);
CREATE TABLE rich (gone integer, id bigint PRIMARY KEY DEFAULT next_id(5), n integer GENERATED BY DEFAULT AS IDENTITY, owner integer REFERENCES users,
    note text COMPRESSION pglz NOT NULL DEFAULT '' CHECK (note <> 'bad'), made timestamptz GENERATED ALWAYS AS (get_ts(id)) STORED) PARTITION BY RANGE (id);
ALTER TABLE rich DROP gone, ALTER note SET STORAGE MAIN, OWNER TO regress_snowflake_owner;
CREATE UNIQUE INDEX rich_key ON rich (note, id);
CREATE TRIGGER quiet BEFORE UPDATE ON rich FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger();
CREATE FUNCTION features(relid regclass) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT concat_ws(' ', attname, attnotnull, attstorage, attcompression, attgenerated, attidentity, attislocal, pg_get_expr(adbin, adrelid))
    FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum) WHERE attrelid = relid AND attnum > 0
    UNION ALL SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = relid
    UNION ALL SELECT split_part(pg_get_indexdef(indexrelid), 'USING', 2) FROM pg_index WHERE indrelid = relid
    UNION ALL SELECT tgfoid::regproc::text FROM pg_trigger WHERE tgrelid = relid
    ORDER BY 1
$$;
SELECT add('rich', 'model', -2, -1);
ALTER TABLE rich REPLICA IDENTITY FULL;
SELECT brief($$'rich', '1 day', '0'$$);
ALTER TABLE rich REPLICA IDENTITY USING INDEX rich_key;
SELECT brief($$'rich', '1 day', '1 day'$$);
SELECT dated(relname), relowner::regrole, relreplident, ARRAY(SELECT features(oid)) = ARRAY(SELECT features('model')) AS like_the_model
FROM pg_class WHERE relname ~ '^rich_2' AND relkind = 'r' ORDER BY oid;

-- What cannot be dropped is left with a warning, and the rest goes on.
CREATE TABLE posts (id bigint PRIMARY KEY DEFAULT next_id(5)) PARTITION BY RANGE (id);
CREATE TABLE likes (post bigint REFERENCES posts ON DELETE CASCADE);
SELECT add('posts', 'liked', -5, -4), add('posts', 'viewed', -4, -3), add('posts', 'free', -3, -2);
CREATE VIEW report AS TABLE viewed;
INSERT INTO posts SELECT min_id(day(n)) FROM generate_series(-5, -3) n;
INSERT INTO likes VALUES (min_id(day(-5)));
SET client_min_messages = error;
SELECT brief($$'posts', '1 day', '0', '1 day'$$);
SELECT (SELECT count(*) FROM posts) AS posts, (SELECT count(*) FROM likes) AS likes, left(try('INSERT INTO likes VALUES (1) RETURNING 1'), 5) AS key_holds;
RESET client_min_messages;

-- So is one whose rows refer to each other.
CREATE TABLE threads (id bigint PRIMARY KEY DEFAULT next_id(5), root bigint REFERENCES threads) PARTITION BY RANGE (id);
SELECT add('threads', 'circular', -3, -2);
INSERT INTO threads VALUES (min_id(day(-3)), min_id(day(-3)));
SET client_min_messages = error;
SELECT brief($$'threads', '1 day', '0', '1 day'$$);
UPDATE circular SET root = NULL;
SELECT brief($$'threads', '1 day', '0', '1 day'$$);
RESET client_min_messages;

-- A call drops 100, and one that stays does not count.
CREATE TABLE backlog (id bigint DEFAULT next_id(5)) PARTITION BY RANGE (id);
SELECT count(add('backlog', 'back_' || n, -n - 1, -n)) FROM generate_series(2, 104) n;
CREATE VIEW oldest AS TABLE back_104;
SELECT count(*) FROM snowflake_maintain_partitions('backlog', '1 day', '0', '1 day', dry_run => true) s WHERE s ~ '^DROP';
SELECT count(*) FROM snowflake_maintain_partitions('backlog', '1 day', '0', '1 day') s WHERE s ~ '^DROP';
SELECT brief($$'backlog', '1 day', '0', '1 day'$$);

-- History.  An adopted table's first partition stays as it is, and nothing is made that keep would drop.
CREATE TABLE history (id bigint PRIMARY KEY DEFAULT next_id(5)) PARTITION BY RANGE (id);
SELECT add('history', 'counted', NULL, -5.5), add('history', 'by_hand', -4, -3);
SELECT brief($$'history', '1 day', '0', '2 days', since => day(-9), dry_run => true$$);
SELECT brief($$'history', interval '1 day', '0', since => day(-9)$$);
SELECT brief($$'history', '1 day', '0', NULL, 'UTC', 'instagram', false, day(-9)$$), brief($$'history', '1 day', '0', since => NULL$$);
SELECT brief($$'history', '1 min', '0', since => '2012-01-01Z'$$);
INSERT INTO history SELECT snowflake_id_at('history', 'id', day(-n)) FROM generate_series(0, 9) n;
SELECT brief($$'history', '1 day', '0', '2 days', since => day(-9)$$);
SELECT brief($$'history', '1 day', '0', '2 days', since => day(-9)$$);

CREATE TABLE imported (id bigint DEFAULT next_id(5)) PARTITION BY RANGE (id);
CREATE TABLE imported_rest PARTITION OF imported DEFAULT;
INSERT INTO imported VALUES (min_id(day(-2)));
SELECT maintain($$'imported', '1 day', since => $$ || quote_literal(since))
FROM unnest('{infinity,2999-01-01Z,-infinity,2011-08-24Z,2012-01-01Z}'::text[]) since;
SET client_min_messages = error;
SELECT brief($$'imported', '1 day', '0', since => day(-2.5)$$);
RESET client_min_messages;

-- An owner needs no other right, and nobody else gets anywhere.
SET ROLE regress_snowflake_owner;
SELECT maintain($$'posts', '1 day', dry_run => true$$);
\set VERBOSITY terse
SELECT brief($$'rich', '1 day', '2 days', '1 day'$$);

-- A policy does not hide a row that refers to a partition.
CREATE TABLE mails (id bigint PRIMARY KEY DEFAULT next_id(5)) PARTITION BY RANGE (id);
CREATE TABLE replies (mail bigint REFERENCES mails);
SELECT add('mails', 'answered', -3, -2);
WITH sent AS (INSERT INTO mails VALUES (min_id(day(-3))) RETURNING id) INSERT INTO replies TABLE sent;
ALTER TABLE replies ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
SELECT brief($$'mails', '1 day', '0', '1 day'$$);

-- Nor does one on a table that it refers to stop the making.
CREATE TABLE tenants (n integer PRIMARY KEY);
CREATE TABLE bills (id bigint DEFAULT next_id(5), tenant integer REFERENCES tenants) PARTITION BY RANGE (id);
ALTER TABLE tenants ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
SELECT brief($$'bills', '1 day', '0', '1 day'$$);
RESET ROLE;

SET client_min_messages = warning;
DROP SCHEMA p, tw CASCADE;
DROP FOREIGN DATA WRAPPER regress_nowhere CASCADE;
DROP ROLE regress_snowflake_owner;
