/*
 * parsing.h
 *		What the pure text parsers share: slices of text, and a way to say what
 *		is wrong without ereport.  Only ASCII is interpreted, in any locale.
 */
#ifndef SNOWFLAKE_PARSING_H
#define SNOWFLAKE_PARSING_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The longest layout or id that is parsed, in bytes. */
#define PARSE_MAX_LENGTH 1024

typedef struct Span
{
	const char *start;
	size_t length;
} Span;

/* Arguments for a "%.*s" conversion. */
#define SPAN_ARGS(span) (int) (span).length, (span).start

typedef enum ProblemKind
{
	PROBLEM_SYNTAX,
	PROBLEM_RANGE,
	PROBLEM_TOO_LONG
} ProblemKind;

typedef struct Problem
{
	ProblemKind kind;
	char detail[PARSE_MAX_LENGTH + 128]; /* roomy, so that quoted input is never cut */
	char hint[256];						 /* empty if there is none */
} Problem;

extern Span span_of(const char *string);
extern Span span_trim(Span span);
extern bool span_is(Span span, const char *lower_case_word);
extern bool span_skip(Span *span, const char *lower_case_prefix);
extern bool span_cut(Span *rest, char separator, Span *head);
extern Span span_take_digits(Span *span);
extern bool span_to_number(Span span, int64_t *number);

/* Both return false, for the parser to return in its turn. */
extern bool problem(Problem *out, ProblemKind kind, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
extern bool problem_hint(Problem *out, const char *more);

extern bool check_length(Span text, size_t limit, Problem *out);

#endif
