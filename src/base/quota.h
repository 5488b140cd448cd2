/*
 * quota.h
 *		Limits the shared memory that one role can make the server set aside.
 */
#ifndef SNOWFLAKE_QUOTA_H
#define SNOWFLAKE_QUOTA_H

#include "base/annex.h"

extern void quota_charge_family(Annex *annex, int family);

#endif
