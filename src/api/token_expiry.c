#include "api/token_expiry.h"

#include <stdlib.h>

#include "api/context.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/notice.h"
#include "routing/access/token.h"
#include "routing/model/subchannel.h"

/* The wall clock may jump, so no wait is longer than this. */
#define REVIEW_PERIOD (60 * SB_SECOND)

/* Each review reads every holder, so changes and expiries that come close together share one. */
#define REVIEW_GAP SB_SECOND
#define DAY (SB_SECOND * 24 * 3600)

bool sb_token_expiry_find(const struct sb_api *api, const struct sb_entity *holder, int64_t now,
                          struct sb_token_expiry *out)
{
    const struct sb_tokens *tokens = sb_tokens_of(holder);

    if (holder->deleted || tokens->count == 0 || sb_is_person(holder)) /* Sessions are to end. */
        return false;

    const struct sb_token *latest = &tokens->items[tokens->count - 1];
    const struct sb_token *own =
        holder->id == sb_token_principal(api->setup.token) && !api->setup.renewal
            ? sb_token_find(holder, api->setup.token)
            : NULL;
    const struct sb_token *token = own ? own : latest;
    struct sb_term term = {.until = token->expires};

    if (!token->expires)
        return false;

    /* When a token was issued is not stored, but follows from the holder's lifetime. */
    if (token == latest && tokens->lifetime)
        term.from = term.until - (int64_t)tokens->lifetime * SB_SECOND;
    *out = (struct sb_token_expiry){.holder = holder,
                                    .expires = term.until,
                                    .warn_from = sb_term_warning_start(term),
                                    .state = sb_term_state(term, SB_MAX(now, term.from)),
                                    .is_replaced = token != latest};
    return true;
}

void sb_token_expiries_visit(const struct sb_api *api, sb_token_expiry_visitor *visit, void *arg)
{
    static const enum sb_kind kinds[] = {SB_NODE, SB_PRINCIPAL};
    int64_t now = sb_wall_time();
    struct sb_token_expiry expiry;

    for (size_t k = 0; k < SB_COUNT(kinds); k++) {
        struct sb_entities holders = sb_table_list(api->table, kinds[k]);

        for (size_t i = 0; i < holders.count; i++)
            if (sb_token_expiry_find(api, holders.items[i], now, &expiry))
                visit(arg, &expiry);
        sb_entities_free(&holders);
    }
}

/* What was last said of a holder. When any of it changes, the warning is repeated. */
struct warning {
    uint64_t holder;
    enum sb_term_state state;
    int64_t expires, days_left;
    bool seen; /* The review under way has found it again. */
};

struct sb_token_warnings {
    struct sb_api *api;
    struct sb_map by_holder; /* Of struct warning, by the holder's id. */
    struct sb_timer *timer;
    bool tokens_changed; /* Since the last review. */
};

struct review {
    struct sb_map *warnings;
    int64_t now, next;
};

/* `expires` is 0 for a token that never does. */
static void post_notice(const struct sb_entity *holder, enum sb_term_state state, int64_t expires)
{
    char time[SB_TIME_TEXT];

    sb_notice_post(SB_STATUS_TOPIC, SB_NODE_ITSELF,
                   json_pack("{ss ss ss ss ss*}", "kind", "token", "state",
                             sb_term_state_names[state], "entity", sb_kind_names[holder->kind],
                             "name", holder->name, "expires",
                             expires ? sb_time_format(expires, time) : NULL));
}

static void warn(const struct sb_token_expiry *expiry)
{
    const struct sb_entity *holder = expiry->holder;
    const char *kind = sb_kind_names[holder->kind], *state = sb_term_state_names[expiry->state];
    enum sb_log_level level = expiry->state == SB_TERM_EXPIRING ? SB_WARNING : SB_ERROR;
    char time[SB_TIME_TEXT];

    sb_time_format(expiry->expires, time);
    if (expiry->is_replaced)
        sb_log(level,
               "the token of node \"%s\" is %s; its end is %s; restart this node with the token "
               "that has replaced it",
               holder->name, state, time);
    else if (holder->kind == SB_NODE && holder->node.key[0])
        sb_log(level, "the token of node \"%s\" is %s; its end is %s; the node has not renewed it",
               holder->name, state, time);
    else
        sb_log(level,
               "the token of %s \"%s\" is %s; its end is %s; \"signalbox %s rotate %s\" makes a "
               "new one",
               kind, holder->name, state, time, kind, holder->name);
    post_notice(holder, expiry->state, expiry->expires);
}

static void review_one(void *arg, const struct sb_token_expiry *expiry)
{
    struct review *review = arg;
    const uint64_t *id = &expiry->holder->id;

    if (expiry->state != SB_TERM_EXPIRED)
        review->next = SB_MIN(review->next,
                              expiry->state == SB_TERM_VALID ? expiry->warn_from : expiry->expires);
    if (expiry->state == SB_TERM_VALID)
        return;

    struct warning *last = sb_map_get(review->warnings, id, sizeof *id);
    int64_t days_left = (expiry->expires - review->now) / DAY;

    if (!last) {
        last = SB_NEW(struct warning);
        sb_map_put(review->warnings, id, sizeof *id, last);
    }
    if (last->state != expiry->state || last->expires != expiry->expires ||
        last->days_left != days_left)
        warn(expiry);
    *last = (struct warning){*id, expiry->state, expiry->expires, days_left, .seen = true};
}

/* Says nothing of a holder that has been deleted or revoked. */
static void announce_renewal(const struct sb_api *api, uint64_t id)
{
    const struct sb_entity *holder = sb_table_get(api->table, id);
    const struct sb_tokens *tokens = holder && !holder->deleted ? sb_tokens_of(holder) : NULL;

    if (tokens && tokens->count) {
        sb_log(SB_INFO, "the token of %s \"%s\" has been replaced", sb_kind_names[holder->kind],
               holder->name);
        post_notice(holder, SB_TERM_VALID, tokens->items[tokens->count - 1].expires);
    }
    sb_entity_unref(holder);
}

static void review_all(void *arg)
{
    struct sb_token_warnings *warnings = arg;
    const struct sb_api *api = warnings->api;
    int64_t now = sb_wall_time();
    struct review review = {
        .warnings = &warnings->by_holder, .now = now, .next = now + REVIEW_PERIOD};

    if (api->stopped)
        return;
    warnings->tokens_changed = false;
    sb_token_expiries_visit(api, review_one, &review);
    SB_MAP_EACH (entry, &warnings->by_holder) {
        struct warning *last = sb_map_value(entry);

        if (last->seen) {
            last->seen = false;
            continue;
        }
        announce_renewal(api, last->holder);
        free(sb_map_remove(&warnings->by_holder, &last->holder, sizeof last->holder));
    }
    sb_timer_set(warnings->timer, SB_MAX(review.next - now, REVIEW_GAP));
}

struct sb_token_warnings *sb_token_warnings_new(struct sb_api *api)
{
    struct sb_token_warnings *warnings = SB_NEW(struct sb_token_warnings);

    warnings->api = api;
    warnings->timer = sb_timer_new(api->setup.loop, review_all, warnings);
    return warnings;
}

void sb_token_warnings_free(struct sb_token_warnings *warnings)
{
    sb_timer_free(warnings->timer);
    SB_MAP_EACH (entry, &warnings->by_holder)
        free(sb_map_value(entry));
    sb_map_free(&warnings->by_holder);
    free(warnings);
}

void sb_token_warnings_start(struct sb_token_warnings *warnings)
{
    sb_timer_set(warnings->timer, 0);
}

void sb_token_warnings_note(struct sb_token_warnings *warnings, const struct sb_entity *entity)
{
    if (warnings->tokens_changed || (entity->kind != SB_PRINCIPAL && entity->kind != SB_NODE))
        return;
    warnings->tokens_changed = true;
    sb_timer_set(warnings->timer, REVIEW_GAP);
}
