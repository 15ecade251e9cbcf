#include "input/http/cloudevent_context.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"
#include "content/escape.h"
#include "event/event.h"

enum { GIVEN_NAME_MAX = 128, KEPT_NAME_MAX = 20 };

/* Where the name is in the index, or would go. */
static size_t position_of(const struct sb_attribute_index *attributes, const char *name)
{
    size_t low = 0, high = attributes->count;

    while (low < high) {
        size_t middle = (low + high) / 2;

        if (strcmp(attributes->text.data + attributes->offsets[middle], name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static const char *find(const struct sb_attribute_index *attributes, const char *name)
{
    size_t position = position_of(attributes, name);
    const char *found =
        position < attributes->count ? attributes->text.data + attributes->offsets[position] : NULL;

    return found && strcmp(found, name) == 0 ? found + strlen(found) + 1 : NULL;
}

static void add(struct sb_attribute_index *attributes, const char *name, struct sb_bytes value)
{
    size_t position = position_of(attributes, name);

    SB_PUSH(attributes->offsets, attributes->count, 0);
    memmove(attributes->offsets + position + 1, attributes->offsets + position,
            (attributes->count - 1 - position) * sizeof *attributes->offsets);
    attributes->offsets[position] = (uint32_t)attributes->text.len;
    sb_attribute_add(&attributes->text, name, value);
}

static void free_index(struct sb_attribute_index *attributes)
{
    sb_buf_free(&attributes->text);
    free(attributes->offsets);
    *attributes = (struct sb_attribute_index){0};
}

const char *sb_cloudevent_context_get(const struct sb_cloudevent_context *context, const char *name)
{
    return find(&context->given, name);
}

enum sb_status sb_cloudevent_context_add(struct sb_cloudevent_context *context,
                                         struct sb_bytes name, struct sb_bytes value,
                                         struct sb_error *err)
{
    char lower[GIVEN_NAME_MAX + 1];
    bool is_name = sb_text_copy(lower, sizeof lower, name) && name.len;

    for (size_t i = 0; is_name && i < name.len; i++) {
        is_name = isalnum((unsigned char)lower[i]);
        lower[i] = (char)tolower((unsigned char)lower[i]);
    }
    if (!is_name)
        return sb_fail(err, SB_INVALID,
                       "\"%s\" cannot name a CloudEvents attribute; use up to %d of a-z and 0-9",
                       lower, GIVEN_NAME_MAX);
    if (sb_cloudevent_context_get(context, lower))
        return sb_fail(err, SB_INVALID, "the attribute \"%s\" is given twice", lower);
    if (!sb_xml_can_carry(value))
        return sb_fail(err, SB_INVALID,
                       "the attribute \"%s\" holds a control character, or is not UTF-8", lower);

    /* The exact limit is applied to what is kept. This one bounds what is gathered. */
    if (context->given.text.len + value.len > 2 * SB_ATTRIBUTES_MAX)
        return sb_fail(err, SB_TOO_LARGE,
                       "an event's attributes are larger than the limit of %d KiB",
                       (int)(SB_ATTRIBUTES_MAX / SB_KIB));
    add(&context->given, lower, value);
    return SB_OK;
}

static enum sb_status check_required(const struct sb_cloudevent_context *context,
                                     const char *prefix, struct sb_error *err)
{
    static const char *const required[] = {"specversion", "id", "source", "type"};
    const char *version = sb_cloudevent_context_get(context, "specversion");
    struct sb_buf missing = {0};

    if (version && version[0] && strcmp(version, "1.0") != 0)
        return sb_fail(err, SB_INVALID, "%sspecversion is \"%.20s\"; send CloudEvents 1.0", prefix,
                       version);
    for (size_t i = 0; i < SB_COUNT(required); i++) {
        const char *value = sb_cloudevent_context_get(context, required[i]);

        if (!value || !value[0])
            sb_buf_printf(&missing, "%s%s%s", missing.len ? ", " : "", prefix, required[i]);
    }
    if (missing.len == 0)
        return SB_OK;
    sb_error_set(err, SB_INVALID, "the CloudEvent lacks %s", sb_buf_text(&missing));
    sb_buf_free(&missing);
    return SB_INVALID;
}

static enum sb_status keep(struct sb_cloudevent_context *context, const char *name,
                           const char *value, struct sb_error *err)
{
    char kept[KEPT_NAME_MAX + 1];

    sb_text_copy(kept, sizeof kept, sb_bytes_of(name));
    if (!sb_attribute_name_is_free(kept)) {
        snprintf(kept, sizeof kept, "ce%.*s", KEPT_NAME_MAX - 2, name);
        if (isalpha((unsigned char)name[0]) && sb_cloudevent_context_get(context, kept))
            return SB_OK;
    }
    if (find(&context->attributes, kept))
        return sb_fail(err, SB_INVALID,
                       "the attribute \"%s\" and another would both be kept as \"%s\"; rename one",
                       name, kept);
    add(&context->attributes, kept, sb_bytes_of(value));
    return SB_OK;
}

enum sb_status sb_cloudevent_context_finish(struct sb_cloudevent_context *context,
                                            const char *prefix, struct sb_error *err)
{
    struct sb_bytes rest = sb_buf_bytes(&context->given.text);
    const char *name = NULL, *value = NULL;

    SB_TRY(check_required(context, prefix, err));
    while (sb_attribute_next(&rest, &name, &value))
        if (strcmp(name, "specversion") != 0)
            SB_TRY(keep(context, name, value, err));
    return SB_OK;
}

void sb_cloudevent_context_free(struct sb_cloudevent_context *context)
{
    free_index(&context->given);
    free_index(&context->attributes);
}
