-- The view snowflake_health, as far as one connection can show it.  test/t/health.pl has the rest.
\i sql/session.psql

CREATE SCHEMA h;
CREATE ROLE regress_snowflake_monitor;
SET client_min_messages = error;
SELECT snowflake_bind_schema('h5', 5), snowflake_bind_schema('h6', 6, 'twitter');

-- The findings as an ordinary role sees them, without what depends on today's date.
CREATE FUNCTION h.findings() RETURNS SETOF text LANGUAGE sql SET role = regress_snowflake_monitor AS $$
    SELECT regexp_replace(format(E'%s %s: %s\n    %s', severity, subject, problem, hint), '20(?!10|11|20|24)\d\d-[-\d :.+TZ]+\d|\d{15,}', '...', 'g')
    FROM snowflake_health
$$;
-- Runs each hint that is a whole statement, and counts the findings that are left.
CREATE FUNCTION h.after_hints() RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    statement text;
BEGIN
    FOR statement IN SELECT DISTINCT substring(hint FROM '^Run (.*?[)])(?:[.] |[.]$|, which|, or with| to )') FROM snowflake_health LOOP
        EXECUTE replace(statement, 'a new name', 'h.mended_' || md5(statement));
    END LOOP;
    RETURN (SELECT count(*) FROM snowflake_health);
END $$;
\pset tuples_only on
SELECT count(*) FROM snowflake_health;

-- Each problem of snowflake_columns.
CREATE TABLE h.narrow (id integer DEFAULT next_id(1));
CREATE TABLE h.users (id bigint PRIMARY KEY DEFAULT next_id(1));
CREATE TABLE h.posts (author integer REFERENCES h.users);
CREATE TABLE h6.copied (id bigint DEFAULT h5.next_id());
CREATE TABLE h.decimals (id numeric(12) DEFAULT next_id(1), enough numeric(19) DEFAULT next_id(1), early bigint DEFAULT next_id(1, 'instagram, epoch=9000-01-01'));
SELECT h.findings();
DROP TABLE h6.copied, h.decimals;
SELECT h.after_hints();
CREATE TABLE h.shards (high bigint DEFAULT next_id(8192), barred bigint DEFAULT next_id(9), own bigint DEFAULT next_id(current_shard()));
CREATE TABLE h.listed (id bigint) PARTITION BY LIST (get_shard(id));
CREATE TABLE h.listed_4 PARTITION OF h.listed (id DEFAULT next_id(5)) FOR VALUES IN (4);
SET snowflake.allowed_shards = '0-8';
SELECT h.findings();
RESET snowflake.allowed_shards;
DROP TABLE h.narrow, h.users, h.posts, h.shards, h.listed;

-- A layout that has ended, or ends within a year; but not one with two years left.
CREATE FUNCTION h.ending_in(left_over interval, widths text) RETURNS snowflake_layout RETURN (
    SELECT format('%s, epoch=%s', widths, date(now() + left_over - (last_ts - epoch)))::snowflake_layout
    FROM snowflake_layout_info((widths || ', epoch=1970-01-01')::snowflake_layout));
SELECT format('CREATE TABLE h.ending (ended bigint DEFAULT next_id(1, ''baidu''), small bigint DEFAULT next_id(1, %L), full_width bigint DEFAULT next_id(1, %L),
               later bigint DEFAULT next_id(1, %L))', h.ending_in('300 days', 'time=38, shard=4, sequence=8'), h.ending_in('300 days', 'instagram'),
               h.ending_in('2 years', 'instagram')) AS statement \gset
:statement;
SELECT severity, subject, regexp_replace(problem, 'ends on .*', 'ends soon'), regexp_replace(hint, 'epoch=[^,]*', 'epoch=...') FROM snowflake_health;
INSERT INTO h.ending (ended) VALUES (1);
SELECT h.after_hints();
INSERT INTO h.ending DEFAULT VALUES;
SELECT count(DISTINCT small), count(DISTINCT full_width) FROM h.ending;
DROP TABLE h.ending;

-- In a bound schema, the hint binds it again.
BEGIN;
SELECT snowflake_bind_schema('old', 1, h.ending_in('300 days', 'instagram'));
CREATE TABLE old.t (id bigint DEFAULT old.next_id());
INSERT INTO old.t DEFAULT VALUES;
SELECT substring(hint FROM '^Run (.*), which') AS convert, substring(hint FROM 'then run (.*)[.]') AS bind FROM snowflake_health \gset
:convert; :bind;
SELECT count(*), (SELECT count(*) FROM snowflake_health) FROM old.t WHERE id > old.min_id(now() - '1 min'::interval) AND old.get_ts(id) < now() + '1 min';
ROLLBACK;

-- Two layouts in play.  Layouts that give the same times are one.
CREATE TABLE h6.moved (id bigint DEFAULT next_id(1), same bigint DEFAULT next_id(1, 'leaf'));
SELECT h.findings();
DROP TABLE h6.moved;
CREATE TABLE h.decoded (id bigint DEFAULT h6.next_id(1) CHECK (get_ts(id, 'instagram') > '2020-01-01Z'), other bigint,
    created timestamptz GENERATED ALWAYS AS (h5.get_ts(id)) STORED) PARTITION BY RANGE (get_ts(id, 'instagram'));
CREATE TABLE h.decoded_all PARTITION OF h.decoded (id DEFAULT next_id(1, 'discord')) FOR VALUES FROM (MINVALUE) TO (MAXVALUE);
CREATE INDEX by_time ON h.decoded (get_ts(id, 'instagram'));
CREATE INDEX harmless ON h.decoded (get_ts(other), h6.get_ts(id));
SELECT h.findings();
DROP TABLE h.decoded;
BEGIN;
SELECT snowflake_bind_schema('public', 1, 'twitter');
CREATE TABLE beside (id bigint DEFAULT next_id(), spelt_out bigint DEFAULT next_id(1, 'twitter'));
CREATE TABLE h6.unqualified (id bigint DEFAULT next_id());
CREATE TABLE h.unbound (id bigint DEFAULT next_id());
SELECT h.findings();
ROLLBACK;

-- A function that kept its layout, since an index relied on it.
BEGIN;
CREATE TABLE h6.indexed (id bigint);
CREATE INDEX ON h6.indexed (h6.get_ts(id));
SELECT snowflake_bind_schema('h6', 6, 'discord', force => true);
DROP TABLE h6.indexed;
SELECT h.findings();
SELECT h.after_hints();
ROLLBACK;

-- Someone else's function that competes with ours.
BEGIN;
CREATE FUNCTION next_id(shard integer DEFAULT 1) RETURNS bigint RETURN 1;
CREATE FUNCTION next_id(shard bigint) RETURNS bigint RETURN 1;
CREATE FUNCTION get_ts(id bigint) RETURNS timestamptz RETURN now();
CREATE FUNCTION min_id(a text, b text, c text) RETURNS bigint RETURN 1;
SELECT h.findings();
ROLLBACK;

-- No partition for some of the coming day, by id or by get_ts(id), at any level.
CREATE TABLE h.by_id (id bigint DEFAULT next_id(1)) PARTITION BY RANGE (id);
CREATE TABLE h.by_id_old PARTITION OF h.by_id FOR VALUES FROM (MINVALUE) TO (min_id('2020-01-01Z')) PARTITION BY RANGE (id);
CREATE TABLE h.by_id_now PARTITION OF h.by_id FOR VALUES FROM (min_id('2020-01-01Z')) TO (min_id(now() + '1 hour'));
CREATE TABLE h.by_id_later PARTITION OF h.by_id FOR VALUES FROM (min_id(now() + '2 hours')) TO (MAXVALUE);
CREATE TABLE h6.by_time (id bigint DEFAULT h6.next_id()) PARTITION BY RANGE (h6.get_ts(id));
CREATE TABLE h6.by_time_old PARTITION OF h6.by_time FOR VALUES FROM ('-infinity') TO ('2020-01-01Z');
CREATE TABLE h6.by_time_far PARTITION OF h6.by_time FOR VALUES FROM ('2070-01-01Z') TO ('infinity');
CREATE TABLE h.by_kind (id bigint DEFAULT next_id(1), kind integer) PARTITION BY LIST (kind);
CREATE TABLE h.by_kind_1 PARTITION OF h.by_kind FOR VALUES IN (1) PARTITION BY RANGE (id);
CREATE TABLE h.by_kind_1_rest PARTITION OF h.by_kind_1 DEFAULT;
BEGIN;
SELECT h.findings();
SELECT h.after_hints();
COMMIT;

DROP SCHEMA h, h5, h6 CASCADE;
DROP ROLE regress_snowflake_monitor;
