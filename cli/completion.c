/*
 * moorage completion and complete. Each shell's script only hands the line to `complete`, which
 * answers from the tables of commands and options, so an installed script is never out of date.
 */
#include <stdlib.h>
#include <string.h>

#include "commands.h"
#include "memory.h"
#include "terminal.h"

enum { LISTING_SECONDS = 2 };

/* An id is anybody's text, so it never passes through `compgen -W`, which would expand it. */
static const char bash_script[] =
    "_moorage() {\n"
    "  local line=${COMP_LINE:0:COMP_POINT} words kind word last\n"
    "  read -a words <<<\"${line}x\"\n"
    "  last=${words[-1]%x}\n"
    "  words[-1]=$last\n"
    "  COMPREPLY=()\n"
    "  {\n"
    "    read -r kind\n"
    "    while IFS=$'\\t' read -r word _; do\n"
    "      # Bash replaces only what follows the last : or =.\n"
    "      [[ $last != *[:=]* ]] || word=${word#\"${last%\"${last##*[:=]}\"}\"}\n"
    "      printf -v word %q \"$word\"\n"
    "      COMPREPLY+=(\"$word\")\n"
    "    done\n"
    "  } < <(\"$1\" complete -- \"${words[@]:1}\" 2>/dev/null)\n"
    "  case $kind in\n"
    "  files) compopt -o default ;;\n"
    "  folders) compopt -o dirnames ;;\n"
    "  esac\n"
    "}\n"
    "complete -F _moorage moorage\n";

static const char zsh_script[] =
    "#compdef moorage\n"
    "_moorage() {\n"
    "  local -a lines described\n"
    "  local line\n"
    "  lines=(\"${(@f)$(${(Q)words[1]} complete -- \"${(@Q)words[2,CURRENT]}\" 2>/dev/null)}\")\n"
    "  for line in \"${(@)lines[2,-1]}\"; do\n"
    "    described+=(\"${${${line%%$'\\t'*}//\\\\/\\\\\\\\}//:/\\\\:}:${line#*$'\\t'}\")\n"
    "  done\n"
    "  case $lines[1] in\n"
    "  files) compset -P '--[a-z-]##='; _files ;;\n"
    "  folders) compset -P '--[a-z-]##='; _files -/ ;;\n"
    "  *) _describe moorage described ;;\n"
    "  esac\n"
    "}\n"
    "if [[ $funcstack[1] = _moorage ]]; then _moorage \"$@\"; else compdef _moorage moorage; fi\n";

static const char fish_script[] =
    "function __moorage_complete\n"
    "    set -l words (commandline -opc)\n"
    "    set -l last (commandline -ct)\n"
    "    set -l plain (string unescape -- \"$last\")\n"
    "    set -l lines ($words[1] complete -- $words[2..] \"$plain\" 2>/dev/null)\n"
    "    switch \"$lines[1]\"\n"
    "        case files\n"
    "            __fish_complete_path \"$last\"\n"
    "        case folders\n"
    "            __fish_complete_directories \"$last\"\n"
    "        case words\n"
    "            string join -- \\n $lines[2..]\n"
    "    end\n"
    "end\n"
    "complete -c moorage -f -a '(__moorage_complete)'\n";

int completion_command(moor_client *client, const arguments *args)
{
    static const char *const scripts[] = {NULL, bash_script, zsh_script, fish_script};
    (void)client;
    const char *script = scripts[parse_choice(args->command->operands, args->operands[0])];
    if (!script)
        bad_usage(args, "there is completion for bash, zsh and fish, not '%s'", args->operands[0]);
    fputs(script, stdout);
    return EXIT_SUCCESS;
}

typedef struct {
    arguments before;   /* the words before the one that is being typed */
    const char *prefix; /* of that word, as in "--agent=", and of each answer */
    const char *typed;  /* the rest of it */
} completion;

static void offer(const completion *self, const char *word, const char *description)
{
    if (strncmp(word, self->typed, strlen(self->typed)))
        return;
    print_inline(stdout, PLAIN, format("%s%s", self->prefix, word), SIZE_MAX);
    putchar('\t');
    print_inline(stdout, PLAIN, description ? description : "", 80);
    putchar('\n');
}

static int offer_session(const moor_session_info *info, void *self)
{
    offer(self, info->id, info->prompt);
    return 0;
}

static int offer_sandbox(const moor_sandbox_info *info, void *self)
{
    offer(self, info->id, info->key);
    return 0;
}

static int offer_snapshot(const moor_snapshot_info *info, void *self)
{
    offer(self, info->id, info->sandbox);
    return 0;
}

static int offer_provider(const moor_provider_info *info, void *self)
{
    offer(self, info->name, NULL);
    return 0;
}

static int offer_agent(const moor_agent_info *info, void *self)
{
    offer(self, info->name, NULL);
    return 0;
}

/* A failure only means fewer words. */
static void offer_stored(completion *self, const char *kind)
{
    const char *store = text_option(&self->before, OPT_STORE);
    moor_client *client;
    moor_error_free(moor_client_open(
        MOOR_INIT(moor_client_options, .store = store, .deadline = LISTING_SECONDS), &client));
    if (!client)
        return;
    if (parse_choice("SESSION|SANDBOX", kind))
        moor_error_free(
            moor_client_sessions(client, offer_session, self,
                                 MOOR_INIT(moor_sessions_options, .deadline = LISTING_SECONDS)));
    if (!strcmp(kind, "SANDBOX"))
        moor_error_free(
            moor_client_sandboxes(client, offer_sandbox, self,
                                  MOOR_INIT(moor_sandboxes_options, .deadline = LISTING_SECONDS)));
    if (!strcmp(kind, "SNAPSHOT"))
        moor_error_free(
            moor_client_snapshots(client, offer_snapshot, self,
                                  MOOR_INIT(moor_snapshots_options, .deadline = LISTING_SECONDS)));
    if (!strcmp(kind, "PROVIDER"))
        moor_error_free(moor_client_providers(client, offer_provider, self, NULL));
    if (!strcmp(kind, "AGENT"))
        moor_error_free(moor_client_agents(client, offer_agent, self, NULL));
    moor_client_close(client);
}

/* `placeholder` is as in --help: words in capitals stand for something, and others are choices. */
static void offer_values(completion *self, const char *placeholder)
{
    char *rest = format("%s", placeholder);
    bool has_sandboxes = strstr(placeholder, "SANDBOX");
    for (char *word; (word = strsep(&rest, "|[]."));) {
        if (*word >= 'a' && *word <= 'z')
            offer(self, word, NULL);
        else if (parse_choice("SANDBOX|SNAPSHOT|PROVIDER|AGENT", word) ||
                 (!strcmp(word, "SESSION") && !has_sandboxes))
            offer_stored(self, word);
    }
}

/* Prints the first line, and says whether the words are ours to give. */
static bool begin_answer(const char *placeholder)
{
    const char *kind = !strcmp(placeholder, "DIR")                                    ? "folders"
                       : parse_choice("FILE|SOURCE|DEST|HOST:PATH[:rw]", placeholder) ? "files"
                                                                                      : "words";
    puts(kind);
    return !strcmp(kind, "words");
}

static void offer_options(const completion *self, const option_id *list)
{
    for (; *list; list++)
        offer(self, format("--%s", options[*list].name), options[*list].help);
}

/* The commands that start with `group`, which is empty or a word and a space. */
static void offer_commands(const completion *self, const char *group)
{
    const char *last = "";
    for (const command *each = commands; each->name; each++) {
        if (strncmp(each->name, group, strlen(group)))
            continue;
        const char *rest = each->name + strlen(group);
        const char *word = format("%.*s", (int)strcspn(rest, " "), rest);
        if (strcmp(word, last))
            offer(self, word, strchr(rest, ' ') ? NULL : each->summary);
        last = word;
    }
}

/* The word of the command's synopsis for its next operand, or "". */
static const char *next_operand(const arguments *before)
{
    char *rest = format("%s", before->command ? before->command->operands : "");
    size_t place = 0;
    for (char *word; (word = strsep(&rest, " "));) {
        if (!strcmp(word, "[--]"))
            continue;
        if (place++ == before->operand_count || strstr(word, "..."))
            return word;
    }
    return "";
}

static void complete_operand(completion *self)
{
    const arguments *before = &self->before;
    const command *about = before->command;
    const char *placeholder = next_operand(before);
    if (!begin_answer(placeholder))
        return;
    if (!about && before->operand_count <= 1)
        offer_commands(self, before->operand_count ? format("%s ", before->operands[0]) : "");
    if (about && !before->operand_count)
        offer_commands(self, format("%s ", about->name));
    offer_values(self, placeholder);
}

int complete_command(moor_client *client, const arguments *args)
{
    (void)client;
    size_t count = args->operand_count ? args->operand_count - 1 : 0;
    completion self = {.prefix = "", .typed = args->operand_count ? args->operands[count] : ""};
    option_id wanted = parse_partly(args->operands, count, &self.before);
    bool is_option = !wanted && *self.typed == '-' && !self.before.options_ended;
    size_t size = strcspn(self.typed, "=");
    if (is_option && self.typed[size] && (wanted = find_option(self.typed, size))) {
        self.prefix = format("%.*s", (int)size + 1, self.typed);
        self.typed += size + 1;
    }
    if (wanted) {
        const char *placeholder = wanted == OPT_SESSION ? "SESSION" : options[wanted].placeholder;
        placeholder = placeholder ? placeholder : "";
        if (begin_answer(placeholder))
            offer_values(&self, placeholder);
    } else if (is_option) {
        begin_answer("");
        if (self.before.command)
            offer_options(&self, self.before.command->options);
        offer_options(&self, common_options);
    } else {
        complete_operand(&self);
    }
    return EXIT_SUCCESS;
}
