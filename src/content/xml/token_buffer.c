#include "content/xml/token_buffer.h"

/* Returns the bytes that follow the step. */
static size_t replay_start(struct sb_xml_token *token, struct sb_fast_parser *fast)
{
    struct sb_xml_token_binding *bindings = (void *)(token + 1);
    struct sb_xml_token_attribute *attributes = (void *)(bindings + token->binding_count);

    fast->sax->startElementNs(fast->arg, (const xmlChar *)token->name->local,
                              (const xmlChar *)token->name->prefix, (const xmlChar *)token->uri,
                              token->binding_count, (const xmlChar **)bindings,
                              token->attribute_count, 0, (const xmlChar **)attributes);
    return token->binding_count * sizeof *bindings + token->attribute_count * sizeof *attributes;
}

void sb_token_buffer_replay(const struct sb_buf *tokens, struct sb_fast_parser *fast)
{
    for (size_t offset = 0; offset < tokens->len && !fast->stop;) {
        struct sb_xml_token *token = sb_xml_token_at(tokens, offset);

        offset += sizeof *token;
        if (token->kind == SB_XML_TOKEN_TEXT) {
            fast->sax->characters(fast->arg, (const xmlChar *)token->at, (int)token->extent);
            continue;
        }
        fast->at = token->at;
        fast->skip = false;
        if (token->kind == SB_XML_TOKEN_END) {
            token = sb_xml_token_at(tokens, token->extent);
            fast->sax->endElementNs(fast->arg, (const xmlChar *)token->name->local,
                                    (const xmlChar *)token->name->prefix,
                                    (const xmlChar *)token->uri);
            continue;
        }
        offset += replay_start(token, fast);
        if (fast->skip)
            offset = token->extent;
    }
}
