/* signature.h - ties one of a WSDL's types to its generated serialisers, as type_T. */
#ifndef SB_WIRE_SIGNATURE_H
#define SB_WIRE_SIGNATURE_H

#include "gen/soapH.h"
#include "wire/codec.h"

#define SB_MESSAGE_TYPE(prefix, T, required)                                                       \
    static void *read_##T(struct soap *soap, const char *tag)                                      \
    {                                                                                              \
        return soap_in_##prefix##__##T(soap, tag, NULL, NULL);                                     \
    }                                                                                              \
    static int write_##T(struct soap *soap, const char *tag, const void *message)                  \
    {                                                                                              \
        return soap_out_##prefix##__##T(soap, tag, 0, message, NULL);                              \
    }                                                                                              \
    static const struct sb_message_type type_##T = {sizeof(struct prefix##__##T), required,        \
                                                    read_##T, write_##T};

#endif
