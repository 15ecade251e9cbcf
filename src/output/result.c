#include "output/result.h"

#include <stdlib.h>

#include "base/text.h"
#include "output/secrets.h"

void sb_result_quote(char text[SB_RESULT_TEXT], const struct sb_subscription *from,
                     struct sb_bytes message)
{
    static const char cut_mark[] = "...";
    struct sb_buf masked = {0}, line = {0};

    sb_secrets_mask(&masked, from, sb_text_trim(message), SB_RESULT_TEXT);
    sb_text_printable(&line, sb_buf_bytes(&masked));

    bool is_cut = SB_MAX(masked.len, line.len) >= SB_RESULT_TEXT;
    sb_text_summary(text, SB_RESULT_TEXT - (is_cut ? strlen(cut_mark) : 0), sb_buf_bytes(&masked));
    if (is_cut)
        memcpy(text + strlen(text), cut_mark, sizeof cut_mark);
    sb_buf_free(&line);
    sb_buf_free(&masked);
}

void sb_result_free(struct sb_result *result)
{
    free(result->rejections);
    result->rejections = NULL;
    result->rejection_count = 0;
}
