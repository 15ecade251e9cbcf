/* One reading checks the document and records it on a token buffer, which is then played.
 *
 * Each `take` is given where to start, and returns where it ended, or NULL to decline. The document
 * ends with '>', which stops every loop over names, spaces and digits.
 */
#include "content/xml/fast_parser.h"

#include <ctype.h>
#include <strings.h>

#include "base/ascii.h"
#include "base/limits.h"
#include "base/text.h"
#include "content/escape.h"
#include "content/xml/token_buffer.h"

enum { DEPTH_MAX = 64, BINDINGS_MAX = 64, ATTRIBUTES_MAX = 64 };

/* A token buffer is usually under twice as long as its document. */
#define INITIAL_TOKEN_BYTES_MAX SB_MIB
#define TOKEN_BUFFER_MAX (24 * SB_MIB)

const char sb_fast_parser_xml_uri[] = "http://www.w3.org/XML/1998/namespace";

struct element {
    size_t start; /* On the token buffer. */
    unsigned bindings_above;
};

struct reader {
    const char *end;
    unsigned most_depth, most_bindings, most_attributes;
    unsigned depth, binding_count, attribute_count;
    struct sb_buf tokens;
    struct sb_buf decoded; /* Text that is not as it is written. */

    /* These are set before they are used. */
    struct element open[DEPTH_MAX];
    struct sb_xml_token_binding bindings[BINDINGS_MAX];
    struct sb_xml_token_attribute attributes[ATTRIBUTES_MAX];
    struct sb_name_table names;
};

/* The step is to be filled in where it lies, since copying one that has just been made stalls. */
static inline struct sb_xml_token *record(struct reader *reader, enum sb_xml_token_kind kind,
                                          const char *at)
{
    struct sb_buf *tokens = &reader->tokens;

    if (tokens->cap - tokens->len <= sizeof(struct sb_xml_token))
        sb_buf_space(tokens, sizeof(struct sb_xml_token));

    struct sb_xml_token *token = sb_xml_token_at(tokens, tokens->len);
    tokens->len += sizeof *token;
    token->kind = kind;
    token->at = at;
    return token;
}

/* Text */

static bool is_space(char c)
{
    return c == ' ' || c == '\n' || c == '\t' || c == '\r';
}

static bool is_quote(char c)
{
    return c == '"' || c == '\'';
}

static const char *pass_space(const char *at)
{
    while (is_space(*at))
        at++;
    return at;
}

static inline const char *take(const struct reader *reader, const char *at, const char *text)
{
    size_t len = strlen(text);

    return (size_t)(reader->end - at) >= len && memcmp(at, text, len) == 0 ? at + len : NULL;
}

static const char *take_reference(const struct reader *reader, const char *at, char *meant)
{
    static const char *const entities[] = {"&&amp;", "<&lt;", ">&gt;", "\"&quot;", "'&apos;"};

    if (at[1] != '#') {
        const char *after = NULL;

        for (size_t i = 0; !after && i < SB_COUNT(entities); i++) {
            after = take(reader, at, entities[i] + 1);
            *meant = entities[i][0];
        }
        return after;
    }

    bool hex = at[2] == 'x';
    unsigned code = 0;

    at += strlen(hex ? "&#x" : "&#");
    for (int digit; code < 0x80 && (hex ? isxdigit : isdigit)(digit = (unsigned char)*at); at++)
        code = code * (hex ? 16 : 10) +
               (unsigned)(isdigit(digit) ? digit - '0' : tolower(digit) - 'a' + 10);
    *meant = (char)code;
    return code < 0x80 && (code >= ' ' || is_space(*meant)) ? take(reader, at, ";") : NULL;
}

/* Takes the characters that stand for themselves: in text if `quote` is 0, or else in a value. */
static const char *take_literal(const struct reader *reader, const char *at, char quote)
{
    for (size_t len = 0;; at += len) {
        at = sb_skip_ascii(at, reader->end, '<', '&', (char)(quote ? quote : ']'));
        if (at == reader->end)
            return NULL;
        if (*at == '<' || *at == '&' || *at == '\r' || (quote && (*at == quote || is_space(*at))))
            return at;
        len = sb_xml_character_length((struct sb_bytes){at, (size_t)(reader->end - at)});
        if (len == 0 || take(reader, at, "]]>"))
            return NULL;
    }
}

/* Takes a reference, or white space that is not literal. libxml2 counts a lone carriage return as a
 * line in some places and not in others, so that is declined. */
static const char *take_special(const struct reader *reader, const char *at, char quote,
                                char *meant)
{
    if (*at == '&')
        return take_reference(reader, at, meant);
    *meant = quote ? ' ' : '\n';
    return *at == '\n' || *at == '\t' ? at + 1 : take(reader, at, "\r\n");
}

static const char *take_decoded(struct reader *reader, const char *at, char quote,
                                struct sb_bytes *text)
{
    struct sb_buf *decoded = &reader->decoded;

    /* Decoding never lengthens, so only the first call here allocates, and nothing moves. */
    text->data = sb_buf_space(decoded, (size_t)(reader->end - at));
    for (const char *after; at && (after = take_literal(reader, at, quote));) {
        char meant = 0;

        sb_buf_add(decoded, at, (size_t)(after - at));
        text->len = (size_t)(decoded->data + decoded->len - text->data);
        if (*after == (quote ? quote : '<'))
            return after;
        at = take_special(reader, after, quote, &meant);
        sb_buf_putc(decoded, meant);
    }
    return NULL;
}

/* Takes text up to the next tag, or a value up to its quote, and sets *text to what it means. */
static inline const char *take_characters(struct reader *reader, const char *at, char quote,
                                          struct sb_bytes *text)
{
    const char *after = sb_skip_ascii(at, reader->end, '<', '&', (char)(quote ? quote : ']'));
    const char stop = (char)(quote ? quote : '<');

    if (after == reader->end || *after != stop)
        after = take_literal(reader, after, quote);
    if (!after)
        return NULL;
    *text = (struct sb_bytes){at, (size_t)(after - at)};
    return *after == stop ? after : take_decoded(reader, at, quote, text);
}

static const char *take_text(struct reader *reader, const char *at)
{
    struct sb_bytes text;

    at = take_characters(reader, at, 0, &text);
    if (at)
        record(reader, SB_XML_TOKEN_TEXT, text.data)->extent = (uint32_t)text.len;
    return at;
}

/* Takes a CDATA section, whose opening has been passed. */
static const char *take_cdata(struct reader *reader, const char *at)
{
    for (const char *piece = at;
         (at = sb_skip_ascii(at, reader->end, ']', ']', ']')) < reader->end;) {
        const char *after = take(reader, at, "]]>");
        size_t len = sb_xml_character_length(sb_bytes_between(at, reader->end));

        if (len == 0 || (*at == '\r' && !take(reader, at, "\r\n")))
            return NULL;
        if (after || *at == '\r') {
            record(reader, SB_XML_TOKEN_TEXT, piece)->extent = (uint32_t)(at - piece);
            piece = at + 1;
        }
        if (after)
            return after;
        at += len;
    }
    return NULL;
}

/* Namespaces */

/* Sets *uri, to NULL for none. False if there is a prefix, and it is not bound. */
static bool resolve(const struct reader *reader, const char *prefix, const char **uri)
{
    *uri = NULL;
    for (unsigned i = reader->binding_count; i--;) {
        if (reader->bindings[i].prefix == prefix) {
            *uri = reader->bindings[i].uri[0] ? reader->bindings[i].uri : NULL;
            return true;
        }
    }
    return !prefix;
}

static bool bind(struct reader *reader, const char *prefix, struct sb_bytes value)
{
    const struct sb_interned_name *uri =
        sb_name_table_intern(&reader->names, value.data, value.len);

    if (!uri || reader->binding_count == reader->most_bindings ||
        (prefix && (!uri->len || strncasecmp(prefix, "xml", strlen("xml")) == 0)) ||
        sb_text_equals(value, (const char *)XML_XML_NAMESPACE) ||
        sb_text_equals(value, "http://www.w3.org/2000/xmlns/"))
        return false;
    for (unsigned i = reader->open[reader->depth].bindings_above; i < reader->binding_count; i++)
        if (reader->bindings[i].prefix == prefix)
            return false;
    reader->bindings[reader->binding_count++] = (struct sb_xml_token_binding){prefix, uri->text};
    return true;
}

/* Tags */

static bool add_attribute(struct reader *reader, const struct sb_interned_name *name,
                          struct sb_bytes value)
{
    if (reader->attribute_count == reader->most_attributes)
        return false;
    for (unsigned i = 0; i < reader->attribute_count; i++) /* Even if their namespaces differ. */
        if (reader->attributes[i].local == name->local)
            return false;
    reader->attributes[reader->attribute_count++] = (struct sb_xml_token_attribute){
        name->local, name->prefix, NULL, value.data, value.data + value.len};
    return true;
}

static const char *take_attribute(struct reader *reader, const char *at)
{
    const struct sb_interned_name *name = sb_interned_name_at(&reader->names, at, reader->end);
    struct sb_bytes value;

    if (!name || *(at = pass_space(at + name->len)) != '=' || !is_quote(*(at = pass_space(at + 1))))
        return NULL;

    const char *quote = take_characters(reader, at + 1, *at, &value);
    if (!quote)
        return NULL;
    if (name->text != reader->names.xmlns && name->prefix != reader->names.xmlns)
        return add_attribute(reader, name, value) ? quote + 1 : NULL;

    /* A namespace with a reference in its name is left to libxml2. */
    return value.data == at + 1 && bind(reader, name->prefix ? name->local : NULL, value)
               ? quote + 1
               : NULL;
}

/* Only at the tag's end are its bindings known. */
static const char *take_attributes(struct reader *reader, const char *at)
{
    reader->attribute_count = 0;
    while (is_space(*at) && sb_is_name_character(*(at = pass_space(at))))
        if (!(at = take_attribute(reader, at)))
            return NULL;
    for (unsigned i = 0; i < reader->attribute_count; i++) {
        struct sb_xml_token_attribute *attribute = &reader->attributes[i];

        if (!attribute->prefix || resolve(reader, attribute->prefix, &attribute->uri))
            continue;
        if (strcmp(attribute->prefix, "xml") != 0 || strcmp(attribute->local, "lang") != 0)
            return NULL;
        attribute->uri = sb_fast_parser_xml_uri;
    }
    return at;
}

static const char *end_element(struct reader *reader, const char *at)
{
    const struct element *element = &reader->open[--reader->depth];

    sb_xml_token_at(&reader->tokens, element->start)->extent = (uint32_t)reader->tokens.len;
    record(reader, SB_XML_TOKEN_END, at)->extent = (uint32_t)element->start;
    reader->binding_count = element->bindings_above;
    return at;
}

static const char *take_start_tag(struct reader *reader, const char *at)
{
    const struct sb_interned_name *name = sb_interned_name_at(&reader->names, at + 1, reader->end);
    const unsigned above = reader->binding_count;
    const char *uri = NULL;

    if (!name || reader->depth == reader->most_depth || reader->tokens.len > TOKEN_BUFFER_MAX)
        return NULL;
    reader->open[reader->depth] = (struct element){reader->tokens.len, above};
    at = take_attributes(reader, at + 1 + name->len);
    if (!at || !resolve(reader, name->prefix, &uri))
        return NULL;
    reader->depth++;

    const unsigned bound = reader->binding_count - above, attributes = reader->attribute_count;
    struct sb_xml_token *token = record(reader, SB_XML_TOKEN_START, at);
    token->name = name;
    token->uri = uri;
    token->binding_count = (uint8_t)bound;
    token->attribute_count = (uint8_t)attributes;
    sb_buf_add(&reader->tokens, reader->bindings + above, bound * sizeof *reader->bindings);
    sb_buf_add(&reader->tokens, reader->attributes, attributes * sizeof *reader->attributes);
    if (*at == '>')
        return at + 1;
    at = take(reader, at, "/>");
    return at ? end_element(reader, at) : NULL;
}

static const char *take_end_tag(struct reader *reader, const char *at)
{
    const struct sb_interned_name *name =
        sb_xml_token_at(&reader->tokens, reader->open[reader->depth - 1].start)->name;

    at += strlen("</");
    if ((size_t)(reader->end - at) <= name->len || memcmp(at, name->text, name->len) != 0)
        return NULL;
    at = pass_space(at + name->len);
    return *at == '>' ? end_element(reader, at + 1) : NULL;
}

/* The document */

/* Takes ` name="value"`, with either quote. */
static const char *take_pseudo_attribute(const struct reader *reader, const char *at,
                                         const char *name, const char *value)
{
    if (!(at = take(reader, at, " ")) || !(at = take(reader, at, name)) ||
        !(at = take(reader, at, "=")) || !is_quote(*at))
        return NULL;

    const char *quote = take(reader, at + 1, value);
    return quote && *quote == *at ? quote + 1 : NULL;
}

/* Passes the fact if it is there, with one of the two values. */
static const char *skip_pseudo_attribute(const struct reader *reader, const char *at,
                                         const char *name, const char *one, const char *other)
{
    const char *after = take_pseudo_attribute(reader, at, name, one);

    if (!after)
        after = take_pseudo_attribute(reader, at, name, other);
    return after ? after : at;
}

static const char *take_prolog(const struct reader *reader, const char *at)
{
    const char *facts = take(reader, at, "<?xml");

    if (facts) {
        if (!(at = take_pseudo_attribute(reader, facts, "version", "1.0")))
            return NULL;
        at = skip_pseudo_attribute(reader, at, "encoding", "UTF-8", "utf-8");
        at = skip_pseudo_attribute(reader, at, "standalone", "yes", "no");
        at = take(reader, pass_space(at), "?>");
        if (!at || at == reader->end)
            return NULL;
    }
    at = pass_space(at);
    return *at == '<' ? at : NULL;
}

static bool read_document(struct reader *reader, const char *at)
{
    if (!(at = take_prolog(reader, at)))
        return false;
    do {
        if (*at != '<')
            at = take_text(reader, at);
        else if (at[1] == '/' && reader->depth)
            at = take_end_tag(reader, at);
        else if (at[1] == '!' && reader->depth && take(reader, at, "<![CDATA["))
            at = take_cdata(reader, at + strlen("<![CDATA["));
        else
            at = take_start_tag(reader, at);
    } while (at && at < reader->end && reader->depth);
    return at == reader->end && reader->depth == 0;
}

bool sb_fast_parse(struct sb_bytes document, struct sb_fast_parser *fast)
{
    struct reader reader;

    while (document.len && is_space(document.data[document.len - 1]))
        document.len--;
    if (document.len == 0 || document.len > INT32_MAX || document.data[document.len - 1] != '>')
        return false;

    memset(&reader, 0, offsetof(struct reader, open));
    reader.end = document.data + document.len;
    reader.most_depth = (unsigned)SB_MIN(DEPTH_MAX, fast->most_depth);
    reader.most_bindings = (unsigned)SB_MIN(BINDINGS_MAX, fast->most_bindings);
    reader.most_attributes = (unsigned)SB_MIN(ATTRIBUTES_MAX, fast->most_attributes);
    sb_name_table_begin(&reader.names);
    sb_buf_space(&reader.tokens, SB_MIN(2 * document.len, INITIAL_TOKEN_BYTES_MAX));

    bool is_sound = read_document(&reader, document.data);
    if (is_sound)
        sb_token_buffer_replay(&reader.tokens, fast);
    sb_buf_free(&reader.tokens);
    sb_buf_free(&reader.decoded);
    return is_sound;
}
