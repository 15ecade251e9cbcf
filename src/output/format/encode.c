#include "output/format/encode.h"

#include <inttypes.h>
#include <openssl/hmac.h>

#include "base/clock.h"
#include "base/text.h"
#include "output/format/compress.h"
#include "output/format/format.h"
#include "routing/model/destination.h"

static void add_events(struct sb_encoded_request *encoded, const struct sb_subscription *to,
                       const struct sb_event *events, size_t most, size_t limit)
{
    const struct sb_format *format = sb_format_of(to);
    struct sb_buf *body = &encoded->body;

    if (format->begin)
        format->begin(body, to);
    for (encoded->count = 0; encoded->count < most && !encoded->oversized; encoded->count++) {
        size_t before = body->len;

        format->add(body, to, &events[encoded->count]);

        struct sb_bytes written = {body->data + before, body->len - before};
        bool oversized = format->is_oversized && format->is_oversized(to, written);
        if (encoded->count && (oversized || body->len + SB_BODY_END_MAX > limit)) {
            body->len = before;
            break;
        }
        encoded->oversized = oversized;
    }
    if (format->end)
        format->end(body);
}

/* A receiver may drop a message whose id it has seen, so only the same events have the same. */
static void add_message_id(struct sb_buf *out, const struct sb_event *events, size_t count)
{
    unsigned char digest[SB_HASH_SIZE];
    struct sb_buf ids = {0};
    char text[SB_ID_TEXT];

    for (size_t i = 0; i < count; i++)
        sb_buf_add(&ids, events[i].id, SB_ID_SIZE);
    sb_sha256(ids.data, ids.len, digest);
    sb_buf_free(&ids);
    sb_buf_puts(out, count == 1 ? "" : "batch-");
    sb_buf_puts(out, sb_event_id_format(count == 1 ? events->id : digest, text));
}

static void add_signature(struct sb_buf *out, const char *key_text, struct sb_bytes content)
{
    unsigned char mac[SB_HASH_SIZE];
    struct sb_buf key = {0};

    SB_ASSERT(sb_text_unbase64(&key, sb_bytes_of(key_text)));
    SB_ASSERT(HMAC(EVP_sha256(), key.data, (int)key.len, (const unsigned char *)content.data,
                   content.len, mac, NULL));
    sb_buf_puts(out, " v1,");
    sb_text_base64(out, (struct sb_bytes){(const char *)mac, sizeof mac});
    sb_buf_free(&key);
}

/* As Standard Webhooks has it. A signature for each key lets the receiver change over at leisure.
 */
static void sign(struct sb_encoded_request *encoded, const struct sb_strings *keys,
                 const struct sb_event *events)
{
    int64_t now = sb_wall_time() / SB_SECOND;
    struct sb_buf content = {0};

    add_message_id(&content, events, encoded->count);
    sb_buf_printf(&encoded->headers, "webhook-id: %s%cwebhook-timestamp: %" PRId64 "%c",
                  sb_buf_text(&content), '\0', now, '\0');
    sb_buf_printf(&content, ".%" PRId64 ".", now);
    sb_buf_add(&content, encoded->body.data, encoded->body.len);
    sb_buf_puts(&encoded->headers, "webhook-signature:");
    for (size_t i = 0; i < keys->count; i++)
        add_signature(&encoded->headers, keys->items[i], sb_buf_bytes(&content));
    sb_buf_putc(&encoded->headers, '\0');
    sb_buf_free(&content);
}

static void compress_body(struct sb_encoded_request *encoded, enum sb_compression kind)
{
    struct sb_buf packed = {0};

    sb_compress(&packed, sb_buf_bytes(&encoded->body), kind);
    encoded->body.len = 0;
    sb_buf_add(&encoded->body, packed.data, packed.len);
    sb_buf_free(&packed);
}

void sb_encode_request(struct sb_encoded_request *encoded, const struct sb_subscription *to,
                       const struct sb_event *events, size_t most, size_t limit)
{
    const struct sb_strings *keys = sb_options_signing_keys(to->options);
    enum sb_compression compression = sb_destination_compression(to);

    encoded->headers.len = encoded->body.len = 0;
    encoded->oversized = false;
    sb_format_of(to)->headers(&encoded->headers, to, events);
    for (size_t i = 0; i < to->headers.count; i++)
        sb_buf_add(&encoded->headers, to->headers.items[i], strlen(to->headers.items[i]) + 1);
    add_events(encoded, to, events, most, limit);
    encoded->plain_len = encoded->body.len;
    if (keys->count)
        sign(encoded, keys, events);
    if (compression != SB_UNCOMPRESSED) {
        sb_header_add(&encoded->headers, "Content-Encoding", sb_compression_names[compression]);
        compress_body(encoded, compression);
    }
}

void sb_encoded_request_free(struct sb_encoded_request *encoded)
{
    sb_buf_free(&encoded->headers);
    sb_buf_free(&encoded->body);
}
