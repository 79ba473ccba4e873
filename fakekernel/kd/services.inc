/* The system service from which the controller gets its steps. It is in ex/plan_process.c. */
SERVICE(ExchangePlanStep, Answer, Step)
