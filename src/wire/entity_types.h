/* entity_types.h - the contract's XML types for entities and for the requests that change them.
 *
 * Each type's elements follow from a table of routing/model/field.h. entity_xml.c reads and writes
 * them, and entity_schema.c describes them in schemas/entities.xsd.
 */
#ifndef SB_WIRE_ENTITY_TYPES_H
#define SB_WIRE_ENTITY_TYPES_H

#include "routing/model/field.h"

struct soap;

/* An element that is no field. gSOAP has generated its type, and a member points to its value. */
struct sb_extra_element {
    const char *name, *type;
    size_t offset;
    bool (*read)(struct soap *soap, const char *tag, void *member);
    int (*write)(struct soap *soap, const char *tag, const void *member);
};

struct sb_type_element {
    char tag[sizeof "sb:" + SB_NAME_MAX];
    const struct sb_field *field;         /* Or NULL, if it is an extra one. */
    const struct sb_extra_element *extra; /* Or NULL. */
    const struct sb_entity_type *type;    /* Of a record, or of the element around a list. */
    bool required, repeated;
};

struct sb_entity_type {
    const char *name;

    /* The elements that have been released, in their fixed order. A '!' marks those that are
     * required. Any other field is an optional element after them. */
    const char *released;
    const char *description;
    unsigned appears; /* SB_FIELD_GIVEN for a request, or else SB_FIELD_SHOWN. */
    const struct sb_extra_element *extras;

    /* Worked out when it is first used. A type that only wraps a list has one element, its item. */
    struct sb_type_element *elements;
    size_t count;
};

/* The last has no name. */
const struct sb_entity_type *sb_entity_types(void);
const struct sb_entity_type *sb_entity_type_named(const char *name);

/* The element of each item, if the field is a list with an element around its items; or NULL. */
const char *sb_entity_list_item(const struct sb_field *field);

/* Appends schemas/entities.xsd. */
void sb_entity_schema_write(struct sb_buf *out);

#endif
