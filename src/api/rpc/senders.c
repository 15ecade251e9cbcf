#include "api/rpc/senders.h"

#include <stdlib.h>
#include <strings.h>

#include "api/rpc/send.h"
#include "bus/senders/silence.h"

/* The subjects of SB_RPC_SENDERS. */
#define LIST "list"
#define FORGET "forget"
#define LOCATE "locate"

/* A node waits a little less than its parent, so that the one that does not answer is named. */
enum { WAIT_SECONDS_MIN = 4 };

const char *sb_senders_text(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));

    return text ? text : "";
}

int64_t sb_senders_number(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

/* One node's part of the answer */

struct part {
    size_t limit;
    size_t pending; /* Children, and this node itself. */
    json_t *senders, *unanswered;
    uint64_t count;
    sb_rpc_finish *finish;
    void *arg;
};

struct child_request {
    struct part *part;
    char child[SB_NAME_MAX + 1];
    bool has_children;
};

static int compare(const void *a, const void *b)
{
    static const char *const keys[] = {"topic", "name", "node"};
    const json_t *left = *(json_t *const *)a, *right = *(json_t *const *)b;
    int order = (strcmp(sb_senders_text(right, "state"), "silent") == 0) -
                (strcmp(sb_senders_text(left, "state"), "silent") == 0);

    for (size_t i = 0; order == 0 && i < SB_COUNT(keys); i++)
        order = strcasecmp(sb_senders_text(left, keys[i]), sb_senders_text(right, keys[i]));
    return order;
}

static void keep_first(struct part *part)
{
    size_t count = json_array_size(part->senders);
    json_t **rows = sb_calloc(count + 1, sizeof(json_t *)), *kept = json_array();

    for (size_t i = 0; i < count; i++)
        rows[i] = json_array_get(part->senders, i);
    qsort(rows, count, sizeof(json_t *), compare);
    for (size_t i = 0; i < SB_MIN(count, part->limit); i++)
        json_array_append(kept, rows[i]);
    json_decref(part->senders);
    part->senders = kept;
    free(rows);
}

static void end_step(void *arg)
{
    struct part *part = arg;

    if (--part->pending)
        return;
    keep_first(part);

    json_t *answer = json_pack("{so so sI}", "senders", part->senders, "unanswered",
                               part->unanswered, "count", (json_int_t)part->count);
    char *text = json_dumps(answer, JSON_COMPACT);
    SB_ASSERT(text);
    part->finish(part->arg, &(struct sb_rpc_reply){.body = sb_bytes_of(text)});
    free(text);
    json_decref(answer);
    free(part);
}

static void note_unanswered(struct part *part, const char *node, const char *reason,
                            bool has_children)
{
    json_array_append_new(part->unanswered,
                          json_pack("{ss ss+}", "node", node, "reason", reason,
                                    has_children ? "; nor were the nodes below it asked" : ""));
}

static void on_child_answer(void *arg, const struct sb_rpc_reply *reply)
{
    struct child_request *request = arg;
    struct part *part = request->part;
    enum sb_status status = reply->error.status;
    json_t *answer =
        status == SB_OK ? json_loadb(reply->body.data, reply->body.len, 0, NULL) : NULL;

    if (json_array_extend(part->senders, json_object_get(answer, "senders")) != 0)
        note_unanswered(part, request->child,
                        status == SB_UNSUPPORTED   ? "it runs a version that does not track senders"
                        : status == SB_UNAVAILABLE ? "it is not connected"
                                                   : "it did not answer",
                        request->has_children);
    json_array_extend(part->unanswered, json_object_get(answer, "unanswered"));
    part->count += (uint64_t)sb_senders_number(answer, "count");
    if (json_array_size(part->senders) > 2 * part->limit)
        keep_first(part);
    json_decref(answer);
    free(request);
    end_step(part);
}

static void ask_children(struct sb_api *api, const struct sb_rpc *rpc, struct part *part)
{
    struct sb_entities children = sb_tree_children(api->setup.tree);

    for (size_t i = 0; i < children.count; i++) {
        struct child_request *request = SB_NEW(struct child_request);
        struct sb_entities below = sb_table_children(api->table, children.items[i]->name);

        *request = (struct child_request){part, .has_children = below.count > 0};
        memcpy(request->child, children.items[i]->name, sizeof request->child);
        sb_entities_free(&below);
        part->pending++;
        sb_tree_send_down(api->setup.tree, children.items[i], rpc, on_child_answer, request);
    }
    sb_entities_free(&children);
}

static enum sb_status answer_here(struct sb_api *api, const char *subject, const json_t *question,
                                  struct part *part, struct sb_error *err)
{
    struct sb_bus *bus = api->setup.bus;
    struct sb_sender_filter filter = {
        sb_senders_text(question, "topic"), sb_senders_text(question, "name"),
        sb_senders_text(question, "containing"), json_is_true(json_object_get(question, "silent"))};

    if (api->stopped)
        return sb_fail(err, SB_UNAVAILABLE, "it is stopping");
    if (strcmp(subject, LIST) == 0)
        return sb_senders_list(bus, &filter, part->limit, part->senders, &part->count, err);
    if (strcmp(subject, FORGET) == 0 && filter.topic[0]) {
        SB_TRY(sb_senders_forget(bus, &filter, &part->count,
                                 (struct sb_done){api->setup.loop, end_step, part}, err));
        part->pending++;
        return SB_OK;
    }
    if (strcmp(subject, LOCATE) != 0)
        return sb_fail(err, SB_UNSUPPORTED, "it cannot read the question");
    if (strcmp(sb_senders_text(question, "from"), api->setup.node) != 0)
        sb_senders_find_moved(bus, json_object_get(question, "overdue"), part->senders);
    return SB_OK;
}

void sb_run_senders(struct sb_api *api, struct sb_rpc *rpc, sb_rpc_finish *finish, void *arg)
{
    json_t *question = json_loadb(rpc->body.data, rpc->body.len, 0, NULL);
    struct part *part = SB_NEW(struct part);
    struct sb_error err;

    *part = (struct part){
        .limit = SB_MIN((size_t)sb_senders_number(question, "limit"), SB_SENDERS_LISTED_MAX),
        .pending = 1,
        .senders = json_array(),
        .unanswered = json_array(),
        .finish = finish,
        .arg = arg};
    if (answer_here(api, rpc->subject, question, part, &err) != SB_OK)
        note_unanswered(part, api->setup.node, err.text, false);
    json_decref(question);
    if (rpc->seconds > WAIT_SECONDS_MIN)
        rpc->seconds--;
    ask_children(api, rpc, part);
    end_step(part);
}

/* Questions */

/* Takes over the question. */
static void ask(struct sb_api *api, const char *kind, const char *subject, json_t *question,
                sb_rpc_finish *finish, void *arg)
{
    struct sb_rpc rpc = sb_rpc_begin(api, kind, subject);
    char *text = json_dumps(question, JSON_COMPACT);

    sb_buf_puts(&rpc.body, text ? text : "");
    free(text);
    json_decref(question);
    sb_api_send(api, rpc, finish, arg);
}

static json_t *write_filter(const struct sb_sender_filter *filter, size_t limit)
{
    return json_pack("{ss ss ss sb sI}", "topic", filter->topic, "name", filter->name, "containing",
                     filter->containing, "silent", filter->only_silent, "limit", (json_int_t)limit);
}

void sb_senders_list_below(struct sb_api *api, const struct sb_sender_filter *filter, size_t limit,
                           sb_rpc_finish *finish, void *arg)
{
    ask(api, SB_RPC_SENDERS, LIST, write_filter(filter, limit), finish, arg);
}

void sb_senders_forget_below(struct sb_api *api, const struct sb_sender_filter *filter,
                             sb_rpc_finish *finish, void *arg)
{
    ask(api, SB_RPC_SENDERS, FORGET, write_filter(filter, 0), finish, arg);
}

void sb_senders_locate(struct sb_api *api, json_t *overdue, sb_rpc_finish *finish, void *arg)
{
    ask(api, SB_RPC_LOCATE_SENDERS, "", json_incref(overdue), finish, arg);
}

/* The root asks in its own name, since only a node above may ask a node about its senders. */
void sb_run_locate_senders(struct sb_api *api, struct sb_rpc *rpc, sb_rpc_finish *finish, void *arg)
{
    if (sb_api_forward(api, rpc, "", finish, arg))
        return;

    json_t *overdue = json_loadb(rpc->body.data, rpc->body.len, 0, NULL);
    struct sb_error err;

    if (json_is_array(overdue) && json_array_size(overdue) <= SB_SILENCE_BATCH_MAX) {
        ask(api, SB_RPC_SENDERS, LOCATE,
            json_pack("{ss sO si}", "from", rpc->from, "overdue", overdue, "limit",
                      SB_SENDERS_LISTED_MAX),
            finish, arg);
    } else {
        sb_error_set(&err, SB_INVALID, "the question must be a list of up to %d senders",
                     SB_SILENCE_BATCH_MAX);
        sb_rpc_end(finish, arg, &err);
    }
    json_decref(overdue);
}
