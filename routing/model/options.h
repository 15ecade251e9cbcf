/* options.h - the settings by which a subscription suits its receiver.
 *
 * One table gives each option its name, its kind and the destinations that it is for. Storing,
 * showing and the client's flags follow from it. A set of options is immutable and
 * reference-counted, and NULL is the empty one. No error quotes a secret.
 */
#ifndef SB_ROUTING_MODEL_OPTIONS_H
#define SB_ROUTING_MODEL_OPTIONS_H

#include "routing/model/entity.h"
#include "routing/transform/template.h"

enum { SB_CONCURRENCY_MAX = 64, SB_MIX_DEFAULT = 100, SB_MIX_MAX = 1000, SB_SIGNING_KEYS_MAX = 4 };

/* How events leave, as a subscription's URL says. */
enum sb_way { SB_WAY_HTTP, SB_WAY_PULL, SB_WAY_SYSLOG, SB_WAY_ARCHIVE };

#define SB_PULL "pull" /* Alone, or with a ':' and the id of a pull point. */
#define SB_ARCHIVE "archive:"

enum sb_way sb_way_of(const char *url);
bool sb_url_is_secured(const char *url);      /* By TLS. */
struct sb_bytes sb_url_path(const char *url); /* Without a final '/', so it may be empty. */

enum sb_option {
    SB_OPT_MAX_AGE,
    SB_OPT_CONCURRENCY,
    SB_OPT_MIX_TOPICS,
    SB_OPT_TIMEOUT,
    SB_OPT_CONNECT_TIMEOUT,
    SB_OPT_COMPRESSION,
    SB_OPT_PROXY,
    SB_OPT_CA,
    SB_OPT_CERT,
    SB_OPT_KEY,
    SB_OPT_SECRET,
    SB_OPT_TEMPLATE,
    SB_OPT_INDEX,
    SB_OPT_SOURCETYPE,
    SB_OPT_SOURCE,
    SB_OPT_HOST,
    SB_OPT_TIME,
    SB_OPT_FRAMING,
    SB_OPT_MAX_SIZE,
    SB_OPT_ROTATE_SIZE,
    SB_OPT_ROTATE_AGE,
    SB_OPTIONS
};

/* Choices. The first is what an option that is not set gives. */
enum sb_compression { SB_USUAL_COMPRESSION, SB_UNCOMPRESSED, SB_GZIP, SB_ZSTD };
enum sb_syslog_framing { SB_FRAMED_BY_COUNT, SB_FRAMED_BY_NEWLINE };
extern const char *const sb_compression_names[];
extern const char *const sb_syslog_framing_names[];

const char *sb_option_name(enum sb_option option);

/* Whether its value is a file's contents. These may hold secrets, and are never shown. */
bool sb_option_is_file(enum sb_option option);

/* Whether two texts are the same number or choice for it, such as 7d and 168h. */
bool sb_option_amounts_equal(enum sb_option option, const char *a, const char *b);

/* Replaces *options with a set in which each name has its value. An empty value takes one away. */
enum sb_status sb_options_edit(const struct sb_options **options, const struct sb_strings *names,
                               const struct sb_strings *values, struct sb_error *err);

const struct sb_options *sb_options_ref(const struct sb_options *options);
void sb_options_unref(const struct sb_options *options);

/* Each gives NULL or 0 for an option that is not set. A duration is in seconds. */
const char *sb_option_text(const struct sb_options *options, enum sb_option option);
uint64_t sb_option_number(const struct sb_options *options, enum sb_option option);
const struct sb_template *sb_option_template(const struct sb_options *options,
                                             enum sb_option option);

/* The secret's lines: the one that the receiver knows us by, or NULL; and the keys that sign each
 * POST, in base64. */
const char *sb_options_credential(const struct sb_options *options);
const struct sb_strings *sb_options_signing_keys(const struct sb_options *options);

/* How many POSTs of one channel may be under way. */
static inline unsigned sb_concurrency(const struct sb_subscription *subscription)
{
    return (unsigned)SB_MAX(sb_option_number(subscription->options, SB_OPT_CONCURRENCY), 1);
}

/* And of one priority, from all its channels. */
static inline unsigned sb_places(const struct sb_subscription *subscription)
{
    return SB_MAX(sb_concurrency(subscription), 4);
}

/* How many channels may share a POST. 1 for a subscription that names only one topic. */
unsigned sb_mix(const struct sb_subscription *subscription);

/* SB_INVALID if one is not for a destination that has this way and format. */
enum sb_status sb_options_suit(const struct sb_options *options, enum sb_way way,
                               enum sb_format_kind format, struct sb_error *err);

#endif
