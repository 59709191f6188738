/*
 * process_lines.h - find the place in the source of an address in one process.
 *
 * Jitted code has its map to IL offsets from the runtime's events, and precompiled code from its
 * image. lines.h then turns an offset into a line.
 */
#pragma once

#include "symbols/images.h"
#include "symbols/methods.h"

/* Past this size, the oldest maps are dropped, and their methods have no lines. */
#define MAX_IL_MAP_BYTES (128 * MIB)

struct code_place {
	uint64_t address;
	bool is_call; /* The instruction there is a call that has yet to return. */
};

/* Set the first three members, and zero the rest. */
struct process_lines {
	struct images *images;
	struct process_memory *memory;
	const int *root;  /* the process's root directory, or -1 */
	uint64_t changes; /* counts the maps that came after a look-up had needed them */

	pid_t pid;	  /* 0 for a process of a trace file */
	char *executable; /* or NULL */
	bool lists_inlinees;
	struct map modules;  /* by id */
	struct map maps;     /* by method id and code version */
	struct map inlinees; /* by id, the methods that others may have inlined */
	size_t bytes;
};

/* Reads the path and the environment of the program that has started a runtime. */
void process_lines_read_program(struct process_lines *lines, pid_t pid);
/* `pdb_id` is "" if the runtime has not told of a PDB. */
void process_lines_add_module(struct process_lines *lines, uint64_t module_id, const char *path,
			      const char *pdb_id, const char *pdb_path);
void process_lines_add_method(struct process_lines *lines, const struct method *method);
/* Takes over `map`. `time` is that of its event, or 0 if the method was compiled earlier. */
void process_lines_add_map(struct process_lines *lines, uint64_t method_id, uint64_t code_version,
			   uint64_t time, struct il_map *map);

/* `method` has to have its frame. An inlined method's location has its caller's in `call`. */
const struct location *process_lines_of_jitted(struct process_lines *lines, struct method *method,
					       struct code_place place);
/* The address is the image's own, and `frame` the function that a look-up has found there. */
const struct location *process_lines_of_image(struct process_lines *lines,
					      const struct image_code *code,
					      const struct location *frame,
					      struct code_place place);
void process_lines_deinit(struct process_lines *lines);
