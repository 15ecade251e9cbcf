#include "api/platform/join.h"

#include <string.h>

#include "base/text.h"

#define PLAIN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_:/"

static void add_word(struct sb_buf *out, const char *word)
{
    if (word[strspn(word, PLAIN_CHARACTERS)] == '\0') {
        sb_buf_puts(out, word);
        return;
    }
    sb_buf_putc(out, '\'');
    for (const char *at = word; *at; at++) {
        if (*at == '\'')
            sb_buf_puts(out, "'\\'");
        sb_buf_putc(out, *at);
    }
    sb_buf_putc(out, '\'');
}

static bool is_one_line(const char *text)
{
    struct sb_bytes rest = sb_bytes_of(text);

    for (size_t len; rest.len && (len = sb_printable_length(rest));)
        rest = (struct sb_bytes){rest.data + len, rest.len - len};
    return rest.len == 0 && !strpbrk(text, "\t\r\n");
}

static void add_parent(struct sb_buf *out, const struct sb_join *join, struct sb_strings *hints)
{
    const char *url = join->parent_url;

    if (!url[0] || url[strspn(url, PLAIN_CHARACTERS "[]")] != '\0') {
        url = join->authority[0] ? "https://PARENT:7420" : "http://PARENT:7420";
        sb_strings_add(hints, "the parent did not answer, so put in its address yourself");
    }
    sb_buf_puts(out, " --parent ");
    add_word(out, url);
    if (strncmp(url, "https:", strlen("https:")) != 0)
        return;
    if (!join->join_token) /* A join token has both in it. */
        sb_buf_printf(out, " --parent-name %s", join->parent);
    if (!join->join_token && join->authority[0])
        sb_buf_printf(out, " --parent-ca %s", join->authority);
    if (!join->authority[0])
        sb_strings_add(hints,
                       "unless the system trusts the parent's authority, add --parent-ca FILE");
}

static void add_data(struct sb_buf *out, const struct sb_join *join, struct sb_strings *hints)
{
    sb_buf_puts(out, " --data ");
    if (!join->data) {
        sb_buf_printf(out, "signalbox-%s", join->name);
        sb_strings_add(hints, "if the node has run before, give --data its old folder instead");
    } else if (join->data[0] == '/' && is_one_line(join->data)) {
        add_word(out, join->data);
    } else {
        /* A guess would start the node on an empty folder. A shell refuses to run this instead. */
        sb_buf_puts(out, "\"${NODE_DATA:?set it to the data folder of the node}\"");
        sb_strings_add(hints, "the node has not reported its data folder; set NODE_DATA to the one "
                              "that it ran on, or to a new one if it has never run");
    }
}

void sb_join_command(struct sb_buf *out, const struct sb_join *join, struct sb_strings *hints)
{
    sb_buf_printf(out, "signalbox serve --name %s", join->name ? join->name : "\"$(hostname -s)\"");
    add_parent(out, join, hints);
    sb_buf_printf(out, " --token-file %s.token", join->name ? join->name : join->join_token);
    if (join->name)
        add_data(out, join, hints);
    if (join->data)
        sb_strings_add(hints, "stop the node first, and keep any other flags that it had");
}
