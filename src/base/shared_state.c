/*
 * shared_state.c
 *		Finds, makes and frees each database's shared memory.
 *
 * All of it is dynamic, so the library needs no preload.  A small named registry
 * leads to one DSA area with a list of databases.  A database gets 128 kB for each
 * family of counters that it uses, and there are only COUNTER_FAMILIES of those.
 * The registry lock protects the registry and every DatabaseEntry but its state.
 * Nothing here outlives the server; horizon.c makes that safe.
 */
#include "postgres.h"

#include "storage/lwlock.h"
#include "storage/procarray.h"
#include "utils/dsa.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "base/compat.h"
#include "base/locks.h"
#include "base/shared_state.h"

typedef struct Registry
{
	int tranche;
	bool has_area;
	dsa_handle area;
	dsa_pointer databases; /* the first DatabaseEntry */
} Registry;

typedef struct DatabaseEntry
{
	DatabaseState state;
	Oid database;
	dsa_pointer next;
	dsa_pointer families[COUNTER_FAMILIES];
} DatabaseEntry;

static Counter *attached_families[COUNTER_FAMILIES];
static dsa_area *area;
static DatabaseEntry *my_entry;

static Registry *
attach_registry(void)
{
	bool found;
	Registry *registry = compat_named_shared_memory("snowflake", sizeof(Registry), &found);
	MemoryContext previous;

	if (!found)
		*registry = (Registry){.tranche = LWLockNewTrancheId()};
	if (area != NULL)
		return registry; /* an earlier attempt got this far */

	previous = MemoryContextSwitchTo(TopMemoryContext);
	LWLockRegisterTranche(registry->tranche, "snowflake");
	area = registry->has_area ? dsa_attach(registry->area) : dsa_create(registry->tranche);
	dsa_pin_mapping(area);
	MemoryContextSwitchTo(previous);

	if (!registry->has_area)
	{
		dsa_pin(area);
		registry->area = dsa_get_handle(area);
		registry->has_area = true;
	}
	return registry;
}

static DatabaseEntry *
find_my_entry(const Registry *registry)
{
	for (dsa_pointer next = registry->databases; DsaPointerIsValid(next);)
	{
		DatabaseEntry *entry = dsa_get_address(area, next);

		if (entry->database == MyDatabaseId)
			return entry;
		next = entry->next;
	}
	return NULL;
}

/*
 * Our view of pg_database may lag behind a database that was just created, so
 * also make sure that nobody is connected to it.  If it does exist after all,
 * freeing its state costs no more than a restart would.
 */
static bool
database_is_gone(Oid database)
{
	return !SearchSysCacheExists1(DATABASEOID, ObjectIdGetDatum(database)) &&
		   CountDBBackends(database) == 0;
}

static void
sweep_dropped_databases(Registry *registry)
{
	dsa_pointer *link = &registry->databases;

	while (DsaPointerIsValid(*link))
	{
		dsa_pointer pointer = *link;
		DatabaseEntry *entry = dsa_get_address(area, pointer);

		if (!database_is_gone(entry->database))
		{
			link = &entry->next;
			continue;
		}
		*link = entry->next;
		for (int family = 0; family < COUNTER_FAMILIES; family++)
			if (DsaPointerIsValid(entry->families[family]))
				dsa_free(area, entry->families[family]);
		dsa_free(area, pointer);
	}
}

static DatabaseEntry *
make_my_entry(Registry *registry)
{
	dsa_pointer pointer = dsa_allocate0(area, sizeof(DatabaseEntry));
	DatabaseEntry *entry = dsa_get_address(area, pointer);

	SpinLockInit(&entry->state.mutex);
	pg_atomic_init_u64(&entry->state.horizon_version, 0);
	pg_atomic_init_u32(&entry->state.clock_watch.lag_logged, 0);
	entry->database = MyDatabaseId;
	entry->next = registry->databases;
	registry->databases = pointer;
	return entry;
}

/* This database's state, which is made if it has none. */
DatabaseState *
shared_state(void)
{
	Registry *registry;

	if (my_entry != NULL)
		return &my_entry->state;

	lock_take(REGISTRY_LOCK);
	registry = attach_registry();
	my_entry = find_my_entry(registry);
	if (my_entry == NULL)
	{
		sweep_dropped_databases(registry);
		my_entry = make_my_entry(registry);
	}
	lock_release(REGISTRY_LOCK);
	return &my_entry->state;
}

static dsa_pointer
make_family(void)
{
	dsa_pointer pointer = dsa_allocate(area, COUNTERS_PER_FAMILY * sizeof(Counter));
	Counter *counters = dsa_get_address(area, pointer);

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
		my_entry->families[family] = make_family();
	attached_families[family] = dsa_get_address(area, my_entry->families[family]);
	lock_release(REGISTRY_LOCK);
	return attached_families[family];
}
