/*
 * counted_asking.h
 *		Asking an expression again, with each counted row as young as it can be.
 */
#ifndef SNOWFLAKE_COUNTED_ASKING_H
#define SNOWFLAKE_COUNTED_ASKING_H

#include "safeguards/counted_origins.h"
#include "safeguards/counted_rows.h"

/* An id or its time, which an expression uses as a time. */
typedef struct Subject
{
	Node *value;
	Origin origin;
} Subject;

typedef struct Asking
{
	PlannerInfo *root;
	List *subjects;
	List *remote; /* those that can get no guard, and are left as they are */
	bool is_having;
	bool is_beside_bound; /* within a test that calls min_id() or the like */
	bool is_guarded;	  /* by an earlier visit */
} Asking;

extern Node *ask_at_youngest(Node *node, Asking *asking);
extern ListCell *decoded_id(Node *node);
extern Node *lower_bound(const PlannerInfo *root, Node *qual, Subject *bounded);
extern List *is_counted_unasked(PlannerInfo *root, const Subject *subject, List *quals);
extern void check_remote(PlannerInfo *root, const Subject *subject, List *quals);

extern Const *subject_constant(const Subject *subject, int64 value);
extern Expr *is_not_true(Expr *test);
extern bool can_refuse(void);
extern bool is_stable_refusal(const Node *node);
extern Expr *refusal(const Subject *subject, List *is_misjudged, Refusal why);
extern Expr *stable_refusal(const Subject *subject, List *is_misjudged, Refusal why);

#endif
