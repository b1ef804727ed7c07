from .page import write_report as write_report
from .rendering import render as render
