/* reader.h - YAML into entries, with every mistake that can be seen without the routing table.
 *
 * The field says what a value is, and its spelling never does: a name that YAML would take for a
 * number or a truth is that name. No mistake quotes a secret.
 */
#ifndef SB_API_CONFIG_READER_H
#define SB_API_CONFIG_READER_H

#include "api/config/fields.h"

enum { SB_CONFIG_MISTAKES_MAX = 50, SB_CONFIG_PARTS_MAX = 2000 };

/* One YAML file of a folder. Its name starts from that folder. */
struct sb_config_part {
    const char *name;
    struct sb_bytes text;
};

/* Set the first three members, and zero the rest. */
struct sb_config {
    const char *file; /* Or the folder. For mistakes. */

    /* Appends the text of a file that it names for a field. SB_NOT_FOUND if there is none. */
    enum sb_status (*load)(void *arg, const struct sb_field *field, const char *name,
                           struct sb_buf *out, struct sb_error *err);
    void *arg;

    /* SB_CONFIG_ROOT, and an array of entries for each section. A value is null if it is in a
     * missing file that has the name which an export gives it. */
    json_t *document;
    struct sb_strings mistakes; /* "FILE:LINE: what is wrong" */

    /* Lines are numbered through all the parts, so that one number also names the file. */
    struct sb_config_span *spans;
    size_t span_count;
};

/* Texts are UTF-8, unless they have another's byte-order mark. The document is of use only if there
 * are no mistakes. */
void sb_config_read(struct sb_config *config, struct sb_bytes text);

/* The same for a folder, whose parts together are one document. A file that a part names is loaded
 * by its name from the folder. */
void sb_config_read_parts(struct sb_config *config, const struct sb_config_part *parts,
                          size_t count);
void sb_config_free(struct sb_config *config);

/* The line of a field; or of the entry, if it leaves that out or key is NULL. 0 for no entry. */
size_t sb_config_line(const json_t *entry, const char *key);

/* Appends "FILE:LINE", or for line 0 the name of the whole. */
void sb_config_place(const struct sb_config *config, size_t line, struct sb_buf *out);

/* Adds a mistake, unless there are enough. Line 0 stands for the whole file. */
void sb_config_blame(struct sb_config *config, size_t line, const char *format, ...)
    SB_PRINTF(3, 4);

#endif
