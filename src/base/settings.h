/*
 * settings.h
 *		The snowflake.* settings.
 */
#ifndef SNOWFLAKE_SETTINGS_H
#define SNOWFLAKE_SETTINGS_H

#include "id/shard_list.h"

typedef struct Settings
{
	int32 shard; /* NO_SHARD if unset */
	const ShardList *allowed_shards;
	char *allowed_shards_text;
	int burst_window_ms;
	int max_drift_ms; /* negative if off */
	bool enable_time_rewrite;

	uint32 version; /* rises with each setting that the generator obeys, to outdate its shortcut */
} Settings;

/* Only settings.c writes to it. */
extern Settings settings;

extern void settings_init(void);
extern void settings_check_guards(void);
extern void settings_check_shard(void);
extern int settings_failover_margin_ms(void);
extern bool settings_rejects(const char *name, const char *value);

#endif
