"""Runners for other projects' kernels. docs/clients.md describes them."""
