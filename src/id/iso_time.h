/*
 * iso_time.h
 *		ISO 8601 text for an epoch.
 */
#ifndef SNOWFLAKE_ISO_TIME_H
#define SNOWFLAKE_ISO_TIME_H

#include "id/parsing.h"

#define ISO_TIME_SIZE sizeof("9999-12-31T23:59:59.999Z")

extern bool iso_time_parse(Span text, int64_t *time_ms);
extern void iso_time_print(int64_t time_ms, char out[ISO_TIME_SIZE]);

#endif
