-- The Citus workers that have had a shard, which the coordinator remembers after they are removed.  It is kept as the
-- relations in storage.sql are.  It starts with the workers of today, which may have generated under release 1.1.
-- On a worker it also has a row for node 0, which no node is, to say that this database has been a worker.
CREATE FUNCTION snowflake_internal.worker_rows(OUT groupid integer, OUT nodeid integer, OUT system_identifier bigint)
    RETURNS SETOF record
    LANGUAGE plpgsql SET search_path FROM CURRENT
AS $$
BEGIN
    RETURN QUERY SELECT * FROM latest_rows(NULL::workers);
    IF NOT FOUND AND has_citus() THEN
        RETURN QUERY
        SELECT n.groupid, n.nodeid, 0::bigint FROM pg_dist_node n WHERE noderole = 'primary'
        UNION ALL
        SELECT own.groupid, 0, 0 FROM pg_dist_local_group own WHERE own.groupid > 0;
    END IF;
END
$$;
CREATE MATERIALIZED VIEW snowflake_internal.workers USING heap AS SELECT * FROM worker_rows() WITH NO DATA;
REFRESH MATERIALIZED VIEW snowflake_internal.workers;

-- On the coordinator, why the worker with this number gets no shard, to follow the words "shard N".  NULL if it does,
-- or if it has its shard already and is not asking.
CREATE FUNCTION snowflake_internal.worker_obstacle(groupid integer, is_asking boolean) RETURNS text
    AS 'MODULE_PATHNAME', 'snowflake_worker_obstacle' LANGUAGE C STABLE STRICT PARALLEL RESTRICTED;

-- What to do about that.  A worker that was refused asks for this.
CREATE FUNCTION snowflake_internal.worker_remedy(groupid integer, is_asking boolean) RETURNS text
    LANGUAGE plpgsql STABLE SET search_path FROM CURRENT
AS $$
BEGIN
    RETURN CASE worker_obstacle(groupid, is_asking)
        WHEN 'is not held by the coordinator' THEN
            format('If no other database uses that shard, run SELECT %s.snowflake_claim(%L::text) on the coordinator. '
                   'A range covers later workers too.', extension_schema(), groupid)
        WHEN 'belongs to a node that was removed' THEN
            format('On the coordinator, run SELECT setval(''pg_catalog.pg_dist_groupid_seq'', %s). If the worker has '
                   'been added, drain it, remove it, and add it again without a groupid.', last_worker_number())
    END;
END
$$;

-- Whether this is the coordinator, and has given that number's shard away.
CREATE FUNCTION snowflake_internal.worker_took_over(groupid integer) RETURNS boolean
    AS 'MODULE_PATHNAME', 'snowflake_worker_took_over' LANGUAGE C STABLE STRICT PARALLEL RESTRICTED;

-- The highest group number that a worker has, or has had.
CREATE FUNCTION snowflake_internal.last_worker_number() RETURNS integer
    AS 'MODULE_PATHNAME', 'snowflake_last_worker_number' LANGUAGE C STABLE PARALLEL RESTRICTED;
