/* Batches from a link, and the records in them, as a child that is not trusted might forge them.
 *
 * The input is lines for an event's type and assignments, path, attributes (with ';' for NUL),
 * edits to its record and edits to the batch, and then its payload. The batch is compressed after
 * the first edits and given its checksum after the second, so both reach the code behind those. The
 * payload is also read as a bundle, as an acknowledgement, and as a custody check and its answer.
 */
#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"
#include "event/assignment.h"
#include "fuzz.h"
#include "routing/match/path.h"
#include "store/journal/frame.h"
#include "tree/link/bundle.h"
#include "tree/link/custody_message.h"
#include "tree/link/packet.h"

enum { AT_VERSION = 4, AT_CRC = 8, AFTER_CRC = 12 }; /* docs/internals/protocol.md */
enum { AT_TYPE = 50, HAS_PARTS = 0x80 };             /* docs/reference/formats.md */

static ZSTD_CCtx *compressor;
static ZSTD_DCtx *decompressor;

/* An edit is two bytes: where, and which bits to flip. An odd last one cuts there. */
static void edit(struct sb_buf *bytes, const char *line)
{
    struct sb_bytes edits = sb_bytes_of(line);

    while (edits.len >= 2) {
        size_t at = (take_number(&edits, 1) - 1) % bytes->len;

        bytes->data[at] ^= (char)take_number(&edits, 1);
    }
    if (edits.len)
        bytes->len = SB_MIN(bytes->len, take_number(&edits, 1));
}

/* A reader passes over the optional parts that it does not know, and takes them in any order. */
static void check_encoding(struct sb_bytes record, const struct sb_event *event)
{
    struct sb_buf again = {0};

    sb_event_encode(event, &again);
    if (record.data[AT_TYPE] & HAS_PARTS)
        SB_ASSERT(again.len <= record.len);
    else
        SB_ASSERT(same_bytes(sb_buf_bytes(&again), record));
    sb_buf_free(&again);
}

static void check_events(const struct sb_packet *packet)
{
    struct sb_bytes rest = exact_copy(sb_buf_bytes(&packet->records));
    struct sb_event event;

    SB_ASSERT(packet->count > 0 && packet->records.len <= SB_PACKET_RECORDS_MAX);
    for (size_t i = 0; i < packet->count; i++) {
        const char *record = rest.data;

        SB_ASSERT(packet->numbers[i] > (i ? packet->numbers[i - 1] : 0));
        SB_ASSERT(packet->numbers[i] < packet->end.next);
        SB_ASSERT(sb_event_decode(&rest, &event));
        SB_ASSERT(sb_text_equals(sb_path_topic(event.path), packet->name));
        sb_assignment_find(event.assignments, 0);
        check_encoding((struct sb_bytes){record, (size_t)(rest.data - record)}, &event);
        if (passes_inspection(&event))
            check_deliverable(&event);
    }
    SB_ASSERT(rest.len == 0);
}

static bool read_back(struct sb_buf *wire, struct sb_packet *packet)
{
    struct sb_error err;

    if (wire->len >= AFTER_CRC)
        sb_put32(wire->data + AT_CRC,
                 sb_crc32c((struct sb_bytes){wire->data + AFTER_CRC, wire->len - AFTER_CRC}) ^
                     (sb_get32(wire->data + AT_VERSION) - 1));

    enum sb_status status =
        sb_packet_read(exact_copy(sb_buf_bytes(wire)), decompressor, packet, &err);
    if (status == SB_OK)
        check_events(packet);
    else
        check_refusal(status, &err);
    return status == SB_OK;
}

static void check_receipt(struct sb_bytes wire, bool in_bundle)
{
    struct sb_packet_ack ack;
    struct sb_buf again = {0};

    if (!sb_packet_ack_read(wire, in_bundle, &ack))
        return;
    SB_ASSERT(ack.refused.len % sizeof(uint32_t) == 0);
    sb_packet_ack_write(ack, in_bundle, &again);
    if (in_bundle && !ack.stored) /* Any byte but 1 says so. */
        again.data[0] = wire.data[0];
    SB_ASSERT(same_bytes(sb_buf_bytes(&again), wire));
    sb_buf_free(&again);
}

/* A bundle that is read holds nothing but its items, which may be packets or acknowledgements. */
static void check_bundle(struct sb_bytes wire)
{
    struct sb_bytes items[SB_BUNDLE_PACKETS_MAX];
    struct sb_buf again = {0};
    struct sb_error err;
    size_t count;
    enum sb_status status = sb_bundle_read(wire, items, &count, &err);

    if (status != SB_OK) {
        check_refusal(status, &err);
        return;
    }
    SB_ASSERT(count >= 2 && count <= SB_BUNDLE_PACKETS_MAX);
    sb_bundle_begin(&again);
    for (size_t i = 0; i < count; i++) {
        size_t start = sb_bundle_begin_item(&again);
        struct sb_buf item = {0};
        struct sb_packet packet;

        sb_buf_add(&again, items[i].data, items[i].len);
        sb_bundle_end_item(&again, start);
        check_receipt(exact_copy(items[i]), true);
        sb_buf_add(&item, items[i].data, items[i].len);
        read_back(&item, &packet);
        sb_packet_free(&packet);
        sb_buf_free(&item);
    }
    SB_ASSERT(same_bytes(sb_buf_bytes(&again), wire));
    sb_buf_free(&again);
}

static void check_custody(struct sb_bytes wire)
{
    struct sb_custody_check asked = {0};
    struct sb_custody_query query = {0};
    struct sb_buf again = {0};
    struct sb_error err;
    enum sb_status status = sb_custody_queries_read(wire, &asked, &err);

    if (status == SB_OK) {
        sb_custody_queries_write(&asked, &again);
        SB_ASSERT(same_bytes(sb_buf_bytes(&again), wire));
    } else {
        check_refusal(status, &err);
    }
    sb_custody_answers_read(wire, &(struct sb_custody_check){.queries = &query, .count = 1});
    SB_ASSERT(query.verdict <= SB_CUSTODY_RELEASED);
    free(asked.queries);
    sb_buf_free(&again);
}

static struct sb_bytes attributes_in(const char *line)
{
    struct sb_bytes attributes = exact_copy(sb_bytes_of(line));

    for (size_t i = 0; i < attributes.len; i++)
        if (attributes.data[i] == ';')
            ((char *)attributes.data)[i] = '\0';
    return attributes;
}

void fuzz_link(struct sb_bytes input)
{
    struct sb_event event = {.publisher = "gate", .sender = "192.0.2.1", .origin = "shop"};
    struct sb_packet sent = {.topic = 1, .name = "auth", .end = {.stream = 2, .next = 9}}, read;
    struct sb_buf wire = {0}, assignments = {0};

    if (!compressor) {
        compressor = ZSTD_createCCtx();
        decompressor = ZSTD_createDCtx();
    }

    /* The first line has the type, and then a byte for each assignment's key. */
    const char *first = take_line(&input);
    event.type = (unsigned char)first[0] % (SB_TEXT + 1);
    for (size_t i = 1; i < strlen(first); i++)
        sb_assignment_add(&assignments, (unsigned char)first[i]);
    event.assignments = sb_buf_bytes(&assignments);
    event.path = text_of("auth%s", take_line(&input));
    event.attributes = attributes_in(take_line(&input));

    const char *record_edits = take_line(&input), *wire_edits = take_line(&input);
    check_bundle(exact_copy(input));
    check_receipt(exact_copy(input), false);
    check_custody(exact_copy(input));
    event.payload = input;
    for (uint64_t number = 3; number < sent.end.next; number += 4) {
        sb_event_encode(&event, &sent.records);
        SB_PUSH(sent.numbers, sent.count, number);
    }
    edit(&sent.records, record_edits);
    sb_packet_write(&sent, compressor, &wire);
    edit(&wire, wire_edits);

    bool taken = read_back(&wire, &read);
    SB_ASSERT(taken || record_edits[0] || wire_edits[0] ||
              !sb_text_equals(sb_path_topic(event.path), "auth"));
    if (taken && !wire_edits[0]) {
        SB_ASSERT(same_bytes(sb_buf_bytes(&read.records), sb_buf_bytes(&sent.records)));
        SB_ASSERT(read.count == sent.count && read.numbers[0] == sent.numbers[0]);
    }
    sb_packet_free(&read);
    sb_packet_free(&sent);
    sb_buf_free(&assignments);
    sb_buf_free(&wire);
}
