/*
 * call_as.h
 *		The one change of role.
 */
#ifndef SNOWFLAKE_CALL_AS_H
#define SNOWFLAKE_CALL_AS_H

extern Datum call_as(Oid owner, Oid function, Datum argument);

#endif
