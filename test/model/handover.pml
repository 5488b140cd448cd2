/*
 * One shard changing hands between two databases, for the model checker spin.
 *
 * It takes for granted what horizon.pml shows: a published limit is durable, and becomes
 * the floor after a crash.  Each database has one backend, which reads any clock that it
 * likes, and hears of a commit only when it asks.  The shard goes there and back.
 *
 * tools/test-model defines CALLS, FAULTS (the crashes) and REMOVED, as for horizon.pml.
 */

#define SLOW_CLOCK 1
#define FAST_CLOCK 3
#define LAST_TICK 7
#define MOVES 2

#define MAX(a, b) ((a) > (b) -> (a) : (b))
#define BIT(id) (1 << (id))

mtype = {
	nothing,
	catch_up, permit_before_horizon, commit_before_fence, release_flushed, advance_before_commit
};

#define WITHOUT(protection) (REMOVED == protection)

typedef Database {
	byte word, floor, limit, version;
	bool held, held_on_disk;
	bool invalidated; /* a message that the backend has yet to read */
	bool released;    /* and the procedure has returned */
	bool killed
};
Database db[2];

byte calls = CALLS, faults = FAULTS;
byte seen;
bool duplicate;
byte busy_on; /* the set of databases in which the operator is in the middle of a call */

/* Accept invalidations, and read the claims again if there was one. */
inline hear()
{
	if :: db[me].invalidated -> db[me].invalidated = false; permitted = db[me].held :: else fi
}

inline read_horizon()
{
	my_floor = db[me].floor; my_limit = db[me].limit; my_version = db[me].version
}

inline end_call()
{
	clock = 0; found = 0; id = 0; my_floor = 0; my_limit = 0; my_version = 0; began_released = false
}

proctype backend(byte me)
{
	byte clock, found, id, my_floor, my_limit, my_version, asked_version;
	bool permitted, began_released;

idle:
	{
		do
		:: atomic {
			calls > 0 -> calls--; began_released = db[me].released;
			if :: clock = SLOW_CLOCK :: clock = FAST_CLOCK fi;
			if :: hear() :: permitted fi /* a running statement asks only before it refuses */
		   };
draw:
			found = db[me].word;
			d_step { read_horizon() };
			atomic {
				if :: WITHOUT(permit_before_horizon) && !permitted -> hear(); asked_version = my_version :: else fi;
				if
				:: !permitted -> end_call(); goto next
				:: permitted && my_version != asked_version && !WITHOUT(catch_up) ->
					hear(); asked_version = my_version; goto draw
				:: else
				fi;
				id = MAX(MAX(found, my_floor) + 1, clock);
				if
				:: id > LAST_TICK -> end_call(); goto next
				:: id <= LAST_TICK && id > my_limit ->
					if :: db[me].version == my_version -> db[me].limit = id + 1; db[me].version++ :: else fi;
					goto draw
				:: else
				fi
			};
			atomic {
				db[me].word = id;
				duplicate = (seen & BIT(id)) != 0;
				assert(!duplicate);
				assert(!began_released || !db[me].released || REMOVED != nothing); /* a release binds at once */
				seen = seen | BIT(id);
				end_call();
next:
				skip
			}
		od
	}
	unless { d_step { db[me].killed -> db[me].killed = false; permitted = false; asked_version = 0; end_call() } };
	goto idle
}

inline commit(in, now_held, flushed)
{
	db[in].held = now_held; db[in].invalidated = true;
	if :: flushed -> db[in].held_on_disk = now_held :: else fi
}

inline fence()
{
	db[from].version++; handover = db[from].limit
}

inline advance()
{
	db[1 - from].floor = MAX(db[1 - from].floor, handover);
	db[1 - from].limit = MAX(db[1 - from].limit, handover); db[1 - from].version++
}

/* A call that a crash cuts short is made again. */
proctype operator()
{
	byte from, handover, moves = MOVES;

release:
	atomic {
		moves > 0 -> busy_on = BIT(from);
		if :: WITHOUT(commit_before_fence) -> fence() :: else -> commit(from, false, !WITHOUT(release_flushed)) fi
	};
	atomic {
		if :: busy_on == 0 -> goto release :: else fi;
		if :: WITHOUT(commit_before_fence) -> commit(from, false, true) :: else -> fence() fi;
		db[from].released = true; busy_on = 0
	};
claim:
	atomic {
		busy_on = BIT(1 - from); db[1 - from].released = false;
		if :: WITHOUT(advance_before_commit) -> commit(1 - from, true, true) :: else -> advance() fi
	};
	atomic {
		if :: busy_on == 0 -> goto claim :: else fi;
		if :: WITHOUT(advance_before_commit) -> advance() :: else -> commit(1 - from, true, true) fi;
		busy_on = 0; from = 1 - from; handover = 0; moves--
	};
	goto release
}

inline crash(in)
{
	faults--; db[in].killed = true; busy_on = busy_on & ~BIT(in);
	db[in].word = 0; db[in].floor = db[in].limit; db[in].version++;
	db[in].held = db[in].held_on_disk; db[in].invalidated = true
}

init
{
	atomic {
		if :: db[1].limit = FAST_CLOCK + 1 :: skip fi; /* it may be generating for other shards */
		commit(0, true, true); commit(1, false, true); run backend(0); run backend(1); run operator()
	};
	do
	:: d_step { faults > 0 -> crash(0) }
	:: d_step { faults > 0 -> crash(1) }
	od
}
