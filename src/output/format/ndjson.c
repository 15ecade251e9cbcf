/* ndjson.c - a CloudEvents JSON object a line. */
#include "output/format/cloudevent.h"
#include "output/format/format.h"

static void add_headers(struct sb_buf *headers, const struct sb_subscription *to,
                        const struct sb_event *first)
{
    sb_header_add(headers, "Content-Type", "application/x-ndjson");
}

static void add(struct sb_buf *body, const struct sb_subscription *to, const struct sb_event *event)
{
    sb_cloudevent_write(body, event);
    sb_buf_putc(body, '\n');
}

const struct sb_format sb_ndjson_format = {.headers = add_headers, .add = add};

/* The libraries that verify a signature also parse the body as one JSON value. */
const struct sb_format sb_signed_ndjson_format = {
    .single = true, .headers = add_headers, .add = add};
