/*
 * annex.c
 *		Finds, makes and frees each database's annex.
 *
 * The annexes have a list of their own, so that a database's entry can keep the size
 * that 1.0 gives it, and both libraries can serve one database.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "base/annex.h"

static void
sweep_dropped_databases(const SharedArea *area)
{
	dsa_pointer *link = area->annexes;

	while (DsaPointerIsValid(*link))
	{
		dsa_pointer pointer = *link;
		Annex *annex = dsa_get_address(area->dsa, pointer);

		if (!database_is_gone(annex->database))
		{
			link = &annex->next;
			continue;
		}
		*link = annex->next;
		dsa_free(area->dsa, pointer);
	}
}

/* This database's, which is made if it has none.  The caller holds the registry lock. */
Annex *
annex_attach(const SharedArea *area)
{
	dsa_pointer pointer;
	Annex *annex;

	for (pointer = *area->annexes; DsaPointerIsValid(pointer); pointer = annex->next)
	{
		annex = dsa_get_address(area->dsa, pointer);
		if (annex->database == MyDatabaseId)
			return annex;
	}

	sweep_dropped_databases(area);
	pointer = dsa_allocate(area->dsa, sizeof(Annex));
	annex = dsa_get_address(area->dsa, pointer);
	*annex = (Annex){.database = MyDatabaseId, .next = *area->annexes};
	*area->annexes = pointer;
	return annex;
}
