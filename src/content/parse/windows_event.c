/* The XML in which Windows renders an event. A field's name is the path of an element or an
 * attribute, less the elements that every event has. */
#include "base/text.h"
#include "content/parse/formats.h"
#include "content/xml/flat_tree.h"

struct reader {
    const struct sb_flat_tree *tree;
    struct sb_event_fields *fields;
    struct sb_buf name;
    unsigned unnamed; /* The Data elements without a name so far. */
};

static struct sb_bytes text_of(const struct reader *reader, struct sb_flat_tree_slice slice)
{
    return (struct sb_bytes){reader->tree->text.data + slice.start, slice.len};
}

static bool is_named(const struct reader *reader, size_t node, const char *name)
{
    return sb_text_equals(text_of(reader, reader->tree->nodes[node].local_name), name);
}

/* Whether `node` is within `ancestor`, given that all the nodes between the two are. */
static bool is_within(const struct reader *reader, size_t node, size_t ancestor)
{
    return node < reader->tree->count && reader->tree->nodes[node].parent >= ancestor;
}

/* The first element directly in `parent` that comes after the node `after`, or 0. */
static size_t next_child(const struct reader *reader, size_t parent, size_t after)
{
    const struct sb_flat_tree_node *nodes = reader->tree->nodes;

    for (size_t i = after + 1; is_within(reader, i, parent); i++)
        if (nodes[i].parent == parent && nodes[i].kind == SB_FLAT_TREE_ELEMENT)
            return i;
    return 0;
}

static void extend_name(struct reader *reader, struct sb_bytes part)
{
    if (reader->name.len)
        sb_buf_putc(&reader->name, '.');
    sb_buf_add(&reader->name, part.data, part.len);
}

/* The whole document is known to be UTF-8. The field `machine` is the name that signed in to the
 * collector, which no part of the event may replace. */
static void set(struct reader *reader, size_t node)
{
    struct sb_event_field field = {sb_buf_bytes(&reader->name), SB_VALUE_TEXT,
                                   text_of(reader, reader->tree->nodes[node].value)};

    if (sb_text_equals(field.name, "machine"))
        field.name = sb_bytes_of("EventData.machine");
    sb_event_fields_set(reader->fields, &field);
}

/* Sets a field for each attribute and each element without children, below the name so far. Returns
 * the node that follows the element. */
static size_t read_content(struct reader *reader, size_t element)
{
    const struct sb_flat_tree_node *nodes = reader->tree->nodes;
    size_t name_len = reader->name.len, i = element + 1;
    bool is_leaf = true;

    while (is_within(reader, i, element)) {
        size_t node = i++;

        if (nodes[node].kind != SB_FLAT_TREE_ATTRIBUTE && nodes[node].kind != SB_FLAT_TREE_ELEMENT)
            continue;
        extend_name(reader, text_of(reader, nodes[node].local_name));
        if (nodes[node].kind == SB_FLAT_TREE_ELEMENT) {
            is_leaf = false;
            i = read_content(reader, node);
        } else {
            set(reader, node);
        }
        reader->name.len = name_len;
    }
    if (is_leaf && name_len && sb_text_trim(text_of(reader, nodes[element].value)).len)
        set(reader, element);
    return i;
}

/* Whether System has an element of that name. */
static bool is_taken(struct sb_bytes name)
{
    static const char *const taken[] = {"EventID",  "Version", "Level",    "Task",         "Opcode",
                                        "Keywords", "Channel", "Computer", "EventRecordID"};

    for (size_t i = 0; i < SB_COUNT(taken); i++)
        if (sb_text_equals(name, taken[i]))
            return true;
    return false;
}

static void read_data(struct reader *reader, size_t data)
{
    const struct sb_flat_tree_node *nodes = reader->tree->nodes;
    struct sb_bytes name = text_of(reader, nodes[data].local_name);

    if (is_within(reader, data + 1, data) && nodes[data + 1].kind == SB_FLAT_TREE_ATTRIBUTE &&
        is_named(reader, data + 1, "Name"))
        name = text_of(reader, nodes[data + 1].value);
    reader->name.len = 0;
    if (is_taken(name))
        sb_buf_puts(&reader->name, "EventData");
    extend_name(reader, name);
    if (sb_text_equals(name, "Data"))
        sb_buf_printf(&reader->name, "%u", ++reader->unnamed);
    set(reader, data);
}

static void read_section(struct reader *reader, size_t section)
{
    reader->name.len = 0;
    if (is_named(reader, section, "EventData")) {
        for (size_t data = section; (data = next_child(reader, section, data));)
            read_data(reader, data);
    } else if (is_named(reader, section, "UserData")) {
        for (size_t wrapper = section; (wrapper = next_child(reader, section, wrapper));)
            read_content(reader, wrapper);
    } else {
        extend_name(reader, text_of(reader, reader->tree->nodes[section].local_name));
        read_content(reader, section);
    }
}

bool sb_parse_windows_event(struct sb_bytes text, struct sb_event_fields *fields)
{
    text = sb_text_from(text, "<Event");

    struct sb_flat_tree *tree = text.data && sb_utf8_valid(text) ? sb_flat_tree_parse(text) : NULL;
    if (!tree)
        return false;

    struct reader reader = {tree, fields};
    size_t event = next_child(&reader, 0, 0), system = next_child(&reader, event, event);
    bool parsed =
        system && is_named(&reader, event, "Event") && is_named(&reader, system, "System");

    if (parsed) {
        for (size_t section = system; (section = next_child(&reader, event, section));)
            read_section(&reader, section);
        reader.name.len = 0;
        read_content(&reader, system); /* Last, so that nothing can replace its fields. */
    }
    sb_buf_free(&reader.name);
    sb_flat_tree_free(tree);
    return parsed;
}
