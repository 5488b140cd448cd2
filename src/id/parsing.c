/*
 * parsing.c
 *		Slices of text, for the pure parsers.
 */
#include "id/parsing.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static bool
is_space(char c)
{
	return c == ' ' || (c >= '\t' && c <= '\r');
}

static int
to_lower(char c)
{
	return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

Span
span_of(const char *string)
{
	return (Span){string, strlen(string)};
}

Span
span_trim(Span span)
{
	while (span.length > 0 && is_space(span.start[0]))
	{
		span.start++;
		span.length--;
	}
	while (span.length > 0 && is_space(span.start[span.length - 1]))
		span.length--;
	return span;
}

/* If the span begins with the prefix, in either case, step over it. */
bool
span_skip(Span *span, const char *lower_case_prefix)
{
	size_t length = strlen(lower_case_prefix);

	if (span->length < length)
		return false;
	for (size_t i = 0; i < length; i++)
		if (to_lower(span->start[i]) != lower_case_prefix[i])
			return false;
	span->start += length;
	span->length -= length;
	return true;
}

bool
span_is(Span span, const char *lower_case_word)
{
	return span_skip(&span, lower_case_word) && span.length == 0;
}

/*
 * Move what precedes the first separator from *rest to *head, and trim both.
 * Without a separator the head takes everything, and the result is false.
 */
bool
span_cut(Span *rest, char separator, Span *head)
{
	const char *found = memchr(rest->start, separator, rest->length);
	size_t length = found ? (size_t) (found - rest->start) : rest->length;
	size_t used = found ? length + 1 : length;

	*head = span_trim((Span){rest->start, length});
	*rest = span_trim((Span){rest->start + used, rest->length - used});
	return found != NULL;
}

/* Step over the leading decimal digits, and return them. */
Span
span_take_digits(Span *span)
{
	Span digits = {span->start, 0};

	while (span->length > 0 && span->start[0] >= '0' && span->start[0] <= '9')
	{
		span->start++;
		span->length--;
		digits.length++;
	}
	return digits;
}

/*
 * Read a span of decimal digits.  A huge number saturates, and so fails the
 * caller's range check.  Leading zeros do not mean octal: shard 010 is ten.
 */
bool
span_to_number(Span span, int64_t *number)
{
	*number = 0;
	for (size_t i = 0; i < span.length; i++)
	{
		int digit = span.start[i] - '0';

		if (digit < 0 || digit > 9)
			return false;
		*number = *number > (INT64_MAX - digit) / 10 ? INT64_MAX : *number * 10 + digit;
	}
	return span.length > 0;
}

bool
problem(Problem *out, ProblemKind kind, const char *format, ...)
{
	va_list args;

	out->kind = kind;
	out->hint[0] = '\0';
	va_start(args, format);
	(void) vsnprintf(out->detail, sizeof(out->detail), format, args);
	va_end(args);
	return false;
}

/* Append to the hint of the problem just recorded. */
bool
problem_hint(Problem *out, const char *more)
{
	size_t used = strlen(out->hint);

	(void) snprintf(out->hint + used, sizeof(out->hint) - used, "%s", more);
	return false;
}

bool
check_length(Span text, size_t limit, Problem *out)
{
	return text.length <= limit ||
		   problem(out, PROBLEM_TOO_LONG, "The text has %zu bytes, and the limit is %zu.",
				   text.length, limit);
}
