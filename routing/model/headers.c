#include "routing/model/headers.h"

#include <ctype.h>
#include <strings.h>

#include "base/text.h"
#include "base/url_secrets.h"

static bool is_header_name(struct sb_bytes name)
{
    for (size_t i = 0; i < name.len; i++)
        if (!isalnum((unsigned char)name.data[i]) && !strchr("!#$%&'*+-.^_`|~", name.data[i]))
            return false;
    return name.len > 0;
}

/* These frame the request or steer its connection. */
static bool is_own_header(struct sb_bytes name)
{
    static const char *const own[] = {"Connection",
                                      "Content-Encoding",
                                      "Content-Length",
                                      "Content-Type",
                                      "Expect",
                                      "Host",
                                      "Keep-Alive",
                                      "Proxy-Connection",
                                      "TE",
                                      "Trailer",
                                      "Transfer-Encoding",
                                      "Upgrade"};

    for (size_t i = 0; i < SB_COUNT(own); i++)
        if (strlen(own[i]) == name.len && strncasecmp(own[i], name.data, name.len) == 0)
            return true;
    return false;
}

/* Errors quote no more than a well-formed name: the rest may be a secret. */
static enum sb_status add_header(struct sb_strings *headers, const char *line, struct sb_error *err)
{
    struct sb_bytes value = sb_text_trim(sb_bytes_of(line)), name = {0};
    struct sb_buf header = {0};

    sb_text_split(&value, ':', &name);
    if (!value.data || !is_header_name(name))
        return sb_fail(err, SB_INVALID, "header %zu does not have the form \"Name: value\"",
                       headers->count + 1);

    int width = (int)SB_MIN(name.len, 80);
    value = sb_text_trim(value);
    if (name.len + strlen(": ") + value.len > SB_HEADER_MAX)
        return sb_fail(err, SB_INVALID, "the header %.*s is longer than %d bytes", width, name.data,
                       SB_HEADER_MAX);
    if (is_own_header(name))
        return sb_fail(err, SB_INVALID, "the header %.*s is the node's to set", width, name.data);
    if (value.len == 0)
        return sb_fail(err, SB_INVALID, "the header %.*s has no value", width, name.data);
    if (memmem(value.data, value.len, "{{", 2) && memmem(value.data, value.len, "}}", 2) &&
        !memchr(value.data, '"', value.len))
        return sb_fail(err, SB_INVALID,
                       "the header %.*s is sent as it is, and {{fields}} are not filled in; write "
                       "the value itself, in --header-file if it is a secret",
                       width, name.data);
    for (size_t at = 0, len = 0; at < value.len; at += len) {
        len = sb_printable_length((struct sb_bytes){value.data + at, value.len - at});
        if (len == 0)
            return sb_fail(err, SB_INVALID, "the header %.*s holds a control character", width,
                           name.data);
    }

    sb_buf_printf(&header, "%.*s: %.*s", (int)name.len, name.data, (int)value.len, value.data);
    sb_strings_add(headers, sb_buf_text(&header));
    sb_buf_free(&header);
    return SB_OK;
}

bool sb_header_is_masked(const char *line)
{
    const char *colon = strchr(line, ':');

    return colon && sb_text_equals(sb_text_trim(sb_bytes_of(colon + 1)), SB_MASK);
}

/* A name may come twice, so each of the old headers is given out once. */
static enum sb_status keep_header(struct sb_strings *headers, struct sb_strings *old,
                                  const char *masked, struct sb_error *err)
{
    const char *name = masked + strspn(masked, " \t");

    for (size_t i = 0; i < old->count; i++) {
        if (strncasecmp(old->items[i], name, strcspn(name, ":") + 1) == 0) {
            sb_strings_add(headers, old->items[i]);
            old->items[i][0] = '\0';
            return SB_OK;
        }
    }
    return sb_fail(err, SB_INVALID,
                   "header %zu: " SB_MASK " stands for a secret that the node does not show, but "
                   "there is no header of that name to keep; give its value",
                   headers->count + 1);
}

enum sb_status sb_headers_set(struct sb_strings *headers, const struct sb_strings *wanted,
                              struct sb_error *err)
{
    struct sb_strings old = *headers;
    enum sb_status status = SB_OK;

    if (wanted->count > SB_HEADERS_MAX)
        return sb_fail(err, SB_INVALID, "there may be at most %d headers", SB_HEADERS_MAX);
    *headers = (struct sb_strings){0};
    for (size_t i = 0; i < wanted->count && status == SB_OK; i++)
        status = sb_header_is_masked(wanted->items[i])
                     ? keep_header(headers, &old, wanted->items[i], err)
                     : add_header(headers, wanted->items[i], err);
    sb_strings_free(&old);
    return status;
}

enum sb_status sb_header_check_passable(const char *name, struct sb_error *err)
{
    if (!is_header_name(sb_bytes_of(name)) || strlen(name) > SB_NAME_MAX)
        return sb_fail(err, SB_INVALID, "\"%.80s\" is not the name of a header", name);
    if (is_own_header(sb_bytes_of(name)) || strcasecmp(name, "SOAPAction") == 0 ||
        strcasecmp(name, "Accept-Encoding") == 0)
        return sb_fail(err, SB_INVALID, "the header %s is the node's to set", name);
    if (strcasecmp(name, "Authorization") == 0)
        return sb_fail(err, SB_INVALID, "the header %s holds the caller's token", name);
    return SB_OK;
}
