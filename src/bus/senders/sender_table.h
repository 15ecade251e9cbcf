/* sender_table.h - the senders that a node has heard on each topic, and which of them are silent.
 *
 * The table is bounded. When it is full it refuses new senders and counts their events, so a flood
 * of invented names never pushes out a sender that it has.
 *
 * Silence is measured in running time, which passes only while the node runs and starts at 0 in
 * each process. So neither a stop of the node nor a jump of its clock makes a sender silent. The
 * table does no I/O, reads no clock and has no lock.
 */
#ifndef SB_BUS_SENDERS_SENDER_TABLE_H
#define SB_BUS_SENDERS_SENDER_TABLE_H

#include "base/clock.h"
#include "base/map.h"
#include "routing/model/entity.h"

enum {
    SB_NODE_SENDERS_MAX = 100000,
    SB_TOPIC_SENDERS_MAX = 20000,
    SB_SENDER_NAME_SIZE = 256,
    SB_SENDER_ADDRESS_SIZE = 48,
    SB_SENDERS_PER_PAGE = 250,
    SB_SENDER_PAGES = SB_NODE_SENDERS_MAX / SB_SENDERS_PER_PAGE
};

/* How long a sender is kept without being heard, on a topic that has no silent-after. */
#define SB_SENDER_EXPIRY (SB_SECOND * 30 * 24 * 3600)

/* Some events and heartbeats of one sender. */
struct sb_activity {
    int64_t first, last; /* Wall times. */
    uint64_t events;
    bool has_skew;
    int64_t skew; /* `occurred` less `time`, of the latest event that had both. */
};

void sb_activity_add(struct sb_activity *to, const struct sb_activity *later);

struct sb_known_sender {
    const char *name; /* First, so that a sender can be compared with a pointer to a name. */
    struct sb_topic_senders *topic;
    struct sb_list_node in_topic, in_page;
    char address[SB_SENDER_ADDRESS_SIZE];
    bool is_host; /* Its name is the `host` of its events. */
    struct sb_activity activity;
    int64_t gap_start, gap_end; /* Its longest recent pause, in wall time. */
    bool is_silent;
    bool is_announced; /* The latest status event about it says "silent". */

    /* These are not stored. Times are running times. */
    int64_t heard_at;
    int64_t check_at; /* When to ask again whether another node hears it. */
    int64_t rate_start, period_start;
    uint64_t rate_events, period_events; /* Since those two times. */
};

struct sb_topic_senders {
    uint64_t id;
    char name[SB_NAME_MAX + 1];
    int64_t silent_after; /* 0 if the topic has none. */
    struct sb_list senders;
    void *by_name; /* A search tree, since outsiders choose the names. */

    uint64_t untracked;   /* Events of the senders that did not fit. */
    int64_t untracked_at; /* The running time of the latest. */
    bool is_full, is_announced_full;
    uint64_t masks_version; /* Of the masks that the names have been checked against. */
};

/* Senders are stored a page at a time. */
enum sb_page_change { SB_PAGE_UNCHANGED, SB_PAGE_HEARD, SB_PAGE_CHANGED };

struct sb_sender_page {
    struct sb_list senders;
    enum sb_page_change change; /* HEARD if only times and counts differ from what is stored. */
};

/* Zeroed is empty. */
struct sb_sender_table {
    struct sb_map topics; /* By name. */
    struct sb_sender_page pages[SB_SENDER_PAGES];
    size_t first_free_page;
    int64_t now; /* Running time. The caller advances it. */
};

void sb_sender_table_free(struct sb_sender_table *table);

/* Adds the topic if it is new. The senders of an earlier topic of that name are removed. */
struct sb_topic_senders *sb_sender_table_topic(struct sb_sender_table *table,
                                               const struct sb_entity *topic);
void sb_sender_table_remove_topic(struct sb_sender_table *table, struct sb_topic_senders *topic);

/* Letter case does not count in a name. NULL if there is no such sender. */
struct sb_known_sender *sb_sender_find(const struct sb_topic_senders *topic, const char *name);

/* Adds a sender that the topic lacks to a page. NULL if the topic or the page is full. */
struct sb_known_sender *sb_sender_add(struct sb_sender_table *table, struct sb_topic_senders *topic,
                                      const char *name, size_t page);
void sb_sender_remove(struct sb_sender_table *table, struct sb_known_sender *sender);

/* Has the sender stored soon. */
void sb_sender_mark_changed(const struct sb_known_sender *sender);

/* `host` is empty for a sender that is known by its address. */
void sb_sender_table_hear(struct sb_sender_table *table, struct sb_topic_senders *topic,
                          const char *host, const char *address,
                          const struct sb_activity *activity);

/* Whether it has not been heard for its topic's silent-after. */
bool sb_sender_is_overdue(const struct sb_sender_table *table,
                          const struct sb_known_sender *sender);

/* Over the last 10 to 20 minutes. */
uint64_t sb_sender_events_per_hour(const struct sb_sender_table *table,
                                   struct sb_known_sender *sender);

/* Whether this is the device that another node heard by the same name from `first` to `last`, and
 * then no more. Different sites may well use one short name or one private address. */
bool sb_sender_has_moved_here(const struct sb_known_sender *sender, int64_t first, int64_t last);

#endif
