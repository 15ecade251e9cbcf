/* documents.h - the files that are built into the program: the WSDL, its schemas and the console.
 * codec.am lists them. */
#ifndef SB_WIRE_DOCUMENTS_H
#define SB_WIRE_DOCUMENTS_H

struct sb_document {
    const char *name; /* Without its folder: "platform.wsdl". */
    const char *text;
};

/* The last has no name. */
extern const struct sb_document sb_documents[];

#endif
