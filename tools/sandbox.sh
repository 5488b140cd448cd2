# shellcheck shell=bash
# A throw-away folder with a copy of this tree and a private PostgreSQL installation.
# Nothing is written to the real installation, and whatever runs there ends with us.

set -euo pipefail
top=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# shellcheck source=tools/packages.sh
source "$top/tools/packages.sh"

# The caller's make and libpq settings must not reach the builds and servers in here.
unset MAKEFLAGS MFLAGS MAKELEVEL DESTDIR
for variable in $(compgen -e | grep '^PG[A-Z]'); do unset "$variable"; done

# The server refuses to run as root.
as_user() {
    if [ "$(id -u)" = 0 ]; then
        HOME=$sandbox setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups "$@"
    else
        HOME=$sandbox "$@"
    fi
}

hand_over() {
    [ "$(id -u)" != 0 ] || chown -hR nobody "$sandbox"
}

close_sandbox() {
    local pid_file
    cd /
    while IFS= read -r pid_file; do
        as_user pg_ctl -s -D "$(dirname "$pid_file")" -m immediate stop 2>/dev/null || true
    done < <(find "$sandbox" -name postmaster.pid)
    rm -rf "$sandbox"
}

# open_sandbox_in FOLDER: leaves the caller in the copy of the tree.
open_sandbox_in() {
    sandbox=$(mktemp -d "$1/snowflake.XXXXXX") # short, because it holds Unix sockets
    trap close_sandbox EXIT
    trap 'exit 130' INT TERM HUP
    mkdir "$sandbox/tree"
    tar -C "$top" --exclude=./.git --exclude=./build --exclude=node_modules --exclude='*.o' --exclude='*.so' -cf - . |
        tar -C "$sandbox/tree" -xf -
    cd "$sandbox/tree"
    hand_over
}

open_sandbox() {
    open_sandbox_in /tmp
}

link_contents() {
    local entry entries=()
    for entry in "$1"/*; do
        case ${entry##*/} in snowflake.* | snowflake--* | extension) ;; *) entries+=("$entry") ;; esac
    done
    mkdir -p "$2"
    ln -sfn "${entries[@]}" "$2"
}

# mirror_postgres PG_CONFIG ROOT: the installation again under ROOT, without this
# extension.  It is all links but for the programs, which find the rest relative to
# their own real path.
mirror_postgres() {
    local bin lib share
    bin=$("$1" --bindir) lib=$("$1" --pkglibdir) share=$("$1" --sharedir)
    link_contents "$lib" "$2$lib"
    link_contents "$share" "$2$share"
    link_contents "$share/extension" "$2$share/extension"
    mkdir -p "$2$bin"
    cp "$bin"/{postgres,initdb,psql,pgbench,pg_*,createdb,dropdb,vacuumdb} "$2$bin"

    # Conda's builds cannot move.  Conda writes the paths into the program and leaves
    # room after them, so do the same to our copy.
    if [ "$("$2$bin/pg_config" --sharedir)" = "$share" ]; then
        ROOT=$2 SHARE=$share LIB=$lib perl -0777 -pi -e '
            my $room = "\0" x length $ENV{ROOT};
            s/(\Q$ENV{SHARE}\E|\Q$ENV{LIB}\E)$room\0/$ENV{ROOT}$1\0/g' "$2$bin/postgres"
    fi
}

major_version() {
    "$1" --version | sed 's/^PostgreSQL \([0-9]*\).*/\1/'
}

# make_for PG_CONFIG [ARGUMENT ...].  A conda installation keeps its compiler beside the server.
make_for() {
    PATH="$("$1" --bindir):$PATH" make -s -j"$(getconf _NPROCESSORS_ONLN)" PG_CONFIG="$1" "${@:2}"
}

# install_privately PG_CONFIG ROOT: build the current folder into a mirror.
install_privately() {
    echo "Building for $("$1" --version)"
    mirror_postgres "$1" "$2"
    make_for "$1" clean
    COPT="-g1 ${COPT-}" make_for "$1" # enough for a backtrace, and a quarter quicker
    make_for "$1" install DESTDIR="$2"
    hand_over
}

use_installation() {
    PATH=$2$("$1" --bindir):$PATH
}

# All of the above, for the server in PG_CONFIG.
open_sandbox_with_extension() {
    need_postgres
    open_sandbox
    install_privately "$PG_CONFIG" "$sandbox/root"
    use_installation "$PG_CONFIG" "$sandbox/root"
}

# start_server [SETTING=VALUE ...]: on a Unix socket only.  Points libpq at it.
start_server() {
    export PGHOST=$sandbox PGUSER=postgres PGDATABASE=postgres PGDATA=$sandbox/data
    as_user initdb --no-sync --auth=trust --username=postgres --encoding=UTF8 --no-locale >/dev/null
    printf '%s\n' "listen_addresses=''" "unix_socket_directories='$sandbox'" "$@" >>"$PGDATA/postgresql.conf"
    as_user pg_ctl --silent --log="$sandbox/server.log" start
}

# As the owner of a new database, who is no superuser.  Points libpq at it.
run_demo_script() {
    as_user psql -X -q -c 'CREATE ROLE demo LOGIN CREATEDB' -c 'CREATE DATABASE demo OWNER demo'
    export PGUSER=demo PGDATABASE=demo
    as_user psql -X -q --echo-all -v ON_ERROR_STOP=1 -P pager=off -f examples/demo.sql
}
