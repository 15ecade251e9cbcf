#include "output/archive/directory.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "output/format/compress.h"

/* No frame is larger, so more bad bytes than this were not left by a crash. */
#define TORN_MAX (8 * SB_MIB)

/* What a manifest takes on disk. */
#define BLOCK_SIZE (4 * SB_KIB)

/* Among the manifests. It holds `last_uncounted`, if there is one. */
#define UNCOUNTED_FILE ".uncounted"

struct listed_file {
    char *name;
    enum sb_compression compression;
    uint64_t size;
    int64_t modified;
    bool is_writable;
};

struct listing {
    struct listed_file *files; /* Those that are not open, oldest first. */
    size_t count;
    uint64_t bytes; /* With the open ones. */
};

static char *path_of(char out[PATH_MAX], const struct sb_archive_directory *directory,
                     const char *file)
{
    snprintf(out, PATH_MAX, "%s/%s", directory->path, file);
    return out;
}

/* The chain */

static char *chain_path(char out[PATH_MAX], const struct sb_archive_directory *directory)
{
    snprintf(out, PATH_MAX, "%s/" SB_CHAIN_FOLDER "/%s", directory->path,
             sb_signing_key_id(directory->signer.key));
    return out;
}

/* Completes the entry, and stores it under the name. Leaves its bytes in *manifest. */
static enum sb_status write_manifest(const struct sb_archive_directory *directory,
                                     struct sb_chain_entry *entry, const char *name,
                                     struct sb_buf *manifest, struct sb_error *err)
{
    char folder[PATH_MAX];

    entry->time = sb_wall_time();
    snprintf(entry->location, sizeof entry->location, SB_ARCHIVE_SCHEME "%s", directory->name);
    SB_TRY(sb_file_make_folder(chain_path(folder, directory), err));
    sb_chain_sign(entry, directory->signer, manifest);
    return sb_file_replace(folder, name, sb_buf_bytes(manifest), err);
}

static enum sb_status add_manifest(struct sb_archive_directory *directory,
                                   enum sb_chain_action action, const char *file,
                                   const struct sb_digest *digest, struct sb_error *err)
{
    struct sb_chain_entry entry = {
        .previous = directory->head, .action = action, .digest = *digest};
    const uint64_t number = directory->head.number + 1;
    char name[SB_CHAIN_NAME_TEXT];
    struct sb_buf manifest = {0};

    snprintf(entry.file, sizeof entry.file, "%s", file);
    snprintf(name, sizeof name, SB_CHAIN_FILE_FORMAT, number);

    enum sb_status status = write_manifest(directory, &entry, name, &manifest, err);
    if (status == SB_OK)
        directory->head = sb_chain_head_at(number, sb_buf_bytes(&manifest));
    sb_buf_free(&manifest);
    return status;
}

static enum sb_status read_manifest(const struct sb_archive_directory *directory, uint64_t number,
                                    struct sb_buf *manifest, struct sb_error *err)
{
    char folder[PATH_MAX], path[PATH_MAX + SB_CHAIN_NAME_TEXT];

    snprintf(path, sizeof path, "%s/" SB_CHAIN_FILE_FORMAT, chain_path(folder, directory), number);
    manifest->len = 0;
    return sb_file_read(path, SB_CHAIN_FILE_MAX, manifest, err);
}

/* The head never moves back, so that manifests which are removed meanwhile leave a gap. */
static enum sb_status find_head(struct sb_archive_directory *directory, struct sb_error *err)
{
    char path[PATH_MAX];
    DIR *chain = opendir(chain_path(path, directory));
    struct sb_buf manifest = {0};
    uint64_t last = 0;

    if (!chain)
        return errno == ENOENT || errno == ENOTDIR
                   ? SB_OK
                   : sb_fail(err, SB_IO, "cannot list %s: %m", path);
    for (const struct dirent *entry; (entry = readdir(chain));) {
        uint64_t number = sb_chain_number_of(entry->d_name);

        last = SB_MAX(last, number);
    }
    closedir(chain);
    if (last <= directory->head.number)
        return SB_OK;

    enum sb_status status = read_manifest(directory, last, &manifest, err);
    if (status == SB_OK)
        directory->head = sb_chain_head_at(last, sb_buf_bytes(&manifest));
    sb_buf_free(&manifest);
    return status;
}

/* Sets `file` to the name of the last file that was signed; or to "". */
static void find_last_signed(const struct sb_archive_directory *directory,
                             char file[SB_CHAIN_NAME_TEXT])
{
    struct sb_chain_entry entry;
    struct sb_buf manifest = {0};
    struct sb_error ignored;

    file[0] = '\0';
    for (uint64_t number = directory->head.number; number && !file[0]; number--) {
        if (read_manifest(directory, number, &manifest, &ignored) == SB_NOT_FOUND)
            break;
        if (sb_chain_read(sb_buf_bytes(&manifest), directory->signer.key, &entry, &ignored) ==
                SB_OK &&
            entry.action != SB_CHAIN_DELETED)
            memcpy(file, entry.file, sizeof entry.file);
    }
    sb_buf_free(&manifest);
}

/* Announcements */

enum sb_status sb_archive_directory_announce(const struct sb_archive_directory *directory,
                                             const char *file, struct sb_error *err)
{
    struct sb_chain_entry entry = {.action = SB_CHAIN_ANNOUNCED};
    char name[PATH_MAX];
    struct sb_buf manifest = {0};

    snprintf(entry.file, sizeof entry.file, "%s", file);
    snprintf(name, sizeof name, "%s" SB_CHAIN_ANNOUNCED_SUFFIX, file);

    enum sb_status status = write_manifest(directory, &entry, name, &manifest, err);
    sb_buf_free(&manifest);
    return status;
}

static char *announcement_path(char out[PATH_MAX], const struct sb_archive_directory *directory,
                               const char *file)
{
    snprintf(out, PATH_MAX, "%s/" SB_CHAIN_FOLDER "/%s/%s" SB_CHAIN_ANNOUNCED_SUFFIX,
             directory->path, sb_signing_key_id(directory->signer.key), file);
    return out;
}

void sb_archive_directory_withdraw(const struct sb_archive_directory *directory, const char *file)
{
    char path[PATH_MAX];

    unlink(announcement_path(path, directory, file));
}

static bool is_announced(const struct sb_archive_directory *directory, const char *file)
{
    char path[PATH_MAX];
    struct sb_buf manifest = {0};
    struct sb_chain_entry entry;
    struct sb_error ignored;
    bool is_sound =
        sb_file_read(announcement_path(path, directory, file), SB_CHAIN_FILE_MAX, &manifest,
                     &ignored) == SB_OK &&
        sb_chain_read(sb_buf_bytes(&manifest), directory->signer.key, &entry, &ignored) == SB_OK;

    sb_buf_free(&manifest);
    return is_sound && sb_chain_announces_open(&entry, file);
}

/* A crash may have left the announcement of a file that it kept from being created. */
static void withdraw_all_but_open(const struct sb_archive_directory *directory)
{
    char path[PATH_MAX];
    DIR *chain = opendir(chain_path(path, directory));

    for (struct dirent *entry; chain && (entry = readdir(chain));) {
        char *suffix = strrchr(entry->d_name, '.');

        if (!suffix || strcmp(suffix, SB_CHAIN_ANNOUNCED_SUFFIX) != 0)
            continue;
        *suffix = '\0';
        if (!sb_strings_contain(&directory->open_files, entry->d_name))
            sb_archive_directory_withdraw(directory, entry->d_name);
    }
    if (chain)
        closedir(chain);
}

/* Finishing files */

static enum sb_status cut(int fd, const char *path, uint64_t size, struct sb_error *err)
{
    if (size == 0 ? unlink(path) != 0 : ftruncate(fd, (off_t)size) != 0 || fsync(fd) != 0)
        return sb_fail(err, SB_IO, "cannot finish %s: %m", path);
    return SB_OK;
}

static enum sb_status make_read_only(const char *path, struct sb_error *err)
{
    if (chmod(path, S_IRUSR) != 0 && errno != ENOENT)
        return sb_fail(err, SB_IO, "cannot finish %s: %m", path);
    return SB_OK;
}

static void give_up(struct sb_archive_directory *directory, const struct sb_error *err)
{
    sb_log(SB_ERROR, "archive \"%s\": %s", directory->name, err->text);
    directory->is_recovered = false;
}

static enum sb_status finish(struct sb_archive_directory *directory, const char *file, int fd,
                             const struct sb_digest *digest, struct sb_error *err)
{
    char path[PATH_MAX];

    SB_TRY(cut(fd, path_of(path, directory, file), digest->size, err));
    if (digest->size) {
        if (!directory->is_recovered)
            return SB_OK;
        SB_TRY(add_manifest(directory, SB_CHAIN_WRITTEN, file, digest, err));
        SB_TRY(make_read_only(path, err));
    }
    sb_archive_directory_withdraw(directory, file);
    return SB_OK;
}

void sb_archive_directory_finish(struct sb_archive_directory *directory, const char *file, int fd,
                                 const struct sb_digest *digest)
{
    struct sb_error err;

    if (finish(directory, file, fd, digest, &err) != SB_OK)
        give_up(directory, &err);
}

/* How much of the file to keep. */
static size_t size_without_torn_frame(struct sb_bytes contents, const char *path,
                                      enum sb_compression compression)
{
    size_t valid = sb_compressed_length(contents, compression);
    struct sb_bytes rest = {contents.data + valid, contents.len - valid};

    if (rest.len > TORN_MAX || sb_compressed_follows(rest, compression)) {
        sb_log(SB_ERROR, "%s is corrupt at byte %zu, and is left as it is", path, valid);
        return contents.len;
    }
    if (rest.len)
        sb_log(SB_WARNING, "cut a torn write of %zu bytes off %s", rest.len, path);
    return valid;
}

static enum sb_status repair(const char *path, struct listed_file *file, struct sb_error *err)
{
    const size_t size = file->size;
    int fd = open(path, O_RDWR | O_CLOEXEC);
    void *bytes = fd >= 0 && size ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0) : NULL;
    enum sb_status status = SB_OK;

    if (fd < 0 || bytes == MAP_FAILED) {
        status = sb_fail(err, SB_IO, "cannot check %s: %m", path);
    } else if (bytes) {
        file->size =
            size_without_torn_frame((struct sb_bytes){bytes, size}, path, file->compression);
        munmap(bytes, size);
    }
    if (status == SB_OK)
        status = cut(fd, path, file->size, err);
    if (fd >= 0)
        close(fd);
    return status;
}

static enum sb_status sign_found(struct sb_archive_directory *directory, const char *path,
                                 struct listed_file *file, struct sb_error *err)
{
    struct sb_digest digest;

    if (file->is_writable)
        SB_TRY(repair(path, file, err));
    if (file->size == 0)
        return SB_OK;
    SB_TRY(sb_digest_of_file(path, &digest, err));
    return add_manifest(directory, SB_CHAIN_FOUND, file->name, &digest, err);
}

/* Only a release that made no manifests leaves a read-only file before the first. */
static enum sb_status find_last_uncounted(struct sb_archive_directory *directory,
                                          const struct listing *listing, struct sb_error *err)
{
    char folder[PATH_MAX], path[PATH_MAX];
    struct sb_buf name = {0};
    enum sb_status status =
        sb_file_read(path_of(path, directory, SB_CHAIN_FOLDER "/" UNCOUNTED_FILE),
                     sizeof directory->last_uncounted - 1, &name, err);

    if (status == SB_NOT_FOUND) {
        for (size_t i = listing->count; i > 0 && !name.len && !directory->head.number; i--)
            if (!listing->files[i - 1].is_writable)
                sb_buf_puts(&name, listing->files[i - 1].name);
        path_of(folder, directory, SB_CHAIN_FOLDER);
        status = name.len ? sb_file_make_folder(folder, err) : SB_OK;
        if (status == SB_OK && name.len)
            status = sb_file_replace(folder, UNCOUNTED_FILE, sb_buf_bytes(&name), err);
    }
    snprintf(directory->last_uncounted, sizeof directory->last_uncounted, "%s", sb_buf_text(&name));
    sb_buf_free(&name);
    return status;
}

/* The files that are there before the first manifest are from a release that made none. They are
 * all announced first, since signing them may be interrupted. */
static enum sb_status recover(struct sb_archive_directory *directory, const struct listing *listing,
                              struct sb_error *err)
{
    char last[SB_CHAIN_NAME_TEXT], path[PATH_MAX];

    SB_TRY(find_head(directory, err));
    SB_TRY(find_last_uncounted(directory, listing, err));
    for (size_t i = 0; i < listing->count && !directory->head.number && !*directory->is_stopping;
         i++)
        SB_TRY(sb_archive_directory_announce(directory, listing->files[i].name, err));
    find_last_signed(directory, last);
    for (size_t i = 0; i < listing->count; i++) {
        struct listed_file *file = &listing->files[i];

        if (*directory->is_stopping)
            return SB_OK;
        if (!is_announced(directory, file->name))
            continue;
        path_of(path, directory, file->name);
        if (strcmp(file->name, last) != 0)
            SB_TRY(sign_found(directory, path, file, err));
        if (file->is_writable)
            SB_TRY(make_read_only(path, err));
        sb_archive_directory_withdraw(directory, file->name);
    }
    withdraw_all_but_open(directory);
    directory->is_recovered = true;
    return SB_OK;
}

/* Reviewing */

/* Only a file that is named as the node names its own is ever changed, signed or deleted. */
static enum sb_compression compression_of(const struct sb_archive_directory *directory,
                                          const char *file)
{
    const size_t len = strlen(directory->name);

    if (strncmp(file, directory->name, len) != 0 || file[len] != '-')
        return SB_UNCOMPRESSED;

    const char *suffix = file + len + strspn(file + len, "-0123456789T.");
    for (enum sb_compression kind = SB_GZIP; *suffix == 'Z' && kind <= SB_ZSTD; kind++)
        if (strcmp(suffix + 1, sb_ndjson_suffixes[kind]) == 0)
            return kind;
    return SB_UNCOMPRESSED;
}

static struct listing list(const struct sb_archive_directory *directory)
{
    struct dirent **entries = NULL;
    int count = scandir(directory->path, &entries, NULL, alphasort);
    struct listing listing = {0};
    char path[PATH_MAX];

    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        enum sb_compression compression = compression_of(directory, name);
        struct stat found;

        if (compression != SB_UNCOMPRESSED && lstat(path_of(path, directory, name), &found) == 0 &&
            S_ISREG(found.st_mode)) {
            listing.bytes += (uint64_t)found.st_size;
            if (!sb_strings_contain(&directory->open_files, name))
                SB_PUSH(listing.files, listing.count,
                        ((struct listed_file){sb_strdup(name), compression, (uint64_t)found.st_size,
                                              found.st_mtime * SB_SECOND + SB_SECOND,
                                              (found.st_mode & S_IWUSR) != 0}));
        }
        free(entries[i]);
    }
    free(entries);
    return listing;
}

static bool is_past_retention(struct sb_archive_retention retention, const struct listing *listing,
                              const struct listed_file *file)
{
    return (retention.bytes && listing->bytes > retention.bytes) ||
           (retention.seconds &&
            sb_wall_time() - file->modified > (int64_t)retention.seconds * SB_SECOND);
}

static enum sb_status apply_retention(struct sb_archive_directory *directory,
                                      struct listing *listing, struct sb_error *err)
{
    char path[PATH_MAX];

    for (size_t i = 0; i < listing->count && !*directory->is_stopping; i++) {
        struct listed_file *file = &listing->files[i];

        if (!file->size || !is_past_retention(directory->retention, listing, file))
            continue;
        SB_TRY(add_manifest(directory, SB_CHAIN_DELETED, file->name, &(struct sb_digest){0}, err));
        if (unlink(path_of(path, directory, file->name)) != 0 && errno != ENOENT)
            return sb_fail(err, SB_IO, "cannot delete %s: %m", path);
        sb_log(SB_INFO, "deleted %s, which is past the archive's retention", path);
        listing->bytes -= file->size;
        file->size = 0;
    }
    return SB_OK;
}

static uint64_t counted_bytes(const struct sb_archive_directory *directory,
                              const struct listing *listing)
{
    uint64_t bytes = listing->bytes + directory->head.number * BLOCK_SIZE;

    for (size_t i = 0; i < listing->count; i++)
        if (strcmp(listing->files[i].name, directory->last_uncounted) <= 0)
            bytes -= SB_MIN(bytes, listing->files[i].size + BLOCK_SIZE);
    return bytes;
}

void sb_archive_directory_review(struct sb_archive_directory *directory)
{
    struct listing listing = list(directory);
    struct sb_error err;

    if ((!directory->is_recovered && recover(directory, &listing, &err) != SB_OK) ||
        apply_retention(directory, &listing, &err) != SB_OK)
        give_up(directory, &err);
    directory->bytes = counted_bytes(directory, &listing);
    for (size_t i = 0; i < listing.count; i++)
        free(listing.files[i].name);
    free(listing.files);
}
