-- The settings, the status view, and who may do what.
\i sql/session.psql

SELECT try('current_shard()');
SET snowflake.shard = ' 010 ';
SELECT current_shard(), get_shard(next_id(current_shard()));
SET snowflake.shard = 1.5;
SET snowflake.shard = -1;
SET snowflake.shard = 9000;
SELECT try('next_id(current_shard())');
RESET snowflake.shard;

CREATE FUNCTION allowed(list text) RETURNS text LANGUAGE sql AS $$
    SELECT set_config('snowflake.allowed_shards', list, true);
    SELECT string_agg(shard::text, ' ') FROM unnest('{0,3,10,511,512,4095,4096,4097}'::int[]) shard
    WHERE try(format('next_id(%s) > 0', shard)) = 'true'
$$;
SELECT list, try(format('allowed(%L)', list))
FROM unnest(ARRAY['all', ' ALL ', 'None', '0-511, 4096', '4096,010 - 511 ,', '0-4095,3-10,4097', '3,3,3',
                  '', '5-3', '1,,2', '1-', '-1', '0-511 4096', 'all, 5', '2147483648']) list;
SET snowflake.allowed_shards = '0-511';
SELECT try_each('next_id(512)', 'next_id(512::smallint)', 'next_id(512.0)', 'next_ids(512, 1)', $$next_id(512, 'twitter')$$);
RESET snowflake.allowed_shards;

-- A list may be long, up to a limit.
SELECT allowed(string_agg(n || '-' || n, ', ')) FROM generate_series(0, 65535, 2) n;
SELECT try($$allowed(rpad('3', 1048576))$$) UNION ALL SELECT try($$allowed(rpad('3', 1048577))$$);

-- With no burst window, no id is ahead of the clock, and the waits are counted.
SELECT pg_sleep_until(get_ts(next_id(910)) + interval '1 ms');
SET snowflake.burst_window = 0;
SET snowflake.max_drift = 0;
SELECT count(*) FILTER (WHERE get_ts(id, 'instagram, sequence=2') > clock_timestamp()) AS ahead
FROM (SELECT next_id(910, 'instagram, sequence=2') AS id FROM generate_series(1, 400)) drawn;
SELECT shard, tick, sequence_bits, last_ts <= clock_timestamp() AS past, lead, throttled > 0 AS throttled
FROM snowflake_status WHERE shard = 910 AND sequence_bits = 2;
RESET snowflake.burst_window;

-- Advancing.
SELECT min_id(clock_timestamp() + interval '1 hour') AS ahead \gset
SELECT snowflake_advance(:ahead), snowflake_advance(1), snowflake_advance(NULL);
\set VERBOSITY sqlstate
SELECT next_id(911);
RESET snowflake.max_drift;
SELECT get_ts(next_id(911)) - get_ts(:ahead) AS later,
       get_ts(next_id(911, 'sonyflake'), 'sonyflake') > get_ts(:ahead) AS in_any_layout;
SELECT lead BETWEEN '59 min' AND '61 min' AS shows FROM snowflake_status WHERE shard = 911 AND sequence_bits = 10;
SELECT snowflake_advance(min_id(now() + interval '25 hours'));
SELECT snowflake_advance(min_id(now() + interval '25 hours'), force => true);
SELECT get_ts(next_id(911)) > now() + interval '24 hours' AS forced;
SELECT snowflake_advance(9223372036854775807, force => true);
SELECT try_each('next_id(911)', 'snowflake_advance(-1)', 'snowflake_advance(1, NULL)', 'snowflake_advance(1, force => NULL)');
SELECT snowflake_advance(min_id('2110-01-01', 'mastodon'), 'mastodon', true);
SELECT try($$next_id(0, 'epoch=2026-01-01, time=42, shard=0, sequence=22, unsigned')$$);

-- An advance leaves no span unused.  Rewinding by force warns, and the second time has nothing to do.
SELECT snowflake_rewind();
SELECT snowflake_rewind(NULL);
SELECT snowflake_rewind(force => true);
SELECT get_ts(next_id(911)) < clock_timestamp() + interval '2.1 s' AS back;
SELECT max(lead) < '2.1 s' AS every_counter_is_back FROM snowflake_status;
SELECT snowflake_rewind();
\set VERBOSITY default

-- An ordinary role generates and looks, and nothing more.
CREATE ROLE regress_snowflake_user;
SET ROLE regress_snowflake_user;
SELECT count(*) FROM next_ids(912, 1100000);
SELECT try_each('(SELECT count(*) > 0 FROM snowflake_status)', '(SELECT last_value > 0 FROM snowflake_horizon)',
    $$set_config('snowflake.enable_time_rewrite', 'off', true)$$,
    'snowflake_advance(1)', 'snowflake_rewind()', $$setval('snowflake_horizon', 1)$$, $$nextval('snowflake_horizon')$$,
    $$set_config('snowflake.shard', '1', true)$$, $$set_config('snowflake.allowed_shards', 'all', true)$$,
    $$set_config('snowflake.burst_window', '1h', true)$$, $$set_config('snowflake.max_drift', '-1', true)$$);
RESET ROLE;
GRANT UPDATE ON SEQUENCE snowflake_horizon TO regress_snowflake_user;
SET ROLE regress_snowflake_user;
SELECT try_each('snowflake_advance(1) IS NOT NULL', 'snowflake_rewind()');
RESET ROLE;
DROP OWNED BY regress_snowflake_user;
DROP ROLE regress_snowflake_user;
