/* configuration.c - signalbox export and apply. The root checks the YAML; this reads its files. */
#include "cli/commands/configuration.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "api/config/reader.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/client/client.h"
#include "cli/commands/common.h"
#include "cli/commands/wsdl_source.h"
#include "cli/commands/yaml_folder.h"
#include "cli/framework/print.h"
#include "content/wsdl/gather.h"
#include "routing/model/wsdl_fields.h"

static const struct sb_flag dry_run_flag = {"--dry-run",
                                            .help = "show what differs, and change nothing"};
static const struct sb_flag drift_flag = {
    "--fail-on-drift", .help = "do a dry run, and exit with 1 if anything differs"};
static const struct sb_flag prune_flag = {"--prune",
                                          .help = "also delete what the file does not list"};

enum { FILES_NAMED_MAX = 20 };

static enum sb_status export_table(struct sb_invocation *invocation, struct sb_error *err)
{
    const struct sb__ExportResult *result =
        sb_client_call(invocation->client, &sb_ExportConfiguration, NULL, err);

    if (!result)
        return err->status;
    if (sb_flag_given(invocation, &sb_json_flag)) {
        json_t *files = json_array();

        for (int i = 0; i < result->__sizeSecretFile; i++)
            json_array_append_new(files, json_string(result->SecretFile[i]));
        return sb_print_result(
            invocation, json_pack("{ss so}", "yaml", result->Document, "secret_files", files),
            NULL);
    }
    fputs(result->Document, stdout);
    fflush(stdout);
    if (result->__sizeSecretFile)
        sb_print_remark("hint", "no secret is exported. A URL with a path is one, so keep your own "
                                "copy. This root needs none of them again; to rebuild a root, put "
                                "them in these files beside the YAML:");
    for (int i = 0; i < SB_MIN(result->__sizeSecretFile, FILES_NAMED_MAX); i++)
        sb_print_remark(NULL, "  %s", result->SecretFile[i] ? result->SecretFile[i] : "");
    if (result->__sizeSecretFile > FILES_NAMED_MAX)
        sb_print_remark(NULL, "  and %d more", result->__sizeSecretFile - FILES_NAMED_MAX);
    return SB_OK;
}

/* The files that the YAML names, each once. */
struct named_files {
    struct sb_bytes folder; /* Of the YAML, with its final '/'. */
    struct sb__NamedFile *files;
    size_t count;
};

static struct xsd__base64Binary binary(const struct sb_buf *bytes)
{
    return (struct xsd__base64Binary){.__ptr = (unsigned char *)bytes->data,
                                      .__size = (int)bytes->len};
}

static enum sb_status load(void *arg, const struct sb_field *field, const char *name,
                           struct sb_buf *out, struct sb_error *err)
{
    struct named_files *named_files = arg;
    struct sb_buf path = {0}, copy = {0};
    bool is_wsdl = field->accessor == &sb_wsdl_accessor;

    if (name[0] != '/' && !(is_wsdl && sb_wsdl_is_http_url(name)))
        sb_buf_add(&path, named_files->folder.data, named_files->folder.len);
    sb_buf_puts(&path, name);

    enum sb_status status = is_wsdl ? sb_wsdl_source_read(sb_buf_text(&path), NULL, out, err)
                                    : sb_file_read(sb_buf_text(&path), SB_CONFIG_MAX, out, err);
    sb_buf_free(&path);
    SB_TRY(status);
    for (size_t i = 0; i < named_files->count; i++)
        if (strcmp(named_files->files[i].Name, name) == 0)
            return SB_OK;
    sb_buf_add(&copy, out->data, out->len);
    SB_PUSH(named_files->files, named_files->count,
            (struct sb__NamedFile){sb_strdup(name), binary(&copy)});
    return SB_OK;
}

static enum sb_status report_errors(char *const *mistakes, size_t count, struct sb_error *err)
{
    for (size_t i = 0; i < count; i++)
        sb_print_remark(NULL, "%s", mistakes[i] ? mistakes[i] : "");
    return sb_fail(err, SB_INVALID, "%s%zu mistake%s; nothing was changed",
                   count == SB_CONFIG_MISTAKES_MAX ? "at least " : "", count,
                   sb_plural((int64_t)count));
}

static json_t *view(const struct sb__Difference *difference)
{
    json_t *fields = json_array();

    for (int i = 0; i < difference->__sizeField; i++) {
        const struct sb__FieldDifference *field = &difference->Field[i];

        json_array_append_new(fields, json_pack("{ss ss? ss?}", "name", field->Name, "before",
                                                field->Before, "after", field->After));
    }
    return json_pack("{ss ss ss so}", "action", difference->Action, "kind", difference->Kind,
                     "name", difference->Name, "fields", fields);
}

static void print(const struct sb_invocation *invocation, const struct sb__Difference *difference,
                  char mark)
{
    sb_print_line(invocation, json_null(), "%c %s %s", mark, difference->Kind, difference->Name);
    for (int i = 0; i < difference->__sizeField; i++) {
        const struct sb__FieldDifference *field = &difference->Field[i];

        if (field->Before)
            sb_print_line(invocation, json_null(), "-     %s: %s", field->Name, field->Before);
        if (field->After)
            sb_print_line(invocation, json_null(), "+     %s: %s", field->Name, field->After);
    }
}

static bool is_dry_run(const struct sb_invocation *invocation)
{
    return sb_flag_given(invocation, &dry_run_flag) || sb_flag_given(invocation, &drift_flag);
}

static enum sb_status report(const struct sb_invocation *invocation,
                             const struct sb__ApplyResult *result, struct sb_error *err)
{
    enum { CREATED, CHANGED, DELETED };
    static const char *const actions[] = {"create", "change", "delete", NULL};
    bool dry = is_dry_run(invocation);
    json_t *differences = json_array();
    int counts[DELETED + 1] = {0};

    for (int i = 0; i < result->__sizeDifference; i++) {
        int action = CHANGED;

        sb_text_choose("", result->Difference[i].Action, actions, &action, &(struct sb_error){0});
        counts[action]++;
        json_array_append_new(differences, view(&result->Difference[i]));
        if (!sb_flag_given(invocation, &sb_json_flag))
            print(invocation, &result->Difference[i], "+~-"[action]);
    }

    json_t *value = json_pack("{sb so}", "dry_run", dry, "differences", differences);
    if (result->__sizeDifference == 0)
        return sb_print_line(invocation, value, "nothing differs");
    sb_print_line(invocation, value,
                  dry ? "would create %d, change %d and delete %d"
                      : "created %d, changed %d and deleted %d",
                  counts[CREATED], counts[CHANGED], counts[DELETED]);
    fflush(stdout);
    if (sb_flag_given(invocation, &drift_flag))
        return sb_fail(err, SB_CONFLICT, "the routing table differs from %s",
                       invocation->operands[0]);
    return SB_OK;
}

static enum sb_status submit(struct sb_invocation *invocation, struct sb__ApplyRequest request,
                             struct sb_error *err)
{
    enum xsd__boolean yes = xsd__boolean__true_;

    request.DryRun = is_dry_run(invocation) ? &yes : NULL;
    request.Prune = sb_flag_boolean(invocation, &prune_flag);
    request.Discard = sb_flag_boolean(invocation, &sb_discard_flag);

    const struct sb__ApplyResult *result =
        sb_client_call(invocation->client, &sb_ApplyConfiguration, &request, err);
    if (result && result->__sizeMistake == 0)
        return report(invocation, result, err);

    /* A refusal has space for one mistake, and a dry run for all. */
    if (!result && err->status == SB_INVALID && !request.DryRun) {
        request.DryRun = &yes;
        result = sb_client_call(invocation->client, &sb_ApplyConfiguration, &request,
                                &(struct sb_error){0});
    }
    return result && result->__sizeMistake
               ? report_errors(result->Mistake, (size_t)result->__sizeMistake, err)
               : err->status;
}

static enum sb_status read_document(const char *file, struct sb_config *config,
                                    struct sb__ApplyRequest *out, struct sb_error *err)
{
    struct sb_buf text = {0};
    enum sb_status status = strcmp(file, "-") == 0
                                ? sb_file_read_rest(stdin, config->file, SB_CONFIG_MAX, &text, err)
                                : sb_file_read(file, SB_CONFIG_MAX, &text, err);

    if (status == SB_OK)
        sb_config_read(config, sb_buf_bytes(&text));
    out->Document = binary(&text);
    return status;
}

/* `folder` has its final '/'. */
static enum sb_status read_folder(const char *folder, struct sb_config *config,
                                  struct sb__ApplyRequest *out, struct sb_error *err)
{
    struct sb_strings names = {0};
    enum sb_status status = sb_yaml_folder_list(folder, &names, err);
    struct sb_config_part *parts = sb_calloc(names.count + 1, sizeof *parts);
    size_t total = 0;

    out->Document.__ptr = (unsigned char *)sb_strdup("");
    out->Part = sb_calloc(names.count + 1, sizeof *out->Part);
    for (size_t i = 0; i < names.count && status == SB_OK; i++) {
        struct sb_buf path = {0}, text = {0};

        sb_buf_printf(&path, "%s%s", folder, names.items[i]);
        status = sb_file_read(sb_buf_text(&path), SB_CONFIG_MAX, &text, err);
        sb_buf_text(&text); /* So that an empty file is sent as an empty element. */
        parts[i] = (struct sb_config_part){names.items[i], sb_buf_bytes(&text)};
        out->Part[out->__sizePart++] =
            (struct sb__NamedFile){sb_strdup(names.items[i]), binary(&text)};
        total += text.len;
        if (total > SB_CONFIG_MAX)
            status = sb_fail(err, SB_TOO_LARGE, "a configuration may have %d MiB",
                             (int)(SB_CONFIG_MAX / SB_MIB));
        sb_buf_free(&path);
    }
    if (status == SB_OK)
        sb_config_read_parts(config, parts, names.count);
    free(parts);
    sb_strings_free(&names);
    return status;
}

enum sb_status sb_configuration_read(const char *file, struct sb__ApplyRequest *out,
                                     struct sb_error *err)
{
    struct stat info;
    bool piped = strcmp(file, "-") == 0;
    bool is_folder = !piped && stat(file, &info) == 0 && S_ISDIR(info.st_mode);
    struct sb_buf path = {0};

    sb_buf_printf(&path, "%s%s", file, is_folder && file[strlen(file) - 1] != '/' ? "/" : "");

    const char *start = sb_buf_text(&path), *slash = strrchr(start, '/');
    struct named_files named_files = {.folder = {start, slash ? (size_t)(slash + 1 - start) : 0}};
    struct sb_config config = {piped ? "standard input" : file, load, .arg = &named_files};

    *out = (struct sb__ApplyRequest){.FileName = (char *)config.file};

    enum sb_status status =
        is_folder ? read_folder(start, &config, out, err) : read_document(file, &config, out, err);
    if (config.mistakes.count)
        status = report_errors(config.mistakes.items, config.mistakes.count, err);
    out->__sizeFile = (int)named_files.count;
    out->File = named_files.files;
    sb_config_free(&config);
    sb_buf_free(&path);
    return status;
}

static void free_files(struct sb__NamedFile *files, int count)
{
    for (int i = 0; i < count; i++) {
        free(files[i].Name);
        free(files[i].Contents.__ptr);
    }
    free(files);
}

void sb_configuration_free(struct sb__ApplyRequest *request)
{
    free_files(request->File, request->__sizeFile);
    free_files(request->Part, request->__sizePart);
    free(request->Document.__ptr);
}

static enum sb_status apply_file(struct sb_invocation *invocation, struct sb_error *err)
{
    struct sb__ApplyRequest request;
    enum sb_status status = sb_configuration_read(invocation->operands[0], &request, err);

    if (status == SB_OK)
        status = submit(invocation, request, err);
    sb_configuration_free(&request);
    return status;
}

const struct sb_command sb_configuration_commands[] = {
    {"export", NULL, "", "print the routing table as YAML", export_table,
     .note = "The YAML holds no secrets. It names a file for each, which only a new root needs."},
    {"apply", NULL, "FILE", "make the routing table match a YAML file, or a folder of them",
     apply_file, SB_FLAGS(&dry_run_flag, &drift_flag, &prune_flag, &sb_discard_flag),
     .note = "All of the file takes effect, or none. A field that is left out takes its default."},
    {0}};
