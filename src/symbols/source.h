/* source.h - find the text of a source file, and check that it is the one that was compiled. */
#pragma once

#include "symbols/debug_file.h"
#include "trace/frame.h"

/*
 * Looks in `directories`, at the document's own path, and in its PDB. In a directory, any end of
 * that path may lead to the file. The caller frees both members of the result.
 */
struct source source_find(const struct document *document, const directory_list *directories,
			  const struct symbol_places *places);
