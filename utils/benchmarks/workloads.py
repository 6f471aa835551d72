"""The real models, their samples and their scores. docs/Benchmarks.md names the sources."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download

from benchmarks import audio, photos, text
from benchmarks.files import cached, export_with_torch
from benchmarks.peer import Feed, Runner, open_runner
from benchmarks.resnet import export_resnet

# Such a function makes one sample from the data folder, the split and an index.
MakeSample = Callable[[Path, str, int], Feed]


@dataclass(frozen=True)
class Task:
    score: Callable[[Runner, Path], float]
    # This pattern formats a score.
    pattern: str


@dataclass(frozen=True)
class Workload:
    name: str
    # The source is a file in the data folder, or a Hugging Face repository.
    source: str
    make_sample: MakeSample
    task: Task | None = None
    export: Callable[[str, Path], object] = export_with_torch
    # Calibration gets this many samples, and the SQNR is measured on as many others.
    num_samples: int = 64
    # AdaRound takes this many steps for each layer. The advised 10,000 take hours on most models.
    adaround_steps: int = 0
    # If the samples are padded, this makes some that are not.
    make_full_sample: MakeSample | None = None
    # This finds a model that is neither in the data folder nor exported as a single file.
    locate: Callable[[], Path] | None = None

    def get_model(self, data: Path) -> Path:
        if self.locate:
            return self.locate()
        if self.source.endswith(".onnx"):
            return data / "models" / self.source
        return cached(f"{self.name}.onnx", partial(self.export, self.source))

    def get_samples(self, data: Path, split: str, count: int | None = None) -> Path:
        """Returns a path with the first samples of "calib" or "eval", which do not overlap."""
        count = count or self.num_samples
        name = f"{self.make_sample.__name__}-{split}-{count}"
        samples = (self.make_sample(data, split, index) for index in range(count))

        def write_folder(path: Path) -> None:
            path.mkdir()
            for index, sample in enumerate(samples):
                np.savez(path / f"{index:04}.npz", allow_pickle=False, **dict(sample))

        if isinstance(self.make_sample(data, split, 0), dict):
            return cached(name, write_folder)
        return cached(f"{name}.npy", lambda path: np.save(path, np.array(list(samples))))

    def score(self, model: Path, data: Path) -> float:
        assert self.task
        return self.task.score(open_runner(model), data)

    def get_float_score(self, data: Path) -> float:
        def write(path: Path) -> None:
            path.write_text(str(self.score(self.get_model(data), data)))

        return float(cached(f"{self.name}-score.txt", write).read_text())


def download_onnx(repository: str, path: Path) -> None:
    shutil.copy(hf_hub_download(repository, "onnx/model.onnx"), path)


PICODET = "picodet/picodet_xs_320_lcnet_postprocessed.onnx"
TOP1 = Task(partial(photos.score_top1, photos.make_imagenet), "{:.1f}%")
WORKLOADS = {
    workload.name: workload
    for workload in (
        Workload("mnist", "mnist/model.onnx", photos.make_mnist, adaround_steps=10_000),
        Workload(
            "ultraface",
            "ultraface/version-RFB-320.onnx",
            photos.make_ultraface,
            adaround_steps=1000,
        ),
        Workload(
            "espcn", "espcn-superres/super_resolution.onnx", photos.make_espcn, adaround_steps=1000
        ),
        Workload(
            "ppocr", "ppocr/ch_PP-OCRv3_det_infer.onnx", photos.make_ppocr, adaround_steps=1000
        ),
        Workload(
            "resnet18",
            "timm/resnet18.a1_in1k",
            photos.make_imagenet,
            TOP1,
            export_resnet,
            adaround_steps=1000,
        ),
        Workload("resnet50", "timm/resnet50.a1_in1k", photos.make_imagenet, TOP1, export_resnet),
        Workload("mobilenetv3", "timm/mobilenetv3_small_100.lamb_in1k", photos.make_imagenet, TOP1),
        Workload("efficientnet", "timm/efficientnet_b0.ra_in1k", photos.make_imagenet, TOP1),
        Workload(
            "picodet",
            PICODET,
            photos.make_picodet,
            Task(partial(photos.score_boxes, PICODET), "{:.1f}%"),
        ),
        Workload("basic-pitch", "basic-pitch/nmp.onnx", audio.make_basic_pitch, num_samples=12),
        Workload("gtcrn", "gtcrn/gtcrn.onnx", audio.make_gtcrn, num_samples=40),
        Workload(
            "vit",
            "google/vit-base-patch16-224",
            photos.make_vit,
            Task(partial(photos.score_top1, photos.make_vit, step=3), "{:.1f}%"),
        ),
        Workload("dinov2", "facebook/dinov2-small", photos.make_imagenet),
        Workload(
            "distilbert",
            "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
            text.make_sst2,
            Task(text.score_sst2, "{:.1f}%"),
            make_full_sample=text.make_full_text,
        ),
        Workload(
            "minilm",
            text.BERT,
            text.make_stsb,
            Task(text.score_stsb, "{:.4f}"),
            download_onnx,
            make_full_sample=text.make_full_text,
        ),
        Workload(
            "distilgpt2",
            text.GPT2,
            text.make_wikitext,
            Task(text.score_perplexity, "{:.1f}"),
            num_samples=32,
        ),
        Workload("whisper", "openai/whisper-tiny", audio.make_whisper, num_samples=8),
        Workload(
            "silero",
            "silero-vad/silero_vad.onnx",
            audio.make_silero,
            Task(audio.score_agreement, "{:.1f}%"),
        ),
    )
}
