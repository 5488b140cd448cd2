-- Taking ids apart, putting them together, and bounding times.
\i sql/session.psql

SELECT * FROM decode_id(1671390786412876801);
SELECT get_ts(id), get_shard(id), get_sequence(id) FROM (VALUES (1671390786412876801::snowflake_id)) v (id);
SELECT count(DISTINCT ts), min(ts)
FROM (SELECT set_config('timezone', zone, true), get_ts(id) AS ts
      FROM unnest('{Asia/Tokyo,America/Los_Angeles,Asia/Kathmandu,UTC}'::text[], array_fill(1671390786412876801, '{4}')) u (zone, id)) s;

-- An index that was built in UTC answers in Tokyo.
CREATE TEMP TABLE indexed AS SELECT 1671390786412876801 AS id;
CREATE INDEX ON indexed (get_ts(id));
BEGIN;
SET LOCAL timezone = 'Asia/Tokyo';
SET LOCAL enable_seqscan = off;
SET LOCAL enable_bitmapscan = off;
SELECT scans($$SELECT * FROM indexed WHERE get_ts(id) = '2017-12-17 08:02:09.931'$$);
SELECT id, get_ts(id) FROM indexed WHERE get_ts(id) = '2017-12-17 08:02:09.931';
COMMIT;

SELECT count(*) FROM generate_series(0, 8191) shard, unnest('{0,1023}'::int[]) sequence, make_id('2030-01-01', shard, sequence) id
WHERE (get_ts(id), get_shard(id), get_sequence(id)) = ('2030-01-01', shard, sequence);
SELECT count(*) FROM generate_series(0, 1023) sequence, unnest('{0,8191}'::int[]) shard, make_id('2030-01-01', shard, sequence) id
WHERE (get_ts(id), get_shard(id), get_sequence(id)) = ('2030-01-01', shard, sequence);

SELECT try_each(
    $$make_id('2017-12-16 23:02:09.931999', 5, 1)$$,
    $$make_id('2011-08-24 21:07:01.721', 0, 0)$$, $$make_id('2011-08-24 21:07:01.720999', 0, 0)$$,
    $$make_id('2046-06-27 17:00:49.496', 8191, 1023)$$, $$make_id('2046-06-27 17:00:49.497', 0, 0)$$,
    $$make_id('infinity', 0, 0)$$, $$make_id('-infinity', 0, 0)$$,
    $$make_id('2020-01-01', 8192, 0)$$, $$make_id('2020-01-01', -1, 0)$$,
    $$make_id('2020-01-01', 0, 1024)$$, $$make_id('2020-01-01', 0, -1)$$, 'make_id(NULL, 0, 0)',
    'get_ts(-1)', 'get_shard(-1)', 'get_sequence(-1)', 'decode_id(-1)', 'get_ts(NULL)',
    $$decode_id(9007199254740991, 'js53')$$, $$get_shard(9007199254740992, 'js53')$$,
    $$get_ts(9223372036854775807, 'epoch=0, tick=1s, time=62, shard=0, sequence=1')$$);

-- For ANALYZE, a value that is no id counts as NULL.  In a query that ANALYZE sets off, it is still an error.
CREATE TEMP TABLE accounts AS SELECT id FROM unnest('{-99,0,65536,131072}'::bigint[]) id;
CREATE STATISTICS pg_temp.one ON (get_ts(id, 'mastodon')) FROM accounts;
CREATE STATISTICS pg_temp.several ON get_shard(id), get_sequence(id), ((decode_id(id)).ts) FROM accounts;
ANALYZE accounts;
SELECT expr, null_frac FROM pg_stats_ext_exprs WHERE tablename = 'accounts' ORDER BY 1;
CREATE FUNCTION pg_temp.outcome(id bigint) RETURNS text IMMUTABLE RETURN left(public.try(format('public.get_shard(%s)', id)), 5);
CREATE STATISTICS pg_temp.nested ON (pg_temp.outcome(least(id, -1))) FROM accounts;
ANALYZE accounts;
SELECT most_common_vals FROM pg_stats_ext_exprs WHERE tablename = 'accounts' AND statistics_name = 'nested';

-- The first three may have wrapped into the sign bit.  The others are in the very last tick,
-- thousands of years from the epoch, or in a layout of 63 bits.
SELECT try_each(
    'get_ts(-9223372036854775808)', 'get_ts(-8388609)', $$get_ts(-9223372036854775808, 'discord')$$,
    'get_ts(-8388608)', $$get_ts(-99, 'mastodon')$$, $$get_ts(-9223372036854775808, 'mastodon')$$,
    $$get_ts(-9223372036854775808, 'twitter')$$);

SELECT ts, min_id(ts), max_id(ts), min_id(ts, 'instagram, unsigned') AS unsigned_min, max_id(ts, 'instagram, unsigned') AS unsigned_max
FROM unnest('{-infinity, 4713-01-01 BC, 2011-08-24 21:07:01.720999, 2011-08-24 21:07:01.721, 2017-12-16 23:02:09.9315,
              2046-06-27 17:00:49.496999, 2046-06-27 17:00:49.497, 294276-12-31, infinity}'::timestamptz[]) ts;

-- Before 2000 a timestamp is negative, and must still round down.
SELECT get_ts(min_id('1999-12-31 23:59:59.9995', 'mastodon'), 'mastodon'),
       get_ts(max_id('2020-01-01 00:00:00.019', 'sonyflake'), 'sonyflake');

-- Datacenter and worker.
SELECT shard, datacenter, worker
FROM decode_id(next_id(make_shard(11, 11), 'twitter, epoch=1480166465631'), 'twitter, epoch=1480166465631');
SELECT try_each('make_shard(31, 31)', $$make_shard(2, 5, 'instagram, datacenter=3')$$,
    'make_shard(32, 0)', 'make_shard(0, 32)', 'make_shard(-1, 0)', $$make_shard(0, 1, 'instagram')$$);

-- Unsigned ids sort in order across 2^63, and decode to the right time.
SELECT id, get_ts(id, 'instagram, unsigned'), id_to_text(id, 'decimal', 'instagram, unsigned')
FROM unnest('{18446744073709551615,0,9223372036854775808,1671390786412876801,9223372036854775807}'::text[]) digits,
     id_from_text(digits, 'decimal', 'instagram, unsigned') id
ORDER BY id;
