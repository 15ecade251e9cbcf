/* maintenance.c - the commands that work on a data folder: backup, restore, migrate, verify and
 * public-key. */
#include "maintenance/maintenance.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/units.h"
#include "cli/framework/print.h"
#include "maintenance/verify_evidence.h"
#include "node/folder.h"
#include "node/key_file.h"
#include "node/local.h"
#include "node/process.h"
#include "node/settings_reader.h"

static const struct sb_flag config_flag = {
    "--config", SB_FLAG_FILE, .help = "the node's settings, for its data folder and database"};
static const struct sb_flag data_flag = {"--data", SB_FLAG_FILE, "the node's data folder", "DIR",
                                         .default_help = SB_DEFAULT_DATA};
static const struct sb_flag database_flag = {"--database", SB_FLAG_TEXT,
                                             "the node's PostgreSQL database, as postgresql://...",
                                             "URL", .default_help = "embedded SQLite"};
static const struct sb_flag *const data_flags[] = {&config_flag, &data_flag, &database_flag, NULL};

static const struct sb_flag public_key_flag = {
    "--public-key", SB_FLAG_FILE,
    .help = "check FOLDER's files against their manifests, with these keys"};
static const struct sb_flag expect_flag = {
    "--expect", SB_FLAG_LIST, "the hash of a manifest that must be there", .value_name = "SHA256"};
static const struct sb_flag since_flag = {
    "--since", SB_FLAG_TEXT, "let files that were signed earlier be missing", .value_name = "TIME"};
static const struct sb_flag until_flag = {
    "--until", SB_FLAG_TEXT, "let files that were signed later be missing", .value_name = "TIME"};

struct job {
    const struct sb_invocation *invocation;
    struct sb_data_location node;
    const char *backup; /* NULL if none is named. */
};

static enum sb_status check_not_empty(struct sb_invocation *invocation, struct sb_error *err)
{
    for (const struct sb_flag *const *flag = data_flags; *flag; flag++)
        if (sb_flag_given(invocation, *flag) && !sb_flag_text(invocation, *flag)[0])
            return sb_fail(err, SB_INVALID, "%s needs a value: %s", (*flag)->name,
                           sb_flag_value_name(*flag));
    if (invocation->operand_count && !invocation->operands[0][0])
        return sb_fail(err, SB_INVALID, "the folder's name is empty");
    return SB_OK;
}

static enum sb_status check_migrate(struct sb_invocation *invocation, struct sb_error *err)
{
    SB_TRY(check_not_empty(invocation, err));
    if (!sb_flag_given(invocation, &database_flag) && !sb_flag_given(invocation, &config_flag))
        return sb_fail(err, SB_INVALID, "--database is missing");
    return SB_OK;
}

static enum sb_status check_verify(struct sb_invocation *invocation, struct sb_error *err)
{
    SB_TRY(check_not_empty(invocation, err));
    for (const struct sb_flag *const *flag = data_flags; *flag; flag++)
        if (sb_flag_given(invocation, *flag) && invocation->operand_count)
            return sb_fail(err, SB_INVALID, "give a backup or %s, and not both", (*flag)->name);
    if (sb_flag_given(invocation, &public_key_flag))
        return invocation->operand_count ? SB_OK
                                         : sb_fail(err, SB_INVALID, "--public-key needs FOLDER");
    if (sb_flag_given(invocation, &expect_flag) || sb_flag_given(invocation, &since_flag) ||
        sb_flag_given(invocation, &until_flag))
        return sb_fail(err, SB_INVALID, "--expect, --since and --until need --public-key");
    return SB_OK;
}

/* With the reader that `serve` has, so that the same words mean the same folder and database. */
static enum sb_status read_settings(const struct sb_invocation *invocation,
                                    struct sb_settings *settings, struct sb_error *err)
{
    struct sb_strings words = {0}, mistakes = {0};
    struct sb_buf word = {0};

    for (const struct sb_flag *const *flag = data_flags; *flag; flag++) {
        if (!sb_flag_given(invocation, *flag))
            continue;
        word.len = 0;
        sb_buf_printf(&word, "%s=%s", (*flag)->name, sb_flag_text(invocation, *flag));
        sb_strings_add(&words, word.data);
    }

    enum sb_status status = SB_OK;
    if (sb_settings_read((int)words.count, words.items, settings, &mistakes) != SB_SETTINGS_OK)
        status = sb_fail(err, SB_INVALID, "%s", mistakes.items[0]);
    sb_strings_free(&mistakes);
    sb_strings_free(&words);
    sb_buf_free(&word);
    return status;
}

static enum sb_status normalise_path(char *path, struct sb_error *err)
{
    size_t len = strlen(path);

    while (len > 1 && path[len - 1] == '/')
        path[--len] = '\0';
    if (len > SB_FOLDER_PATH_MAX)
        return sb_fail(err, SB_INVALID, "a folder's path has more than %d bytes",
                       SB_FOLDER_PATH_MAX);
    return SB_OK;
}

static enum sb_status run(struct sb_invocation *invocation,
                          enum sb_status (*work)(const struct job *job, struct sb_error *err),
                          struct sb_error *err)
{
    char *backup = sb_operand(invocation, 0);
    struct sb_settings settings;

    sb_process_prepare();

    enum sb_status status = read_settings(invocation, &settings, err);
    if (status == SB_OK)
        status = normalise_path(settings.data, err);
    if (status == SB_OK && backup)
        status = normalise_path(backup, err);
    if (status == SB_OK)
        status = work(&(struct job){invocation, {settings.data, settings.database}, backup}, err);
    sb_settings_free(&settings);
    return status;
}

static const char *role_of(const struct sb_maintenance_result *result)
{
    return result->child ? "child" : "root";
}

static json_t *describe_backup(const struct sb_maintenance_result *result)
{
    char taken[SB_TIME_TEXT];

    return json_pack("{ss ss sI}", "role", role_of(result), "taken",
                     sb_time_format(result->taken, taken), "bytes", (json_int_t)result->bytes);
}

static enum sb_status back_up(const struct job *job, struct sb_error *err)
{
    struct sb_maintenance_result result;
    char size[SB_UNIT_TEXT];

    SB_TRY(sb_back_up(job->node, job->backup, &result, err));
    return sb_print_line(job->invocation, describe_backup(&result),
                         "backed up the %s in %s to %s (%s)", role_of(&result), job->node.data,
                         job->backup, sb_size_format(result.bytes, size));
}

static enum sb_status restore(const struct job *job, struct sb_error *err)
{
    struct sb_maintenance_result result;
    char taken[SB_TIME_TEXT], epoch[SB_UNIT_TEXT];

    SB_TRY(sb_restore(job->backup, job->node, &result, err));

    json_t *result_json = describe_backup(&result);
    snprintf(epoch, sizeof epoch, "%016" PRIx64, result.epoch);
    json_object_set_new(result_json, "epoch", result.child ? json_null() : json_string(epoch));
    return sb_print_line(job->invocation, result_json, "restored the %s to %s, as it was at %s%s",
                         role_of(&result), job->node.data, sb_time_format(result.taken, taken),
                         result.child ? "" : "; make any later revocations again");
}

static enum sb_status migrate(const struct job *job, struct sb_error *err)
{
    struct sb_maintenance_result result;

    if (!job->node.database)
        return sb_fail(err, SB_INVALID, "the settings name no database; give --database");
    SB_TRY(sb_migrate(job->node, &result, err));

    json_t *result_json =
        json_pack("{ss sb sI}", "role", role_of(&result), "moved", !result.done_before,
                  "persistent_events", (json_int_t)result.persistent_events);
    if (result.done_before)
        return sb_print_line(job->invocation, result_json, "%s is on that database already",
                             job->node.data);
    return sb_print_line(job->invocation, result_json,
                         "moved the %s in %s to PostgreSQL, with %" PRIu64
                         " persistent event%s; from now on, serve it with that database",
                         role_of(&result), job->node.data, result.persistent_events,
                         sb_plural((int64_t)result.persistent_events));
}

/* Returns them as JSON too. */
static json_t *print_findings(const struct job *job, const struct sb_verify_result *result)
{
    json_t *notes = json_array();

    for (size_t i = 0; i < result->note_count; i++) {
        const struct sb_verify_note *note = &result->notes[i];

        json_array_append_new(notes, json_pack("{sb sI ss}", "damage", note->damage, "lost",
                                               (json_int_t)note->lost, "text", note->text));
        if (!sb_flag_given(job->invocation, &sb_json_flag))
            printf("%s: %s\n", note->damage ? "damage" : "note", note->text);
    }
    return notes;
}

static void print_verify_result(const struct job *job, const char *folder,
                                const struct sb_verify_result *result)
{
    json_t *notes = print_findings(job, result);
    json_t *result_json = json_pack(
        "{sb sb sI sI sI sI so}", "sound", result->damage == 0, "backup", result->backup,
        "entities", (json_int_t)result->entities, "durable_events",
        (json_int_t)result->durable_events, "persistent_events",
        (json_int_t)result->persistent_events, "lost", (json_int_t)result->lost, "findings", notes);
    sb_print_line(
        job->invocation, result_json,
        "%s%s %s: entities %" PRIu64 ", durable events %" PRIu64 ", persistent events %" PRIu64,
        result->backup ? "the backup " : "", folder, result->damage ? "still has" : "is sound",
        result->entities, result->durable_events, result->persistent_events);
    fflush(stdout);
}

static enum sb_status verify(const struct job *job, struct sb_error *err)
{
    struct sb_data_location place =
        job->backup ? (struct sb_data_location){job->backup, NULL} : job->node;
    struct sb_verify_result result = {0};
    enum sb_status status = sb_verify(place, &result, err);

    if (status == SB_OK)
        print_verify_result(job, place.data, &result);
    free(result.notes);
    if (status != SB_OK || result.damage == 0)
        return status;
    if (result.lost == 0)
        return sb_fail(err, SB_CORRUPT, "%s is damaged", place.data);
    return sb_fail(err, SB_CORRUPT, "%s is damaged, and has lost %" PRIu64 " event%s", place.data,
                   result.lost, sb_plural((int64_t)result.lost));
}

static json_t *print_chain_ends(const struct job *job, const struct sb_evidence_result *result)
{
    json_t *chains = json_array();
    char time[SB_TIME_TEXT];

    for (size_t i = 0; i < result->end_count; i++) {
        const struct sb_chain_end *end = &result->ends[i];

        sb_time_format(end->entry.time, time);
        json_array_append_new(chains, json_pack("{ss ss ss sI ss ss}", "key", end->key, "node",
                                                end->entry.node, "location", end->entry.location,
                                                "number", (json_int_t)end->head.number, "time",
                                                time, "sha256", end->head.sha256));
        if (!sb_flag_given(job->invocation, &sb_json_flag))
            printf("node %s, %s: the last manifest is number %" PRIu64
                   ", signed at %s, with the hash %s\n",
                   end->entry.node, end->entry.location, end->head.number, time, end->head.sha256);
    }
    return chains;
}

static void print_evidence_result(const struct job *job, const struct sb_evidence_result *result)
{
    json_t *findings = print_findings(job, &result->findings);
    json_t *chains = print_chain_ends(job, result);

    sb_print_line(
        job->invocation,
        json_pack("{sb sI sI sI so so}", "sound", result->findings.damage == 0, "files",
                  (json_int_t)result->files, "deleted", (json_int_t)result->deleted, "unverified",
                  (json_int_t)result->unverified, "chains", chains, "findings", findings),
        "%s %s: signed files %" PRIu64 ", past their retention %" PRIu64 ", not verified %" PRIu64,
        job->backup, result->findings.damage ? "still has" : "is sound", result->files,
        result->deleted, result->unverified);
    fflush(stdout);
}

/* Leaves *time as it is if the flag is not given. */
static enum sb_status read_time(const struct job *job, const struct sb_flag *flag, int64_t *time,
                                struct sb_error *err)
{
    const char *text = sb_flag_text(job->invocation, flag);

    if (text && sb_moment_parse(text, sb_wall_time(), time, err) != SB_OK)
        return sb_error_wrap(err, "%s", flag->name);
    return SB_OK;
}

static enum sb_status verify_evidence(const struct job *job, struct sb_error *err)
{
    struct sb_evidence_check check = {.folder = job->backup,
                                      .key_file = sb_flag_text(job->invocation, &public_key_flag),
                                      .expected =
                                          sb_flag_value(job->invocation, &expect_flag)->items,
                                      .until = INT64_MAX};
    struct sb_evidence_result result = {0};

    SB_TRY(read_time(job, &since_flag, &check.since, err));
    SB_TRY(read_time(job, &until_flag, &check.until, err));

    enum sb_status status = sb_verify_evidence(&check, &result, err);
    if (status == SB_OK)
        print_evidence_result(job, &result);
    free(result.findings.notes);
    free(result.ends);
    if (status == SB_OK && result.findings.damage)
        return sb_fail(err, SB_CORRUPT, "%s does not match its manifests", check.folder);
    return status;
}

static enum sb_status print_public_key(const struct job *job, struct sb_error *err)
{
    struct sb_signing_key *key = NULL;
    struct sb_buf pem = {0};
    enum sb_status status = sb_key_file_read(job->node.data, NULL, &pem, err);

    if (status == SB_NOT_FOUND)
        sb_error_wrap(err, "a node makes its key when it first serves");
    if (status == SB_OK)
        status = sb_key_file_parse(job->node.data, sb_buf_bytes(&pem), &key, err);
    if (status == SB_OK) {
        pem.len = 0;
        sb_signing_key_write_public(key, &pem);
        if (sb_flag_given(job->invocation, &sb_json_flag))
            sb_print_result(
                job->invocation,
                json_pack("{ss ss}", "key", sb_signing_key_id(key), "pem", sb_buf_text(&pem)),
                NULL);
        else
            fputs(sb_buf_text(&pem), stdout);
    }
    sb_signing_key_free(key);
    sb_buf_free(&pem);
    return status;
}

static enum sb_status run_public_key(struct sb_invocation *invocation, struct sb_error *err)
{
    return run(invocation, print_public_key, err);
}

static enum sb_status run_backup(struct sb_invocation *invocation, struct sb_error *err)
{
    return run(invocation, back_up, err);
}

static enum sb_status run_restore(struct sb_invocation *invocation, struct sb_error *err)
{
    return run(invocation, restore, err);
}

static enum sb_status run_migrate(struct sb_invocation *invocation, struct sb_error *err)
{
    return run(invocation, migrate, err);
}

static enum sb_status run_verify(struct sb_invocation *invocation, struct sb_error *err)
{
    return run(invocation, sb_flag_given(invocation, &public_key_flag) ? verify_evidence : verify,
               err);
}

const struct sb_command sb_maintenance_commands[] = {
    {"backup", NULL, "BACKUP", "copy what a node stores, while it runs", run_backup, data_flags,
     .check = check_not_empty, .offline = true,
     .note = "BACKUP is a new or empty folder. It will hold secrets."},
    {"restore", NULL, "BACKUP", "make a node's data from a backup", run_restore, data_flags,
     .check = check_not_empty, .offline = true,
     .note = "The data folder, and the database if there is one, must be new or empty."},
    {"migrate", NULL, "", "move a stopped node from SQLite to PostgreSQL", run_migrate, data_flags,
     .check = check_migrate, .offline = true,
     .note = "--database is the destination, and must be empty. If interrupted, run it again."},
    {"verify", NULL, "[FOLDER]", "check a stopped node's data, a backup, or an archive", run_verify,
     SB_FLAGS(&config_flag, &data_flag, &database_flag, &public_key_flag, &expect_flag, &since_flag,
              &until_flag),
     .check = check_verify, .offline = true,
     .note = "FOLDER is a backup. With --public-key, it is an archive or a copy of an S3 prefix.\n"
             "It changes nothing. The exit status is 1 if anything is damaged."},
    {"public-key", NULL, "", "print the key that verifies a node's manifests", run_public_key,
     SB_FLAGS(&config_flag, &data_flag), .check = check_not_empty, .offline = true,
     .note = "The node may be running."},
    {0}};
