/* event.h - an event, and the record that holds it in memory, in files and in the database.
 *
 * An sb_event owns nothing: it points into a record, or into its maker's memory.
 * docs/reference/storage-layout.md gives the record's layout.
 */
#ifndef SB_EVENT_EVENT_H
#define SB_EVENT_EVENT_H

#include "base/buf.h"
#include "routing/match/filter.h"
#include "routing/model/entity.h"

extern const char *const sb_payload_type_names[];

#define SB_ID_SIZE 16
#define SB_ID_TEXT sizeof "01234567-89ab-cdef-0123-456789abcdef"

/* No record is larger: a payload, its fields, its attributes, and the rest with space to spare. */
#define SB_RECORD_MAX (SB_PAYLOAD_MAX + SB_EVENT_FIELDS_SIZE_MAX + 2 * SB_ATTRIBUTES_MAX)

struct sb_event {
    unsigned char id[SB_ID_SIZE];
    int64_t time; /* When it was accepted. */
    enum sb_priority priority;
    enum sb_tier_kind tier; /* Its own. */
    unsigned copies;        /* A bit for each other tier that this node has put it in. */
    enum sb_payload_type type;
    struct sb_stamp stamp; /* Of the topic and its subscriptions, when it was accepted. */
    uint64_t via;          /* The link that it came to this node by, or 0. */
    const char *path, *publisher, *sender, *origin;
    struct sb_bytes attributes; /* Name, NUL, value, NUL, and so on. */
    struct sb_bytes payload;

    /* Optional parts. One that is zeroed takes no space in the record. */
    int64_t occurred;       /* The time that its sender gave. */
    struct sb_bytes fields; /* As content/event_fields.h reads them. */

    /* Only in a copy that was redirected (bus/queue/redirect.h): the nodes whose subscriptions may
     * take it, with commas between them. */
    struct sb_bytes homes;

    struct sb_bytes assignments; /* To members of groups, as event/assignment.h reads them. */
};

enum { SB_HOMES_MAX = 1024 }; /* Bytes. */
enum { SB_ASSIGNMENTS_MAX = 256, SB_ASSIGNMENT_SIZE = 9 };

/* Zeroes all the optional parts. */
void sb_event_clear_parts(struct sb_event *event);

size_t sb_event_size(const struct sb_event *event); /* Of its record. */

/* Appends the event's record. */
void sb_event_encode(const struct sb_event *event, struct sb_buf *out);

/* Reads the record that starts *records, and moves *records past it. False at the end, or if
 * what is there is not a whole and well-formed record. */
bool sb_event_decode(struct sb_bytes *records, struct sb_event *event);

/* The size, the two times and the stamp's counter of a record that is known to be sound. */
size_t sb_record_size(const char *record);
int64_t sb_record_time(const char *record);
int64_t sb_record_occurred(const char *record);
uint64_t sb_record_counter(const char *record);

/* For filters. Borrows from the event, and must be freed. */
struct sb_facts sb_event_facts(const struct sb_event *event);

/* Writes the id as a UUID, and returns out. */
char *sb_event_id_format(const unsigned char id[SB_ID_SIZE], char out[SB_ID_TEXT]);

/* Attributes whose names start with '_' are the node's own notes, and are not delivered as
 * attributes. */
#define SB_ATTR_TOPIC "_topic"             /* The wsnt:Topic as published, with its prefixes. */
#define SB_ATTR_TOPIC_XMLNS "_xmlns"       /* The declarations of those prefixes. */
#define SB_ATTR_DEAD_TIME "_dead_time"     /* On a dead letter: when, as RFC 3339. */
#define SB_ATTR_DEAD_STATUS "_dead_status" /* The receiver's HTTP status, in decimal. */
#define SB_ATTR_DEAD_REASON "_dead_reason" /* The receiver's words, printable. */

/* Whether it may name an attribute that is delivered: 1 to 20 of a-z and 0-9, starting with a
 * letter, and not a name that every delivered event has already. */
bool sb_attribute_name_is_free(const char *name);

/* The value must be text that XML can carry. */
void sb_attribute_add(struct sb_buf *attributes, const char *name, struct sb_bytes value);

/* Takes the first attribute off *attributes. False at the end. */
bool sb_attribute_next(struct sb_bytes *attributes, const char **name, const char **value);

/* Its attributes, less those that a dead letter has gained. */
struct sb_bytes sb_event_living_attributes(const struct sb_event *event);

/* NULL if the event lacks it. */
const char *sb_event_attribute(const struct sb_event *event, const char *name);

#endif
