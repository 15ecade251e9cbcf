/* Replacing a small file, when each of its calls fails. The linker sends those calls here. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "tests/unit/support/scratch.h"
#include "tests/unit/support/unit.h"

static struct sb_buf calls; /* Their names, in order. */
static int call_count, fail_at;
static const char *rivals_folder; /* Appears during a sync. */

static bool fails(const char *name)
{
    sb_buf_printf(&calls, "%s%s", calls.len ? ", " : "", name);
    if (++call_count == fail_at)
        errno = EIO;
    return call_count == fail_at;
}

/* NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp) */
int __real_open(const char *path, int flags, mode_t mode);
ssize_t __real_write(int fd, const void *data, size_t len);
int __real_rename(const char *from, const char *to);
int __wrap_open(const char *path, int flags, mode_t mode);
ssize_t __wrap_write(int fd, const void *data, size_t len);
int __wrap_fsync(int fd);
int __wrap_rename(const char *from, const char *to);

int __wrap_open(const char *path, int flags, mode_t mode)
{
    return fails("open") ? -1 : __real_open(path, flags, mode);
}

ssize_t __wrap_write(int fd, const void *data, size_t len)
{
    return __real_write(fd, data, fails("write") ? len / 2 : len);
}

int __wrap_fsync(int fd)
{
    struct stat found;

    assert_int_equal(fstat(fd, &found), 0);
    if (rivals_folder)
        mkdir(rivals_folder, 0700);
    return fails(S_ISDIR(found.st_mode) ? "sync folder" : "sync file") ? -1 : 0;
}

int __wrap_rename(const char *from, const char *to)
{
    return fails("rename") ? -1 : __real_rename(from, to);
}
/* NOLINTEND(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp) */

static enum sb_status replace(const struct scratch *scratch, const char *text, int failing,
                              struct sb_error *err)
{
    sb_buf_free(&calls);
    call_count = 0;
    fail_at = failing;
    return sb_file_replace(scratch->folder, "token", sb_bytes_of(text), err);
}

static void expect_file(const struct scratch *scratch, const char *name, const char *wanted)
{
    struct sb_buf text = {0};
    struct sb_error err;
    char path[2 * sizeof scratch->folder];

    snprintf(path, sizeof path, "%s/%s", scratch->folder, name);
    assert_int_equal(sb_file_read(path, 100, &text, &err), wanted ? SB_OK : SB_NOT_FOUND);
    assert_string_equal(sb_buf_text(&text), wanted ? wanted : "");
    sb_buf_free(&text);
}

/* Only this order is safe if the power goes: a rename may reach the disk before unsynced bytes. */
static void each_failing_call_leaves_the_old_file_or_the_new(void **state)
{
    enum { RENAME = 4, CALLS = 6 };
    struct scratch scratch;
    struct sb_error err;

    scratch_make(&scratch);
    for (int n = 1; n <= CALLS; n++) {
        expect_ok(replace(&scratch, "old", 0, &err));
        assert_string_equal(sb_buf_text(&calls),
                            "open, write, sync file, rename, open, sync folder");
        expect_error(replace(&scratch, "the new one", n, &err), SB_IO, scratch.folder);
        expect_file(&scratch, "token", n <= RENAME ? "old" : "the new one");
        expect_file(&scratch, "token.new", NULL);
    }
    scratch_remove(&scratch);
    sb_buf_free(&calls);
}

static void folder_may_be_made_by_two_at_once(void **state)
{
    struct scratch scratch;
    struct sb_error err;
    char path[2 * sizeof scratch.folder];

    scratch_make(&scratch);
    snprintf(path, sizeof path, "%s/outer/inner", scratch.folder);
    fail_at = 0;
    rivals_folder = path;
    expect_ok(sb_file_make_folder(path, &err));
    rivals_folder = NULL;
    scratch_remove(&scratch);
    sb_buf_free(&calls);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_failing_call_leaves_the_old_file_or_the_new),
        cmocka_unit_test(folder_may_be_made_by_two_at_once),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
