/* filter_check.c - refuses a new condition that parses, but cannot mean what its writer meant.
 *
 * Nothing here changes what a condition matches, since every node of a tree must agree on that.
 * Each error gives a condition to write instead.
 */
#include <arpa/inet.h>
#include <ctype.h>
#include <stdlib.h>

#include "base/text.h"
#include "base/units.h"
#include "routing/match/filter_terms.h"
#include "routing/match/path.h"
#include "routing/priority.h"

enum { OCTET = 8, V4_BITS = 32, V6_BITS = 128, SEVERITY_MAX = 7, ATTRIBUTE_NAME_MAX = 20 };

/* Addresses. */

struct range {
    int family;
    unsigned char bytes[sizeof(struct in6_addr)];
    uint64_t bits;
};

/* An address, with "/BITS" or without. */
static bool parse_range(const char *text, struct range *out)
{
    const char *slash = strchr(text, '/');
    char address[INET6_ADDRSTRLEN];
    struct sb_error ignored;

    out->family = strchr(text, ':') ? AF_INET6 : AF_INET;
    out->bits = out->family == AF_INET ? V4_BITS : V6_BITS;
    return sb_text_copy(address, sizeof address, (struct sb_bytes){text, strcspn(text, "/")}) &&
           inet_pton(out->family, address, out->bytes) == 1 &&
           (!slash || sb_count_parse(slash + 1, 0, out->bits, &out->bits, &ignored) == SB_OK);
}

/* 16 to 31 is "(1[6-9]|2[0-9]|3[0-1])". */
static void write_numbers(struct sb_buf *pattern, unsigned low, unsigned high)
{
    for (unsigned tens = low / 10; tens <= high / 10; tens++) {
        sb_buf_putc(pattern, tens == low / 10 ? '(' : '|');
        if (tens)
            sb_buf_printf(pattern, "%u", tens);
        sb_buf_printf(pattern, "[%u-%u]", SB_MAX(low, tens * 10) % 10,
                      SB_MIN(high, tens * 10 + 9) % 10);
    }
    sb_buf_putc(pattern, ')');
}

static void write_v4_pattern(struct sb_buf *pattern, const struct range *range)
{
    sb_buf_puts(pattern, range->bits ? "^" : "^[0-9]+\\.");
    for (unsigned bit = 0; bit < range->bits; bit += OCTET) {
        unsigned free_bits = range->bits - bit < OCTET ? 0xffU >> (range->bits - bit) : 0;
        unsigned low = range->bytes[bit / OCTET] & ~free_bits;

        if (free_bits)
            write_numbers(pattern, low, low | free_bits);
        else
            sb_buf_printf(pattern, "%u", low);
        sb_buf_puts(pattern, bit + OCTET < V4_BITS ? "\\." : "$");
    }
}

static enum sb_status refuse_range(const struct sb_filter_term *term, const struct range *range,
                                   struct sb_error *err)
{
    const char *test = term->field == SENDER ? "sender ~" : "~";
    const char *otherwise = term->field == SENDER ? "" : ". To mean this text, put it in quotes";
    struct sb_buf pattern = {0};

    if (range->family == AF_INET6)
        return sb_fail(err, SB_INVALID,
                       "%s is a range, but an address is compared as text; write a pattern for "
                       "its start, as %s '^2001:db8:' is for 2001:db8::/32%s",
                       term->value, test, otherwise);
    write_v4_pattern(&pattern, range);
    sb_error_set(err, SB_INVALID,
                 "%s is a range, but an address is compared as text; for any address in it, write "
                 "%s '%s'%s",
                 term->value, test, sb_buf_text(&pattern), otherwise);
    sb_buf_free(&pattern);
    return SB_INVALID;
}

/* Values. */

static enum sb_status refuse_wildcard(const struct sb_filter_term *term, struct sb_error *err)
{
    struct sb_buf pattern = {0};
    bool is_free_text = term->field >= TEXT;

    sb_buf_puts(&pattern, term->form == CONTAINS ? "" : "^");
    for (const char *at = term->value; *at; at++) {
        if (*at == '*' || *at == '\'' || strchr(".+?|^$\\()[]{}", *at))
            sb_buf_putc(&pattern, *at == '*' ? '.' : *at == '\'' ? '\'' : '\\');
        sb_buf_putc(&pattern, *at);
    }
    sb_buf_puts(&pattern, term->form == CONTAINS ? "" : "$");
    sb_error_set(err, SB_INVALID, "* is no wildcard in \"%.80s\"; write ~ '%.240s'%s", term->value,
                 sb_buf_text(&pattern), is_free_text ? ". To mean a star, put it in quotes" : "");
    sb_buf_free(&pattern);
    return SB_INVALID;
}

static enum sb_status check_sender(const struct sb_filter_term *term, struct sb_error *err)
{
    static const unsigned char mapped[12] = {[10] = 0xff, [11] = 0xff};
    const char *value = term->value;
    char recorded[INET6_ADDRSTRLEN];
    struct range range;

    /* The node's own events have an empty sender. */
    if (!value[0] || (term->form == CONTAINS && !value[strspn(value, "0123456789abcdef.:")]))
        return SB_OK;
    if (!parse_range(value, &range))
        return sb_fail(
            err, SB_INVALID,
            "sender is one address with no port, such as 192.0.2.7, and never "
            "\"%.80s\"; for a host's name test attr.host, and join several tests with or",
            value);
    if (range.family == AF_INET6 && memcmp(range.bytes, mapped, sizeof mapped) == 0)
        inet_ntop(AF_INET, range.bytes + sizeof mapped, recorded, sizeof recorded);
    else
        inet_ntop(range.family, range.bytes, recorded, sizeof recorded);
    if (strcmp(value, recorded) != 0)
        return sb_fail(err, SB_INVALID, "the sender %s is recorded as %s, so write that", value,
                       recorded);
    return SB_OK;
}

static enum sb_status check_name(const struct sb_filter_term *term, struct sb_error *err)
{
    const char *field = term->field == PUBLISHER ? "publisher" : "origin";
    const char *what = term->field == PUBLISHER ? "principal" : "node";

    if (term->form == IS_TEXT && sb_name_check(what, term->value, err) != SB_OK)
        return sb_fail(err, SB_INVALID,
                       "%s is the name of one %s, and never \"%.80s\"; for several, write "
                       "%s = A or %s = B",
                       field, what, term->value, field, field);
    return SB_OK;
}

static enum sb_status check_rank(const struct sb_filter_term *term, struct sb_error *err)
{
    int most = term->field == PRIORITY ? SB_HIGH : SEVERITY_MAX;

    for (int rank = 0; rank <= most; rank++)
        if (sb_number_relates(rank, term->relation, term->number))
            return SB_OK;
    return sb_fail(err, SB_INVALID, "no %s is %s %s; write %s %s",
                   term->field == PRIORITY ? "priority" : "severity",
                   term->relation == SB_LESS ? "below" : "above", term->value,
                   term->relation == SB_LESS ? "<=" : ">=", term->value);
}

enum sb_status sb_filter_check_attribute(struct sb_bytes name, struct sb_error *err)
{
    static const char *const fields[] = {"priority", "publisher", "sender"};
    static const char *const renamed[] = {"id",   "source", "type",           "subject",
                                          "time", "tier",   "datacontenttype"};
    char kept[ATTRIBUTE_NAME_MAX + 1] = "";
    int width = (int)SB_MIN(name.len, 80);
    size_t len = 0;

    if (name.len && name.data[0] == '_') /* The node's own. */
        return SB_OK;
    for (size_t i = 0; i < name.len && len < ATTRIBUTE_NAME_MAX; i++)
        if (isalnum((unsigned char)name.data[i]))
            kept[len++] = (char)tolower((unsigned char)name.data[i]);
    for (size_t i = 0; i < SB_COUNT(fields); i++)
        if (strcmp(kept, fields[i]) == 0)
            return sb_fail(err, SB_INVALID,
                           "no event has attr.%.*s; write %s, or for a CloudEvent's own, attr.ce%s",
                           width, name.data, kept, kept);

    bool is_renamed = isdigit((unsigned char)kept[0]);
    for (size_t i = 0; i < SB_COUNT(renamed); i++)
        is_renamed |= strcmp(kept, renamed[i]) == 0;
    if (is_renamed)
        return sb_fail(err, SB_INVALID, "no event has attr.%.*s; a CloudEvent's is attr.ce%.18s",
                       width, name.data, kept);
    if (!sb_text_equals(name, kept) || len == 0)
        return sb_fail(err, SB_INVALID,
                       "no event has attr.%.*s, since a name is up to %d lower-case letters and "
                       "digits; write attr.%s",
                       width, name.data, ATTRIBUTE_NAME_MAX, len ? kept : "NAME");
    return SB_OK;
}

static enum sb_status check_test(const struct sb_filter_term *term, struct sb_error *err)
{
    struct range range;

    if (term->field == PRIORITY || term->field == SEVERITY)
        return check_rank(term, err);
    if (term->field == ATTR)
        SB_TRY(sb_filter_check_attribute(sb_bytes_of(term->keys[0].name), err));
    if (term->form != IS_TEXT && term->form != CONTAINS && term->form != MATCHES)
        return SB_OK;

    /* A payload or an attribute may hold any text, and quotes say that this is meant. */
    if (term->field >= TEXT && term->quoted)
        return SB_OK;
    if (strchr(term->value, '/') && parse_range(term->value, &range) && term->field != PATH &&
        term->field != TEXT)
        return refuse_range(term, &range, err);
    if (term->form == MATCHES)
        return SB_OK;
    if (strchr(term->value, '*'))
        return refuse_wildcard(term, err);
    if (term->field == SENDER)
        return check_sender(term, err);
    return term->field == PUBLISHER || term->field == ORIGIN ? check_name(term, err) : SB_OK;
}

enum sb_status sb_filter_term_check(const struct sb_filter_term *term, struct sb_error *err)
{
    if (!term || term->form == XPATH)
        return SB_OK;
    for (size_t i = 0; i < term->part_count; i++)
        SB_TRY(sb_filter_term_check(term->parts[i], err));
    return term->form == ALL || term->form == ANY ? SB_OK : check_test(term, err);
}

enum sb_prediction sb_filter_term_predict_topic(const struct sb_filter_term *term,
                                                const char *topic)
{
    enum sb_prediction all = term->form == ALL ? SB_YES : SB_NO;

    if (term->form != ALL && term->form != ANY &&
        (term->form != IS_UNDER || sb_expression_covers(term->expression, topic)))
        return SB_MAYBE;
    for (size_t i = 0; i < term->part_count; i++) {
        enum sb_prediction part = sb_filter_term_predict_topic(term->parts[i], topic);

        all = term->form == ALL ? SB_MIN(all, part) : SB_MAX(all, part);
    }
    return term->negated ? SB_YES - all : all;
}
