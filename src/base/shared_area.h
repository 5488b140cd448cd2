/*
 * shared_area.h
 *		The server's one area of shared memory for this extension.
 */
#ifndef SNOWFLAKE_SHARED_AREA_H
#define SNOWFLAKE_SHARED_AREA_H

#include "utils/dsa.h"

/* What a library takes the contents to be.  The sizes catch a version that was not raised. */
typedef struct SharedFormat
{
	uint32 version;
	uint32 database_bytes;
	uint32 family_bytes;
	uint32 annex_bytes;
} SharedFormat;

/* The registry lock protects the heads of the lists. */
typedef struct SharedArea
{
	dsa_area *dsa;
	dsa_pointer *databases; /* see shared_state.c */
	dsa_pointer *annexes;	/* see annex.c */
} SharedArea;

extern SharedArea shared_area_attach(SharedFormat format);
extern bool database_is_gone(Oid database);

#endif
