#include "chunks/file_sequence.h"

#include <dirent.h>
#include <errno.h>

#include "base/text.h"

#define MAX_NUMBER 999999999999UL

static char *path_of(const struct file_sequence *files, uint64_t number)
{
	return xasprintf("%s.%04lu%s", files->stem, number, files->extension);
}

static void find_earlier(struct file_sequence *files)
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

struct error *file_sequence_init(struct file_sequence *files, const char *path, uint64_t keep,
				 bool continues)
{
	const char *name = text_basename(path), *dot = strrchr(name, '.');
	struct output output;

	dot = dot && dot > name ? dot : name + strlen(name);
	*files = (struct file_sequence){ .stem = xstrndup(path, dot - path),
					 .extension = xstrdup(dot),
					 .keep = keep };
	if (output_is_standard(path) || !*name)
		return error_with(STATUS_ARGUMENT, "numbered files need the name of a file for -o");
	if (continues)
		find_earlier(files);
	TRY(file_sequence_open_next(files, &output));
	files->numbers.len--;
	return output_close(&output);
}

struct error *file_sequence_open_next(struct file_sequence *files, struct output *output)
{
	uint64_t number = files->numbers.len ? *vec_last(&files->numbers) : 0;
	struct error *err = NULL;

	do {
		error_free(err);
		free(files->path);
		files->path = path_of(files, ++number);
		err = output_create(output, files->path);
	} while (err && error_errnum(err) == EEXIST);
	if (!err)
		vec_push(&files->numbers, number);
	return err;
}

void file_sequence_prune(struct file_sequence *files)
{
	size_t extra = files->keep ? files->numbers.len - MIN(files->numbers.len, files->keep) : 0;

	for (size_t i = 0; i < extra; i++) {
		auto_free char *path = path_of(files, files->numbers.at[i]);
		output_remove(path);
	}
	files->numbers.len -= extra;
	if (extra)
		memmove(files->numbers.at, files->numbers.at + extra,
			files->numbers.len * sizeof(uint64_t));
}

void file_sequence_deinit(struct file_sequence *files)
{
	vec_free(&files->numbers);
	free(files->stem);
	free(files->extension);
	free(files->path);
}
