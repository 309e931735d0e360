"""Our own learners, and their optimizer."""
