/*
 * procedure.h
 *		Procedures that return only once their work is durable.
 */
#ifndef SNOWFLAKE_PROCEDURE_H
#define SNOWFLAKE_PROCEDURE_H

#include "fmgr.h"

extern void procedure_begin(FunctionCallInfo fcinfo);
extern void procedure_commit(void);
extern void procedure_wait_for_standbys(void);
extern void procedure_wait_for_all_standbys(void);

#endif
