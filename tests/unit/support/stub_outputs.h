/* stub_outputs.h - the least that a test below src/output needs to make and store subscriptions.
 * Include it in one file of the test's program. */
#ifndef SB_TEST_STUB_OUTPUTS_H
#define SB_TEST_STUB_OUTPUTS_H

#include "routing/model/destination.h"

enum { STUB_FORMAT_RAW = 1 };

__attribute__((constructor)) static void add_stub_outputs(void)
{
    static const char *const web[] = {"http://", "https://", NULL}, *const pull[] = {SB_PULL, NULL};
    static const struct sb_option *const options[] = {&sb_max_age_option, NULL};
    static const struct sb_transport_info transports[] = {
        {"http", "HTTP", web, "http or https", .options = options, .takes_headers = true},
        {"pull", "pulled subscriptions", pull, SB_PULL, .is_pulled = true}};
    static const struct sb_format_info formats[] = {{"ndjson"}, {"raw", .single = true}, {"soap"}};

    for (size_t i = 0; i < SB_COUNT(transports); i++)
        sb_outputs_add_transport(&transports[i]);
    for (size_t i = 0; i < SB_COUNT(formats); i++)
        sb_outputs_add_format(&formats[i]);
}

#endif
