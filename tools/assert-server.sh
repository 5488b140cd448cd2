# shellcheck shell=bash
# A server that checks assertions, which no distribution ships.  It is built once, from
# the distribution's source package, and kept.

# shellcheck source=tools/packages.sh
source "$(dirname "${BASH_SOURCE[0]}")/packages.sh"

assert_server=${SERVERS:-/var/tmp/snowflake-pg}/assert

# The program's lists and caches are those in the current folder, and the system's stay as they are.
private_apt() {
    "$1" -qq -o Dir::Etc::SourceList="$PWD/sources.list" -o Dir::Etc::SourceParts=- \
        -o Dir::State::Lists="$PWD/lists" -o Dir::Cache="$PWD/cache" "${@:2}"
}

# Into the current folder.  A mirror may list a version that it does not serve.
download_postgres_source() {
    local package version
    package=postgresql-$(debian_postgres_version)
    mkdir -p lists/partial cache
    # shellcheck disable=SC2016 # these are apt's variables
    apt-get indextargets --no-release-info --format 'deb-src $(REPO_URI) $(RELEASE) $(COMPONENT)' \
        'Created-By: Packages' | sort -u >sources.list
    private_apt apt-get update || true # a third party's repository may have no sources
    for version in $(private_apt apt-cache showsrc --only-source "$package" | sed -n 's/^Version: //p' | sort -ruV); do
        private_apt apt-get source --download-only --only-source "$package=$version" && return
    done
    die "found no source package for $package"
}

# Only the .orig tarball will do.  Debian's patches fix the paths, so that "make install"
# would overwrite the packaged server whatever the prefix.  And only a server that was built
# outside its source lets an extension be built outside its own.
build_assert_server() {
    local part
    mkdir download source
    [ "$(id -u)" != 0 ] || chown _apt download
    (cd download && download_postgres_source)
    tar -C source --strip-components=1 -xf download/*.orig.tar.bz2

    # Tests set the clock back by years, and the checkpointer would then trip over the length of its own sleep.
    sed -i '/Assert(timeout >= 0 && timeout <= INT_MAX);/d' source/src/backend/storage/ipc/*.c
    mkdir objects
    cd objects || return
    ../source/configure --quiet --prefix="$assert_server" --enable-cassert --without-{icu,readline,zlib} CFLAGS=-O1
    make -s -j"$(getconf _NPROCESSORS_ONLN)"
    for part in . contrib/{amcheck,postgres_fdw,tcn,test_decoding}; do
        make -s -C "$part" install DESTDIR="$PWD/staged"
    done

    # For make test-core.
    cp -R ../source/src/test/regress "staged$assert_server"
    cp src/test/regress/*.so "staged$assert_server/regress"
    mv -T "staged$assert_server" "$assert_server"
}

need_assert_server_tools() {
    command -v apt-get >/dev/null || die "please install a server built with --enable-cassert in $assert_server"
    need bison 'command -v bison' flex 'command -v flex' bzip2 'command -v bzip2'
}

# The work is done beside the final place, so that a build which is cut short leaves no half of a server.
need_assert_server() (
    [ ! -x "$assert_server/bin/pg_config" ] || exit 0
    need_assert_server_tools

    echo "Building a server with assertions in $assert_server"
    unset COPT MAKEFLAGS MFLAGS MAKELEVEL
    umask 022 # test servers may run as another user
    mkdir -p "$(dirname "$assert_server")"
    work=$(mktemp -d "$assert_server.XXXXXX")
    trap 'rm -rf "$work"' EXIT
    trap 'exit 130' INT TERM HUP
    chmod 755 "$work" # apt downloads as a user of its own
    cd "$work" || exit
    build_assert_server
)
