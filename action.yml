name: Visor
description: Reviews pull requests and answers issues, with check runs, annotations and comments.
author: Probe Labs
branding:
  icon: eye
  color: blue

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
  total-issues:
    description: The number of findings.
  issues-found:
    description: The same as `total-issues`.
  critical-issues:
    description: The number of critical findings.
  checks-executed:
    description: The number of steps that ran to their end.
  review-url:
    description: The address of the comment with the review, or of the reply.
  sarif-report:
    description: The findings as a SARIF document.
  reviewed-commit:
    description: The pull request's commit, if it was reviewed as a push is. The findings have its line numbers.
  incremental-analysis:
    description: Whether AI steps read only the files changed since their last review.
  pr-action:
    description: The `action` of the event, when it concerns a pull request.
  check-runs-created:
    description: The number of check runs.
  check-runs-urls:
    description: The addresses of the check runs, separated by commas.
  checks-api-available:
    description: Whether a check run could be written.
  auto-review-completed:
    description: Whether a pull request was reviewed without a command, to the end of the run.
  review-completed:
    description: Whether steps ran and the run reached its end.
  error:
    description: Why the job failed.
  repo-name:
    description: The repository's name.
  repo-description:
    description: The repository's description.
  repo-stars:
    description: The repository's number of stars.

runs:
  using: docker
  image: Dockerfile
