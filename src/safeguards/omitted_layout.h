/*
 * omitted_layout.h
 *		Refuses a call that omits its layout, where the default could be the wrong one.
 */
#ifndef SNOWFLAKE_OMITTED_LAYOUT_H
#define SNOWFLAKE_OMITTED_LAYOUT_H

#include "nodes/pathnodes.h"

extern void omitted_layout_check_source(PlannerInfo *root, const RangeTblEntry *entry);

#endif
