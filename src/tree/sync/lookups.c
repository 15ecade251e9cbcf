#include "tree/sync/lookups.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "routing/tree/misses.h"
#include "tree/messages.h"

#define WAIT_TIMEOUT (5 * SB_SECOND)

struct sb_lookups {
    struct sb_loop *loop;
    struct sb_table *table;
    struct sb_subset *subset;
    struct sb_parent *parent;
    struct sb_misses misses;
};

struct waiter {
    struct sb_list_node in_list;
    struct sb_lookup_key key;
    struct sb_error *result;
    struct sb_done done;
    struct sb_timer *timer;
};

struct lookup {
    struct sb_lookups *lookups;
    struct sb_lookup_key key;
};

/* An unauthenticated caller may read this. The cause names hosts, so only the log and status have
 * it. */
static void set_unreachable_error(const struct sb_lookup_key *key, struct sb_error *err)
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
    sb_list_remove(&waiter->in_list);
    sb_timer_free(waiter->timer);
    sb_done_call(waiter->done);
    free(waiter);
}

static void on_timeout(void *arg)
{
    struct waiter *waiter = arg;

    set_unreachable_error(&waiter->key, waiter->result);
    release(waiter);
}

static void finish(struct lookup *lookup, struct sb_error result)
{
    struct sb_list waiters = {0};

    if (result.status != SB_OK && result.status != SB_NOT_FOUND && result.status != SB_FORBIDDEN)
        set_unreachable_error(&lookup->key, &result);
    sb_misses_finish(&lookup->lookups->misses, &lookup->key, &result, sb_steady_time(), &waiters);
    SB_LIST_EACH (item, &waiters) {
        struct waiter *waiter = SB_OWNER(item, struct waiter, in_list);

        *waiter->result = result;
        release(waiter);
    }
    free(lookup);
}

static void on_in_force(void *arg)
{
    struct lookup *lookup = arg;
    const struct sb_entity *found = sb_lookup_key_find(lookup->lookups->table, &lookup->key);
    struct sb_error result = {0};

    if (!found) /* Its tombstone got here first. */
        sb_lookup_key_not_found(&lookup->key, &result);
    sb_entity_unref(found);
    sb_parent_report_changes(lookup->lookups->parent);
    finish(lookup, result);
}

static void on_entries(void *arg, const void *response, const struct sb_error *failure)
{
    struct lookup *lookup = arg;
    struct sb_lookups *lookups = lookup->lookups;
    const struct rt__Entries *answer = response;
    struct sb_entities entries = {0}, store = {0};
    struct sb_error err = *failure;

    if (answer && sb_entries_read(answer->Entry, answer->__sizeEntry, &entries, &err) == SB_OK) {
        sb_subset_receive_lookup(lookups->subset, &entries, &store);
        err.status = sb_parent_store(lookups->parent, &store,
                                     (struct sb_done){lookups->loop, on_in_force, lookup}, &err);
    }
    sb_entities_free(&entries);
    if (err.status == SB_NO_ANSWER)
        sb_parent_check_connection(lookups->parent);
    if (err.status != SB_OK)
        finish(lookup, err);
}

/* Only once connected, because a topic cannot be routed before the nodes below are known. */
static void send_lookup(void *arg, const struct sb_error *connection)
{
    struct lookup *lookup = arg;
    struct rt__LookupRequest request = {(char *)sb_kind_names[lookup->key.kind], lookup->key.name,
                                        (int64_t)lookup->key.id, sb_flag_write(true)};

    if (connection->status != SB_OK) {
        finish(lookup, *connection);
        return;
    }

    struct sb_codec *codec = sb_codec_new();
    sb_parent_count_lookup(lookup->lookups->parent);
    sb_parent_send(
        lookup->lookups->parent, codec, &request,
        (struct sb_parent_call){.operation = &sb_Lookup, .done = on_entries, .arg = lookup});
    sb_codec_free(codec);
}

void sb_lookups_find(struct sb_lookups *lookups, const struct sb_lookup_key *key,
                     struct sb_error *result, struct sb_done done)
{
    struct waiter *waiter = SB_NEW(struct waiter);

    *waiter = (struct waiter){.key = *key, .result = result, .done = done};
    waiter->timer = sb_timer_new(lookups->loop, on_timeout, waiter);
    sb_timer_set(waiter->timer, WAIT_TIMEOUT);

    enum sb_miss miss =
        sb_misses_add(&lookups->misses, key, &waiter->in_list, sb_steady_time(), result);
    if (miss == SB_MISS_REFUSED)
        release(waiter);
    if (miss != SB_MISS_SEND)
        return;

    struct lookup *lookup = SB_NEW(struct lookup);
    *lookup = (struct lookup){lookups, *key};
    sb_parent_when_connected(lookups->parent, send_lookup, lookup);
}

void sb_lookups_clear_cache(struct sb_lookups *lookups)
{
    sb_misses_clear_cache(&lookups->misses);
}

struct sb_lookups *sb_lookups_new(struct sb_loop *loop, struct sb_table *table,
                                  struct sb_subset *subset, struct sb_parent *parent)
{
    struct sb_lookups *lookups = SB_NEW(struct sb_lookups);

    *lookups = (struct sb_lookups){loop, table, subset, .parent = parent};
    return lookups;
}

void sb_lookups_free(struct sb_lookups *lookups)
{
    if (lookups)
        sb_misses_free(&lookups->misses);
    free(lookups);
}
