/* source.c - signalbox source create, list, show, set, rotate and delete. */
#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "cli/client/client.h"
#include "cli/commands/common.h"
#include "cli/commands/entity.h"
#include "cli/framework/print.h"
#include "routing/model/group.h"
#include "wire/view.h"

static const struct sb_column list_columns[] = {{"NAME", "name", SB_AS_IS},
                                                {"PATH", "path", SB_AS_IS},
                                                {"HOME", "home", SB_AS_IS},
                                                {"STATE", "status.state", SB_AS_IS},
                                                {"ACCEPTED", "status.accepted", SB_AS_IS},
                                                {"URL", "url", SB_AS_IS},
                                                {0}};

/* What `show` prints after the fields. */
static const struct sb_column show_columns[] = {{"state", "status.state", SB_AS_IS},
                                                {"accepted", "status.accepted", SB_AS_IS},
                                                {"dropped", "status.dropped", SB_AS_IS},
                                                {"refused", "status.refused", SB_AS_IS},
                                                {"logs", "status.logs", SB_AS_IS},
                                                {"unread bytes", "status.unread_bytes", SB_AS_IS},
                                                {"last event", "status.last_event", SB_AS_IS},
                                                {"last error", "status.error", SB_AS_IS},
                                                {0}};

static const struct sb_column member_columns[] = {{"NODE", "node", SB_AS_IS},
                                                  {"STATE", "status.state", SB_AS_IS},
                                                  {"ACCEPTED", "status.accepted", SB_AS_IS},
                                                  {"LAST ERROR", "status.error", SB_AS_IS},
                                                  {"ERROR", "error", SB_AS_IS},
                                                  {0}};

/* A secret URL goes alone to standard output, so that it can be sent straight to a file. */
static enum sb_status report(const struct sb_invocation *invocation,
                             const struct sb__SourceResult *result, const char *done,
                             const struct sb_error *err)
{
    if (!result)
        return err->status;

    json_t *value = sb_view_source(result->Source);
    if (!result->PublishPath)
        return sb_print_line(invocation, value, "%s source %s", done,
                             sb_fields_text(result->Source->fields, "name"));

    json_t *url = json_sprintf("%s%s", result->HomeUrl ? result->HomeUrl : "http://HOME:7420",
                               result->PublishPath);
    if (!result->HomeUrl)
        sb_print_remark("hint", sb_group_named(sb_fields_text(result->Source->fields, "home"))
                                    ? "put in the address of any member of the group"
                                    : "the home did not answer, so put in its address yourself");
    json_object_set_new(value, "publish_url", url);
    return sb_print_line(invocation, value, "%s", json_string_value(url));
}

static void add_flags(const struct sb_command *command, struct sb_flags *flags)
{
    sb_entity_add_flags(command, sb_fields_of(SB_SOURCE), flags);
}

static enum sb_status change(struct sb_invocation *invocation, const struct sb_signature *operation,
                             const char *done, struct sb_error *err)
{
    struct sb__SourceRequest request = {
        sb_entity_read_flags(invocation, sb_fields_of(SB_SOURCE), err)};
    if (!request.fields)
        return err->status;

    const struct sb__SourceResult *result =
        sb_client_call(invocation->client, operation, &request, err);
    json_decref(request.fields);
    return report(invocation, result, done, err);
}

static enum sb_status create_source(struct sb_invocation *invocation, struct sb_error *err)
{
    return change(invocation, &sb_CreateSource, "created", err);
}

static enum sb_status set_source(struct sb_invocation *invocation, struct sb_error *err)
{
    return change(invocation, &sb_SetSource, "changed", err);
}

static enum sb_status rotate_source(struct sb_invocation *invocation, struct sb_error *err)
{
    return report(invocation,
                  sb_client_call_on(invocation->client, &sb_ReplaceSourceSecret,
                                    invocation->operands[0], err),
                  "replaced the secret of", err);
}

static enum sb_status list_sources(struct sb_invocation *invocation, struct sb_error *err)
{
    const struct sb__SourcesResult *result =
        sb_client_call(invocation->client, &sb_ListSources, NULL, err);

    if (!result)
        return err->status;

    json_t *list = json_array();
    for (int i = 0; i < result->__sizeSource; i++)
        json_array_append_new(list, sb_view_source(&result->Source[i]));
    return sb_print_result(invocation, list, list_columns);
}

static enum sb_status show_source(struct sb_invocation *invocation, struct sb_error *err)
{
    const struct sb__SourceResult *result =
        sb_client_call_on(invocation->client, &sb_GetSource, invocation->operands[0], err);

    if (!result)
        return err->status;

    /* A policy has commas of its own, so each gets a line. */
    const struct sb__InletStatus *status = result->Source->Status;
    struct sb_strings keys = {0};
    struct sb_column *columns = NULL;
    size_t count = 0;

    for (const struct sb_column *column = show_columns; column->title; column++)
        SB_PUSH(columns, count, *column);
    for (int i = 0; status && i < status->__sizePolicy; i++) {
        char key[32];

        snprintf(key, sizeof key, "status.policies.%d", i);
        sb_strings_add(&keys, key);
        SB_PUSH(columns, count, (struct sb_column){"policy", keys.items[i], SB_AS_IS});
    }
    SB_PUSH(columns, count, (struct sb_column){0});
    sb_print_with_members(invocation, SB_SOURCE, sb_view_source(result->Source), columns,
                          sb_view_members(result->Member, result->__sizeMember), member_columns);
    sb_strings_free(&keys);
    free(columns);
    return SB_OK;
}

static enum sb_status delete_source(struct sb_invocation *invocation, struct sb_error *err)
{
    if (!sb_client_call_on(invocation->client, &sb_DeleteSource, invocation->operands[0], err))
        return err->status;
    return sb_print_deleted(invocation);
}

const struct sb_command sb_source_commands[] = {
    {"source", "create", "NAME [URL]",
     "take events from a camera, another producer, Kafka, files or Windows", create_source,
     .add_flags = add_flags,
     .note =
         "URL is such as http://CAMERA/onvif/device_service, and --expression names its topics.\n"
         "With kafka://BROKER,BROKER/TOPIC, or kafkas:// for TLS, the home reads that topic.\n"
         "With file:GLOB for the URL, the home follows those files, if its file-allow has them.\n"
         "With wef for the URL, Windows machines forward their events to the home's wef:// input.\n"
         "Without a URL, this prints one that a sender may post to with no other credential.\n"
         "A source's home is one node, never origin."},
    {"source", "list", "", "list the sources", list_sources, .flags = SB_FLAGS(&sb_node_flag)},
    {"source", "show", "NAME", "show a source and its health", show_source,
     .flags = SB_FLAGS(&sb_node_flag)},
    {"source", "set", "NAME [URL]", "change a source's settings", set_source,
     .add_flags = add_flags,
     .if_no_change = "nothing to change: give a flag, or the producer's new URL after the name"},
    {"source", "rotate", "NAME", "replace the secret in its publishing URL", .run = rotate_source},
    {"source", "delete", "NAME", "delete a source", .run = delete_source},
    {0}};
