-- The alternatives and the timers, for either edition.

CREATE SEQUENCE plain;

-- The usual approach in PL/pgSQL: the clock, the shard, and a sequence modulo 1,024.
CREATE SEQUENCE wrapping;
CREATE FUNCTION plpgsql_id(shard integer) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    elapsed_ms bigint := floor(extract(epoch FROM clock_timestamp()) * 1000) - 1314220021721;
BEGIN
    RETURN elapsed_ms << 23 | (shard << 10) | nextval('wrapping') % 1024;
END
$$;

-- Planning is included, and the client is not.
CREATE FUNCTION seconds(statement text, times integer DEFAULT 1) RETURNS float8 LANGUAGE plpgsql AS $$
DECLARE
    started timestamptz := clock_timestamp();
BEGIN
    FOR i IN 1 .. times LOOP
        EXECUTE statement;
    END LOOP;
    RETURN extract(epoch FROM clock_timestamp() - started) / times;
END
$$;

-- The mean of as many runs as start within the budget, after one to warm up.
CREATE FUNCTION seconds_within(statement text, budget interval) RETURNS float8 LANGUAGE plpgsql AS $$
DECLARE
    started timestamptz;
    runs integer := 0;
BEGIN
    EXECUTE statement;
    started := clock_timestamp();
    WHILE runs = 0 OR clock_timestamp() < started + budget LOOP
        EXECUTE statement;
        runs := runs + 1;
    END LOOP;
    RETURN extract(epoch FROM clock_timestamp() - started) / runs;
END
$$;

CREATE FUNCTION result_of(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    found_row record;
    result text := '';
BEGIN
    FOR found_row IN EXECUTE query LOOP
        result := result || found_row::text;
    END LOOP;
    RETURN result;
END
$$;

-- Times a query and its twin in turn until the budget is spent, and gives the medians.
CREATE FUNCTION race(query text, twin text, budget interval, OUT twin_seconds float8, OUT ratio float8) LANGUAGE plpgsql AS $$
DECLARE
    result text := result_of(query);
    deadline timestamptz;
    own float8[] := '{}';
    twins float8[] := '{}';
BEGIN
    IF result <> result_of(twin) OR result IN ('', '()') THEN
        RAISE '"%" finds nothing, or not what "%" does', query, twin;
    END IF;
    deadline := clock_timestamp() + budget;
    WHILE own = '{}' OR clock_timestamp() < deadline LOOP
        IF cardinality(own) % 2 = 0 THEN
            own := own || seconds(query);
            twins := twins || seconds(twin);
        ELSE
            twins := twins || seconds(twin);
            own := own || seconds(query);
        END IF;
    END LOOP;
    SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY b), percentile_cont(0.5) WITHIN GROUP (ORDER BY a / b)
    INTO twin_seconds, ratio FROM unnest(own, twins) rounds (a, b);
END
$$;
