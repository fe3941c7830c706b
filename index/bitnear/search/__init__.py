"""Exact search: tiles of bit columns, the kernel that counts them, and the planner."""
