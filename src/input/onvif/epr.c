#include "input/onvif/epr.h"

#include <curl/curl.h>
#include <strings.h>

void sb_epr_free(struct sb_epr *endpoint)
{
    sb_buf_free(&endpoint->address);
    sb_buf_free(&endpoint->headers);
    *endpoint = (struct sb_epr){0};
}

static bool same_text(const struct sb_buf *a, const struct sb_buf *b)
{
    return a->len == b->len && (a->len == 0 || memcmp(a->data, b->data, a->len) == 0);
}

bool sb_epr_equals(const struct sb_epr *a, const struct sb_epr *b)
{
    return same_text(&a->address, &b->address) && same_text(&a->headers, &b->headers);
}

/* NULL if it is no URL. */
static CURLU *parse(const char *text)
{
    CURLU *url = curl_url();

    SB_ASSERT(url);
    if (text && curl_url_set(url, CURLUPART_URL, text, 0) == CURLUE_OK)
        return url;
    curl_url_cleanup(url);
    return NULL;
}

static bool same_part(CURLU *a, CURLU *b, CURLUPart part)
{
    char *left = NULL, *right = NULL;
    bool same = curl_url_get(a, part, &left, CURLU_DEFAULT_PORT) == CURLUE_OK &&
                curl_url_get(b, part, &right, CURLU_DEFAULT_PORT) == CURLUE_OK &&
                strcasecmp(left, right) == 0;

    curl_free(left);
    curl_free(right);
    return same;
}

enum match { NO_URL, OTHER_HOST, OTHER_PORT, SAME_PORT };

static enum match compare(const char *own, const char *given)
{
    CURLU *local = parse(own), *remote = parse(given);
    enum match match = local && remote ? OTHER_HOST : NO_URL;

    if (match != NO_URL && same_part(local, remote, CURLUPART_SCHEME) &&
        same_part(local, remote, CURLUPART_HOST))
        match = same_part(local, remote, CURLUPART_PORT) ? SAME_PORT : OTHER_PORT;
    curl_url_cleanup(local);
    curl_url_cleanup(remote);
    return match;
}

bool sb_epr_has_other_port(const struct sb_epr *endpoint, const char *own)
{
    return compare(own, endpoint->address.data) == OTHER_PORT;
}

enum sb_forwarding sb_forwarding_of(const char *own, const char *given)
{
    enum match match = compare(own, given);

    if (match == NO_URL)
        return SB_MAYBE_FORWARDED;
    return match == SAME_PORT ? SB_NOT_FORWARDED : SB_FORWARDED;
}

static void copy_part(CURLU *to, CURLU *from, CURLUPart part)
{
    char *text = NULL;

    curl_url_get(from, part, &text, 0);
    curl_url_set(to, part, text, 0);
    curl_free(text);
}

void sb_epr_url(const struct sb_epr *endpoint, const char *own, struct sb_buf *out)
{
    CURLU *url = parse(own), *remote = parse(endpoint->address.data);
    char *text = NULL;

    if (url && remote) {
        if (endpoint->at_given_port && sb_epr_has_other_port(endpoint, own))
            copy_part(url, remote, CURLUPART_PORT);
        copy_part(url, remote, CURLUPART_PATH);
        copy_part(url, remote, CURLUPART_QUERY);
        curl_url_get(url, CURLUPART_URL, &text, 0);
    }
    sb_buf_puts(out, text ? text : own);
    curl_free(text);
    curl_url_cleanup(url);
    curl_url_cleanup(remote);
}
