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

typedef struct Charge
{
	Oid database;
	Oid role;
	dsa_pointer next;
} Charge;

/* Forgets the charges of dropped databases on the way. */
static int
count_my_charges(const SharedArea *area)
{
	dsa_pointer *link = area->charges;
	int count = 0;

	while (DsaPointerIsValid(*link))
	{
		dsa_pointer pointer = *link;
		Charge *charge = dsa_get_address(area->dsa, pointer);

		if (database_is_gone(charge->database))
		{
			*link = charge->next;
			dsa_free(area->dsa, pointer);
			continue;
		}
		count += charge->database == MyDatabaseId && charge->role == GetUserId();
		link = &charge->next;
	}
	return count;
}

/* The caller holds the registry lock, and is about to make a family. */
void
quota_charge_family(const SharedArea *area)
{
	dsa_pointer pointer;

	if (superuser())
		return;
	if (count_my_charges(area) >= FAMILIES_PER_ROLE)
		ereport(
			ERROR,
			(errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			 errmsg("role \"%s\" has generated ids in too many kinds of layout",
					GetUserNameFromId(GetUserId(), false)),
			 errdetail("Until the server restarts, a role can add counters to a database for %d "
					   "combinations of tick and sequence width.",
					   FAMILIES_PER_ROLE),
			 errhint("Have another role generate the first id in this layout.")));

	pointer = dsa_allocate(area->dsa, sizeof(Charge));
	*(Charge *) dsa_get_address(area->dsa, pointer) =
		(Charge){MyDatabaseId, GetUserId(), *area->charges};
	*area->charges = pointer;
}
