#include "store/journal/damage_report.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/buf.h"
#include "base/log.h"
#include "store/damage.h"

enum { WORDS_SIZE = 256 };

void sb_found(const struct sb_disk *disk, struct sb_damage_report damage_report, const char *format,
              ...)
{
    bool is_damage = damage_report.kind != SB_FOUND_TORN && damage_report.kind != SB_FOUND_NEWER;
    struct sb_buf text = {0};
    char words[WORDS_SIZE];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(words, sizeof words, format, arguments);
    va_end(arguments);
    sb_buf_printf(&text, "%s/%s%s: %s", disk->path, damage_report.file,
                  is_damage ? " is corrupt" : "", words);
    damage_report.text = sb_buf_text(&text);

    if (disk->listener)
        disk->listener(disk->listener_arg, &damage_report);
    else if (is_damage)
        sb_damage_note(SB_DURABLE, damage_report.lost, "%s", damage_report.text);
    else if (damage_report.kind == SB_FOUND_TORN) /* A newer format is also its caller's error. */
        sb_log(SB_WARNING, "%s", damage_report.text);
    sb_buf_free(&text);
}

void sb_found_loss(const struct sb_disk *disk, struct sb_damage_report damage_report,
                   uint64_t first, uint64_t next)
{
    damage_report.lost = next - first;
    sb_found(disk, damage_report, "%sevents %" PRIu64 " to %" PRIu64 " are lost",
             damage_report.kind == SB_FOUND_MISSING ? "it is missing, and " : "", first, next - 1);
}
