/* fio's logs of requests, versions 2 and 3, as write_iolog makes them. */
#pragma once

#include "trace/scanner.h"

bool iolog_recognise(const char *first_line);
bool iolog_read(struct scanner *scanner, struct error *error);
