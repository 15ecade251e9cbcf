#include "api/rpc/drain_check.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "api/audit_diff.h"
#include "api/rpc/root_change.h"
#include "base/log.h"
#include "bus/dispatch/backoff.h"
#include "routing/tree/matrix.h"

struct sb_drain_checker {
    struct sb_api *api;
    sb_is_replaying *is_replaying;

    /* The root's. */
    struct sb_timer *timer;
    struct sb_drain_checks history;
    unsigned retries; /* Checks since a predecessor last changed. They lengthen the back-off. */
    bool checking;
};

/* One node's part in a drain check. The RPC's body has the ids, and the reply an sb_drain for each.
 * Its words are the root's counter, and then the `since` of each; a root of the first release has
 * none.
 */
struct part {
    struct sb_api *api;
    const struct sb_rpc *rpc;
    size_t count, pending;
    struct sb_entities held;
    bool *held_owed;   /* The bus's. */
    size_t *positions; /* Of the held among the ids. */
    char *answers;
    sb_rpc_finish *finish;
    void *arg;
};

struct child_request {
    struct part *part;
    const struct sb_entity *child;
};

static void end_part(struct part *part)
{
    if (--part->pending)
        return;
    part->finish(part->arg, &(struct sb_rpc_reply){.body = {part->answers, part->count}});
    sb_entities_free(&part->held);
    free(part->held_owed);
    free(part->positions);
    free(part->answers);
    free(part);
}

static void add_answer(struct part *part, size_t position, enum sb_drain drain)
{
    part->answers[position] = (char)sb_drain_combine((enum sb_drain)part->answers[position], drain);
}

static void on_bus_answer(void *arg)
{
    struct part *part = arg;

    for (size_t i = 0; i < part->held.count; i++)
        if (part->held_owed[i])
            add_answer(part, part->positions[i], SB_OWED);
    end_part(part);
}

static uint64_t number_in(const struct sb_strings *words, size_t index)
{
    return strtoull(words->items[index], NULL, 10);
}

static void answer_for_absent(struct part *part, const struct sb_entity *child)
{
    const struct sb_strings *words = &part->rpc->words;
    bool known = words->count == part->count + 1 && !part->api->stopped;
    uint64_t horizon =
        known ? sb_matrix_horizon(sb_tree_matrix(part->api->setup.tree), child, number_in(words, 0))
              : 0;

    for (size_t i = 0; i < part->count; i++)
        add_answer(part, i, known ? sb_drain_of_absent(number_in(words, i + 1), horizon) : SB_OWED);
}

static void on_child_answer(void *arg, const struct sb_rpc_reply *reply)
{
    struct child_request *request = arg;
    struct part *part = request->part;

    if (reply->error.status != SB_OK || reply->body.len != part->count)
        answer_for_absent(part, request->child);
    else
        for (size_t i = 0; i < part->count; i++)
            add_answer(part, i, (enum sb_drain)reply->body.data[i]);
    sb_entity_unref(request->child);
    free(request);
    end_part(part);
}

void sb_run_drain_check(struct sb_api *api, struct sb_rpc *rpc, sb_rpc_finish *finish, void *arg)
{
    struct sb_entities children = sb_tree_children(api->setup.tree);
    struct part *part = SB_NEW(struct part);
    size_t count = rpc->body.len / sizeof(uint64_t);

    *part = (struct part){.api = api,
                          .rpc = rpc,
                          .count = count,
                          .pending = children.count + 1,
                          .held_owed = sb_calloc(count + 1, sizeof(bool)),
                          .positions = sb_calloc(count + 1, sizeof(size_t)),
                          .answers = sb_calloc(count + 1, 1),
                          .finish = finish,
                          .arg = arg};
    for (size_t i = 0; i < count; i++) {
        const struct sb_entity *entity =
            sb_table_get(api->table, sb_get64(rpc->body.data + i * sizeof(uint64_t)));

        if (entity && entity->kind == SB_SUBSCRIPTION && !entity->deleted) {
            /* With no `until`, the update is on its way. */
            if (entity->subscription.until == 0 ||
                api->drain_checker->is_replaying(api, entity->id))
                add_answer(part, i, SB_OWED);
            part->positions[part->held.count] = i;
            sb_entities_add(&part->held, entity);
        }
        sb_entity_unref(entity);
    }
    sb_bus_find_owed(api->setup.bus, &part->held, part->held_owed,
                     (struct sb_done){api->setup.loop, on_bus_answer, part});
    for (size_t i = 0; i < children.count; i++) {
        struct child_request *request = SB_NEW(struct child_request);

        *request = (struct child_request){part, sb_entity_ref(children.items[i])};
        sb_tree_send_down(api->setup.tree, request->child, rpc, on_child_answer, request);
    }
    sb_entities_free(&children);
}

/* The root's part */

struct drain_check {
    struct sb_drain_checker *checker;
    struct sb_entities predecessors;
};

static enum sb_status retire(struct sb_api *api, struct sb_retirement retirement,
                             struct sb_error *err)
{
    const struct sb_rpc rpc = {0};
    struct sb_change change = sb_api_change(api, &rpc);
    struct sb_audit_action action = sb_rpc_audit_action(&rpc, "end-predecessor");
    enum sb_status status = sb_api_prepare(api, &rpc, &change, err);

    if (status == SB_OK)
        status = sb_change_retire(&change, retirement, err);
    if (status == SB_OK)
        status = sb_audit_diff_commit(api, &change, &action, (struct sb_done){0}, err);
    if (status == SB_OK)
        sb_log(SB_INFO, "subscription \"%s\" has drained, and is deleted", change.subject->name);
    sb_change_free(&change);
    return status;
}

static void on_drain_check_over(void *arg, const struct sb_rpc_reply *reply)
{
    struct drain_check *drain_check = arg;
    struct sb_drain_checker *checker = drain_check->checker;
    struct sb_api *api = checker->api;
    struct sb_drain_check_result result = {0};
    struct sb_error err;

    if (!api->stopped)
        result = sb_drain_checks_judge(&checker->history, api->table, &drain_check->predecessors,
                                       reply->body.data);
    for (size_t i = 0; i < result.count; i++)
        retire(api, result.items[i], &err); /* If that fails, a later drain check tries again. */
    checker->checking = false;
    sb_timer_set(checker->timer, result.again ? 0 : sb_backoff(++checker->retries, 0));
    free(result.items);
    sb_entities_free(&drain_check->predecessors);
    free(drain_check);
}

static void add_number(struct sb_strings *words, uint64_t number)
{
    char text[24];

    snprintf(text, sizeof text, "%" PRIu64, number);
    sb_strings_add(words, text);
}

static void begin_check(void *arg)
{
    struct sb_drain_checker *checker = arg;
    struct sb_api *api = checker->api;

    if (api->stopped || checker->checking || !sb_live_is_root(api->setup.live))
        return;

    struct sb_entities all = sb_table_gather(api->table, SB_SUBSCRIPTION);
    struct sb_rpc rpc = sb_rpc_begin(api, SB_RPC_DRAIN_CHECK, "");
    struct drain_check *drain_check = SB_NEW(struct drain_check);

    drain_check->checker = checker;
    add_number(&rpc.words, sb_live_stamp(api->setup.live).counter);
    for (size_t i = 0; i < all.count; i++) {
        if (all.items[i]->subscription.until) {
            sb_entities_add(&drain_check->predecessors, all.items[i]);
            sb_put64(sb_buf_zeros(&rpc.body, sizeof(uint64_t)), all.items[i]->id);
            add_number(&rpc.words, all.items[i]->subscription.since);
        }
    }
    sb_entities_free(&all);
    checker->checking = drain_check->predecessors.count > 0;
    if (checker->checking) {
        sb_api_send(api, rpc, on_drain_check_over, drain_check);
        return;
    }
    sb_rpc_free(&rpc);
    sb_drain_checks_free(&checker->history);
    free(drain_check);
}

struct sb_drain_checker *sb_drain_checker_new(struct sb_api *api, sb_is_replaying *is_replaying)
{
    struct sb_drain_checker *checker = SB_NEW(struct sb_drain_checker);

    checker->api = api;
    checker->is_replaying = is_replaying;
    checker->timer = sb_timer_new(api->setup.loop, begin_check, checker);
    return checker;
}

void sb_drain_checker_free(struct sb_drain_checker *checker)
{
    sb_timer_free(checker->timer);
    sb_drain_checks_free(&checker->history);
    free(checker);
}

void sb_drain_checker_start(struct sb_drain_checker *checker)
{
    sb_timer_set(checker->timer, 0);
}

void sb_drain_checker_note(struct sb_drain_checker *checker, const struct sb_entity *entity)
{
    if (entity->kind == SB_SUBSCRIPTION && entity->subscription.until) {
        checker->retries = 0;
        sb_timer_set(checker->timer, 0);
    }
}
