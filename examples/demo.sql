-- As the owner of a database, on a stock server:
CREATE SCHEMA IF NOT EXISTS snowflake;
GRANT USAGE ON SCHEMA snowflake TO PUBLIC;
CREATE EXTENSION IF NOT EXISTS snowflake SCHEMA snowflake;
SELECT snowflake.snowflake_bind_schema('public', 0) \gset

CREATE SCHEMA insta5;
CREATE TABLE insta5.photos (id bigint PRIMARY KEY DEFAULT next_id(5), caption text);
INSERT INTO insta5.photos (caption) VALUES ('hello')
    RETURNING id, get_ts(id), get_shard(id), get_sequence(id);

-- A bound schema has its own next_id().
SELECT snowflake_bind_schema('insta6', 6), snowflake_bind_schema('insta7', 7) \gset
CREATE TABLE insta6.photos (id bigint PRIMARY KEY DEFAULT insta6.next_id(), caption text);
CREATE TABLE insta7.photos (id bigint PRIMARY KEY DEFAULT insta7.next_id(), caption text);
INSERT INTO insta6.photos (caption) SELECT 'photo ' || n FROM generate_series(1, 20000) n;
INSERT INTO insta7.photos (caption) SELECT 'photo ' || n FROM generate_series(1, 20000) n;
INSERT INTO insta6.photos (caption) VALUES ('sunset');
INSERT INTO insta5.photos (caption) VALUES ('goodbye');
ANALYZE insta5.photos, insta6.photos, insta7.photos;

-- Ids sort by time across shards, and say where their row lives.
CREATE VIEW photos AS TABLE insta5.photos UNION ALL TABLE insta6.photos UNION ALL TABLE insta7.photos;
SELECT id, id_to_text(id) AS short, get_ts(id), get_shard(id), get_sequence(id), caption
    FROM photos ORDER BY id DESC LIMIT 4;

-- A range of time is a range of the primary key.
EXPLAIN (COSTS OFF) SELECT * FROM insta6.photos WHERE get_ts(id) < '2025-01-01';

TABLE snowflake.snowflake_status;
