#include "routing/model/options.h"

#include <stdlib.h>
#include <strings.h>

#include "base/alloc.h"
#include "base/text.h"

#define SIGNING_PREFIX "whsec_"

enum { SECONDS_MAX = 600, WORDS_MAX = 2048, FILE_MAX = 256 * 1024, TEMPLATE_MAX = 64 * 1024 };
#define YEAR (UINT64_C(365) * 86400)

const char *const sb_compression_names[] = {"default", "none", "gzip", "zstd", NULL};
const char *const sb_syslog_framing_names[] = {"count", "newline", NULL};

enum kind { COUNT, DURATION, SIZE, CHOICE, WORDS, FIELDS, PEM, SECRET, JSON };

/* The destinations that an option is for. */
struct audience {
    unsigned ways, formats; /* A bit for each. With no format, any. */
    const char *words;
};

#define BIT(value) (1U << (value))
static const struct audience pushed = {BIT(SB_WAY_HTTP) | BIT(SB_WAY_SYSLOG) | BIT(SB_WAY_ARCHIVE),
                                       0, "a subscription that is not pulled"},
                             dialled = {BIT(SB_WAY_HTTP) | BIT(SB_WAY_SYSLOG), 0,
                                        "HTTP and syslog"},
                             packed = {BIT(SB_WAY_HTTP) | BIT(SB_WAY_ARCHIVE), 0,
                                       "HTTP and archives"},
                             posted = {BIT(SB_WAY_HTTP), 0, "HTTP"},
                             logged = {BIT(SB_WAY_SYSLOG), 0, "syslog"},
                             archived = {BIT(SB_WAY_ARCHIVE), 0, "archives"};
static const struct audience templated = {BIT(SB_WAY_HTTP), BIT(SB_FORMAT_TEMPLATE),
                                          "the format template"},
                             splunk = {BIT(SB_WAY_HTTP), BIT(SB_FORMAT_SPLUNK),
                                       "the format splunk"},
                             indexed = {BIT(SB_WAY_HTTP),
                                        BIT(SB_FORMAT_SPLUNK) | BIT(SB_FORMAT_OPENSEARCH),
                                        "the formats splunk and opensearch"},
                             batched = {BIT(SB_WAY_HTTP),
                                        ~(BIT(SB_FORMAT_RAW) | BIT(SB_FORMAT_TEMPLATE)),
                                        "HTTP, in a format that batches"};

static const struct row {
    const char *name;
    enum kind kind;
    const struct audience *audience;
    uint64_t least, most; /* Of a number; or of a text, its bytes. */
    const char *const *choices;
} rows[SB_OPTIONS] = {
    [SB_OPT_MAX_AGE] = {"max-age", DURATION, &pushed, .least = 1, .most = 100 * YEAR},
    [SB_OPT_CONCURRENCY] = {"concurrency", COUNT, &posted, .least = 1, .most = SB_CONCURRENCY_MAX},
    [SB_OPT_MIX_TOPICS] = {"mix-topics", COUNT, &batched, .least = 1, .most = SB_MIX_MAX},
    [SB_OPT_TIMEOUT] = {"timeout", DURATION, &dialled, .least = 1, .most = SECONDS_MAX},
    [SB_OPT_CONNECT_TIMEOUT] = {"connect-timeout", DURATION, &dialled, .least = 1,
                                .most = SECONDS_MAX},
    [SB_OPT_COMPRESSION] = {"compression", CHOICE, &packed, .choices = sb_compression_names},
    [SB_OPT_PROXY] = {"proxy", WORDS, &dialled, .most = SB_URL_MAX},
    [SB_OPT_CA] = {"ca", PEM, &dialled, .most = FILE_MAX},
    [SB_OPT_CERT] = {"cert", PEM, &dialled, .most = FILE_MAX},
    [SB_OPT_KEY] = {"key", PEM, &dialled, .most = FILE_MAX},
    [SB_OPT_SECRET] = {"secret", SECRET, &posted, .most = SB_HEADER_MAX},
    [SB_OPT_TEMPLATE] = {"template", JSON, &templated, .most = TEMPLATE_MAX},
    [SB_OPT_INDEX] = {"index", FIELDS, &indexed, .most = WORDS_MAX},
    [SB_OPT_SOURCETYPE] = {"sourcetype", FIELDS, &splunk, .most = WORDS_MAX},
    [SB_OPT_SOURCE] = {"source", FIELDS, &splunk, .most = WORDS_MAX},
    [SB_OPT_HOST] = {"host", FIELDS, &splunk, .most = WORDS_MAX},
    [SB_OPT_TIME] = {"time", FIELDS, &indexed, .most = WORDS_MAX},
    [SB_OPT_FRAMING] = {"framing", CHOICE, &logged, .choices = sb_syslog_framing_names},
    [SB_OPT_MAX_SIZE] = {"max-size", SIZE, &logged, .least = SB_KIB, .most = 8 * SB_MIB},
    [SB_OPT_ROTATE_SIZE] = {"rotate-size", SIZE, &archived, .least = SB_KIB, .most = SB_GIB},
    [SB_OPT_ROTATE_AGE] = {"rotate-age", DURATION, &archived, .least = 1, .most = YEAR},
};

struct value {
    char *text;
    uint64_t number;
    struct sb_template *template;
};

struct sb_options {
    atomic_uint refs;
    struct value values[SB_OPTIONS];
    char *credential;
    struct sb_strings signing_keys;
};

static bool has_prefix(const char *text, const char *prefix)
{
    return strncasecmp(text, prefix, strlen(prefix)) == 0;
}

enum sb_way sb_way_of(const char *url)
{
    if (has_prefix(url, "tcp://") || has_prefix(url, "tls://"))
        return SB_WAY_SYSLOG;
    if (has_prefix(url, SB_ARCHIVE))
        return SB_WAY_ARCHIVE;
    return has_prefix(url, SB_PULL) ? SB_WAY_PULL : SB_WAY_HTTP;
}

bool sb_url_is_secured(const char *url)
{
    return has_prefix(url, "https://") || has_prefix(url, "tls://");
}

struct sb_bytes sb_url_path(const char *url)
{
    const char *slashes = strstr(url, "://"), *host = slashes ? slashes + strlen("://") : url;
    struct sb_bytes path = {host + strcspn(host, "/?#"), 0};

    for (path.len = strcspn(path.data, "?#"); path.len && path.data[path.len - 1] == '/';)
        path.len--;
    return path;
}

const char *sb_option_name(enum sb_option option)
{
    return rows[option].name;
}

bool sb_option_is_file(enum sb_option option)
{
    return rows[option].kind >= PEM;
}

static enum sb_status read_secret_line(struct sb_options *options, const char *line,
                                       struct sb_error *err)
{
    for (struct sb_bytes rest = sb_bytes_of(line); rest.len;) {
        size_t len = sb_printable_length(rest);

        if (len == 0)
            return sb_fail(err, SB_INVALID, "it holds a control character");
        rest = (struct sb_bytes){rest.data + len, rest.len - len};
    }
    if (!has_prefix(line, SIGNING_PREFIX)) {
        if (options->credential)
            return sb_fail(err, SB_INVALID,
                           "it has several lines that do not start with " SIGNING_PREFIX);
        options->credential = sb_strdup(line);
        return SB_OK;
    }

    struct sb_buf key = {0};
    bool sound = sb_text_unbase64(&key, sb_bytes_of(line + strlen(SIGNING_PREFIX))) && key.len;
    sb_buf_free(&key);
    if (!sound)
        return sb_fail(err, SB_INVALID, "what follows " SIGNING_PREFIX " is not base64");
    if (options->signing_keys.count == SB_SIGNING_KEYS_MAX)
        return sb_fail(err, SB_INVALID, "it has more than %d keys", SB_SIGNING_KEYS_MAX);
    sb_strings_add(&options->signing_keys, line + strlen(SIGNING_PREFIX));
    return SB_OK;
}

static enum sb_status read_secret(struct sb_options *options, const char *text,
                                  struct sb_error *err)
{
    struct sb_strings lines = {0};
    enum sb_status status = SB_OK;

    sb_strings_split(&lines, text, '\n');
    for (size_t i = 0; i < lines.count && status == SB_OK; i++)
        status = read_secret_line(options, lines.items[i], err);
    sb_strings_free(&lines);
    return status;
}

static enum sb_status read_amount(const struct row *row, struct value *value, struct sb_error *err)
{
    char *(*format)(uint64_t, char *) = row->kind == SIZE ? sb_size_format : sb_duration_format;
    char least[SB_UNIT_TEXT], most[SB_UNIT_TEXT];

    SB_TRY(
        (row->kind == SIZE ? sb_size_parse : sb_duration_parse)(value->text, &value->number, err));
    if (value->number < row->least || value->number > row->most)
        return sb_fail(err, SB_INVALID, "it must be from %s to %s", format(row->least, least),
                       format(row->most, most));
    return SB_OK;
}

static enum sb_status read_value(struct sb_options *options, enum sb_option option,
                                 struct sb_error *err)
{
    const struct row *row = &rows[option];
    struct value *value = &options->values[option];
    int choice = 0;

    if (row->kind >= WORDS && strlen(value->text) > row->most)
        return sb_fail(err, SB_INVALID, "it is longer than %u bytes", (unsigned)row->most);
    switch (row->kind) {
    case COUNT:
        return sb_count_parse(value->text, row->least, row->most, &value->number, err);
    case DURATION:
    case SIZE:
        return read_amount(row, value, err);
    case CHOICE:
        SB_TRY(sb_text_choose("value", value->text, row->choices, &choice, err));
        value->number = (uint64_t)choice;
        return SB_OK;
    case FIELDS:
    case JSON:
        SB_TRY(sb_template_compile(value->text, row->kind == JSON, &value->template, err));
        if (row->kind == FIELDS && sb_template_uses(value->template, SB_FIELD_SECRET))
            return sb_fail(err, SB_INVALID, "only a template may hold {{secret}}");
        return SB_OK;
    case SECRET:
        return read_secret(options, value->text, err);
    default:
        return SB_OK;
    }
}

bool sb_option_amounts_equal(enum sb_option option, const char *a, const char *b)
{
    struct sb_options left = {0}, right = {0};
    struct sb_error ignored;

    left.values[option].text = (char *)a;
    right.values[option].text = (char *)b;
    return rows[option].kind <= CHOICE && read_value(&left, option, &ignored) == SB_OK &&
           read_value(&right, option, &ignored) == SB_OK &&
           left.values[option].number == right.values[option].number;
}

static enum sb_status find_option(const char *name, int *option, struct sb_error *err)
{
    const char *names[SB_OPTIONS + 1] = {0};

    for (int i = 0; i < SB_OPTIONS; i++)
        names[i] = rows[i].name;
    return sb_text_choose("option", name, names, option, err);
}

enum sb_status sb_options_edit(const struct sb_options **options, const struct sb_strings *names,
                               const struct sb_strings *values, struct sb_error *err)
{
    const char *texts[SB_OPTIONS];
    int option = 0;

    if (names->count == 0)
        return SB_OK;
    for (int i = 0; i < SB_OPTIONS; i++)
        texts[i] = sb_option_text(*options, i);
    for (size_t i = 0; i < names->count; i++) {
        SB_TRY(find_option(names->items[i], &option, err));
        texts[option] = values->items[i];
    }

    struct sb_options *edited = SB_NEW(struct sb_options);
    atomic_init(&edited->refs, 1);
    for (int i = 0; i < SB_OPTIONS; i++) {
        struct sb_bytes text = sb_text_trim(sb_bytes_of(texts[i] ? texts[i] : ""));

        if (text.len == 0)
            continue;

        /* A file keeps its blank lines, so that a mistake's line is the file's. */
        edited->values[i].text =
            sb_option_is_file(i) ? sb_strdup(texts[i]) : sb_strndup(text.data, text.len);
        if (read_value(edited, i, err) != SB_OK) {
            sb_options_unref(edited);
            sb_error_blame(err, "Option/%s", rows[i].name);
            return sb_error_wrap(err, "%s", rows[i].name);
        }
    }
    sb_options_unref(*options);
    *options = edited;
    return SB_OK;
}

const struct sb_options *sb_options_ref(const struct sb_options *options)
{
    if (options)
        sb_ref_take(&((struct sb_options *)options)->refs);
    return options;
}

void sb_options_unref(const struct sb_options *options)
{
    struct sb_options *held = (struct sb_options *)options;

    if (!held || !sb_ref_drop(&held->refs))
        return;
    for (int i = 0; i < SB_OPTIONS; i++) {
        free(held->values[i].text);
        sb_template_free(held->values[i].template);
    }
    free(held->credential);
    sb_strings_free(&held->signing_keys);
    free(held);
}

const char *sb_option_text(const struct sb_options *options, enum sb_option option)
{
    return options ? options->values[option].text : NULL;
}

uint64_t sb_option_number(const struct sb_options *options, enum sb_option option)
{
    return options ? options->values[option].number : 0;
}

const struct sb_template *sb_option_template(const struct sb_options *options,
                                             enum sb_option option)
{
    return options ? options->values[option].template : NULL;
}

const char *sb_options_credential(const struct sb_options *options)
{
    return options ? options->credential : NULL;
}

const struct sb_strings *sb_options_signing_keys(const struct sb_options *options)
{
    static const struct sb_strings none;

    return options ? &options->signing_keys : &none;
}

static bool is_for(const struct audience *audience, enum sb_way way, enum sb_format_kind format)
{
    return (audience->ways & BIT(way)) && (!audience->formats || (audience->formats & BIT(format)));
}

unsigned sb_mix(const struct sb_subscription *subscription)
{
    uint64_t chosen = sb_option_number(subscription->options, SB_OPT_MIX_TOPICS);

    if (!sb_expression_is_open(subscription->expression) &&
        !sb_expression_topic(subscription->expression, 1))
        return 1;
    if (chosen)
        return (unsigned)chosen;
    return !subscription->unwrapped &&
                   is_for(&batched, sb_way_of(subscription->url), subscription->format)
               ? SB_MIX_DEFAULT
               : 1;
}

enum sb_status sb_options_suit(const struct sb_options *options, enum sb_way way,
                               enum sb_format_kind format, struct sb_error *err)
{
    for (int i = 0; i < SB_OPTIONS; i++) {
        const struct audience *audience = rows[i].audience;

        if (sb_option_text(options, i) && !is_for(audience, way, format)) {
            sb_error_set(err, SB_INVALID, "%s is only for %s; --%s%s '' takes it away",
                         rows[i].name, audience->words, rows[i].name,
                         sb_option_is_file(i) ? "-file" : "");
            return sb_error_blame(err, "Option/%s", rows[i].name);
        }
    }
    return SB_OK;
}
