-- snowflake_adopt.  It makes every check and plans every statement first, so a dry run misses none.

CREATE TYPE snowflake_internal.adoption AS (
    target regclass,
    column_name text,
    shard bigint,
    layout @extschema@.snowflake_layout,  -- NULL if it was left out
    fallback @extschema@.snowflake_layout,
    dry_run boolean,
    force boolean,
    caller_may_advance boolean
);

CREATE FUNCTION snowflake_internal.plan_adoption(target regclass, column_name text, shard bigint,
        layout @extschema@.snowflake_layout, dry_run boolean, force boolean,
        fallback @extschema@.snowflake_layout)
    RETURNS adoption LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    IF num_nulls(target, column_name, shard, layout, dry_run, force) > 0 THEN
        RAISE null_value_not_allowed USING
            MESSAGE = 'table, column, shard, layout, dry_run and force must not be null';
    END IF;
    PERFORM check_owns(target);
    shard := shard_to_use(shard, (SELECT relnamespace FROM pg_class WHERE oid = target));
    RETURN ROW(target, column_name, shard, given(layout), fallback, dry_run, force,
               may_move_ids(quote_ident(current_user)::regrole, 'infinity'));
END
$$;

-- Takes the locks for widening first, so that no other owner's table can join in afterwards.
-- A dry run only warns, and must then run nothing on these tables.
CREATE FUNCTION snowflake_internal.has_one_owner(job adoption, id smallint) RETURNS boolean
    LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    hint CONSTANT text := 'Give them one owner while you adopt, or have each owner run their statements from a dry run.';
    problem text;
BEGIN
    IF NOT job.dry_run AND tables_to_widen(job.target, id) IS NOT NULL THEN
        PERFORM check_read_committed('a column can only be widened');
        PERFORM lock_tables(tables_to_widen(job.target, id), 'ACCESS EXCLUSIVE');
    END IF;

    SELECT format('adopting %s as role %I would change tables of other owners: ', job.target, current_user)
        || string_agg(DISTINCT format('%s (%s)', relid, owner_of(relid)), ', ') INTO problem
    FROM unnest(family(job.target) || tables_to_widen(job.target, id)) relid
    WHERE pg_get_userbyid(owner_of(relid)) <> current_user;
    IF problem IS NOT NULL AND NOT job.dry_run THEN
        RAISE insufficient_privilege USING MESSAGE = problem, HINT = hint;
    END IF;
    PERFORM warn(problem, hint) WHERE problem IS NOT NULL;
    RETURN problem IS NULL;
END
$$;

CREATE FUNCTION snowflake_internal.plan_statements(target regclass, id pg_attribute, shard bigint,
        shard_sql text, layout @extschema@.snowflake_layout)
    RETURNS text[] LANGUAGE sql SET search_path FROM CURRENT AS $$
    -- Citus widens no column that still has a sequence.
    SELECT CASE WHEN (citus_table(target)).managed THEN sequences.before || defaults || sequences.after || widening
           ELSE sequences.before || widening || defaults || sequences.after END
    FROM plan_sequences(target, id.attname) sequences,
        plan_defaults(target, id.attname, shard, shard_sql, layout) defaults,
        plan_widening(target, id.attnum) widening
$$;

-- Runs the old DEFAULTs, the expressions and the triggers.  Returns the id to advance past.
CREATE FUNCTION snowflake_internal.try_adoption(job adoption, id pg_attribute, stored bigint) RETURNS bigint
    LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    counted CONSTANT bigint := CASE WHEN stored BETWEEN 0 AND 2 ^ (8 * id.attlen - 1) - 2048 THEN stored ELSE 0 END;
    highest bigint;
    fresh bigint[];
BEGIN
    SELECT greatest(stored, max(sample_generator(call, stored, job.layout, job.force))) INTO highest
    FROM (SELECT DISTINCT pg_get_expr(expression, 0)
          FROM column_defaults(job.target, id.attname)
          WHERE layout IS NULL AND id.attlen = 8
            AND (expression_uses(expression)).functions <> '{nextval(regclass)}') old (call);

    -- Two neighbours, and one a second later.
    SELECT array_agg(id_of(now + n / 2 * interval '1 second', job.shard, n % 2, job.layout)) INTO fresh
    FROM greatest(clock_timestamp(), time_of(highest, job.layout)) now, generate_series(0, 2) n;
    PERFORM check_expressions(job.target, id.attnum, fresh, ARRAY[counted + 1, counted + 2, counted + 3]);
    PERFORM check_triggers(job.target, id.attname, fresh[1]) WHERE NOT job.force;
    RETURN highest;
END
$$;

CREATE FUNCTION snowflake_internal.carry_out(job adoption) RETURNS outcome
    LANGUAGE plpgsql SET search_path FROM CURRENT SET jit = off AS $$
DECLARE
    shard_sql CONSTANT text := shard_argument(job.shard);
    uses_current_shard CONSTANT boolean := shard_sql <> job.shard::text;
    id pg_attribute;
    statements text[];
    may_try boolean;
    highest bigint;
BEGIN
    PERFORM lock_table(job.target, 'ACCESS EXCLUSIVE', with_children => true) WHERE NOT job.dry_run;
    id := adoptable_column(job.target, job.column_name);
    IF uses_current_shard THEN
        job.shard := current_shard();
    END IF;
    job.layout := coalesce(job.layout, column_layout(job.target, id.attname), job.fallback);
    PERFORM refuse_new_layout(format('column %s.%I', relid, id.attname), layout)
    FROM column_defaults(job.target, id.attname)
    WHERE CASE WHEN NOT job.force AND layout::text <> job.layout::text THEN has_rows(relid) END;

    PERFORM id_of(clock_timestamp(), job.shard, 0, job.layout);  -- can it generate?
    PERFORM check_permitted(job.shard::integer), check_default_usable(job.target, id, uses_current_shard);
    PERFORM check_citus_allows(job.target, id, uses_current_shard) WHERE (citus_table(job.target)).managed;

    statements := plan_statements(job.target, id, job.shard, shard_sql, job.layout);
    may_try := CASE WHEN statements <> '{}' THEN has_one_owner(job, id.attnum) END;
    highest := highest_id(job.target, id.attname, job.layout, job.force, is_own => true);
    IF may_try THEN
        highest := try_adoption(job, id, highest);
    END IF;
    PERFORM warn(format(message, string_agg(DISTINCT name, ', ')), hint)
    FROM adoption_hazards(job.target, id, uses_current_shard)
    WHERE statements <> '{}'
    GROUP BY place, message, hint ORDER BY place;

    -- Old serial values decode to years ago, so a table's owner can adopt those without the right
    -- to advance.  With nothing to change, only an id ahead of the clock needs that right.
    IF NOT job.caller_may_advance THEN
        IF highest > id_in(CASE statements WHEN '{}' THEN interval '5 seconds' ELSE '-1 day' END, job.layout) THEN
            RAISE insufficient_privilege USING MESSAGE =
                format('advancing past the ids in %s needs UPDATE on sequence snowflake_horizon', job.target);
        END IF;
        highest := NULL;
    END IF;
    PERFORM warn_of_lead(highest, job.layout);
    PERFORM execute_all(statements) WHERE NOT job.dry_run;

    -- run_job() does what this last statement says.
    IF highest IS NOT NULL THEN
        statements := statements ||
            ('SELECT ' || exact_call('snowflake_advance', format('%L::bigint', highest), job.layout, 'false'));
    END IF;
    RETURN ROW(statements, CASE WHEN NOT job.dry_run THEN time_of(highest, job.layout) END);
END
$$;

CREATE OR REPLACE FUNCTION snowflake_internal.bound_snowflake_adopt("table" regclass, "column" text,
        shard bigint DEFAULT omitted_shard(),
        layout @extschema@.snowflake_layout DEFAULT omitted_layout(),
        dry_run boolean DEFAULT false, force boolean DEFAULT false,
        bound_layout @extschema@.snowflake_layout DEFAULT 'instagram')
    RETURNS SETOF text LANGUAGE sql
BEGIN ATOMIC
    SELECT unnest(run_job(job, owner_of(job.target), job.force AND NOT job.dry_run, NULL))
    FROM plan_adoption("table", "column", shard, layout, dry_run, force, bound_layout) job;
END;

-- Grants and views name the first, which therefore can gain no argument.  The second takes a name
-- where the first takes text, so that a call which suits both is not ambiguous.
CREATE OR REPLACE FUNCTION @extschema@.snowflake_adopt("table" regclass, "column" text,
        shard bigint DEFAULT omitted_shard(),
        layout @extschema@.snowflake_layout DEFAULT omitted_layout(), dry_run boolean DEFAULT false)
    RETURNS SETOF text LANGUAGE sql
    RETURN bound_snowflake_adopt("table", "column", shard, layout, dry_run);
COMMENT ON FUNCTION @extschema@.snowflake_adopt(regclass, text, bigint, @extschema@.snowflake_layout, boolean)
    IS 'moves a serial, identity or plain integer column to next_id; returns the statements';

CREATE OR REPLACE FUNCTION @extschema@.snowflake_adopt("table" regclass, "column" name,
        shard bigint DEFAULT omitted_shard(),
        layout @extschema@.snowflake_layout DEFAULT omitted_layout(), dry_run boolean DEFAULT false,
        force boolean DEFAULT false)
    RETURNS SETOF text LANGUAGE sql
    RETURN bound_snowflake_adopt("table", "column", shard, layout, dry_run, force);
COMMENT ON FUNCTION @extschema@.snowflake_adopt(regclass, name, bigint, @extschema@.snowflake_layout, boolean, boolean)
    IS 'adopts a column, with force even to a layout that its ids do not have';
