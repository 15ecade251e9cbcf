/* source.c - signalbox source create, list, show, set, rotate and delete. */
#include "routing/model/source.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/client/client.h"
#include "cli/commands/common.h"
#include "cli/framework/print.h"
#include "content/escape.h"
#include "wire/view.h"

static const struct sb_flag path_flag = {"--path", SB_FLAG_TEXT, .help = "its events go beneath it",
                                         .value_name = "PATH"};
static const struct sb_flag publisher_flag = {
    "--publisher", SB_FLAG_TEXT, .help = "whom it publishes as; by default, the caller",
    .value_name = "PRINCIPAL"};
static const struct sb_flag home_flag = {
    "--home", SB_FLAG_TEXT,
    .help = "the node that does the work; by default, the one that is called",
    .value_name = "NODE|origin"};
static const struct sb_flag expression_flag = {
    "--expression", SB_FLAG_TEXT, .help = "what it matches", .value_name = "EXPRESSION"};
static const struct sb_flag mode_flag = {"--mode", SB_FLAG_CHOICE, .help = "by default pull",
                                         .choices = sb_source_mode_names, .value_name = "MODE"};
static const struct sb_flag protocol_flag = {
    "--protocol", SB_FLAG_CHOICE, .help = "by default onvif, if the URL holds /onvif",
    .choices = sb_source_protocol_names, .value_name = "PROTOCOL"};
static const struct sb_flag username_flag = {"--username", SB_FLAG_TEXT, .help = "at the producer",
                                             .value_name = "NAME"};
static const struct sb_flag password_file_flag = {
    "--password-file", SB_FLAG_FILE, .help = "holds its password", .value_name = "FILE"};
static const struct sb_flag auth_flag = {"--auth", SB_FLAG_CHOICE,
                                         .help = "how to sign in; by default either digest",
                                         .choices = sb_source_auth_names, .value_name = "WAY"};
static const struct sb_flag callback_flag = {
    "--callback", SB_FLAG_TEXT, .help = "for push: the node's address, as the producer reaches it",
    .value_name = "URL"};
static const struct sb_flag lease_flag = {"--lease", SB_FLAG_DURATION,
                                          .help = "to ask for, and renew at half; by default 60s",
                                          .value_name = "DURATION"};
static const struct sb_flag ca_file_flag = {
    "--ca-file", SB_FLAG_FILE, .help = "the other end's authorities, in place of the system's",
    .value_name = "FILE"};
static const struct sb_flag required_path_flag = {"--path", SB_FLAG_TEXT,
                                                  .help = "its events go beneath it",
                                                  .value_name = "PATH", .required = true};

static const struct sb_column list_columns[] = {{"NAME", "name", SB_AS_IS},
                                                {"PATH", "path", SB_AS_IS},
                                                {"HOME", "home", SB_AS_IS},
                                                {"STATE", "status.state", SB_AS_IS},
                                                {"ACCEPTED", "status.accepted", SB_AS_IS},
                                                {"URL", "url", SB_AS_IS},
                                                {0}};

static const struct sb_column show_columns[] = {{"name", "name", SB_AS_IS},
                                                {"id", "id", SB_AS_IS},
                                                {"stamp", "stamp.counter", SB_AS_IS},
                                                {"path", "path", SB_AS_IS},
                                                {"home", "home", SB_AS_IS},
                                                {"publisher", "publisher", SB_AS_IS},
                                                {"priority", "priority", SB_AS_IS},
                                                {"url", "url", SB_AS_IS},
                                                {"protocol", "protocol", SB_AS_IS},
                                                {"mode", "mode", SB_AS_IS},
                                                {"expression", "expression", SB_AS_IS},
                                                {"username", "username", SB_AS_IS},
                                                {"auth", "auth", SB_AS_IS},
                                                {"ca", "ca", SB_AS_IS},
                                                {"callback", "callback", SB_AS_IS},
                                                {"lease", "lease_seconds", SB_AS_DURATION},
                                                {"state", "status.state", SB_AS_IS},
                                                {"accepted", "status.accepted", SB_AS_IS},
                                                {"dropped", "status.dropped", SB_AS_IS},
                                                {"refused", "status.refused", SB_AS_IS},
                                                {"last event", "status.last_event", SB_AS_IS},
                                                {"last error", "status.error", SB_AS_IS},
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
        sb_print_remark("hint", "the home did not answer, so put in its address yourself");
    json_object_set_new(value, "publish_url", url);
    return sb_print_line(invocation, value, "%s", json_string_value(url));
}

/* Spaces may be part of a password, so only line ends are taken off. */
static enum sb_status read_password(const char *file, struct sb_buf *out, struct sb_error *err)
{
    struct sb_buf raw = {0};
    enum sb_status status = sb_file_read(file, (size_t)4 * SB_URL_MAX, &raw, err);

    sb_text_preview(out, sb_buf_bytes(&raw));
    sb_buf_free(&raw);
    while (out->len && strchr("\r\n", out->data[out->len - 1]))
        out->len--;
    if (status == SB_OK && (out->len == 0 || strpbrk(sb_buf_text(out), "\r\n") ||
                            !sb_xml_can_carry(sb_buf_bytes(out))))
        return sb_fail(err, SB_INVALID, "%s must hold the password alone, on one line", file);
    return status;
}

static enum sb_status read_ca(const char *file, struct sb_buf *out, struct sb_error *err)
{
    struct sb_buf raw = {0};
    enum sb_status status = sb_file_read(file, SB_PRODUCER_CA_MAX, &raw, err);

    sb_text_preview(out, sb_buf_bytes(&raw));
    sb_buf_free(&raw);
    if (status == SB_OK && (out->len == 0 || !sb_xml_can_carry(sb_buf_bytes(out))))
        return sb_fail(err, SB_INVALID,
                       "%s holds no PEM certificate; if it is DER, convert it with \"openssl x509 "
                       "-inform der\"",
                       file);
    return status;
}

static enum sb_status change(struct sb_invocation *invocation, const struct sb_signature *operation,
                             const char *done, struct sb_error *err)
{
    const char *file = sb_flag_text(invocation, &password_file_flag),
               *ca_file = sb_flag_text(invocation, &ca_file_flag);
    const struct sb__SourceResult *result = NULL;
    struct sb_buf password = {0}, ca = {0};
    struct sb__SourceRequest request = {sb_request_from_flags(invocation, sb_fields_of(SB_SOURCE))};

    sb_fields_set_text(request.fields, "url", sb_operand(invocation, 1));
    if ((!file || !file[0] || read_password(file, &password, err) == SB_OK) &&
        (!ca_file || !ca_file[0] || read_ca(ca_file, &ca, err) == SB_OK)) {
        sb_fields_set_text(request.fields, "ca", ca_file ? sb_buf_text(&ca) : NULL);
        sb_fields_set_text(request.fields, "password", file ? sb_buf_text(&password) : NULL);
        result = sb_client_call(invocation->client, operation, &request, err);
    }
    sb_buf_free(&password);
    sb_buf_free(&ca);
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

    return result ? sb_print_result(invocation, sb_view_source(result->Source), show_columns)
                  : err->status;
}

static enum sb_status delete_source(struct sb_invocation *invocation, struct sb_error *err)
{
    if (!sb_client_call_on(invocation->client, &sb_DeleteSource, invocation->operands[0], err))
        return err->status;
    return sb_print_deleted(invocation);
}

const struct sb_command sb_source_commands[] = {
    {"source", "create", "NAME [URL]", "take events from a camera or another producer",
     create_source,
     SB_FLAGS(&required_path_flag, &sb_priority_flag, &publisher_flag, &home_flag, &expression_flag,
              &mode_flag, &protocol_flag, &username_flag, &password_file_flag, &auth_flag,
              &callback_flag, &lease_flag, &ca_file_flag),
     .note =
         "URL is such as http://CAMERA/onvif/device_service, and --expression names its topics.\n"
         "Without a URL, this prints one that a sender may post to with no other credential.\n"
         "A source's home is one node, never origin."},
    {"source", "list", "", "list the sources", list_sources, .flags = SB_FLAGS(&sb_node_flag)},
    {"source", "show", "NAME", "show a source and its health", show_source,
     .flags = SB_FLAGS(&sb_node_flag)},
    {"source", "set", "NAME [URL]", "change a source's settings", set_source,
     SB_FLAGS(&path_flag, &sb_priority_flag, &publisher_flag, &home_flag, &expression_flag,
              &mode_flag, &protocol_flag, &username_flag, &password_file_flag, &auth_flag,
              &callback_flag, &lease_flag, &ca_file_flag),
     .if_no_change = "nothing to change: give a flag, or the producer's new URL after the name"},
    {"source", "rotate", "NAME", "replace the secret in its publishing URL", .run = rotate_source},
    {"source", "delete", "NAME", "delete a source", .run = delete_source},
    {0}};
