"""The actors that turn readings into events, and the messages between them."""
