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
 *	FIRST, SECOND	the kind of each fault, or "any"; a third is like the first
 *	STANDBY			whether there is one
 *	JUMPS			whether the fast clock is so far ahead that it leaves an unused span
 *	REMOVED			a protection, or "nothing"
 */

#define RUNNING (!killed[0] && !killed[1] && !killed[OPERATOR])
#define NEXT_FAULT (faults == FAULTS - 1 -> SECOND : FIRST)
#define MAY(fault) (faults > 0 && calls > 0 && RUNNING && (NEXT_FAULT == any || NEXT_FAULT == fault))
#define OPERATOR 2 /* the backends are 0 and 1 */
#define SLOW_CLOCK 1
#define FAST_CLOCK (JUMPS -> 4 : 3)
#define IMPORTED (JUMPS -> 2 : FAST_CLOCK)
#define LAST_TICK 7
#define RESERVATION (JUMPS -> 1 : 2)
#define REWOUND 2 /* where a forced rewind puts the horizon */
#define ABSURD 99 /* what a careless tool puts in the sequence */

#define MAX(a, b) ((a) > (b) -> (a) : (b))
#define MIN(a, b) ((a) < (b) -> (a) : (b))
#define BIT(id) (1 << (id))
#define UP_TO(id) (BIT(MIN(id, LAST_TICK) + 1) - 1)

mtype = {
	any, crash, promotion, foreign_write, restore, update, advance, rewind, go_back,

	nothing,
	atomic_swap, counter_first, floor_at_start, flush_first, renewal_lock, late_renewal_waits,
	shortcut_version, shortcut_commit_level, standby_wait, cancel_is_error, previous_needs_lsn,
	margin, margin_with_timeline, private_record, restore_believed, beside_1_0_believed,
	stored_advance, rewind_floor, jump_floor, skip_used, span_stored, advance_uses_span,
	sequence_has_last
};

#define WITHOUT(protection) (REMOVED == protection)

/* One unused span, after "from" and up to "end".  No id is later than "last". */
typedef Span {
	byte from, end, last;
	bool current
};

/* The record and the sequence, in the buffers, on disk and on the standby. */
typedef Store {
	byte limit_ms, sequence_ms, timeline, lsn;
	bool in_use, beside_1_0;
	Span span
};
Store page, disk, standby;

/* Shared memory. */
byte word;
byte floor, limit, renew, version;
byte latest_lsn, previous_limit, previous_lsn;
bool locked;
Span span, new_span; /* under the lock, */
byte heard;          /* as is this */

/* The world. */
byte timeline = 1, failover_margin, slowest_clock = SLOW_CLOCK;
byte calls = CALLS, faults = FAULTS;
bool killed[3];

/* What clients know.  The generator never reads these. */
byte seen;         /* the set of ids that must not come again */
byte seen_in_sync; /* those that a synchronous session was given */
byte forgiven;     /* the backends whose call overlaps a rewind, and the operator while it runs */
bool duplicate, went_back;
byte imported;     /* one that was advanced past, which binds only the calls that begin later */
byte before[2];    /* "seen" when the call began */

inline copy_span(a, b)
{
	a.from = b.from; a.end = b.end; a.last = b.last; a.current = b.current
}

inline clear_span(a)
{
	a.from = 0; a.end = 0; a.last = 0; a.current = false
}

inline copy(to, source)
{
	to.limit_ms = source.limit_ms; to.sequence_ms = source.sequence_ms;
	to.timeline = source.timeline; to.lsn = source.lsn;
	to.in_use = source.in_use; to.beside_1_0 = source.beside_1_0;
	copy_span(to.span, source.span)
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
	new_floor = floor; new_limit = limit; new_renew = renew; copy_span(new_span, span)
}

#define NEW_LAST (new_span.current -> new_span.last : new_limit)

inline raise_limit(to)
{
	new_limit = MAX(new_limit, to);
	if
	:: new_span.current && new_limit > new_span.end ->
		new_span.current = false; new_limit = MAX(new_limit, new_span.last); new_span.last = 0;
		if :: !WITHOUT(skip_used) -> new_floor = new_limit :: else fi
	:: new_span.current && new_limit <= new_span.end -> new_span.from = new_limit
	:: else
	fi
}

inline raise_floor(to)
{
	new_floor = MAX(new_floor, to); raise_limit(new_floor)
}

/* Past ids from elsewhere. */
inline advance_past(to)
{
	raise_floor(to);
	if
	:: !WITHOUT(advance_uses_span) -> new_span.from = MAX(new_span.from, MIN(to, new_span.end))
	:: else
	fi
}

inline jump(to)
{
	if
	:: JUMPS && !new_span.current && to > new_limit ->
		new_span.from = new_limit; new_span.end = to; new_limit = to;
		if :: !WITHOUT(jump_floor) -> new_floor = to :: else fi
	:: else
	fi
}

/* What the store says that shared memory does not. */
inline reconcile(for_id)
{
	if
	:: version == 0 && page.span.end > 0 ->
		copy_span(new_span, page.span);
		if :: new_span.current -> raise_floor(new_span.from) :: else fi
	:: else
	fi;
	if
	:: WITHOUT(private_record) ->
		if :: page.sequence_ms != limit -> raise_floor(page.sequence_ms) :: else fi
	:: else ->
		if
		:: !page.in_use && !WITHOUT(restore_believed) ||
		   page.beside_1_0 && !WITHOUT(beside_1_0_believed) ->
			if :: page.sequence_ms > NEW_LAST -> raise_floor(page.sequence_ms) :: else fi
		:: else ->
			if
			:: page.sequence_ms != page.limit_ms && page.in_use && !page.beside_1_0 ->
				heard = MIN(page.sequence_ms, FAST_CLOCK); advance_past(heard); heard = 0
			:: else
			fi
		fi;
		if :: page.limit_ms > NEW_LAST -> raise_floor(page.limit_ms) :: else fi
	fi;
	if :: WITHOUT(floor_at_start) -> new_floor = floor :: else fi;
	if
	:: for_id && page.timeline != timeline && failover_margin > 0 && !WITHOUT(margin) ->
		new_floor = MAX(new_limit, clock) + failover_margin; raise_limit(new_floor)
	:: else
	fi;
	assert(new_floor < ABSURD || REMOVED != nothing) /* no lead from a foreign write */
}

#define UNCHANGED(for_id) \
	(version > 0 && new_floor == floor && new_limit == limit && new_renew == renew && \
	 page.sequence_ms == NEW_LAST && page.limit_ms == NEW_LAST && new_span.from == span.from && \
	 (!for_id || page.in_use && page.timeline == timeline))

/* One WAL record holds both pages. */
inline store(for_id)
{
	page.sequence_ms = (WITHOUT(sequence_has_last) -> new_limit : NEW_LAST);
	page.limit_ms = NEW_LAST; page.beside_1_0 = false; page.lsn = page.lsn + STANDBY;
	if :: WITHOUT(span_stored) && page.span.current :: else -> copy_span(page.span, new_span) fi;
	if :: for_id -> page.in_use = true; page.timeline = timeline :: else fi
}

inline unlock()
{
	locked = false; new_floor = 0; new_limit = 0; new_renew = 0; clear_span(new_span)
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
			previous_limit = limit;
			copy_span(span, new_span); previous_lsn = latest_lsn; latest_lsn = page.lsn;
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
		assert(before[me] < BIT(id) || went_back || REMOVED != nothing); /* order */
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
			if :: STANDBY -> sync = true :: !STANDBY || !JUMPS -> sync = false fi;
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
							jump(id - 1); raise_limit(id + RESERVATION);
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
			id = IMPORTED; advance_past(id)
		   };
			if
			:: WITHOUT(stored_advance) -> d_step { floor = new_floor; version++; locked = false }
			:: else -> publish(false)
			fi;
			d_step {
				standby.lsn >= latest_lsn -> imported = imported | BIT(id) & ~seen;
				seen = seen | BIT(id); seen_in_sync = seen_in_sync | BIT(id); id = 0
			}
		:: atomic {
			MAY(go_back) && page.span.end > 0 && !locked ->
			d_step {
				faults--; begin_locked(); reconcile(false);
				if
				:: !new_span.current && new_span.from < new_span.end ->
					new_span.current = true; new_span.last = new_limit; went_back = true;
					new_limit = new_span.from; new_floor = new_limit; new_renew = new_limit
				:: else
				fi
			}
		   };
			publish(false)
		:: d_step {
			MAY(rewind) && !JUMPS && !locked && limit > REWOUND -> faults--; begin_locked();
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
	clear_span(span); clear_span(new_span);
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
		if :: failover_margin = 0 :: !JUMPS -> failover_margin = 1 fi;
		if :: slowest_clock = FAST_CLOCK :: skip fi;
		d_step { promote() }
	   }
	:: atomic { /* a foreign write, which commits */
		MAY(foreign_write) && page.in_use && !page.beside_1_0 -> faults--;
		if :: page.sequence_ms = 0 :: page.sequence_ms = ABSURD fi;
		page.lsn = page.lsn + STANDBY; copy(disk, page)
	   }
	:: atomic { /* a dump, restored into a new database, with the span or without */
		MAY(restore) && page.timeline == timeline &&
		(page.sequence_ms == page.limit_ms || WITHOUT(sequence_has_last)) ->
		if :: clear_span(page.span) :: JUMPS fi;
		lose_memory(); page.lsn = 0; page.limit_ms = 0; page.in_use = false; copy(disk, page); copy(standby, page)
	   }
	:: d_step { /* a restart of a server on which 1.0 wrote the sequence alone, as 1.1 has marked */
		MAY(update) && !JUMPS && page.sequence_ms == page.limit_ms && page.timeline == timeline ->
		lose_memory(); page.lsn = 0; page.limit_ms = 0; page.beside_1_0 = true;
		copy(disk, page); copy(standby, page)
	   }
	od
}
