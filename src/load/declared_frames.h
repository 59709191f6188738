/*
 * declared_frames.h - turn the addresses of our own traces back into frames.
 *
 * The file declares each module, function and line before its first use. Here a function without a
 * name, and a location without a line, get a second chance with the symbols that can be found now.
 */
#pragma once

#include "load/params.h"
#include "nettrace/reader.h"
#include "symbols/images.h"

struct declared_frames {
	struct images *images;
	struct symbol_places places;
	bool keeps_offsets;
	struct map modules, frames;  /* by address */
	struct map pdbs, documents;  /* by number */
	struct map debug_files;	     /* by module index */
	struct recent_frame *recent; /* a direct-mapped cache of `frames` */
};

void declared_frames_init(struct declared_frames *declared, const struct load_params *params,
			  struct images *images);
/* Whether the events of `schema` are for declared_frames_add(). */
bool declared_frames_takes(const struct schema *schema);
void declared_frames_add(struct declared_frames *declared, const struct record *record);
struct stack declared_frames_stack(struct declared_frames *declared,
				   const struct nettrace_stack *stack);
/* Returns about how many bytes the declarations take. */
size_t declared_frames_size(const struct declared_frames *declared);
void declared_frames_deinit(struct declared_frames *declared);
