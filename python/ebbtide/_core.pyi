__version__: str

# Secrets

def scan_secrets(
    text: str, thresholds: tuple[int, float, int], is_key: bool
) -> tuple[str, str, list[tuple[int, int]]] | None: ...
def redact_secrets(
    text: str, thresholds: tuple[int, float, int]
) -> tuple[str, dict[str, int]] | None: ...

# Text

# Rows and scripts
