"""The book's prose, and the command that builds it."""
