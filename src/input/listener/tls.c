#include "input/listener/tls.h"

#include "base/clock.h"
#include "input/listener/options.h"

static struct sb_key_files files_in(const struct sb_listener_spec *spec)
{
    return (struct sb_key_files){sb_option_text(spec->options, &sb_listener_cert_option),
                                 sb_option_text(spec->options, &sb_listener_key_option),
                                 sb_option_text(spec->options, &sb_listener_ca_option)};
}

bool sb_listener_uses_tls(const struct sb_listener_spec *spec)
{
    struct sb_key_files files = files_in(spec);

    return spec->scheme->uses_tls ||
           (spec->scheme->may_use_tls && (files.cert || files.key || files.ca));
}

enum sb_status sb_listener_check_tls(const struct sb_listener_spec *spec,
                                     struct sb_listener_host host, struct sb_error *err)
{
    struct sb_key_files files = files_in(spec);
    const char *given = files.cert ? "cert" : files.key ? "key" : files.ca ? "ca" : NULL;

    if (given && !sb_listener_uses_tls(spec))
        return sb_fail(err, SB_INVALID, "%s is only for tls://", given);
    if (!files.cert != !files.key)
        return sb_fail(err, SB_INVALID, "cert=FILE and key=FILE go together");
    if (sb_option_text(spec->options, &sb_listener_sender_option) && !files.ca)
        return sb_fail(err, SB_INVALID, "sender=NAME needs tls:// with ca=FILE");
    if (sb_listener_uses_tls(spec) && !files.cert && host.lacks_certificate)
        return sb_fail(err, SB_INVALID, "%s:// needs ?cert=FILE&key=FILE, or a node with tls-cert",
                       spec->scheme->name);
    return SB_OK;
}

enum sb_status sb_listener_read_keys(struct sb_listener *listener, sb_keys_user *use, void *arg,
                                     struct sb_error *err)
{
    struct sb_key_files files = files_in(&listener->spec);
    struct sb_keys *keys = NULL;

    if (!files.cert) {
        files.cert = listener->context->cert;
        files.key = listener->context->key;
    }
    SB_TRY(sb_keys_read(files, &keys, err));
    if ((listener->keys && sb_keys_check_current(keys, sb_wall_time(), err) != SB_OK) ||
        use(arg, keys, err) != SB_OK) {
        sb_keys_free(keys);
        return err->status;
    }
    sb_keys_free(listener->keys);
    listener->keys = keys;
    return SB_OK;
}

struct opening {
    const struct sb_options *options;
    struct sb_tls **tls;
};

static enum sb_status make_tls(void *arg, const struct sb_keys *keys, struct sb_error *err)
{
    struct opening *opening = arg;
    const struct sb_options *options = opening->options;
    struct sb_strings senders = {0};

    for (size_t i = 0; i < sb_options_count(options); i++)
        if (sb_options_at(options, i)->option == &sb_listener_sender_option)
            sb_strings_add(&senders, sb_options_at(options, i)->text);

    enum sb_status status = sb_tls_open(keys, &senders, opening->tls, err);
    sb_strings_free(&senders);
    return status;
}

enum sb_status sb_listener_open_tls(struct sb_listener *listener, struct sb_tls **tls,
                                    struct sb_error *err)
{
    return sb_listener_read_keys(listener, make_tls, &(struct opening){listener->spec.options, tls},
                                 err);
}
