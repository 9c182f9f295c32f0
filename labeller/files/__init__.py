"""Tables in files: reading them, whatever saved them."""
