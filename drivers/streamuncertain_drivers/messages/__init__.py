"""Messages of keys and values, such as JSON, whichever transport brings them."""
