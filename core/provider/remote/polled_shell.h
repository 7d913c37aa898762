/*
 * The sandbox's half of a polled process. Each process has a folder, which holds:
 *
 *   pid           its supervisor's, which lives as long as it has `bell` open as descriptor 4
 *   in.N          a chunk of stdin; an empty one is its end
 *   bell          a FIFO that takes the name of each chunk once that is whole
 *   closed        there once stdin is no longer read
 *   out.N, err.N  output, in segments; only a few exist at once, so a slow reader pauses the
 * command status        its exit code, once it has ended
 *
 * A background child may keep the output open for ever, so its end is marked in the stream itself:
 * after `status`, the supervisor writes \1 and a token that the command never sees.
 */
#ifndef MR_PROVIDER_REMOTE_POLLED_SHELL_H
#define MR_PROVIDER_REMOTE_POLLED_SHELL_H

/* STATE CWD FOLDER TREE SUPERVISOR. Its input is three lines: the token, `y` if the command has
 * input, and the command. */
extern const char mr_polled_start_script[];
extern const char mr_polled_supervisor_script[];

/*
 * FOLDER TOKEN LINGER CHUNK_SIZE, then a segment and an offset for each stream. It first waits
 * LINGER short moments for the command to end. Then it prints `y` if the supervisor lives, or `n`;
 * for each stream, whether a later segment exists, the bytes, \2 and the token; and the exit code.
 */
extern const char mr_polled_poll_script[];

/*
 * FOLDER CHUNK EARLIER_CHUNK. It stores its input as the chunk, unless that name is empty. Prints
 * `closed`, or `full` while the earlier chunk is unread, or nothing.
 */
extern const char mr_polled_write_script[];

/* FOLDER TREE STARTED. These two follow mr_kill_tree_function. */
extern const char mr_polled_kill_script[];
extern const char mr_polled_abandon_script[];

/* FOLDER */
extern const char mr_polled_remove_script[];

#endif
