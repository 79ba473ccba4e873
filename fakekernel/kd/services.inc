/* The system services of debugging, and the one that the controller gets its steps from. */
SERVICE(ExchangePlanStep, Answer, Step)
