/*
 * key_check.c
 *		Checking a foreign key again without planning a query on another role's table.
 *
 * After ALTER COLUMN TYPE, the server checks each foreign key with a join of both tables,
 * and planning that runs the code of both owners as the one who alters.  But it first asks
 * whether that role may read them.  Told no, it checks row by row as an INSERT does, and
 * only the referenced table's owner plans anything.  That is slower, so we say no only
 * where a table's owner would gain rights.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_class.h"
#include "executor/executor.h"
#include "utils/syscache.h"

#include "base/compat.h"
#include "planner/key_check.h"

static ExecutorCheckPerms_hook_type previous_hook;
static int statements_under_way;

static bool
owner_would_gain(Oid table)
{
	HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(table));
	Oid owner;

	if (!HeapTupleIsValid(row))
		return false;
	owner = ((Form_pg_class) GETSTRUCT(row))->relowner;
	ReleaseSysCache(row);
	return !has_privs_of_role(owner, GetUserId());
}

/* The check of a foreign key is the only caller that takes no for an answer. */
static bool
may_read(List *tables, COMPAT_PERMISSIONS(List *permissions) bool must_succeed)
{
	ListCell *cell;

	if (statements_under_way > 0 && !must_succeed)
		foreach (cell, tables)
			if (owner_would_gain(lfirst_node(RangeTblEntry, cell)->relid))
				return false;
	return previous_hook == NULL ||
		   previous_hook(tables, COMPAT_PERMISSIONS(permissions) must_succeed);
}

void
key_check_init(void)
{
	previous_hook = ExecutorCheckPerms_hook;
	ExecutorCheckPerms_hook = may_read;
}

/* SPI_execute_plan(), for a statement that may check foreign keys. */
int
key_check_execute_safely(SPIPlanPtr plan)
{
	int status;

	statements_under_way++;
	PG_TRY();
	{
		status = SPI_execute_plan(plan, NULL, NULL, false, 0);
	}
	PG_FINALLY();
	{
		statements_under_way--;
	}
	PG_END_TRY();
	return status;
}
