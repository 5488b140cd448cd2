/*
 * parsers.c
 *		A libFuzzer target for each text parser.  Whatever is accepted must also
 *		survive being printed and read again.
 */
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "id/alphabet.h"
#include "id/layout_text.h"
#include "id/shard_list.h"

void fuzz_layout(Span text);
void fuzz_id_text(Span text);
void fuzz_shard_list(Span text);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

void
fuzz_layout(Span text)
{
	char printed[LAYOUT_TEXT_SIZE];
	Layout layout;
	Layout again;
	Problem problem;

	if (!layout_parse(text, &layout, &problem))
		return;
	layout_print(&layout, printed);
	assert(layout_parse(span_of(printed), &again, &problem));
	assert(memcmp(&layout, &again, sizeof(Layout)) == 0);
	assert(layout_stamp_ms(&layout, layout_last_id(&layout)) == layout_last_stamp_ms(&layout));
}

void
fuzz_id_text(Span text)
{
	for (int i = 0; i < alphabet_count; i++)
	{
		const Alphabet *alphabet = &alphabets[i];
		char buffer[ALPHABET_TEXT_SIZE];
		uint64_t number;
		uint64_t again;
		Problem problem;

		if (!alphabet_parse(alphabet, text, UINT64_MAX, &number, &problem))
			continue;
		assert(alphabet_parse(alphabet, alphabet_print(alphabet, number, buffer), UINT64_MAX,
							  &again, &problem));
		assert(again == number);
	}
}

void
fuzz_shard_list(Span text)
{
	ShardList *list = malloc(shard_list_size(text));
	Problem problem;

	if (shard_list_parse(text, list, &problem))
	{
		for (int i = 0; i < list->count; i++)
		{
			assert(i == 0 || list->ranges[i - 1].last < list->ranges[i].first);
			assert(shard_list_find(list, list->ranges[i].first) == &list->ranges[i]);
			assert(shard_list_find(list, list->ranges[i].last) == &list->ranges[i]);
		}
	}
	free(list);
}

/* The build defines TARGET as one of the functions above. */
int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	TARGET((Span){(const char *) data, size});
	return 0;
}
