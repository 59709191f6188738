/* call_text.h - the text under which the calls that differ only in their values are added up. */
#pragma once

#include "model/request.h"

const char *call_kind_name(enum call_kind kind);
/* Appends SQL without its literals and the lengths of its lists, or a URL without its ids. */
void call_put_normal_text(struct buf *out, const struct call *call);
