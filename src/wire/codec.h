/* codec.h - converts between the XML element in a SOAP Body and the structs that gSOAP generates
 * from the WSDL.
 *
 * gSOAP only works on memory here; envelope.h handles envelopes and faults. A codec owns what it
 * decodes and what is allocated from it. It is large, so keep none while waiting. It belongs to one
 * thread. Text is UTF-8.
 */
#ifndef SB_WIRE_CODEC_H
#define SB_WIRE_CODEC_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/alloc.h"
#include "base/buf.h"

#define SB_NS_PLATFORM "urn:signalbox:platform:1"
#define SB_NS_ROUTING "urn:signalbox:routing:1"

struct sb_codec;
struct soap;

#define SB_NO_MEMBER SIZE_MAX

/* One of the WSDL's types, with its generated serialisers. */
struct sb_message_type {
    size_t size;
    const char *required;     /* Its required elements, which gSOAP's own error does not name. */
    size_t if_stamp, discard; /* The offsets of the members IfStamp and Discard, or SB_NO_MEMBER. */
    void *(*read)(struct soap *soap, const char *tag);
    int (*write)(struct soap *soap, const char *tag, const void *message);
};

/* An element that a Body may hold. */
struct sb_message {
    bool routing; /* It is of wsdl/routing.wsdl, rather than the platform's. */
    const char *name;
    const struct sb_message_type *type;
    bool tolerant; /* Elements that we do not know are skipped, rather than refused. */
};

/* The two messages of one operation. */
struct sb_signature {
    struct sb_message request, response;
};

struct sb_codec *sb_codec_new(void) SB_NEVER_NULL;
void sb_codec_free(struct sb_codec *codec); /* Accepts NULL. */

/* Zeroed memory, and a copy of text. */
void *sb_codec_alloc(struct sb_codec *codec, size_t count, size_t size) SB_NEVER_NULL;
char *sb_codec_text(struct sb_codec *codec, struct sb_bytes text) SB_NEVER_NULL;

/* Takes over the value, and returns it. */
json_t *sb_codec_keep(struct sb_codec *codec, json_t *value);

/* xml is one well-formed element, as sb_envelope_read gives it. After SB_OK, *out is the message's
 * struct, with every required element in it. A string in a list is NULL if it was sent as nil. */
enum sb_status sb_codec_decode(struct sb_codec *codec, const struct sb_message *message,
                               struct sb_bytes xml, void **out, struct sb_error *err);

/* Appends the element. Strings must hold only characters that XML has. */
void sb_codec_encode(struct sb_codec *codec, const struct sb_message *message, const void *value,
                     struct sb_buf *out);

#endif
