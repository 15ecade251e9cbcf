/* status.c - signalbox status. */
#include "cli/client/client.h"
#include "cli/commands/common.h"
#include "cli/commands/status_tree.h"
#include "cli/framework/print.h"
#include "wire/view.h"

static const struct sb_flag tree_flag = {
    "--tree", .help = "compare what each link sent with what was received and delivered"};

static const struct sb_column node_columns[] = {{"node", "node", SB_AS_IS},
                                                {"version", "version", SB_AS_IS},
                                                {"database", "database", SB_AS_IS},
                                                {"uptime", "uptime_seconds", SB_AS_ELAPSED},
                                                {"stamp", "stamp.counter", SB_AS_IS},
                                                {"disk used", "disk.used_bytes", SB_AS_SIZE},
                                                {"disk limit", "disk.limit_bytes", SB_AS_SIZE},
                                                {"settings", "settings", SB_AS_IS},
                                                {"orphans", "orphans", SB_AS_IS},
                                                {0}};

static const struct sb_column problem_columns[] = {{"PROBLEM", "kind", SB_AS_IS},
                                                   {"CAUSE", "cause", SB_AS_IS},
                                                   {"REMEDY", "remedy", SB_AS_IS},
                                                   {0}};

static const struct sb_column tier_columns[] = {
    {"TIER", "name", SB_AS_IS},          {"AVAILABLE", "tier.available", SB_AS_IS},
    {"EVENTS", "tier.events", SB_AS_IS}, {"SIZE", "tier.bytes", SB_AS_SIZE},
    {"ERROR", "tier.error", SB_AS_IS},   {0}};

static const struct sb_column topic_columns[] = {{"TOPIC", "name", SB_AS_IS},
                                                 {"ACCEPTED", "accepted", SB_AS_IS},
                                                 {"UNMATCHED", "unmatched", SB_AS_IS},
                                                 {"REFUSED", "refused", SB_AS_IS},
                                                 {"USED", "used_bytes", SB_AS_SIZE},
                                                 {"QUOTA", "quota_bytes", SB_AS_SIZE},
                                                 {0}};

static const struct sb_column subscription_columns[] = {
    {"SUBSCRIPTION", "name", SB_AS_IS},
    {"STATE", "state", SB_AS_IS},
    {"DELIVERED", "delivered", SB_AS_IS},
    {"QUEUED", "queued", SB_AS_IS},
    {"DEAD", "dead_letters", SB_AS_IS},
    {"DROPPED", "dropped", SB_AS_IS},
    {"REASON OR LAST ERROR", "reason_or_error", SB_AS_IS},
    {0}};

static const struct sb_column link_columns[] = {{"LINK", "name", SB_AS_IS},
                                                {"CONNECTED", "connected", SB_AS_IS},
                                                {"FALLBACK", "fallback", SB_AS_IS},
                                                {"LAST HEARD", "last_heard", SB_AS_IS},
                                                {"SENT", "delivered", SB_AS_IS},
                                                {"BYTES", "sent_bytes", SB_AS_SIZE},
                                                {"QUEUED", "queued", SB_AS_IS},
                                                {"UNCONFIRMED", "unconfirmed", SB_AS_IS},
                                                {"DEAD", "dead_letters", SB_AS_IS},
                                                {"DROPPED", "dropped", SB_AS_IS},
                                                {"STATE", "state", SB_AS_IS},
                                                {"ERROR", "trouble", SB_AS_IS},
                                                {0}};

static const struct sb_column input_columns[] = {{"INLET", "kind", SB_AS_IS},
                                                 {"NAME", "name", SB_AS_IS},
                                                 {"PATH", "path", SB_AS_IS},
                                                 {"STATE", "state", SB_AS_IS},
                                                 {"ACCEPTED", "accepted", SB_AS_IS},
                                                 {"DROPPED", "dropped", SB_AS_IS},
                                                 {"REFUSED", "refused", SB_AS_IS},
                                                 {"LAST ERROR", "error", SB_AS_IS},
                                                 {0}};

static const struct sb_column certificate_columns[] = {{"CERTIFICATE", "file", SB_AS_IS},
                                                       {"NAME", "name", SB_AS_IS},
                                                       {"EXPIRES", "expires", SB_AS_IS},
                                                       {"STATE", "state", SB_AS_IS},
                                                       {0}};

static const struct sb_column token_columns[] = {{"TOKEN OF", "entity", SB_AS_IS},
                                                 {"NAME", "name", SB_AS_IS},
                                                 {"EXPIRES", "expires", SB_AS_IS},
                                                 {"STATE", "state", SB_AS_IS},
                                                 {0}};

static const struct sb_column unsupported_columns[] = {{"NEEDS AN UPGRADE", "kind", SB_AS_IS},
                                                       {"NAME", "name", SB_AS_IS},
                                                       {"REASON", "reason", SB_AS_IS},
                                                       {"UNTIL THEN", "effect", SB_AS_IS},
                                                       {0}};

static const struct sb_column returned_columns[] = {{"REVOKED TOKEN IS BACK", "kind", SB_AS_IS},
                                                    {"NAME", "name", SB_AS_IS},
                                                    {"STILL REFUSED AT", "refused_at", SB_AS_IS},
                                                    {0}};

static const struct sb_column meter_columns[] = {
    {"METER", "name", SB_AS_IS},
    {"BUDGET/S", "limit", SB_AS_SIZE},
    {"USED/S", "used", SB_AS_SIZE},
    {"DIVIDED AGO", "divided_seconds_ago", SB_AS_ELAPSED},
    {"BY", "cause", SB_AS_IS},
    {"WHEN", "reason", SB_AS_IS},
    {0}};

static const struct sb_column share_columns[] = {{"METER", "name", SB_AS_IS},
                                                 {"TIER", "tier", SB_AS_IS},
                                                 {"TOPIC", "topic", SB_AS_IS},
                                                 {"PRIORITY", "priority", SB_AS_IS},
                                                 {"SHARE/S", "share", SB_AS_SIZE},
                                                 {"USED/S", "used", SB_AS_SIZE},
                                                 {"ARRIVING/S", "arriving", SB_AS_SIZE},
                                                 {"BACKLOG", "backlog_bytes", SB_AS_SIZE},
                                                 {"OLDEST", "oldest_seconds", SB_AS_ELAPSED},
                                                 {0}};

/* Each tier that has demand, and under it its channels. */
static void add_shares(json_t *rows, const json_t *meter)
{
    const json_t *channels = json_object_get(meter, "channels");
    size_t first = json_array_size(rows);

    for (int tier = SB_PERSISTENT; tier >= SB_TRANSIENT; tier--) {
        json_t *sum = json_object_get(json_object_get(meter, "tiers"), sb_tier_names[tier]);

        for (size_t i = 0; i < json_array_size(channels); i++) {
            json_t *channel = json_array_get(channels, i);

            if (strcmp(json_string_value(json_object_get(channel, "tier")), sb_tier_names[tier]) !=
                0)
                continue;
            if (sum) {
                json_object_set_new(sum, "topic", json_string("(all)"));
                json_array_append(rows, sum);
            }
            sum = NULL;
            json_array_append(rows, channel);
        }
    }
    for (size_t i = first; i < json_array_size(rows); i++)
        json_object_set(json_array_get(rows, i), "name", json_object_get(meter, "name"));
}

/* Leaves out those with neither a budget nor traffic. */
static void print_meters(const json_t *all)
{
    json_t *meters = json_array(), *shares = json_array();

    for (size_t i = 0; i < json_array_size(all); i++) {
        json_t *meter = json_array_get(all, i), *budget = json_object_get(meter, "budget");
        const char *link = json_string_value(json_object_get(meter, "link"));

        json_object_set_new(meter, "name", json_string(link[0] ? link : "(node)"));
        if (json_integer_value(budget))
            json_object_set(meter, "limit", budget);
        if (json_integer_value(budget) || json_array_size(json_object_get(meter, "channels")))
            json_array_append(meters, meter);
        add_shares(shares, meter);
    }
    sb_print_section(meters, meter_columns);
    sb_print_section(shares, share_columns);
    json_decref(meters);
    json_decref(shares);
}

static void print_subscriptions(const json_t *subscriptions)
{
    for (size_t i = 0; i < json_array_size(subscriptions); i++) {
        json_t *row = json_array_get(subscriptions, i), *reason = json_object_get(row, "reason");

        json_object_set(row, "reason_or_error",
                        json_string_length(reason) ? reason : json_object_get(row, "last_error"));
        if (json_integer_value(json_object_get(row, "fallback")))
            json_object_set_new(row, "reason_or_error",
                                json_sprintf("using the fallback %s%s%s",
                                             json_string_value(json_object_get(row, "url_in_use")),
                                             json_string_length(reason) ? "; " : "",
                                             json_string_value(reason)));
    }
    sb_print_section(subscriptions, subscription_columns);
}

static void add_call_row(json_t *rows, json_t *figures, const char *indent, json_t *state,
                         const char *error_key)
{
    json_t *row = json_copy(figures);
    json_int_t median = json_integer_value(json_object_get(row, "median_microseconds"));
    json_int_t p99 = json_integer_value(json_object_get(row, "p99_microseconds"));

    json_object_set_new(row, "name", json_sprintf("%s%s", indent, sb_fields_text(figures, "name")));
    json_object_set_new(row, "state", state);
    json_object_set_new(row, "delay",
                        json_sprintf("%.1f / %.1f ms", (double)median / 1000, (double)p99 / 1000));
    json_object_set(row, "error", json_object_get(figures, error_key));
    json_array_append_new(rows, row);
}

static void print_services(const json_t *services)
{
    static const struct sb_column columns[] = {{"SERVICE", "name", SB_AS_IS},
                                               {"STATE", "state", SB_AS_IS},
                                               {"CALLS", "calls", SB_AS_IS},
                                               {"FAULTS", "faults", SB_AS_IS},
                                               {"FAILED", "failures", SB_AS_IS},
                                               {"REFUSED", "refusals", SB_AS_IS},
                                               {"MEDIAN / P99", "delay", SB_AS_IS},
                                               {"LAST ERROR", "error", SB_AS_IS},
                                               {0}};
    json_t *rows = json_array();

    for (size_t i = 0; i < json_array_size(services); i++) {
        json_t *service = json_array_get(services, i);
        const json_t *endpoints = json_object_get(service, "endpoints");

        add_call_row(rows, service, "",
                     json_sprintf("%d in flight",
                                  (int)json_integer_value(json_object_get(service, "in_flight"))),
                     "record_error");
        for (size_t n = 0; n < json_array_size(endpoints); n++) {
            json_t *endpoint = json_array_get(endpoints, n);

            add_call_row(
                rows, endpoint, "- ",
                json_string(json_is_true(json_object_get(endpoint, "up")) ? "up" : "set aside"),
                "last_error");
        }
    }
    sb_print_section(rows, columns);
    json_decref(rows);
}

static void print_topics(const json_t *topics)
{
    json_t *rules = json_array();

    for (size_t i = 0; i < json_array_size(topics); i++)
        json_array_extend(rules, json_object_get(json_array_get(topics, i), "rules"));
    sb_print_section(topics, topic_columns);
    sb_print_section(rules, sb_rule_status_columns);
    json_decref(rules);
}

static void print_tables(const json_t *status)
{
    json_t *rows = json_array(), *tiers = json_object_get(status, "tiers");

    for (void *at = json_object_iter(tiers); at; at = json_object_iter_next(tiers, at))
        json_array_append_new(rows, json_pack("{ss sO}", "name", json_object_iter_key(at), "tier",
                                              json_object_iter_value(at)));
    sb_print_section(rows, tier_columns);
    sb_print_section(json_object_get(status, "inlets"), input_columns);
    print_topics(json_object_get(status, "topics"));
    print_subscriptions(json_object_get(status, "subscriptions"));
    print_services(json_object_get(status, "services"));
    sb_print_section(json_object_get(status, "links"), link_columns);
    sb_print_section(json_object_get(status, "certificates"), certificate_columns);
    sb_print_section(json_object_get(status, "tokens"), token_columns);
    sb_print_section(json_object_get(status, "unsupported"), unsupported_columns);
    sb_print_section(json_object_get(status, "returned_tokens"), returned_columns);
    print_meters(json_object_get(status, "meters"));
    sb_print_section(json_object_get(status, "problems"), problem_columns);
    json_decref(rows);
}

static void warn_of_certificates(const struct sb__StatusResult *status)
{
    for (int i = 0; i < status->__sizeCertificate; i++) {
        const struct sb__CertificateStatus *one = &status->Certificate[i];

        if (strcmp(one->State, sb_term_state_names[SB_TERM_VALID]) != 0)
            sb_print_remark("warning", "the certificate \"%s\" in %s is %s; it expires at %s",
                            one->Name, one->File, one->State, one->Expires);
    }
}

static void warn_of_tokens(const struct sb__StatusResult *status)
{
    for (int i = 0; i < status->__sizeTokenStatus; i++) {
        const struct sb__TokenStatus *one = &status->TokenStatus[i];

        sb_print_remark("warning", "the token of %s \"%s\" is %s; it expires at %s", one->Entity,
                        one->Name, one->State, one->Expires);
    }
}

static enum sb_status show_status(struct sb_invocation *invocation, struct sb_error *err)
{
    if (sb_flag_given(invocation, &tree_flag))
        return sb_status_show_tree(invocation, err);

    const struct sb__StatusResult *result =
        sb_client_call(invocation->client, &sb_GetStatus, NULL, err);
    if (!result)
        return err->status;

    json_t *status = sb_view_status(result);
    sb_print_result(invocation, json_incref(status), node_columns);
    if (!sb_flag_given(invocation, &sb_json_flag))
        print_tables(status);
    json_decref(status);
    fflush(stdout);
    warn_of_certificates(result);
    for (int i = 0; i < result->__sizeReturnedToken; i++)
        sb_print_remark("warning",
                        "the restored root honours a revoked token of %s \"%s\"; revoke or "
                        "replace it again",
                        result->ReturnedToken[i].Kind, result->ReturnedToken[i].Name);
    warn_of_tokens(result);
    if (result->SignOn && result->SignOn->Error)
        sb_print_remark("warning", "single sign-on does not work: %s", result->SignOn->Error);
    if (result->Renewal && result->Renewal->Error)
        sb_print_remark("warning", "the node cannot renew its token: %s", result->Renewal->Error);
    return SB_OK;
}

const struct sb_command sb_status_commands[] = {
    {"status", NULL, "", "show the node, its topics, subscriptions, links and shares", show_status,
     .flags = SB_FLAGS(&tree_flag, &sb_whole_tree_flag, &sb_node_flag)},
    {0}};
