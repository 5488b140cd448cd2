# shellcheck shell=bash
# Makes sure that a program is there: on Debian and Ubuntu by installing it, and
# elsewhere by saying what is missing.

die() {
    echo "snowflake: $*" >&2
    exit 1
}

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

can_install() {
    command -v apt-get >/dev/null && { [ "$(id -u)" = 0 ] || command -v sudo >/dev/null; }
}

refresh_package_lists() {
    [ -n "${lists_refreshed-}" ] || as_root apt-get update -qq
    lists_refreshed=yes
}

apt_install() {
    local log
    echo "Installing with apt-get: $*"
    log=$(as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "$@" 2>&1) || die "apt-get failed: $log"
}

# with_system_file PATH MODE TEXT COMMAND ...: the file is there only while the command
# runs, even if that is interrupted.  One that is there already is someone else's, and stays.
with_system_file() (
    path=$1 mode=$2 text=$3
    shift 3
    if [ ! -e "$path" ]; then
        trap 'as_root rm -f "$path"' EXIT
        trap 'exit 130' INT TERM HUP QUIT
        echo "$text" | as_root install -D -m "$mode" /dev/stdin "$path"
    fi
    "$@"
)

# For a package whose service must not be left running.
apt_install_stopped() {
    refresh_package_lists # here, because a subshell would forget that it had
    with_system_file /usr/sbin/policy-rc.d 755 $'#!/bin/sh\nexit 101' apt_install "$@"
}

# need PACKAGE 'TEST' ...: install each Debian package whose test fails.
need() {
    local missing=()
    while [ $# -gt 0 ]; do
        eval "$2" >/dev/null 2>&1 || missing+=("$1")
        shift 2
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    can_install || die "please install what Debian calls: ${missing[*]}"
    apt_install_stopped "${missing[@]}"
}

# need_from_conda PROGRAM FOLDER: for one that Debian lacks, and that needs no other package.
need_from_conda() {
    PATH=$PATH:$2/bin
    command -v "$1" >/dev/null ||
        micromamba create --quiet --yes --no-deps --prefix "$2" --override-channels --channel conda-forge "$1" ||
        die "please install $1, or micromamba to fetch it"
}

has_postgres() {
    [ -f "$("$1" --pgxs)" ] && [ -x "$("$1" --bindir)/postgres" ] &&
        [ -f "$("$1" --includedir-server)/postgres.h" ]
} 2>/dev/null

# The newest server that is installed, or else the one that the distribution ships.
debian_postgres_version() {
    local server
    server=$(printf '%s\n' /usr/lib/postgresql/*/bin/postgres | sort -V | tail -n 1)
    if [ -x "$server" ]; then
        echo "$server" | cut -d/ -f5
    else
        apt-cache depends postgresql | sed -n 's/.*Depends: postgresql-\([0-9][0-9]*\)$/\1/p'
    fi
}

# Debian's server package makes a cluster called "main" unless it is told not to.
install_debian_postgres() {
    with_system_file /etc/postgresql-common/createcluster.d/snowflake.conf 644 'create_main_cluster = false' \
        need "postgresql-$1" "test -x /usr/lib/postgresql/$1/bin/postgres" \
        "postgresql-server-dev-$1" "test -f /usr/include/postgresql/$1/server/postgres.h"
}

# Sets PG_CONFIG, unless the user has, and makes sure that it can build an extension.
need_postgres() {
    local version wanted="a PostgreSQL server, 14 or later, with its development files"
    if [ -n "${PG_CONFIG-}" ]; then
        has_postgres "$PG_CONFIG" || die "PG_CONFIG=$PG_CONFIG does not lead to $wanted"
    elif has_postgres pg_config; then
        PG_CONFIG=pg_config
    else
        can_install || die "please install $wanted, and put its pg_config on PATH or in PG_CONFIG"
        refresh_package_lists
        version=$(debian_postgres_version)
        [ "$version" -ge 14 ] || die "this system offers PostgreSQL $version; please install $wanted"
        install_debian_postgres "$version"
        PG_CONFIG=/usr/lib/postgresql/$version/bin/pg_config
    fi
    PG_CONFIG=$("$PG_CONFIG" --bindir)/pg_config
    need gcc 'command -v cc' libc6-dev 'echo "#include <stdio.h>" | cc -E -'
}

# Of this project's own packages.
release_version() {
    sed -n 's/^  "version": "\(.*\)",$/\1/p' META.json
}
