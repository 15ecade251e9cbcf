#include "api/wsn/leases.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "api/home.h"
#include "api/rpc/root_change.h"
#include "base/log.h"
#include "base/text.h"
#include "bus/dispatch/backoff.h"
#include "bus/dispatch/pull_credit.h"

/* The longest that a jump of the clock goes unnoticed. */
#define REVIEW_INTERVAL (10 * SB_SECOND)

struct sb_leases {
    struct sb_api *api;
    struct sb_timer *timer, *retry_timer; /* Both run the review. */
    struct sb_map halted; /* The ids of subscriptions that have ended, and are paused for good. */
    bool deleting;        /* The root is being asked to delete one of them. */
    unsigned failures;    /* Of such requests, in a row. */
};

uint64_t sb_lease_id_parse(const char *text)
{
    size_t digits = strspn(text, "0123456789abcdef");

    return digits == SB_LEASE_ID_TEXT - 1 && !text[digits] ? strtoull(text, NULL, 16) : 0;
}

static uint64_t id_after(const char *prefix, const char *text)
{
    return strncmp(text, prefix, strlen(prefix)) == 0 ? sb_lease_id_parse(text + strlen(prefix))
                                                      : 0;
}

char *sb_lease_name(uint64_t id, char out[SB_NAME_MAX + 1])
{
    snprintf(out, SB_NAME_MAX + 1, SB_LEASED_PREFIX "%016" PRIx64, id);
    return out;
}

char *sb_pull_point_url(uint64_t id, char out[SB_NAME_MAX + 1])
{
    snprintf(out, SB_NAME_MAX + 1, SB_PULL ":%016" PRIx64, id);
    return out;
}

uint64_t sb_pull_point_of(const struct sb_subscription *subscription)
{
    return subscription->url ? id_after(SB_PULL ":", subscription->url) : 0;
}

const char *sb_lease_noun(enum sb_lease_kind kind)
{
    static const char *const nouns[] = {[SB_LEASE_SUBSCRIPTION] = "subscription",
                                        [SB_LEASE_PULL_POINT] = "pull point",
                                        [SB_LEASE_REGISTRATION] = "registration"};

    return nouns[kind];
}

static const struct sb_lease *find(const struct sb_api *api, enum sb_lease_kind kind, uint64_t id)
{
    const struct sb_lease *lease = sb_map_get(sb_live_leases(api->setup.live), &id, sizeof id);

    return lease && lease->kind == kind ? lease : NULL;
}

static bool has_run_out(const struct sb_lease *lease)
{
    return lease->expires && lease->expires <= sb_wall_time();
}

/* A predecessor is named "NAME~STAMP", and ends with its successor. */
static bool has_ended(const struct sb_api *api, const struct sb_entity *entity)
{
    char name[SB_NAME_MAX + 1];

    sb_text_copy(name, sizeof name, (struct sb_bytes){entity->name, strcspn(entity->name, "~")});

    const struct sb_lease *lease =
        find(api, SB_LEASE_SUBSCRIPTION, id_after(SB_LEASED_PREFIX, name));
    uint64_t point = sb_pull_point_of(&entity->subscription);

    if (point && !find(api, SB_LEASE_PULL_POINT, point))
        return true;
    return lease ? has_run_out(lease) : entity->subscription.leased;
}

enum sb_status sb_lease_need_running(const struct sb_api *api, const struct sb_entity *subscription,
                                     struct sb_error *err)
{
    if (has_ended(api, subscription))
        return sb_fail(err, SB_NOT_FOUND, "subscription \"%s\" has ended; subscribe again",
                       subscription->name);
    return SB_OK;
}

enum sb_status sb_lease_need_own(const struct sb_api *api, enum sb_lease_kind kind, uint64_t id,
                                 const struct sb_change *asking, struct sb_error *err)
{
    const struct sb_lease *lease = find(api, kind, id);

    if (!lease || has_run_out(lease))
        return sb_fail(err, SB_NOT_FOUND, "node \"%s\" has no %s %016" PRIx64 "; it may have ended",
                       api->setup.node, sb_lease_noun(kind), id);
    if (lease->owner != asking->caller->id &&
        !sb_has_rank(asking->caller, asking->access_rule->rank))
        return sb_fail(err, SB_FORBIDDEN, "that %s belongs to another principal",
                       sb_lease_noun(kind));
    return SB_OK;
}

/* Ending */

static void halt(struct sb_leases *leases, const struct sb_entity *subscription)
{
    struct sb_control_command pause = {.kind = SB_CONTROL_COMMAND_PAUSE,
                                       .subscription = subscription->id};
    struct sb_error err;

    if (sb_map_put(&leases->halted, &subscription->id, sizeof subscription->id, leases))
        return;
    sb_log(SB_INFO, "subscription \"%s\" has ended", subscription->name);

    /* It must stop even if the pause cannot be stored. The next start finds it ended again. */
    if (sb_live_control(leases->api->setup.live, &pause, NULL, (struct sb_done){0}, &err) != SB_OK)
        sb_bus_control(leases->api->setup.bus, &pause, NULL, (struct sb_done){0});
}

/* Returns one that the root has yet to delete, as a new reference; or NULL. */
static const struct sb_entity *halt_ended(struct sb_leases *leases)
{
    struct sb_entities all = sb_table_gather(leases->api->table, SB_SUBSCRIPTION);
    const struct sb_entity *first = NULL;

    for (size_t i = 0; i < all.count; i++) {
        const struct sb_entity *entity = all.items[i];

        if (!has_ended(leases->api, entity) ||
            sb_api_need_home(leases->api, entity, &(struct sb_error){0}) != SB_OK)
            continue;
        halt(leases, entity);
        if (!first && !entity->orphan && !entity->subscription.until)
            first = sb_entity_ref(entity);
    }
    sb_entities_free(&all);
    return first;
}

static void enforce(struct sb_leases *leases)
{
    sb_entity_unref(halt_ended(leases));
    sb_timer_set(leases->timer, 0);
}

/* Only its home may ask, and only for what a Subscribe made. */
static enum sb_status end(struct sb_change *change, const struct sb_rpc *rpc, struct sb_error *err)
{
    const struct sb_entity *found = sb_table_find(change->table, SB_SUBSCRIPTION, rpc->subject);
    struct sb_entities family = {0};

    if (found && id_after(SB_LEASED_PREFIX, found->name) &&
        strcmp(found->subscription.home, rpc->from) == 0)
        sb_subscription_family(change->table, found, &family);
    for (size_t i = 0; i < family.count; i++)
        sb_change_remove_subscription(change, family.items[i]);
    sb_entities_free(&family);
    sb_entity_unref(found);
    if (change->count == 0)
        return sb_fail(err, SB_NOT_FOUND, "node \"%s\" keeps no lease for \"%s\"", rpc->from,
                       rpc->subject);
    return SB_OK;
}

void sb_run_end_lease(struct sb_api *api, struct sb_rpc *rpc, sb_rpc_finish *finish, void *arg)
{
    sb_api_change_at_root(api, rpc, end, finish, arg);
}

void sb_lease_end_at_root(struct sb_api *api, const struct sb_entity *subscription,
                          sb_rpc_finish *finish, void *arg)
{
    struct sb_rpc rpc = sb_rpc_begin(api, SB_RPC_END_LEASE, subscription->name);

    /* The root may have had another name then. */
    sb_text_copy(rpc.from, sizeof rpc.from, sb_bytes_of(subscription->subscription.home));
    sb_api_send(api, rpc, finish, arg);
}

/* Changes */

enum sb_status sb_lease_grant(struct sb_leases *leases, const struct sb_lease *lease,
                              struct sb_error *err)
{
    size_t count = 0;

    SB_MAP_EACH (entry, sb_live_leases(leases->api->setup.live)) {
        const struct sb_lease *other = sb_map_value(entry);

        count += other->owner == lease->owner && other->kind == lease->kind;
    }
    if (count >= SB_LEASES_MAX)
        return sb_fail(err, SB_FULL, "a principal may have at most %d %ss on a node; end some",
                       SB_LEASES_MAX, sb_lease_noun(lease->kind));
    SB_TRY(sb_live_put_lease(leases->api->setup.live, lease, err));
    if (lease->expires || !sb_timer_pending(leases->timer))
        sb_timer_set(leases->timer, 0);
    return SB_OK;
}

enum sb_status sb_lease_change(struct sb_leases *leases, const struct sb_lease *lease,
                               struct sb_error *err)
{
    SB_TRY(sb_live_put_lease(leases->api->setup.live, lease, err));
    enforce(leases);
    return SB_OK;
}

enum sb_status sb_lease_revoke(struct sb_leases *leases, uint64_t id, struct sb_error *err)
{
    SB_TRY(sb_live_drop_lease(leases->api->setup.live, id, err));
    enforce(leases);
    return SB_OK;
}

/* The periodic review */

static void forget(struct sb_api *api, uint64_t id)
{
    struct sb_error err;

    if (sb_live_drop_lease(api->setup.live, id, &err) != SB_OK)
        sb_log(SB_WARNING, "cannot forget a lease that has ended: %s", err.text);
}

/* A subscription's is kept while the subscription is, as the record that it has ended. */
static bool is_of_no_use(const struct sb_api *api, const struct sb_lease *lease)
{
    char name[SB_NAME_MAX + 1];
    const struct sb_entity *owner = sb_table_get(api->table, lease->owner);
    bool over = has_run_out(lease) || (owner && owner->deleted);
    const struct sb_entity *subscription =
        over ? sb_table_find(api->table, SB_SUBSCRIPTION, sb_lease_name(lease->id, name)) : NULL;

    sb_entity_unref(owner);
    sb_entity_unref(subscription);
    return over && !subscription;
}

static void on_ended(void *arg, const struct sb_rpc_reply *reply)
{
    struct sb_leases *leases = arg;

    leases->deleting = false;
    leases->failures = reply->error.status == SB_OK ? 0 : leases->failures + 1;
    sb_timer_set(leases->retry_timer,
                 leases->failures ? sb_backoff(leases->failures, sb_random_id(&sb_system_random))
                                  : 0);
}

static void review(void *arg)
{
    struct sb_leases *leases = arg;
    struct sb_api *api = leases->api;
    const struct sb_map *all = sb_live_leases(api->setup.live);
    int64_t now = sb_wall_time(), soonest = now + REVIEW_INTERVAL;

    if (api->stopped)
        return;
    SB_MAP_EACH (entry, all) {
        const struct sb_lease *lease = sb_map_value(entry);

        if (is_of_no_use(api, lease))
            forget(api, lease->id);
        else if (lease->expires > now)
            soonest = SB_MIN(soonest, lease->expires);
    }

    const struct sb_entity *ended = halt_ended(leases);
    if (all->entries.count)
        sb_timer_set(leases->timer, SB_MAX(soonest - sb_wall_time(), 0));
    if (ended && !leases->deleting) {
        leases->deleting = true;
        sb_lease_end_at_root(api, ended, on_ended, leases);
    }
    sb_entity_unref(ended);
}

struct sb_leases *sb_leases_new(struct sb_api *api)
{
    struct sb_leases *leases = SB_NEW(struct sb_leases);

    leases->api = api;
    leases->timer = sb_timer_new(api->setup.loop, review, leases);
    leases->retry_timer = sb_timer_new(api->setup.loop, review, leases);
    return leases;
}

void sb_leases_free(struct sb_leases *leases)
{
    sb_timer_free(leases->timer);
    sb_timer_free(leases->retry_timer);
    sb_map_free(&leases->halted);
    free(leases);
}

void sb_leases_start(struct sb_leases *leases)
{
    enforce(leases);
}

void sb_leases_note(struct sb_leases *leases, const struct sb_entity *entity)
{
    uint64_t id = id_after(SB_LEASED_PREFIX, entity->name);

    if (entity->kind != SB_SUBSCRIPTION)
        return;
    if (!entity->deleted) {
        if (has_ended(leases->api, entity))
            sb_timer_set(leases->timer, 0);
        return;
    }

    /* A child may hear of a predecessor's end under the name that it first had. */
    const struct sb_entity *successor =
        sb_table_find(leases->api->table, SB_SUBSCRIPTION, entity->name);
    sb_map_remove(&leases->halted, &entity->id, sizeof entity->id);
    if (!successor && find(leases->api, SB_LEASE_SUBSCRIPTION, id))
        forget(leases->api, id);
    sb_entity_unref(successor);
}
