/* reference.c - signalbox reference: the man page and the manual's references, from the tables that
 * the program itself goes by. */
#include <ctype.h>
#include <stdio.h>

#include "api/metrics/metrics.h"
#include "base/text.h"
#include "cli/framework/command.h"
#include "cli/framework/page.h"
#include "node/setting_table.h"

#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

static void list_flags(enum sb_markup markup, sb_flag_set flags)
{
    const char *const *titles = LIST("Flag", "");

    if (flags)
        sb_page_list(markup, titles);
    for (enum sb_flag_id id = 0; id < SB_FLAG_COUNT; id++) {
        struct sb_buf form = {0};

        if (!sb_flags_have(flags, id))
            continue;
        sb_help_flag_form(&form, &sb_flags[id]);
        sb_page_item(markup, titles, LIST(sb_buf_text(&form), sb_flags[id].help));
        sb_buf_free(&form);
    }
}

static void describe_command(enum sb_markup markup, const struct sb_command *command)
{
    struct sb_buf text = {0};

    sb_help_command_form(&text, command);
    sb_page_heading(markup, 2, sb_buf_text(&text));

    text.len = 0;
    sb_buf_printf(&text, "%s.", command->summary);
    text.data[0] = (char)toupper(text.data[0]);
    if (command->run_alone)
        sb_buf_puts(&text, " Its flags are the settings.");
    for (enum sb_flag_id id = 0; id < SB_FLAG_COUNT; id++)
        if (sb_flags_have(command->needs, id))
            sb_buf_printf(&text, " It needs %s.", sb_flags[id].name);
    sb_page_paragraph(markup, sb_buf_text(&text));
    if (command->note)
        sb_page_paragraph(markup, command->note);
    list_flags(markup, command->flags);
    sb_buf_free(&text);
}

static void describe_commands(enum sb_markup markup)
{
    sb_page_heading(markup, 1, markup == SB_ROFF ? "OPTIONS" : "Common flags");
    sb_page_paragraph(markup,
                      "Every command that calls a node takes these. Flags may come anywhere "
                      "on the line,\nas --flag value or --flag=value.");
    list_flags(markup, SB_COMMON_FLAGS | SB_WITH(VERSION));
    sb_page_heading(markup, 1, markup == SB_ROFF ? "COMMANDS" : "Each command");
    for (const struct sb_command *command = sb_commands; command->name; command++)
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
                         LIST(form, setting.initial, setting.range, live, setting.help));
        else if (!limits && !setting.range[0])
            sb_page_item(markup, titles, LIST(form, setting.initial, live, setting.help));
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

static void print_man_page(void)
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
    describe_commands(SB_ROFF);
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

static const char *const page_names[] = {"man", "commands", "settings", "metrics", NULL};

static const struct {
    const char *title, *explained_in;
    void (*describe)(enum sb_markup markup);
} pages[] = {
    {0},
    {"Commands", "client.md", describe_commands},
    {"Settings", "node.md", describe_settings},
    {"Metrics", "monitoring.md", describe_metrics},
};

enum sb_status sb_reference_check(struct sb_invocation *invocation, struct sb_error *err)
{
    return sb_text_choose("page", invocation->operands[0], page_names, &(int){0}, err);
}

enum sb_status sb_reference(struct sb_invocation *invocation, struct sb_error *err)
{
    int page = 0;

    SB_TRY(sb_text_choose("page", invocation->operands[0], page_names, &page, err));
    if (!pages[page].title) {
        print_man_page();
        return SB_OK;
    }
    printf("# %s\n\n`signalbox reference %s` prints this page. [%s](../%s) explains more.\n",
           pages[page].title, page_names[page], pages[page].explained_in, pages[page].explained_in);
    pages[page].describe(SB_MARKDOWN);
    return SB_OK;
}
