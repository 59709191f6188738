/* upload.h - one profile on its way out, with its labels. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

/* Pyroscope allows 30, and we add two. */
#define MAX_LABELS 28

struct series_label {
	char *name, *value;
};

typedef VEC(struct series_label) label_list;

struct upload {
	struct upload *next;
	const char *name; /* of the kind of profile, as the server knows it */
	const char *kind; /* as we do */
	label_list labels;
	uint64_t start_utc;
	uint64_t serial; /* tells it from all others of this run */
	struct buf profile;
	unsigned server_errors;
};

/*
 * Replaces one of the same name. The value is made valid and short; an empty one removes the label.
 */
void labels_set(label_list *labels, const char *name, const char *value);
/* NAME=VALUE */
struct error *labels_parse(label_list *labels, const char *text);
/* "" if it is absent. */
const char *labels_get(const label_list *labels, const char *name);
/* name=value, with spaces between. The caller frees it. */
char *labels_text(const label_list *labels);
void labels_free(label_list *labels);
void upload_free(struct upload *upload);
