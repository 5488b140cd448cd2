/*
 * statement_memo.c
 *		Keeps settled_id() the same throughout a statement.
 *
 * A scan may call it for each row, and each partition calls it anew.  If it rose meanwhile, the
 * statement would return a row and leave out one with a smaller id.  Those calls, and any from a
 * STABLE function, share nothing but their snapshot, so that is the key.  A later snapshot may get
 * the same address, but we see to it that the next command has another number.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "generator/statement_memo.h"
#include "id/layout.h"

typedef struct Memo
{
	const SnapshotData *snapshot; /* may have been freed; NULL if the transaction has just one */
	CommandId command;
	TransactionId xmax;
	uint32 running;
	int64 by_tick[LAYOUT_TICK_SCALES];
} Memo;

/* This transaction's, by command.  Cursors and nested statements are open at the same time. */
static List *memos;

static void
forget_memos(void *unused)
{
	memos = NIL;
}

static Memo *
add_memo(Memo memo, int position, bool others_are_closed)
{
	static MemoryContextCallback at_end = {.func = forget_memos};
	MemoryContext previous = MemoryContextSwitchTo(TopTransactionContext);
	Memo *added = palloc(sizeof(Memo));

	if (memos == NIL)
		MemoryContextRegisterResetCallback(TopTransactionContext, &at_end);
	*added = memo;
	for (int scale = 0; scale < LAYOUT_TICK_SCALES; scale++)
		added->by_tick[scale] = MEMO_UNSET;
	if (others_are_closed)
	{
		list_free_deep(memos);
		memos = list_make1(added);
	}
	else
		memos = list_insert_nth(memos, position, added);
	MemoryContextSwitchTo(previous);
	return added;
}

/* A value for each length of tick.  A command is not new if another of its snapshots has asked. */
int64 *
statement_memo(bool *is_new_command)
{
	Snapshot active = GetActiveSnapshot();
	Memo key = {.xmax = active->xmax, .running = active->xcnt};
	int position;

	if (!IsolationUsesXactSnapshot())
	{
		key.snapshot = active;
		key.command = active->curcid;
	}
	*is_new_command = true;
	for (position = list_length(memos); position > 0; position--)
	{
		Memo *memo = list_nth(memos, position - 1);

		if (memo->command < key.command)
			break;
		if (memo->command > key.command)
			continue;
		if (memo->snapshot == key.snapshot && memo->xmax == key.xmax &&
			memo->running == key.running)
			return memo->by_tick;
		*is_new_command = false;
	}

	(void) GetCurrentCommandId(true);
	return add_memo(key, position, active->regd_count > 0 && ThereAreNoPriorRegisteredSnapshots())
		->by_tick;
}
