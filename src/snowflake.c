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
#include "planner/key_check.h"

PG_MODULE_MAGIC;

void
_PG_init(void)
{
	settings_init();
	watch_init();
	horizon_init();
	key_check_init();
	planner_hooks_init();
}
