/* parent.c - a child's polls, and whether it is connected.
 *
 * A poll is always under way, unless the last one failed. When there is news, a new one is sent at
 * once, and the parent ends the one before. Only the latest says anything about the link.
 *
 * The parent's heartbeats show that a held poll's connection works. Silence there, or on any other
 * request, puts all the connections in doubt, since a router forgets them together.
 */
#include <stdlib.h>

#include "base/log.h"
#include "bus/dispatch/backoff.h"
#include "output/secrets.h"
#include "routing/access/revocation.h"
#include "table/deleted_subscription.h"
#include "tree/state.h"

#define RETRY_MAX (3 * SB_SECOND)

/* After so many polls in a row with no heartbeat at all, a proxy must be holding them back. For a
 * while, each poll is then so short that it needs none. */
enum { POLLS_WITHOUT_HEARTBEAT_MAX = 2 };
#define SHORT_POLLS_TIME (3600 * SB_SECOND)

static void merge_with_held(struct sb_table *table, struct sb_entities *entities)
{
    for (size_t i = 0; i < entities->count; i++) {
        const struct sb_entity *sent = entities->items[i], *held = sb_table_get(table, sent->id);
        const struct sb_entity *merged = sb_revocations_merge(sent, held, sb_wall_time());

        entities->items[i] = sb_deleted_subscription_merge(merged, held);
        sb_entity_unref(merged);
        sb_entity_unref(sent);
        sb_entity_unref(held);
    }
}

enum sb_status sb_parent_keep(struct sb_tree *tree, struct sb_entities *entities,
                              struct sb_done done, struct sb_error *err)
{
    merge_with_held(tree->table, entities);

    enum sb_status status = sb_live_keep(tree->setup.live, entities, done, err);

    if (status == SB_OK) {
        sb_subset_stored(tree->parent->subset, entities);
        sb_reports_note(tree, entities);
    }
    for (size_t i = 0; status == SB_OK && i < entities->count; i++)
        if (entities->items[i]->orphan && !entities->items[i]->deleted)
            sb_log(SB_WARNING, "the root does not know %s \"%s\"; keeping it as an orphan",
                   sb_entity_kind_name(entities->items[i]), entities->items[i]->name);
    sb_entities_free(entities);
    return status;
}

struct wait {
    struct sb_list_node link;
    uint64_t from; /* The first poll whose answer will do. */
    sb_parent_ready *then;
    void *arg;
};

struct polling {
    struct sb_tree *tree;
    uint64_t number;
    int64_t sent_at; /* Steady time. */
    bool whole, events, cut_off;
    struct sb_list rpcs;
};

static void end_waits(struct sb_parent *parent, uint64_t up_to, const struct sb_error *result)
{
    struct sb_list over = {0};

    SB_LIST_EACH (link, &parent->waits)
        if (SB_OWNER(link, struct wait, link)->from <= up_to)
            sb_list_append(&over, link);
    SB_LIST_EACH (link, &over) {
        struct wait *wait = SB_OWNER(link, struct wait, link);

        wait->then(wait->arg, result);
        free(wait);
    }
}

bool sb_tree_has_joined(const struct sb_tree *tree)
{
    if (!tree->setup.parent)
        return true;

    const struct sb_entity *self = sb_table_get(tree->table, sb_token_principal(tree->setup.token));

    sb_entity_unref(self);
    return self != NULL;
}

/* The children are told too, since they cannot hear the root either. */
static void set_cut_off(struct sb_tree *tree, bool cut_off)
{
    if (tree->parent->upstream.cut_off == cut_off)
        return;
    tree->parent->upstream.cut_off = cut_off;
    sb_bus_set_upstream(tree->bus, tree->parent->upstream);
    sb_timer_set(tree->review_timer, 0);
}

/* The poll was sent before it came, so this errs toward a root that is ahead. A new subscription
 * then seems older than it is, and misses nothing. */
static void set_root_clock(const struct polling *polling, int64_t root_time)
{
    struct sb_upstream *upstream = &polling->tree->parent->upstream;

    upstream->root_clock = SB_MAX(0, SB_MIN(root_time, SB_ROOT_TIME_MAX)) - polling->sent_at;
    sb_bus_set_upstream(polling->tree->bus, *upstream);
}

static void lose_contact(struct sb_tree *tree, const struct sb_error *cause)
{
    struct sb_parent *parent = tree->parent;
    bool rejected = cause->status < SB_FULL;
    struct sb_error result;

    /* One failure may be no more than a proxy that has grown tired of a long poll. */
    if (++parent->failures == 2 || (rejected && cause->status != parent->trouble.status))
        sb_log(rejected ? SB_ERROR : SB_WARNING, "cut off from the parent: %s", cause->text);
    parent->trouble = *cause;
    parent->contact.connected = parent->asking = false;
    sb_links_set_parent(tree->links, cause);
    set_cut_off(tree, true);
    sb_parent_probe_doubt(parent->parent_probe);
    sb_timer_set(parent->timer,
                 SB_MIN(sb_backoff(parent->failures, sb_random_id(&sb_system_random)), RETRY_MAX));
    sb_error_set(&result, SB_UNAVAILABLE, "node \"%s\" is cut off from its parent: %s",
                 tree->setup.name, cause->text);
    end_waits(parent, UINT64_MAX, &result);
    if (rejected && !sb_tree_has_joined(tree))
        tree->setup.rejected(tree->setup.arg, cause);
}

static void gain_contact(struct sb_tree *tree)
{
    struct sb_parent *parent = tree->parent;

    parent->reconnecting = false;
    if (parent->contact.connected)
        return;
    if (parent->failures != 1)
        sb_log(SB_INFO, "connected to the parent");
    parent->contact.connected = true;
    parent->failures = 0;
    parent->trouble = (struct sb_error){0};
    sb_links_set_parent(tree->links, NULL);
}

static void send_poll(struct sb_tree *tree);

/* RPCs and events come after the entries that they were sent with are in force. */
static void on_update_in_force(void *arg)
{
    struct polling *polling = arg;
    struct sb_tree *tree = polling->tree;
    struct sb_parent *parent = tree->parent;
    bool latest = polling->number == parent->latest;

    if (!tree->stopped && latest && polling->whole) {
        gain_contact(tree);
        set_cut_off(tree, polling->cut_off);
    }
    if (!tree->stopped && polling->events)
        sb_links_pull(tree->links);
    if (polling->whole)
        end_waits(parent, polling->number, &(struct sb_error){0});
    sb_arrivals_run(&polling->rpcs);
    if (polling->number == parent->latest)
        send_poll(tree);
    else
        sb_parent_review(tree);
    free(polling);
}

static enum sb_status take_update(struct polling *polling, const struct rt__Update *response,
                                  struct sb_update *update, struct sb_error *err)
{
    struct sb_tree *tree = polling->tree;
    struct sb_parent *parent = tree->parent;
    bool was_in_step = sb_subset_was_in_step(parent->subset);
    struct sb_entities store = {0};

    if (response->Version < SB_PROTOCOL_OLDEST || response->Version > SB_PROTOCOL_NEWEST)
        return sb_fail(err, SB_UNSUPPORTED, "it chose a protocol that this node did not offer");
    SB_TRY(sb_update_read(response, update, err));
    if (response->Session && polling->number == parent->latest)
        sb_link_counter_table_meet(sb_links_counter_table(tree->links), SB_UPLINK,
                                   (uint64_t)*response->Session);
    if (parent->contact.version != response->Version)
        sb_links_set_parent_version(tree->links, (unsigned)response->Version);
    parent->contact.version = (unsigned)response->Version;
    polling->whole = sb_subset_hear(parent->subset, polling->number, update, &store);
    polling->events = sb_flag_read(response->Events);
    polling->cut_off = sb_flag_read(response->CutOff);
    if (response->RootTime)
        set_root_clock(polling, *response->RootTime);
    SB_TRY(sb_parent_keep(tree, &store,
                          (struct sb_done){tree->setup.loop, on_update_in_force, polling}, err));
    if (update->disowned_count || !was_in_step)
        sb_tree_note(tree, &(struct sb_entities){0});

    parent->contact.heard_at = sb_wall_time();
    parent->contact.entries += update->entries.count;
    for (int i = 0; i < response->__sizeErrand; i++)
        sb_arrivals_add(tree, &polling->rpcs, &response->Errand[i]);
    return SB_OK;
}

static void on_update(void *arg, const void *response, const struct sb_error *failure)
{
    struct polling *polling = arg;
    struct sb_tree *tree = polling->tree;
    struct sb_update update = {0};
    struct sb_error err = *failure;

    if (!response || take_update(polling, response, &update, &err) != SB_OK) {
        if (polling->number == tree->parent->latest && !tree->stopped)
            lose_contact(tree, &err);
        free(polling);
    }
    sb_update_free(&update);
}

/* The parent hears one process of a name, so this one's polls could shut out its successor. */
static bool may_be_replaced(const struct sb_tree *tree)
{
    return tree->setup.leader_lease && sb_steady_time() >= *tree->setup.leader_lease;
}

static void poll_waiting(struct sb_tree *tree, unsigned wait)
{
    struct sb_parent *parent = tree->parent;

    if (tree->stopped)
        return;
    if (may_be_replaced(tree)) {
        sb_timer_set(parent->timer, 0); /* Callers do not expect to hear of it from within. */
        return;
    }

    struct polling *polling = SB_NEW(struct polling);
    struct sb_codec *codec = sb_codec_new();
    struct sb_poll poll;

    sb_timer_cancel(parent->timer);
    sb_subset_poll(parent->subset, &poll);
    polling->tree = tree;
    polling->sent_at = sb_steady_time();
    polling->number = parent->latest = poll.number;
    parent->asking = wait == 0;

    struct rt__PollRequest request = sb_poll_write(codec, &poll);
    enum xsd__boolean cut_off =
        parent->upstream.cut_off ? xsd__boolean__true_ : xsd__boolean__false_;

    request.CutOff = &cut_off;
    request.Wait = wait;
    sb_parent_ask(tree, codec, &request,
                  (struct sb_asking){.operation = &sb_Poll,
                                     .wait = wait,
                                     .expects_heartbeats =
                                         wait && parent->contact.version >= SB_PROTOCOL_HEARTBEATS,
                                     .done = on_update,
                                     .arg = polling});
    sb_codec_free(codec);
    sb_poll_free(&poll);
}

static void send_poll(struct sb_tree *tree)
{
    const struct sb_parent *parent = tree->parent;
    unsigned wait =
        sb_steady_time() < parent->short_polls_until ? SB_HEARTBEAT_SECONDS : SB_POLL_SECONDS;

    poll_waiting(tree, parent->contact.connected && !parent->waits.count ? wait : 0);
}

static void on_timer(void *tree)
{
    if (may_be_replaced(tree))
        lose_contact(tree, &(struct sb_error){SB_UNAVAILABLE, "this process's lease has run out"});
    else
        send_poll(tree);
}

/* A poll that is answered at once is always followed by another, so it need not be overtaken. */
void sb_parent_review(struct sb_tree *tree)
{
    struct sb_parent *parent = tree->parent;

    if (parent && tree->bus && !parent->asking && !sb_timer_pending(parent->timer) &&
        sb_subset_has_news(parent->subset))
        sb_timer_set(parent->timer, 0);
}

void sb_parent_doubt(void *arg)
{
    struct sb_tree *tree = arg;

    if (tree->parent->contact.connected && !tree->parent->asking)
        poll_waiting(tree, 0);
}

void sb_parent_note_heartbeats(struct sb_tree *tree, bool came)
{
    struct sb_parent *parent = tree->parent;

    parent->polls_without_heartbeat = came ? 0 : parent->polls_without_heartbeat + 1;
    if (parent->polls_without_heartbeat < POLLS_WITHOUT_HEARTBEAT_MAX)
        return;
    sb_log(
        SB_WARNING,
        "the parent's heartbeats do not arrive, so polling every %d s; if a proxy is in between, "
        "turn off its buffering of responses",
        SB_HEARTBEAT_SECONDS);
    parent->polls_without_heartbeat = 0;
    parent->short_polls_until = sb_steady_time() + SHORT_POLLS_TIME;
}

/* The link counts as connected unless a poll on a new connection fails too. */
void sb_parent_reconnect(void *arg)
{
    struct sb_tree *tree = arg;
    struct sb_parent *parent = tree->parent;

    if (tree->stopped)
        return;
    sb_http_client_distrust_connections(parent->http_client);
    sb_links_reconnect(tree->links);
    if (!parent->contact.connected || parent->reconnecting)
        return;
    sb_log(SB_INFO, "a connection to the parent has gone silent; connecting again");
    parent->reconnecting = true;
    poll_waiting(tree, 0);
}

void sb_parent_await(struct sb_tree *tree, bool fresh, sb_parent_ready *then, void *arg)
{
    struct sb_parent *parent = tree->parent;
    struct sb_error stopping;

    if (tree->stopped) {
        sb_error_set(&stopping, SB_UNAVAILABLE, "node \"%s\" is stopping", tree->setup.name);
        then(arg, &stopping);
        return;
    }

    struct wait *wait = SB_NEW(struct wait);
    *wait = (struct wait){
        .from = parent->latest + (fresh || !parent->asking), .then = then, .arg = arg};
    sb_list_append(&parent->waits, &wait->link);
    if (!parent->asking)
        poll_waiting(tree, 0);
}

void sb_parent_reach(struct sb_tree *tree, sb_parent_ready *then, void *arg)
{
    if (tree->parent->contact.connected && !tree->stopped)
        then(arg, &(struct sb_error){0});
    else
        sb_parent_await(tree, false, then, arg);
}

static void aim(struct sb_parent *parent, const char *url)
{
    parent->url.len = 0;
    sb_buf_printf(&parent->url, "%s" SB_ROUTING_PATH, url);
}

/* What is under way would wait for minutes on a process that is frozen. */
static void follow(void *arg, const char *url)
{
    struct sb_tree *tree = arg;
    struct sb_parent *parent = tree->parent;
    struct sb_http_client *old = parent->http_client;
    struct sb_buf shown = {0};

    sb_url_mask(&shown, url);
    sb_log(SB_INFO, "following the parent to %s", sb_buf_text(&shown));
    sb_buf_free(&shown);
    aim(parent, url);
    sb_links_follow(tree->links, url);
    parent->http_client = sb_http_client_new(tree->setup.loop);
    parent->contact.connected = false;
    poll_waiting(tree, 0);
    sb_http_client_abort(old, "the parent has moved to another process");
    sb_http_client_free(old);
}

struct sb_parent *sb_parent_new(struct sb_tree *tree, uint64_t session)
{
    struct sb_parent *parent = SB_NEW(struct sb_parent);

    parent->http_client = sb_http_client_new(tree->setup.loop);
    parent->subset = sb_subset_new(tree->table, session);
    parent->timer = sb_timer_new(tree->setup.loop, on_timer, tree);
    parent->contact.trouble = parent->trouble.text;
    parent->upstream = (struct sb_upstream){true, sb_wall_time() - sb_steady_time()};
    parent->parent_probe = sb_parent_probe_new(&(struct sb_parent_probe_setup){
        tree->setup.loop, tree->setup.parent, &parent->dial, follow, tree});
    aim(parent, tree->setup.parent->items[0]);
    sb_header_add(&parent->headers, "Content-Type", "text/xml");
    sb_buf_printf(&parent->headers, "Authorization: Bearer %s%c", tree->setup.token, '\0');
    return parent;
}

void sb_parent_stop(struct sb_tree *tree)
{
    struct sb_error stopping;

    if (!tree->parent)
        return;
    sb_error_set(&stopping, SB_UNAVAILABLE, "node \"%s\" is stopping", tree->setup.name);
    sb_timer_cancel(tree->parent->timer);
    sb_parent_probe_stop(tree->parent->parent_probe);
    sb_http_client_abort(tree->parent->http_client, stopping.text);
    end_waits(tree->parent, UINT64_MAX, &stopping);
}

void sb_parent_free(struct sb_parent *parent)
{
    if (!parent)
        return;
    sb_parent_probe_free(parent->parent_probe);
    sb_http_client_free(parent->http_client);
    sb_subset_free(parent->subset);
    sb_misses_free(&parent->misses);
    sb_timer_free(parent->timer);
    sb_buf_free(&parent->url);
    sb_buf_free(&parent->headers);
    free(parent->authorities);
    free(parent);
}
