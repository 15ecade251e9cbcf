/* entity_fields.c - the fields of each kind of entity, in the order that users see them in.
 *
 * To add a field, add its member in entity.h and its row here, and run "./dev reference". If a node
 * that ignores the field would do harm, also add a row to capability.c.
 */
#include "routing/model/irregular_fields.h"
#include "routing/model/wsdl_fields.h"

/* clang-format off */

/* Where a field appears. A new one is usually EVERYWHERE. */
#define STORED SB_FIELD_STORED
#define GIVEN SB_FIELD_GIVEN
#define SHOWN SB_FIELD_SHOWN
#define YAML SB_FIELD_YAML
#define EVERYWHERE (STORED | GIVEN | SHOWN | YAML)

/* In place of STORED and EVERYWHERE, only for the fields of the first release. */
#define FIRST (STORED | SB_FIELD_ALWAYS_STORED)
#define FIRST_EVERYWHERE (EVERYWHERE | SB_FIELD_ALWAYS_STORED)

#define ADVANCED SB_FIELD_ADVANCED
#define FOR_HOME (SB_FIELD_WITHHELD | SB_FIELD_AT_HOME)
#define SECRET (FOR_HOME | SB_FIELD_MASKED | SB_FIELD_FROM_FILE)
#define URL (FOR_HOME | SB_FIELD_URL | SB_FIELD_FROM_FILE)
#define NEEDS_URL SB_FIELD_NEEDS_URL
#define PRODUCER (FOR_HOME | NEEDS_URL)

/* Its member: one of a plain type, or one with an accessor of its own. */
#define IN_STRUCT(type, path, its_accessor)                                                        \
    .accessor = (its_accessor), .offset = offsetof(type, path), .size = sizeof(((type *)0)->path)
#define MEMBER_AS(path, its_accessor) IN_STRUCT(struct sb_entity, path, &(its_accessor))
#define MEMBER(path) IN_STRUCT(struct sb_entity, path, PLAIN_ACCESSOR(struct sb_entity, path))
#define RULE_MEMBER(path) IN_STRUCT(struct sb_rule, path, PLAIN_ACCESSOR(struct sb_rule, path))
#define PLAIN_ACCESSOR(type, path)                                                                 \
    _Generic(&((type *)0)->path,                                                                   \
             bool *: &sb_integer_accessor,                                                         \
             uint32_t *: &sb_integer_accessor,                                                     \
             uint64_t *: &sb_integer_accessor,                                                     \
             int64_t *: &sb_integer_accessor,                                                      \
             char (*)[SB_NAME_MAX + 1]: &sb_chars_accessor,                                        \
             char **: &sb_string_accessor,                                                         \
             struct sb_strings *: &sb_strings_accessor)

/* Rows that several kinds have. */
#define IDENTITY                                                                                   \
    {"name", SB_FIELD_STRING, GIVEN | SHOWN, .compute = sb_compute_name},                          \
    {"id", SB_FIELD_STRING, SHOWN, .compute = sb_compute_id},                                      \
    {"stamp", SB_FIELD_RECORD, SHOWN, .compute = sb_compute_stamp, .members = stamp_fields,        \
     .xml_type = "Stamp"}
#define ACL(name, path, given, who)                                                                \
    {name, SB_FIELD_LIST, FIRST_EVERYWHERE | SB_FIELD_ACL, MEMBER(path), .xml_type = "Acl",        \
     .default_help = "administrators only", .help = who ", besides administrators",                \
     .compute = (given), .value_name = "A,B,node:N,group:G"}
#define CONDITION (FIRST_EVERYWHERE | SB_FIELD_CODE | SB_FIELD_CONDITION)
#define FILTER(type, path, flags)                                                                  \
    {"where", SB_FIELD_STRING, CONDITION | (flags), IN_STRUCT(type, path, &sb_where_accessor),     \
     .default_help = "every event", .help = "only the events that meet this condition",            \
     .value_name = "COND", .label = "Condition",                                                   \
     .example = "text contains 'Failed' or json.score > 7"},                                       \
    {"xpath", SB_FIELD_STRING, CONDITION | ADVANCED | (flags),                                     \
     IN_STRUCT(type, path, &sb_xpath_accessor), .element = "XPath",                                \
     .help = "only the XML events for which this XPath is also true", .value_name = "EXPR",        \
     .label = "XPath"}
#define TOKENS(kind, flags)                                                                        \
    {"tokens", SB_FIELD_RECORD, FIRST | (flags), MEMBER_AS(kind.tokens, sb_tokens_accessor),       \
     .compute = sb_compute_tokens, .members = tokens_fields, .xml_type = "Tokens"}
#define TOKEN_LIFETIME(kind)                                                                       \
    {"token-lifetime", SB_FIELD_DURATION, GIVEN | YAML | SB_FIELD_CUSTOM | SB_FIELD_WITH_TOKEN,    \
     MEMBER(kind.tokens.lifetime), .flag = "expires", .element = "LifetimeSeconds",                \
     .help = "how long each of its tokens lasts; 0 is for ever", .example = "90d"}

/* Records. */

static const struct sb_field stamp_fields[] = {
    {"epoch", SB_FIELD_STRING, SHOWN},
    {"counter", SB_FIELD_NUMBER, SHOWN},
    {0}};

static const struct sb_field token_fields[] = {
    {"id", SB_FIELD_STRING, SHOWN},
    {"expires", SB_FIELD_STRING, SHOWN},
    {0}};

static const struct sb_field tokens_fields[] = {
    {"token-info", SB_FIELD_RECORDS, SHOWN, .members = token_fields, .xml_type = "TokenInfo"},
    {"lifetime", SB_FIELD_DURATION, SHOWN},
    {0}};

static const struct sb_field option_fields[] = {
    {"name", SB_FIELD_STRING, GIVEN | SHOWN},
    {"value", SB_FIELD_STRING, GIVEN | SHOWN},
    {0}};

static const struct sb_field action_fields[] = {
    {"name", SB_FIELD_STRING, GIVEN | SHOWN},
    {"url", SB_FIELD_STRING, GIVEN | SHOWN | SB_FIELD_URL},
    {0}};

const struct sb_field sb_rule_fields[] = {
    {"topic", SB_FIELD_STRING, GIVEN},
    {"name", SB_FIELD_STRING, FIRST | GIVEN | SHOWN | SB_FIELD_CUSTOM, RULE_MEMBER(name)},
    FILTER(struct sb_rule, filter, 0),
    {"parse", SB_FIELD_STRING, EVERYWHERE | SB_FIELD_VERBATIM, RULE_MEMBER(parse),
     .help = "read the payload into fields: auto, json, kv, cef, leef, windows or pattern:REGEX",
     .value_name = "FORMAT", .label = "Parse as", .example = "auto"},
    {"mask", SB_FIELD_LIST, EVERYWHERE | SB_FIELD_VERBATIM, RULE_MEMBER(masks),
     .help = "what to hide: cards, secrets, field:NAME or pattern:REGEX", .value_name = "WHAT",
     .example = "cards"},
    {"hash", SB_FIELD_BOOLEAN, EVERYWHERE, RULE_MEMBER(hash),
     .help = "leave a keyed hash of each masked value, so that events can still be joined",
     .label = "Hash what is masked"},
    {"set", SB_FIELD_LIST, EVERYWHERE | SB_FIELD_VERBATIM | SB_FIELD_MAPPING, RULE_MEMBER(sets),
     .help = "a field to set from a template", .value_name = "NAME=TEMPLATE", .label = "Set fields",
     .example = "store={{label.store}}"},
    {"route", SB_FIELD_STRING, EVERYWHERE, RULE_MEMBER(route),
     .help = "the path to move the event to, which starts with a topic's name",
     .value_name = "TEMPLATE", .label = "Route to", .example = "firewall/{{attr.host}}"},
    {"throttle", SB_FIELD_STRING, EVERYWHERE, RULE_MEMBER(throttle),
     .help = "how many events with one key pass in a period; one summary counts the rest",
     .value_name = "N/PERIOD", .example = "1/5m"},
    {"by", SB_FIELD_STRING, EVERYWHERE, RULE_MEMBER(by), .default_help = "one key for all",
     .help = "the key to throttle by", .value_name = "TEMPLATE", .label = "Throttle by",
     .example = "{{attr.host}} {{attr.app}}"},
    {"mark-repeats", SB_FIELD_BOOLEAN, EVERYWHERE, RULE_MEMBER(mark_repeats),
     .help = "keep the throttle's repeats, with the attribute throttled"},
    {"drop", SB_FIELD_BOOLEAN, EVERYWHERE, RULE_MEMBER(drop),
     .help = "discard the event, and only count it"},
    {"priority", SB_FIELD_CHOICE, FIRST_EVERYWHERE | SB_FIELD_OPTIONAL,
     .accessor = &sb_rule_priority_accessor, .choices = sb_priority_names,
     .help = "the priority to give to the events that match", .default_help = "unchanged",
     .label = "Set the priority"},
    {"keep", SB_FIELD_LIST, FIRST_EVERYWHERE, .accessor = &sb_rule_keep_accessor,
     .xml_type = "Tiers",
     .help = "further tiers that keep a copy of each event", .value_name = "TIER,...",
     .label = "Keep copies in", .example = "durable, persistent"},
    {"before", SB_FIELD_STRING, GIVEN, .default_help = "a new rule goes last",
     .help = "the rule to put this one ahead of", .value_name = "RULE", .label = "Put it ahead of"},
    {"actions", SB_FIELD_RECORD, 0, IN_STRUCT(struct sb_rule, actions, &sb_rule_actions_accessor)},
    {0}};

/* Entities. */

static const struct sb_field topic_fields[] = {
    IDENTITY,
    {"tier", SB_FIELD_CHOICE, FIRST_EVERYWHERE, MEMBER(topic.tier), .choices = sb_tier_names,
     .default_value = SB_TIER_AUTO,
     .help = "where events wait; auto chooses by each event's priority"},
    ACL("publishers", topic.publishers, sb_compute_publishers, "who may publish"),
    ACL("subscribers", topic.subscribers, sb_compute_subscribers, "who may subscribe"),
    {"retention", SB_FIELD_DURATION, FIRST_EVERYWHERE, MEMBER(topic.retention),
     .default_value = 86400, .max = UINT64_C(36500) * 86400,
     .help = "how long delivered events are kept"},
    {"quota", SB_FIELD_SIZE, FIRST_EVERYWHERE, MEMBER(topic.quota),
     .default_value = SB_QUOTA_NONE, .min = SB_QUOTA_MIN, .max = SB_QUOTA_NONE,
     .help = "the most that the topic may store; with off, it may use its share of the disk",
     .example = "10GiB"},
    {"silent-after", SB_FIELD_DURATION, EVERYWHERE, MEMBER(topic.silent_after),
     .max = UINT64_C(365) * 86400, .example = "10m",
     .help = "report a sender that is not heard for this long; 0 reports none"},
    {"weight", SB_FIELD_NUMBER, FIRST_EVERYWHERE | ADVANCED, MEMBER(topic.weight),
     .default_value = 1, .min = 1, .max = SB_WEIGHT_MAX,
     .help = "its share of scarce bandwidth, relative to other topics"},
    {"holds", SB_FIELD_LIST, FIRST | SHOWN | YAML | SB_FIELD_KEPT | SB_FIELD_REPEATED,
     MEMBER(topic.holds), .element = "Hold",
     .help = "while it has one, nothing leaves the persistent tier"},
    {"rules", SB_FIELD_RECORDS, FIRST | SHOWN | YAML | SB_FIELD_CUSTOM,
     MEMBER_AS(topic.rules, sb_rules_accessor), .compute = sb_compute_rules,
     .members = sb_rule_fields, .element = "Rule", .xml_type = "Rule"},
    {"schema", SB_FIELD_STRING,
     FIRST_EVERYWHERE | SB_FIELD_CODE | SB_FIELD_FROM_FILE | SB_FIELD_XML_FILE | ADVANCED,
     MEMBER_AS(topic.xsd, sb_xsd_accessor), .flag = "schema",
     .help = "an XSD that every event must satisfy"},
    {"schema-bytes", SB_FIELD_NUMBER, SHOWN, .compute = sb_compute_schema_bytes},
    {"hash-key", SB_FIELD_STRING, STORED | GIVEN | SECRET | ADVANCED, MEMBER(topic.hash_key),
     .max = SB_HASH_KEY_MAX, .default_help = "a random one, made when a rule first needs it",
     .help = "the secret key with which its rules hash what they mask"},
    {"subscriptions", SB_FIELD_LIST, SHOWN | SB_FIELD_REPEATED, .element = "Subscription",
     .help = "the subscriptions that name the topic", .label = "Named by"},
    {"former-publishers", SB_FIELD_LIST, FIRST, MEMBER(topic.former_publishers)},
    {0}};

static const struct sb_field subscription_fields[] = {
    IDENTITY,
    {"expression", SB_FIELD_STRING, FIRST_EVERYWHERE | SB_FIELD_REQUIRED | SB_FIELD_SUCCESSOR,
     MEMBER_AS(subscription.expression, sb_expression_accessor),
     .help = "the paths whose events it receives", .value_name = "EXPRESSION",
     .example = "auth//. for a topic and all below it, or auth/ssh for one path"},
    FILTER(struct sb_entity, subscription.filter, SB_FIELD_SUCCESSOR),
    {"url", SB_FIELD_STRING, FIRST_EVERYWHERE | URL | SB_FIELD_REQUIRED | SB_FIELD_CUSTOM,
     MEMBER(subscription.url),
     .help = "where the events go", .value_name = "URL", .label = "URL"},
    {"format", SB_FIELD_CHOICE, FIRST_EVERYWHERE | SB_FIELD_AT_HOME | SB_FIELD_CUSTOM,
     MEMBER(subscription.format), .choices = sb_format_names,
     .find_default = sb_default_format, .default_help = "ndjson, unless the URL needs another",
     .help = "how the events are written"},
    {"owner", SB_FIELD_STRING, FIRST | SHOWN | YAML | SB_FIELD_FIXED | SB_FIELD_CUSTOM,
     MEMBER(subscription.owner_name), .stored_key = "owner_name",
     .find_default = sb_default_caller, .default_help = "the caller",
     .help = "the principal whose rights it has"},
    {"home", SB_FIELD_STRING,
     FIRST_EVERYWHERE | SB_FIELD_NODE | SB_FIELD_HOME | SB_FIELD_SUCCESSOR | SB_FIELD_CUSTOM,
     MEMBER(subscription.home),
     .find_default = sb_default_node, .default_help = "the node that is called",
     .help = "the node or group that delivers it; origin is whichever node accepted the event",
     .value_name = "NODE|group:G|origin"},
    {"members", SB_FIELD_LIST, STORED | FOR_HOME, MEMBER(subscription.members)},
    {"assignment-key", SB_FIELD_NUMBER, STORED, MEMBER(subscription.assignment_key)},
    {"group-paused", SB_FIELD_BOOLEAN, STORED, MEMBER(subscription.group_controls.paused)},
    {"group-rate", SB_FIELD_NUMBER, STORED, MEMBER(subscription.group_controls.rate)},
    {"tier", SB_FIELD_CHOICE, FIRST_EVERYWHERE | SB_FIELD_SUCCESSOR | ADVANCED,
     MEMBER(subscription.tier), .choices = sb_tier_names, .default_value = SB_TIER_AUTO,
     .help = "where its events wait; auto is each event's own tier"},
    {"on-full", SB_FIELD_CHOICE, FIRST_EVERYWHERE | ADVANCED, MEMBER(subscription.on_full),
     .choices = sb_on_full_names, .noun = "on-full choice", .default_value = SB_SKIP,
     .find_default = sb_default_on_full,
     .default_help = "block for an administrator, and otherwise skip",
     .help = "what to do at the quota: block refuses publishers, and skip drops the oldest events",
     .label = "When full"},
    {"batch", SB_FIELD_NUMBER, FIRST_EVERYWHERE | SB_FIELD_AT_HOME | ADVANCED,
     MEMBER(subscription.batch), .default_value = SB_BATCH_DEFAULT,
     .find_default = sb_default_batch, .min = 1, .max = SB_BATCH_MAX,
     .help = "the most events in one request"},
    {"header", SB_FIELD_LIST, FIRST | GIVEN | YAML | SECRET | SB_FIELD_CUSTOM | ADVANCED,
     MEMBER(subscription.headers), .stored_key = "headers", .element = "Headers",
     .xml_type = "Headers",
     .help = "a header to send with each POST; its value is never shown", .value_name = "'K: V'",
     .label = "Headers"},
    {"header-names", SB_FIELD_LIST, SHOWN | SB_FIELD_REPEATED, .compute = sb_compute_header_names,
     .element = "HeaderName", .json_key = "headers"},
    {"options", SB_FIELD_RECORDS, FIRST | GIVEN | SHOWN | FOR_HOME | SB_FIELD_CUSTOM,
     MEMBER_AS(subscription.options, sb_options_accessor), .compute = sb_compute_options,
     .members = option_fields, .element = "Option", .xml_type = "Option"},
    {"soap12", SB_FIELD_BOOLEAN, FIRST | YAML | SB_FIELD_AT_HOME | SB_FIELD_FIXED,
     MEMBER(subscription.soap12)},
    {"unwrapped", SB_FIELD_BOOLEAN, FIRST | YAML | SB_FIELD_AT_HOME | SB_FIELD_FIXED,
     MEMBER(subscription.unwrapped)},
    {"reference", SB_FIELD_STRING, FIRST | YAML | SECRET | SB_FIELD_FIXED,
     MEMBER(subscription.reference)},
    {"suspended", SB_FIELD_BOOLEAN, FIRST | YAML | SB_FIELD_INITIAL,
     MEMBER(subscription.suspended)},
    {"leased", SB_FIELD_BOOLEAN, FIRST | SB_FIELD_AT_HOME | SB_FIELD_FIXED,
     MEMBER(subscription.leased)},
    {"draining", SB_FIELD_BOOLEAN, SHOWN, .compute = sb_compute_draining,
     .help = "it has a successor, and goes once its events are delivered"},
    {"owner-id", SB_FIELD_NUMBER, FIRST, MEMBER(subscription.owner), .stored_key = "owner"},
    {"owner-role", SB_FIELD_CHOICE, FIRST, MEMBER(subscription.owner_role),
     .choices = sb_role_names},
    {"family", SB_FIELD_NUMBER, FIRST, MEMBER(subscription.family)},
    {"since", SB_FIELD_NUMBER, FIRST, MEMBER(subscription.since)},
    {"until", SB_FIELD_NUMBER, FIRST, MEMBER(subscription.until)},
    {"tail-subscription", SB_FIELD_BOOLEAN, FIRST, MEMBER(subscription.tail_subscription),
     .stored_key = "beacon"},
    {"created", SB_FIELD_NUMBER, STORED, MEMBER(subscription.created)},
    {0}};

static const struct sb_field principal_fields[] = {
    IDENTITY,
    {"role", SB_FIELD_CHOICE, FIRST_EVERYWHERE, MEMBER_AS(principal.role, sb_role_accessor),
     .choices = sb_given_role_names, .default_value = SB_ROLE_PLAIN,
     .help = "beyond the ACLs, a viewer sees the tree, and an operator also pauses and retries"},
    {"certificates", SB_FIELD_LIST, FIRST_EVERYWHERE | SB_FIELD_CUSTOM,
     MEMBER(principal.certificates), .xml_type = "ClientCertificates",
     .help = "which client certificates that bear its name may sign in as it",
     .value_name = "any|sha256:HEX,...", .default_help = "none", .label = "Client certificates",
     .example = "any, or fingerprints such as sha256:HEX"},
    TOKEN_LIFETIME(principal),
    TOKENS(principal, SHOWN | SB_FIELD_WITHHELD),
    {"person", SB_FIELD_STRING, STORED | SHOWN | SB_FIELD_WITHHELD, MEMBER(principal.person),
     .help = "who signs in as it by single sign-on"},
    {"issuer", SB_FIELD_STRING, STORED | SB_FIELD_WITHHELD, MEMBER(principal.issuer)},
    {"subject", SB_FIELD_STRING, STORED | SB_FIELD_WITHHELD, MEMBER(principal.subject)},
    {"groups", SB_FIELD_LIST, STORED | SB_FIELD_WITHHELD, MEMBER(principal.groups)},
    {0}};

#define BY_ACTION (EVERYWHERE | SB_FIELD_MAPPING | SB_FIELD_VERBATIM | ADVANCED)
#define PEM(path) SB_FIELD_STRING, EVERYWHERE | SECRET | ADVANCED, MEMBER(path), .max = SB_PEM_MAX

static const struct sb_field service_fields[] = {
    IDENTITY,
    {"actions", SB_FIELD_RECORDS,
     FIRST_EVERYWHERE | SB_FIELD_URL | SB_FIELD_FROM_FILE | SB_FIELD_MAPPING | SB_FIELD_CUSTOM,
     MEMBER(service.actions), .compute = sb_compute_actions, .members = action_fields,
     .flag = "action", .element = "Action", .xml_type = "Action",
     .help = "a SOAP action, a Body element or *, and its URL or the word endpoints",
     .value_name = "ACTION=URL"},
    {"endpoints", SB_FIELD_LIST, EVERYWHERE | URL | SB_FIELD_VERBATIM | SB_FIELD_CUSTOM,
     MEMBER(service.endpoints), .flag = "endpoint", .value_name = "[NODE=]URL",
     .help = "one of several URLs that serve the same calls, and the node that reaches it"},
    {"wsdl", SB_FIELD_STRING, STORED | GIVEN | YAML | SB_FIELD_FROM_FILE | SB_FIELD_CUSTOM,
     MEMBER_AS(service.wsdl, sb_wsdl_accessor), .flag = "wsdl", .value_name = "FILE|URL",
     .help = "a WSDL that gives its operations, and that callers can get from any node",
     .label = "WSDL"},
    {"wsdl-bytes", SB_FIELD_NUMBER, SHOWN, .compute = sb_compute_wsdl_bytes},
    {"operations", SB_FIELD_RECORDS, SHOWN, .compute = sb_compute_wsdl_operations,
     .members = sb_wsdl_operation_fields, .element = "Operation", .xml_type = "WsdlOperation"},
    {"validate", SB_FIELD_BOOLEAN, EVERYWHERE, MEMBER(service.validate),
     .help = "refuse a request whose Body does not fit the WSDL"},
    ACL("callers", service.callers, sb_compute_callers, "who may call it"),
    {"node", SB_FIELD_STRING, FIRST_EVERYWHERE | SB_FIELD_NODE | SB_FIELD_OPTIONAL,
     MEMBER(service.node), .element = "RelayNode", .default_help = "any node",
     .help = "the node that can reach its endpoints", .value_name = "NODE", .label = "Relayed by"},
    {"timeout", SB_FIELD_DURATION, FIRST_EVERYWHERE, MEMBER(service.timeout), .noun = "time-out",
     .default_value = 30, .min = 1, .max = SB_SERVICE_SECONDS_MAX,
     .help = "how long an endpoint may take", .label = "Time-out"},
    {"balance", SB_FIELD_CHOICE, EVERYWHERE | ADVANCED, MEMBER(service.balance),
     .choices = sb_balance_names, .help = "how a call chooses among the endpoints"},
    {"health-check", SB_FIELD_STRING, EVERYWHERE | ADVANCED, MEMBER(service.health_check),
     .max = SB_URL_MAX, .value_name = "/PATH|?QUERY", .example = "/health",
     .help = "what to GET from each endpoint, which is set aside unless it answers 2xx"},
    {"health-interval", SB_FIELD_DURATION, EVERYWHERE | ADVANCED, MEMBER(service.health_interval),
     .default_value = 5, .min = 1, .max = 3600,
     .help = "the time between health checks, and before a failing endpoint is tried again"},
    {"match", SB_FIELD_LIST, BY_ACTION, MEMBER(service.matches), .value_name = "'ACTION=NAME ...'",
     .help = "further SOAP actions and Body elements that select an action"},
    {"where", SB_FIELD_LIST, BY_ACTION, MEMBER(service.wheres), .value_name = "ACTION=COND",
     .help = "a condition on the request that selects an action", .label = "Conditions"},
    {"xpath", SB_FIELD_LIST, BY_ACTION, MEMBER(service.xpaths), .value_name = "ACTION=EXPR",
     .help = "an XPath on the envelope that selects an action", .element = "XPath",
     .label = "XPaths"},
    {"action-callers", SB_FIELD_LIST, BY_ACTION, MEMBER(service.action_callers),
     .value_name = "ACTION=A,B", .help = "which of the callers may call an action"},
    {"safe-to-repeat", SB_FIELD_LIST, EVERYWHERE | ADVANCED, MEMBER(service.safe_to_repeat),
     .value_name = "ACTION,...",
     .help = "the actions that may go to another endpoint after one may have run them"},
    {"one-way", SB_FIELD_LIST, EVERYWHERE | ADVANCED, MEMBER(service.one_way),
     .value_name = "ACTION,...", .help = "the actions whose callers get 202 and no response"},
    {"ca", PEM(service.ca), .label = "Authorities",
     .help = "the endpoints' authorities, as PEM, in place of the system's"},
    {"cert", PEM(service.cert), .label = "Client certificate",
     .help = "a certificate to show to the endpoints, as PEM"},
    {"key", PEM(service.key), .label = "Client key",
     .help = "that certificate's key, unless it is in the same file"},
    {"header", SB_FIELD_LIST, STORED | GIVEN | YAML | SECRET | SB_FIELD_CUSTOM | ADVANCED,
     MEMBER(service.headers), .element = "Headers", .xml_type = "Headers", .value_name = "'K: V'",
     .help = "a header to send with each call; its value is never shown", .label = "Headers"},
    {"header-names", SB_FIELD_LIST, SHOWN | SB_FIELD_REPEATED, .compute = sb_compute_header_names,
     .element = "HeaderName", .json_key = "headers"},
    {"username", SB_FIELD_STRING, EVERYWHERE | FOR_HOME | SB_FIELD_VERBATIM | ADVANCED,
     MEMBER(service.username), .max = SB_ACTION_MAX, .value_name = "NAME",
     .help = "the user name to sign in to the endpoints with"},
    {"password", SB_FIELD_STRING, EVERYWHERE | SECRET | SB_FIELD_VERBATIM | ADVANCED,
     MEMBER(service.password), .max = SB_URL_MAX,
     .help = "the password to sign in to the endpoints with"},
    {"auth", SB_FIELD_CHOICE, EVERYWHERE | ADVANCED, MEMBER(service.auth),
     .choices = sb_endpoint_auth_names, .noun = "way to sign in",
     .help = "how the user name and the password are sent"},
    {"pass-headers", SB_FIELD_LIST, EVERYWHERE | ADVANCED, MEMBER(service.pass_headers),
     .value_name = "NAME,...|none", .default_help = "traceparent,tracestate",
     .help = "the HTTP headers to relay, in both directions"},
    {"caller-header", SB_FIELD_STRING, EVERYWHERE | ADVANCED, MEMBER(service.caller_header),
     .value_name = "NAME", .example = "X-Caller",
     .help = "an HTTP header that tells the endpoint which principal called"},
    {"caller-rate", SB_FIELD_STRING, EVERYWHERE | ADVANCED, MEMBER(service.caller_rate),
     .value_name = "RATE", .default_help = "no limit", .example = "100/s",
     .help = "the most calls that each caller may make"},
    {"max-in-flight", SB_FIELD_NUMBER, EVERYWHERE | ADVANCED, MEMBER(service.max_in_flight),
     .default_value = 1000, .min = 1, .max = 100000,
     .help = "the most calls that a node has open at the endpoints"},
    {"record", SB_FIELD_STRING, EVERYWHERE | ADVANCED, MEMBER(service.record), .max = SB_PATH_MAX,
     .value_name = "PATH", .help = "where to publish a record of each call",
     .label = "Record calls to"},
    {"record-publisher", SB_FIELD_STRING, EVERYWHERE | ADVANCED, MEMBER(service.record_publisher),
     .value_name = "PRINCIPAL", .default_help = SB_ADMIN,
     .help = "the principal that publishes the records"},
    {"record-bodies", SB_FIELD_BOOLEAN, EVERYWHERE | ADVANCED, MEMBER(service.record_bodies),
     .help = "put the start of the request and of the response in each record"},
    {"urls", SB_FIELD_LIST, FIRST | FOR_HOME, MEMBER(service.urls)},
    {"endpoint-nodes", SB_FIELD_LIST, STORED, MEMBER(service.endpoint_nodes)},
    {"endpoint-actions", SB_FIELD_LIST, STORED, MEMBER(service.endpoint_actions)},
    {"compiled", SB_FIELD_RECORD, 0, MEMBER_AS(service.compiled, sb_service_actions_accessor)},
    {0}};

static const struct sb_field node_fields[] = {
    IDENTITY,
    {"parent", SB_FIELD_STRING, FIRST_EVERYWHERE | SB_FIELD_NODE | SB_FIELD_CUSTOM,
     MEMBER(node.parent),
     .find_default = sb_default_node, .default_help = "the node that is called",
     .help = "the node that it connects to; changing it moves the node", .value_name = "NODE"},
    {"fallback", SB_FIELD_STRING, EVERYWHERE | SB_FIELD_NODE | SB_FIELD_OPTIONAL,
     MEMBER(node.fallback), .default_help = "none",
     .help = "the node that it connects to while its parent is lost", .value_name = "NODE"},
    {"failback-after", SB_FIELD_DURATION, EVERYWHERE | ADVANCED, MEMBER(node.failback_after),
     .default_value = 30, .min = 1, .max = 86400,
     .help = "how long its parent must be steady before it leaves its fallback"},
    {"attached-to", SB_FIELD_STRING, SHOWN, .compute = sb_compute_attached_to,
     .help = "the node that it last connected to, unless that is its parent"},
    {"moved", SB_FIELD_BOOLEAN, STORED, MEMBER(node.moved)},
    {"parent-url", SB_FIELD_STRING, STORED | SHOWN, MEMBER(node.parent_url), .label = "Parent URL",
     .help = "where it reaches the parent that it has been moved to"},
    {"fallback-url", SB_FIELD_STRING, STORED | SHOWN, MEMBER(node.fallback_url),
     .label = "Fallback URL", .help = "where it reaches its fallback"},
    {"trusted", SB_FIELD_BOOLEAN, FIRST_EVERYWHERE, MEMBER(node.trusted),
     .help = "let administrators, operators and viewers sign in there",
     .negative_flag = "untrusted"},
    {"settings", SB_FIELD_LIST,
     FIRST_EVERYWHERE | SB_FIELD_MAPPING | SB_FIELD_REPEATED | SB_FIELD_CUSTOM | SB_FIELD_WITHHELD,
     MEMBER(node.settings), .element = "Setting",
     .help = "NAME=VALUE, which wins over the node's own setting"},
    {"groups", SB_FIELD_LIST, EVERYWHERE | SB_FIELD_CUSTOM, MEMBER(node.groups), .flag = "group",
     .value_name = "GROUP,...", .example = "shops, north",
     .help = "all the groups that it is in; where two give a value, the earlier wins"},
    {"inherited", SB_FIELD_LIST, STORED | SHOWN | SB_FIELD_WITHHELD | SB_FIELD_REPEATED,
     MEMBER(node.inherited), .compute = sb_compute_inherited,
     .help = "the values that it has from its groups, each as NAME=VALUE (group:GROUP)"},
    {"inherited-from", SB_FIELD_LIST, STORED, MEMBER(node.inherited_from)},
    {"labels", SB_FIELD_LIST,
     EVERYWHERE | SB_FIELD_MAPPING | SB_FIELD_VERBATIM | SB_FIELD_REPEATED | SB_FIELD_CUSTOM,
     MEMBER(node.labels), .element = "Label", .flag = "label", .value_name = "KEY=VALUE",
     .help = "a label for rules to use as {{label.KEY}}; KEY= removes it", .example = "store=7"},
    {"refusal", SB_FIELD_STRING, FIRST | SHOWN, MEMBER_AS(node.refusal, sb_chars_accessor),
     .help = "why the last settings were rolled back"},
    {"joined-with", SB_FIELD_STRING, STORED | SHOWN | YAML | SB_FIELD_INITIAL,
     MEMBER(node.joined_with), .help = "the join token with which it added itself"},
    {"key", SB_FIELD_STRING, STORED | YAML | SB_FIELD_INITIAL,
     MEMBER_AS(node.key, sb_chars_accessor), .max = 2 * (uint64_t)SB_HASH_SIZE,
     .help = "the hash of the public key with which it renews its token"},
    {"hosts", SB_FIELD_LIST, STORED | SHOWN | YAML | SB_FIELD_INITIAL, MEMBER(node.hosts),
     .help = "the hosts that its join token allows in its certificate"},
    TOKEN_LIFETIME(node),
    TOKENS(node, SHOWN | SB_FIELD_WITHHELD),
    {"seal", SB_FIELD_NUMBER, FIRST, MEMBER(node.id_salt)},
    {"certified-hosts", SB_FIELD_LIST, STORED, MEMBER(node.certified_hosts)},
    {"former-nodes", SB_FIELD_LIST, STORED, MEMBER(node.former_nodes)},
    {0}};

static const struct sb_field group_fields[] = {
    IDENTITY,
    {"fallback", SB_FIELD_STRING, EVERYWHERE | SB_FIELD_NODE | SB_FIELD_OPTIONAL | SB_FIELD_CUSTOM,
     MEMBER(group.fallback), .default_help = "none", .value_name = "NODE",
     .help = "the node that a member connects to while its parent is lost"},
    {"settings", SB_FIELD_LIST, EVERYWHERE | SB_FIELD_MAPPING | SB_FIELD_REPEATED | SB_FIELD_CUSTOM,
     MEMBER(group.settings), .element = "Setting",
     .help = "NAME=VALUE, which is pushed to each member"},
    {"members", SB_FIELD_LIST, SHOWN | SB_FIELD_REPEATED, .element = "Member",
     .help = "the nodes that are in it"},
    {"rolled-back-at", SB_FIELD_LIST, SHOWN | SB_FIELD_REPEATED,
     .help = "the members that could not apply their last settings"},
    {0}};

#define TEN_YEARS (UINT64_C(3650) * 86400)

static const struct sb_field join_token_fields[] = {
    IDENTITY,
    {"parent", SB_FIELD_STRING, STORED | GIVEN | SHOWN | SB_FIELD_NODE | SB_FIELD_OPTIONAL,
     MEMBER(join_token.parent), .default_help = "whichever node a site connects to",
     .help = "the only node under which sites may join", .value_name = "NODE"},
    {"groups", SB_FIELD_LIST, STORED | GIVEN | SHOWN, MEMBER(join_token.groups), .flag = "group",
     .value_name = "GROUP,...", .example = "shops, north", .help = "the groups that each site joins"},
    {"expires-after", SB_FIELD_DURATION, GIVEN, MEMBER(join_token.tokens.lifetime),
     .flag = "expires", .default_value = 86400, .min = 1, .max = TEN_YEARS,
     .help = "how long sites can join with it"},
    {"uses", SB_FIELD_NUMBER, STORED | GIVEN | SHOWN, MEMBER(join_token.uses), .max = 1000000,
     .help = "how many sites may join with it; 0 is any number"},
    {"used", SB_FIELD_NUMBER, STORED | SHOWN, MEMBER(join_token.used),
     .help = "how many sites have joined with it"},
    {"lifetime", SB_FIELD_DURATION, STORED | GIVEN | SHOWN | ADVANCED, MEMBER(join_token.lifetime),
     .default_value = UINT64_C(365) * 86400, .min = 2, .max = TEN_YEARS,
     .help = "how long a site's token and certificate last, unless it renews them"},
    {"hosts", SB_FIELD_LIST, STORED | GIVEN | SHOWN | ADVANCED, MEMBER(join_token.hosts),
     .value_name = "HOST,...", .default_help = "those that a site asks for",
     .example = "{name}.shops.example, 192.168.*",
     .help = "the hosts for a site's certificate; {name} is its name, and * admits what it asks for"},
    TOKENS(join_token, SHOWN),
    {"authority", SB_FIELD_STRING, STORED, MEMBER(join_token.authority)},
    {0}};

#define PRODUCER_TEXT(which) MEMBER(source.producer.texts[which]), .max = SB_URL_MAX
#define FOR_WSN .schemes = SB_WSN_SCHEMES
#define FOR_KAFKA .schemes = SB_KAFKA_SCHEMES
#define WINDOWS(name) MEMBER(source.producer.windows.name), .schemes = SB_WEF_URL
#define FOR_SERVERS .schemes = SB_WSN_SCHEMES " " SB_KAFKA_SCHEMES

static const struct sb_field source_fields[] = {
    IDENTITY,
    {"path", SB_FIELD_STRING, FIRST_EVERYWHERE | SB_FIELD_REQUIRED | SB_FIELD_CUSTOM,
     MEMBER(source.path),
     .help = "the path that its events are published under", .value_name = "PATH"},
    {"publisher", SB_FIELD_STRING, FIRST_EVERYWHERE, MEMBER(source.publisher),
     .find_default = sb_default_caller, .default_help = "the caller",
     .help = "the principal that it publishes as", .value_name = "PRINCIPAL"},
    {"home", SB_FIELD_STRING, FIRST_EVERYWHERE | SB_FIELD_NODE | SB_FIELD_HOME, MEMBER(source.home),
     .find_default = sb_default_node, .default_help = "the node that is called",
     .help = "the node that receives its events, or a group, whose members all do",
     .value_name = "NODE|group:G"},
    {"priority", SB_FIELD_CHOICE, FIRST_EVERYWHERE | ADVANCED, MEMBER(source.priority),
     .choices = sb_priority_names, .default_value = SB_NORMAL,
     .help = "the priority of its events"},
    {"url", SB_FIELD_STRING, FIRST_EVERYWHERE | URL, PRODUCER_TEXT(SB_PRODUCER_URL),
     .help = "the camera or other producer to subscribe to, kafka://BROKER/TOPIC, file:GLOB, or wef",
     .value_name = "URL", .label = "URL"},
    {"multiline", SB_FIELD_STRING, EVERYWHERE | NEEDS_URL | SB_FIELD_VERBATIM,
     PRODUCER_TEXT(SB_PRODUCER_MULTILINE), .schemes = "file",
     .help = "for files: a regular expression that matches the first line of each event",
     .value_name = "PATTERN", .default_help = "each line is an event"},
    {"protocol", SB_FIELD_CHOICE, FIRST_EVERYWHERE | PRODUCER | ADVANCED,
     MEMBER(source.producer.protocol), .choices = sb_source_protocol_names, FOR_WSN,
     .find_default = sb_default_protocol,
     .default_help = "onvif if the URL contains /onvif, and otherwise wsn",
     .help = "the protocol that the producer speaks"},
    {"mode", SB_FIELD_CHOICE, FIRST_EVERYWHERE | PRODUCER | ADVANCED,
     MEMBER(source.producer.mode), .choices = sb_source_mode_names, .default_value = SB_BY_PULL,
     FOR_WSN, .help = "whether the node asks for events, or the producer posts them"},
    {"expression", SB_FIELD_STRING, FIRST_EVERYWHERE | PRODUCER | ADVANCED,
     PRODUCER_TEXT(SB_PRODUCER_TOPICS), .noun = "topics", .element = "Topics",
     .stored_key = "topics", FOR_WSN,
     .help = "which of the producer's topics to ask for", .value_name = "EXPRESSION",
     .default_help = "all"},
    {"username", SB_FIELD_STRING, FIRST_EVERYWHERE | PRODUCER | SB_FIELD_VERBATIM,
     PRODUCER_TEXT(SB_PRODUCER_USERNAME), FOR_SERVERS,
     .help = "the user name to sign in to the producer with", .value_name = "NAME"},
    {"password", SB_FIELD_STRING, FIRST | GIVEN | YAML | NEEDS_URL | SECRET | SB_FIELD_VERBATIM,
     PRODUCER_TEXT(SB_PRODUCER_PASSWORD), FOR_SERVERS,
     .help = "the password to sign in to the producer with"},
    {"ca", SB_FIELD_STRING, EVERYWHERE | NEEDS_URL | SECRET,
     MEMBER(source.producer.texts[SB_PRODUCER_CA]), .max = SB_PRODUCER_CA_MAX, FOR_SERVERS,
     .help = "the producer's certificate or authorities, as PEM, in place of the system's",
     .label = "Certificate"},
    {"auth", SB_FIELD_CHOICE, FIRST_EVERYWHERE | PRODUCER | ADVANCED,
     MEMBER(source.producer.auth), .choices = sb_source_auth_names, .noun = "way to sign in",
     .default_value = SB_ANY_DIGEST, FOR_WSN,
     .help = "how to sign in to the producer"},
    {"callback", SB_FIELD_STRING, FIRST_EVERYWHERE | NEEDS_URL | URL | ADVANCED,
     PRODUCER_TEXT(SB_PRODUCER_CALLBACK), FOR_WSN,
     .help = "for push: the node's address, as the producer reaches it", .value_name = "URL"},
    {"lease", SB_FIELD_DURATION, FIRST_EVERYWHERE | PRODUCER | ADVANCED,
     MEMBER(source.producer.lease), .default_value = 60, .min = 2, .max = SB_SOURCE_LEASE_MAX,
     FOR_WSN, .help = "the lease to ask for, which is renewed half-way"},
    {"group", SB_FIELD_STRING, EVERYWHERE | NEEDS_URL | ADVANCED,
     MEMBER(source.producer.texts[SB_PRODUCER_GROUP]), .max = 249, FOR_KAFKA,
     .help = "for Kafka: the consumer group whose offsets it commits", .value_name = "NAME",
     .default_help = "signalbox- and the source's name"},
    {"sasl", SB_FIELD_CHOICE, EVERYWHERE | NEEDS_URL | ADVANCED,
     MEMBER(source.producer.mechanism), .choices = sb_sasl_mechanism_names, FOR_KAFKA,
     .noun = "SASL mechanism", .help = "for Kafka: how to sign in", .label = "SASL"},
    {"cert", SB_FIELD_STRING, EVERYWHERE | NEEDS_URL | SECRET | ADVANCED,
     MEMBER(source.producer.texts[SB_PRODUCER_CERT]), .max = SB_PRODUCER_CA_MAX, FOR_KAFKA,
     .help = "for Kafka: a certificate to show to the brokers, and its key, as PEM",
     .label = "Client certificate"},
    {"channels", SB_FIELD_LIST, EVERYWHERE | PRODUCER, WINDOWS(channels),
     .help = "for Windows: the event logs to forward", .value_name = "NAME,...",
     .default_help = "a query for security monitoring", .example = "Security, System"},
    {"query", SB_FIELD_STRING,
     EVERYWHERE | PRODUCER | SB_FIELD_CODE | SB_FIELD_FROM_FILE | SB_FIELD_XML_FILE | ADVANCED,
     MEMBER(source.producer.texts[SB_PRODUCER_QUERY]), .max = SB_WINDOWS_QUERY_MAX,
     .schemes = SB_WEF_URL, .help = "for Windows: a QueryList in XML, in place of channels"},
    {"machines", SB_FIELD_LIST, EVERYWHERE | PRODUCER, WINDOWS(machines),
     .help = "for Windows: the names that may use it, with * for any text and ! to exclude",
     .value_name = "PATTERN,...", .default_help = "all that sign in"},
    {"read-existing", SB_FIELD_BOOLEAN, EVERYWHERE | PRODUCER | ADVANCED, WINDOWS(reads_existing),
     .default_value = true, .help = "for Windows: a new machine starts with its oldest event"},
    {"text", SB_FIELD_CHOICE, EVERYWHERE | PRODUCER | ADVANCED, WINDOWS(text),
     .choices = sb_windows_text_names,
     .help = "for Windows: whether each event also has its message in words"},
    {"heartbeat", SB_FIELD_DURATION, EVERYWHERE | PRODUCER | ADVANCED, WINDOWS(heartbeat),
     .default_value = 300, .min = 1, .max = 86400,
     .help = "for Windows: how often a machine with no events reports that it is alive"},
    {"batch", SB_FIELD_NUMBER, EVERYWHERE | PRODUCER | ADVANCED, WINDOWS(batch),
     .max = SB_BATCH_MAX, .default_help = "0, for as many as fit",
     .help = "for Windows: the most events in one message"},
    {"linger", SB_FIELD_DURATION, EVERYWHERE | PRODUCER | ADVANCED, WINDOWS(linger),
     .default_value = 10, .min = 1, .max = 86400,
     .help = "for Windows: how long a machine may hold an event to fill a message"},
    {"token", SB_FIELD_STRING, FIRST | FOR_HOME, PRODUCER_TEXT(SB_PRODUCER_TOKEN)},
    {"hash-key", SB_FIELD_STRING, STORED | FOR_HOME, PRODUCER_TEXT(SB_PRODUCER_HASH_KEY)},
    TOKENS(source, SB_FIELD_WITHHELD),
    {0}};

/* clang-format on */

const struct sb_field *sb_fields_of(enum sb_kind kind)
{
    static const struct sb_field none[] = {{0}};
    static const struct sb_field *const tables[] = {
        [SB_TOPIC] = topic_fields,         [SB_SUBSCRIPTION] = subscription_fields,
        [SB_PRINCIPAL] = principal_fields, [SB_SERVICE] = service_fields,
        [SB_NODE] = node_fields,           [SB_SOURCE] = source_fields,
        [SB_GROUP] = group_fields,         [SB_JOIN_TOKEN] = join_token_fields,
        [SB_UNKNOWN_KIND] = none};

    return tables[kind];
}
