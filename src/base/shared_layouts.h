/*
 * shared_layouts.h
 *		What a database's connections know of its layouts; see safeguards/layouts_in_use.c.
 */
#ifndef SNOWFLAKE_SHARED_LAYOUTS_H
#define SNOWFLAKE_SHARED_LAYOUTS_H

#include "id/layout.h"

/* The default layout is always listed if it is in use.  Of the others, this many are enough. */
#define MAX_OTHER_LAYOUTS 7

/* A row of a catalog which shows that a layout is in use. */
typedef struct Witness
{
	Layout layout;
	int source; /* which catalog */
	Oid object;
	Oid table; /* if the object is a column's DEFAULT */
} Witness;

typedef struct LayoutsInUse
{
	uint64 generation; /* rises when a row that has been read may have been replaced */
	Oid read_to;	   /* the rows with OIDs up to this are accounted for */
	Oid next_oid;	   /* the server's at that time, to notice that it has wrapped around */
	int count;
	Witness witnesses[MAX_OTHER_LAYOUTS + 1];
} LayoutsInUse;

/* Under the mutex of shared_state(). */
extern LayoutsInUse *shared_layouts(void);

#endif
