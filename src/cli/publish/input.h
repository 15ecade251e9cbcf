/* input.h - reads events from a file or a pipe, and groups them into request bodies.
 *
 * A body holds whole events, about 1 MiB of them, so memory does not grow with the input. Events
 * that have arrived wait only a moment for more. Whether they are well formed is mostly left to
 * the node, and a body remembers which of the input's lines each of its own is.
 */
#ifndef SB_CLI_PUBLISH_INPUT_H
#define SB_CLI_PUBLISH_INPUT_H

#include "cli/publish/guess.h"
#include "cli/publish/text_stream.h"
#include "cli/publish/winlog.h"

/* Starts zeroed. */
struct sb_input_body {
    enum sb_input_type type;
    struct sb_buf bytes;
    uint64_t events;                /* An XML document counts as one. */
    uint64_t first_line, last_line; /* Of the input. */
    struct sb_error malformed;      /* Unless SB_OK, why these lines of a log are set apart. */

    uint64_t line_ends; /* In bytes. */
    struct sb_line_match {
        uint64_t own, input;
    } * matches; /* One wherever the two line numbers start to differ. */
    size_t match_count;
};

/* The input's number for a line of the body. */
uint64_t sb_input_line(const struct sb_input_body *body, uint64_t line);
void sb_input_body_free(struct sb_input_body *body);

/* Set the first four members, and zero the rest. */
struct sb_input {
    struct sb_text_stream stream;
    const char *name;
    enum sb_input_type type; /* If SB_INPUT_UNKNOWN, it is guessed before the first event. */

    /* A log has an event a line, and no line stops it. Those that are too long, or are not the JSON
     * that they should be, come as text in bodies of their own, in pieces if need be. */
    bool is_log;

    bool ended; /* The last body has been given. */
    enum { SB_UNDECIDED, SB_BY_LINE, SB_BY_VALUE, SB_BY_ELEMENT, SB_WHOLE } splitting;
    enum sb_json_stage json;
    struct sb_winlog winlog;
};

/* Refills body. It has no events if none has come for a moment, so ask again until `ended`. After
 * a failure, body->first_line is the first line that has not been given. */
enum sb_status sb_input_next(struct sb_input *input, struct sb_input_body *body,
                             struct sb_error *err);

void sb_input_free(struct sb_input *input);

#endif
