"""What a quantized file really loses. It is cached by the file's hash.

After a change to a task or its samples, delete the files `grades-*` of the cache.
"""

import functools
import hashlib
import json
import pickle
from dataclasses import asdict, dataclass
from pathlib import Path

import onnxruntime

from benchmarks.files import cached
from benchmarks.grades.figures import Figures, measure_figures
from benchmarks.grades.task import Loss, Outputs, Trial
from benchmarks.timing import get_cpu_class


@dataclass(frozen=True)
class Truth:
    loss: Loss
    figures: Figures


def hash_model(model: Path) -> str:
    """The kernels count too, since another version or CPU may compute something else."""
    with model.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256")
    digest.update(f"{onnxruntime.__version__} {get_cpu_class()}".encode())
    return digest.hexdigest()[:16]


class Judge:
    def __init__(self, trial: Trial, data: Path) -> None:
        self.trial, self.data = trial, data
        self.prefix = f"grades-{trial.workload.name}"

    @functools.cached_property
    def reference(self) -> Outputs:
        model = self.trial.workload.get_model(self.data)

        def write(path: Path) -> None:
            with path.open("wb") as file:
                pickle.dump(self.trial.task.run(model, self.data, None), file)

        with cached(f"{self.prefix}-{hash_model(model)}.pickle", write).open("rb") as file:
            return dict(pickle.load(file))

    def measure(self, model: Path) -> Truth:
        outputs = self.trial.task.run(model, self.data, self.reference)
        loss = self.trial.task.compare(outputs, self.reference, self.data)
        return Truth(loss, measure_figures(outputs, self.reference))

    def get_truth(self, model: Path) -> Truth:
        def write(path: Path) -> None:
            path.write_text(json.dumps(asdict(self.measure(model))))

        stored = json.loads(cached(f"{self.prefix}-{hash_model(model)}.json", write).read_text())
        return Truth(Loss(**stored["loss"]), stored["figures"])
