/*
 * shared_state.c
 *		Finds, makes and frees each database's shared memory.
 *
 * A small named Registry leads to one dynamic area, which has a list of databases.  So the library
 * needs no preload; with one, both begin in memory that it reserves.  A database gets 128 kB for
 * each family of counters that it uses.  The registry lock protects the list, and each entry's
 * families.  A step that fails for lack of memory leaves what the next call can go on from.
 * Nothing here outlives the server; horizon.c makes that safe.
 */
#include "postgres.h"

#include "storage/ipc.h"
#include "storage/procarray.h"
#include "utils/dsa.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "base/compat.h"
#include "base/locks.h"
#include "base/shared_layouts.h"
#include "base/shared_settling.h"
#include "base/shared_state.h"

/* Raise this in each release, so that no two of them share memory. */
#define SHARED_VERSION 2

#define TRANCHE_NAME "snowflake"

/* Twice as many as all the presets need together. */
#define FAMILIES_PER_ROLE 12

/* For about 50 families, in any databases.  More come from dynamic memory. */
#define RESERVED_AREA_BYTES ((size_t) 8 * 1024 * 1024)
#define RESERVED_BYTES (MAXALIGN(sizeof(Registry)) + RESERVED_AREA_BYTES)

/* Every release asks for memory of this size, and 1.0 and 1.1 read it.  So it never changes. */
typedef struct Registry
{
	int tranche;
	bool has_area;
	dsa_handle area;
	dsa_pointer databases;
} Registry;

typedef struct DatabaseEntry
{
	DatabaseState state;
	LayoutsInUse layouts;
	Oid database;
	dsa_pointer next;
	dsa_pointer families[COUNTER_FAMILIES];
	Oid payers[COUNTER_FAMILIES]; /* the role that first needed each, unless a superuser did */
								  /* A Settling follows. */
} DatabaseEntry;

static Registry *reserved; /* NULL without a preload; the area follows it */
static void (*next_request_hook)(void);
static shmem_startup_hook_type next_startup_hook;

static dsa_area *area;
static DatabaseEntry *my_entry;
static Counter *attached_families[COUNTER_FAMILIES];

static void
reserve_memory(void)
{
	if (next_request_hook != NULL)
		next_request_hook();
	RequestAddinShmemSpace(RESERVED_BYTES);
}

static void
take_reserved_memory(void)
{
	bool found;

	if (next_startup_hook != NULL)
		next_startup_hook();
	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	reserved = ShmemInitStruct("snowflake reserved", RESERVED_BYTES, &found);
	if (!found)
		*reserved = (Registry){0};
	LWLockRelease(AddinShmemInitLock);
}

void
shared_state_init(void)
{
	if (!process_shared_preload_libraries_in_progress)
		return;
	compat_hook_memory_request(reserve_memory, next_request_hook);
	next_startup_hook = shmem_startup_hook;
	shmem_startup_hook = take_reserved_memory;
}

/* The server's own error has the cause, but does not say who asked. */
static void
explain_shortage(void *remedy)
{
	errcontext("while getting shared memory for extension \"snowflake\"");
	errhint("%s", (const char *) remedy);
}

#define DYNAMIC_REMEDY \
	"Try again when the system has shared memory to spare. With snowflake in " \
	"shared_preload_libraries, the server reserves some."
#define SLACK_REMEDY \
	"The server's spare shared memory is used up, as by a lock table that overflowed. Restart " \
	"it, with snowflake in shared_preload_libraries so that this cannot happen again."

static void *
named_memory(const char *name, bool *found)
{
	ErrorContextCallback context = {error_context_stack, explain_shortage,
									COMPAT_NAMED_MEMORY_IS_DYNAMIC ? DYNAMIC_REMEDY : SLACK_REMEDY};
	void *memory;

	error_context_stack = &context;
	memory = compat_named_shared_memory(name, sizeof(Registry), found);
	error_context_stack = context.previous;
	return memory;
}

static dsa_pointer
allocate_zeroed(size_t bytes)
{
	ErrorContextCallback context = {error_context_stack, explain_shortage, DYNAMIC_REMEDY};
	dsa_pointer pointer;

	error_context_stack = &context;
	pointer = dsa_allocate0(area, bytes);
	error_context_stack = context.previous;
	return pointer;
}

static dsa_area *
open_area(const Registry *registry)
{
	ErrorContextCallback context = {error_context_stack, explain_shortage, DYNAMIC_REMEDY};
	dsa_area *opened;

	if (reserved != NULL)
	{
		char *place = (char *) reserved + MAXALIGN(sizeof(Registry));

		opened = registry->has_area
					 ? dsa_attach_in_place(place, NULL)
					 : dsa_create_in_place(place, RESERVED_AREA_BYTES, registry->tranche, NULL);
		on_shmem_exit(dsa_on_shmem_exit_release_in_place, PointerGetDatum(place));
		return opened;
	}
	error_context_stack = &context;
	opened = registry->has_area ? dsa_attach(registry->area) : dsa_create(registry->tranche);
	error_context_stack = context.previous;
	return opened;
}

/*
 * A connection keeps the library that it has loaded, so after an installation two releases can
 * meet.  With counters of their own they would repeat each other's ids, so only the first to get
 * here serves the server, until it stops.  That is the one which creates the memory named
 * "snowflake".  Releases 1.0 and 1.1 take that for their Registry, and so we fill it in with an
 * area that they fail to attach to.  A preloaded library is that of every connection.
 */
static bool
claim_server(void)
{
	bool is_taken;
	Registry *claim;

	lock_take(LIBRARY_LOCK);
	claim = named_memory("snowflake", &is_taken);
	if (!is_taken)
		*claim = (Registry){.has_area = true, .area = (dsa_handle) DSM_HANDLE_INVALID};
	lock_release(LIBRARY_LOCK);
	return !is_taken;
}

/* NULL if another release serves the server.  The size in the name catches a version not raised. */
static Registry *
attach_registry(void)
{
	char *name = psprintf("snowflake %d.%zu", SHARED_VERSION, sizeof(DatabaseEntry));
	bool found = true;
	Registry *registry = reserved != NULL ? reserved : named_memory(name, &found);
	MemoryContext previous;

	if (!found)
		*registry = (Registry){0};
	if (registry->tranche == 0)
	{
		if (reserved == NULL && !claim_server())
			return NULL;
		registry->tranche = compat_new_tranche(TRANCHE_NAME);
	}
	if (area != NULL)
		return registry; /* an attempt that failed later on has attached, which is possible once */

	previous = MemoryContextSwitchTo(TopMemoryContext);
	compat_name_tranche(registry->tranche, TRANCHE_NAME);
	area = open_area(registry);
	dsa_pin_mapping(area);
	MemoryContextSwitchTo(previous);

	if (!registry->has_area)
	{
		dsa_pin(area);
		if (reserved == NULL)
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
 * Our view of pg_database may lag behind a database that was just created, so also make sure
 * that nobody is connected to it.  If it does exist after all, freeing its state costs no more
 * than a restart would.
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

static void
init_settling(Settling *settling)
{
	for (int scale = 0; scale < LAYOUT_TICK_SCALES; scale++)
	{
		pg_atomic_init_u64(&settling->by_tick[scale].stored_ms, 0);
		pg_atomic_init_u64(&settling->by_tick[scale].closed_ms, 0);
		pg_atomic_init_u64(&settling->by_tick[scale].closed_at_us, 0);
		SpinLockInit(&settling->by_tick[scale].mutex);
	}
	for (int i = 0; i < settling_hold_count(); i++)
	{
		pg_atomic_init_u64(&settling->holds[i].from_ms, 0);
		pg_atomic_init_u64(&settling->holds[i].since_ms, 0);
		pg_atomic_init_u64(&settling->holds[i].since_us, 0);
		pg_atomic_init_u64(&settling->holds[i].xid, 0);
	}
}

static DatabaseEntry *
make_my_entry(Registry *registry)
{
	dsa_pointer pointer = allocate_zeroed(sizeof(DatabaseEntry) + sizeof(Settling) +
										  settling_hold_count() * sizeof(Hold));
	DatabaseEntry *entry = dsa_get_address(area, pointer);

	init_settling((Settling *) (entry + 1));
	SpinLockInit(&entry->state.mutex);
	pg_atomic_init_u64(&entry->state.horizon_version, 0);
	pg_atomic_init_u32(&entry->state.lag_logged, 0);
	entry->database = MyDatabaseId;
	entry->next = registry->databases;
	registry->databases = pointer;
	return entry;
}

/* Makes this database's state if it has none.  False if another release serves the server. */
bool
shared_state_is_ours(void)
{
	Registry *registry;

	if (my_entry != NULL)
		return true;

	lock_take(REGISTRY_LOCK);
	registry = attach_registry();
	if (registry != NULL && (my_entry = find_my_entry(registry)) == NULL)
	{
		sweep_dropped_databases(registry);
		my_entry = make_my_entry(registry);
	}
	lock_release(REGISTRY_LOCK);
	return my_entry != NULL;
}

DatabaseState *
shared_state(void)
{
	if (!shared_state_is_ours())
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("restart required: another version of the snowflake library is in use"),
				 errhint("Restart the server. Connections that loaded the other library can go on "
						 "generating until then.")));
	return &my_entry->state;
}

LayoutsInUse *
shared_layouts(void)
{
	Assert(my_entry != NULL);
	return &my_entry->layouts;
}

Settling *
shared_settling(void)
{
	(void) shared_state();
	return (Settling *) (my_entry + 1);
}

/*
 * Counters last until the server stops, and any role can ask for a family of them.  The limit
 * is for a role, and not for the database, so that nobody can use up what another role needs.
 */
static void
check_may_add_family(Oid role)
{
	int charged = 0;

	for (int family = 0; family < COUNTER_FAMILIES; family++)
		charged += my_entry->payers[family] == role;
	if (OidIsValid(role) && charged >= FAMILIES_PER_ROLE)
		ereport(ERROR,
				(errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				 errmsg("role \"%s\" has generated ids in too many kinds of layout",
						GetUserNameFromId(role, false)),
				 errdetail("Until the server restarts, a role can add counters to a database for "
						   "%d combinations of tick and sequence width.",
						   FAMILIES_PER_ROLE),
				 errhint("Have another role generate the first id in this layout.")));
}

static dsa_pointer
make_family(void)
{
	dsa_pointer pointer = allocate_zeroed(COUNTERS_PER_FAMILY * sizeof(Counter));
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
	{
		Oid payer = superuser() ? InvalidOid : GetUserId();

		check_may_add_family(payer);
		my_entry->families[family] = make_family();
		my_entry->payers[family] = payer;
	}
	attached_families[family] = dsa_get_address(area, my_entry->families[family]);
	lock_release(REGISTRY_LOCK);
	return attached_families[family];
}

/* For a family that has no counters: the error that some role would get in adding them. */
void
shared_family_rehearse(void)
{
	(void) shared_state();
	lock_take(REGISTRY_LOCK);
	for (int family = 0; family < COUNTER_FAMILIES; family++)
		if (SearchSysCacheExists1(AUTHOID, ObjectIdGetDatum(my_entry->payers[family])))
			check_may_add_family(my_entry->payers[family]);
	dsa_free(area, make_family());
	lock_release(REGISTRY_LOCK);
}
