#include "store/durable/finding.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/buf.h"
#include "base/log.h"
#include "bus/damage.h"

enum { WORDS_SIZE = 256 };

void sb_found(const struct sb_disk *disk, struct sb_finding finding, const char *format, ...)
{
    bool is_damage = finding.kind != SB_FOUND_TORN && finding.kind != SB_FOUND_NEWER;
    struct sb_buf text = {0};
    char words[WORDS_SIZE];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(words, sizeof words, format, arguments);
    va_end(arguments);
    sb_buf_printf(&text, "%s/%s%s: %s", disk->path, finding.file, is_damage ? " is corrupt" : "",
                  words);
    finding.text = sb_buf_text(&text);

    if (disk->listener)
        disk->listener(disk->listener_arg, &finding);
    else if (is_damage)
        sb_damage_note(SB_DURABLE, finding.lost, "%s", finding.text);
    else if (finding.kind == SB_FOUND_TORN) /* A newer format is also its caller's error. */
        sb_log(SB_WARNING, "%s", finding.text);
    sb_buf_free(&text);
}

void sb_found_loss(const struct sb_disk *disk, struct sb_finding finding, uint64_t first,
                   uint64_t next)
{
    finding.lost = next - first;
    sb_found(disk, finding, "%sevents %" PRIu64 " to %" PRIu64 " are lost",
             finding.kind == SB_FOUND_MISSING ? "it is missing, and " : "", first, next - 1);
}
