#include "session/profile/denials.h"

#include "session/profile/format.h"

const char *const mr_tool_kinds[] = {"read",  "edit",  "delete",      "move",  "search", "execute",
                                     "think", "fetch", "switch_mode", "other", NULL};

/* Every agent of the catalogue asks before it uses one of these, in its mode for asking. */
static const char *const asked_kinds[] = {"edit", "delete", "move", "switch_mode", NULL};

/* In the words of `disabled_tools`. An agent with no tool for fetching has no switch for it. */
static const struct {
    const char *kind;
    const char *switches[3];
} switches_by_kind[] = {
    {"execute", {"shell"}},
    {"read", {"read"}},
    {"edit", {"edit"}},
    {"search", {"search"}},
    {"fetch", {"fetch", "web_search"}},
};

static const char *const *switches_for(const char *kind)
{
    for (size_t i = 0; i < MR_COUNT(switches_by_kind); i++)
        if (mr_equal(switches_by_kind[i].kind, kind))
            return switches_by_kind[i].switches;
    return NULL;
}

static bool has_switch(const char *agent, const char *kind)
{
    const mr_profile_format *format = mr_profile_format_of(agent);
    for (int i = 0; i < MR_SWITCH_COUNT; i++)
        if (format->switches[i] && mr_contains(switches_for(kind), mr_switch_names[i]))
            return true;
    return false;
}

/* The first rule for a kind is the one that counts. */
static const char *const *denied_kinds(const moor_rule *const *rules)
{
    mr_list *denied = mr_list_new();
    MR_EACH (const char, kind, mr_tool_kinds) {
        const moor_rule *const *rule = rules;
        while (rule && *rule && !mr_equal((*rule)->kind, kind))
            rule++;
        if (rule && *rule && (*rule)->decision == MOOR_DECISION_DENY)
            mr_list_add(denied, kind);
    }
    return mr_items(denied);
}

bool mr_rules_deny_any(const moor_rule *const *rules)
{
    return mr_length(denied_kinds(rules));
}

const char *const *mr_rules_switched_off(const mr_session_state *state)
{
    mr_list *kinds = mr_list_new();
    MR_EACH (const char, kind, denied_kinds(state->rules))
        if (has_switch(state->agent, kind))
            mr_list_add(kinds, kind);
    return mr_items(kinds);
}

const char *const *mr_rules_add_switches(const mr_session_state *state, const char *const *tools)
{
    mr_list *all = mr_list_new();
    mr_list_extend(all, tools);
    MR_EACH (const char, kind, state->run->switched_off)
        mr_list_extend(all, switches_for(kind));
    return mr_items(all);
}

bool mr_rules_need_asking(const mr_session_state *state)
{
    MR_EACH (const char, kind, denied_kinds(state->rules))
        if (!mr_contains(state->run->switched_off, kind))
            return true;
    return false;
}

bool mr_rules_need_restart(const mr_session_state *state)
{
    if (!mr_length(state->rules) && !mr_length(state->run->switched_off))
        return false;
    return !mr_equal(mr_join(state->run->switched_off, " "),
                     mr_join(mr_rules_switched_off(state), " "));
}

static int check_denial(const mr_session_state *state, const char *kind, bool is_new)
{
    const char *mode = mr_map_get(state->settings, "mode");
    if (has_switch(state->agent, kind)) {
        if (!is_new || !mr_length(state->turns) || mr_contains(state->run->switched_off, kind))
            return 0;
        return mr_fail(MOOR_CONFLICT,
                       "rules: %s=deny takes a restart of %s, which has a turn under way; wait for "
                       "it, or cancel it",
                       kind, state->agent);
    }
    if (!mr_contains(asked_kinds, kind))
        return mr_fail(MOOR_UNSUPPORTED,
                       "rules: %s=deny would not hold, since %s uses such tools without asking and "
                       "has no switch for them",
                       kind, state->agent);
    if (mode && !mr_equal(mode, state->ask_mode))
        return mr_fail(MOOR_INVALID,
                       "rules: %s=deny would not hold in the mode %.200s, in which %s need not ask",
                       kind, mode, state->agent);
    return 0;
}

/* Of any other agent nothing is known, so its rules can only answer what it asks. */
int mr_rules_check(const mr_session_state *state, const moor_rule *const *before)
{
    if (!mr_profile_format_of(state->agent)->agent)
        return 0;
    const char *mode = mr_map_get(state->settings, "mode");
    if (state->permissions == MOOR_PERMISSIONS_DENY && mode && mr_equal(mode, state->allow_mode))
        return mr_fail(MOOR_INVALID,
                       "permissions: deny would not hold in the mode %s, in which %s never asks",
                       mode, state->agent);
    MR_EACH (const char, kind, denied_kinds(state->rules))
        MR_TRY(check_denial(state, kind, !mr_contains(denied_kinds(before), kind)));
    return 0;
}
