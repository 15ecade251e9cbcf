/* kerberos_absent.c - kerberos.h in a program that was built without GSSAPI.
 *
 * No keytab can be loaded, so no listener gets as far as the other calls.
 */
#include "input/wef/kerberos.h"

static enum sb_status refuse(struct sb_error *err)
{
    return sb_fail(err, SB_UNSUPPORTED,
                   "this program was built without GSSAPI, so it cannot use a keytab; build it "
                   "with MIT Kerberos, or use ca=FILE");
}

enum sb_status sb_keytab_load(struct sb_keytab **keytab, const char *file, struct sb_buf *host,
                              struct sb_error *err)
{
    return refuse(err);
}

void sb_keytab_free(struct sb_keytab *keytab)
{
}

enum sb_status sb_kerberos_accept(struct sb_keytab *keytab, struct sb_kerberos_context **context,
                                  struct sb_bytes token, struct sb_buf *reply,
                                  struct sb_buf *client, struct sb_error *err)
{
    return refuse(err);
}

void sb_kerberos_context_free(struct sb_kerberos_context *context)
{
}

enum sb_status sb_kerberos_unseal(struct sb_kerberos_context *context, struct sb_sealed sealed,
                                  struct sb_buf *message, struct sb_error *err)
{
    return refuse(err);
}

enum sb_status sb_kerberos_seal(struct sb_kerberos_context *context, struct sb_buf *message,
                                struct sb_buf *header, struct sb_error *err)
{
    return refuse(err);
}
