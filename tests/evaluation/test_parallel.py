import subprocess
import sys

import pytest

ABANDONING = """
from contextlib import closing
from functools import partial
from survproto.evaluation.parallel import run_jobs

for _ in range(20):
    with closing(run_jobs([partial(bytes, 3_000_000)] * 40, 2, 1)) as results:
        print(len(next(results)))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="forks its workers")
def test_stopping_while_a_large_result_is_on_its_way_does_not_hang():
    output = subprocess.check_output([sys.executable, "-c", ABANDONING], timeout=120, text=True)
    assert output.split() == ["3000000"] * 20
