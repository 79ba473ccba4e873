/* Dates. The expected values come from Python's datetime. */
#include "fixtures/cmocka/driver.h"

static void times_and_dates_convert_both_ways(void **state)
{
    static struct {
        LONGLONG time;
        TIME_FIELDS date;
    } cases[] = {
        {0LL, {1601, 1, 1, 0, 0, 0, 0, 1}},
        {94405824000000000LL, {1900, 3, 1, 0, 0, 0, 0, 4}},
        {116444736000000000LL, {1970, 1, 1, 0, 0, 0, 0, 4}},
        {125963012967890000LL, {2000, 2, 29, 12, 34, 56, 789, 2}},
        {126227807999990000LL, {2000, 12, 31, 23, 59, 59, 999, 0}},
        {133485408000000000LL, {2024, 1, 1, 0, 0, 0, 0, 1}},
        {2650466917230040000LL, {9999, 12, 31, 1, 2, 3, 4, 5}},
    };

    for (size_t i = 0; i < RTL_NUMBER_OF(cases); i++) {
        LARGE_INTEGER time;
        TIME_FIELDS date;

        assert_true(RtlTimeFieldsToTime(&cases[i].date, &time));
        assert_int_equal(time.QuadPart, cases[i].time);
        RtlTimeToTimeFields(&time, &date);
        assert_memory_equal(&date, &cases[i].date, sizeof(date));
    }
}

static void dates_that_do_not_exist_are_refused(void **state)
{
    static TIME_FIELDS dates[] = {
        {.Year = 1600, .Month = 12, .Day = 31},
        {.Year = 1900, .Month = 2, .Day = 29},
        {.Year = 2024, .Month = 13, .Day = 1},
        {.Year = 2024, .Month = 1, .Day = 0},
        {.Year = 2024, .Month = 1, .Day = 1, .Hour = 24},
    };
    LARGE_INTEGER time;

    for (size_t i = 0; i < RTL_NUMBER_OF(dates); i++) {
        assert_false(RtlTimeFieldsToTime(&dates[i], &time));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(times_and_dates_convert_both_ways),
        cmocka_unit_test(dates_that_do_not_exist_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
