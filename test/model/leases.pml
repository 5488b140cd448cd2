/*
 * The leases of one shard, for the model checker spin.
 *
 * Two holders stamp ids anywhere in the spans that they believe they have, for ever.  The
 * database reads any clock that it likes.  It may claim the shard, generate, and release it,
 * or hand it over for good.  Its calls are atomic, as the claims lock makes them, and
 * handover.pml covers its own ids.
 *
 * A failover may lose anything but a release.  It assumes what the horizon does: no lost clock
 * reading or id of the database's own is more than the margin ahead of the new server.  So the
 * model leaves out the spans that go on past the reach after a larger step of the clock.
 *
 * tools/test-model defines CALLS, FAULTS (crashes and failovers) and REMOVED, as for horizon.pml.
 */

#define LAST_TICK 29
#define DURATION 2
#define MARGIN 1
#define REACH (DURATION + MARGIN)
#define ENDED 0

#define MAX(a, b) ((a) > (b) -> (a) : (b))
#define MIN(a, b) ((a) < (b) -> (a) : (b))
#define BIT(id) (1 << (id))
#define BEFORE(id) (BIT(id) - 1)

mtype = {
	nothing,
	lease_after_last, lease_past_horizon, lease_flushed, renew_own_lease, renew_outside_margin,
	claim_past_leases, claim_forgets_leases, span_within_reach, lease_past_floor, claim_past_floor,
	handover_past_floor, floor_counts_timelines, handover_stops_leases
};

#define WITHOUT(protection) (REMOVED == protection)
#define UNLESS(removed, time) (removed -> 0 : time)

/* The shard's row, which is absent if "from" is 0, and the rest of what is stored. */
typedef Store {
	byte from, until, free, timeline, limit, floor, floor_timeline;
	bool held, handed_over
};
Store page, disk, standby;
byte horizon_floor, timeline;
byte latest; /* of the clock's readings and the database's own ids */

/* What each holder believes, and all that it may have stamped under that lease. */
byte from[2], until[2];
int stamps[2];

int earlier; /* the ids of leases that their holders have given up, and those of databases */
bool duplicate;
byte calls = CALLS, faults = FAULTS;

inline copy(to, source)
{
	to.from = source.from; to.until = source.until; to.free = source.free;
	to.timeline = source.timeline; to.limit = source.limit; to.floor = source.floor;
	to.floor_timeline = source.floor_timeline; to.held = source.held;
	to.handed_over = source.handed_over
}

inline check(new_ids)
{
	duplicate = (stamps[0] & stamps[1] | (stamps[0] | stamps[1]) & (earlier | new_ids) | earlier & new_ids) != 0;
	assert(!duplicate);
	earlier = earlier | new_ids
}

inline grant()
{
	page.timeline = timeline;
	if :: !WITHOUT(lease_flushed) -> copy(disk, page) :: else fi;
	until[me] = MAX(until[me], page.until); assert(until[me] <= LAST_TICK);
	stamps[me] = BEFORE(until[me]) & ~BEFORE(from[me]); check(0)
}

inline give_up(used)
{
	earlier = earlier | used; stamps[me] = 0; from[me] = 0; until[me] = 0
}

inline read_clock()
{
	if :: clock = 1 :: clock = 2 :: clock = 4 fi
}

#define FIRST_TICK \
	MAX(clock, MAX(UNLESS(WITHOUT(lease_past_horizon), page.limit), UNLESS(WITHOUT(lease_past_floor), page.floor)) + 1)
#define SPAN_LIMIT (WITHOUT(span_within_reach) -> LAST_TICK : FIRST_TICK + REACH)
#define LEASED_UNTIL (MAX(page.until, 1) - 1)
#define LEASABLE (!page.held && (!page.handed_over || WITHOUT(handover_stops_leases)))
#define MINE (from[me] != 0 && page.from != 0 && (page.from == from[me] || WITHOUT(renew_own_lease)))
#define NOW MAX(clock, horizon_floor)

inline take()
{
	give_up(stamps[me]);
	page.from = MAX(FIRST_TICK, UNLESS(WITHOUT(lease_after_last), page.until));
	page.until = MIN(page.from + DURATION, SPAN_LIMIT); page.free = clock + DURATION;
	from[me] = page.from; grant()
}

inline end(last_used)
{
	page.until = last_used + 1; page.free = ENDED; copy(disk, page);
	give_up(stamps[me] & BEFORE(page.until))
}

inline fail_over()
{
	faults--; timeline++; copy(page, standby);
	page.limit = MAX(page.limit, clock) + MARGIN; horizon_floor = page.limit;
	page.floor = MAX(page.floor, page.limit) - MARGIN +
	             (WITHOUT(floor_counts_timelines) -> 1 : timeline - page.floor_timeline) * (REACH + MARGIN);
	page.floor_timeline = timeline; latest = MAX(latest, clock); copy(disk, page)
}

init
{
	byte me, clock;

	atomic { page.held = true; copy(disk, page); copy(standby, page) };
	do
	:: atomic {
		calls > 0 -> calls--;
		if :: me = 0 :: me = 1 fi;
		read_clock(); latest = MAX(latest, clock);
		if
		:: d_step { LEASABLE && clock >= page.free && page.until < SPAN_LIMIT -> take() }
		:: d_step { /* renew */
			LEASABLE && MINE && page.free != ENDED &&
			(page.timeline == timeline || NOW < page.free || WITHOUT(renew_outside_margin)) ->
			page.until = MAX(page.until, MIN(MAX(NOW, page.from) + DURATION, SPAN_LIMIT));
			page.free = MAX(page.free, clock + DURATION); grant()
		   }
		:: d_step { from[me] != 0 && page.from == from[me] && page.free != ENDED -> end(from[me]) }
		:: d_step { from[me] != 0 && page.from == from[me] && page.free != ENDED -> end(until[me] - 1) }
		:: d_step { /* claim */
			!page.held && !page.handed_over && clock >= page.free -> page.held = true;
			page.limit = MAX(page.limit, MAX(UNLESS(WITHOUT(claim_past_leases), LEASED_UNTIL),
			                                 UNLESS(WITHOUT(claim_past_floor), page.floor)));
			horizon_floor = page.limit; latest = MAX(latest, page.limit);
			if :: !WITHOUT(claim_forgets_leases) -> page.from = 0; page.until = 0; page.free = 0 :: else fi;
			copy(disk, page)
		   }
		:: d_step { /* generate, and release */
			page.held -> page.limit = MAX(page.limit + 1, clock); latest = MAX(latest, page.limit);
			check(BIT(page.limit)); page.held = false; copy(disk, page)
		   }
		:: d_step { /* hand over, to a database that uses every later tick */
			!page.held && !page.handed_over -> page.handed_over = true; copy(disk, page);
			clock = MAX(MAX(page.limit, LEASED_UNTIL), UNLESS(WITHOUT(handover_past_floor), page.floor));
			check(~BEFORE(clock + 1))
		   }
		:: else
		fi;
		me = 0; clock = 0
	   }
	:: d_step { faults > 0 -> copy(standby, disk) }
	:: d_step { faults > 0 -> faults--; copy(page, disk); horizon_floor = page.limit }
	:: atomic {
		faults > 0 && !standby.held && standby.handed_over == page.handed_over -> read_clock();
		if :: d_step { MAX(standby.limit, clock) + MARGIN >= latest -> fail_over() } :: else fi;
		clock = 0
	   }
	od
}
