/*
 * quota.c
 *		Limits the shared memory that one role can make the server set aside.
 *
 * Counters last until the server stops, and any role can ask for a family of them.
 * Each family is charged to the role that first needed it.  The limit is for a role,
 * and not for the database, so that nobody can use up what another role needs.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "base/quota.h"

/* Twice as many as all the presets need together. */
#define FAMILIES_PER_ROLE 12

/* The caller holds the registry lock, and is about to make the family. */
void
quota_charge_family(Annex *annex, int family)
{
	int charged = 0;

	if (superuser())
		return;
	for (int other = 0; other < COUNTER_FAMILIES; other++)
		charged += annex->payers[other] == GetUserId();
	if (charged >= FAMILIES_PER_ROLE)
		ereport(
			ERROR,
			(errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			 errmsg("role \"%s\" has generated ids in too many kinds of layout",
					GetUserNameFromId(GetUserId(), false)),
			 errdetail("Until the server restarts, a role can add counters to a database for %d "
					   "combinations of tick and sequence width.",
					   FAMILIES_PER_ROLE),
			 errhint("Have another role generate the first id in this layout.")));
	annex->payers[family] = GetUserId();
}
