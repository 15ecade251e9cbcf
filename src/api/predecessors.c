/* predecessors.c - the drain checks in which the root asks every node about its predecessors.
 *
 * routing/tree/predecessors.h decides from the answers.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "api/audit_diff.h"
#include "api/state.h"
#include "base/log.h"
#include "bus/dispatch/backoff.h"
#include "routing/tree/matrix.h"

/* One node's part in a drain check. The RPC's body has the ids, and the reply an sb_drain for each.
 * Its words are the root's counter, and then the `since` of each; a root of the first release has
 * none.
 */
struct survey {
    struct sb_api *api;
    const struct sb_rpc *rpc;
    size_t count, pending;
    struct sb_entities held;
    bool *held_owed; /* The bus's. */
    size_t *places;  /* Of the held among the ids. */
    char *answers;
    sb_rpc_finish *finish;
    void *arg;
};

struct child_survey {
    struct survey *survey;
    const struct sb_entity *child;
};

static void end_part(struct survey *survey)
{
    if (--survey->pending)
        return;
    survey->finish(survey->arg, &(struct sb_rpc_reply){.body = {survey->answers, survey->count}});
    sb_entities_free(&survey->held);
    free(survey->held_owed);
    free(survey->places);
    free(survey->answers);
    free(survey);
}

static void add_answer(struct survey *survey, size_t place, enum sb_drain drain)
{
    survey->answers[place] = (char)sb_drain_combine((enum sb_drain)survey->answers[place], drain);
}

static void on_bus_answer(void *arg)
{
    struct survey *survey = arg;

    for (size_t i = 0; i < survey->held.count; i++)
        if (survey->held_owed[i])
            add_answer(survey, survey->places[i], SB_OWED);
    end_part(survey);
}

static uint64_t number_in(const struct sb_strings *words, size_t index)
{
    return strtoull(words->items[index], NULL, 10);
}

static void answer_for_absent(struct survey *survey, const struct sb_entity *child)
{
    const struct sb_strings *words = &survey->rpc->words;
    bool known = words->count == survey->count + 1 && !survey->api->stopped;
    uint64_t horizon = known ? sb_matrix_horizon(sb_tree_matrix(survey->api->setup.tree), child,
                                                 number_in(words, 0))
                             : 0;

    for (size_t i = 0; i < survey->count; i++)
        add_answer(survey, i,
                   known ? sb_drain_of_absent(number_in(words, i + 1), horizon) : SB_OWED);
}

static void on_child_answer(void *arg, const struct sb_rpc_reply *reply)
{
    struct child_survey *part = arg;
    struct survey *survey = part->survey;

    if (reply->error.status != SB_OK || reply->body.len != survey->count)
        answer_for_absent(survey, part->child);
    else
        for (size_t i = 0; i < survey->count; i++)
            add_answer(survey, i, (enum sb_drain)reply->body.data[i]);
    sb_entity_unref(part->child);
    free(part);
    end_part(survey);
}

void sb_run_owed(struct sb_api *api, struct sb_rpc *rpc, sb_rpc_finish *finish, void *arg)
{
    struct sb_entities children = sb_tree_children(api->setup.tree);
    struct survey *survey = SB_NEW(struct survey);
    size_t count = rpc->body.len / sizeof(uint64_t);

    *survey = (struct survey){.api = api,
                              .rpc = rpc,
                              .count = count,
                              .pending = children.count + 1,
                              .held_owed = sb_calloc(count + 1, sizeof(bool)),
                              .places = sb_calloc(count + 1, sizeof(size_t)),
                              .answers = sb_calloc(count + 1, 1),
                              .finish = finish,
                              .arg = arg};
    for (size_t i = 0; i < count; i++) {
        const struct sb_entity *entity =
            sb_table_get(api->table, sb_get64(rpc->body.data + i * sizeof(uint64_t)));

        if (entity && entity->kind == SB_SUBSCRIPTION && !entity->deleted) {
            if (entity->subscription.until == 0) /* The news is on its way. */
                add_answer(survey, i, SB_OWED);
            survey->places[survey->held.count] = i;
            sb_entities_add(&survey->held, entity);
        }
        sb_entity_unref(entity);
    }
    sb_bus_find_owed(api->setup.bus, &survey->held, survey->held_owed,
                     (struct sb_done){api->setup.loop, on_bus_answer, survey});
    for (size_t i = 0; i < children.count; i++) {
        struct child_survey *part = SB_NEW(struct child_survey);

        *part = (struct child_survey){survey, sb_entity_ref(children.items[i])};
        sb_tree_send_down(api->setup.tree, part->child, rpc, on_child_answer, part);
    }
    sb_entities_free(&children);
}

/* The root's part */

struct drain_check {
    struct sb_api *api;
    struct sb_entities predecessors;
};

static enum sb_status retire(struct sb_api *api, struct sb_retirement retirement,
                             struct sb_error *err)
{
    const struct sb_rpc rpc = {0};
    struct sb_change change = sb_api_change(api, &rpc);
    struct sb_audit_action audit_action = sb_audit_diff_audit_action(&rpc, "end-predecessor");
    enum sb_status status = sb_api_prepare(api, &rpc, &change, err);

    if (status == SB_OK)
        status = sb_change_retire(&change, retirement, err);
    if (status == SB_OK)
        status = sb_audit_diff_commit(api, &change, &audit_action, (struct sb_done){0}, err);
    if (status == SB_OK)
        sb_log(SB_INFO, "subscription \"%s\" has drained, and is deleted", change.subject->name);
    sb_change_free(&change);
    return status;
}

static void on_drain_check_over(void *arg, const struct sb_rpc_reply *reply)
{
    struct drain_check *drain_check = arg;
    struct sb_api *api = drain_check->api;
    struct sb_drain_check_result result = {0};
    struct sb_error err;

    if (!api->stopped)
        result = sb_drain_checks_judge(&api->drain_checks, api->table, &drain_check->predecessors,
                                       reply->body.data);
    for (size_t i = 0; i < result.count; i++)
        retire(api, result.items[i], &err); /* If that fails, a later drain check tries again. */
    api->in_drain_check = false;
    sb_timer_set(api->drain_check_timer,
                 result.again ? 0 : sb_backoff(++api->unclean_drain_checks, 0));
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

void sb_predecessors_review(void *arg)
{
    struct sb_api *api = arg;

    if (api->stopped || api->in_drain_check || !sb_live_is_root(api->setup.live))
        return;

    struct sb_entities all = sb_table_gather(api->table, SB_SUBSCRIPTION);
    struct sb_rpc rpc = sb_rpc_begin(api, SB_RPC_OWED, "");
    struct drain_check *drain_check = SB_NEW(struct drain_check);

    drain_check->api = api;
    add_number(&rpc.words, sb_live_stamp(api->setup.live).counter);
    for (size_t i = 0; i < all.count; i++) {
        if (all.items[i]->subscription.until) {
            sb_entities_add(&drain_check->predecessors, all.items[i]);
            sb_put64(sb_buf_zeros(&rpc.body, sizeof(uint64_t)), all.items[i]->id);
            add_number(&rpc.words, all.items[i]->subscription.since);
        }
    }
    sb_entities_free(&all);
    api->in_drain_check = drain_check->predecessors.count > 0;
    if (api->in_drain_check) {
        sb_api_send(api, rpc, on_drain_check_over, drain_check);
        return;
    }
    sb_rpc_free(&rpc);
    sb_drain_checks_free(&api->drain_checks);
    free(drain_check);
}
