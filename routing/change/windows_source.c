/* windows_source.c - checks the settings of a source that is a Windows subscription. */
#include "content/escape.h"
#include "content/xml/xml.h"
#include "routing/change/steps.h"

static enum sb_status visit_query(void *selects, struct sb_xml *xml,
                                  const struct sb_xml_element *element, struct sb_error *err)
{
    if (element->depth == 0 && strcmp(element->name, "QueryList") != 0)
        return sb_fail(
            err, SB_INVALID,
            "it must be a QueryList element, as on the XML tab of Event Viewer's filter");
    *(bool *)selects |= element->depth == 2 && strcmp(element->name, "Select") == 0;
    return SB_OK;
}

static enum sb_status check_query(const char *query, struct sb_error *err)
{
    bool selects = false;

    if (sb_xml_parse(sb_bytes_of(query), &(struct sb_xml_handler){visit_query, .arg = &selects},
                     err) != SB_OK)
        return sb_error_wrap(err, "query");
    return selects ? SB_OK : sb_fail(err, SB_INVALID, "query: it has no Query with a Select");
}

static enum sb_status check_list(const char *what, const struct sb_strings *list, size_t most,
                                 const char *forbidden, struct sb_error *err)
{
    if (list->count > most)
        return sb_fail(err, SB_INVALID, "%s: there may be at most %zu", what, most);
    for (size_t i = 0; i < list->count; i++) {
        struct sb_bytes item = sb_bytes_of(list->items[i]);

        if (item.len == 0 || item.len > SB_WINDOWS_NAME_MAX || !sb_xml_can_carry(item) ||
            strpbrk(item.data, forbidden))
            return sb_fail(err, SB_INVALID,
                           "%s: \"%.100s\" must be text of 1 to %d bytes, with none of %s", what,
                           item.data, SB_WINDOWS_NAME_MAX, forbidden);
    }
    return SB_OK;
}

static enum sb_status need_defaults(const struct sb_entity *entity, struct sb_error *err)
{
    for (const struct sb_field *field = sb_fields_of(SB_SOURCE); field->name; field++) {
        if (!field->schemes || strcmp(field->schemes, SB_WEF_URL) != 0)
            continue;

        json_t *value = sb_field_get(field, entity), *fallback = sb_field_plain_default(field);
        bool is_set = value && !json_equal(value, fallback);

        json_decref(value);
        json_decref(fallback);
        if (is_set)
            return sb_fail_field(err, sb_field_element(field).text, SB_INVALID,
                                 "%s is only for a source whose URL is wef", field->name);
    }
    return SB_OK;
}

enum sb_status sb_change_check_windows(struct sb_change *change, const struct sb_entity *entity,
                                       const json_t *request, struct sb_error *err)
{
    const struct sb_producer *producer = &entity->source.producer;
    const struct sb_windows_subscription *windows = &producer->windows;
    char *const *texts = producer->texts;

    if (!sb_url_has_scheme(texts[SB_PRODUCER_URL], SB_WEF_URL))
        return texts[SB_PRODUCER_URL] ? need_defaults(entity, err) : SB_OK;
    if (texts[SB_PRODUCER_USERNAME] || texts[SB_PRODUCER_TOPICS] || texts[SB_PRODUCER_CALLBACK] ||
        producer->mode != SB_BY_PULL)
        return sb_fail(err, SB_INVALID,
                       "a source for Windows has no username, expression, callback or mode");
    if (texts[SB_PRODUCER_QUERY] && windows->channels.count)
        return sb_fail(err, SB_INVALID,
                       "a source has channels or a query, and not both; to remove one, give "
                       "--channels '' or --query-file ''");
    if (texts[SB_PRODUCER_QUERY])
        SB_TRY_FIELD(err, "Query", check_query(texts[SB_PRODUCER_QUERY], err));
    SB_TRY_FIELD(err, "Channels",
                 check_list("channels", &windows->channels, SB_WINDOWS_CHANNELS_MAX, "\"<>&", err));
    SB_TRY_FIELD(err, "Machines",
                 check_list("machines", &windows->machines, SB_WINDOWS_PATTERNS_MAX, "\",", err));
    if (!windows->reads_existing && sb_change_look_up(change, SB_SOURCE, entity->name) &&
        (json_object_get(request, "channels") || json_object_get(request, "query")))
        sb_change_hint(change,
                       "a machine that has a bookmark sends all the existing events of a channel "
                       "that is added; to avoid that, create another source for the channel");
    return SB_OK;
}
