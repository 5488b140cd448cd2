/*
 * generator.h
 *		Issuing ids, and the shortcut for the usual case.
 *
 * The generator's checks depend only on the layout, the clock's millisecond, the horizon, the
 * settings and the shards held.  It leaves its Window in a Shortcut after each id, and that serves
 * again in the same tick, while none of those changes.  An id then costs a clock read and a
 * compare-and-swap.  The shortcut never waits or raises an error: in any doubt it declines.
 */
#ifndef SNOWFLAKE_GENERATOR_H
#define SNOWFLAKE_GENERATOR_H

#include "base/clock.h"
#include "base/errors.h"
#include "base/settings.h"
#include "horizon/horizon.h"
#include "horizon/standbys.h"
#include "shards/holdings.h"
#include "shards/invalidation.h"

typedef struct DrawRequest
{
	Oid function; /* the SQL function of the extension that was called */
	const Layout *layout;
	int64 shard; /* not yet checked */
	int64 count;
} DrawRequest;

/* Ids of one tick and shard, with consecutive sequences. */
typedef struct IdRun
{
	int64 first_id;
	int64 count;
} IdRun;

typedef struct Shortcut
{
	/* What it was worked out for.  No layout is all zeros, so it starts unusable. */
	Layout layout;
	int64 clock_ms;
	uint64 horizon_version;
	int commit_level;
	Permit permit;

	DatabaseState *state;
	Counter *counters;
	Window window;
	Packer packer;

	/* Between transactions the window's end_word is 0, and this keeps it. */
	uint64 end_word;
} Shortcut;

extern IdRun generator_draw(const DrawRequest *request, Shortcut *shortcut);
extern bool generator_resume(Shortcut *shortcut, const Layout *layout);
extern uint64 generator_check_again(const DrawRequest *request);
extern uint64 generator_peek(Counter *counter, int family);
extern int64 generator_lead_ms(uint64 word, int sequence_bits, int64 tick_ms, const Horizon *next);
extern void generator_rehearse(const Layout *layout);

static pg_attribute_always_inline bool
shortcut_next_id(const Shortcut *shortcut, const Layout *layout, int64 shard, int64 *id)
{
	Counter *counter;
	uint64 word;
	uint64_t next;

	if (unlikely(!can_write()) || unlikely(!horizon_is_checked) ||
		unlikely(settings.version != shortcut->permit.settings_version) ||
		unlikely(shards_version != shortcut->permit.shards_version) ||
		unlikely(standbys_commit_level() != shortcut->commit_level) ||
		unlikely(memcmp(layout, &shortcut->layout, sizeof(Layout)) != 0) ||
		unlikely(!permit_covers(&shortcut->permit, shard)) ||
		unlikely(clock_now_ms() != shortcut->clock_ms))
		return false;

	/*
	 * The counter before the horizon: a word that was written under a later horizon then shows
	 * as a new version.  A word from before a rewind is outside the window.
	 */
	counter = &shortcut->counters[counter_slot((int32) shard)];
	word = pg_atomic_read_u64(&counter->word);
	if (unlikely(horizon_version(shortcut->state) != shortcut->horizon_version) ||
		unlikely(!window_step(&shortcut->window, word, shard, &next)) ||
		unlikely(!pg_atomic_compare_exchange_u64(&counter->word, &word, next)))
		return false;

	*id = packer_id(&shortcut->packer, next, shard);
	return true;
}

#endif
