/*
 * snowflake.c
 *		Module start-up.
 */
#include "postgres.h"

#include "base/compat.h"
#include "base/settings.h"
#include "base/watch.h"
#include "horizon/horizon.h"
#include "planner/hooks.h"

PG_MODULE_MAGIC;

void
_PG_init(void)
{
	settings_init();
	watch_init();
	horizon_init();
	planner_hooks_init();
}
