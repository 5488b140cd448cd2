/*
 * catalog.c
 *		Reads the expression trees that any role can store in the catalogs.
 *
 * The server accepts trees that are too deep to walk, and large enough to use up a reader's
 * memory.  One role's table must not break a view for the others, so we take only small trees,
 * and whatever is in a larger one is unknown.  No lock is taken, and the object may vanish.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "utils/builtins.h"
#include "utils/syscache.h"

#include "planner/catalog.h"

#define MAX_TREE_BYTES 100000
#define MAX_TREE_DEPTH 50

/* Each node is in braces, and a backslash escapes those that are part of a name. */
static bool
is_shallow(const char *tree)
{
	int depth = 0;

	for (; *tree != '\0' && depth <= MAX_TREE_DEPTH; tree++)
	{
		if (*tree == '\\' && tree[1] != '\0')
			tree++;
		else if (*tree == '{')
			depth++;
		else if (*tree == '}')
			depth--;
	}
	return depth <= MAX_TREE_DEPTH;
}

/* The tree in a value of type pg_node_tree, or NULL if it is too large. */
Node *
catalog_tree(Datum stored)
{
	char *tree;

	if (toast_raw_datum_size(stored) > MAX_TREE_BYTES)
		return NULL;
	tree = TextDatumGetCString(stored);
	return is_shallow(tree) ? stringToNode(tree) : NULL;
}

/* The tree in a catalog's column.  NULL if there is none, or it is too large. */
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
	tree = isnull ? NULL : catalog_tree(stored);
	ReleaseSysCache(row);
	return tree;
}
