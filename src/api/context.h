/* context.h - what every module of src/api may use: the node's other parts, and each other.
 *
 * Each module keeps its own state in a private struct, which api.c makes, starts and frees. All of
 * it belongs to the control loop.
 */
#ifndef SB_API_CONTEXT_H
#define SB_API_CONTEXT_H

#include "api/api.h"
#include "base/alloc.h"
#include "routing/change/change.h"

struct sb_api {
    struct sb_api_setup setup;
    struct sb_table *table;
    int64_t started;    /* Steady time. */
    int64_t started_at; /* Wall time. */
    bool stopped;       /* The node is stopping, so no background work begins. */

    uint64_t replayed_events; /* Fetched from other nodes, and queued. */

    /* Requests to join or to renew. */
    struct {
        uint64_t admitted, renewed, refused;
        unsigned relayed; /* Those that wait for the root's answer. */
    } joins;

    struct sb_credential_watches *credential_watches;
    struct sb_drain_checker *drain_checker;
    struct sb_fleet_monitor *fleet_monitor;
    struct sb_history *history;
    struct sb_leases *leases;
    struct sb_service_proxy *proxy;
    struct sb_pulls *pulls;
    struct sb_pushed_settings *pushed_settings;
    struct sb_replays *replays;
    struct sb_searches *searches;
    struct sb_sign_on *sign_on;
    struct sb_silence_checker *silence_checker;
    struct sb_tail_subscriptions *tail_subscriptions;
    struct sb_token_warnings *token_warnings;
};

#endif
