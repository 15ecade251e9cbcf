#include "net/http/response.h"
#include "tests/unit/support/unit.h"

/* What goes on the wire after the Date, a few bytes at a time. */
static void assert_sent(struct sb_response *response, const char *wanted)
{
    struct sb_send_buffer output = {0};
    struct sb_buf wire = {0};

    sb_response_put(response, NULL, &output);
    for (struct sb_bytes next; (next = sb_send_buffer_next(&output)).len;) {
        sb_buf_add(&wire, next.data, SB_MIN(next.len, 7));
        sb_send_buffer_advance(&output, SB_MIN(next.len, 7));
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

/* nginx asks in HTTP/1.0, unless it is told otherwise. */
static void heartbeats_go_ahead_of_the_body_in_either_version_of_http(void **state)
{
    static const char *const endings[] = {
        "Transfer-Encoding: chunked\r\n\r\n1\r\n \r\n1\r\n \r\n4\r\nbody\r\n0\r\n\r\n",
        "Connection: close\r\n\r\n  body"};

    for (int is_1_0 = 0; is_1_0 < 2; is_1_0++) {
        const struct sb_head request = {.is_1_0 = is_1_0};
        struct sb_response response = {.status = 503};
        struct sb_send_buffer output = {0};

        sb_buf_puts(&response.body, "body");
        sb_response_put_heartbeat("text/xml", &request, &output);
        sb_response_put_heartbeat(NULL, &request, &output);
        sb_response_put_rest(&response, &request, &output);
        assert_memory_equal(output.start.data, "HTTP/1.1 200 ", strlen("HTTP/1.1 200 "));
        assert_string_equal(sb_buf_text(&output.start) + output.start.len - strlen(endings[is_1_0]),
                            endings[is_1_0]);
        sb_send_buffer_free(&output);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_line_end_in_a_header_never_reaches_the_wire),
        cmocka_unit_test(a_status_that_has_no_body_is_sent_none),
        cmocka_unit_test(heartbeats_go_ahead_of_the_body_in_either_version_of_http),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
