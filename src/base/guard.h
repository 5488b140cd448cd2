/*
 * guard.h
 *		A setting that fails closed.
 */
#ifndef SNOWFLAKE_GUARD_H
#define SNOWFLAKE_GUARD_H

#include "utils/guc.h"

typedef struct Guard
{
	const char *name;
	bool (*is_valid)(const char *value);
	const char *stand_in; /* a valid value, to take the place of a rejected one */

	/* The rest belongs to guard.c. */
	const struct config_generic *setting;
	const char *rejected_set;	  /* from SET */
	const char *rejected_default; /* from a file, ALTER DATABASE or ROLE, or the connection */
	GucSource wanted_source;
	GucSource wanted_reset_source;
	bool lost; /* the server failed to apply even a good value */
} Guard;

/* Call these in turn, and define the setting between the first two. */
extern void guard_screen_placeholder(Guard *guard);
extern void guard_find_setting(Guard *guard);
extern void guard_check(const Guard *guard);

extern bool guard_has_failed(const Guard *guard); /* would guard_check() raise an error? */

#endif
