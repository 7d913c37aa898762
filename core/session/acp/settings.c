/* ACP has three ways to offer a setting: modes, models and config options. Here they are one. */
#include "session/acp/acp.h"
#include "session/profile/denials.h"

#define SET_OPTION "session/set_config_option"
#define SET_MODE "session/set_mode"
#define SET_MODEL "session/set_model"

/* Offers are part of the session's state, which every commit rewrites. */
enum { MAX_OFFERS = 32, MAX_VALUES = 1000, LONGEST_VALUE = 200 };

static const char *short_string(const mr_json *object, const char *key)
{
    const char *text = mr_json_string(mr_json_get(object, key));
    return text && strlen(text) <= LONGEST_VALUE ? text : NULL;
}

/* A config option's values may come in groups. */
static void collect_values(mr_list *values, const mr_json *items, const char *key)
{
    MR_JSON_EACH (item, items) {
        if (short_string(item, key) && values->count < MAX_VALUES)
            mr_list_add(values, short_string(item, key));
        collect_values(values, mr_json_get(item, "options"), key);
    }
}

static const mr_offer *find_offer(const mr_session_state *state, const char *name)
{
    MR_EACH (const mr_offer, offer, state->offers)
        if (mr_equal(offer->setting->id, name))
            return offer;
    MR_EACH (const mr_offer, offer, state->offers)
        if (mr_equal(offer->setting->category, name))
            return offer;
    return NULL;
}

static void add_offer(mr_session_state *state, const char *method, moor_setting setting,
                      const mr_json *values, const char *key)
{
    mr_list *list = mr_list_new();
    collect_values(list, values, key);
    if (!setting.id || list->count == 0 || mr_length(state->offers) == MAX_OFFERS)
        return;
    setting.values = mr_items(list);
    mr_offer *offer = MR_NEW(mr_offer);
    *offer = (mr_offer){mr_copy(&mr_setting_type, &setting), method};
    state->offers = mr_with(state->offers, offer);
}

static void take_config_options(mr_session_state *state, const mr_json *options)
{
    MR_EACH (const mr_offer, offer, state->offers)
        if (mr_equal(offer->method, SET_OPTION))
            state->offers = mr_without(state->offers, offer);
    MR_JSON_EACH (option, options) {
        moor_setting setting = {.id = short_string(option, "id"),
                                .category = short_string(option, "category"),
                                .value = short_string(option, "currentValue")};
        if (!mr_equal(setting.category, "mode") || !find_offer(state, "mode"))
            add_offer(state, SET_OPTION, setting, mr_json_get(option, "options"), "value");
    }
}

static void note_value(const mr_session_state *state, const char *name, const char *value)
{
    const mr_offer *offer = find_offer(state, name);
    if (offer && value)
        ((moor_setting *)offer->setting)->value = value;
}

void mr_acp_take_offers(mr_step *step, const mr_json *holder)
{
    mr_session_state *state = step->state;
    const mr_json *modes = mr_json_get(holder, "modes"), *models = mr_json_get(holder, "models");
    if (!find_offer(state, "mode"))
        add_offer(state, SET_MODE,
                  (moor_setting){.id = "mode",
                                 .category = "mode",
                                 .value = short_string(modes, "currentModeId")},
                  mr_json_get(modes, "availableModes"), "id");
    if (mr_json_get(holder, "configOptions"))
        take_config_options(state, mr_json_get(holder, "configOptions"));
    if (!find_offer(state, "model"))
        add_offer(state, SET_MODEL,
                  (moor_setting){.id = "model",
                                 .category = "model",
                                 .value = short_string(models, "currentModelId")},
                  mr_json_get(models, "availableModels"), "modelId");
    note_value(state, "mode", short_string(holder, "currentModeId"));
}

static int check_offered(const mr_session_state *state, const char *name, const char *value)
{
    const mr_offer *offer = find_offer(state, name);
    if (offer && mr_contains(offer->setting->values, value))
        return 0;
    if (offer)
        return mr_fail(MOOR_INVALID, "%s: must be one of %s", name,
                       mr_join(offer->setting->values, ", "));
    mr_list *names = mr_list_new();
    MR_EACH (const mr_offer, other, state->offers)
        mr_list_add(names, other->setting->id);
    return mr_fail(MOOR_UNSUPPORTED, "%.100s: the agent has no such setting (it has: %s)", name,
                   names->count ? mr_join(mr_items(names), ", ") : "none");
}

const char *const *mr_map_with(const char *const *map, const char *name, const char *value)
{
    mr_list *entries = mr_list_new();
    MR_EACH (const char, entry, map)
        if (!mr_equal(mr_map_name(entry), name))
            mr_list_add(entries, entry);
    if (value)
        mr_list_add(entries, mr_format("%s=%s", name, value));
    return mr_items(entries);
}

const char *const *mr_order_settings(const moor_configure_options *wanted)
{
    const char *model = wanted->model ? wanted->model : mr_map_get(wanted->settings, "model");
    const char *mode = wanted->mode ? wanted->mode : mr_map_get(wanted->settings, "mode");
    const char *const *ordered = mr_map_with(NULL, "model", model);
    MR_EACH (const char, entry, mr_map_with(wanted->settings, "model", NULL))
        ordered = mr_map_with(ordered, mr_map_name(entry), strchr(entry, '=') + 1);
    if (wanted->thought_level)
        ordered = mr_map_with(ordered, "thought_level", wanted->thought_level);
    return mr_map_with(ordered, "mode", mode);
}

static const char *policy_mode(const mr_session_state *state)
{
    bool is_free = state->permissions == MOOR_PERMISSIONS_ALLOW && !mr_rules_need_asking(state);
    return is_free ? state->allow_mode : state->ask_mode;
}

static void send_setting(mr_step *step, const char *name, const char *value)
{
    mr_session_state *state = step->state;
    const mr_offer *offer = find_offer(state, name);
    bool by_policy = mr_equal(name, "mode") && !mr_map_get(state->settings, "mode");
    const char *method = by_policy ? SET_MODE : offer->method, *session = state->agent_session;
    const char *params;
    if (mr_equal(method, SET_OPTION))
        params = mr_json_format("{'sessionId':%s,'configId':%s,'value':%s}", session,
                                offer->setting->id, value);
    else
        params = mr_json_format("{'sessionId':%s,%s:%s}", session,
                                mr_equal(method, SET_MODE) ? "modeId" : "modelId", value);

    /* A new model may reset the other settings, so they are all sent again. */
    const char *const *applied = mr_equal(name, "model") ? NULL : state->run->applied;
    state->run->applied = mr_map_with(applied, name, value);
    state->run->applying = name;
    mr_acp_call_setup(step, method, params);
}

/*
 * A stored setting that the agent no longer takes is dropped, or the session could never go on.
 * Only in a first start, where the user has just asked for it, is that an error.
 */
static void drop_setting(mr_step *step, const char *name, int code, const char *why)
{
    mr_session_state *state = step->state;
    if (state->run->phase == MR_STARTING && !state->has_history) {
        mr_acp_stop(step, code, why);
        return;
    }
    state->settings = mr_map_with(state->settings, name, NULL);
    state->run->applied = mr_map_with(state->run->applied, name, NULL);
    state->run->refusal = mr_step_error(step, code, why);
    mr_step_log(
        step, MOOR_SOURCE_SYSTEM, NULL,
        mr_text(mr_json_format("{'type':'setting_dropped','setting':%s,'reason':%s}", name, why)));
    mr_acp_apply_settings(step);
}

void mr_acp_apply_settings(mr_step *step)
{
    mr_session_state *state = step->state;
    mr_run *run = state->run;
    if (run->phase == MR_STOPPED || run->setup_call)
        return;
    moor_configure_options wanted = {.settings = state->settings};
    wanted.mode = mr_map_get(state->settings, "mode") ? NULL : policy_mode(state);
    MR_EACH (const char, entry, mr_order_settings(&wanted)) {
        const char *name = mr_map_name(entry), *value = strchr(entry, '=') + 1;
        if (mr_equal(mr_map_get(run->applied, name), value))
            continue;
        if (mr_map_get(state->settings, name) && check_offered(state, name, value))
            drop_setting(step, name, mr_failed()->code, mr_strdup(mr_failed()->message));
        else
            send_setting(step, name, value);
        return;
    }
    run->phase = MR_READY;
}

int mr_acp_set(mr_step *step, const char *name, const char *value)
{
    mr_session_state *state = step->state;
    MR_TRY(check_offered(state, name, value));

    /* Under one name, whether it was given by id or by category. */
    const moor_setting *setting = find_offer(state, name)->setting;
    bool is_common = mr_contains(MOOR_LIST("model", "mode", "thought_level"), setting->category);
    name = is_common ? setting->category : setting->id;
    state->settings = mr_map_with(mr_map_with(state->settings, setting->id, NULL), name, value);
    state->run->applied = mr_map_with(state->run->applied, name, NULL);
    state->run->refusal = NULL;
    step->changed = true;
    mr_acp_apply_settings(step);
    return 0;
}

void mr_acp_setting_returned(mr_step *step)
{
    mr_run *run = step->state->run;
    if (run->applying)
        note_value(step->state, run->applying, mr_map_get(run->applied, run->applying));
    run->applying = NULL;
}

void mr_acp_setting_refused(mr_step *step, int code, const char *why)
{
    mr_run *run = step->state->run;
    const char *name = run->applying;
    why = mr_format("the agent refused its %s: %s", name, why);
    run->applying = NULL;
    run->setup_call = 0;
    if (mr_map_get(step->state->settings, name))
        drop_setting(step, name, code, why);
    else
        mr_acp_stop(step, code, why); /* in the wrong mode it might act without asking */
}
