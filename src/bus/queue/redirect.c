#include "bus/queue/redirect.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "bus/queue/catch_up.h"
#include "bus/queue/reader.h"
#include "routing/tree/topology.h"

#define CONFIRMATION_WAIT (3 * SB_SECOND)

/* Storing */

/* In the order of writing. A redirect exists while its UNSENT_FROM does. */
enum { STREAM, OLD_LINK, OLD_LINK_FROM, OLDER_LINK, TO, UNCONFIRMED_FROM, UNSENT_FROM, LINK };

static bool is_over(const struct sb_redirect *redirect)
{
    return redirect->unconfirmed_from >= redirect->unsent.to;
}

static void store(struct sb_channel *channel, struct sb_redirect *redirect)
{
    const uint64_t values[] = {[STREAM] = redirect->stream,
                               [OLD_LINK] = redirect->unsent.old_link,
                               [OLD_LINK_FROM] = redirect->unsent.old_link_from,
                               [OLDER_LINK] = redirect->unsent.older_link,
                               [TO] = redirect->unsent.to,
                               [UNCONFIRMED_FROM] = redirect->unconfirmed_from,
                               [UNSENT_FROM] = redirect->unsent.from};

    if (is_over(redirect))
        sb_stored_value_set(channel, &redirect->stored[UNSENT_FROM], 0);
    for (size_t i = 0; i < SB_COUNT(values); i++)
        sb_stored_value_set(channel, &redirect->stored[i], is_over(redirect) ? 0 : values[i]);
}

static struct sb_redirect *load(struct sb_channel *channel, const char *home, bool may_be_stored)
{
    struct sb_redirect *redirect = SB_NEW(struct sb_redirect);
    struct sb_stored_value *stored = redirect->stored;
    struct sb_bytes owner = sb_bytes_of(home);

    sb_text_copy(redirect->home, sizeof redirect->home, owner);
    stored[STREAM] = sb_stored_number(channel, "redirect-stream", owner, may_be_stored);
    stored[OLD_LINK] = sb_stored_number(channel, "redirect-old-link", owner, may_be_stored);
    stored[OLD_LINK_FROM] = sb_stored_position(channel, "redirect-old-link-from", owner);
    stored[OLDER_LINK] = sb_stored_number(channel, "redirect-older-link", owner, may_be_stored);
    stored[TO] = sb_stored_position(channel, "redirect-to", owner);
    stored[UNCONFIRMED_FROM] = sb_stored_position(channel, "redirect-unconfirmed", owner);
    stored[UNSENT_FROM] = sb_stored_position(channel, "redirect-from", owner);
    stored[LINK] = sb_stored_number(channel, "home-link", owner, may_be_stored);
    redirect->link = stored[LINK].value;
    if (stored[UNSENT_FROM].value) {
        redirect->unsent = (struct sb_redirect_range){
            stored[UNSENT_FROM].value, stored[TO].value, stored[OLD_LINK].value,
            stored[OLD_LINK_FROM].value, stored[OLDER_LINK].value};
        redirect->unconfirmed_from = SB_MIN(stored[UNCONFIRMED_FROM].value, redirect->unsent.from);
        redirect->stream = stored[STREAM].value;
    }
    sb_map_put(&channel->redirects.by_home, home, strlen(home), redirect);
    return redirect;
}

/* Moves each redirect up to its reader's cursor. True if there is any such reader. */
static bool follow_readers(struct sb_channel *channel)
{
    bool any = false;

    SB_LIST_EACH (item, &channel->readers) {
        const struct sb_reader *reader = SB_OWNER(item, struct sb_reader, in_channel);

        if (reader->kind != SB_READER_REDIRECT)
            continue;
        any = true;
        SB_MAP_EACH (entry, &channel->redirects.by_home) {
            struct sb_redirect *redirect = sb_map_value(entry);
            struct sb_redirect_range *unsent = &redirect->unsent;

            if (redirect->stream == reader->stream)
                unsent->from = SB_MAX(unsent->from, SB_MIN(reader->cursor, unsent->to));
        }
    }
    return any;
}

/* Also forgets the homes that nothing is sent to. What was sent by a link that has no custody
 * record counts as confirmed, so those records are stored first. */
static void store_all(struct sb_channel *channel)
{
    struct sb_redirects *redirects = &channel->redirects;

    sb_custody_store(channel);
    redirects->any = follow_readers(channel);
    SB_MAP_EACH (entry, &redirects->by_home) {
        struct sb_redirect *redirect = sb_map_value(entry);

        if (!is_over(redirect) && sb_custody_first(channel, redirect->link) == UINT64_MAX)
            redirect->unconfirmed_from = redirect->unsent.from;
        store(channel, redirect);
        if (!is_over(redirect)) {
            redirects->any = true;
        } else if (!redirect->link) {
            sb_stored_value_set(channel, &redirect->stored[LINK], 0);
            sb_map_remove(&redirects->by_home, redirect->home, strlen(redirect->home));
            free(redirect);
        }
    }
}

void sb_redirects_store(struct sb_channel *channel)
{
    if (channel->redirects.any)
        store_all(channel);
}

/* The unconfirmed events must be sent again, by a new reader. */
static void go_back(struct sb_redirect *redirect)
{
    redirect->unsent.from = redirect->unconfirmed_from;
    redirect->stream = redirect->checkpoint.from = redirect->checkpoint.deliveries = 0;
}

/* Where the old link had got to */

static uint64_t loaded_cursor(const struct sb_channel *channel, uint64_t link)
{
    const struct sb_cursor *cursor = sb_map_get(&channel->loaded_cursors, &link, sizeof link);

    return cursor ? cursor->next : UINT64_MAX;
}

/* The first event that the link has yet to send; or UINT64_MAX if it has no position here. */
static uint64_t unsent_by(const struct sb_channel *channel, uint64_t link)
{
    uint64_t first = loaded_cursor(channel, link);

    SB_LIST_EACH (item, &channel->readers) {
        const struct sb_reader *reader = SB_OWNER(item, struct sb_reader, in_channel);

        if (reader->consumer->entity->id == link && reader->kind != SB_READER_REDIRECT)
            first = SB_MIN(first, reader->cursor);
    }
    return first;
}

/* The same for any link that may have led to the home, as the cursors were stored. */
static uint64_t unsent_by_any(const struct sb_channel *channel)
{
    struct sb_entities nodes = sb_table_gather(channel->bus->nodes, SB_NODE);
    uint64_t first = UINT64_MAX;

    for (size_t i = 0; i <= nodes.count; i++) {
        uint64_t link = i < nodes.count ? nodes.items[i]->id : SB_UPLINK;
        const struct sb_reader *reader =
            sb_channel_reader(channel, sb_consumer_find(channel->bus, link));

        first =
            SB_MIN(first, reader && reader->stored ? reader->stored : loaded_cursor(channel, link));
    }
    sb_entities_free(&nodes);
    return first;
}

static bool is_link_to(const struct sb_bus *bus, uint64_t link, const char *home)
{
    const struct sb_entity *node = sb_table_get(bus->nodes, link);
    bool is = node && strcmp(node->name, home) == 0;

    sb_entity_unref(node);
    return is;
}

/* What the home itself has acknowledged, it still has. */
static void begin(struct sb_channel *channel, struct sb_redirect *redirect, uint64_t old_link)
{
    bool is_home = is_link_to(channel->bus, old_link, redirect->home);
    uint64_t unsent = old_link ? unsent_by(channel, old_link) : unsent_by_any(channel);
    uint64_t kept = is_home ? UINT64_MAX : sb_custody_first(channel, old_link);
    struct sb_redirect_range range = {.to = channel->extent.next, .old_link = old_link};

    if (unsent == UINT64_MAX && old_link) /* A lost cursor must mean redelivery, never loss. */
        unsent = channel->extent.first;
    unsent = SB_MIN(SB_MIN(unsent, channel->extent.next), sb_catch_up_first_needed(channel, false));
    if (is_home)
        redirect->unconfirmed_from = redirect->unsent.from;
    if (!is_over(redirect)) { /* The home has changed its way twice. */
        unsent = SB_MIN(unsent, redirect->unconfirmed_from);
        range.old_link_from = redirect->unsent.to;
        if (redirect->unconfirmed_from >= redirect->unsent.old_link_from)
            range.older_link = redirect->unsent.old_link;
    }
    redirect->unsent = range;
    redirect->unconfirmed_from = SB_MIN(unsent, kept);
    go_back(redirect);
    redirect->old_link_until = unsent;
    redirect->waits_until = sb_steady_time() + CONFIRMATION_WAIT;
    sb_channel_mark_dirty(channel);

    struct sb_consumer *link = sb_consumer_find(channel->bus, old_link);
    if (link)
        sb_custody_check_soon(link);
}

/* Following the route */

/* True if the home's events have just been redirected. */
static bool follow_home(struct sb_channel *channel, const char *home, uint64_t link)
{
    struct sb_redirect *redirect = sb_map_get(&channel->redirects.by_home, home, strlen(home));

    if (redirect && redirect->link == link && redirect->stored[LINK].value == link)
        return false;

    enum sb_mobility mobility = sb_topology_mobility(channel->bus->nodes, home);
    if (!redirect)
        redirect = load(channel, home, mobility != SB_STATIONARY);

    bool has_turned = mobility == SB_HAS_CHANGED_PARENT && redirect->link != link &&
                      (redirect->link || !channel->redirects.is_loaded);
    redirect->turned_from = has_turned ? redirect->link : 0;
    if (has_turned)
        begin(channel, redirect, redirect->link);
    else if (redirect->link != link)
        go_back(redirect);
    redirect->link = link;
    store(channel, redirect);
    sb_stored_value_set(channel, &redirect->stored[LINK], mobility == SB_STATIONARY ? 0 : link);
    return has_turned;
}

/* With no stored cursor, the new link's reader has started at the log's first event. */
static void start_at_end(struct sb_channel *channel, uint64_t link)
{
    struct sb_reader *reader = sb_channel_reader(channel, sb_consumer_find(channel->bus, link));

    if (!reader || reader->stored || reader->inflight.count)
        return;
    reader->consumer->counters.filtered += reader->end - reader->cursor;
    sb_reader_advance(reader, reader->end, (struct sb_lost_events){0}, true);
    sb_reader_rewind(reader);
    sb_reader_review(reader);
}

static void follow_hop(struct sb_channel *channel, const struct sb_hop *hop, struct sb_map *seen)
{
    bool all_turned = true;

    for (size_t i = 0; i < hop->beyond.count; i++) {
        const char *home = hop->beyond.items[i]->subscription.home;

        if (!sb_map_put(seen, home, strlen(home), channel))
            all_turned &= follow_home(channel, home, hop->link);
    }
    if (all_turned && !channel->redirects.is_loaded)
        start_at_end(channel, hop->link);
}

/* What a link that is leaving the route had yet to send is not lost, and so not dropped. */
static void end_old_link(struct sb_channel *channel, uint64_t link)
{
    if (sb_route_hop(channel->topic->route, link))
        return;
    if (sb_channel_take_cursor(channel, link))
        sb_channel_write_cursor(channel, (struct sb_cursor){.reader = link}, NULL);
    SB_LIST_EACH (item, &channel->readers) {
        struct sb_reader *reader = SB_OWNER(item, struct sb_reader, in_channel);

        if (reader->consumer->entity->id == link)
            sb_reader_cancel(reader);
    }
}

void sb_redirects_follow_route(struct sb_channel *channel)
{
    struct sb_redirects *redirects = &channel->redirects;
    const struct sb_route *route = channel->topic->route;
    struct sb_map seen = {0};

    if (!route || channel->key.dead_for)
        return;
    follow_readers(channel);
    for (size_t i = 0; i < route->hop_count; i++)
        follow_hop(channel, &route->hops[i], &seen);
    SB_MAP_EACH (entry, &redirects->by_home) {
        struct sb_redirect *redirect = sb_map_value(entry);

        if (!sb_map_get(&seen, redirect->home, strlen(redirect->home)))
            redirect->link = 0;
        if (redirect->turned_from)
            end_old_link(channel, redirect->turned_from);
        redirect->turned_from = 0;
    }
    redirects->is_loaded = true;
    sb_map_free(&seen);
    store_all(channel);
}

/* Custody */

static void confirm(struct sb_redirect *redirect, uint64_t until)
{
    redirect->unconfirmed_from = SB_MAX(redirect->unconfirmed_from, until);
    redirect->unsent.from = SB_MAX(redirect->unsent.from, redirect->unconfirmed_from);
}

void sb_redirects_note_confirmed(struct sb_channel *channel, uint64_t link, uint64_t until,
                                 uint64_t confirmed, uint64_t deliveries)
{
    if (!channel->redirects.any)
        return;
    SB_MAP_EACH (entry, &channel->redirects.by_home) {
        struct sb_redirect *redirect = sb_map_value(entry);

        if (redirect->unsent.old_link == link)
            confirm(redirect, SB_MIN(until, redirect->old_link_until));
        if (redirect->link != link || confirmed < redirect->checkpoint.deliveries)
            continue;
        confirm(redirect, redirect->checkpoint.from);
        redirect->checkpoint.from = redirect->unsent.from;
        redirect->checkpoint.deliveries = deliveries;
    }
}

/* The link may send the events again, but no longer for a home that has left it. So its next
 * confirmation says nothing about that home. */
void sb_redirects_note_lost(struct sb_channel *channel, uint64_t link)
{
    if (!channel->redirects.any)
        return;
    SB_MAP_EACH (entry, &channel->redirects.by_home) {
        struct sb_redirect *redirect = sb_map_value(entry);

        if (redirect->unsent.old_link == link)
            redirect->old_link_until = 0;
        if (redirect->link == link)
            go_back(redirect);
    }
    store_all(channel);
}

void sb_redirects_release(struct sb_channel *channel, uint64_t link)
{
    if (!channel->redirects.any)
        return;
    follow_readers(channel);
    SB_MAP_EACH (entry, &channel->redirects.by_home) {
        struct sb_redirect *redirect = sb_map_value(entry);

        if (redirect->link != link)
            continue;
        confirm(redirect, redirect->unsent.from);
        redirect->checkpoint.deliveries = 0;
    }
}

uint64_t sb_redirects_note_trim(struct sb_channel *channel, uint64_t link)
{
    uint64_t before = sb_redirects_count_unconfirmed(channel, link);

    if (!before)
        return 0;
    SB_MAP_EACH (entry, &channel->redirects.by_home) {
        struct sb_redirect *redirect = sb_map_value(entry);

        if (redirect->link == link)
            confirm(redirect, SB_MIN(channel->extent.first, redirect->unsent.from));
    }
    return before - sb_redirects_count_unconfirmed(channel, link);
}

/* What the log must keep */

/* The redirects of one link mostly overlap, so the longest stands for all. */
uint64_t sb_redirects_count_unconfirmed(const struct sb_channel *channel, uint64_t link)
{
    uint64_t count = 0;

    if (!channel->redirects.any)
        return 0;
    SB_MAP_EACH (entry, &channel->redirects.by_home) {
        const struct sb_redirect *redirect = sb_map_value(entry);

        if (redirect->link == link)
            count = SB_MAX(count, redirect->unsent.from - redirect->unconfirmed_from);
    }
    return count;
}

static bool blocks(const struct sb_channel *channel, const struct sb_redirect *redirect)
{
    const struct sb_reader *reader =
        sb_channel_reader(channel, sb_consumer_find(channel->bus, redirect->link));

    return !reader || sb_reader_blocks(reader);
}

uint64_t sb_redirects_first_unsent(const struct sb_channel *channel, bool blocking_only)
{
    uint64_t first = UINT64_MAX;

    if (!channel->redirects.any)
        return first;
    SB_MAP_EACH (entry, &channel->redirects.by_home) {
        const struct sb_redirect *redirect = sb_map_value(entry);

        if (sb_redirect_has_unsent(redirect) && redirect->unsent.from < first &&
            (!blocking_only || blocks(channel, redirect)))
            first = redirect->unsent.from;
    }
    return SB_MAX(first, channel->extent.first);
}

uint64_t sb_redirects_first_unconfirmed(const struct sb_channel *channel)
{
    uint64_t first = UINT64_MAX;

    if (!channel->redirects.any)
        return first;
    SB_MAP_EACH (entry, &channel->redirects.by_home) {
        const struct sb_redirect *redirect = sb_map_value(entry);

        if (!is_over(redirect))
            first = SB_MIN(first, redirect->unconfirmed_from);
    }
    return SB_MAX(first, channel->extent.first);
}

/* The channel's life */

/* Damage may have taken the log's end, whose numbers will now be used again. */
void sb_redirects_store_again(struct sb_channel *channel)
{
    SB_MAP_EACH (entry, &channel->redirects.by_home) {
        struct sb_redirect *redirect = sb_map_value(entry);
        struct sb_redirect_range *unsent = &redirect->unsent;

        unsent->to = SB_MIN(unsent->to, channel->extent.next);
        unsent->from = SB_MIN(unsent->from, unsent->to);
        redirect->unconfirmed_from = SB_MIN(redirect->unconfirmed_from, unsent->from);
        redirect->checkpoint.from = SB_MIN(redirect->checkpoint.from, unsent->from);
        store(channel, redirect);
        for (size_t i = 0; i < SB_COUNT(redirect->stored); i++)
            sb_stored_value_rewrite(channel, &redirect->stored[i]);
    }
}

void sb_redirects_free(struct sb_channel *channel)
{
    SB_MAP_EACH (entry, &channel->redirects.by_home)
        free(sb_map_value(entry));
    sb_map_free(&channel->redirects.by_home);
}
