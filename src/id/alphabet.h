/*
 * alphabet.h
 *		A 64-bit number as text, in each alphabet of id_to_text().
 */
#ifndef SNOWFLAKE_ALPHABET_H
#define SNOWFLAKE_ALPHABET_H

#include "id/parsing.h"

#define ALPHABET_TEXT_SIZE 20 /* 2^64 - 1 in decimal */

/* What is read besides the digits as they are printed. */
typedef enum Reading
{
	READ_EXACTLY,
	READ_ANY_CASE, /* the digits are in lower case */
	READ_CROCKFORD /* any case, look-alike letters and hyphens */
} Reading;

typedef struct Alphabet
{
	const char *name;
	const char *digits;
	unsigned radix;
	int min_length;
	Reading reading;
} Alphabet;

extern const Alphabet alphabets[];
extern const int alphabet_count;

extern const Alphabet *alphabet_find(Span name);
extern Span alphabet_print(const Alphabet *alphabet, uint64_t number,
						   char buffer[ALPHABET_TEXT_SIZE]);
extern bool alphabet_parse(const Alphabet *alphabet, Span text, uint64_t max, uint64_t *number,
						   Problem *out);

#endif
