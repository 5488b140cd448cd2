EXTENSION = snowflake
MODULE_big = snowflake
OBJS = $(patsubst $(top)%.c,%.o,$(sort $(wildcard $(top)src/*.c $(top)src/*/*.c)))
DATA = $(patsubst $(top)%,%,$(wildcard $(top)sql/extension/updates/*.sql))
DATA_built = build/snowflake--1.2.sql build/snowflake--1.1--1.2.sql
REGRESS = $(filter-out $(REGRESS_SKIP), setup generate copy decode layouts omitted_layout id_text id_str controls shard_ops \
	time_rewrite time_queries time_differential partitions \
	bind_schema bound_layout adopt adopt_checks id_at columns health claims leases catalog)
REGRESS_OPTS = --load-extension=snowflake --encoding=UTF8 --no-locale
EXTRA_CLEAN = build
PG_CPPFLAGS = -I$(top)src

top := $(dir $(firstword $(MAKEFILE_LIST)))

# These work on a private copy of the server, and install one if there is none.
TOOLS = demo test test-all test-model test-pglogical test-patroni test-citus test-partman test-pg-cron \
	test-timescaledb test-clients test-assertions test-core test-sanitizers test-packages test-platforms \
	soak fuzz bench lint dist deb
.PHONY: $(TOOLS)

ifneq ($(filter-out $(TOOLS),$(or $(MAKECMDGOALS),all)),)
PG_CONFIG ?= pg_config

# JIT gains nothing from inlining this library, so do not ask for clang.
override with_llvm = no

PGXS := $(shell $(PG_CONFIG) --pgxs)
ifeq ($(wildcard $(PGXS)),)
$(error PostgreSQL's server development files were not found. Install them or set PG_CONFIG; "make demo" and "make test" install them for you on Debian and Ubuntu)
endif
include $(PGXS)

# The headers of 14 and 15 declare tree walkers in a way that C23 rejects.
ifneq ($(filter 14 15,$(MAJORVERSION)),)
override CFLAGS += -std=gnu11
endif

# Before PostgreSQL 16, another library's symbols could otherwise stand in for ours.
ifeq ($(PORTNAME),linux)
SHLIB_LINK += -Wl,-Bsymbolic
endif

# For a build outside this folder.
$(shell mkdir -p $(sort $(dir $(OBJS))))

$(OBJS): $(wildcard $(top)src/*/*.h)

vpath %.in $(top)sql/extension $(top)sql/extension/updates

build/%.sql: %.in $(shell find $(top)sql/extension -name '*.sql') $(top)tools/script.awk
	@mkdir -p build
	awk -f $(top)tools/script.awk $< >$@
endif

$(TOOLS):
	@test -f $(top)tools/$@ || { echo 'make $@ needs a git clone: the zip leaves its files out' >&2; exit 1; }
	@$(if $(PG_CONFIG),PG_CONFIG='$(PG_CONFIG)') $(top)tools/$@
