site_name: ebbtide
site_description: Long-term memory for AI agents
# So that the site can be read from disk, with no server.
use_directory_urls: false
hooks: [docs/hooks.py]
exclude_docs: |
  *.py
  __pycache__/

theme:
  name: material
  # The default fonts come from the network.
  font: false
  features: [navigation.sections, navigation.footer, content.code.copy]
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default, primary: teal }
    - { media: "(prefers-color-scheme: dark)", scheme: slate, primary: teal }

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            # Read from the source, so that neither the extension nor any extra is needed.
            allow_inspection: false
            docstring_style: null
            filters: ["!^_", "^__(init|iter|aiter|len|call|enter)__$"]
            line_length: 78
            members_order: alphabetical
            merge_init_into_class: true
            separate_signature: true
            show_if_no_docstring: true
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
            show_symbol_type_toc: true
            signature_crossrefs: true

# docs/hooks.py adds the architecture, the examples and the API reference.
nav:
  - Start:
      - Contents: index.md
      - quickstart.md
      - concepts.md
  - Using a bank: [memory.md, cli.md, ui.md, ingest.md, long-turns.md, amendments.md, profile.md, secrets.md]
  - Recall: [recall.md, embeddings.md, evaluation.md]
  - Agents:
      [coding.md, hosts.md, mcp.md, langgraph.md, openai-agents.md, compaction.md, language-models.md]
  - Your own models: [models.md, learning.md, recipes.md, streams.md, policies.md, claims.md, migrating.md]
  - Running it: [service.md, servers.md, cluster.md, transfer.md, doctor.md, tracing.md, reliability.md, performance.md]
  - Changing it: [settings.md, constants.md, tuning.md]
  - Inside: [architecture.md, storage.md, training.md, contributing.md, changelog.md]
