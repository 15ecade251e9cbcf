#include "event/event.h"

#include "base/text.h"
#include "content/timestamp.h"

const char *const sb_payload_type_names[] = {"xml", "json", "text", NULL};

/* Where each fixed field lies. After them come path, publisher, sender and origin, each ended by
 * a NUL, then any optional parts, the attributes, and the payload. */
enum {
    AT_SIZE = 0,
    AT_PAYLOAD_SIZE = 4,
    AT_ID = 8,
    AT_TIME = 24,
    AT_EPOCH = 32,
    AT_COUNTER = 40,
    AT_PRIORITY = 48,
    AT_TIER = 49, /* With the copies in its upper half. */
    AT_TYPE = 50, /* With HAS_PARTS. */
    AT_VIA = 51,
    FIXED_SIZE = 59,
    TEXTS = 4
};

/* An optional part is its tag in one byte, its size in four, and its contents. PART_END, alone,
 * follows the last. Tags are stored, so their values are fixed. */
enum { HAS_PARTS = 0x80, PART_HEAD_SIZE = 5 };
enum part_tag { PART_END, PART_OCCURRED, PART_FIELDS, PART_HOMES, PART_ASSIGNMENTS };

void sb_event_clear_parts(struct sb_event *event)
{
    event->occurred = 0;
    event->fields = event->homes = event->assignments = (struct sb_bytes){0};
}

static size_t part_size(size_t contents)
{
    return contents ? PART_HEAD_SIZE + contents : 0;
}

static size_t parts_size(const struct sb_event *event)
{
    size_t size = part_size(event->occurred ? sizeof event->occurred : 0) +
                  part_size(event->fields.len) + part_size(event->homes.len) +
                  part_size(event->assignments.len);

    return size ? size + 1 : 0;
}

static void add_part(struct sb_buf *out, enum part_tag tag, const char *contents, size_t size)
{
    if (!size)
        return;
    sb_buf_putc(out, (char)tag);
    sb_put32(sb_buf_zeros(out, sizeof(uint32_t)), (uint32_t)size);
    sb_buf_add(out, contents, size);
}

static void add_parts(struct sb_buf *out, const struct sb_event *event)
{
    char occurred[sizeof event->occurred];

    sb_put64(occurred, (uint64_t)event->occurred);
    add_part(out, PART_OCCURRED, occurred, event->occurred ? sizeof occurred : 0);
    add_part(out, PART_FIELDS, event->fields.data, event->fields.len);
    add_part(out, PART_HOMES, event->homes.data, event->homes.len);
    add_part(out, PART_ASSIGNMENTS, event->assignments.data, event->assignments.len);
    sb_buf_putc(out, PART_END);
}

/* A part with an unknown tag is passed over. */
static bool read_part(enum part_tag tag, struct sb_bytes contents, struct sb_event *event)
{
    switch (tag) {
    case PART_OCCURRED:
        if (contents.len != sizeof event->occurred)
            return false;
        event->occurred = (int64_t)sb_get64(contents.data);
        return sb_timestamp_is_valid(event->occurred);
    case PART_FIELDS:
        event->fields = contents;
        return true;
    case PART_HOMES:
        event->homes = contents;
        return contents.len <= SB_HOMES_MAX;
    case PART_ASSIGNMENTS:
        event->assignments = contents;
        return contents.len % SB_ASSIGNMENT_SIZE == 0 &&
               contents.len / SB_ASSIGNMENT_SIZE <= SB_ASSIGNMENTS_MAX;
    default:
        return true;
    }
}

static bool take_parts(struct sb_bytes *rest, struct sb_event *event)
{
    while (rest->len >= PART_HEAD_SIZE && rest->data[0] != PART_END) {
        struct sb_bytes contents = {rest->data + PART_HEAD_SIZE, sb_get32(rest->data + 1)};

        if (contents.len > rest->len - PART_HEAD_SIZE ||
            !read_part((unsigned char)rest->data[0], contents, event))
            return false;
        *rest = (struct sb_bytes){contents.data + contents.len,
                                  rest->len - PART_HEAD_SIZE - contents.len};
    }
    if (!rest->len || rest->data[0] != PART_END)
        return false;
    *rest = (struct sb_bytes){rest->data + 1, rest->len - 1};
    return true;
}

size_t sb_event_size(const struct sb_event *event)
{
    return FIXED_SIZE + strlen(event->path) + strlen(event->publisher) + strlen(event->sender) +
           strlen(event->origin) + TEXTS + parts_size(event) + event->attributes.len +
           event->payload.len;
}

void sb_event_encode(const struct sb_event *event, struct sb_buf *out)
{
    const char *const texts[TEXTS] = {event->path, event->publisher, event->sender, event->origin};
    size_t start = out->len;
    bool has_parts = parts_size(event) > 0;
    char *fixed = sb_buf_space(out, FIXED_SIZE);

    out->len += FIXED_SIZE;
    sb_put32(fixed + AT_PAYLOAD_SIZE, (uint32_t)event->payload.len);
    memcpy(fixed + AT_ID, event->id, SB_ID_SIZE);
    sb_put64(fixed + AT_TIME, (uint64_t)event->time);
    sb_put64(fixed + AT_EPOCH, event->stamp.epoch);
    sb_put64(fixed + AT_COUNTER, event->stamp.counter);
    sb_put64(fixed + AT_VIA, event->via);
    fixed[AT_PRIORITY] = (char)event->priority;
    fixed[AT_TIER] = (char)(event->tier | event->copies << 4);
    fixed[AT_TYPE] = (char)(event->type | (has_parts ? HAS_PARTS : 0));
    for (size_t i = 0; i < SB_COUNT(texts); i++)
        sb_buf_add(out, texts[i], strlen(texts[i]) + 1);
    if (has_parts)
        add_parts(out, event);
    sb_buf_add(out, event->attributes.data, event->attributes.len);
    sb_buf_add(out, event->payload.data, event->payload.len);

    SB_ASSERT(out->len - start <= SB_RECORD_MAX);
    sb_put32(out->data + start + AT_SIZE, (uint32_t)(out->len - start));
}

/* Takes a NUL-ended string off *rest. */
static bool take_text(struct sb_bytes *rest, const char **text)
{
    const char *end = rest->len ? memchr(rest->data, '\0', rest->len) : NULL;

    if (!end)
        return false;
    *text = rest->data;
    *rest = (struct sb_bytes){end + 1, rest->len - (size_t)(end + 1 - rest->data)};
    return true;
}

bool sb_event_decode(struct sb_bytes *records, struct sb_event *event)
{
    const char *record = records->data;

    if (records->len < FIXED_SIZE)
        return false;

    size_t size = sb_record_size(record), payload = sb_get32(record + AT_PAYLOAD_SIZE);
    if (size > records->len || size > SB_RECORD_MAX || size < FIXED_SIZE + payload)
        return false;

    memcpy(event->id, record + AT_ID, SB_ID_SIZE);
    event->time = sb_record_time(record);
    event->stamp = (struct sb_stamp){sb_get64(record + AT_EPOCH), sb_get64(record + AT_COUNTER)};
    event->via = sb_get64(record + AT_VIA);
    event->priority = (unsigned char)record[AT_PRIORITY];
    event->tier = (unsigned char)record[AT_TIER] & 0xf;
    event->copies = (unsigned char)record[AT_TIER] >> 4;
    event->type = (unsigned char)record[AT_TYPE] & ~HAS_PARTS;
    sb_event_clear_parts(event);
    event->payload = (struct sb_bytes){record + size - payload, payload};

    struct sb_bytes rest = {record + FIXED_SIZE, size - payload - FIXED_SIZE};
    if (!take_text(&rest, &event->path) || !take_text(&rest, &event->publisher) ||
        !take_text(&rest, &event->sender) || !take_text(&rest, &event->origin) ||
        event->priority > SB_HIGH || event->tier > SB_PERSISTENT || event->type > SB_TEXT)
        return false;
    if (record[AT_TYPE] & HAS_PARTS && !take_parts(&rest, event))
        return false;
    event->attributes = rest;
    *records = (struct sb_bytes){record + size, records->len - size};
    return true;
}

size_t sb_record_size(const char *record)
{
    return sb_get32(record + AT_SIZE);
}

int64_t sb_record_time(const char *record)
{
    return (int64_t)sb_get64(record + AT_TIME);
}

int64_t sb_record_occurred(const char *record)
{
    struct sb_bytes whole = {record, sb_record_size(record)};
    struct sb_event event;

    return record[AT_TYPE] & HAS_PARTS && sb_event_decode(&whole, &event) ? event.occurred : 0;
}

uint64_t sb_record_counter(const char *record)
{
    return sb_get64(record + AT_COUNTER);
}

struct sb_facts sb_event_facts(const struct sb_event *event)
{
    return (struct sb_facts){.path = event->path,
                             .publisher = event->publisher,
                             .sender = event->sender,
                             .origin = event->origin,
                             .priority = sb_priority_names[event->priority],
                             .attributes = event->attributes,
                             .fields = event->fields,
                             .occurred = event->occurred,
                             .type = event->type,
                             .payload = event->payload};
}

char *sb_event_id_format(const unsigned char id[SB_ID_SIZE], char out[SB_ID_TEXT])
{
    static const size_t groups[] = {4, 2, 2, 2, 6};
    char *to = out;

    for (size_t i = 0; i < SB_COUNT(groups); i++) {
        sb_text_hex(to, id, groups[i]);
        id += groups[i];
        to += 2 * groups[i];
        *to++ = '-';
    }
    to[-1] = '\0';
    return out;
}

bool sb_attribute_name_is_free(const char *name)
{
    static const char *const taken[] = {"specversion", "id",     "source",          "type",
                                        "subject",     "time",   "priority",        "tier",
                                        "publisher",   "sender", "datacontenttype", "data"};
    size_t len = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789");

    for (size_t i = 0; i < SB_COUNT(taken); i++)
        if (strcmp(name, taken[i]) == 0)
            return false;
    return name[0] >= 'a' && !name[len] && len <= 20;
}

void sb_attribute_add(struct sb_buf *attributes, const char *name, struct sb_bytes value)
{
    sb_buf_add(attributes, name, strlen(name) + 1);
    sb_buf_add(attributes, value.data, strnlen(value.data, value.len));
    sb_buf_putc(attributes, '\0');
}

bool sb_attribute_next(struct sb_bytes *attributes, const char **name, const char **value)
{
    return take_text(attributes, name) && take_text(attributes, value);
}

const char *sb_event_attribute(const struct sb_event *event, const char *name)
{
    struct sb_bytes rest = event->attributes;
    const char *found = NULL, *value = NULL;

    while (sb_attribute_next(&rest, &found, &value))
        if (strcmp(found, name) == 0)
            return value;
    return NULL;
}

struct sb_bytes sb_event_living_attributes(const struct sb_event *event)
{
    const char *time = sb_event_attribute(event, SB_ATTR_DEAD_TIME);

    /* They are added last, and this one first. */
    if (!time)
        return event->attributes;
    return (struct sb_bytes){event->attributes.data,
                             (size_t)(time - event->attributes.data) - sizeof SB_ATTR_DEAD_TIME};
}
