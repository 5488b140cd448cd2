-- What adopting, binding and keeping partitions share.
--
-- Each is a job in two parts.  Its entry point, bound_snowflake_X(), runs as the caller: it reads only the catalogs
-- and what greatest_id() gives, fills in a row that describes the job, and picks the owner.  The carry_out() for that
-- row's type runs as the owner, and does all the rest.  run_job(), in src/admin/job.c, is the only way from one to
-- the other.  It must be the entry point's last statement, so that nothing runs as the caller after the owner's code.
--
-- Code of the owner's can run anywhere in carry_out().  A table of another role must not be touched there unless
-- that role has the owner's rights anyway: see strangers().

CREATE TYPE snowflake_internal.outcome AS (statements text[], advance_past timestamptz);

-- Returns the statements.  With "force", the job may ask for an advance that its owner could not.
CREATE FUNCTION snowflake_internal.run_job(job anyelement, owner oid, force boolean, advance_past timestamptz)
    RETURNS text[] AS 'MODULE_PATHNAME', 'snowflake_run_job' LANGUAGE C;

CREATE FUNCTION snowflake_internal.expression_uses(expression pg_node_tree,
        OUT columns smallint[], OUT functions regprocedure[])
    AS 'MODULE_PATHNAME', 'snowflake_expression_uses' LANGUAGE C IMMUTABLE STRICT;

-- A body in quotes records no dependencies, so only its words hint at what it uses.  Such a hint is a reason to keep
-- or lock something more, or to ask for force, and never proves anything safe.
CREATE FUNCTION snowflake_internal.words(source text) RETURNS text LANGUAGE sql IMMUTABLE
    RETURN ' ' || translate(lower(source COLLATE "C"), E'\t\n\r"''().,;:=|<>+*/-', repeat(' ', 19)) || ' ';

CREATE FUNCTION snowflake_internal.owner_of(relid regclass) RETURNS regrole LANGUAGE sql STABLE
    RETURN (SELECT relowner FROM pg_class WHERE oid = relid);

-- The tables whose code a statement on this one can run.
CREATE FUNCTION snowflake_internal.relatives(relid regclass) RETURNS regclass[] LANGUAGE sql STABLE
    RETURN ARRAY(SELECT hierarchy(relid) UNION SELECT pg_partition_ancestors(relid));

-- Names those of the tables whose owner would gain rights if their code ran now.  NULL if there are none.
CREATE FUNCTION snowflake_internal.strangers(tables regclass[]) RETURNS text LANGUAGE sql STABLE
    RETURN (SELECT string_agg(DISTINCT format('%s (%s)', relid, owner_of(relid)), ', ')
            FROM unnest(tables) relid
            WHERE NOT pg_has_role(owner_of(relid), quote_ident(current_user)::regrole, 'USAGE'));

CREATE FUNCTION snowflake_internal.refuse_strangers(tables regclass[])
    RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    IF strangers(tables) IS NOT NULL THEN
        RAISE 'code of % would run as role %', strangers(tables), quote_ident(current_user)
            USING ERRCODE = 'insufficient_privilege', HINT = 'Give the tables one owner.';
    END IF;
END
$$;

CREATE FUNCTION snowflake_internal.check_owns(target regclass)
    RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM pg_class WHERE oid = target AND relkind IN ('r', 'p')) THEN
        RAISE '% is not a table', target USING ERRCODE = 'wrong_object_type';
    ELSIF NOT pg_has_role(owner_of(target), 'USAGE') THEN
        RAISE 'must be owner of table %', target USING ERRCODE = 'insufficient_privilege';
    END IF;
END
$$;

-- The statements of a job name the extension's functions and types.
CREATE FUNCTION snowflake_internal.check_may_name_ours()
    RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    IF NOT has_schema_privilege(extension_schema(), 'USAGE') THEN
        RAISE 'role %, as which this runs, may not use schema %', quote_ident(current_user), extension_schema()
            USING ERRCODE = 'insufficient_privilege',
                HINT = format('Run GRANT USAGE ON SCHEMA %s TO %I.', extension_schema(), current_user);
    END IF;
END
$$;

-- Catalog queries see what a lock has waited for only if each takes a new snapshot.
CREATE FUNCTION snowflake_internal.check_read_committed(work text)
    RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    IF current_setting('transaction_isolation') NOT LIKE 'read%' THEN
        RAISE '% in a READ COMMITTED transaction', work
            USING ERRCODE = 'invalid_transaction_state', DETAIL = 'An older snapshot could hide changes to the table.',
                HINT = 'Run SET TRANSACTION ISOLATION LEVEL READ COMMITTED first.';
    END IF;
END
$$;

CREATE FUNCTION snowflake_internal.lock_here(relid regclass, mode text, with_children boolean)
    RETURNS void AS 'MODULE_PATHNAME', 'snowflake_lock_table' LANGUAGE C STRICT;

-- Citus passes a lock on to its other nodes only if a LOCK statement takes it.
CREATE FUNCTION snowflake_internal.lock_table(relid regclass, mode text, with_children boolean)
    RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    IF (citus_table(relid)).managed THEN
        EXECUTE format('LOCK TABLE %s %s IN %s MODE', CASE WHEN NOT with_children THEN 'ONLY' END, relid, mode);
    ELSE
        PERFORM lock_here(relid, mode, with_children);
    END IF;
END
$$;

-- Locking a table takes more rights than referring to it does.  So the tables that we may not lock are left to the
-- statement that needs them, and returned.
CREATE FUNCTION snowflake_internal.lock_where_allowed(tables regclass[], mode text, OUT refused regclass[])
    LANGUAGE plpgsql STRICT SET search_path FROM CURRENT AS $$
DECLARE
    relid regclass;
BEGIN
    FOREACH relid IN ARRAY tables LOOP
        BEGIN
            PERFORM lock_table(relid, mode, with_children => false);
        EXCEPTION WHEN insufficient_privilege OR wrong_object_type THEN
            refused := refused || relid;
        END;
    END LOOP;
END
$$;

CREATE FUNCTION snowflake_internal.warn(message text, hint text)
    RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    RAISE WARNING USING MESSAGE = message, HINT = hint;
END
$$;

CREATE FUNCTION snowflake_internal.execute_all(statements text[])
    RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    statement text;
BEGIN
    FOREACH statement IN ARRAY statements LOOP
        EXECUTE statement;
    END LOOP;
END
$$;

-- The first value of a query, or its error and SQLSTATE.  Whatever it did is rolled back.
CREATE FUNCTION snowflake_internal.try(query text, OUT result text, OUT failure text, OUT state text)
    LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    has_run boolean := false;
BEGIN
    EXECUTE query INTO result;
    has_run := true;
    RAISE 'roll back';
EXCEPTION
    WHEN lock_not_available OR transaction_rollback OR insufficient_resources THEN
        RAISE;  -- these say nothing about the query
    WHEN OTHERS THEN
        IF NOT has_run THEN
            failure := SQLERRM;
            state := SQLSTATE;
        END IF;
END
$$;

-- The shard to generate for, which is NULL if there is none now, and the SQL that names it in a DEFAULT.  One that
-- is left out means current_shard() at each call, unless that has no value and the schema has a shard.
CREATE FUNCTION snowflake_internal.choose_shard(given bigint, namespace oid,
        OUT shard bigint, OUT shard_sql text, OUT uses_current_shard boolean)
    LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT coalesce(fixed, own_shard()), shard_sql, shard_sql IS DISTINCT FROM fixed::text
    FROM coalesce(nullif(given, omitted_shard()), CASE WHEN own_shard() IS NULL THEN schema_shard(namespace) END) fixed,
        shard_argument(coalesce(fixed, omitted_shard())) shard_sql;
END;
