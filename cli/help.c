/* --help, from the tables of commands and options. */
#include "command.h"
#include "memory.h"
#include "terminal.h"

static void print_options(FILE *out, const option_id *list)
{
    for (; *list; list++) {
        const option *each = &options[*list];
        bool repeats = each->kind == VALUE_LIST || each->kind == VALUE_PAIRS;
        const char *form =
            format("--%s %s%s", each->name, each->placeholder ? each->placeholder : "",
                   repeats ? " ..." : "");
        print(out, PLAIN, "  %-29s %s\n", form, each->help);
    }
}

void print_overview(FILE *out)
{
    print(out, PLAIN,
          "Moorage runs coding agents in sandboxes. Their turns outlive this command.\n");
    print(out, BOLD, "\nUsage:");
    print(out, PLAIN, " moorage COMMAND [OPTIONS] [ARGUMENTS]\n");
    for (const command *each = commands; each->name; each++) {
        if (each->heading)
            print(out, BOLD, "\n%s:\n", each->heading);
        print(out, PLAIN, "  %-18s %s\n", each->name, each->summary);
    }
    print(out, BOLD, "\nOptions:\n");
    print_options(out, common_options);
    print(out, BOLD, "\nExample:\n");
    print(out, PLAIN,
          "  moorage run --copy . --session fix \"Fix the failing test\"\n"
          "  moorage diff fix --stat\n"
          "  moorage apply fix\n"
          "  moorage rm fix\n"
          "\nA SANDBOX is its id, the start of that, or a session's id. A TIME is seconds, or\n"
          "has units, as in 90s, 10m, 2h, 1d or 1h30m.\n"
          "\n`moorage COMMAND --help` describes a command.\n");
}

void print_help(const command *about)
{
    print(stdout, PLAIN, "%s.\n", about->summary);
    print(stdout, BOLD, "\nUsage:");
    print(stdout, PLAIN, " moorage %s [OPTIONS]%s%s\n", about->name, *about->operands ? " " : "",
          about->operands);
    if (about->details)
        print(stdout, PLAIN, "\n%s\n", about->details);
    print(stdout, BOLD, "\nOptions:\n");
    print_options(stdout, about->options);
    print_options(stdout, common_options);
}
