#include "store/sql/postgresql_connect.h"

#include "base/host.h"
#include "base/text.h"

/* The URL comes after them, so whatever it sets takes their place. */
static const char *const defaults[][2] = {
    {"fallback_application_name", "signalbox"},
    {"target_session_attrs", "read-write"},
    {"connect_timeout", "5"},
    {"tcp_user_timeout", "15000"},
    {"keepalives_idle", "5"},
    {"keepalives_interval", "5"},
    {"keepalives_count", "2"},
};

/* libpq quotes what it cannot parse, and takes the end of a password with a bare '@' or '/' for
 * a host or a database, which it goes on to name in its errors. */
static enum sb_status parse_url(const char *url, PQconninfoOption **out, struct sb_error *err)
{
    const char *rest = strstr(url, "://");

    if (!rest)
        return sb_fail(err, SB_INVALID, "the database URL must start with postgresql://");
    rest += strlen("://");
    if (rest[strcspn(rest, "@/")] == '@')
        rest = strchr(rest, '@') + 1;
    if (rest[strcspn(rest, "@?")] == '@')
        return sb_fail(err, SB_INVALID,
                       "the database URL has a stray '@'; in a name or a password, write '@' as "
                       "%%40 and '/' as %%2F");

    char *message = NULL;

    *out = PQconninfoParse(url, &message);
    if (*out)
        return SB_OK;
    SB_ASSERT(message);

    struct sb_bytes cause = sb_text_trim((struct sb_bytes){message, strcspn(message, ":\"")});
    sb_error_set(err, SB_INVALID, "the database URL is malformed: %.*s", (int)cause.len,
                 cause.data);
    PQfreemem(message);
    return SB_INVALID;
}

/* NULL if it is not set. */
static const char *option(const PQconninfoOption *options, const char *keyword)
{
    for (; options && options->keyword; options++)
        if (strcmp(options->keyword, keyword) == 0)
            return options->val;
    return NULL;
}

/* An entry that is empty, or starts with '/' or '@', stands for a Unix socket. */
static bool are_local(const char *hosts)
{
    struct sb_bytes rest = sb_bytes_of(hosts ? hosts : ""), host;

    while (sb_text_split(&rest, ',', &host))
        if (host.len && host.data[0] != '/' && host.data[0] != '@' && !sb_host_is_loopback(host))
            return false;
    return true;
}

/* What the URL leaves out, libpq takes from a service's file and then from the environment. Only
 * libpq reads that file, so a service may be anywhere. */
static bool may_be_remote(const PQconninfoOption *given)
{
    static const char *const keywords[] = {"host", "hostaddr"};
    PQconninfoOption *inherited = PQconndefaults();
    bool remote = option(given, "service") != NULL;

    SB_ASSERT(inherited);
    for (size_t i = 0; i < SB_COUNT(keywords); i++) {
        const char *hosts = option(given, keywords[i]);

        remote |= !are_local(hosts && hosts[0] ? hosts : option(inherited, keywords[i]));
    }
    PQconninfoFree(inherited);
    return remote;
}

static PGconn *connect_with(const char *url, bool verify)
{
    const char *keys[SB_COUNT(defaults) + 3] = {0}, *values[SB_COUNT(defaults) + 3] = {0};
    size_t count = 0;

    for (; count < SB_COUNT(defaults); count++) {
        keys[count] = defaults[count][0];
        values[count] = defaults[count][1];
    }
    keys[count] = "dbname";
    values[count++] = url;
    keys[count] = "sslmode";
    values[count] = verify ? "verify-full" : NULL;
    return PQconnectdbParams(keys, values, true);
}

/* libpq gives a line for each host that it tried, and indents its guesses at the cause. */
static enum sb_status unreachable(const PGconn *conn, bool verify, struct sb_error *err)
{
    const char *message = PQerrorMessage(conn);
    struct sb_bytes rest = sb_bytes_of(message), line;
    struct sb_buf causes = {0};

    while (sb_text_split(&rest, '\n', &line))
        if (line.len && line.data[0] != '\t')
            sb_buf_printf(&causes, "%s%.*s", causes.len ? "; " : "", (int)line.len, line.data);
    if (verify && (strstr(message, "SSL") || strstr(message, "certificate")))
        sb_error_set(err, SB_UNAVAILABLE,
                     "cannot connect to PostgreSQL, which is verified beyond loopback (give its "
                     "authority in the URL as sslrootcert=FILE, or give an sslmode): %s",
                     sb_buf_text(&causes));
    else
        sb_error_set(err, SB_UNAVAILABLE, "cannot connect to PostgreSQL: %s", sb_buf_text(&causes));
    sb_buf_free(&causes);
    return SB_UNAVAILABLE;
}

enum sb_status sb_postgresql_connect(const char *url, PGconn **out, struct sb_error *err)
{
    PQconninfoOption *given = NULL;

    SB_TRY(parse_url(url, &given, err));

    const char *mode = option(given, "sslmode");
    bool verify = !(mode && mode[0]) && may_be_remote(given);
    PQconninfoFree(given);

    PGconn *conn = connect_with(url, verify);
    if (PQstatus(conn) == CONNECTION_OK) {
        *out = conn;
        return SB_OK;
    }

    enum sb_status status = unreachable(conn, verify, err);
    PQfinish(conn);
    return status;
}
