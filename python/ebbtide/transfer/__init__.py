"""Exports and imports a model's records, with all their state. A bank has calls of its own."""

from ebbtide.transfer._models import export_model, load_model
from ebbtide.transfer._report import BadLine, ExportReport, ImportReport

__all__ = ["BadLine", "ExportReport", "ImportReport", "export_model", "load_model"]
