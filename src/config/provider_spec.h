/* provider_spec.h - dotnet-trace's ways to name providers, keywords and levels. */
#pragma once

#include <stdint.h>

#include "base/error.h"

#define LEVEL_CRITICAL 1
#define LEVEL_ERROR 2
#define LEVEL_INFORMATIONAL 4
#define LEVEL_VERBOSE 5

struct provider_spec {
	char *name;
	uint64_t keywords;
	uint8_t level;
	char *arguments; /* "key=value;key=value" as the runtime wants it, or NULL */
};

/* Like text_next_item() with commas, but leaves those inside double quotes alone. */
char *provider_next_item(char **list);
/* Parses Name[:Keywords[:Level[:key=value[;key=value]...]]]. */
struct error *provider_spec_parse(const char *text, struct provider_spec *ret);
/* Adds the keywords, level and arguments of `other` to `into`. Fails if arguments conflict. */
struct error *provider_spec_merge(struct provider_spec *into, const struct provider_spec *other);
void provider_spec_deinit(struct provider_spec *spec);

struct error *level_parse(const char *text, uint8_t *ret);
const char *level_name(uint8_t level);
/* Adds the keywords of a list such as "gc+jit". */
struct error *clr_keywords_parse(const char *text, uint64_t *keywords);
