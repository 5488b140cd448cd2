-- Claiming and releasing shards.
\i sql/session.psql

CREATE VIEW holdings AS
    SELECT state, string_agg(concat_ws('-', first_shard, nullif(last_shard, first_shard)), ', ') AS shards
    FROM snowflake_shards GROUP BY state ORDER BY state;
CREATE FUNCTION generates(VARIADIC shards integer[]) RETURNS text LANGUAGE sql AS $$
    SELECT string_agg(shard::text, ' ') FROM unnest(shards) shard WHERE try(format('next_id(%s) > 0', shard)) = 'true'
$$;

-- At first it holds everything.  A first claim leaves only what it names, unless it is rolled back.
TABLE holdings;
BEGIN;
SELECT snowflake_claim(' 0 - 3,4,010 ');
TABLE holdings;
SELECT generates(0, 4, 5, 9, 10, 11), try('next_id(5)');
SELECT snowflake_claim('5'), snowflake_claim('0-1'), generates(0, 4, 5, 9, 10, 11);
ROLLBACK;
SELECT generates(0, 4, 5, 9, 10, 11), to_regnamespace('snowflake_claims');

-- A first release leaves all the others.
SELECT next_id(2) AS last_id \gset
CALL snowflake_release('2-3, 100') \gset
SELECT get_ts(:last_id) <= :'handover' AS covers, :'handover' < clock_timestamp() + interval '3 s' AS near;
TABLE holdings;
SELECT try_each('next_id(2)', 'next_id(2::smallint)', 'next_id(2.0)', 'next_ids(2, 1)', 'next_ids(2, 0)', $$next_id(2, 'twitter')$$);
CALL snowflake_release('2', NULL) \gset again_
SELECT :'again_handover'::timestamptz >= :'handover' AS as_good;

CREATE TABLE moved (id bigint DEFAULT next_id(2));
SELECT problem FROM snowflake_columns WHERE table_name = 'moved'::regclass;
DROP TABLE moved;

-- allowed_shards applies on top.
SET snowflake.allowed_shards = '1-2, 4';
SELECT generates(0, 1, 2, 3, 4, 5);
RESET snowflake.allowed_shards;

-- Bad input changes nothing, and does not advance.
SELECT try_each($$snowflake_claim('2')$$, $$snowflake_claim('1-5, 5-7', force => true)$$, $$snowflake_claim('2,2', now() + '1 h')$$,
    $$snowflake_claim('3-2')$$, $$snowflake_claim('')$$, $$snowflake_claim('2147483648')$$, $$snowflake_claim(rpad('2', 1048577))$$,
    $$snowflake_claim(NULL)$$, $$snowflake_claim('2', force => NULL)$$, $$snowflake_claim('2', 'infinity', true)$$,
    $$snowflake_claim('2', '2999-01-01')$$, $$CALL snowflake_release('7')$$);
SELECT length(try($$snowflake_claim(repeat('é', 100000))$$)) < 2000 AS is_abbreviated;
CALL snowflake_release('7, 6-8');
CALL snowflake_release('seven');
CALL snowflake_release(NULL);
\set VERBOSITY sqlstate
BEGIN;
CALL snowflake_release('7');
COMMIT;
SELECT 1 \; CALL snowflake_release('7') \g /dev/null
DO $$DECLARE t timestamptz; BEGIN CALL snowflake_release('7', t); EXCEPTION WHEN division_by_zero THEN END$$;
SET default_transaction_read_only = on;
CALL snowflake_release('7');
SELECT snowflake_claim('2', force => true);
RESET default_transaction_read_only;
CREATE ROLE regress_snowflake_mover;
SET ROLE regress_snowflake_mover;
CALL snowflake_release('7');
SELECT snowflake_claim('2', force => true);
SELECT count(*) FROM snowflake_shards;
RESET ROLE;
\set VERBOSITY default
TABLE holdings;
SELECT get_ts(next_id(7)) < clock_timestamp() + interval '3 s' AS not_advanced;

-- The right to advance is enough.  A procedure can release, and its later failure undoes nothing.
GRANT UPDATE ON SEQUENCE snowflake_horizon TO regress_snowflake_mover;
SET ROLE regress_snowflake_mover;
SELECT snowflake_claim('2', :'handover'), snowflake_claim('3', force => true);
DO $$DECLARE t timestamptz; BEGIN CALL snowflake_release('7', t); RAISE 'failed after %', t IS NOT NULL; END$$;
RESET ROLE;
DROP OWNED BY regress_snowflake_mover;
DROP ROLE regress_snowflake_mover;
TABLE holdings;

-- Ids come after the handover, in any layout.
SELECT clock_timestamp() + interval '1 hour' AS handover \gset
SELECT snowflake_claim('7', :'handover');
SELECT get_ts(next_id(7)) > :'handover' AS after, get_ts(next_id(7, 'sonyflake'), 'sonyflake') > :'handover' AS in_any_layout;
CALL snowflake_release('7') \gset next_
SELECT :'next_handover'::timestamptz > :'handover' AS passed_on;
\set VERBOSITY sqlstate
SELECT snowflake_rewind(force => true);
\set VERBOSITY default

-- Tools that sweep sequences and views change no claim.
SELECT format('ALTER SEQUENCE %I.%I RESTART', schemaname, sequencename) FROM pg_sequences WHERE sequencename ~ 'snowflake' \gexec
REFRESH MATERIALIZED VIEW snowflake_internal.claims;
VACUUM FULL snowflake_internal.claims;
TABLE holdings;

-- 8,192 separate ranges, and some past the shortcut's map.  Every id is drawn right after one that is allowed.
CALL snowflake_release('all') \gset
SELECT snowflake_claim(string_agg(n::text, ','), force => true) FROM generate_series(1, 16383, 2) n;
SELECT snowflake_claim('65535-65536, 65538', force => true);
SELECT state, count(*) FROM snowflake_shards GROUP BY 1 ORDER BY 1;
\set wide '''epoch=2026-01-01, time=41, shard=17, sequence=5'''
SELECT count(*), sum(n % 2) AS odd FROM generate_series(0, 16500, 11) n
WHERE try(format('next_id(1, %1$L) > 0 AND next_id(%2$s, %1$L) > 0', :wide, n)) = 'true';
SELECT n FROM generate_series(65533, 65540) n WHERE try(format('next_id(1, %1$L) > 0 AND next_id(%2$s, %1$L) > 0', :wide, n)) = 'true';
SELECT try_each('next_id(1) + next_id(8193)', 'next_id(1) + next_id(-1)');

SELECT snowflake_claim('all', force => true);
TABLE holdings;
