/*
 * method_pattern.h - choose the methods of an assembly by patterns such as Cart.Total, Shop.*.Get*
 * or Shop!*. dntrace-instrument(1) has the rules.
 */
#pragma once

#include "symbols/ecma.h"

struct method_pattern {
	char *assembly; /* NULL for any */
	char *name;
	bool has_matched;
};

typedef VEC(struct method_pattern) method_pattern_list;

void method_patterns_add(method_pattern_list *patterns, const char *text);
void method_patterns_deinit(method_pattern_list *patterns);
/* `name` is Namespace.Outer+Inner.Method. This sets `has_matched` in each pattern that matches. */
bool method_patterns_match(method_pattern_list *patterns, const char *assembly, const char *name);
/* Calls `visit` with the row and the name of each method that matches. */
void method_patterns_search(method_pattern_list *patterns, const struct ecma *ecma,
			    void (*visit)(void *context, uint32_t row, const char *name),
			    void *context);
