/* Every command and option. Parsing and help both read these tables. */
#include "commands.h"

const option options[OPTION_COUNT] = {
    [OPT_AGENT] = {"agent", VALUE_TEXT, "NAME", "claude (the default), codex, opencode or gemini"},
    [OPT_AGENT_COMMAND] = {"agent-command", VALUE_TEXT, "SHELL_TEXT",
                           "Start any ACP agent, in place of --agent"},
    [OPT_SUBSCRIPTION] = {"subscription", VALUE_NONE, NULL,
                          "Sign the agent in with your subscription, not an API key"},
    [OPT_START_TIMEOUT] = {"start-timeout", VALUE_SECONDS, "SECONDS",
                           "Limit each step of the agent's start (default: 60)"},
    [OPT_ANSWER_TIMEOUT] = {"answer-timeout", VALUE_SECONDS, "SECONDS",
                            "Refuse a request that has waited this long"},
    [OPT_MODEL] = {"model", VALUE_TEXT, "NAME", "The agent's model"},
    [OPT_MODE] = {"mode", VALUE_TEXT, "NAME", "The agent's mode"},
    [OPT_THOUGHT_LEVEL] = {"thought-level", VALUE_TEXT, "NAME", "How hard the model thinks"},
    [OPT_SETTING] = {"setting", VALUE_PAIRS, "K=V", "Any other setting of the agent's"},
    [OPT_RULE] = {"rule", VALUE_PAIRS, "KIND=ANSWER", "Always answer so for a kind of tool"},
    [OPT_METADATA] = {"metadata", VALUE_PAIRS, "K=V", "Keep this with the session"},
    [OPT_SANDBOX] = {"sandbox", VALUE_TEXT, "ID", "The id of a sandbox that exists"},
    [OPT_PROVIDER] = {"provider", VALUE_TEXT, "NAME",
                      "bubblewrap (the default), or local for no isolation"},
    [OPT_OPTION] = {"option", VALUE_PAIRS, "K=V", "A setting of the provider"},
    [OPT_COPY] = {"copy", VALUE_TEXT, "DIR", "Copy a folder in, less what git ignores"},
    [OPT_MOUNT] = {"mount", VALUE_LIST, "HOST:PATH[:rw]",
                   "Share a file or folder, read-only unless :rw"},
    [OPT_ENV] = {"env", VALUE_PAIRS, "K=V", "Set a variable"},
    [OPT_SECRET] = {"secret", VALUE_LIST, "NAME",
                    "Pass on a variable of yours, masked and never stored"},
    [OPT_SETUP] = {"setup", VALUE_LIST, "SHELL_TEXT", "Run this in the sandbox after the copy"},
    [OPT_MANIFEST] = {"manifest", VALUE_TEXT, "FILE", "Fill the workspace as this JSON file says"},
    [OPT_TOOLCHAINS] = {"toolchains", VALUE_NONE, NULL, "Share your own toolchains, read-only"},
    [OPT_IMAGE] = {"image", VALUE_TEXT, "IMAGE", "The image, for a provider that has images"},
    [OPT_LABEL] = {"label", VALUE_PAIRS, "K=V", "A label of the sandbox"},
    [OPT_UNLABEL] = {"remove", VALUE_LIST, "NAME", "Remove this label"},
    [OPT_TTL] = {"ttl", VALUE_SECONDS, "SECONDS", "The sandbox's time to live, from now"},
    [OPT_ON_EXPIRY] = {"on-expiry", VALUE_CHOICE, "destroy|pause",
                       "What follows --ttl (default: destroy)"},
    [OPT_IDLE_PAUSE] = {"idle-pause", VALUE_SECONDS, "SECONDS",
                        "Pause the sandbox when it is idle this long"},
    [OPT_MEMORY] = {"memory", VALUE_TEXT, "SIZE", "Limit its memory, as in 512M or 2G"},
    [OPT_CPUS] = {"cpus", VALUE_TEXT, "CORES", "Limit its processor time, as in 0.5 or 2"},
    [OPT_MAX_PROCESSES] = {"max-processes", VALUE_NUMBER, "COUNT",
                           "Limit its processes and threads"},
    [OPT_NETWORK] = {"network", VALUE_CHOICE, "none|host|allow_list",
                     "Default: only the agent's model, and each --allow-host"},
    [OPT_ALLOW_HOST] = {"allow-host", VALUE_LIST, "HOST",
                        "Let it reach a domain, *.domain, address or range"},
    [OPT_OUTSIDE_KEY] = {"outside-key", VALUE_PAIRS, "NAME[,URL_NAME]=HOST",
                         "Let it use a key of yours at HOST, but not read it"},
    [OPT_PUBLIC] = {"public", VALUE_NONE, NULL, "Let every user of this machine connect"},
    [OPT_KEY] = {"key", VALUE_TEXT, "KEY", "Use the sandbox with this key, if there is one"},
    [OPT_TENANT] = {"tenant", VALUE_TEXT, "TENANT", "Whose the sandbox is"},
    [OPT_SESSION] = {"session", VALUE_TEXT, "ID", "The session to create or continue"},
    [OPT_TURN] = {"turn", VALUE_TEXT, "ID", "The turn's id; a known one is joined, not sent again"},
    [OPT_PERMISSIONS] = {"permissions", VALUE_CHOICE, "ask|allow|deny",
                         "How the session answers requests (at first: ask)"},
    [OPT_ATTACH] = {"attach", VALUE_LIST, "FILE", "Send an image or a file with the prompt"},
    [OPT_IDLE_TIMEOUT] = {"idle-timeout", VALUE_SECONDS, "SECONDS",
                          "Fail the turn if the agent is silent this long"},
    [OPT_CONTENT] = {"content", VALUE_TEXT, "JSON", "The answer to a question, with `allow`"},
    [OPT_STATUS] = {"status", VALUE_CHOICE, "starting|idle|running|waiting|stopped",
                    "Only those with this status"},
    [OPT_DETACH] = {"detach", VALUE_NONE, NULL, "Print the session's id and leave it to work"},
    [OPT_AFTER] = {"after", VALUE_NUMBER, "SEQ", "Only the events after this number"},
    [OPT_FOLLOW] = {"follow", VALUE_NONE, NULL, "Wait for new events"},
    [OPT_CWD] = {"cwd", VALUE_TEXT, "DIR", "Where to run it (default: the workspace)"},
    [OPT_TIMEOUT] = {"timeout", VALUE_SECONDS, "SECONDS", "End it after this long"},
    [OPT_WITH_CONTENT] = {"with-content", VALUE_NONE, NULL,
                          "Include prompts, replies, and tools' input and output"},
    [OPT_ENDPOINT] = {"endpoint", VALUE_TEXT, "URL", "The collector's whole URL"},
    [OPT_PRINT] = {"print", VALUE_NONE, NULL, "Print the spans as OTLP JSON, and send nothing"},
    [OPT_OUTPUT] = {"output", VALUE_TEXT, "FILE", "Write to this file, not stdout (also -o)"},
    [OPT_JSON] = {"json", VALUE_NONE, NULL, "Print one JSON object a line"},
    [OPT_STORE] = {"store", VALUE_TEXT, "URL", "Where sessions are kept (default: $MOORAGE_STORE)"},
    [OPT_HELP] = {"help", VALUE_NONE, NULL, "Print help"},
    [OPT_VERSION] = {"version", VALUE_NONE, NULL, "Print the version"},
};

const option_id common_options[] = {OPT_STORE, OPT_HELP, OPT_VERSION, 0};

#define OPTIONS(...) ((const option_id[]){__VA_ARGS__, 0})
#define NO_OPTIONS ((const option_id[]){0})
#define SETTING_OPTIONS OPT_MODEL, OPT_MODE, OPT_THOUGHT_LEVEL, OPT_SETTING
#define PROMPT_OPTIONS                                                                             \
    OPT_SESSION, OPT_TURN, OPT_PERMISSIONS, OPT_ATTACH, OPT_TIMEOUT, OPT_IDLE_TIMEOUT
#define AGENT_OPTIONS                                                                              \
    OPT_AGENT, OPT_AGENT_COMMAND, OPT_SUBSCRIPTION, OPT_START_TIMEOUT, OPT_ANSWER_TIMEOUT,         \
        OPT_CWD, SETTING_OPTIONS, OPT_RULE, OPT_METADATA
#define LIFE_OPTIONS                                                                               \
    OPT_IMAGE, OPT_LABEL, OPT_TTL, OPT_ON_EXPIRY, OPT_IDLE_PAUSE, OPT_MEMORY, OPT_CPUS,            \
        OPT_MAX_PROCESSES
#define SANDBOX_OPTIONS                                                                            \
    OPT_PROVIDER, OPT_OPTION, OPT_COPY, OPT_MOUNT, OPT_ENV, OPT_SECRET, OPT_SETUP, OPT_MANIFEST,   \
        OPT_TOOLCHAINS, OPT_NETWORK, LIFE_OPTIONS, OPT_ALLOW_HOST, OPT_OUTSIDE_KEY, OPT_KEY,       \
        OPT_TENANT

#define TURN_DETAILS                                                                               \
    "Ctrl-C cancels the turn. A second Ctrl-C, or any other death, only detaches.\n"               \
    "Exits 0 for a completed turn, 1 for a failed or cancelled one, 2 for bad usage,\n"            \
    "and 3 when the agent needs an answer and there is no terminal to ask."

const command commands[] = {
    {"run", run_command, "PROMPT",
     OPTIONS(PROMPT_OPTIONS, OPT_DETACH, OPT_JSON, AGENT_OPTIONS, OPT_SANDBOX, SANDBOX_OPTIONS),
     "Give an agent a prompt, and show its turn",
     "Creates the session and its sandbox, or continues the session. A line with\n"
     "--session and --turn is safe to repeat. A PROMPT of - is read from stdin.\n\n" TURN_DETAILS},
    {"drive", drive_command, "PROMPT",
     OPTIONS(PROMPT_OPTIONS, AGENT_OPTIONS, OPT_SANDBOX, SANDBOX_OPTIONS),
     "Start, advance or settle a turn in one short pass",
     "For cron jobs and queues: repeat the same line, with --session and --turn. It\n"
     "prints the result as JSON, and exits as `run` does, or with 4 while the turn runs."},
    {"attach", attach_command, "SESSION", OPTIONS(OPT_TURN, OPT_AFTER, OPT_PERMISSIONS, OPT_JSON),
     "Show a session's current turn, or else its last", TURN_DETAILS},
    {"events", events_command, "SESSION", OPTIONS(OPT_AFTER, OPT_FOLLOW, OPT_JSON),
     "Print a session's log"},
    {"answer", answer_command, "SESSION [REQUEST] allow|always|deny|CHOICE", OPTIONS(OPT_CONTENT),
     "Answer a request of the agent's",
     "REQUEST is the request's number; without it, the oldest open one is answered.\n"
     "CHOICE is the id of one of the answers that the agent offers."},
    {"cancel", cancel_command, "SESSION", NO_OPTIONS,
     "Cancel a session's turn, and those waiting behind it"},
    {"diff", diff_command, "SESSION|SANDBOX", NO_OPTIONS,
     "Print what changed in a workspace, as a patch",
     "The patch is against what --copy brought in, and `git apply` takes it."},
    {"history", history_command, "SESSION", OPTIONS(OPT_AFTER, OPT_JSON),
     "Print a conversation as whole messages"},
    {"inspect", inspect_command, "SESSION", OPTIONS(OPT_OUTPUT),
     "Write a session as one self-contained web page"},
    {"trace", trace_command, "SESSION",
     OPTIONS(OPT_AFTER, OPT_WITH_CONTENT, OPT_ENDPOINT, OPT_PRINT, OPT_JSON),
     "Send a session to an OpenTelemetry collector",
     "Uses OTLP/HTTP and the usual OTEL_* variables. Exits 1 if any span is refused."},
    {"settings", settings_command, "SESSION", OPTIONS(SETTING_OPTIONS, OPT_JSON),
     "Change an agent's settings, and list them"},
    {"restart", restart_command, "SESSION", NO_OPTIONS,
     "Start a session's agent again, with its conversation"},
    {"sessions", sessions_command, "", OPTIONS(OPT_SANDBOX, OPT_STATUS, OPT_TENANT, OPT_JSON),
     "List the sessions"},
    {"sessions rm", sessions_rm_command, "SESSION...", NO_OPTIONS,
     "End sessions, and delete their logs", "Their sandboxes stay."},
    {"sandbox create", sandbox_create_command, "", OPTIONS(SANDBOX_OPTIONS),
     "Create a sandbox, and print its id"},
    {"sandbox ls", sandbox_ls_command, "", OPTIONS(OPT_TENANT, OPT_LABEL, OPT_JSON),
     "List the sandboxes"},
    {"sandbox pause", sandbox_pause_command, "SANDBOX...", NO_OPTIONS,
     "Make sandboxes stand still until they are needed"},
    {"sandbox resume", sandbox_resume_command, "SANDBOX...", NO_OPTIONS,
     "Wake paused sandboxes, or start stopped ones"},
    {"sandbox extend", sandbox_extend_command, "SANDBOX...", OPTIONS(OPT_TTL),
     "Give sandboxes more time to live"},
    {"sandbox label", sandbox_label_command, "SANDBOX", OPTIONS(OPT_LABEL, OPT_UNLABEL),
     "Change a sandbox's labels, and list them"},
    {"sandbox rm", sandbox_rm_command, "SANDBOX...", NO_OPTIONS,
     "End all that runs in sandboxes, and delete their files"},
    {"exec", exec_command, "SANDBOX [--] ARGV...", OPTIONS(OPT_CWD, OPT_ENV, OPT_TIMEOUT),
     "Run a command in a sandbox",
     "Passes stdin, stdout, stderr and the exit code through. Exits 128 + N after\n"
     "signal N, 124 after its timeout, and 125 for a failure of its own.",
     EXIT_EXEC_FAILED},
    {"cp", cp_command, "SOURCE DEST", NO_OPTIONS, "Copy a file or folder into or out of a sandbox",
     "One of the two is SANDBOX:PATH. If DEST is a folder, the copy goes inside it;\n"
     "a SOURCE of DIR/. copies only what DIR holds."},
    {"providers", providers_command, "", OPTIONS(OPT_JSON),
     "List the providers, and what each can do"},
    {"network", network_command, "SANDBOX", NO_OPTIONS, "Print a sandbox's allow-list"},
    {"network allow", network_allow_command, "SANDBOX HOST...", NO_OPTIONS,
     "Let a sandbox reach more hosts",
     "HOST is a domain, *.domain, address or range, perhaps with :PORT."},
    {"network set", network_set_command, "SANDBOX [HOST...]", NO_OPTIONS,
     "Replace a sandbox's allow-list", "With no HOST it can reach nothing, not even a model."},
    {"network refusals", network_refusals_command, "SANDBOX", OPTIONS(OPT_JSON),
     "List what a sandbox was refused, and why"},
    {"expose", expose_command, "SANDBOX PORT", OPTIONS(OPT_PUBLIC),
     "Print a URL for a port in a sandbox"},
    {"unexpose", unexpose_command, "SANDBOX PORT", NO_OPTIONS, "Close an exposed port"},
    {"ports", ports_command, "SANDBOX", OPTIONS(OPT_JSON), "List a sandbox's exposed ports"},
    {"doctor", doctor_command, "", OPTIONS(OPT_JSON),
     "Check that this machine can run sandboxes and agents"},
    {0},
};
