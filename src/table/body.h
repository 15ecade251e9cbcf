/* body.h - encodes and decodes the body of a routing entity. The body is the JSON, stored in the
 * database and sent between nodes, that holds everything but the entity's kind, id, name and stamp.
 *
 * Choices are stored by name. A body that holds more than this version can read is kept as it came,
 * so that it is stored and passed on whole. A body may hold secrets, so no error quotes one.
 */
#ifndef SB_TABLE_BODY_H
#define SB_TABLE_BODY_H

#include "base/buf.h"
#include "routing/model/entity.h"

/* Appends ASCII, which a database of any encoding can hold. SB_INVALID if a text is not UTF-8. */
enum sb_status sb_body_encode(const struct sb_entity *entity, struct sb_buf *out,
                              struct sb_error *err);

/* An entity as a row of the database has it, or an entry of an update. */
struct sb_encoded_entity {
    struct sb_bytes kind, name, body;
    uint64_t id;
    struct sb_stamp stamp;
    bool deleted;
};

/* Fails only for what no version could have written. sb_entity_unsupported then tells whether this
 * one can honour it. */
enum sb_status sb_body_decode(const struct sb_encoded_entity *entry, struct sb_entity **out,
                              struct sb_error *err);

#endif
