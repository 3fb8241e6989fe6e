// Translators, and the xlate operator. A translation is lazy: taking one member of it evaluates
// only that member.
#pragma once

#include "lang/compile/check.h"

struct translator {
    const struct type *output;
    struct parameter input;
    LIST(const struct member *) members;
    expression_list bodies;        // one for each member, with the input as parameter 0
    const struct translator *next; // to the same output
};

struct translator *translator_begin(struct compiler *compiler, const char *at,
                                    const struct type *output, struct parameter input);
void translator_add(struct compiler *compiler, struct translator *translator, struct mention member,
                    const struct node *value);
void translator_finish(struct compiler *compiler, struct translator *translator);
// Whether a value of one type can be had as the other, by assignment or by xlate.
bool translator_can_convert(struct compiler *compiler, const char *at, const struct type *from,
                            const struct type *to);

check_function check_xlate;
const struct expression *translation_member(struct compiler *compiler, const char *at,
                                            const struct expression *translation,
                                            const struct member *member);
// Dereferences a translation to a pointer.
const struct expression *translation_as_struct(struct compiler *compiler,
                                               const struct expression *translation);
