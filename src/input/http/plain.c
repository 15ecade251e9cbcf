#include "input/http/plain.h"

#include "base/text.h"
#include "content/json/json.h"
#include "content/xml/xml.h"

struct reading {
    sb_plain_taker *take;
    void *arg;
    char line_end;
    const char *end;      /* Of the text, less its final white space. */
    struct sb_bytes rest; /* After a failure, it starts on the line to blame. */
};

static enum sb_status give(struct reading *reading, struct sb_bytes payload, struct sb_error *err)
{
    if (reading->take(reading->arg, payload, err) == SB_OK)
        return SB_OK;
    reading->rest = sb_text_trim(payload);
    return err->status;
}

/* Gives all of reading->rest, which must be one value. */
static enum sb_status read_value(struct reading *reading, struct sb_error *err)
{
    struct sb_bytes whole = reading->rest, value;

    SB_TRY(sb_json_take_new(&reading->rest, &value, err));
    if (reading->rest.len)
        return sb_fail(err, SB_INVALID,
                       "malformed JSON: more follows the value; for a value a line, send "
                       "application/x-ndjson");
    return give(reading, whole, err);
}

static bool take_mark(struct sb_bytes *text, char mark)
{
    if (text->len == 0 || text->data[0] != mark)
        return false;
    *text = sb_text_trim((struct sb_bytes){text->data + 1, text->len - 1});
    return true;
}

static enum sb_status read_document(struct reading *reading, struct sb_error *err)
{
    struct sb_bytes inside = sb_text_trim(reading->rest), element;

    if (!take_mark(&inside, '['))
        return read_value(reading, err);

    reading->rest = inside;
    for (bool more = inside.len && inside.data[0] != ']'; more;
         more = take_mark(&reading->rest, ',')) {
        SB_TRY(sb_json_take_new(&reading->rest, &element, err));
        SB_TRY(give(reading, element, err));
    }
    if (!take_mark(&reading->rest, ']') || reading->rest.len)
        return sb_fail(err, SB_INVALID, "malformed JSON: ',' or a final ']' is expected");
    return SB_OK;
}

static struct sb_bytes between(const char *start, const char *end)
{
    return (struct sb_bytes){start, (size_t)(end - start)};
}

static struct sb_bytes without_line_end(struct sb_bytes line)
{
    while (line.len && line.data[line.len - 1] == '\r')
        line.len--;
    return line;
}

/* Checks the value that starts *line. If it is pretty-printed, *line grows to hold all of it, and
 * *later, the lines that follow, shrinks. */
static enum sb_status take_json_line(struct reading *reading, struct sb_bytes *line,
                                     struct sb_bytes *later, struct sb_error *err)
{
    struct sb_bytes value, tail;

    reading->rest = *line;
    if (sb_json_take_new(&reading->rest, &value, err) == SB_OK) {
        tail = reading->rest;
    } else {
        struct sb_bytes all = between(line->data, reading->end);
        struct sb_error further;

        /* A line that was cut short would otherwise be blamed on the next. */
        if (sb_json_take_new(&all, &value, &further) != SB_OK) {
            if (sb_text_trim(*line).len == 1) {
                reading->rest = all;
                *err = further;
            }
            return err->status;
        }
        reading->rest = *later = between(value.data + value.len, reading->end);
        sb_text_split(later, reading->line_end, &tail);
        *line = between(line->data, value.data + value.len);
    }
    if (sb_text_trim(tail).len)
        return sb_fail(err, SB_INVALID,
                       "malformed JSON: more follows the value; put each on a line of its own");
    return SB_OK;
}

static enum sb_status read_lines(struct reading *reading, enum sb_plain_form form,
                                 struct sb_error *err)
{
    struct sb_bytes lines = reading->rest, line;

    while (sb_text_split(&lines, reading->line_end, &line)) {
        /* Files that were joined end to end have a mark at the start of each. */
        line = without_line_end(sb_text_skip_bom(line));
        if (sb_text_trim(line).len == 0)
            continue;
        if (form == SB_JSON_LINES)
            SB_TRY(take_json_line(reading, &line, &lines, err));
        SB_TRY(give(reading, line, err));
    }
    return SB_OK;
}

static size_t line_number(const struct reading *reading, struct sb_bytes text)
{
    size_t line = 1;

    for (const char *c = text.data; c < reading->rest.data; c++)
        line += *c == reading->line_end;
    return line;
}

/* Whether it starts with characters of which every other byte is zero. */
static bool looks_like_utf16(struct sb_bytes text)
{
    size_t len = SB_MIN(text.len, 16);

    for (size_t i = 1; i < len; i++)
        if (!text.data[i] == !text.data[i - 1])
            return false;
    return len >= 4;
}

static enum sb_status read_text(struct reading *reading, enum sb_plain_form form,
                                struct sb_error *err)
{
    struct sb_bytes text = reading->rest, trimmed = sb_text_trim(text);

    /* Split at newline bytes, it would be accepted and come out as nonsense. */
    if (looks_like_utf16(text))
        return sb_fail(err, SB_INVALID,
                       "the body looks like UTF-16; add \"; charset=utf-16\" to Content-Type");
    if (trimmed.len == 0)
        return sb_fail(err, SB_INVALID, "the body is empty");
    reading->end = trimmed.data + trimmed.len;
    reading->line_end = memchr(text.data, '\n', text.len) ? '\n' : '\r';

    enum sb_status status = form == SB_JSON_VALUE      ? read_value(reading, err)
                            : form == SB_JSON_DOCUMENT ? read_document(reading, err)
                                                       : read_lines(reading, form, err);
    return status == SB_OK ? SB_OK : sb_error_wrap(err, "line %zu", line_number(reading, text));
}

enum sb_status sb_plain_split(struct sb_bytes body, const char *charset, enum sb_plain_form form,
                              sb_plain_taker *take, void *arg, struct sb_error *err)
{
    struct reading reading = {.take = take, .arg = arg};
    struct sb_buf converted = {0};
    enum sb_status status = sb_text_decode(body, charset, &converted, &reading.rest, err);

    if (status == SB_OK)
        status = read_text(&reading, form, err);
    sb_buf_free(&converted);
    return status;
}

struct adding {
    struct sb_publish *publish;
    struct sb_event event;
};

static enum sb_status add(void *arg, struct sb_bytes payload, struct sb_error *err)
{
    struct adding *adding = arg;

    adding->event.payload = payload;
    return sb_publish_add(adding->publish, &adding->event, err);
}

enum sb_status sb_plain_read(struct sb_bytes body, const char *charset, enum sb_plain_form form,
                             const char *path, struct sb_publish *publish, struct sb_error *err)
{
    struct adding adding = {publish,
                            {.path = path, .type = form == SB_TEXT_LINES ? SB_TEXT : SB_JSON}};

    return sb_plain_split(body, charset, form, add, &adding, err);
}

static struct sb_bytes from_declaration(struct sb_bytes document)
{
    static const char start[] = "<?xml ";
    struct sb_bytes trimmed = sb_text_trim(document);
    bool declared = trimmed.len > strlen(start) && memcmp(trimmed.data, start, strlen(start)) == 0;

    return declared ? between(trimmed.data, document.data + document.len) : document;
}

enum sb_status sb_plain_xml(struct sb_bytes body, const char *charset, struct sb_buf *scratch,
                            struct sb_bytes *utf8, struct sb_error *err)
{
    /* Blank lines hide the declaration until they are gone, and in UTF-16 until it is converted. */
    SB_TRY(sb_xml_to_utf8(from_declaration(body), charset, scratch, utf8, err));

    struct sb_bytes uncovered = from_declaration(*utf8);
    return uncovered.len == utf8->len ? SB_OK
                                      : sb_xml_to_utf8(uncovered, "UTF-8", scratch, utf8, err);
}
