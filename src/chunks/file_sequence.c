#include "chunks/file_sequence.h"

#include <dirent.h>
#include <sys/stat.h>

#include "base/text.h"

#define MAX_NUMBER 999999999999UL

static char *path_of(const struct numbered_files *files, uint64_t number)
{
	return xasprintf("%s.%04lu%s", files->stem, number, files->extension);
}

static void find_earlier(struct numbered_files *files)
{
	const char *name = text_basename(files->stem);
	auto_free char *directory = xasprintf("%.*s.", (int)(name - files->stem), files->stem);
	DIR *dir = opendir(directory);

	for (struct dirent *entry; dir && (entry = readdir(dir));) {
		if (!text_starts(entry->d_name, name) || entry->d_name[strlen(name)] != '.')
			continue;
		uint64_t number = strtoul(entry->d_name + strlen(name) + 1, NULL, 10);
		auto_free char *path = path_of(files, number);
		if (number <= MAX_NUMBER && strcmp(text_basename(path), entry->d_name) == 0)
			vec_push(&files->numbers, number);
	}
	if (dir)
		closedir(dir);
	vec_sort(&files->numbers, compare_leading_u64);
}

struct error *numbered_init(struct numbered_files *files, const char *path, uint64_t keep)
{
	const char *name = text_basename(path), *dot = strrchr(name, '.');
	struct output output;

	dot = dot && dot > name ? dot : name + strlen(name);
	*files = (struct numbered_files){ xstrndup(path, dot - path), xstrdup(dot), .keep = keep };
	if (strcmp(path, "-") == 0 || !*name)
		return error_with(STATUS_ARGUMENT, "numbered files need the name of a file for -o");
	find_earlier(files);
	TRY(numbered_open_next(files, &output));
	files->numbers.len--;
	return output_close(&output);
}

struct error *numbered_open_next(struct numbered_files *files, struct output *output)
{
	uint64_t number = files->numbers.len ? *vec_last(&files->numbers) : 0;
	struct stat st;

	do {
		free(files->path);
		files->path = path_of(files, ++number);
	} while (lstat(files->path, &st) == 0);
	TRY(output_open(output, files->path, true));
	vec_push(&files->numbers, number);
	return NULL;
}

void numbered_prune(struct numbered_files *files)
{
	size_t extra = files->keep ? files->numbers.len - MIN(files->numbers.len, files->keep) : 0;

	for (size_t i = 0; i < extra; i++) {
		auto_free char *path = path_of(files, files->numbers.at[i]);
		unlink(path);
	}
	files->numbers.len -= extra;
	if (extra)
		memmove(files->numbers.at, files->numbers.at + extra,
			files->numbers.len * sizeof(uint64_t));
}

void numbered_deinit(struct numbered_files *files)
{
	vec_free(&files->numbers);
	free(files->stem);
	free(files->extension);
	free(files->path);
}
