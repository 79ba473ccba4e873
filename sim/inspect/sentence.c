#include "sim/inspect/sentence.h"

void say_and_free(const struct sentence *sentence, char *text)
{
    g_string_append(sentence->text, text);
    g_free(text);
}

void say_frame(const struct sentence *sentence, const struct frame *frame)
{
    say_and_free(sentence, frame_symbol(sentence->system, frame));
}

size_t sentence_fault_index(const struct sentence *sentence, const struct fault *fault)
{
    const GArray *frames = sentence->stack->frames;

    for (size_t i = 0; fault && i < frames->len; i++) {
        if (stack_at(frames, i)->fault == fault) {
            return i;
        }
    }
    return 0;
}

const struct frame *sentence_driver(const struct sentence *sentence, size_t index)
{
    return stack_driver_frame(sentence->system, sentence->stack->frames, index);
}

static void say_driver(const struct sentence *sentence)
{
    const struct frame *driver = sentence_driver(sentence, 0);

    if (driver) {
        say_frame(sentence, driver);
    } else {
        SAY(sentence, "a driver"); /* It has returned by now, or has left by a tail call. */
    }
}

void say_culprit(const struct sentence *sentence)
{
    const GArray *frames = sentence->stack->frames;
    const struct fault *fault = sentence->postmortem->key_fault;
    const size_t index = sentence_fault_index(sentence, fault);
    const struct frame *driver = sentence_driver(sentence, index);
    const struct frame *frame = stack_at(frames, index);

    if (!fault) {
        say_driver(sentence);
    } else if (driver && driver != frame && !frame_locate(sentence->system, frame).module) {
        SAY(sentence, "a call from ");
        say_frame(sentence, driver);
    } else {
        say_frame(sentence, frame);
        if (driver && driver != frame) {
            SAY(sentence, ", called from ");
            say_frame(sentence, driver);
            SAY(sentence, ",");
        }
    }
}
