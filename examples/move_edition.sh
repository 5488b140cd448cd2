#!/usr/bin/env bash
# Copies a database from the extension to the SQL edition, or back.  Every table stays as it is, and later ids are larger
# than the old ones, even if those led the clock.
#
#   move_edition.sh from-extension|to-extension OLD NEW SCHEMA
#
# OLD and NEW are connection strings, and SCHEMA is where the old database has the extension or the edition.  Stop the
# writers first.  The new database is empty, and its server has the same roles.  If the restore stops at an object,
# start again on an empty database.  The environment may have:
#
#   SKIP=regex       leaves out the entries of "pg_restore --list" that match
#   ID_STR=domain    keeps columns of snowflake_id_str, as a domain over bigint.  Their ids are then numbers in JSON
#   EDITION=file     the SQL edition, if this script is not in its source tree
#
# What is not moved, either way:
#
#   * snowflake.shard.  If a DEFAULT calls current_shard(), set it again.
#   * Grants on snowflake_horizon, on our other names that begin with snowflake_, and on the edition's functions.
#   * A span that a rewind left to be skipped.  If the clock has yet to reach it, delete or renumber its rows first.
#
# From the extension, adopted columns and bound schemas carry over, with the functions that the edition has.  Not so:
#
#   * Tables partitioned by our operator classes.  Copy them into other tables first.
#   * Views and indexes that name what the edition lacks, such as id_to_text.  The restore stops at one and names it.
#   * Functions and triggers that call what it lacks.  They fail only when they run, so search for those names first.
#   * Claims and leases.  The new database generates for any shard: let leases run out, and keep the old one stopped.
#
# To the extension, select the fields of decode_id instead of storing its whole result, and add ::snowflake_layout where
# code hands a text to a layout argument.  Afterwards claim the shards again, and bind each schema again.

set -euo pipefail

if [[ $# != 4 || ! $1 =~ ^(from|to)-extension$ || ! $4 =~ ^[a-z_][a-z0-9_]*$ ]]; then
    echo "usage: $0 from-extension|to-extension OLD NEW SCHEMA, where SCHEMA needs no quotes" >&2
    exit 2
fi
direction=$1 old=$2 new=$3 schema=$4
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

if [ "$direction" = from-extension ]; then
    ours=" EXTENSION (- )?snowflake | ACL $schema [A-Z]+ (snowflake_|id_(to|from)_text)"
    ours+='| snowflake_internal (SEQUENCE )?(unused_|counted_until)'
    ours+='| FUNCTION (.* )?(snowflake_(adopt|bind_schema|id_at|layout_info|maintain_partitions)|settled_id)\('
    ours+='| FUNCTION (.* )?id_(to|from)_text\([^,]*(bigint|text), (alphabet )?text\)'
    install=(-c "SET search_path = $schema" -f "${EDITION:-$(dirname "$0")/../sql/portable/snowflake.sql}")
    [ "${ID_STR-}" != domain ] || install+=(-c "CREATE DOMAIN $schema.snowflake_id_str AS bigint")
else
    names='(next_ids?|get_(ts|shard|sequence)|(decode|make|min|max)_id|make_shard|snowflake_advance)\(.*snowflake_layout'
    names+='|next_id\((shard )?smallint|(current_shard|snowflake_rewind)\(|snowflake_(id|layout|horizon) '
    ours=" snowflake_internal | (FUNCTION|DOMAIN|SEQUENCE|ACL) $schema ([A-Z]+ )?($names)"
    install=(-c "CREATE EXTENSION snowflake SCHEMA $schema")
fi

pg_dump --format=custom --file="$work/dump" --dbname="$old"
pg_restore --list "$work/dump" | grep -vE "$ours${SKIP:+|$SKIP}" >"$work/list"

pg_restore --exit-on-error --use-list=<(sed '/ SCHEMA - /!d' "$work/list") --dbname="$new" "$work/dump"
psql -X -v ON_ERROR_STOP=1 --dbname="$new" "${install[@]}"
pg_restore --exit-on-error --use-list=<(sed '/ SCHEMA - /d' "$work/list") --dbname="$new" "$work/dump"
