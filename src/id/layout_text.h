/*
 * layout_text.h
 *		Presets, and the text of a layout.
 */
#ifndef SNOWFLAKE_LAYOUT_TEXT_H
#define SNOWFLAKE_LAYOUT_TEXT_H

#include "id/layout.h"
#include "id/parsing.h"

#define LAYOUT_TEXT_SIZE 160

extern const Layout *const layout_default; /* instagram */

extern bool layout_parse(Span text, Layout *layout, Problem *out);
extern void layout_print(const Layout *layout, char out[LAYOUT_TEXT_SIZE]);

#endif
