/*
 * One database's generator and horizon, for the model checker spin.
 *
 * src/horizon/README gives the argument in words, and names the function behind each
 * step.  There is one counter, and a tick holds one id, so an id is its stamp.  Each
 * call reads any clock that it likes.  A step is atomic only where the C is.
 *
 * tools/test-model checks the model as it stands, and then once for each name that
 * follows WITHOUT below.  That takes a protection away, and must lead to a duplicate.
 * It defines:
 *
 *	CALLS, FAULTS	how many of each a run has; an advance or a rewind counts as a fault
 *	FIRST, SECOND	the kind of each fault, or "any"
 *	STANDBY			whether there is one
 *	REMOVED			a protection, or "nothing"
 */

#define RUNNING (!killed[0] && !killed[1] && !killed[OPERATOR])
#define NEXT_FAULT (faults == FAULTS -> FIRST : SECOND)
#define MAY(fault) (faults > 0 && calls > 0 && RUNNING && (NEXT_FAULT == any || NEXT_FAULT == fault))
#define OPERATOR 2 /* the backends are 0 and 1 */
#define SLOW_CLOCK 1
#define FAST_CLOCK 3
#define LAST_TICK 7
#define RESERVATION 2
#define REWOUND 2 /* where a rewind puts the horizon */
#define ABSURD 99 /* what a careless tool puts in the sequence */

#define MAX(a, b) ((a) > (b) -> (a) : (b))
#define MIN(a, b) ((a) < (b) -> (a) : (b))
#define BIT(id) (1 << (id))
#define UP_TO(id) (BIT(MIN(id, LAST_TICK) + 1) - 1)

mtype = {
	any, crash, promotion, foreign_write, restore, update, advance, rewind,

	nothing,
	atomic_swap, counter_first, floor_at_start, flush_first, renewal_lock, late_renewal_waits,
	shortcut_version, shortcut_commit_level, standby_wait, cancel_is_error, previous_needs_lsn,
	margin, margin_with_timeline, private_record, restore_believed, beside_1_0_believed,
	stored_advance, rewind_floor
};

#define WITHOUT(protection) (REMOVED == protection)

/* The record and the sequence, in the buffers, on disk and on the standby. */
typedef Store {
	byte limit_ms, sequence_ms, timeline, lsn;
	bool in_use, beside_1_0
};
Store page, disk, standby;

/* Shared memory. */
byte word;
byte floor, limit, renew, version;
byte latest_lsn, previous_limit, previous_lsn;
bool locked;

/* The world. */
byte timeline = 1, failover_margin, slowest_clock = SLOW_CLOCK;
byte calls = CALLS, faults = FAULTS;
bool killed[3];

/* What clients know.  The generator never reads these. */
byte seen;         /* the set of ids that must not come again */
byte seen_in_sync; /* those that a synchronous session was given */
byte forgiven;     /* the backends whose call overlaps a rewind, and the operator while it runs */
bool duplicate;
byte imported;     /* one that was advanced past, which binds only the calls that begin later */
byte before[2];    /* "seen" when the call began */

inline copy(to, from)
{
	to.limit_ms = from.limit_ms; to.sequence_ms = from.sequence_ms;
	to.timeline = from.timeline; to.lsn = from.lsn;
	to.in_use = from.in_use; to.beside_1_0 = from.beside_1_0
}

/* Give up the ids later than this, except for those in the set "safe". */
inline give_up_after(last, safe)
{
	seen = seen & (safe | UP_TO(last)); seen_in_sync = seen_in_sync & seen;
	before[0] = before[0] & seen; before[1] = before[1] & seen
}

inline begin_locked()
{
	locked = true;
	new_floor = floor; new_limit = limit; new_renew = renew
}

inline raise_floor(to)
{
	new_floor = MAX(new_floor, to); new_limit = MAX(new_limit, to)
}

/* What the store says that shared memory does not. */
inline reconcile(for_id)
{
	if
	:: WITHOUT(private_record) ->
		if :: page.sequence_ms != limit -> raise_floor(page.sequence_ms) :: else fi
	:: else ->
		if
		:: !page.in_use && !WITHOUT(restore_believed) ||
		   page.beside_1_0 && !WITHOUT(beside_1_0_believed) ->
			raise_floor(page.sequence_ms)
		:: else
		fi;
		if :: page.limit_ms > new_limit -> raise_floor(page.limit_ms) :: else fi
	fi;
	if :: WITHOUT(floor_at_start) -> new_floor = floor :: else fi;
	if
	:: for_id && page.timeline != timeline && failover_margin > 0 && !WITHOUT(margin) ->
		new_limit = MAX(new_limit, clock) + failover_margin; new_floor = new_limit
	:: else
	fi;
	assert(new_floor < ABSURD || REMOVED != nothing) /* no lead from a foreign write */
}

#define UNCHANGED(for_id) \
	(version > 0 && new_floor == floor && new_limit == limit && new_renew == renew && \
	 page.sequence_ms == limit && page.limit_ms == limit && \
	 (!for_id || page.in_use && page.timeline == timeline))

/* One WAL record holds both pages. */
inline store(for_id)
{
	page.sequence_ms = new_limit; page.lsn = page.lsn + STANDBY;
	page.limit_ms = new_limit; page.beside_1_0 = false;
	if :: for_id -> page.in_use = true; page.timeline = timeline :: else fi
}

inline unlock()
{
	locked = false; new_floor = 0; new_limit = 0; new_renew = 0
}

/* Three steps: store, flush, and show.  A crash between the first two undoes the first. */
inline publish(for_id)
{
	if
	:: d_step { UNCHANGED(for_id) -> unlock() }
	:: d_step {
		!UNCHANGED(for_id) ->
		if :: WITHOUT(margin_with_timeline) -> page.timeline = timeline; copy(disk, page) :: else fi;
		store(for_id)
	   };
		d_step { if :: !WITHOUT(flush_first) -> copy(disk, page) :: else fi };
		d_step {
			previous_limit = limit; previous_lsn = latest_lsn; latest_lsn = page.lsn;
			floor = new_floor; limit = new_limit; renew = new_renew; version++; unlock()
		}
	fi
}

/* The published horizon, and how much of it this session may use. */
inline read_horizon()
{
	my_floor = floor; my_limit = limit; my_renew = renew; my_version = version; my_lsn = latest_lsn;
	my_sync = sync;
	if
	:: !sync || standby.lsn >= latest_lsn || WITHOUT(standby_wait) -> replicated = LAST_TICK
	:: else ->
		replicated = (standby.lsn >= previous_lsn || WITHOUT(previous_needs_lsn) -> previous_limit : 0)
	fi
}

#define STEP(from) MAX(MAX((from) + 1, my_floor + 1), clock)

/* The client sees the id. */
inline issue()
{
	if
	:: id <= REWOUND || !(forgiven & BIT(me)) ->
		duplicate = ((seen & ~imported | before[me]) & BIT(id)) != 0;
		assert(!duplicate);
		assert(before[me] < BIT(id) || REMOVED != nothing); /* order */
		seen = seen | BIT(id); imported = imported & ~BIT(id);
		seen_in_sync = seen_in_sync | (sync -> BIT(id) : 0)
	:: else
	fi
}

/* Values that will not be read again would only multiply the states. */
inline forget()
{
	found = 0; id = 0; my_floor = 0; my_limit = 0; my_renew = 0; my_version = 0; my_lsn = 0;
	replicated = 0; my_sync = false; has_shortcut = false
}

inline end_call()
{
	found = 0; id = 0; my_limit = 0; my_lsn = 0; sync = false; before[me] = 0;
	forgiven = forgiven & ~BIT(me);
	if :: !has_shortcut || calls == 0 -> forget(); clock = 0 :: else fi
}

proctype backend(byte me)
{
	byte clock, found, id, new_floor, new_limit, new_renew;
	byte my_floor, my_limit, my_renew, my_version, my_lsn, replicated;
	bool sync, my_sync, checked, has_shortcut;

idle:
	{
		do
		:: atomic {
			calls > 0 && RUNNING && (calls < CALLS || me == 0) -> /* by symmetry */
			calls--; before[me] = seen;
			if :: forgiven & BIT(OPERATOR) -> forgiven = forgiven | BIT(me) :: else fi;
			if :: STANDBY -> sync = true :: sync = false fi;
			if
			:: has_shortcut && (sync == my_sync || WITHOUT(shortcut_commit_level)) ->
				found = word; goto shortcut
			:: clock = slowest_clock
			:: clock = FAST_CLOCK
			fi;
			forget();
			if :: checked -> goto draw :: else -> goto check fi
		   };

shortcut:
			atomic {
				id = STEP(found);
				if
				:: (version == my_version || WITHOUT(shortcut_version)) &&
				   id <= MIN(MIN(my_renew, replicated), LAST_TICK) -> goto swap
				:: else -> forget(); goto draw
				fi
			};

check:
			atomic { !locked -> d_step { begin_locked(); reconcile(true); checked = true } };
			publish(true);

draw:
			atomic { if :: WITHOUT(counter_first) -> read_horizon() :: else -> found = word fi };
			atomic {
				if :: WITHOUT(counter_first) -> found = word :: else -> read_horizon() fi;
				id = STEP((found > my_limit -> 0 : found)); /* a word past the limit was rewound */
				if
				:: id > LAST_TICK -> end_call(); goto next
				:: id <= MIN(my_renew, replicated) && id <= LAST_TICK -> goto swap
				:: else
				fi
			};

			/* An early renewal is left to whoever has the lock. */
			atomic {
				if
				:: id <= my_renew || locked && (id <= my_limit || WITHOUT(late_renewal_waits)) ->
					goto swap
				:: id > my_renew && (!locked || WITHOUT(renewal_lock)) ->
					d_step {
						begin_locked(); reconcile(true);
						if
						:: version == my_version && new_floor == floor ->
							new_limit = MAX(new_limit, id + RESERVATION);
							new_renew = MAX(new_renew, id + RESERVATION - 1)
						:: else
						fi;
						forget()
					}
				fi
			};
			publish(true);
			goto draw;

swap:
			atomic {
				if
				:: word == found || WITHOUT(atomic_swap) ->
					word = id;
					if
					:: id <= replicated -> d_step { issue(); has_shortcut = true; end_call() }; goto next
					:: else -> found = 0
					fi
				:: else -> forget(); goto draw
				fi
			};

standbys:
			atomic {
				if
				:: standby.lsn >= my_lsn || WITHOUT(cancel_is_error) ->
					d_step { issue(); has_shortcut = true; end_call() }
				:: else -> d_step { has_shortcut = false; end_call() } /* cancelled, or timed out */
				fi;
next:
				skip
			}
		od
	}
	unless {
		d_step {
			killed[me] -> killed[me] = false; forget();
			clock = 0; new_floor = 0; new_limit = 0; new_renew = 0; sync = false; checked = false
		}
	};
	goto idle
}

/* A synchronous session that advances past an id from elsewhere, or rewinds. */
proctype operator()
{
	byte clock, id, new_floor, new_limit, new_renew;

idle:
	{
		if
		:: d_step {
			MAY(advance) && !locked -> faults--; begin_locked(); reconcile(false);
			id = FAST_CLOCK; raise_floor(id)
		   };
			if
			:: WITHOUT(stored_advance) -> d_step { floor = new_floor; version++; locked = false }
			:: else -> publish(false)
			fi;
			d_step {
				standby.lsn >= latest_lsn -> imported = imported | BIT(id) & ~seen;
				seen = seen | BIT(id); seen_in_sync = seen_in_sync | BIT(id); id = 0
			}
		:: d_step {
			MAY(rewind) && !locked && limit > REWOUND -> faults--; begin_locked();
			new_limit = REWOUND; new_renew = new_limit;
			new_floor = (WITHOUT(rewind_floor) -> 0 : new_limit);
			forgiven = BIT(0) | BIT(1) | BIT(OPERATOR); give_up_after(REWOUND, 0)
		   };
			publish(false);
			forgiven = forgiven & ~BIT(OPERATOR)
		fi
	}
	unless {
		d_step { killed[OPERATOR] -> killed[OPERATOR] = false; id = 0; new_floor = 0; new_limit = 0; new_renew = 0 }
	};
	goto idle
}

inline lose_memory()
{
	faults--; word = 0; floor = 0; limit = 0; renew = 0; version = 0;
	latest_lsn = 0; previous_limit = 0; previous_lsn = 0; locked = false;
	before[0] = 0; before[1] = 0; forgiven = 0; imported = 0;
	killed[0] = true; killed[1] = true; killed[OPERATOR] = true
}

/* Synchronous sessions' ids stay safe, and others as far as the margin reaches. */
inline promote()
{
	lose_memory(); standby.lsn = 0; copy(disk, standby); copy(page, standby); timeline++;
	reach = (failover_margin > 0 -> MAX(page.limit_ms, slowest_clock) + failover_margin : page.limit_ms);
	give_up_after(reach, seen_in_sync); reach = 0
}

init
{
	byte reach;

	atomic {
		page.timeline = 1; copy(disk, page); copy(standby, page);
		run backend(0); run backend(1); run operator()
	};
	do
	:: d_step { RUNNING && standby.lsn < disk.lsn -> copy(standby, disk) }
	:: d_step { MAY(crash) -> lose_memory(); disk.lsn = disk.lsn - standby.lsn; standby.lsn = 0; copy(page, disk) }
	:: atomic {
		MAY(promotion) && STANDBY ->
		if :: failover_margin = 0 :: failover_margin = 1 fi;
		if :: slowest_clock = FAST_CLOCK :: skip fi;
		d_step { promote() }
	   }
	:: atomic { /* a foreign write, which commits */
		MAY(foreign_write) && page.in_use && !page.beside_1_0 -> faults--;
		if :: page.sequence_ms = 0 :: page.sequence_ms = ABSURD fi;
		page.lsn = page.lsn + STANDBY; copy(disk, page)
	   }
	:: d_step { /* a dump, restored into a new database */
		MAY(restore) && page.sequence_ms == page.limit_ms && page.timeline == timeline ->
		lose_memory(); page.lsn = 0; page.limit_ms = 0; page.in_use = false; copy(disk, page); copy(standby, page)
	   }
	:: d_step { /* a restart of a server on which 1.0 wrote the sequence alone, as 1.1 has marked */
		MAY(update) && page.sequence_ms == page.limit_ms && page.timeline == timeline ->
		lose_memory(); page.lsn = 0; page.limit_ms = 0; page.beside_1_0 = true;
		copy(disk, page); copy(standby, page)
	   }
	od
}
