/*
 * id_text.c
 *		id_to_text() and id_from_text().  The text shows an id's bits, so that an
 *		unsigned id reads as the number that its issuer meant.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "base/sql_values.h"
#include "base/compat.h"
#include "id/alphabet.h"

PG_FUNCTION_INFO_V1(snowflake_id_to_text);
PG_FUNCTION_INFO_V1(snowflake_id_from_text);

static Span
text_span(const text *value)
{
	return (Span){VARDATA_ANY(value), VARSIZE_ANY_EXHDR(value)};
}

static const char *
alphabet_names(void)
{
	const char *names = alphabets[0].name;

	for (int i = 1; i < alphabet_count; i++)
		names =
			psprintf("%s%s%s", names, i < alphabet_count - 1 ? ", " : " and ", alphabets[i].name);
	return names;
}

static const Alphabet *
checked_alphabet(const text *name)
{
	const Alphabet *alphabet = alphabet_find(text_span(name));

	if (alphabet == NULL)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("unknown alphabet \"%s\"", text_to_cstring(name)),
						errhint("The alphabets are %s.", alphabet_names())));
	return alphabet;
}

Datum
snowflake_id_to_text(PG_FUNCTION_ARGS)
{
	const Alphabet *alphabet = checked_alphabet(PG_GETARG_TEXT_PP(1));
	const Layout *layout = PG_GETARG_LAYOUT(2);
	int64 id = checked_id(layout, PG_GETARG_INT64(0));
	char buffer[ALPHABET_TEXT_SIZE];
	Span digits = alphabet_print(alphabet, layout_id_to_bits(layout, id), buffer);

	PG_RETURN_TEXT_P(cstring_to_text_with_len(digits.start, (int) digits.length));
}

Datum
snowflake_id_from_text(PG_FUNCTION_ARGS)
{
	Span digits = text_span(PG_GETARG_TEXT_PP(0));
	const Alphabet *alphabet = checked_alphabet(PG_GETARG_TEXT_PP(1));
	const Layout *layout = PG_GETARG_LAYOUT(2);
	uint64_t max = layout_id_to_bits(layout, layout_last_id(layout));
	uint64_t bits;
	Problem problem;

	if (!alphabet_parse(alphabet, digits, max, &bits, &problem))
		report_problem(NULL, &problem, psprintf("%s id", alphabet->name), digits);
	PG_RETURN_INT64(layout_bits_to_id(layout, bits));
}
