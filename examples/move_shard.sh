#!/usr/bin/env bash
# Moves a shard and its tables to another database, online, by logical replication.
#
#   move_shard.sh FROM TO SHARD SCHEMA.TABLE...
#   move_shard.sh 'host=a.example dbname=app' 'host=b.example dbname=app' 2 shard_2.photos shard_2.likes
#
# FROM and TO are connection strings of superusers.  If TO reaches FROM by another one than you do, put that in the
# variable PUBLISHER.  Both databases have claimed their shards, and FROM has wal_level = logical.  Each table exists in
# TO, empty and with the same columns, partitions and grants.  Sequences are not carried over, and no DDL may run
# meanwhile.  snowflake_health reports the tables in whichever database does not hold their shard.
#
# The script copies the tables and follows their changes.  Then it stops the shard's ids and writes in FROM, compares
# the tables, and claims the shard in TO, whose clock may be behind.  Writes fail from that stop until you send the
# shard's clients to TO, so for at least as long as it takes to read the tables in full on each side.  Reads and other
# shards carry on.  The old tables stay, and refuse writes.  Drop them when you like, and as a superuser the
# schema moved_shard_N.  List every table of the shard: one that draws its ids, lies in its schema, or refers to a listed one.
#
# If the script or either server stops at any point, run the same command again.  Until the move is finished or given
# up, its replication slot keeps WAL in FROM.  To give up, as long as TO does not hold shard N:
#
#   in TO:    DROP SUBSCRIPTION move_shard_N;  and empty the tables
#   in FROM:  DROP PUBLICATION move_shard_N;  DROP SCHEMA IF EXISTS moved_shard_N CASCADE;
#             SELECT snowflake.snowflake_claim('N', force => true);
#
# If there is no subscription yet, drop the slot move_shard_N in FROM, if it has one.  A failover of FROM loses the
# slot: give up, with ALTER SUBSCRIPTION ... DISABLE and SET (slot_name = NONE) first, and start again.  If FROM is
# later restored to a time before the move, or fails over to a standby that was away, it holds the shard again: CALL
# snowflake.snowflake_hand_over('N') there before it takes writes.

set -euo pipefail

fail() {
    echo "move_shard.sh: $1" >&2
    exit 1
}

[[ $# -ge 4 && $3 =~ ^(0|[1-9][0-9]*)$ ]] || fail 'usage: move_shard.sh FROM TO SHARD SCHEMA.TABLE...'
from=$1 to=$2 shard=$3
tables=$(printf '%s\n' "${@:4}")
name=move_shard_$shard # of the publication, the slot and the subscription

# on DATABASE SQL [PSQL-OPTION...].  With these settings a row has the same text in both databases.
on() {
    psql -XAtq -v ON_ERROR_STOP=1 -v tables="$tables" "${@:3}" -d "$1" <<SQL
SET search_path = pg_catalog, pg_temp; SET client_min_messages = warning; SET synchronous_commit = on;
SET statement_timeout = 0; SET row_security = off; SET TimeZone = UTC; SET DateStyle = ISO;
SET IntervalStyle = postgres; SET extra_float_digits = 3; SET bytea_output = hex; SET lc_monetary = 'C';
$2
SQL
}

wait_until() {
    local answer
    while answer=$(on "$1" "SELECT $2") || exit; [ "$answer" != t ]; do sleep 0.2; done
}

# The tables of an SQL array, with partitions in place of their parents, in the same order in both databases.
leaves() {
    echo "(SELECT coalesce(relid, given) FROM unnest($1) given LEFT JOIN pg_partition_tree(given) ON isleaf
           GROUP BY 1 ORDER BY coalesce(relid, given)::text COLLATE \"C\") AS leaf (relid)"
}

each_table=$(leaves "string_to_array(:'tables', E'\\n')::regclass[]")
table_list="(SELECT string_agg(relid::text, ', ' ORDER BY relid::text COLLATE \"C\") FROM $each_table)"
state="coalesce((SELECT state FROM snowflake.snowflake_shards WHERE $shard BETWEEN first_shard AND last_shard), '')"

# The publication's comment records the move from its first step to its last, so that no other can be taken for it.
answer=$(on "$from" "
    SELECT $state, (SELECT obj_description(oid, 'pg_publication') FROM pg_publication WHERE pubname = '$name')")
IFS='|' read -r state_in_from move_under_way <<<"$answer"
answer=$(on "$to" "
    SELECT $state, count(*), format('%s to database %s of system %s', $table_list, current_database(),
                                    (pg_control_system()).system_identifier)
    FROM pg_subscription JOIN pg_database d ON d.oid = subdbid
    WHERE subname = '$name' AND datname = current_database()")
IFS='|' read -r state_in_to subscriptions this_move <<<"$answer"

check_tables() {
    local problem columns_in_from columns_in_to columns="
        SELECT format('%s.%I %s', relid, attname, format_type(atttypid, atttypmod))
        FROM $each_table JOIN pg_attribute ON attrelid = relid
        WHERE attnum > 0 AND NOT attisdropped
        ORDER BY relid::text COLLATE \"C\", attnum;"

    # Without a replica identity, publishing a table would make its updates fail.
    problem=$(on "$from" "
        SELECT format('%s must be a plain table with a primary key or a replica identity', relid)
        FROM $each_table JOIN pg_class ON oid = relid
        WHERE relkind <> 'r' OR relid IN (SELECT inhparent FROM pg_inherits)
           OR relreplident <> 'f' AND pg_get_replica_identity_index(relid) IS NULL
        UNION ALL
        SELECT format('%s belongs to shard $shard too, by its DEFAULT, its schema or a foreign key: list it', relid)
        FROM $(leaves "ARRAY(
            SELECT table_name FROM snowflake.snowflake_columns WHERE shard = $shard
            UNION SELECT oid FROM pg_class WHERE relkind IN ('r', 'p') AND relnamespace IN (
                SELECT oid FROM pg_namespace WHERE snowflake_internal.schema_shard(oid) = $shard)
            UNION SELECT conrelid FROM pg_constraint WHERE confrelid IN (SELECT relid FROM $each_table))")
        WHERE relid NOT IN (SELECT relid FROM $each_table)
        UNION ALL
        SELECT 'FROM needs wal_level = logical' WHERE current_setting('wal_level') <> 'logical'
        UNION ALL
        SELECT 'the move of this shard into FROM is not finished: run that again first'
        FROM pg_subscription JOIN pg_database d ON d.oid = subdbid
        WHERE subname = '$name' AND datname = current_database()")
    [ -z "$problem" ] || fail "$problem"

    columns_in_from=$(on "$from" "$columns")
    columns_in_to=$(on "$to" "$columns
        SELECT format('SELECT 1 FROM %s LIMIT 1', relid) FROM $each_table \\gexec")
    [ "$columns_in_from" = "$columns_in_to" ] || fail 'the tables in TO must be empty, and have the same columns'
}

# CREATE SUBSCRIPTION could make the slot, but would wait for itself if both databases are on one server.
subscribe() {
    on "$from" "
        SELECT format('CREATE PUBLICATION $name FOR TABLE %s; COMMENT ON PUBLICATION $name IS %L', $table_list, :'move')
        WHERE NOT EXISTS (SELECT FROM pg_publication WHERE pubname = '$name') \\gexec
        SELECT FROM (SELECT pg_create_logical_replication_slot('$name', 'pgoutput')
                     WHERE NOT EXISTS (SELECT FROM pg_replication_slots WHERE slot_name = '$name')) slot" \
        -v move="$this_move"

    # Without synchronous_commit, a crash could lose rows that have been compared.
    on "$to" "
        CREATE SUBSCRIPTION $name CONNECTION :'publisher' PUBLICATION $name
            WITH (create_slot = false, synchronous_commit = on)" -v publisher="${PUBLISHER:-$from}"
}

# Until the first copy is done, and all that FROM has committed by now is durable in TO.  The message, which TO is not
# sent, makes it report its position even if it has had nothing to apply.
catch_up() {
    local position
    wait_until "$to" "bool_and(srsubstate = 'r')
        FROM pg_subscription_rel JOIN pg_subscription s ON s.oid = srsubid WHERE subname = '$name'"
    position=$(on "$from" "SELECT pg_logical_emit_message(true, '$name', '')")
    wait_until "$from" "confirmed_flush_lsn >= '$position' FROM pg_replication_slots WHERE slot_name = '$name'"
}

# Handing over stops new ids, but not an UPDATE, a DELETE, or an INSERT of an id that was drawn earlier.  The triggers
# stop those, and creating them waits for open writers.  Prints the handover, which covers every id, stored or not.
stop_writes() {
    on "$from" "
        CALL snowflake.snowflake_hand_over('$shard');
        BEGIN;
        CREATE SCHEMA IF NOT EXISTS moved_shard_$shard;
        CREATE OR REPLACE FUNCTION moved_shard_$shard.refuse() RETURNS trigger LANGUAGE plpgsql AS \$\$
        BEGIN
            RAISE object_not_in_prerequisite_state
                USING MESSAGE = format('table %I.%I has moved', TG_TABLE_SCHEMA, TG_TABLE_NAME);
        END \$\$;
        SELECT format('CREATE OR REPLACE TRIGGER %I BEFORE %s ON %s FOR EACH %s
                       EXECUTE FUNCTION moved_shard_$shard.refuse()', 'moved_' || lower(level), events, relid, level)
        FROM $each_table, (VALUES ('INSERT OR UPDATE OR DELETE', 'ROW'), ('TRUNCATE', 'STATEMENT')) t (events, level)
        \\gexec
        COMMIT"
}

checksums() {
    on "$1" "
        SELECT format('SELECT %L, count(*), sum(hashtextextended(ROW(t.*)::text, 0)) FROM %s t', relid, relid)
        FROM $each_table \\gexec"
}

clean_up() {
    [ "$subscriptions" = 0 ] || on "$to" "
        ALTER SUBSCRIPTION $name DISABLE;
        ALTER SUBSCRIPTION $name SET (slot_name = NONE);
        DROP SUBSCRIPTION $name"
    wait_until "$from" "NOT EXISTS (SELECT FROM pg_replication_slots WHERE slot_name = '$name' AND active)"
    on "$from" "
        SELECT count(pg_drop_replication_slot(slot_name)) FROM pg_replication_slots WHERE slot_name = '$name' \\gset
        DROP PUBLICATION $name"
}

if [ -n "$move_under_way" ] && [ "$move_under_way" != "$this_move" ]; then
    fail "another move of shard $shard is under way: $move_under_way"
elif [ "$state_in_to" = held ] && [ "$state_in_from" != 'handed over' ]; then
    fail "TO holds shard $shard, and FROM has not handed it over: each database must claim its own shards"
elif [ "$state_in_to" = held ]; then
    left_behind=$(on "$from" "
        SELECT string_agg(relid::text, ', ') FROM $each_table
        WHERE NOT EXISTS (SELECT FROM pg_trigger WHERE (tgrelid, tgname) = (relid, 'moved_row'))")
    [ -z "$left_behind" ] || fail "TO holds shard $shard already, but $left_behind did not move with it"
else
    # A shard that has left FROM may have gone to a third database, unless it left in this very move.
    if [ "$subscriptions" = 0 ] || [ -z "$move_under_way" ]; then
        [ "$state_in_from" = held ] || fail "FROM does not hold shard $shard"
        check_tables
        subscribe
        subscriptions=1
    fi
    echo "Copying. If this makes no progress, see the log of TO's server."
    catch_up

    echo "Stopping the writes of shard $shard."
    handover=$(stop_writes)
    catch_up
    rows_in_from=$(checksums "$from")
    rows_in_to=$(checksums "$to")
    [ "$rows_in_from" = "$rows_in_to" ] ||
        fail "the tables differ, so neither database holds shard $shard: mend them and run this again, or give up"

    on "$to" "SELECT snowflake.snowflake_claim('$shard', after => '$handover') \\gset"
    move_under_way=$this_move
fi
echo "TO holds shard $shard. Send its clients there."
[ -z "$move_under_way" ] || clean_up
