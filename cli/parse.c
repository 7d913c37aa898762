/* Turns argv into a command, its operands and its options. */
#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "command.h"
#include "memory.h"
#include "terminal.h"

void bad_usage(const arguments *args, const char *pattern, ...)
{
    const command *about = args->command;
    va_list values;
    va_start(values, pattern);
    complain(keep(format_list(pattern, values)));
    va_end(values);
    print(stderr, PLAIN, "See `moorage %s--help`.\n", about ? format("%s ", about->name) : "");
    exit(about && about->failure ? about->failure : EXIT_USAGE);
}

int parse_choice(const char *choices, const char *word)
{
    for (int place = 1; *choices; place++) {
        size_t size = strcspn(choices, "|");
        if (strlen(word) == size && !strncmp(choices, word, size))
            return place;
        choices += size + (choices[size] == '|');
    }
    return 0;
}

int64_t parse_number(const char *text)
{
    if (!*text || text[strspn(text, "0123456789")])
        return -1;
    errno = 0;
    int64_t number = strtoll(text, NULL, 10);
    return errno ? -1 : number;
}

static double parse_seconds(const char *text)
{
    char *end;
    double seconds = strtod(text, &end);
    return *end || !isfinite(seconds) ? 0 : seconds;
}

const char *text_option(const arguments *args, option_id id)
{
    return args->values[id][0];
}

int choice_option(const arguments *args, option_id id)
{
    const char *text = text_option(args, id);
    return text ? parse_choice(options[id].placeholder, text) : 0;
}

int64_t number_option(const arguments *args, option_id id)
{
    const char *text = text_option(args, id);
    return text ? parse_number(text) : 0;
}

double seconds_option(const arguments *args, option_id id)
{
    const char *text = text_option(args, id);
    return text ? parse_seconds(text) : 0;
}

/* What the option takes, if `value` is not that. */
static const char *unmet_need(const option *wanted, const char *value)
{
    switch (wanted->kind) {
    case VALUE_PAIRS:
        return *value != '=' && strchr(value, '=') ? NULL : "NAME=value";
    case VALUE_CHOICE:
        return parse_choice(wanted->placeholder, value) ? NULL : wanted->placeholder;
    case VALUE_NUMBER:
        return parse_number(value) >= 0 ? NULL : "a whole number";
    case VALUE_SECONDS:
        return parse_seconds(value) > 0 ? NULL : "a number of seconds above 0";
    default:
        return *value ? NULL : "a value that is not empty";
    }
}

static bool has_option(const option_id *list, option_id id)
{
    while (*list && *list != id)
        list++;
    return *list;
}

static void check_option(const arguments *args, option_id id)
{
    const option *given = &options[id];
    const char **values = args->values[id];
    if (!has_option(args->command->options, id) && !has_option(common_options, id))
        bad_usage(args, "%s has no option --%s", args->command->name, given->name);
    if (values[1] && given->kind != VALUE_LIST && given->kind != VALUE_PAIRS &&
        given->kind != VALUE_NONE)
        bad_usage(args, "--%s was given twice", given->name);
    for (; *values; values++) {
        const char *need = unmet_need(given, *values);
        if (need)
            bad_usage(args, "--%s takes %s", given->name, need);
    }
}

static void check_operands(const arguments *args)
{
    const char *synopsis = args->command->operands;
    size_t least = 0, most = 0;
    for (const char *word = synopsis; *word; word += strspn(word, " ")) {
        least += *word != '[';
        most++;
        word += strcspn(word, " ");
    }
    if (args->operand_count < least)
        bad_usage(args, "%s needs %s", args->command->name, synopsis);
    if (args->operand_count > most && !strstr(synopsis, "..."))
        bad_usage(args, "unexpected argument '%s'%s", args->operands[most],
                  most ? ": put quotes around text with spaces" : "");
}

static option_id find_option(const char *word, size_t size)
{
    if (!strcmp(word, "-h"))
        return OPT_HELP;
    if (!strcmp(word, "-o"))
        return OPT_OUTPUT;
    for (option_id id = 1; id < OPTION_COUNT && word[1] == '-'; id++) {
        if (strlen(options[id].name) == size - 2 && !strncmp(word + 2, options[id].name, size - 2))
            return id;
    }
    return 0;
}

/* Takes the option at *next, with its value. Returns what is wrong with it, or NULL. */
static const char *take_option(arguments *args, char ***next, size_t counts[])
{
    const char *word = *(*next)++;
    size_t size = strcspn(word, "=");
    option_id id = find_option(word, size);
    if (!id)
        return format("unknown option %.*s (put -- before arguments that start with a dash)",
                      (int)size, word);

    const char *value = word[size] ? word + size + 1 : NULL;
    if (options[id].kind == VALUE_NONE) {
        if (value)
            return format("--%s takes no value", options[id].name);
        value = options[id].name;
    } else if (!value) {
        if (!**next)
            return format("%s needs %s", word, options[id].placeholder);
        value = *(*next)++;
    }
    args->values[id][counts[id]++] = value;
    return NULL;
}

/* Sorts the words into operands and options. Returns the first fault, or NULL. */
static const char *sort_words(arguments *args, char **next)
{
    size_t counts[OPTION_COUNT] = {0};
    const char *first_fault = NULL;
    bool only_operands = false;
    while (*next) {
        if (only_operands || **next != '-' || !strcmp(*next, "-")) {
            args->operands[args->operand_count++] = *next++;
        } else if (!strcmp(*next, "--")) {
            only_operands = true;
            next++;
        } else {
            const char *fault = take_option(args, &next, counts);
            first_fault = first_fault ? first_fault : fault;
        }
    }
    return first_fault;
}

/* Takes the first `words` operands as the command's name, if they are one. */
static bool take_command(arguments *args, size_t words)
{
    const char **operands = args->operands;
    if (args->operand_count < words)
        return false;
    const char *name = words == 2 ? format("%s %s", operands[0], operands[1]) : operands[0];
    for (const command *each = commands; each->name; each++) {
        if (!strcmp(each->name, name)) {
            args->command = each;
            args->operands += words;
            args->operand_count -= words;
            return true;
        }
    }
    return false;
}

static _Noreturn void refuse_command(const arguments *args)
{
    if (!args->operand_count) {
        print_overview(stderr);
        exit(EXIT_USAGE);
    }
    const char *group = format("%s ", args->operands[0]), *members = NULL;
    for (const command *each = commands; each->name; each++) {
        if (strncmp(each->name, group, strlen(group)))
            continue;
        const char *member = each->name + strlen(group);
        members = members ? format("%s, %s", members, member) : member;
    }
    if (members)
        bad_usage(args, "%sneeds one of: %s", group, members);
    bad_usage(args, "unknown command '%s'", args->operands[0]);
}

void parse_arguments(int argc, char **argv, arguments *args)
{
    *args = (arguments){.operands = new_list((size_t)argc)};
    for (option_id id = 1; id < OPTION_COUNT; id++)
        args->values[id] = new_list((size_t)argc);
    const char *fault = sort_words(args, argv + 1);

    bool help = args->operand_count && !strcmp(args->operands[0], "help");
    args->operands += help;
    args->operand_count -= help;
    bool known = take_command(args, 2) || take_command(args, 1);

    if (fault)
        bad_usage(args, "%s", fault);
    if (text_option(args, OPT_VERSION)) {
        printf("moorage %s\n", moor_version());
        exit(EXIT_SUCCESS);
    }
    if (text_option(args, OPT_MAN)) {
        print_manual();
        exit(EXIT_SUCCESS);
    }
    if (help || text_option(args, OPT_HELP)) {
        known ? print_help(args->command) : print_overview(stdout);
        exit(EXIT_SUCCESS);
    }
    if (!known)
        refuse_command(args);
    for (option_id id = 1; id < OPTION_COUNT; id++) {
        if (text_option(args, id))
            check_option(args, id);
    }
    check_operands(args);
}

size_t count_values(const arguments *args, option_id id)
{
    size_t count = 0;
    while (args->values[id] && args->values[id][count])
        count++;
    return count;
}
