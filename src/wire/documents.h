/* documents.h - the contracts, schemas and console that codec.am builds into the program. */
#ifndef SB_WIRE_DOCUMENTS_H
#define SB_WIRE_DOCUMENTS_H

struct sb_document {
    const char *name; /* Without its folder: "platform.wsdl". */
    const char *text;
};

/* The last has no name. */
extern const struct sb_document sb_documents[];

#endif
