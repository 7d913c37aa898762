/* Shell text for tracking a folder in a repository of Moorage's own, which lies outside it. */
#ifndef MR_SANDBOX_WORKSPACE_SHADOW_H
#define MR_SANDBOX_WORKSPACE_SHADOW_H

/*
 * $1 is the workspace, and $2 that repository.
 *
 * `create DIR` makes a repository that takes bytes as they are, whatever .gitattributes says.
 *
 * `stage LIST_OPTION ADD_OPTION PATH...` puts the workspace in its index. Git would record a nested
 * repository as one commit id, unless the index has a path below it. So each gets a path that does
 * not exist, which `add` then drops.
 */
#define MR_SHADOW_FUNCTIONS                                                                        \
    "set -e; cd \"$1\"\n"                                                                          \
    "export HOME=/dev/null XDG_CONFIG_HOME=/dev/null GIT_CONFIG_NOSYSTEM=1 GIT_ATTR_NOSYSTEM=1\n"  \
    "create() {\n"                                                                                 \
    "  export GIT_DIR=\"$1\" GIT_WORK_TREE=\"$PWD\"\n"                                             \
    "  git init -q --template=\n"                                                                  \
    "  grep -q protectNTFS \"$1/config\" ||\n"                                                     \
    "  printf '[core]\\ncompression=1\\nlooseCompression=0\\nprotectNTFS=no\\n' >>\"$1/config\"\n" \
    "  mkdir -p \"$1/info\"\n"                                                                     \
    "  echo '* -text -filter -ident !eol !working-tree-encoding !diff' >\"$1/info/attributes\"\n"  \
    "}\n"                                                                                          \
    "stage() {\n"                                                                                  \
    "  list=$1 add=$2; shift 2; export GIT_LITERAL_PATHSPECS=1\n"                                  \
    "  entry=\"100644 $(git hash-object -w /dev/null) 0\t\" seen=\n"                               \
    "  while nested=$(git ls-files --others --killed $list -- \"$@\" |\n"                          \
    "      sed -n 's|/\\(\"\\{0,1\\}\\)$|/.moorage-nested\\1|p')\n"                                \
    "    [ -n \"$nested\" ] && [ \"$nested\" != \"$seen\" ]\n"                                     \
    "  do\n"                                                                                       \
    "    printf '%s\\n' \"$nested\" | sed \"s/^/$entry/\" | git update-index --index-info\n"       \
    "    seen=$nested\n"                                                                           \
    "  done\n"                                                                                     \
    "  git add --all $add -- \"$@\"\n"                                                             \
    "}\n"

#endif
