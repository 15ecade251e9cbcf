/* loan.c - one parcel's round trip: read a run, lend it to the outlet, settle what came back.
 *
 * A reader's loans are settled in the order granted, whatever the order in which they return.
 */
#include <stdlib.h>

#include "base/alloc.h"
#include "bus/invite.h"
#include "bus/state.h"

/* Past this much in parcels, new ones are small. Waiting instead would let slow subscribers
 * delay the others. */
#define GRANTED_BYTES_SOFT_MAX (32 * SB_MIB)
#define SMALL_WINDOW (16 * SB_KIB)

/* A parcel may take several POSTs, so that small batches do not each cost a read. */
enum { POSTS_PER_PARCEL = 32 };

/* Keeps a turn from overshooting by much, when events stop compressing or being filtered out. */
#define YIELD_MIN 0.125

/* An outlet may send so many times its turn, since the yield is only a guess. */
#define OVERSHOOT 2

/* So few that going over them after each parcel costs nothing. */
enum { FEW_READERS = 16 };

struct loan {
    struct sb_reader *reader;
    struct sb_outlet *outlet;
    struct sb_link link;
    struct sb_window charge; /* Counted as granted, and against the feed's rate. */
    double spent;            /* Of the budgets. A guess, until the parcel is back. */
    int parts;               /* Of a place, that it takes. */
    bool sent;               /* It reached the outlet. */
    bool back;               /* It waits for the earlier ones to be settled. */
    struct sb_fetch fetch;
    struct sb_parcel parcel;
    struct sb_waiter waiter; /* For its dead letters to be stored. */
};

static struct loan *loan_at(const struct sb_link *link)
{
    return SB_OWNER(link, struct loan, link);
}

void sb_loans_recall(struct sb_reader *reader)
{
    SB_LIST_EACH (link, &reader->loans) {
        struct loan *loan = loan_at(link);

        loan->parcel.recalled = true;
        if (loan->sent && !loan->back && loan->outlet->recall)
            loan->outlet->recall(loan->outlet);
    }
}

static void count_loan(const struct loan *loan, int change)
{
    struct sb_feed *feed = loan->reader->feed;

    feed->bus->busy += change;
    feed->busy[loan->reader->priority] += change;
    feed->taken[loan->reader->priority] += change * loan->parts;
    if (loan->parcel.failures)
        feed->retrying[loan->reader->priority] += change;
}

static void set_charge(struct loan *loan, struct sb_window charge, double spent)
{
    loan->reader->feed->bus->granted_bytes += charge.bytes - loan->charge.bytes;
    sb_metering_spend(loan->reader, spent - loan->spent,
                      (int64_t)charge.events - loan->charge.events);
    loan->charge = charge;
    loan->spent = spent;
}

static void free_loan(struct loan *loan)
{
    struct sb_parcel *parcel = &loan->parcel;

    set_charge(loan, (struct sb_window){.events = (uint32_t)parcel->outcome.delivered},
               (double)parcel->outcome.sent_bytes);
    count_loan(loan, -1);
    sb_list_remove(&loan->link);
    sb_run_clear(&loan->fetch.read.run);
    sb_entity_unref(parcel->subscription);
    sb_route_unref(parcel->route);
    sb_suspects_free(&parcel->suspects);
    for (size_t i = 0; i < parcel->outcome.dead_count; i++)
        sb_batch_unref(parcel->outcome.dead[i]);
    free(parcel->outcome.dead);
    free(loan);
}

/* Grants the reader nothing more until all its loans are back, and then the verdict is obeyed. */
static void halt(const struct loan *loan, enum sb_verdict verdict)
{
    struct sb_reader *reader = loan->reader;

    /* An answer to a recalled parcel may be about a URL that has been changed since. */
    reader->verdict = loan->parcel.recalled ? SB_GO_ON : verdict;
    reader->retry_after = loan->parcel.outcome.retry_after;
    reader->halted = true;
    if (reader->verdict != SB_LOOK_AHEAD)
        sb_reader_rewind(reader);
    sb_loans_recall(reader);
}

static void obey(struct sb_reader *reader)
{
    struct sb_feed *feed = reader->feed;
    const struct sb_bus_setup *setup = &feed->bus->setup;
    enum sb_verdict verdict = reader->verdict;

    reader->halted = reader->reading = false;
    if (verdict != SB_LOOK_AHEAD)
        sb_reader_rewind(reader);
    if (verdict == SB_BACK_OFF || (verdict == SB_LOOK_AHEAD && reader->scan == reader->end))
        sb_feed_rest(feed, reader, reader->retry_after);
    if (verdict == SB_PAUSE && !feed->paused) {
        feed->paused = true;
        setup->ordered(setup->arg, &(struct sb_order){.kind = SB_ORDER_PAUSE,
                                                      .subscription = feed->entity->id});
    }
}

static void fail(const struct loan *loan, const struct sb_error *err)
{
    sb_feed_note_error(loan->reader->feed, err->text);
    halt(loan, SB_BACK_OFF);
}

static void learn_yield(struct sb_reader *reader, const struct sb_parcel *parcel)
{
    const struct sb_outcome *outcome = &parcel->outcome;
    const struct sb_run *run = &parcel->run;

    if (outcome->verdict != SB_GO_ON || outcome->settled <= run->first)
        return;

    double passed = (double)run->bytes * (double)(outcome->settled - run->first) / run->count;
    reader->yield = SB_MAX((reader->yield + (double)outcome->sent_bytes / passed) / 2, YIELD_MIN);
}

/* A loan that starts at the cursor shows how long its reader has been waiting. */
static void note_age(const struct loan *loan)
{
    struct sb_reader *reader = loan->reader;

    if (loan->sent && loan->fetch.read.run.first == reader->cursor)
        reader->waiting_since = SB_MAX(reader->waiting_since,
                                       sb_record_time(loan->fetch.read.run.slices[0].records.data));
}

static void settle(struct loan *loan)
{
    struct sb_reader *reader = loan->reader;
    struct sb_parcel *parcel = &loan->parcel;
    const struct sb_outcome *outcome = &parcel->outcome;
    struct sb_feed *feed = reader->feed;
    uint64_t passed = outcome->settled - reader->cursor, dead = 0;

    for (size_t i = 0; i < outcome->dead_count; i++)
        dead += outcome->dead[i]->count;
    SB_ASSERT(outcome->settled >= reader->cursor && outcome->settled <= reader->end);
    SB_ASSERT(outcome->delivered + dead + outcome->expired <= passed);

    uint64_t lost = outcome->settled >= parcel->run.first ? reader->lost : 0;
    feed->counters.delivered += outcome->delivered;
    feed->counters.dead_lettered += dead;
    feed->counters.filtered += passed - outcome->delivered - dead - outcome->expired - lost;
    feed->counters.expired += outcome->expired;
    feed->counters.sent_bytes += outcome->sent_bytes;
    sb_feed_count_dropped(feed, lost, "they are corrupt");
    sb_feed_count_dropped(feed, outcome->expired, "they were older than its max-age");
    reader->buried += dead;
    reader->shed += lost + outcome->expired;
    reader->lost -= lost;
    reader->cursor = outcome->settled;
    sb_channel_touch(reader->channel);

    /* The other end has marks for only so many streams, so a crash must not take us far back. */
    if (feed->kind == SB_FEED_LINK && reader->incarnation != parcel->run.incarnation)
        sb_channel_store_cursors(reader->channel, NULL);
    reader->incarnation = parcel->run.incarnation;

    /* Memory that is freed at once is used again while it is still in the processor's cache. */
    if (reader->channel->readers.count <= FEW_READERS)
        sb_cache_release(&feed->bus->cache, &reader->channel->shelf,
                         sb_channel_passed(reader->channel, false));

    if (outcome->delivered + dead)
        reader->failures = 0;
    if (outcome->delivered || reader->cursor == reader->end)
        reader->burying = false;
    if (outcome->error[0] || outcome->delivered)
        sb_feed_note_error(feed, outcome->error);
    if (!parcel->recalled)
        feed->body_limit = SB_MIN(feed->body_limit, parcel->body_limit);
    reader->suspects = parcel->suspects;
    parcel->suspects = (struct sb_suspects){0};
    learn_yield(reader, parcel);
    if (outcome->verdict == SB_LOOK_AHEAD) /* From here, whatever other parcels are out. */
        reader->scan = parcel->run.first + parcel->run.count;
    if (outcome->verdict != SB_GO_ON || outcome->settled < parcel->run.first + parcel->run.count)
        halt(loan, outcome->verdict);
}

/* The tier no longer has the events from `scan` up to `to`. */
static void pass_gap(const struct loan *loan, uint64_t to)
{
    struct sb_reader *reader = loan->reader;

    if (reader->scan == reader->cursor) {
        sb_reader_skip(reader, to,
                       to <= reader->floor ? "they were removed before it had them"
                                           : "their tier no longer has them");
        halt(loan, SB_GO_ON);
        return;
    }
    reader->lost += to - reader->scan;
    reader->scan = to;
    halt(loan, SB_LOOK_AHEAD);
}

/* The read did not give what was asked for, or is no longer wanted. */
static void settle_unsent(const struct loan *loan)
{
    const struct sb_reader *reader = loan->reader;
    uint64_t first = loan->fetch.read.run.first;

    if (loan->parcel.recalled)
        halt(loan, SB_GO_ON);
    else if (loan->fetch.error.status != SB_OK)
        fail(loan, &loan->fetch.error);
    else if (first > reader->scan)
        pass_gap(loan, SB_MIN(first, reader->end));
    else /* The tier has lost its end, as we shall hear once it is recovered. */
        halt(loan, SB_BACK_OFF);
}

static void on_back(void *arg);

/* Dead letters are safe in their own log before the cursor passes them. */
static void store_dead(struct loan *loan)
{
    const struct sb_outcome *outcome = &loan->parcel.outcome;
    const struct sb_feed *feed = loan->reader->feed;
    const struct sb_channel *channel = loan->reader->channel;
    struct sb_bus *bus = feed->bus;
    const struct sb_bus_topic *topic =
        feed->kind == SB_FEED_LINK ? sb_topic_get(bus, SB_STRAYS) : channel->topic;

    loan->back = false;
    sb_waiter_begin(&loan->waiter, (struct sb_done){bus->loop, on_back, loan});
    for (size_t i = 0; i < outcome->dead_count; i++) {
        struct sb_job *job = SB_NEW(struct sb_job);

        job->write = (struct sb_write){.kind = SB_WRITE_APPEND,
                                       .key = {topic->id, feed->entity->id, channel->key.priority},
                                       .batch = sb_batch_ref(outcome->dead[i]),
                                       .unit_bytes = sb_unit_bytes(bus, topic->entity)};
        job->waiter = &loan->waiter;
        sb_keeper_submit(bus->keepers[channel->tier], job);
    }
    sb_waiter_release(&loan->waiter);
}

/* For the first of a reader's loans. False if it must wait for its dead letters. */
static bool conclude(struct loan *loan)
{
    if (!loan->reader->channel || loan->reader->halted)
        return true;
    if (loan->parcel.outcome.dead_count && !loan->waiter.done.loop) {
        store_dead(loan);
        return false;
    }
    if (!loan->sent)
        settle_unsent(loan);
    else if (loan->waiter.error.status != SB_OK)
        fail(loan, &loan->waiter.error);
    else
        settle(loan);
    return true;
}

static void on_back(void *arg)
{
    struct loan *loan = arg;
    struct sb_reader *reader = loan->reader;
    struct sb_feed *feed = reader->feed;
    struct sb_bus *bus = feed->bus;

    loan->back = true;
    SB_LIST_EACH (link, &reader->loans) {
        note_age(loan_at(link));
        if (!loan_at(link)->back || !conclude(loan_at(link)))
            break;
        free_loan(loan_at(link));
    }
    sb_feed_touch(feed);
    if (reader->channel) {
        if (reader->halted && reader->loans.count == 0)
            obey(reader);
        sb_reader_review(reader);
    } else if (reader->loans.count == 0) {
        sb_reader_free(reader);
        sb_feed_release(feed);
    }
    sb_dispatch(bus);
}

void sb_parcel_return(struct sb_parcel *parcel)
{
    struct loan *loan = SB_OWNER(parcel, struct loan, parcel);

    sb_loop_post(loan->reader->feed->bus->loop, &parcel->task, on_back, loan);
}

static void send_run(struct loan *loan)
{
    struct sb_reader *reader = loan->reader;
    struct sb_feed *feed = reader->feed;
    struct sb_parcel *parcel = &loan->parcel;

    parcel->run = loan->fetch.read.run;
    parcel->subscription = sb_entity_ref(feed->entity);
    parcel->dropped = feed->counters.dropped;
    parcel->body_limit = feed->body_limit;
    parcel->suspects = reader->suspects;
    parcel->leads = reader->loans.count == 1;
    parcel->lane = &reader->lane;
    parcel->outcome.settled = parcel->leads ? reader->cursor : reader->scan;
    if (feed->kind == SB_FEED_LINK && !parcel->dead_letters)
        parcel->route = sb_route_ref(reader->channel->topic->route);
    set_charge(loan, (struct sb_window){parcel->run.count, parcel->run.bytes},
               (double)parcel->run.bytes * reader->yield);
    loan->sent = true;
    note_age(loan);

    reader->suspects = (struct sb_suspects){0};
    reader->scan += parcel->run.count;
    reader->reading = false;
    sb_reader_review(reader);
    loan->outlet->send(loan->outlet, parcel);
}

static void on_fetched(void *arg)
{
    struct loan *loan = arg;
    struct sb_reader *reader = loan->reader;
    const struct sb_read *read = &loan->fetch.read;

    memcpy(reader->hint, read->hint, sizeof reader->hint);
    if (loan->parcel.recalled || loan->fetch.error.status != SB_OK || read->run.count == 0 ||
        read->run.first != read->from) {
        on_back(loan);
        return;
    }
    send_run(loan);
    sb_dispatch(reader->feed->bus);
}

static uint32_t batch_of(const struct sb_subscription *subscription)
{
    bool single = subscription->format == SB_FORMAT_RAW ||
                  subscription->format == SB_FORMAT_TEMPLATE || subscription->unwrapped;

    return single ? 1 : subscription->batch;
}

static struct sb_window window_for(const struct sb_reader *reader, struct sb_window turn)
{
    const struct sb_feed *feed = reader->feed;
    const struct sb_subscription *subscription = &feed->entity->subscription;
    const struct sb_entity *topic = reader->channel->topic->entity;
    uint32_t batch = batch_of(subscription);
    uint32_t posts = sb_concurrency(subscription) > 1 ? 1 : POSTS_PER_PARCEL;
    uint32_t events = SB_MAX(batch, SB_MIN(batch * posts, SB_BATCH_DEFAULT));
    size_t bytes = feed->bus->granted_bytes > GRANTED_BYTES_SOFT_MAX ? SMALL_WINDOW : SB_POST_MAX;

    /* The other end stores a link's parcel as one batch, under the same quota. */
    if (feed->kind == SB_FEED_LINK)
        bytes = SB_MIN(bytes, topic && !reader->channel->key.dead_for
                                  ? SB_MIN(SB_BATCH_BYTES, sb_unit_bytes(feed->bus, topic))
                                  : SB_QUOTA_MIN / 4);

    uint64_t end =
        reader->scan < reader->overlap ? SB_MIN(reader->overlap, reader->end) : reader->end;

    return (struct sb_window){(uint32_t)SB_MIN(SB_MIN(events, turn.events), end - reader->scan),
                              SB_MIN(bytes, turn.bytes)};
}

/* As much of a place as it is likely to fill of a POST. But what a rate or a budget has granted
 * must not pile up behind a slow receiver, and then leave at once. */
static int parts_for(const struct sb_reader *reader, uint32_t events, double bytes)
{
    const struct sb_feed *feed = reader->feed;
    const struct sb_subscription *subscription = &feed->entity->subscription;
    const unsigned mix = sb_mix(subscription);

    if (mix == 1 || reader->failures || feed->rate || feed->bus->meter.budget)
        return SB_PLACE_PARTS;

    double filled =
        SB_MAX((double)events / batch_of(subscription), bytes / (double)feed->body_limit);
    return (int)(SB_MIN(SB_MAX(filled, 1.0 / mix), 1) * SB_PLACE_PARTS);
}

void sb_loan_grant(struct sb_reader *reader)
{
    struct sb_channel *channel = reader->channel;
    struct loan *loan = SB_NEW(struct loan);
    struct sb_read *read = &loan->fetch.read;

    loan->reader = reader;
    loan->outlet = sb_feed_outlet(reader->feed);
    loan->parcel.priority = reader->priority;
    loan->parcel.tier = channel->tier;
    loan->parcel.dead_letters = channel->key.dead_for != 0;
    loan->parcel.failures = reader->failures;
    loan->parcel.burying = reader->burying;
    loan->parcel.directory = &channel->bus->directory;
    loan->parcel.replays = reader->replays;
    loan->parcel.overlaps = reader->scan >= reader->overlap;
    loan->parcel.since = reader->feed->replay_since;
    if (reader->replays)
        loan->parcel.copied_after = sb_replay_copied_after(channel);
    sb_list_append(&reader->loans, &loan->link);
    reader->reading = true;

    struct sb_window turn = sb_metering_turn(reader);
    loan->parcel.allowance = channel->bus->meter.budget
                                 ? (size_t)((double)turn.bytes * reader->yield * OVERSHOOT)
                                 : SIZE_MAX;
    *read = (struct sb_read){
        .key = channel->key, .from = reader->scan, .window = window_for(reader, turn)};
    memcpy(read->hint, reader->hint, sizeof read->hint);

    double likely =
        SB_MIN(sb_channel_mean_record(channel) * read->window.events, (double)read->window.bytes);
    loan->parts = parts_for(reader, read->window.events, likely);
    count_loan(loan, 1);
    if (sb_cache_read(&channel->shelf, read)) {
        send_run(loan);
        return;
    }
    set_charge(loan, read->window, likely * reader->yield);
    sb_keeper_fetch(channel->bus->keepers[channel->tier], &loan->fetch,
                    (struct sb_done){channel->bus->loop, on_fetched, loan});
}
