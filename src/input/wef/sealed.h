/* sealed.h - reads and writes the multipart/encrypted body that carries a message sealed by
 * Kerberos (MS-WSMV 2.2.9.1).
 *
 * The first part only describes the message. The second has the length of a GSSAPI header, that
 * header, and the encrypted data. No blank line follows the parts' headers, so this is not MIME.
 * Nothing here encrypts, and nothing does I/O.
 */
#ifndef SB_INPUT_WEF_SEALED_H
#define SB_INPUT_WEF_SEALED_H

#include "base/buf.h"

#define SB_SEALED_BOUNDARY "Encrypted Boundary" /* The one that is written. */

enum {
    SB_SEALED_BOUNDARY_MAX = 70,
    SB_SEALED_PREAMBLE_MAX = 1024, /* All that comes before the length. */
    SB_SEALED_HEADER_MAX = 1024
};

struct sb_sealed {
    struct sb_bytes header, data;
};

/* *out points into the body. */
enum sb_status sb_sealed_read(struct sb_bytes body, struct sb_bytes boundary, struct sb_sealed *out,
                              struct sb_error *err);

/* Appends the body for a SOAP message in UTF-16. `protocol` is the type of its first part. */
void sb_sealed_write(struct sb_buf *out, const char *protocol, struct sb_sealed sealed);

#endif
