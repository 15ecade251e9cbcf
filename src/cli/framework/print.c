#include "cli/framework/print.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"

enum { EXCERPT_BYTES = 60, GAP = 2, SHORT_SECTION_ROWS = 20 };

static void put_line(FILE *to, const char *format, va_list args) SB_PRINTF(2, 0);

static void put_line(FILE *to, const char *format, va_list args)
{
    struct sb_buf line = {0};
    char *text = NULL;

    SB_ASSERT(vasprintf(&text, format, args) >= 0);
    sb_text_printable(&line, sb_bytes_of(text));
    fprintf(to, "%s\n", sb_buf_text(&line));
    sb_buf_free(&line);
    free(text);
}

void sb_print_remark(const char *label, const char *format, ...)
{
    va_list args;

    if (label)
        fprintf(stderr, "%s: ", label);
    va_start(args, format);
    put_line(stderr, format, args);
    va_end(args);
}

static const json_t *look_up(const json_t *value, const char *key)
{
    struct sb_bytes rest = sb_bytes_of(key), step;

    while (sb_text_split(&rest, '.', &step))
        value = json_is_array(value) ? json_array_get(value, strtoul(step.data, NULL, 10))
                                     : json_object_getn(value, step.data, step.len);
    return value;
}

static bool continues_character(char c)
{
    return ((unsigned char)c & 0xc0) == 0x80;
}

static void write_text(struct sb_buf *out, const json_t *string, enum sb_column_style style)
{
    struct sb_bytes text = {json_string_value(string), json_string_length(string)};
    bool shortened = style == SB_AS_EXCERPT && text.len > EXCERPT_BYTES;

    if (shortened)
        for (text.len = EXCERPT_BYTES; continues_character(text.data[text.len]);)
            text.len--;
    sb_text_printable(out, text);
    sb_buf_puts(out, shortened ? "..." : "");
}

static void write_value(struct sb_buf *out, const json_t *value, enum sb_column_style style)
{
    uint64_t number = (uint64_t)json_integer_value(value);
    char unit[SB_UNIT_TEXT];

    if (json_is_string(value))
        write_text(out, value, style);
    else if (json_is_boolean(value))
        sb_buf_puts(out, json_is_true(value) ? "yes" : "no");
    else if (json_is_integer(value) && style == SB_AS_SIZE)
        sb_buf_puts(out, sb_size_format(number, unit));
    else if (json_is_integer(value) && style == SB_AS_SIZE_LIMIT)
        sb_buf_puts(out, sb_size_limit_format(number, unit));
    else if (json_is_integer(value) && style == SB_AS_DURATION)
        sb_buf_puts(out, sb_duration_format(number, unit));
    else if (json_is_integer(value) && style == SB_AS_ELAPSED)
        sb_buf_printf(out, "%" PRIu64 "d %02d:%02d:%02d", number / 86400, (int)(number / 3600 % 24),
                      (int)(number / 60 % 60), (int)(number % 60));
    else if (json_is_integer(value))
        sb_buf_printf(out, "%" JSON_INTEGER_FORMAT, json_integer_value(value));

    for (size_t i = 0; i < json_array_size(value); i++) {
        sb_buf_puts(out, i ? "," : "");
        write_value(out, json_array_get(value, i), style);
    }

    json_t *object = (json_t *)value;
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        sb_buf_puts(out, at == json_object_iter(object) ? "" : "; ");
        sb_text_printable(out, sb_bytes_of(json_object_iter_key(at)));
        sb_buf_putc(out, '=');
        write_value(out, json_object_iter_value(at), style);
    }
}

/* The text for a field, valid until the buffer is next used. With no object, its title. */
static const char *cell(struct sb_buf *buf, const json_t *object, const struct sb_column *column)
{
    if (!object)
        return column->title;
    buf->len = 0;
    write_value(buf, look_up(object, column->key), column->style);
    return buf->len ? sb_buf_text(buf) : "-";
}

static int width_of(const char *text)
{
    int width = 0;

    for (; *text; text++)
        width += continues_character(*text) ? 0 : 1;
    return width;
}

struct layout {
    int width;
    bool numeric; /* And so aligned to the right. */
};

static void print_row(const json_t *row, const struct sb_column *columns,
                      const struct layout *layouts)
{
    struct sb_buf buf = {0};
    int pending_spaces = 0; /* Spaces wait for more text, so that no line ends with them. */

    for (size_t i = 0; columns[i].title; i++) {
        const char *text = cell(&buf, row, &columns[i]);
        int padding = layouts[i].width - width_of(text);

        printf("%*s%s", pending_spaces + (layouts[i].numeric ? padding : 0), "", text);
        pending_spaces = GAP + (layouts[i].numeric ? 0 : padding);
    }
    putchar('\n');
    sb_buf_free(&buf);
}

void sb_print_table(const json_t *rows, const struct sb_column *columns)
{
    struct layout *layouts = NULL;
    struct sb_buf buf = {0};
    size_t count = 0;

    for (const struct sb_column *column = columns; column->title; column++) {
        struct layout layout = {.width = width_of(column->title)};

        for (size_t i = 0; i < json_array_size(rows); i++) {
            const json_t *row = json_array_get(rows, i);
            int width = width_of(cell(&buf, row, column));

            layout.width = SB_MAX(layout.width, width);
            layout.numeric |= json_is_integer(look_up(row, column->key));
        }
        SB_PUSH(layouts, count, layout);
    }
    print_row(NULL, columns, layouts);
    for (size_t i = 0; i < json_array_size(rows); i++)
        print_row(json_array_get(rows, i), columns, layouts);
    sb_buf_free(&buf);
    free(layouts);
}

void sb_print_section(const json_t *rows, const struct sb_column *columns)
{
    if (json_array_size(rows) == 0)
        return;
    putchar('\n');
    sb_print_table(rows, columns);
}

void sb_print_short_section(const json_t *rows, const struct sb_column *columns)
{
    size_t count = json_array_size(rows);
    json_t *first = json_array();

    for (size_t i = 0; i < count && i < SHORT_SECTION_ROWS; i++)
        json_array_append(first, json_array_get(rows, i));
    sb_print_section(first, columns);
    if (count > SHORT_SECTION_ROWS)
        printf("and %zu more\n", count - SHORT_SECTION_ROWS);
    json_decref(first);
}

static void print_record(const json_t *object, const struct sb_column *columns)
{
    struct sb_buf buf = {0};
    int width = 0;

    for (const struct sb_column *column = columns; column->title; column++)
        width = SB_MAX(width, width_of(column->title));
    for (const struct sb_column *column = columns; column->title; column++)
        printf("%-*s%s\n", width + GAP, column->title, cell(&buf, object, column));
    sb_buf_free(&buf);
}

void sb_json_printable(struct sb_buf *out, struct sb_bytes json)
{
    while (json.len) {
        struct sb_bytes character = {json.data, SB_MAX(sb_utf8_length(json), 1)};

        if (sb_printable_length(json)) {
            while (character.len < json.len && json.data[character.len] >= ' ' &&
                   json.data[character.len] <= '~')
                character.len++;
            sb_buf_add(out, character.data, character.len);
        } else if (*json.data == '\t' || *json.data == '\n') { /* Only ever between values. */
            sb_buf_putc(out, *json.data == '\t' ? ' ' : '\n');
        } else {
            sb_buf_printf(out, "\\u%04" PRIx32, sb_utf8_decode(character));
        }
        json = (struct sb_bytes){json.data + character.len, json.len - character.len};
    }
}

static bool print_if_json(const struct sb_invocation *invocation, const json_t *value)
{
    SB_ASSERT(value);
    if (!sb_flag_given(invocation, &sb_json_flag))
        return false;

    char *text = json_dumps(value, JSON_INDENT(2) | JSON_ENSURE_ASCII);
    struct sb_buf safe = {0};

    SB_ASSERT(text);
    sb_json_printable(&safe, sb_bytes_of(text));
    puts(sb_buf_text(&safe));
    sb_buf_free(&safe);
    free(text);
    return true;
}

enum sb_status sb_print_result(const struct sb_invocation *invocation, json_t *value,
                               const struct sb_column *columns)
{
    if (!print_if_json(invocation, value))
        (json_is_array(value) ? sb_print_table : print_record)(value, columns);
    json_decref(value);
    return SB_OK;
}

enum sb_status sb_print_line(const struct sb_invocation *invocation, json_t *value,
                             const char *format, ...)
{
    va_list args;

    va_start(args, format);
    if (!print_if_json(invocation, value))
        put_line(stdout, format, args);
    va_end(args);
    json_decref(value);
    return SB_OK;
}

enum sb_status sb_print_deleted(const struct sb_invocation *invocation)
{
    const char *name = invocation->operands[0];

    return sb_print_line(invocation, json_pack("{ss sb}", "name", name, "deleted", true),
                         "deleted %s %s", invocation->group, name);
}

const char *sb_plural(int64_t count)
{
    return count == 1 ? "" : "s";
}
