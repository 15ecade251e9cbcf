/* values.h - converts the node's own values to the structs of the platform's WSDL, and back.
 * The codec owns every result. */
#ifndef SB_API_PLATFORM_VALUES_H
#define SB_API_PLATFORM_VALUES_H

#include "input/status.h"
#include "tree/tree.h"
#include "wire/platform.h"

/* Made printable, and so fit for XML. */
char *sb_value_text(struct sb_codec *codec, const char *text);
char **sb_value_list(struct sb_codec *codec, const struct sb_strings *strings, int *count);

/* 16 hexadecimal digits. */
char *sb_value_id(struct sb_codec *codec, uint64_t id);
struct sb__Stamp *sb_value_stamp(struct sb_codec *codec, struct sb_stamp stamp);

/* The values in a request that creates or changes an entity or a rule. They last as long as it. */
json_t *sb_value_fields(const void *request);

/* What is shown of an entity, for the member `fields` of its struct in a response. */
json_t *sb_value_entity(struct sb_codec *codec, const struct sb_entity *entity);

enum xsd__boolean sb_value_boolean(bool value);
char *sb_value_optional(struct sb_codec *codec, const char *text); /* NULL if it is empty. */

/* For text that is to be read back. As it is, if XML can carry it; NULL if empty.
 */
char *sb_value_verbatim(struct sb_codec *codec, const char *text);

/* The start of a request whose type extends NameAtRequest. */
struct sb__NameAtRequest sb_value_name_at(const void *request);

/* Borrows the bytes, as the event does its payload. */
struct xsd__base64Binary sb_value_binary(struct sb_bytes bytes);
struct sb__Event sb_value_event(struct sb_codec *codec, const struct sb_event *event);
/* The same, with its CloudEvent. */
struct sb__Event sb_value_cloudevent(struct sb_codec *codec, const struct sb_event *event);
size_t sb_value_count_events(struct sb_bytes records);

struct sb__InletStatus sb_value_input_status(struct sb_codec *codec,
                                             const struct sb_input_status *input);
struct sb__Contact *sb_value_contact(struct sb_codec *codec, struct sb_contact contact);
struct sb__RuleStatus sb_value_rule_status(struct sb_codec *codec, const char *topic,
                                           const char *name,
                                           const uint64_t counts[SB_RULE_COUNTERS]);
struct sb__TopicStatus *sb_value_topic_status(struct sb_codec *codec,
                                              const struct sb_topic_report *report);
struct sb__SubscriptionStatus *
sb_value_subscription_status(struct sb_codec *codec, const struct sb_subscription_report *report);

/* Points `pointer` at count zeroed items of its type. */
#define SB_VALUE_NEW(codec, pointer, count)                                                        \
    ((pointer) = sb_codec_alloc(codec, count, sizeof *(pointer)))

#endif
