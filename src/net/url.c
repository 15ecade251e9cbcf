#include "net/url.h"

#include <curl/curl.h>
#include <strings.h>

#include "base/ascii.h"
#include "routing/model/outputs.h"

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define SEPARATORS ",;| \t\n"

static bool starts_with_scheme(const char *text)
{
    const struct sb_transport_info *transport = sb_transport_info_of(text);
    size_t len = strspn(text, LETTERS DIGITS "+-.");

    return (len && sb_starts_with_any_case(text + len, "://")) ||
           (transport && !transport->is_pulled);
}

/* "HOST:PORT". In a query it needs a path, because "?tags=env:prod,version:2" is one URL. */
static bool starts_with_address(const char *text, bool in_query)
{
    size_t host = *text == '[' ? strcspn(text, "]") : strspn(text, LETTERS DIGITS "-._");

    host += text[host] == ']';
    if (host == strspn(text, DIGITS) || text[host] != ':')
        return false;

    const char *port = text + host + 1, *end = port + strspn(port, DIGITS);
    return end > port && (*end == '/' || (!in_query && (!*end || strchr("?" SEPARATORS, *end))));
}

/* After a separator, and so not as a value in the query, as in "?next=https://example.org". */
static bool holds_second_url(const char *url)
{
    const char *query = url + strcspn(url, "?");

    for (const char *at = url; (at = strpbrk(at, SEPARATORS)); at++)
        if (starts_with_scheme(at + 1) || starts_with_address(at + 1, at > query))
            return true;
    return false;
}

enum sb_status sb_url_check_single(const char *url, struct sb_error *err)
{
    if (holds_second_url(url))
        return sb_fail(err, SB_INVALID,
                       "this holds two URLs, and only one can be given; for each receiver or "
                       "producer, make its own subscription, source or service. If a comma is part "
                       "of the URL, write it as %%2C");
    return SB_OK;
}

enum sb_status sb_url_check(const char *url, struct sb_error *err)
{
    if (!sb_starts_with_any_case(url, "http://") && !sb_starts_with_any_case(url, "https://"))
        return sb_fail(err, SB_INVALID, "the URL must start with http:// or https://");
    SB_TRY(sb_url_check_single(url, err));

    /* libcurl would take the start of the path for the host, as in "http://$UNSET/events". */
    if (sb_starts_with_any_case(strchr(url, ':'), ":///"))
        return sb_fail(err, SB_INVALID, "the URL has no host");

    /* And "http://host:$UNSET/" for the usual port. */
    const char *host = strchr(url, ':') + strlen("://");
    if (host[strcspn(host, "/?#") - 1] == ':')
        return sb_fail(err, SB_INVALID, "the URL has a ':' with no port after it");

    CURLU *parts = curl_url();
    SB_ASSERT(parts);

    CURLUcode code = curl_url_set(parts, CURLUPART_URL, url, 0);
    curl_url_cleanup(parts);
    if (code != CURLUE_OK)
        return sb_fail(err, SB_INVALID, "the URL is not valid: %s", curl_url_strerror(code));
    return SB_OK;
}

enum sb_status sb_url_check_literal(const char *url, struct sb_error *err)
{
    const char *host = strchr(url, ':') + strlen("://"), *end = host + strcspn(host, "/?#");

    if (strchr(url, '#'))
        return sb_fail(err, SB_INVALID,
                       "what follows '#' in a URL is never sent; remove it, or write '#' as %%23");
    if (strstr(url, "{{") || strstr(url, "${"))
        return sb_fail(err, SB_INVALID,
                       "{{fields}} and ${variables} are not filled in in a URL; write the value "
                       "itself, or '{' as %%7B");
    if (strncmp(end - strlen(":0"), ":0", strlen(":0")) == 0)
        return sb_fail(err, SB_INVALID, "nothing listens on port 0; give the real port");
    return SB_OK;
}

enum sb_status sb_url_check_anonymous(const char *url, struct sb_error *err)
{
    SB_TRY(sb_url_check(url, err));
    SB_TRY(sb_url_check_literal(url, err));

    const char *host = strchr(url, ':') + strlen("://");
    if (memchr(host, '@', strcspn(host, "/?#")))
        return sb_fail(err, SB_INVALID, "give the username and the password apart from the URL");
    return SB_OK;
}

enum sb_status sb_url_check_host(const char *url, struct sb_error *err)
{
    struct sb_buf web = {0};

    sb_buf_printf(&web, "http%s", strchr(url, ':'));

    enum sb_status status = sb_url_check(sb_buf_text(&web), err);
    sb_buf_free(&web);
    return status == SB_OK ? sb_url_check_literal(url, err) : status;
}

void sb_url_host(const char *url, struct sb_buf *out)
{
    CURLU *parsed = curl_url();
    char *host = NULL;

    if (curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK &&
        curl_url_get(parsed, CURLUPART_HOST, &host, 0) == CURLUE_OK) {
        const char *start = host + (host[0] == '[');

        sb_buf_add(out, start, strcspn(start, "]"));
    }
    curl_free(host);
    curl_url_cleanup(parsed);
}
