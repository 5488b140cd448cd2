/*
 * id_at.c
 *		snowflake_id_at(): ids for rows from the past.
 *
 * Three things keep such an id apart from all others:
 *
 *	- from the table's rows: its index is read, in id_target.c;
 *	- from those that next_id() will return: the tick is sealed first, see horizon_seal();
 *	- from those that we have returned, and that are not stored yet: a transaction remembers its
 *	  own, and transactions take turns on a table.  No ordinary write takes that lock.
 *
 * Of a tick, we know only the least and the greatest sequence that is taken, and count all between
 * as taken.  So two probes of the index tell all about it, however many rows it has.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/resowner.h"

#include "admin/id_target.h"
#include "base/locks.h"
#include "base/sql_values.h"
#include "generator/generator.h"
#include "generator/holds.h"
#include "safeguards/column_layouts.h"
#include "safeguards/counted_rows.h"

/* It lasts to the end of the transaction, and no output is held under it: next_id() needs none. */
#define TURN_LOCK(table) lock_tag(LOCKTAG_ADVISORY, MyDatabaseId, 4, table)

/* The value of snowflake_internal.omitted_shard(). */
#define OMITTED_SHARD PG_INT64_MIN

/* How long an id from next_id() is taken to be on its way to the table. */
#define UNSTORED_MS 1000

PG_FUNCTION_INFO_V1(snowflake_id_at);

/* A tick of one shard. */
typedef struct Tick
{
	int64 first_id;
	int32 least; /* of the sequences that are taken; above "greatest" if none is */
	int32 greatest;
	uint32 skip;	/* so many ticks, from this one on, have no room */
	uint32 reading; /* the one in which the table was last read for it */
	char status;
} Tick;

static inline uint32
hash_id(int64 id)
{
	return murmurhash32((uint32) id ^ murmurhash32((uint32) (id >> 32)));
}

#define SH_PREFIX ticks
#define SH_ELEMENT_TYPE Tick
#define SH_KEY_TYPE int64
#define SH_KEY first_id
#define SH_HASH_KEY(table, id) hash_id(id)
#define SH_EQUAL(table, a, b) ((a) == (b))
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

/* What a transaction knows of one pair of arguments "table" and "column". */
typedef struct Backfill
{
	struct Backfill *next;
	Oid table;
	char *column;
	Oid root;
	AttrNumber root_column;
	ticks_hash *ticks; /* shared with any other that has the same two */
	Oid turn;		   /* the table that it has locked */

	MemoryContext target_memory;
	IdTarget *target; /* made under these three */
	uint64 definitions_version;
	uint32 settings_version;
	SubTransactionId subtransaction;

	uint32 reading; /* rises with these two, as rows may have come from elsewhere since */
	CommandId command;
	TimestampTz statement;
} Backfill;

/* A run of full ticks that an earlier transaction has walked over.  It may have been undone. */
typedef struct Crowd
{
	int64 first_id;
	Oid table;
	uint32 ticks;
} Crowd;

/* One call. */
typedef struct Search
{
	Backfill *backfill;
	const Layout *layout;
	int32 shard;
	int64 clock_ms;
} Search;

static Backfill *backfills; /* in TopTransactionContext */
static int64 secret;		/* random; decides where each tick starts */
static uint32 readings;
static Crowd crowds[1024];

static void
forget_backfills(void *arg)
{
	backfills = NULL;
	readings = 0;
}

/* A value can outlive the savepoint in which it was returned, so the lock must too. */
static void
take_turn(Oid table)
{
	ResourceOwner owner = CurrentResourceOwner;
	LOCKTAG tag = TURN_LOCK(table);

	CurrentResourceOwner = TopTransactionResourceOwner;
	(void) LockAcquire(&tag, ExclusiveLock, false, false);
	CurrentResourceOwner = owner;
}

static Backfill *
find_backfill(Oid table, const text *column)
{
	size_t length = VARSIZE_ANY_EXHDR(column);
	MemoryContextCallback *at_end;
	Backfill *backfill;

	for (backfill = backfills; backfill != NULL; backfill = backfill->next)
		if (backfill->table == table && strlen(backfill->column) == length &&
			memcmp(backfill->column, VARDATA_ANY(column), length) == 0)
			return backfill;

	if (!pg_strong_random(&secret, sizeof(secret)))
		ereport(ERROR,
				(errcode(ERRCODE_INTERNAL_ERROR), errmsg("could not generate random values")));
	at_end = MemoryContextAllocZero(TopTransactionContext, sizeof(MemoryContextCallback));
	at_end->func = forget_backfills;
	MemoryContextRegisterResetCallback(TopTransactionContext, at_end);

	backfill = MemoryContextAlloc(TopTransactionContext, sizeof(Backfill));
	*backfill =
		(Backfill){.next = backfills,
				   .table = table,
				   .column = MemoryContextStrdup(TopTransactionContext, text_to_cstring(column)),
				   .target_memory = AllocSetContextCreate(TopTransactionContext, "snowflake target",
														  ALLOCSET_SMALL_SIZES)};
	return backfills = backfill;
}

static bool
target_is_current(const Backfill *backfill)
{
	return backfill->target != NULL && backfill->definitions_version == definitions_version &&
		   backfill->settings_version == settings.version &&
		   backfill->subtransaction == GetCurrentSubTransactionId();
}

static void
make_target(Backfill *backfill)
{
	MemoryContext previous;
	IdTarget *target;

	backfill->target = NULL;
	backfill->definitions_version = definitions_version;
	backfill->settings_version = settings.version;
	backfill->subtransaction = GetCurrentSubTransactionId();
	MemoryContextReset(backfill->target_memory);
	previous = MemoryContextSwitchTo(backfill->target_memory);
	target = id_target_make(backfill->table, backfill->column);
	MemoryContextSwitchTo(previous);

	backfill->root = target->root;
	backfill->root_column = target->root_column;
	for (Backfill *other = backfills; other != NULL && backfill->ticks == NULL; other = other->next)
		if (other->root == target->root && other->root_column == target->root_column)
			backfill->ticks = other->ticks;
	if (backfill->ticks == NULL)
		backfill->ticks = ticks_create(TopTransactionContext, 16, NULL);
	backfill->target = target;
}

/* What was read of the table serves only for one call in one statement. */
static void
bring_up_to_date(Backfill *backfill, FmgrInfo *call)
{
	if (call->fn_extra != NULL && target_is_current(backfill) &&
		backfill->command == GetCurrentCommandId(false) &&
		backfill->statement == GetCurrentStatementStartTimestamp())
		return;

	AcceptInvalidationMessages();
	while (!target_is_current(backfill))
		make_target(backfill);
	id_target_check_right(backfill->root, backfill->root_column);
	id_target_look_again(backfill->target, clock_now_ms() - UNSTORED_MS);
	backfill->reading = ++readings;
	backfill->command = GetCurrentCommandId(false);
	backfill->statement = GetCurrentStatementStartTimestamp();
	call->fn_extra = call;
}

static Tick *
find_tick(const Search *search, int64 stamp_ms)
{
	int64 first_id = layout_pack(search->layout, stamp_ms, search->shard, 0);
	bool found;
	Tick *tick = ticks_insert(search->backfill->ticks, first_id, &found);

	if (!found)
		*tick = (Tick){first_id, .least = PG_INT32_MAX, .greatest = -1, .status = tick->status};
	return tick;
}

static void
mark_taken(const Search *search, Tick *tick, int32 sequence)
{
	tick->least = Min(tick->least, sequence);
	tick->greatest = Max(tick->greatest, sequence);
	if (tick->least == 0 && tick->greatest == layout_max_sequence(search->layout))
		tick->skip = Max(tick->skip, 1);
}

static void
mark_rows(const Search *search, Tick *tick, int64 stamp_ms)
{
	const Layout *layout = search->layout;
	IdScan scan = {.low = layout_pack(layout, stamp_ms, search->shard, 0),
				   .high =
					   layout_pack(layout, stamp_ms, search->shard, layout_max_sequence(layout)),
				   .fixed_bits = (int64) layout_max_shard(layout) << layout_shard_shift(layout)};

	id_target_scan(search->backfill->target, &scan);
	if (!scan.found)
		return;
	mark_taken(search, tick, layout_sequence(layout, scan.id));
	if (tick->greatest < layout_max_sequence(layout))
		return; /* the least does not matter yet */
	scan.wants_least = true;
	id_target_scan(search->backfill->target, &scan);
	mark_taken(search, tick, layout_sequence(layout, scan.id));
}

/*
 * Nothing records the ids that next_id() has returned, but for the shard's last.  So where a
 * transaction has a hold, keep out of the time just before that one, and just before the clock,
 * where a call that began before the seal may still land.
 */
static void
mark_unstored(const Search *search, Tick *tick, int64 stamp_ms)
{
	const Layout *layout = search->layout;
	int family = layout_family(layout);
	uint64 word = generator_peek(&shared_family(family, true)[counter_slot(search->shard)], family);
	int64 last_ms = word_tick(word, layout->sequence_bits) * layout_tick_ms(layout);

	if (word != 0 && stamp_ms == last_ms)
	{
		mark_taken(search, tick, 0);
		mark_taken(search, tick, word_sequence(word, layout->sequence_bits));
	}
	if (((stamp_ms <= last_ms && stamp_ms >= last_ms - UNSTORED_MS) ||
		 stamp_ms + layout_tick_ms(layout) > search->clock_ms - UNSTORED_MS) &&
		holds_earliest_ms() <= stamp_ms)
		tick->skip = Max(tick->skip, 1);
}

static Crowd *
crowd_slot(const Tick *tick)
{
	return &crowds[hash_id(tick->first_id) % lengthof(crowds)];
}

/*
 * Without this, each batch of a crowd would walk over all the ticks that the others have filled.
 * The crowd is still there if the last id that went to it is.
 */
static void
skip_known_crowd(const Search *search, Tick *tick, int64 stamp_ms)
{
	const Crowd *crowd = crowd_slot(tick);
	int64 last_ms = stamp_ms + ((int64) crowd->ticks - 1) * layout_tick_ms(search->layout);
	IdScan last = {0};

	if (crowd->table != search->backfill->root || crowd->first_id != tick->first_id ||
		!layout_covers(search->layout, last_ms))
		return;
	last.low = last.high = layout_pack(search->layout, last_ms, search->shard, 0);
	id_target_scan(search->backfill->target, &last);
	if (last.found)
		tick->skip = crowd->ticks;
}

/* For a tick that has passed. */
static Tick *
read_tick(const Search *search, int64 stamp_ms)
{
	Tick *tick;

	if (!layout_covers(search->layout, stamp_ms))
		report_time_outside(search->layout, "the first tick with room", stamp_ms);
	tick = find_tick(search, stamp_ms);
	if (tick->skip > 0 || tick->reading == search->backfill->reading)
		return tick;

	CHECK_FOR_INTERRUPTS();
	horizon_seal(stamp_ms, search->clock_ms);
	skip_known_crowd(search, tick, stamp_ms);
	mark_unstored(search, tick, stamp_ms);
	if (tick->skip == 0)
		mark_rows(search, tick, stamp_ms);
	tick->reading = search->backfill->reading;
	return tick;
}

/* Like next_id(), start at random in the lower half and count up.  Then fill what is below. */
static int64
take_from(const Search *search, Tick *tick, int64 stamp_ms)
{
	int32 max_sequence = layout_max_sequence(search->layout);
	int32 sequence;

	if (tick->greatest < 0)
		sequence = (int32) (hash_id(tick->first_id ^ secret) & (uint32) (max_sequence / 2));
	else
		sequence = tick->greatest < max_sequence ? tick->greatest + 1 : tick->least - 1;
	mark_taken(search, tick, sequence);
	if (sequence == max_sequence)
		tick->reading = 0; /* now the least matters */
	return layout_pack(search->layout, stamp_ms, search->shard, sequence);
}

/* A tick that has not passed is the generator's.  The table may still have ids from elsewhere. */
static int64
take_from_generator(const Search *search, const DrawRequest *request)
{
	for (;;)
	{
		int64 id = generator_draw(request, &(Shortcut){0}).first_id;
		IdScan scan = {.low = id, .high = id};

		mark_taken(search, find_tick(search, layout_stamp_ms(search->layout, id)),
				   layout_sequence(search->layout, id));
		id_target_scan(search->backfill->target, &scan);
		if (!scan.found)
			return id;
		CHECK_FOR_INTERRUPTS();
	}
}

/* Each full tick on the way now leads straight to the end of it. */
static void
shorten_path(const Search *search, int64 from_ms, int64 to_ms)
{
	int64 tick_ms = layout_tick_ms(search->layout);

	for (int64 stamp_ms = from_ms; stamp_ms < to_ms;)
	{
		Tick *tick = find_tick(search, stamp_ms);
		uint32 ticks =
			(uint32) Min(layout_ticks_in(search->layout, to_ms - stamp_ms), PG_INT32_MAX);

		if (stamp_ms == from_ms)
			*crowd_slot(tick) = (Crowd){tick->first_id, search->backfill->root, ticks};
		stamp_ms += tick->skip * tick_ms;
		tick->skip = ticks;
	}
}

static int64
take_id(const Search *search, const DrawRequest *request, int64 time_ms)
{
	int64 tick_ms = layout_tick_ms(search->layout);
	int64 first_ms = layout_stamp_ms(search->layout, layout_pack(search->layout, time_ms, 0, 0));
	int64 stamp_ms = first_ms;
	Tick *tick = NULL;
	int64 id;

	while (stamp_ms + tick_ms <= search->clock_ms && (tick = read_tick(search, stamp_ms))->skip > 0)
		stamp_ms += tick->skip * tick_ms;
	id = tick != NULL && tick->skip == 0 ? take_from(search, tick, stamp_ms)
										 : take_from_generator(search, request);
	shorten_path(search, first_ms, stamp_ms);
	return id;
}

static int64
checked_time_ms(const Search *search, TimestampTz time)
{
	int64 time_ms = timestamp_to_ms(time);

	if (time_ms > search->clock_ms)
		ereport(ERROR, (errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
						errmsg("%s is in the future", time_ms_to_cstring(time_ms)),
						errhint("For times that were rounded up, pass least(ts, now()).")));
	if (!layout_covers(search->layout, time_ms))
		report_time_outside(search->layout, time_ms_to_cstring(time_ms), time_ms);
	return time_ms;
}

static int64
given_or_own_shard(const Backfill *backfill, int64 shard)
{
	if (shard != OMITTED_SHARD)
		return shard;
	if (backfill->target->shard == NO_SHARD)
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("the shard of column \"%s\" is unknown", backfill->column),
				 errdetail("Its DEFAULT has no constant shard, or current_shard() has no value."),
				 errhint("Give the shard as the fourth argument.")));
	return backfill->target->shard;
}

Datum
snowflake_id_at(PG_FUNCTION_ARGS)
{
	Oid table = DatumGetObjectId(required_arg(fcinfo, 0, "table"));
	text *column = DatumGetTextPP(required_arg(fcinfo, 1, "column"));
	int64 shard = DatumGetInt64(required_arg(fcinfo, 3, "shard"));
	Backfill *backfill;
	DrawRequest request;
	Search search;
	uint64 version;
	int64 time_ms;
	int64 id;

	check_can_write(fcinfo->flinfo->fn_oid);
	backfill = find_backfill(table, column);
	bring_up_to_date(backfill, fcinfo->flinfo);
	if (PG_ARGISNULL(2))
		PG_RETURN_NULL();

	/* The wait may be long, and partitions may be attached meanwhile. */
	while (backfill->turn != backfill->root)
	{
		take_turn(backfill->root);
		backfill->turn = backfill->root;
		fcinfo->flinfo->fn_extra = NULL;
		bring_up_to_date(backfill, fcinfo->flinfo);
		counted_before_backfill(backfill->root, backfill->root_column, &backfill->target->layout);
	}

	request = (DrawRequest){fcinfo->flinfo->fn_oid, &backfill->target->layout,
							given_or_own_shard(backfill, shard), 1};
	version = generator_check_again(&request);
	search = (Search){backfill, request.layout, (int32) request.shard, clock_now_ms()};
	time_ms = checked_time_ms(&search, PG_GETARG_TIMESTAMPTZ(2));
	id = take_id(&search, &request, time_ms);

	/* A seal under a later horizon may be past the handover of a release. */
	if (horizon_version(shared_state()) != version)
		(void) generator_check_again(&request);
	PG_RETURN_INT64(id);
}
