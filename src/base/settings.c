/*
 * settings.c
 *		The snowflake.* settings, which fail closed.
 *
 * Until the library is loaded, the server keeps any value from any role as an
 * unchecked placeholder.  On loading it drops a bad or unauthorised one with a
 * mere WARNING.  The setting may then fall to its default: a connection option
 * of snowflake.allowed_shards=all would replace the operator's list, be rejected,
 * and leave "all".  So each rejection is remembered, and while one stands no id
 * is generated.
 */
#include "postgres.h"

#include <limits.h>

#include "base/compat.h"
#include "base/settings.h"

/* A setting that guards the generator, and the placeholders that it rejected. */
typedef struct Guard
{
	const char *name;

	/* From SET.  It stands until the setting is next assigned. */
	char *rejected_set;

	/*
	 * From a file, ALTER DATABASE or ROLE, or the connection.  It has hidden every
	 * lesser source, so it stands until a value comes from one that is no less.
	 */
	char *rejected_default;
	GucSource rejected_source;
} Guard;

enum
{
	GUARD_SHARD,
	GUARD_ALLOWED_SHARDS,
	GUARD_BURST_WINDOW,
	GUARD_MAX_DRIFT,
	GUARD_COUNT
};

static Guard guards[GUARD_COUNT] = {
	[GUARD_SHARD] = {.name = "snowflake.shard"},
	[GUARD_ALLOWED_SHARDS] = {.name = "snowflake.allowed_shards"},
	[GUARD_BURST_WINDOW] = {.name = "snowflake.burst_window"},
	[GUARD_MAX_DRIFT] = {.name = "snowflake.max_drift"},
};

Settings settings = {.burst_window_ms = 1000, .max_drift_ms = -1, .enable_time_rewrite = true};

static char *shard_text;

static void
note_assignment(int guard)
{
	guards[guard].rejected_set = NULL;
	settings.version++;
}

/* Text, because an integer setting would round 1.5 and read 010 as octal. */
static bool
parse_shard_setting(const char *value, int32 *shard)
{
	Span text = span_trim(span_of(value));

	*shard = SHARD_UNSET;
	return text.length == 0 || shard_parse(text, shard);
}

static bool
check_shard(char **value, void **extra, GucSource source)
{
	int32 shard;

	if (parse_shard_setting(*value, &shard))
		return true;
	GUC_check_errdetail("A shard is a whole number from 0 to %d.", PG_INT32_MAX);
	return false;
}

static void
assign_shard(const char *value, void *extra)
{
	(void) parse_shard_setting(value, &settings.shard);
	note_assignment(GUARD_SHARD);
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
		GUC_check_errdetail("%s", problem.detail);
		GUC_check_errhint("%s", problem.hint);
		return false;
	}
	*extra = list;
	return true;
}

static void
assign_allowed_shards(const char *value, void *extra)
{
	settings.allowed_shards = extra;
	note_assignment(GUARD_ALLOWED_SHARDS);
}

static void
assign_burst_window(int value, void *extra)
{
	note_assignment(GUARD_BURST_WINDOW);
}

static void
assign_max_drift(int value, void *extra)
{
	note_assignment(GUARD_MAX_DRIFT);
}

static void
define_settings(void)
{
	DefineCustomStringVariable(guards[GUARD_SHARD].name,
							   "Sets the shard that current_shard() returns.", NULL, &shard_text,
							   "", PGC_SUSET, 0, check_shard, assign_shard, NULL);
	DefineCustomStringVariable(
		guards[GUARD_ALLOWED_SHARDS].name, "Sets the shards for which ids may be generated.",
		"\"all\", \"none\", or a list like \"0-511, 4096\".", &settings.allowed_shards_text, "all",
		PGC_SUSET, 0, check_allowed_shards, assign_allowed_shards, NULL);
	DefineCustomIntVariable(guards[GUARD_BURST_WINDOW].name,
							"Sets how far a burst of ids may borrow from coming ticks.", NULL,
							&settings.burst_window_ms, 1000, 0, INT_MAX, PGC_SUSET, GUC_UNIT_MS,
							NULL, assign_burst_window, NULL);
	DefineCustomIntVariable(guards[GUARD_MAX_DRIFT].name,
							"Refuses an id that would lead the clock by more than this.",
							"-1 turns the check off.", &settings.max_drift_ms, -1, -1, INT_MAX,
							PGC_SUSET, GUC_UNIT_MS, NULL, assign_max_drift, NULL);
	DefineCustomBoolVariable("snowflake.enable_time_rewrite",
							 "Enables planning comparisons on get_ts(id) as ranges of id.", NULL,
							 &settings.enable_time_rewrite, true, PGC_USERSET, GUC_EXPLAIN, NULL,
							 NULL, NULL);
}

/* A copy of a placeholder, which defining its setting will free. */
typedef struct Placeholder
{
	struct config_generic origin;
	char *set_value;
	char *default_value;
} Placeholder;

static char *
keep(const char *value)
{
	return value ? MemoryContextStrdup(TopMemoryContext, value) : NULL;
}

static Placeholder
copy_placeholder(const char *name)
{
	struct config_generic *found = compat_find_setting(name);
	const struct config_string *text = (const struct config_string *) found;

	if (found == NULL || !(found->flags & GUC_CUSTOM_PLACEHOLDER))
		return (Placeholder){0};
	return (Placeholder){
		.origin = *found,
		.set_value = found->source == PGC_S_SESSION ? keep(*text->variable) : NULL,
		.default_value = keep(text->reset_val),
	};
}

/* Comparing values would not do: the rejected "all" above equals what was adopted. */
static void
note_rejections(Guard *guard, const Placeholder *placeholder)
{
	if (placeholder->set_value != NULL &&
		!compat_setting_accepts(guard->name, placeholder->set_value, &placeholder->origin, false))
		guard->rejected_set = placeholder->set_value;

	if (placeholder->default_value != NULL &&
		!compat_setting_accepts(guard->name, placeholder->default_value, &placeholder->origin,
								true))
	{
		guard->rejected_default = placeholder->default_value;
		guard->rejected_source = placeholder->origin.reset_source;
	}
	settings.any_rejected |= guard->rejected_set != NULL || guard->rejected_default != NULL;
}

void
settings_init(void)
{
	Placeholder placeholders[GUARD_COUNT];

	for (int i = 0; i < GUARD_COUNT; i++)
		placeholders[i] = copy_placeholder(guards[i].name);
	define_settings();
	for (int i = 0; i < GUARD_COUNT; i++)
		note_rejections(&guards[i], &placeholders[i]);
	MarkGUCPrefixReserved("snowflake");
}

static const char *
standing_rejection(const Guard *guard)
{
	if (guard->rejected_set != NULL)
		return guard->rejected_set;
	if (guard->rejected_default != NULL &&
		compat_find_setting(guard->name)->source < guard->rejected_source)
		return guard->rejected_default;
	return NULL;
}

static void
check_guard(const Guard *guard)
{
	const char *value = standing_rejection(guard);

	if (value != NULL)
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("the value \"%s\" for %s was rejected", value, guard->name),
						errdetail("It is invalid, or the role that set it may not. No id is "
								  "generated without the intended setting."),
						errhint("Correct or remove it where it was set, and reconnect.")));
}

void
settings_check_rejected(void)
{
	for (int i = 0; i < GUARD_COUNT; i++)
		check_guard(&guards[i]);
}

int32
settings_current_shard(void)
{
	if (settings.any_rejected)
		check_guard(&guards[GUARD_SHARD]);
	if (settings.shard == SHARD_UNSET)
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("snowflake.shard is not set"),
						errhint("Give each server its own, in postgresql.conf or with "
								"ALTER DATABASE ... SET snowflake.shard.")));
	return settings.shard;
}
