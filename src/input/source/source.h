/* source.h - one source that runs on this node, and the functions that its input supplies.
 *
 * A source is an entity of the routing table. The scheme of its URL selects the input. The node
 * starts and stops the source as the table changes, and reports its counters. The input fetches the
 * events and publishes them. Everything here is for the control loop, unless a comment says not.
 */
#ifndef SB_INPUT_SOURCE_SOURCE_H
#define SB_INPUT_SOURCE_SOURCE_H

#include "input/http/publish.h"
#include "input/input.h"

enum { SB_SOURCE_ERROR_TEXT = 2048 };

struct sb_running_source {
    const struct sb_input_context *context;
    const struct sb_source_ops *ops;
    const struct sb_entity *entity; /* The latest version. */
    void *state;                    /* The input's own. */
    bool may_resume; /* Set before `stop` if the node is stopping, and will next run the source on
                        the same data folder. */

    uint64_t accepted, dropped, refused;
    uint64_t logs, unread_bytes; /* For a source that follows files. */
    int64_t last_event;
    bool has_logged_malformed;
    char error[SB_SOURCE_ERROR_TEXT]; /* The last one. */
    const char *reported_state;
};

/* What became of some messages. */
struct sb_source_counts {
    size_t accepted, dropped;
    struct sb_error why_dropped;   /* For the last one; SB_OK if there was none. */
    struct sb_error why_malformed; /* The same, for messages that were kept as text. */
};

typedef void sb_source_salvaged(void *arg, const struct sb_source_counts *counts,
                                const struct sb_error *result);

/* An input that only receives requests to the source's own URL may leave all of these NULL. */
struct sb_source_ops {
    /* On any thread, with no I/O: checks a URL that has one of the input's schemes. */
    enum sb_status (*check)(const char *url, struct sb_error *err);

    void (*start)(struct sb_running_source *source);

    /* The entity has just changed. Returns false if the source must be stopped and started anew. */
    bool (*reload)(struct sb_running_source *source, const struct sb_entity *previous);

    /* Returns "healthy", or one word for what it waits for. */
    const char *(*status)(const struct sb_running_source *source);

    /* Adds the values of a group policy that make Windows machines send to it. */
    void (*add_policies)(const struct sb_running_source *source, struct sb_strings *policies);

    /* Stores what it holds, and with `drain` also what waits at the producer. Then it frees its
     * state and calls `done`, within some seconds. */
    void (*stop)(struct sb_running_source *source, bool drain, struct sb_done done);

    /* May be NULL. Runs on the exchange's loop when the body of a request to the source's own URL
     * has been refused. It may store the good parts, call `done`, answer, and so return true. */
    bool (*salvage)(const struct sb_http_publish *request, sb_source_salvaged *done, void *arg);

    /* It stores positions with its events (bus/dedupe/source_position.h). So it is started anew
     * only once it has stopped, and its positions are forgotten when it is deleted. */
    bool stores_positions;
};

/* On any thread: the functions of the input for this URL, which is NULL for a source that has none.
 * Returns NULL if no input has the URL's scheme. */
const struct sb_source_ops *sb_source_ops_for(const char *url);

/* On any thread: checks a source's URL that a user gives. No error quotes it. */
enum sb_status sb_source_check_url(const char *url, struct sb_error *err);

/* On any thread: a new reference to the principal that the source publishes as; or NULL. */
const struct sb_entity *sb_source_publisher(struct sb_live *live, const struct sb_entity *source,
                                            struct sb_error *err);

void sb_source_set_error(struct sb_running_source *source, const char *text);

/* Adds to the counters. The first malformed message and the first dropped one are logged. */
void sb_source_count(struct sb_running_source *source, const struct sb_source_counts *counts);

const char *sb_source_state(const struct sb_running_source *source);

/* If the state has changed since the last call, logs it and publishes it on _status. */
void sb_source_report_state(struct sb_running_source *source);

#endif
