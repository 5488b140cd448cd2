-- The type snowflake_layout.
\i sql/session.psql

SELECT layout, info.*
FROM unnest('{instagram,twitter,leaf,baidu,discord,sonyflake,mastodon,pgedge,tsid,js53}'::snowflake_layout[]) layout,
     snowflake_layout_info(layout) info;
SELECT last_ts FROM snowflake_layout_info('instagram, unsigned');
SELECT last_ts FROM snowflake_layout_info('epoch=0, tick=1s, time=62, shard=0, sequence=1');

-- Output is canonical, and reads back equal.
SELECT layout, layout::text::snowflake_layout = layout AS reads_back
FROM unnest(ARRAY['  Discord ', 'twitter, datacenter=0', 'instagram, epoch=2026-01-01', 'discord,unsigned',
                  'epoch=1480166465631, time=41, shard=10, sequence=12', 'sonyflake, epoch=2025-01-01',
                  'sequence=13,shard=22,time=28,tick=1000 MS,epoch=2016-05-19T16:00Z',
                  'mastodon, epoch=1970-01-02']::snowflake_layout[]) layout;

-- The same layout however it is typed, and wherever.
BEGIN;
SET LOCAL timezone = 'Asia/Tokyo';
SET LOCAL datestyle = 'German, DMY';
SELECT typed::snowflake_layout AS layout, count(*)
FROM unnest(ARRAY['instagram, epoch=2026-01-02', 'INSTAGRAM,EPOCH=2026-01-02,', E' instagram ,\n\tepoch = 2026-01-02 ,, ',
                  'instagram, epoch=1767312000000', 'instagram, epoch=2026-01-02T00:00', 'instagram, epoch=2026-01-02 00:00:00',
                  'instagram, epoch=2026-01-02t00:00:00.000000z', 'instagram, epoch=2026-01-02 00:00:00 UTC',
                  'instagram, epoch=2026-01-02 09:00:00+09', 'instagram, epoch=2026-01-02T05:45+05:45',
                  'instagram, epoch=2026-01-01T16:00:00 -0800', 'instagram, Tick=1 ms, Order=Shard_First, epoch=2026-01-02']) typed
GROUP BY 1 ORDER BY 1;
COMMIT;

\pset tuples_only on
SELECT try(format('%L::snowflake_layout', typed))
FROM unnest(ARRAY['', 'snowflake', 'twitter, epcoh=0', 'epoch=0, twitter', 'twitter, discord', 'twitter epoch=0',
    'twitter, shard=9, Shard=9', 'time=41, shard=10, sequence=12', 'twitter, epoch', 'discord, unsigned=false',
    'instagram, time=42', 'instagram, shard=32', 'instagram, sequence=0', 'instagram, sequence=23', 'instagram, time=0',
    'instagram, time=4 1', 'instagram, time=99999999999999999999', 'instagram, shard=-1', 'twitter, shard=4', 'twitter, unsigned',
    'instagram, tick=5ms', 'instagram, tick=1s', 'instagram, order=backwards',
    'twitter, epoch=now', 'twitter, epoch=today', 'twitter, epoch=1767225600', 'twitter, epoch=20260101', 'twitter, epoch=2026',
    'twitter, epoch=1767225600000000', 'twitter, epoch=1969-12-31', 'twitter, epoch=2026-02-30', 'twitter, epoch=01/02/2026',
    'twitter, epoch=2026-01-01 24:00', 'twitter, epoch=2026-01-01 00:00:00.0001', 'twitter, epoch=2026-01-01 00:00 PST',
    'twitter' || repeat(' ', 1017), 'twitter' || repeat(' ', 1018)]) typed;
\pset tuples_only off

-- An epoch may lie past the end of 32 bits of seconds.
SELECT layout, extract(epoch FROM epoch)::bigint AS seconds
FROM unnest(ARRAY['twitter, epoch=2040-01-01', 'twitter, epoch=4294967296000']::snowflake_layout[]) layout, snowflake_layout_info(layout);

-- An epoch that looks like seconds has two readings, and each text in the hint means what it says.
SELECT number, advice[1] AS reading, advice[2] AS text, (extract(epoch FROM info.epoch) * 1000)::bigint AS epoch_ms
FROM unnest('{100000000,1609459200,99999999999}'::bigint[]) number,
     regexp_matches(try(format('%L::snowflake_layout', 'twitter, epoch=' || number)), '(\w+), write "([^"]+)"', 'g') advice,
     snowflake_layout_info(('twitter, ' || advice[2])::snowflake_layout) info
ORDER BY 1, 2;

-- Layouts sort, group and join.
SELECT layout, count(*) FROM unnest('{twitter,leaf,mastodon,"twitter, datacenter=0",js53}'::snowflake_layout[]) layout
GROUP BY 1 ORDER BY 1;
SELECT a < b AS lt, a <= b AS le, a = b AS eq, a <> b AS ne, a >= b AS ge, a > b AS gt,
       snowflake_layout_hash(a) = snowflake_layout_hash(b) AS same_hash
FROM (VALUES ('leaf'::snowflake_layout, 'js53'::snowflake_layout), ('leaf', 'twitter, datacenter=0'), ('js53', 'leaf')) v (a, b);
SELECT convert_from(snowflake_layout_send('sonyflake, epoch=2025-01-01'), 'UTF8');
