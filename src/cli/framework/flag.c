#include "cli/framework/flag.h"

#include "base/alloc.h"
#include "base/text.h"
#include "content/escape.h"

void sb_flags_add(struct sb_flags *flags, const struct sb_flag *flag)
{
    SB_PUSH(flags->items, flags->count, *flag);
}

const struct sb_flag *sb_flags_find(const struct sb_flags *flags, struct sb_bytes name)
{
    for (size_t i = 0; i < flags->count; i++)
        if (sb_text_equals(name, flags->items[i].name))
            return &flags->items[i];
    return NULL;
}

static bool is_list(const struct sb_flag *flag)
{
    return flag->type == SB_FLAG_LIST || flag->type == SB_FLAG_REPEATED;
}

static enum sb_status parse_number(const struct sb_flag *flag, const char *text, uint64_t *number,
                                   struct sb_error *err)
{
    int index = 0;

    if (flag->type != SB_FLAG_FILE && !sb_xml_can_carry(sb_bytes_of(text)))
        return sb_fail(err, SB_INVALID, "it holds a control character, or is not UTF-8");
    if (flag->may_be_empty && !text[0])
        return SB_OK;
    switch (flag->type) {
    case SB_FLAG_CHOICE:
        SB_TRY(sb_text_choose("value", text, flag->choices, &index, err));
        *number = (uint64_t)index;
        return SB_OK;
    case SB_FLAG_NUMBER:
        return sb_count_parse(text, flag->min, flag->max, number, err);
    case SB_FLAG_SIZE:
        return sb_size_parse(text, number, err);
    case SB_FLAG_SIZE_LIMIT:
        return sb_size_limit_parse(text, number, err);
    case SB_FLAG_DURATION:
        return sb_duration_parse_strictly(text, number, err);
    default:
        return SB_OK;
    }
}

enum sb_status sb_flag_parse(const struct sb_flag *flag, char *text, struct sb_flag_value *value,
                             struct sb_error *err)
{
    uint64_t number = 0;

    if (value->text && strcmp(value->text, text) != 0 && !is_list(flag) && !flag->last_wins)
        return sb_fail(err, SB_INVALID, "%s is given twice; give it once%s%s", flag->name,
                       flag->if_repeated ? ", and " : "",
                       flag->if_repeated ? flag->if_repeated : "");
    if (parse_number(flag, text, &number, err) != SB_OK)
        return sb_error_wrap(err, "%s", flag->name);
    if (is_list(flag))
        sb_strings_split(&value->items, text, flag->type == SB_FLAG_LIST ? ',' : '\0');
    value->text = text;
    value->number = (int64_t)number;
    return SB_OK;
}

const char *sb_flag_value_name(const struct sb_flag *flag)
{
    static const char *const by_type[] = {
        [SB_FLAG_SWITCH] = "",         [SB_FLAG_TEXT] = "TEXT",         [SB_FLAG_FILE] = "FILE",
        [SB_FLAG_CHOICE] = "CHOICE",   [SB_FLAG_NUMBER] = "N",          [SB_FLAG_SIZE] = "SIZE",
        [SB_FLAG_SIZE_LIMIT] = "SIZE", [SB_FLAG_DURATION] = "DURATION", [SB_FLAG_LIST] = "A,B,...",
        [SB_FLAG_REPEATED] = "TEXT"};

    return flag->value_name ? flag->value_name : by_type[flag->type];
}

void sb_flag_write_usage(struct sb_buf *out, const struct sb_flag *flag)
{
    sb_buf_puts(out, flag->name);
    if (flag->type == SB_FLAG_CHOICE)
        for (size_t i = 0; flag->choices[i]; i++)
            sb_buf_printf(out, "%c%s", i ? '|' : ' ', flag->choices[i]);
    else if (flag->type != SB_FLAG_SWITCH)
        sb_buf_printf(out, " %s", sb_flag_value_name(flag));
}

void sb_flag_write_help(struct sb_buf *out, const struct sb_flag *flag)
{
    const char *shown_default = flag->default_help[0] ? flag->default_help : flag->default_value;

    sb_buf_puts(out, flag->help);
    if (flag->type == SB_FLAG_REPEATED)
        sb_buf_puts(out, "; may be repeated");
    if (flag->required)
        sb_buf_puts(out, " (required)");
    else if (shown_default)
        sb_buf_printf(out, " (default: %s)", shown_default);
}
