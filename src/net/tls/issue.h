/* issue.h - generates keys and issues certificates, for the cert commands and for the sites that
 * join a tree. It does no I/O.
 *
 * Keys are ECDSA P-256. A node's certificate is good only for serving, a client's only for signing
 * in, and neither can sign another.
 */
#ifndef SB_NET_TLS_ISSUE_H
#define SB_NET_TLS_ISSUE_H

#include "base/clock.h"
#include "base/string_list.h"
#include "net/tls/keys.h"

/* How long before its making a certificate is valid, for a machine whose clock is behind. */
#define SB_BACKDATED (3600 * SB_SECOND)

enum sb_certificate_use { SB_FOR_AUTHORITY, SB_FOR_NODE, SB_FOR_CLIENT };

struct sb_certificate_request {
    enum sb_certificate_use use;
    const char *name;
    const struct sb_strings *hosts; /* A node's names and addresses. */
    struct sb_term term;
    EVP_PKEY *public_key; /* NULL to make a new key. */
};

/* The caller frees the two texts. */
struct sb_issued_certificate {
    char *chain, *key; /* PEM. The chain ends with its authority. Only a new key is given. */
    char fingerprint[SB_FINGERPRINT_TEXT];
};

/* `authority` signs it; for NULL, it signs itself. A failure leaves *out as it was. */
enum sb_status sb_certificate_issue(const struct sb_certificate_request *request,
                                    const struct sb_keys *authority,
                                    struct sb_issued_certificate *out, struct sb_error *err);

/* While one authority takes over from another, both are trusted, and their names must differ. */
void sb_authority_name_make(char out[SB_SUBJECT_TEXT]);

/* Whether it is a host's name or an IP address, with no port, brackets or wildcard. */
bool sb_is_certificate_host(const char *host);

#endif
