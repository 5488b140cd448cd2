-- snowflake_adopt.  It makes every check and plans every statement first, so a dry run misses none.

CREATE TYPE snowflake_internal.adoption AS (
    target regclass,
    column_name text,
    shard bigint,
    shard_sql text,  -- that number, or a call of current_shard()
    uses_current_shard boolean,
    layout @extschema@.snowflake_layout,  -- NULL if it was left out, until carry_out() has chosen one
    fallback_layout @extschema@.snowflake_layout,
    dry_run boolean,
    force boolean,
    caller_may_advance boolean
);

CREATE OR REPLACE FUNCTION snowflake_internal.bound_snowflake_adopt("table" regclass, "column" text,
        shard bigint DEFAULT omitted_shard(), layout @extschema@.snowflake_layout DEFAULT omitted_layout(),
        dry_run boolean DEFAULT false, force boolean DEFAULT false,
        bound_layout @extschema@.snowflake_layout DEFAULT NULL)
    RETURNS SETOF text LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    job adoption;
BEGIN
    IF num_nulls("table", "column", shard, layout, dry_run, force) > 0 THEN
        RAISE 'table, column, shard, layout, dry_run and force must not be null'
            USING ERRCODE = 'null_value_not_allowed';
    END IF;
    PERFORM check_owns("table");
    SELECT "table", "column", coalesce(chosen.shard, current_shard()), shard_sql, uses_current_shard,
        given(layout), bound_layout, dry_run, force, may_move_ids(quote_ident(current_user)::regrole, 'infinity')
    INTO job
    FROM choose_shard(shard, (SELECT relnamespace FROM pg_class WHERE oid = "table")) chosen;
    RETURN QUERY SELECT unnest(run_job(job, owner_of("table"), force AND NOT dry_run, NULL));
END
$$;

-- Grants and views name the first of these, which therefore can gain no argument.  The second takes a name where the
-- first takes text, so that a call which suits both is not ambiguous.
CREATE OR REPLACE FUNCTION @extschema@.snowflake_adopt("table" regclass, "column" text,
        shard bigint DEFAULT omitted_shard(), layout @extschema@.snowflake_layout DEFAULT omitted_layout(),
        dry_run boolean DEFAULT false)
    RETURNS SETOF text LANGUAGE sql RETURN bound_snowflake_adopt("table", "column", shard, layout, dry_run);
COMMENT ON FUNCTION @extschema@.snowflake_adopt(regclass, text, bigint, @extschema@.snowflake_layout, boolean)
    IS 'moves a serial, identity or plain integer column to next_id; returns the statements';

CREATE OR REPLACE FUNCTION @extschema@.snowflake_adopt("table" regclass, "column" name,
        shard bigint DEFAULT omitted_shard(), layout @extschema@.snowflake_layout DEFAULT omitted_layout(),
        dry_run boolean DEFAULT false, force boolean DEFAULT false)
    RETURNS SETOF text LANGUAGE sql RETURN bound_snowflake_adopt("table", "column", shard, layout, dry_run, force);
COMMENT ON FUNCTION @extschema@.snowflake_adopt(regclass, name, bigint, @extschema@.snowflake_layout, boolean, boolean)
    IS 'adopts a column, with force even to a layout that its ids do not have';

CREATE FUNCTION snowflake_internal.carry_out(job adoption)
    RETURNS outcome LANGUAGE plpgsql SET search_path FROM CURRENT SET jit = off AS $$
DECLARE
    id pg_attribute;
    sequences record;
    defaults text[];
    widening text[];
    statements text[];
    may_run_trials boolean;
    highest bigint;
    sample bigint;
    is_named CONSTANT boolean := job.layout IS NOT NULL;
BEGIN
    PERFORM lock_table(job.target, 'ACCESS EXCLUSIVE', with_children => true) WHERE NOT job.dry_run;
    id := adoptable_column(job);
    job.layout := coalesce(job.layout, column_layout(job.target, id.attname), job.fallback_layout,
                           only_layout(format('%s.%I', job.target, id.attname)), 'instagram');
    PERFORM check_new_default(job, id);

    -- Citus widens no column that still has a sequence.
    sequences := plan_sequences(job.target, id.attname, job.force);
    defaults := plan_defaults(job, id.attname);
    widening := plan_widening(job.target, id.attnum);
    statements := sequences.before_default || CASE
        WHEN (citus_table(job.target)).managed THEN defaults || sequences.after_default || widening
        ELSE widening || defaults || sequences.after_default END;

    may_run_trials := CASE WHEN statements <> '{}' THEN has_one_owner(job, id.attnum, widening <> '{}') END;
    highest := highest_id(job.target, id.attname, job.layout, job.force, is_own => true);
    IF may_run_trials THEN
        sample := run_trials(job, id, highest);
        highest := greatest(highest, sample);
    END IF;
    PERFORM check_only_counted(job.target, id.attname, job.layout)
    WHERE NOT is_named AND NOT job.force AND sample IS NULL AND id.attlen = 8
      AND NOT EXISTS (SELECT FROM column_defaults(job.target, id.attname) WHERE layout IS NOT NULL);
    PERFORM warn_of_hazards(job, id) WHERE statements <> '{}';
    statements := statements || plan_time_statistics(job, id);

    -- Old serial values decode to years ago, so a table's owner can adopt those without the right to advance.  With
    -- nothing to change, only an id ahead of the clock needs that right.
    IF NOT job.caller_may_advance THEN
        IF highest > id_from_now(CASE statements WHEN '{}' THEN interval '5 seconds' ELSE '-1 day' END, job.layout) THEN
            RAISE 'advancing past the ids in % needs UPDATE on sequence snowflake_horizon', job.target
                USING ERRCODE = 'insufficient_privilege';
        END IF;
        highest := NULL;
    END IF;
    PERFORM warn_of_lead(highest, job.layout);
    PERFORM execute_all(statements) WHERE NOT job.dry_run;

    -- This last statement is only shown.  It is run_job() that advances.
    IF highest IS NOT NULL THEN
        statements := statements
            || ('SELECT ' || exact_call('snowflake_advance', format('%L::bigint', highest), job.layout, 'false'));
    END IF;
    RETURN ROW(statements, CASE WHEN NOT job.dry_run THEN time_of(highest, job.layout) END);
END
$$;

-- A Citus worker gets a cut-off as a bare number.  These statistics have it load the library, which guards old serial
-- values.  To the coordinator they say that there are such values.
CREATE FUNCTION snowflake_internal.plan_time_statistics(job adoption, id pg_attribute)
    RETURNS text[] LANGUAGE sql SET search_path FROM CURRENT AS $$
    SELECT array_agg(format('CREATE STATISTICS %s.%I ON (%s) FROM %s', relnamespace::regnamespace, name,
                            exact_call('get_ts', quote_ident(id.attname), job.layout), job.target))
    FROM pg_class, CAST('serials_' || id.attname || '_' || relname AS name) name
    WHERE oid = job.target
      AND CASE WHEN to_regclass('pg_catalog.pg_dist_partition') IS NOT NULL AND relkind <> 'f'
                    AND NOT EXISTS (SELECT FROM pg_statistic_ext WHERE (stxrelid, stxname) = (job.target, name))
               THEN greatest_id(job.target, id.attname, 0, counted_end(job.layout) - 1) IS NOT NULL END
$$;

-- Warns of what adopting may break, and no trial shows.  Each kind of hazard gives one warning, with all its names.
CREATE FUNCTION snowflake_internal.warn_of_hazards(job adoption, id pg_attribute)
    RETURNS SETOF void LANGUAGE sql SET search_path FROM CURRENT AS $$
    WITH linked AS MATERIALIZED (
        SELECT * FROM linked_columns(job.target, id.attnum, true)
    ), hazards (name, message, hint) AS (
        SELECT pg_describe_object(catalog, oid, 0),
            '%s may replace the new id, or keep it in an integer',
            'Check what it does with the id.'
        FROM linked, LATERAL (
            SELECT tableoid, oid
            FROM pg_trigger
            WHERE tgrelid = relid AND is_users('pg_proc', tgfoid) AND tgenabled IN ('O', 'A')
              AND (tgparentid = 0 OR relid = job.target)
            UNION ALL
            SELECT tableoid, oid
            FROM pg_rewrite
            WHERE ev_class = relid AND ev_type = '3') code (catalog, oid)  -- ON INSERT
        UNION ALL
        SELECT ev_class::regclass::text, 'view %s may cast the id to an integer, or check it',
            'Make sure that it takes large ids.'
        FROM dependents('pg_class', job.target)
            JOIN pg_rewrite r ON (r.tableoid, r.oid) = (classid, objid)
            JOIN pg_class v ON v.oid = ev_class
        WHERE refobjsubid = id.attnum
          AND ((expression_uses(ev_action)).functions && narrowing_casts()
               OR reloptions::text LIKE '%check_option%')
        UNION ALL
        SELECT quote_ident(pubname), 'publication %s has a column that is widened',
            'Widen it on each subscriber first, or the subscription stops at the first new id.'
        FROM pg_publication_tables
        WHERE format('%I.%I', schemaname, tablename) IN (SELECT relid::text FROM linked WHERE narrow)
        UNION ALL
        SELECT relid::text, 'foreign table %s is widened only here', 'Widen the column on its server too.'
        FROM linked JOIN pg_foreign_table ON ftrelid = relid
        WHERE narrow
        UNION ALL
        SELECT contypid::regtype::text, 'a widened column loses the CHECK of its domain %s',
            'If it still applies, add it to the table.'
        FROM linked l
            JOIN pg_attribute a ON (a.attrelid, a.attnum) = (l.relid, l.attnum)
            JOIN pg_constraint ON contypid = a.atttypid
        WHERE narrow AND contype = 'c'
        UNION ALL
        SELECT format('%s.%I', job.target, id.attname),
            'column %s is GENERATED ALWAYS, and will take any value that an INSERT or UPDATE gives',
            'To prevent that, grant INSERT and UPDATE on the other columns only.'
        WHERE id.attidentity = 'a'
        UNION ALL
        SELECT name, '%s is set only for this session or role, and other inserts will fail',
            'Set it for the server or the database, or give a shard.'
        FROM pg_settings
        WHERE name = 'snowflake.shard' AND source IN ('session', 'client', 'user', 'database user')
          AND job.uses_current_shard
    )
    SELECT warn(format(message, string_agg(DISTINCT name, ', ')), hint)
    FROM hazards
    GROUP BY message, hint
    ORDER BY message
$$;
