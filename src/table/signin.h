/* signin.h - authentication: finds the principal or node that a token or a client certificate
 * belongs to. A child may have to ask its parent.
 *
 * A token is always checked, and only a wrong one counts against its address. So unauthenticated
 * callers cannot lock out a valid caller, even from the same address.
 */
#ifndef SB_TABLE_SIGNIN_H
#define SB_TABLE_SIGNIN_H

#include "base/audit.h"
#include "routing/access/token.h"
#include "table/live.h"

/* Set the first five, and zero the rest. */
struct sb_signin {
    enum sb_kind kind;          /* SB_PRINCIPAL or SB_NODE. */
    char name[2 * SB_NAME_MAX]; /* That the caller claims; empty for a bare token. */
    char token[SB_TOKEN_TEXT];
    bool asserted;       /* The token is an assertion, from a node that may make one. */
    const char *address; /* The sender's. Borrowed. */

    const struct sb_entity *caller;     /* A reference for the owner to drop; or NULL, and then: */
    struct sb_error error;              /* SB_UNAVAILABLE if nobody can tell for now. */
    char claimed_name[SB_NAME_MAX + 1]; /* Whose id a token that failed carries, if anyone's. */
    bool throttled;                     /* The error is SB_FULL, for too many wrong tokens. */

    struct sb_live *live;
    struct sb_done done;
};

/* From done's loop. `done` runs exactly once, and usually before this returns. */
void sb_signin(struct sb_live *live, struct sb_signin *signin, struct sb_done done);

/* Counts a wrong token that was checked elsewhere, and sets `error` and `throttled`. */
void sb_signin_fail(struct sb_live *live, struct sb_signin *signin, const char *why);

/* Whether a caller that signed in earlier would still, and in the same role. From any thread. */
enum sb_status sb_signin_recheck(struct sb_table *table, const struct sb_entity *caller,
                                 const char *token, struct sb_error *err);

/* Who is asking, as far as that is known. Borrows from the sign-in. */
struct sb_audit_action sb_signin_audit_action(const struct sb_signin *signin, const char *action);

/* To be told of every error that a request is answered with. Records those that refuse access. `at`
 * is the node that the request was sent to, or NULL for this one. From any thread. */
void sb_signin_audit(const struct sb_signin *signin, const char *action, const char *at,
                     const struct sb_error *err);

#endif
