/*
 * store.h
 *		The sequence snowflake_horizon, as one durable number.
 */
#ifndef SNOWFLAKE_STORE_H
#define SNOWFLAKE_STORE_H

typedef struct Store
{
	Oid sequence;
	Oid file; /* changes with ALTER SEQUENCE ... RESTART */
	Oid owner;
} Store;

extern bool store_lock(Oid sequence, bool wait);
extern bool store_find_and_lock(Oid extension_function, bool wait, Store *store);
extern int64 store_read(const Store *store);
extern void store_write(const Store *store, int64 value);

#endif
