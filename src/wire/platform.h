/* platform.h - the requests and responses of the platform's SOAP operations, for the node and its
 * client alike. operation_list.h lists the operations.
 *
 * gSOAP turns the schema's type T into struct sb__T. An optional element is a pointer, and a
 * repeated element E is an array beside the count __sizeE. Every response starts with the members
 * of struct sb__Result.
 * Entities and their requests differ: see entity_xml.h.
 */
#ifndef SB_WIRE_PLATFORM_H
#define SB_WIRE_PLATFORM_H

#include "gen/soapStub.h"
#include "wire/codec.h"

#define SB_PLATFORM_PATH "/soap/platform"

/* The sizes and times that the contract states. */
#define SB_PLATFORM_REQUEST_MAX ((size_t)1024 * 1024)
#define SB_PLATFORM_UPLOAD_MAX ((size_t)6 * 1024 * 1024) /* Of a request that carries files. */
#define SB_DEAD_LETTERS_DEFAULT 100
#define SB_DEAD_LETTERS_MAX 10000
#define SB_TAIL_WAIT_DEFAULT 20
#define SB_TAIL_WAIT_MAX 25

/* Declares sb_CreateTopic, and so on. */
#define SB_OPERATION(name, ...) extern const struct sb_signature sb_##name;
#include "wire/operation_list.h"

#endif
