/* images.h - the files that processes have mapped as code, shared between all those processes. */
#pragma once

#include <sys/types.h>

#include "base/proc.h"
#include "symbols/debug_file.h"
#include "symbols/kallsyms.h"
#include "symbols/ready_to_run.h"

/* A ReadyToRun image: a whole file, or one of those inside a single-file app. */
struct assembly_image {
	struct pe_file pe;
	struct ready_to_run tables;
	const struct module *module; /* set when the tables are loaded */
	const struct module *file_module;
	struct assembly_image *next;
};

struct image {
	int fd; /* held open, to outlive its process and its name; -1 if it cannot be had */
	char *path;
	struct elf_file *elf;
	struct debug_file debug;
	struct assembly_image *assemblies;
	const struct module *module; /* set when the file is first parsed */
	unsigned users;
	uint64_t released_at;
};

struct images {
	struct frames *frames;
	const directory_list *directories; /* of debug files */
	struct map by_identity;
	size_t released; /* since the last trim that left none unused */
	struct kallsyms kernel;
	struct read_cache cache;
	struct map late; /* module index to `struct debug_file` */
};

/* What an image holds at one offset. */
struct image_code {
	const struct location *frame;
	uint64_t address;     /* the ELF file's virtual address, or the RVA */
	struct elf_file *elf; /* at most one of these two */
	struct assembly_image *assembly;
};

enum module_kind module_kind_of(const char *path);

void images_init(struct images *images, struct frames *frames, const directory_list *directories);
void images_deinit(struct images *images);
/* `root` is the process's root directory. The file is never taken from outside it. */
struct image *images_open(struct images *images, pid_t pid, int root,
			  const struct proc_mapping *mapping);
/* Takes back one count of `users`. */
void images_release(struct images *images, struct image *image);
/* Closes those that have had no user for a while. Programs that run again and again stay. */
void images_trim(struct images *images);
/*
 * Fills in everything but the frame of precompiled code, which the runtime may have named already.
 */
struct image_code image_locate(struct images *images, struct image *image, int root,
			       uint64_t offset);
/* Names precompiled code from the image's own tables. */
const struct location *image_name_precompiled(struct images *images, const struct image_code *code);
const struct module *image_assembly_module(struct images *images, struct assembly_image *assembly);

/* For a frame recorded without a name: the same with one, if a debug file has turned up since. */
const struct location *images_name_late(struct images *images, const struct location *frame);
