/*
 * alphabet.c
 *		A 64-bit number as text, most significant digit first.
 */
#include "id/alphabet.h"

#include <inttypes.h>
#include <string.h>

const Alphabet alphabets[] = {
	{"base62", "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz", 62, 1,
	 READ_EXACTLY},
	{"base64url", "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_", 64, 1,
	 READ_EXACTLY},
	{"base58", "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz", 58, 1, READ_EXACTLY},
	{"base36", "0123456789abcdefghijklmnopqrstuvwxyz", 36, 1, READ_ANY_CASE},
	{"base32", "0123456789ABCDEFGHJKMNPQRSTVWXYZ", 32, 13, READ_CROCKFORD},
	{"hex", "0123456789abcdef", 16, 1, READ_ANY_CASE},
	{"decimal", "0123456789", 10, 1, READ_EXACTLY},
};

const int alphabet_count = sizeof(alphabets) / sizeof(alphabets[0]);

/* NULL if there is no such alphabet. */
const Alphabet *
alphabet_find(Span name)
{
	for (int i = 0; i < alphabet_count; i++)
		if (span_is(span_trim(name), alphabets[i].name))
			return &alphabets[i];
	return NULL;
}

/* The result points into the buffer. */
Span
alphabet_print(const Alphabet *alphabet, uint64_t number, char buffer[ALPHABET_TEXT_SIZE])
{
	int length = 0;

	while (number > 0 || length < alphabet->min_length)
	{
		buffer[ALPHABET_TEXT_SIZE - ++length] = alphabet->digits[number % alphabet->radix];
		number /= alphabet->radix;
	}
	return (Span){buffer + ALPHABET_TEXT_SIZE - length, (size_t) length};
}

static int
crockford_digit(int c)
{
	if (c >= 'a' && c <= 'z')
		c += 'A' - 'a';
	if (c == 'O')
		return '0';
	return c == 'I' || c == 'L' ? '1' : c;
}

static int
as_printed(const Alphabet *alphabet, int c)
{
	if (alphabet->reading == READ_CROCKFORD)
		return crockford_digit(c);
	if (alphabet->reading == READ_ANY_CASE && c >= 'A' && c <= 'Z')
		return c + 'a' - 'A';
	return c;
}

bool
alphabet_parse(const Alphabet *alphabet, Span text, uint64_t max, uint64_t *number, Problem *out)
{
	Span digits;
	bool empty = true;
	bool overflow = false;

	if (!check_length(text, PARSE_MAX_LENGTH, out))
		return false;

	*number = 0;
	digits = span_trim(text);
	for (const char *at = digits.start; at < digits.start + digits.length; at++)
	{
		const char *digit;

		if (alphabet->reading == READ_CROCKFORD && *at == '-')
			continue;
		digit = memchr(alphabet->digits, as_printed(alphabet, *at), alphabet->radix);
		if (digit == NULL)
			return problem(out, PROBLEM_SYNTAX, "Character %d is not a %s digit.",
						   (int) (at - text.start) + 1, alphabet->name);
		overflow |= __builtin_mul_overflow(*number, alphabet->radix, number);
		overflow |= __builtin_add_overflow(*number, digit - alphabet->digits, number);
		empty = false;
	}

	if (empty)
		return problem(out, PROBLEM_SYNTAX, "The text has no digits.");
	if (overflow)
		return problem(out, PROBLEM_RANGE, "The value is too large for 64 bits.");
	if (*number > max)
		return problem(out, PROBLEM_RANGE,
					   "The value is too large for this layout, which ends at %" PRIu64 ".", max);
	return true;
}
