#include "maintenance/manifest.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <isa-l/crc.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "node/folder.h"

#define FORMAT "signalbox backup"
#define IN_DURABLE SB_DURABLE_FOLDER "/"

/* Space for two million segments. */
#define MANIFEST_MAX (256 * SB_MIB)

/* A backup has each of these once, any segments, and admin.token and signing.key if the node
 * had them. */
static const char *const needed[] = {"routing.db", "events.db", IN_DURABLE "journal.0",
                                     IN_DURABLE "journal.1"};

/* Fills in the size and the checksum. */
static enum sb_status checksum_file(struct sb_manifest_file *listed, const char *folder,
                                    struct sb_error *err)
{
    unsigned char piece[64 * SB_KIB];
    char path[PATH_MAX];
    int file = open(sb_folder_path(path, folder, listed->name), O_RDONLY | O_CLOEXEC);
    ssize_t got = -1;
    uint32_t crc = UINT32_MAX;

    if (file < 0 && errno == ENOENT)
        return sb_fail(err, SB_CORRUPT, "%s is missing", path);
    for (listed->size = 0; file >= 0 && (got = read(file, piece, sizeof piece)) > 0;) {
        crc = crc32_iscsi(piece, (int)got, crc);
        listed->size += (uint64_t)got;
    }
    listed->checksum = ~crc;

    enum sb_status status = got < 0 ? sb_fail(err, SB_IO, "cannot read %s: %m", path) : SB_OK;
    if (file >= 0)
        close(file);
    return status;
}

enum sb_status sb_manifest_check(const struct sb_manifest_file *listed, const char *folder,
                                 struct sb_error *err)
{
    struct sb_manifest_file found = *listed;

    SB_TRY(checksum_file(&found, folder, err));
    if (found.size != listed->size)
        return sb_fail(err, SB_CORRUPT, "%s/%s has %" PRIu64 " bytes, and had %" PRIu64, folder,
                       listed->name, found.size, listed->size);
    if (found.checksum != listed->checksum)
        return sb_fail(err, SB_CORRUPT, "%s/%s has changed since the backup was taken", folder,
                       listed->name);
    return SB_OK;
}

static void add(struct sb_manifest *manifest, const char *prefix, const char *name)
{
    struct sb_manifest_file listed = {0};

    snprintf(listed.name, sizeof listed.name, "%s%s", prefix, name);
    SB_PUSH(manifest->files, manifest->count, listed);
}

static void add_durable(void *manifest, const char *name, uint64_t size)
{
    if (sb_folder_magic(name))
        add(manifest, IN_DURABLE, name);
}

static enum sb_status list(struct sb_manifest *manifest, const char *folder, struct sb_error *err)
{
    char path[PATH_MAX];
    struct sb_disk *disk = NULL;

    for (size_t part = 0; part < SB_COUNT(sb_part_files); part++)
        add(manifest, "", sb_part_files[part]);
    if (sb_folder_has(folder, SB_TOKEN_FILE))
        add(manifest, "", SB_TOKEN_FILE);
    if (sb_folder_has(folder, SB_KEY_FILE))
        add(manifest, "", SB_KEY_FILE);
    if (sb_folder_has(folder, SB_CREDENTIALS_FILE))
        add(manifest, "", SB_CREDENTIALS_FILE);
    SB_TRY(sb_disk_open_to_read(sb_folder_path(path, folder, SB_DURABLE_FOLDER), &disk, err));

    enum sb_status status =
        sb_disk_result(disk, disk->ops->list(disk, add_durable, manifest), "list", "", err);
    sb_disk_close(disk);
    for (size_t i = 0; status == SB_OK && i < manifest->count; i++) {
        status = checksum_file(&manifest->files[i], folder, err);
        manifest->bytes += manifest->files[i].size;
    }
    return status;
}

enum sb_status sb_manifest_write(struct sb_manifest *manifest, const char *folder,
                                 struct sb_error *err)
{
    SB_TRY(list(manifest, folder, err));

    json_t *files = json_object();
    for (size_t i = 0; i < manifest->count; i++)
        json_object_set_new(files, manifest->files[i].name,
                            json_pack("{sI sI}", "size", (json_int_t)manifest->files[i].size,
                                      "crc32c", (json_int_t)manifest->files[i].checksum));

    const char *owner = sb_utf8_valid(sb_bytes_of(manifest->owner)) ? manifest->owner : "";
    json_t *all = json_pack("{ss si ss sI ss so}", "format", FORMAT, "version", SB_BACKUP_VERSION,
                            "program", PACKAGE_VERSION, "taken", (json_int_t)manifest->taken,
                            "owner", owner, "files", files);
    char *text = json_dumps(all, JSON_INDENT(1));

    SB_ASSERT(text);

    enum sb_status status = sb_file_replace(folder, SB_MANIFEST, sb_bytes_of(text), err);
    free(text);
    json_decref(all);
    return status;
}

/* A name is joined to the path of a data folder, so it must be no other than these. */
static bool may_be_listed(const char *name)
{
    if (strncmp(name, IN_DURABLE, strlen(IN_DURABLE)) == 0)
        return sb_folder_magic(name + strlen(IN_DURABLE)) != NULL;
    return strcmp(name, SB_TOKEN_FILE) == 0 || strcmp(name, SB_KEY_FILE) == 0 ||
           strcmp(name, SB_CREDENTIALS_FILE) == 0 ||
           strcmp(name, sb_part_files[SB_PART_ROUTING]) == 0 ||
           strcmp(name, sb_part_files[SB_PART_EVENTS]) == 0;
}

static bool take_files(struct sb_manifest *manifest, json_t *files)
{
    const char *name;
    json_t *facts;

    for (size_t i = 0; i < SB_COUNT(needed); i++)
        if (!json_object_get(files, needed[i]))
            return false;
    json_object_foreach (files, name, facts) {
        json_int_t size = 0, checksum = 0;

        if (!may_be_listed(name) ||
            json_unpack(facts, "{sI sI}", "size", &size, "crc32c", &checksum) != 0)
            return false;
        add(manifest, "", name);
        manifest->files[manifest->count - 1].size = (uint64_t)size;
        manifest->files[manifest->count - 1].checksum = (uint32_t)checksum;
        manifest->bytes += (uint64_t)size;
    }
    return true;
}

static enum sb_status take(struct sb_manifest *manifest, json_t *all, const char *path,
                           struct sb_error *err)
{
    const char *format = "", *owner = "";
    json_int_t version = 0, taken = 0;
    json_t *files = NULL;
    bool is_ours = all &&
                   json_unpack(all, "{ss sI}", "format", &format, "version", &version) == 0 &&
                   strcmp(format, FORMAT) == 0;

    if (is_ours && version > SB_BACKUP_VERSION)
        return sb_fail(err, SB_UNSUPPORTED,
                       "%s has version %lld of the backup format, from a newer Signalbox; this one "
                       "reads up to version %d",
                       path, version, SB_BACKUP_VERSION);
    if (!is_ours || version < 1 ||
        json_unpack(all, "{sI ss so}", "taken", &taken, "owner", &owner, "files", &files) != 0 ||
        !take_files(manifest, files))
        return sb_fail(err, SB_CORRUPT, "%s is damaged", path);
    manifest->taken = taken;
    sb_text_copy(manifest->owner, sizeof manifest->owner, sb_bytes_of(owner));
    return SB_OK;
}

enum sb_status sb_manifest_read(struct sb_manifest *manifest, const char *folder,
                                struct sb_error *err)
{
    char path[PATH_MAX];
    struct sb_buf text = {0};

    if (sb_folder_has(folder, SB_UNFINISHED))
        return sb_folder_check_use(folder, err);

    enum sb_status status =
        sb_file_read(sb_folder_path(path, folder, SB_MANIFEST), MANIFEST_MAX, &text, err);
    if (status == SB_NOT_FOUND)
        sb_error_wrap(err, "%s is not a backup", folder);
    if (status == SB_OK) {
        json_t *all = json_loadb(text.data, text.len, JSON_REJECT_DUPLICATES, NULL);

        status = take(manifest, all, path, err);
        json_decref(all);
    }
    sb_buf_free(&text);
    return status;
}
