/*
 * The leases of one shard, for the model checker spin.
 *
 * Two holders stamp ids anywhere in the spans that they believe they have, for ever.  The
 * database reads any clock that it likes, and may claim the shard, generate, and release it.
 * Its calls are atomic, as the claims lock makes them, and handover.pml covers its own ids.
 *
 * tools/test-model defines CALLS, FAULTS (crashes and failovers) and REMOVED, as for horizon.pml.
 */

#define LAST_TICK 14
#define DURATION 2
#define MARGIN 3
#define ENDED 0

#define MAX(a, b) ((a) > (b) -> (a) : (b))
#define MIN(a, b) ((a) < (b) -> (a) : (b))
#define BIT(id) (1 << (id))
#define BEFORE(id) (BIT(MIN(id, LAST_TICK + 1)) - 1)

mtype = {
	nothing,
	lease_after_last, lease_past_horizon, lease_flushed, renew_own_lease, renew_outside_margin,
	claim_past_leases, claim_forgets_leases
};

#define WITHOUT(protection) (REMOVED == protection)

/* The shard's row, which is absent if "from" is 0, and the rest of what is stored. */
typedef Store {
	byte from, until, free, timeline, limit;
	bool held
};
Store page, disk, standby;
byte floor, timeline;

/* What each holder believes, and all that it may have stamped under that lease. */
byte from[2], until[2];
short stamps[2];

short earlier; /* the ids of leases that their holders have given up, and the database's own */
bool duplicate;
byte calls = CALLS, faults = FAULTS;

inline copy(to, source)
{
	to.from = source.from; to.until = source.until; to.free = source.free;
	to.timeline = source.timeline; to.limit = source.limit; to.held = source.held
}

inline check()
{
	duplicate = (stamps[0] & stamps[1] | (stamps[0] | stamps[1]) & earlier) != 0;
	assert(!duplicate)
}

inline grant()
{
	page.timeline = timeline;
	if :: !WITHOUT(lease_flushed) -> copy(disk, page) :: else fi;
	until[me] = page.until; stamps[me] = BEFORE(until[me]) & ~BEFORE(from[me]); check()
}

inline give_up(used)
{
	earlier = earlier | used; stamps[me] = 0; from[me] = 0; until[me] = 0
}

inline take()
{
	give_up(stamps[me]);
	page.from = MAX(MAX(clock, (WITHOUT(lease_past_horizon) -> 0 : page.limit + 1)),
	                (WITHOUT(lease_after_last) -> 0 : page.until));
	page.until = page.from + DURATION; page.free = clock + DURATION;
	from[me] = page.from; grant()
}

#define MINE (from[me] != 0 && page.from != 0 && (page.from == from[me] || WITHOUT(renew_own_lease)))
#define NOW MAX(clock, floor)

init
{
	byte me, clock;

	atomic { page.held = true; copy(disk, page); copy(standby, page) };
	do
	:: atomic {
		calls > 0 -> calls--;
		if :: me = 0 :: me = 1 fi;
		if :: clock = 1 :: clock = 3 :: clock = 5 fi;
		if
		:: d_step { !page.held && clock >= page.free -> take() }
		:: d_step { /* renew */
			MINE && page.free != ENDED &&
			(page.timeline == timeline || NOW < page.free || WITHOUT(renew_outside_margin)) ->
			page.until = MAX(page.until, MAX(NOW, page.from) + DURATION);
			page.free = MAX(page.free, clock + DURATION); grant()
		   }
		:: d_step { /* end, having used the first tick alone */
			from[me] != 0 && page.from == from[me] && page.free != ENDED ->
			give_up(BIT(from[me])); page.until = page.from + 1; page.free = ENDED; copy(disk, page)
		   }
		:: d_step { /* claim */
			!page.held && clock >= page.free -> page.held = true;
			if :: page.until > 0 && !WITHOUT(claim_past_leases) -> page.limit = MAX(page.limit, page.until - 1) :: else fi;
			floor = page.limit;
			if :: !WITHOUT(claim_forgets_leases) -> page.from = 0; page.until = 0; page.free = 0 :: else fi;
			copy(disk, page)
		   }
		:: d_step { /* generate, and release */
			page.held -> page.limit = MAX(page.limit + 1, clock);
			duplicate = (earlier & BIT(page.limit)) != 0; assert(!duplicate);
			earlier = earlier | BIT(page.limit); check();
			page.held = false; copy(disk, page)
		   }
		:: else
		fi;
		me = 0; clock = 0
	   }
	:: d_step { faults > 0 -> copy(standby, disk) }
	:: d_step { faults > 0 -> faults--; copy(page, disk); floor = page.limit }
	:: d_step { /* An asynchronous failover, which gives up what was lost beyond its margin. */
		faults > 0 && !standby.held -> faults--; timeline++;
		copy(page, standby); page.limit = page.limit + MARGIN; floor = page.limit; copy(disk, page); copy(standby, page);
		earlier = earlier & BEFORE(floor + 1);
		for (me : 0 .. 1) {
			stamps[me] = stamps[me] & BEFORE((from[me] == page.from -> MAX(page.until, floor + 1) : floor + 1));
			if :: from[me] != page.from && from[me] > floor -> give_up(0) :: else fi
		};
		me = 0
	   }
	od
}
