# shellcheck shell=bash
# Runs TAP tests in a sandbox that has the extension installed.

# shellcheck source=tools/sandbox.sh
source "$(dirname "${BASH_SOURCE[0]}")/sandbox.sh"

# Not every build of the server ships these, and any build's will do.
find_tap_modules() {
    local folder
    for folder in "$(dirname "$("$PG_CONFIG" --pgxs)")/../test/perl" \
        /usr/lib/postgresql/*/lib/pgxs/src/test/perl; do
        [ ! -f "$folder/PostgreSQL/Test/Cluster.pm" ] || { echo "$folder" && return; }
    done
    return 1
}

find_libfaketime() {
    local file
    for file in /usr/lib{,64,/*}/{,lib}faketime/libfaketime.so.1 /usr/local/lib/faketime/libfaketime.so.1; do
        [ ! -f "$file" ] || { echo "$file" && return; }
    done
    return 1
}

need_test_tools() {
    [ "$(uname)" = Linux ] || die 'these tests need Linux; make installcheck runs anywhere'
    need_postgres
    need perl 'perl -MTAP::Harness -e1' libipc-run-perl 'perl -MIPC::Run -e1' libfaketime find_libfaketime
    if ! find_tap_modules >/dev/null; then
        can_install || die "please install PostgreSQL's TAP modules (PostgreSQL::Test::Cluster)"
        refresh_package_lists
        install_debian_postgres "$(debian_postgres_version)"
    fi
}

# run_tap FILE ...: ends with "N passed, N failed", and keeps the logs of a failure.
run_tap() {
    local status=0
    hand_over
    as_user env PG_CONFIG="$PG_CONFIG" TESTDIR="$PWD" LIBFAKETIME="$(find_libfaketime)" \
        PG_REGRESS="$(dirname "$("$PG_CONFIG" --pgxs)")/../test/regress/pg_regress" \
        PERL5LIB="$PWD/test/lib:$(find_tap_modules)" TMPDIR="$sandbox" TZ=UTC \
        PG_TEST_TIMEOUT_DEFAULT="${PG_TEST_TIMEOUT_DEFAULT:-90}" \
        TESTDATADIR="$PWD/tmp_check" TESTLOGDIR="$PWD/tmp_check/log" \
        perl test/harness.pl "$@" || status=$?
    if [ $status != 0 ] && [ -d tmp_check/log ]; then
        rm -rf "$top/build/log"
        mkdir -p "$top/build"
        cp -R tmp_check/log "$top/build/log"
        echo "The logs are in build/log." >&2
    fi
    return $status
}
