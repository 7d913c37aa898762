/* --man: the manual page, in roff, from the tables of commands and options. */
#include "command.h"

static const char introduction[] =
    ".SH NAME\n"
    "moorage \\- run coding agents in sandboxes, with turns that outlive their host\n"
    ".SH SYNOPSIS\n"
    ".B moorage\n"
    ".I COMMAND\n"
    ".RI [ OPTIONS \"] [\" ARGUMENTS ]\n"
    ".SH DESCRIPTION\n"
    "An agent runs detached in a sandbox, and its conversation is stored as it goes.\n"
    "If this command is killed, run the same line again, or\n"
    ".BR \"moorage attach\" ,\n"
    "to carry on with the same live agent.\n"
    "Only Ctrl\\-C and\n"
    ".B moorage cancel\n"
    "end a turn.\n"
    ".PP\n"
    "A SANDBOX is its id, the start of that, or a session's id.\n"
    "A TIME is seconds, or has units, as in 90s, 10m, 2h, 1d or 1h30m.\n";

static const char conclusion[] =
    ".SH EXIT STATUS\n"
    "0 for success, 1 for a failure, and 2 for bad usage.\n"
    "Commands that follow a turn give 3 when an answer is needed, and 4 while it still runs.\n"
    "Commands that run a program give its own code, 128 + N after signal N,\n"
    "124 after a timeout, and 125 for a failure of their own.\n"
    ".SH ENVIRONMENT\n"
    ".TP\n.B MOORAGE_HOME\n"
    "Where state is kept. Default: moorage, under the XDG state folder.\n"
    ".TP\n.B MOORAGE_STORE\n"
    "The default of\n.BR \\-\\-store .\n"
    ".SH SEE ALSO\n"
    "The whole manual is in the docs folder of Moorage's source, starting with cli.md.\n";

/* One line of text, in which nothing is taken for a request or an escape. */
static void print_roff(const char *font, const char *text)
{
    printf("\\&\\f%s", font);
    for (; *text; text++) {
        if (*text == '\\' || *text == '-')
            fputs(*text == '-' ? "\\-" : "\\e", stdout);
        else
            putchar(*text == '\n' ? ' ' : *text);
    }
    fputs("\\fR", stdout);
}

static void print_roff_options(const option_id *list)
{
    for (; *list; list++) {
        const option *each = &options[*list];
        fputs(".TP\n\\fB\\-\\-", stdout);
        print_roff("B", each->name);
        putchar(' ');
        print_roff("I", each->placeholder ? each->placeholder : "");
        puts(each->kind == VALUE_LIST || each->kind == VALUE_PAIRS ? " ..." : "");
        print_roff("R", each->help);
        putchar('\n');
    }
}

void print_manual(void)
{
    printf(".TH MOORAGE 1 \"\" \"Moorage %s\"\n%s.SH OPTIONS\n", moor_version(), introduction);
    print_roff_options(common_options);
    puts(".SH COMMANDS");
    for (const command *each = commands; each->name; each++) {
        fputs(".SS ", stdout);
        print_roff("B", each->name);
        putchar(' ');
        print_roff("I", each->operands);
        putchar('\n');
        print_roff("R", each->summary);
        puts(".");
        print_roff("R", each->details ? each->details : "");
        putchar('\n');
        print_roff_options(each->options);
    }
    fputs(conclusion, stdout);
}
