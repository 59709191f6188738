#include "base/output_path.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include "base/text.h"

#define MAX_LINKS 40 /* the kernel's own limit */

static bool is_shared(const struct stat *directory)
{
	return directory->st_mode & (S_IWGRP | S_IWOTH);
}

static bool only_root_writes(const struct stat *directory)
{
	return directory->st_uid == 0 && !is_shared(directory);
}

static struct error *failure(int errnum)
{
	return error_errno(errnum, "%s", "");
}

/*
 * A link in the last part chooses the file that is overwritten, so nobody but root may have made
 * it. A link to a directory leaves the file's name to us, so users may have those in their own
 * directories.
 */
static struct error *check_link(const struct output_place *place, const struct stat *link,
				bool is_last)
{
	struct stat directory;

	if (geteuid() != 0 || link->st_uid == 0)
		return NULL;
	if (fstat(place->directory, &directory) < 0)
		return failure(errno);
	if (only_root_writes(&directory) ||
	    (!is_last && !is_shared(&directory) && directory.st_uid == link->st_uid))
		return NULL;
	return error_new("'%s' is a symbolic link that another user (uid %u) owns, in a %s, and it "
			 "could lead root to overwrite any file",
			 place->name, link->st_uid,
			 is_shared(&directory) ? "shared directory" :
						 "directory that is not root's");
}

struct error *output_place_check_file(const struct output_place *place, const struct stat *st)
{
	struct stat directory;

	if (geteuid() != 0 || place->is_proc_link ||
	    (!S_ISREG(st->st_mode) && !S_ISFIFO(st->st_mode)))
		return NULL;
	/* The mode does not matter, because the owner can change it. */
	if (st->st_uid != 0)
		return error_new("another user (uid %u) owns it, and could read what root writes",
				 st->st_uid);
	if (fstat(place->directory, &directory) < 0)
		return failure(errno);
	return st->st_nlink > 1 && !only_root_writes(&directory) ?
		       error_new("it is a hard link, which another user may have made in that "
				 "directory to have root overwrite a file") :
		       NULL;
}

static struct error *enter(struct output_place *place, int directory)
{
	if (directory < 0)
		return failure(errno);
	close_if_open(&place->directory);
	place->directory = directory;
	return NULL;
}

/* Replaces `*path` with the target of `link`, followed by the parts in `rest`, if any. */
static struct error *splice_link(int link, char **path, const char *rest)
{
	char target[PATH_MAX];
	ssize_t len = readlinkat(link, "", target, sizeof(target));

	if (len < 0)
		return failure(errno);
	char *spliced = xasprintf("%.*s%s%s", (int)len, target, rest ? "/" : "", rest ?: "");
	free(*path);
	*path = spliced;
	return NULL;
}

/*
 * Walks along `*path` from `place->directory`. At a link that has to be followed, it stops, puts
 * what is left to walk in `*path`, and sets `*has_more`.
 */
static struct error *walk(struct output_place *place, char **path, bool follows_last,
			  bool *has_more)
{
	*has_more = false;
	if (**path == '/')
		TRY(enter(place, open("/", O_PATH | O_CLOEXEC)));
	for (char *rest = *path; rest;) {
		const char *name = strsep(&rest, "/");
		struct statfs file_system;
		struct stat st;

		replace_string(&place->name, *name ? name : ".");
		if (!rest && !follows_last)
			break;
		auto_close int part =
			openat(place->directory, place->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
		if (part < 0 || fstat(part, &st) < 0)
			return !rest && errno == ENOENT ? NULL : failure(errno);
		if (!S_ISLNK(st.st_mode)) {
			TRY(rest ? enter(place, take_fd(&part)) : NULL);
		} else if (fstatfs(part, &file_system) < 0 ||
			   file_system.f_type != PROC_SUPER_MAGIC) {
			*has_more = true;
			return check_link(place, &st, !rest) ?: splice_link(part, path, rest);
		} else if (rest) {
			TRY(enter(place, openat(place->directory, name, O_PATH | O_CLOEXEC)));
		} else {
			place->is_proc_link = true;
		}
	}
	return NULL;
}

struct error *output_place_find(const char *path, bool follows_last, struct output_place *ret)
{
	auto_free char *left = xstrdup(path);
	bool has_more = true;

	*ret = (struct output_place){ .directory = AT_FDCWD, .name = xstrdup("") };
	if (!*path)
		return failure(ENOENT);
	if (*path != '/')
		TRY(enter(ret, open(".", O_PATH | O_CLOEXEC)));
	for (int links = 0; has_more; links++) {
		if (links > MAX_LINKS)
			return failure(ELOOP);
		TRY(walk(ret, &left, follows_last, &has_more));
	}
	return NULL;
}

int output_place_descriptor(const struct output_place *place)
{
	struct stat found, own;
	uint64_t number;

	if (!place->is_proc_link || !text_to_u64(place->name, 10, &number) ||
	    fstat(place->directory, &found) < 0 || stat("/proc/self/fd", &own) < 0)
		return -1;
	return found.st_dev == own.st_dev && found.st_ino == own.st_ino ? (int)number : -1;
}

void output_place_deinit(struct output_place *place)
{
	if (place->name)
		close_if_open(&place->directory);
	free(place->name);
	*place = (struct output_place){ 0 };
}
