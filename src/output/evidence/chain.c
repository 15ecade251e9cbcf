#include "output/evidence/chain.h"

#include <jansson.h>
#include <stdlib.h>

#include "base/text.h"

enum { FORMAT_VERSION = 1 };

static const char *const action_names[] = {"written", "found", "deleted", "announced", NULL};

static void add_text(struct sb_buf *line, const char *name, const char *text)
{
    sb_buf_printf(line, ",\"%s\":", name);
    sb_text_quote(line, sb_bytes_of(text));
}

void sb_chain_sign(struct sb_chain_entry *entry, struct sb_signer signer, struct sb_buf *manifest)
{
    struct sb_buf line = {0};
    char time[SB_TIME_TEXT];

    sb_text_copy(entry->node, sizeof entry->node, sb_bytes_of(signer.node));
    sb_buf_printf(&line, "{\"signalbox_manifest\":%d,\"number\":%" PRIu64, FORMAT_VERSION,
                  entry->previous.number + 1);
    add_text(&line, "previous", entry->previous.sha256);
    add_text(&line, "time", sb_time_format(entry->time, time));
    add_text(&line, "node", entry->node);
    add_text(&line, "location", entry->location);
    add_text(&line, "action", action_names[entry->action]);
    add_text(&line, "file", entry->file);
    add_text(&line, "sha256", entry->digest.sha256);
    sb_buf_printf(&line, ",\"size\":%" PRIu64 "}\n", entry->digest.size);

    sb_buf_add(manifest, line.data, line.len);
    sb_signing_key_sign(signer.key, sb_buf_bytes(&line), manifest);
    sb_buf_putc(manifest, '\n');
    sb_buf_free(&line);
}

static bool copy_text(char *out, size_t size, const json_t *object, const char *name)
{
    const char *text = json_string_value(json_object_get(object, name));

    return text && sb_text_copy(out, size, sb_bytes_of(text));
}

static bool unpack(json_t *object, struct sb_chain_entry *out)
{
    json_int_t version = 0, number = 0, size = 0;
    const char *time = NULL, *action = NULL;
    struct sb_error ignored;
    int chosen = 0;

    if (json_unpack(object, "{sI sI sI ss ss}", "signalbox_manifest", &version, "number", &number,
                    "size", &size, "time", &time, "action", &action) != 0 ||
        version != FORMAT_VERSION ||
        sb_text_choose("action", action, action_names, &chosen, &ignored) != SB_OK)
        return false;
    out->previous.number = (uint64_t)number - 1;
    out->digest.size = (uint64_t)size;
    out->action = (enum sb_chain_action)chosen;
    return sb_moment_parse(time, 0, &out->time, &ignored) == SB_OK &&
           copy_text(out->previous.sha256, sizeof out->previous.sha256, object, "previous") &&
           copy_text(out->node, sizeof out->node, object, "node") &&
           copy_text(out->location, sizeof out->location, object, "location") &&
           copy_text(out->file, sizeof out->file, object, "file") &&
           copy_text(out->digest.sha256, sizeof out->digest.sha256, object, "sha256");
}

enum sb_status sb_chain_read(struct sb_bytes manifest, const struct sb_signing_key *key,
                             struct sb_chain_entry *out, struct sb_error *err)
{
    const char *end = memchr(manifest.data, '\n', manifest.len);
    const struct sb_bytes line = {manifest.data, end ? (size_t)(end + 1 - manifest.data) : 0};

    if (!end || line.len == manifest.len || manifest.data[manifest.len - 1] != '\n' ||
        !sb_signing_key_verify(key, line, (struct sb_bytes){end + 1, manifest.len - line.len - 1}))
        return sb_fail(err, SB_CORRUPT, "its signature is wrong");

    json_t *object = json_loadb(line.data, line.len, 0, NULL);
    bool is_known = object && unpack(object, out);

    json_decref(object);
    return is_known ? SB_OK : sb_fail(err, SB_UNSUPPORTED, "it is from a newer Signalbox");
}

bool sb_chain_announces_open(const struct sb_chain_entry *entry, const char *file)
{
    return entry->action == SB_CHAIN_ANNOUNCED && !entry->digest.sha256[0] &&
           strcmp(entry->file, file) == 0;
}

struct sb_chain_head sb_chain_head_at(uint64_t number, struct sb_bytes manifest)
{
    const struct sb_digest digest = sb_digest_of(manifest);
    struct sb_chain_head head = {.number = number};

    memcpy(head.sha256, digest.sha256, sizeof head.sha256);
    return head;
}

uint64_t sb_chain_number_of(const char *name)
{
    uint64_t number = strtoull(name, NULL, 10);
    char expected[SB_CHAIN_NAME_TEXT];

    snprintf(expected, sizeof expected, SB_CHAIN_FILE_FORMAT, number);
    return strcmp(name, expected) == 0 ? number : 0;
}
