#include "net/response.h"
#include "unit.h"

/* What goes on the wire after the Date, a few bytes at a time. */
static void assert_sent(struct sb_response *response, const char *wanted)
{
    struct sb_output output = {0};
    struct sb_buf wire = {0};

    sb_response_put(response, NULL, &output);
    for (struct sb_bytes next; (next = sb_output_next(&output)).len;) {
        sb_buf_add(&wire, next.data, SB_MIN(next.len, 7));
        sb_output_advance(&output, SB_MIN(next.len, 7));
    }
    assert_null(output.start.data);
    assert_string_equal(strstr(sb_buf_text(&wire), "GMT\r\n") + strlen("GMT\r\n"), wanted);
    sb_buf_free(&wire);
}

static void a_line_end_in_a_header_never_reaches_the_wire(void **state)
{
    struct sb_response response = {.status = 200};

    sb_response_add_header(&response, "A", "b\rC: d");
    sb_response_add_header(&response, "A", "b\nC: d");
    sb_response_add_header(&response, "A\nC", "d");
    sb_response_add_header(&response, "Empty", "");
    sb_response_add_header(&response, "Kept", "as it is");
    sb_buf_puts(&response.body, "body");
    assert_sent(&response, "Kept: as it is\r\nContent-Length: 4\r\n\r\nbody");
}

static void a_status_that_has_no_body_is_sent_none(void **state)
{
    struct sb_response empty = {.status = 204}, unchanged = {.status = 304};

    sb_buf_puts(&empty.body, "body");
    sb_buf_puts(&unchanged.body, "body");
    assert_sent(&empty, "\r\n");
    assert_sent(&unchanged, "Content-Length: 4\r\n\r\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_line_end_in_a_header_never_reaches_the_wire),
        cmocka_unit_test(a_status_that_has_no_body_is_sent_none),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
