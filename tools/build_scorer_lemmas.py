"""Rebuild the word lists of the Swords scorer's lemmatizer from a WordNet 3.0 database directory."""

import argparse
import json
import lzma
from pathlib import Path

from motjuste.errors import InputError
from motjuste.evaluation.swords import SCORER_LEMMAS_PATH
from motjuste.types import PARTS_OF_SPEECH
from motjuste.utils.text_io import read_text


def build_word_lists(wordnet_directory: Path) -> bytes:
    """Return WordNet's lemmas and irregular inflections by part of speech, as xz-compressed JSON."""
    lemmas = {}
    exceptions = {}
    license_text = ""
    for pos in PARTS_OF_SPEECH:
        index_lines = read_text(wordnet_directory / f"index.{pos.lower()}").splitlines()
        # Each index starts with the license, on indented and numbered lines. It must be included in every copy.
        license_text = "\n".join(" ".join(line.split()[1:]) for line in index_lines if line.startswith(" "))
        lemmas[pos] = [line.split()[0] for line in index_lines if not line.startswith(" ")]
        exception_rows = map(str.split, read_text(wordnet_directory / f"{pos.lower()}.exc").splitlines())
        exceptions[pos] = {form: base_forms for form, *base_forms in exception_rows}
    data = {"licence": license_text, "lemmas": lemmas, "exceptions": exceptions}
    return lzma.compress(json.dumps(data, separators=(",", ":")).encode())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wordnet", type=Path, help="the directory that contains index.noun, noun.exc and so on")
    parser.add_argument("-o", "--output", type=Path, default=SCORER_LEMMAS_PATH)
    arguments = parser.parse_args()
    try:
        arguments.output.write_bytes(build_word_lists(arguments.wordnet))
    except InputError as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
