/* Writing a trace by hand, into the file "trace". */
#pragma once

#include "cores/log/data.h"
#include "sim/tests/ntsim.h"
#include "sim/trace/writer.h"

/* Events come a microsecond apart, from 1 us on, in thread 8 of process 4. */
struct trace_writer *sample_begin(const char *arch);
void sample_end(void);

void sample_switch(uint32_t pid, uint32_t tid);

/* `words` are a service's name without "Nt", and its arguments' names, with spaces between. */
void sample_service(const char *words);

/* Adds to the next event's data. */
void sample_item(enum log_item_type type, unsigned argument, const void *bytes, size_t size);
void sample_number(unsigned argument, uint64_t value);

#define SAMPLE_TEXT(type, argument, text)                                                          \
    sample_item(type, argument, u##text, sizeof(u##text) - sizeof(uint16_t))

void sample_event(struct log_event event);

#define ENTER(number, ...)                                                                         \
    sample_event((struct log_event){.probe = (number),                                             \
                                    .argument_count = COUNT_OF(((uint64_t[]){__VA_ARGS__})),       \
                                    .arguments = {__VA_ARGS__}})
#define RETURN(number, result)                                                                     \
    sample_event((struct log_event){.kind = LOG_RETURN, .probe = (number), .value = (result)})

/* The output of `ntsim show trace ...`, which must succeed. It lasts until the next run. */
const struct output *sample_check(const struct output *output);
#define SHOW(...) sample_check(NTSIM("show", "trace", __VA_ARGS__))
