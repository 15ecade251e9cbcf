#include "store/journal/damage_report.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/buf.h"
#include "base/log.h"
#include "store/damage.h"

enum { WORDS_SIZE = 256 };

void sb_report_damage(const struct sb_disk *disk, struct sb_damage_report report,
                      const char *format, ...)
{
    bool is_damage = report.kind != SB_DAMAGE_TORN && report.kind != SB_DAMAGE_NEWER;
    struct sb_buf text = {0};
    char words[WORDS_SIZE];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(words, sizeof words, format, arguments);
    va_end(arguments);
    sb_buf_printf(&text, "%s/%s%s: %s", disk->path, report.file, is_damage ? " is corrupt" : "",
                  words);
    report.text = sb_buf_text(&text);

    if (disk->listener)
        disk->listener(disk->listener_arg, &report);
    else if (is_damage)
        sb_damage_note(SB_DURABLE, report.lost, "%s", report.text);
    else if (report.kind == SB_DAMAGE_TORN) /* A newer format is also its caller's error. */
        sb_log(SB_WARNING, "%s", report.text);
    sb_buf_free(&text);
}

void sb_report_loss(const struct sb_disk *disk, struct sb_damage_report report, uint64_t first,
                    uint64_t next)
{
    report.lost = next - first;
    sb_report_damage(disk, report, "%sevents %" PRIu64 " to %" PRIu64 " are lost",
                     report.kind == SB_DAMAGE_MISSING ? "it is missing, and " : "", first,
                     next - 1);
}
