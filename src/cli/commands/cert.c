/* cert.c - signalbox cert ca, node and client. They work on files, and call no node.
 *
 * Each writes NAME.pem and NAME.key, or fails without touching a file that was there.
 */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <openssl/x509v3.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "cli/framework/print.h"
#include "net/tls/issue.h"
#include "routing/match/path.h"

#define AUTHORITY "ca"
#define YEAR (INT64_C(365) * 24 * 3600)

#define VALID_FOR(duration)                                                                        \
    {                                                                                              \
        "--valid-for", SB_FLAG_DURATION, "how long the certificate lasts",                         \
            .default_value = (duration)                                                            \
    }

static const struct sb_flag valid_for_flag = VALID_FOR("365d");
static const struct sb_flag authority_valid_for_flag = VALID_FOR("3650d");
static const struct sb_flag hosts_flag = {"--hosts", SB_FLAG_LIST,
                                          "the names and addresses that the node is reached by",
                                          "HOST,...", .default_help = "localhost,127.0.0.1,::1"};
static const struct sb_flag dir_flag = {
    "--dir", SB_FLAG_FILE, "the folder that has ca.pem and ca.key, and gets the new files", "DIR",
    .default_value = "."};
static const struct sb_flag replace_flag = {"--replace",
                                            .help = "overwrite the files if they exist"};

struct paths {
    const char *folder;
    char cert[PATH_MAX], key[PATH_MAX];
};

static struct paths paths_of(const struct sb_invocation *invocation, const char *name)
{
    const char *folder = sb_flag_text(invocation, &dir_flag);
    struct paths paths = {.folder = folder[0] ? folder : dir_flag.default_value};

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

static enum sb_status write_over(const struct paths *paths,
                                 const struct sb_issued_certificate *issued, struct sb_error *err)
{
    SB_TRY(sb_file_replace(paths->folder, basename(paths->key), sb_bytes_of(issued->key), err));
    SB_TRY(sb_file_replace(paths->folder, basename(paths->cert), sb_bytes_of(issued->chain), err));
    if (chmod(paths->cert, 0644) != 0)
        return sb_fail(err, SB_IO, "cannot make %s readable: %m", paths->cert);
    return SB_OK;
}

static enum sb_status write_new(const struct paths *paths,
                                const struct sb_issued_certificate *issued, struct sb_error *err)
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
                                     const struct sb_certificate_request *request,
                                     const struct sb_keys *authority, struct sb_error *err)
{
    struct paths paths = paths_of(invocation, authority ? request->name : AUTHORITY);
    struct sb_issued_certificate issued = {0};
    char until[SB_TIME_TEXT];

    SB_TRY(sb_file_make_folder(paths.folder, err));
    SB_TRY(sb_certificate_issue(request, authority, &issued, err));

    enum sb_status status = sb_flag_given(invocation, &replace_flag)
                                ? write_over(&paths, &issued, err)
                                : write_new(&paths, &issued, err);
    free(issued.chain);
    free(issued.key);
    SB_TRY(status);

    sb_time_format(request->term.until, until);
    json_t *value =
        json_pack("{ss ss* ss* ss ss}", "name", request->name, "cert", paths.cert, "key", paths.key,
                  "expires", until, "fingerprint", issued.fingerprint);
    return sb_print_line(invocation, value, "made %s and %s, valid until %s", paths.cert, paths.key,
                         until);
}

static enum sb_status read_term(struct sb_invocation *invocation, struct sb_term *term,
                                struct sb_error *err)
{
    int64_t seconds = sb_flag_value(invocation, &valid_for_flag)->number;
    int64_t now = sb_wall_time() / SB_SECOND * SB_SECOND;

    if (seconds < 1 || seconds > 100 * YEAR)
        return sb_fail(err, SB_INVALID, "--valid-for must be from a second to 100 years");
    *term = (struct sb_term){now - SB_BACKDATED, now + seconds * SB_SECOND};
    return SB_OK;
}

static enum sb_status make_authority(struct sb_invocation *invocation, struct sb_error *err)
{
    char name[SB_SUBJECT_TEXT];
    struct sb_certificate_request request = {.use = SB_FOR_AUTHORITY, .name = name};

    sb_authority_name_make(name);
    SB_TRY(read_term(invocation, &request.term, err));
    SB_TRY(issue_to_files(invocation, &request, NULL, err));
    sb_print_remark("hint",
                    "whoever has " AUTHORITY ".key can pass as any node, so keep it elsewhere, "
                    "unless the root is to sign with it as tls-ca-key");
    return SB_OK;
}

static enum sb_status limit_to_authority(const struct sb_keys *authority, struct sb_term *term,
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

static enum sb_status sign(struct sb_invocation *invocation, struct sb_certificate_request *request,
                           struct sb_error *err)
{
    struct paths paths = paths_of(invocation, AUTHORITY);
    struct sb_keys *authority = NULL;

    request->name = invocation->operands[0];
    SB_TRY(sb_name_check(invocation->command->verb, request->name, err));
    if (strcasecmp(request->name, AUTHORITY) == 0)
        return sb_fail(err, SB_INVALID, "the name \"" AUTHORITY "\" is the authority's own");
    SB_TRY(read_term(invocation, &request->term, err));
    if (access(paths.cert, F_OK) != 0 && errno == ENOENT)
        return sb_fail(err, SB_NOT_FOUND,
                       "there is no %s; make it with \"signalbox cert ca\", or give its --dir",
                       paths.cert);
    SB_TRY(sb_keys_read((struct sb_key_files){paths.cert, paths.key, NULL}, &authority, err));

    enum sb_status status = limit_to_authority(authority, &request->term, err);
    if (status == SB_OK)
        status = issue_to_files(invocation, request, authority, err);
    sb_keys_free(authority);
    return status;
}

static enum sb_status make_node_certificate(struct sb_invocation *invocation, struct sb_error *err)
{
    const struct sb_flag_value *hosts = sb_flag_value(invocation, &hosts_flag);
    struct sb_strings names = sb_strings_copy(&hosts->items);

    if (names.count == 0)
        sb_strings_split(&names, hosts_flag.default_help, ',');

    enum sb_status status = sign(
        invocation, &(struct sb_certificate_request){.use = SB_FOR_NODE, .hosts = &names}, err);
    sb_strings_free(&names);
    SB_TRY(status);
    if (hosts->items.count == 0)
        sb_print_remark("hint", "with no --hosts, it is good only on loopback");
    return SB_OK;
}

static enum sb_status make_client_certificate(struct sb_invocation *invocation,
                                              struct sb_error *err)
{
    SB_TRY(sign(invocation, &(struct sb_certificate_request){.use = SB_FOR_CLIENT}, err));
    sb_print_remark("hint", "to let it sign in: signalbox principal set %s --certificates any",
                    invocation->operands[0]);
    return SB_OK;
}

const struct sb_command sb_cert_commands[] = {
    {"cert", "ca", "", "make an authority: ca.pem and ca.key", make_authority,
     SB_FLAGS(&authority_valid_for_flag, &dir_flag, &replace_flag), .offline = true},
    {"cert", "node", "NAME", "make a node's certificate: NAME.pem and NAME.key",
     make_node_certificate, SB_FLAGS(&hosts_flag, &valid_for_flag, &dir_flag, &replace_flag),
     .offline = true,
     .note = "NAME is the node's name in the tree. A root is named root, unless it has --name."},
    {"cert", "client", "NAME", "make a client's certificate: NAME.pem and NAME.key",
     make_client_certificate, SB_FLAGS(&valid_for_flag, &dir_flag, &replace_flag), .offline = true},
    {0}};
