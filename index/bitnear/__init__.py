"""Exact nearest neighbours of binary vectors.

Names load on first use, so that the client and `bitnear --help` never pay for Numba.
`__init__.pyi` lists them.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
