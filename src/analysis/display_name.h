/*
 * display_name.h - the names of functions as people wrote them, for the terminal and the page.
 *
 * JSON and exports have function_label() instead, which scripts rely on.
 */
#pragma once

#include "trace/frame.h"

/*
 * Returns the function's label, without the names that the compiler has made: "Shop!Cart.AddAsync"
 * for its MoveNext, and "Shop!lambda in Cart.Total". The caller frees it.
 */
char *display_label(const struct function *function);
/* The same without the parameters. A method is only "Type.Method". */
char *display_short_name(const struct function *function);

/* Returns a type's name without its namespaces, as in "List<Order>". The caller frees it. */
char *display_short_type(const char *name);
/* Whether either of the function's labels has `part` in it, in any letter case. */
bool function_matches(const struct function *function, const char *part);
/* Returns "Cart.cs:42", or with `is_whole` the whole path; or NULL if it has no line. */
char *display_place(const struct location *location, bool is_whole);

/* Returns "Cart.Total at Cart.cs:42", or NULL without a function. `location` may be NULL. */
char *display_at(const struct function *function, const struct location *location, bool is_whole);
