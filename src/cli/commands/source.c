/* source.c - signalbox source create, list, show, set, rotate and delete. */
#include "routing/model/source.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/client/client.h"
#include "cli/framework/print.h"
#include "content/escape.h"
#include "wire/view.h"

static const struct sb_field list_fields[] = {{"NAME", "name", SB_AS_IS},
                                              {"PATH", "path", SB_AS_IS},
                                              {"HOME", "home", SB_AS_IS},
                                              {"STATE", "status.state", SB_AS_IS},
                                              {"ACCEPTED", "status.accepted", SB_AS_IS},
                                              {"URL", "url", SB_AS_IS},
                                              {0}};

static const struct sb_field show_fields[] = {{"name", "name", SB_AS_IS},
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
        return sb_print_line(invocation, value, "%s source %s", done, result->Source->Name);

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
    const struct sb_flag_value *flags = invocation->flags;
    const char *file = flags[SB_FLAG_PASSWORD_FILE].text, *ca_file = flags[SB_FLAG_CA_FILE].text;
    const struct sb__SourceResult *result = NULL;
    struct sb_buf password = {0}, ca = {0};
    struct sb__SourceRequest request = {
        .Name = invocation->operands[0],
        .Url = invocation->operand_count > 1 ? invocation->operands[1] : NULL,
        .Path = flags[SB_FLAG_PATH].text,
        .Home = flags[SB_FLAG_HOME].text,
        .Publisher = flags[SB_FLAG_PUBLISHER].text,
        .Priority = flags[SB_FLAG_PRIORITY].text,
        .Mode = flags[SB_FLAG_MODE].text,
        .Protocol = flags[SB_FLAG_PROTOCOL].text,
        .Auth = flags[SB_FLAG_AUTH].text,
        .Username = flags[SB_FLAG_USERNAME].text,
        .Topics = flags[SB_FLAG_EXPRESSION].text,
        .Callback = flags[SB_FLAG_CALLBACK].text,
        .LeaseSeconds = sb_flag_number(invocation, SB_FLAG_LEASE)};

    if ((!file || !file[0] || read_password(file, &password, err) == SB_OK) &&
        (!ca_file || !ca_file[0] || read_ca(ca_file, &ca, err) == SB_OK)) {
        request.Ca = ca_file ? sb_buf_text(&ca) : NULL;
        request.Password = file ? sb_buf_text(&password) : NULL;
        result = sb_client_call(invocation->client, operation, &request, err);
    }
    sb_buf_free(&password);
    sb_buf_free(&ca);
    return report(invocation, result, done, err);
}

enum sb_status sb_source_create(struct sb_invocation *invocation, struct sb_error *err)
{
    return change(invocation, &sb_CreateSource, "created", err);
}

enum sb_status sb_source_set(struct sb_invocation *invocation, struct sb_error *err)
{
    return change(invocation, &sb_SetSource, "changed", err);
}

enum sb_status sb_source_rotate(struct sb_invocation *invocation, struct sb_error *err)
{
    return report(invocation,
                  sb_client_call_on(invocation->client, &sb_ReplaceSourceSecret,
                                    invocation->operands[0], err),
                  "replaced the secret of", err);
}

enum sb_status sb_source_list(struct sb_invocation *invocation, struct sb_error *err)
{
    const struct sb__SourcesResult *result =
        sb_client_call(invocation->client, &sb_ListSources, NULL, err);

    if (!result)
        return err->status;

    json_t *list = json_array();
    for (int i = 0; i < result->__sizeSource; i++)
        json_array_append_new(list, sb_view_source(&result->Source[i]));
    return sb_print_fields(invocation, list, list_fields);
}

enum sb_status sb_source_show(struct sb_invocation *invocation, struct sb_error *err)
{
    const struct sb__SourceResult *result =
        sb_client_call_on(invocation->client, &sb_GetSource, invocation->operands[0], err);

    return result ? sb_print_fields(invocation, sb_view_source(result->Source), show_fields)
                  : err->status;
}

enum sb_status sb_source_delete(struct sb_invocation *invocation, struct sb_error *err)
{
    if (!sb_client_call_on(invocation->client, &sb_DeleteSource, invocation->operands[0], err))
        return err->status;
    return sb_print_deleted(invocation);
}
