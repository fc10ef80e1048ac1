"""A Gaussianity table as one web page that needs no other file and no network."""

from wick.report.gaussianity import report_html, write_report

__all__ = ["report_html", "write_report"]
