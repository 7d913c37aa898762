/* moorage cp */
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "commands.h"
#include "memory.h"
#include "terminal.h"

typedef struct {
    const char *sandbox; /* NULL for the host */
    const char *path;
} place;

static place split_place(const char *text, const char *colon)
{
    return (place){format("%.*s", (int)(colon - text), text), colon[1] ? colon + 1 : "."};
}

/* A sandbox's id is `provider/id`. A file of the host that looks like one starts with ./ */
static place parse_place(const char *text)
{
    static const char word[] = "abcdefghijklmnopqrstuvwxyz0123456789-";
    size_t provider = strspn(text, word);
    size_t id = provider && text[provider] == '/' ? strspn(text + provider + 1, word) : 0;
    const char *colon = text + provider + 1 + id;
    return id && *colon == ':' ? split_place(text, colon) : (place){NULL, text};
}

/* A session's id may be any text, so only the store can tell. It keeps the first failure. */
static place look_up_place(moor_client *client, const char *text, moor_error **failure)
{
    bool is_path = *text == '/' || !strncmp(text, "./", 2) || !strncmp(text, "../", 3);
    for (const char *colon = text; *colon && !is_path && (colon = strchr(colon + 1, ':'));) {
        place found = split_place(text, colon);
        moor_sandbox *sandbox;
        moor_error *error = moor_client_sandbox(client, found.sandbox, NULL, &sandbox);
        moor_sandbox_close(sandbox);
        if (!error)
            return found;
        if (*failure)
            moor_error_free(error);
        else
            *failure = error;
    }
    return (place){NULL, text};
}

static bool is_folder(moor_sandbox *sandbox, const place *where)
{
    struct stat status;
    if (!where->sandbox)
        return stat(where->path, &status) == 0 && S_ISDIR(status.st_mode);
    moor_file_info *info;
    moor_error_free(moor_sandbox_stat(sandbox, where->path,
                                      MOOR_INIT(moor_stat_options, .follow = true), &info));
    bool folder = info && info->kind == MOOR_FILE_KIND_FOLDER;
    moor_file_info_free(info);
    return folder;
}

/* As for cp: into a folder that exists, under the source's own name. */
static const char *final_path(moor_sandbox *sandbox, const place *from, const place *to)
{
    const char *name = basename(format("%s", from->path));
    if (!strcmp(name, ".") || !strcmp(name, "..") || !strcmp(name, "/") || !is_folder(sandbox, to))
        return to->path;
    return format("%s/%s", to->path, name);
}

static int show_transfer(const moor_transfer *transfer, void *shown)
{
    const double megabyte = 1e6;
    fprintf(stderr, "\r%.1f", (double)transfer->done / megabyte);
    if (transfer->total)
        fprintf(stderr, " of %.1f", (double)transfer->total / megabyte);
    fputs(" MB", stderr);
    *(bool *)shown = true;
    return 0;
}

static moor_error *copy_between(moor_sandbox *sandbox, const place *from, const place *to)
{
    const char *path = final_path(sandbox, from, to);
    moor_transfer_callback show = is_screen(stderr) ? show_transfer : NULL;
    bool shown = false;
    moor_transfer *result;
    moor_error *error =
        to->sandbox
            ? moor_sandbox_upload(sandbox, from->path, path,
                                  MOOR_INIT(moor_upload_options, .cancel = catch_interrupt(),
                                            .payload = &shown, .on_progress = show),
                                  &result)
            : moor_sandbox_download(sandbox, from->path, path,
                                    MOOR_INIT(moor_download_options, .cancel = catch_interrupt(),
                                              .payload = &shown, .on_progress = show),
                                    &result);
    if (shown)
        fputc('\n', stderr);
    moor_transfer_free(result);
    return error;
}

int cp_command(moor_client *client, const arguments *args)
{
    place from = parse_place(args->operands[0]), to = parse_place(args->operands[1]);
    moor_error *error = NULL;
    /* Beside a whole id, a name with a colon is a file's, even if a session has that name too. */
    bool from_is_id = from.sandbox, to_is_id = to.sandbox;
    if (!to_is_id)
        from = look_up_place(client, args->operands[0], &error);
    if (!from_is_id)
        to = look_up_place(client, args->operands[1], &error);
    if (error && !from.sandbox && !to.sandbox)
        return conclude(args, error);
    moor_error_free(error);
    if (!from.sandbox == !to.sandbox)
        bad_usage(args, "exactly one of SOURCE and DEST must be SANDBOX:PATH");
    moor_sandbox *sandbox;
    error = moor_client_sandbox(client, from.sandbox ? from.sandbox : to.sandbox, NULL, &sandbox);
    if (!error)
        error = copy_between(sandbox, &from, &to);
    moor_sandbox_close(sandbox);
    return conclude(args, error);
}
