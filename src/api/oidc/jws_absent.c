/* jws_absent.c - jws.h in a program that was built without libjose. */
#include "api/oidc/jws.h"

enum sb_status sb_jws_check_available(struct sb_error *err)
{
    return sb_fail(err, SB_UNSUPPORTED,
                   "this program was built without libjose, so it has no single sign-on");
}

enum sb_status sb_jws_verify(const char *token, const json_t *keys, json_t **payload,
                             struct sb_error *err)
{
    return sb_jws_check_available(err);
}
