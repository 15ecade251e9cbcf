#include "content/xml/token_buffer.h"

/* Returns the bytes that follow the step. */
static size_t play_start(struct sb_xml_token *step, struct sb_fast_parser *fast_parser)
{
    struct sb_fast_parser_binding *bindings = (void *)(step + 1);
    struct sb_fast_parser_attribute *attributes = (void *)(bindings + step->binding_count);

    fast_parser->sax->startElementNs(
        fast_parser->arg, (const xmlChar *)step->name->local, (const xmlChar *)step->name->prefix,
        (const xmlChar *)step->uri, step->binding_count, (const xmlChar **)bindings,
        step->attribute_count, 0, (const xmlChar **)attributes);
    return step->binding_count * sizeof *bindings + step->attribute_count * sizeof *attributes;
}

void sb_token_buffer_replay(const struct sb_buf *token_buffer, struct sb_fast_parser *fast_parser)
{
    for (size_t offset = 0; offset < token_buffer->len && !fast_parser->stop;) {
        struct sb_xml_token *step = sb_step_at(token_buffer, offset);

        offset += sizeof *step;
        if (step->kind == SB_STEP_TEXT) {
            fast_parser->sax->characters(fast_parser->arg, (const xmlChar *)step->at,
                                         (int)step->extent);
            continue;
        }
        fast_parser->at = step->at;
        fast_parser->skip = false;
        if (step->kind == SB_STEP_END) {
            step = sb_step_at(token_buffer, step->extent);
            fast_parser->sax->endElementNs(fast_parser->arg, (const xmlChar *)step->name->local,
                                           (const xmlChar *)step->name->prefix,
                                           (const xmlChar *)step->uri);
            continue;
        }
        offset += play_start(step, fast_parser);
        if (fast_parser->skip)
            offset = step->extent;
    }
}
