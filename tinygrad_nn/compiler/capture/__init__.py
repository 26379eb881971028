"""What a function reads and writes: finding it, tracing it, and replaying the call."""
