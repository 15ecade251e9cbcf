/* audit.h - records for the topic _audit: who changed what, and who was refused.
 *
 * Any thread may post, and posting never waits or fails. Records wait in one bounded queue for
 * whoever stores them. One that does not fit goes to the log, and is counted as lost. Refusals may
 * take only a quarter of the queue, so that unauthenticated callers cannot crowd out the record of
 * a change.
 */
#ifndef SB_BASE_AUDIT_H
#define SB_BASE_AUDIT_H

#include <jansson.h>

#include "base/list.h"
#include "base/loop.h"
#include "base/units.h"

#define SB_AUDIT_QUEUE_MAX (16 * SB_MIB)

/* Any text will do but a secret. What is NULL or empty is left out of the record. */
struct sb_audit_action {
    const char *who, *role;
    const char *resembles; /* The principal whose token an unauthenticated caller's resembles. */
    const char *address;   /* That the request came from, */
    const char *at;        /* and the node that it was sent to, if that is another. */
    const char *action;
};

/* Takes over `facts`, an object, whose members follow the those that say who acted. */
void sb_audit_change(const struct sb_audit_action *by, json_t *facts);

/* Only the first of many that are alike is recorded at once. See refusal_counter.h. */
void sb_audit_refusal(const struct sb_audit_action *by, const struct sb_error *why);

/* Runs `done` once all that has been posted is stored, or is known to be held up. */
void sb_audit_await(struct sb_done done);

/* For whoever stores them. */

/* Either a record, or the place of someone who awaits those before it. */
struct sb_audit_entry {
    struct sb_list_node link;
    char *text; /* JSON; or NULL. */
    bool logged;
    struct sb_done waiter;
};

void sb_audit_open(const char *node); /* Before the first record. Borrows the name. */

/* `ready` is called whenever the queue stops being empty. With no loop, nobody is kept waiting. */
void sb_audit_watch(struct sb_done ready);

/* Posts the summaries of refusals that are due, or all; and if there is space, how many records
 * have been lost. */
void sb_audit_review(bool all);

/* Moves all that wait to the end of `out`. They count toward the bound until they are ended. */
void sb_audit_take(struct sb_list *out);

void sb_audit_log(struct sb_audit_entry *entry); /* A record that is not stored. Only once. */
void sb_audit_end(struct sb_audit_entry *entry); /* Frees it, and releases its waiter. */

#endif
