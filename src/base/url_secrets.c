#include "base/url_secrets.h"

#include <curl/curl.h>
#include <stdlib.h>
#include <strings.h>

#include "base/alloc.h"
#include "base/ascii.h"
#include "base/string_list.h"
#include "base/text.h"

#define TOKEN_IN_PATH "/sb_" /* As in a source's URL. */

struct sb_bytes sb_url_userinfo(const char *url)
{
    const char *slashes = strstr(url, "://"), *user = slashes ? slashes + strlen("://") : url;
    const char *sign = memrchr(user, '@', strcspn(user, "/?#"));

    return sb_bytes_between(user, sign ? sign : user);
}

/* For many a webhook, the path is all that a sender needs to know. */
static bool endpoint_path_is_secret(struct sb_bytes path)
{
    static const char *const standard[] = {"",
                                           "/",
                                           "/_bulk",
                                           "/services/collector",
                                           "/services/collector/event",
                                           "/onvif/device_service"};

    for (size_t i = 0; i < SB_COUNT(standard); i++)
        if (sb_text_equals(path, standard[i]))
            return false;
    return true;
}

static bool node_path_is_secret(struct sb_bytes path)
{
    return memmem(path.data, path.len, TOKEN_IN_PATH, strlen(TOKEN_IN_PATH)) != NULL;
}

static void split(const char *url, bool (*path_is_secret)(struct sb_bytes path),
                  sb_url_part_visitor *visit, void *arg)
{
    struct sb_bytes user = sb_url_userinfo(url);
    const char *path = user.data + strcspn(user.data, "/?#"), *at = path + strcspn(path, "?#");
    const char *shown = url;

    if (user.len) {
        const char *colon = memchr(user.data, ':', user.len);

        shown = user.data + user.len;
        visit(arg, sb_bytes_between(url, colon ? colon + 1 : user.data), SB_URL_PUBLIC);
        visit(arg, sb_bytes_between(colon ? colon + 1 : user.data, shown), SB_URL_SECRET);
    }
    if (path_is_secret(sb_bytes_between(path, at))) {
        visit(arg, sb_bytes_between(shown, path + 1), SB_URL_PUBLIC);
        visit(arg, sb_bytes_between(path + 1, at), SB_URL_SECRET_PATH);
        shown = at;
    }
    for (const char *end; *at; shown = at = end) {
        end = at + 1 + strcspn(at + 1, "&#");

        const char *equals = memchr(at, '=', (size_t)(end - at));
        visit(arg, sb_bytes_between(shown, (equals ? equals : at) + 1), SB_URL_PUBLIC);
        visit(arg, sb_bytes_between((equals ? equals : at) + 1, end), SB_URL_SECRET);
    }
    visit(arg, sb_bytes_of(shown), SB_URL_PUBLIC);
}

void sb_url_split(const char *url, sb_url_part_visitor *visit, void *arg)
{
    if (strncmp(url, "file:", strlen("file:")) == 0 || strncmp(url, "s3:", strlen("s3:")) == 0)
        visit(arg, sb_bytes_of(url), SB_URL_PUBLIC);
    else if (strncasecmp(url, "kafka", strlen("kafka")) == 0) /* Its path is a topic's name. */
        split(url, node_path_is_secret, visit, arg);
    else
        split(url, endpoint_path_is_secret, visit, arg);
}

static void add_masked(void *out, struct sb_bytes part, enum sb_url_part kind)
{
    if (kind != SB_URL_PUBLIC && part.len)
        sb_buf_puts(out, SB_MASK);
    else
        sb_buf_add(out, part.data, part.len);
}

void sb_endpoint_mask(struct sb_buf *out, const char *url)
{
    sb_url_split(url, add_masked, out);
}

void sb_url_mask(struct sb_buf *out, const char *url)
{
    split(url, node_path_is_secret, add_masked, out);
}

bool sb_endpoint_is_shown_as(const char *url, const char *text)
{
    struct sb_buf shown = {0};

    if (!url)
        return false;
    sb_endpoint_mask(&shown, url);

    bool is_same = strcmp(sb_buf_text(&shown), text) == 0;
    sb_buf_free(&shown);
    return is_same;
}

/* The secrets of a URL in force, while they are put into another. */
struct unmasking {
    struct sb_bytes last_public;
    struct sb_strings places, secrets; /* In pairs. */
    struct sb_buf url;
};

/* What comes before a secret tells its place, as in "key=" or "https://user:". */
static struct sb_bytes place_of(const struct unmasking *state, enum sb_url_part kind)
{
    const char *end = state->last_public.data + state->last_public.len, *start = end;

    while (start > state->last_public.data && !strchr("?&#", start[-1]))
        start--;
    return kind == SB_URL_SECRET_PATH ? sb_bytes_of("/") : sb_bytes_between(start, end);
}

static void collect_secret(void *arg, struct sb_bytes part, enum sb_url_part kind)
{
    struct unmasking *state = arg;

    if (kind == SB_URL_PUBLIC) {
        state->last_public = part;
        return;
    }

    struct sb_bytes place = place_of(state, kind);
    SB_PUSH(state->places.items, state->places.count, sb_strndup(place.data, place.len));
    SB_PUSH(state->secrets.items, state->secrets.count, sb_strndup(part.data, part.len));
}

static void add_unmasked(void *arg, struct sb_bytes part, enum sb_url_part kind)
{
    struct unmasking *state = arg;
    bool is_mask = kind != SB_URL_PUBLIC && sb_text_equals(part, SB_MASK);

    if (kind == SB_URL_PUBLIC)
        state->last_public = part;
    for (size_t i = 0; is_mask && i < state->places.count; i++) {
        char *secret = state->secrets.items[i];

        if (secret[0] && sb_text_equals(place_of(state, kind), state->places.items[i])) {
            sb_buf_puts(&state->url, secret);
            secret[0] = '\0'; /* A name may come twice in a query. */
            return;
        }
    }
    sb_buf_add(&state->url, part.data, part.len);
}

char *sb_endpoint_unmask(const char *in_force, const char *given)
{
    struct unmasking state = {0};

    if (sb_endpoint_is_shown_as(in_force, given))
        return sb_strdup(in_force);
    if (in_force && sb_url_same_origin(in_force, given))
        sb_url_split(in_force, collect_secret, &state);
    sb_url_split(given, add_unmasked, &state);
    sb_strings_free(&state.places);
    sb_strings_free(&state.secrets);
    return sb_buf_text(&state.url);
}

enum sb_status sb_url_check_unmasked(const char *url, struct sb_error *err)
{
    if (strstr(url, SB_MASK))
        return sb_fail(
            err, SB_INVALID,
            SB_MASK " stands for a secret that the node does not show, and keeps only in its "
                    "place at the same host; give the whole URL, with %%2A for any real asterisk");
    return SB_OK;
}

/* False if the text is no URL with a host. */
static bool add_origin(struct sb_buf *out, const char *url)
{
    static const CURLUPart parts[] = {CURLUPART_SCHEME, CURLUPART_HOST, CURLUPART_PORT};
    CURLU *parsed = curl_url();

    SB_ASSERT(parsed);

    bool is_url = curl_url_set(parsed, CURLUPART_URL, url, CURLU_NON_SUPPORT_SCHEME) == CURLUE_OK;
    for (size_t i = 0; is_url && i < SB_COUNT(parts); i++) {
        char *part = NULL;

        is_url = curl_url_get(parsed, parts[i], &part, CURLU_DEFAULT_PORT) == CURLUE_OK;
        sb_buf_printf(out, "%s ", is_url ? part : "");
        curl_free(part);
    }
    curl_url_cleanup(parsed);
    return is_url;
}

bool sb_url_same_origin(const char *a, const char *b)
{
    struct sb_buf left = {0}, right = {0};
    bool is_same = add_origin(&left, a) && add_origin(&right, b)
                       ? strcasecmp(sb_buf_text(&left), sb_buf_text(&right)) == 0
                       : strcmp(a, b) == 0;

    sb_buf_free(&left);
    sb_buf_free(&right);
    return is_same;
}
