"""Prose, code and chat, on which no language model here is calibrated."""

import tempfile
import zipfile
from pathlib import Path

import yaml

from benchmarks import llama
from benchmarks.files import cached

# Gunther Cox and his contributors wrote these dialogues, under the BSD license.
CHAT_PACKAGE = "chatterbot-corpus==1.3.3"
TOPICS = ["conversations", "computers", "literature", "psychology", "science", "money", "ai"]
CODE = ["convert_lora_to_gguf.py", "src/llama-batch.cpp", "gguf-py/gguf/gguf_reader.py"]
CODE_LENGTH = 9000


def write_chat(path: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        package = zipfile.ZipFile(llama.download(CHAT_PACKAGE, Path(scratch)))
        topics = [package.read(f"chatterbot_corpus/data/english/{name}.yml") for name in TOPICS]
    dialogues = [each for topic in topics for each in yaml.safe_load(topic)["conversations"]]
    path.write_text(
        "\n".join(
            "".join(
                f"{('User', 'Assistant')[turn % 2]}: {line}\n" for turn, line in enumerate(each)
            )
            for each in dialogues
        )
    )


def write_code(path: Path) -> None:
    source = llama.get_folder() / "source"
    path.write_text("\n".join((source / name).read_text()[:CODE_LENGTH] for name in CODE))


def get_texts(data: Path) -> dict[str, Path]:
    return {
        "Prose": data / "wikitext2/wiki.test.raw",
        "Code": cached("code.txt", write_code),
        "Chat": cached("chat.txt", write_chat),
    }
