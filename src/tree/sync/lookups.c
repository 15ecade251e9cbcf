/* lookups.c - a miss waits while the parent is asked.
 *
 * A lookup outlives those who wait for it, so that on a slow link their retry finds it done.
 */
#include <stdlib.h>

#include "tree/state.h"

#define MISS_PATIENCE (5 * SB_SECOND)

struct waiter {
    struct sb_list_node link;
    struct sb_key key;
    struct sb_error *result;
    struct sb_done done;
    struct sb_timer *timer;
};

struct lookup {
    struct sb_tree *tree;
    struct sb_key key;
};

/* A stranger may read this, so the cause, which names hosts, is left for the log and status. */
static void say_unreachable(const struct sb_key *key, struct sb_error *err)
{
    if (key->kind == SB_PRINCIPAL)
        sb_error_set(err, SB_UNAVAILABLE, "this node has not seen the %s before",
                     key->id ? "token" : "certificate's principal");
    else
        sb_error_set(err, SB_UNAVAILABLE, "this node does not hold %s \"%s\"",
                     sb_kind_names[key->kind], key->name);
    sb_error_wrap(err, "no answer from the parent");
}

static void release(struct waiter *waiter)
{
    sb_list_remove(&waiter->link);
    sb_timer_free(waiter->timer);
    sb_done_call(waiter->done);
    free(waiter);
}

static void on_patience_over(void *arg)
{
    struct waiter *waiter = arg;

    say_unreachable(&waiter->key, waiter->result);
    release(waiter);
}

static void finish(struct lookup *lookup, struct sb_error result)
{
    struct sb_list waiters = {0};

    if (result.status != SB_OK && result.status != SB_NOT_FOUND && result.status != SB_FORBIDDEN)
        say_unreachable(&lookup->key, &result);
    sb_misses_finish(&lookup->tree->parent->misses, &lookup->key, &result, sb_steady_time(),
                     &waiters);
    SB_LIST_EACH (link, &waiters) {
        struct waiter *waiter = SB_OWNER(link, struct waiter, link);

        *waiter->result = result;
        release(waiter);
    }
    free(lookup);
}

static void on_in_force(void *arg)
{
    struct lookup *lookup = arg;
    const struct sb_entity *found = sb_key_find(lookup->tree->table, &lookup->key);
    struct sb_error result = {0};

    if (!found) /* Its tombstone got here first. */
        sb_key_unknown(&lookup->key, &result);
    sb_entity_unref(found);
    sb_parent_review(lookup->tree);
    finish(lookup, result);
}

static void on_entries(void *arg, const void *response, const struct sb_error *failure)
{
    struct lookup *lookup = arg;
    struct sb_tree *tree = lookup->tree;
    const struct rt__Entries *answer = response;
    struct sb_entities entries = {0}, store = {0};
    struct sb_error err = *failure;

    if (answer && sb_entries_read(answer->Entry, answer->__sizeEntry, &entries, &err) == SB_OK) {
        sb_subset_found(tree->parent->subset, &entries, &store);
        err.status = sb_parent_keep(tree, &store,
                                    (struct sb_done){tree->setup.loop, on_in_force, lookup}, &err);
    }
    sb_entities_free(&entries);
    if (err.status == SB_NO_ANSWER)
        sb_parent_doubt(tree);
    if (err.status != SB_OK)
        finish(lookup, err);
}

/* Only once connected, because a topic cannot be routed before the nodes below are known. */
static void send_lookup(void *arg, const struct sb_error *reached)
{
    struct lookup *lookup = arg;
    struct rt__LookupRequest request = {(char *)sb_kind_names[lookup->key.kind], lookup->key.name,
                                        (int64_t)lookup->key.id, sb_flag_write(true)};

    if (reached->status != SB_OK) {
        finish(lookup, *reached);
        return;
    }

    struct sb_codec *codec = sb_codec_new();
    lookup->tree->parent->contact.lookups++;
    sb_parent_ask(lookup->tree, codec, &request,
                  (struct sb_asking){.operation = &sb_Lookup, .done = on_entries, .arg = lookup});
    sb_codec_free(codec);
}

void sb_tree_fetch(struct sb_tree *tree, const struct sb_key *key, struct sb_error *result,
                   struct sb_done done)
{
    struct waiter *waiter = SB_NEW(struct waiter);

    *waiter = (struct waiter){.key = *key, .result = result, .done = done};
    waiter->timer = sb_timer_new(tree->setup.loop, on_patience_over, waiter);
    sb_timer_set(waiter->timer, MISS_PATIENCE);

    enum sb_miss miss =
        sb_misses_ask(&tree->parent->misses, key, &waiter->link, sb_steady_time(), result);
    if (miss == SB_MISS_REFUSED)
        release(waiter);
    if (miss != SB_MISS_SEND)
        return;

    struct lookup *lookup = SB_NEW(struct lookup);
    *lookup = (struct lookup){tree, *key};
    sb_parent_reach(tree, send_lookup, lookup);
}
