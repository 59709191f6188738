/*
 * output_path.h - find the place that an output's path names, without being misled by other users.
 *
 * Root can overwrite any file, and a trace can hold secrets. So as root, these functions refuse a
 * link that another user may have made, and a file that another user can read. Each part of the
 * path is opened once and checked through its descriptor, so it cannot be exchanged after the
 * check.
 */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

#include "base/error.h"

/* A name in a directory, for openat() and its kin. The file need not exist. */
struct output_place {
	int directory; /* an O_PATH descriptor, which is valid if `name` is not NULL */
	char *name;
	/* The name is a link in /proc, such as /proc/1/fd/1, which only the kernel can follow. */
	bool is_proc_link;
};

#define auto_place __attribute__((cleanup(output_place_deinit)))

/*
 * Finds the place of `path` for a zeroed `*ret`, which needs output_place_deinit() even after a
 * failure. A link in the last part is followed only with `follows_last`. An error has either
 * only an errno, or only the reason for a refusal.
 */
struct error *output_place_find(const char *path, bool follows_last, struct output_place *ret);
/* Fails if the existing file at `place`, which `st` describes, must not be written to. */
struct error *output_place_check_file(const struct output_place *place, const struct stat *st);
/* Returns the number of our own descriptor that `place` names, as /dev/stdout does, or -1. */
int output_place_descriptor(const struct output_place *place);
void output_place_deinit(struct output_place *place);
