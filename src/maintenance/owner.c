#include "maintenance/owner.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static struct {
    bool differs; /* The caller is root, and the owner is not. */
    uid_t user;
    gid_t group;
    char name[LOGIN_NAME_MAX];
} owner;

enum sb_status sb_owner_choose(const char *folder, struct sb_error *err)
{
    struct stat found;

    if (stat(folder, &found) != 0) {
        enum sb_status status = errno == ENOENT ? SB_NOT_FOUND : SB_IO;

        return sb_fail(err, status, "cannot use %s: %m", folder);
    }
    if (!S_ISDIR(found.st_mode))
        return sb_fail(err, SB_INVALID, "%s is not a folder", folder);

    /* cppcheck-suppress getpwuidCalled ; there is one thread */
    const struct passwd *account = getpwuid(found.st_uid);
    snprintf(owner.name, sizeof owner.name, "%s", account ? account->pw_name : "");
    owner.user = found.st_uid;
    owner.group = account ? account->pw_gid : found.st_gid;
    if (getuid() != 0 || owner.user == 0)
        return SB_OK;

    if (account)
        setenv("HOME", account->pw_dir, 1); /* libpq looks there for a password. */
    if ((account ? initgroups(owner.name, owner.group) : setgroups(0, NULL)) != 0)
        return sb_fail(err, SB_FORBIDDEN, "cannot act as the owner of %s: %m", folder);
    owner.differs = true;
    sb_act_as_owner();

    int code = faccessat(AT_FDCWD, folder, X_OK, AT_EACCESS) == 0 ? 0 : errno;
    sb_act_as_caller();
    errno = code;
    return code ? sb_fail(err, SB_FORBIDDEN, "the owner of %s cannot reach it: %m", folder) : SB_OK;
}

const char *sb_owner_name(void)
{
    return owner.name;
}

void sb_act_as_owner(void)
{
    if (owner.differs && geteuid() == 0)
        SB_ASSERT(setegid(owner.group) == 0 && seteuid(owner.user) == 0);
}

void sb_act_as_caller(void)
{
    if (owner.differs)
        SB_ASSERT(seteuid(0) == 0 && setegid(getgid()) == 0);
}
