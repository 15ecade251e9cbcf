/* JSON, and bodies of JSON or text that are cut into events. The input is the body. */
#include "content/json/json.h"

#include <jansson.h>

#include "base/text.h"
#include "content/escape.h"
#include "fuzz.h"
#include "input/http/plain.h"

static json_t *read_with_jansson(struct sb_bytes text)
{
    return json_loadb(text.data, text.len, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
}

/* Where jansson has a value, we find the same. It refuses some that we take; json.c says which. */
static void check_same(struct sb_bytes value, json_t *known)
{
    struct sb_buf scratch = {0};
    struct sb_bytes part;
    const char *name;
    size_t index;
    json_t *item;

    if (json_is_string(known))
        SB_ASSERT(
            same_bytes(sb_json_unquote(value, &scratch),
                       (struct sb_bytes){json_string_value(known), json_string_length(known)}));
    json_array_foreach (known, index, item) {
        SB_ASSERT(sb_json_element(value, index, &part) && lies_within(part, value));
        check_same(part, item);
    }
    json_object_foreach (known, name, item) {
        SB_ASSERT(sb_json_member(value, sb_bytes_of(name), &part) && lies_within(part, value));
        check_same(part, item);
    }
    SB_ASSERT(!sb_json_element(value, json_array_size(known), &part));
    sb_buf_free(&scratch);
}

static void check_string(struct sb_bytes string)
{
    struct sb_buf scratch = {0}, quoted = {0}, again = {0};
    struct sb_bytes text = sb_json_unquote(string, &scratch);

    SB_ASSERT(sb_utf8_valid(text));
    sb_json_quote(&quoted, text);
    SB_ASSERT(is_json(sb_buf_bytes(&quoted)));
    SB_ASSERT(same_bytes(sb_json_unquote(sb_buf_bytes(&quoted), &again), text));
    sb_buf_free(&again);
    sb_buf_free(&quoted);
    sb_buf_free(&scratch);
}

static void check_parts(struct sb_bytes whole)
{
    struct sb_bytes rest = whole, value, name, member;

    while (sb_json_next_flat(&rest, &value)) {
        SB_ASSERT(lies_within(value, whole) && is_json(value) && value.data[0] != '[');
        if (value.data[0] == '"')
            check_string(value);
        if (value.data[0] != '{')
            continue;
        while (sb_json_next_member(&value, &name, &member)) {
            check_string(name);
            check_parts(member);
        }
    }
}

static void check_value(struct sb_bytes value, json_t *known)
{
    struct sb_buf line = {0};

    check_parts(value);
    sb_json_one_line(&line, value);
    SB_ASSERT(is_json(sb_buf_bytes(&line)) && !strpbrk(sb_buf_text(&line), "\r\n"));
    if (known) {
        check_same(value, known);
        check_same(exact_copy(sb_buf_bytes(&line)), known);
    }
    sb_buf_free(&line);
}

static enum sb_status take_payload(void *arg, struct sb_bytes payload, struct sb_error *err)
{
    const enum sb_plain_form *form = arg;

    SB_ASSERT(payload.len > 0);
    if (*form == SB_TEXT_LINES)
        SB_ASSERT(!memchr(payload.data, '\n', payload.len));
    else
        SB_ASSERT(is_json(payload));
    return SB_OK;
}

void fuzz_json(struct sb_bytes input)
{
    json_t *known = memchr(input.data, '\0', input.len) ? NULL : read_with_jansson(input);
    struct sb_bytes rest = input, value;
    struct sb_error err;
    enum sb_status status = sb_json_take(&rest, &value, &err);

    SB_ASSERT(lies_within(rest, input));
    if (status == SB_OK) {
        check_value(exact_copy(value), known);
        check_accepted(&(struct sb_event){.path = "auth", .type = SB_JSON, .payload = value});
    } else {
        check_refusal(status, &err);
        SB_ASSERT(!known || status == SB_TOO_LARGE);
    }
    json_decref(known);

    for (enum sb_plain_form form = SB_JSON_VALUE; form <= SB_TEXT_LINES; form++)
        if ((status = sb_plain_split(input, NULL, form, take_payload, &form, &err)) != SB_OK)
            check_refusal(status, &err);
}
