/* The look that tells a Notify from the other operations. */
#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"
#include "tests/unit/support/unit.h"
#include "wire/envelope.h"

static const char tricky[] = "\xEF\xBB\xBF<?xml version='1.0'?><!-- <Body><No> -->"
                             "<s:Envelope a='>' b=\"/>\"><s:Header><Body><No/></Body><Empty/>"
                             "<x><![CDATA[</x></s:Header><Body><No>]]></x></s:Header>"
                             "<s:Body\n><?pi <No> ?><!-- <No> --> <w:Renew\txmlns:w='a:b'/>";

static void only_the_element_of_the_real_body_counts(void **state)
{
    static const char *const cases[][2] = {{tricky, "Renew"},
                                           {"<Envelope><Body><Notify><Renew/>", "Notify"},
                                           {"<Envelope><Header/><Body><a:Renew/>", "Renew"},
                                           {"<Body><Renew/></Body>", ""},
                                           {"{\"Body\": \"Renew\"}", ""}};

    for (size_t i = 0; i < SB_COUNT(cases); i++)
        assert_true(sb_text_equals(sb_envelope_peek(sb_bytes_of(cases[i][0])), cases[i][1]));
}

/* Each is a copy of its exact size, so that a sanitizer sees a read past the end. */
static void a_message_that_is_cut_short_gives_no_other_name(void **state)
{
    for (size_t len = 1; len < strlen(tricky); len++) {
        char *start = memcpy(sb_calloc(len, 1), tricky, len);
        struct sb_bytes name = sb_envelope_peek((struct sb_bytes){start, len});

        assert_true(strncmp("Renew", name.data, name.len) == 0);
        free(start);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_element_of_the_real_body_counts),
        cmocka_unit_test(a_message_that_is_cut_short_gives_no_other_name)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
