/* Turns argv into a command, its operands and its options. */
#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "command.h"
#include "memory.h"
#include "spelling.h"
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

/* Takes a number and its unit from the start of `*text`. Returns its seconds, or NAN. */
static double take_period(const char **text)
{
    static const struct {
        const char *name;
        double seconds;
    } units[] = {{"ms", 0.001}, {"s", 1}, {"m", 60}, {"h", 3600}, {"d", 86400}};
    size_t size = strspn(*text, "0123456789.");
    char *end;
    double number = strtod(format("%.*s", (int)size, *text), &end);
    for (size_t i = 0; size && !*end && i < sizeof units / sizeof *units; i++) {
        if (!strncmp(*text + size, units[i].name, strlen(units[i].name))) {
            *text += size + strlen(units[i].name);
            return number * units[i].seconds;
        }
    }
    return NAN;
}

static double parse_seconds(const char *text)
{
    char *end;
    double seconds = strtod(text, &end);
    if (*end)
        for (seconds = 0; *text && isfinite(seconds);)
            seconds += take_period(&text);
    return isfinite(seconds) ? seconds : 0;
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
        return parse_seconds(value) > 0
                   ? NULL
                   : "a time above 0: seconds, or with units as in 90s, 10m, 2h, 1d or 1h30m";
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

static const char *suggest_option(const arguments *args, const char *name)
{
    guess nearest = {name};
    for (option_id id = 1; id < OPTION_COUNT; id++) {
        if (!args->command || has_option(args->command->options, id) ||
            has_option(common_options, id))
            consider(&nearest, options[id].name);
    }
    return did_you_mean(&nearest, "--");
}

/* Among the commands of two words whose first is `group`. */
static const char *suggest_member(const char *group, const char *word)
{
    const char *prefix = format("%s ", group);
    guess nearest = {word};
    for (const command *each = commands; each->name; each++) {
        if (!strncmp(each->name, prefix, strlen(prefix)))
            consider(&nearest, each->name + strlen(prefix));
    }
    return did_you_mean(&nearest, prefix);
}

static void check_option(const arguments *args, option_id id)
{
    const option *given = &options[id];
    const char **values = args->values[id];
    if (!has_option(args->command->options, id) && !has_option(common_options, id))
        bad_usage(args, "%s has no option --%s%s", args->command->name, given->name,
                  suggest_option(args, given->name));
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
    if (args->operand_count <= most || strstr(synopsis, "..."))
        return;
    const char *suggestion = suggest_member(args->command->name, args->operands[0]);
    bad_usage(args, "unexpected argument '%s'%s", args->operands[*suggestion ? 0 : most],
              *suggestion || !most ? suggestion : ": put quotes around text with spaces");
}

option_id find_option(const char *word, size_t size)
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

/* The first thing that is wrong with the options. */
typedef struct {
    const char *message;
    const char *unknown; /* in place of that: a word that is no option */
    option_id lacking;   /* the option at the end of the line, if it has no value */
} fault;

/* Takes the option at *next, with its value. */
static fault take_option(arguments *args, const char *const **next, size_t counts[])
{
    const char *word = *(*next)++;
    size_t size = strcspn(word, "=");
    option_id id = find_option(word, size);
    if (!id)
        return (fault){.unknown = format("%.*s", (int)size, word)};

    const char *value = word[size] ? word + size + 1 : NULL;
    if (options[id].kind == VALUE_NONE) {
        if (value)
            return (fault){format("--%s takes no value", options[id].name)};
        value = options[id].name;
    } else if (!value) {
        if (!**next)
            return (fault){format("%s needs %s", word, options[id].placeholder), .lacking = id};
        /* It is easily taken for a switch. */
        if (id == OPT_COPY && !strncmp(**next, "--", 2))
            return (fault){format("%s needs %s, such as .", word, options[id].placeholder)};
        value = *(*next)++;
    }
    args->values[id][counts[id]++] = value;
    return (fault){0};
}

/* Sorts the words into operands and options. */
static fault sort_words(arguments *args, const char *const *next)
{
    size_t counts[OPTION_COUNT] = {0};
    fault first = {0};
    while (*next) {
        if (args->options_ended || **next != '-' || !strcmp(*next, "-")) {
            args->operands[args->operand_count++] = *next++;
        } else if (!strcmp(*next, "--")) {
            args->options_ended = true;
            next++;
        } else {
            fault found = take_option(args, &next, counts);
            first = first.message || first.unknown ? first : found;
            first.lacking = found.lacking;
        }
    }
    return first;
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
    guess first = {args->operands[0]};
    for (const command *each = commands; each->name; each++) {
        consider(&first, format("%.*s", (int)strcspn(each->name, " "), each->name));
        if (strncmp(each->name, group, strlen(group)))
            continue;
        const char *member = each->name + strlen(group);
        members = members ? format("%s, %s", members, member) : member;
    }
    if (members)
        bad_usage(args, "%sneeds one of: %s%s", group, members,
                  args->operand_count > 1 ? suggest_member(args->operands[0], args->operands[1])
                                          : "");
    if (parse_choice("ls|list|status", args->operands[0]))
        first.best = "sessions";
    bad_usage(args, "unknown command '%s'%s", args->operands[0], did_you_mean(&first, ""));
}

static _Noreturn void refuse_option(const arguments *args, const char *word)
{
    const char *suggestion = suggest_option(args, word + strspn(word, "-"));
    bad_usage(args, "unknown option %s%s", word,
              *suggestion ? suggestion : " (put -- before arguments that start with a dash)");
}

/* Sorts the words, and finds the command. `*help` says whether they start with `help`. */
static fault read_words(const char *const *words, size_t count, arguments *args, bool *help)
{
    const char **line = new_list(count);
    memcpy(line, words, count * sizeof *line);
    *args = (arguments){.operands = new_list(count)};
    for (option_id id = 1; id < OPTION_COUNT; id++)
        args->values[id] = new_list(count + 1);
    fault found = sort_words(args, line);

    *help = args->operand_count && !strcmp(args->operands[0], "help");
    args->operands += *help;
    args->operand_count -= *help;
    if (!take_command(args, 2))
        take_command(args, 1);
    return found;
}

option_id parse_partly(const char *const *words, size_t count, arguments *args)
{
    bool help;
    return read_words(words, count, args, &help).lacking;
}

void parse_arguments(int argc, char **argv, arguments *args)
{
    bool help;
    fault found = read_words((const char *const *)argv + 1, (size_t)argc - 1, args, &help);
    bool known = args->command;
    if (found.unknown)
        refuse_option(args, found.unknown);
    if (found.message)
        bad_usage(args, "%s", found.message);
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
