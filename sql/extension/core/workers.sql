-- The Citus workers that have had a shard, which the coordinator remembers after they are removed.  It is kept as the
-- relations in storage.sql are.  It starts with the workers of today, which may have generated under release 1.1.
CREATE FUNCTION snowflake_internal.worker_rows(OUT groupid integer, OUT nodeid integer) RETURNS SETOF record
    LANGUAGE plpgsql SET search_path FROM CURRENT
AS $$
BEGIN
    RETURN QUERY SELECT * FROM latest_rows(NULL::workers);
    IF NOT FOUND AND to_regclass('pg_catalog.pg_dist_node') IS NOT NULL THEN
        RETURN QUERY SELECT n.groupid, n.nodeid FROM pg_dist_node n WHERE noderole = 'primary';
    END IF;
END
$$;
CREATE MATERIALIZED VIEW snowflake_internal.workers USING heap AS SELECT * FROM worker_rows();
