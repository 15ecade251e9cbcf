/* envelope.h - SOAP 1.1 and 1.2 envelopes and faults, read and written in memory. */
#ifndef SB_WIRE_ENVELOPE_H
#define SB_WIRE_ENVELOPE_H

#include <stdbool.h>

#include "content/xml/xml.h"

#define SB_NS_SOAP11 "http://schemas.xmlsoap.org/soap/envelope/"
#define SB_NS_SOAP12 "http://www.w3.org/2003/05/soap-envelope"
#define SB_NS_WSA "http://www.w3.org/2005/08/addressing"
#define SB_NS_WSNT "http://docs.oasis-open.org/wsn/b-2"
#define SB_NS_EVENT "urn:signalbox:event:1" /* schemas/event.xsd */

enum sb_soap_version { SB_NOT_SOAP, SB_SOAP11, SB_SOAP12 };

/* What an envelope says around its body. Starts zeroed, but for its first two. */
struct sb_envelope {
    bool proxied; /* It is for somebody else, who is to judge its headers and its Body. */
    bool is_new;  /* Set beforehand if it is being published: see sb_xml_parse_new. */
    enum sb_soap_version version; /* Set as soon as it is known, so also after most failures. */
    bool has_token;               /* A WS-Security UsernameToken, with a text password. */
    char username[128], password[128];
    char action[512];                  /* A wsa:Action. */
    char message_id[256];              /* A wsa:MessageID, unless it is too long. */
    char body_ns[256], body_name[128]; /* Of the Body's element. */
};

/* Reads an envelope, and appends the Body's element to body, if any, as UTF-8 with the namespaces
 * in scope declared on it. charset is the Content-Type's, or NULL. Refuses DTDs, and mandatory
 * headers that are neither WS-Addressing nor WS-Security. */
enum sb_status sb_envelope_read(struct sb_bytes message, const char *charset,
                                struct sb_envelope *envelope, struct sb_buf *body,
                                struct sb_error *err);

/* The same as a stream, for a document that may or may not be an envelope. `body` is given the
 * Body's element and all inside it, or else the whole document, with depths that start at 0. */
enum sb_status sb_envelope_parse(struct sb_bytes utf8, struct sb_envelope *envelope,
                                 const struct sb_xml_handler *body, struct sb_error *err);

/* After sb_envelope_parse: SB_INVALID if the document was no envelope, and SB_WRONG_VERSION if it
 * was one in another namespace. */
enum sb_status sb_envelope_require(const struct sb_envelope *envelope, struct sb_error *err);

/* The local name of the Body's element, by a look at the tags before it that checks nothing. Empty
 * if there is none. The text must be in an encoding that extends ASCII. */
struct sb_bytes sb_envelope_peek(struct sb_bytes message);

/* An envelope with no header, around whatever is appended between the two. */
void sb_envelope_begin(struct sb_buf *out, enum sb_soap_version version);
void sb_envelope_end(struct sb_buf *out);

/* As sb_envelope_begin, in two steps, with a header that holds a wsa:Action. More headers may be
 * appended between them. The prefix wsa stays in scope. */
void sb_envelope_begin_header(struct sb_buf *out, enum sb_soap_version version, const char *action);
void sb_envelope_begin_body(struct sb_buf *out);

const char *sb_soap_content_type(enum sb_soap_version version);

/* The word that programs know a refusal by, such as "not-found". */
const char *sb_cause_name(enum sb_status status);
enum sb_status sb_cause_status(const char *name); /* SB_UNAVAILABLE for NULL, or an unknown one. */

/* Appends a whole envelope that reports err. Its detail is that word, as <Cause> in SB_NS_EVENT. */
void sb_fault_write(struct sb_buf *out, enum sb_soap_version version, const struct sb_error *err);

/* Appends only the Fault element, with this XML at the head of its detail. */
void sb_fault_add(struct sb_buf *out, enum sb_soap_version version, const struct sb_error *err,
                  struct sb_bytes more);

struct sb_fault {
    bool sender;      /* The fault blames the message: Client, or Sender. */
    char reason[512]; /* Printable. */
    char cause[32];   /* If it is a Signalbox node's; or empty. */
};

/* False if message is not an envelope that holds a fault. */
bool sb_fault_read(struct sb_bytes message, struct sb_fault *fault);

enum sb_fault_scan { SB_FAULT_ABSENT, SB_FAULT_PRESENT, SB_FAULT_NO_BODY };

/* For a message that may be malformed or cut short. It goes by the names of the tags alone, and
 * fills in as much of the fault as it finds. */
enum sb_fault_scan sb_fault_scan(struct sb_bytes message, struct sb_fault *fault);

#endif
