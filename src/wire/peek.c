/* peek.c - which operation an envelope holds, for much less than a parser costs.
 *
 * It reads no further than the start of the Body's element. Whoever is given the message parses it
 * properly, so a wrong guess about malformed XML changes only who refuses it.
 */
#include "base/text.h"
#include "wire/envelope.h"

static const char *find(const char *from, const char *end, const char *text)
{
    return memmem(from, (size_t)(end - from), text, strlen(text));
}

/* The '>' that ends a tag, or NULL. A quoted value may hold others. */
static const char *tag_end(const char *at, const char *end)
{
    for (; at < end && *at != '>'; at++) {
        if (*at == '"' || *at == '\'')
            at = memchr(at + 1, *at, (size_t)(end - at - 1));
        if (!at)
            return NULL;
    }
    return at < end ? at : NULL;
}

static struct sb_bytes local_name(const char *name, const char *end)
{
    const char *at = name;

    for (; at < end && (unsigned char)*at > ' ' && *at != '/' && *at != '>'; at++)
        if (*at == ':')
            name = at + 1;
    return (struct sb_bytes){name, (size_t)(at - name)};
}

struct sb_bytes sb_envelope_peek(struct sb_bytes message)
{
    const char *at = message.data, *end = at + message.len;
    bool in_body = false;
    long depth = 0;

    while (at && (at = memchr(at, '<', (size_t)(end - at))) && end - ++at > 1) {
        if (*at == '?') {
            at = find(at, end, "?>");
        } else if (*at == '!') {
            at = find(at, end, at[1] == '[' ? "]]>" : "-->");
        } else if (*at == '/') {
            depth--;
        } else if (in_body) {
            return local_name(at, end);
        } else {
            in_body = depth == 1 && sb_text_equals(local_name(at, end), "Body");
            at = tag_end(at, end);
            depth += at && at[-1] != '/';
        }
    }
    return sb_bytes_of("");
}
