from .movies import render as render
from .page import write_report as write_report
