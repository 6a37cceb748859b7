"""Made-up tables, and a client for the workbench's JSON."""

import numpy as np
import pandas as pd

from sidelight_training.protocol.recipe import Recipe
from sidelight_training.protocol.sealing import Sources
from sidelight_training.workbench.app import create_app
from sidelight_training.workbench.jobs import Jobs
from sidelight_training.workbench.table import Table
from sidelight_training.workbench.work import Work

TOKEN = "test-token"


def mixed_table(patients=36, rows_each=3, seed=0):
    """With a signal, gaps, a constant, a stage, two categories and several."""
    random = np.random.default_rng(seed)
    count = patients * rows_each
    label = random.random(count) < 0.4
    return pd.DataFrame(
        {
            "patient": [f"phantom-{number // rows_each:03}" for number in range(count)],
            "label": label.astype(int),
            "signal": (random.normal(size=count) + 1.5 * label).round(4),
            "noise": random.normal(size=count).round(4),
            "gappy": np.where(random.random(count) < 0.2, np.nan, random.random(count).round(4)),
            "flat": 7,
            "stage": random.choice(["T1c", "T2a", "cT2b", "T3"], count),
            "side": random.choice(["left", "right"], count),
            "scanner": random.choice(["a", "b", "c"], count),
        }
    )


class Workbench:
    """Opens a table as `explore` does, without a socket."""

    def __init__(self, path, folder=None, **recipe):
        self.table = Table.open(Sources(path), Recipe(**recipe))
        self.work = Work(self.table, folder or path.parent / "work")
        self.client = create_app(self.work, Jobs(), TOKEN).test_client()
        self.view = self.work.saved.view.model_dump()

    def close(self):
        self.work.close()

    def call(self, path, body=None, method=None):
        method = method or ("GET" if body is None else "POST")
        return self.client.open(f"/api/{path}?token={TOKEN}", method=method, json=body).json

    def job(self, kind, body):
        """The job's result, or its whole answer if it has none."""
        job = self.call(f"jobs/{kind}", body)
        while job.get("state") == "running":
            job = self.call(f"jobs/{job['id']}")
        return job.get("result", job)

    def run(self, classifier="fisher", view=None, **request):
        """The run's summary and details, or the error."""
        body = {"classifier": classifier, "view": self.view | (view or {}), **request}
        answer = self.job("run", body)
        if "error" in answer:
            return answer
        return answer["work"]["runs"][-1] | self.call(f"runs/{answer['number']}")
