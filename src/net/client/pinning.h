/* pinning.h - extra checks of a server's certificate, beyond libcurl's own: a pinned authority, a
 * node's name, or a device's own certificate.
 */
#ifndef SB_NET_CLIENT_PINNING_H
#define SB_NET_CLIENT_PINNING_H

#include <curl/curl.h>

#include "net/client/dial.h"

/* Adds the checks to a transfer that has yet to start. */
void sb_pinning_apply(CURL *easy, const struct sb_pinning *pinning);

/* Writes why over libcurl's words, if it was those checks that failed the transfer. */
void sb_pinning_explain(CURL *easy, char error[CURL_ERROR_SIZE]);

#endif
