/* folder.h - checks whether a folder may be used as a node's data folder, and locks it.
 *
 * The checks change nothing in the folder, so a folder that is refused stays as it was.
 */
#ifndef SB_NODE_FOLDER_H
#define SB_NODE_FOLDER_H

#include <limits.h>

#include "store/journal/disk.h"
#include "store/sql/schema.h"

/* A folder that has one of these files is not a data folder. */
#define SB_MANIFEST "backup.json"
#define SB_UNFINISHED "unfinished"

#define SB_DURABLE_FOLDER "durable"
#define SB_TOKEN_FILE "admin.token"
#define SB_KEY_FILE "signing.key"
#define SB_CREDENTIALS_FILE "credentials.json"
#define SB_CERTIFICATE_FILE "node.pem"

/* The longest path of a folder. It leaves space for the name of any file within. */
#define SB_FOLDER_PATH_MAX (PATH_MAX - 128)

/* Returns out. */
char *sb_folder_path(char out[PATH_MAX], const char *folder, const char *name);
bool sb_folder_has(const char *folder, const char *name);

/* What the header of a file in the durable tier's folder starts with. NULL for any other name. */
const char *sb_folder_magic(const char *name);

/* For a reader of those files that leaves their damage for recovery to report. */
sb_damage_report_listener sb_folder_ignore_damage;

/* SB_CONFLICT if it is a backup, or is still being made. */
enum sb_status sb_folder_check_use(const char *folder, struct sb_error *err);

/* Sets *lock to a descriptor whose closing ends the lock, or to -1. Only a lock for writing makes
 * the lock's file, and one for reading does without. SB_CONFLICT if it is held. */
enum sb_status sb_folder_lock(const char *folder, bool writing, int *lock, struct sb_error *err);

/* SB_UNSUPPORTED if any file is of a newer format. What is missing or damaged passes, and is left
 * to recovery. Nobody may be writing to the folder. */
enum sb_status sb_folder_check_formats(const char *folder, struct sb_error *err);

/* The same for its PostgreSQL database. The node reports any other failure when it connects. */
enum sb_status sb_folder_check_server(const char *url, struct sb_error *err);

/* Reports it as damage if a node has run on the folder, and every file of its durable tier is gone.
 * Recovery would take that for a first start. */
void sb_folder_report_loss(const char *folder);

#endif
