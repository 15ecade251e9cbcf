/* signature.h - macros that define an sb_message_type for a struct that gSOAP has generated from a
 * WSDL, with the functions that read and write it as XML. */
#ifndef SB_WIRE_SIGNATURE_H
#define SB_WIRE_SIGNATURE_H

#include "gen/soapH.h"
#include "wire/codec.h"

/* Defines the static variable `name` for struct T. */
#define SB_MESSAGE_TYPE(name, T, required, if_stamp, discard)                                      \
    static void *read_##name(struct soap *soap, const char *tag)                                   \
    {                                                                                              \
        return soap_in_##T(soap, tag, NULL, NULL);                                                 \
    }                                                                                              \
    static int write_##name(struct soap *soap, const char *tag, const void *message)               \
    {                                                                                              \
        return soap_out_##T(soap, tag, 0, message, NULL);                                          \
    }                                                                                              \
    static const struct sb_message_type name = {sizeof(struct T), required,    if_stamp,           \
                                                discard,          read_##name, write_##name};

/* The same, for any type but that of a platform request. */
#define SB_PLAIN_MESSAGE_TYPE(name, T)                                                             \
    SB_MESSAGE_TYPE(name, T, "a required element", SB_NO_MEMBER, SB_NO_MEMBER)

#endif
