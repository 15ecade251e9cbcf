#include "output/format/format.h"

const struct sb_format *sb_format_of(const struct sb_subscription *subscription)
{
    static const struct sb_format *const formats[] = {
        [SB_FORMAT_NDJSON] = &sb_ndjson_format,
        [SB_FORMAT_SOAP] = &sb_soap_format,
        [SB_FORMAT_RAW] = &sb_raw_format,
        [SB_FORMAT_CLOUDEVENTS] = &sb_cloudevents_format,
        [SB_FORMAT_SPLUNK] = &sb_splunk_format,
        [SB_FORMAT_OPENSEARCH] = &sb_opensearch_format,
        [SB_FORMAT_TEMPLATE] = &sb_template_format,
        [SB_FORMAT_SYSLOG] = &sb_syslog_format};

    if (subscription->format == SB_FORMAT_SOAP && subscription->unwrapped)
        return &sb_unwrapped_format;
    if (subscription->format == SB_FORMAT_NDJSON &&
        sb_options_signing_keys(subscription->options)->count)
        return &sb_signed_ndjson_format;
    return formats[subscription->format];
}
