/*
 * settings.h
 *		The snowflake.* settings.
 */
#ifndef SNOWFLAKE_SETTINGS_H
#define SNOWFLAKE_SETTINGS_H

#include "pure/shard_list.h"

#define SHARD_UNSET (-1)

typedef struct Settings
{
	int32 shard;
	const ShardList *allowed_shards;
	char *allowed_shards_text;
	int burst_window_ms;
	int max_drift_ms; /* negative if off */
	int failover_margin_ms;
	bool enable_time_rewrite;

	uint32 version; /* changes when any of the guards is assigned */
} Settings;

/* Only settings.c writes to it. */
extern Settings settings;

extern void settings_init(void);
extern void settings_check_guards(void);
extern int32 settings_current_shard(void);

#endif
