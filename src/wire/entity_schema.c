/* entity_schema.c - writes schemas/entities.xsd from the types of entity_types.h. */
#include <ctype.h>
#include <inttypes.h>

#include "base/text.h"
#include "content/escape.h"
#include "wire/entity_types.h"

enum { WIDTH = 100 };

static void add_documentation(struct sb_buf *out, int indent, const char *text)
{
    struct sb_buf escaped = {0};
    size_t column = WIDTH;

    sb_xml_escape(&escaped, sb_bytes_of(text));

    struct sb_bytes rest = sb_buf_bytes(&escaped), word;
    sb_buf_printf(out, "%*s<xs:annotation><xs:documentation>", indent, "");
    while (sb_text_split(&rest, ' ', &word)) {
        if (column + 1 + word.len > WIDTH) {
            sb_buf_printf(out, "\n%*s", indent + 1, "");
            column = (size_t)indent + 1;
        }
        sb_buf_printf(out, " %.*s", (int)word.len, word.data);
        column += 1 + word.len;
    }
    sb_buf_printf(out, "\n%*s</xs:documentation></xs:annotation>\n", indent, "");
    sb_buf_free(&escaped);
}

/* Only a request is told the range and the default. */
static void describe_field(struct sb_buf *out, const struct sb_field *field, bool is_request)
{
    sb_buf_printf(out, "%c%s.", toupper((unsigned char)field->help[0]), field->help + 1);
    for (size_t i = 0; field->choices && field->choices[i]; i++)
        sb_buf_printf(out, "%s%s%s", i ? "" : " One of: ", field->choices[i],
                      field->choices[i + 1] ? ", " : ".");
    if (!is_request)
        return;
    if (sb_field_is_amount(field) && field->max)
        sb_buf_printf(out, " From %" PRIu64 " to %" PRIu64 "%s.", field->min, field->max,
                      field->max == SB_SIZE_OFF ? ", which means off" : "");
    if (field->default_help)
        sb_buf_printf(out, " Default: %s.", field->default_help);
    else if (sb_field_is_amount(field))
        sb_buf_printf(out, " Default: %" PRIu64 ".", field->default_value);
    else if (field->type == SB_FIELD_BOOLEAN)
        sb_buf_printf(out, " Default: %s.", field->default_value ? "true" : "false");
    else if (field->choices && !(field->flags & SB_FIELD_OPTIONAL))
        sb_buf_printf(out, " Default: %s.", field->choices[field->default_value]);
}

static const char *built_in_type(const struct sb_field *field)
{
    if (field->type == SB_FIELD_BOOLEAN)
        return "xs:boolean";
    return sb_field_is_amount(field) ? "xs:long" : "xs:string";
}

static void add_element(struct sb_buf *out, const struct sb_type_element *element, bool is_request)
{
    struct sb_buf description = {0};

    sb_buf_printf(out, "      <xs:element name=\"%s\" type=\"", element->tag + strlen("sb:"));
    if (element->type)
        sb_buf_printf(out, "sb:%s", element->type->name);
    else
        sb_buf_puts(out, element->extra ? element->extra->type : built_in_type(element->field));
    sb_buf_printf(out, "\"%s%s", element->required ? "" : " minOccurs=\"0\"",
                  element->repeated ? " maxOccurs=\"unbounded\"" : "");
    if (element->extra || !element->field->help) {
        sb_buf_puts(out, "/>\n");
        return;
    }
    describe_field(&description, element->field, is_request);
    sb_buf_puts(out, ">\n");
    add_documentation(out, 8, sb_buf_text(&description));
    sb_buf_puts(out, "      </xs:element>\n");
    sb_buf_free(&description);
}

void sb_entity_schema_write(struct sb_buf *out)
{
    sb_buf_puts(out,
                "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                "<!-- The routing table's entities, and the requests that change them. Part of\n"
                "     wsdl/platform.wsdl, whose rules for change apply. \"./dev reference\" writes "
                "this file\n"
                "     from routing/model/entity_fields.c and src/wire/entity_types.c. -->\n"
                "<xs:schema xmlns:xs=\"http://www.w3.org/2001/XMLSchema\" "
                "xmlns:sb=\"urn:signalbox:platform:1\"\n"
                "           targetNamespace=\"urn:signalbox:platform:1\" "
                "elementFormDefault=\"qualified\">\n"
                "  <xs:include schemaLocation=\"status.xsd\"/>\n");
    for (const struct sb_entity_type *type = sb_entity_types(); type->name; type++) {
        if (type->count == 0) /* No field has this type. */
            continue;
        sb_buf_printf(out, "\n  <xs:complexType name=\"%s\">\n", type->name);
        add_documentation(out, 4, type->description);
        sb_buf_puts(out, "    <xs:sequence>\n");
        for (size_t i = 0; i < type->count; i++)
            add_element(out, &type->elements[i], type->appears == SB_FIELD_GIVEN);
        sb_buf_puts(out, "    </xs:sequence>\n  </xs:complexType>\n");
    }
    sb_buf_puts(out, "</xs:schema>\n");
}
