/* service.c - signalbox service create, list, show, set and delete. */
#include <stdio.h>
#include <stdlib.h>

#include "cli/client/client.h"
#include "cli/commands/common.h"
#include "cli/framework/print.h"
#include "wire/view.h"

static const struct sb_flag action_flag = {
    "--action", SB_FLAG_REPEATED, .help = "a SOAP action or Body element, and its endpoint",
    .value_name = "ACTION=URL"};
static const struct sb_flag callers_flag = {
    "--callers", SB_FLAG_LIST, .help = "who may call it, beside administrators; '' for nobody",
    .value_name = "A,B,node:N"};
static const struct sb_flag timeout_flag = {
    "--timeout", SB_FLAG_DURATION, .help = "how long the other end may take; by default 30s",
    .may_be_empty = true, .value_name = "DURATION"};

static const struct sb_column list_columns[] = {{"NAME", "name", SB_AS_IS},
                                                {"NODE", "node", SB_AS_IS},
                                                {"TIMEOUT", "timeout_seconds", SB_AS_DURATION},
                                                {"CALLERS", "callers", SB_AS_IS},
                                                {0}};

static const struct sb_column show_columns[] = {{"name", "name", SB_AS_IS},
                                                {"id", "id", SB_AS_IS},
                                                {"stamp", "stamp.counter", SB_AS_IS},
                                                {"node", "node", SB_AS_IS},
                                                {"timeout", "timeout_seconds", SB_AS_DURATION},
                                                {"callers", "callers", SB_AS_IS},
                                                {0}};

static const struct sb_column action_columns[] = {
    {"ACTION", "name", SB_AS_IS}, {"URL", "url", SB_AS_IS}, {0}};

/* Cuts each in two where it lies. An action is often a URI, and may hold a '=' of its own. */
static enum sb_status read_actions(const struct sb_strings *written, json_t *actions,
                                   struct sb_error *err)
{
    for (size_t i = 0; i < written->count; i++) {
        char *equals = strcasestr(written->items[i], "=http");

        if (!equals)
            equals = strchr(written->items[i], '=');
        if (!equals)
            return sb_fail(err, SB_INVALID, "--action %zu does not have the form ACTION=URL",
                           i + 1);
        *equals = '\0';
        json_array_append_new(actions, sb_record_new(written->items[i], "url", equals + 1));
    }
    return SB_OK;
}

static enum sb_status change(struct sb_invocation *invocation, const struct sb_signature *operation,
                             const char *done, struct sb_error *err)
{
    const struct sb_strings *written = &sb_flag_value(invocation, &action_flag)->items;
    const struct sb__ServiceResult *result = NULL;
    struct sb__ServiceRequest request = {
        sb_request_from_flags(invocation, sb_fields_of(SB_SERVICE))};
    json_t *actions = json_array();

    json_object_set_new(request.fields, "actions", actions);
    if (read_actions(written, actions, err) == SB_OK)
        result = sb_client_call(invocation->client, operation, &request, err);
    json_decref(request.fields);
    if (!result)
        return err->status;
    return sb_print_line(invocation, sb_view_service(result->Service), "%s service %s", done,
                         sb_fields_text(result->Service->fields, "name"));
}

static enum sb_status create_service(struct sb_invocation *invocation, struct sb_error *err)
{
    return change(invocation, &sb_CreateService, "created", err);
}

static enum sb_status set_service(struct sb_invocation *invocation, struct sb_error *err)
{
    return change(invocation, &sb_SetService, "changed", err);
}

static enum sb_status list_services(struct sb_invocation *invocation, struct sb_error *err)
{
    const struct sb__ServicesResult *result =
        sb_client_call(invocation->client, &sb_ListServices, NULL, err);

    if (!result)
        return err->status;

    json_t *list = json_array();
    for (int i = 0; i < result->__sizeService; i++)
        json_array_append_new(list, sb_view_service(&result->Service[i]));
    return sb_print_result(invocation, list, list_columns);
}

static enum sb_status show_service(struct sb_invocation *invocation, struct sb_error *err)
{
    const struct sb__ServiceResult *result =
        sb_client_call_on(invocation->client, &sb_GetService, invocation->operands[0], err);

    if (!result)
        return err->status;

    json_t *service = sb_view_service(result->Service);
    sb_print_result(invocation, json_incref(service), show_columns);
    if (!sb_flag_given(invocation, &sb_json_flag))
        sb_print_section(json_object_get(service, "actions"), action_columns);
    json_decref(service);
    return SB_OK;
}

static enum sb_status delete_service(struct sb_invocation *invocation, struct sb_error *err)
{
    if (!sb_client_call_on(invocation->client, &sb_DeleteService, invocation->operands[0], err))
        return err->status;
    return sb_print_deleted(invocation);
}

const struct sb_command sb_service_commands[] = {
    {"service", "create", "NAME", "relay POST /services/NAME to SOAP endpoints", create_service,
     SB_FLAGS(&action_flag, &callers_flag, &timeout_flag, &sb_node_flag),
     .note =
         "--node is the node that can reach the endpoints. Without it, any node relays directly."},
    {"service", "list", "", "list the services", list_services, .flags = SB_FLAGS(&sb_node_flag)},
    {"service", "show", "NAME", "show a service", show_service, .flags = SB_FLAGS(&sb_node_flag)},
    {"service", "set", "NAME", "change a service's settings", set_service,
     SB_FLAGS(&action_flag, &callers_flag, &timeout_flag, &sb_node_flag),
     .note = "--action replaces all the actions. --node '' lets any node relay directly.",
     .if_no_change = SB_NO_FLAG_GIVEN},
    {"service", "delete", "NAME", "delete a service", .run = delete_service},
    {0}};
