"""Opens files of text and sound for the native side, which names and binds the samples."""

from collections.abc import Callable
from functools import partial
from typing import Any

from quant_opt._arrays import Array, Inputs
from quant_opt._core import Error
from quant_opt._sound import Preprocessor
from quant_opt._text import PublishedTokenizer, list_tokenizers

# The name of each sample, and the function that makes it.
Loaders = list[tuple[str, Callable[[], dict[str, Array]]]]


def _name(name: str, pieces: list[Callable[[], dict[str, Array]]]) -> Loaders:
    if len(pieces) == 1:
        return [(name, pieces[0])]
    return [(f"{name}[{index}]", piece) for index, piece in enumerate(pieces)]


def open_text(path: str, text: str, published: str, tokenizer: Any, inputs: Inputs) -> Loaders:
    """Each line that is not blank is a sample. `tokenizer` takes the place of `published`."""
    if tokenizer is None:
        if not published:
            raise Error(
                f"'{path}' holds text, but the model has no 'tokenizer.json' beside it; put that "
                "there, or give arrays of tokens"
            )
        tokenizer = PublishedTokenizer(published, inputs)
    loaders = []
    for number, line in enumerate(text.split("\n"), 1):
        loaders += _name(f"{path}:{number}", list_tokenizers(line, tokenizer, inputs))
    if not loaders:
        raise Error(f"'{path}' holds no text; put a sentence on each line")
    return loaders


def open_sounds(paths: list[str], settings: str, inputs: Inputs) -> Loaders:
    preprocessor = Preprocessor(settings, inputs)
    loaders = []
    for path in paths:
        pieces = preprocessor.cut(path)
        loaders += _name(path, [partial(preprocessor.prepare, path, piece) for piece in pieces])
    return loaders
