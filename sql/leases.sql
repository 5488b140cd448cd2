-- Leases.  test/t/leases.pl moves the clock.
\i sql/session.psql

CREATE VIEW pool AS SELECT first_shard, last_shard, state, valid_until - valid_from >= '1 hour' AS long, lessee = current_user AS mine
    FROM snowflake_shards WHERE first_shard >= 1000;

-- A lease lasts at most a minute, or the failover margin.  Without a margin, it can last a year.
CALL snowflake_lease('1000', '60.001 s');
CALL snowflake_renew_lease(1000, now(), '61 s');
SET snowflake.failover_margin = '1h';
CALL snowflake_lease('1000', '61 min');
SET snowflake.failover_margin = 0;

-- The pool must be set aside.
CALL snowflake_lease('1000-1002', '1 hour');
CALL snowflake_release('1000-1002') \gset
CALL snowflake_lease('1000-1003', '1 hour');

CALL snowflake_lease('1000-1002', '1 hour') \gset a_
CALL snowflake_lease('1002, 1000', '1 day -23 hours') \gset b_
SELECT :a_shard AS a, :b_shard AS b, :'a_valid_from'::timestamptz > :'handover' AS after_our_own_ids,
    :'a_valid_until'::timestamptz - :'a_valid_from' AS a_lasts, :'b_valid_until'::timestamptz - :'b_valid_from' AS b_lasts;
TABLE pool;
CALL snowflake_lease('1000, 1002', '1 hour');
CALL snowflake_lease('none', '1 hour');

-- The database neither generates for a leased shard, nor can it claim one.
SELECT substring(try(call) FROM '.*?shard 1000') AS refusal FROM unnest(ARRAY['next_id(1000)', $$snowflake_claim('1000', force => true)$$, $$snowflake_claim('all', now())$$]) call;

-- Setting the pool aside again keeps it, and so gives no handover, even for a shard that has not been leased yet.
CALL snowflake_release('1000-1002');
CALL snowflake_release('1001') \gset
SELECT snowflake_claim('1001', :'handover', force => true);

-- A renewal never shortens.
CALL snowflake_renew_lease(:a_shard, :'a_valid_from', '1 min') \gset short_
CALL snowflake_renew_lease(:a_shard, :'a_valid_from', '2 hours') \gset long_
SELECT :'short_valid_until' = :'a_valid_until' AS same, :'long_valid_until'::timestamptz - now() BETWEEN '119 min' AND '121 min' AS longer;

-- Bad input changes nothing.
CREATE TEMP TABLE before AS TABLE snowflake_shards;
CALL snowflake_lease('1001', '-1 min');
CALL snowflake_lease('1001, 1001', '1 min');
CALL snowflake_renew_lease(1001, '2026-01-01', '1 min');
\set VERBOSITY sqlstate
CALL snowflake_lease('1001', '0');
CALL snowflake_lease('1001', '0.5 ms');
CALL snowflake_lease('1001', '1 day -25 hours');
CALL snowflake_lease('1001', '178000000 years');
CALL snowflake_lease('1001', NULL);
CALL snowflake_lease('1001-', '1 min');
CALL snowflake_renew_lease(:a_shard, :'a_valid_from', '-1 min');
CALL snowflake_renew_lease(:a_shard, :'a_valid_until', '1 min');
CALL snowflake_renew_lease(-1, :'a_valid_from', '1 min');
CALL snowflake_end_lease(:a_shard, :'a_valid_from', :'long_valid_until');
CALL snowflake_end_lease(:a_shard, :'a_valid_from', NULL);
CALL snowflake_end_lease(:a_shard, :'a_valid_from', '-infinity');
CALL snowflake_end_lease(:a_shard, :'a_valid_until', :'a_valid_from');
BEGIN;
CALL snowflake_lease('1001', '1 min');
ROLLBACK;
BEGIN;
CALL snowflake_renew_lease(:a_shard, :'a_valid_from', '3 hours');
ROLLBACK;
BEGIN;
CALL snowflake_end_lease(:a_shard, :'a_valid_from', :'a_valid_from');
ROLLBACK;
CREATE ROLE regress_snowflake_app;
SET ROLE regress_snowflake_app;
CALL snowflake_lease('1001', '1 min');
CALL snowflake_renew_lease(:a_shard, :'a_valid_from', '3 hours');
CALL snowflake_end_lease(:a_shard, :'a_valid_from', :'a_valid_from');
RESET ROLE;
DROP ROLE regress_snowflake_app;
REFRESH MATERIALIZED VIEW snowflake_internal.leases;
TABLE before EXCEPT TABLE snowflake_shards;

-- An ended lease frees the shard at once, from just after its last id.  Ending it again does nothing.
SELECT :'a_valid_from'::timestamptz + interval '10 min' AS last_used \gset
CALL snowflake_end_lease(:a_shard, :'a_valid_from', :'last_used');
CALL snowflake_end_lease(:a_shard, :'a_valid_from', :'a_valid_from');
CALL snowflake_renew_lease(:a_shard, :'a_valid_from', '1 hour');
TABLE pool;
CALL snowflake_lease('1000', '1 hour') \gset c_
SELECT :'c_valid_from'::timestamptz - :'last_used' AS gap;
CALL snowflake_renew_lease(:a_shard, :'a_valid_from', '1 hour');
CALL snowflake_end_lease(:a_shard, :'a_valid_from', :'last_used');

-- A shard that is handed over is leased no more, and the handover covers its lease.  The rest of the pool goes on.
CALL snowflake_hand_over('1001-1002') \gset
SELECT :'b_valid_until'::timestamptz - :'handover' AS gap;
CALL snowflake_release('1001-1002') \gset again_
SELECT :'again_handover' = :'handover' AS same;
TABLE pool;
\set VERBOSITY default
CALL snowflake_lease('1001-1002', '1 hour');
CALL snowflake_lease('1000-1002', '1 hour');
\set VERBOSITY sqlstate
CALL snowflake_renew_lease(:b_shard, :'b_valid_from', '2 hours');

-- A claim goes past the leases that the shard has had.
CALL snowflake_end_lease(:b_shard, :'b_valid_from', '2000-01-01');
CALL snowflake_end_lease(:c_shard, :'c_valid_from', :'c_valid_from');
SELECT snowflake_claim('1000-1002', force => true);
SELECT get_ts(next_id(1000)) > :'c_valid_from' AS after_the_leases;

-- A shard that was taken back can be in a pool again.  Releasing everything hands the pool over too.
CALL snowflake_release('1001') \gset
CALL snowflake_lease('1001', '1 hour') \gset d_
CALL snowflake_release('all') \gset
SELECT :'d_valid_until'::timestamptz - :'handover' AS gap;
CALL snowflake_renew_lease(:d_shard, :'d_valid_from', '2 hours');
CALL snowflake_end_lease(:d_shard, :'d_valid_from', :'d_valid_from');
CALL snowflake_lease('1001', '1 hour');
SELECT snowflake_claim('all', force => true);
SELECT snowflake_rewind(force => true);
