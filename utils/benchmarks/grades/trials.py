"""The models of the table, each with its task and its settings."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks import language, photos, text
from benchmarks.grades import (
    boxes,
    detection,
    images,
    prediction,
    sentences,
    sound,
    streams,
    writing,
)
from benchmarks.grades.cases import list_cases
from benchmarks.grades.detection import CROWDS, Detection
from benchmarks.grades.labels import Classification, Labelled
from benchmarks.grades.task import Config, Task, Trial
from benchmarks.workloads import WORKLOADS, Workload

# Both coarser settings turn the repair off, so their results range from good to ruined.
NETWORK: dict[str, Config] = {
    "default": {},
    "per tensor": {"per_channel": False},
    "4 bits": {"weight_bits": 4},
}
DECODER: dict[str, Config] = {
    "default": {},
    "llm_int4": {"preset": "llm_int4"},
    "4 bits": {"weight_bits": 4},
}
# For a voice, the file with only its weights quantized is the baseline.
VOICE: dict[str, Config] = {"weights only": {"weight_only": True}, **NETWORK}
TIMM = {
    "mobilenetv2": "timm/mobilenetv2_100.ra_in1k",
    "mobilenetv4": "timm/mobilenetv4_conv_small.e2400_r224_in1k",
    "convnext": "timm/convnext_atto.d2_in1k",
    "regnet": "timm/regnety_002.pycls_in1k",
    "deit": "timm/deit_tiny_patch16_224.fb_in1k",
}


def list_classifiers() -> list[Trial]:
    garments = Workload(
        "fashion-mnist", "", images.make_garment, locate=lambda: images.EXAMPLE / "model.onnx"
    )
    imagenet = [
        *(WORKLOADS[name] for name in ("resnet18", "resnet50", "mobilenetv3", "efficientnet")),
        *(Workload(name, source, photos.make_imagenet) for name, source in TIMM.items()),
    ]
    readers: list[tuple[Workload, Callable[[Path], Labelled]]] = [
        (WORKLOADS["mnist"], images.read_digits),
        (garments, images.read_garments),
        *((workload, images.read_photos) for workload in imagenet),
        (WORKLOADS["distilbert"], sentences.read_sentiments),
    ]
    return [Trial(each, "classes", Classification(read), NETWORK) for each, read in readers]


def take_part(pair: writing.Pair, part: str, count: int) -> Workload:
    name = f"{pair.name}-{part.partition('_')[0]}"
    locate = partial(pair.locate, part)
    return Workload(name, pair.repository, pair.make_sample, num_samples=count, locate=locate)


def list_writers() -> list[Trial]:
    smollm2 = Workload(
        "smollm2",
        prediction.SMOLLM2,
        prediction.make_smollm2,
        num_samples=prediction.WINDOWS,
        locate=partial(language.get_export, "smollm2", "genai"),
    )
    trials = [
        Trial(WORKLOADS["distilgpt2"], "tokens", prediction.Prediction(text.GPT2), DECODER),
        Trial(smollm2, "tokens", prediction.Prediction(prediction.SMOLLM2), DECODER),
    ]
    for pair, seen, unseen in (writing.WHISPER, 8, 16), (writing.T5, 32, 48):
        decoder, encoder = (take_part(pair, p, seen) for p in (writing.DECODER, writing.ENCODER))
        start = {"state": {"start_tokens": list(pair.start_tokens)}}
        trials.append(Trial(decoder, "tokens", writing.Decoding(pair, unseen), DECODER, start))
        trials.append(Trial(encoder, "embeddings", writing.Encoding(pair, unseen), NETWORK))
    return trials


def list_detectors() -> list[Trial]:
    ultraface = replace(WORKLOADS["ultraface"], make_sample=detection.make_ultraface_crowd)
    yolov8 = Workload(
        "yolov8-face", "yolov8-face/yolov8-lite-t.onnx", detection.make_yolov8_crowd, num_samples=32
    )
    fastestdet = Workload("fastestdet", "fastestdet/FastestDet.onnx", detection.make_fastestdet)
    return [
        Trial(each, "detections", Detection(each.make_sample, decode, count, sources), NETWORK)
        for each, decode, count, sources in (
            (ultraface, boxes.decode_ultraface, 64, CROWDS),
            (yolov8, boxes.decode_yolov8, 32, CROWDS),
            (fastestdet, boxes.decode_fastestdet, 512, None),
            (WORKLOADS["picodet"], boxes.decode_picodet, 256, None),
            (WORKLOADS["ppocr"], boxes.decode_ppocr, 128, None),
        )
    ]


def list_others() -> list[Trial]:
    def speak(voice: str) -> Workload:
        locate = partial(sound.get_voice, voice)
        return Workload(
            f"piper-{voice}", sound.PIPER, sound.make_phonemes, num_samples=16, locate=locate
        )

    e5 = Workload("e5", "intfloat/e5-small-v2", sentences.make_query)
    reranker = Workload("reranker", "cross-encoder/ms-marco-MiniLM-L6-v2", sentences.make_pair)
    espcn = replace(WORKLOADS["espcn"], make_sample=images.make_small_mosaic, num_samples=28)
    tasks: list[tuple[Workload, str, Task]] = [
        (speak("ljspeech"), "sound", sound.Speech(16)),
        (speak("john"), "sound", sound.Speech(16)),
        (WORKLOADS["minilm"], "embeddings", sentences.Similarity()),
        (e5, "embeddings", sentences.Similarity(sentences.QUERY)),
        (replace(WORKLOADS["dinov2"], num_samples=32), "embeddings", images.Retrieval()),
        (reranker, "numbers", sentences.Reranking()),
        (espcn, "numbers", images.Enlargement(32)),
        (WORKLOADS["basic-pitch"], "numbers", sound.Notes(12)),
    ]
    return [Trial(*each, VOICE if each[1] == "sound" else NETWORK) for each in tasks]


def list_streams() -> list[Trial]:
    tasks = {
        "silero": streams.VoiceActivity(streams.read_speech_frames),
        "gtcrn": streams.Denoising(streams.read_noisy_spectra),
    }
    return [
        Trial(
            WORKLOADS[name],
            "stream",
            task,
            NETWORK,
            calibration=partial(streams.save_frames, task.read),
        )
        for name, task in tasks.items()
    ]


def list_trials(data: Path) -> dict[str, Trial]:
    real = [
        *list_classifiers(),
        *list_writers(),
        *list_detectors(),
        *list_others(),
        *list_streams(),
    ]
    return {trial.workload.name: trial for trial in (*real, *list_cases(data))}
