/* token_expiry.h - warns of tokens that are about to expire, as early as for a certificate.
 *
 * A holder is a principal or a node. Its latest token is the one that counts, since its earlier
 * ones are meant to end. For this node itself, the token that it was started with counts, unless it
 * renews its own. Control loop only.
 */
#ifndef SB_API_TOKEN_EXPIRY_H
#define SB_API_TOKEN_EXPIRY_H

#include "net/tls/certificate.h"
#include "routing/model/entity.h"

struct sb_api;

struct sb_token_expiry {
    const struct sb_entity *holder;
    int64_t expires;          /* Wall time. */
    int64_t warn_from;        /* When it starts to be expiring. */
    enum sb_term_state state; /* Never SB_TERM_EARLY. */
    bool is_replaced;         /* This node still uses it, though a newer one has been issued. */
};

/* False if the holder has no token, or one that never expires. */
bool sb_token_expiry_find(const struct sb_api *api, const struct sb_entity *holder, int64_t now,
                          struct sb_token_expiry *out);

/* The expiry lasts for the call. */
typedef void sb_token_expiry_visitor(void *arg, const struct sb_token_expiry *expiry);

/* Visits each holder in this node's table whose token has an expiry. */
void sb_token_expiries_visit(const struct sb_api *api, sb_token_expiry_visitor *visit, void *arg);

/* Logs each warning and posts it on _status: when it begins, daily, and when it is over. */
struct sb_token_warnings;

struct sb_token_warnings *sb_token_warnings_new(struct sb_api *api);
void sb_token_warnings_free(struct sb_token_warnings *warnings);

void sb_token_warnings_start(struct sb_token_warnings *warnings);

/* After an entity of any kind has changed in the routing table. */
void sb_token_warnings_note(struct sb_token_warnings *warnings, const struct sb_entity *entity);

#endif
