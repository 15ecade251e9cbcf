#include "output/format/format.h"

const struct sb_format *sb_format_of(const struct sb_subscription *subscription)
{
    const struct sb_format *format = (const struct sb_format *)sb_format_info(subscription->format);
    const struct sb_format *variant = format->variant ? format->variant(subscription) : NULL;

    return variant ? variant : format;
}
