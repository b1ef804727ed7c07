from tests.browser import browser, tab  # noqa: F401
from tests.cli.conftest import cli  # noqa: F401
