/*
 * time_comparison.h
 *		The values that pass a comparison, as a span of one line of integers.
 */
#ifndef SNOWFLAKE_TIME_COMPARISON_H
#define SNOWFLAKE_TIME_COMPARISON_H

/* A number lies on the line in millionths, and anything else in microseconds. */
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

/* What passes is before "until", and not before "from". */
typedef struct Passing
{
	Edge from;
	Edge until;
	bool has_holes; /* so that nothing is certain to pass */
} Passing;

extern bool is_on_line(Oid type);
extern int64 line_position(const Operand *operand);
extern int test_strategy(const char *word);
extern const char *test_word(int strategy);
extern bool test_span(const char *word, const Operand *operand, Passing *span);

#endif
