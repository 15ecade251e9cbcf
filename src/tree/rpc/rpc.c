/* rpc.c - RPCs between this node and its parent. tree/sync/children.c has those that go down. */
#include <stdlib.h>

#include "base/log.h"
#include "tree/state.h"

/* RPCs from above */

struct arrival {
    struct sb_tree *tree;
    int64_t ticket;
    struct sb_rpc rpc;
    struct sb_list_node link;
};

static void on_answer_taken(void *arg, const void *response, const struct sb_error *err)
{
    if (!response)
        sb_log(SB_DEBUG, "an errand's reply did not reach the parent: %s", err->text);
}

static void answer_rpc(void *arg, const struct sb_rpc_reply *reply)
{
    struct arrival *arrival = arg;
    struct sb_codec *codec = sb_codec_new();
    struct rt__Reply message = sb_rpc_reply_write(codec, reply);

    if (!arrival->tree->stopped)
        sb_parent_ask(arrival->tree, codec, &(struct rt__AnswerRequest){arrival->ticket, &message},
                      (struct sb_asking){.operation = &sb_Answer, .done = on_answer_taken});
    sb_codec_free(codec);
    sb_rpc_free(&arrival->rpc);
    free(arrival);
}

void sb_arrivals_add(struct sb_tree *tree, struct sb_list *arrivals,
                     const struct rt__Errand *message)
{
    struct arrival *arrival = SB_NEW(struct arrival);

    arrival->tree = tree;
    arrival->ticket = message->Ticket ? *message->Ticket : 0;
    sb_rpc_read(message, true, &arrival->rpc);
    sb_list_append(arrivals, &arrival->link);
}

void sb_arrivals_run(struct sb_list *arrivals)
{
    SB_LIST_EACH (link, arrivals) {
        struct arrival *arrival = SB_OWNER(link, struct arrival, link);
        const struct sb_tree *tree = arrival->tree;

        sb_list_remove(link);
        if (tree->stopped)
            sb_rpc_end(answer_rpc, arrival, NULL); /* Which then only frees it. */
        else
            tree->setup.serve(tree->setup.arg, &arrival->rpc, answer_rpc, arrival);
    }
}

/* RPCs on their way up */

struct departure {
    struct sb_tree *tree;
    const struct sb_rpc *rpc;
    sb_rpc_finish *finish;
    void *arg;
    struct sb_rpc_reply reply; /* While the table catches up. */
    struct sb_buf body;
};

static void end_departure(struct departure *departure)
{
    departure->finish(departure->arg, &departure->reply);
    sb_buf_free(&departure->body);
    free(departure);
}

/* The root has made the change, so it is reported even if the link has failed since. */
static void on_caught_up(void *departure, const struct sb_error *result)
{
    end_departure(departure);
}

static void on_reply(void *arg, const void *response, const struct sb_error *err)
{
    struct departure *departure = arg;
    struct sb_tree *tree = departure->tree;

    if (!response) {
        sb_error_set(&departure->reply.error,
                     err->status == SB_NO_ANSWER || err->status == SB_FORBIDDEN ? err->status
                                                                                : SB_UNAVAILABLE,
                     "%s the parent of \"%s\": %s",
                     err->status == SB_NO_ANSWER ? "the outcome is unknown, with no answer from"
                                                 : "not taken by",
                     tree->setup.name, err->text);
        sb_parent_doubt(tree);
        end_departure(departure);
        return;
    }
    departure->reply = sb_rpc_reply_read(response);
    if (!departure->rpc->changes) {
        end_departure(departure);
        return;
    }
    sb_buf_add(&departure->body, departure->reply.body.data, departure->reply.body.len);
    departure->reply.body = sb_buf_bytes(&departure->body);
    departure->reply.type = NULL;
    sb_misses_forget(&tree->parent->misses);
    sb_parent_await(tree, true, on_caught_up, departure);
}

static void depart(void *arg, const struct sb_error *reached)
{
    struct departure *departure = arg;
    const struct sb_rpc *rpc = departure->rpc;

    departure->reply = (struct sb_rpc_reply){.error = *reached, .body = sb_bytes_of("")};
    if (reached->status != SB_OK) {
        end_departure(departure);
        return;
    }

    struct sb_codec *codec = sb_codec_new();
    struct rt__Errand message = sb_rpc_write(codec, rpc, true);
    sb_parent_ask(
        departure->tree, codec, &message,
        (struct sb_asking){&sb_Run, rpc->seconds, rpc->seconds, true, on_reply, departure});
    sb_codec_free(codec);
}

void sb_tree_send_up(struct sb_tree *tree, const struct sb_rpc *rpc, sb_rpc_finish *finish,
                     void *arg)
{
    struct departure *departure = SB_NEW(struct departure);

    *departure = (struct departure){.tree = tree, .rpc = rpc, .finish = finish, .arg = arg};
    sb_parent_reach(tree, depart, departure);
}
