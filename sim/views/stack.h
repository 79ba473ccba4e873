/* An event's stack, with names where there are symbols. Without a stack, these print nothing. */
#pragma once

#include "sim/views/view.h"

/* A line for each frame. */
void stack_print(const struct view_source *source, const struct log_event *event, int indent,
                 FILE *out);

/* More members for the event's object. */
void stack_print_json(const struct view_source *source, const struct log_event *event, FILE *out);
