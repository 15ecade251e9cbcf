/* limits.h - the sizes that users can meet. docs/reference/limits.md states each of them. Some are
 * also the defaults or the ceilings of settings, which base/limit_table.h declares. */
#ifndef SB_BASE_LIMITS_H
#define SB_BASE_LIMITS_H

#include "base/units.h"

#define SB_REQUEST_MAX (16 * SB_MIB)
#define SB_REQUEST_EVENTS_MAX 100000
#define SB_REQUEST_STORED_MAX (64 * SB_MIB) /* A request's events, with all that they gain. */
#define SB_PAYLOAD_MAX SB_MIB
#define SB_ATTRIBUTES_MAX (8 * SB_KIB)
#define SB_EVENT_FIELDS_MAX 1000
#define SB_EVENT_FIELD_NAME_MAX 255
#define SB_EVENT_FIELDS_SIZE_MAX (256 * SB_KIB) /* Of all the fields of one event. */
#define SB_NESTING_MAX 200
#define SB_NAMESPACES_MAX 256      /* In scope at one element. */
#define SB_XML_ATTRIBUTES_MAX 1000 /* Of one element. */
#define SB_XML_NAMES_MAX 20000     /* Different ones, in one document. */

#define SB_NAME_MAX 64
#define SB_PATH_MAX 512
#define SB_EXPRESSION_MAX 4096
#define SB_ACL_MAX 1000
#define SB_URL_MAX 2048
#define SB_HEADERS_MAX 16
#define SB_HEADER_MAX 4096
#define SB_QUOTA_MIN (16 * SB_KIB)
#define SB_QUOTA_NONE SB_SIZE_OFF

#define SB_CONDITION_MAX 4096       /* Bytes of a condition, or of an XPath. */
#define SB_CONDITION_NESTING_MAX 32 /* Also of an XPath, and of a pattern. */
#define SB_PATTERN_STEPS_MAX 2000   /* Of all the patterns of one condition. */
#define SB_NUMERAL_MAX 400          /* Longer text is not taken for a number. */
#define SB_XSD_MAX (256 * SB_KIB)

#define SB_RULES_MAX 100     /* Of one topic. */
#define SB_RULE_ITEMS_MAX 32 /* Masks of one rule, and also the fields that it sets. */
#define SB_RULE_TEMPLATE_MAX 2048
#define SB_THROTTLE_SECONDS_MAX 86400
#define SB_HASH_KEY_MAX 256
#define SB_LABELS_MAX 100 /* Of one node. */
#define SB_LABEL_VALUE_MAX 256
#define SB_NODE_GROUPS_MAX 16 /* That one node is in. */
#define SB_HOLDS_MAX 100
#define SB_WEIGHT_MAX 1000
#define SB_RATE_MAX UINT64_C(3600000000) /* Events an hour. */

#define SB_ACTIONS_MAX 100
#define SB_ACTION_MAX 512
#define SB_SERVICE_BODY_MAX (8 * SB_MIB) /* In base64, it still fits in an RPC. */
#define SB_SERVICE_BODY_TEXT "8 MiB"
#define SB_SERVICE_SECONDS_MAX 100

#define SB_SOURCE_LEASE_MAX 86400 /* Seconds. */
#define SB_SOURCE_ANSWER_MAX (16 * SB_MIB)

#define SB_TREE_DEPTH_MAX 100
#define SB_PINS_MAX 1000          /* Of one node. */
#define SB_SUBTREE_PINS_MAX 20000 /* Of a node and all below it. */

#define SB_CONFIG_MAX (4 * SB_MIB) /* Of what is applied, with the files that it names. */

#define SB_BATCH_DEFAULT 1000
#define SB_BATCH_MAX 10000
#define SB_POST_MAX SB_MIB

#define SB_TRANSIENT_CHANNEL_MAX (16 * SB_MIB)
#define SB_TRANSIENT_NODE_MAX (64 * SB_MIB)

#endif
