#include "bus/senders/sender_table.h"

#include <search.h>
#include <stdlib.h>
#include <strings.h>

#include "base/alloc.h"
#include "base/ascii.h"
#include "base/text.h"

#define MINUTE (60 * SB_SECOND)
#define HOUR (60 * MINUTE)
#define RATE_PERIOD (10 * MINUTE)

/* Times from another node are off by as long as its question took to arrive. */
#define TRANSIT_TIME SB_SECOND

void sb_activity_add(struct sb_activity *to, const struct sb_activity *later)
{
    if (!to->first)
        to->first = later->first;
    to->last = later->last;
    to->events += later->events;
    if (later->has_skew) {
        to->has_skew = true;
        to->skew = later->skew;
    }
}

/* Topics */

void sb_sender_table_remove_topic(struct sb_sender_table *table, struct sb_topic_senders *topic)
{
    SB_LIST_EACH (link, &topic->senders)
        sb_sender_remove(table, SB_OWNER(link, struct sb_known_sender, in_topic));
    free(sb_map_remove(&table->topics, topic->name, strlen(topic->name)));
}

void sb_sender_table_free(struct sb_sender_table *table)
{
    SB_MAP_EACH (entry, &table->topics)
        sb_sender_table_remove_topic(table, sb_map_value(entry));
    sb_map_free(&table->topics);
}

struct sb_topic_senders *sb_sender_table_topic(struct sb_sender_table *table,
                                               const struct sb_entity *topic)
{
    struct sb_topic_senders *found = sb_map_get(&table->topics, topic->name, strlen(topic->name));

    if (!found || found->id != topic->id) {
        if (found)
            sb_sender_table_remove_topic(table, found);
        found = SB_NEW(struct sb_topic_senders);
        found->id = topic->id;
        memcpy(found->name, topic->name, sizeof found->name);
        sb_map_put(&table->topics, topic->name, strlen(topic->name), found);
    }
    found->silent_after = (int64_t)topic->topic.silent_after * SB_SECOND;
    return found;
}

/* Senders */

static int compare_names(const void *a, const void *b)
{
    return strcasecmp(*(const char *const *)a, *(const char *const *)b);
}

struct sb_known_sender *sb_sender_find(const struct sb_topic_senders *topic, const char *name)
{
    struct sb_known_sender **found = tfind(&name, &topic->by_name, compare_names);

    return found ? *found : NULL;
}

static struct sb_sender_page *page_of(const struct sb_known_sender *sender)
{
    return SB_OWNER(sender->in_page.list, struct sb_sender_page, senders);
}

void sb_sender_mark_changed(const struct sb_known_sender *sender)
{
    page_of(sender)->change = SB_PAGE_CHANGED;
}

struct sb_known_sender *sb_sender_add(struct sb_sender_table *table, struct sb_topic_senders *topic,
                                      const char *name, size_t page)
{
    if (topic->senders.count == SB_TOPIC_SENDERS_MAX || page >= SB_SENDER_PAGES ||
        table->pages[page].senders.count == SB_SENDERS_PER_PAGE)
        return NULL;

    size_t size = strlen(name) + 1;
    struct sb_known_sender *sender = sb_calloc(1, sizeof *sender + size);

    sender->name = memcpy(sender + 1, name, size);
    sender->topic = topic;
    sender->heard_at = sender->rate_start = sender->period_start = table->now;

    void *node = tsearch(sender, &topic->by_name, compare_names);
    SB_ASSERT(node);
    sb_list_append(&topic->senders, &sender->in_topic);
    sb_list_append(&table->pages[page].senders, &sender->in_page);
    return sender;
}

void sb_sender_remove(struct sb_sender_table *table, struct sb_known_sender *sender)
{
    sb_sender_mark_changed(sender);
    table->first_free_page =
        SB_MIN(table->first_free_page, (size_t)(page_of(sender) - table->pages));
    tdelete(sender, &sender->topic->by_name, compare_names);
    sb_list_remove(&sender->in_topic);
    sb_list_remove(&sender->in_page);
    free(sender);
}

/* Rates. Each period that ends replaces the one before it. */

static void advance_rate(const struct sb_sender_table *table, struct sb_known_sender *sender)
{
    int64_t periods = (table->now - sender->period_start) / RATE_PERIOD;

    if (periods == 0)
        return;
    sender->period_start += periods * RATE_PERIOD;
    sender->rate_start = sender->period_start - RATE_PERIOD;
    sender->rate_events = periods == 1 ? sender->period_events : 0;
    sender->period_events = 0;
}

uint64_t sb_sender_events_per_hour(const struct sb_sender_table *table,
                                   struct sb_known_sender *sender)
{
    advance_rate(table, sender);

    int64_t seconds = SB_MAX(table->now - sender->rate_start, MINUTE) / SB_SECOND;
    return sender->rate_events * (HOUR / SB_SECOND) / (uint64_t)seconds;
}

/* Hearing */

/* How long a device may take to reach another node. */
static int64_t move_time(const struct sb_known_sender *sender)
{
    return SB_MAX(HOUR, 2 * sender->topic->silent_after);
}

static void note_gap(struct sb_known_sender *sender, int64_t start, int64_t end)
{
    if (end - start > sender->gap_end - sender->gap_start ||
        end - sender->gap_end > 2 * move_time(sender)) {
        sender->gap_start = start;
        sender->gap_end = end;
    }
}

static struct sb_known_sender *add_new(struct sb_sender_table *table,
                                       struct sb_topic_senders *topic, const char *name)
{
    while (table->first_free_page < SB_SENDER_PAGES &&
           table->pages[table->first_free_page].senders.count == SB_SENDERS_PER_PAGE)
        table->first_free_page++;
    return sb_sender_add(table, topic, name, table->first_free_page);
}

void sb_sender_table_hear(struct sb_sender_table *table, struct sb_topic_senders *topic,
                          const char *host, const char *address, const struct sb_activity *activity)
{
    const char *name = host[0] ? host : address;

    if (!name[0])
        return;

    struct sb_known_sender *known = sb_sender_find(topic, name);
    struct sb_known_sender *sender = known ? known : add_new(table, topic, name);

    if (!sender) {
        topic->untracked += activity->events;
        topic->untracked_at = table->now;
        topic->is_full = true;
        return;
    }

    struct sb_sender_page *page = page_of(sender);
    page->change =
        !known || sender->is_silent ? SB_PAGE_CHANGED : SB_MAX(page->change, SB_PAGE_HEARD);
    if (known)
        note_gap(sender, sender->activity.last, activity->first);
    sb_activity_add(&sender->activity, activity);
    sb_text_copy(sender->address, sizeof sender->address, sb_bytes_of(address));
    sender->is_host = host[0] != '\0';
    sender->is_silent = false;
    sender->heard_at = table->now;
    sender->check_at = 0;
    advance_rate(table, sender);
    sender->rate_events += activity->events;
    sender->period_events += activity->events;
}

bool sb_sender_is_overdue(const struct sb_sender_table *table, const struct sb_known_sender *sender)
{
    return sender->topic->silent_after &&
           (sender->is_silent || table->now - sender->heard_at >= sender->topic->silent_after);
}

/* Moves */

/* A name in a domain, other than those that every site may use for itself. Those have one label,
 * as "lan" and "localdomain" do, or are the domain that RFC 8375 reserves. */
static bool is_unique(const char *name)
{
    const char *first = strchr(name, '.'), *last = strrchr(name, '.');

    return first != last && last[1] && !sb_is_digit(last[1]) &&
           strcasecmp(first, ".home.arpa") != 0;
}

/* One device would have been away from here while it was there, and would have come here soon
 * afterwards. */
static bool fits_gap(const struct sb_known_sender *sender, int64_t gap_start, int64_t gap_end,
                     int64_t first, int64_t last)
{
    return gap_start <= first + TRANSIT_TIME && gap_end >= last - TRANSIT_TIME &&
           gap_end <= last + move_time(sender);
}

bool sb_sender_has_moved_here(const struct sb_known_sender *sender, int64_t first, int64_t last)
{
    if (sender->activity.last <= last)
        return false;
    return is_unique(sender->name) || fits_gap(sender, 0, sender->activity.first, first, last) ||
           fits_gap(sender, sender->gap_start, sender->gap_end, first, last);
}
