#include "sim/views/stack.h"

#include <inttypes.h>

#include "sim/trace/emit.h"
#include "sim/trace/print.h"

static size_t frame_count(const struct log_item *stack)
{
    return stack->size / sizeof(struct log_frame);
}

static const struct log_frame *frame_at(const struct log_item *stack, size_t index)
{
    return (const struct log_frame *)log_item_bytes(stack) + index;
}

static char *frame_text(const struct view_source *source, const struct log_item *stack,
                        size_t index)
{
    const struct log_frame *frame = frame_at(stack, index);
    const struct trace_module *module = trace_module_of(source->facts, frame->module);
    uint32_t offset = 0;

    if (!module) {
        return g_strdup_printf("%s0x%" PRIx64, frame->module == LOG_NO_MODULE ? "" : "?+",
                               frame->offset);
    }
    const char *function = source->symbols && frame->offset <= UINT32_MAX
                               ? symbols_find(source->symbols, frame->module,
                                              (uint32_t)frame->offset, index != 0, &offset)
                               : NULL;
    return function ? g_strdup_printf("%s!%s+0x%x", module->name, function, offset)
                    : g_strdup_printf("%s+0x%" PRIx64, module->name, frame->offset);
}

void stack_print(const struct view_source *source, const struct log_event *event, int indent,
                 FILE *out)
{
    const struct log_item *stack = trace_find_item(event, LOG_ITEM_STACK);

    for (size_t i = 0; stack && i < frame_count(stack); i++) {
        g_autofree char *text = frame_text(source, stack, i);

        fprintf(out, "%*sat %s\n", indent, "", text);
    }
    if (stack && stack->argument & LOG_STACK_IS_CUT) {
        fprintf(out, "%*s...\n", indent, "");
    }
}

static void emit_frame(struct emitter *emitter, const struct view_source *source,
                       const struct log_item *stack, size_t index)
{
    const struct log_frame *frame = frame_at(stack, index);
    const struct trace_module *module = trace_module_of(source->facts, frame->module);
    g_autofree char *text = frame_text(source, stack, index);

    emit_open(emitter, '{');
    emit_key(emitter, "symbol");
    emit_utf8(emitter, text, strlen(text));
    if (module || frame->module == LOG_NO_MODULE) {
        emit_key(emitter, "address");
        emit_hex(emitter, (module ? module->base : 0) + frame->offset);
    }
    if (module) {
        emit_key(emitter, "module");
        emit_utf8(emitter, module->name, strlen(module->name));
        emit_key(emitter, "rva");
        emit_hex(emitter, frame->offset);
    }
    emit_close(emitter, '}');
}

void stack_print_json(const struct view_source *source, const struct log_event *event, FILE *out)
{
    const struct log_item *stack = trace_find_item(event, LOG_ITEM_STACK);
    struct emitter emitter = emitter_for_more_members(out);

    if (!stack) {
        return;
    }
    emit_key(&emitter, "stack");
    emit_open(&emitter, '[');
    for (size_t i = 0; i < frame_count(stack); i++) {
        emit_frame(&emitter, source, stack, i);
    }
    emit_close(&emitter, ']');
    if (stack->argument & LOG_STACK_IS_CUT) {
        emit_key(&emitter, "stack_cut");
        emit_raw(&emitter, "true");
    }
}
