/* xsd.h - an XML Schema, compiled once. It is immutable and reference-counted, so any thread may
 * use it. A schema must stand alone: nothing is ever read or fetched for it, or for a document.
 */
#ifndef SB_CONTENT_XML_XSD_H
#define SB_CONTENT_XML_XSD_H

#include "base/buf.h"

struct sb_xsd;

/* text is UTF-8. An error names the line. */
enum sb_status sb_xsd_compile(const char *text, const struct sb_xsd **out, struct sb_error *err);

/* These accept NULL, whose text is empty. */
const struct sb_xsd *sb_xsd_ref(const struct sb_xsd *xsd);
void sb_xsd_unref(const struct sb_xsd *xsd);
const char *sb_xsd_text(const struct sb_xsd *xsd);

/* The document has passed sb_xml_parse. An error names the line, counting from first_line. */
enum sb_status sb_xsd_check(const struct sb_xsd *xsd, struct sb_bytes document, unsigned first_line,
                            struct sb_error *err);

#endif
