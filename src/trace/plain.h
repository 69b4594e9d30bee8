/* Text that came by way of a terminal or a web page. */
#pragma once

#include <stddef.h>

/* In place, drops colour codes and turns no-break spaces into plain ones. Returns the new length;
 * a shorter text is ended by a zero byte. */
size_t make_plain(char *text, size_t length);
