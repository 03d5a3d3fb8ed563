__version__: str

# Secrets

# Text

# Rows and scripts
