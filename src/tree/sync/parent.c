#include "tree/sync/parent.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/text.h"
#include "bus/dispatch/backoff.h"
#include "bus/manage/retained.h"
#include "output/secrets.h"
#include "routing/access/revocation.h"
#include "routing/access/token.h"
#include "table/deleted_subscription.h"
#include "tree/health_message.h"
#include "tree/rpc/from_parent.h"
#include "tree/sync/parent_probe.h"

#define RETRY_MAX (3 * SB_SECOND)

/* After so many polls in a row with no heartbeat at all, a proxy must be holding them back. For a
 * while, each poll is then so short that it needs none. */
enum { POLLS_WITHOUT_HEARTBEAT_MAX = 2 };
#define SHORT_POLLS_TIME (3600 * SB_SECOND)

struct sb_parent {
    struct sb_parent_setup setup;
    struct sb_table *table;
    struct sb_bus *bus; /* NULL until it is started. */
    bool stopped;

    struct sb_parent_client *client;
    struct sb_dial dial, configured_dial;
    char *authorities; /* The dials'. */
    struct sb_map
        pinnings; /* By the node's name and the authorities. They must outlast the connections. */
    struct sb_parent_probe *probe;
    const char *configured_url;
    char name[SB_NAME_MAX + 1]; /* Of the parent in use. Empty for the configured one. */

    uint64_t attempt;                /* See routing/tree/attachment.h. */
    struct sb_attachment attachment; /* As the parent has last given it. */
    struct sb_root_address root;
    unsigned root_number;

    struct sb_timer *timer; /* For the next poll. */
    struct sb_timer *heartbeat_timer;
    uint64_t latest;        /* The number of the last poll sent. */
    bool awaiting_response; /* That poll asked for an answer at once, and has not had it. */
    unsigned failures;      /* In a row. */
    bool reconnecting;      /* After a silence, a poll on a new connection is under way. */
    unsigned polls_without_heartbeat; /* In a row. */
    int64_t short_polls_until;        /* Steady time. */
    struct sb_list waiters;           /* For the table to be up to date. */

    struct sb_error error;
    struct sb_contact contact;
    struct sb_upstream upstream;
};

static void merge_with_held(struct sb_table *table, struct sb_entities *entities)
{
    for (size_t i = 0; i < entities->count; i++) {
        const struct sb_entity *sent = entities->items[i], *held = sb_table_get(table, sent->id);
        const struct sb_entity *merged = sb_revocations_merge(sent, held, sb_wall_time());

        entities->items[i] = sent->kind == SB_NODE ? sb_attachment_merge(merged, held)
                                                   : sb_deleted_subscription_merge(merged, held);
        sb_entity_unref(merged);
        sb_entity_unref(sent);
        sb_entity_unref(held);
    }
}

enum sb_status sb_parent_store(struct sb_parent *parent, struct sb_entities *entities,
                               struct sb_done done, struct sb_error *err)
{
    merge_with_held(parent->table, entities);

    enum sb_status status = sb_live_store(parent->setup.live, entities, done, err);

    if (status == SB_OK) {
        sb_subset_stored(parent->setup.subset, entities);
        sb_reports_on_stored(parent->setup.reports, entities);
    }
    for (size_t i = 0; status == SB_OK && i < entities->count; i++)
        if (entities->items[i]->orphan && !entities->items[i]->deleted)
            sb_log(SB_WARNING, "the root does not know %s \"%s\"; keeping it as an orphan",
                   sb_entity_kind_name(entities->items[i]), entities->items[i]->name);
    sb_entities_free(entities);
    return status;
}

struct waiter {
    struct sb_list_node in_list;
    uint64_t from; /* The first poll whose answer will do. */
    sb_parent_ready *then;
    void *arg;
};

struct pending_poll {
    struct sb_parent *parent;
    uint64_t number;
    int64_t sent_at; /* Steady time. */
    bool complete, events, cut_off;
    struct sb_list rpcs;
};

static void finish_waiters(struct sb_parent *parent, uint64_t up_to, const struct sb_error *result)
{
    struct sb_list over = {0};

    SB_LIST_EACH (item, &parent->waiters)
        if (SB_OWNER(item, struct waiter, in_list)->from <= up_to)
            sb_list_append(&over, item);
    SB_LIST_EACH (item, &over) {
        struct waiter *waiter = SB_OWNER(item, struct waiter, in_list);

        waiter->then(waiter->arg, result);
        free(waiter);
    }
}

/* The children are told too, since they are then cut off from the root as well. */
static void set_cut_off(struct sb_parent *parent, bool cut_off)
{
    if (parent->upstream.cut_off == cut_off)
        return;
    parent->upstream.cut_off = cut_off;
    sb_bus_set_upstream(parent->bus, parent->upstream);
    parent->setup.on_upstream_change(parent->setup.arg);
}

/* The poll was sent before the root's time was read, so the root's clock seems ahead, if anything.
 * A new subscription then seems older than it is, and misses nothing. */
static void set_root_clock(const struct pending_poll *pending, int64_t root_time)
{
    struct sb_upstream *upstream = &pending->parent->upstream;

    upstream->root_clock = SB_MAX(0, SB_MIN(root_time, SB_ROOT_TIME_MAX)) - pending->sent_at;
    sb_bus_set_upstream(pending->parent->bus, *upstream);
}

static void on_disconnected(struct sb_parent *parent, const struct sb_error *cause)
{
    bool rejected = cause->status < SB_FULL;
    struct sb_error result;

    /* A single failure may only be a proxy that has timed out a long poll. */
    if (++parent->failures == 2 || (rejected && cause->status != parent->error.status))
        sb_log(rejected ? SB_ERROR : SB_WARNING, "cut off from the parent: %s", cause->text);
    parent->error = *cause;
    parent->contact.connected = parent->awaiting_response = false;
    sb_links_set_parent_status(parent->setup.links, cause);
    set_cut_off(parent, true);
    sb_parent_probe_on_failure(parent->probe);
    sb_timer_set(parent->timer,
                 SB_MIN(sb_backoff(parent->failures, sb_random_id(&sb_system_random)), RETRY_MAX));
    sb_error_set(&result, SB_UNAVAILABLE, "node \"%s\" is cut off from its parent: %s",
                 parent->setup.name, cause->text);
    finish_waiters(parent, UINT64_MAX, &result);
    parent->setup.on_connection_change(parent->setup.arg);
    if (sb_parent_is_token_refusal(cause))
        sb_done_call(parent->setup.on_token_refused);
    if (rejected)
        parent->setup.on_rejected(parent->setup.arg, cause);
}

static void on_connected(struct sb_parent *parent)
{
    parent->reconnecting = false;
    if (parent->contact.connected)
        return;
    if (parent->failures != 1)
        sb_log(SB_INFO, "connected to the parent");
    parent->contact.connected = true;
    parent->failures = 0;
    parent->error = (struct sb_error){0};
    sb_links_set_parent_status(parent->setup.links, NULL);
}

static void send_poll(struct sb_parent *parent);

/* RPCs and events come after the entries that they were sent with are in force. */
static void on_update_in_force(void *arg)
{
    struct pending_poll *pending = arg;
    struct sb_parent *parent = pending->parent;
    bool latest = pending->number == parent->latest;

    if (!parent->stopped && latest && pending->complete) {
        on_connected(parent);
        set_cut_off(parent, pending->cut_off);
        parent->setup.on_connection_change(parent->setup.arg);
    }
    if (!parent->stopped && pending->events)
        sb_links_pull(parent->setup.links);
    if (pending->complete)
        finish_waiters(parent, pending->number, &(struct sb_error){0});
    sb_rpcs_from_parent_run(&pending->rpcs);
    if (pending->number == parent->latest)
        send_poll(parent);
    else
        sb_parent_report_changes(parent);
    free(pending);
}

static void take_attachment(struct sb_parent *parent, const struct rt__Update *response)
{
    struct sb_attachment attachment =
        response->Attachment ? sb_attachment_read(response->Attachment) : (struct sb_attachment){0};
    bool is_elsewhere = sb_flag_read(response->Elsewhere);

    parent->attempt = SB_MAX(parent->attempt, attachment.serial + is_elsewhere);
    if (!is_elsewhere)
        parent->attachment = attachment;
    if (sb_root_address_update(parent->setup.data, &parent->root, response->RootName,
                               response->RootAddress, response->RootAuthorities)) {
        parent->root_number++;
        parent->setup.on_upstream_change(parent->setup.arg);
    }
}

/* The parent knows that this node has had a table, so an empty one means that it was lost. */
static void check_for_earlier_folder(struct sb_parent *parent)
{
    const struct sb_entity *self =
        sb_table_get(parent->table, sb_token_principal(parent->setup.token));

    if (!self)
        sb_bus_note_earlier_folder(parent->bus);
    sb_entity_unref(self);
}

static enum sb_status take_update(struct pending_poll *pending, const struct rt__Update *response,
                                  struct sb_update *update, struct sb_error *err)
{
    struct sb_parent *parent = pending->parent;
    bool has_synced = sb_subset_has_synced(parent->setup.subset);
    struct sb_entities store = {0};

    if (response->Version < SB_PROTOCOL_OLDEST || response->Version > SB_PROTOCOL_NEWEST)
        return sb_fail(err, SB_UNSUPPORTED, "it chose a protocol that this node did not offer");
    SB_TRY(sb_update_read(response, update, err));
    if (response->Session && pending->number == parent->latest)
        sb_link_counter_table_set_session(sb_links_counter_table(parent->setup.links), SB_UPLINK,
                                          (uint64_t)*response->Session);
    if (parent->contact.version != response->Version)
        sb_links_set_parent_version(parent->setup.links, (unsigned)response->Version);
    parent->contact.version = (unsigned)response->Version;
    take_attachment(parent, response);
    if (sb_flag_read(response->Known))
        check_for_earlier_folder(parent);
    if (update->base)
        sb_fleet_confirm(parent->setup.fleet, pending->number);
    pending->complete =
        sb_subset_receive_update(parent->setup.subset, pending->number, update, &store);
    pending->events = sb_flag_read(response->Events);
    pending->cut_off = sb_flag_read(response->CutOff);
    if (response->RootTime)
        set_root_clock(pending, *response->RootTime);
    SB_TRY(sb_parent_store(parent, &store,
                           (struct sb_done){parent->setup.loop, on_update_in_force, pending}, err));
    if (update->orphan_count || !has_synced)
        parent->setup.on_subset_change(parent->setup.arg);

    parent->contact.heard_at = sb_wall_time();
    parent->contact.entries += update->entries.count;
    for (int i = 0; i < response->__sizeErrand; i++)
        sb_rpcs_from_parent_add(&pending->rpcs, &response->Errand[i], parent->client,
                                &parent->setup.rpc_handler);
    return SB_OK;
}

static void on_update(void *arg, const void *response, const struct sb_error *failure)
{
    struct pending_poll *pending = arg;
    struct sb_parent *parent = pending->parent;
    struct sb_update update = {0};
    struct sb_error err = *failure;

    if (!response || take_update(pending, response, &update, &err) != SB_OK) {
        if (pending->number == parent->latest && !parent->stopped)
            on_disconnected(parent, &err);
        free(pending);
    }
    sb_update_free(&update);
}

/* A parent accepts one process for each name, so this one's polls could shut out its successor. */
static bool may_be_replaced(const struct sb_parent *parent)
{
    return parent->setup.leader_lease && sb_steady_time() >= *parent->setup.leader_lease;
}

static void schedule_heartbeat(struct sb_parent *parent)
{
    const struct sb_entity *self =
        sb_table_get(parent->table, sb_token_principal(parent->setup.token));
    int seconds =
        self && self->node.fallback[0] ? SB_HEARTBEAT_SECONDS : SB_CHILD_HEARTBEAT_SECONDS;

    sb_timer_set(parent->heartbeat_timer, seconds * SB_SECOND);
    sb_entity_unref(self);
}

static void send_heartbeat(void *arg)
{
    struct sb_parent *parent = arg;

    if (parent->stopped || !parent->contact.connected ||
        parent->contact.version < SB_PROTOCOL_CHILD_HEARTBEATS)
        return;
    sb_parent_client_send_heartbeat(parent->client);
    schedule_heartbeat(parent);
}

static void on_heartbeat_lost(void *parent)
{
    sb_parent_check_connection(parent);
}

/* A poll that carries any asks for an answer at once, which confirms them. */
static void add_summaries(struct sb_parent *parent, const struct sb_poll *poll,
                          struct sb_codec *codec, struct rt__PollRequest *request)
{
    const struct sb_node_health *summaries[SB_POLL_SUMMARIES_MAX];

    if (poll->base == 0)
        sb_fleet_resend(parent->setup.fleet);
    if (parent->contact.version < SB_PROTOCOL_HEALTH)
        return;

    size_t count = sb_fleet_fill_poll(parent->setup.fleet, poll->number, summaries);
    request->Health = sb_codec_alloc(codec, count, sizeof *request->Health);
    for (size_t i = 0; i < count; i++)
        request->Health[request->__sizeHealth++] = sb_node_health_write(codec, summaries[i]);
}

static void send_poll_with_wait(struct sb_parent *parent, unsigned wait)
{
    if (parent->stopped)
        return;
    if (may_be_replaced(parent)) {
        sb_timer_set(parent->timer, 0); /* Callers do not expect a failure during this call. */
        return;
    }

    struct pending_poll *pending = SB_NEW(struct pending_poll);
    struct sb_codec *codec = sb_codec_new();
    struct sb_poll poll;

    sb_timer_cancel(parent->timer);
    sb_subset_poll(parent->setup.subset, &poll);
    pending->parent = parent;
    pending->sent_at = sb_steady_time();
    pending->number = parent->latest = poll.number;
    schedule_heartbeat(parent);

    struct rt__PollRequest request = sb_poll_write(codec, &poll);
    enum xsd__boolean cut_off =
        parent->upstream.cut_off ? xsd__boolean__true_ : xsd__boolean__false_;

    int64_t attempt = (int64_t)parent->attempt;

    add_summaries(parent, &poll, codec, &request);
    wait = request.__sizeHealth ? 0 : wait;
    parent->awaiting_response = wait == 0;
    request.CutOff = &cut_off;
    request.Attempt = &attempt;
    request.Wait = wait;
    sb_parent_client_send(
        parent->client, codec, &request,
        (struct sb_parent_call){.operation = &sb_Poll,
                                .wait = wait,
                                .expects_heartbeats =
                                    wait && parent->contact.version >= SB_PROTOCOL_HEARTBEATS,
                                .done = on_update,
                                .arg = pending});
    sb_codec_free(codec);
    sb_poll_free(&poll);
}

static void send_poll(struct sb_parent *parent)
{
    unsigned wait =
        sb_steady_time() < parent->short_polls_until ? SB_HEARTBEAT_SECONDS : SB_POLL_SECONDS;

    send_poll_with_wait(parent, parent->contact.connected && !parent->waiters.count ? wait : 0);
}

static void on_timer(void *parent)
{
    if (may_be_replaced(parent))
        on_disconnected(parent,
                        &(struct sb_error){SB_UNAVAILABLE, "this process's lease has run out"});
    else
        send_poll(parent);
}

/* A poll that is answered at once is always followed by another, so it need not be replaced. */
void sb_parent_report_changes(struct sb_parent *parent)
{
    if (parent && parent->bus && !parent->awaiting_response && !sb_timer_pending(parent->timer) &&
        sb_subset_has_changes(parent->setup.subset))
        sb_timer_set(parent->timer, 0);
}

void sb_parent_check_connection(struct sb_parent *parent)
{
    if (parent->contact.connected && !parent->awaiting_response)
        send_poll_with_wait(parent, 0);
}

void sb_parent_report_health(struct sb_parent *parent)
{
    if (parent->contact.version >= SB_PROTOCOL_HEALTH &&
        sb_fleet_has_unconfirmed(parent->setup.fleet))
        sb_parent_check_connection(parent);
}

static void on_heartbeats(void *arg, bool arrived)
{
    struct sb_parent *parent = arg;

    parent->polls_without_heartbeat = arrived ? 0 : parent->polls_without_heartbeat + 1;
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
void sb_parent_reconnect(struct sb_parent *parent)
{
    if (parent->stopped)
        return;
    sb_parent_client_reconnect(parent->client);
    sb_links_reconnect(parent->setup.links);
    if (!parent->contact.connected || parent->reconnecting)
        return;
    sb_log(SB_INFO, "a connection to the parent has gone silent; connecting again");
    parent->reconnecting = true;
    parent->setup.on_connection_change(parent->setup.arg);
    send_poll_with_wait(parent, 0);
}

static void on_silence(void *parent)
{
    sb_parent_reconnect(parent);
}

/* With `fresh`, only a poll that is sent from now on will do. */
static void wait_for_update(struct sb_parent *parent, bool fresh, sb_parent_ready *then, void *arg)
{
    struct sb_error stopping;

    if (parent->stopped) {
        sb_error_set(&stopping, SB_UNAVAILABLE, "node \"%s\" is stopping", parent->setup.name);
        then(arg, &stopping);
        return;
    }

    struct waiter *waiter = SB_NEW(struct waiter);
    *waiter = (struct waiter){
        .from = parent->latest + (fresh || !parent->awaiting_response), .then = then, .arg = arg};
    sb_list_append(&parent->waiters, &waiter->in_list);
    if (!parent->awaiting_response)
        send_poll_with_wait(parent, 0);
}

void sb_parent_when_current(struct sb_parent *parent, sb_parent_ready *then, void *arg)
{
    wait_for_update(parent, true, then, arg);
}

void sb_parent_when_connected(struct sb_parent *parent, sb_parent_ready *then, void *arg)
{
    if (parent->contact.connected && !parent->stopped)
        then(arg, &(struct sb_error){0});
    else
        wait_for_update(parent, false, then, arg);
}

void sb_parent_send(struct sb_parent *parent, struct sb_codec *codec, const void *message,
                    struct sb_parent_call call)
{
    sb_parent_client_send(parent->client, codec, message, call);
}

/* Aborts the requests to the old URL, which could wait for minutes on a frozen process. */
static void set_url(struct sb_parent *parent, const char *url)
{
    struct sb_http_client *old = sb_parent_client_set_url(parent->client, url);

    sb_links_set_parent_url(parent->setup.links, url);
    parent->contact.connected = false;
    if (parent->bus)
        send_poll_with_wait(parent, 0);
    sb_http_client_abort(old, "another process has become the parent");
    sb_http_client_free(old);
}

static void on_moved(void *arg, const char *url)
{
    struct sb_parent *parent = arg;
    struct sb_buf shown = {0};

    parent->configured_url = url;
    if (parent->name[0])
        return;
    sb_url_mask(&shown, url);
    sb_log(SB_INFO, "following the parent to %s", sb_buf_text(&shown));
    sb_buf_free(&shown);
    set_url(parent, url);
}

/* Pinning a node's name */

struct named_pinning {
    struct sb_pinning pinning;
    char name[SB_NAME_MAX + 1];
    char further_authorities[SB_ROOT_AUTHORITIES_TEXT];
};

struct sb_dial sb_parent_dial(struct sb_parent *parent, const char *name)
{
    struct sb_dial dial = parent->configured_dial;

    if (!name[0] || !dial.pinning)
        return dial;

    struct sb_buf key = {0};
    sb_buf_printf(&key, "%s %s/%s", name, dial.pinning->authority ? dial.pinning->authority : "",
                  parent->root.authorities);

    struct named_pinning *named = sb_map_get(&parent->pinnings, key.data, key.len);
    if (!named) {
        named = SB_NEW(struct named_pinning);
        sb_text_copy(named->name, sizeof named->name, sb_bytes_of(name));
        memcpy(named->further_authorities, parent->root.authorities,
               sizeof named->further_authorities);
        named->pinning = (struct sb_pinning){named->name, dial.pinning->authority,
                                             .further_authorities = named->further_authorities};
        sb_map_put(&parent->pinnings, key.data, key.len, named);
    }
    sb_buf_free(&key);
    dial.pinning = &named->pinning;
    return dial;
}

static void set_dial(struct sb_parent *parent)
{
    parent->dial = sb_parent_dial(parent, parent->name);
    sb_links_set_trust(parent->setup.links, parent->dial.ca, parent->dial.pinning);
}

void sb_parent_switch(struct sb_parent *parent, const char *url, const char *name)
{
    sb_text_copy(parent->name, sizeof parent->name, sb_bytes_of(url ? name : ""));
    parent->attempt += parent->bus != NULL; /* A start is no change of parent. */
    parent->failures = 0;
    parent->reconnecting = false;
    set_dial(parent);
    set_url(parent, url ? url : parent->configured_url);
}

struct sb_parent *sb_parent_new(const struct sb_parent_setup *setup)
{
    struct sb_parent *parent = SB_NEW(struct sb_parent);

    parent->setup = *setup;
    parent->table = sb_live_table(setup->live);
    parent->client = sb_parent_client_new(&(struct sb_parent_client_setup){
        setup->loop, setup->urls->items[0], setup->token, &parent->dial, on_heartbeats, on_silence,
        parent, on_heartbeat_lost});
    parent->probe = sb_parent_probe_new(&(struct sb_parent_probe_setup){
        setup->loop, setup->urls, &parent->configured_dial, on_moved, parent});
    parent->configured_url = setup->urls->items[0];
    parent->root = sb_root_address_load(setup->data);
    parent->root_number = parent->root.url[0] != '\0';
    parent->timer = sb_timer_new(setup->loop, on_timer, parent);
    parent->heartbeat_timer = sb_timer_new(setup->loop, send_heartbeat, parent);
    parent->contact.error = parent->error.text;
    parent->upstream = (struct sb_upstream){true, sb_wall_time() - sb_steady_time()};
    return parent;
}

void sb_parent_start(struct sb_parent *parent, struct sb_bus *bus)
{
    parent->bus = bus;
    sb_parent_probe_start(parent->probe);
    sb_parent_report_changes(parent);
}

void sb_parent_set_trust(struct sb_parent *parent, const char *authorities,
                         const struct sb_pinning *pinning)
{
    free(parent->authorities);
    parent->authorities = authorities ? sb_strdup(authorities) : NULL;
    parent->configured_dial = (struct sb_dial){.ca = parent->authorities, .pinning = pinning};
    set_dial(parent);
}

void sb_parent_stop(struct sb_parent *parent)
{
    struct sb_error stopping;

    parent->stopped = true;
    sb_error_set(&stopping, SB_UNAVAILABLE, "node \"%s\" is stopping", parent->setup.name);
    sb_timer_cancel(parent->timer);
    sb_parent_probe_stop(parent->probe);
    sb_parent_client_stop(parent->client, stopping.text);
    finish_waiters(parent, UINT64_MAX, &stopping);
}

void sb_parent_free(struct sb_parent *parent)
{
    if (!parent)
        return;
    sb_parent_probe_free(parent->probe);
    sb_parent_client_free(parent->client);
    sb_timer_free(parent->timer);
    sb_timer_free(parent->heartbeat_timer);
    SB_MAP_EACH (entry, &parent->pinnings)
        free(sb_map_value(entry));
    sb_map_free(&parent->pinnings);
    free(parent->authorities);
    free(parent);
}

const char *sb_parent_routing_url(const struct sb_parent *parent, struct sb_dial *dial)
{
    *dial = parent->dial;
    return sb_parent_client_url(parent->client);
}

void sb_parent_count_lookup(struct sb_parent *parent)
{
    parent->contact.lookups++;
}

struct sb_contact sb_parent_contact(const struct sb_parent *parent)
{
    return parent->contact;
}

struct sb_upstream sb_parent_upstream(const struct sb_parent *parent)
{
    return parent->upstream;
}

const char *sb_parent_configured_url(const struct sb_parent *parent)
{
    return parent->configured_url;
}

struct sb_parent_connection sb_parent_connection(const struct sb_parent *parent)
{
    return (struct sb_parent_connection){
        parent->contact.connected && !parent->reconnecting, parent->reconnecting,
        parent->attachment.serial ? parent->attachment.parent : NULL};
}

const struct sb_root_address *sb_parent_root_address(const struct sb_parent *parent)
{
    return &parent->root;
}

unsigned sb_parent_root_address_number(const struct sb_parent *parent)
{
    return parent->root_number;
}

const char *sb_parent_node_name(const struct sb_parent *parent)
{
    return parent->setup.name;
}
