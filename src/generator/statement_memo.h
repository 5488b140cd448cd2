/*
 * statement_memo.h
 *		Keeps settled_id() the same throughout a statement.
 */
#ifndef SNOWFLAKE_STATEMENT_MEMO_H
#define SNOWFLAKE_STATEMENT_MEMO_H

#define MEMO_UNSET (-1)

extern int64 *statement_memo(bool *is_new_command);

#endif
