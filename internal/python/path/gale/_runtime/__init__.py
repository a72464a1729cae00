"""The child's side of the managed protocol. Start reading at serve.py."""
