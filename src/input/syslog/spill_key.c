#include "input/syslog/spill_key.h"

#include <dirent.h>
#include <errno.h>
#include <pthread.h>
#include <unistd.h>

#include "base/file.h"
#include "base/random.h"
#include "base/text.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

enum sb_status sb_spill_key_read(const char *data, char key[SB_SPILL_KEY_TEXT],
                                 struct sb_error *err)
{
    struct sb_buf path = {0}, text = {0};
    unsigned char bits[SB_SPILL_KEY_TEXT / 2];

    sb_buf_printf(&path, "%s/" SB_SPILL_KEY_FILE, data);

    enum sb_status status = sb_file_read(sb_buf_text(&path), SB_SPILL_KEY_TEXT, &text, err);
    if (status == SB_NOT_FOUND) {
        sb_system_random.fill(&sb_system_random, bits, sizeof bits);
        sb_text_hex(key, bits, sizeof bits);
        key[2 * sizeof bits] = '\0';
        status = SB_OK;
    } else if (status == SB_OK && (text.len != 2 * sizeof bits ||
                                   !sb_text_copy(key, SB_SPILL_KEY_TEXT, sb_buf_bytes(&text)))) {
        status = sb_fail(err, SB_INVALID,
                         "%s is damaged; restore it, or delete it and lose the syslog messages "
                         "that are encrypted under it",
                         path.data);
    }
    sb_buf_free(&path);
    sb_buf_free(&text);
    return status;
}

enum sb_status sb_spill_key_store(const char *data, const char *key, struct sb_error *err)
{
    struct sb_buf path = {0};
    enum sb_status status = SB_OK;

    sb_buf_printf(&path, "%s/" SB_SPILL_KEY_FILE, data);
    pthread_mutex_lock(&lock);
    if (access(sb_buf_text(&path), F_OK) != 0)
        status = sb_file_replace(data, SB_SPILL_KEY_FILE, sb_bytes_of(key), err);
    pthread_mutex_unlock(&lock);
    sb_buf_free(&path);
    return status;
}

static bool is_empty(const char *folder)
{
    DIR *files = opendir(folder);
    const struct dirent *entry = NULL;

    if (!files)
        return errno == ENOENT;
    while ((entry = readdir(files)) && entry->d_name[0] == '.')
        continue;
    closedir(files);
    return !entry;
}

void sb_spill_key_remove_if_unused(const char *data, const char *folder)
{
    struct sb_buf path = {0};

    sb_buf_printf(&path, "%s/" SB_SPILL_KEY_FILE, data);
    pthread_mutex_lock(&lock);
    if (access(sb_buf_text(&path), F_OK) == 0 && is_empty(folder))
        unlink(path.data);
    pthread_mutex_unlock(&lock);
    sb_buf_free(&path);
}
