/* Installing Node from an archive that is laid out as the Node project's, with a pin of its own. */
#include <stdlib.h>
#include <unistd.h>

#include "io/child.h"
#include "io/fd.h"
#include "session/agents/install.h"
#include "support.h"

static const char site[] =
    "cd \"$0\" && mkdir -p v1 top/bin top/include top/lib/node_modules/npm/bin &&\n"
    "echo node >top/bin/node && chmod +x top/bin/node && touch top/LICENSE top/include/node.h &&\n"
    "echo npm >top/lib/node_modules/npm/bin/npm-cli.js &&\n"
    "ln -s ../lib/node_modules/npm/bin/npm-cli.js top/bin/npm &&\n"
    "mv top node-v1-linux-x64 && tar -czf v1/node.tar.gz node-v1-linux-x64 &&\n"
    "exec python3 -u -m http.server --bind 127.0.0.1 0";

/* For the current scope. */
static int start_mirror(const char *folder)
{
    mr_process *server;
    MR_TRY(mr_child_start(&(mr_child){{MOOR_LIST("sh", "-c", site, folder)}}, &server));
    mr_buf *said = mr_buf_new();
    while (!strchr(said->data, '\n')) {
        moor_output output = {0};
        MR_TRY(server->read(server, &output));
        CHECK(output.stream);
        if (output.stream == MOOR_STREAM_STDOUT)
            mr_buf_add(said, output.data, output.data_size);
    }
    const char *url = strstr(said->data, "http://127.0.0.1:");
    CHECK(url);
    setenv("no_proxy", "*", 1);
    setenv("HOME", folder, 1);
    setenv("NODEJS_ORG_MIRROR", mr_memdup(url, strcspn(url, ")")), 1);
    return 0;
}

TASK_TEST(node, comes_with_npm_from_an_official_archive)
{
    const char *folder = scratch_folder();
    mr_bytes text;
    MR_TRY(start_mirror(folder));
    MR_TRY(mr_read_file(mr_format("%s/v1/node.tar.gz", folder), 1 << 20, &text));
    mr_client client = {.home = folder};
    mr_processor processor = {"x64", .official = {"v1/node.tar.gz", mr_sha256(mr_text("other"))}};
    const char *installed = mr_agents_path(&client, mr_node_folder(&processor));
    CHECK_FAILS(mr_node_install(&client, &processor, &(mr_progress){0}), MOOR_IO, "pinned SHA-256");
    CHECK(access(installed, F_OK) < 0);

    processor.official.sha256 = mr_sha256(text);
    MR_TRY(mr_node_install(&client, &processor, &(mr_progress){0}));
    CHECK(access(mr_format("%s/bin/node", installed), X_OK) == 0);
    CHECK(access(mr_format("%s/include", installed), F_OK) < 0);
    MR_TRY(mr_read_file(mr_format("%s/npm/bin/npm-cli.js", installed), 100, &text));
    CHECK_TEXT(text.data, "npm\n");
    return 0;
}
