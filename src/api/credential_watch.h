/* credential_watch.h - ends a call that is waiting, once the credential that it came with no longer
 * holds.
 *
 * That is when its token expires, is replaced or is revoked, or its principal is deleted or given
 * another role. Control loop only.
 */
#ifndef SB_API_CREDENTIAL_WATCH_H
#define SB_API_CREDENTIAL_WATCH_H

#include "base/list.h"
#include "base/loop.h"
#include "routing/model/table.h"

struct sb_api;

/* Set the first four, which are borrowed, and zero the rest. */
struct sb_credential_watch {
    const struct sb_entity *caller;
    const char *token;
    void (*cut_short)(void *arg); /* Makes the call answer, with no events. */
    void *arg;

    struct sb_error lapse; /* What it must then be answered. Until then, SB_OK. */
    struct sb_list_node link;
};

/* Fails if the credential has lapsed since the caller signed in. */
enum sb_status sb_credential_watch_begin(struct sb_api *api,
                                         struct sb_credential_watch *credential_watch,
                                         struct sb_error *err);
void sb_credential_watch_end(
    struct sb_credential_watch *credential_watch); /* Accepts one that has not begun. */

/* After a principal has changed, and on the timer. Takes the api. */
void sb_credential_watches_review(void *arg);

#endif
