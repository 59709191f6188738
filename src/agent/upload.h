/* upload.h - one profile that is waiting to be sent, with its labels. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

/* Pyroscope allows 30 labels, and the exporter adds two of its own. */
#define MAX_LABELS 28

struct series_label {
	char *name, *value;
};

typedef VEC(struct series_label) label_list;

struct upload {
	struct upload *next;
	const char *name; /* the server's name for this kind of profile */
	const char *kind; /* our name for this kind of profile */
	label_list labels;
	uint64_t start_utc;
	uint64_t serial; /* unique among the uploads of this run */
	struct buf profile;
	unsigned server_errors; /* exporter.c counts here the responses with status 500. */
};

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
void upload_free(struct upload *upload);
