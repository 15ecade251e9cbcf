/* issue.h - generates keys and issues certificates, for the cert commands. It does no I/O.
 *
 * Keys are ECDSA P-256. A node's certificate is good only for serving, a client's only for signing
 * in, and neither can sign another.
 */
#ifndef SB_CLI_COMMANDS_ISSUE_H
#define SB_CLI_COMMANDS_ISSUE_H

#include "net/tls/keys.h"
#include "routing/model/entity.h"

enum sb_certificate_use { SB_FOR_AUTHORITY, SB_FOR_NODE, SB_FOR_CLIENT };

struct sb_certificate_request {
    enum sb_certificate_use use;
    const char *name;
    const struct sb_strings *hosts; /* A node's names and addresses. */
    struct sb_term term;
};

/* The caller frees the two texts. */
struct sb_issued_certificate {
    char *chain, *key; /* PEM. The chain ends with its authority. */
    char fingerprint[SB_FINGERPRINT_TEXT];
};

/* `authority` signs it; for NULL, it signs itself. A failure leaves *out as it was. */
enum sb_status sb_certificate_issue(const struct sb_certificate_request *request,
                                    const struct sb_keys *authority,
                                    struct sb_issued_certificate *out, struct sb_error *err);

#endif
