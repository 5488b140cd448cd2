/*
 * own_relations.h
 *		Finds and locks the relations in which the extension keeps its state.
 */
#ifndef SNOWFLAKE_OWN_RELATIONS_H
#define SNOWFLAKE_OWN_RELATIONS_H

#include "catalog/objectaddress.h"
#include "catalog/pg_namespace.h"
#include "storage/lockdefs.h"
#include "utils/relcache.h"

/* Each raises an error if the relation is not there, as in a database that is still at 1.0. */
extern Oid own_sequence(void);
extern Oid own_internal_sequence(const char *name);
extern Oid own_view(const char *name);

/* Quoted, for a hint: the schema need not be on the search_path. */
extern const char *own_schema_name(void);

extern Relation own_relation_open(Oid oid, LOCKMODE mode, bool wait);
extern Relation own_view_open(const char *name, LOCKMODE mode);

extern List *dependents_of(Oid catalog_id, Oid object);

#define schema_members(schema) dependents_of(NamespaceRelationId, schema)

#endif
