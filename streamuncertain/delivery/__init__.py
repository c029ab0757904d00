"""Saves what was decided, and sees that people hear of it: the state file, routing, the outbox."""
