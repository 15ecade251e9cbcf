#include "bus/senders/saved_senders.h"

#include <jansson.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/random.h"
#include "base/text.h"
#include "bus/context.h"
#include "bus/dedupe/idempotency_index.h"

#define SOURCE (UINT64_MAX - 1)

static enum sb_tier_kind tier_of(const struct sb_saved_senders *saved)
{
    return sb_tier_used(SB_DURABLE, saved->bus->setup.leader_lease != NULL);
}

static void make_key(size_t page, unsigned char key[SB_KEY_SIZE])
{
    char seed[] = "senders....";
    unsigned char hash[SB_HASH_SIZE];

    sb_put32(seed + strlen("senders"), (uint32_t)page);
    sb_sha256(seed, sizeof seed - 1, hash);
    memcpy(key, hash, SB_KEY_SIZE);
}

/* False if the sender cannot be read, or its topic is gone. */
static bool load_sender(struct sb_saved_senders *saved, size_t page, json_t *stored)
{
    const char *topic_name = "", *name = "", *address = "";
    json_int_t id = 0, first = 0, last = 0, gap_start = 0, gap_end = 0, events = 0;
    int is_host = 0, is_silent = 0, is_announced = 0;
    json_t *skew = NULL;

    if (json_unpack(stored, "[sI ssb II II Io bb]", &topic_name, &id, &name, &address, &is_host,
                    &first, &last, &gap_start, &gap_end, &events, &skew, &is_silent,
                    &is_announced) != 0)
        return false;

    const struct sb_route *route =
        sb_directory_find(&saved->bus->directory, sb_bytes_of(topic_name));
    struct sb_topic_senders *topic = route && route->topic->id == (uint64_t)id
                                         ? sb_sender_table_topic(saved->table, route->topic)
                                         : NULL;
    sb_route_unref(route);

    struct sb_known_sender *sender = topic && !sb_sender_find(topic, name)
                                         ? sb_sender_add(saved->table, topic, name, page)
                                         : NULL;
    if (!sender)
        return false;
    sb_text_copy(sender->address, sizeof sender->address, sb_bytes_of(address));
    sender->is_host = is_host;
    sender->activity = (struct sb_activity){first, last, (uint64_t)events, json_is_integer(skew),
                                            json_integer_value(skew)};
    sender->gap_start = gap_start;
    sender->gap_end = gap_end;
    sender->is_silent = is_silent;
    sender->is_announced = is_announced;
    return true;
}

static void load_page(struct sb_saved_senders *saved, size_t page, const struct sb_receipt *receipt)
{
    struct sb_receipt_head head = sb_receipt_head(receipt);
    json_t *senders = json_loadb(head.position.data, head.position.len, 0, NULL);

    saved->time = SB_MAX(saved->time, head.time);
    for (size_t i = 0; i < json_array_size(senders); i++)
        if (!load_sender(saved, page, json_array_get(senders, i)))
            saved->table->pages[page].change = SB_PAGE_CHANGED;
    json_decref(senders);
}

bool sb_saved_senders_load(struct sb_saved_senders *saved)
{
    const struct sb_receipts *receipts = NULL;
    unsigned char key[SB_KEY_SIZE];
    size_t at = 0;

    if (!sb_idempotency_index_receipts(saved->bus->idempotency_index, tier_of(saved), &receipts))
        return false;
    for (size_t page = 0; receipts->position_count && page < SB_SENDER_PAGES; page++) {
        make_key(page, key);
        if (sb_receipts_find_position(receipts, key, &at))
            load_page(saved, page, receipts->positions[at]);
    }
    return true;
}

bool sb_saved_senders_can_write(const struct sb_saved_senders *saved)
{
    struct sb_error err;

    return sb_tier_writer_check(saved->bus->tier_writers[tier_of(saved)], &err) == SB_OK;
}

static json_t *encode(const struct sb_known_sender *sender)
{
    const struct sb_activity *activity = &sender->activity;

    return json_pack("[sI ssb II II Io bb]", sender->topic->name, (json_int_t)sender->topic->id,
                     sender->name, sender->address, sender->is_host, (json_int_t)activity->first,
                     (json_int_t)activity->last, (json_int_t)sender->gap_start,
                     (json_int_t)sender->gap_end, (json_int_t)activity->events,
                     activity->has_skew ? json_integer(activity->skew) : json_null(),
                     sender->is_silent, sender->is_announced);
}

void sb_saved_senders_write(struct sb_saved_senders *saved, size_t page, struct sb_waiter *waiter)
{
    json_t *senders = json_array();

    SB_LIST_EACH (link, &saved->table->pages[page].senders)
        json_array_append_new(senders, encode(SB_OWNER(link, struct sb_known_sender, in_page)));

    char *text = json_dumps(senders, JSON_COMPACT);
    SB_ASSERT(text && strlen(text) <= SB_SOURCE_POSITION_MAX);
    saved->time = SB_MAX(sb_wall_time(), saved->time + 1);

    struct sb_receipt_head head = {.time = saved->time,
                                   .source = SOURCE,
                                   .position = sb_bytes_of(json_array_size(senders) ? text : "")};
    make_key(page, head.key);

    struct sb_job *job = SB_NEW(struct sb_job);
    job->write =
        (struct sb_write){.kind = SB_WRITE_RECEIPT, .receipt = sb_receipt_new(&head, NULL, 0)};
    job->waiter = waiter;
    sb_tier_writer_submit(saved->bus->tier_writers[tier_of(saved)], job);
    saved->table->pages[page].change = SB_PAGE_UNCHANGED;
    free(text);
    json_decref(senders);
}
