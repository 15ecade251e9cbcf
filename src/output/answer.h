/* answer.h - what a receiver's reply means. docs/delivery.md has the table. No I/O. */
#ifndef SB_OUTPUT_ANSWER_H
#define SB_OUTPUT_ANSWER_H

#include "net/client/http_client.h"
#include "routing/model/entity.h"

enum sb_meaning {
    SB_TAKEN,
    SB_NOT_NOW, /* The receiver or the way to it is at fault, so keep the events. */
    SB_TOO_BIG,
    SB_REFUSED, /* It blames what was sent. */
    SB_GONE
};

enum { SB_WORDS_TEXT = 200 };

/* An event that the receiver has named as the one at fault. */
struct sb_rejection {
    size_t index;
    unsigned status;
    char words[SB_WORDS_TEXT];
};

/* Words are printable, and hold none of the subscription's secrets. */
struct sb_answer {
    enum sb_meaning meaning;
    unsigned status; /* 0 if no reply came. */
    bool was_sent;   /* The request may have reached an HTTP receiver. */
    int64_t retry_after;
    char words[SB_WORDS_TEXT]; /* The receiver's, or why there are none. */
    const char *advice;        /* If the format knows which setting is at fault; static. */
    struct sb_dial_trace trace;

    /* If the receiver speaks of each event: it has dealt with so many at the start, and taken all
     * of them but the rejections. The meaning is then that of the next, and SB_TAKEN lets the rest
     * be sent at once. */
    size_t dealt_with;
    struct sb_rejection *rejections;
    size_t rejection_count;
};

/* Whether the receiver has found no fault with the request or with any event in it. */
static inline bool sb_answer_is_success(const struct sb_answer *answer)
{
    return answer->meaning == SB_TAKEN && answer->rejection_count == 0;
}

/* For a POST of `count` events. The answer must be freed. */
void sb_answer_read(const struct sb_reply *reply, const struct sb_subscription *from, size_t count,
                    struct sb_answer *answer);
void sb_answer_free(struct sb_answer *answer);

/* Whether the status alone says that the receiver cannot take events now. */
bool sb_status_is_not_now(unsigned status);

/* Fills `words` with what the receiver said. */
void sb_answer_quote(char words[SB_WORDS_TEXT], const struct sb_subscription *from,
                     struct sb_bytes said);

/* For the formats that read JSON. The first gives the reply's object, or is false. The others give
 * a member of an object: -1 unless it is a whole number, and nothing unless it is a string. */
bool sb_reply_object(const struct sb_reply *reply, struct sb_bytes *object);
long sb_reply_number(struct sb_bytes object, const char *name);
void sb_reply_add_text(struct sb_buf *out, struct sb_bytes object, const char *name);

#endif
