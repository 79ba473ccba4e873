/*
 * Turning a document's nodes into a scenario.
 *
 * The reader keeps its first error. After one, and for a NULL node, each function here gives the
 * fallback or something empty, so its callers can go on without checking. Lists of keys and of
 * choices are words with spaces between them.
 */
#pragma once

#include "sim/scenario/read/document.h"
#include "sim/scenario/read/keys.h"
#include "sim/scenario/scenario.h"

enum {
    READER_MAX_STEPS = 10000,  /* and as many files and registry values */
    READER_MAX_RUNS = 1000000, /* of steps, with each round of a loop */
    READER_MAX_PROBES = TRACER_MAX_PROBES,
    READER_MAX_NAME = 16000,    /* bytes */
    READER_MAX_DATA = 64 << 20, /* in all */
};

struct reader {
    struct scenario *scenario;
    char *folder;
    GError *error;
    bool suggests_x86; /* The error is that the first image exists only for x86. */
    size_t data_size;

    GArray *handles;  /* of struct named_handle, by number */
    GArray *requests; /* of struct named_request, by number */

    const struct step *loop; /* the innermost that is being read, or NULL */
    size_t step_count;
    uint64_t run_count;
};

struct named_handle {
    const char *name; /* or NULL */
    bool is_open;
    bool is_overlapped;
    unsigned line; /* of the step that opened or closed it last */
};

struct named_request {
    const char *name;
    bool has_ended; /* A step has waited for it, and cannot have given up. */
    unsigned line;
};

/* values.c */
void reader_fail(struct reader *reader, unsigned line, const char *format, ...) G_GNUC_PRINTF(3, 4);
/* "'KEY' must be `wanted`, not ..." */
void reader_want(struct reader *reader, const struct node *node, const char *wanted);

/* True if the node is a mapping, or null. With `keys`, it may have no others. */
bool read_mapping(struct reader *reader, const struct node *node, const char *keys);
/* Fails at `parent` if `value` is NULL. */
const struct node *reader_require(struct reader *reader, const struct node *parent,
                                  const struct node *value, const char *key);
/* The item at `index`, or NULL after the last. A node that is no list is a list of one. */
const struct node *read_item(const struct reader *reader, const struct node *node, size_t index);
#define FOR_EACH_ITEM(item, reader, node)                                                          \
    for (size_t item##_index = 0; ((item) = read_item(reader, node, item##_index)); item##_index++)

const char *read_text(struct reader *reader, const struct node *node);
/* Text of one line that is not empty. */
const char *read_name(struct reader *reader, const struct node *node);
uint64_t read_number(struct reader *reader, const struct node *node, uint64_t lowest,
                     uint64_t highest, uint64_t fallback);
/* A signed or unsigned integer of `size` bytes. */
uint64_t read_integer(struct reader *reader, const struct node *node, size_t size);
bool read_flag(struct reader *reader, const struct node *node, bool fallback);
unsigned read_choice(struct reader *reader, const struct node *node, const char *choices,
                     unsigned fallback);
/* In units of 100 ns. */
uint64_t read_duration(struct reader *reader, const struct node *node, uint64_t fallback);
/* True if the node is the word "any". */
bool node_is_any(const struct node *node);

/* bytes.c. With `mask`, "??" stands for any byte. Neither result is NULL. */
GBytes *read_bytes(struct reader *reader, const struct node *node, GBytes **mask);

/* images.c */
void read_image_list(struct reader *reader, const struct node *node, enum image_mode mode);
void read_extension(struct reader *reader, const struct node *node);
/* The index of an image that has been listed. With `may_add`, the node may name a new file. */
uint32_t read_image(struct reader *reader, const struct node *node, enum image_mode mode,
                    bool may_add);
/* True if the node names ntsim's own tracer, and none of the scenario's drivers. */
bool reader_names_tracer(const struct reader *reader, const struct node *node);
/* The index of the new use. */
size_t read_probe(struct reader *reader, const struct node *node, enum probe_purpose purpose);

/* The path of a file of data, which the scenario keeps among its inputs; or NULL. */
const char *read_data_path(struct reader *reader, const struct node *node);

/* setup.c */
void read_files(struct reader *reader, const struct node *node);
void read_registry(struct reader *reader, const struct node *node);

/* devices.c */
void read_disks(struct reader *reader, const struct node *node);
/* Its position, or PLAN_NONE. */
uint32_t reader_find_disk(const struct reader *reader, char letter);

/* tracer.c */
void read_name_key(struct reader *reader, const struct node *node);
void read_switch_signature(struct reader *reader, const struct node *node);

/* pt.c */
void read_processor_trace(struct reader *reader, const struct node *node);

/* steps.c */
/* Their numbers start with `prefix`. */
void read_steps(struct reader *reader, const struct node *node, const char *prefix);

/* expect.c */
void read_step_expectations(struct reader *reader, const struct node *node, const char *keys,
                            struct step *step);
void read_expectations(struct reader *reader, const struct node *node);
