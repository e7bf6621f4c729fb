from contextlib import closing

import pytest
from support.browser import Reader


@pytest.fixture(scope="module")
def reader():
    with closing(Reader()) as shared:
        yield shared
