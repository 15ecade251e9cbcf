/* The same steps read the document twice: first to check it, and to note where each element ends,
 * and then to report it. Each step returns false to decline, which only the first reading does. */
#include "content/skim.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#include "base/alloc.h"
#include "base/plain.h"
#include "content/escape.h"

enum { NAMES_MAX = 255, SLOTS = 512, NAME_BYTES_MAX = 8192 };
enum { DEPTH_MAX = 64, BINDINGS_MAX = 64, ATTRIBUTES_MAX = 64, ELEMENTS_MAX = 1 << 20 };

/* How libxml2 lays out a binding, and an attribute. */
enum { BOUND_PREFIX, BOUND_URI, BINDING };
enum { LOCAL, PREFIX, URI, VALUE, VALUE_END, ATTRIBUTE };

/* A name as it is written, or a URI. */
struct name {
    const char *text;
    size_t len;
    const char *prefix, *local; /* Set once it has been met as a name. */
};

struct element {
    const struct name *name;
    const char *uri;
    unsigned bindings_above;
    uint32_t index;
};

struct ending {
    uint32_t offset; /* Of an element's end tag. */
    uint32_t next;   /* The index of the first element that starts after it. */
};

struct reader {
    struct sb_skim *skim;
    const char *start, *at, *end;
    bool reporting;
    unsigned depth, binding_count, attribute_count, name_count;
    uint32_t element_count;
    size_t name_bytes;
    struct ending *endings;
    struct sb_buf values; /* Of the tag's attributes that are not as they are written. */
    const char *xmlns;
    unsigned char slots[SLOTS]; /* A name's index and 1, or 0. */

    /* These are set before they are used. */
    struct element open[DEPTH_MAX];
    const char *bindings[BINDINGS_MAX][BINDING], *attributes[ATTRIBUTES_MAX][ATTRIBUTE];
    size_t lengths[ATTRIBUTES_MAX]; /* Of their values. */
    struct name names[NAMES_MAX];
    char name_text[NAME_BYTES_MAX];
};

/* Names */

/* NULL if there are too many. */
static struct name *intern(struct reader *reader, const char *text, size_t len)
{
    const unsigned char *bytes = (const unsigned char *)text;
    size_t slot = len ? len * 61 + bytes[0] * 7UL + bytes[len / 2] * 13UL + bytes[len - 1] : 0;

    for (; reader->slots[slot %= SLOTS]; slot++) {
        struct name *known = &reader->names[reader->slots[slot] - 1];

        if (known->len == len && memcmp(known->text, text, len) == 0)
            return known;
    }
    if (reader->name_count == NAMES_MAX || len >= NAME_BYTES_MAX - reader->name_bytes)
        return NULL;

    char *copy = memcpy(reader->name_text + reader->name_bytes, text, len);
    copy[len] = '\0';
    reader->name_bytes += len + 1;
    reader->names[reader->name_count] = (struct name){copy, .len = len};
    reader->slots[slot] = (unsigned char)++reader->name_count;
    return &reader->names[reader->name_count - 1];
}

enum { STARTS_NAME = 1, IN_NAME = 2, LETTER = STARTS_NAME | IN_NAME };

static unsigned kind_of(char c)
{
    __extension__ static const unsigned char kinds[256] = {
        ['A' ... 'Z'] = LETTER,  ['a' ... 'z'] = LETTER, ['_'] = LETTER,
        ['0' ... ':'] = IN_NAME, ['-'] = IN_NAME,        ['.'] = IN_NAME};

    return kinds[(unsigned char)c];
}

static bool split_name(struct reader *reader, struct name *name)
{
    const char *colon = strchr(name->text, ':'), *local = colon ? colon + 1 : name->text;

    if (!(kind_of(name->text[0]) & kind_of(local[0]) & STARTS_NAME) || strchr(local, ':'))
        return false;

    const struct name *first =
        colon ? intern(reader, name->text, (size_t)(colon - name->text)) : name;
    const struct name *second = colon ? intern(reader, local, strlen(local)) : name;
    if (!first || !second)
        return false;
    name->prefix = colon ? first->text : NULL;
    name->local = second->text;
    return true;
}

/* The document ends with '>', which stops this loop and those like it. */
static const struct name *take_name(struct reader *reader)
{
    const char *start = reader->at, *at = start;

    while (kind_of(*at))
        at++;
    reader->at = at;

    struct name *name = intern(reader, start, (size_t)(at - start));
    return name && (name->local || split_name(reader, name)) ? name : NULL;
}

/* Sets *uri, to NULL for none. False if there is a prefix, and it is not bound. */
static bool resolve(const struct reader *reader, const char *prefix, const char **uri)
{
    *uri = NULL;
    for (unsigned i = reader->binding_count; i--;) {
        if (reader->bindings[i][BOUND_PREFIX] == prefix) {
            *uri = reader->bindings[i][BOUND_URI][0] ? reader->bindings[i][BOUND_URI] : NULL;
            return true;
        }
    }
    return !prefix;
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

static bool take_space(struct reader *reader)
{
    const char *start = reader->at;

    while (is_space(*reader->at))
        reader->at++;
    return reader->at > start;
}

static bool take(struct reader *reader, const char *text)
{
    size_t len = strlen(text);
    bool found = (size_t)(reader->end - reader->at) >= len && memcmp(reader->at, text, len) == 0;

    reader->at += found ? len : 0;
    return found;
}

/* Returns the character that the reference stands for, or 0. */
static char take_reference(struct reader *reader)
{
    static const char *const entities[] = {"&&amp;", "<&lt;", ">&gt;", "\"&quot;", "'&apos;"};

    for (size_t i = 0; i < SB_COUNT(entities); i++)
        if (take(reader, entities[i] + 1))
            return entities[i][0];

    bool hex = take(reader, "&#x");
    if (!hex && !take(reader, "&#"))
        return 0;

    unsigned code = 0;
    for (int digit; code < 0x80 && (hex ? isxdigit : isdigit)(digit = (unsigned char)*reader->at);
         reader->at++)
        code = code * (hex ? 16 : 10) +
               (unsigned)(isdigit(digit) ? digit - '0' : tolower(digit) - 'a' + 10);
    return (char)(code < 0x80 && (code >= ' ' || is_space((char)code)) && take(reader, ";") ? code
                                                                                            : 0);
}

/* Passes the characters that stand for themselves: in text if `quote` is 0, or else in a value. */
static bool pass_literal(struct reader *reader, char quote)
{
    for (size_t len = 0;; reader->at += len) {
        const char *at = reader->at =
            sb_pass_plain(reader->at, reader->end, '<', '&', (char)(quote ? quote : ']'));

        if (at == reader->end)
            return false;
        if (*at == '<' || *at == '&' || *at == '\r' || (quote && (*at == quote || is_space(*at))))
            return true;
        len = sb_xml_character_length((struct sb_bytes){at, (size_t)(reader->end - at)});
        if (len == 0 || take(reader, "]]>"))
            return false;
    }
}

/* Takes a reference, or white space that is not literal, and returns what it stands for; or 0. */
static char take_special(struct reader *reader, char quote)
{
    if (*reader->at == '&')
        return take_reference(reader);

    /* libxml2 counts a lone carriage return as a line in some places, and not in others. */
    if (!take(reader, "\r\n") && !take(reader, "\n") && !take(reader, "\t"))
        return 0;
    return quote ? ' ' : '\n';
}

static void report_text(const struct reader *reader, const char *text, size_t len)
{
    if (reader->reporting && len)
        reader->skim->sax->characters(reader->skim->arg, (const xmlChar *)text, (int)len);
}

/* Up to the next tag. */
static bool take_text(struct reader *reader)
{
    while (*reader->at != '<') {
        const char *start = reader->at;

        if (!pass_literal(reader, 0))
            return false;
        report_text(reader, start, (size_t)(reader->at - start));
        if (*reader->at == '<')
            break;

        char character = take_special(reader, 0);
        if (!character)
            return false;
        report_text(reader, &character, 1);
    }
    return true;
}

/* Tags */

/* A value that is not as it is written goes into reader->values, and its data is left NULL. */
static bool take_value(struct reader *reader, struct sb_bytes *value)
{
    char quote = *reader->at;
    const char *start = ++reader->at;
    size_t before = reader->values.len;

    for (const char *piece = start; is_quote(quote) && pass_literal(reader, quote);
         piece = reader->at) {
        struct sb_bytes literal = {piece, (size_t)(reader->at - piece)};

        if (*reader->at == quote && piece == start) {
            *value = literal;
            reader->at++;
            return true;
        }
        sb_buf_add(&reader->values, literal.data, literal.len);
        if (*reader->at == quote) {
            *value = (struct sb_bytes){NULL, reader->values.len - before};
            reader->at++;
            return true;
        }

        char character = take_special(reader, quote);
        if (!character)
            return false;
        sb_buf_putc(&reader->values, character);
    }
    return false;
}

static bool bind(struct reader *reader, const char *prefix, struct sb_bytes value)
{
    const struct name *uri = value.data ? intern(reader, value.data, value.len) : NULL;

    if (!uri || reader->binding_count == SB_MIN(BINDINGS_MAX, reader->skim->most_bindings) ||
        (prefix && (!uri->len || strncasecmp(prefix, "xml", strlen("xml")) == 0)) ||
        strcmp(uri->text, (const char *)XML_XML_NAMESPACE) == 0 ||
        strcmp(uri->text, "http://www.w3.org/2000/xmlns/") == 0)
        return false;
    for (unsigned i = reader->open[reader->depth].bindings_above; i < reader->binding_count; i++)
        if (reader->bindings[i][BOUND_PREFIX] == prefix)
            return false;
    reader->bindings[reader->binding_count][BOUND_PREFIX] = prefix;
    reader->bindings[reader->binding_count++][BOUND_URI] = uri->text;
    return true;
}

static bool take_attribute(struct reader *reader)
{
    const struct name *name = take_name(reader);
    struct sb_bytes value;

    take_space(reader);
    if (!name || !take(reader, "="))
        return false;
    take_space(reader);
    if (!take_value(reader, &value))
        return false;
    if (name->text == reader->xmlns || name->prefix == reader->xmlns)
        return bind(reader, name->prefix ? name->local : NULL, value);
    if (reader->attribute_count == SB_MIN(ATTRIBUTES_MAX, reader->skim->most_attributes))
        return false;
    for (unsigned i = 0; i < reader->attribute_count; i++) /* Even if their namespaces differ. */
        if (reader->attributes[i][LOCAL] == name->local)
            return false;

    const char **attribute = reader->attributes[reader->attribute_count];
    attribute[LOCAL] = name->local;
    attribute[PREFIX] = name->prefix;
    attribute[VALUE] = value.data;
    reader->lengths[reader->attribute_count++] = value.len;
    return true;
}

/* Only at the tag's end are its bindings known, and reader->values will not move again. */
static bool take_attributes(struct reader *reader)
{
    size_t decoded = 0;

    reader->attribute_count = 0;
    reader->values.len = 0;
    while (take_space(reader) && kind_of(*reader->at))
        if (!take_attribute(reader))
            return false;
    for (unsigned i = 0; i < reader->attribute_count; i++) {
        const char **attribute = reader->attributes[i];

        attribute[URI] = NULL;
        if (attribute[PREFIX] && !resolve(reader, attribute[PREFIX], &attribute[URI]))
            return false;
        if (!attribute[VALUE]) {
            attribute[VALUE] = reader->values.data + decoded;
            decoded += reader->lengths[i];
        }
        attribute[VALUE_END] = attribute[VALUE] + reader->lengths[i];
    }
    return true;
}

static void end_element(struct reader *reader, const char *tag)
{
    const struct element *element = &reader->open[--reader->depth];
    struct sb_skim *skim = reader->skim;

    skim->at = reader->at;
    if (!reader->reporting)
        reader->endings[element->index] =
            (struct ending){(uint32_t)(tag - reader->start), reader->element_count};
    else if (!skim->stop)
        skim->sax->endElementNs(skim->arg, (const xmlChar *)element->name->local,
                                (const xmlChar *)element->name->prefix,
                                (const xmlChar *)element->uri);
    reader->binding_count = element->bindings_above;
}

static void report_start(struct reader *reader, const struct element *element)
{
    struct sb_skim *skim = reader->skim;

    skim->at = reader->at;
    skim->skip = false;
    skim->sax->startElementNs(
        skim->arg, (const xmlChar *)element->name->local, (const xmlChar *)element->name->prefix,
        (const xmlChar *)element->uri, (int)(reader->binding_count - element->bindings_above),
        (const xmlChar **)reader->bindings + (size_t)BINDING * element->bindings_above,
        (int)reader->attribute_count, 0, (const xmlChar **)reader->attributes);
}

static bool take_start_tag(struct reader *reader)
{
    if (reader->depth == SB_MIN(DEPTH_MAX, reader->skim->most_depth) ||
        reader->element_count == ELEMENTS_MAX)
        return false;

    struct element *element = &reader->open[reader->depth];
    reader->at++;
    *element =
        (struct element){take_name(reader), NULL, reader->binding_count, reader->element_count++};
    if (!element->name || !take_attributes(reader) ||
        !resolve(reader, element->name->prefix, &element->uri))
        return false;
    reader->depth++;
    if (reader->reporting)
        report_start(reader, element);
    else
        reader->endings = sb_grow(reader->endings, element->index, sizeof *reader->endings);

    if (take(reader, "/>")) {
        end_element(reader, reader->at);
    } else if (reader->reporting && reader->skim->skip) {
        reader->at = reader->start + reader->endings[element->index].offset;
        reader->element_count = reader->endings[element->index].next;
    } else {
        return take(reader, ">");
    }
    return true;
}

static bool take_end_tag(struct reader *reader)
{
    const struct name *name = reader->open[reader->depth - 1].name;
    const char *tag = reader->at, *written = tag + strlen("</");

    if ((size_t)(reader->end - written) <= name->len || memcmp(written, name->text, name->len) != 0)
        return false;
    reader->at = written + name->len;
    take_space(reader);
    if (!take(reader, ">"))
        return false;
    end_element(reader, tag);
    return true;
}

/* The document */

/* Takes ` name="value"`, with either quote. */
static bool take_fact(struct reader *reader, const char *name, const char *value)
{
    const char *start = reader->at;
    size_t len = strlen(value);

    if (take(reader, " ") && take(reader, name) && take(reader, "=") &&
        (size_t)(reader->end - reader->at) > len + 1 && is_quote(reader->at[0]) &&
        reader->at[len + 1] == reader->at[0] && strncmp(reader->at + 1, value, len) == 0) {
        reader->at += len + 2;
        return true;
    }
    reader->at = start;
    return false;
}

static bool take_prolog(struct reader *reader)
{
    if (take(reader, "<?xml")) {
        if (!take_fact(reader, "version", "1.0"))
            return false;
        if (!take_fact(reader, "encoding", "UTF-8"))
            take_fact(reader, "encoding", "utf-8");
        if (!take_fact(reader, "standalone", "yes"))
            take_fact(reader, "standalone", "no");
        take_space(reader);
        if (!take(reader, "?>") || reader->at == reader->end)
            return false;
    }
    take_space(reader);
    return *reader->at == '<';
}

static bool take_document(struct reader *reader)
{
    reader->at = reader->start;
    reader->element_count = 0;
    if (!take_prolog(reader) || !take_start_tag(reader))
        return false;
    while (reader->depth && !reader->skim->stop)
        if (reader->at == reader->end || !take_text(reader) ||
            !(reader->at[1] == '/' ? take_end_tag : take_start_tag)(reader))
            return false;
    return reader->at == reader->end;
}

bool sb_skim(struct sb_bytes document, struct sb_skim *skim)
{
    struct reader reader;

    while (document.len && is_space(document.data[document.len - 1]))
        document.len--;
    if (document.len == 0 || document.len > INT32_MAX || document.data[document.len - 1] != '>')
        return false;

    memset(&reader, 0, offsetof(struct reader, open));
    reader.skim = skim;
    reader.start = document.data;
    reader.end = document.data + document.len;
    reader.xmlns = intern(&reader, "xmlns", strlen("xmlns"))->text;
    reader.reporting = take_document(&reader);
    if (reader.reporting)
        take_document(&reader);
    free(reader.endings);
    sb_buf_free(&reader.values);
    return reader.reporting;
}
