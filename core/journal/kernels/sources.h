/*
 * The programs in this folder, as text: bindings/generate.py keeps that current.
 *
 * A kernel reads lines of {"mark", "file", "timeout"}. It takes the cell's code from the file and
 * deletes that; if the file has gone, the cell was withdrawn. It then writes
 *
 *   on stdout   MARK output MARK reply MARK
 *   on stderr   MARK output MARK
 *
 * The reply is a CodeResult as on the narrow entry: a line of JSON, then the bytes beside it.
 */
#ifndef MR_JOURNAL_KERNELS_SOURCES_H
#define MR_JOURNAL_KERNELS_SOURCES_H

extern const char mr_python_kernel[], mr_javascript_kernel[];

#endif
