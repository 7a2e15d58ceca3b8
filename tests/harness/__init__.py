"""What the end-to-end and interop tests share."""
