/* The exports of x86 alone. */

