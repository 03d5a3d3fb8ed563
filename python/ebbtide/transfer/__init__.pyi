from ._models import export_model as export_model, load_model as load_model
from .report import BadLine as BadLine, ExportReport as ExportReport, ImportReport as ImportReport
