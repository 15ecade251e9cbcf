#include "node/console.h"

#include "input/http/http.h"
#include "node/descriptions.h"
#include "wire/documents.h"

/* Nothing inline, nothing from elsewhere, and no string may be turned into markup or code. */
#define POLICY                                                                                     \
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "                    \
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "            \
    "require-trusted-types-for 'script'; trusted-types soap"

/* NULL for a document that is not the console's. */
static const char *type_of(const char *name)
{
    static const struct {
        const char *suffix, *type;
    } types[] = {{".html", "text/html; charset=utf-8"},
                 {".js", "text/javascript; charset=utf-8"},
                 {".json", "application/json"},
                 {".css", "text/css; charset=utf-8"},
                 {".svg", "image/svg+xml"}};
    const char *suffix = strrchr(name, '.');

    for (size_t i = 0; suffix && i < SB_COUNT(types); i++)
        if (strcmp(suffix, types[i].suffix) == 0)
            return types[i].type;
    return NULL;
}

/* False if there is no such file. */
static bool write_file(struct sb_buf *out, const char *name)
{
    const struct sb_document *document = sb_documents;

    if (strcmp(name, "descriptions.json") == 0) {
        sb_descriptions_write(out);
        return true;
    }
    while (document->name && strcmp(document->name, name) != 0)
        document++;
    if (document->name)
        sb_buf_puts(out, document->text);
    return document->name != NULL;
}

void sb_console_serve(struct sb_exchange *exchange, const char *name)
{
    const char *type = type_of(name);
    struct sb_buf body = {0};

    if (!type || !write_file(&body, name)) {
        sb_http_problem(exchange, 404, "not-found", "the console has no such file; it is at /");
        return;
    }
    sb_exchange_set_header(exchange, "Content-Security-Policy", POLICY);
    sb_exchange_set_header(exchange, "X-Content-Type-Options", "nosniff");
    sb_exchange_set_header(exchange, "Referrer-Policy", "no-referrer");
    sb_exchange_set_header(exchange, "Cache-Control", "no-cache"); /* An upgrade changes them. */
    sb_exchange_answer(exchange, 200, type, &body);
}
