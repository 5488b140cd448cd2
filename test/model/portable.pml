/*
 * The generator of the SQL edition, for the model checker spin.
 *
 * Two callers draw words, and each reads any clock that it likes.  Every access to a sequence is a
 * step of its own.  A call may be cancelled between any two.  A crash takes the sequences back to
 * what they were at the last commit, which may be any moment, and forgets the ids drawn since.
 *
 * The locks of take_locks() are left out.  They come before the first step, exclude no other
 * caller, and matter only to DDL.
 *
 * tools/test-model defines CALLS, FAULTS (crashes) and REMOVED, as for horizon.pml.
 */

#define WORDS 2 /* in a millisecond */
#define LAST_MS 6

#define MAX(a, b) ((a) > (b) -> (a) : (b))

mtype = { nothing, read_open_first, word_checked, counter_before_open, opening_lock, open_read_again, past_open };

#define WITHOUT(protection) (REMOVED == protection)

byte counter, open_ms;
byte holder; /* of the lock */
byte life;	 /* a crash ends the calls under way */

int issued; /* a bit for each word */
byte highest;
bool duplicate;
byte calls = CALLS, faults = FAULTS;

#define ALIVE (born == life)

inline take_word()
{
	counter++;
	word = counter
}

/* To go backwards counts as a duplicate too. */
inline keep_word()
{
	duplicate = (issued & 1 << word) != 0 || word <= highest_before;
	assert(!duplicate);
	issued = issued | 1 << word;
	highest = MAX(highest, word)
}

inline open_next()
{
	atomic { ALIVE && (holder == 0 || WITHOUT(opening_lock)) -> holder = _pid + 1 };
	if
	:: ALIVE && (open_ms == seen_ms || WITHOUT(open_read_again)) ->
		atomic {
			ALIVE -> next_ms = MAX(MAX(clock_ms, counter / WORDS), (WITHOUT(past_open) -> seen_ms : seen_ms + 1));
			if :: next_ms++ :: skip fi /* after a long queue */
		};
		next_ms < LAST_MS;
		if :: atomic { ALIVE && WITHOUT(counter_before_open) -> open_ms = next_ms } :: !WITHOUT(counter_before_open) fi;
		if
		:: atomic { ALIVE -> counter = next_ms * WORDS - 1 };
			if
			:: atomic { ALIVE -> open_ms = next_ms }
			:: atomic { ALIVE -> open_ms = next_ms + 1 }
			:: skip /* cancelled */
			fi
		:: skip /* cancelled */
		fi
	:: else
	fi;
	atomic { ALIVE -> holder = 0; next_ms = 0 }
}

active [2] proctype caller()
{
	byte born, clock_ms, seen_ms, next_ms, word, highest_before;

	do
	:: atomic {
			calls > 0 -> calls--;
			born = life;
			highest_before = highest;
			if :: clock_ms = 1 :: clock_ms = 3 fi
		};
		{
			do
			:: counter < LAST_MS * WORDS ->
				if
				:: WITHOUT(read_open_first) -> atomic { ALIVE -> take_word() }; seen_ms = open_ms
				:: else -> seen_ms = open_ms;
					atomic { ALIVE -> if :: clock_ms <= seen_ms -> take_word() :: else -> word = 0 fi }
				fi;
				if
				:: atomic {
						ALIVE && clock_ms <= word / WORDS && (word / WORDS <= seen_ms || WITHOUT(word_checked)) -> keep_word();
						break
					}
				:: !(clock_ms <= word / WORDS && word / WORDS <= seen_ms) -> open_next()
				fi
			od
		} unless { !ALIVE };
		atomic { clock_ms = 0; seen_ms = 0; next_ms = 0; word = 0; highest_before = 0 }
	od
}

/* The WAL holds the writes in their order, and a commit flushes it. */
active proctype storage()
{
	byte disk_counter, disk_open_ms, highest_committed;
	int committed;

	do
	:: atomic {
			faults > 0 -> faults--;
			disk_counter = counter; disk_open_ms = open_ms; committed = issued; highest_committed = highest
		};
		atomic {
			life++; holder = 0;
			counter = disk_counter; open_ms = disk_open_ms; issued = committed; highest = highest_committed;
			disk_counter = 0; disk_open_ms = 0; committed = 0; highest_committed = 0;
			if :: counter = counter + WORDS :: skip fi /* nextval logs values in advance */
		}
	od
}
