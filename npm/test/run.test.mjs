import assert from 'node:assert/strict';
import { test } from 'node:test';

import { runChecks } from '@probelabs/visor/sdk';

import { folder, repository, script, write } from './support.mjs';

const cwd = repository();
const run = (steps, options) => runChecks({ cwd, config: { steps }, ...options });
const statistics = (result, name) => result.executionStatistics.checks.find((it) => it.checkName === name);
const command = (exec, keys) => ({ type: 'command', exec, ...keys });
const js = (content, keys) => ({ type: 'script', content, ...keys });

test('the result has the findings, the outputs and the change', async () => {
  const issue = { file: 'app.js', line: 1, ruleId: 'var', message: 'Use const', severity: 'warning' };
  const cwd = write(repository(), { 'app.js': 'var a;\n' });
  const steps = { lint: command(`echo '${JSON.stringify({ issues: [issue] })}'`), count: js('files.length') };
  const result = await run(steps, { cwd, output: { format: 'markdown' } });

  assert.deepEqual(
    result.reviewSummary.issues.map((it) => [it.file, it.ruleId]),
    [['app.js', 'lint/var']],
  );
  assert.deepEqual(result.reviewSummary.history.count, [1]);
  assert.deepEqual([result.passed, result.complete, result.checksExecuted], [true, true, ['lint', 'count']]);
  assert.deepEqual(statistics(result, 'lint').issuesBySeverity, {
    critical: 0,
    error: 0,
    warning: 1,
    info: 0,
  });
  assert.match(result.report, /^# [^]*Use const/);
  assert.equal(new Date(result.timestamp).toISOString(), result.timestamp);
  const { files, author, head, totalAdditions, isGitRepository, workingDirectory } = result.repositoryInfo;
  assert.deepEqual(
    [author, head, totalAdditions, isGitRepository, workingDirectory],
    ['Ada', 'main', 1, true, cwd],
  );
  const [{ patch, ...file }] = files;
  assert.deepEqual(file, { filename: 'app.js', status: 'added', additions: 1, deletions: 0, changes: 1 });
  assert.match(patch, /^@@ .*\n\+var a;/);
});

test('every item and retry counts as a run, and a skipped step says why', async () => {
  const result = await run({
    list: js('[1, 2, 3]', { forEach: true }),
    double: js('outputs.list * 2', { depends_on: 'list', fanout: 'map', if: 'outputs.list !== 2' }),
    flaky: command('[ -e warm ] || { touch warm; exit 1; }', { on_fail: { retry: { max: 1 } } }),
    never: { type: 'noop', if: '1 > 2' },
    after: { type: 'noop', depends_on: 'never' },
  });
  const runs = (name) =>
    ['successfulRuns', 'failedRuns', 'skippedRuns'].map((key) => statistics(result, name)[key]);
  assert.deepEqual(['double', 'flaky', 'never'].map(runs), [
    [2, 0, 1],
    [1, 1, 0],
    [0, 0, 1],
  ]);
  assert.deepEqual(result.reviewSummary.history.double, [2, 6]);
  assert.deepEqual(
    [statistics(result, 'never').skipReason, statistics(result, 'never').skipCondition],
    ['if_condition', '1 > 2'],
  );
  assert.equal(statistics(result, 'after').skipReason, 'dependency_failed');
  const { totalChecksConfigured, totalExecutions, failedExecutions, skippedChecks } =
    result.executionStatistics;
  assert.deepEqual([totalChecksConfigured, totalExecutions, failedExecutions, skippedChecks], [5, 5, 1, 2]);
});

test('a step that cannot do its work is a system/error, and a verdict is not', async () => {
  const result = await run({
    broken: js('throw new Error("no luck")'),
    gate: { type: 'noop', fail_if: 'true' },
  });
  const errors = result.reviewSummary.issues.filter((it) => it.ruleId === 'system/error');
  assert.deepEqual([result.passed, errors.map((it) => it.checkName)], [false, ['broken']]);
  assert.match(errors[0].message, /no luck/);
  assert.equal(statistics(result, 'broken').errorMessage, errors[0].message);
});

test('VISOR_STRICT_ERRORS turns an error result into a rejection', async () => {
  const code = `await sdk.runChecks({ config: { steps: { bad: { type: 'command', exec: 'exit 3' } } } })
    .catch((error) => console.log(error.code, error.result.passed));`;
  assert.equal(
    (await script(code, { env: { VISOR_STRICT_ERRORS: 'true' } }).ended).stdout,
    'RUN_FAILED false\n',
  );
});

test('outside a repository, only the steps that review a change fail', async () => {
  const result = await run({ scan: { type: 'scan' }, sum: js('1 + 2') }, { cwd: folder() });
  assert.deepEqual([result.repositoryInfo.isGitRepository, result.reviewSummary.history.sum], [false, [3]]);
  assert.match(
    result.reviewSummary.issues.find((it) => it.ruleId === 'system/error').message,
    /not in a git repository/,
  );
});

test('names, tags and the event select steps', async () => {
  const steps = {
    build: { type: 'noop', on_fail: { run: ['rescue'] } },
    test: { type: 'noop', depends_on: 'build', tags: ['slow'] },
    sweep: { type: 'noop', on: ['schedule'] },
    rescue: { type: 'noop' },
  };
  const selected = async (options) => (await run(steps, options)).checksExecuted;
  assert.deepEqual(await selected({}), ['build', 'test', 'sweep']);
  assert.deepEqual(await selected({ checks: Object.keys(steps) }), ['build', 'test', 'sweep']);
  assert.deepEqual(await selected({ checks: ['test'] }), ['build', 'test']);
  assert.deepEqual(await selected({ tagFilter: { exclude: ['slow'] } }), ['build', 'sweep']);
  assert.deepEqual(await selected({ event: 'manual' }), ['build', 'test']);
  assert.deepEqual((await run(steps, { checks: [] })).notes, ['No step was selected, so nothing ran.']);
});

test('failFast, maxParallelism and timeoutMs apply', async () => {
  const stopped = await run(
    { bad: command('false'), next: command('true') },
    { failFast: true, maxParallelism: 1 },
  );
  assert.equal(statistics(stopped, 'next').skipReason, 'fail_fast');
  const late = await run({ nap: command('sleep 600') }, { timeoutMs: 50 });
  assert.match(statistics(late, 'nap').errorMessage, /timed out after 50 ms/);
});

test("workflowInputs reach a workflow's steps", async () => {
  const config = {
    id: 'greet',
    name: 'Greet',
    inputs: [{ name: 'who' }],
    steps: { hello: js('`Hello, ${inputs.who}`') },
  };
  const result = await runChecks({ cwd, config, executionContext: { workflowInputs: { who: 'Ada' } } });
  assert.deepEqual(result.reviewSummary.history.hello, ['Hello, Ada']);
});

test('a wrong option rejects with its name', async () => {
  const wrong = [
    [{ checks: ['tset'] }, /no step named `tset`; did you mean `test`/],
    [{ checks: 'test' }, /options\.checks must be an array of strings/],
    [{ maxParallelism: 0 }, /options\.maxParallelism/],
    [{ config: Promise.resolve({}) }, /await loadConfig/],
    [{ tagFilter: { include: 'slow' } }, /options\.tagFilter\.include/],
    [{ event: 'push' }, /unknown event `push`/],
    [{ output: { format: 'xml' } }, /xml/],
    [{ base: 'nowhere' }, /nowhere/],
    [{ cwd: `${cwd}/absent` }, /`cwd` is not a directory/],
  ];
  for (const [options, message] of wrong) {
    await assert.rejects(run({ test: { type: 'noop' } }, options), { code: 'INVALID_OPTIONS', message });
  }
});

test('secrets are masked, .env is not read, and standard output is left to the host', async () => {
  const cwd = write(repository({ '.env': 'FROM_FILE=read\n' }), { 'notes.txt': 'opensesame-123456\n' });
  const steps = {
    tell: command('echo "$SHOP_TOKEN ${FROM_FILE:-unread}"'),
    say: { type: 'log', message: 'aloud' },
  };
  const code = `console.log(JSON.stringify(await sdk.runChecks({ config: { steps: ${JSON.stringify(steps)} }, cwd: process.env.PROJECT })));`;
  const { stdout, stderr } = await script(code, { env: { SHOP_TOKEN: 'opensesame-123456', PROJECT: cwd } })
    .ended;
  assert.match(JSON.parse(stdout).reviewSummary.history.tell[0], / unread$/);
  assert.doesNotMatch(stdout, /opensesame/);
  assert.equal(stderr, 'say: aloud\n');
});

test('a large output with odd line breaks arrives whole', async () => {
  const result = await run({ big: js("'é\\u2028\\n'.repeat(300000) + '.'") });
  assert.ok(result.reviewSummary.history.big[0] === `${'é\u2028\n'.repeat(300_000)}.`);
});

test('the verdict tells a failure from a gap, and from a run with nothing to do', async () => {
  const report = (severity) =>
    command(`echo '${JSON.stringify({ issues: [{ file: 'app.js', line: 1, message: 'Bad', severity }] })}'`);
  const cases = [
    [report('warning'), 'passed', true],
    [report('critical'), 'failed', false],
    [{ ...report('warning'), schema: 'code-review', if: 'outputs.absent.field' }, 'incomplete', false],
    [{ ...report('warning'), if: 'false' }, 'skipped', true],
  ];
  for (const [lint, verdict, passed] of cases) {
    const result = await run({ lint }, { cwd: repository() });
    assert.deepEqual([result.verdict, result.passed], [verdict, passed]);
  }
});
