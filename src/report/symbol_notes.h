/* symbol_notes.h - say which names and lines a trace lacks, and how to get them. */
#pragma once

#include "analysis/analysis.h"
#include "analysis/cpu_split.h"
#include "base/json.h"

/*
 * Returns lines about the PDBs that were not found, and about inlined frames, or "". `has_lines`
 * says whether any frame has a line. The caller frees the text.
 */
char *symbol_notes_on_lines(const struct analysis *analysis, bool has_lines);
/* Returns lines about the functions that have no name, or "". The caller frees the text. */
char *symbol_notes_on_names(const struct cpu_split *split);
/* Writes the members "missing_pdbs" and "inlined_frames" of the open object. */
void symbol_notes_json(struct json *json, const struct analysis *analysis);
