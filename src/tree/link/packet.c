#include "tree/link/packet.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"
#include "event/attribute_form.h"
#include "routing/match/path.h"
#include "routing/tree/topology.h"
#include "store/journal/frame.h"
#include "tree/link/inspect.h"

enum { FIRST_LAYOUT = 1, VERSION_OF_LAYOUT = 2, COMPRESSION_LEVEL = 1, GAP_SIZE = 4 };

static const char magic[4] = {'S', 'B', 'L', 'K'};

/* Every later version keeps the magic and the version here. The checksum covers all after it. */
enum {
    AT_VERSION = 4,
    AT_CRC = 8,
    AT_COUNT = 12,
    AT_TOPIC = 16,
    AT_EPOCH = 24,
    AT_COUNTER = 32,
    AT_FOLLOWS = 40,
    AT_END = 56,
    AT_SIZE = 72,
    AT_PRIORITY = 76,
    AT_TIER = 77,
    AT_NAME_LENGTH = 78,
    HEAD_SIZE = 79
};

void sb_packet_free(struct sb_packet *packet)
{
    free(packet->numbers);
    sb_buf_free(&packet->records);
    *packet = (struct sb_packet){0};
}

static void encode_with_origin(struct sb_event event, const char *origin, struct sb_buf *out)
{
    struct sb_buf attributes = {0};

    sb_buf_add(&attributes, event.attributes.data, event.attributes.len);
    if (!sb_event_attribute(&event, SB_ATTR_FORMER_ORIGIN))
        sb_attribute_add(&attributes, SB_ATTR_FORMER_ORIGIN, sb_bytes_of(event.origin));
    if (attributes.len <= SB_ATTRIBUTES_MAX)
        event.attributes = sb_buf_bytes(&attributes);
    event.origin = origin;
    sb_event_encode(&event, out);
    sb_buf_free(&attributes);
}

/* All of a tier's logs share an incarnation, and several of them may feed one of the receiver's. */
static struct sb_packet empty_packet(const struct sb_delivery *delivery)
{
    const struct sb_route *route = delivery->route;
    const struct sb_run *run = &delivery->run;

    return (struct sb_packet){
        .topic = route && !route->by_name ? route->topic->id : 0,
        .stamp = route ? route->stamp : (struct sb_stamp){0},
        .priority = delivery->priority,
        .tier = delivery->tier,
        .end = {run->incarnation ^ delivery->stream, run->first + run->count}};
}

struct sb_packet sb_packet_gather(const struct sb_delivery *delivery, struct sb_table *table,
                                  const char *child)
{
    const char *allowed = child; /* Most events have the origin of the one before. */
    struct sb_packet packet = empty_packet(delivery);
    struct sb_run_walk walk = {.run = &delivery->run};
    struct sb_buf homes = {0};
    struct sb_event event;

    for (uint64_t number = delivery->run.first; sb_run_next(&walk, &event); number++) {
        if (delivery->redirects ? !sb_delivery_redirect(delivery, number, &event, &homes)
                                : !sb_delivery_link_wants(delivery, number, &event))
            continue;
        if (packet.count == 0) {
            sb_text_copy(packet.name, sizeof packet.name, sb_path_topic(event.path));
            sb_buf_space(&packet.records, delivery->run.bytes);
        } else if (!delivery->route && !sb_text_equals(sb_path_topic(event.path), packet.name)) {
            packet.end.next = number;
            break;
        }
        if (!delivery->route)
            event.attributes = sb_event_living_attributes(&event);
        event.via = event.copies = 0;
        event.tier = delivery->tier; /* A clone may have only a copy. */
        if (!child || strcmp(event.origin, allowed) == 0 ||
            sb_topology_speaks_for(table, child, event.origin)) {
            allowed = event.origin;
            sb_event_encode(&event, &packet.records);
        } else if (sb_event_is_returned(table, child, &event)) {
            sb_event_encode(&event, &packet.records);
        } else {
            encode_with_origin(event, child, &packet.records);
        }
        SB_PUSH(packet.numbers, packet.count, number);
    }
    sb_buf_free(&homes);
    return packet;
}

bool sb_packet_split(struct sb_packet *packet, size_t bytes, struct sb_packet *front)
{
    struct sb_bytes rest = sb_buf_bytes(&packet->records);
    size_t count = 0, len = 0;
    struct sb_event event;

    if (packet->records.len <= bytes || packet->count == 1)
        return false;
    while (sb_event_decode(&rest, &event) && (!count || packet->records.len - rest.len <= bytes)) {
        len = packet->records.len - rest.len;
        count++;
    }

    *front = *packet;
    front->end.next = packet->numbers[count];
    front->count = count;
    front->numbers = sb_calloc(count, sizeof *front->numbers);
    memcpy(front->numbers, packet->numbers, count * sizeof *front->numbers);
    front->records = (struct sb_buf){0};
    sb_buf_add(&front->records, packet->records.data, len);

    packet->follows = front->end;
    packet->count -= count;
    memmove(packet->numbers, packet->numbers + count, packet->count * sizeof *packet->numbers);
    packet->records.len -= len;
    memmove(packet->records.data, packet->records.data + len, packet->records.len);
    return true;
}

static void put_position(char *at, struct sb_position position)
{
    sb_put64(at, position.stream);
    sb_put64(at + 8, position.next);
}

static struct sb_position get_position(const char *at)
{
    return (struct sb_position){sb_get64(at), sb_get64(at + 8)};
}

/* The version is mixed in, so that one changed bit cannot turn one layout into the other. */
static uint32_t checksum(struct sb_bytes wire)
{
    return sb_crc32c((struct sb_bytes){wire.data + AT_COUNT, wire.len - AT_COUNT}) ^
           (sb_get32(wire.data + AT_VERSION) - FIRST_LAYOUT);
}

static void compress(ZSTD_CCtx *compressor, const struct sb_buf *plain, struct sb_buf *out)
{
    size_t space = ZSTD_compressBound(plain->len);
    size_t len = ZSTD_compressCCtx(compressor, sb_buf_space(out, space), space, plain->data,
                                   plain->len, COMPRESSION_LEVEL);

    SB_ASSERT(!ZSTD_isError(len));
    out->len += len;
}

static void write_layout(const struct sb_packet *packet, uint32_t version, ZSTD_CCtx *compressor,
                         struct sb_buf *out)
{
    size_t start = out->len;
    char *head = sb_buf_zeros(out, HEAD_SIZE);
    struct sb_buf gaps = {0};

    memcpy(head, magic, sizeof magic);
    sb_put32(head + AT_VERSION, version);
    sb_put32(head + AT_COUNT, (uint32_t)packet->count);
    sb_put64(head + AT_TOPIC, packet->topic);
    sb_put64(head + AT_EPOCH, packet->stamp.epoch);
    sb_put64(head + AT_COUNTER, packet->stamp.counter);
    put_position(head + AT_FOLLOWS, packet->follows);
    put_position(head + AT_END, packet->end);
    sb_put32(head + AT_SIZE, (uint32_t)packet->records.len);
    head[AT_PRIORITY] = (char)packet->priority;
    head[AT_TIER] = (char)packet->tier;
    head[AT_NAME_LENGTH] = (char)strlen(packet->name);
    sb_buf_puts(out, packet->name);

    /* Each number is given by how far the next lies beyond it. That is nearly always 1. */
    for (size_t i = 0; i < packet->count; i++) {
        uint64_t next = i + 1 < packet->count ? packet->numbers[i + 1] : packet->end.next;

        sb_put32(sb_buf_zeros(&gaps, GAP_SIZE), (uint32_t)(next - packet->numbers[i]));
    }
    compress(compressor, &packet->records, out);
    compress(compressor, &gaps, out);
    sb_buf_free(&gaps);
    sb_put32(out->data + start + AT_CRC,
             checksum((struct sb_bytes){out->data + start, out->len - start}));
}

void sb_packet_write(const struct sb_packet *packet, ZSTD_CCtx *compressor, struct sb_buf *out)
{
    write_layout(packet, VERSION_OF_LAYOUT, compressor, out);
}

size_t sb_packet_write_first_layout(const struct sb_packet *packet, ZSTD_CCtx *compressor,
                                    struct sb_buf *out)
{
    struct sb_packet converted = *packet;

    converted.records = (struct sb_buf){0};

    size_t incomplete =
        sb_records_to_attribute_form(sb_buf_bytes(&packet->records), &converted.records);
    write_layout(&converted, FIRST_LAYOUT, compressor, out);
    sb_buf_free(&converted.records);
    return incomplete;
}

static bool read_head(struct sb_bytes wire, struct sb_packet *out)
{
    const char *head = wire.data;
    size_t name_length = (unsigned char)head[AT_NAME_LENGTH];

    *out = (struct sb_packet){.topic = sb_get64(head + AT_TOPIC),
                              .stamp = {sb_get64(head + AT_EPOCH), sb_get64(head + AT_COUNTER)},
                              .priority = (unsigned char)head[AT_PRIORITY],
                              .tier = (unsigned char)head[AT_TIER],
                              .follows = get_position(head + AT_FOLLOWS),
                              .end = get_position(head + AT_END),
                              .count = sb_get32(head + AT_COUNT)};
    return out->count > 0 && out->count <= SB_BATCH_MAX && out->end.next <= INT64_MAX &&
           sb_get32(head + AT_SIZE) <= SB_PACKET_RECORDS_MAX &&
           HEAD_SIZE + name_length < wire.len &&
           sb_text_copy(out->name, sizeof out->name,
                        (struct sb_bytes){head + HEAD_SIZE, name_length}) &&
           strlen(out->name) == name_length;
}

static bool read_body(struct sb_bytes wire, ZSTD_DCtx *decompressor, struct sb_packet *out)
{
    size_t start = HEAD_SIZE + strlen(out->name), size = sb_get32(wire.data + AT_SIZE);
    size_t plain_size = size + out->count * GAP_SIZE;
    char *plain = sb_buf_space(&out->records, plain_size);
    uint64_t next = out->end.next;

    if (ZSTD_decompressDCtx(decompressor, plain, plain_size, wire.data + start, wire.len - start) !=
        plain_size)
        return false;
    out->records.len = size;
    out->numbers = sb_calloc(out->count, sizeof *out->numbers);
    for (size_t i = out->count; i--;) {
        uint32_t gap = sb_get32(plain + size + i * GAP_SIZE);

        if (gap == 0 || gap >= next)
            return false;
        out->numbers[i] = next -= gap;
    }
    return true;
}

static bool check_records(const struct sb_packet *packet)
{
    struct sb_bytes rest = sb_buf_bytes(&packet->records);
    struct sb_event event;

    for (size_t i = 0; i < packet->count; i++)
        if (!sb_event_decode(&rest, &event) || event.priority != packet->priority ||
            event.tier != packet->tier || !sb_text_equals(sb_path_topic(event.path), packet->name))
            return false;
    return rest.len == 0;
}

enum sb_status sb_packet_read(struct sb_bytes wire, ZSTD_DCtx *decompressor, struct sb_packet *out,
                              struct sb_error *err)
{
    *out = (struct sb_packet){0};
    if (wire.len < AT_CRC || wire.len > SB_PACKET_MAX ||
        memcmp(wire.data, magic, sizeof magic) != 0)
        return sb_fail(err, SB_INVALID, "this is not a batch of events");

    uint32_t version = sb_get32(wire.data + AT_VERSION);
    if (version < FIRST_LAYOUT || version > VERSION_OF_LAYOUT)
        return sb_fail(err, SB_UNSUPPORTED,
                       "the batch is in version %" PRIu32 " of its layout; this node reads %d",
                       version, VERSION_OF_LAYOUT);
    if (wire.len < HEAD_SIZE || sb_get32(wire.data + AT_CRC) != checksum(wire))
        return sb_fail(err, SB_INVALID, "the batch was damaged on its way");
    if (!read_head(wire, out) || !read_body(wire, decompressor, out) || !check_records(out))
        return sb_fail(err, SB_INVALID, "the batch is malformed");
    if (version == FIRST_LAYOUT)
        sb_records_from_attribute_form(&out->records);
    return SB_OK;
}
