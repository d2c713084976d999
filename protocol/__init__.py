"""Records, messages, their msgpack encoding, and ZeroMQ channels."""
