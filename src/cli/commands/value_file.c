#include "cli/commands/value_file.h"

#include "base/file.h"
#include "base/text.h"
#include "content/escape.h"
#include "content/xml/xml.h"

/* More than any value needs, even as UTF-16. The node checks each value's own limit. */
#define FILE_MAX (2 * SB_XSD_MAX)

static enum sb_status read_xml(const char *file, struct sb_buf *out, struct sb_error *err)
{
    struct sb_buf raw = {0}, scratch = {0};
    struct sb_bytes utf8 = {0};
    enum sb_status status = sb_file_read(file, FILE_MAX, &raw, err);

    if (status == SB_OK && sb_xml_to_utf8(sb_buf_bytes(&raw), NULL, &scratch, &utf8, err) != SB_OK)
        status = sb_error_wrap(err, "%s", file);
    sb_buf_add(out, utf8.data, utf8.len);
    sb_buf_free(&raw);
    sb_buf_free(&scratch);
    return status;
}

/* An ASN.1 sequence with a long length, as every binary certificate or key starts. */
static bool looks_like_der(struct sb_bytes text)
{
    return text.len > 1 && text.data[0] == 0x30 && (unsigned char)text.data[1] > 0x80;
}

enum sb_status sb_value_file_read(const char *file, enum sb_value_format format,
                                  const struct sb_flag *flag, struct sb_buf *out,
                                  struct sb_error *err)
{
    SB_TRY(format == SB_VALUE_XML ? read_xml(file, out, err)
                                  : sb_file_read_text(file, FILE_MAX, out, err));
    while (format == SB_VALUE_LINE && out->len && strchr("\r\n", out->data[out->len - 1]))
        out->len--;

    struct sb_bytes text = sb_buf_bytes(out);
    if (!sb_xml_can_carry(text))
        return sb_fail(err, SB_INVALID, "%s holds a control character, or is not UTF-8%s", file,
                       looks_like_der(text)
                           ? "; if it is DER, convert it with \"openssl x509 -inform der\""
                           : "");
    if (format == SB_VALUE_LINE && (text.len == 0 || strpbrk(sb_buf_text(out), "\r\n")))
        return sb_fail(err, SB_INVALID, "%s must hold the value alone, on one line", file);
    if (format == SB_VALUE_LINE || sb_text_trim(text).len)
        return SB_OK;
    if (format == SB_VALUE_URL)
        return sb_fail(err, SB_INVALID, "%s holds no URL", file);
    return sb_fail(err, SB_INVALID, "%s holds no %s; to remove the value, use %s ''", file,
                   flag->type == SB_FLAG_FILE ? "text" : flag->name + strlen("--"), flag->name);
}

enum sb_status sb_value_read(const char *written, enum sb_value_format format,
                             const struct sb_flag *flag, json_t **out, struct sb_error *err)
{
    const char *file = flag->type == SB_FLAG_FILE && written[0]      ? written
                       : format == SB_VALUE_URL && written[0] == '@' ? written + 1
                                                                     : NULL;
    struct sb_buf text = {0};
    enum sb_status status = file ? sb_value_file_read(file, format, flag, &text, err) : SB_OK;

    if (status == SB_OK)
        *out = json_string(file ? sb_buf_text(&text) : written);
    sb_buf_free(&text);
    return status;
}
