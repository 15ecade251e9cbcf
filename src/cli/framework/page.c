#include "cli/framework/page.h"

#include <stdio.h>
#include <string.h>

#include "base/error.h"

static void put_roff(const char *text)
{
    static const char *const escapes[128] = {['\\'] = "\\e",  ['-'] = "\\-",   ['\''] = "\\(aq",
                                             ['`'] = "\\(ga", ['~'] = "\\(ti", ['\n'] = "\n\\&"};

    fputs("\\&", stdout); /* Or a leading dot would be a request. */
    for (; *text; text++) {
        unsigned char c = (unsigned char)*text;
        const char *escape = c < SB_COUNT(escapes) ? escapes[c] : NULL;

        if (escape)
            fputs(escape, stdout);
        else
            putchar(*text);
    }
}

static void put_markdown(const char *text, const char *special)
{
    for (; *text; text++) {
        if (strchr(special, *text))
            putchar('\\');
        putchar(*text);
    }
}

static void put(enum sb_markup markup, const char *text)
{
    if (markup == SB_ROFF)
        put_roff(text);
    else
        put_markdown(text, "\\`*_[<|$~");
}

void sb_page_heading(enum sb_markup markup, int level, const char *text)
{
    if (markup == SB_ROFF)
        fputs(level == 1 ? ".SH " : ".SS ", stdout);
    else
        fputs(level == 1 ? "\n## " : "\n### ", stdout);
    put(markup, text);
    putchar('\n');
}

void sb_page_paragraph(enum sb_markup markup, const char *text)
{
    fputs(markup == SB_ROFF ? ".PP\n" : "\n", stdout);
    put(markup, text);
    putchar('\n');
}

void sb_page_verbatim(enum sb_markup markup, const char *text)
{
    if (markup == SB_MARKDOWN) {
        printf("\n```\n%s\n```\n", text);
        return;
    }
    fputs(".PP\n.EX\n", stdout);
    put_roff(text);
    fputs("\n.EE\n", stdout);
}

void sb_page_list(enum sb_markup markup, const char *const *titles)
{
    if (markup == SB_ROFF)
        return;
    fputs("\n|", stdout);
    for (size_t i = 0; titles[i]; i++)
        printf(" %s |", titles[i]);
    fputs("\n|", stdout);
    for (size_t i = 0; titles[i]; i++)
        fputs("---|", stdout);
    putchar('\n');
}

static void put_row(const char *const *texts)
{
    fputs("| `", stdout);
    put_markdown(texts[0], "|");
    fputs("` |", stdout);
    for (size_t i = 1; texts[i]; i++) {
        putchar(' ');
        put(SB_MARKDOWN, texts[i]);
        fputs(" |", stdout);
    }
    putchar('\n');
}

void sb_page_item(enum sb_markup markup, const char *const *titles, const char *const *texts)
{
    size_t last = 1;

    if (markup == SB_MARKDOWN) {
        put_row(texts);
        return;
    }
    while (texts[last + 1])
        last++;
    fputs(".TP\n\\fB", stdout);
    put_roff(texts[0]);
    fputs("\\fR\n", stdout);
    put_roff(texts[last]);
    for (size_t i = 1; i < last; i++) {
        if (!texts[i][0])
            continue;
        printf(". %s: ", titles[i]);
        put_roff(texts[i]);
    }
    putchar('\n');
}
