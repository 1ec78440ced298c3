# Tests of the keel command.
