#include "wire/view.h"

#include "base/text.h"
#include "base/units.h"

/* Takes over value. */
static void put(json_t *object, const char *key, json_t *value)
{
    SB_ASSERT(json_object_set_new(object, key, value) == 0);
}

/* The node's text came through an XML parser, so it is UTF-8. What is absent is empty. */
static json_t *text_of(const char *text)
{
    return json_string(text ? text : "");
}

static void put_text(json_t *object, const char *key, const char *text)
{
    put(object, key, text_of(text));
}

static void put_number(json_t *object, const char *key, int64_t number)
{
    put(object, key, json_integer(number));
}

static void put_flag(json_t *object, const char *key, enum xsd__boolean flag)
{
    put(object, key, json_boolean(flag != xsd__boolean__false_));
}

/* Takes over child, which is empty, and returns it to be filled. */
static json_t *put_new(json_t *object, const char *key, json_t *child)
{
    put(object, key, child);
    return child;
}

static void put_list(json_t *object, const char *key, char *const *items, int count)
{
    json_t *list = put_new(object, key, json_array());

    for (int i = 0; i < count; i++)
        json_array_append_new(list, text_of(items[i]));
}

static void put_stamp(json_t *object, const struct sb__Stamp *stamp)
{
    json_t *out = put_new(object, "stamp", json_object());

    put_text(out, "epoch", stamp->Epoch);
    put_number(out, "counter", stamp->Counter);
}

json_t *sb_view_rule_statuses(const struct sb__RuleStatus *statuses, int count)
{
    json_t *list = json_array();

    for (int i = 0; i < count; i++) {
        json_t *out = json_object();

        put_text(out, "topic", statuses[i].Topic);
        put_text(out, "name", statuses[i].Name);
        put_number(out, "matches", statuses[i].Matches);
        put_number(out, "failures", statuses[i].Failures);
        put_number(out, "discarded", statuses[i].Discarded);
        put_number(out, "bytes_saved", statuses[i].BytesSaved);
        json_array_append_new(list, out);
    }
    return list;
}

json_t *sb_view_topic_status(const struct sb__TopicStatus *status)
{
    json_t *out = json_object();

    put_text(out, "name", status->Name);
    put_number(out, "accepted", status->Accepted);
    put_number(out, "unmatched", status->Unmatched);
    put_number(out, "refused", status->Refused);
    put_number(out, "dropped", status->Dropped ? *status->Dropped : 0);
    put_number(out, "throttled", status->Throttled ? *status->Throttled : 0);
    put_number(out, "routed", status->Routed ? *status->Routed : 0);
    put_number(out, "summaries", status->Summaries ? *status->Summaries : 0);
    put(out, "rules", sb_view_rule_statuses(status->Rule, status->__sizeRule));
    put_number(out, "used_bytes", status->UsedBytes);
    put_number(out, "quota_bytes", status->QuotaBytes);

    json_t *tiers = put_new(out, "tiers", json_object());
    for (int i = 0; i < status->__sizeTier; i++) {
        json_t *tier = put_new(tiers, status->Tier[i].Tier, json_object());

        put_number(tier, "events", status->Tier[i].Events);
        put_number(tier, "bytes", status->Tier[i].Bytes);
    }
    return out;
}

static json_t *call_figures(const char *name, const struct sb__CallFigures *figures)
{
    json_t *out = json_object();

    put_text(out, "name", name);
    if (!figures)
        return out;
    put_number(out, "calls", figures->Calls);
    put_number(out, "faults", figures->Faults);
    put_number(out, "failures", figures->Failures);
    put_number(out, "refusals", figures->Refusals);
    put_number(out, "median_microseconds", figures->MedianMicroseconds);
    put_number(out, "p99_microseconds", figures->P99Microseconds);
    return out;
}

static json_t *service_status(const struct sb__ServiceStatus *service)
{
    json_t *out = call_figures(service->Name, service->Figures);
    json_t *endpoints = put_new(out, "endpoints", json_array());

    put_number(out, "in_flight", service->InFlight);
    put_number(out, "lost_records", service->LostRecords);
    put_text(out, "record_error", service->RecordError);
    for (int i = 0; i < service->__sizeEndpoint; i++) {
        json_t *endpoint = call_figures(service->Endpoint[i].Name, service->Endpoint[i].Figures);

        put_flag(endpoint, "up", service->Endpoint[i].Up);
        put_text(endpoint, "last_error", service->Endpoint[i].LastError);
        json_array_append_new(endpoints, endpoint);
    }
    return out;
}

static json_t *input_status(const struct sb__InletStatus *input)
{
    json_t *out = json_object();

    put_text(out, "kind", input->Kind);
    put_text(out, "name", input->Name);
    put_text(out, "path", input->Path);
    put_text(out, "state", input->State);
    put_text(out, "error", input->Error);
    put_number(out, "accepted", input->Accepted);
    put_number(out, "dropped", input->Dropped);
    put_number(out, "refused", input->Refused);
    put_number(out, "connections", input->Connections);
    put_text(out, "last_event", input->LastEvent);
    put_text(out, "principal", input->Principal);
    put_text(out, "priority", input->Priority);
    if (input->Logs && input->UnreadBytes) {
        put_number(out, "logs", *input->Logs);
        put_number(out, "unread_bytes", *input->UnreadBytes);
    }
    if (input->__sizePolicy)
        put_list(out, "policies", input->Policy, input->__sizePolicy);
    return out;
}

json_t *sb_view_subscription_status(const struct sb__SubscriptionStatus *status)
{
    json_t *out = json_object();
    char rate[SB_UNIT_TEXT];

    put_text(out, "name", status->Name);
    put_text(out, "state", status->State);
    put_text(out, "reason", status->Reason);
    put_number(out, "backlog_at_start", status->BacklogAtStart);
    put_number(out, "offered", status->Offered);
    put_number(out, "delivered", status->Delivered);
    put_number(out, "filtered", status->Filtered);
    put_number(out, "queued", status->Queued);
    put_number(out, "dead_lettered", status->DeadLettered);
    put_number(out, "dropped", status->Dropped);
    put_number(out, "dead_letters", status->DeadLetters);
    put_text(out, "last_error", status->LastError);
    put_number(out, "expired", status->Expired ? *status->Expired : 0);
    put_number(out, "oldest_seconds", status->OldestSeconds ? *status->OldestSeconds : 0);
    put_text(out, "next_attempt", status->NextAttempt);
    put_number(out, "replaying", status->Replaying ? *status->Replaying : 0);
    put_number(out, "events_per_hour", status->EventsPerHour ? *status->EventsPerHour : 0);
    put_text(out, "rate",
             status->EventsPerHour ? sb_rate_format((uint64_t)*status->EventsPerHour, rate) : "");
    if (status->Fallback) {
        put_number(out, "fallback", *status->Fallback);
        put_text(out, "url_in_use", status->UrlInUse);
    }
    if (status->Reported) {
        json_t *reported = put_new(out, "reported", json_object());

        put_text(reported, "state", status->Reported->State);
        put_text(reported, "detail", status->Reported->Detail);
        put_text(reported, "time", status->Reported->Time);
    }
    return out;
}

/* Puts NAME=VALUE under its name. */
static void put_setting(json_t *settings, const char *setting)
{
    const char *equals = setting ? strchr(setting, '=') : NULL;

    if (equals)
        json_object_setn_new(settings, setting, (size_t)(equals - setting), text_of(equals + 1));
}

static json_t *view_fields(const struct sb_field *fields, const json_t *values);

/* An absent value is empty or false. For an amount or a record, that is NULL. */
static json_t *view_field(const struct sb_field *field, const json_t *value)
{
    if (field->type == SB_FIELD_RECORD)
        return value ? view_fields(field->members, value) : NULL;
    if (sb_field_is_amount(field))
        return json_deep_copy(value);
    if (field->type == SB_FIELD_BOOLEAN)
        return json_boolean(json_is_true(value));
    if (field->type < SB_FIELD_LIST)
        return text_of(json_string_value(value));

    json_t *list = json_array();
    for (size_t i = 0; i < json_array_size(value); i++) {
        const json_t *item = json_array_get(value, i);

        json_array_append_new(list, field->members ? view_fields(field->members, item)
                                                   : json_deep_copy(item));
    }
    return list;
}

static json_t *view_fields(const struct sb_field *fields, const json_t *values)
{
    json_t *out = json_object();

    for (const struct sb_field *field = fields; field->name; field++) {
        json_t *value = field->flags & SB_FIELD_SHOWN
                            ? view_field(field, json_object_get(values, field->name))
                            : NULL;

        if (value)
            put(out, sb_field_json_key(field).text, value);
    }
    return out;
}

/* These put a few fields in the irregular forms that scripts know. */

static void reshape_topic(json_t *topic)
{
    const json_t *rules = json_object_get(topic, "rules");
    json_t *names = put_new(topic, "rule_names", json_array());

    for (size_t i = 0; i < json_array_size(rules); i++)
        json_array_append(names, json_object_get(json_array_get(rules, i), "name"));
    if (!json_string_length(json_object_get(topic, "schema")))
        json_object_del(topic, "schema");
}

static void reshape_options(json_t *subscription)
{
    const json_t *list = json_object_get(subscription, "options");
    json_t *options = json_object();

    for (size_t i = 0; i < json_array_size(list); i++)
        put_text(options, sb_fields_text(json_array_get(list, i), "name"),
                 sb_fields_text(json_array_get(list, i), "value"));
    put(subscription, "options", options);
}

/* Turns a list of NAME=VALUE into an object. */
static void reshape_pairs(json_t *holder, const char *key)
{
    const json_t *list = json_object_get(holder, key);
    json_t *pairs = json_object();

    for (size_t i = 0; i < json_array_size(list); i++)
        put_setting(pairs, json_string_value(json_array_get(list, i)));
    put(holder, key, pairs);
}

static void reshape_settings(json_t *node)
{
    reshape_pairs(node, "settings");
    reshape_pairs(node, "labels");
}

static void reshape_tokens(json_t *holder)
{
    const json_t *tokens = json_object_get(holder, "tokens");
    json_t *list = json_object_get(tokens, "token_info");
    size_t count = json_array_size(list);

    put_number(holder, "token_count", (int64_t)count);
    put_number(holder, "token_lifetime_seconds",
               json_integer_value(json_object_get(tokens, "lifetime_seconds")));
    put_text(holder, "expires",
             count ? sb_fields_text(json_array_get(list, count - 1), "expires") : NULL);
    put(holder, "tokens", list ? json_incref(list) : json_array());
}

json_t *sb_view_entity(enum sb_kind kind, const json_t *values)
{
    json_t *out = view_fields(sb_fields_of(kind), values);

    if (kind == SB_TOPIC)
        reshape_topic(out);
    if (kind == SB_SUBSCRIPTION)
        reshape_options(out);
    if (kind == SB_NODE)
        reshape_settings(out);
    if (kind == SB_GROUP)
        reshape_pairs(out, "settings");
    if (kind == SB_NODE || kind == SB_PRINCIPAL || kind == SB_JOIN_TOKEN)
        reshape_tokens(out);
    return out;
}

json_t *sb_view_rules(const struct sb__Topic *topic)
{
    return view_field(sb_field_named(sb_fields_of(SB_TOPIC), "rules"),
                      json_object_get(topic->fields, "rules"));
}

json_t *sb_view_topic(const struct sb__Topic *topic)
{
    json_t *out = sb_view_entity(SB_TOPIC, topic->fields);

    if (topic->Status)
        put(out, "status", sb_view_topic_status(topic->Status));
    return out;
}

json_t *sb_view_subscription(const struct sb__Subscription *subscription)
{
    json_t *out = sb_view_entity(SB_SUBSCRIPTION, subscription->fields);

    if (subscription->Status)
        put(out, "status", sb_view_subscription_status(subscription->Status));
    return out;
}

json_t *sb_view_source(const struct sb__Source *source)
{
    json_t *out = sb_view_entity(SB_SOURCE, source->fields);

    if (source->Status)
        put(out, "status", input_status(source->Status));
    return out;
}

json_t *sb_view_members(const struct sb__MemberStatus *members, int count)
{
    json_t *list = json_array();

    for (int i = 0; i < count; i++) {
        json_t *out = json_object();

        put_text(out, "node", members[i].Node);
        put_text(out, "error", members[i].Error);
        if (members[i].SubscriptionStatus)
            put(out, "status", sb_view_subscription_status(members[i].SubscriptionStatus));
        if (members[i].SourceStatus)
            put(out, "status", input_status(members[i].SourceStatus));
        json_array_append_new(list, out);
    }
    return list;
}

json_t *sb_view_principal(const struct sb__Principal *principal)
{
    return sb_view_entity(SB_PRINCIPAL, principal->fields);
}

json_t *sb_view_service(const struct sb__Service *service)
{
    return sb_view_entity(SB_SERVICE, service->fields);
}

json_t *sb_view_node(const struct sb__TreeNode *node)
{
    return sb_view_entity(SB_NODE, node->fields);
}

json_t *sb_view_group(const struct sb__Group *group)
{
    json_t *out = sb_view_entity(SB_GROUP, group->fields);

    put_number(out, "member_count", (int64_t)json_array_size(json_object_get(out, "members")));
    return out;
}

/* null if it is not known. */
static void put_if_known(json_t *object, const char *key, const int64_t *number)
{
    put(object, key, number ? json_integer(*number) : json_null());
}

static void put_problems(json_t *object, const struct sb__NodeProblem *items, int count)
{
    json_t *problems = put_new(object, "problems", json_array());

    for (int i = 0; i < count; i++) {
        json_t *item = json_object();

        put_text(item, "kind", items[i].Kind);
        put_text(item, "subject", items[i].Subject);
        put_flag(item, "critical", items[i].Critical);
        put_text(item, "cause", items[i].Cause);
        put_text(item, "remedy", items[i].Remedy);
        json_array_append_new(problems, item);
    }
}

json_t *sb_view_node_status(const struct sb__NodeStatus *status)
{
    json_t *out = json_object();

    put_text(out, "name", status->Name);
    put_text(out, "state", status->State);
    put_text(out, "last_heard", status->LastHeard);
    put_text(out, "version", status->Version);
    put_if_known(out, "protocol", status->Protocol);
    put_if_known(out, "backlog", status->Backlog);
    put_if_known(out, "waiting", status->Waiting);
    put_if_known(out, "stale", status->Stale);
    put_if_known(out, "disk_used_bytes", status->DiskUsedBytes);
    put_if_known(out, "disk_limit_bytes", status->DiskLimitBytes);
    put_text(out, "expires", status->Expires);
    put_text(out, "expiring", status->Expiring);
    put_problems(out, status->Problem, status->__sizeProblem);
    return out;
}

static void put_contact(json_t *object, const struct sb__Contact *contact)
{
    put_flag(object, "connected", contact->Connected);
    put_text(object, "last_heard", contact->LastHeard);
    put_number(object, "protocol", contact->Version ? *contact->Version : 0);
    put_number(object, "entries", contact->Entries);
    put_number(object, "lookups", contact->Lookups);
    put_text(object, "trouble", contact->Trouble);
}

static void count_up(json_t *object, const char *key, bool condition)
{
    json_t *count = json_object_get(object, key);

    json_integer_set(count, json_integer_value(count) + condition);
}

/* Adds the row's cells to the counts of the children, which are by name. */
static json_t *matrix_row(const struct sb__MatrixRow *row, const json_t *children)
{
    json_t *out = json_object();

    put_text(out, "kind", row->Kind);
    put_text(out, "name", row->Name);
    put_stamp(out, row->Stamp);
    put_flag(out, "deleted", row->Deleted);
    put_flag(out, "orphan", row->Orphan);

    json_t *cells = put_new(out, "cells", json_object());
    for (const struct sb__MatrixCell *cell = row->Cell; cell < row->Cell + row->__sizeCell;
         cell++) {
        json_t *to = put_new(cells, cell->Child, json_object());

        if (cell->Stamp)
            put_stamp(to, cell->Stamp);
        put_flag(to, "stale", cell->Stale);
        count_up(json_object_get(children, cell->Child), "held", cell->Stamp != NULL);
        count_up(json_object_get(children, cell->Child), "stale",
                 cell->Stale != xsd__boolean__false_);
    }

    json_t *unable = put_new(out, "unable", json_object());
    for (int i = 0; i < row->__sizeUnable; i++)
        put_text(unable, row->Unable[i].Node, row->Unable[i].Reason);
    return out;
}

json_t *sb_view_matrix(const struct sb__MatrixResult *matrix)
{
    json_t *out = json_object(), *by_name = json_object();

    put_text(out, "node", matrix->Node);

    json_t *children = put_new(out, "children", json_array());
    for (int i = 0; i < matrix->__sizeChild; i++) {
        json_t *child = put_new(by_name, matrix->Child[i].Name, json_object());

        put_text(child, "name", matrix->Child[i].Name);
        put_flag(child, "reported", matrix->Child[i].Reported);
        put_contact(child, matrix->Child[i].Contact);
        put_number(child, "held", 0);
        put_number(child, "stale", 0);
        json_array_append(children, child);
    }

    json_t *entities = put_new(out, "entities", json_array());
    for (int i = 0; i < matrix->__sizeRow; i++)
        json_array_append_new(entities, matrix_row(&matrix->Row[i], by_name));

    json_t *silent = put_new(out, "silent", json_array());
    for (int i = 0; i < matrix->__sizeSilent; i++)
        json_array_append_new(silent, sb_view_node_status(&matrix->Silent[i]));
    json_decref(by_name);
    return out;
}

static json_t *link_status(const struct sb__LinkStatus *link)
{
    json_t *out = sb_view_subscription_status(link->Queue);

    put_contact(out, link->Contact);
    put_number(out, "sent_bytes", link->SentBytes);
    if (link->Crossed) {
        json_t *crossed = put_new(out, "crossed", json_object());

        put_number(crossed, "sent", link->Crossed->Sent);
        put_number(crossed, "received", link->Crossed->Received);
        put_number(crossed, "repeated", link->Crossed->Repeated);
    }
    json_object_set_new(out, "fallback", json_boolean(link->Fallback && *link->Fallback));
    if (link->Custody) {
        put_number(out, "unconfirmed", link->Custody->Unconfirmed);
        put_number(out, "resent", link->Custody->Resent);
        put_number(out, "evicted", link->Custody->Evicted);
    }
    if (!link->Contact->Trouble && strcmp(link->Queue->State, "healthy") != 0)
        put_text(out, "trouble",
                 link->Queue->Reason ? link->Queue->Reason : link->Queue->LastError);
    return out;
}

struct sb_bytes sb_view_bytes(const struct xsd__base64Binary *binary)
{
    if (!binary->__ptr)
        return sb_bytes_of("");
    return (struct sb_bytes){(const char *)binary->__ptr, (size_t)binary->__size};
}

static void put_payload(json_t *object, struct sb_bytes payload)
{
    struct sb_buf base64 = {0};

    if (sb_utf8_valid(payload)) {
        put(object, "payload", json_stringn(payload.data, payload.len));
        return;
    }
    sb_text_base64(&base64, payload);
    put_text(object, "payload_base64", sb_buf_text(&base64));
    sb_buf_free(&base64);
}

json_t *sb_view_dead_letter(const struct sb__DeadLetter *letter)
{
    json_t *out = json_object();

    put_text(out, "id", letter->Event->Id);
    put_text(out, "path", letter->Event->Path);
    put_text(out, "time", letter->Event->Time);
    if (letter->Event->Occurred)
        put_text(out, "occurred", letter->Event->Occurred);
    if (letter->Event->Fields)
        put_text(out, "fields", letter->Event->Fields);
    put_text(out, "failed_at", letter->FailedAt);
    put_number(out, "status", letter->Status);
    put_text(out, "reason", letter->Reason);
    put_text(out, "type", letter->Event->Type);
    put_payload(out, sb_view_bytes(&letter->Event->Payload));
    return out;
}

static json_t *tier_status(const struct sb__TierStatus *status)
{
    json_t *out = json_object();

    put_flag(out, "available", status->Available);
    put_text(out, "error", status->Error);
    put_number(out, "events", status->Events);
    put_number(out, "bytes", status->Bytes);
    return out;
}

static json_t *share_status(const struct sb__Share *share)
{
    json_t *out = json_object();

    put_text(out, "tier", share->Tier);
    if (share->Topic) {
        put_text(out, "topic", share->Topic);
        put_text(out, "priority", share->Priority);
    }
    put_number(out, "share", share->Share);
    put_number(out, "used", share->Used);
    put_number(out, "arriving", share->Arriving);
    put_number(out, "backlog_bytes", share->BacklogBytes);
    put_number(out, "oldest_seconds", share->OldestSeconds);
    return out;
}

static json_t *meter_status(const struct sb__Meter *meter)
{
    json_t *out = json_object();

    put_text(out, "link", meter->Link);
    put_number(out, "budget", meter->Budget);
    put_number(out, "used", meter->Used);
    put_text(out, "cause", meter->Cause);
    put_text(out, "reason", meter->Reason);
    put_number(out, "divided_seconds_ago", meter->DividedSecondsAgo);

    json_t *divisions = put_new(out, "divisions", json_object());
    for (int i = 0; i < meter->__sizeDivisions; i++)
        put_number(divisions, meter->Divisions[i].Cause, meter->Divisions[i].Count);

    json_t *tiers = put_new(out, "tiers", json_object());
    for (int i = 0; i < meter->__sizeTierShare; i++)
        put(tiers, meter->TierShare[i].Tier, share_status(&meter->TierShare[i]));

    json_t *channels = put_new(out, "channels", json_array());
    for (int i = 0; i < meter->__sizeChannelShare; i++)
        json_array_append_new(channels, share_status(&meter->ChannelShare[i]));
    return out;
}

static json_t *certificate_status(const struct sb__CertificateStatus *certificate)
{
    json_t *out = json_object();

    put_text(out, "file", certificate->File);
    put_text(out, "name", certificate->Name);
    put_text(out, "expires", certificate->Expires);
    put_text(out, "state", certificate->State);
    return out;
}

static json_t *token_status(const struct sb__TokenStatus *token)
{
    json_t *out = json_object();

    put_text(out, "entity", token->Entity);
    put_text(out, "name", token->Name);
    put_text(out, "expires", token->Expires);
    put_text(out, "state", token->State);
    return out;
}

static void put_support(json_t *out, const struct sb__StatusResult *status)
{
    json_t *unsupported = put_new(out, "unsupported", json_array());
    json_t *returned = put_new(out, "returned_tokens", json_array());

    for (int i = 0; i < status->__sizeUnsupported; i++) {
        json_t *one = json_object();

        put_text(one, "kind", status->Unsupported[i].Kind);
        put_text(one, "name", status->Unsupported[i].Name);
        put_text(one, "reason", status->Unsupported[i].Reason);
        put_text(one, "effect", status->Unsupported[i].Effect);
        json_array_append_new(unsupported, one);
    }
    for (int i = 0; i < status->__sizeReturnedToken; i++) {
        const struct sb__ReturnedToken *token = &status->ReturnedToken[i];
        json_t *one = json_object();

        put_text(one, "kind", token->Kind);
        put_text(one, "name", token->Name);
        put_list(one, "refused_at", token->RefusedAt, token->__sizeRefusedAt);
        json_array_append_new(returned, one);
    }
}

json_t *sb_view_status(const struct sb__StatusResult *status)
{
    json_t *out = json_object();

    put_text(out, "node", status->Node);
    put_text(out, "version", status->Version);
    put_text(out, "database", status->Database);
    put_number(out, "uptime_seconds", status->UptimeSeconds);
    put_stamp(out, status->Stamp);
    put_problems(out, status->Problem, status->__sizeProblem);

    json_t *disk = put_new(out, "disk", json_object());
    put_number(disk, "used_bytes", status->DiskUsedBytes);
    put_number(disk, "limit_bytes", status->DiskLimitBytes);

    json_t *tiers = put_new(out, "tiers", json_object());
    for (int i = 0; i < status->__sizeTier; i++)
        put(tiers, status->Tier[i].Tier, tier_status(&status->Tier[i]));

    json_t *topics = put_new(out, "topics", json_array());
    for (int i = 0; i < status->__sizeTopic; i++)
        json_array_append_new(topics, sb_view_topic_status(&status->Topic[i]));

    json_t *subscriptions = put_new(out, "subscriptions", json_array());
    for (int i = 0; i < status->__sizeSubscription; i++)
        json_array_append_new(subscriptions, sb_view_subscription_status(&status->Subscription[i]));

    json_t *links = put_new(out, "links", json_array());
    for (int i = 0; i < status->__sizeLink; i++)
        json_array_append_new(links, link_status(&status->Link[i]));

    json_t *inputs = put_new(out, "inlets", json_array());
    for (int i = 0; i < status->__sizeInlet; i++)
        json_array_append_new(inputs, input_status(&status->Inlet[i]));

    json_t *services = put_new(out, "services", json_array());
    for (int i = 0; i < status->__sizeServiceStatus; i++)
        json_array_append_new(services, service_status(&status->ServiceStatus[i]));

    json_t *certificates = put_new(out, "certificates", json_array());
    for (int i = 0; i < status->__sizeCertificate; i++)
        json_array_append_new(certificates, certificate_status(&status->Certificate[i]));

    json_t *tokens = put_new(out, "tokens", json_array());
    for (int i = 0; i < status->__sizeTokenStatus; i++)
        json_array_append_new(tokens, token_status(&status->TokenStatus[i]));

    if (status->SignOn) {
        json_t *sign_on = put_new(out, "sign_on", json_object());

        put_text(sign_on, "issuer", status->SignOn->Issuer);
        put_new(sign_on, "sessions", json_integer(status->SignOn->Sessions));
        put_text(sign_on, "error", status->SignOn->Error);
    }
    if (status->Renewal) {
        json_t *renewal = put_new(out, "renewal", json_object());

        put_text(renewal, "last", status->Renewal->Last);
        put_text(renewal, "due", status->Renewal->Due);
        put_text(renewal, "error", status->Renewal->Error);
    }

    json_t *meters = put_new(out, "meters", json_array());
    for (int i = 0; i < status->__sizeMeter; i++)
        json_array_append_new(meters, meter_status(&status->Meter[i]));

    json_t *settings = put_new(out, "settings", json_object());
    for (int i = 0; i < status->__sizeSetting; i++)
        put_setting(settings, status->Setting[i]);
    put_list(out, "orphans", status->Orphan, status->__sizeOrphan);
    put_support(out, status);
    return out;
}
