#include "input/source/source.h"

#include <strings.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/notice.h"
#include "base/text.h"
#include "content/mask/quotation.h"
#include "routing/match/path.h"
#include "routing/model/subchannel.h"

static bool takes_url(const struct sb_input_descriptor *input, const char *url)
{
    if (!url || !input->schemes)
        return !url && !input->schemes;

    size_t len = strcspn(url, ":");
    for (const struct sb_input_scheme *scheme = input->schemes; scheme->name; scheme++)
        if (strlen(scheme->name) == len && strncasecmp(scheme->name, url, len) == 0)
            return true;
    return false;
}

const struct sb_source_ops *sb_source_ops_for(const char *url)
{
    for (SB_EACH_INPUT(input))
        if (input->source && takes_url(input, url))
            return input->source;
    return NULL;
}

enum sb_status sb_source_check_url(const char *url, struct sb_error *err)
{
    const struct sb_source_ops *ops = sb_source_ops_for(url);
    struct sb_buf schemes = {0};

    if (ops)
        return ops->check ? ops->check(url, err) : SB_OK;
    for (SB_EACH_INPUT(input))
        for (size_t i = 0; input->source && input->schemes && input->schemes[i].name; i++)
            sb_buf_printf(&schemes, "%s%s%s", schemes.len ? " or " : "", input->schemes[i].name,
                          input->schemes[i].is_whole_url ? "" : "://");
    sb_error_set(err, SB_INVALID, "the URL must start with %s", sb_buf_text(&schemes));
    sb_buf_free(&schemes);
    return SB_INVALID;
}

const struct sb_entity *sb_source_publisher(struct sb_live *live, const struct sb_entity *source,
                                            struct sb_error *err)
{
    const struct sb_entity *principal =
        sb_table_find(sb_live_table(live), SB_PRINCIPAL, source->source.publisher);

    if (!principal)
        sb_error_set(err, SB_FORBIDDEN, "source \"%s\" publishes as \"%s\", who does not exist",
                     source->name, source->source.publisher);
    return principal;
}

void sb_source_set_error(struct sb_running_source *source, const char *text)
{
    sb_text_summary(source->error, sizeof source->error, sb_bytes_of(text));
}

void sb_source_count(struct sb_running_source *source, const struct sb_source_counts *counts)
{
    const char *name = source->entity->name;

    source->accepted += counts->accepted;
    if (counts->accepted)
        source->last_event = sb_wall_time();
    if (counts->why_malformed.status != SB_OK) {
        struct sb_error why = counts->why_malformed;

        sb_drop_quotation(why.text);
        sb_error_wrap(&why, "a malformed message is kept as text");
        sb_source_set_error(source, why.text);
        if (!source->has_logged_malformed)
            sb_log(SB_WARNING, "source \"%s\": %s", name, source->error);
        source->has_logged_malformed = true;
    }
    if (counts->dropped) {
        sb_source_set_error(source, counts->why_dropped.text);
        if (source->dropped == 0)
            sb_log(SB_WARNING, "source \"%s\" is dropping events: %s", name, source->error);
        source->dropped += counts->dropped;
    }
}

const char *sb_source_state(const struct sb_running_source *source)
{
    return source->ops->status ? source->ops->status(source) : "healthy";
}

void sb_source_report_state(struct sb_running_source *source)
{
    const char *state = sb_source_state(source), *name = source->entity->name;
    bool healthy = strcmp(state, "healthy") == 0;
    char topic[SB_NAME_MAX + 1];

    if (strcmp(state, source->reported_state) == 0)
        return;
    source->reported_state = state;
    if (healthy)
        sb_log(SB_INFO, "source \"%s\" is taking events", name);
    else
        sb_log(SB_WARNING, "source \"%s\" is %s: %s", name, state, source->error);
    sb_text_copy(topic, sizeof topic, sb_path_topic(source->entity->source.path));
    sb_notice_post(SB_STATUS_TOPIC, topic,
                   json_pack("{ss ss ss ss*}", "kind", "source", "name", name, "state", state,
                             "error", healthy ? NULL : source->error));
}
