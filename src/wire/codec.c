#include "wire/codec.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "gen/soapH.h"

/* libgsoap looks for this one by name, and goes by the order of the first four. */
struct Namespace namespaces[] = {{.id = "SOAP-ENV"},
                                 {.id = "SOAP-ENC"},
                                 {.id = "xsi", .ns = "http://www.w3.org/2001/XMLSchema-instance"},
                                 {.id = "xsd", .ns = "http://www.w3.org/2001/XMLSchema"},
                                 {.id = "sb", .ns = SB_NS_PLATFORM},
                                 {0}};

/* Each is declared in every message, and an idle link must cost next to nothing. */
static const struct Namespace routing_namespaces[] = {{.id = "SOAP-ENV"},
                                                      {.id = "SOAP-ENC"},
                                                      {.id = "xsi"},
                                                      {.id = "xsd"},
                                                      {.id = "rt", .ns = SB_NS_ROUTING},
                                                      {0}};

/* Of one element. A matrix has one for each cell. */
enum { REPEATS_MAX = 2000000 };

struct sb_codec {
    struct soap *soap;
    struct sb_bytes input; /* What is still to be read. */
    struct sb_buf *output;
    bool tolerant;
    json_t *kept; /* An array, or NULL. */
};

static size_t take_input(struct soap *soap, char *to, size_t space)
{
    struct sb_codec *codec = soap->user;
    size_t len = SB_MIN(space, codec->input.len);

    memcpy(to, codec->input.data, len);
    codec->input = (struct sb_bytes){codec->input.data + len, codec->input.len - len};
    return len;
}

static int give_output(struct soap *soap, const char *data, size_t len)
{
    struct sb_codec *codec = soap->user;

    sb_buf_add(codec->output, data, len);
    return SOAP_OK;
}

static int meet_unknown(struct soap *soap, const char *tag)
{
    const struct sb_codec *codec = soap->user;

    /* Not SOAP_TAG_MISMATCH, after which the enclosing element would try to carry on. */
    return codec->tolerant ? SOAP_OK : SOAP_PROHIBITED;
}

struct sb_codec *sb_codec_new(void)
{
    struct sb_codec *codec = SB_NEW(struct sb_codec);

    /* SOAP_XML_TREE: no id and href, so one part of a message cannot stand for another. */
    codec->soap = soap_new1(SOAP_ENC_PLAIN | SOAP_C_UTFSTRING | SOAP_XML_STRICT | SOAP_XML_TREE);
    SB_ASSERT(codec->soap);
    codec->soap->user = codec;
    codec->soap->frecv = take_input;
    codec->soap->fsend = give_output;
    codec->soap->fignore = meet_unknown;
    codec->soap->prolog = "";
    codec->soap->maxoccurs = REPEATS_MAX;
    return codec;
}

void sb_codec_free(struct sb_codec *codec)
{
    if (!codec)
        return;
    soap_end(codec->soap);
    soap_free(codec->soap);
    json_decref(codec->kept);
    free(codec);
}

void *sb_codec_alloc(struct sb_codec *codec, size_t count, size_t size)
{
    size_t total = 0;

    SB_ASSERT(!__builtin_mul_overflow(count, size, &total));

    void *memory = soap_malloc(codec->soap, SB_MAX(total, 1));
    SB_ASSERT(memory);
    return memset(memory, 0, total);
}

char *sb_codec_text(struct sb_codec *codec, struct sb_bytes text)
{
    char *copy = sb_codec_alloc(codec, text.len + 1, 1);

    sb_text_copy(copy, text.len + 1, text);
    return copy;
}

json_t *sb_codec_keep(struct sb_codec *codec, json_t *value)
{
    if (!codec->kept)
        codec->kept = json_array();
    SB_ASSERT(json_array_append_new(codec->kept, value) == 0);
    return value;
}

static enum sb_status explain(const struct soap *soap, const struct sb_message *message,
                              struct sb_error *err)
{
    const char *colon = strchr(soap->tag, ':');
    const char *element = colon ? colon + 1 : soap->tag;

    switch (soap->error) {
    case SOAP_OCCURS:
        return sb_fail(err, SB_INVALID, "%s lacks %s", message->name, message->type->required);
    case SOAP_PROHIBITED:
    case SOAP_TAG_MISMATCH:
        return sb_fail(err, SB_INVALID,
                       "%s: the element %.80s is unknown, repeated, or in the wrong namespace",
                       message->name, element);
    case SOAP_TYPE:
    case SOAP_EMPTY:
    case SOAP_NULL:
        return sb_fail(err, SB_INVALID, "%s: %.80s does not hold a value of its type",
                       message->name, element);
    default:
        return sb_fail(err, SB_INVALID,
                       "%s has text where elements belong, or is otherwise malformed",
                       message->name);
    }
}

enum { TAG_SIZE = 80 };

static void prepare(struct sb_codec *codec, const struct sb_message *message, char tag[TAG_SIZE])
{
    snprintf(tag, TAG_SIZE, "%s:%s", message->routing ? "rt" : "sb", message->name);
    soap_set_namespaces(codec->soap, message->routing ? routing_namespaces : namespaces);
}

enum sb_status sb_codec_decode(struct sb_codec *codec, const struct sb_message *message,
                               struct sb_bytes xml, void **out, struct sb_error *err)
{
    char tag[TAG_SIZE];

    /* gSOAP would read anything else as HTTP or MIME. */
    if (xml.len == 0 || xml.data[0] != '<')
        return sb_fail(err, SB_INVALID, "%s is not an XML element", message->name);

    prepare(codec, message, tag);
    codec->input = xml;
    codec->tolerant = message->tolerant;
    *out = soap_begin_recv(codec->soap) == SOAP_OK ? message->type->read(codec->soap, tag) : NULL;
    if (!*out || soap_end_recv(codec->soap) != SOAP_OK) {
        explain(codec->soap, message, err);
        return SB_INVALID;
    }
    return SB_OK;
}

void sb_codec_encode(struct sb_codec *codec, const struct sb_message *message, const void *value,
                     struct sb_buf *out)
{
    char tag[TAG_SIZE];

    prepare(codec, message, tag);
    codec->output = out;
    SB_ASSERT(soap_begin_send(codec->soap) == SOAP_OK);
    SB_ASSERT(message->type->write(codec->soap, tag, value) == SOAP_OK);
    SB_ASSERT(soap_end_send(codec->soap) == SOAP_OK);
    codec->output = NULL;
}
