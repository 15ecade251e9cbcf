#include "api/platform/preview.h"

#include <stdlib.h>

#include "base/alloc.h"

void sb_preview_begin(struct sb_preview *preview, const struct sb_explain_request *request)
{
    *preview = (struct sb_preview){request, sb_explain_dry_run(request)};
}

void sb_preview_free(struct sb_preview *preview)
{
    SB_MAP_EACH (entry, &preview->rules) {
        struct sb_previewed_rule *previewed = sb_map_value(entry);

        sb_rule_throttle_unref(previewed->throttle);
        free(previewed);
    }
    sb_map_free(&preview->rules);
    sb_buf_free(&preview->attributes);
    sb_dry_run_free(&preview->run);
}

static struct sb_previewed_rule *rule_of(struct sb_preview *preview,
                                         const struct sb_rule_step *step)
{
    uintptr_t key = (uintptr_t)step->rule;
    struct sb_previewed_rule *previewed = sb_map_get(&preview->rules, &key, sizeof key);

    if (previewed)
        return previewed;
    previewed = SB_NEW(struct sb_previewed_rule);
    previewed->topic = preview->run.topics.items[step->topic]->name;
    previewed->rule = step->rule;
    if (step->rule->throttle)
        previewed->throttle =
            sb_rule_throttle_new(step->rule->actions->rate, &preview->throttle_memory);
    sb_map_put(&preview->rules, &key, sizeof key, previewed);
    return previewed;
}

enum sb_fate sb_preview_event(struct sb_preview *preview, struct sb_event *event,
                              struct sb_error *refusal)
{
    const struct sb_pipeline *pipeline = &preview->run.pipeline;
    size_t published_bytes = event->payload.len;
    enum sb_fate fate = SB_FATE_STORED;

    if (sb_explain_rules(preview->request, &preview->run, event, refusal) != SB_OK)
        return SB_FATE_REFUSED;
    for (size_t i = 0; i < pipeline->step_count; i++) {
        const struct sb_rule_step *step = &pipeline->steps[i];
        struct sb_previewed_rule *previewed = rule_of(preview, step);
        bool is_repeat =
            step->throttles && !pipeline->dropped && fate == SB_FATE_STORED &&
            sb_rule_throttle_judge(previewed->throttle, step->key, event, SB_THROTTLE_DECIDES, 0)
                .is_repeat;
        bool holds_back = is_repeat && !step->rule->mark_repeats;

        if (is_repeat && !holds_back)
            sb_rule_throttle_mark(event, &preview->attributes);
        previewed->counts[SB_RULE_MATCHES] += step->matches == SB_YES;
        previewed->counts[SB_RULE_FAILURES] += step->failed;
        if (step->drops || holds_back) {
            previewed->counts[SB_RULE_DISCARDED]++;
            previewed->counts[SB_RULE_BYTES_SAVED] += published_bytes;
            fate = holds_back ? SB_FATE_THROTTLED : SB_FATE_DROPPED;
        }
    }
    return fate;
}
