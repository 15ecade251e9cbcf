/* runner.h - one source at work: its session's requests, and what they bring. Control loop only. */
#ifndef SB_INPUT_ONVIF_RUNNER_H
#define SB_INPUT_ONVIF_RUNNER_H

#include "input/http/publish.h"
#include "input/onvif/messages.h"
#include "input/status.h"

struct sb_runner;

struct sb_runner_setup {
    struct sb_loop *loop;
    const struct sb_http_input *ingest;
    const char *url; /* The node's own. */
};

/* Borrows the setup. */
struct sb_runner *sb_runner_new(const struct sb_runner_setup *setup,
                                const struct sb_entity *source);

/* From now on it stores by this version of its source. False if that needs another session with
 * the producer, and so another runner. */
bool sb_runner_update(struct sb_runner *runner, const struct sb_entity *source);

/* Counts a request that came to the source's own URL. */
void sb_runner_count(struct sb_runner *runner, const struct sb_message_counts *counts,
                     const struct sb_error *result);

/* It lasts as long as the runner. */
struct sb_input_status sb_runner_status(const struct sb_runner *runner);

/* Stores what it holds, and with `drain` what waits at the producer. Then it unsubscribes, or gives
 * up after a moment, and frees itself. */
void sb_runner_end(struct sb_runner *runner, bool drain, struct sb_done done);

/* The principal that the source publishes as: a new reference, or NULL with the reason. */
const struct sb_entity *sb_source_publisher(struct sb_live *live, const struct sb_entity *source,
                                            struct sb_error *err);

#endif
