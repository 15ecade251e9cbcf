#include "wire/entity_xml.h"

#include "gen/soapH.h"
#include "wire/codec.h"
#include "wire/entity_types.h"

/* Reading. Each function returns NULL for an element that is nil, and after setting soap->error. */

static json_t *read_record(struct soap *soap, const char *tag, const struct sb_entity_type *type,
                           bool nillable, void *holder);

static json_t *read_scalar(struct soap *soap, const struct sb_type_element *element)
{
    enum xsd__boolean *boolean = NULL;
    LONG64 *number = NULL;
    char *text = NULL;

    if (element->field->type == SB_FIELD_BOOLEAN)
        soap_in_PointerToxsd__boolean(soap, element->tag, &boolean, "xsd:boolean");
    else if (sb_field_is_amount(element->field))
        soap_in_PointerToLONG64(soap, element->tag, &number, "xsd:long");
    else if (soap_in_string(soap, element->tag, &text, "xsd:string") && !text && element->repeated)
        text = "";
    if (soap->error)
        return NULL;
    if (boolean)
        return json_boolean(*boolean != xsd__boolean__false_);
    return number ? json_integer(*number) : json_string_nocheck(text);
}

static json_t *read_value(struct soap *soap, const struct sb_type_element *element)
{
    if (!element->type)
        return read_scalar(soap, element);

    json_t *record = read_record(soap, element->tag, element->type, !element->repeated, NULL);
    if (!record || element->field->members)
        return record;

    json_t *items = json_incref(json_object_get(record, element->type->elements->field->name));
    json_decref(record);
    return items ? items : json_array();
}

static void read_element(struct soap *soap, const struct sb_type_element *element, json_t *record,
                         void *holder)
{
    if (element->extra) {
        element->extra->read(soap, element->tag, (char *)holder + element->extra->offset);
        return;
    }

    const char *name = element->field->name;
    json_t *value = read_value(soap, element);

    if (value && element->repeated && !json_object_get(record, name))
        json_object_set_new(record, name, json_array());
    if (value && element->repeated)
        json_array_append_new(json_object_get(record, name), value);
    else if (value)
        json_object_set_new(record, name, value);
}

/* As in gSOAP's own readers, elements may come in any order, and the codec decides about one that
 * is unknown or that comes twice. */
static void read_elements(struct soap *soap, const struct sb_entity_type *type, json_t *record,
                          void *holder)
{
    bool *seen = sb_codec_alloc(soap->user, type->count, sizeof *seen);

    while (!soap->error && soap_peek_element(soap) == SOAP_OK) {
        size_t i = 0;

        while (i < type->count &&
               (seen[i] || soap_match_tag(soap, soap->tag, type->elements[i].tag)))
            i++;
        if (i == type->count) {
            soap->error = soap_ignore_element(soap);
            continue;
        }
        seen[i] = !type->elements[i].repeated;
        read_element(soap, &type->elements[i], record, holder);
    }
    if (soap->error == SOAP_NO_TAG)
        soap->error = SOAP_OK;
}

/* `holder` is the struct that has the members for the type's extra elements. */
static json_t *read_record(struct soap *soap, const char *tag, const struct sb_entity_type *type,
                           bool nillable, void *holder)
{
    if (soap_element_begin_in(soap, tag, nillable, NULL) != SOAP_OK)
        return NULL;

    json_t *record = soap->null ? NULL : json_object();
    bool has_end_tag = soap->body;

    if (record && has_end_tag)
        read_elements(soap, type, record, holder);
    if (!soap->error && has_end_tag)
        soap_element_end_in(soap, tag);
    for (size_t i = 0; record && i < type->count && !soap->error; i++)
        if (type->elements[i].required && !json_object_get(record, type->elements[i].field->name))
            soap->error = SOAP_OCCURS;
    if (!soap->error)
        return record;
    json_decref(record);
    return NULL;
}

/* Each struct starts with its member `fields`. */
static void *read_struct(struct soap *soap, const char *tag, const char *type, void *value,
                         size_t size)
{
    value = value ? memset(value, 0, size) : sb_codec_alloc(soap->user, 1, size);
    soap->error = SOAP_OK;

    json_t *fields = read_record(soap, tag, sb_entity_type_named(type), false, value);
    if (!fields)
        return NULL;
    *(json_t **)value = sb_codec_keep(soap->user, fields);
    return value;
}

/* Writing. Each function leaves its failure in soap->error. */

struct writer {
    struct soap *soap;
    bool is_request; /* There an empty text takes a value away. Elsewhere it is left out. */
};

static void write_elements(struct writer out, const struct sb_entity_type *type,
                           const json_t *record, const void *holder);

static void write_items(struct writer out, const struct sb_type_element *element,
                        const json_t *items);

static void write_value(struct writer out, const struct sb_type_element *element,
                        const json_t *value)
{
    enum xsd__boolean boolean = json_is_true(value) ? xsd__boolean__true_ : xsd__boolean__false_;
    LONG64 number = json_integer_value(value);
    char *text = (char *)(json_is_string(value) ? json_string_value(value) : "");

    if (element->type) {
        soap_element_begin_out(out.soap, element->tag, -1, "");
        if (element->field->members)
            write_elements(out, element->type, value, NULL);
        else
            write_items(out, element->type->elements, value);
        soap_element_end_out(out.soap, element->tag);
    } else if (element->field->type == SB_FIELD_BOOLEAN) {
        soap_out_xsd__boolean(out.soap, element->tag, -1, &boolean, "");
    } else if (sb_field_is_amount(element->field)) {
        soap_out_LONG64(out.soap, element->tag, -1, &number, "");
    } else if (text[0] || out.is_request || element->required || element->repeated) {
        soap_out_string(out.soap, element->tag, -1, &text, "");
    }
}

static void write_items(struct writer out, const struct sb_type_element *element,
                        const json_t *items)
{
    for (size_t i = 0; i < json_array_size(items); i++)
        write_value(out, element, json_array_get(items, i));
}

static void write_elements(struct writer out, const struct sb_entity_type *type,
                           const json_t *record, const void *holder)
{
    for (const struct sb_type_element *element = type->elements;
         element < type->elements + type->count; element++) {
        if (element->extra) {
            element->extra->write(out.soap, element->tag,
                                  (const char *)holder + element->extra->offset);
            continue;
        }

        const json_t *value = json_object_get(record, element->field->name);
        if (element->repeated)
            write_items(out, element, value);
        else if (value || element->required)
            write_value(out, element, value);
    }
}

static int write_struct(struct soap *soap, const char *tag, const char *type_name,
                        const void *value)
{
    const struct sb_entity_type *type = sb_entity_type_named(type_name);

    soap_element_begin_out(soap, tag, -1, "");
    write_elements((struct writer){soap, type->appears == SB_FIELD_GIVEN}, type,
                   *(json_t *const *)value, value);
    return soap->error ? soap->error : soap_element_end_out(soap, tag);
}

#define DEFINE_SERIALISERS(T)                                                                      \
    void soap_default_sb__##T(struct soap *soap, struct sb__##T *value)                            \
    {                                                                                              \
        *value = (struct sb__##T){0};                                                              \
    }                                                                                              \
    void soap_serialize_sb__##T(struct soap *soap, const struct sb__##T *value)                    \
    {                                                                                              \
    }                                                                                              \
    int soap_out_sb__##T(struct soap *soap, const char *tag, int id, const struct sb__##T *value,  \
                         const char *type)                                                         \
    {                                                                                              \
        return write_struct(soap, tag, #T, value);                                                 \
    }                                                                                              \
    struct sb__##T *soap_in_sb__##T(struct soap *soap, const char *tag, struct sb__##T *value,     \
                                    const char *type)                                              \
    {                                                                                              \
        return read_struct(soap, tag, #T, value, sizeof *value);                                   \
    }

DEFINE_SERIALISERS(Topic)
DEFINE_SERIALISERS(TopicRequest)
DEFINE_SERIALISERS(RuleRequest)
DEFINE_SERIALISERS(Subscription)
DEFINE_SERIALISERS(SubscriptionRequest)
DEFINE_SERIALISERS(JoinToken)
DEFINE_SERIALISERS(JoinTokenRequest)
DEFINE_SERIALISERS(Principal)
DEFINE_SERIALISERS(PrincipalRequest)
DEFINE_SERIALISERS(Service)
DEFINE_SERIALISERS(ServiceRequest)
DEFINE_SERIALISERS(TreeNode)
DEFINE_SERIALISERS(NodeRequest)
DEFINE_SERIALISERS(Group)
DEFINE_SERIALISERS(GroupRequest)
DEFINE_SERIALISERS(Source)
DEFINE_SERIALISERS(SourceRequest)
