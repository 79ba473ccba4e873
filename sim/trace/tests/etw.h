/* What the ETW tests share. */
#pragma once

#include "sim/tests/test.h"
#include "sim/trace/etw.h"
#include "sim/trace/etw_print.h"

/* The caller frees it. JSON comes as a whole object. */
static inline char *printed(const void *bytes, size_t size, bool is_json)
{
    g_autofree uint8_t *exact = g_memdup2(bytes, size); /* so that a sanitizer sees an overrun */
    char *text = NULL;
    size_t length;
    struct emitter emitter = {open_memstream(&text, &length), is_json, false};

    fputs(is_json ? "{" : "", emitter.out);
    etw_print(&emitter, exact, size);
    fputs(is_json ? "}" : "", emitter.out);
    fclose(emitter.out);
    return text;
}
