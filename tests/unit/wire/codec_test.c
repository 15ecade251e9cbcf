/* Platform messages to and from XML: strict about requests, and tolerant of responses. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "wire/platform.h"

static struct sb_codec *codec;
static struct sb_buf xml;
static struct sb_error err;

static int set_up(void **state)
{
    codec = sb_codec_new();
    return 0;
}

static int tear_down(void **state)
{
    sb_codec_free(codec);
    sb_buf_free(&xml);
    return 0;
}

/* NULL if it is refused. */
static void *decode(const struct sb_message *message, const char *inside)
{
    void *value = NULL;

    tear_down(NULL);
    set_up(NULL);
    sb_buf_printf(&xml,
                  "<%s xmlns='" SB_NS_PLATFORM "' "
                  "xmlns:i='http://www.w3.org/2001/XMLSchema-instance'>%s</%s>",
                  message->name, inside, message->name);
    return sb_codec_decode(codec, message, sb_buf_bytes(&xml), &value, &err) == SB_OK ? value
                                                                                      : NULL;
}

static void a_message_comes_back_as_it_went(void **state)
{
    struct sb__TopicRequest sent = {sb_codec_keep(
        codec, json_pack("{ss s[] sI ss}", "name", "<\xc3\xa9&]]>\xf0\x9f\x94\x92", "publishers",
                         "quota", (json_int_t)INT64_MAX, "schema", ""))};
    void *value = NULL;

    sb_codec_encode(codec, &sb_SetTopic.request, &sent, &xml);
    assert_memory_equal(xml.data, "<sb:SetTopic ", strlen("<sb:SetTopic "));
    assert_int_equal(sb_codec_decode(codec, &sb_SetTopic.request, sb_buf_bytes(&xml), &value, &err),
                     SB_OK);

    const struct sb__TopicRequest *got = value;
    assert_true(json_equal(got->fields, sent.fields));
}

static void a_bad_request_is_refused_by_the_name_of_its_element(void **state)
{
    static const char *const cases[][2] = {
        {"", "lacks the element Name"},
        {"<Tier>auto</Tier>", "lacks the element Name"},
        {"<Name i:nil='true'/>", "Name"},
        {"<Name>a</Name><Name>b</Name>", "element Name"},
        {"<Name xmlns=''>a</Name>", "element Name"},
        {"<Name>a</Name><Colour>red</Colour>", "element Colour"},
        {"<Name>a</Name><Publishers><Who>b</Who></Publishers>", "element Who"},
        {"<Name>a</Name><Publishers>b</Publishers>", "text where elements belong"},
        {"<Name>a</Name><QuotaBytes>10GiB</QuotaBytes>", "QuotaBytes"},
        {"<Name>a</Name><QuotaBytes/>", "QuotaBytes"},
        {"<Name>a</Name><QuotaBytes>99999999999999999999</QuotaBytes>", "QuotaBytes"}};

    for (size_t i = 0; i < SB_COUNT(cases); i++) {
        if (decode(&sb_CreateTopic.request, cases[i][0]))
            fail_msg("took %s", cases[i][0]);
        if (err.status != SB_INVALID || !strstr(err.text, cases[i][1]))
            fail_msg("%s: \"%s\" lacks \"%s\"", cases[i][0], err.text, cases[i][1]);
    }
}

static void a_request_may_be_loosely_written(void **state)
{
    const struct sb__TopicRequest *got =
        decode(&sb_CreateTopic.request, "\n <QuotaBytes> 7 </QuotaBytes><!-- <Tier/> -->"
                                        "<Tier i:nil='true'/><Name><![CDATA[a]]>&#98;</Name>\n");

    assert_non_null(got);
    assert_true(json_equal(got->fields,
                           sb_codec_keep(codec, json_pack("{ss si}", "name", "ab", "quota", 7))));
    assert_non_null(decode(&sb_ListTopics.request, ""));
}

static void one_element_cannot_stand_for_another(void **state)
{
    const struct sb__TopicRequest *got =
        decode(&sb_CreateTopic.request, "<Name href='#t'/><Tier id='t'>auto</Tier>");

    assert_non_null(got);
    assert_string_equal(json_string_value(json_object_get(got->fields, "name")), "");
}

static void a_response_may_hold_what_a_newer_node_adds(void **state)
{
    const struct sb__CountResult *got =
        decode(&sb_DropDeadLetters.response,
               "<Node>n</Node><New a='b'><Count>1</Count></New><Count>2</Count><Newer/>");

    assert_non_null(got);
    assert_int_equal(got->Count, 2);
    assert_null(decode(&sb_GetTopic.response, "<Node>n</Node><New/>"));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_message_comes_back_as_it_went),
        TEST(a_bad_request_is_refused_by_the_name_of_its_element),
        TEST(a_request_may_be_loosely_written),
        TEST(one_element_cannot_stand_for_another),
        TEST(a_response_may_hold_what_a_newer_node_adds),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
