/* source.h - the settings by which a source reaches its producer. A source is an input that the
 * routing table defines, and a producer is the device or service, such as a camera, that it
 * subscribes to, the Kafka topic that it reads, the files that it follows, or the Windows machines
 * that forward to it.
 */
#ifndef SB_ROUTING_MODEL_SOURCE_H
#define SB_ROUTING_MODEL_SOURCE_H

#include <stdbool.h>
#include <stdint.h>

#include "base/string_list.h"

/* Where a node serves a source's own URL. The secret follows. */
#define SB_SOURCE_PATH "/in/"

/* The schemes of each kind of producer's URLs. */
#define SB_WSN_SCHEMES "http https"
#define SB_KAFKA_SCHEMES "kafka kafkas"
#define SB_WEF_URL "wef" /* The whole URL of a source for Windows Event Forwarding. */

enum sb_source_mode { SB_BY_PULL, SB_BY_PUSH };
enum sb_source_protocol { SB_ONVIF, SB_PLAIN_WSN };
enum sb_source_auth {
    SB_ANY_DIGEST,  /* A UsernameToken digest, and HTTP digest too if the producer asks for it. */
    SB_HTTP_DIGEST, /* That alone. */
    SB_TOKEN_TEXT_PASSWORD
};
enum sb_sasl_mechanism { SB_SCRAM_SHA_512, SB_SCRAM_SHA_256, SB_SASL_PLAIN };
enum sb_windows_text { SB_RENDERED_TEXT, SB_RAW_TEXT };

/* The names that users type, indexed by value, with NULL at the end. */
extern const char *const sb_source_mode_names[];
extern const char *const sb_source_protocol_names[];
extern const char *const sb_source_auth_names[];
extern const char *const sb_sasl_mechanism_names[];
extern const char *const sb_windows_text_names[];

enum sb_producer_text {
    SB_PRODUCER_URL, /* Empty if the source is only a URL for others to post to. */
    SB_PRODUCER_USERNAME,
    SB_PRODUCER_PASSWORD,
    SB_PRODUCER_TOPICS,    /* An expression, in the producer's own terms. */
    SB_PRODUCER_CALLBACK,  /* The node's address, as the producer reaches it. */
    SB_PRODUCER_TOKEN,     /* The secret in the URL that it pushes to. */
    SB_PRODUCER_CA,        /* PEM: its own certificate, or its authorities. */
    SB_PRODUCER_MULTILINE, /* For files: a pattern for the first line of each event. */
    SB_PRODUCER_HASH_KEY,  /* For files: the key of the hashes by which it recognises them. */
    SB_PRODUCER_GROUP,     /* For Kafka: the consumer group. */
    SB_PRODUCER_CERT,      /* For Kafka, in PEM: a certificate to show, and its key. */
    SB_PRODUCER_QUERY      /* For Windows: a QueryList element. */
};
enum { SB_PRODUCER_TEXTS = 12, SB_PRODUCER_CA_MAX = 256 * 1024 };

enum {
    SB_WINDOWS_QUERY_MAX = 64 * 1024,
    SB_WINDOWS_CHANNELS_MAX = 256, /* Windows refuses a query with more. */
    SB_WINDOWS_PATTERNS_MAX = 1000,
    SB_WINDOWS_NAME_MAX = 255 /* Of a channel, or of a pattern for machines. */
};

/* What Windows machines are asked to forward, and how. */
struct sb_windows_subscription {
    struct sb_strings channels;
    struct sb_strings machines; /* Patterns for the names that may use it. Empty for all. */
    bool reads_existing;
    enum sb_windows_text text;
    uint64_t heartbeat, linger; /* Seconds. */
    uint64_t batch;             /* The most events in a message; or 0 for as many as fit. */
};

/* Zeroed is none. */
struct sb_producer {
    char *texts[SB_PRODUCER_TEXTS];
    enum sb_source_mode mode;
    enum sb_source_protocol protocol;
    enum sb_source_auth auth;
    enum sb_sasl_mechanism mechanism;
    uint64_t lease; /* Seconds to ask for. */
    struct sb_windows_subscription windows;
};

/* Whether the URL, which may be NULL, has one of the schemes or is one. They have spaces between
 * them. */
bool sb_url_has_scheme(const char *url, const char *schemes);

/* The glob in the URL of a source that follows files. NULL for any other URL, and for NULL. */
const char *sb_source_glob(const char *url);

const char *sb_producer_text(const struct sb_producer *producer, enum sb_producer_text which);
void sb_producer_set(struct sb_producer *producer, enum sb_producer_text which, const char *text);
struct sb_producer sb_producer_copy(const struct sb_producer *producer);
bool sb_producer_equals(const struct sb_producer *a, const struct sb_producer *b);
void sb_producer_free(struct sb_producer *producer); /* Leaves it zeroed. */

#endif
