"""Write the word frequency lists for language detection, from wordfreq.

python -m tools.common_words
"""

from wordfreq import top_n_list

from motjuste.languages import get_data_directory, list_language_codes
from motjuste.languages.detection import COMMON_WORDS_FILE, OTHER_WORDS_PATH

SUPPORTED_WORD_COUNT = 15_000
UNSUPPORTED_WORD_COUNT = 5000
# Only languages in the Latin script need a list. Any other script is detected from its characters.
UNSUPPORTED_LANGUAGES = "ca cs da de es fi fil hu id is it lt lv nb nl pl pt ro sh sk sl sv tr vi".split()


def format_word_list(code: str, word_count: int) -> str:
    """Return one line with the alphabetic words among a language's `word_count` most frequent."""
    return " ".join(filter(str.isalpha, top_n_list(code, word_count))) + "\n"


def main() -> None:
    for code in list_language_codes():
        path = get_data_directory(code) / COMMON_WORDS_FILE
        path.write_text(format_word_list(code, SUPPORTED_WORD_COUNT), encoding="utf-8")
    lines = (f"{code} {format_word_list(code, UNSUPPORTED_WORD_COUNT)}" for code in UNSUPPORTED_LANGUAGES)
    OTHER_WORDS_PATH.write_text("".join(lines), encoding="utf-8")


if __name__ == "__main__":
    main()
