/*
 * settings.c
 *		Defines the snowflake.* settings, and guards those that the generator obeys.
 *
 * Until the library is loaded, the server keeps any value from any role as an unchecked
 * placeholder.  On loading it would drop a bad or unauthorised one with a mere WARNING: a
 * connection option of snowflake.allowed_shards=all would hide the operator's list, be dropped,
 * and leave "all".  So we first swap each such value for a marked stand-in, and no id is
 * generated while a stand-in is in force.  The server treats it like any value, so it lasts
 * just as long as the rejected one would have: to a ROLLBACK, RESET or reload.
 */
#include "postgres.h"

#include <limits.h>

#include "base/compat.h"
#include "base/errors.h"
#include "base/settings.h"

/* The library may first be loaded in parallel mode, and has to take their values then. */
#define SETTING_FLAGS GUC_ALLOW_IN_PARALLEL

#define MAX_DRIFT_OFF (-1)
#define MAX_DRIFT_DEFAULT 86400000 /* a day */

/* Marks a stand-in.  The server records who set each value, and nobody else sets ours so. */
#define STAND_IN_CONTEXT PGC_INTERNAL

/* A setting that fails closed. */
typedef struct Guard
{
	const char *name;
	bool (*is_valid)(const char *value);
	const char *stand_in; /* a valid value, to take the place of a rejected one */

	/* Filled in when the library is loaded. */
	const struct config_generic *setting;
	const char *rejected_set;	  /* from SET */
	const char *rejected_default; /* from a file, ALTER DATABASE or ROLE, or the connection */
	GucSource wanted_source;
	GucSource wanted_reset_source;
	bool lost; /* the server failed to apply even a good value */
} Guard;

Settings settings = {
	.burst_window_ms = 1000, .max_drift_ms = MAX_DRIFT_DEFAULT, .enable_time_rewrite = true};

static char *shard_text;
static int failover_margin_ms = 5000;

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

static void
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

static void
guard_find_setting(Guard *guard)
{
	guard->setting = compat_find_setting(guard->name);
	guard->lost = guard->setting->source < guard->wanted_source ||
				  guard->setting->reset_source < guard->wanted_reset_source;
	if (standing_rejection(guard) != NULL)
		report_rejected(WARNING, guard, standing_rejection(guard));
}

static void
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

/* Text, because an integer setting would round 1.5 and read 010 as octal. */
static bool
parse_shard_setting(const char *value, int32 *shard)
{
	Span text = span_trim(span_of(value));

	*shard = NO_SHARD;
	return text.length == 0 || shard_parse(text, shard);
}

static bool
is_valid_shard(const char *value)
{
	int32 shard;

	return parse_shard_setting(value, &shard);
}

static bool
check_shard(char **value, void **extra, GucSource source)
{
	if (is_valid_shard(*value))
		return true;
	GUC_check_errdetail("A shard is a whole number from 0 to %d.", PG_INT32_MAX);
	return false;
}

static void
assign_shard(const char *value, void *extra)
{
	(void) parse_shard_setting(value, &settings.shard);
	settings.version++;
}

static bool
is_valid_shard_list(const char *value)
{
	ShardList *list = palloc(shard_list_size(span_of(value)));
	Problem problem;
	bool valid = shard_list_parse(span_of(value), list, &problem);

	pfree(list);
	return valid;
}

static bool
check_allowed_shards(char **value, void **extra, GucSource source)
{
	ShardList *list = guc_malloc(LOG, shard_list_size(span_of(*value)));
	Problem problem;

	if (list == NULL)
		return false;
	if (!shard_list_parse(span_of(*value), list, &problem))
	{
		guc_free(list);
		if (problem.kind == PROBLEM_TOO_LONG)
		{
			GUC_check_errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED);
			GUC_check_errmsg("snowflake.allowed_shards is too long");
		}
		else
			GUC_check_errhint("%s", problem.hint);
		GUC_check_errdetail("%s", problem.detail);
		return false;
	}
	*extra = list;
	return true;
}

static void
assign_allowed_shards(const char *value, void *extra)
{
	settings.allowed_shards = extra;
	settings.version++;
}

static bool
is_duration_from(const char *value, int min_ms)
{
	int duration_ms;

	return parse_int(value, &duration_ms, GUC_UNIT_MS, NULL) && duration_ms >= min_ms;
}

static bool
is_valid_duration(const char *value)
{
	return is_duration_from(value, 0);
}

static bool
is_valid_max_drift(const char *value)
{
	return is_duration_from(value, MAX_DRIFT_OFF);
}

static void
assign_duration(int value, void *extra)
{
	settings.version++;
}

enum
{
	GUARD_SHARD,
	GUARD_ALLOWED_SHARDS,
	GUARD_BURST_WINDOW,
	GUARD_MAX_DRIFT,
	GUARD_FAILOVER_MARGIN,
	GUARD_COUNT
};

static Guard guards[GUARD_COUNT] = {
	[GUARD_SHARD] = {"snowflake.shard", is_valid_shard, .stand_in = ""},
	[GUARD_ALLOWED_SHARDS] = {"snowflake.allowed_shards", is_valid_shard_list, .stand_in = "none"},
	[GUARD_BURST_WINDOW] = {"snowflake.burst_window", is_valid_duration, .stand_in = "0"},
	[GUARD_MAX_DRIFT] = {"snowflake.max_drift", is_valid_max_drift, .stand_in = "0"},
	[GUARD_FAILOVER_MARGIN] = {"snowflake.failover_margin", is_valid_duration, .stand_in = "0"},
};

static void
define_settings(void)
{
	DefineCustomStringVariable(guards[GUARD_SHARD].name,
							   "Sets the shard that current_shard() returns.", NULL, &shard_text,
							   "", PGC_SUSET, SETTING_FLAGS, check_shard, assign_shard, NULL);
	DefineCustomStringVariable(
		guards[GUARD_ALLOWED_SHARDS].name, "Sets the shards for which ids may be generated.",
		"\"all\", \"none\", or a list like \"0-511, 4096\".", &settings.allowed_shards_text, "all",
		PGC_SUSET, SETTING_FLAGS, check_allowed_shards, assign_allowed_shards, NULL);
	DefineCustomIntVariable(guards[GUARD_BURST_WINDOW].name,
							"Sets how far a burst of ids may borrow from coming ticks.", NULL,
							&settings.burst_window_ms, 1000, 0, INT_MAX, PGC_SUSET,
							SETTING_FLAGS | GUC_UNIT_MS, NULL, assign_duration, NULL);
	DefineCustomIntVariable(
		guards[GUARD_MAX_DRIFT].name, "Refuses an id that would lead the clock by more than this.",
		"-1 turns the check off.", &settings.max_drift_ms, MAX_DRIFT_DEFAULT, MAX_DRIFT_OFF,
		INT_MAX, PGC_SUSET, SETTING_FLAGS | GUC_UNIT_MS, NULL, assign_duration, NULL);
	DefineCustomIntVariable(
		guards[GUARD_FAILOVER_MARGIN].name,
		"Sets how far ids skip ahead after a promotion or a point-in-time restore.", NULL,
		&failover_margin_ms, 5000, 0, INT_MAX, PGC_SUSET, SETTING_FLAGS | GUC_UNIT_MS, NULL,
		assign_duration, NULL);
	DefineCustomBoolVariable("snowflake.enable_time_rewrite",
							 "Enables planning queries on get_ts(id) and get_shard(id) through id.",
							 NULL, &settings.enable_time_rewrite, true, PGC_USERSET,
							 SETTING_FLAGS | GUC_EXPLAIN, NULL, NULL, NULL);
}

void
settings_init(void)
{
	for (int i = 0; i < GUARD_COUNT; i++)
		guard_screen_placeholder(&guards[i]);
	define_settings();
	for (int i = 0; i < GUARD_COUNT; i++)
		guard_find_setting(&guards[i]);
	MarkGUCPrefixReserved("snowflake");
}

void
settings_check_guards(void)
{
	for (int i = 0; i < GUARD_COUNT; i++)
		guard_check(&guards[i]);
}

void
settings_check_shard(void)
{
	guard_check(&guards[GUARD_SHARD]);
}

/* The margin is applied once for the whole database, so a stand-in must never be read for it. */
int
settings_failover_margin_ms(void)
{
	guard_check(&guards[GUARD_FAILOVER_MARGIN]);
	return failover_margin_ms;
}

/* Is it a guard that would reject the value?  With NULL, has it rejected the one it was given? */
bool
settings_rejects(const char *name, const char *value)
{
	for (int i = 0; i < GUARD_COUNT; i++)
		if (pg_strcasecmp(name, guards[i].name) == 0)
			return value == NULL ? guards[i].lost || standing_rejection(&guards[i]) != NULL
								 : !guards[i].is_valid(value);
	return false;
}
