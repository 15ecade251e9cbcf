#include "api/platform/values.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"
#include "content/escape.h"
#include "content/event_fields_json.h"
#include "output/format/cloudevent.h"
#include "routing/model/field.h"

char *sb_value_text(struct sb_codec *codec, const char *text)
{
    struct sb_buf printable = {0};

    sb_text_printable(&printable, sb_bytes_of(text));

    char *copy = sb_codec_text(codec, sb_buf_bytes(&printable));
    sb_buf_free(&printable);
    return copy;
}

char **sb_value_list(struct sb_codec *codec, const struct sb_strings *strings, int *count)
{
    char **items = sb_codec_alloc(codec, strings->count, sizeof *items);

    for (size_t i = 0; i < strings->count; i++)
        items[i] = sb_value_text(codec, strings->items[i]);
    *count = (int)strings->count;
    return items;
}

char *sb_value_id(struct sb_codec *codec, uint64_t id)
{
    char digits[17];

    snprintf(digits, sizeof digits, "%016" PRIx64, id);
    return sb_codec_text(codec, sb_bytes_of(digits));
}

struct sb__Stamp *sb_value_stamp(struct sb_codec *codec, struct sb_stamp stamp)
{
    struct sb__Stamp *out = sb_codec_alloc(codec, 1, sizeof *out);

    out->Epoch = sb_value_id(codec, stamp.epoch);
    out->Counter = (int64_t)stamp.counter;
    return out;
}

json_t *sb_value_fields(const void *request)
{
    return *(json_t *const *)request;
}

json_t *sb_value_entity(struct sb_codec *codec, const struct sb_entity *entity)
{
    return sb_codec_keep(codec, sb_fields_view(sb_fields_of(entity->kind), entity));
}

struct sb__RuleStatus sb_value_rule_status(struct sb_codec *codec, const char *topic,
                                           const char *name,
                                           const uint64_t counts[SB_RULE_COUNTERS])
{
    return (struct sb__RuleStatus){.Topic = sb_value_text(codec, topic),
                                   .Name = sb_value_text(codec, name),
                                   .Matches = (int64_t)counts[SB_RULE_MATCHES],
                                   .Failures = (int64_t)counts[SB_RULE_FAILURES],
                                   .Discarded = (int64_t)counts[SB_RULE_DISCARDED],
                                   .BytesSaved = (int64_t)counts[SB_RULE_BYTES_SAVED]};
}

/* An optional element, which is left out while it is 0. */
static int64_t *unless_zero(struct sb_codec *codec, uint64_t count)
{
    int64_t *out = count ? sb_codec_alloc(codec, 1, sizeof *out) : NULL;

    if (out)
        *out = (int64_t)count;
    return out;
}

struct sb__TopicStatus *sb_value_topic_status(struct sb_codec *codec,
                                              const struct sb_topic_report *report)
{
    struct sb__TopicStatus *out = sb_codec_alloc(codec, 1, sizeof *out);

    *out = (struct sb__TopicStatus){.Name = sb_value_text(codec, report->name),
                                    .Accepted = (int64_t)report->accepted,
                                    .Unmatched = (int64_t)report->unmatched,
                                    .Refused = (int64_t)report->refused,
                                    .UsedBytes = (int64_t)report->used,
                                    .QuotaBytes = (int64_t)report->quota,
                                    .__sizeTier = SB_TIERS,
                                    .Dropped = unless_zero(codec, report->dropped),
                                    .Throttled = unless_zero(codec, report->throttled),
                                    .Routed = unless_zero(codec, report->routed),
                                    .Summaries = unless_zero(codec, report->summaries)};
    SB_VALUE_NEW(codec, out->Rule, report->rule_count);
    for (size_t i = 0; i < report->rule_count; i++)
        out->Rule[out->__sizeRule++] = sb_value_rule_status(
            codec, report->name, report->rules[i].name, report->rules[i].counts);
    SB_VALUE_NEW(codec, out->Tier, SB_TIERS);
    for (int tier = 0; tier < SB_TIERS; tier++)
        out->Tier[tier] = (struct sb__TierUse){.Tier = sb_value_text(codec, sb_tier_names[tier]),
                                               .Events = (int64_t)report->tiers[tier].events,
                                               .Bytes = (int64_t)report->tiers[tier].bytes};
    return out;
}

struct sb__SubscriptionStatus *
sb_value_subscription_status(struct sb_codec *codec, const struct sb_subscription_report *report)
{
    struct sb__SubscriptionStatus *out = sb_codec_alloc(codec, 1, sizeof *out);
    const struct sb_counters *counters = &report->counters;
    char time[SB_TIME_TEXT];

    *out = (struct sb__SubscriptionStatus){
        .Name = sb_value_text(codec, report->name),
        .State = sb_value_text(codec, sb_health_names[report->health]),
        .BacklogAtStart = (int64_t)counters->backlog_at_start,
        .Offered = (int64_t)counters->offered,
        .Delivered = (int64_t)counters->delivered,
        .Filtered = (int64_t)counters->filtered,
        .Queued = (int64_t)counters->queued,
        .DeadLettered = (int64_t)counters->dead_lettered,
        .Dropped = (int64_t)counters->dropped,
        .DeadLetters = (int64_t)report->dead_letters,
        .LastError = sb_value_optional(codec, report->last_error),
        .Reason = sb_value_optional(codec, report->reason)};
    if (report->url_in_use[0]) {
        *SB_VALUE_NEW(codec, out->Fallback, 1) = report->fallback;
        out->UrlInUse = sb_value_text(codec, report->url_in_use);
    }
    if (report->rate)
        *SB_VALUE_NEW(codec, out->EventsPerHour, 1) = (int64_t)report->rate;
    if (report->replaying)
        *SB_VALUE_NEW(codec, out->Replaying, 1) = (int64_t)report->replaying;
    if (counters->expired)
        *SB_VALUE_NEW(codec, out->Expired, 1) = (int64_t)counters->expired;
    if (report->oldest)
        *SB_VALUE_NEW(codec, out->OldestSeconds, 1) = report->oldest / SB_SECOND;
    if (report->next_attempt)
        out->NextAttempt = sb_value_text(codec, sb_time_format(report->next_attempt, time));
    if (report->reported.time)
        *SB_VALUE_NEW(codec, out->Reported, 1) = (struct sb__SelfReport){
            sb_value_text(codec, report->reported.state),
            sb_value_text(codec, report->reported.detail),
            sb_value_text(codec, sb_time_format(report->reported.time, time))};
    return out;
}

size_t sb_value_count_events(struct sb_bytes records)
{
    struct sb_event event;
    size_t count = 0;

    while (sb_event_decode(&records, &event))
        count++;
    return count;
}

struct xsd__base64Binary sb_value_binary(struct sb_bytes bytes)
{
    return (struct xsd__base64Binary){.__ptr = (unsigned char *)bytes.data,
                                      .__size = (int)bytes.len};
}

struct sb__Event sb_value_event(struct sb_codec *codec, const struct sb_event *event)
{
    char id[SB_ID_TEXT], time[SB_TIME_TEXT];
    struct sb_buf fields = {0};

    if (event->fields.len)
        sb_event_fields_write_within(&fields, event->fields, SIZE_MAX);

    struct sb__Event out = {.Id = sb_value_text(codec, sb_event_id_format(event->id, id)),
                            .Path = sb_value_text(codec, event->path),
                            .Time = sb_value_text(codec, sb_time_format(event->time, time)),
                            .Priority = sb_value_text(codec, sb_priority_names[event->priority]),
                            .Publisher = sb_value_text(codec, event->publisher),
                            .Type = sb_value_text(codec, sb_payload_type_names[event->type]),
                            .Payload = sb_value_binary(event->payload)};
    if (event->occurred)
        out.Occurred = sb_value_text(codec, sb_time_format(event->occurred, time));
    if (fields.len)
        out.Fields = sb_codec_text(codec, sb_buf_bytes(&fields));
    sb_buf_free(&fields);
    return out;
}

struct sb__Event sb_value_cloudevent(struct sb_codec *codec, const struct sb_event *event)
{
    struct sb__Event out = sb_value_event(codec, event);
    struct sb_buf json = {0};

    sb_cloudevent_write(&json, event);
    out.CloudEvent =
        sb_value_binary((struct sb_bytes){sb_codec_text(codec, sb_buf_bytes(&json)), json.len});
    sb_buf_free(&json);
    return out;
}

enum xsd__boolean sb_value_boolean(bool value)
{
    return value ? xsd__boolean__true_ : xsd__boolean__false_;
}

char *sb_value_optional(struct sb_codec *codec, const char *text)
{
    return text[0] ? sb_value_text(codec, text) : NULL;
}

char *sb_value_verbatim(struct sb_codec *codec, const char *text)
{
    if (text[0] && sb_xml_can_carry(sb_bytes_of(text)))
        return sb_codec_text(codec, sb_bytes_of(text));
    return sb_value_optional(codec, text);
}

struct sb__NameAtRequest sb_value_name_at(const void *request)
{
    struct sb__NameAtRequest start;

    memcpy(&start, request, sizeof start);
    return start;
}

struct sb__Contact *sb_value_contact(struct sb_codec *codec, struct sb_contact contact)
{
    struct sb__Contact *out = sb_codec_alloc(codec, 1, sizeof *out);
    char time[SB_TIME_TEXT];

    *out = (struct sb__Contact){.Connected = sb_value_boolean(contact.connected),
                                .Entries = (int64_t)contact.entries,
                                .Lookups = (int64_t)contact.lookups,
                                .Trouble = sb_value_optional(codec, contact.error)};
    if (contact.heard_at)
        out->LastHeard = sb_value_text(codec, sb_time_format(contact.heard_at, time));
    if (contact.heard_at && contact.version)
        *SB_VALUE_NEW(codec, out->Version, 1) = contact.version;
    return out;
}

/* NULL unless the input follows a log. */
static int64_t *count_of_logs(struct sb_codec *codec, const struct sb_input_status *input,
                              uint64_t count)
{
    int64_t *value = NULL;

    if (input->logs)
        *SB_VALUE_NEW(codec, value, 1) = (int64_t)count;
    return value;
}

struct sb__InletStatus sb_value_input_status(struct sb_codec *codec,
                                             const struct sb_input_status *input)
{
    char time[SB_TIME_TEXT];
    int policy_count = 0;
    char **policies = sb_value_list(codec, &input->policies, &policy_count);

    return (struct sb__InletStatus){
        .Kind = sb_value_text(codec, input->kind),
        .Name = sb_value_text(codec, input->name),
        .Path = sb_value_text(codec, input->path),
        .State = sb_value_text(codec, input->state),
        .Error = sb_value_optional(codec, input->error),
        .Principal = input->principal ? sb_value_text(codec, input->principal) : NULL,
        .Priority = input->priority ? sb_value_text(codec, input->priority) : NULL,
        .Accepted = (int64_t)input->accepted,
        .Dropped = (int64_t)input->dropped,
        .Refused = (int64_t)input->refused,
        .Connections = (int64_t)input->connections,
        .Logs = count_of_logs(codec, input, input->logs),
        .UnreadBytes = count_of_logs(codec, input, input->unread_bytes),
        .Policy = policies,
        .__sizePolicy = policy_count,
        .LastEvent = sb_value_optional(
            codec, input->last_event ? sb_time_format(input->last_event, time) : "")};
}
