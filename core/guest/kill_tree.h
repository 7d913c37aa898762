/* Finding and killing a process tree with a shell and /proc alone. */
#ifndef MR_GUEST_KILL_TREE_H
#define MR_GUEST_KILL_TREE_H

/*
 * Agents start commands in sessions of their own, so a process group is not the tree. The root is
 * given this variable, with a random value, and its descendants inherit it.
 */
#define MR_TREE_VARIABLE "MOORAGE_TREE"

/* Marks a tree that holds others. It is found as they are, because its name ends the same way. */
#define MR_OUTER_TREE_VARIABLE "OUTER_" MR_TREE_VARIABLE

/*
 * Shell text that defines `kill_tree VALUE`. That kills every process with that value, every
 * process in the session of one, and all their descendants, and returns once none is left. It
 * fails if some outlast several seconds. The caller may descend from the tree, but must have
 * neither the value nor a session of the tree's.
 *
 * It also defines `tree_members VALUE PIDS`, which is run in /proc and prints that tree, and those
 * of PIDS: their processes, and their process groups negated. VALUE may be the start of a value.
 */
extern const char mr_kill_tree_function[];

#endif
