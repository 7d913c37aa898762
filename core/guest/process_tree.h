/* The marks by which sh/lib/tree.sh finds a tree of processes. */
#ifndef MR_GUEST_PROCESS_TREE_H
#define MR_GUEST_PROCESS_TREE_H

/*
 * Agents start commands in sessions of their own, so a process group is not the tree. The root is
 * given this variable, with a random value, and its descendants inherit it.
 */
#define MR_TREE_VARIABLE "MOORAGE_TREE"

/* Marks a tree that holds others. It is found as they are, because its name ends the same way. */
#define MR_OUTER_TREE_VARIABLE "OUTER_" MR_TREE_VARIABLE

#endif
