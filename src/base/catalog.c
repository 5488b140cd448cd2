/*
 * catalog.c
 *		Catalog look-ups that take no lock on the object, and let it vanish.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/syscache.h"

#include "base/catalog.h"

/* The tree in a pg_node_tree column, as it is stored.  NULL if there is none. */
Node *
catalog_node(int cache, Oid object, AttrNumber column)
{
	HeapTuple row = SearchSysCache1(cache, ObjectIdGetDatum(object));
	bool isnull;
	Datum stored;
	Node *tree;

	if (!HeapTupleIsValid(row))
		return NULL;
	stored = SysCacheGetAttr(cache, row, column, &isnull);
	tree = isnull ? NULL : stringToNode(TextDatumGetCString(stored));
	ReleaseSysCache(row);
	return tree;
}
