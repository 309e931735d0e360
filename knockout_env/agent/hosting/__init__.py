"""Keeping other people's agents apart, each in a process of its own. See docs/architecture.md."""
