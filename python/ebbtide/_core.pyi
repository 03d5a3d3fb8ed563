__version__: str

# Secrets

def scan_secrets(
    text: str, thresholds: tuple[int, float, int], is_key: bool
) -> tuple[str, str, list[tuple[int, int]]] | None: ...
def redact_secrets(
    text: str, thresholds: tuple[int, float, int]
) -> tuple[str, dict[str, int]] | None: ...

# Text
LANGUAGES: tuple[str, ...]

def tokenize(text: str, language: str = "english") -> list[str]: ...
def chunk_spans(text: str, window: int = 64, overlap: int = 8) -> list[tuple[int, int]]: ...
def split_sentences(text: str) -> list[str]: ...
def estimate_tokens(text: str) -> int: ...

# Rows and scripts
