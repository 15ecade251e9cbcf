/* yaml_tree.h - one YAML document as a plain tree of texts, each with its line.
 *
 * Aliases and merge keys are spelt out, within limits. No text is taken for a number or a truth.
 */
#ifndef SB_API_CONFIG_YAML_TREE_H
#define SB_API_CONFIG_YAML_TREE_H

#include "base/buf.h"

enum { SB_YAML_NESTING_MAX = 16, SB_YAML_ANCHORS_MAX = 1000, SB_YAML_VALUES_MAX = 1000000 };

struct sb_yaml {
    enum { SB_YAML_NOTHING, SB_YAML_TEXT, SB_YAML_LIST, SB_YAML_MAPPING } form;
    char *key;  /* If it is in a mapping, which may have a key twice. */
    char *text; /* Also of an unquoted "null", which is nothing unless a name is called for. */
    size_t line;
    struct sb_yaml *items;
    size_t count;
};

/* *out starts zeroed, and is to be freed even after a failure, which sets *line unless it has none.
 * Every text is one that XML can carry. */
enum sb_status sb_yaml_read(struct sb_bytes text, struct sb_yaml *out, size_t *line,
                            struct sb_error *err);
void sb_yaml_free(struct sb_yaml *tree);

#endif
