#include "bus/queue/redirect_reader.h"

#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/random.h"
#include "bus/queue/catch_up.h"
#include "bus/queue/reader.h"

static struct sb_reader *reader_at(const struct sb_list_node *link)
{
    return SB_OWNER(link, struct sb_reader, in_channel);
}

static struct sb_reader *reader_of(const struct sb_channel *channel, const struct sb_consumer *link)
{
    SB_LIST_EACH (item, &channel->readers)
        if (reader_at(item)->consumer == link && reader_at(item)->kind == SB_READER_REDIRECT)
            return reader_at(item);
    return NULL;
}

/* The events that the stream's redirects have yet to send. */
static struct sb_redirect_range range_of(const struct sb_channel *channel, uint64_t stream)
{
    struct sb_redirect_range range = {.from = UINT64_MAX};

    SB_MAP_EACH (entry, &channel->redirects.by_home) {
        const struct sb_redirect *redirect = sb_map_value(entry);

        if (redirect->stream != stream || !sb_redirect_has_unsent(redirect))
            continue;
        range.from = SB_MIN(range.from, redirect->unsent.from);
        range.to = SB_MAX(range.to, redirect->unsent.to);
    }
    return range;
}

static bool is_due(const struct sb_redirect *redirect)
{
    return sb_redirect_has_unsent(redirect) && (redirect->unsent.from >= redirect->old_link_until ||
                                                sb_steady_time() >= redirect->waits_until);
}

static size_t name_bytes(const struct sb_redirect *redirect)
{
    return strlen(redirect->home) + strlen(",");
}

/* The stream that a restart has interrupted; or else a new one, for as many of the link's due
 * redirects as one copy can name. */
static uint64_t choose_stream(struct sb_channel *channel, uint64_t link)
{
    uint64_t stream = sb_random_id(&sb_system_random);
    size_t names = 0;

    SB_MAP_EACH (entry, &channel->redirects.by_home) {
        const struct sb_redirect *redirect = sb_map_value(entry);

        if (redirect->link == link && redirect->stream && sb_redirect_has_unsent(redirect))
            return redirect->stream;
    }
    SB_MAP_EACH (entry, &channel->redirects.by_home) {
        struct sb_redirect *redirect = sb_map_value(entry);

        if (redirect->link != link || !is_due(redirect))
            continue;
        names += name_bytes(redirect);
        if (names <= SB_HOMES_MAX)
            redirect->stream = stream;
    }
    return stream;
}

static void start_reader(struct sb_channel *channel, struct sb_consumer *link)
{
    uint64_t stream = choose_stream(channel, link->entity->id);
    struct sb_redirect_range range = range_of(channel, stream);
    struct sb_reader *reader = sb_channel_add_reader(channel, link, range.from, range.to);

    reader->kind = SB_READER_REDIRECT;
    reader->stream = stream;
    sb_redirects_store(channel);
    sb_catch_up_review(channel, link);
}

static void remove_finished(struct sb_channel *channel)
{
    SB_LIST_EACH (item, &channel->readers) {
        struct sb_reader *reader = reader_at(item);
        const struct sb_consumer *link = reader->consumer;

        if (reader->kind != SB_READER_REDIRECT || reader->inflight.count ||
            range_of(channel, reader->stream).to)
            continue;
        sb_reader_cancel(reader);
        sb_reader_leave(reader);
        sb_catch_up_review(channel, link);
    }
}

void sb_redirect_readers_maintain(struct sb_channel *channel)
{
    if (!channel->redirects.any)
        return;
    sb_channel_store_cursors(channel, NULL);
    remove_finished(channel);
    SB_MAP_EACH (entry, &channel->redirects.by_home) {
        struct sb_redirect *redirect = sb_map_value(entry);

        if (!is_due(redirect))
            continue;

        struct sb_consumer *link =
            sb_map_get(&channel->topic->consumers, &redirect->link, sizeof redirect->link);
        if (!link)
            redirect->unconfirmed_from = redirect->unsent.from = redirect->unsent.to;
        else if (!reader_of(channel, link))
            start_reader(channel, link);
    }
}

bool sb_redirect_reader_serves(const struct sb_reader *reader, const char *home)
{
    const struct sb_redirect *redirect =
        sb_map_get(&reader->channel->redirects.by_home, home, strlen(home));

    return redirect && redirect->stream == reader->stream;
}

size_t sb_redirect_reader_names_bytes(const struct sb_reader *reader)
{
    size_t bytes = 0;

    SB_MAP_EACH (entry, &reader->channel->redirects.by_home) {
        const struct sb_redirect *redirect = sb_map_value(entry);

        if (redirect->stream == reader->stream)
            bytes += name_bytes(redirect);
    }
    return bytes;
}

struct sb_redirect_targets sb_redirect_reader_targets(const struct sb_reader *reader)
{
    const struct sb_channel *channel = reader->channel;
    const struct sb_hop *hop = sb_route_hop(channel->topic->route, reader->consumer->entity->id);
    struct sb_redirect_targets targets = {0};

    SB_MAP_EACH (entry, &channel->redirects.by_home) {
        const struct sb_redirect *redirect = sb_map_value(entry);

        for (size_t i = 0; redirect->stream == reader->stream && hop && i < hop->beyond.count; i++)
            if (strcmp(hop->beyond.items[i]->subscription.home, redirect->home) == 0)
                SB_PUSH(targets.items, targets.count,
                        (struct sb_redirect_target){hop->beyond.items[i], redirect->unsent});
    }
    return targets;
}

/* A link's readers share a barrier at the other end, so only one sends at a time. A redirect goes
 * first, since its events are the older. */
bool sb_redirect_reader_delays(const struct sb_reader *reader)
{
    if (!reader->channel->redirects.any)
        return false;
    SB_LIST_EACH (item, &reader->channel->readers) {
        const struct sb_reader *other = reader_at(item);

        if (other == reader || other->consumer != reader->consumer)
            continue;
        if (other->kind == SB_READER_REDIRECT
                ? other->cursor < other->end
                : reader->kind == SB_READER_REDIRECT && other->inflight.count > 0)
            return true;
    }
    return false;
}
