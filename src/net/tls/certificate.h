/* certificate.h - what an X.509 certificate says. No I/O, and nothing here verifies one.
 *
 * A node's certificate names its node in an alternative name, the URI SB_NODE_URI NAME. A client's
 * is known by its subject's common name.
 */
#ifndef SB_NET_TLS_CERTIFICATE_H
#define SB_NET_TLS_CERTIFICATE_H

#include <openssl/types.h>
#include <stdbool.h>

#include "base/buf.h"

#define SB_NODE_URI "signalbox:node:"
#define SB_FINGERPRINT_PREFIX "sha256:"

enum {
    SB_SUBJECT_TEXT = 256, /* Space for a name or a host. */
    SB_FINGERPRINT_TEXT = sizeof SB_FINGERPRINT_PREFIX + 64,
    SB_THUMBPRINT_TEXT = 40 + 1,
    SB_KEY_PIN_TEXT = sizeof "sha256//" + 44
};

/* False unless it has exactly one common name, which is printable and fits. */
bool sb_certificate_name(const X509 *certificate, char out[SB_SUBJECT_TEXT]);

/* False if it is no node's. A name that cannot be a node's comes out empty. */
bool sb_certificate_node(const X509 *certificate, char out[SB_SUBJECT_TEXT]);

bool sb_certificate_covers(X509 *certificate, const char *host);

/* Leaves `host` as it is if the certificate covers it. Otherwise puts there the first host that it
 * does name, if any. An IPv6 address has no brackets. */
void sb_certificate_host(X509 *certificate, char host[SB_SUBJECT_TEXT]);

/* "sha256:HEX", of the whole certificate. */
void sb_certificate_fingerprint(const X509 *certificate, char out[SB_FINGERPRINT_TEXT]);
bool sb_is_fingerprint(const char *text);

/* Its SHA-1 in capitals, by which Windows names it. That identifies, and proves nothing. */
void sb_certificate_thumbprint(const X509 *certificate, char out[SB_THUMBPRINT_TEXT]);

/* The hash of its public key, as libcurl takes it. */
void sb_certificate_key_pin(const X509 *certificate, char out[SB_KEY_PIN_TEXT]);

/* When a certificate is valid, in wall times. */
struct sb_term {
    int64_t from, until;
};

enum sb_term_state { SB_TERM_VALID, SB_TERM_EXPIRING, SB_TERM_EXPIRED, SB_TERM_EARLY };

/* Indexed by value. */
extern const char *const sb_term_state_names[];

struct sb_term sb_certificate_term(const X509 *certificate);

/* It is expiring in its last 30 days, or in the last third of its term if that is shorter. */
int64_t sb_term_warning_start(struct sb_term term);
enum sb_term_state sb_term_state(struct sb_term term, int64_t now);

/* Of the certificates in a file that is in use, the one that ends first. */
struct sb_expiry {
    char *file;
    char name[SB_SUBJECT_TEXT];
    struct sb_term term;
};

/* The expiry lasts for the call. */
typedef void sb_expiry_visitor(void *arg, const struct sb_expiry *expiry);

/* The first of this thread's OpenSSL errors, which is the nearest to the cause. Forgets them all.
 */
const char *sb_openssl_reason(void);

#endif
