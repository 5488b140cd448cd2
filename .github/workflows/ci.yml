name: CI

on: [push, pull_request]

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # the tests of updating build the earlier releases

      - name: Install PostgreSQL with apt
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update
          sudo apt-get install --yes --no-install-recommends postgresql-16 postgresql-server-dev-16
          echo PG_CONFIG=/usr/lib/postgresql/16/bin/pg_config >>"$GITHUB_ENV"

      - name: Install PostgreSQL with Homebrew
        if: runner.os == 'macOS'
        run: |
          brew install postgresql@18
          echo "PG_CONFIG=$(brew --prefix postgresql@18)/bin/pg_config" >>"$GITHUB_ENV"

      - run: make
      - run: sudo make install PG_CONFIG="$PG_CONFIG"
      - run: make installcheck EXTRA_REGRESS_OPTS=--temp-instance="$RUNNER_TEMP/instance"
      - if: failure() && hashFiles('regression.diffs') != ''
        run: cat regression.diffs

      # These need Linux's libfaketime and Debian's packages.
      - if: runner.os == 'Linux'
        run: make test-all test-packages
      - if: failure() && hashFiles('build/log/*') != ''
        uses: actions/upload-artifact@v5
        with:
          name: logs-${{ matrix.os }}
          path: build/log

  assertions:
    runs-on: ubuntu-24.04
    container: debian:12 # the server is built from Debian's source package
    timeout-minutes: 20
    steps:
      - run: apt-get update && apt-get install --yes --no-install-recommends ca-certificates git make
      - uses: actions/checkout@v5
      - run: make test-assertions

  lint:
    runs-on: ubuntu-24.04
    container: debian:12 # other versions of clang-format lay the code out differently
    timeout-minutes: 20
    steps:
      # Without git, the checkout is an archive, which .gitattributes strips of the tests and tools.
      - run: apt-get update && apt-get install --yes --no-install-recommends ca-certificates git make
      - uses: actions/checkout@v5
      - uses: mamba-org/setup-micromamba@v2
      - run: make lint
