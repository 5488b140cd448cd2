#!/usr/bin/env bash
# Shows a logical shard's table on a coordinator, through postgres_fdw, as a partition of one table for all shards.
#
#   route_shard.sh COORDINATOR PARENT SHARDS SERVER HOME SHARD SCHEMA.TABLE
#   route_shard.sh 'dbname=front' public.photos 4 b 'host=b.example dbname=app' 2 shard_2.photos
#
# Run it for each shard from 0 to SHARDS - 1, and again for a shard that has moved.  COORDINATOR and HOME are connection
# strings, and HOME has SCHEMA.TABLE.  The coordinator has had the set-up, and these:
#
#   SELECT snowflake.snowflake_claim('none');
#   CREATE TABLE photos (id bigint NOT NULL, caption text) PARTITION BY HASH (id snowflake.snowflake_shard_ops);
#
# With Twitter's fields the class is snowflake_twitter_shard_ops.  Other layouts, such as js53, have none, and are refused.
# What the script makes belongs to the owners of PARENT and of TABLE.
#
# SERVER names HOME's foreign server.  If there is none, the script makes it from HOME's host, port and database, which
# takes a superuser, with a user mapping for your role and no password.  To connect otherwise, make it yourself, with
# the option extensions 'snowflake'.  Without that, the coordinator would fetch whole tables to apply a decoder.  Any
# other role needs a user mapping, and grants on the tables and on the coordinator's and the homes' new_id relations.
#
# The homes generate, and the coordinator does not.  The generator's state is then in the same WAL as the rows, so a
# home's standby or backup covers both.  Applications may also write to a home directly, and there can be any number of
# coordinators.  But postgres_fdw never uses a remote DEFAULT, so an insert draws its id from the home, and the id then
# routes the row.  The script makes draw_id(), in PARENT's schema, for that:
#
#   INSERT INTO photos VALUES (draw_id(2), 'hello');
#
# Each id takes a few round trips, so send bulk loads to the home.  A lookup by id contacts one server.  Decoders are
# pushed down, and so is a range of time, as a range of the remote primary key.  postgres_fdw never sends a condition
# that contains now(), so put that in a subquery, which is evaluated first and sent as a parameter:
#
#   SELECT caption FROM photos WHERE get_ts(id) >= (SELECT now() - interval '1 hour');

set -euo pipefail

if ! [[ $# = 7 && "$3 $6" =~ ^[1-9][0-9]*\ (0|[1-9][0-9]*)$ ]]; then
    echo 'usage: route_shard.sh COORDINATOR PARENT SHARDS SERVER HOME SHARD SCHEMA.TABLE' >&2
    exit 1
fi

psql -Xq -v ON_ERROR_STOP=1 -v coordinator="$1" -v parent="$2" -v shards="$3" -v server="$4" -v shard="$6" \
    -v table="$7" -v new_id="new_id_$6" -d "$5" <<'SQL'
SET search_path = pg_catalog, pg_temp;
SELECT nspname AS home_schema, relname AS home_table, :'HOST' AS host, :'PORT' AS port, :'DBNAME' AS dbname,
    :'USER' AS home_user, relowner::regrole AS owner,
    ARRAY(SELECT public.make_id(now() + n * interval '1001 ms', :shard, n * 2654435761 % (1 << sequence_bits))
          FROM public.snowflake_layout_info(), generate_series(1, 100) n) AS sample_ids
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
WHERE c.oid = :'table'::regclass \gset

-- Drawing an id fails unless this is the shard's home.
BEGIN;
CREATE OR REPLACE VIEW :"home_schema".:"new_id" AS SELECT :shard AS shard, public.next_id(:shard) AS id;
ALTER VIEW :"home_schema".:"new_id" OWNER TO :owner;
SELECT id FROM :"home_schema".:"new_id" \gset
COMMIT;

\connect -reuse-previous=off :coordinator
BEGIN;
SET LOCAL search_path = pg_catalog, pg_temp;
SET LOCAL client_min_messages = warning;
SELECT nspname AS schema, relname AS parent, format('%s_%s', relname, :shard) AS partition,
    NOT EXISTS (SELECT FROM pg_foreign_server WHERE srvname = :'server') AS lacks_server,
    c.oid AS parent_oid, relowner::regrole AS owner,
    (SELECT atttypid::regtype FROM pg_partitioned_table JOIN pg_attribute ON (attrelid, attnum) = (partrelid, partattrs[0])
     WHERE partrelid = c.oid) AS id_type
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
WHERE c.oid = :'parent'::regclass \gset

SELECT bool_and(satisfies_hash_partition(:parent_oid, :shards, :shard, CAST(id AS :id_type))) AS class_fits
FROM unnest(:'sample_ids'::bigint[]) id \gset
\if :class_fits \else
    DO $$BEGIN RAISE 'the operator class of PARENT does not find the shard in the ids of HOME'; END$$;
\endif

\if :lacks_server
    CREATE EXTENSION IF NOT EXISTS postgres_fdw SCHEMA public;
    CREATE SERVER :"server" FOREIGN DATA WRAPPER postgres_fdw
        OPTIONS (host :'host', port :'port', dbname :'dbname', extensions 'snowflake');
    CREATE USER MAPPING FOR CURRENT_USER SERVER :"server" OPTIONS (user :'home_user');
\endif

-- A volatile function runs once for each row, as a join with new_id would not.
CREATE TABLE IF NOT EXISTS :"schema".new_id (shard integer, id bigint) PARTITION BY LIST (shard);
CREATE OR REPLACE FUNCTION :"schema".draw_id(shard bigint) RETURNS bigint VOLATILE
    RETURN (SELECT id FROM :"schema".new_id WHERE new_id.shard = $1);

DROP FOREIGN TABLE IF EXISTS :"schema".:"partition", :"schema".:"new_id";
CREATE FOREIGN TABLE :"schema".:"partition" PARTITION OF :"schema".:"parent"
    FOR VALUES WITH (MODULUS :shards, REMAINDER :shard)
    SERVER :"server" OPTIONS (schema_name :'home_schema', table_name :'home_table');
CREATE FOREIGN TABLE :"schema".:"new_id" PARTITION OF :"schema".new_id
    FOR VALUES IN (:shard)
    SERVER :"server" OPTIONS (schema_name :'home_schema');

ALTER TABLE :"schema".new_id OWNER TO :owner;
ALTER TABLE :"schema".:"new_id" OWNER TO :owner;
ALTER TABLE :"schema".:"partition" OWNER TO :owner;
ALTER FUNCTION :"schema".draw_id(bigint) OWNER TO :owner;
COMMIT;
SQL
