/* configuration.c - the operations that export and apply the routing table, both at the root. */
#include <stdlib.h>

#include "api/config/plan.h"
#include "api/config/writer.h"
#include "api/platform/node_checks.h"
#include "api/platform/operations.h"
#include "api/platform/values.h"
#include "base/text.h"
#include "wire/view.h"

enum sb_status sb_op_export(struct sb_call *call, const void *request, struct sb_error *err)
{
    if (((const struct sb__PlaceRequest *)request)->At)
        return sb_fail(err, SB_INVALID, "only the root has the whole table, so leave out At");
    sb_done_call(call->done);
    return SB_OK;
}

enum sb_status sb_reply_export(struct sb_call *call, void *response, struct sb_error *err)
{
    struct sb__ExportResult *out = response;
    struct sb_strings files = {0};
    struct sb_buf text = {0};

    sb_config_write(&call->change, &text, &files);
    if (text.len > SB_CONFIG_MAX) {
        sb_strings_add(&call->change.hints,
                       "this is more than can be applied at once; apply it in parts, in its order");
        out->Hint = sb_value_list(call->codec, &call->change.hints, &out->__sizeHint);
    }
    out->Document = sb_codec_text(call->codec, sb_buf_bytes(&text));
    out->SecretFile = sb_value_list(call->codec, &files, &out->__sizeSecretFile);
    sb_strings_free(&files);
    sb_buf_free(&text);
    return SB_OK;
}

/* Only ever from the request: a configuration cannot name the root's own files. */
static enum sb_status load(void *files, const struct sb_field *field, const char *name,
                           struct sb_buf *out, struct sb_error *err)
{
    const struct xsd__base64Binary *contents = sb_map_get(files, name, strlen(name));

    if (!contents)
        return sb_fail(err, SB_NOT_FOUND, "the request has no File \"%.200s\"", name);
    sb_buf_add(out, sb_view_bytes(contents).data, sb_view_bytes(contents).len);
    return SB_OK;
}

static bool is_true(const enum xsd__boolean *value)
{
    return value && *value != xsd__boolean__false_;
}

/* What applying a configuration has found. Both are arrays, and the first may be NULL. */
struct outcome {
    json_t *differences, *mistakes;
};

static void clear_outcome(void *state)
{
    struct outcome *outcome = state;

    json_decref(outcome->differences);
    json_decref(outcome->mistakes);
}

static const struct sb_state_type outcome_type = {sizeof(struct outcome), clear_outcome};

static void read_request(struct sb_config *config, const struct sb__ApplyRequest *in)
{
    size_t count = (size_t)in->__sizePart;

    if (count == 0) {
        sb_config_read(config, sb_view_bytes(&in->Document));
        return;
    }
    if (count > SB_CONFIG_PARTS_MAX || sb_view_bytes(&in->Document).len) {
        sb_config_blame(config, 0, "give a Document, or else up to %d of Part",
                        SB_CONFIG_PARTS_MAX);
        return;
    }

    struct sb_config_part *parts = sb_calloc(count, sizeof *parts);
    for (size_t i = 0; i < count; i++)
        parts[i] = (struct sb_config_part){in->Part[i].Name ? in->Part[i].Name : "",
                                           sb_view_bytes(&in->Part[i].Contents)};
    sb_config_read_parts(config, parts, count);
    free(parts);
}

static struct outcome plan(struct sb_call *call, struct sb_change *change,
                           const struct sb__ApplyRequest *in)
{
    char file[256];
    struct sb_map files = {0};
    struct sb_config config = {file, load, .arg = &files};
    json_t *differences = NULL;

    sb_text_summary(file, sizeof file, sb_bytes_of(in->FileName ? in->FileName : "Document"));
    for (int i = 0; i < in->__sizeFile; i++)
        if (in->File[i].Name)
            sb_map_put(&files, in->File[i].Name, strlen(in->File[i].Name), &in->File[i].Contents);
    read_request(&config, in);
    if (config.mistakes.count == 0)
        differences =
            sb_config_plan(change, &config, is_true(in->Prune),
                           (struct sb_settings_judge){sb_check_pushed_settings, call->api});

    json_t *mistakes = json_array();
    for (size_t i = 0; i < config.mistakes.count; i++)
        json_array_append_new(mistakes,
                              json_string(sb_value_text(call->codec, config.mistakes.items[i])));
    sb_config_free(&config);
    sb_map_free(&files);
    return (struct outcome){differences, mistakes};
}

static enum sb_status first_mistake(const struct outcome *outcome, struct sb_error *err)
{
    const char *mistake = json_string_value(json_array_get(outcome->mistakes, 0));

    return mistake ? sb_fail(err, SB_INVALID, "%s", mistake) : SB_OK;
}

enum sb_status sb_plan_configuration(struct sb_call *call, struct sb_change *change,
                                     const struct sb__ApplyRequest *request, struct sb_error *err)
{
    struct outcome outcome = plan(call, change, request);
    enum sb_status status = first_mistake(&outcome, err);

    clear_outcome(&outcome);
    return status;
}

enum sb_status sb_op_apply(struct sb_call *call, const void *request, struct sb_error *err)
{
    const struct sb__ApplyRequest *in = request;
    struct outcome *outcome = sb_state_get(&call->state, &outcome_type);

    clear_outcome(outcome); /* The call may have been restarted. */
    *outcome = plan(call, &call->change, in);
    call->dry_run = is_true(in->DryRun);
    return call->dry_run ? SB_OK : first_mistake(outcome, err);
}

static char *text_in(struct sb_codec *codec, const json_t *object, const char *key)
{
    return sb_value_optional(codec, sb_config_text(object, key));
}

static struct sb__Difference describe(struct sb_codec *codec, const json_t *difference)
{
    const json_t *fields = json_object_get(difference, "fields");
    struct sb__Difference out = {.Action = text_in(codec, difference, "action"),
                                 .Kind = text_in(codec, difference, "kind"),
                                 .Name = text_in(codec, difference, "name")};

    SB_VALUE_NEW(codec, out.Field, json_array_size(fields));
    for (size_t i = 0; i < json_array_size(fields); i++) {
        const json_t *field = json_array_get(fields, i);

        out.Field[out.__sizeField++] = (struct sb__FieldDifference){text_in(codec, field, "name"),
                                                                    text_in(codec, field, "before"),
                                                                    text_in(codec, field, "after")};
    }
    return out;
}

enum sb_status sb_reply_apply(struct sb_call *call, void *response, struct sb_error *err)
{
    const struct outcome *outcome = sb_state_get(&call->state, &outcome_type);
    const json_t *differences = outcome->differences, *mistakes = outcome->mistakes;
    struct sb__ApplyResult *out = response;

    SB_VALUE_NEW(call->codec, out->Difference, json_array_size(differences));
    for (size_t i = 0; i < json_array_size(differences); i++)
        out->Difference[out->__sizeDifference++] =
            describe(call->codec, json_array_get(differences, i));
    SB_VALUE_NEW(call->codec, out->Mistake, json_array_size(mistakes));
    for (size_t i = 0; i < json_array_size(mistakes); i++)
        out->Mistake[out->__sizeMistake++] = (char *)json_string_value(json_array_get(mistakes, i));
    return SB_OK;
}
