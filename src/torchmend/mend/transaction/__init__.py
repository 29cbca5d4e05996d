"""The only code that changes an environment: actions, journal, undo."""
