/* A session's settings for an editor. The state has their values, and the log their labels. */
#include "serve/editor.h"

enum { MOST_LABELS = 4000, LONGEST_LABEL = 200 };

/* A setting's own label is that of the value "". */
static void note_label(mr_view *view, const char *setting, const char *value, const mr_json *named)
{
    const char *name = mr_json_string(mr_json_get(named, "name"));
    if (!setting || !value || !name || view->label_count == MOST_LABELS)
        return;
    const char *key = mr_format("%.*s=%.*s", LONGEST_LABEL, setting, LONGEST_LABEL, value);
    if (mr_table_get(view->labels, key))
        return;
    MR_WITHIN(view->editor->scope);
    mr_table_set(view->labels, key, mr_trim(mr_utf8_prefix(mr_text(name), LONGEST_LABEL)));
    view->label_count++;
}

static void note_choices(mr_view *view, const char *setting, const mr_json *items, const char *key)
{
    MR_JSON_EACH (item, items) {
        note_label(view, setting, mr_json_string(mr_json_get(item, key)), item);
        note_choices(view, setting, mr_json_get(item, "options"), key);
    }
}

void mr_view_note_labels(mr_view *view, const mr_json *holder)
{
    note_choices(view, "mode", mr_json_at(holder, "modes.availableModes"), "id");
    note_choices(view, "model", mr_json_at(holder, "models.availableModels"), "modelId");
    MR_JSON_EACH (option, mr_json_get(holder, "configOptions")) {
        const char *id = mr_json_string(mr_json_get(option, "id"));
        note_label(view, id, "", option);
        note_choices(view, id, mr_json_get(option, "options"), "value");
    }
}

static const char *label_of(const mr_view *view, const moor_setting *setting, const char *value)
{
    const char *label = mr_table_get(view->labels, mr_format("%s=%s", setting->id, value));
    return label ? label : *value ? value : setting->id;
}

static const char *choices_of(const mr_view *view, const moor_setting *setting, const char *key)
{
    mr_list *choices = mr_list_new();
    MR_EACH (const char, value, setting->values)
        mr_list_add(choices, mr_json_format("{%s:%s,'name':%s}", key, value,
                                            label_of(view, setting, value)));
    return mr_join(mr_items(choices), ",");
}

const char *mr_view_modes(const mr_view *view, const mr_session_state *state)
{
    MR_EACH (const mr_offer, offer, state->offers)
        if (mr_equal(offer->setting->category, "mode"))
            return mr_json_format("{'currentModeId':%s,'availableModes':[%j]}",
                                  offer->setting->value, choices_of(view, offer->setting, "id"));
    return NULL;
}

const char *mr_view_options(const mr_view *view, const mr_session_state *state)
{
    mr_list *options = mr_list_new();
    MR_EACH (const mr_offer, offer, state->offers) {
        const moor_setting *setting = offer->setting;
        mr_list_add(options,
                    mr_json_format("{'id':%s,'name':%s,'category':%s,'type':'select',"
                                   "'currentValue':%s,'options':[%j]}",
                                   setting->id, label_of(view, setting, ""), setting->category,
                                   setting->value, choices_of(view, setting, "value")));
    }
    return mr_json_array(options);
}
