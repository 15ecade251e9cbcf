/* sync_sites.h - the durable tier, compiled so that any one of its syncs can be taken out.
 *
 * A site is a place in the source that syncs a file or the folder. A program that links this in
 * gets it in place of the library's own code.
 */
#ifndef SB_SYNC_SITES_H
#define SB_SYNC_SITES_H

#include <stdbool.h>

extern const int
    sync_site_count;          /* They are numbered from 0, whether or not any test reaches them. */
extern int sync_site_ignored; /* -1 for none. */

/* "FILE:LINE", or NULL if it has not been reached. */
const char *sync_site_name(int site);

/* For sim_disk's `ignores_sync`. Aborts at a sync that came from no site, such as one in a file
 * that sync_sites.c has yet to include. */
bool sync_site_is_ignored(void);

#endif
