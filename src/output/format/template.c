/* template.c - the subscription's own JSON, with one event's fields filled in. */
#include "output/format/fill.h"
#include "output/format/format.h"

static void add_headers(struct sb_buf *headers, const struct sb_subscription *to,
                        const struct sb_event *first)
{
    sb_header_add(headers, "Content-Type", "application/json");
}

static void add(struct sb_buf *body, const struct sb_subscription *to, const struct sb_event *event)
{
    sb_fill(body, to, SB_OPT_TEMPLATE, event);
}

const struct sb_format sb_template_format = {.single = true, .headers = add_headers, .add = add};
