#include "tree/link/bundle.h"

#include <string.h>

#include "base/alloc.h"

enum { LENGTH_SIZE = 4, INDEX_SIZE = 4 };

/* No packet starts with a NUL, nor does the text that a pull may hold in place of an
 * acknowledgement. */
static const char magic[4] = {'\0', 'S', 'B', 'B'};

static struct sb_bytes take(struct sb_bytes *rest, size_t len)
{
    struct sb_bytes front = {rest->data, len};

    *rest = (struct sb_bytes){rest->data + len, rest->len - len};
    return front;
}

/* Takes a count, and then so many units. */
static bool take_counted(struct sb_bytes *rest, size_t unit, struct sb_bytes *out)
{
    if (rest->len < LENGTH_SIZE)
        return false;

    size_t count = sb_get32(take(rest, LENGTH_SIZE).data);
    if (count > rest->len / unit)
        return false;
    *out = take(rest, count * unit);
    return true;
}

void sb_bundle_begin(struct sb_buf *out)
{
    sb_buf_add(out, magic, sizeof magic);
}

size_t sb_bundle_begin_item(struct sb_buf *out)
{
    sb_buf_zeros(out, LENGTH_SIZE);
    return out->len;
}

void sb_bundle_end_item(struct sb_buf *out, size_t start)
{
    sb_put32(out->data + start - LENGTH_SIZE, (uint32_t)(out->len - start));
}

bool sb_is_bundle(struct sb_bytes wire)
{
    return wire.len >= sizeof magic && memcmp(wire.data, magic, sizeof magic) == 0;
}

enum sb_status sb_bundle_read(struct sb_bytes wire, struct sb_bytes items[SB_BUNDLE_PACKETS_MAX],
                              size_t *count, struct sb_error *err)
{
    if (!sb_is_bundle(wire))
        return sb_fail(err, SB_INVALID, "this is not a bundle");
    take(&wire, sizeof magic);
    for (*count = 0; wire.len || *count < 2; ++*count) {
        if (*count == SB_BUNDLE_PACKETS_MAX)
            return sb_fail(err, SB_INVALID, "the bundle has more than %d packets",
                           SB_BUNDLE_PACKETS_MAX);
        if (!take_counted(&wire, 1, &items[*count]))
            return sb_fail(err, SB_INVALID, "the bundle is malformed");
    }
    return SB_OK;
}

void sb_packet_ack_write(struct sb_packet_ack ack, bool in_bundle, struct sb_buf *out)
{
    SB_ASSERT(in_bundle || ack.stored);
    if (in_bundle)
        sb_buf_putc(out, (char)ack.stored);
    sb_put32(sb_buf_zeros(out, LENGTH_SIZE), (uint32_t)(ack.refused.len / INDEX_SIZE));
    sb_buf_add(out, ack.refused.data, ack.refused.len);
    sb_buf_add(out, ack.reason.data, ack.reason.len);
}

bool sb_packet_ack_read(struct sb_bytes wire, bool in_bundle, struct sb_packet_ack *out)
{
    if (wire.len == 0)
        return false;
    out->stored = !in_bundle || take(&wire, 1).data[0] == 1;
    if (!take_counted(&wire, INDEX_SIZE, &out->refused))
        return false;
    out->reason = wire;
    return true;
}
