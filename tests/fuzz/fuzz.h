/* fuzz.h - the targets of the one fuzzing program, and what they share.
 *
 * A target aborts when a property does not hold. Its input is a few lines and then the rest, so
 * that seeds are text. Each target's file says which lines it takes.
 */
#ifndef SB_FUZZ_H
#define SB_FUZZ_H

#include <libxml/tree.h>

#include "event/event.h"

void fuzz_bulk(struct sb_bytes input);
void fuzz_call(struct sb_bytes input);
void fuzz_expression(struct sb_bytes input);
void fuzz_fields(struct sb_bytes input);
void fuzz_filter(struct sb_bytes input);
void fuzz_hec(struct sb_bytes input);
void fuzz_http(struct sb_bytes input);
void fuzz_json(struct sb_bytes input);
void fuzz_id_token(struct sb_bytes input);
void fuzz_join(struct sb_bytes input);
void fuzz_kafka_url(struct sb_bytes input);
void fuzz_link(struct sb_bytes input);
void fuzz_mask(struct sb_bytes input);
void fuzz_multipart(struct sb_bytes input);
void fuzz_multiline(struct sb_bytes input);
void fuzz_notify(struct sb_bytes input);
void fuzz_parse(struct sb_bytes input);
void fuzz_otlp(struct sb_bytes input);
void fuzz_pattern(struct sb_bytes input);
void fuzz_poll(struct sb_bytes input);
void fuzz_proxy(struct sb_bytes input);
void fuzz_relp(struct sb_bytes input);
void fuzz_reply(struct sb_bytes input);
void fuzz_rule(struct sb_bytes input);
void fuzz_sealed(struct sb_bytes input);
void fuzz_sldc(struct sb_bytes input);
void fuzz_search(struct sb_bytes input);
void fuzz_storage(struct sb_bytes input);
void fuzz_syslog(struct sb_bytes input);
void fuzz_template(struct sb_bytes input);
void fuzz_wef(struct sb_bytes input);
void fuzz_wsdl(struct sb_bytes input);
void fuzz_xpath(struct sb_bytes input);

/* input.c. All that these return lasts until the target does, and has no spare byte after it, so
 * that ASan sees a read past its end. */

/* Takes a line off *input, and returns it as far as any NUL. Empty at the end. */
const char *take_line(struct sb_bytes *input);

/* Takes that many bytes off *input, as a little-endian number. Missing ones count as 0. */
uint64_t take_number(struct sb_bytes *input, size_t size);

struct sb_bytes exact_copy(struct sb_bytes bytes);
const char *text_of(const char *format, ...) SB_PRINTF(1, 2);
void free_copies(void);

/* checks.c */

bool same_bytes(struct sb_bytes a, struct sb_bytes b);
bool lies_within(struct sb_bytes part, struct sb_bytes whole);

/* The call has failed, and blames its input in words. */
void check_refusal(enum sb_status status, const struct sb_error *err);

/* libxml2's own tree of a UTF-8 document, which the caller frees. NULL if it finds a mistake. */
xmlDocPtr read_tree(struct sb_bytes document);

bool is_xml(struct sb_bytes document); /* By our own reader. */
bool is_json(struct sb_bytes text);    /* Likewise. */

/* Whether a parent would take the event from the node "shop", had "gate" published it there. */
bool passes_inspection(const struct sb_event *event);

/* As SOAP and as a CloudEvent, the event is one well-formed message. */
void check_deliverable(const struct sb_event *event);

/* For an event that an input has made: it can cross a link, and be delivered. */
void check_accepted(const struct sb_event *event);

#endif
