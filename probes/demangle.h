// The names of C++ and Rust functions as their authors wrote them. In a build without libiberty
// (WITH_LIBIBERTY), they are known only by their symbols.
#pragma once

#include "base/text.h"

enum demangled_form {
    DEMANGLED_NAME,      // "space::type::method"
    DEMANGLED_SIGNATURE, // "space::type::method(int) const"
};

bool demangle_applies(const char *symbol);
// Replaces the text. Fails if the symbol is not mangled, or the result is unreasonably long.
bool demangle(const char *symbol, enum demangled_form form, struct text *text);
