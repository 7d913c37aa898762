#include "provider/remote/polled_shell.h"

#include "guest/kill_tree.h"
#include "provider/remote/round_trip.h"

#define SUPERVISOR_LIVES                                                                           \
    "lives() { read -r pid <pid && [ \"/proc/$pid/fd/4\" -ef bell ]; } 2>/dev/null\n"

/*
 * A folder that already exists was left by the abandon script, which overtook this one. The
 * substitution ends when the supervisor, having read its input, lets go of our streams.
 */
const char mr_polled_start_script[] = MR_REMOTE_ENTER
    "[ ! -d \"$3\" ] || { rm -rf \"$3\"; exit 1; }\n"
    "mkdir -m 700 \"$3\" || exit\n"
    "moor_said=$(setsid setsid env \"" MR_TREE_VARIABLE
    "=$4\" sh -c \"$5\" sh \"$3\")\n"
    "[ \"$moor_said\" = started ]\n";

/*
 * The command has a session of its own, so that `kill 0` spares the supervisor. Its stdin is a pipe
 * and not a FIFO, since opening /dev/stdin would wait for a FIFO's next writer. Its output goes
 * through FIFOs, since opening /dev/stdout would truncate a file.
 */
const char mr_polled_supervisor_script[] = MR_REMOTE_NEWLINE
    "pump() {\n"
    "  cd \"$1\" || exit\n"
    "  n=0 size=0\n"
    "  while dd bs=65536 count=128 >>\"$2.$n\" || ! kill -KILL $$; do\n"
    "    before=$size size=$(wc -c <\"$2.$n\")\n"
    "    [ $size -gt $before ] || break\n"
    "    [ $size -ge 4194304 ] || continue\n"
    "    while [ -e \"$2.$((n - 2))\" ]; do sleep 0.05 || sleep 1; done\n"
    "    n=$((n + 1)) size=0\n"
    "  done\n"
    "}\n"
    "feed() {\n"
    "  cd \"$1\" || exit\n"
    "  while read -r chunk <&4 && [ -s \"$chunk\" ] && cat \"$chunk\"; do rm \"$chunk\"; done\n"
    "  : >closed\n"
    "}\n"
    "read -r moor_token && read -r moor_input && IFS= read -r moor_line || exit\n"
    "moor_setsid=$(command -v setsid)\n"
    "mkfifo \"$1/bell\" \"$1/out\" \"$1/err\" && echo $$ >\"$1/pid\" || exit\n"
    "exec 4<>\"$1/bell\"\n"
    "[ \"$moor_input\" = y ] || echo >&4\n"
    "echo started\n"
    "exec </dev/null >/dev/null 2>&1\n"
    "pump \"$1\" out <\"$1/out\" 4>&- &\n"
    "pump \"$1\" err <\"$1/err\" 4>&- &\n"
    "exec 5>\"$1/out\" 6>\"$1/err\"\n"
    "{ exec 5>&- 6>&-; feed \"$1\" & } |\n"
    "  { exec >&5 2>&6 4>&- 5>&- 6>&-; eval \"$moor_line\"; exec \"$moor_setsid\" -- \"$@\"; }\n"
    "echo $? >\"$1/status\"\n"
    "echo >&4\n"
    "printf '\\1%s' \"$moor_token\" >&5\n"
    "printf '\\1%s' \"$moor_token\" >&6\n"
    "exec 5>&- 6>&-\n"
    "wait\n";

/* The order matters: what is said before some bytes was true before they were read. */
const char mr_polled_poll_script[] = SUPERVISOR_LIVES
    "send() {\n"
    "  [ ! -e \"$1.$(($2 - 1))\" ] || rm \"$1.$(($2 - 1))\"\n"
    "  if [ -e \"$1.$(($2 + 1))\" ]; then printf y; else printf n; fi\n"
    "  [ ! -s \"$1.$2\" ] ||\n"
    "    { { [ $3 = 0 ] || dd bs=1 skip=$3 count=0; } && dd bs=$size count=1; } <\"$1.$2\" || "
    "exit\n"
    "  printf '\\2%s' \"$token\"\n"
    "}\n"
    "cd \"$1\" 2>/dev/null || refuse unavailable \"the command's files are gone from the "
    "sandbox\"\n"
    "token=$2 linger=$3 size=$4\n"
    "while [ $((linger -= 1)) -ge 0 ] && lives; do sleep 0.005; done\n"
    "if lives; then printf y; else printf n; fi\n"
    "send out $5 $6\n"
    "send err $7 $8\n"
    "[ ! -s status ] || cat status\n";

const char mr_polled_write_script[] = SUPERVISOR_LIVES
    "if ! cd \"$1\" || [ -e closed ] || [ -e status ] || ! lives; then printf closed; exit; fi\n"
    "[ -z \"$2\" ] || { cat >\"$2\" && echo \"$2\" 1<>bell; } || exit\n"
    "[ ! -e \"$3\" ] || printf full\n";

const char mr_polled_kill_script[] =
    "kill_tree \"$2\" || refuse unavailable 'some of the processes cannot be killed'\n";

/*
 * A start that is still on its way stops if it finds the folder. Once the folder is gone no
 * supervisor can start, and once the tree is dead nothing adds to it.
 */
const char mr_polled_abandon_script[] =
    "[ $3 = n ] && mkdir \"$1\" 2>/dev/null && exit\n"
    "rm -rf \"$1\"\n"
    "kill_tree \"$2\"\n"
    "rm -rf \"$1\"\n";

const char mr_polled_remove_script[] = "rm -rf \"$1\"\n";
