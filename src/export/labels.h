/* labels.h - the names and values that tell a server whose profile or span it has got. */
#pragma once

#include "base/error.h"
#include "model/entities.h"

/* Pyroscope allows 30 labels, and the exporter adds two of its own. */
#define MAX_LABELS 28

struct series_label {
	char *name, *value;
};

typedef VEC(struct series_label) label_list;

/*
 * Adds a label, or replaces the one of the same name. The value is made printable and is truncated.
 * An empty value removes the label.
 */
void labels_set(label_list *labels, const char *name, const char *value);
/* Parses "NAME=VALUE", and sets that label. */
struct error *labels_parse(label_list *labels, const char *text);
/* Returns the label's value, or "" if there is no such label. */
const char *labels_get(const label_list *labels, const char *name);
/* Returns the labels as name=value pairs, with spaces between. The caller frees the text. */
char *labels_text(const label_list *labels);
void labels_free(label_list *labels);

/* Sets the labels that the trace has for a process. Those of Kubernetes are added only while there
 * are under `most`. */
void labels_of_process(label_list *labels, const struct process *process, size_t most);
