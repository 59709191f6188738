/* bundle.h - take a file out of a single-file app. */
#pragma once

/*
 * Returns a memfd with the file of this name, or -1 if the executable at `fd` is no bundle or lacks
 * that file.
 */
int bundle_extract(int fd, const char *name);
