#include "api/oidc/pending.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/seal.h"
#include "base/text.h"

#define LIFETIME (600 * SB_SECOND)

enum { USED_MAX = 10000 };

/* Only this process reads it, so it is sealed as it lies in memory, up to the redirect's end. */
struct sealed_flow {
    int64_t expires;
    char node[SB_NAME_MAX + 1];
    struct sb_code_flow flow;
};

struct used_flow {
    char state[SB_CODE_FLOW_SECRET_TEXT];
    int64_t until;
};

void sb_pending_flows_seal(struct sb_pending_flows *flows, const struct sb_code_flow *flow,
                           const char *node, int64_t now, struct sb_buf *sealed)
{
    struct sealed_flow plain = {.expires = now + LIFETIME, .flow = *flow};
    size_t len = offsetof(struct sealed_flow, flow.redirect) + strlen(flow->redirect);
    struct sb_buf bytes = {0};

    if (!flows->secret[0])
        sb_token_make(0, NULL, &sb_system_random, flows->secret);
    sb_text_copy(plain.node, sizeof plain.node, sb_bytes_of(node));
    sb_seal(&bytes, (struct sb_bytes){(const char *)&plain, len}, flows->secret);
    sb_text_base64(sealed, sb_buf_bytes(&bytes));
    sb_buf_free(&bytes);
}

static bool unseal(const struct sb_pending_flows *flows, const char *sealed,
                   struct sealed_flow *out)
{
    struct sb_buf bytes = {0}, plain = {0};
    bool is_ours = flows->secret[0] && sb_text_unbase64(&bytes, sb_bytes_of(sealed)) &&
                   sb_unseal(&plain, sb_buf_bytes(&bytes), flows->secret) &&
                   plain.len < sizeof *out;

    if (is_ours)
        memcpy(out, plain.data, plain.len);
    sb_buf_free(&bytes);
    sb_buf_free(&plain);
    return is_ours;
}

void sb_pending_flows_forget(struct sb_pending_flows *flows, const char *state)
{
    free(sb_map_remove(&flows->used, state, strlen(state)));
}

static void forget_expired(struct sb_pending_flows *flows, int64_t now)
{
    SB_MAP_EACH (entry, &flows->used) {
        const struct used_flow *used = sb_map_value(entry);

        if (used->until > now)
            return;
        sb_pending_flows_forget(flows, used->state);
    }
}

enum sb_status sb_pending_flows_take(struct sb_pending_flows *flows, const char *sealed,
                                     const char *state, const char *node, int64_t now,
                                     struct sb_code_flow *out, struct sb_error *err)
{
    struct sealed_flow plain = {0};

    forget_expired(flows, now);
    if (!unseal(flows, sealed, &plain) || plain.expires <= now)
        return sb_fail(err, SB_UNAUTHENTICATED,
                       "this sign-on has expired, or the root has restarted; sign on again");
    if (strcmp(plain.flow.state, state) != 0 || strcmp(plain.node, node) != 0)
        return sb_fail(err, SB_UNAUTHENTICATED,
                       "the provider's answer belongs to another sign-on; sign on again");
    if (sb_map_get(&flows->used, state, strlen(state)))
        return sb_fail(err, SB_UNAUTHENTICATED, "this sign-on has been used; sign on again");
    if (flows->used.entries.count == USED_MAX)
        return sb_fail(err, SB_FULL, "there have been %d sign-ons in ten minutes", USED_MAX);

    struct used_flow *used = SB_NEW(struct used_flow);
    memcpy(used->state, plain.flow.state, sizeof used->state);
    used->until = now + LIFETIME;
    sb_map_put(&flows->used, state, strlen(state), used);
    *out = plain.flow;
    return SB_OK;
}

void sb_pending_flows_free(struct sb_pending_flows *flows)
{
    forget_expired(flows, INT64_MAX);
    sb_map_free(&flows->used);
}
