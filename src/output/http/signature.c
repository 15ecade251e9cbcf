#include "output/http/signature.h"

#include <inttypes.h>
#include <openssl/hmac.h>

#include "base/clock.h"
#include "base/text.h"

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

void sb_webhook_sign(struct sb_encoded_request *encoded, const struct sb_strings *keys,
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
