/* cert.c - signalbox cert ca, node and client. They work on files, and call no node.
 *
 * Each writes NAME.pem and NAME.key, or fails without touching a file that was there.
 */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <openssl/x509v3.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "cli/commands/issue.h"
#include "cli/framework/print.h"
#include "routing/match/path.h"

#define AUTHORITY "ca"
#define LOOPBACK_HOSTS "localhost,127.0.0.1,::1"
#define YEAR (INT64_C(365) * 24 * 3600)

/* For a site whose clock is behind. */
#define BACKDATED (3600 * SB_SECOND)

struct paths {
    const char *folder;
    char cert[PATH_MAX], key[PATH_MAX];
};

static struct paths paths_of(const struct sb_invocation *invocation, const char *name)
{
    const char *given = invocation->flags[SB_FLAG_DIR].text;
    struct paths paths = {.folder = given && given[0] ? given : "."};

    snprintf(paths.cert, sizeof paths.cert, "%s/%s.pem", paths.folder, name);
    snprintf(paths.key, sizeof paths.key, "%s/%s.key", paths.folder, name);
    return paths;
}

static enum sb_status reserve(const char *path, struct sb_error *err)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

    if (fd < 0 && errno == EEXIST)
        return sb_fail(err, SB_CONFLICT, "%s exists; add --replace to write over it", path);
    if (fd < 0)
        return sb_fail(err, SB_IO, "cannot make %s: %m", path);
    close(fd);
    return SB_OK;
}

static enum sb_status write_over(const struct paths *paths, const struct sb_issued *issued,
                                 struct sb_error *err)
{
    SB_TRY(sb_file_replace(paths->folder, basename(paths->key), sb_bytes_of(issued->key), err));
    SB_TRY(sb_file_replace(paths->folder, basename(paths->cert), sb_bytes_of(issued->chain), err));
    if (chmod(paths->cert, 0644) != 0)
        return sb_fail(err, SB_IO, "cannot make %s readable: %m", paths->cert);
    return SB_OK;
}

static enum sb_status write_new(const struct paths *paths, const struct sb_issued *issued,
                                struct sb_error *err)
{
    SB_TRY(reserve(paths->cert, err));
    if (reserve(paths->key, err) == SB_OK) {
        if (write_over(paths, issued, err) == SB_OK)
            return SB_OK;
        unlink(paths->key);
    }
    unlink(paths->cert);
    return err->status;
}

static enum sb_status issue_to_files(const struct sb_invocation *invocation,
                                     const struct sb_certificate_request *wish,
                                     const struct sb_keys *authority, struct sb_error *err)
{
    struct paths paths = paths_of(invocation, authority ? wish->name : AUTHORITY);
    struct sb_issued issued = {0};
    char until[SB_TIME_TEXT];

    SB_TRY(sb_file_make_folder(paths.folder, err));
    SB_TRY(sb_issue(wish, authority, &issued, err));

    enum sb_status status = invocation->flags[SB_FLAG_REPLACE].given
                                ? write_over(&paths, &issued, err)
                                : write_new(&paths, &issued, err);
    free(issued.chain);
    free(issued.key);
    SB_TRY(status);

    sb_time_format(wish->term.until, until);
    json_t *value = json_pack("{ss ss* ss* ss ss}", "name", wish->name, "cert", paths.cert, "key",
                              paths.key, "expires", until, "fingerprint", issued.fingerprint);
    return sb_print_line(invocation, value, "made %s and %s, valid until %s", paths.cert, paths.key,
                         until);
}

static enum sb_status read_term(struct sb_invocation *invocation, int64_t seconds,
                                struct sb_term *term, struct sb_error *err)
{
    const int64_t *asked = sb_flag_number(invocation, SB_FLAG_VALID_FOR);
    int64_t now = sb_wall_time() / SB_SECOND * SB_SECOND;

    seconds = asked ? *asked : seconds;
    if (seconds < 1 || seconds > 100 * YEAR)
        return sb_fail(err, SB_INVALID, "--valid-for must be from a second to 100 years");
    *term = (struct sb_term){now - BACKDATED, now + seconds * SB_SECOND};
    return SB_OK;
}

enum sb_status sb_cert_ca(struct sb_invocation *invocation, struct sb_error *err)
{
    char name[SB_NAME_MAX + 1];
    struct sb_certificate_request wish = {.holder = SB_FOR_AUTHORITY, .name = name};

    /* While one takes over from another, both are trusted, and their names must differ. */
    snprintf(name, sizeof name, "Signalbox CA %08" PRIx32,
             (uint32_t)sb_random_id(&sb_system_random));
    SB_TRY(read_term(invocation, 10 * YEAR, &wish.term, err));
    SB_TRY(issue_to_files(invocation, &wish, NULL, err));
    sb_print_remark("hint", "whoever has " AUTHORITY ".key can pass as any node, and no node needs "
                            "it, so keep it elsewhere");
    return SB_OK;
}

static enum sb_status fit_to(const struct sb_keys *authority, struct sb_term *term,
                             struct sb_error *err)
{
    const struct sb_expiry *end = &authority->chain_expiry;

    if (X509_check_ca(authority->own) != 1)
        return sb_fail(err, SB_INVALID, "%s is not the certificate of an authority", end->file);
    SB_TRY(sb_keys_check_current(authority, sb_wall_time(), err));
    if (term->until > end->term.until) {
        sb_print_remark("hint", "it cannot outlast %s, so it ends with that", end->file);
        term->until = end->term.until;
    }
    return SB_OK;
}

static enum sb_status sign(struct sb_invocation *invocation, struct sb_certificate_request *wish,
                           struct sb_error *err)
{
    struct paths paths = paths_of(invocation, AUTHORITY);
    struct sb_keys *authority = NULL;

    wish->name = invocation->operands[0];
    SB_TRY(sb_name_check(invocation->command->verb, wish->name, err));
    if (strcasecmp(wish->name, AUTHORITY) == 0)
        return sb_fail(err, SB_INVALID, "the name \"" AUTHORITY "\" is the authority's own");
    SB_TRY(read_term(invocation, YEAR, &wish->term, err));
    if (access(paths.cert, F_OK) != 0 && errno == ENOENT)
        return sb_fail(err, SB_NOT_FOUND,
                       "there is no %s; make it with \"signalbox cert ca\", or give its --dir",
                       paths.cert);
    SB_TRY(sb_keys_read((struct sb_key_files){paths.cert, paths.key, NULL}, &authority, err));

    enum sb_status status = fit_to(authority, &wish->term, err);
    if (status == SB_OK)
        status = issue_to_files(invocation, wish, authority, err);
    sb_keys_free(authority);
    return status;
}

enum sb_status sb_cert_node(struct sb_invocation *invocation, struct sb_error *err)
{
    struct sb_strings *hosts = &invocation->flags[SB_FLAG_HOSTS].items;
    bool has_hosts = hosts->count > 0;

    if (!has_hosts)
        sb_strings_split(hosts, LOOPBACK_HOSTS, ',');
    SB_TRY(sign(invocation, &(struct sb_certificate_request){.holder = SB_FOR_NODE, .hosts = hosts},
                err));
    if (!has_hosts)
        sb_print_remark("hint", "with no --hosts, it is good only on loopback");
    return SB_OK;
}

enum sb_status sb_cert_client(struct sb_invocation *invocation, struct sb_error *err)
{
    SB_TRY(sign(invocation, &(struct sb_certificate_request){.holder = SB_FOR_CLIENT}, err));
    sb_print_remark("hint", "to let it sign in: signalbox principal set %s --certificates any",
                    invocation->operands[0]);
    return SB_OK;
}
