#include "guest/kill_tree.h"

/*
 * Reads the names of the marked `environ` files, then each `stat` behind its file's name, and
 * prints the live members of the tree and (negated) their process groups. A command's name may hold
 * anything, newlines too, so only what follows a file's last ") " is believed.
 *
 * A member's session is not taken if it is the caller's, or if a stranger leads it.
 */
#define TREE_CLOSURE                                                                               \
    "BEGIN { split(known, list); for (i in list) member[list[i]] = 1 }\n"                          \
    "{ pid = $0; sub(/[^0-9].*/, \"\", pid) }\n"                                                   \
    "/^[0-9]*.environ$/ { member[pid] = 1; next }\n"                                               \
    "sub(/.*[)] /, \"\") {\n"                                                                      \
    "  if (!(pid in parent)) order[++count] = pid\n"                                               \
    "  parent[pid] = $2; group[pid] = $3; session[pid] = $4; live[pid] = $1 != \"Z\" || $18 > 1\n" \
    "}\n"                                                                                          \
    "END {\n"                                                                                      \
    "  do {\n"                                                                                     \
    "    grew = 0\n"                                                                               \
    "    for (i = 1; i <= count; i++) {\n"                                                         \
    "      pid = order[i]; s = session[pid]\n"                                                     \
    "      if (!(pid in member)) {\n"                                                              \
    "        if (pid != caller && ((parent[pid] in member) || (s in taken)))\n"                    \
    "          member[pid] = grew = 1\n"                                                           \
    "      } else if (!(s in taken) && s > 1 && s != session[caller]) {\n"                         \
    "        if ((s in member) || !live[s]) taken[s] = grew = 1\n"                                 \
    "      }\n"                                                                                    \
    "    }\n"                                                                                      \
    "  } while (grew)\n"                                                                           \
    "  for (i = 1; i <= count; i++) {\n"                                                           \
    "    pid = order[i]; g = group[pid]\n"                                                         \
    "    if (!(pid in member) || !live[pid]) continue\n"                                           \
    "    printf \"%s \", pid\n"                                                                    \
    "    if ((session[pid] in taken) && g > 1 && !named[g]++) printf \"-%s \", g\n"                \
    "  }\n"                                                                                        \
    "}"

/*
 * The tree is stopped until it grows no more, and only then killed: a process that died sooner
 * would leave children that nothing ties to the tree. Whole groups are signalled because a process
 * that forks and exits over and over is never where the last look found it.
 */
const char mr_kill_tree_function[] =
    "tree_members() {\n"
    "  marked=$(grep -l \"" MR_TREE_VARIABLE
    "=$1\" [0-9]*/environ)\n"
    "  [ -n \"$marked$2\" ] || return 0\n"
    "  { echo \"$marked\"; grep '' /dev/null [0-9]*/stat; } |\n"
    "    awk -v known=\"$2\" -v caller=$$ '" TREE_CLOSURE
    "'\n"
    "}\n"
    "tree_member_lives() {\n"
    "  read -r stat <\"$1/stat\" && case ${stat##*) } in Z*) false ;; esac\n"
    "}\n"
    "kill_tree() (\n"
    "  set +efu; unset IFS; export LC_ALL=C\n"
    "  [ -n \"$1\" ] && cd /proc || exit\n"
    "  patience=500\n"
    "  while found=$(tree_members \"$1\" ''); [ -n \"$found\" ]; do\n"
    "    stopped= looks=20\n"
    "    while [ \"$found\" != \"$stopped\" ] && [ $((looks -= 1)) -gt 0 ]; do\n"
    "      stopped=$found\n"
    "      kill -STOP $stopped\n"
    "      found=$(tree_members \"$1\" \"$stopped\")\n"
    "    done\n"
    "    kill -KILL $found\n"
    "    for pid in $found; do\n"
    "      while tree_member_lives \"./$pid\" && [ $((patience -= 1)) -gt 0 ]; do sleep 0.01; "
    "done\n"
    "    done\n"
    "    [ $((patience -= 10)) -gt 0 ] || exit\n"
    "  done\n"
    ") 2>/dev/null\n";
