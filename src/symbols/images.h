/* images.h - the files that processes have mapped as code, shared between all those processes. */
#pragma once

#include <sys/types.h>

#include "base/proc.h"
#include "symbols/debug_file.h"
#include "symbols/kallsyms.h"
#include "symbols/lines.h"
#include "symbols/ready_to_run.h"
#include "symbols/runtime_code.h"

/* A ReadyToRun image: a whole file, or one of those inside a single-file app. */
struct assembly_image {
	struct pe_file pe;
	struct ready_to_run tables;
	const struct module *module; /* set when the tables are loaded */
	const struct module *file_module;
	const char *path; /* of the file that holds it */
	/* process_lines.c loads these on first use. */
	bool is_pdb_read;
	struct pdb_reference *pdb;
	struct map il_maps; /* from the index of a function to its `struct il_map *` */
	struct assembly_image *next;
};

struct image {
	/*
	 * The file is kept open, as its process may exit or it may be deleted. It is an O_PATH
	 * descriptor until the file is first parsed, and -1 if opening failed.
	 */
	int fd;
	char *path;
	struct elf_file *elf;
	struct debug_file debug;
	struct runtime_code *runtime; /* NULL unless the file holds the runtime */
	struct assembly_image *assemblies;
	const struct module *module; /* set when the file is first parsed */
	unsigned users;
	uint64_t released_at;
};

struct images {
	struct frames *frames;
	const directory_list *directories; /* where to search for debug files */
	struct symbol_servers *servers;	   /* NULL while recording */
	struct map by_identity;
	size_t released; /* non-zero if images_trim() may find an image without users */
	struct kallsyms kernel;
	struct read_cache cache;
	struct lines lines;
};

/* What an image holds at one offset. */
struct image_code {
	const struct location *frame;
	uint64_t address;     /* the ELF file's virtual address, or the RVA */
	struct elf_file *elf; /* At most one of `elf` and `assembly` is set. */
	struct assembly_image *assembly;
	struct elf_file *with_lines; /* `elf` or its debug file, whichever may have DWARF */
};

enum module_kind module_kind_of(const char *path);

void images_init(struct images *images, struct frames *frames, const directory_list *directories);
void images_deinit(struct images *images);
/*
 * Returns the image for a mapping, and opens its file if it is new. `root` is the process's root
 * directory, and the path is never resolved outside it.
 */
struct image *images_open(struct images *images, pid_t pid, int root,
			  const struct proc_mapping *mapping);
/* Decrements `image->users`. images_trim() later closes an image that has none. */
void images_release(struct images *images, struct image *image);
/*
 * Closes the images that have had no user for 10 s. The delay keeps the images of a program that
 * runs again and again.
 */
void images_trim(struct images *images);
/*
 * Returns what the image holds at the file offset `offset`. For precompiled code it leaves `frame`
 * NULL, because the runtime may have named the method already.
 */
struct image_code image_locate(struct images *images, struct image *image, int root,
			       uint64_t offset);
/* Names precompiled code from the image's own tables. */
const struct location *image_name_precompiled(struct images *images, const struct image_code *code);
const struct module *image_assembly_module(struct images *images, struct assembly_image *assembly);
