/* heap.h - the part of the heap report that the page shares. */
#pragma once

#include "analysis/heap_summary.h"
#include "base/json.h"

/* Writes the members "types" and "roots" of the open object, with up to `rows` of each. */
void heap_json_tables(struct json *json, const struct heap_summary *summary, size_t rows);
