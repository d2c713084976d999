"""Live sources: addresses, cameras, pipes, and files that play at their own pace."""
