#include "maintenance/verify_evidence.h"

#include <dirent.h>
#include <fts.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/map.h"
#include "base/text.h"
#include "node/folder.h"

/* What is known of one file of events. */
struct file {
    bool is_listed, is_signed, is_missing, is_changed, is_deleted;
    bool is_found;     /* It was signed only after a crash or an upgrade. */
    bool is_open;      /* A node has announced that it is writing it. */
    int64_t signed_at; /* By the last manifest that lists it. */
    char name[];
};

struct verifier {
    const struct sb_evidence_check *check;
    struct sb_evidence_result *out;
    struct sb_signing_key **keys;
    size_t key_count;
    struct sb_map files;    /* By name. */
    struct sb_strings seen; /* Those of the expected hashes that have been met. */
    struct sb_buf text;     /* Scratch space. */
};

struct chain {
    const struct sb_signing_key *key;
    const char *id;
    struct sb_chain_head before; /* The manifest last read. Its hash is empty if it was bad. */
    struct sb_chain_end end;
};

#define add_damage(verifier, ...) sb_verify_add_damage(&(verifier)->out->findings, 0, __VA_ARGS__)

static enum sb_status read_keys(struct verifier *verifier, struct sb_error *err)
{
    const char *path = verifier->check->key_file;

    SB_TRY(sb_file_read_text(path, SB_MIB, &verifier->text, err));
    for (struct sb_bytes rest = sb_buf_bytes(&verifier->text); sb_text_trim(rest).len;) {
        struct sb_signing_key *key = sb_signing_key_read_public(&rest);

        if (!key)
            break;
        SB_PUSH(verifier->keys, verifier->key_count, key);
    }
    if (verifier->key_count)
        return SB_OK;
    return sb_fail(err, SB_INVALID,
                   "%s holds no Ed25519 public key; \"signalbox public-key\" prints a node's",
                   path);
}

static struct file *file_named(struct verifier *verifier, const char *name)
{
    const size_t len = strlen(name);
    struct file *file = sb_map_get(&verifier->files, name, len);

    if (!file) {
        file = sb_calloc(1, sizeof *file + len + 1);
        memcpy(file->name, name, len + 1);
        sb_map_put(&verifier->files, name, len, file);
    }
    return file;
}

/* This comes before the manifests are read, so that a file which is finished meanwhile has one. */
static enum sb_status list_files(struct verifier *verifier, struct sb_error *err)
{
    char folder[PATH_MAX];
    enum sb_status status = SB_OK;

    snprintf(folder, sizeof folder, "%s/.", verifier->check->folder);

    FTS *walk = fts_open((char *[]){folder, NULL}, FTS_LOGICAL | FTS_NOCHDIR, NULL);
    SB_ASSERT(walk);
    for (FTSENT *entry; status == SB_OK && (entry = fts_read(walk));) {
        const bool is_top = entry->fts_level == 1;

        if (entry->fts_info == FTS_DNR || (entry->fts_info == FTS_NS && entry->fts_level == 0))
            status = sb_fail(err, SB_IO, "cannot list %s: %s", entry->fts_path,
                             strerrordesc_np(entry->fts_errno));
        else if (is_top && strcmp(entry->fts_name, SB_CHAIN_FOLDER) == 0)
            fts_set(walk, entry, FTS_SKIP);
        else if (entry->fts_info == FTS_F || entry->fts_info == FTS_SLNONE ||
                 entry->fts_info == FTS_DEFAULT)
            file_named(verifier, entry->fts_path + strlen(folder) + 1)->is_listed = true;
    }
    fts_close(walk);
    return status;
}

static enum sb_status check_file(struct verifier *verifier, const struct sb_chain_entry *entry,
                                 struct sb_error *err)
{
    struct file *file = file_named(verifier, entry->file);
    struct sb_digest digest;
    char path[PATH_MAX];

    file->is_deleted = entry->action == SB_CHAIN_DELETED;
    if (file->is_deleted)
        return SB_OK;

    enum sb_status status =
        sb_digest_of_file(sb_folder_path(path, verifier->check->folder, entry->file), &digest, err);
    file->is_found |= !file->is_signed && entry->action == SB_CHAIN_FOUND;
    file->is_signed = true;
    file->signed_at = entry->time;
    file->is_missing = status == SB_NOT_FOUND;
    file->is_changed |= status == SB_OK && !sb_digest_equals(&digest, &entry->digest);
    return file->is_missing ? SB_OK : status;
}

static char *chain_path(char out[PATH_MAX], const struct verifier *verifier,
                        const struct chain *chain, const char *name)
{
    snprintf(out, PATH_MAX, "%s/" SB_CHAIN_FOLDER "/%s/%s", verifier->check->folder, chain->id,
             name);
    return out;
}

/* Leaves the manifest's bytes in the scratch space. */
static enum sb_status read_entry(struct verifier *verifier, const struct chain *chain,
                                 const char *name, struct sb_chain_entry *entry,
                                 struct sb_error *err)
{
    char path[PATH_MAX];

    verifier->text.len = 0;
    SB_TRY(sb_file_read(chain_path(path, verifier, chain, name), SB_CHAIN_FILE_MAX, &verifier->text,
                        err));

    enum sb_status status = sb_chain_read(sb_buf_bytes(&verifier->text), chain->key, entry, err);
    return status == SB_OK ? SB_OK : sb_error_wrap(err, "%s", path);
}

static void report_gap(struct verifier *verifier, const struct chain *chain, uint64_t last)
{
    const uint64_t first = chain->before.number + 1;

    if (first == last)
        add_damage(verifier, "manifest %" PRIu64 " of key %s was removed", last, chain->id);
    else if (first < last)
        add_damage(verifier, "manifests %" PRIu64 " to %" PRIu64 " of key %s were removed", first,
                   last, chain->id);
}

/* SB_NOT_FOUND if there is no such manifest. */
static enum sb_status check_manifest(struct verifier *verifier, struct chain *chain,
                                     uint64_t number, struct sb_error *err)
{
    const struct sb_chain_head before = chain->before;
    char name[SB_CHAIN_NAME_TEXT];
    struct sb_chain_entry entry;

    snprintf(name, sizeof name, SB_CHAIN_FILE_FORMAT, number);

    enum sb_status status = read_entry(verifier, chain, name, &entry, err);
    if (status != SB_OK && status != SB_CORRUPT && status != SB_TOO_LARGE)
        return status;
    report_gap(verifier, chain, number - 1);
    chain->before = (struct sb_chain_head){.number = number};
    if (status != SB_OK) {
        add_damage(verifier, "manifest %" PRIu64 " of key %s was changed: its signature is wrong",
                   number, chain->id);
        return SB_OK;
    }
    if (entry.action == SB_CHAIN_ANNOUNCED) {
        add_damage(verifier, "manifest %" PRIu64 " of key %s was replaced by an announcement",
                   number, chain->id);
        return SB_OK;
    }
    if (entry.previous.number != number - 1) {
        add_damage(verifier,
                   "manifest %" PRIu64
                   " of key %s is out of order: it was signed as number %" PRIu64,
                   number, chain->id, entry.previous.number + 1);
        return check_file(verifier, &entry, err);
    }
    if (before.number == number - 1 && before.sha256[0] &&
        strcmp(before.sha256, entry.previous.sha256) != 0)
        add_damage(verifier,
                   "manifest %" PRIu64 " of key %s does not follow the manifest before it: one of "
                   "the two is from another chain",
                   number, chain->id);
    chain->before = chain->end.head = sb_chain_head_at(number, sb_buf_bytes(&verifier->text));
    chain->end.entry = entry;
    if (sb_strings_contain(&verifier->check->expected, chain->before.sha256))
        sb_strings_add(&verifier->seen, chain->before.sha256);
    return check_file(verifier, &entry, err);
}

static enum sb_status check_listed(struct verifier *verifier, struct chain *chain,
                                   struct sb_error *err)
{
    struct dirent **entries = NULL;
    char path[PATH_MAX];
    int count = scandir(chain_path(path, verifier, chain, ""), &entries, NULL, alphasort);
    enum sb_status status = count < 0 ? sb_fail(err, SB_IO, "cannot list %s: %m", path) : SB_OK;

    for (int i = 0; i < count; i++) {
        uint64_t number = sb_chain_number_of(entries[i]->d_name);

        if (status == SB_OK && number)
            status = check_manifest(verifier, chain, number, err);
        free(entries[i]);
    }
    free(entries);
    return status;
}

static enum sb_status check_chain(struct verifier *verifier, const char *id, struct sb_error *err)
{
    struct chain chain = {.id = id};
    struct sb_chain_entry latest;

    for (size_t i = 0; i < verifier->key_count; i++)
        if (strcmp(sb_signing_key_id(verifier->keys[i]), id) == 0)
            chain.key = verifier->keys[i];
    if (!chain.key) {
        add_damage(verifier, "there are manifests of key %s, which is not in %s", id,
                   verifier->check->key_file);
        return SB_OK;
    }

    /* A node may add manifests meanwhile, among them those that explain a missing file. */
    enum sb_status status = check_listed(verifier, &chain, err);
    while (status == SB_OK)
        status = check_manifest(verifier, &chain, chain.before.number + 1, err);
    if (status != SB_NOT_FOUND)
        return status;
    if (read_entry(verifier, &chain, SB_CHAIN_LATEST, &latest, err) == SB_OK &&
        latest.time <= verifier->check->until)
        report_gap(verifier, &chain, latest.previous.number + 1);
    sb_text_copy(chain.end.key, sizeof chain.end.key, sb_bytes_of(id));
    if (chain.end.head.number)
        SB_PUSH(verifier->out->ends, verifier->out->end_count, chain.end);
    return SB_OK;
}

static enum sb_status check_chains(struct verifier *verifier, struct sb_error *err)
{
    struct dirent **entries = NULL;
    char path[PATH_MAX];
    int count = scandir(sb_folder_path(path, verifier->check->folder, SB_CHAIN_FOLDER), &entries,
                        NULL, alphasort);
    enum sb_status status = SB_OK;

    for (int i = 0; i < count; i++) {
        if (status == SB_OK && entries[i]->d_name[0] != '.')
            status = check_chain(verifier, entries[i]->d_name, err);
        free(entries[i]);
    }
    free(entries);
    if (status == SB_OK && verifier->out->end_count == 0)
        add_damage(verifier, "%s holds no sound manifest, so nothing could be checked", path);
    return status;
}

/* This too comes before the manifests, since a file's manifest replaces its announcement. */
static void find_open(struct verifier *verifier, struct file *file)
{
    char name[SB_CHAIN_NAME_TEXT];
    struct sb_chain_entry entry;
    struct sb_error ignored;

    snprintf(name, sizeof name, "%s" SB_CHAIN_ANNOUNCED_SUFFIX, file->name);
    for (size_t i = 0; i < verifier->key_count; i++) {
        const struct chain chain = {.key = verifier->keys[i],
                                    .id = sb_signing_key_id(verifier->keys[i])};

        file->is_open |= read_entry(verifier, &chain, name, &entry, &ignored) == SB_OK &&
                         sb_chain_announces_open(&entry, file->name);
    }
}

static bool is_announced(struct verifier *verifier, const struct file *file)
{
    char path[PATH_MAX], name[SB_CHAIN_NAME_TEXT];
    struct sb_chain_entry entry;
    struct sb_digest digest;
    struct sb_error ignored;

    if (sb_digest_of_file(sb_folder_path(path, verifier->check->folder, file->name), &digest,
                          &ignored) != SB_OK)
        return false;
    snprintf(name, sizeof name, "%s" SB_CHAIN_ANNOUNCED_SUFFIX, digest.sha256);
    for (size_t i = 0; i < verifier->key_count; i++) {
        const struct chain chain = {.key = verifier->keys[i],
                                    .id = sb_signing_key_id(verifier->keys[i])};

        if (read_entry(verifier, &chain, name, &entry, &ignored) == SB_OK &&
            entry.action == SB_CHAIN_ANNOUNCED && strcmp(entry.file, file->name) == 0 &&
            sb_digest_equals(&entry.digest, &digest))
            return true;
    }
    return false;
}

static void report_file(struct verifier *verifier, const struct file *file)
{
    struct sb_evidence_result *out = verifier->out;
    char time[SB_TIME_TEXT];

    sb_time_format(file->signed_at, time);
    if (file->is_changed) {
        add_damage(verifier, "%s was changed after it was signed at %s", file->name, time);
    } else if ((file->is_deleted && (file->is_signed || !file->is_listed)) ||
               (file->is_missing && file->signed_at < verifier->check->since)) {
        out->deleted++;
    } else if (file->is_missing) {
        if (file->signed_at <= verifier->check->until)
            add_damage(verifier, "%s was removed after it was signed at %s", file->name, time);
    } else if (file->is_signed) {
        out->files++;
        if (file->is_found)
            sb_verify_add_note(&out->findings,
                               "%s was signed only at %s, after a crash or an upgrade", file->name,
                               time);
    } else if (is_announced(verifier, file)) {
        sb_verify_add_note(&out->findings, "%s is signed, but is not in the chain", file->name);
    } else if (file->is_open) {
        out->unverified++;
        sb_verify_add_note(&out->findings,
                           "%s is not verified: the node has begun it, and has not signed it yet",
                           file->name);
    } else {
        add_damage(verifier, "%s is in no sound manifest", file->name);
    }
}

static enum sb_status verify(struct verifier *verifier, struct sb_error *err)
{
    const struct sb_strings *expected = &verifier->check->expected;

    SB_TRY(read_keys(verifier, err));
    SB_TRY(list_files(verifier, err));
    SB_MAP_EACH (entry, &verifier->files)
        find_open(verifier, sb_map_value(entry));
    SB_TRY(check_chains(verifier, err));
    for (size_t i = 0; i < expected->count; i++)
        if (!sb_strings_contain(&verifier->seen, expected->items[i]))
            add_damage(verifier, "the expected manifest %s was removed or changed",
                       expected->items[i]);
    SB_MAP_EACH (entry, &verifier->files)
        report_file(verifier, sb_map_value(entry));
    return SB_OK;
}

enum sb_status sb_verify_evidence(const struct sb_evidence_check *check,
                                  struct sb_evidence_result *out, struct sb_error *err)
{
    struct verifier verifier = {.check = check, .out = out};
    enum sb_status status = verify(&verifier, err);

    for (size_t i = 0; i < verifier.key_count; i++)
        sb_signing_key_free(verifier.keys[i]);
    free(verifier.keys);
    SB_MAP_EACH (entry, &verifier.files)
        free(sb_map_value(entry));
    sb_map_free(&verifier.files);
    sb_strings_free(&verifier.seen);
    sb_buf_free(&verifier.text);
    return status;
}
