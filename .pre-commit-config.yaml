# Each hook runs the locked tool in .venv or app/node_modules.
# Install: uv run --no-sync pre-commit install
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: uv run --no-sync ruff check --fix --force-exclude
        language: system
        types_or: [python, pyi]
      - id: ruff-format
        name: ruff format
        entry: uv run --no-sync ruff format --force-exclude
        language: system
        types_or: [python, pyi]
      - id: mypy
        name: mypy
        entry: uv run --no-sync mypy
        language: system
        files: ^(src/.*\.pyi?|pyproject\.toml)$
        pass_filenames: false
      - id: import-linter
        name: import-linter
        entry: uv run --no-sync lint-imports
        language: system
        files: ^(src/.*\.py|pyproject\.toml)$
        pass_filenames: false
      - id: app-lint
        name: ESLint and Prettier
        entry: npm --prefix app run lint
        language: system
        files: ^app/
        pass_filenames: false
