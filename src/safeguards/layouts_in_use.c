/*
 * layouts_in_use.c
 *		The layouts that a column's DEFAULT or a bound schema has.
 *
 * Reading every DEFAULT would cost each new connection more, the more tables there are.  Nor can
 * DDL keep a list, since it may run where the library is not loaded, or on the primary.  But new
 * objects get rising OIDs.  So shared memory has one witness for each layout, and the OID up to
 * which the catalogs have been read.  A connection makes sure of the witnesses, and reads only the
 * newer rows.  It reads all if a witness is gone, or an object was replaced under its old OID.
 *
 * Temporary tables count only in their own session: any role may make one.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/namespace.h"
#include "catalog/pg_attrdef.h"
#include "catalog/pg_type.h"
#include "storage/lock.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "base/catalog_scan.h"
#include "base/compat.h"
#include "base/own_relations.h"
#include "base/shared_state.h"
#include "id/layout_text.h"
#include "planner/own_calls.h"
#include "safeguards/column_layouts.h"
#include "safeguards/layouts_in_use.h"

PG_FUNCTION_INFO_V1(snowflake_layouts_in_use);

/* Each of these catalogs has the OID first. */
#define OID_COLUMN 1
#define ROW_OID(row) (*(Oid *) GETSTRUCT(row))

typedef enum Source
{
	COLUMN_DEFAULTS,
	DOMAIN_DEFAULTS,
	FUNCTIONS,
	SOURCE_COUNT
} Source;

static const struct
{
	Oid catalog;
	Oid index;
	AttrNumber expression;
} sources[SOURCE_COUNT] = {
	[COLUMN_DEFAULTS] = {AttrDefaultRelationId, AttrDefaultOidIndexId, Anum_pg_attrdef_adbin},
	[DOMAIN_DEFAULTS] = {TypeRelationId, TypeOidIndexId, Anum_pg_type_typdefaultbin},
	[FUNCTIONS] = {ProcedureRelationId, ProcedureOidIndexId, Anum_pg_proc_prosqlbody},
};

/* What we found last.  If that took in a transaction's own rows, it is good only within it. */
static LayoutsInUse latest;
static TransactionId private_to;

static CatalogScan
scan_source(Source source, Oid first, Oid last, Snapshot snapshot)
{
	return catalog_scan_between(sources[source].catalog, sources[source].index, OID_COLUMN, first,
								last, snapshot);
}

static const Layout *
layout_in(Source source, const CatalogScan *scan)
{
	return generated_layout(stored_tree_in(scan, sources[source].expression));
}

/* A schema is bound by its next_id(). */
static bool
may_bind_layout(Source source, HeapTuple row)
{
	Form_pg_proc function = (Form_pg_proc) GETSTRUCT(row);

	return source != FUNCTIONS || (strcmp(NameStr(function->proname), "next_id") == 0 &&
								   function->pronargs == function->pronargdefaults);
}

static bool
is_temporary(Source source, HeapTuple row)
{
	if (source == FUNCTIONS)
		return isAnyTempNamespace(((Form_pg_proc) GETSTRUCT(row))->pronamespace);
	if (source == DOMAIN_DEFAULTS)
		return isAnyTempNamespace(((Form_pg_type) GETSTRUCT(row))->typnamespace);
	return isAnyTempNamespace(get_rel_namespace(((Form_pg_attrdef) GETSTRUCT(row))->adrelid));
}

static bool
wants_witness(const LayoutsInUse *known, const Layout *layout)
{
	int others = 0;

	for (int i = 0; i < known->count; i++)
	{
		if (layout_equal(&known->witnesses[i].layout, layout))
			return false;
		others += !layout_equal(&known->witnesses[i].layout, layout_default);
	}
	return others < MAX_OTHER_LAYOUTS || layout_equal(layout, layout_default);
}

static void
read_rows(LayoutsInUse *known, Source source, CatalogScan scan, bool with_temporary)
{
	MemoryContext for_row =
		AllocSetContextCreate(CurrentMemoryContext, "snowflake row", ALLOCSET_DEFAULT_SIZES);

	while (catalog_next(&scan))
	{
		MemoryContext previous = MemoryContextSwitchTo(for_row);
		const Layout *layout = may_bind_layout(source, scan.row) ? layout_in(source, &scan) : NULL;

		if (layout != NULL && wants_witness(known, layout) &&
			(with_temporary || !is_temporary(source, scan.row)))
			known->witnesses[known->count++] = (Witness){
				*layout, source, ROW_OID(scan.row),
				source == COLUMN_DEFAULTS ? ((Form_pg_attrdef) GETSTRUCT(scan.row))->adrelid : 0};
		MemoryContextSwitchTo(previous);
		MemoryContextReset(for_row);
		CHECK_FOR_INTERRUPTS();
	}
	MemoryContextDelete(for_row);
}

static bool
witnesses_hold(const LayoutsInUse *known, Snapshot snapshot)
{
	for (int i = 0; i < known->count; i++)
	{
		const Witness *witness = &known->witnesses[i];
		LayoutsInUse found = {0};

		read_rows(&found, witness->source,
				  scan_source(witness->source, witness->object, witness->object, snapshot), false);
		if (found.count == 0 || !layout_equal(&found.witnesses[0].layout, &witness->layout))
			return false;
	}
	return true;
}

/* Whoever has drawn an OID for a row holds this lock until the row is there. */
static bool
is_being_written(Source source)
{
	LOCKTAG catalog;
	int writers;

	SET_LOCKTAG_RELATION(catalog, MyDatabaseId, sources[source].catalog);
	(void) GetLockConflicts(&catalog, ShareLock, &writers);
	return writers > 0;
}

/* False if the snapshot may lack the row, and yet it may count later. */
static bool
is_settled(HeapTupleHeader row, Snapshot snapshot)
{
	TransactionId maker = HeapTupleHeaderGetXmin(row);

	if (!TransactionIdIsCurrentTransactionId(maker))
		return !XidInMVCCSnapshot(maker, snapshot) &&
			   !TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetRawXmax(row));
	private_to = GetTopTransactionId();
	return HeapTupleHeaderGetCmin(row) < snapshot->curcid;
}

/* The OID up to which all rows are settled. */
static Oid
settled_oid(const LayoutsInUse *known, Snapshot snapshot)
{
	Oid highest = known->read_to;
	Oid limit = OID_MAX;

	for (Source source = 0; source < SOURCE_COUNT; source++)
	{
		CatalogScan scan;

		if (is_being_written(source))
			limit = known->read_to;
		scan = scan_source(source, known->read_to + 1, OID_MAX, SnapshotAny);
		while (catalog_next(&scan))
		{
			Oid object = ROW_OID(scan.row);

			if (!is_settled(scan.row->t_data, snapshot))
				limit = Min(limit, object - 1);
			if (object < known->next_oid)
				highest = Max(highest, object);
		}
	}
	return Min(highest, limit);
}

static void
catch_up(LayoutsInUse *known)
{
	Oid next_oid = compat_next_oid();
	Snapshot snapshot = RegisterSnapshot(GetCatalogSnapshot(AttrDefaultRelationId));
	Oid last = next_oid;

	if (known->read_to == InvalidOid || next_oid < known->next_oid ||
		!witnesses_hold(known, snapshot))
	{
		*known =
			(LayoutsInUse){.generation = known->generation, .read_to = FirstNormalObjectId - 1};
		last = OID_MAX;
	}
	known->next_oid = next_oid;
	for (Source source = 0; source < SOURCE_COUNT; source++)
		read_rows(known, source, scan_source(source, known->read_to + 1, last, snapshot), false);
	known->read_to = settled_oid(known, snapshot);
	UnregisterSnapshot(snapshot);
}

static LayoutsInUse
starting_point(void)
{
	DatabaseState *state = shared_state();
	LayoutsInUse shared;

	SpinLockAcquire(&state->mutex);
	shared = *shared_layouts();
	SpinLockRelease(&state->mutex);

	if (private_to != GetTopTransactionIdIfAny() || latest.generation != shared.generation)
		private_to = InvalidTransactionId;
	return TransactionIdIsValid(private_to) ? latest : shared;
}

static LayoutsInUse
permanent_layouts(void)
{
	/* The locks under which shared memory is made do not keep a query's workers apart. */
	bool is_shared = !IsInParallelMode() && shared_state_is_ours();
	LayoutsInUse known = is_shared ? starting_point() : (LayoutsInUse){0};

	catch_up(&known);
	latest = known;
	if (!is_shared || TransactionIdIsValid(private_to))
		return known;

	SpinLockAcquire(&shared_state()->mutex);
	if (shared_layouts()->generation == known.generation)
		*shared_layouts() = known;
	SpinLockRelease(&shared_state()->mutex);
	return known;
}

static void
add_temporary_layouts(LayoutsInUse *known)
{
	Oid schema;
	Oid toast_schema;
	ListCell *cell;

	GetTempNamespaceState(&schema, &toast_schema);
	if (!OidIsValid(schema))
		return;
	foreach (cell, schema_members(schema))
	{
		const ObjectAddress *member = lfirst(cell);

		if (member->classId == RelationRelationId)
			read_rows(known, COLUMN_DEFAULTS,
					  catalog_scan(AttrDefaultRelationId, AttrDefaultIndexId,
								   Anum_pg_attrdef_adrelid, member->objectId),
					  true);
	}
}

LayoutsInUse
layouts_in_use(void)
{
	static LayoutsInUse cached;
	static uint64 cached_version;
	uint64 version = definitions_version;

	if (cached_version != version)
	{
		LayoutsInUse found = permanent_layouts();

		add_temporary_layouts(&found);
		cached = found;
		cached_version = version;
	}
	return cached;
}

/*
 * Has the function or type that was just written a layout?  If nobody knows of that one, all must
 * read afresh.  Its row is not settled until the commit, and so holds read_to back meanwhile.
 */
bool
layouts_in_use_note(Oid catalog, Oid object)
{
	Source source = catalog == ProcedureRelationId ? FUNCTIONS : DOMAIN_DEFAULTS;
	CatalogScan scan = scan_source(source, object, object, SnapshotSelf);
	const Layout *layout = NULL;
	LayoutsInUse known;

	while (catalog_next(&scan))
	{
		/* No DEFAULT calls a function that is new, rather than replaced. */
		if (!(scan.row->t_data->t_infomask & HEAP_UPDATED) && !may_bind_layout(source, scan.row))
			continue;
		if ((layout = layout_in(source, &scan)) == NULL && source == FUNCTIONS)
			layout = layout_in_source(scan.row);
	}
	if (layout == NULL || !shared_state_is_ours())
		return layout != NULL;
	known = starting_point();
	if (wants_witness(&known, layout))
	{
		SpinLockAcquire(&shared_state()->mutex);
		*shared_layouts() = (LayoutsInUse){.generation = shared_layouts()->generation + 1};
		SpinLockRelease(&shared_state()->mutex);
	}
	return true;
}

Datum
snowflake_layouts_in_use(PG_FUNCTION_ARGS)
{
	LayoutsInUse known = layouts_in_use();
	Oid type = get_element_type(get_func_rettype(fcinfo->flinfo->fn_oid));
	Datum layouts[lengthof(known.witnesses)];

	for (int i = 0; i < known.count; i++)
		layouts[i] = PointerGetDatum(&known.witnesses[i].layout);
	PG_RETURN_ARRAYTYPE_P(
		construct_array(layouts, known.count, type, sizeof(Layout), false, TYPALIGN_DOUBLE));
}
