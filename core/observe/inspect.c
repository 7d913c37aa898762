/* An outline as a web page. */
#include "observe/html.h"
#include "observe/line_diff.h"
#include "observe/outline.h"

enum { PAGE_EXCERPT = 64 << 10, PAGE_TEXT = 4 << 20, PAGE_PARTS = 2000 };
enum { TIMELINE_ROWS = 40, PAGE_TITLE = 300, WHOLE_BAR = 10000, THINNEST_BAR = 60 };

typedef struct {
    mr_buf *out;
    int64_t first; /* what began before this event is left out */
} page_writer;

static const char *tone_of(const mr_part *part)
{
    if (mr_contains(MOOR_LIST("failed", "reject_once", "reject_always", "decline", "refused"),
                    part->status))
        return "bad";
    if (part->kind == MR_PART_WAIT || !part->last)
        return "waiting";
    return mr_equal(part->status, "completed") ? "good" : "plain";
}

static const char *status_words(const mr_part *part)
{
    static const char *const words[] = {
        "allow_once=allowed", "allow_always=always allowed", "reject_once=denied",
        "accept=answered",    "reject_always=always denied", "decline=declined",
        "cancel=cancelled",   "in_progress=in progress",     NULL};
    if (part->kind == MR_PART_WAIT && !part->status)
        return part->last ? "never answered" : "waiting";
    if (!part->status)
        return "not finished";
    const char *plain = mr_map_get(words, part->status);
    return plain ? plain : part->status;
}

static mr_bytes short_title(const mr_part *part)
{
    mr_bytes title = mr_excerpt_text(&part->title), brief = mr_utf8_prefix(title, PAGE_TITLE);
    if (brief.size == title.size)
        return title.size ? title : mr_text(part->id);
    mr_buf *marked = mr_buf_new();
    mr_buf_add(marked, brief.data, brief.size);
    mr_buf_puts(marked, "…");
    return mr_buf_bytes(marked);
}

static const char *cost_text(const moor_usage *usage)
{
    if (!(usage->cost > 0 && usage->cost < 1e12))
        return "unknown";
    long long units = (long long)(usage->cost * 10000 + 0.5);
    return mr_format("%lld.%04lld %s", units / 10000, units % 10000,
                     usage->currency ? usage->currency : "");
}

static const char *time_text(int64_t time)
{
    char text[MR_TIME_TEXT_SIZE];
    mr_time_format(time, text);
    return mr_format("%.10s %.8s UTC", text, text + strlen("2026-01-02T"));
}

static void show_cut(mr_buf *out, const mr_excerpt *excerpt)
{
    if (excerpt->cut)
        mr_html(out, "<p class='cut'>%n more bytes were cut.</p>", (int64_t)excerpt->cut);
}

static void show_text(mr_buf *out, const mr_excerpt *excerpt)
{
    mr_html(out, "<div class='text'>%b</div>", mr_excerpt_text(excerpt));
    show_cut(out, excerpt);
}

static void show_outcome(mr_buf *out, const mr_part *part)
{
    mr_html(out, "<span class='badge tint %s'>%s</span><small>%s%t</small>", tone_of(part),
            status_words(part), part->kind == MR_PART_WAIT ? "waited " : "",
            part->end - part->start);
}

/* A JSON object is shown by its members, so that a command or a file reads as itself. */
static void show_data(mr_buf *out, const char *heading, const mr_excerpt *data, bool is_json)
{
    const mr_json *json = NULL;
    if (!data->kept)
        return;
    mr_html(out, "<h3>%s</h3><pre>\n", heading);
    if (is_json && mr_json_parse(mr_excerpt_text(data), &json) == 0 &&
        mr_json_is(json, MR_JSON_OBJECT)) {
        MR_JSON_EACH (member, json)
            mr_html(out, "<b>%b:</b> %b\n", member->key,
                    mr_json_string(member) ? member->text : mr_text(mr_json_text(member)));
    } else {
        mr_html(out, "%b", mr_excerpt_text(data));
    }
    mr_html(out, "</pre>");
    show_cut(out, data);
}

static void show_patch(mr_buf *out, const mr_excerpt *patch)
{
    bool in_header = false;
    if (!patch->kept)
        return;
    mr_html(out, "<h3>Changes</h3><pre class='patch'>");
    for (mr_bytes rest = mr_excerpt_text(patch); rest.size;) {
        mr_bytes line = mr_take_line(&rest);
        in_header = mr_after(line.data, "diff ") || (in_header && *line.data != '@');
        if (in_header || *line.data == '@' || *line.data == '\\')
            mr_html(out, "<b>%b</b>", line);
        else if (*line.data == '+')
            mr_html(out, "<ins class='good tint'>%b</ins>", line);
        else if (*line.data == '-')
            mr_html(out, "<del class='bad tint'>%b</del>", line);
        else
            mr_html(out, "<span>%b</span>", line);
    }
    mr_html(out, "</pre>");
    show_cut(out, patch);
}

static void show_tool(mr_buf *out, const mr_part *tool)
{
    bool is_open = tool->patch.kept || mr_equal(tool->status, "failed");
    mr_html(out,
            "<details class='tool' id='e%d'%s><summary class='row'><small class='kind'>%s</small>"
            "<code class='grow'>%b</code>",
            tool->first, is_open ? " open" : "", tool->category, short_title(tool));
    show_outcome(out, tool);
    mr_html(out, "</summary><div class='stack'>");
    if (mr_excerpt_text(&tool->title).size > PAGE_TITLE)
        show_data(out, "Title", &tool->title, false);
    show_data(out, "Input", &tool->input, true);
    show_patch(out, &tool->patch);
    show_data(out, "Output", &tool->output, false);
    mr_html(out, "<small>Call %s, from event %d</small></div></details>", tool->id, tool->first);
}

static void show_wait(mr_buf *out, const mr_part *wait)
{
    mr_html(out,
            "<div class='wait note tint %s' id='w%d'><div class='row'><h3 class='grow'>%s</h3>",
            tone_of(wait), wait->first, wait->category);
    show_outcome(out, wait);
    mr_html(out, "</div>");
    show_text(out, &wait->title);
    show_data(out, "Answer", &wait->output, true);
    mr_html(out, "</div>");
}

static void show_error(mr_buf *out, const moor_error *error)
{
    if (!error)
        return;
    mr_html(out, "<div class='error note tint bad stack'><h3>Error: %s</h3><p class='text'>%s</p>",
            mr_enum_name(&mr_error_code_type, error->code), error->message);
    if (error->err && *error->err)
        mr_html(out, "<h3>The end of stderr</h3><pre>\n%s</pre>", error->err);
    mr_html(out, "</div>");
}

static void show_bar(mr_buf *out, const mr_part *turn, const mr_part *part)
{
    int64_t whole = MR_MAX(1, turn->end - turn->start);
    int64_t width = MR_MAX(THINNEST_BAR, (part->end - part->start) * WHOLE_BAR / whole);
    int64_t left = MR_MIN((part->start - turn->start) * WHOLE_BAR / whole, WHOLE_BAR - width);
    if (part == turn)
        mr_html(out, "<a href='#t%d'>Turn</a>", part->first);
    else if (part->kind == MR_PART_WAIT)
        mr_html(out, "<a href='#w%d'>Waiting</a>", part->first);
    else
        mr_html(out, "<a href='#e%d'>%b</a>", part->first, short_title(part));
    mr_html(out,
            "<svg class='%s' aria-hidden='true'><rect x='%p' width='%p' height='10' rx='3'/></svg>"
            "<small>%t</small>",
            part == turn ? "accent" : tone_of(part), MR_MAX(0, left), width,
            part->end - part->start);
}

/* Each turn has its own scale, since hours may pass between two of them. */
static void show_timeline(const page_writer *page, const mr_part *turn)
{
    int64_t rows = 0;
    mr_html(page->out, "<nav class='timeline' aria-label='Timeline'>");
    show_bar(page->out, turn, turn);
    MR_EACH (const mr_part, part, mr_items(turn->children))
        if (part->kind <= MR_PART_WAIT && part->first >= page->first && rows++ < TIMELINE_ROWS)
            show_bar(page->out, turn, part);
    mr_html(page->out, "</nav>");
    if (rows > TIMELINE_ROWS)
        mr_html(page->out, "<p class='cut'>%n more rows were cut from the timeline.</p>",
                rows - TIMELINE_ROWS);
}

static void show_turn_facts(mr_buf *out, const mr_part *turn)
{
    const moor_usage *usage = &turn->usage;
    mr_html(out, "<footer>%s", time_text(turn->start));
    if (turn->name)
        mr_html(out, " · model: %s", turn->name);
    if (turn->stop_reason)
        mr_html(out, " · %s", turn->stop_reason);
    if (usage->input_tokens || usage->output_tokens)
        mr_html(out, " · %n tokens in, %n out, %n cached", usage->input_tokens,
                usage->output_tokens, usage->cached_read_tokens + usage->cached_write_tokens);
    if (usage->cost > 0)
        mr_html(out, " · %s", cost_text(usage));
    mr_html(out, "</footer>");
}

static void show_children(const page_writer *page, const mr_part *parent);

static void show_turn(const page_writer *page, const mr_part *turn)
{
    mr_buf *out = page->out;
    mr_html(out, "<section class='turn' id='t%d'><div class='row'><h2 class='grow'>Turn %s</h2>",
            turn->first, turn->id);
    show_outcome(out, turn);
    mr_html(out, "</div><div class='prompt note tint accent'><h3>Prompt</h3>");
    show_text(out, &turn->input);
    mr_html(out, "</div>");
    show_timeline(page, turn);
    show_children(page, turn);
    show_error(out, turn->error);
    show_turn_facts(out, turn);
    mr_html(out, "</section>");
}

static void show_part(const page_writer *page, const mr_part *part)
{
    mr_buf *out = page->out;
    MR_SCOPE;
    switch (part->kind) {
    case MR_PART_TURN:
        show_turn(page, part);
        break;
    case MR_PART_TOOL:
        show_tool(out, part);
        break;
    case MR_PART_WAIT:
        show_wait(out, part);
        break;
    case MR_PART_REPLY:
        mr_html(out, "<div class='reply'>");
        show_text(out, &part->output);
        mr_html(out, "</div>");
        break;
    case MR_PART_THOUGHT:
        mr_html(out, "<details class='thought'><summary>Reasoning</summary>");
        show_text(out, &part->output);
        mr_html(out, "</details>");
        break;
    default:
        mr_html(out, "<div class='note tint plain'><h3>%b</h3>",
                part->kind == MR_PART_PLAN ? mr_text("Plan") : short_title(part));
        show_text(out, &part->output);
        show_error(out, part->error);
        mr_html(out, "</div>");
    }
    mr_html(out, "\n");
}

static void show_children(const page_writer *page, const mr_part *parent)
{
    MR_EACH (const mr_part, part, mr_items(parent->children)) {
        bool runs_into_view = part->children && (!part->last || part->last >= page->first);
        if (part->first >= page->first || runs_into_view)
            show_part(page, part);
    }
}

static void show_totals(mr_buf *out, const mr_outline *outline)
{
    const moor_usage *usage = &outline->session.usage;
    int64_t count[MR_PART_NOTICE + 1] = {0}, time[MR_PART_NOTICE + 1] = {0};
    int64_t failed[MR_PART_NOTICE + 1] = {0};
    MR_EACH (const mr_part, part, mr_items(outline->parts)) {
        count[part->kind]++;
        time[part->kind] += part->end - part->start;
        failed[part->kind] += mr_equal(part->status, "failed");
    }
    mr_html(out,
            "<dl class='totals'><div><dt>Turns</dt><dd>%n <small>(%n failed)</small></dd></div>"
            "<div><dt>Tool calls</dt><dd>%n <small>(%n failed)</small></dd></div>",
            count[MR_PART_TURN], failed[MR_PART_TURN], count[MR_PART_TOOL], failed[MR_PART_TOOL]);
    mr_html(out,
            "<div><dt>In turns</dt><dd>%t</dd></div><div><dt>Waiting</dt><dd>%t</dd></div>"
            "<div><dt>Tokens</dt><dd>%n</dd></div><div><dt>Cost</dt><dd>%s</dd></div></dl>\n",
            time[MR_PART_TURN], time[MR_PART_WAIT],
            usage->input_tokens + usage->output_tokens + usage->cached_read_tokens +
                usage->cached_write_tokens,
            cost_text(usage));
}

/* Roughly what a part adds to the page. A line of a patch costs its markup too. */
static size_t page_weight(const mr_part *part)
{
    enum { PATCH_FACTOR = 4 };
    return mr_excerpt_text(&part->title).size + mr_excerpt_text(&part->input).size +
           (part->children ? 0 : mr_excerpt_text(&part->output).size) +
           PATCH_FACTOR * mr_excerpt_text(&part->patch).size;
}

/* How many of the oldest parts do not fit. The end of a session is what explains its outcome. */
static size_t parts_left_out(const mr_list *parts)
{
    size_t left = parts->count, weight = 0;
    while (left && parts->count - left < PAGE_PARTS && weight < PAGE_TEXT)
        weight += page_weight(parts->items[--left]);
    return left;
}

int mr_session_inspect(mr_session *session, moor_page *out)
{
    mr_outline outline;
    MR_TRY(mr_outline_read(session, PAGE_EXCERPT, MR_NEVER, &outline));
    const mr_part *whole = &outline.session;
    page_writer page = {.out = mr_buf_new()};
    mr_html_head(page.out, mr_format("%s · Moorage", session->id));
    mr_html(page.out,
            "<body><header><h3>Moorage session</h3><h1>%s</h1>"
            "<small>%s in %s · %s · %n events</small></header>\n",
            session->id, outline.agent ? outline.agent : "An ACP agent", outline.sandbox,
            time_text(whole->start), whole->last);
    show_totals(page.out, &outline);

    if (outline.passed)
        mr_html(page.out,
                "<p class='cut'>The totals count only what follows event %d. All before that was "
                "cut, and <code>moorage events</code> prints it.</p>\n",
                outline.passed);
    size_t left_out = parts_left_out(outline.parts);
    if (left_out) {
        page.first = ((const mr_part *)outline.parts->items[left_out])->first;
        mr_html(page.out,
                "<p class='cut'>The first %n items, before event %d, were cut. The totals count "
                "them, and <code>moorage events</code> prints them.</p>\n",
                (int64_t)left_out, page.first);
    }
    mr_html(page.out, "<main>%s", outline.parts->count ? "" : "There is no turn yet.");
    show_children(&page, whole);
    mr_html(page.out, "</main></body></html>\n");
    *out = (moor_page){.html = page.out->data, .html_size = page.out->size};
    return 0;
}
