-- Random predicates and orders give the same rows with the time rewrite on and off.
\i sql/session.psql

CREATE SCHEMA differential;
SET search_path = differential, public;
SET timezone = 'America/New_York';
SELECT setseed(0.1025);

CREATE FUNCTION pick(VARIADIC choices anycompatiblearray) RETURNS anycompatible LANGUAGE sql
    AS 'SELECT choices[1 + floor(random() * cardinality(choices))]';

-- Times that matter: both ends of the layout, two changes of daylight saving, and two midnights.
CREATE FUNCTION landmarks(layout snowflake_layout) RETURNS timestamptz[] LANGUAGE sql AS $$
    SELECT ARRAY[epoch, last_ts, '2026-03-08 07:00+00', '2026-11-01 05:00+00', '2026-11-01 06:00+00',
                 '2026-03-09 04:00+00', '2026-11-01 04:00+00']
    FROM snowflake_layout_info(layout)
$$;

CREATE FUNCTION random_time(layout snowflake_layout) RETURNS text LANGUAGE sql AS $$
    SELECT CASE
        WHEN random() < 0.1 THEN pick('NULL::timestamptz', 'NULL::date', '''infinity''::timestamptz', '''-infinity''::timestamptz',
            '''infinity''::date', '''-infinity''::timestamp', '''5874897-12-31''::date', '''4714-11-24 BC''::timestamp',
            '''294276-12-31 23:59:59''::timestamp', '''2026-03-08 02:30''::timestamp', 'now()')
        ELSE format(pick('%L::timestamptz', '%L::timestamptz', '%L::timestamp', '%L::date',
                         '(SELECT %L::timestamptz)', '(%L::timestamptz + interval ''0'')'),
                    pick(VARIADIC landmarks(layout)) + pick(-2, -1, 0, 0, 0, 1, 2) * tick
                        + pick(interval '0', '0', '1 us', '-1 us', tick / 2))
    END
    FROM snowflake_layout_info(layout)
$$;

CREATE FUNCTION random_predicate(layout snowflake_layout, aliases text[], depth integer) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    call text := format('get_ts(%s.id, %L)', pick(VARIADIC aliases), layout);
    other text := CASE WHEN random() < 0.1 THEN format('get_ts(%s.id, %L)', pick(VARIADIC aliases), layout)
                       ELSE random_time(layout) END;
BEGIN
    IF depth > 0 AND random() < 0.6 THEN
        RETURN format(pick('(%s AND %s)', '(%s AND %s)', '(%s OR %s)', '(%s OR %s)', '(NOT %s)', '(%s IS NOT FALSE)'),
                      random_predicate(layout, aliases, depth - 1), random_predicate(layout, aliases, depth - 1));
    END IF;
    RETURN format(pick('(%1$s %2$s %3$s)', '(%1$s %2$s %3$s)', '(%3$s %2$s %1$s)', '(%3$s %2$s %1$s)',
                       '(%1$s BETWEEN %3$s AND %4$s)', '(%1$s NOT BETWEEN SYMMETRIC %3$s AND %4$s)'),
                  call, pick('<', '<=', '=', '>=', '>', '<>'), other, random_time(layout));
END
$$;

CREATE TABLE plain (id bigint UNIQUE);
CREATE TABLE few (id snowflake_id);
CREATE TABLE kept (id bigint);
CREATE INDEX ON kept (get_ts(0 * id));  -- so that comparisons are kept beside their ranges
CREATE VIEW united AS TABLE plain UNION ALL TABLE kept;

CREATE FUNCTION differences(layout snowflake_layout, rounds integer,
                            OUT differing text, OUT most_rewritten boolean, OUT most_select_something boolean)
LANGUAGE plpgsql AS $$
DECLARE
    query text;
    rows_off text;
    rows_on text;
    rewritten integer := 0;
    selective integer := 0;
BEGIN
    TRUNCATE plain, few, kept;
    INSERT INTO plain SELECT DISTINCT id
    FROM snowflake_layout_info(layout), unnest(landmarks(layout)) mark, generate_series(-2, 2) step,
         LATERAL (SELECT mark + step * tick) t (ts), unnest(ARRAY[min_id(ts, layout), max_id(ts, layout), NULL]) id
    WHERE ts BETWEEN epoch AND last_ts;
    INSERT INTO few SELECT id FROM (SELECT id FROM plain ORDER BY id) sorted WHERE random() < 0.15 OR id IS NULL;
    INSERT INTO kept TABLE few;
    CREATE TABLE ranged (id snowflake_id_str) PARTITION BY RANGE (id);
    EXECUTE format('CREATE TABLE early PARTITION OF ranged FOR VALUES FROM (MINVALUE) TO (%s)', min_id('2026-03-08 07:00+00', layout));
    EXECUTE format('CREATE TABLE late PARTITION OF ranged FOR VALUES FROM (%s) TO (MAXVALUE)', min_id('2026-11-01 06:00+00', layout));
    CREATE TABLE middle PARTITION OF ranged DEFAULT;
    INSERT INTO ranged TABLE plain;

    FOR round IN 1 .. rounds LOOP
        query := format('SELECT string_agg(r, '' '' ORDER BY r) FROM (SELECT %s) s (r)', format(
            pick('a::text FROM %s a WHERE %s', 'a::text FROM %s a WHERE %s',
                 '(a, b)::text FROM %s a LEFT JOIN few b ON a.id = b.id WHERE %3$s',
                 '(a, b)::text FROM few b LEFT JOIN %s a ON %3$s',
                 '(a, b)::text FROM %s a FULL JOIN few b ON a.id = b.id AND %3$s',
                 'b::text FROM few b WHERE NOT EXISTS (SELECT FROM %s a WHERE a.id >= b.id AND %3$s)'),
            pick('plain', 'ranged', 'united'), random_predicate(layout, '{a}', 2), random_predicate(layout, '{a,b}', 2)));
        PERFORM set_config('enable_seqscan', (random() < 0.5)::text, true);

        SET LOCAL snowflake.enable_time_rewrite = off;
        EXECUTE query INTO rows_off;
        SET LOCAL snowflake.enable_time_rewrite = on;
        EXECUTE query INTO rows_on;

        IF rows_on IS DISTINCT FROM rows_off THEN
            differing := query;
        END IF;
        selective := selective + (rows_on IS NOT NULL)::integer;
        rewritten := rewritten + EXISTS (SELECT FROM scans(query) line WHERE line ~ 'id\)? [<>]= (-?[0-9]|snowflake_)')::integer;
    END LOOP;
    DROP TABLE ranged;
    most_rewritten := rewritten > rounds / 3;
    most_select_something := selective > rounds / 2;
END
$$;

SET jit = off;
\set rounds `echo ${DIFFERENTIAL_ROUNDS:-300}`
SELECT layout, d.*
FROM unnest(ARRAY['instagram', 'instagram, unsigned', 'sonyflake', 'js53', 'mastodon', 'baidu, epoch=2026-01-01',
                  'epoch=0, tick=100ms, time=40, shard=20, sequence=4, unsigned']) layout,
     differences(layout::snowflake_layout, :rounds) d;

-- What a query gives with the rewrite off, unless that is an error, and whether it differs with it on.
CREATE FUNCTION compare(query text, OUT rows_off text, OUT differs boolean) LANGUAGE plpgsql AS $$
DECLARE
    rows_on text;
BEGIN
    PERFORM set_config('enable_seqscan', (random() < 0.5)::text, true), set_config('enable_sort', (random() < 0.3)::text, true);
    SET LOCAL snowflake.enable_time_rewrite = off;
    BEGIN
        EXECUTE query INTO rows_off;
    EXCEPTION WHEN data_exception THEN
        RETURN;
    END;
    SET LOCAL snowflake.enable_time_rewrite = on;
    EXECUTE query INTO rows_on;
    differs := rows_on IS DISTINCT FROM rows_off;
END
$$;

-- Chains of functions, around a time when the zone's clocks changed.
CREATE TABLE zones (zone text, change timestamptz);
INSERT INTO zones VALUES
    ('America/Havana', '2023-11-05 05:00Z'),         -- midnight comes twice
    ('America/Sao_Paulo', '2018-11-04 03:00Z'),      -- midnight is skipped
    ('America/Sao_Paulo', '2018-02-18 02:00Z'),      -- midnight goes back to the day before
    ('America/Goose_Bay', '2009-11-01 03:01Z'),      -- and a minute past it, to the month before
    ('Pacific/Apia', '2011-12-30 10:00Z'),           -- a day is skipped
    ('Australia/Lord_Howe', '2024-04-06 15:00Z'),    -- by half an hour
    ('Europe/Berlin', '2024-03-31 01:00Z'),          -- at the end of a long month
    ('UTC', '2024-02-29 00:00Z'),
    ('AAA+160BBB-100,J60/0,J90/0', '2023-03-07 16:00Z');

CREATE TABLE links (takes regtype, gives regtype, form text);
INSERT INTO links
SELECT t, t, form FROM unnest('{timestamptz,timestamp}'::regtype[]) t,
    unnest('{"(@ + %1$s)","(%1$s + @)","(@ - %1$s)","date_trunc(%2$L, @)","date_bin(%4$L, @, %5$L)"}'::text[]) form
UNION ALL SELECT t, gives::regtype, replace(form, '#', t::text) FROM unnest('{timestamptz,timestamp}'::regtype[]) t, (VALUES
    ('date', '(@)::date'), ('interval', '(@ - %5$L::#)'), ('interval', '(%5$L::# - @)'),
    ('numeric', 'extract(epoch FROM @)'), ('numeric', 'extract(year FROM @)'),
    ('float8', 'date_part(''EPOCH'', @)'), ('float8', 'date_part(''years'', @)')) v (gives, form)
UNION ALL SELECT takes::regtype, gives::regtype, form FROM (VALUES
    ('timestamptz', 'timestamp', '(@)::timestamp'), ('timestamp', 'timestamptz', '(@)::timestamptz'),
    ('timestamptz', 'timestamp', '(@ AT TIME ZONE %3$s)'), ('timestamp', 'timestamptz', '(@ AT TIME ZONE %3$s)'),
    ('timestamptz', 'timestamptz', 'date_trunc(%2$L, @, %6$L)'),
    ('timestamptz', 'timestamptz', '(@)::timestamptz(0)'), ('timestamp', 'timestamp', '(@)::timestamp(2)'),
    ('date', 'timestamp', '(@)::timestamp'), ('date', 'timestamptz', '(@)::timestamptz'), ('date', 'timestamp', '(@ + %1$s)'),
    ('date', 'timestamp', '(@ - %1$s)'), ('date', 'date', '(@ + 3)'), ('date', 'date', '(@ - 1)'),
    ('date', 'integer', '(@ - %5$L::date)'), ('date', 'integer', '(%5$L::date - @)'),
    ('date', 'numeric', 'extract(epoch FROM @)'), ('date', 'numeric', 'extract(year FROM @)'),
    ('interval', 'numeric', 'extract(epoch FROM @)'), ('interval', 'float8', 'date_part(''epoch'', @)'),
    ('numeric', 'bigint', '(@)::bigint'), ('float8', 'bigint', '(@)::bigint'), ('numeric', 'float8', '(@)::float8'),
    ('numeric', 'numeric', 'floor(@)'), ('float8', 'float8', 'floor(@)')) v (takes, gives, form);

CREATE FUNCTION random_chain(z zones, INOUT chain text, OUT type regtype) LANGUAGE plpgsql AS $$
DECLARE
    link links;
BEGIN
    type := 'timestamptz';
    FOR i IN 1 .. pick(0, 1, 1, 1, 2, 2, 3, 4) LOOP
        link := pick(VARIADIC ARRAY(SELECT l FROM links l WHERE takes = type));
        EXIT WHEN link IS NULL;
        chain := replace(format(link.form,
            format(pick('interval %L', 'interval %L', '(SELECT interval %L)'),
                   pick('1 hour', '-90 min', '1 day', '-2 days', '1 mon', '-1 mon', '1 year', '1 mon -1 day 1 us', '0', '2000 years')),
            pick('day', 'DAY', 'day', 'hour', 'hour', 'minute', 'second', 'ms', 'week', 'month', 'quarter', 'year', 'decade', 'century'),
            pick(quote_literal(z.zone), quote_literal(upper(z.zone)), $z$'utc'$z$, $z$'EST'$z$, $z$'MSK'$z$, $z$interval '-3:30'$z$),
            pick('15 min', '1 hour', '1 day', '7 us', '3 days 1 s'),
            pick(z.change, z.change + '1.0005 s', '2000-01-01Z', '2100-01-01Z'), z.zone), '@', chain);
        type := link.gives;
    END LOOP;
END
$$;

-- What the chain gives for some row, or nearly, in a type that it can be compared with.
CREATE FUNCTION value_near(chain text, type regtype, as_type text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    is_time boolean := type = ANY ('{timestamptz,timestamp,date}'::regtype[]);
    value text;
BEGIN
    EXECUTE format('SELECT (%s + %s)::%s FROM timed a WHERE n = %s', chain,
        CASE WHEN is_time OR type = 'interval'::regtype THEN format('interval %L', pick('0', '0', '0', '1 us', '-1 us', '30 min'))
             ELSE pick('0', '0', '0', '1', '-0.5', '0.000001') END,
        as_type, (SELECT ceil(random() * max(n)) FROM timed)) INTO value;
    IF random() < 0.04 THEN
        value := CASE WHEN is_time THEN pick(NULL, 'infinity', '-infinity', '0001-01-01', '200000-01-01')
                      WHEN type = 'interval'::regtype THEN pick(NULL, '100000000 years', '-1000 years')
                      WHEN as_type ~ 'numeric|double' THEN pick('NaN', '1e30', '-1e30', '0') END;
    END IF;
    RETURN format(pick('%L::%s', '%L::%s', '(SELECT %L::%s)'), value, as_type);
EXCEPTION WHEN data_exception THEN
    RETURN 'NULL::' || as_type;
END
$$;

CREATE FUNCTION random_chain_test(z zones, stamp text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    c record := random_chain(z, stamp);
    is_time boolean := c.type = ANY ('{timestamptz,timestamp,date}'::regtype[]);
    as_type text := CASE WHEN random() < 0.7 OR c.type = 'interval'::regtype THEN c.type::text
                         WHEN is_time THEN pick('timestamptz', 'timestamp', 'date') ELSE pick('numeric', 'double precision', 'bigint') END;
    form text := pick('%1$s %2$s %3$s', '%1$s %2$s %3$s', '%3$s %2$s %1$s', '%1$s BETWEEN %3$s AND %4$s', '%1$s NOT BETWEEN %3$s AND %4$s',
                      '%1$s IN (%3$s, %4$s)', '%1$s = ANY (ARRAY(VALUES (%3$s), (%4$s)))',
                      '(%1$s, a.id) %2$s (%3$s, %5$s)', '(%3$s, %5$s) %2$s (%1$s, a.id)', '(%1$s, a.n) %2$s (%3$s, 50)');
BEGIN
    IF is_time AND random() < 0.15 THEN
        as_type := c.type;
        form := replace(pick('%1$s <@ #(least(%3$s, %4$s), greatest(%3$s, %4$s), %6$L)', '#(%3$s, NULL, %6$L) @> %1$s'), '#',
                        CASE as_type WHEN 'date' THEN 'daterange' WHEN 'timestamp with time zone' THEN 'tstzrange' ELSE 'tsrange' END);
    END IF;
    RETURN format(form, c.chain, pick('<', '<=', '=', '>=', '>'), value_near(c.chain, c.type, as_type), value_near(c.chain, c.type, as_type),
                  pick(quote_nullable(pick(VARIADIC ARRAY(SELECT id FROM timed ORDER BY n))) || '::bigint', '0'), pick('[)', '[]', '(]', '()'));
END
$$;

-- With a place for a table and one for a condition.
CREATE FUNCTION random_order(stamp text) RETURNS text LANGUAGE sql AS $$
    SELECT replace(format(pick(
        'SELECT array_agg(t) FROM (SELECT @ t FROM %%s a WHERE %%s ORDER BY @ %1$s LIMIT %3$s) s',
        'SELECT array_agg(n) FROM (SELECT n FROM %%s a WHERE %%s ORDER BY @ %1$s, id %2$s, n LIMIT %3$s) s',
        'SELECT array_agg(n) FROM (SELECT n FROM %%s a WHERE %%s ORDER BY @ %1$s, n %2$s LIMIT %3$s) s',
        'SELECT array_agg(n) FROM (SELECT n FROM %%s a WHERE %%s ORDER BY n / 50, @ %1$s, n %2$s) s',
        'SELECT array_agg(n ORDER BY n) FROM (SELECT n FROM %%s a WHERE %%s ORDER BY @ %1$s FETCH FIRST %3$s ROWS WITH TIES) s',
        'SELECT array_agg(n) FROM (SELECT n FROM %%s a %4$s JOIN (SELECT n FROM timed) b USING (n) WHERE %%s ORDER BY @ %1$s, n LIMIT %3$s) s',
        'SELECT sum(c) FROM (SELECT count(*) c FROM (SELECT id, n, @ created FROM %%s a) a WHERE %%s GROUP BY CUBE (id, created)) s',
        'SELECT count(a.n) * 1000 + count(*) FROM generate_series(0, 3) i LEFT JOIN (SELECT n, created FROM timed) b (i, t) USING (i)
         %5$s JOIN %%s a ON @ %6$s t AND %%s',
        'SELECT (min(@), max(@))::text FROM %%s a WHERE %%s', 'SELECT max(id) FROM %%s a WHERE %%s'),
        pick('', 'DESC', 'DESC', 'NULLS FIRST', 'DESC NULLS LAST'), pick('', 'DESC'), pick(1, 7, 40), pick('', 'RIGHT'),
        pick('', 'LEFT', 'RIGHT'), pick('<', '>=')), '@', stamp)
$$;

CREATE FUNCTION chain_differences(z zones, layout snowflake_layout, rounds integer,
                                  OUT differing text, OUT most_rewritten boolean, OUT most_select_something boolean)
LANGUAGE plpgsql AS $$
DECLARE
    call text := format('get_ts(a.id, %L)', layout);
    query text;
    result record;
    explained integer := 0;
    rewritten integer := 0;
    selective integer := 0;
BEGIN
    EXECUTE format('CREATE TABLE timed (id %s UNIQUE, n integer, created timestamptz GENERATED ALWAYS AS (get_ts(id, %L)) STORED)',
                   CASE WHEN z.zone LIKE 'America/%' THEN 'snowflake_id_str' ELSE 'bigint' END, layout);
    INSERT INTO timed SELECT id, row_number() OVER (ORDER BY md5(id::text)) FROM (
        SELECT unnest(ARRAY[min_id(ts, layout), max_id(ts, layout)]) FROM (
            SELECT z.change + far * sign + near
            FROM unnest('{0,1 min,30 min,1 h,90 min,23 h,24 h,25 h,47 h,73 h,260 h,695 h,721 h,744 h}'::interval[]) far,
                 unnest('{-1,1}'::integer[]) sign, unnest('{0,-1 ms}'::interval[]) near
            UNION SELECT unnest(ARRAY[epoch, last_ts]) FROM snowflake_layout_info(layout)) t (ts)
        UNION SELECT NULL) i (id);
    CREATE TABLE parted (LIKE timed INCLUDING ALL) PARTITION BY RANGE (id);
    EXECUTE format('CREATE TABLE early PARTITION OF parted FOR VALUES FROM (%s) TO (%s)', min_id(z.change - '48 h'::interval, layout), min_id(z.change, layout));
    EXECUTE format('CREATE TABLE late PARTITION OF parted FOR VALUES FROM (%s) TO (%s)', min_id(z.change, layout), min_id(z.change + '48 h', layout));
    CREATE TABLE others PARTITION OF parted DEFAULT;
    INSERT INTO parted SELECT id, n FROM timed;
    EXECUTE format('CREATE VIEW merged AS TABLE parted UNION ALL SELECT id, -n, %s FROM timed a', call);
    CREATE VIEW mixed AS TABLE parted UNION ALL SELECT id, -n, created + '1 ms' FROM timed;

    FOR round IN 1 .. rounds LOOP
        IF round = rounds * 2 / 3 THEN
            EXECUTE format('CREATE INDEX ON timed ((n / 50), created); CREATE INDEX ON early (get_ts(id, %L))', layout);
        END IF;
        PERFORM set_config('timezone', pick(z.zone, z.zone, z.zone, 'Asia/Kathmandu'), true);
        query := format(CASE WHEN round % 3 = 0 THEN random_order(pick(call, 'a.created'))
                             ELSE 'SELECT array_agg(n ORDER BY n) FROM %s a WHERE %s' END,
                        pick('timed', 'parted', 'merged', 'mixed'),
                        CASE WHEN round % 6 = 0 THEN 'true' ELSE random_chain_test(z, pick(call, call, 'a.created')) END);
        result := compare(query);
        IF result.differs THEN
            differing := current_setting('timezone') || ': ' || query;
        END IF;
        selective := selective + (result.rows_off IS NOT NULL)::integer;
        IF round % 5 = 1 AND result.differs IS NOT NULL THEN
            explained := explained + 1;
            rewritten := rewritten + EXISTS (SELECT FROM scans(query) line WHERE line ~ 'id\)? [<>]= ')::integer;
        END IF;
    END LOOP;
    DROP TABLE timed, parted CASCADE;
    most_rewritten := rewritten > explained / 2;
    most_select_something := selective > rounds / 2;
END
$$;

SET client_min_messages = warning;
SELECT zone, d.*
FROM zones z, chain_differences(z, (CASE zone WHEN 'UTC' THEN 'epoch=0, tick=1s, time=50, shard=4, sequence=10, unsigned'
                                              WHEN 'Europe/Berlin' THEN 'sonyflake' ELSE 'mastodon' END)::snowflake_layout, :rounds) d;

DROP SCHEMA differential CASCADE;
