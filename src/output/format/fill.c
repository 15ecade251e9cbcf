#include "output/format/fill.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/text.h"
#include "content/escape.h"
#include "content/json/json.h"
#include "content/xml/flat_tree.h"
#include "output/credential.h"
#include "routing/match/severity.h"

#define ELLIPSIS "\u2026"
#define LAST_SECOND 253402300799.0 /* Of the year 9999. */

struct fill_context {
    const struct sb_subscription *to;
    const struct sb_event *event;
    struct sb_flat_tree *flat_tree; /* Made when first needed. */
};

int sb_event_severity(const struct sb_event *event)
{
    static const int by_priority[] = {[SB_LOW] = 6, [SB_NORMAL] = 5, [SB_HIGH] = 2};
    int severity = sb_severity_of(sb_event_attribute(event, "severity"),
                                  event->type == SB_TEXT ? event->payload : sb_bytes_of(""));

    return severity == SB_NO_SEVERITY ? by_priority[event->priority] : severity;
}

/* Finding a field. */

static void add_bytes(struct sb_buf *out, struct sb_bytes bytes)
{
    sb_buf_add(out, bytes.data, bytes.len);
}

/* A name may hold dots itself, as Zeek's do, so all that is left of the key is tried first. */
static bool find_json(struct sb_bytes *value, struct sb_bytes key)
{
    struct sb_bytes step;
    char digits[10];
    uint64_t index = 0;

    while (key.data && !sb_json_member(*value, key, value)) {
        sb_text_split(&key, '.', &step);
        if (!sb_json_member(*value, step, value) &&
            !(sb_text_copy(digits, sizeof digits, step) &&
              sb_count_parse(digits, 0, UINT32_MAX, &index, &(struct sb_error){0}) == SB_OK &&
              sb_json_element(*value, index, value)))
            return false;
    }
    return true;
}

static void add_json(struct sb_buf *out, struct sb_bytes payload, struct sb_bytes key)
{
    struct sb_bytes value = sb_text_trim(payload);
    struct sb_buf scratch = {0};

    if (!find_json(&value, key) || sb_text_equals(value, "null"))
        return;
    if (value.data[0] == '"')
        add_bytes(out, sb_json_unquote(value, &scratch));
    else
        sb_json_one_line(out, value);
    sb_buf_free(&scratch);
}

static struct sb_bytes part_of(const struct sb_flat_tree *flat_tree,
                               struct sb_flat_tree_slice slice)
{
    return (struct sb_bytes){sb_buf_bytes(&flat_tree->text).data + slice.start, slice.len};
}

static bool are_equal(struct sb_bytes a, struct sb_bytes b)
{
    return a.len == b.len && memcmp(a.data, b.data, a.len) == 0;
}

/* Windows writes <Data Name="KEY">VALUE</Data>. */
static void add_xml(struct sb_buf *out, const struct sb_flat_tree *flat_tree, struct sb_bytes key)
{
    for (size_t i = 0; i < flat_tree->count; i++) {
        const struct sb_flat_tree_node *node = &flat_tree->nodes[i];
        struct sb_bytes name = part_of(flat_tree, node->local_name);

        if (node->kind == SB_FLAT_TREE_ATTRIBUTE && sb_text_equals(name, "Name") &&
            are_equal(part_of(flat_tree, node->value), key))
            node = &flat_tree->nodes[node->parent];
        else if (node->kind > SB_FLAT_TREE_ATTRIBUTE || !are_equal(name, key))
            continue;
        add_bytes(out, sb_text_trim(part_of(flat_tree, node->value)));
        return;
    }
}

static void add_attribute(struct sb_buf *out, struct sb_bytes attributes, struct sb_bytes key)
{
    const char *name = NULL, *value = NULL;

    while (sb_attribute_next(&attributes, &name, &value))
        if (name[0] != '_' && sb_text_equals(key, name))
            sb_buf_puts(out, value);
}

static void add_time(struct sb_buf *out, int64_t time, enum sb_template_field field)
{
    static const struct {
        size_t start, len;
    } parts[] = {[SB_TEMPLATE_TIME] = {0, SB_TIME_TEXT - 1},
                 [SB_TEMPLATE_DATE] = {0, 10},
                 [SB_TEMPLATE_YEAR] = {0, 4},
                 [SB_TEMPLATE_MONTH] = {5, 2},
                 [SB_TEMPLATE_DAY] = {8, 2}};
    char text[SB_TIME_TEXT];

    sb_buf_add(out, sb_time_format(time, text) + parts[field].start, parts[field].len);
}

/* NULL for a field that is not simply at hand. */
static const char *ready_field(const struct fill_context *context, enum sb_template_field field)
{
    static const char *const levels[] = {"critical", "critical", "critical",
                                         "error",    "warning",  "info"};
    const struct sb_event *event = context->event;

    switch (field) {
    case SB_TEMPLATE_PATH:
        return event->path;
    case SB_TEMPLATE_PRIORITY:
        return sb_priority_names[event->priority];
    case SB_TEMPLATE_PUBLISHER:
        return event->publisher;
    case SB_TEMPLATE_SENDER:
        return event->sender;
    case SB_TEMPLATE_ORIGIN:
        return event->origin;
    case SB_TEMPLATE_LEVEL:
        return levels[SB_MIN((size_t)sb_event_severity(event), SB_COUNT(levels) - 1)];
    case SB_TEMPLATE_SECRET:
        return sb_options_credential(context->to->options);
    default:
        return NULL;
    }
}

static void add_field(struct sb_buf *out, struct fill_context *context,
                      const struct sb_template_choice *choice)
{
    const struct sb_event *event = context->event;
    const char *ready = ready_field(context, choice->field);
    char id[SB_ID_TEXT];

    if (ready) {
        sb_buf_puts(out, ready);
    } else if (choice->field == SB_TEMPLATE_ID) {
        sb_buf_puts(out, sb_event_id_format(event->id, id));
    } else if (choice->field <= SB_TEMPLATE_DAY) {
        add_time(out, event->time, choice->field);
    } else if (choice->field == SB_TEMPLATE_TOPIC) {
        sb_buf_add(out, event->path, strcspn(event->path, "/"));
    } else if (choice->field == SB_TEMPLATE_TEXT) {
        add_bytes(out, event->payload);
    } else if (choice->field == SB_TEMPLATE_QUOTED) {
        add_bytes(out, choice->key);
    } else if (choice->field == SB_TEMPLATE_ATTR) {
        add_attribute(out, event->attributes, choice->key);
    } else if (choice->field == SB_TEMPLATE_JSON && event->type == SB_JSON) {
        add_json(out, event->payload, choice->key);
    } else if (choice->field == SB_TEMPLATE_XML && event->type == SB_XML) {
        if (!context->flat_tree)
            context->flat_tree = sb_flat_tree_make(event->payload);
        add_xml(out, context->flat_tree, choice->key);
    }
}

/* Making it safe. */

static bool is_word_at(struct sb_bytes text, size_t at)
{
    return at < text.len && isalnum((unsigned char)text.data[at]);
}

static bool is_one_of(struct sb_bytes text, size_t at, const char *set)
{
    return at >= text.len || strchr(set, text.data[at]) != NULL;
}

/* From `at`, the first place that is not of that kind. */
static size_t skip(struct sb_bytes text, size_t at, int (*is_kind)(int))
{
    while (at < text.len && is_kind((unsigned char)text.data[at]))
        at++;
    return at;
}

/* Whether Slack's markup or Markdown could give the character a meaning. What lies beyond either
 * end of the text could be anything. `first` is the first that is not a space, and `after_number`
 * follows any digits there. */
static bool is_markup(struct sb_bytes text, size_t at, size_t first, size_t after_number)
{
    if (at == after_number && at > first && is_one_of(text, at, ".)")) /* A numbered list. */
        return is_one_of(text, at + 1, " ");
    switch (text.data[at]) {
    case '_': /* Not inside a word. */
        return !is_word_at(text, at - 1) || !is_word_at(text, at + 1);
    case '#':
        return !is_word_at(text, at - 1);
    case '[': /* Of a link's definition, or its target. */
    case '(':
        return at == first;
    case '-': /* A list, or the line under a heading. */
    case '+':
    case '=':
        return at == first && is_one_of(text, at + 1, " -=");
    case '&': /* An entity can stand for any of the others. */
        return is_one_of(text, skip(text, at + 1, isalnum), ";");
    case ']':
        return is_one_of(text, at + 1, "([");
    case '|':
        return is_one_of(text, at + 1, "|");
    case ':': /* A URL would become a link. */
        return at + 1 < text.len && text.data[at + 1] == '/';
    case '\\':
        return at + 1 == text.len;
    default:
        return is_one_of(text, at, "<>*~`@");
    }
}

/* Puts each such character's full-width form in its place, which people read the same. */
static void neutralise_markup(struct sb_buf *out, struct sb_bytes text)
{
    size_t first = skip(text, 0, isspace), after_number = skip(text, first, isdigit);

    for (size_t at = 0; at < text.len; at++) {
        unsigned full_width = 0xfee0U + (unsigned char)text.data[at];

        if (is_markup(text, at, first, after_number))
            sb_buf_printf(out, "\xef%c%c", 0x80 | (full_width >> 6 & 0x3f),
                          0x80 | (full_width & 0x3f));
        else
            sb_buf_putc(out, text.data[at]);
    }
}

static void rewrite(struct sb_buf *text, void (*how)(struct sb_buf *out, struct sb_bytes text))
{
    struct sb_buf old = *text;

    *text = (struct sb_buf){0};
    how(text, sb_buf_bytes(&old));
    sb_buf_free(&old);
}

static void shorten(struct sb_buf *text, size_t max_length)
{
    size_t count = 0, last = 0;

    for (size_t at = 0; at < text->len; at++) {
        if (((unsigned char)text->data[at] & 0xc0) == 0x80)
            continue;
        if (++count > max_length) {
            text->len = last;
            sb_buf_puts(text, ELLIPSIS);
            return;
        }
        last = at;
    }
}

void sb_fill_string(struct sb_buf *out, struct sb_bytes text)
{
    struct sb_buf escaped = {0};

    if (!sb_utf8_valid(text)) {
        sb_text_printable(&escaped, text);
        text = sb_buf_bytes(&escaped);
    }
    sb_json_quote(out, text);
    sb_buf_free(&escaped);
}

static void add_without_quotes(struct sb_buf *out, struct sb_bytes text)
{
    size_t start = out->len;

    sb_json_quote(out, text);
    out->len -= 2;
    memmove(out->data + start, out->data + start + 1, out->len - start);
}

static void fill_place(struct sb_buf *out, struct fill_context *context,
                       const struct sb_template_placeholder *placeholder, bool in_json)
{
    enum sb_template_field field = SB_TEMPLATE_QUOTED;
    struct sb_buf text = {0};

    for (size_t i = 0; i < placeholder->choice_count && text.len == 0; i++) {
        field = placeholder->choices[i].field;
        add_field(&text, context, &placeholder->choices[i]);
    }

    bool may_be_markup = in_json && !placeholder->plain && field != SB_TEMPLATE_SECRET &&
                         field != SB_TEMPLATE_QUOTED;
    if (may_be_markup || !sb_utf8_valid(sb_buf_bytes(&text)))
        rewrite(&text, sb_text_printable);
    if (placeholder->max_length)
        shorten(&text, placeholder->max_length);
    if (may_be_markup)
        rewrite(&text, neutralise_markup);
    (in_json ? add_without_quotes : add_bytes)(out, sb_buf_bytes(&text));
    sb_buf_free(&text);
}

void sb_fill(struct sb_buf *out, const struct sb_subscription *to, const struct sb_option *option,
             const struct sb_event *event)
{
    const struct sb_template *template = sb_option_template(to->options, option);
    struct fill_context context = {.to = to, .event = event};

    if (!template)
        return;

    for (size_t i = 0, start = out->len; i < template->count; i++) {
        add_bytes(out, template->placeholders[i].before);
        if (out->len - start <= SB_FILLED_MAX)
            fill_place(out, &context, &template->placeholders[i], template->is_json);
    }
    add_bytes(out, template->after);
    sb_flat_tree_free(context.flat_tree);
}

static enum sb_status check_time_option(const char *text, struct sb_error *err)
{
    if (!strstr(text, "{{"))
        return sb_fail(err, SB_INVALID,
                       "it names no field; write one in braces, such as '{{json.timestamp}}'");
    return SB_OK;
}

const struct sb_option sb_time_option = {
    .name = "time",
    .type = SB_OPTION_FIELDS,
    .placeholder = "FIELD",
    .help = "the event's time, such as '{{json.timestamp}}'",
    .most = SB_FIELDS_OPTION_MAX,
    .default_help = "when it was accepted",
    .check = check_time_option,
};

int64_t sb_fill_time(const struct sb_subscription *to, const struct sb_event *event)
{
    struct sb_buf text = {0};
    int64_t time = 0;
    char *end = NULL;

    sb_fill(&text, to, &sb_time_option, event);
    if (text.len == 0)
        return event->time;

    double seconds = strtod(sb_buf_text(&text), &end);
    for (int unit = 0; unit < 3 && seconds >= LAST_SECOND; unit++) /* ms, µs or ns. */
        seconds /= 1000;
    if (!*end && seconds > 0 && seconds < LAST_SECOND)
        time = (int64_t)(seconds * SB_SECOND + 0.5);
    else if (*end == '-' && sb_moment_parse(text.data, 0, &time, &(struct sb_error){0}) != SB_OK)
        time = 0;
    sb_buf_free(&text);
    return time > 0 && time < (int64_t)LAST_SECOND * SB_SECOND ? time : event->time;
}
