/*
 * shared_area.c
 *		Finds or makes the area, and refuses one that is in another format.
 *
 * All of it is dynamic, so the library needs no preload.  That also means that
 * installing a new library leaves connections on the old one, over the same memory.
 * Two small named pieces lead to the area: the Registry, which is all that 1.0
 * knows, and the Label, which says what format the contents are in.
 */
#include "postgres.h"

#include "storage/procarray.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "base/compat.h"
#include "base/shared_area.h"

#define TRANCHE_NAME "snowflake"
#define VERSION_UNDECIDED 0

/* Every release must be able to read these two, so neither may ever change. */
typedef struct Registry
{
	int tranche;
	bool has_area;
	dsa_handle area;
	dsa_pointer databases;
} Registry;

typedef struct Label
{
	SharedFormat format;
	dsa_pointer annexes;
} Label;

static dsa_area *
attach_dsa(Registry *registry)
{
	static dsa_area *attached; /* a process can attach only once */
	MemoryContext previous;

	if (attached != NULL)
		return attached;

	previous = MemoryContextSwitchTo(TopMemoryContext);
	compat_name_tranche(registry->tranche, TRANCHE_NAME);
	attached = registry->has_area ? dsa_attach(registry->area) : dsa_create(registry->tranche);
	dsa_pin_mapping(attached);
	MemoryContextSwitchTo(previous);

	if (!registry->has_area)
	{
		dsa_pin(attached);
		registry->area = dsa_get_handle(attached);
		registry->has_area = true;
	}
	return attached;
}

/* Only 1.0 leaves an area without a label.  These are its 64-bit sizes; it has no annex. */
static SharedFormat
unlabelled_format(uint32 annex_bytes)
{
	return (SharedFormat){1, 784, 131072, annex_bytes};
}

static char *
describe_format(const SharedFormat *format)
{
	return psprintf("%u.%u.%u.%u", format->version, format->database_bytes, format->family_bytes,
					format->annex_bytes);
}

static void
check_format(const SharedFormat *found, const SharedFormat *wanted)
{
	if (memcmp(found, wanted, sizeof(SharedFormat)) != 0)
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("restart required: another version of the snowflake library is in use"),
				 errdetail("Its shared memory has format %s, and this library needs %s.",
						   describe_format(found), describe_format(wanted)),
				 errhint("Restart the server. Connections that loaded the other library can go on "
						 "generating until then.")));
}

/* The caller holds the registry lock. */
SharedArea
shared_area_attach(SharedFormat format)
{
	bool found;
	Label *label = compat_named_shared_memory("snowflake label", sizeof(Label), &found);
	Registry *registry;

	if (!found)
		*label = (Label){.format.version = VERSION_UNDECIDED};

	registry = compat_named_shared_memory("snowflake", sizeof(Registry), &found);
	if (!found)
		*registry = (Registry){.tranche = compat_new_tranche(TRANCHE_NAME)};

	if (label->format.version == VERSION_UNDECIDED)
		label->format = registry->has_area ? unlabelled_format(format.annex_bytes) : format;
	check_format(&label->format, &format);
	return (SharedArea){attach_dsa(registry), &registry->databases, &label->annexes};
}

/*
 * May what is kept for the database be freed?  Our view of pg_database may lag behind
 * a database that was just created, so also make sure that nobody is connected to it.
 * If it does exist after all, freeing its state costs no more than a restart would.
 */
bool
database_is_gone(Oid database)
{
	return !SearchSysCacheExists1(DATABASEOID, ObjectIdGetDatum(database)) &&
		   CountDBBackends(database) == 0;
}
