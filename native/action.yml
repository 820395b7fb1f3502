# The inputs and outputs are those of ../action.yml; a test keeps the two alike.
name: Visor on the runner
description: Runs Visor on the runner itself, for steps that need the runner's toolchains.
author: Probe Labs

inputs:
  github-token:
    description: The token to act with, unless `app-id` and `private-key` are both set.
    default: ${{ github.token }}
  app-id:
    description: The id or client id of a GitHub App to act as.
  private-key:
    description: The App's private key, as PEM text or the path of a file.
  installation-id:
    description: The App's installation. Looked up for the repository when empty.
  owner:
    description: The repository's owner, in place of the workflow's.
  repo:
    description: The repository's name, in place of the workflow's.
  config-path:
    description: The config file. When empty, `visor.yaml` or `.visor.yaml`, else the built-in config.
  allowed-remote-patterns:
    description: URL prefixes from which `extends` and `imports` may load, separated by commas.
  checks:
    description: The steps to run, separated by commas, or `all`. Comment commands choose their own.
    default: all
  tags:
    description: A tagged step runs only if it has one of these tags. When empty, all tagged steps run.
  exclude-tags:
    description: Steps with any of these tags do not run.
  ai-provider:
    description: The provider for AI steps that name none.
  ai-model:
    description: The model for AI steps that name none.
  ai-effort:
    description: How hard the model thinks in AI steps that set no effort, such as `low`, `medium` or `high`.
  ai-api:
    description: Which of OpenAI's APIs is called by AI steps that name none, `responses` or `chat`.
  max-parallelism:
    description: How many steps run at once. When empty, the config's `max_parallelism`.
  auto-review:
    description: Review when a pull request is opened or pushed to. If false, only `/review` does.
    default: "true"
  comment-on-pr:
    description: Keep a comment for each group of steps on the pull request.
    default: "true"
  create-check:
    description: Create check runs, with annotations.
    default: "true"
  add-labels:
    description: Let `github` steps add and remove labels.
    default: "true"
  add-reactions:
    description: React to the comment, issue or pull request that started the run.
    default: "true"
  fail-fast:
    description: Stop the run when a step fails.
    default: "false"
  fail-on:
    description: The least severity at which a finding fails the checks. One of `critical`, `error`, `warning`, `info` and `none`.
  fail-on-critical:
    description: Fail the job when there is a critical finding.
    default: "false"
  fail-on-api-error:
    description: Fail the job when a model gives no usable answer or has no key, or GitHub does not take a result.
    default: "false"
  output-format:
    description: The format of the report in the job's log. One of `json`, `table`, `markdown` and `sarif`.
    default: json
  sarif-file:
    description: A file to write the findings to as SARIF, relative to the workspace. Not written if no step ran.
  debug:
    description: Log in detail.
    default: "false"
  mode:
    description: "`github-actions` handles the workflow's event; `cli` reviews the checkout as the command does."
    default: github-actions
  visor-config-path:
    description: The old name of `config-path`.
    deprecationMessage: Use `config-path`.
  visor-checks:
    description: The old name of `checks`.
    deprecationMessage: Use `checks`.

outputs:
  verdict:
    description: What Visor says about the change, as `passed`, `failed`, `incomplete` or `skipped`.
    value: ${{ steps.visor.outputs.verdict }}
  total-issues:
    description: The number of findings.
    value: ${{ steps.visor.outputs.total-issues }}
  issues-found:
    description: The same as `total-issues`.
    value: ${{ steps.visor.outputs.issues-found }}
  critical-issues:
    description: The number of critical findings.
    value: ${{ steps.visor.outputs.critical-issues }}
  checks-executed:
    description: The number of steps that ran to their end.
    value: ${{ steps.visor.outputs.checks-executed }}
  review-url:
    description: The address of the comment with the review, or of the reply.
    value: ${{ steps.visor.outputs.review-url }}
  sarif-report:
    description: The findings as a SARIF document.
    value: ${{ steps.visor.outputs.sarif-report }}
  reviewed-commit:
    description: The pull request's commit, if it was reviewed as a push is. The findings have its line numbers.
    value: ${{ steps.visor.outputs.reviewed-commit }}
  incremental-analysis:
    description: Whether AI steps read only the files changed since their last review.
    value: ${{ steps.visor.outputs.incremental-analysis }}
  pr-action:
    description: The `action` of the event, when it concerns a pull request.
    value: ${{ steps.visor.outputs.pr-action }}
  check-runs-created:
    description: The number of check runs.
    value: ${{ steps.visor.outputs.check-runs-created }}
  check-runs-urls:
    description: The addresses of the check runs, separated by commas.
    value: ${{ steps.visor.outputs.check-runs-urls }}
  checks-api-available:
    description: Whether a check run could be written.
    value: ${{ steps.visor.outputs.checks-api-available }}
  auto-review-completed:
    description: Whether a pull request was reviewed without a command, to the end of the run.
    value: ${{ steps.visor.outputs.auto-review-completed }}
  review-completed:
    description: Whether steps ran and the run reached its end.
    value: ${{ steps.visor.outputs.review-completed }}
  error:
    description: Why the job failed.
    value: ${{ steps.visor.outputs.error }}
  repo-name:
    description: The repository's name.
    value: ${{ steps.visor.outputs.repo-name }}
  repo-description:
    description: The repository's description.
    value: ${{ steps.visor.outputs.repo-description }}
  repo-stars:
    description: The repository's number of stars.
    value: ${{ steps.visor.outputs.repo-stars }}

runs:
  using: composite
  steps:
    - id: install
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/install"
    - id: visor
      shell: bash
      # With exec, the runner's signal to cancel reaches Visor.
      run: exec "$VISOR_PROGRAM"
      # A composite action is not given its inputs as variables.
      env:
        VISOR_PROGRAM: ${{ steps.install.outputs.program }}
        INPUT_GITHUB-TOKEN: ${{ inputs.github-token }}
        INPUT_APP-ID: ${{ inputs.app-id }}
        INPUT_PRIVATE-KEY: ${{ inputs.private-key }}
        INPUT_INSTALLATION-ID: ${{ inputs.installation-id }}
        INPUT_OWNER: ${{ inputs.owner }}
        INPUT_REPO: ${{ inputs.repo }}
        INPUT_CONFIG-PATH: ${{ inputs.config-path }}
        INPUT_ALLOWED-REMOTE-PATTERNS: ${{ inputs.allowed-remote-patterns }}
        INPUT_CHECKS: ${{ inputs.checks }}
        INPUT_TAGS: ${{ inputs.tags }}
        INPUT_EXCLUDE-TAGS: ${{ inputs.exclude-tags }}
        INPUT_AI-PROVIDER: ${{ inputs.ai-provider }}
        INPUT_AI-MODEL: ${{ inputs.ai-model }}
        INPUT_AI-EFFORT: ${{ inputs.ai-effort }}
        INPUT_AI-API: ${{ inputs.ai-api }}
        INPUT_MAX-PARALLELISM: ${{ inputs.max-parallelism }}
        INPUT_AUTO-REVIEW: ${{ inputs.auto-review }}
        INPUT_COMMENT-ON-PR: ${{ inputs.comment-on-pr }}
        INPUT_CREATE-CHECK: ${{ inputs.create-check }}
        INPUT_ADD-LABELS: ${{ inputs.add-labels }}
        INPUT_ADD-REACTIONS: ${{ inputs.add-reactions }}
        INPUT_FAIL-FAST: ${{ inputs.fail-fast }}
        INPUT_FAIL-ON: ${{ inputs.fail-on }}
        INPUT_FAIL-ON-CRITICAL: ${{ inputs.fail-on-critical }}
        INPUT_FAIL-ON-API-ERROR: ${{ inputs.fail-on-api-error }}
        INPUT_OUTPUT-FORMAT: ${{ inputs.output-format }}
        INPUT_SARIF-FILE: ${{ inputs.sarif-file }}
        INPUT_DEBUG: ${{ inputs.debug }}
        INPUT_MODE: ${{ inputs.mode }}
        INPUT_VISOR-CONFIG-PATH: ${{ inputs.visor-config-path }}
        INPUT_VISOR-CHECKS: ${{ inputs.visor-checks }}
