/*
 * undo_steps.h
 *		Carrying the span of values that pass a test back through the steps that led to them.
 */
#ifndef SNOWFLAKE_UNDO_STEPS_H
#define SNOWFLAKE_UNDO_STEPS_H

/*
 * Times, dates, intervals and numbers all lie on one line of int64, in their own order: a number
 * in millionths, and anything else in microseconds.  What is too large lands on an end.
 */
#define MILLION INT64CONST(1000000)

typedef struct Operand
{
	Oid type; /* never a domain */
	bool isnull;
	Datum value;
} Operand;

/* Values below "earliest" are before the edge, and those from "latest" on are not. */
typedef struct Edge
{
	int64 earliest;
	int64 latest;
} Edge;

/* What passes a test is before "until", and not before "from". */
typedef struct PassingSpan
{
	Edge from;
	Edge until;
	bool has_holes;		  /* so that nothing is certain to pass */
	bool depends_on_zone; /* on the session's, or on its abbreviations */
} PassingSpan;

typedef enum StepZone
{
	NO_ZONE,
	SESSION_ZONE,
	OPERAND_ZONE
} StepZone;

typedef struct Undoing Undoing;

typedef struct Step
{
	const char *word;
	bool (*undo)(Undoing *end); /* false if it cannot */
	bool has_operand;
	StepZone zone;
} Step;

extern int64 line_position(const Operand *operand);
extern int calendar_unit(Datum unit);
extern const Step *step_named(const char *word);
extern void step_undo(const Step *step, const Operand *operand, bool in_any_zone,
					  PassingSpan *span);

#endif
