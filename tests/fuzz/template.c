/* Templates. The input is a line with the template, and a payload, which is taken for XML or JSON
 * if it is that. The line is tried as a body, and as the value of each option that takes fields. */
#include "base/text.h"
#include "fuzz.h"
#include "output/format/encode.h"
#include "output/format/fill.h"
#include "tests/unit/support/destination.h"

#define MARKUP "<>*~`@"

/* Appends well-formed JSON without the contents of its strings. */
static void add_shape(struct sb_buf *out, const char *json)
{
    for (bool inside = false; *json; json++) {
        inside ^= *json == '"';
        if (!inside)
            sb_buf_putc(out, *json);
        json += *json == '\\';
    }
}

static bool may_have_markup(const struct sb_template *template)
{
    for (size_t i = 0; i < template->count; i++)
        if (template->placeholders[i].plain)
            return true;
    return strpbrk(template->text, MARKUP) != NULL;
}

static void check_body(const struct sb_subscription *to, const struct sb_event *event)
{
    const struct sb_option *option = sb_format_info(to->format)->main_option;
    const struct sb_template *template = sb_option_template(to->options, option);
    struct sb_buf body = {0}, shape = {0}, wanted = {0};

    if (!template)
        return;
    sb_fill(&body, to, option, event);
    SB_ASSERT(is_json(sb_buf_bytes(&body)) && sb_utf8_valid(sb_buf_bytes(&body)));
    add_shape(&shape, sb_buf_text(&body));
    add_shape(&wanted, template->text);
    SB_ASSERT(same_bytes(sb_buf_bytes(&shape), sb_buf_bytes(&wanted)));
    SB_ASSERT(may_have_markup(template) || !strpbrk(body.data, MARKUP));
    sb_buf_free(&body);
    sb_buf_free(&shape);
    sb_buf_free(&wanted);
}

static void check_lines(const struct sb_subscription *to, const struct sb_event *event)
{
    struct sb_encoded_request encoded = {0};
    struct sb_bytes line;
    size_t count = 0;

    sb_encode_request(&encoded, to, event, 1, SB_MIB);

    /* The object is one level more than a payload may have. */
    bool is_deep = event->type == SB_JSON && event->payload.len >= 2 * SB_NESTING_MAX;
    for (struct sb_bytes rest = sb_text_trim(sb_buf_bytes(&encoded.body));
         sb_text_split(&rest, '\n', &line); count++)
        SB_ASSERT(is_deep || is_json(line));
    SB_ASSERT(count == (strcmp(sb_format_names[to->format], "opensearch") == 0 ? 2 : 1));
    sb_encoded_request_free(&encoded);
}

static void try_as(const char *format, const char *option, const char *text,
                   const struct sb_event *event)
{
    struct sb_entity *to = new_destination(format);
    struct sb_error err;
    enum sb_status status = set_option(to, option, text, &err);

    if (status != SB_OK)
        check_refusal(status, &err);
    else
        (strcmp(option, "template") == 0 ? check_body : check_lines)(&to->subscription, event);
    sb_entity_unref(to);
}

void fuzz_template(struct sb_bytes input)
{
    const char *text = take_line(&input);
    struct sb_buf attributes = {0};

    if (!sb_utf8_valid(sb_bytes_of(text))) /* It comes in XML. */
        return;
    sb_attribute_add(&attributes, "host", sb_bytes_of("<@web1>"));

    struct sb_event event = {.type = is_json(input)  ? SB_JSON
                                     : is_xml(input) ? SB_XML
                                                     : SB_TEXT,
                             .path = "auth/ssh",
                             .publisher = "gate",
                             .sender = "192.0.2.1",
                             .origin = "shop",
                             .attributes = exact_copy(sb_buf_bytes(&attributes)),
                             .payload = input};
    try_as("template", "template", text, &event);
    try_as("opensearch", "index", text, &event);
    try_as("splunk", "host", text, &event);
    try_as("splunk", "time", text, &event);
    sb_buf_free(&attributes);
}
