/* The script that writes a profile's files, to which each format adds. */
#include "session/profile/format.h"

const char *const mr_switch_names[] = {"shell", "read",       "edit",      "search",
                                       "fetch", "web_search", "subagents", NULL};

void mr_render_in_home(mr_rendering *rendering, const char *path, const char *text)
{
    mr_buf_printf(rendering->script, "put ~/%s %s\n", mr_shell_quote(path), mr_shell_quote(text));
}

void mr_render_file(mr_rendering *rendering, const char *path, const char *text)
{
    mr_render_in_home(rendering, mr_format("%s/%s", rendering->installed->folder, path), text);
}

void mr_render_unsupported(mr_rendering *rendering, const char *part)
{
    if (!mr_contains(mr_items(rendering->unsupported), part))
        mr_list_add(rendering->unsupported, part);
}
