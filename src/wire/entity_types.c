#include "wire/entity_types.h"

#include <pthread.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/text.h"
#include "gen/soapH.h"

#define POINTER_TO(T)                                                                              \
    static bool read_##T(struct soap *soap, const char *tag, void *member)                         \
    {                                                                                              \
        return soap_in_PointerTo##T(soap, tag, member, NULL) != NULL;                              \
    }                                                                                              \
    static int write_##T(struct soap *soap, const char *tag, const void *member)                   \
    {                                                                                              \
        return soap_out_PointerTo##T(soap, tag, -1, member, "");                                   \
    }

POINTER_TO(sb__Stamp)
POINTER_TO(xsd__boolean)
POINTER_TO(sb__TopicStatus)
POINTER_TO(sb__SubscriptionStatus)
POINTER_TO(sb__InletStatus)

/* clang-format off */
#define EXTRA(T, name, type, C) {#name, type, offsetof(struct sb__##T, name), read_##C, write_##C}
#define EXTRAS(...) (const struct sb_extra_element[]){__VA_ARGS__, {0}}
#define IF_STAMP(T) EXTRA(T, IfStamp, "sb:Stamp", sb__Stamp)
#define DISCARD(T) EXTRA(T, Discard, "xs:boolean", xsd__boolean)
#define STATUS(T, S) EXTRAS(EXTRA(T, Status, "sb:" #S, sb__##S))
#define IDENTITY "Name! Id! Stamp! "
#define LEFT_OUT                                                                                   \
    "A field that is left out takes its default, or stays as it is if the entity exists. "

static struct sb_entity_type types[] = {
    /* Entities. */
    {"Topic",
     IDENTITY "Tier! Publishers! Subscribers! RetentionSeconds! QuotaBytes! Subscription Status "
     "Weight! Rule Hold SchemaBytes! Schema",
     "The first segment of a path. Only GetTopic gives the Schema itself.",
     SB_FIELD_SHOWN, STATUS(Topic, TopicStatus)},
    {"Subscription",
     IDENTITY "Expression! Url Format! Tier! OnFull! Batch! Owner! Home! HeaderName Status "
     "Draining Where XPath Option",
     "Sends the events that Expression matches to Url, from the node Home. Secrets in Url are "
     "masked, and of the headers only the names are shown. Only its home, and the nodes above "
     "that, know Url, the headers and the options. Only its home gives a Status.",
     SB_FIELD_SHOWN, STATUS(Subscription, SubscriptionStatus)},
    {"Principal", IDENTITY "Role! Tokens Certificates!",
     "Someone who signs in. The Role of a child's own administrator is local-administrator.",
     SB_FIELD_SHOWN},
    {"Service", IDENTITY "Action Callers! RelayNode TimeoutSeconds!",
     "Relays POST /services/NAME to an endpoint.", SB_FIELD_SHOWN},
    {"TreeNode", IDENTITY "Parent Trusted! Setting Refusal Tokens",
     "Any node but the root. It has no Parent if that is the root. It has an AttachedTo only while "
     "it is under another node than its Parent: its Fallback, or the parent that it is moving from.", SB_FIELD_SHOWN},
    {"Group", "Name! Id! Stamp!",
     "Nodes that share pushed settings and a fallback. A node's Groups make it a member. An ACL "
     "or a Home names the group as \"group:NAME\".", SB_FIELD_SHOWN},
    {"Source",
     IDENTITY "Path! Home! Publisher! Priority! Url Mode Protocol Auth Username Topics Callback "
     "LeaseSeconds Status Ca",
     "Takes events in at the node Home. With a Url it subscribes to that producer, and without one "
     "it is only a URL for others to post to. Only its home, and the nodes above that, know the "
     "producer. Only its home gives a Status. Ca is *** if it is set.",
     SB_FIELD_SHOWN, STATUS(Source, InletStatus)},
    {"JoinToken", IDENTITY "Uses! Used! LifetimeSeconds!",
     "Lets sites add themselves to the tree. Only the root holds it.", SB_FIELD_SHOWN},

    /* The requests that create and change them. */
    {"TopicRequest",
     "Name! Tier Publishers Subscribers RetentionSeconds QuotaBytes Weight Schema IfStamp Discard",
     LEFT_OUT "An ACL with no entries empties the list, and an empty Schema removes the schema.",
     SB_FIELD_GIVEN, EXTRAS(IF_STAMP(TopicRequest), DISCARD(TopicRequest))},
    {"SubscriptionRequest",
     "Name Expression Url Format Tier OnFull Batch Headers Home Where XPath Option IfStamp",
     LEFT_OUT "A new subscription needs Expression (WS-Topics) and Url, and is given a Name if it "
     "has none. A change needs Name. Only an administrator may choose the Home, or block as "
     "OnFull. Changing Expression, Where, XPath, Tier or Home makes a successor. An empty Where or "
     "XPath is removed. Headers replaces all the headers. Each Option replaces the one of its "
     "name, and an empty Value removes that.",
     SB_FIELD_GIVEN, EXTRAS(IF_STAMP(SubscriptionRequest))},
    {"PrincipalRequest", "Name! Role LifetimeSeconds Certificates IfStamp Discard",
     LEFT_OUT "LifetimeSeconds is only for a new principal.",
     SB_FIELD_GIVEN, EXTRAS(IF_STAMP(PrincipalRequest), DISCARD(PrincipalRequest))},
    {"ServiceRequest", "Name! Action Callers RelayNode TimeoutSeconds IfStamp",
     LEFT_OUT "Actions replace all that there were. An empty RelayNode means any node.",
     SB_FIELD_GIVEN, EXTRAS(IF_STAMP(ServiceRequest))},
    {"NodeRequest", "Name! Parent Trusted Setting LifetimeSeconds IfStamp Discard",
     LEFT_OUT "LifetimeSeconds is only for a new node. Another Parent moves the node, and an empty "
     "Fallback removes the fallback. The Setting NAME= takes that setting back.",
     SB_FIELD_GIVEN, EXTRAS(IF_STAMP(NodeRequest), DISCARD(NodeRequest))},
    {"GroupRequest", "Name!",
     LEFT_OUT "An empty Fallback removes the fallback. The Setting NAME= takes that setting back.",
     SB_FIELD_GIVEN, EXTRAS(IF_STAMP(GroupRequest))},
    {"SourceRequest",
     "Name! Path Home Publisher Priority Url Mode Protocol Auth Username Password Topics Callback "
     "LeaseSeconds IfStamp Ca",
     LEFT_OUT "A new source needs a Path. The elements after Url are for a source that has one. An "
     "empty Username, Password, Topics, Callback or Ca is removed.",
     SB_FIELD_GIVEN, EXTRAS(IF_STAMP(SourceRequest))},
    {"JoinTokenRequest", "Name!", "A field that is left out takes its default.", SB_FIELD_GIVEN},
    {"RuleRequest", "Topic! Name! Where XPath Priority Keep Before IfStamp",
     "A field that is left out stays as it is, and an empty one is removed. A rule needs a "
     "Priority, a tier to Keep, or one of Parse, Mask, Set, Route, Throttle and Drop.",
     SB_FIELD_GIVEN, EXTRAS(IF_STAMP(RuleRequest))},

    /* Records. */
    {"Stamp", "Epoch! Counter!",
     "When an entity last changed. Counter rises with each change; Epoch, 16 hexadecimal digits, "
     "changes when the root is rebuilt.", SB_FIELD_SHOWN},
    {"Rule", "Name! Where XPath Priority Keep!",
     "An event matches if it passes both Where and XPath. The first rule that matches and has a "
     "Priority sets it, and each that matches keeps copies in the tiers of Keep.", SB_FIELD_SHOWN},
    {"Option", "Name! Value!",
     "A setting by which a subscription suits its receiver. The names are those of the client's "
     "flags, less any -file. Value is as it is typed, or the contents of the file, which are never "
     "given back.", SB_FIELD_SHOWN},
    {"Action", "Name! Url",
     "Name is a SOAP action, or a Body element's name, alone or as {NAMESPACE}NAME. A node shows "
     "Url only if it has a use for it, and masks its password, its path and its query.",
     SB_FIELD_SHOWN},
    {"WsdlOperation", "Name! Selectors! OneWay! Digest!",
     "An operation of a service's WSDL. Selectors are the SOAP actions and Body elements that "
     "select it. Digest changes with its messages and their types.", SB_FIELD_SHOWN},
    {"Tokens", "TokenInfo LifetimeSeconds!",
     "Latest last. LifetimeSeconds is that of each new one, or 0 for ever.", SB_FIELD_SHOWN},
    {"TokenInfo", "Id! Expires",
     "Id is the start of the token's hash. Without Expires, it lasts for ever.", SB_FIELD_SHOWN},

    /* Lists. */
    {"List", "Entry", "The whole of a list. With no entries, it empties the list."},
    {"Acl", "Entry",
     "An entry is a principal's name, \"node:NAME\" or \"group:NAME\". An ACL admits its "
     "principals and all administrators; if it lists nodes or groups, then only on those nodes."},
    {"Tiers", "Tier", "Each is transient, durable or persistent."},
    {"Headers", "Header", "Each is \"Name: value\", and is sent with every POST."},
    {"ClientCertificates", "Entry",
     "Which of the certificates that bear a principal's name may sign in as it: \"any\", or up to "
     "four fingerprints, each \"sha256:HEX\"."},
    {0}};
/* clang-format on */

static struct sb_entity_type *find_type(const char *name)
{
    struct sb_entity_type *type = types;

    while (type->name && strcmp(type->name, name) != 0)
        type++;
    SB_ASSERT(type->name);
    return type;
}

static struct sb_type_element *find_element(const struct sb_entity_type *type, struct sb_bytes name)
{
    for (size_t i = 0; i < type->count; i++)
        if (sb_text_equals(name, type->elements[i].tag + strlen("sb:")))
            return &type->elements[i];
    return NULL;
}

/* Adds one if the type lacks it. */
static struct sb_type_element *element_named(struct sb_entity_type *type, struct sb_bytes name)
{
    struct sb_type_element element = {0};

    snprintf(element.tag, sizeof element.tag, "sb:%.*s", (int)name.len, name.data);
    if (!find_element(type, name))
        SB_PUSH(type->elements, type->count, element);
    return find_element(type, name);
}

static void lay_out(struct sb_entity_type *type, const struct sb_field *fields);

/* The type of a record, or of the element around a list; or else NULL. */
static const char *inner_type_name(const struct sb_field *field)
{
    if (!field->members && (field->type != SB_FIELD_LIST || field->flags & SB_FIELD_REPEATED))
        return NULL;
    return field->xml_type ? field->xml_type : "List";
}

static void add_field(struct sb_entity_type *type, const struct sb_field *field)
{
    struct sb_field_name name = sb_field_element(field);
    struct sb_type_element *element = element_named(type, sb_bytes_of(name.text));

    element->field = field;
    element->repeated = field->type == SB_FIELD_RECORDS || field->flags & SB_FIELD_REPEATED;
    if (inner_type_name(field)) {
        struct sb_entity_type *inner = find_type(inner_type_name(field));

        lay_out(inner, field->members);
        element->type = inner;
    }
}

/* `fields` is NULL for a type that wraps a list. */
static void lay_out(struct sb_entity_type *type, const struct sb_field *fields)
{
    static const struct sb_field items = {"items", SB_FIELD_LIST};
    struct sb_bytes rest = sb_bytes_of(type->released), name;

    if (type->count)
        return;
    while (sb_text_split(&rest, ' ', &name)) {
        bool required = name.data[name.len - 1] == '!';

        name.len -= required;
        element_named(type, name)->required = required;
    }
    if (!fields) {
        type->elements->field = &items;
        type->elements->repeated = true;
        return;
    }
    for (const struct sb_extra_element *extra = type->extras; extra && extra->name; extra++)
        element_named(type, sb_bytes_of(extra->name))->extra = extra;
    for (const struct sb_field *field = fields; field->name; field++)
        if (field->flags & type->appears)
            add_field(type, field);
    for (size_t i = 0; i < type->count; i++)
        SB_ASSERT(type->elements[i].field || type->elements[i].extra);
}

static void lay_out_all(void)
{
    static const char *const names[SB_KINDS][2] = {
        [SB_TOPIC] = {"Topic", "TopicRequest"},
        [SB_SUBSCRIPTION] = {"Subscription", "SubscriptionRequest"},
        [SB_PRINCIPAL] = {"Principal", "PrincipalRequest"},
        [SB_SERVICE] = {"Service", "ServiceRequest"},
        [SB_NODE] = {"TreeNode", "NodeRequest"},
        [SB_GROUP] = {"Group", "GroupRequest"},
        [SB_JOIN_TOKEN] = {"JoinToken", "JoinTokenRequest"},
        [SB_SOURCE] = {"Source", "SourceRequest"}};

    for (int kind = 0; kind < SB_KINDS; kind++)
        for (size_t i = 0; i < SB_COUNT(names[kind]); i++)
            lay_out(find_type(names[kind][i]), sb_fields_of(kind));
    lay_out(find_type("RuleRequest"), sb_rule_fields);
}

const struct sb_entity_type *sb_entity_types(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, lay_out_all);
    return types;
}

const struct sb_entity_type *sb_entity_type_named(const char *name)
{
    sb_entity_types();
    return find_type(name);
}

const char *sb_entity_list_item(const struct sb_field *field)
{
    const char *wrapper = field->type == SB_FIELD_LIST ? inner_type_name(field) : NULL;

    return wrapper ? sb_entity_type_named(wrapper)->released : NULL;
}
