/*
 * Windows' constants. SET("name") starts a set, in which combinations come before single bits.
 * A row's macro says which of mingw-w64's headers have it: DDK for ntifs.h, SDK for windows.h, and
 * UNCHECKED for none. tests/constants.c compares them.
 */
#include "sim/trace/constants/access.inc"
#include "sim/trace/constants/classes.inc"
#include "sim/trace/constants/controls.inc"
#include "sim/trace/constants/options.inc"
