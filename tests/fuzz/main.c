/* main.c - chooses the target that libFuzzer is to run: fuzz --target=NAME [FLAG...] [INPUT...]
 *
 * libFuzzer ignores a flag with two dashes.
 */
#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "content/xml/xml.h"
#include "fuzz.h"
#include "output/outputs.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Each has a folder of that name in seeds/. */
static const struct target {
    const char *flag;
    void (*run)(struct sb_bytes input);
} targets[] = {
    {"--target=bulk", fuzz_bulk},
    {"--target=call", fuzz_call},
    {"--target=expression", fuzz_expression},
    {"--target=fields", fuzz_fields},
    {"--target=filter", fuzz_filter},
    {"--target=hec", fuzz_hec},
    {"--target=http", fuzz_http},
    {"--target=json", fuzz_json},
    {"--target=id_token", fuzz_id_token},
    {"--target=join", fuzz_join},
    {"--target=kafka-url", fuzz_kafka_url},
    {"--target=link", fuzz_link},
    {"--target=mask", fuzz_mask},
    {"--target=multipart", fuzz_multipart},
    {"--target=multiline", fuzz_multiline},
    {"--target=notify", fuzz_notify},
    {"--target=parse", fuzz_parse},
    {"--target=otlp", fuzz_otlp},
    {"--target=pattern", fuzz_pattern},
    {"--target=poll", fuzz_poll},
    {"--target=proxy", fuzz_proxy},
    {"--target=relp", fuzz_relp},
    {"--target=reply", fuzz_reply},
    {"--target=rule", fuzz_rule},
    {"--target=sealed", fuzz_sealed},
    {"--target=sldc", fuzz_sldc},
    {"--target=search", fuzz_search},
    {"--target=storage", fuzz_storage},
    {"--target=syslog", fuzz_syslog},
    {"--target=template", fuzz_template},
    {"--target=wef", fuzz_wef},
    {"--target=wsdl", fuzz_wsdl},
    {"--target=xpath", fuzz_xpath},
};

static const struct target *chosen;

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    sb_outputs_register();
    for (size_t i = 0; *argc > 1 && i < SB_COUNT(targets); i++)
        if (strcmp((*argv)[1], targets[i].flag) == 0)
            chosen = &targets[i];
    if (!chosen) {
        fputs("the first argument must be one of:\n", stderr);
        for (size_t i = 0; i < SB_COUNT(targets); i++)
            fprintf(stderr, "  %s\n", targets[i].flag);
        exit(2);
    }
    sb_xml_init();
    sb_log_set_level(SB_ERROR + 1);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    chosen->run((struct sb_bytes){(const char *)data, size});
    free_copies();
    return 0;
}
