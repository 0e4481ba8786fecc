"""`report.html`: one page that opens offline."""

from birdsurvey.results.report.figures import Figures
from birdsurvey.results.report.page import refresh_report, write_report

__all__ = ["Figures", "refresh_report", "write_report"]
