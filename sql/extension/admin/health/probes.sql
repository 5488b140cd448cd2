-- The row type of snowflake_health, and what that view asks of the library.

CREATE TYPE snowflake_internal.finding AS (severity text, subject text, problem text, hint text);

-- The horizon's lead over the clock, or NULL if a burst, a restart or a failover explains it.
CREATE FUNCTION snowflake_internal.unexplained_lead() RETURNS interval
    AS 'MODULE_PATHNAME', 'snowflake_unexplained_lead' LANGUAGE C VOLATILE PARALLEL UNSAFE;

-- Whether this database is a copy that holds no shard.
CREATE FUNCTION snowflake_internal.is_unclaimed_copy() RETURNS boolean
    AS 'MODULE_PATHNAME', 'snowflake_is_unclaimed_copy' LANGUAGE C VOLATILE PARALLEL UNSAFE;

-- Whether one of our settings would reject a value.  With NULL, whether it has rejected the one that it was given.
CREATE FUNCTION snowflake_internal.rejects_setting(name text, value text) RETURNS boolean
    AS 'MODULE_PATHNAME', 'snowflake_rejects_setting' LANGUAGE C STABLE PARALLEL UNSAFE;

-- Whether the planner of this connection reaches the time rewrite.
CREATE FUNCTION snowflake_internal.rewrite_is_hooked() RETURNS boolean
    AS 'MODULE_PATHNAME', 'snowflake_rewrite_is_hooked' LANGUAGE C VOLATILE PARALLEL UNSAFE;

-- Whether a replication set of pglogical has the sequence snowflake_horizon.
CREATE FUNCTION snowflake_internal.pglogical_has_horizon() RETURNS boolean
    AS 'MODULE_PATHNAME', 'snowflake_pglogical_has_horizon' LANGUAGE C STABLE PARALLEL UNSAFE;

-- A layout with which an expression decodes a column, if it gives other times than this one.  Otherwise NULL.
CREATE FUNCTION snowflake_internal.rival_layout(expression pg_node_tree, attnum smallint,
        layout @extschema@.snowflake_layout) RETURNS @extschema@.snowflake_layout
    AS 'MODULE_PATHNAME', 'snowflake_rival_layout' LANGUAGE C STABLE STRICT PARALLEL SAFE;
