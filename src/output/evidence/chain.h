/* chain.h - manifests: signed statements that a node has written or deleted one file of events.
 *
 * Each manifest has a number and the hash of the manifest before it, so together they form a chain.
 * An archive, or a prefix in a bucket, has one chain for each key that has signed there, in the
 * folder .manifests/KEY-ID. docs/guides/outputs/evidence.md describes the format. No I/O.
 */
#ifndef SB_OUTPUT_EVIDENCE_CHAIN_H
#define SB_OUTPUT_EVIDENCE_CHAIN_H

#include <inttypes.h>

#include "base/clock.h"
#include "base/limits.h"
#include "output/evidence/digest.h"
#include "output/evidence/signing_key.h"

/* Query engines, and the shell's `*`, pass over a name that starts with a dot. */
#define SB_CHAIN_FOLDER ".manifests"
#define SB_CHAIN_FILE_FORMAT "%012" PRIu64 ".manifest"

/* In a bucket, this is a copy of a recent manifest, from which the node finds the last. */
#define SB_CHAIN_LATEST "latest"

/* Follows an object's hash, or the name of an archive's file, in the name of its announcement. */
#define SB_CHAIN_ANNOUNCED_SUFFIX ".announced"

enum { SB_CHAIN_FILE_MAX = 8192, SB_CHAIN_NAME_TEXT = 256 };

enum sb_chain_action {
    SB_CHAIN_WRITTEN,  /* The node hashed the file's bytes as it wrote them. */
    SB_CHAIN_FOUND,    /* It hashed the file on disk, after a crash or an upgrade. */
    SB_CHAIN_DELETED,  /* The file's retention has passed. There is no digest. */
    SB_CHAIN_ANNOUNCED /* The file is about to be written. This manifest is not in the chain. */
};

/* The last manifest of a chain. Zeroed is an empty chain. */
struct sb_chain_head {
    uint64_t number;
    char sha256[SB_SHA256_TEXT];
};

/* What one manifest says. */
struct sb_chain_entry {
    struct sb_chain_head previous; /* Its own number is one more. */
    int64_t time;
    char node[SB_NAME_MAX + 1];
    char location[SB_URL_MAX + 1]; /* The URL of the archive or of the prefix. */
    enum sb_chain_action action;
    char file[SB_CHAIN_NAME_TEXT]; /* Its path below the location. */
    struct sb_digest digest;
};

/* Who signs. Both are borrowed. */
struct sb_signer {
    const char *node;
    const struct sb_signing_key *key;
};

/* Sets the entry's node, and appends its manifest. */
void sb_chain_sign(struct sb_chain_entry *entry, struct sb_signer signer, struct sb_buf *manifest);

/* SB_CORRUPT unless the key has signed exactly these bytes. Nothing is parsed before that is known.
 */
enum sb_status sb_chain_read(struct sb_bytes manifest, const struct sb_signing_key *key,
                             struct sb_chain_entry *out, struct sb_error *err);

/* Whether the entry announces that file of an archive. Its contents are not known yet. */
bool sb_chain_announces_open(const struct sb_chain_entry *entry, const char *file);

/* The head of a chain that ends with this manifest. */
struct sb_chain_head sb_chain_head_at(uint64_t number, struct sb_bytes manifest);

/* The number that a manifest's file name holds; or 0 for any other name. */
uint64_t sb_chain_number_of(const char *name);

#endif
