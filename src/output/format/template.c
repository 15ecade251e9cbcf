/* template.c - the subscription's own JSON, with one event's fields filled in. */
#include "output/format/fill.h"
#include "output/format/format.h"

/* A template may hold a key. */
static const struct sb_option template_option = {
    .name = "template",
    .type = SB_OPTION_JSON_TEMPLATE,
    .placeholder = "FILE",
    .help = "a JSON body, with {{fields}} to fill in",
    .most = 64 * SB_KIB,
    .secrecy = SB_SECRET,
};

static const struct sb_option *const options[] = {&template_option, NULL};

static void add_headers(struct sb_buf *headers, const struct sb_subscription *to,
                        const struct sb_event *first)
{
    sb_header_add(headers, "Content-Type", "application/json");
}

static void add(struct sb_buf *body, const struct sb_subscription *to, const struct sb_event *event)
{
    sb_fill(body, to, &template_option, event);
}

const struct sb_format sb_template_format = {
    .info = {.name = "template",
             .help = "your own JSON, filled in from one event",
             .options = options,
             .main_option = &template_option,
             .single = true},
    .headers = add_headers,
    .add = add,
};
