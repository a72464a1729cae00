"""The child's side of the batched multilang protocol, which docs/multilang.md describes."""
