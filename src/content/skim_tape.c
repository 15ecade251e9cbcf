#include "content/skim_tape.h"

/* Returns the bytes that follow the step. */
static size_t play_start(struct sb_step *step, struct sb_skim *skim)
{
    struct sb_skim_binding *bindings = (void *)(step + 1);
    struct sb_skim_attribute *attributes = (void *)(bindings + step->binding_count);

    skim->sax->startElementNs(skim->arg, (const xmlChar *)step->name->local,
                              (const xmlChar *)step->name->prefix, (const xmlChar *)step->uri,
                              step->binding_count, (const xmlChar **)bindings,
                              step->attribute_count, 0, (const xmlChar **)attributes);
    return step->binding_count * sizeof *bindings + step->attribute_count * sizeof *attributes;
}

void sb_tape_play(const struct sb_buf *tape, struct sb_skim *skim)
{
    for (size_t offset = 0; offset < tape->len && !skim->stop;) {
        struct sb_step *step = sb_step_at(tape, offset);

        offset += sizeof *step;
        if (step->kind == SB_STEP_TEXT) {
            skim->sax->characters(skim->arg, (const xmlChar *)step->at, (int)step->extent);
            continue;
        }
        skim->at = step->at;
        skim->skip = false;
        if (step->kind == SB_STEP_END) {
            step = sb_step_at(tape, step->extent);
            skim->sax->endElementNs(skim->arg, (const xmlChar *)step->name->local,
                                    (const xmlChar *)step->name->prefix,
                                    (const xmlChar *)step->uri);
            continue;
        }
        offset += play_start(step, skim);
        if (skim->skip)
            offset = step->extent;
    }
}
