/* service.c - signalbox service create, list, show, set and delete. */
#include <stdio.h>
#include <stdlib.h>

#include "cli/client/client.h"
#include "cli/framework/print.h"
#include "wire/view.h"

static const struct sb_field list_fields[] = {{"NAME", "name", SB_AS_IS},
                                              {"NODE", "node", SB_AS_IS},
                                              {"TIMEOUT", "timeout_seconds", SB_AS_DURATION},
                                              {"CALLERS", "callers", SB_AS_IS},
                                              {0}};

static const struct sb_field show_fields[] = {{"name", "name", SB_AS_IS},
                                              {"id", "id", SB_AS_IS},
                                              {"stamp", "stamp.counter", SB_AS_IS},
                                              {"node", "node", SB_AS_IS},
                                              {"timeout", "timeout_seconds", SB_AS_DURATION},
                                              {"callers", "callers", SB_AS_IS},
                                              {0}};

static const struct sb_field action_fields[] = {
    {"ACTION", "name", SB_AS_IS}, {"URL", "url", SB_AS_IS}, {0}};

/* Cuts each in two where it lies. An action is often a URI, and may hold a '=' of its own. */
static enum sb_status read_actions(const struct sb_strings *written, struct sb__Action *actions,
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
        actions[i] = (struct sb__Action){written->items[i], equals + 1};
    }
    return SB_OK;
}

static enum sb_status change(struct sb_invocation *invocation, const struct sb_signature *operation,
                             const char *done, struct sb_error *err)
{
    const struct sb_strings *written = &invocation->flags[SB_FLAG_ACTION].items;
    const struct sb__ServiceResult *result = NULL;
    struct sb__Acl callers;
    struct sb__ServiceRequest request = {
        .Name = invocation->operands[0],
        .__sizeAction = (int)written->count,
        .Action = sb_calloc(written->count + 1, sizeof *request.Action),
        .Callers = sb_client_acl(&invocation->flags[SB_FLAG_CALLERS], &callers),
        .RelayNode = invocation->flags[SB_FLAG_NODE].text,
        .TimeoutSeconds = sb_flag_number(invocation, SB_FLAG_TIMEOUT)};

    if (read_actions(written, request.Action, err) == SB_OK)
        result = sb_client_call(invocation->client, operation, &request, err);
    free(request.Action);
    if (!result)
        return err->status;
    return sb_print_line(invocation, sb_view_service(result->Service), "%s service %s", done,
                         result->Service->Name);
}

enum sb_status sb_service_create(struct sb_invocation *invocation, struct sb_error *err)
{
    return change(invocation, &sb_CreateService, "created", err);
}

enum sb_status sb_service_set(struct sb_invocation *invocation, struct sb_error *err)
{
    return change(invocation, &sb_SetService, "changed", err);
}

enum sb_status sb_service_list(struct sb_invocation *invocation, struct sb_error *err)
{
    const struct sb__ServicesResult *result =
        sb_client_call(invocation->client, &sb_ListServices, NULL, err);

    if (!result)
        return err->status;

    json_t *list = json_array();
    for (int i = 0; i < result->__sizeService; i++)
        json_array_append_new(list, sb_view_service(&result->Service[i]));
    return sb_print_fields(invocation, list, list_fields);
}

enum sb_status sb_service_show(struct sb_invocation *invocation, struct sb_error *err)
{
    const struct sb__ServiceResult *result =
        sb_client_call_on(invocation->client, &sb_GetService, invocation->operands[0], err);

    if (!result)
        return err->status;

    json_t *service = sb_view_service(result->Service);
    sb_print_fields(invocation, json_incref(service), show_fields);
    if (!invocation->flags[SB_FLAG_JSON].given)
        sb_print_section(json_object_get(service, "actions"), action_fields);
    json_decref(service);
    return SB_OK;
}

enum sb_status sb_service_delete(struct sb_invocation *invocation, struct sb_error *err)
{
    if (!sb_client_call_on(invocation->client, &sb_DeleteService, invocation->operands[0], err))
        return err->status;
    return sb_print_deleted(invocation);
}
