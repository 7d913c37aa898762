/*
 * Making layers of an image, from the lowest up, while later ones are fetched.
 *
 * The cache has each layer with those below it, under OCI's chain id, so images share what they
 * have in common. A layer gets there only once its content has proved to have its digest.
 */
#include <unistd.h>

#include "image/changeset.h"
#include "image/manifest.h"
#include "io/task.h"

enum { FETCHES_AT_ONCE = 4, REPORT_EVERY_MS = 1000, EMPTY_TAR_SIZE = 1024 };

typedef struct {
    const mr_layers *layers;
    const mr_image_order *order;
    const mr_image *image;
    int64_t next_report;
    size_t may_fetch; /* the layers below this one */
    mr_signal fetch_ended;
} layer_pull;

typedef struct {
    layer_pull *pull;
    mr_image_layer *layer;
    size_t height;
    const char *name; /* in the cache */
    mr_task *fetcher;
    mr_source tar;
    int64_t unpacked;
} pull_step;

const char *mr_image_cache_name(const mr_image_order *order, const char *subject)
{
    return mr_format("image %s\n%u:%u %s", subject, order->owner, order->group,
                     order->has_overlays ? "overlay" : "copy");
}

int mr_image_report(const mr_image_order *order, const char *message)
{
    return order->report ? order->report(order->payload, message) : 0;
}

/* As Docker shows it. */
static const char *short_name(const mr_image_layer *layer)
{
    return mr_format("%.12s", mr_after(layer->packed.digest ?: layer->diff_id, "sha256:"));
}

static int report_layer(const pull_step *step, const char *status)
{
    MR_SCOPE;
    return mr_image_report(step->pull->order, mr_format("%s: %s", short_name(step->layer), status));
}

static int report_share(const pull_step *step, const char *status, int64_t done, int64_t total)
{
    if (mr_now() < step->pull->next_report || !total)
        return 0;
    MR_SCOPE;
    step->pull->next_report = mr_now() + REPORT_EVERY_MS;
    return report_layer(step, mr_format("%s %.0f%% of %.1f MB", status,
                                        100 * (double)done / (double)total, (double)total / 1e6));
}

static int fetch_in_turn(const pull_step *step)
{
    layer_pull *pull = step->pull;
    while (step->height >= pull->may_fetch)
        MR_TRY(mr_signal_wait(&pull->fetch_ended, MR_NEVER));
    return pull->image->origin.fetch(pull->image->origin.self, step->layer);
}

static int run_fetcher(void *arg)
{
    const pull_step *step = arg;
    int code = fetch_in_turn(step);
    step->pull->may_fetch++;
    mr_signal_raise(&step->pull->fetch_ended);
    return code;
}

static int await_fetcher(const pull_step *step)
{
    const mr_image_layer *layer = step->layer;
    while (!mr_task_ended(step->fetcher)) {
        MR_TRY(report_share(step, "Downloading", layer->fetched, layer->packed.size));
        if (!mr_task_ended(step->fetcher))
            MR_TRY(mr_wait(mr_now() + REPORT_EVERY_MS));
    }
    return mr_task_join(step->fetcher);
}

static int read_and_report(void *self, mr_bytes *piece)
{
    const pull_step *step = self;
    MR_TRY(report_share(step, "Extracting", step->unpacked, step->layer->blob.size));
    return step->tar.read(step->tar.self, piece);
}

static int unpack_layer(pull_step *step)
{
    MR_SCOPE;
    const mr_layers *layers = step->pull->layers;
    const mr_image_layer *layer = step->layer;
    const char *draft;
    mr_stack below = {0};
    if (step->height)
        MR_TRY(mr_layers_under(layers->folder, &below));
    MR_TRY(mr_layer_begin(layers, &draft));
    if (mr_equal(layer->diff_id, mr_digest_of(mr_text("")))) /* which is no tar, but is seen */
        step->tar = mr_bytes_source((mr_bytes){mr_alloc(EMPTY_TAR_SIZE), EMPTY_TAR_SIZE});
    else
        step->tar = mr_image_blob_source(&layer->blob, layer->diff_id, &step->unpacked);
    MR_TRY(mr_changeset_unpack((mr_source){read_and_report, step}, step->pull->order,
                               mr_items(mr_stack_part(layers->home, &below, "root")),
                               mr_format("%s/root", draft)));
    MR_TRY(mr_layer_end(layers, !step->height));
    return mr_layers_keep_lowest(layers, step->name, step->height + 1, false);
}

static int take_cached(const pull_step *step)
{
    MR_SCOPE;
    return mr_layers_take(step->pull->layers, step->name, &(mr_bytes){0});
}

/* Another host may be making the same layer, for another image. */
static int provide_layer(pull_step *step)
{
    MR_SCOPE;
    MR_TRY(mr_layers_lock(step->pull->layers, step->name));
    int code = take_cached(step);
    if (code == MOOR_NOT_FOUND) {
        MR_TRY(await_fetcher(step));
        code = unpack_layer(step);
    } else {
        mr_task_cancel(step->fetcher, MOOR_CANCELLED);
        while (!mr_task_ended(step->fetcher))
            mr_wait_regardless();
    }
    mr_close(step->layer->blob.fd);
    if (step->layer->download && (!code || code == MOOR_IO || code == MOOR_LIMIT))
        unlink(step->layer->download);
    return code;
}

static pull_step *plan_steps(layer_pull *pull)
{
    const mr_list *layers = pull->image->layers;
    const mr_image_order *order = pull->order;
    pull_step *steps = mr_alloc(layers->count * sizeof *steps);
    const char *chain = NULL;
    for (size_t i = 0; i < layers->count; i++) {
        mr_image_layer *layer = layers->items[i];
        chain = chain ? mr_digest_of(mr_text(mr_format("%s %s", chain, layer->diff_id)))
                      : layer->diff_id;
        steps[i] = (pull_step){pull, layer, i, mr_image_cache_name(order, chain)};
        layer->blob.fd = mr_own_fd(-1);
    }
    return steps;
}

static int provide_layers(layer_pull *pull, pull_step *steps, size_t count)
{
    MR_SCOPE;
    size_t cached = count;
    for (int code; cached && (code = take_cached(&steps[cached - 1])); cached--)
        if (code != MOOR_NOT_FOUND)
            return code;
    pull->may_fetch = cached + FETCHES_AT_ONCE;
    for (size_t i = cached; i < count; i++)
        steps[i].fetcher = mr_task_fork(run_fetcher, &steps[i]);
    for (size_t i = 0; i < count; i++) {
        if (i >= cached && provide_layer(&steps[i]))
            return mr_explain("layer %s", short_name(steps[i].layer));
        MR_TRY(report_layer(&steps[i], i < cached ? "Already exists" : "Pull complete"));
    }
    return 0;
}

int mr_image_pull(const mr_layers *layers, const mr_image_order *order, const mr_image *image,
                  const char *name, mr_bytes note)
{
    MR_SCOPE;
    layer_pull pull = {layers, order, image, .next_report = mr_now() + REPORT_EVERY_MS};
    size_t count = image->layers->count;
    pull_step *steps = plan_steps(&pull);
    MR_TRY(provide_layers(&pull, steps, count));
    MR_TRY(mr_layers_end_image(layers));
    MR_TRY(mr_layers_keep(layers, name, note, true));
    for (size_t i = 0; i < count; i++) /* one sync has served them all */
        MR_TRY(mr_layers_keep_lowest(layers, steps[i].name, i + 1, true));
    return 0;
}
