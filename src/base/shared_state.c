/*
 * shared_state.c
 *		Finds, makes and frees each database's shared memory.
 *
 * The shared area has a list of databases.  A database gets 128 kB for each family
 * of counters that it uses.  The registry lock protects the list, and every
 * DatabaseEntry but its state.  Nothing here outlives the server; horizon.c makes
 * that safe.
 */
#include "postgres.h"

#include "base/locks.h"
#include "base/quota.h"
#include "base/shared_area.h"
#include "base/shared_state.h"

/*
 * Raise this with any change to the shape or meaning of what is shared, locks included.
 * Installing the new library then needs a restart.  Version 1 is that of release 1.0.
 */
#define SHARED_VERSION 1

#define FAMILY_BYTES (COUNTERS_PER_FAMILY * sizeof(Counter))

typedef struct DatabaseEntry
{
	DatabaseState state;
	Oid database;
	dsa_pointer next;
	dsa_pointer families[COUNTER_FAMILIES];
} DatabaseEntry;

static Counter *attached_families[COUNTER_FAMILIES];
static SharedArea area;
static DatabaseEntry *my_entry;
static Annex *my_annex;

static DatabaseEntry *
find_my_entry(void)
{
	for (dsa_pointer next = *area.databases; DsaPointerIsValid(next);)
	{
		DatabaseEntry *entry = dsa_get_address(area.dsa, next);

		if (entry->database == MyDatabaseId)
			return entry;
		next = entry->next;
	}
	return NULL;
}

static void
sweep_dropped_databases(void)
{
	dsa_pointer *link = area.databases;

	while (DsaPointerIsValid(*link))
	{
		dsa_pointer pointer = *link;
		DatabaseEntry *entry = dsa_get_address(area.dsa, pointer);

		if (!database_is_gone(entry->database))
		{
			link = &entry->next;
			continue;
		}
		*link = entry->next;
		for (int family = 0; family < COUNTER_FAMILIES; family++)
			if (DsaPointerIsValid(entry->families[family]))
				dsa_free(area.dsa, entry->families[family]);
		dsa_free(area.dsa, pointer);
	}
}

static DatabaseEntry *
make_my_entry(void)
{
	dsa_pointer pointer = dsa_allocate0(area.dsa, sizeof(DatabaseEntry));
	DatabaseEntry *entry = dsa_get_address(area.dsa, pointer);

	SpinLockInit(&entry->state.mutex);
	pg_atomic_init_u64(&entry->state.horizon_version, 0);
	pg_atomic_init_u32(&entry->state.clock_watch.lag_logged, 0);
	entry->database = MyDatabaseId;
	entry->next = *area.databases;
	*area.databases = pointer;
	return entry;
}

/* This database's state, which is made if it has none. */
DatabaseState *
shared_state(void)
{
	if (my_entry != NULL)
		return &my_entry->state;

	lock_take(REGISTRY_LOCK);
	area = shared_area_attach(
		(SharedFormat){SHARED_VERSION, sizeof(DatabaseEntry), FAMILY_BYTES, sizeof(Annex)});
	my_annex = annex_attach(&area);
	my_entry = find_my_entry();
	if (my_entry == NULL)
	{
		sweep_dropped_databases();
		my_entry = make_my_entry();
	}
	lock_release(REGISTRY_LOCK);
	return &my_entry->state;
}

Annex *
shared_annex(void)
{
	(void) shared_state();
	return my_annex;
}

static dsa_pointer
make_family(void)
{
	dsa_pointer pointer = dsa_allocate(area.dsa, FAMILY_BYTES);
	Counter *counters = dsa_get_address(area.dsa, pointer);

	for (int slot = 0; slot < COUNTERS_PER_FAMILY; slot++)
	{
		pg_atomic_init_u64(&counters[slot].word, 0);
		pg_atomic_init_u64(&counters[slot].throttled, 0);
	}
	return pointer;
}

/* A family's counters; NULL if it has none and "create" is false. */
Counter *
shared_family(int family, bool create)
{
	if (attached_families[family] != NULL)
		return attached_families[family];

	(void) shared_state();
	lock_take(REGISTRY_LOCK);
	if (create && !DsaPointerIsValid(my_entry->families[family]))
	{
		quota_charge_family(my_annex, family);
		my_entry->families[family] = make_family();
	}
	attached_families[family] = dsa_get_address(area.dsa, my_entry->families[family]);
	lock_release(REGISTRY_LOCK);
	return attached_families[family];
}
