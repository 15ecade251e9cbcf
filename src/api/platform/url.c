#include "api/platform/url.h"

#include <curl/curl.h>
#include <strings.h>

#include "base/alloc.h"
#include "base/text.h"
#include "routing/model/options.h"

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define SEPARATORS ",;| \t\n"

static bool starts_with(const char *text, const char *prefix)
{
    return strncasecmp(text, prefix, strlen(prefix)) == 0;
}

static bool starts_with_scheme(const char *text)
{
    size_t len = strspn(text, LETTERS DIGITS "+-.");

    return (len && starts_with(text + len, "://")) || starts_with(text, SB_ARCHIVE);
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

static enum sb_status check_single(const char *url, struct sb_error *err)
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
    if (!starts_with(url, "http://") && !starts_with(url, "https://"))
        return sb_fail(err, SB_INVALID, "the URL must start with http:// or https://");
    SB_TRY(check_single(url, err));

    /* libcurl would take the start of the path for the host, as in "http://$UNSET/events". */
    if (starts_with(strchr(url, ':'), ":///"))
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

bool sb_url_is_secure(const char *url)
{
    return starts_with(url, "https:");
}

/* A password or a path may hold a comma too. */
static bool ends_url(const char *start, const char *at)
{
    const char *next = at + (*at == ',');

    if (*at != ',')
        return *at == '\0';
    next += strspn(next, " \t,");

    const char *host = strstr(start, "://");
    bool in_path = host && memchr(host + 3, '/', (size_t)SB_MAX(at - host - 3, 0));
    bool in_password = !in_path && next[strcspn(next, "@/")] == '@';

    return !*next || starts_with(next, "http://") || starts_with(next, "https://") ||
           !(in_path || in_password);
}

enum sb_status sb_url_read_node(const char *text, struct sb_strings *urls, struct sb_error *err)
{
    struct sb_strings earlier = *urls;

    *urls = (struct sb_strings){0};
    for (const char *at = text, *start = text; start; at++) {
        if (!ends_url(start, at))
            continue;

        struct sb_bytes url = sb_text_trim((struct sb_bytes){start, (size_t)(at - start)});
        while (url.len && url.data[url.len - 1] == '/')
            url.len--;
        if (url.len || urls->count == 0)
            SB_PUSH(urls->items, urls->count, sb_strndup(url.data, url.len));
        start = *at ? at + 1 : NULL;
    }
    for (size_t i = 0; i < earlier.count; i++)
        sb_strings_add(urls, earlier.items[i]);
    sb_strings_free(&earlier);

    if (urls->count > SB_NODE_URLS_MAX)
        return sb_fail(err, SB_INVALID, "a node may have at most %d URLs", SB_NODE_URLS_MAX);
    for (size_t i = 0; i < urls->count; i++) {
        if (strlen(urls->items[i]) > SB_URL_MAX)
            return sb_fail(err, SB_INVALID, "the URL is longer than %d bytes", SB_URL_MAX);
        SB_TRY(sb_url_check(urls->items[i], err));
        if (sb_url_is_secure(urls->items[i]) != sb_url_is_secure(urls->items[0]))
            return sb_fail(err, SB_INVALID, "a node's URLs must all be https://, or all http://");
    }
    return SB_OK;
}

/* libcurl takes these, but the request would not be the one that was meant. */
static enum sb_status check_literal(const char *url, struct sb_error *err)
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

/* For a URL that has a scheme of its own. */
static enum sb_status check_host(const char *url, struct sb_error *err)
{
    struct sb_buf web = {0};

    sb_buf_printf(&web, "http%s", strchr(url, ':'));

    enum sb_status status = sb_url_check(sb_buf_text(&web), err);
    sb_buf_free(&web);
    return status == SB_OK ? check_literal(url, err) : status;
}

static enum sb_status check_syslog(const char *url, struct sb_error *err)
{
    const char *host = url + strlen("tcp://"), *colon = strrchr(host, ':');

    if (!colon || strchr(colon, ']') || strpbrk(host, "@?#") || sb_url_path(url).len)
        return sb_fail(err, SB_INVALID,
                       "a syslog receiver is tcp://HOST:PORT or tls://HOST:PORT, with no more");
    return check_host(url, err);
}

enum sb_status sb_url_check_destination(const char *url, struct sb_error *err)
{
    enum sb_way way = sb_way_of(url);

    SB_TRY(check_single(url, err));
    if (way == SB_WAY_ARCHIVE || strcmp(url, SB_PULL) == 0)
        return SB_OK;
    if (way == SB_WAY_SYSLOG)
        return check_syslog(url, err);
    if (!starts_with(url, "http://") && !starts_with(url, "https://"))
        return sb_fail(err, SB_INVALID,
                       "the URL must start with http:// or https://; or with tcp:// or tls://, for "
                       "syslog; or be archive:NAME, or pull");
    SB_TRY(sb_url_check(url, err));
    return check_literal(url, err);
}

enum sb_status sb_url_check_proxy(const char *url, struct sb_error *err)
{
    if (!starts_with(url, "http://") && !starts_with(url, "https://") &&
        !starts_with(url, "socks5h://"))
        return sb_fail(err, SB_INVALID,
                       "proxy: it must start with http://, https:// or socks5h://");
    return check_host(url, err) == SB_OK ? SB_OK : sb_error_wrap(err, "proxy");
}

enum sb_status sb_url_check_producer(const char *url, struct sb_error *err)
{
    SB_TRY(sb_url_check(url, err));
    SB_TRY(check_literal(url, err));

    const char *host = strchr(url, ':') + strlen("://");
    if (memchr(host, '@', strcspn(host, "/?#")))
        return sb_fail(err, SB_INVALID, "give the username and the password apart from the URL");
    return SB_OK;
}
