/*
 * guard.c
 *		Keeps a setting from falling to its default when the library is loaded.
 *
 * Until then, the server keeps any value from any role as an unchecked placeholder.
 * On loading it would drop a bad or unauthorised one with a mere WARNING: a connection
 * option of snowflake.allowed_shards=all would hide the operator's list, be dropped,
 * and leave "all".  So we first swap each such value for a marked stand-in, and no id
 * is generated while a stand-in is in force.  The server treats it like any value, so
 * it lasts just as long as the rejected one would have: to a ROLLBACK, RESET or reload.
 */
#include "postgres.h"

#include "base/compat.h"
#include "base/errors.h"
#include "base/guard.h"

/* The mark.  The server records who set each value, and nobody else sets ours like this. */
#define STAND_IN_CONTEXT PGC_INTERNAL

static void
report_rejected(int level, const Guard *guard, const char *value)
{
	ereport(level,
			(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			 errmsg("the value \"%s\" for %s was rejected", abbreviate(value), guard->name),
			 errdetail("It is invalid, or the role that set it may not. No id is generated without "
					   "the intended setting."),
			 errhint("Correct or remove it where it was set.")));
}

/* Screen one of the placeholder's values.  Nothing frees one that has been swapped out. */
static void
screen(Guard *guard, char **value, GucContext *context, Oid role, GucSource source)
{
	if (*value == NULL ||
		(compat_may_set_superuser_setting(guard->name, *context, role) && guard->is_valid(*value)))
		return;

	if (source == PGC_S_SESSION)
		guard->rejected_set = *value;
	else
		guard->rejected_default = *value;
	*value = compat_setting_strdup(guard->stand_in);
	*context = STAND_IN_CONTEXT;
}

void
guard_screen_placeholder(Guard *guard)
{
	struct config_generic *found = compat_find_setting(guard->name);
	struct config_string *placeholder;

	if (found == NULL || !(found->flags & GUC_CUSTOM_PLACEHOLDER))
		return;
	placeholder = compat_string_setting(found);
	guard->wanted_source = found->source;
	guard->wanted_reset_source = found->reset_source;

	/* The value for RESET, those that ending a transaction may bring back, and the present one. */
	screen(guard, &placeholder->reset_val, &found->reset_scontext,
		   compat_setter(found->reset_srole), found->reset_source);
	for (GucStack *level = found->stack; level != NULL; level = level->prev)
	{
		screen(guard, &level->prior.val.stringval, &level->scontext, compat_setter(level->srole),
			   level->source);
		if (level->state == GUC_SET_LOCAL)
			screen(guard, &level->masked.val.stringval, &level->masked_scontext,
				   compat_setter(level->masked_srole), PGC_S_SESSION);
	}
	screen(guard, placeholder->variable, &found->scontext, compat_setter(found->srole),
		   found->source);
}

/* The rejected value whose stand-in is in force, or NULL. */
static const char *
standing_rejection(const Guard *guard)
{
	if (guard->setting->scontext != STAND_IN_CONTEXT || guard->setting->source == PGC_S_DEFAULT)
		return NULL;
	return guard->setting->source == PGC_S_SESSION ? guard->rejected_set : guard->rejected_default;
}

void
guard_find_setting(Guard *guard)
{
	guard->setting = compat_find_setting(guard->name);
	guard->lost = guard->setting->source < guard->wanted_source ||
				  guard->setting->reset_source < guard->wanted_reset_source;
	if (standing_rejection(guard) != NULL)
		report_rejected(WARNING, guard, standing_rejection(guard));
}

bool
guard_has_failed(const Guard *guard)
{
	return guard->lost || standing_rejection(guard) != NULL;
}

void
guard_check(const Guard *guard)
{
	if (guard->lost)
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("%s could not be applied when the library was loaded", guard->name),
				 errhint("Reconnect. Adding snowflake to session_preload_libraries keeps this "
						 "from happening.")));
	if (standing_rejection(guard) != NULL)
		report_rejected(ERROR, guard, standing_rejection(guard));
}
