/*
 * layouts_in_use.h
 *		The layouts that a column's DEFAULT or a bound schema has.
 */
#ifndef SNOWFLAKE_LAYOUTS_IN_USE_H
#define SNOWFLAKE_LAYOUTS_IN_USE_H

#include "base/shared_layouts.h"

extern LayoutsInUse layouts_in_use(void);
extern bool layouts_in_use_note(Oid catalog, Oid object);

#endif
