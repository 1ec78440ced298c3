# Example programs, each checked against the output that it should print.
