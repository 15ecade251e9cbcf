#include "node/local.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "node/folder.h"

struct sb_local {
    char data[PATH_MAX];
    char link[PATH_MAX]; /* Empty until it is made. */
    int lock;
    const char *url; /* NULL until it is announced. */
    char key_pin[SB_KEY_PIN_TEXT];
};

static bool registry_path(char out[PATH_MAX])
{
    const char *state = getenv("XDG_STATE_HOME"), *home = getenv("HOME");

    if (state && state[0])
        snprintf(out, PATH_MAX, "%s/signalbox/nodes", state);
    else if (home && home[0])
        snprintf(out, PATH_MAX, "%s/.local/state/signalbox/nodes", home);
    else
        return false;
    return true;
}

/* Fills *out if a node is running on the folder. */
static bool inspect(const char *data, struct sb_local_node *out)
{
    struct flock probe = {.l_type = F_RDLCK}; /* `verify` holds one of these, and is no node. */
    char path[PATH_MAX], text[sizeof out->url + sizeof out->key_pin];

    snprintf(path, sizeof path, "%s/lock", data);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;

    bool running = fcntl(fd, F_OFD_GETLK, &probe) == 0 && probe.l_type != F_UNLCK;
    ssize_t len = running ? read(fd, text, sizeof text) : 0;
    close(fd);
    if (len <= 0)
        return false;

    struct sb_bytes rest = {text, (size_t)len}, url;
    sb_text_split(&rest, '\n', &url);
    sb_text_copy(out->url, sizeof out->url, url);
    sb_text_copy(out->key_pin, sizeof out->key_pin,
                 rest.data ? sb_text_trim(rest) : sb_bytes_of(""));
    snprintf(out->token_file, sizeof out->token_file, "%s/admin.token", data);
    return true;
}

struct search {
    const char *url; /* What is wanted most; NULL for the default address. */
    bool found;
    struct sb_local_node *out;
    struct sb_buf running; /* Their URLs, each followed by a space. */
    unsigned count;
};

static void search_folder(struct search *search, const char *data)
{
    struct sb_local_node node;
    char listed[sizeof node.url + 1];

    if (search->found || !inspect(data, &node))
        return;

    /* The default folder may have a link as well. */
    snprintf(listed, sizeof listed, "%s ", node.url);
    if (strstr(sb_buf_text(&search->running), listed))
        return;
    sb_buf_puts(&search->running, listed);
    search->count++;
    search->found = search->url ? strcmp(node.url, search->url) == 0
                                : strcmp(node.url, "http://" SB_DEFAULT_LISTEN) == 0 ||
                                      strcmp(node.url, "https://" SB_DEFAULT_LISTEN) == 0;
    *search->out = node;
}

enum sb_status sb_local_find(const char *url, struct sb_local_node *out, struct sb_error *err)
{
    struct search search = {.url = url, .out = out};
    char registry[PATH_MAX], data[PATH_MAX];
    DIR *links = registry_path(registry) ? opendir(registry) : NULL;
    enum sb_status status = SB_OK;

    search_folder(&search, SB_DEFAULT_DATA);
    for (const struct dirent *entry; links && (entry = readdir(links));) {
        snprintf(data, sizeof data, "%s/%s", registry, entry->d_name);
        search_folder(&search, data);
    }
    if (links)
        closedir(links);

    if (!search.found && (url || search.count == 0))
        status = sb_fail(err, SB_NOT_FOUND,
                         "no node of yours is running %s%s; give --url and --token-file, or "
                         "SIGNALBOX_URL and SIGNALBOX_TOKEN",
                         url ? "at " : "on this machine", url ? url : "");
    else if (!search.found && search.count > 1)
        status = sb_fail(err, SB_CONFLICT, "several nodes are running: %.*s; choose one with --url",
                         (int)search.running.len - 1, search.running.data);
    sb_buf_free(&search.running);
    return status;
}

#define OTHERS (S_IRWXG | S_IRWXO)

static int make_entry_private(const char *path, const struct stat *found, int kind,
                              struct FTW *place)
{
    /* A failure does no harm, since the folder above it is private. */
    if (kind != FTW_SL && kind != FTW_NS && found->st_mode & OTHERS)
        chmod(path, found->st_mode & S_IRWXU);
    return 0;
}

/* A restore from a backup may have let others read them. Files that are not the node's are left
 * alone. */
static void make_contents_private(const char *data)
{
    static const char *const own[] = {
        "lock", "*.token", SB_KEY_FILE, SB_CREDENTIALS_FILE, SB_CERTIFICATE_FILE,
        "*.db", "*.db-*",  "durable"};
    DIR *folder = opendir(data);
    char path[PATH_MAX];

    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        snprintf(path, sizeof path, "%s/%s", data, entry->d_name);
        for (size_t i = 0; i < SB_COUNT(own); i++)
            if (fnmatch(own[i], entry->d_name, 0) == 0)
                nftw(path, make_entry_private, 8, FTW_PHYS);
    }
    if (folder)
        closedir(folder);
}

static enum sb_status make_private(const char *data, struct sb_error *err)
{
    struct stat folder;

    if (stat(data, &folder) != 0)
        return sb_fail(err, SB_IO, "cannot use the data folder %s: %m", data);
    if (folder.st_uid != geteuid() || folder.st_mode & S_ISVTX)
        return sb_fail(err, SB_FORBIDDEN,
                       "the data folder %s %s, so it cannot be private; give --data a folder that "
                       "belongs to this user alone, such as a new one inside it",
                       data, folder.st_mode & S_ISVTX ? "is shared" : "belongs to another user");
    if (folder.st_mode & OTHERS) {
        if (chmod(data, S_IRWXU) != 0)
            return sb_fail(err, SB_IO, "cannot close the data folder %s to others: %m", data);
        sb_log(SB_WARNING, "the data folder %s was open to others (mode %o), and is now private",
               data, folder.st_mode & ACCESSPERMS);
    }
    make_contents_private(data);
    return SB_OK;
}

static enum sb_status lock_folder(struct sb_local *local, const char *data, struct sb_error *err)
{
    SB_TRY(sb_file_make_folder(data, err));
    SB_TRY(sb_folder_check_use(data, err));
    SB_TRY(make_private(data, err));
    if (sb_folder_lock(data, true, &local->lock, err) == SB_CONFLICT)
        return sb_fail(
            err, SB_CONFLICT,
            "another node is running on the data folder %s, or a command is at work on it", data);
    if (local->lock < 0)
        return err->status;
    SB_TRY(sb_folder_check_formats(data, err));
    if (!realpath(data, local->data) || ftruncate(local->lock, 0) != 0)
        return sb_fail(err, SB_IO, "cannot lock %s/lock: %m", data);
    return SB_OK;
}

enum sb_status sb_local_lock(const char *data, struct sb_local **out, struct sb_error *err)
{
    struct sb_local *local = SB_NEW(struct sb_local);

    local->lock = -1;
    enum sb_status status = lock_folder(local, data, err);
    if (status != SB_OK)
        sb_local_release(local);
    *out = status == SB_OK ? local : NULL;
    return status;
}

/* The text never gets shorter, so one write replaces it. */
static bool write_lock(const struct sb_local *local)
{
    struct sb_buf text = {0};

    sb_buf_printf(&text, "%s\n%s", local->url, local->key_pin);

    bool written = pwrite(local->lock, text.data, text.len, 0) == (ssize_t)text.len;
    sb_buf_free(&text);
    return written;
}

void sb_local_set_key_pin(struct sb_local *local, const char *pin)
{
    sb_text_copy(local->key_pin, sizeof local->key_pin, sb_bytes_of(pin));
    if (local->url && !write_lock(local))
        sb_log(SB_WARNING, "clients will need --tls-ca: cannot write %s/lock: %m", local->data);
}

static enum sb_status announce(struct sb_local *local, const char *url, struct sb_error *err)
{
    char registry[PATH_MAX], link[PATH_MAX];
    struct stat folder;

    local->url = url;
    if (!write_lock(local) || stat(local->data, &folder) != 0)
        return sb_fail(err, SB_IO, "cannot write %s/lock: %m", local->data);
    if (!registry_path(registry))
        return sb_fail(err, SB_NOT_FOUND, "HOME is not set");
    SB_TRY(sb_file_make_folder(registry, err));

    /* Named after the folder, so that a node which is killed again and again leaves one link. */
    snprintf(link, sizeof link, "%s/%jx-%jx", registry, (uintmax_t)folder.st_dev,
             (uintmax_t)folder.st_ino);
    unlink(link);
    if (symlink(local->data, link) != 0)
        return sb_fail(err, SB_IO, "cannot make %s: %m", link);
    memcpy(local->link, link, sizeof link);
    return SB_OK;
}

void sb_local_announce(struct sb_local *local, const char *url)
{
    struct sb_error err;

    if (announce(local, url, &err) != SB_OK)
        sb_log(SB_INFO, "clients will need --url and --token-file to find this node: %s", err.text);
}

void sb_local_release(struct sb_local *local)
{
    if (!local)
        return;
    if (local->link[0])
        unlink(local->link);
    if (local->lock >= 0)
        close(local->lock);
    free(local);
}
