/* status.c - the operation that reports on the whole node. */
#include <stdlib.h>

#include "api/oidc/sign_on.h"
#include "api/platform/bus_report.h"
#include "api/platform/node_status.h"
#include "api/platform/operations.h"
#include "api/platform/service_status.h"
#include "api/platform/support.h"
#include "api/platform/values.h"
#include "api/token_expiry.h"
#include "base/clock.h"
#include "tree/messages.h"

enum sb_status sb_op_report(struct sb_call *call, const void *request, struct sb_error *err)
{
    sb_call_ask_report(call, 0);
    return SB_OK;
}

static bool is_short_of_space(const struct sb_topic_report *topic)
{
    return topic->refused || topic->used >= topic->quota / 5 * 4;
}

static struct sb__TierStatus describe_tier(struct sb_codec *codec, const struct sb_report *report,
                                           int tier)
{
    const char *error = report->tiers[tier].error;

    return (struct sb__TierStatus){.Tier = sb_value_text(codec, sb_tier_names[tier]),
                                   .Available = sb_value_boolean(report->tiers[tier].available),
                                   .Error = sb_value_optional(codec, error),
                                   .Events = (int64_t)report->tiers[tier].events,
                                   .Bytes = (int64_t)report->tiers[tier].bytes};
}

static void describe_links(const struct sb_call *call, struct sb__StatusResult *out)
{
    struct sb_tree *tree = call->api->setup.tree;
    const struct sb_report *report = sb_call_report(call);

    SB_VALUE_NEW(call->codec, out->Link, report->link_count);
    for (size_t i = 0; i < report->link_count; i++) {
        struct sb_subscription_report *link = &report->links[i];
        struct sb_contact contact = sb_tree_complete_report(tree, link);
        struct sb_link_counters counts = sb_tree_link_counters(tree, link->id);
        struct sb__Crossings *crossed = sb_codec_alloc(call->codec, 1, sizeof *crossed);
        struct sb__Custody *custody = sb_codec_alloc(call->codec, 1, sizeof *custody);

        *custody =
            (struct sb__Custody){(int64_t)link->counters.unconfirmed,
                                 (int64_t)link->counters.resent, (int64_t)link->counters.evicted};
        *crossed = (struct sb__Crossings){(int64_t)counts.sent, (int64_t)counts.received,
                                          (int64_t)counts.repeated};
        out->Link[out->__sizeLink++] =
            (struct sb__LinkStatus){sb_value_contact(call->codec, contact),
                                    sb_value_subscription_status(call->codec, link),
                                    (int64_t)link->counters.sent_bytes,
                                    crossed,
                                    custody,
                                    sb_flag_write(contact.is_fallback)};
    }
}

static struct sb__Share describe_share(struct sb_codec *codec, const struct sb_share_report *share)
{
    return (struct sb__Share){.Tier = sb_value_text(codec, sb_tier_names[share->tier]),
                              .Topic = sb_value_optional(codec, share->topic),
                              .Priority = sb_value_optional(
                                  codec, share->topic[0] ? sb_priority_names[share->priority] : ""),
                              .Share = (int64_t)share->share,
                              .Used = (int64_t)share->used,
                              .Arriving = (int64_t)share->arriving,
                              .BacklogBytes = (int64_t)share->backlog,
                              .OldestSeconds = share->age / SB_SECOND};
}

static struct sb__Meter describe_meter(struct sb_codec *codec, const struct sb_meter_report *meter)
{
    struct sb__Meter out = {.Link = sb_value_optional(codec, meter->link),
                            .Budget = (int64_t)meter->budget,
                            .Used = (int64_t)meter->used,
                            .Cause = sb_value_text(codec, sb_cause_names[meter->cause]),
                            .Reason = sb_value_text(codec, meter->reason),
                            .DividedSecondsAgo = meter->since_division / SB_SECOND};

    SB_VALUE_NEW(codec, out.Divisions, SB_CAUSES);
    for (int cause = 0; cause < SB_CAUSES; cause++)
        out.Divisions[out.__sizeDivisions++] = (struct sb__Divisions){
            sb_value_text(codec, sb_cause_names[cause]), (int64_t)meter->divisions[cause]};
    SB_VALUE_NEW(codec, out.TierShare, SB_TIERS);
    for (int tier = 0; tier < SB_TIERS; tier++)
        out.TierShare[out.__sizeTierShare++] = describe_share(codec, &meter->tiers[tier]);
    SB_VALUE_NEW(codec, out.ChannelShare, meter->channel_count);
    for (size_t i = 0; i < meter->channel_count; i++)
        out.ChannelShare[out.__sizeChannelShare++] = describe_share(codec, &meter->channels[i]);
    return out;
}

struct inputs {
    struct sb_codec *codec;
    struct sb__InletStatus *items;
    size_t count;
};

static void add_input(void *arg, const struct sb_input_status *input)
{
    struct inputs *inputs = arg;

    SB_PUSH(inputs->items, inputs->count, sb_value_input_status(inputs->codec, input));
}

static void describe_inputs(const struct sb_call *call, struct sb__StatusResult *out)
{
    const struct sb_api_setup *setup = &call->api->setup;
    struct inputs inputs = {.codec = call->codec};

    if (setup->inputs)
        setup->inputs(setup->inputs_arg, add_input, &inputs);
    SB_VALUE_NEW(call->codec, out->Inlet, inputs.count);
    for (size_t i = 0; i < inputs.count; i++)
        out->Inlet[out->__sizeInlet++] = inputs.items[i];
    free(inputs.items);
}

struct expiries {
    struct sb_codec *codec;
    struct sb__CertificateStatus *items;
    size_t count;
};

static void add_expiry(void *arg, const struct sb_expiry *expiry)
{
    struct expiries *expiries = arg;
    struct sb_codec *codec = expiries->codec;
    char until[SB_TIME_TEXT];

    SB_PUSH(expiries->items, expiries->count,
            (struct sb__CertificateStatus){
                .File = sb_value_text(codec, expiry->file),
                .Name = sb_value_text(codec, expiry->name),
                .Expires = sb_value_text(codec, sb_time_format(expiry->term.until, until)),
                .State = sb_value_text(
                    codec, sb_term_state_names[sb_term_state(expiry->term, sb_wall_time())])});
}

static void describe_certificates(const struct sb_call *call, struct sb__StatusResult *out)
{
    const struct sb_api_setup *setup = &call->api->setup;
    struct expiries expiries = {.codec = call->codec};

    setup->expiries(setup->expiries_arg, add_expiry, &expiries);
    SB_VALUE_NEW(call->codec, out->Certificate, expiries.count);
    for (size_t i = 0; i < expiries.count; i++)
        out->Certificate[out->__sizeCertificate++] = expiries.items[i];
    free(expiries.items);
}

struct token_warnings {
    struct sb_codec *codec;
    struct sb__TokenStatus *items;
    size_t count;
};

static void add_token_warning(void *arg, const struct sb_token_expiry *expiry)
{
    struct token_warnings *warnings = arg;
    struct sb_codec *codec = warnings->codec;
    char time[SB_TIME_TEXT];

    if (expiry->state == SB_TERM_VALID)
        return;
    SB_PUSH(warnings->items, warnings->count,
            (struct sb__TokenStatus){
                .Entity = sb_value_text(codec, sb_kind_names[expiry->holder->kind]),
                .Name = sb_value_text(codec, expiry->holder->name),
                .Expires = sb_value_text(codec, sb_time_format(expiry->expires, time)),
                .State = sb_value_text(codec, sb_term_state_names[expiry->state])});
}

static void describe_tokens(const struct sb_call *call, struct sb__StatusResult *out)
{
    struct token_warnings warnings = {.codec = call->codec};

    sb_token_expiries_visit(call->api, add_token_warning, &warnings);
    SB_VALUE_NEW(call->codec, out->TokenStatus, warnings.count);
    for (size_t i = 0; i < warnings.count; i++)
        out->TokenStatus[out->__sizeTokenStatus++] = warnings.items[i];
    free(warnings.items);
}

static void describe_renewal(const struct sb_call *call, struct sb__StatusResult *out)
{
    const struct sb_renewal_status *renewal = call->api->setup.renewal;
    char time[SB_TIME_TEXT];

    if (!renewal)
        return;
    SB_VALUE_NEW(call->codec, out->Renewal, 1);
    out->Renewal->Last = sb_value_text(call->codec, sb_time_format(renewal->renewed_at, time));
    out->Renewal->Due = sb_value_text(call->codec, sb_time_format(renewal->due_at, time));
    out->Renewal->Error = sb_value_optional(call->codec, renewal->error.text);
}

static void describe_sign_on(const struct sb_call *call, struct sb__StatusResult *out)
{
    struct sb_sign_on_status sign_on = sb_sign_on_status(call->api->sign_on);

    if (!sign_on.issuer)
        return;
    SB_VALUE_NEW(call->codec, out->SignOn, 1);
    out->SignOn->Issuer = sb_value_text(call->codec, sign_on.issuer);
    out->SignOn->Sessions = (int64_t)sign_on.sessions;
    out->SignOn->Error = sign_on.error ? sb_value_text(call->codec, sign_on.error) : NULL;
}

static void describe_table(const struct sb_call *call, struct sb__StatusResult *out)
{
    const struct sb_live_values *values = &call->api->setup.settings;
    struct sb_entities all = sb_table_living(call->change.table);
    struct sb_strings settings = {0};
    struct sb_buf name = {0};

    SB_VALUE_NEW(call->codec, out->Orphan, all.count);
    for (size_t i = 0; i < all.count; i++) {
        if (!all.items[i]->orphan)
            continue;
        name.len = 0;
        sb_buf_printf(&name, "%s %s", sb_entity_kind_name(all.items[i]), all.items[i]->name);
        out->Orphan[out->__sizeOrphan++] = sb_value_text(call->codec, name.data);
    }
    values->list(values->arg, &settings);
    out->Setting = sb_value_list(call->codec, &settings, &out->__sizeSetting);
    sb_strings_free(&settings);
    sb_buf_free(&name);
    sb_entities_free(&all);
}

enum sb_status sb_reply_status(struct sb_call *call, void *response, struct sb_error *err)
{
    struct sb__StatusResult *out = response;
    const struct sb_report *report = sb_call_report(call);
    struct sb_codec *codec = call->codec;

    out->Version = sb_value_text(codec, PACKAGE_VERSION);
    out->Database = sb_value_text(codec, call->api->setup.database);
    out->UptimeSeconds = (sb_steady_time() - call->api->started) / SB_SECOND;
    out->Stamp = sb_value_stamp(codec, sb_live_stamp(call->api->setup.live));
    out->DiskUsedBytes = (int64_t)report->disk_used;
    out->DiskLimitBytes = (int64_t)SB_MIN(report->disk_limit, (uint64_t)INT64_MAX);

    SB_VALUE_NEW(codec, out->Tier, SB_TIERS);
    for (int tier = 0; tier < SB_TIERS; tier++)
        out->Tier[out->__sizeTier++] = describe_tier(codec, report, tier);

    SB_VALUE_NEW(codec, out->Topic, report->topic_count);
    for (size_t i = 0; i < report->topic_count; i++)
        if (call->operation->signature != &sb_GetSummary || is_short_of_space(&report->topics[i]))
            out->Topic[out->__sizeTopic++] = *sb_value_topic_status(codec, &report->topics[i]);

    SB_VALUE_NEW(codec, out->Subscription, report->subscription_count);
    for (size_t i = 0; i < report->subscription_count; i++)
        out->Subscription[out->__sizeSubscription++] =
            *sb_value_subscription_status(codec, &report->subscriptions[i]);

    SB_VALUE_NEW(codec, out->Meter, report->meter_count);
    for (size_t i = 0; i < report->meter_count; i++)
        out->Meter[out->__sizeMeter++] = describe_meter(codec, &report->meters[i]);
    describe_inputs(call, out);
    sb_describe_services(call, out);
    describe_certificates(call, out);
    describe_tokens(call, out);
    describe_renewal(call, out);
    describe_sign_on(call, out);
    describe_links(call, out);
    describe_table(call, out);
    sb_support_describe_node(call, out);
    if (call->operation->signature != &sb_GetSummary)
        out->Problem = sb_describe_own_problems(call, &out->__sizeProblem);
    return SB_OK;
}
