#include "bus/senders/monitor.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"
#include "bus/context.h"
#include "bus/senders/host_masks.h"
#include "bus/senders/saved_senders.h"

/* More than the threads that publish much. Any further threads share them. */
enum { TALLIES = 16 };

/* A longer time between two looks at the clock means that the process did not run. */
#define STEP_MAX (2 * SB_SECOND)

/* Each period stores the times and counts of so many pages, which take turns. */
#define SAVE_PERIOD (5 * SB_SECOND)
enum { PAGES_PER_PERIOD = 20 };

/* A thread that holds a tally's lock may take the table's, and never the other way round. */
struct locked_tally {
    pthread_mutex_t lock;
    struct sb_tally *tally; /* NULL until it is used. */
    char padding[64];       /* Keeps the next one out of its cache line. */
};

struct sb_sender_monitor {
    struct sb_bus *bus;
    struct sb_loop *loop;
    struct sb_timer *timer;
    bool is_running;
    struct locked_tally tallies[TALLIES];
    atomic_bool is_loaded;

    pthread_mutex_t lock; /* For all that follows. */
    struct sb_sender_table table;
    struct sb_saved_senders saved;
    int64_t steady;   /* When the table's running time was last advanced. */
    int64_t saved_at; /* The running time when times and counts were last stored. */
    size_t next_page; /* Whose turn is next for that. */
};

static void lock_table(struct sb_sender_monitor *monitor)
{
    pthread_mutex_lock(&monitor->lock);

    int64_t steady = sb_steady_time();
    monitor->table.now += SB_MIN(steady - monitor->steady, STEP_MAX);
    monitor->steady = steady;
}

void sb_sender_monitor_unlock(struct sb_sender_monitor *monitor)
{
    pthread_mutex_unlock(&monitor->lock);
}

/* Tallies */

static void hear_on(struct sb_sender_monitor *monitor, const struct sb_entity *topic,
                    const char *host, const struct sb_tally_entry *entry)
{
    struct sb_topic_senders *senders =
        sb_map_get(&monitor->table.topics, topic->name, strlen(topic->name));

    /* The entry's version of the topic may be out of date, or deleted. */
    if (!senders || senders->id != topic->id) {
        const struct sb_route *route =
            sb_directory_find(&monitor->bus->directory, sb_bytes_of(topic->name));

        senders = route && route->topic->id == topic->id
                      ? sb_sender_table_topic(&monitor->table, route->topic)
                      : NULL;
        sb_route_unref(route);
    }
    if (senders)
        sb_sender_table_hear(&monitor->table, senders, host, entry->address, &entry->activity);
}

/* Until the table is loaded, a full tally is dropped. */
static void empty_tally(struct sb_sender_monitor *monitor, struct sb_tally *tally)
{
    struct sb_host_masks masks = {0};
    char host[SB_SENDER_NAME_SIZE];

    lock_table(monitor);
    for (size_t i = 0; monitor->is_loaded && i < tally->count; i++) {
        const struct sb_tally_entry *entry = &tally->entries[i];

        sb_host_masks_load(&masks, &monitor->bus->directory, entry->topic);
        sb_text_summary(host, sizeof host, sb_bytes_of(sb_host_masks_apply(&masks, entry->host)));
        hear_on(monitor, entry->topic, host, entry);
        if (entry->target != entry->topic)
            hear_on(monitor, entry->target, host, entry);
    }
    sb_sender_monitor_unlock(monitor);
    sb_host_masks_free(&masks);
    sb_tally_clear(tally);
}

void sb_sender_monitor_hear(struct sb_sender_monitor *monitor, const struct sb_sender_key *key,
                            const struct sb_activity *activity)
{
    static atomic_uint threads;
    static _Thread_local unsigned thread;

    if (!thread)
        thread = ++threads;

    struct locked_tally *own = &monitor->tallies[thread % TALLIES];
    pthread_mutex_lock(&own->lock);
    if (!own->tally)
        own->tally = SB_NEW(struct sb_tally);
    while (!sb_tally_add(own->tally, key, activity))
        empty_tally(monitor, own->tally);
    pthread_mutex_unlock(&own->lock);
}

struct sb_sender_table *sb_sender_monitor_lock(struct sb_sender_monitor *monitor)
{
    if (!monitor->is_loaded)
        return NULL;
    for (struct locked_tally *one = monitor->tallies; one < monitor->tallies + TALLIES; one++) {
        pthread_mutex_lock(&one->lock);
        if (one->tally && one->tally->count)
            empty_tally(monitor, one->tally);
        pthread_mutex_unlock(&one->lock);
    }
    lock_table(monitor);
    return &monitor->table;
}

/* Storing */

struct save {
    struct sb_sender_monitor *monitor;
    struct sb_waiter waiter;
    struct sb_done done;
    size_t pages[SB_SENDER_PAGES], count;
};

static void on_saved(void *arg)
{
    struct save *save = arg;

    if (save->waiter.error.status != SB_OK) {
        lock_table(save->monitor);
        for (size_t i = 0; i < save->count; i++)
            save->monitor->table.pages[save->pages[i]].change = SB_PAGE_CHANGED;
        sb_sender_monitor_unlock(save->monitor);
    }
    sb_done_call(save->done);
    free(save);
}

/* Writes the pages that have changed, and up to `heard` of those whose senders were only heard. */
static void save_pages(struct sb_sender_monitor *monitor, size_t heard, struct sb_done done)
{
    struct save *save = SB_NEW(struct save);

    save->monitor = monitor;
    save->done = done;
    sb_waiter_begin(&save->waiter, (struct sb_done){monitor->bus->loop, on_saved, save});
    lock_table(monitor);
    for (size_t i = 0, start = monitor->next_page; i < SB_SENDER_PAGES; i++) {
        size_t page = (start + i) % SB_SENDER_PAGES;
        enum sb_page_change change = monitor->table.pages[page].change;

        if (change == SB_PAGE_UNCHANGED || (change == SB_PAGE_HEARD && heard == 0))
            continue;
        if (change == SB_PAGE_HEARD) {
            heard--;
            monitor->next_page = page + 1;
        }
        save->pages[save->count++] = page;
        sb_saved_senders_write(&monitor->saved, page, &save->waiter);
    }
    sb_sender_monitor_unlock(monitor);
    sb_waiter_release(&save->waiter);
}

void sb_sender_monitor_save(struct sb_sender_monitor *monitor, struct sb_done done)
{
    save_pages(monitor, 0, done);
}

/* Maintenance */

/* A mask that is new takes out the names that were stored before it. */
static void remove_stale_senders(struct sb_sender_table *table, struct sb_topic_senders *topic,
                                 struct sb_host_masks *masks)
{
    bool has_new_masks = masks->version != topic->masks_version;
    int64_t expired = sb_wall_time() - SB_SENDER_EXPIRY;

    topic->masks_version = masks->version;
    SB_LIST_EACH (link, &topic->senders) {
        struct sb_known_sender *sender = SB_OWNER(link, struct sb_known_sender, in_topic);

        if ((!topic->silent_after && sender->activity.last < expired) ||
            (has_new_masks && sender->is_host &&
             strcmp(sb_host_masks_apply(masks, sender->name), sender->name) != 0))
            sb_sender_remove(table, sender);
    }
}

static void review_topics(struct sb_sender_monitor *monitor)
{
    struct sb_directory *directory = &monitor->bus->directory;
    struct sb_host_masks masks = {0};

    SB_MAP_EACH (entry, &monitor->table.topics) {
        struct sb_topic_senders *topic = sb_map_value(entry);
        const struct sb_route *route = sb_directory_find(directory, sb_bytes_of(topic->name));

        if (route && route->topic->id == topic->id && !route->topic->deleted) {
            sb_host_masks_load(&masks, directory, route->topic);
            remove_stale_senders(&monitor->table,
                                 sb_sender_table_topic(&monitor->table, route->topic), &masks);
        } else {
            sb_sender_table_remove_topic(&monitor->table, topic);
        }
        sb_route_unref(route);
    }
    sb_host_masks_free(&masks);
}

static void tick(void *arg)
{
    struct sb_sender_monitor *monitor = arg;
    const struct sb_sender_table *table = sb_sender_monitor_lock(monitor);
    bool ends_period = table->now - monitor->saved_at >= SAVE_PERIOD;

    if (ends_period)
        monitor->saved_at = table->now;
    review_topics(monitor);
    sb_sender_monitor_unlock(monitor);
    if (sb_saved_senders_can_write(&monitor->saved))
        save_pages(monitor, ends_period ? PAGES_PER_PERIOD : 0, (struct sb_done){0});
    sb_timer_set(monitor->timer, SB_SECOND);
}

/* Starting and stopping */

struct sb_sender_monitor *sb_sender_monitor_new(struct sb_bus *bus)
{
    struct sb_sender_monitor *monitor = SB_NEW(struct sb_sender_monitor);

    monitor->bus = bus;
    monitor->loop = sb_loop_new("senders");
    monitor->timer = sb_timer_new(monitor->loop, tick, monitor);
    monitor->saved = (struct sb_saved_senders){bus, &monitor->table};
    monitor->steady = sb_steady_time();
    pthread_mutex_init(&monitor->lock, NULL);
    for (size_t i = 0; i < TALLIES; i++)
        pthread_mutex_init(&monitor->tallies[i].lock, NULL);
    return monitor;
}

void sb_sender_monitor_start(struct sb_sender_monitor *monitor)
{
    if (monitor->is_loaded)
        return;
    lock_table(monitor);
    monitor->is_loaded = sb_saved_senders_load(&monitor->saved);
    sb_sender_monitor_unlock(monitor);
    if (!monitor->is_loaded)
        return;
    sb_timer_set(monitor->timer, SB_SECOND);
    sb_loop_start(monitor->loop);
    monitor->is_running = true;
}

void sb_sender_monitor_stop(struct sb_sender_monitor *monitor, struct sb_waiter *waiter)
{
    if (!monitor->is_running)
        return;
    sb_loop_stop(monitor->loop);
    monitor->is_running = false;
    if (!waiter)
        return;

    const struct sb_sender_table *table = sb_sender_monitor_lock(monitor);
    for (size_t page = 0; page < SB_SENDER_PAGES; page++)
        if (table->pages[page].change != SB_PAGE_UNCHANGED)
            sb_saved_senders_write(&monitor->saved, page, waiter);
    sb_sender_monitor_unlock(monitor);
}

void sb_sender_monitor_free(struct sb_sender_monitor *monitor)
{
    for (struct locked_tally *one = monitor->tallies; one < monitor->tallies + TALLIES; one++) {
        if (one->tally)
            sb_tally_clear(one->tally);
        free(one->tally);
        pthread_mutex_destroy(&one->lock);
    }
    sb_sender_table_free(&monitor->table);
    pthread_mutex_destroy(&monitor->lock);
    sb_timer_free(monitor->timer);
    sb_loop_free(monitor->loop);
    free(monitor);
}
