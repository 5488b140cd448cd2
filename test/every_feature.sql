-- A database that stores something of every feature of release 1.0.  Each release must be able to run this.
CREATE EXTENSION snowflake;

CREATE TABLE photos (id snowflake_id PRIMARY KEY DEFAULT next_id(5), caption text);
INSERT INTO photos (caption) SELECT n FROM generate_series(1, 100) n;

CREATE TABLE tweets (
    id bigint PRIMARY KEY DEFAULT next_id(5, 'twitter, epoch=2026-01-01'),
    message bigint CHECK (get_ts(message, 'discord') > '2016-01-01Z'),
    created timestamptz GENERATED ALWAYS AS (get_ts(id, 'twitter, epoch=2026-01-01')) STORED);
CREATE INDEX tweets_message_ts ON tweets (get_ts(message, 'discord'));
INSERT INTO tweets (message) VALUES (175928847299117063);

CREATE TABLE layouts AS
    SELECT unnest('{js53,"sonyflake, epoch=2025-01-01","discord, unsigned"}'::snowflake_layout[]) AS layout;
CREATE UNIQUE INDEX ON layouts (layout);

CREATE TABLE users (id snowflake_id PRIMARY KEY) PARTITION BY HASH (id snowflake_shard_ops);
CREATE TABLE workers (id bigint PRIMARY KEY) PARTITION BY HASH (id snowflake_twitter_shard_ops);
SELECT format('CREATE TABLE %s_%s PARTITION OF %1$s FOR VALUES WITH (MODULUS 3, REMAINDER %2$s)', parent, n)
FROM unnest('{users,workers}'::text[]) parent, generate_series(0, 2) n \gexec
INSERT INTO users SELECT next_id(n) FROM generate_series(1, 100) n;
INSERT INTO workers SELECT next_id(n, 'twitter') FROM generate_series(1, 100) n;

CREATE TABLE events (id bigint PRIMARY KEY DEFAULT next_id(6)) PARTITION BY RANGE (id);
CREATE TABLE events_old PARTITION OF events FOR VALUES FROM (MINVALUE) TO (min_id('2026-01-01'));
CREATE TABLE events_new PARTITION OF events FOR VALUES FROM (min_id('2026-01-01')) TO (MAXVALUE);
INSERT INTO events VALUES (1), (DEFAULT);

SELECT snowflake_bind_schema('Shard 7', 7, 'sonyflake');
CREATE TABLE "Shard 7".notes (id bigint PRIMARY KEY DEFAULT "Shard 7".next_id());
CREATE INDEX ON "Shard 7".notes ("Shard 7".get_ts(id));
INSERT INTO "Shard 7".notes DEFAULT VALUES;

CREATE TABLE orders (id serial PRIMARY KEY);
CREATE TABLE lines (id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY, order_id integer REFERENCES orders);
INSERT INTO orders DEFAULT VALUES;
INSERT INTO lines (order_id) VALUES (1);
SELECT snowflake_adopt('orders', 'id', 8, 'instagram'), snowflake_adopt('lines', 'id', 8, 'instagram');
INSERT INTO orders DEFAULT VALUES;

-- What must be the same afterwards.
CREATE VIEW contents AS
    SELECT concat_ws(' ', tableoid::regclass, id) FROM (
        SELECT tableoid, id FROM photos UNION ALL SELECT tableoid, id FROM users UNION ALL
        SELECT tableoid, id FROM workers UNION ALL SELECT tableoid, id FROM events UNION ALL
        SELECT tableoid, id FROM "Shard 7".notes UNION ALL SELECT tableoid, id FROM orders) stored
    UNION ALL SELECT 'found ' || count(*) FROM users u WHERE (SELECT true FROM users WHERE id = u.id)
    UNION ALL SELECT 'recent ' || id FROM events WHERE get_ts(id) >= '2026-01-01'
    UNION ALL SELECT 'message ' || id FROM tweets WHERE get_ts(message, 'discord') = '2016-04-30 11:18:25.796+00'
    UNION ALL SELECT concat_ws(' ', 'tweet', created, get_ts(id, 'twitter, epoch=2026-01-01')) FROM tweets
    UNION ALL SELECT concat_ws(' ', 'note', "Shard 7".get_ts(id), "Shard 7".get_shard(id)) FROM "Shard 7".notes
    UNION ALL SELECT concat_ws(' ', layout, get_ts(1e12::bigint, layout), get_shard(1e12::bigint, layout)) FROM layouts
    UNION ALL SELECT indexdef FROM pg_indexes WHERE schemaname <> 'pg_catalog'
    ORDER BY 1;
CREATE VIEW defaults AS SELECT c::text FROM snowflake_columns c ORDER BY 1;

-- And what must still work.
CREATE PROCEDURE insert_everywhere() LANGUAGE sql AS $$
    INSERT INTO photos DEFAULT VALUES;
    INSERT INTO tweets DEFAULT VALUES;
    INSERT INTO events DEFAULT VALUES;
    INSERT INTO "Shard 7".notes DEFAULT VALUES;
    WITH placed AS (INSERT INTO orders DEFAULT VALUES RETURNING id) INSERT INTO lines (order_id) TABLE placed;
$$;
