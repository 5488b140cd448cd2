/*
 * snowflake.c
 *		Module start-up.
 */
#include "postgres.h"

#include "base/compat.h"
#include "base/settings.h"
#include "horizon/horizon.h"
#include "planner/key_check.h"
#include "planner/time_rewrite.h"

PG_MODULE_MAGIC;

void
_PG_init(void)
{
	settings_init();
	horizon_init();
	time_rewrite_init();
	key_check_init();
}
