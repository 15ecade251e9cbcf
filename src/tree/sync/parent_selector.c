#include "tree/sync/parent_selector.h"

#include <curl/curl.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/text.h"
#include "net/listener.h"
#include "routing/tree/parent_choice.h"
#include "tree/messages.h"

#define TICK (250 * SB_MILLISECOND)
#define IDLE_TICK SB_SECOND /* Word of a move may come with no change of the connection. */
#define PROBE_INTERVAL SB_SECOND

/* For the root, and for a node that has refused the token, which it also audits. */
#define SLOW_PROBE_INTERVAL (5 * SB_SECOND)

enum { PROBE_SECONDS = 5 };

/* The root is only asked, and is never connected to as such. */
enum { ROOT = SB_CANDIDATES, TARGETS };

struct target {
    struct sb_parent_selector *selector;
    char url[SB_NODE_ADDRESS_MAX + 1]; /* Empty if there is none. */
    char name[SB_NAME_MAX + 1]; /* That its certificate must have. Empty for as configured. */
    bool is_usable;
    struct sb_dial dial;
    struct sb_parent_client *client; /* NULL unless it is being probed. */
    bool is_asking, has_failed;
    int64_t next_at; /* Steady time. */
};

struct sb_parent_selector {
    struct sb_parent_selector_setup setup;
    struct sb_parent_choice choice;
    struct target targets[TARGETS];
    struct sb_timer *timer;
    bool is_running;
    bool is_leaving; /* It waits for its events to be confirmed. */
};

/* A new reference; or NULL if the node has never joined. */
static const struct sb_entity *own_entity(const struct sb_parent_selector *selector)
{
    const struct sb_entity *self =
        sb_table_get(selector->setup.table, sb_token_principal(selector->setup.token));

    if (self && !self->deleted)
        return self;
    sb_entity_unref(self);
    return NULL;
}

/* The root's name may be given as "". */
static const char *full_name(const struct sb_parent_selector *selector, const char *name)
{
    return name[0] ? name : sb_parent_root_address(selector->setup.parent)->name;
}

static enum sb_parent_role role_of(const struct sb_parent_selector *selector,
                                   const struct sb_entity *self, const char *name)
{
    if (strcmp(name, self->node.parent) == 0)
        return SB_REACHED_PARENT;
    return self->node.fallback[0] && strcmp(full_name(selector, name), self->node.fallback) == 0
               ? SB_REACHED_FALLBACK
               : SB_REACHED_FORMER;
}

/* Addresses */

static bool is_secure(const char *url)
{
    return strncmp(url, "https:", strlen("https:")) == 0;
}

static bool is_loopback(const char *url)
{
    CURLU *parts = curl_url();
    char *host = NULL;

    curl_url_set(parts, CURLUPART_URL, url, 0);
    curl_url_get(parts, CURLUPART_HOST, &host, 0);

    struct sb_buf address = {0};
    sb_buf_printf(&address, "%s:0", host ? host : "");

    bool loopback = sb_listen_is_loopback(sb_buf_text(&address));
    sb_buf_free(&address);
    curl_free(host);
    curl_url_cleanup(parts);
    return loopback;
}

/* The token goes there. So it must not lose its TLS, or reach whatever has that port on this
 * machine. */
static bool is_usable(const char *url, const char *configured)
{
    return (is_secure(url) || !is_secure(configured)) &&
           (!is_loopback(url) || is_loopback(configured));
}

static void end_probes(struct target *target)
{
    struct sb_parent_client *client = target->client;

    if (!client)
        return;
    target->client = NULL;
    sb_parent_client_stop(client, "it is no longer being probed");
    sb_parent_client_free(client);
    target->next_at = 0;
    target->has_failed = false;
}

/* True if the address has changed. */
static bool set_target(struct target *target, const char *url, const char *name)
{
    struct sb_parent_selector *selector = target->selector;
    size_t index = (size_t)(target - selector->targets);

    if (strcmp(target->url, url) == 0 && strcmp(target->name, name) == 0)
        return false;
    end_probes(target);
    sb_text_copy(target->url, sizeof target->url, sb_bytes_of(url));
    sb_text_copy(target->name, sizeof target->name, sb_bytes_of(name));
    target->is_usable = url[0] && is_usable(url, sb_parent_configured_url(selector->setup.parent));
    if (index == ROOT)
        return true;
    selector->choice.probed[index] = (struct sb_candidate_state){0};
    if (url[0] && !target->is_usable)
        sb_log(
            SB_WARNING,
            "cannot use node \"%s\" as a parent at %s, which is a loopback address or lacks TLS; "
            "start that node with --advertise",
            name, url);
    return true;
}

static void connect_to(struct sb_parent_selector *selector, enum sb_parent_candidate candidate)
{
    const struct target *target = &selector->targets[candidate];

    sb_parent_switch(selector->setup.parent,
                     candidate == SB_CANDIDATE_CONFIGURED ? NULL : target->url, target->name);
}

/* If the current candidate gets another address, as after a second move, the connection goes on
 * but is no candidate's. */
static void set_targets(struct sb_parent_selector *selector, const struct sb_entity *self)
{
    const struct sb_root_address *root = sb_parent_root_address(selector->setup.parent);
    const struct sb_child_node *node = &self->node;
    struct target *targets = selector->targets;

    set_target(&targets[SB_CANDIDATE_CONFIGURED], sb_parent_configured_url(selector->setup.parent),
               "");
    set_target(&targets[ROOT], node->parent[0] ? root->url : "", root->name);
    if (set_target(&targets[SB_CANDIDATE_MOVED_TO], node->parent_url ? node->parent_url : "",
                   full_name(selector, node->parent)) &&
        selector->choice.current == SB_CANDIDATE_MOVED_TO)
        selector->choice.current = SB_NO_CANDIDATE;
    if (set_target(&targets[SB_CANDIDATE_FALLBACK], node->fallback_url ? node->fallback_url : "",
                   node->fallback) &&
        selector->choice.current == SB_CANDIDATE_FALLBACK)
        selector->choice.current = SB_NO_CANDIDATE;
}

/* Probing */

static bool is_new_address(const char *told, const char *held)
{
    return told && (!held || strcmp(told, held) != 0);
}

/* The entity is taken only for a new place to go. Other changes come with the parent's updates. */
static void take_addresses(struct sb_parent_selector *selector, const struct sb_entity *self,
                           const struct rt__Entry *entry)
{
    struct sb_entities told = {0};
    struct sb_error err;

    if (sb_entries_read(entry, 1, &told, &err) != SB_OK)
        return;

    const struct sb_entity *node = told.items[0];
    if (node->id != self->id || node->kind != SB_NODE || node->deleted || node->partial ||
        (node->stamp.epoch == self->stamp.epoch && node->stamp.counter <= self->stamp.counter) ||
        (!is_new_address(node->node.parent_url, self->node.parent_url) &&
         !is_new_address(node->node.fallback_url, self->node.fallback_url)))
        sb_entities_free(&told);
    else if (sb_parent_store(selector->setup.parent, &told, (struct sb_done){0}, &err) != SB_OK)
        sb_log(SB_WARNING, "cannot record this node's new parent: %s", err.text);
}

static void on_located(void *arg, const void *response, const struct sb_error *err)
{
    struct target *target = arg;
    struct sb_parent_selector *selector = target->selector;
    size_t index = (size_t)(target - selector->targets);
    const struct rt__Location *location = response;
    const struct sb_entity *self = target->client ? own_entity(selector) : NULL;
    bool is_slow = index == ROOT || (!location && err->status < SB_FULL);

    target->is_asking = false;
    if (!self)
        return;
    target->next_at = sb_steady_time() + (is_slow ? SLOW_PROBE_INTERVAL : PROBE_INTERVAL);
    if (!location && !target->has_failed && target->name[0] && index != ROOT)
        sb_log(SB_WARNING, "cannot use node \"%s\" as a parent: %s", target->name, err->text);
    target->has_failed = !location;
    if (selector->choice.lost_at && sb_parent_is_token_refusal(err))
        sb_done_call(selector->setup.on_token_refused);
    if (location && selector->choice.lost_at)
        take_addresses(selector, self, location->Entry);
    if (index != ROOT)
        sb_parent_choice_probed(&selector->choice, index,
                                location && sb_flag_read(location->Accepts)
                                    ? role_of(selector, self, location->Name)
                                    : SB_REACHED_NOBODY,
                                location && sb_flag_read(location->CutOff), sb_steady_time());
    sb_entity_unref(self);
}

static void probe(struct target *target)
{
    const struct sb_parent_selector_setup *setup = &target->selector->setup;

    if (target->is_asking || sb_steady_time() < target->next_at)
        return;
    if (!target->client)
        target->client = sb_parent_client_new(&(struct sb_parent_client_setup){
            setup->loop, target->url, setup->token, &target->dial});
    target->dial = sb_parent_dial(setup->parent, target->name);
    target->is_asking = true;

    struct sb_codec *codec = sb_codec_new();
    sb_parent_client_send(target->client, codec,
                          sb_codec_alloc(codec, 1, sb_Locate.request.type->size),
                          (struct sb_parent_call){&sb_Locate, .limit = PROBE_SECONDS,
                                                  .done = on_located, .arg = target});
    sb_codec_free(codec);
}

/* True if any target is being probed. */
static bool probe_all(struct sb_parent_selector *selector)
{
    const struct sb_parent_choice *choice = &selector->choice;
    bool any = false;

    for (size_t i = 0; i < TARGETS; i++) {
        struct target *target = &selector->targets[i];
        bool is_wanted =
            i == ROOT ? choice->lost_at != 0 : sb_parent_choice_should_probe(choice, i);

        if (!is_wanted || !target->is_usable)
            end_probes(target);
        else if (i != ROOT || sb_steady_time() >= choice->lost_at)
            probe(target);
        any |= is_wanted && target->is_usable;
    }
    return any;
}

/* Switching */

static void switch_to(struct sb_parent_selector *selector, const struct sb_entity *self,
                      enum sb_parent_candidate candidate)
{
    if (selector->choice.probed[candidate].role == SB_REACHED_FALLBACK)
        sb_log(SB_WARNING, "the parent is lost; using the fallback \"%s\"", self->node.fallback);
    else
        sb_log(SB_INFO, "changing to the parent \"%s\"",
               full_name(selector, selector->choice.probed[candidate].role == SB_REACHED_PARENT
                                       ? self->node.parent
                                       : sb_node_attached_to(self)));
    sb_parent_choice_switch(&selector->choice, candidate, sb_steady_time());
    connect_to(selector, candidate);
}

static void note_connection(struct sb_parent_selector *selector, const struct sb_entity *self)
{
    struct sb_parent_connection connection = sb_parent_connection(selector->setup.parent);

    if (connection.is_up)
        sb_parent_choice_connected(&selector->choice,
                                   connection.parent ? role_of(selector, self, connection.parent)
                                                     : SB_REACHED_PARENT,
                                   sb_parent_upstream(selector->setup.parent).cut_off);
    else
        sb_parent_choice_failed(
            &selector->choice, sb_steady_time() + (connection.went_silent ? SB_PARENT_SILENT_TIME
                                                                          : SB_PARENT_FAILED_TIME));
}

static void on_flushed(void *arg);

static void decide(struct sb_parent_selector *selector, bool has_flushed)
{
    const struct sb_entity *self = selector->is_running ? own_entity(selector) : NULL;
    struct sb_parent_choice *choice = &selector->choice;

    if (!self)
        return;
    set_targets(selector, self);
    note_connection(selector, self);

    enum sb_parent_candidate best = sb_parent_choice_best(
        choice, (int64_t)self->node.failback_after * SB_SECOND, sb_steady_time());
    if (best == choice->current) {
        if (has_flushed && !choice->lost_at)
            sb_links_set_parent_status(selector->setup.links, NULL);
    } else if (choice->lost_at || has_flushed) {
        switch_to(selector, self, best);
    } else {
        selector->is_leaving = true;
        sb_links_set_parent_status(selector->setup.links, &(struct sb_error){SB_UNAVAILABLE});
        sb_custody_checker_flush(selector->setup.custody_checker,
                                 (struct sb_done){selector->setup.loop, on_flushed, selector});
    }
    sb_timer_set(selector->timer, probe_all(selector) ? TICK : IDLE_TICK);
    sb_entity_unref(self);
}

static void on_flushed(void *arg)
{
    struct sb_parent_selector *selector = arg;

    selector->is_leaving = false;
    decide(selector, true);
}

static void on_timer(void *arg)
{
    struct sb_parent_selector *selector = arg;

    if (!selector->is_leaving)
        decide(selector, false);
}

void sb_parent_selector_review(struct sb_parent_selector *selector)
{
    if (selector->is_running)
        sb_timer_set(selector->timer, 0);
}

bool sb_parent_selector_is_on_fallback(const struct sb_parent_selector *selector)
{
    return selector->choice.connection.role == SB_REACHED_FALLBACK;
}

const char *sb_parent_selector_way_up(const struct sb_parent_selector *selector, unsigned turn,
                                      struct sb_dial *dial)
{
    enum sb_parent_candidate current = selector->choice.current;
    size_t first = current == SB_NO_CANDIDATE ? SB_CANDIDATE_CONFIGURED : current, count = 0;
    const struct target *usable[TARGETS];

    for (size_t i = 0; i < TARGETS; i++)
        if (selector->targets[(first + i) % TARGETS].is_usable)
            usable[count++] = &selector->targets[(first + i) % TARGETS];
    *dial = sb_parent_dial(selector->setup.parent, count ? usable[turn % count]->name : "");
    return count ? usable[turn % count]->url : sb_parent_configured_url(selector->setup.parent);
}

/* Starting and stopping */

struct sb_parent_selector *sb_parent_selector_new(const struct sb_parent_selector_setup *setup)
{
    struct sb_parent_selector *selector = SB_NEW(struct sb_parent_selector);

    selector->setup = *setup;
    selector->choice.current = SB_CANDIDATE_CONFIGURED;
    selector->timer = sb_timer_new(setup->loop, on_timer, selector);
    for (size_t i = 0; i < TARGETS; i++)
        selector->targets[i].selector = selector;
    return selector;
}

void sb_parent_selector_start(struct sb_parent_selector *selector)
{
    const struct sb_entity *self = own_entity(selector);

    selector->is_running = true;
    if (self)
        set_targets(selector, self);
    if (selector->targets[SB_CANDIDATE_MOVED_TO].is_usable) {
        selector->choice.current = SB_CANDIDATE_MOVED_TO;
        connect_to(selector, SB_CANDIDATE_MOVED_TO);
    }
    sb_entity_unref(self);
    sb_parent_selector_review(selector);
}

void sb_parent_selector_stop(struct sb_parent_selector *selector)
{
    selector->is_running = false;
    sb_timer_cancel(selector->timer);
    for (size_t i = 0; i < TARGETS; i++)
        end_probes(&selector->targets[i]);
}

void sb_parent_selector_free(struct sb_parent_selector *selector)
{
    if (!selector)
        return;
    sb_timer_free(selector->timer);
    free(selector);
}
