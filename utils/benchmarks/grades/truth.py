"""What a quantized file really loses. It is cached by the file's hash.

After a change to a task or its samples, delete the files `grades-*` of the cache.
"""

import functools
import hashlib
import json
import pickle
import zlib
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import onnxruntime

from benchmarks.files import cached
from benchmarks.grades.figures import Part, measure_figure
from benchmarks.grades.task import Loss, Outputs, Trial
from benchmarks.timing import get_cpu_class


@dataclass(frozen=True)
class Truth:
    loss: Loss
    # This is the check's measure for one part, computed on the unseen samples.
    figure: float | None


def hash_model(model: Path) -> str:
    """Also hashes the runtime's version and the CPU's class, which may change the results."""
    digest = hashlib.sha256(model.read_bytes())
    for weights in sorted(model.parent.glob(f"{model.name}?data")):
        digest.update(weights.read_bytes())
    digest.update(f"{onnxruntime.__version__} {get_cpu_class()}".encode())
    return digest.hexdigest()[:16]


def recall(name: str, compute: Callable[[], object]) -> Any:
    path = cached(f"{name}.json", lambda path: path.write_text(json.dumps(compute())))
    return json.loads(path.read_text())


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

    def get_truth(self, model: Path, part: Part | None) -> Truth:
        """The model runs only if the cache lacks its loss, or the figure of this part."""
        task, prefix = self.trial.task, f"{self.prefix}-{hash_model(model)}"
        run = functools.cache(lambda: task.run(model, self.data, self.reference))
        loss = recall(
            f"{prefix}-loss", lambda: asdict(task.compare(run(), self.reference, self.data))
        )
        if not part:
            return Truth(Loss(**loss), None)
        key = f"{prefix}-{part['kind']}-{zlib.crc32(part['name'].encode()):x}"
        return Truth(Loss(**loss), recall(key, lambda: measure_figure(run(), self.reference, part)))
