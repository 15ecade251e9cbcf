/* verify_evidence.h - checks an archive, or a copy of a bucket's prefix, against its manifests.
 *
 * It needs only public keys, changes nothing, and may run while a node writes to the folder. It
 * finds files that were changed, removed or added, and manifests that were changed, removed or put
 * out of order. It cannot tell that the end of a chain was removed, with its files, unless it is
 * given the hash of a manifest from that end.
 */
#ifndef SB_MAINTENANCE_VERIFY_EVIDENCE_H
#define SB_MAINTENANCE_VERIFY_EVIDENCE_H

#include "base/string_list.h"
#include "maintenance/verify.h"
#include "output/evidence/chain.h"

struct sb_evidence_check {
    const char *folder;
    const char *key_file;       /* It holds one public key or more. */
    struct sb_strings expected; /* Hashes of manifests that must be there. */
    int64_t since, until;       /* A file that was signed outside these times may be missing. */
};

/* The last sound manifest of one chain. */
struct sb_chain_end {
    struct sb_chain_head head;
    struct sb_chain_entry entry;
    char key[SB_CHAIN_NAME_TEXT];
};

/* Starts zeroed. Free `findings.notes` and `ends`, even after a failure. */
struct sb_evidence_result {
    struct sb_verify_result findings;
    uint64_t files, deleted; /* That are sound, and that their retention has removed. */
    uint64_t unverified;     /* That a node has announced, and has not finished. */
    struct sb_chain_end *ends;
    size_t end_count;
};

/* SB_OK means that the check ran, whatever it found. */
enum sb_status sb_verify_evidence(const struct sb_evidence_check *check,
                                  struct sb_evidence_result *out, struct sb_error *err);

#endif
