"""A live run: connections, recording and control."""
