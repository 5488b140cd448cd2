-- Seeded calls of every pure function, each with its value or SQLSTATE.  test/t/portable_same.pl
-- runs this on both editions of one server, and compares.  It needs its try().
SET timezone = 'Asia/Kathmandu';
SET datestyle = 'ISO, DMY';
SELECT setseed(0.25);

CREATE FUNCTION pick(VARIADIC choices anycompatiblearray) RETURNS anycompatible LANGUAGE sql
    AS 'SELECT choices[1 + floor(random() * cardinality(choices))::integer]';
CREATE FUNCTION below(n numeric) RETURNS numeric LANGUAGE sql
    AS 'SELECT floor((random()::numeric + random()::numeric / 1e12) * n) % n';
CREATE FUNCTION maybe(odds float8, item text) RETURNS text LANGUAGE sql
    AS 'SELECT CASE WHEN random() < odds THEN item END';

CREATE FUNCTION any_preset() RETURNS text LANGUAGE sql
    RETURN pick('instagram', 'twitter', 'leaf', 'baidu', 'discord', 'sonyflake', 'mastodon', 'pgedge', 'tsid', 'js53');
CREATE FUNCTION any_epoch() RETURNS text LANGUAGE sql
    RETURN coalesce(maybe(0.2, (below(10 ^ below(13)) * 1000)::bigint::text),
        concat(pick(1970 + below(80), 1970 + below(8030)), '-', to_char(1 + below(12), 'FM00'), '-', to_char(1 + below(31), 'FM00'),
               maybe(0.6, concat(pick('T', ' '), to_char(below(24), 'FM00'), ':', to_char(below(60), 'FM00'),
                                 maybe(0.6, pick(':00', ':59', ':07.000', ':07.1', ':07.120000', ':07.721')))),
               maybe(0.5, pick('Z', ' UTC', ' gmt', '+09', ' -0800', '+05:45', '-15:59'))));
CREATE FUNCTION any_layout() RETURNS text LANGUAGE sql
    RETURN (SELECT CASE below(4)
        WHEN 0 THEN concat_ws(', ', any_preset(), maybe(0.2, 'unsigned'))
        WHEN 1 THEN any_preset() || ', epoch=' || any_epoch()
        ELSE concat_ws(', ', 'epoch=' || any_epoch(), maybe(0.5, 'tick=' || pick('1ms', '10ms', '100 ms', '1s', '1000ms')),
            'time=' || CASE WHEN full_width THEN 64 - shard - sequence ELSE 1 + below(64 - shard - sequence) END,
            'shard=' || shard, maybe(0.4, 'datacenter=' || below(shard + 1)), 'sequence=' || sequence,
            maybe(0.3, pick('order=sequence_first', 'order=shard_first')), maybe(0.5 * full_width::integer, 'unsigned')) END
        FROM (SELECT pick(0, below(32), below(16)), 1 + below(22), random() < 0.5 OFFSET 0) bits (shard, sequence, full_width));
CREATE FUNCTION mistyped(layout text) RETURNS text LANGUAGE sql
    RETURN overlay(layout PLACING pick('', ' ', E'\t', ',', '=', '0', '9', '-', ':', '.', 'x', 'T', 'é', ', shard=3')
                   FROM 1 + below(length(layout) + 1)::integer FOR below(2)::integer);

CREATE FUNCTION any_id() RETURNS text LANGUAGE sql
    RETURN pick(NULL, below(2 ^ 64::numeric) - 2 ^ 63::numeric, 0, -1, 9223372036854775807, -9223372036854775808,
                round(2 ^ below(63)) - below(2), below(round(2 ^ below(64))), below(round(2 ^ below(64))))::bigint;
CREATE FUNCTION any_number() RETURNS text LANGUAGE sql
    RETURN pick(0, 1, below(20), below(20), round(2 ^ below(33)) - below(2), pick(NULL, -1, 0, 0))::bigint;
CREATE FUNCTION any_time(layout snowflake_layout) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    near text := try(format('get_ts(%s, %L)', pick('0', '-9223372036854775808', '9223372036854775807',
        (round(2 ^ below(63)) - 1)::text, below(round(2 ^ below(64)))::text), layout));
BEGIN
    RETURN CASE WHEN length(near) = 5 OR random() < 0.1
        THEN pick(NULL, 'infinity', '-infinity', '4713-01-01 BC', '1999-12-31 23:59:59.9995', '2030-06-01', '294276-12-31')
        ELSE try(format('%L::timestamptz + %L', near, pick(0, -1, 1, 999, 1000, 9999, 10000, 999999, 1000000) || ' us')) END;
END
$$;

SELECT call || ' => ' || try(call)
FROM (SELECT any_layout() FROM generate_series(1, :layouts)) drawn (layout),
     LATERAL (SELECT layout::snowflake_layout WHERE try(format('min_id(now(), %L) IS NULL', layout)) = 'false' OFFSET 0) valid (known),
     generate_series(1, 3) round,
     LATERAL (VALUES (format('get_ts(%L, %L)', any_id(), layout)), (format('get_shard(%L, %L)', any_id(), layout)),
        (format('get_sequence(%L, %L)', any_id(), layout)), (format('decode_id(%L, %L)', any_id(), layout)),
        (format('min_id(%L, %L)', any_time(known), layout)), (format('max_id(%L, %L)', any_time(known), layout)),
        (format('make_id(%L, %L, %L, %L)', any_time(known), any_number(), any_number(), layout)),
        (format('make_shard(%L, %L, %L)', any_number(), any_number(), layout)) OFFSET round * 0) calls (call);

-- Each of these calls shows all that a layout's text means.
SELECT replace(quote_literal(layout), E'\n', ' ') || ' => ' || try(format(
    $$(decode_id(0, %1$L), decode_id(3, %1$L), max_id('2040-01-01', %1$L), min_id('200000-01-01', %1$L), min_id('-infinity', %1$L))$$, layout))
FROM (SELECT pick(layout, upper(layout), mistyped(layout), mistyped(layout), mistyped(layout))
      FROM (SELECT any_layout() FROM generate_series(1, :layouts * 20) OFFSET 0) drawn (layout)
      UNION ALL SELECT unnest(:typed::text[])) texts (layout);
