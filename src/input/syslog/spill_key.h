/* spill_key.h - the key under which a child encrypts syslog messages whose masks it does not know.
 *
 * The key is random. It is in the data folder only while spill files need it, whatever becomes of
 * the node's token. These calls block on the disk.
 */
#ifndef SB_INPUT_SYSLOG_SPILL_KEY_H
#define SB_INPUT_SYSLOG_SPILL_KEY_H

#include "base/buf.h"

#define SB_SPILL_KEY_FILE "syslog-spill.key"

enum { SB_SPILL_KEY_TEXT = 65 };

/* Makes a key if the folder has none, but writes nothing, so that a node starts on a full volume.
 */
enum sb_status sb_spill_key_read(const char *data, char key[SB_SPILL_KEY_TEXT],
                                 struct sb_error *err);

/* These two are for any thread. Call the first after creating a spill file, and before writing
 * encrypted messages to it. It does nothing if the key is stored. The second removes the key if the
 * folder of spill files is empty. */
enum sb_status sb_spill_key_store(const char *data, const char *key, struct sb_error *err);
void sb_spill_key_remove_if_unused(const char *data, const char *folder);

#endif
