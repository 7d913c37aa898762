#include "session/agents/send.h"

#include "archive/pack.h"
#include "session/agents/install.h"

enum { SENDING_REPORT_MS = 5000 };

typedef struct {
    const char *folder;
    const mr_progress *progress;
    mr_archive *archive;
    int64_t next_report;
} folder_sending;

const char *mr_agents_sent_folder(const mr_sandbox *sandbox)
{
    return mr_sandbox_state(sandbox, "agents/sent");
}

static int read_and_report(void *self, mr_bytes *piece)
{
    folder_sending *sending = self;
    if (mr_now() >= sending->next_report) {
        MR_SCOPE;
        int sent = (int)(mr_archive_progress(sending->archive) / 1000000);
        sending->next_report = mr_now() + SENDING_REPORT_MS;
        MR_TRY(mr_report(sending->progress, "install",
                         mr_format("Sending %s to the sandbox%s", sending->folder,
                                   sent ? mr_format(" (%d MB so far)", sent) : "")));
    }
    mr_source source = mr_archive_source(sending->archive);
    return source.read(source.self, piece);
}

int mr_agents_send(const mr_sandbox *sandbox, const char *folder, const char *part,
                   const mr_progress *progress)
{
    MR_SCOPE;
    folder_sending sending = {folder, progress};
    MR_TRY(mr_archive_new(&sending.archive));
    const char *name = mr_equal(part, ".") ? folder : mr_format("%s/%s", folder, part);
    const char *root = mr_agents_path(sandbox->client, folder);
    mr_archive_add(sending.archive, &(mr_archive_item){name, root, part, .whole = true});
    mr_archive_add(sending.archive, &(mr_archive_item){"complete"});

    mr_script script = {mr_format("send %s to the sandbox", folder), mr_sh_agents_receive,
                        MOOR_LIST(mr_agents_sent_folder(sandbox), folder)};
    mr_script_stream *stream;
    MR_TRY(mr_sandbox_stream(sandbox, script, true, &stream));
    MR_TRY(mr_pour((mr_source){read_and_report, &sending}, mr_script_input(stream)));
    return mr_script_finish(stream);
}
