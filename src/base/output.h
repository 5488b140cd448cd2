/*
 * output.h
 *		Keeps this process from waiting for its client while it holds a lock.
 */
#ifndef SNOWFLAKE_OUTPUT_H
#define SNOWFLAKE_OUTPUT_H

/* These nest.  The end of the transaction or subtransaction that began a hold also ends it. */
extern void output_hold(void);
extern void output_resume(void);

#endif
