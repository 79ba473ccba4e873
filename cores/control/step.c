#include "cores/control/step.h"

static bool text_is_sound(const struct plan_step *step, enum plan_part part)
{
    const uint16_t *text = plan_part(step, part);
    const uint32_t size = step->parts[part].size;

    return size == 0 || (size % sizeof(*text) == 0 && text[size / sizeof(*text) - 1] == 0);
}

static bool operands_are_sound(const struct plan_step *step)
{
    const union plan_operands *operands = &step->operands;

    switch (step->operation) {
    case PLAN_CHANGE_DEVICES:
        return operands->devices.change < PLAN_DEVICE_CHANGE_COUNT;
    case PLAN_PLUG:
    case PLAN_UNPLUG:
        return operands->plug.device <= PLAN_KEYBOARD &&
               operands->plug.change < PLAN_DEVICE_CHANGE_COUNT;
    case PLAN_REPEAT:
        return operands->times != 0;
    case PLAN_OPEN:
        return operands->open.handle < PLAN_MAX_HANDLES;
    case PLAN_CLOSE:
        return operands->request.handle < PLAN_MAX_HANDLES;
    case PLAN_READ:
    case PLAN_WRITE:
    case PLAN_CONTROL:
        return operands->request.handle < PLAN_MAX_HANDLES &&
               (operands->request.pending < PLAN_MAX_REQUESTS ||
                operands->request.pending == PLAN_NONE) &&
               step->parts[PLAN_OUTPUT].size <= operands->request.output_size;
    case PLAN_WAIT:
    case PLAN_CANCEL:
        return operands->wait.pending < PLAN_MAX_REQUESTS;
    default:
        return step->operation < PLAN_OPERATION_COUNT;
    }
}

bool plan_step_is_sound(const struct plan_step *step, size_t size)
{
    if (size < sizeof(*step) || step->size < sizeof(*step) || step->size > size ||
        step->size % PLAN_ALIGNMENT != 0) {
        return false;
    }
    for (size_t i = 0; i < PLAN_PART_COUNT; i++) {
        const struct plan_span span = step->parts[i];

        if (span.offset % PLAN_ALIGNMENT != 0 || !range_fits(span.offset, span.size, step->size)) {
            return false;
        }
    }
    return text_is_sound(step, PLAN_NAME) && text_is_sound(step, PLAN_DETAIL) &&
           step->parts[PLAN_MASK].size == step->parts[PLAN_EXPECTED].size &&
           operands_are_sound(step);
}

static uint32_t smaller(uint64_t left, uint32_t right)
{
    return left < right ? (uint32_t)left : right;
}

void plan_compare_output(const struct plan_step *step, const uint8_t *buffer, uint32_t size,
                         struct plan_answer *answer)
{
    const uint8_t *expected = plan_part(step, PLAN_EXPECTED);
    const uint8_t *mask = plan_part(step, PLAN_MASK);
    const uint32_t expected_size = step->parts[PLAN_EXPECTED].size;
    uint32_t at = 0;

    if (!(step->checks & (PLAN_CHECK_OUTPUT | PLAN_CHECK_BUFFER))) {
        return;
    }
    size = smaller(step->checks & PLAN_CHECK_BUFFER ? expected_size : answer->information, size);
    while (at < size && at < expected_size && ((buffer[at] ^ expected[at]) & mask[at]) == 0) {
        at++;
    }
    answer->output_differs = at != size || at != expected_size ||
                             ((step->checks & PLAN_CHECK_OUTPUT) && answer->information > size);
    answer->output_size = size;
    answer->difference = at;
    answer->excerpt_start = at - at % PLAN_EXCERPT_SIZE;
    answer->excerpt_size = smaller(size - answer->excerpt_start, PLAN_EXCERPT_SIZE);
    for (uint32_t i = 0; i < answer->excerpt_size; i++) {
        answer->excerpt[i] = buffer[answer->excerpt_start + i];
    }
}

static bool status_is_expected(const struct plan_step *step, uint32_t status)
{
    const uint32_t *statuses = plan_part(step, PLAN_STATUSES);
    const size_t count = step->parts[PLAN_STATUSES].size / sizeof(*statuses);

    if (step->checks & (PLAN_ANY_STATUS | PLAN_OPTIONAL)) {
        return true;
    }
    for (size_t i = 0; i < count; i++) {
        if (statuses[i] == status) {
            return true;
        }
    }
    return count == 0 && !plan_is_failure(status) && !plan_wait_timed_out(step, status);
}

enum plan_mismatch plan_judge(const struct plan_step *step, const struct plan_answer *answer)
{
    if (!status_is_expected(step, answer->status)) {
        return PLAN_WRONG_STATUS;
    }
    if ((step->checks & PLAN_CHECK_INFORMATION) && answer->information != step->information) {
        return PLAN_WRONG_INFORMATION;
    }
    return answer->output_differs ? PLAN_WRONG_OUTPUT : PLAN_AS_EXPECTED;
}
