"""The Python that drives the kernel: planning, threads, and `Index`."""
