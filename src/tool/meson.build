# The keel command.
