/* credential_watch.h - ends a long poll once the credential that it came with is no longer valid.
 *
 * That is when its token expires, is replaced or is revoked, or when its principal is deleted or
 * given another role. Control loop only.
 */
#ifndef SB_API_CREDENTIAL_WATCH_H
#define SB_API_CREDENTIAL_WATCH_H

#include "base/list.h"
#include "base/loop.h"
#include "routing/model/table.h"

/* All the watches of a node. The loop and the table are borrowed. */
struct sb_credential_watches;

struct sb_credential_watches *sb_credential_watches_new(struct sb_loop *loop,
                                                        struct sb_table *table);
void sb_credential_watches_free(struct sb_credential_watches *watches);

/* After these entities have changed in the routing table. */
void sb_credential_watches_note(struct sb_credential_watches *watches,
                                const struct sb_entities *changed);

/* Set the first four, which are borrowed, and zero the rest. */
struct sb_credential_watch {
    const struct sb_entity *caller;
    const char *token;
    void (*interrupt)(void *arg); /* Makes the poll answer, with no events. */
    void *arg;

    struct sb_error error; /* What the poll must then answer. Until then, SB_OK. */
    struct sb_list_node node;
};

/* Fails if the credential has become invalid since the caller signed in. */
enum sb_status sb_credential_watch_begin(struct sb_credential_watches *watches,
                                         struct sb_credential_watch *watch, struct sb_error *err);

/* Accepts a watch that has not begun, or has already ended. */
void sb_credential_watch_end(struct sb_credential_watch *watch);

#endif
