/* A consumer has one catch-up at a time in a channel. It serves all the subscriptions that waited
 * when it began, and those that come later wait for the next. So each event stays in one stream of
 * a link, however often it is sent, and the other end can recognise a repeat by its mark. */
#include "bus/queue/catch_up.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "bus/queue/new_subscription.h"
#include "bus/queue/reader.h"

static struct sb_reader *reader_at(const struct sb_list_node *link)
{
    return SB_OWNER(link, struct sb_reader, in_channel);
}

static struct sb_reader *catch_up_of(const struct sb_channel *channel,
                                     const struct sb_consumer *consumer)
{
    SB_LIST_EACH (link, &channel->readers)
        if (reader_at(link)->consumer == consumer && reader_at(link)->kind == SB_READER_CATCH_UP)
            return reader_at(link);
    return NULL;
}

/* The consumer, while it reads the set's topic; or NULL. */
static struct sb_consumer *consumer_of(const struct sb_coverage_set *set)
{
    return sb_map_get(&set->channel->topic->consumers, &set->consumer, sizeof set->consumer);
}

/* The catch-up's reader */

static bool has_any(const struct sb_coverage_set *set, enum sb_catch_up_state state)
{
    for (size_t i = 0; i < set->all.count; i++)
        if (set->all.items[i].state == state)
            return true;
    return false;
}

static void advance(struct sb_coverage_set *set, enum sb_catch_up_state from,
                    enum sb_catch_up_state to)
{
    for (size_t i = 0; i < set->all.count; i++) {
        struct sb_coverage *coverage = &set->all.items[i];

        if (coverage->state == from && !coverage->search)
            coverage->state = coverage->start < coverage->from ? to : SB_CAUGHT_UP;
    }
    sb_coverage_store(set);
}

static void start_reader(struct sb_coverage_set *set, struct sb_consumer *consumer)
{
    struct sb_channel *channel = set->channel;
    uint64_t stored = sb_channel_take_cursor(channel, SB_CATCH_UP_CURSOR(set->consumer));
    uint64_t start = UINT64_MAX, end = 0;

    if (stored && !has_any(set, SB_CATCH_UP_RUNS)) { /* A crash came just as it ended. */
        sb_channel_write_cursor(
            channel, (struct sb_cursor){.reader = SB_CATCH_UP_CURSOR(set->consumer)}, NULL);
        stored = 0;
    }
    if (!has_any(set, SB_CATCH_UP_RUNS))
        advance(set, SB_CATCH_UP_WAITS, SB_CATCH_UP_RUNS);
    for (size_t i = 0; i < set->all.count; i++) {
        if (set->all.items[i].state != SB_CATCH_UP_RUNS)
            continue;
        start = SB_MIN(start, set->all.items[i].start);
        end = SB_MAX(end, set->all.items[i].from);
    }
    if (!end)
        return;

    struct sb_reader *reader = sb_channel_add_reader(channel, consumer, SB_MAX(start, stored), end);
    reader->kind = SB_READER_CATCH_UP;
    reader->stored = stored;
    sb_channel_mark_dirty(channel);
}

static void continue_catch_up(struct sb_coverage_set *set)
{
    struct sb_consumer *consumer = consumer_of(set);
    struct sb_reader *reader = consumer ? catch_up_of(set->channel, consumer) : NULL;

    if (!consumer || (reader && reader->cursor < reader->end))
        return;
    if (reader) {
        sb_channel_store_cursors(set->channel, NULL);
        advance(set, SB_CATCH_UP_RUNS, SB_CAUGHT_UP);
        sb_channel_remove_reader(reader);
    }
    start_reader(set, consumer);
    sb_catch_up_review(set->channel, consumer);
}

static void on_start_found(struct sb_channel *channel, const void *search, uint64_t start)
{
    SB_MAP_EACH (entry, &channel->coverage.sets) {
        struct sb_coverage_set *set = sb_map_value(entry);
        const struct sb_consumer *consumer = consumer_of(set);
        const struct sb_reader *main_reader =
            consumer ? sb_channel_reader(channel, consumer) : NULL;

        for (size_t i = 0; i < set->all.count; i++) {
            struct sb_coverage *coverage = &set->all.items[i];

            if (coverage->search != search)
                continue;
            coverage->search = NULL;
            coverage->start = SB_MIN(
                start, main_reader ? SB_MIN(main_reader->cursor, coverage->from) : coverage->from);
        }
        sb_coverage_store(set);
        continue_catch_up(set);
    }
}

/* Following the route */

/* A change of the consumer's subscriptions, while it is being recorded. */
struct change {
    struct sb_coverage_set *set;
    const struct sb_consumer *consumer;
    struct sb_reader *main_reader; /* Or NULL. */
    uint64_t at;                   /* The main reader may have sent the events before this. */
    bool is_just_opened;           /* The channel has just been opened. */
    bool had_records;
    int64_t search_since; /* For the records that have this change as their `search`. */
    uint64_t earliest;    /* Of the new records' starts. */
};

/* A clone that has taken a name of its own is no longer the home of the original's subscriptions.
 * The uplink carries what they were still owed here, from the channels that they read. */
static bool forward_backlog(const struct change *change, struct sb_coverage *coverage)
{
    struct sb_channel *channel = change->set->channel;
    const struct sb_entity *subscription = coverage->subscription;
    const struct sb_cursor *owed =
        sb_map_get(&channel->loaded_cursors, &subscription->id, sizeof subscription->id);

    if (change->set->consumer != SB_UPLINK ||
        (!owed && !sb_coverage_was_local(channel, subscription->id)))
        return false;
    coverage->start = owed ? owed->next : channel->extent.next;
    coverage->from = SB_MAX(coverage->start, change->at);
    coverage->takes_copies = subscription->subscription.tier != SB_TIER_AUTO;
    return true;
}

static void choose_start(struct change *change, struct sb_coverage *coverage)
{
    const struct sb_channel *channel = change->set->channel;
    const struct sb_reader *main_reader = change->main_reader;
    bool is_link = change->consumer->kind == SB_CONSUMER_LINK;

    if (coverage->subscription->subscription.tail_subscription || (main_reader && !is_link) ||
        (change->is_just_opened && forward_backlog(change, coverage)))
        return;

    /* The log is new, or new to the link, or an earlier release wrote it. */
    if (change->is_just_opened && is_link && !change->had_records) {
        coverage->start = coverage->from = 1;
        return;
    }

    struct sb_start start = change->is_just_opened && coverage->slot == 0
                                ? sb_start_after_crash(channel, coverage->subscription)
                                : sb_start_for(channel, change->consumer, coverage->subscription);
    if (main_reader && start.next >= main_reader->filtered_until)
        start = (struct sb_start){main_reader->cursor};
    coverage->start = SB_MIN(start.next, change->at);
    if (start.needs_search && coverage->start < change->at) {
        coverage->search = change;
        change->search_since = SB_MIN(change->search_since, start.since);
    }
}

static void add_record(struct change *change, const struct sb_entity *subscription)
{
    struct sb_coverage *coverage = sb_coverage_add(change->set, subscription);

    coverage->start = coverage->from = change->at;
    choose_start(change, coverage);
    if (coverage->start < coverage->from)
        coverage->state = SB_CATCH_UP_WAITS;
    change->earliest = SB_MIN(change->earliest, coverage->start);
}

/* A catch-up that has begun goes on, since its stream depends on all the subscriptions in it. */
static void close_record(struct sb_coverage *coverage, uint64_t at)
{
    coverage->to = SB_MAX(at, coverage->from);
    coverage->closed_at = sb_steady_time();
    coverage->search = NULL;
    if (coverage->state != SB_CATCH_UP_WAITS)
        return;
    coverage->state = SB_CAUGHT_UP;
    coverage->start = coverage->from;
}

/* True if anything but the subscriptions' own fields has changed. */
static bool take_subscriptions(struct change *change, const struct sb_entities *served)
{
    struct sb_coverages *all = &change->set->all;
    struct sb_map unrecorded = {0};
    bool changed = false;

    for (size_t i = 0; i < served->count; i++)
        sb_map_put(&unrecorded, &served->items[i]->id, sizeof(uint64_t), (void *)served->items[i]);
    for (size_t i = 0; i < all->count; i++) {
        struct sb_coverage *coverage = &all->items[i];

        if (coverage->to != SB_COVERAGE_OPEN)
            continue;

        const struct sb_entity *current =
            sb_map_remove(&unrecorded, &coverage->subscription->id, sizeof(uint64_t));
        if (current) {
            sb_entity_ref(current);
            sb_entity_unref(coverage->subscription);
            coverage->subscription = current;
        } else {
            close_record(coverage, change->at);
            changed = true;
        }
    }
    changed |= unrecorded.entries.count > 0;
    SB_MAP_EACH (entry, &unrecorded)
        add_record(change, sb_map_value(entry));
    sb_map_free(&unrecorded);
    return changed;
}

/* The link had left the channel, perhaps with events unanswered. If a catch-up will go over those,
 * the link first takes up its work where it left off. Otherwise they count as not sent. */
static void rejoin(const struct change *change)
{
    struct sb_coverage_set *set = change->set;
    bool resumes = change->earliest < set->uniform_from;
    uint64_t left_at = SB_MAX(set->left_at, set->channel->extent.first);

    if (resumes && left_at < SB_MIN(set->uniform_from, change->main_reader->cursor)) {
        sb_reader_move_back(change->main_reader, left_at);
        change->main_reader->filtered_until = change->at;
        sb_channel_store_cursors(set->channel, NULL);
    }
    for (size_t i = 0; !resumes && i < set->all.count; i++) {
        struct sb_coverage *coverage = &set->all.items[i];

        if (coverage->to == SB_COVERAGE_OPEN)
            continue;
        coverage->to = SB_MIN(coverage->to, SB_MAX(left_at, coverage->from));
        if (coverage->state != SB_CAUGHT_UP)
            coverage->start = coverage->from;
        coverage->state = SB_CAUGHT_UP;
    }
    set->left_at = 0;
}

static void start_search(const struct change *change)
{
    struct sb_coverages *all = &change->set->all;
    const void *search =
        sb_start_search(change->set->channel, change->search_since, on_start_found);

    for (size_t i = 0; i < all->count; i++)
        if (all->items[i].search == change)
            all->items[i].search = search;
}

static bool keeps_records(const struct sb_channel *channel, const struct sb_consumer *consumer)
{
    return channel->bus->setup.has_parent && !channel->key.dead_for &&
           (consumer->kind == SB_CONSUMER_LINK ||
            (consumer->kind == SB_CONSUMER_TABLE &&
             consumer->entity->subscription.tier != SB_TIER_AUTO));
}

static uint64_t position_of_change(const struct sb_coverage_set *set,
                                   const struct sb_reader *main_reader)
{
    return main_reader ? SB_MAX(sb_reader_sent_until(main_reader), set->uniform_from)
                       : set->channel->extent.next;
}

static void follow_route(struct sb_channel *channel, const struct sb_consumer *consumer,
                         bool is_just_opened)
{
    const struct sb_hop *hop = consumer->kind == SB_CONSUMER_LINK
                                   ? sb_route_hop(channel->topic->route, consumer->entity->id)
                                   : NULL;
    const struct sb_entity *own = consumer->entity;
    struct sb_coverage_set *set = sb_coverage_open(channel, own->id);
    struct sb_reader *main_reader = sb_channel_reader(channel, consumer);

    if (is_just_opened && main_reader && set->sent_until)
        main_reader->sent_until = set->sent_until;
    if (is_just_opened)
        sb_coverage_store(set);

    struct change change = {.set = set,
                            .consumer = consumer,
                            .main_reader = main_reader,
                            .at = position_of_change(set, main_reader),
                            .is_just_opened = is_just_opened,
                            .had_records = set->all.count > 0,
                            .search_since = INT64_MAX,
                            .earliest = UINT64_MAX};
    bool changed = take_subscriptions(&change, hop ? &hop->beyond : &(struct sb_entities){&own, 1});

    if (change.search_since != INT64_MAX)
        start_search(&change);
    if (hop && set->left_at)
        rejoin(&change);
    sb_coverage_store(set);

    /* What is being read would otherwise go by records that are not yet safe. */
    if (changed && hop && main_reader->reading)
        sb_reader_recall(main_reader);
    continue_catch_up(set);
}

void sb_catch_up_follow_route(struct sb_bus_topic *topic, struct sb_consumer *consumer)
{
    SB_LIST_EACH (link, &topic->channels) {
        struct sb_channel *channel = SB_OWNER(link, struct sb_channel, in_topic);

        if (keeps_records(channel, consumer))
            follow_route(channel, consumer, false);
    }
}

void sb_catch_up_go_back(struct sb_channel *channel, const struct sb_consumer *link, uint64_t from)
{
    struct sb_coverage_set *set = sb_coverage_find(channel, link->entity->id);
    struct sb_reader *reader = catch_up_of(channel, link);

    if (!set)
        return;
    if (reader) {
        from = SB_MIN(from, reader->cursor);
        sb_reader_cancel(reader);
        sb_channel_remove_reader(reader);
    }
    for (size_t i = 0; i < set->all.count; i++) {
        struct sb_coverage *coverage = &set->all.items[i];

        if (coverage->state == SB_CATCH_UP_WAITS)
            continue;
        coverage->state = SB_CAUGHT_UP;
        if (coverage->to == SB_COVERAGE_OPEN && SB_MAX(coverage->start, from) < coverage->from) {
            coverage->start = SB_MAX(coverage->start, from);
            coverage->state = SB_CATCH_UP_WAITS;
        }
    }
    continue_catch_up(set);
}

/* Leaving */

static void close_set(struct sb_coverage_set *set, uint64_t cursor, uint64_t sent_until)
{
    for (size_t i = 0; i < set->all.count; i++)
        if (set->all.items[i].to == SB_COVERAGE_OPEN)
            close_record(&set->all.items[i], sent_until);
    set->left_at = cursor;
    sb_coverage_store(set);
}

void sb_catch_up_leave(struct sb_channel *channel, const struct sb_consumer *consumer)
{
    struct sb_coverage_set *set = sb_coverage_find(channel, consumer->entity->id);
    const struct sb_reader *main_reader = sb_channel_reader(channel, consumer);

    if (set && consumer->kind == SB_CONSUMER_LINK && !consumer->deleted)
        close_set(set, main_reader->cursor, position_of_change(set, main_reader));
    else if (set)
        sb_coverage_drop(set);
}

void sb_catch_up_hand_over(struct sb_channel *channel, const struct sb_consumer *from,
                           const struct sb_consumer *to)
{
    struct sb_coverage_set *set = sb_coverage_find(channel, from->entity->id);

    if (set)
        sb_coverage_hand_over(set, to->entity->id);
}

/* Finds the records of a link that had ceased to read the channel, or was about to. */
static void open_idle_link(struct sb_channel *channel, uint64_t link)
{
    const struct sb_cursor *cursor = sb_map_get(&channel->loaded_cursors, &link, sizeof link);
    struct sb_coverage_set *set = sb_coverage_open(channel, link);

    if (set->all.count)
        close_set(set, cursor ? cursor->next : SB_MAX(set->left_at, 1), channel->extent.next);
    else
        sb_coverage_drop(set);
}

void sb_catch_up_open(struct sb_channel *channel)
{
    SB_MAP_EACH (entry, &channel->topic->consumers)
        if (keeps_records(channel, sb_map_value(entry)))
            follow_route(channel, sb_map_value(entry), true);
    if (channel->loaded_cursors.entries.count == 0)
        return;
    SB_MAP_EACH (entry, &channel->bus->consumers->by_id) {
        const struct sb_consumer *consumer = sb_map_value(entry);

        if (consumer->kind == SB_CONSUMER_LINK && keeps_records(channel, consumer) &&
            !sb_coverage_find(channel, consumer->entity->id))
            open_idle_link(channel, consumer->entity->id);
    }
}

/* A closed record matters only to a subscription that was made before it was closed. */
static void forget_closed_records(struct sb_coverage_set *set)
{
    const struct sb_consumer *consumer = consumer_of(set);
    const struct sb_reader *main_reader =
        consumer ? sb_channel_reader(set->channel, consumer) : NULL;
    int64_t known_until = sb_subscriptions_known_until(set->channel->bus);
    size_t before = set->all.count;

    if (consumer && set->is_behind)
        return;
    for (size_t i = before; i--;) {
        const struct sb_coverage *coverage = &set->all.items[i];

        if (coverage->to != SB_COVERAGE_OPEN && coverage->closed_at < known_until &&
            (!main_reader || main_reader->cursor >= coverage->to))
            sb_coverage_remove(set, i);
    }
    if (!consumer && set->all.count == 0)
        sb_coverage_drop(set);
    else if (set->all.count < before)
        sb_coverage_store(set);
}

void sb_catch_up_maintain(struct sb_channel *channel)
{
    channel->coverage.any_behind = false;
    SB_MAP_EACH (entry, &channel->coverage.sets) {
        struct sb_coverage_set *set = sb_map_value(entry);

        channel->coverage.any_behind |= set->is_behind;
        if (set->is_behind)
            continue_catch_up(set);
        forget_closed_records(set);
    }
}

uint64_t sb_catch_up_first_needed(const struct sb_channel *channel, bool blocking_only)
{
    uint64_t first = UINT64_MAX;

    if (!channel->coverage.any_behind)
        return first;
    SB_MAP_EACH (entry, &channel->coverage.sets) {
        const struct sb_coverage_set *set = sb_map_value(entry);

        for (size_t i = 0; set->is_behind && i < set->all.count; i++) {
            const struct sb_coverage *coverage = &set->all.items[i];

            if (coverage->state == SB_CATCH_UP_WAITS &&
                (!blocking_only || coverage->subscription->subscription.on_full == SB_BLOCK))
                first = SB_MIN(first, coverage->start);
        }
    }
    return SB_MAX(first, channel->extent.first);
}

void sb_catch_up_note_back_off(const struct sb_reader *reader)
{
    struct sb_coverage_set *set = sb_coverage_find(reader->channel, reader->consumer->entity->id);

    if (set && reader->kind == SB_READER_MAIN)
        sb_coverage_store_sent_until(set, sb_reader_sent_until(reader));
}

/* A link's two readers share a barrier at the other end, so only one sends at a time. The catch-up
 * goes first, since its events are the older. */

bool sb_catch_up_delays(const struct sb_reader *reader)
{
    if (reader->search)
        return true;
    if (reader->consumer->kind != SB_CONSUMER_LINK || reader->kind == SB_READER_REDIRECT)
        return false;
    if (reader->kind == SB_READER_CATCH_UP)
        return sb_channel_reader(reader->channel, reader->consumer)->inflight.count > 0;

    const struct sb_coverage_set *set =
        sb_coverage_find(reader->channel, reader->consumer->entity->id);
    return set && set->is_behind;
}

void sb_catch_up_review(const struct sb_channel *channel, const struct sb_consumer *consumer)
{
    SB_LIST_EACH (link, &channel->readers)
        if (reader_at(link)->consumer == consumer)
            sb_reader_review(reader_at(link));
}
