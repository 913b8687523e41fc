import os

import pytest
import torch
from threadpoolctl import threadpool_limits

os.environ["WANDB_MODE"] = "offline"
torch.set_num_threads(1)  # test processes share the cores
threadpool_limits(1, user_api="blas")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
