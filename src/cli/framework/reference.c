/* reference.c - signalbox reference: the man page and the manual's references, from the tables that
 * the program itself goes by. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "api/metrics/metrics.h"
#include "base/text.h"
#include "cli/framework/invocation.h"
#include "cli/framework/page.h"
#include "node/setting_table.h"
#include "wire/entity_types.h"

#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Frees the flags. */
static void list_flags(enum sb_markup markup, struct sb_flags flags)
{
    const char *const *titles = LIST("Flag", "");

    if (flags.count)
        sb_page_list(markup, titles);
    for (size_t i = 0; i < flags.count; i++) {
        struct sb_buf usage = {0}, help = {0};

        sb_flag_write_usage(&usage, &flags.items[i]);
        sb_flag_write_help(&help, &flags.items[i]);
        sb_page_item(markup, titles, LIST(sb_buf_text(&usage), sb_buf_text(&help)));
        sb_buf_free(&usage);
        sb_buf_free(&help);
    }
    free(flags.items);
}

static void describe_command(enum sb_markup markup, const struct sb_command *command)
{
    struct sb_flags flags = {0};
    struct sb_buf text = {0};

    sb_command_write_usage(&text, command);
    sb_page_heading(markup, 2, sb_buf_text(&text));

    text.len = 0;
    sb_buf_printf(&text, "%s.", command->summary);
    text.data[0] = (char)toupper(text.data[0]);
    if (command->run_with_settings)
        sb_buf_puts(&text, " Its flags are the settings.");
    sb_page_paragraph(markup, sb_buf_text(&text));

    text.len = 0;
    sb_command_write_note(&text, command);
    if (text.len)
        sb_page_paragraph(markup, sb_buf_text(&text));
    sb_command_add_flags(command, &flags);
    list_flags(markup, flags);
    sb_buf_free(&text);
}

static void describe_commands(enum sb_markup markup, const struct sb_command *commands)
{
    struct sb_flags common = {0};

    sb_page_heading(markup, 1, markup == SB_ROFF ? "OPTIONS" : "Common flags");
    sb_page_paragraph(markup,
                      "Every command that calls a node takes these. Flags may come anywhere "
                      "on the line,\nas --flag value or --flag=value.");
    sb_command_add_common_flags(NULL, &common);
    list_flags(markup, common);
    sb_page_heading(markup, 1, markup == SB_ROFF ? "COMMANDS" : "Each command");
    for (const struct sb_command *command = commands; command->name; command++)
        describe_command(markup, command);
}

static void list_settings(enum sb_markup markup, bool limits)
{
    const char *const *titles = limits ? LIST("Setting", "Default", "Range", "Live", "")
                                       : LIST("Setting", "Default", "Live", "");
    struct sb_setting setting;
    char form[120];

    sb_page_list(markup, titles);
    for (size_t i = 0; sb_setting_at(i, &setting); i++) {
        const char *live = setting.only_pushed ? "only pushed" : setting.live ? "yes" : "";

        snprintf(form, sizeof form, "%s%s%s", setting.name, setting.value[0] ? " " : "",
                 setting.value);
        if (limits && setting.range[0])
            sb_page_item(markup, titles,
                         LIST(form, setting.default_value, setting.range, live, setting.help));
        else if (!limits && !setting.range[0])
            sb_page_item(markup, titles, LIST(form, setting.default_value, live, setting.help));
    }
}

static void list_url_options(enum sb_markup markup, const struct sb_input_descriptor *input)
{
    const char *const *titles = LIST("Option", "");
    char text[120];

    snprintf(text, sizeof text, "Options in the URLs of %s listeners", input->name);
    sb_page_heading(markup, markup == SB_ROFF ? 2 : 1, text);
    sb_page_list(markup, titles);
    for (const struct sb_option *const *row = input->options; *row; row++) {
        struct sb_buf help = {0};

        snprintf(text, sizeof text, "%s=%s", (*row)->name, (*row)->placeholder);
        sb_option_add_help(&help, *row);
        sb_page_item(markup, titles, LIST(text, sb_buf_text(&help)));
        sb_buf_free(&help);
    }
}

static void describe_settings(enum sb_markup markup)
{
    sb_page_paragraph(
        markup, "Each is a flag of serve, as --name VALUE, and a key of its YAML file. A flag wins "
                "over the file.\n"
                "A value that ends with ,... is a list: commas, a repeated flag, or a YAML list.\n"
                "A live setting changes with SIGHUP, and any other with a restart.");
    list_settings(markup, false);
    for (SB_EACH_INPUT(input))
        if (input->options)
            list_url_options(markup, input);
    sb_page_heading(markup, markup == SB_ROFF ? 2 : 1, "Limits");
    list_settings(markup, true);
}

static void describe_metrics(enum sb_markup markup)
{
    const char *const *titles = LIST("Metric", "Type", "Label", "");
    struct sb_metric metric;

    sb_page_list(markup, titles);
    for (size_t i = 0; sb_metric_at(i, &metric); i++)
        sb_page_item(markup, titles, LIST(metric.name, metric.type, metric.label, metric.help));
}

static void list_pairs(const char *heading, const char *const *pairs)
{
    sb_page_heading(SB_ROFF, 1, heading);
    for (; *pairs; pairs += 2)
        sb_page_item(SB_ROFF, NULL, LIST(pairs[0], pairs[1]));
}

static void print_man_page(const struct sb_command *commands)
{
    puts(".nr HY 0\n.ds AD l\n.TH SIGNALBOX 1 \"\" \"Signalbox " PACKAGE_VERSION
         "\" \"User Commands\"\n.ad l\n.nh\n"
         ".SH NAME\nsignalbox \\- routing node for security events, and its client");
    sb_page_heading(SB_ROFF, 1, "SYNOPSIS");
    sb_page_verbatim(SB_ROFF, "signalbox serve [SETTINGS]\nsignalbox COMMAND [FLAGS]");
    sb_page_heading(SB_ROFF, 1, "DESCRIPTION");
    sb_page_paragraph(
        SB_ROFF, "A node takes events by SOAP, HTTP or syslog, queues them, and delivers them "
                 "to subscribers. Nodes join into a tree. \"signalbox serve\" runs a node, and "
                 "most other commands call one: by default, the one that you run on this machine.");
    describe_commands(SB_ROFF, commands);
    sb_page_heading(SB_ROFF, 1, "SETTINGS");
    describe_settings(SB_ROFF);
    list_pairs("SIGNALS", LIST("SIGTERM, SIGINT", "the node finishes what is under way, and stops",
                               "SIGHUP", "it reads its settings and certificates again"));
    list_pairs("EXIT STATUS", LIST("0", "done", "1", "refused or failed", "2", "wrong usage"));
    list_pairs("FILES",
               LIST("/etc/signalbox/signalbox.yaml", "the settings of the packaged service",
                    "/var/lib/signalbox", "its data folder, with the administrator's admin.token",
                    "~/.local/state/signalbox/nodes",
                    "links by which the client finds your nodes"));
    sb_page_heading(SB_ROFF, 1, "EXAMPLES");
    sb_page_verbatim(SB_ROFF, "signalbox serve --data data &\n"
                              "signalbox topic create auth\n"
                              "signalbox subscribe 'auth//.' http://127.0.0.1:9000/events\n"
                              "echo 'Failed password for root' | signalbox publish auth/ssh");
    sb_page_heading(SB_ROFF, 1, "SEE ALSO");
    sb_page_paragraph(SB_ROFF, "The manual, which the package puts in /usr/share/doc/signalbox.");
}

enum { MAN_PAGE, COMMANDS_PAGE, SETTINGS_PAGE, METRICS_PAGE, SCHEMA_PAGE };

static const char *const page_names[] = {"man", "commands", "settings", "metrics", "schema", NULL};

static void print_title(int page, const char *title, const char *guide)
{
    printf("# %s\n\n`signalbox reference %s` prints this page. [The guide](../%s) explains more.\n",
           title, page_names[page], guide);
}

static void print_schema(void)
{
    struct sb_buf schema = {0};

    sb_entity_schema_write(&schema);
    fputs(sb_buf_text(&schema), stdout);
    sb_buf_free(&schema);
}

static enum sb_status check_page(struct sb_invocation *invocation, struct sb_error *err)
{
    return sb_text_choose("page", invocation->operands[0], page_names, &(int){0}, err);
}

static enum sb_status print_page(struct sb_invocation *invocation, struct sb_error *err)
{
    int page = 0;

    SB_TRY(sb_text_choose("page", invocation->operands[0], page_names, &page, err));
    if (page == MAN_PAGE) {
        print_man_page(invocation->commands);
    } else if (page == COMMANDS_PAGE) {
        print_title(page, "Commands", "guides/operations/client.md");
        describe_commands(SB_MARKDOWN, invocation->commands);
    } else if (page == SETTINGS_PAGE) {
        print_title(page, "Settings", "guides/operations/node.md");
        describe_settings(SB_MARKDOWN);
    } else if (page == SCHEMA_PAGE) {
        print_schema();
    } else {
        print_title(page, "Metrics", "guides/operations/monitoring.md");
        describe_metrics(SB_MARKDOWN);
    }
    return SB_OK;
}

const struct sb_command sb_reference_commands[] = {
    {"reference", NULL, "PAGE", "print the man page, or a reference in Markdown", print_page,
     .note = "PAGE is man, commands, settings or metrics; or schema, for the XSD of the entities.",
     .check = check_page, .offline = true},
    {0}};
