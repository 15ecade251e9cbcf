#include "tree/sync/root_address.h"

#include <jansson.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "routing/match/path.h"

#define FILE_NAME "root-address.json"

static bool set(struct sb_root_address *address, const char *name, const char *url,
                const char *authorities)
{
    struct sb_error ignored;

    if (!authorities)
        authorities = "";
    return name && url && sb_name_check("node", name, &ignored) == SB_OK &&
           !authorities[strspn(authorities, SB_FINGERPRINT_PREFIX "0123456789abcdef ")] &&
           sb_text_copy(address->authorities, sizeof address->authorities,
                        sb_bytes_of(authorities)) &&
           sb_node_address_is_sound(url) &&
           sb_text_copy(address->name, sizeof address->name, sb_bytes_of(name)) &&
           sb_text_copy(address->url, sizeof address->url, sb_bytes_of(url));
}

struct sb_root_address sb_root_address_load(const char *data)
{
    struct sb_root_address address = {0};
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s/" FILE_NAME, data);

    json_t *stored = json_load_file(path, 0, NULL);
    set(&address, json_string_value(json_object_get(stored, "name")),
        json_string_value(json_object_get(stored, "url")),
        json_string_value(json_object_get(stored, "authorities")));
    json_decref(stored);
    return address;
}

bool sb_root_address_update(const char *data, struct sb_root_address *known, const char *name,
                            const char *url, const char *authorities)
{
    struct sb_root_address told;
    struct sb_buf text = {0};
    struct sb_error err;

    if (!set(&told, name, url, authorities) ||
        (strcmp(name, known->name) == 0 && strcmp(url, known->url) == 0 &&
         strcmp(told.authorities, known->authorities) == 0))
        return false;
    *known = told;

    /* None holds a character that JSON would escape. */
    sb_buf_printf(&text, "{\"name\": \"%s\", \"url\": \"%s\", \"authorities\": \"%s\"}\n", name,
                  url, told.authorities);
    if (sb_file_replace(data, FILE_NAME, sb_buf_bytes(&text), &err) != SB_OK)
        sb_log(SB_WARNING, "cannot record the root's address: %s", err.text);
    sb_buf_free(&text);
    return true;
}
