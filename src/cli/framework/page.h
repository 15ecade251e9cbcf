/* page.h - prints a document on standard output, as Markdown or as a man page.
 *
 * Every text is plain: whatever the format would take for markup is escaped.
 */
#ifndef SB_CLI_FRAMEWORK_PAGE_H
#define SB_CLI_FRAMEWORK_PAGE_H

enum sb_markup { SB_MARKDOWN, SB_ROFF };

/* Levels are 1 for a section and 2 for a part of one. */
void sb_page_heading(enum sb_markup markup, int level, const char *text);
void sb_page_paragraph(enum sb_markup markup, const char *text);

/* Keeps its lines as they are. */
void sb_page_verbatim(enum sb_markup markup, const char *text);

/* A list of terms, each with one text for each further column. Both arrays end with NULL. A man
 * page has no columns: it gives the last text, and then any others under their titles. */
void sb_page_list(enum sb_markup markup, const char *const *titles);
void sb_page_item(enum sb_markup markup, const char *const *titles, const char *const *texts);

#endif
