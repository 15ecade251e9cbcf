/* maintenance.c - the commands that work on a data folder: backup, restore, migrate and verify. */
#include "maintenance/maintenance.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/units.h"
#include "cli/framework/print.h"
#include "maintenance/verify.h"
#include "node/folder.h"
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
        return sb_fail(err, SB_INVALID, "BACKUP is empty");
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

static void print_verify_result(const struct job *job, const char *folder,
                                const struct sb_verify_result *result)
{
    json_t *notes = json_array();

    for (size_t i = 0; i < result->note_count; i++) {
        const struct sb_verify_note *note = &result->notes[i];

        json_array_append_new(notes, json_pack("{sb sI ss}", "damage", note->damage, "lost",
                                               (json_int_t)note->lost, "text", note->text));
        if (!sb_flag_given(job->invocation, &sb_json_flag))
            printf("%s: %s\n", note->damage ? "damage" : "note", note->text);
    }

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
    return run(invocation, verify, err);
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
    {"verify", NULL, "[BACKUP]", "check a stopped node's data, or a backup", run_verify, data_flags,
     .check = check_verify, .offline = true,
     .note = "It changes nothing. The exit status is 1 if anything is damaged."},
    {0}};
