/* hosts.h - the host names and addresses that a node wants in the certificate that it gets when it
 * joins with a join token.
 */
#ifndef SB_NODE_HOSTS_H
#define SB_NODE_HOSTS_H

#include "node/settings.h"

/* Those of the settings `advertise` and `listen`, and then the machine's name and addresses. Empty
 * if the node has a certificate of its own, or serves plain HTTP. The caller frees the list. */
struct sb_strings sb_hosts_of_node(const struct sb_settings *settings);

#endif
