"""Exports and imports a model's records, with all their state. A bank has calls of its own."""

import lazy_loader

# A name's module is imported on first use. __init__.pyi says where each one is.
__getattr__, __dir__, _ = lazy_loader.attach_stub(__name__, __file__)

__all__ = ["BadLine", "ExportReport", "ImportReport", "export_model", "load_model"]
