/*
 * key_check.h
 *		Checking a foreign key again without planning a query on another role's table.
 */
#ifndef SNOWFLAKE_KEY_CHECK_H
#define SNOWFLAKE_KEY_CHECK_H

#include "executor/spi.h"

extern void key_check_init(void);
extern int key_check_execute_safely(SPIPlanPtr plan);

#endif
