/*
 * id_tree.c
 *		Taking a search for an id through a table's partitions and children.
 *
 * Where they are ranges of the id, only those that can hold the result are opened.  To lock all
 * would take longer than the search, and with a few connections fill the server's lock table.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_opfamily.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "partitioning/partbounds.h"
#include "partitioning/partdesc.h"
#include "utils/lsyscache.h"
#include "utils/partcache.h"
#include "utils/rel.h"

#include "base/id_tree.h"
#include "base/id_types.h"

static bool
has_ranges_of_id(Relation table, const char *column)
{
	PartitionKey key = RelationGetPartitionKey(table);

	return key != NULL && key->strategy == PARTITION_STRATEGY_RANGE && key->partnatts == 1 &&
		   key->partattrs[0] == get_attnum(RelationGetRelid(table), column) &&
		   key->partopfamily[0] == INTEGER_BTREE_FAM_OID && key->partopcintype[0] == INT8OID;
}

/* The number of the range that has the id, counting those between partitions too. */
static int
range_of(Relation table, PartitionBoundInfo bounds, int64 id)
{
	PartitionKey key = RelationGetPartitionKey(table);
	bool is_equal;

	return 1 + partition_range_datum_bsearch(key->partsupfunc, key->partcollation, bounds, 1,
											 &(Datum){Int64GetDatum(id)}, &is_equal);
}

/* In the order of the search, but for the DEFAULT partition, which may have ids between any two. */
static List *
partitions_in_range(Relation table, const IdScan *search, Oid *default_partition)
{
	PartitionDesc partitions = RelationGetPartitionDesc(table, false);
	PartitionBoundInfo bounds = partitions->boundinfo;
	List *found = NIL;
	int first;
	int last;

	if (partitions->nparts == 0)
		return NIL;
	first = range_of(table, bounds, search->low);
	last = range_of(table, bounds, search->high);
	for (int step = 0; step <= last - first; step++)
	{
		int index = bounds->indexes[search->wants_least ? first + step : last - step];

		if (index >= 0)
			found = lappend_oid(found, partitions->oids[index]);
		else if (partition_bound_has_default(bounds))
			*default_partition = partitions->oids[bounds->default_index];
	}
	return found;
}

/* What it opens stays locked.  Returns whether this part of the tree has an id that is sought. */
static bool
scan_branch(IdScan *search, Oid relid, IdVisitor visit, void *argument)
{
	Relation table = try_relation_open(relid, AccessShareLock);
	IdScan branch = *search;
	Oid default_partition = InvalidOid;
	bool is_ordered;
	List *children;
	ListCell *cell;

	check_stack_depth();
	if (table == NULL)
		return false;
	branch.found = false;
	is_ordered = has_ranges_of_id(table, search->column);
	children = is_ordered ? partitions_in_range(table, search, &default_partition)
						  : find_inheritance_children(relid, NoLock);
	if (table->rd_rel->relkind != RELKIND_PARTITIONED_TABLE)
		visit(&branch, table, argument);
	relation_close(table, NoLock);

	foreach (cell, children)
		if (scan_branch(&branch, lfirst_oid(cell), visit, argument) && is_ordered)
			break;
	if (OidIsValid(default_partition))
		(void) scan_branch(&branch, default_partition, visit, argument);
	list_free(children);

	if (branch.found)
		id_scan_note(search, branch.id);
	return branch.found;
}

void
id_tree_scan(IdScan *search, Oid table, IdVisitor visit, void *argument)
{
	(void) scan_branch(search, table, visit, argument);
}
