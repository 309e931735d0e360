"""The engine: game state, rules, chance and encoding. Internal; see docs/architecture.md."""
