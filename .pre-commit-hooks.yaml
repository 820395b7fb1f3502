- id: visor
  name: Visor
  description: Scans and lints what is staged, without a model. Needs `visor` on PATH.
  language: system
  entry: visor --staged
  args: [--no-ai, --fail-on, warning, --quiet]
  # Visor reads the staged change itself, and that includes deleted files.
  pass_filenames: false
  always_run: true
  stages: [pre-commit]
  minimum_pre_commit_version: 3.2.0
