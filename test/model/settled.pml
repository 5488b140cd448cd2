/*
 * settled_id(), for the model checker spin.  src/generator/README has the argument.
 *
 * Backends run transactions that draw an id, and commit or abort.  The first backend may also
 * prepare, and draw twice in its last.  An id is just its stamp, which is the lowest that it could
 * be.  Each draw reads a slow or a fast clock as it likes.  Readers poll twice in all.  A crash
 * ends all but prepared transactions, and a promotion also falls back to the replicated limit.
 *
 * A row is "missed" if it commits, is stamped no later than what a statement was told, and that
 * statement did not return it.  The pace of closing is left out: only progress depends on it.
 *
 * tools/test-model defines BACKENDS, READERS, and as for horizon.pml CALLS (transactions), FAULTS,
 * FIRST and REMOVED.
 */

#define POLLS 2
#define NO_HOLD 9

#define MAX(a, b) ((a) > (b) -> (a) : (b))
#define MIN(a, b) ((a) < (b) -> (a) : (b))

mtype = { any, crash, promotion };
mtype = {
	nothing, hold_before_draw, hold_lowered, look_again, closed_obeyed, shortcut_ends, hold_until_visible,
	hold_passed_on, hold_recovered, close_before_scan, backends_first, replicated_only,
	moment_after_scan, answer_for_snapshot, same_in_statement
};

#define WITHOUT(protection) (REMOVED == protection)

/* Durable.  A row is a bit of its stamp. */
byte limit, replicated;
byte committed, prepared_rows, prepared_from;
byte ended; /* how many transactions have; a snapshot's moment */

/* In shared memory. */
byte floor, stored, closed;
byte hold[2] = NO_HOLD, spare = NO_HOLD;
byte kept_answer, kept_moment;

hidden byte i;
byte dying; /* a bit for each process that a crash has yet to end */
byte unseen[CALLS + 1]; /* the rows that have committed since each moment */
byte promised; /* the highest that any statement has been told */
bool missed;
byte calls = CALLS, polls = POLLS;

#define UP_TO(stamp) ((2 << (stamp)) - 1)

inline commit(rows)
{
	missed = (rows & UP_TO(promised)) != 0;
	assert(!missed);
	committed = committed | rows;
	for (i : 0 .. ended) { unseen[i] = unseen[i] | rows };
	ended++
}

inline draw()
{
	if
	:: earliest != 0 /* the shortcut */
	:: if :: clock = 1 :: clock = 2 fi;
		do
		:: earliest = MAX(clock, MAX(floor, (WITHOUT(closed_obeyed) -> 0 : closed)) + 1);
			if
			:: hold[me] <= earliest || (hold[me] != NO_HOLD && WITHOUT(hold_lowered)) || WITHOUT(hold_before_draw) -> break
			:: else ->
				hold[me] = earliest;
				if :: WITHOUT(look_again) -> break :: else fi
			fi
		od
	fi;
	atomic {
		limit = MAX(limit, earliest);
		if :: replicated = limit :: FIRST == promotion fi;
		rows = rows | 1 << earliest;
		latest = MAX(latest, earliest);
		clock = 0
	}
}

inline transaction()
{
	atomic { calls > 0 -> calls-- };
	draw();
	if :: calls == 0 && me == 0 -> draw() :: skip fi;
	if :: WITHOUT(hold_until_visible) -> hold[me] = NO_HOLD :: else fi;
	if
	:: atomic { commit(rows) }
	:: latest = 0 /* it aborts */
	:: atomic {
			prepared_rows == 0 && me == 0;
			prepared_rows = rows;
			prepared_from = hold[me];
			spare = (WITHOUT(hold_passed_on) -> NO_HOLD : hold[me])
		}
	fi;
	atomic { stored = MAX(stored, latest); rows = 0; latest = 0 };
	atomic { hold[me] = NO_HOLD; earliest = (WITHOUT(shortcut_ends) -> earliest : 0) }
}

active [BACKENDS] proctype backend()
{
	byte me = _pid;
	byte clock, earliest, rows, latest;

	do
	:: { do :: transaction() od } unless atomic {
			dying & 1 << _pid -> dying = dying ^ 1 << _pid;
			clock = 0; earliest = 0; rows = 0; latest = 0
		}
	od
}

inline close_ticks()
{
	answer = MAX(stored, floor);
	atomic { closed = MAX(closed, answer); answer = closed }
}

inline settled_id()
{
	if :: !WITHOUT(close_before_scan) -> close_ticks() :: else fi;
	atomic { moment = ended; held = (WITHOUT(backends_first) -> spare : NO_HOLD) };
	held = MIN(held, hold[0]);
	held = MIN(held, hold[1]);
	held = MIN(held, (WITHOUT(backends_first) -> NO_HOLD : spare));
	if :: WITHOUT(close_before_scan) -> close_ticks() :: else fi;
	atomic {
		answer = MIN(MIN(answer, held - 1), (WITHOUT(replicated_only) -> limit : replicated));
		moment = (WITHOUT(moment_after_scan) -> moment : ended)
	};
	atomic {
		told = (moment <= seen_moment || WITHOUT(answer_for_snapshot) -> answer : 0);
		told = MAX(told, (kept_moment <= seen_moment -> kept_answer : 0));
		if :: answer > kept_answer -> kept_answer = answer; kept_moment = moment :: else fi;
		answer = 0;
		moment = 0;
		held = 0
	}
}

inline poll()
{
	atomic { polls > 0 -> polls--; seen = committed; seen_moment = ended };
	settled_id();
	returned = seen & UP_TO(told);

	/* A scan that has passed some rows asks again for the rest. */
	if :: WITHOUT(same_in_statement) -> settled_id() :: else fi;
	atomic {
		missed = (committed & UP_TO(told) & ~returned) != 0 || (unseen[seen_moment] & UP_TO(told)) != 0;
		assert(!missed);
		promised = MAX(promised, told);
		seen = 0; seen_moment = 0; told = 0; returned = 0
	}
}

active [READERS] proctype reader()
{
	byte seen, seen_moment, answer, moment, held, told, returned;

	do
	:: { do :: poll() od } unless atomic {
			dying & 1 << _pid -> dying = dying ^ 1 << _pid;
			seen = 0; seen_moment = 0; answer = 0; moment = 0; held = 0; told = 0; returned = 0
		}
	od
}

init
{
	byte faults = FAULTS;

	do
	:: atomic { prepared_rows != 0 -> commit(prepared_rows); prepared_rows = 0; prepared_from = 0; spare = NO_HOLD }
	:: atomic {
			faults > 0 -> faults--;
			dying = (1 << _pid) - 1;
			if :: FIRST == promotion -> limit = replicated :: else fi;
			floor = limit;
			stored = 0;
			closed = 0;
			kept_answer = 0;
			kept_moment = 0;
			hold[0] = NO_HOLD;
			hold[1] = NO_HOLD;
			spare = (prepared_rows == 0 || WITHOUT(hold_recovered) -> NO_HOLD : prepared_from)
		}
	od
}
