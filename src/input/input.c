#include "input/input.h"

#include <stdlib.h>
#include <strings.h>

#include "base/alloc.h"
#include "base/text.h"

enum sb_status sb_explain_type_find(const char *name, const struct sb_explain_type **type,
                                    const struct sb_input_descriptor **owner, struct sb_error *err)
{
    const char **names = NULL;
    size_t count = 0;

    for (SB_EACH_INPUT(input)) {
        for (*type = input->explain_types; *type && (*type)->name; ++*type) {
            if (strcasecmp((*type)->name, name) == 0) {
                *owner = input;
                free(names);
                return SB_OK;
            }
            SB_PUSH(names, count, (*type)->name);
        }
    }
    SB_PUSH(names, count, NULL);
    sb_text_choose("type", name, names, &(int){0}, err);
    free(names);
    return SB_INVALID;
}

const struct sb_explain_type *sb_explain_type_of(struct sb_bytes body)
{
    for (SB_EACH_INPUT(input))
        for (const struct sb_explain_type *type = input->explain_types; type && type->name; type++)
            if (type->recognises && type->recognises(body))
                return type;
    return NULL;
}
